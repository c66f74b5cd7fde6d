claimant_library(sandbox_openstack
  SOURCES keystone.cc listing.cc neutron.cc neutron_kinds.cc neutron_networks.cc neutron_routers.cc octavia.cc
          octavia_create.cc octavia_kinds.cc octavia_providers.cc openstack.cc schema.cc seed.cc table.cc
  USES claimant_sandbox)
