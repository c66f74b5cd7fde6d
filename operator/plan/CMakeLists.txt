claimant_library(plan
  SOURCES account_plan.cc addresses.cc claim_plan.cc draft.cc inventory.cc ledger.cc limits.cc rivals.cc
  USES claimant_api)
