claimant_library(azure
                 SOURCES arm_id.cc azure.cc balancer.cc certificate.cc config.cc documents.cc reply.cc
                         resource_manager.cc sign_in.cc site.cc
                 USES claimant_cloud HIDES OpenSSL::Crypto)
claimant_test(azure SOURCES azure_test.cc config_test.cc sign_in_test.cc
              USES claimant_azure claimant_http_testing claimant_sandbox_azure_testing OpenSSL::Crypto)
