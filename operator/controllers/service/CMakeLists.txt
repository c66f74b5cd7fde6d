claimant_library(service_controller
  SOURCES address_loss.cc assignment.cc claim_draft.cc claim_sync.cc outputs.cc release.cc request.cc
          service_claims.cc service_context.cc service_listeners.cc service_plan.cc service_status.cc service_terms.cc
          stock_contract.cc without_class.cc
  USES claimant_controllers claimant_sources)
