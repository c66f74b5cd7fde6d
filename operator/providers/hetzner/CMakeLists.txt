claimant_library(hetzner SOURCES balancer.cc client.cc hetzner.cc labels.cc objects.cc provider.cc servers.cc site.cc
                 USES claimant_cloud)
claimant_test(hetzner SOURCES hetzner_test.cc USES claimant_hetzner)
