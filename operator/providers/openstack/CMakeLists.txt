claimant_library(openstack
  SOURCES balancer.cc balancer_reader.cc balancer_repair.cc balancer_steps.cc blueprint.cc client.cc config.cc
          credentials_file.cc floating_ip.cc ini.cc keystone.cc openstack.cc refusal.cc route.cc site.cc topology.cc
  USES claimant_cloud)
claimant_test(openstack SOURCES config_test.cc USES claimant_openstack)
