claimant_library(kube
  SOURCES client.cc config.cc credentials.cc events.cc exec_plugin.cc leader.cc replies.cc watcher.cc
  USES claimant_http_client)

claimant_test(kube
  SOURCES client_test.cc config_test.cc leader_test.cc watcher_test.cc
  USES claimant_kube claimant_http_server claimant_http_testing)
