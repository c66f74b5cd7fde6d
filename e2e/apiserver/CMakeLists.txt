claimant_test(apiserver
  LABEL e2e TIMEOUT 600
  SOURCES apiserver_test.cc
  USES claimant_harness claimant_kube claimant_providers claimant_webhooks)
