claimant_library(webhooks SOURCES review.cc webhook.cc USES claimant_api claimant_http_server)

claimant_test(webhooks SOURCES webhook_test.cc USES claimant_webhooks claimant_http_client claimant_http_testing)
