// `claimant run`: wires the controller to its listeners and to the process's signals.
#include <pthread.h>

#include <csignal>
#include <thread>

#include "cli/commands.h"
#include "operator/base/log.h"
#include "operator/http/server.h"
#include "operator/providers/clouds.h"
#include "operator/reconcile/runtime.h"

namespace claimant::cli {
namespace {

constexpr std::string_view kOff = "0";

void ConfigureLog(const RunOptions& options) {
  const std::map<std::string, log::Level> levels{{"debug", log::Level::kDebug},
                                                 {"info", log::Level::kInfo},
                                                 {"warn", log::Level::kWarn},
                                                 {"error", log::Level::kError}};
  log::Configure(options.log_format == "json" ? log::Format::kJson : log::Format::kText, levels.at(options.log_level));
}

Result<reconcile::Runtime::Options> RuntimeOptions(const RunOptions& options, const kube::Config& config) {
  std::string ns = options.operator_namespace;
  // A kubeconfig's namespace is where its user works, which says nothing of the operator's.
  if (ns.empty() && options.kubeconfig.empty()) ns = config.default_namespace;
  if (ns.empty()) ns = kUsualNamespace;
  if (!api::IsDnsLabel(ns)) return Invalid("--namespace: " + Quote(ns) + " is not the name of a namespace.");
  if (!options.leader_elect) return reconcile::Runtime::Options{ns};

  if (options.retry_period >= options.renew_deadline || options.renew_deadline >= options.lease_duration) {
    return Invalid(
        "--leader-elect-retry-period must be less than -renew-deadline, and that less than -lease-duration.");
  }
  return reconcile::Runtime::Options{ns, kube::LeaseOptions{.lease = {ns, "claimant"},
                                                            .lease_duration = options.lease_duration,
                                                            .renew_deadline = options.renew_deadline,
                                                            .retry_period = options.retry_period}};
}

// Null if the listener is turned off.
Result<std::unique_ptr<http::Server>> Listen(std::string_view flag, const std::string& address, http::Handler handler) {
  if (address == kOff) return nullptr;
  auto server = http::Server::Start({.bind_address = address, .max_body_bytes = 0}, std::move(handler));
  if (!server) return server.error().In(flag);
  return server;
}

http::Response Probe(const reconcile::Runtime& runtime, const http::Request& request) {
  const auto answer = [](bool fine, const char* otherwise) {
    return http::TextResponse(fine ? 200 : 503, fine ? "ok\n" : otherwise);
  };
  if (request.url.path == "/healthz") return answer(runtime.Healthy(), "the controller's thread is stuck\n");
  if (request.url.path == "/readyz") return answer(runtime.Ready(), "the cluster has not been read yet\n");
  return http::TextResponse(404, "try /healthz or /readyz\n");
}

// Requests a stop on SIGTERM or SIGINT. Make it before any other thread, so that they all block those signals.
class StopSignals {
 public:
  StopSignals() {
    sigemptyset(&signals_);
    sigaddset(&signals_, SIGTERM);
    sigaddset(&signals_, SIGINT);
    pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
    waiter_ = std::jthread([this] {
      int signal = 0;
      sigwait(&signals_, &signal);
      stop_.request_stop();
    });
  }
  ~StopSignals() { pthread_kill(waiter_.native_handle(), SIGINT); }

  std::stop_token token() const { return stop_.get_token(); }

 private:
  sigset_t signals_{};
  std::stop_source stop_;
  std::jthread waiter_;
};

}  // namespace

Result<Exit> Run(const RunOptions& options) {
  const StopSignals signals;
  ConfigureLog(options);
  const kube::Config config =
      TRY(options.kubeconfig.empty() ? kube::LoadInClusterConfig() : kube::LoadKubeconfig(options.kubeconfig));
  const reconcile::Runtime::Options runtime_options = TRY(RuntimeOptions(options, config));
  const kube::Client client = TRY(kube::Client::Make(config));

  reconcile::Observer observer;
  reconcile::Runtime runtime(client, runtime_options, Clouds(), observer);
  const auto probes = TRY(Listen("--health-probe-bind-address", options.probe_address,
                                 [&](const http::Request& request) { return Probe(runtime, request); }));

  log::Info("started", {{"version", kVersion}, {"namespace", runtime_options.operator_namespace}});
  runtime.Run(signals.token());
  log::Info("stopped");
  return Exit::kFine;
}

}  // namespace claimant::cli
