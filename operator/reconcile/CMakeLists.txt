claimant_library(reconcile
  SOURCES account_loop.cc account_status.cc claim_writes.cc cloud_jobs.cc cloud_poller.cc controller.cc execution.cc
          ipam_loop.cc ipam_watch.cc node_loop.cc node_writes.cc operator.cc source_loop.cc source_writes.cc
          step_down.cc stock_watch.cc
  USES claimant_runtime claimant_controllers claimant_ipam_controller claimant_node_controller
       claimant_service_controller)

claimant_test(reconcile
  SOURCES claim_writes_test.cc cloud_poller_test.cc controller_test.cc execution_test.cc ipam_loop_test.cc
          source_loop_test.cc stock_watch_test.cc
  USES claimant_api_server claimant_providers claimant_reconcile)
