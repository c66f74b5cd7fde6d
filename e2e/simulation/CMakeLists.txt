find_package(Boost 1.74 REQUIRED COMPONENTS context)

# It uses the tests' stand-ins for the stock controllers.
if(NOT BUILD_TESTING)
  return()
endif()

# Optimised, unlike other test code, since it runs thousands of seeds.
claimant_library(simulation
  SOURCES address_check.cc azure.cc azure_traffic.cc checker.cc checker_claims.cc checker_corners.cc
          checker_stock.cc claim_check.cc cluster.cc
          cluster_history.cc deployment.cc environment.cc faulty_network.cc final_check.cc hetzner.cc hetzner_traffic.cc
          machines.cc migration.cc node_check.cc node_workload.cc openstack.cc openstack_traffic.cc overdue_check.cc
          pool_check.cc pool_history.cc project.cc reach_check.cc run.cc scheduler.cc service.cc service_check.cc
          service_workload.cc slips.cc stock.cc traffic.cc workload.cc
  USES claimant_api_server
  HIDES claimant_admin claimant_harness claimant_reconcile claimant_providers claimant_sandbox_azure_testing
        claimant_sandbox_hetzner claimant_sandbox_openstack Boost::context)

add_executable(claimant-simulation main.cc)
target_link_libraries(claimant-simulation PRIVATE claimant_simulation)

claimant_test(simulation
  SOURCES azure_histories_test.cc family_histories_test.cc histories_test.cc lost_address_histories_test.cc
          moving_address_histories_test.cc node_histories_test.cc openstack_histories_test.cc service_histories_test.cc
          simulation_test.cc
  USES claimant_simulation TIMEOUT 1200)
# The longest of the unit tests starts first.
set_tests_properties(simulation PROPERTIES COST 150)
claimant_test(sabotage SOURCES sabotage_test.cc source_sabotage_test.cc
  USES claimant_simulation claimant_admin claimant_controllers)
claimant_test(pool_simulation SOURCES pool_simulation_test.cc USES claimant_simulation claimant_controllers)

# Sends the product's calls of `symbol` to the test, which knows it by the macro `name`.
function(sabotage name symbol)
  target_compile_definitions(sabotage_test PRIVATE ${name}="${symbol}")
  target_link_options(sabotage_test PRIVATE LINKER:--wrap=${symbol} LINKER:--undefined=${symbol})
endfunction()
sabotage(OWNERSHIP_OF _ZNK8claimant5Owner11OwnershipOfERKNS_8ResourceE)
sabotage(PROVE _ZNK8claimant5Owner5ProveERKNS_8ResourceE)
sabotage(FIND _ZN8claimant9lifecycle4FindERNS0_11PlanBuilderE)
sabotage(DUE_REMOVALS _ZN8claimant9lifecycle11DueRemovalsERKNS0_9PlanInputENS_4KindE)
sabotage(CHECK_LIMITS _ZN8claimant9lifecycle11CheckLimitsERKNS0_9PlanInputERKNS_3api5ClaimE)
sabotage(PARSE_SERVICE _ZN8claimant7sources7Service5ParseERKNS_4JsonE)
sabotage(PARSE_NODE _ZN8claimant3api4Node5ParseERKNS_4JsonE)
sabotage(PLAN_SERVICE
  _ZN8claimant7sources11PlanServiceERKNS0_4ViewERKNS0_6SourceENSt6chrono10time_pointINS7_3_V212system_clockENS7_8durationIlSt5ratioILl1ELl1000EEEEEE)
sabotage(PLAN_MACHINE _ZN8claimant11controllers4node11PlanMachineERKNS1_13CircumstancesERKNS_3api4NodeERKNS1_8EvidenceE)
sabotage(HAND_BACK _ZN8claimant5admin8HandBackERKNS0_12HandBackPlanERKNS0_11HandBackJobE)

function(sabotage_pools name symbol)
  if(BUILD_TESTING)
    target_compile_definitions(pool_simulation_test PRIVATE ${name}="${symbol}")
    target_link_options(pool_simulation_test PRIVATE LINKER:--wrap=${symbol} LINKER:--undefined=${symbol})
  endif()
endfunction()
sabotage_pools(AWAIT_CREATE _ZN8claimant9lifecycle11AwaitCreateERNS0_11PlanBuilderE)
sabotage_pools(ORIGIN_OF _ZN8claimant8OriginOfERKNS_4MarkE)
sabotage_pools(IS_FREE _ZN8claimant12IsFreeInPoolERKNS_4MarkE)
sabotage_pools(ADMITS _ZNK8claimant3api12ClusterCache6AdmitsERKNS0_5ClaimERKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE)
