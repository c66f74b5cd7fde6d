claimant_library(openstack
  SOURCES adoption.cc annotations.cc attachments.cc balancer.cc balancer_firewall.cc balancer_poller.cc
          balancer_reader.cc balancer_repair.cc balancer_spec.cc blockers.cc capabilities.cc client.cc compute.cc
          config.cc conventions.cc credentials_file.cc errors.cc firewall_cache.cc firewall_changes.cc firewall_users.cc
          floating_ips.cc forwarding_firewall.cc forwardings.cc
          hand_back.cc heritage.cc ingress.cc ini.cc instances.cc keystone.cc load_balancers.cc
          member_writes.cc members.cc networks.cc node_addresses.cc openstack.cc options.cc placement.cc port_edit.cc
          quotas.cc recent_readings.cc route_firewall.cc routes.cc security_group.cc servers.cc stock_settings.cc
          subnet_selector.cc succession.cc
  USES claimant_cloud)
claimant_test(openstack
  SOURCES attachments_test.cc balancer_test.cc config_test.cc ingress_test.cc stock_settings_test.cc
          subnet_selector_test.cc
  USES claimant_openstack)
