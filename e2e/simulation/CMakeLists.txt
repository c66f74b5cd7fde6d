find_package(Boost 1.74 REQUIRED COMPONENTS context)

# Optimised, unlike other test code, since it runs thousands of seeds.
claimant_library(simulation
  SOURCES azure.cc checker.cc deployment.cc hetzner.cc kubernetes.cc openstack.cc people.cc project.cc scheduler.cc
          settlement.cc simulation.cc stage.cc wire.cc
  USES claimant_base
  HIDES claimant_reconcile claimant_providers claimant_sandbox_azure claimant_sandbox_hetzner claimant_sandbox_openstack
         Boost::context)

add_executable(claimant-simulation main.cc)
target_link_libraries(claimant-simulation PRIVATE claimant_simulation)
