claimant_test(demo LABEL e2e TIMEOUT 1500 SOURCES demo_test.cc USES claimant_harness)
if(BUILD_TESTING)
  add_dependencies(demo_test claimant claimant-sandbox)
endif()
