if(NOT BUILD_TESTING)
  return()
endif()

claimant_test_library(contract SOURCES backend.cc contract.cc driver.cc replies.cc USES claimant_cloud claimant_sandbox)

add_executable(claimant-contract account.cc)
target_compile_options(claimant-contract PRIVATE -O0)
target_link_libraries(claimant-contract PRIVATE claimant_contract claimant_providers claimant_http_client)
