add_subdirectory(account)
add_subdirectory(route)
add_subdirectory(pool)
add_subdirectory(loadbalancer)
add_subdirectory(floatingip)
claimant_library(controllers
  SOURCES admission.cc
  USES claimant_account_controller claimant_floatingip_controller claimant_loadbalancer_controller claimant_pool_controller
       claimant_route_controller)
claimant_test(controllers
  SOURCES admission_test.cc account/account_test.cc floatingip/floatingip_test.cc loadbalancer/addresses_test.cc
          loadbalancer/adoption_test.cc loadbalancer/frontends_test.cc
          loadbalancer/loadbalancer_test.cc loadbalancer/succession_test.cc pool/pool_test.cc route/route_test.cc
  USES claimant_controllers)

add_subdirectory(ipam)
add_subdirectory(sources)
add_subdirectory(node)
add_subdirectory(service)

claimant_test(sources
  SOURCES node/node_plan_test.cc service/address_loss_test.cc service/service_claims_test.cc
          service/service_plan_test.cc service/service_settings_test.cc service/sharing_test.cc
          service/stock_annotations_test.cc service/stock_sharing_test.cc service/without_class_test.cc
  USES claimant_api_server claimant_node_controller claimant_service_controller claimant_providers)
