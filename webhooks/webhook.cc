#include "webhooks/webhook.h"

#include "operator/base/file.h"
#include "operator/base/log.h"
#include "operator/base/pause.h"

namespace claimant::webhooks {
namespace {

constexpr int kThreads = 2;

struct Certificate {
  http::KeyPair pair;
  WallTime expires;
};

Result<Certificate> ReadCertificate(const std::string& directory) {
  http::KeyPair pair;
  pair.certificate = TRY(ReadFile(directory + "/tls.crt"));
  pair.key = TRY(ReadFile(directory + "/tls.key"));
  const auto terms = http::InspectCertificate(pair.certificate);
  if (!terms) return terms.error().In(Quote(directory + "/tls.crt"));
  return Certificate{std::move(pair), terms->not_after};
}

Status Reload(const std::string& directory, http::Server& server, Certificate& served) {
  Certificate found = TRY(ReadCertificate(directory));
  if (found.pair == served.pair) return {};
  TRY(server.SetCertificate(found.pair));
  served = std::move(found);
  log::Info("serving a new webhook certificate", {{"expires", FormatTime(served.expires)}});
  return {};
}

void KeepReloading(const std::stop_token& stop, const WebhookOptions& options, http::Server& server, Certificate served,
                   Observer& observer) {
  std::string last_problem;
  while (Pause(options.reload_period, stop)) {
    const Status reloaded = Reload(options.certificate_directory, server, served);
    const std::string problem = reloaded ? "" : reloaded.error().message;
    if (!reloaded && problem != last_problem) {
      log::Warn("keeping the last good webhook certificate",
                {{"directory", options.certificate_directory}, {"error", problem}});
    }
    last_problem = problem;
    observer.ServingCertificate(served.expires, problem.empty());
  }
}

}  // namespace

Result<std::unique_ptr<Webhook>> Webhook::Start(const WebhookOptions& options, Judge judge, Observer& observer) {
  const Result<Certificate> certificate = ReadCertificate(options.certificate_directory);
  if (!certificate) return certificate.error().In("webhook certificate");
  auto server = http::Server::Start(
      {.bind_address = options.bind_address,
       .tls = certificate->pair,
       .threads = kThreads,
       .max_body_bytes = kMaxReviewBytes},
      [judge = std::move(judge), &observer](const http::Request& request) { return Review(request, judge, observer); });
  if (!server) return server.error().In("webhook");
  observer.ServingCertificate(certificate->expires, true);

  auto webhook = std::make_unique<Webhook>();
  webhook->server_ = *std::move(server);
  webhook->reloader_ =
      std::jthread(KeepReloading, options, std::ref(*webhook->server_), *certificate, std::ref(observer));
  return webhook;
}

}  // namespace claimant::webhooks
