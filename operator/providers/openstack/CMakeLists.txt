claimant_library(openstack
  SOURCES arrivals.cc balancer.cc balancer_reader.cc balancer_repair.cc balancer_steps.cc blueprint.cc client.cc config.cc
          conventions.cc credentials_file.cc floating_ip.cc group_reader.cc ini.cc keystone.cc machines.cc openstack.cc
          port_edit.cc quotas.cc refusal.cc route.cc security_group.cc site.cc topology.cc
  USES claimant_cloud)
claimant_test(openstack SOURCES config_test.cc USES claimant_openstack)
