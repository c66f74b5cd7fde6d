claimant_test(packaging LABEL e2e TIMEOUT 1500
  SOURCES bundle_test.cc chart_test.cc image_test.cc install_test.cc installation.cc monitoring_test.cc
          node.cc program_test.cc
  USES claimant_harness claimant_sandbox_server claimant_spec claimant_certificates claimant_http_client)
if(BUILD_TESTING)
  add_dependencies(packaging_test claimant)
endif()
