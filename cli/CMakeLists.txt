add_executable(claimant main.cc check.cc manifests.cc run.cc)
target_compile_definitions(claimant PRIVATE CLAIMANT_VERSION="${PROJECT_VERSION}")
target_link_libraries(claimant PRIVATE claimant_providers claimant_runtime claimant_metrics claimant_webhooks CLI11::CLI11)
