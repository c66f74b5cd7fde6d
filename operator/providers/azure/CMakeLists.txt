claimant_library(azure
                 SOURCES address_document.cc adoption.cc annotations.cc arm_id.cc attachment.cc azure.cc
                         balancer_document.cc certificate.cc compute.cc config.cc conventions.cc direct_return.cc
                         documents.cc firewall.cc floating_ips.cc frontend.cc hand_back.cc health.cc instances.cc
                         load_balancers.cc machine_reader.cc moving_addresses.cc network.cc options.cc policy.cc
                         quotas.cc reachability.cc reply.cc resource_manager.cc routes.cc rule_destinations.cc
                         security_group.cc security_rules.cc sign_in.cc stock_balancer.cc stock_rules.cc
                         stock_settings.cc succession.cc topology.cc writes.cc
                 USES claimant_cloud HIDES OpenSSL::Crypto)
claimant_optimise_for_size(claimant_azure)
claimant_test(azure SOURCES annotations_test.cc azure_test.cc config_test.cc policy_test.cc sign_in_test.cc
              USES claimant_api claimant_azure claimant_http_testing claimant_sandbox_azure_testing OpenSSL::Crypto)
