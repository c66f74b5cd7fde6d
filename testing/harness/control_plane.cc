#include "testing/harness/control_plane.h"

#include <csignal>
#include <fstream>

#include "operator/base/file.h"
#include "operator/base/testing.h"
#include "operator/http/client.h"
#include "testing/harness/scratch.h"
#include "testing/harness/wait.h"

namespace claimant::harness {
namespace {

constexpr int kPortsPerControlPlane = 3;
constexpr Duration kStartTimeout = 300s;

}  // namespace

void PrintTo(const AuditEvent& event, std::ostream* out) {
  *out << event.user << ": " << event.verb << ' ' << event.uri << " -> " << event.status;
}

ControlPlane::ControlPlane(int apiserver_count)
    : port_(FreePorts(kPortsPerControlPlane)),
      script_({{"e2e/testbed/kubernetes.sh", "serve", directory_.path(), std::to_string(port_)},
               {{"APISERVER_COUNT", std::to_string(apiserver_count)}}}) {
  script_.KeepQuiet();
}

void ControlPlane::AwaitReady() {
  if (transport_) return;
  Poll(
      [&] {
        script_.RequireRunning();
        return script_.Output().empty() ? "a control plane in " + directory_.path() : "";
      },
      kStartTimeout);
  token_ = Split(Must(ReadFile(directory_.path() + "/tokens.csv")), ',').at(0);
  transport_ =
      Must(http::MakeTransport({.ca = Must(ReadFile(directory_.path() + "/server.crt")), .bypass_proxy = true}));
}

void ControlPlane::RestartApiServer() {
  AwaitReady();
  const std::string before = script_.Output();
  script_.Signal(SIGHUP);
  Poll(
      [&] {
        script_.RequireRunning();
        return script_.Output() == before ? "the API server to restart" : "";
      },
      kStartTimeout);
}

std::string ControlPlane::Kubeconfig() {
  AwaitReady();
  return directory_.path() + "/kubeconfig";
}

std::string ControlPlane::KubeconfigOf(const std::string& ns, const std::string& service_account) {
  Apply(
      fmt::format("apiVersion: v1\nkind: ServiceAccount\nmetadata: {{namespace: {}, name: {}}}", ns, service_account));
  const std::string token = Kubectl({"create", "token", "--duration=24h", "-n", ns, service_account});
  Json config = Yaml(Must(ReadFile(Kubeconfig())));
  config.At("users").Items()[0].Set("user", Json::Object({{"token", Trim(token)}}));
  return directory_.Write(fmt::format("{}.{}.kubeconfig", ns, service_account), config.DumpPretty());
}

std::string ControlPlane::Server() const { return fmt::format("https://127.0.0.1:{}", port_); }

std::string ControlPlane::CertificatePath() {
  AwaitReady();
  return directory_.path() + "/server.crt";
}

Command ControlPlane::KubectlCommand(Words arguments, std::string input) {
  arguments.insert(arguments.begin(), "kubectl");
  // A cache of its own, since an earlier control plane may have had this port.
  return {std::move(arguments),
          {{"KUBECONFIG", Kubeconfig()}, {"KUBECACHEDIR", directory_.path() + "/kubectl-cache"}},
          std::move(input)};
}

Outcome ControlPlane::TryKubectl(Words arguments, std::string input) {
  return Execute(KubectlCommand(std::move(arguments), std::move(input)));
}

std::string ControlPlane::Kubectl(Words arguments, std::string input) {
  return OutputOf(KubectlCommand(std::move(arguments), std::move(input)));
}

Json ControlPlane::Get(Words arguments) {
  arguments.insert(arguments.begin(), {"get", "--ignore-not-found", "--output=json"});
  const std::string text = Kubectl(std::move(arguments));
  return text.empty() ? Json() : Must(Json::Parse(text));
}

Json ControlPlane::Call(const std::string& method, std::string_view path, const Json& body,
                        const std::string& patch_type) {
  AwaitReady();
  const http::Response response = Must(transport_->Send({
      .method = method,
      .url = Must(http::Url::Parse(Server().append(path))),
      .headers = {{"Authorization", "Bearer " + token_},
                  {"Idempotency-Key", "\"any\""},  // Spares a handshake.
                  {"Content-Type", method == "PATCH" ? patch_type : "application/json"}},
      .body = body.IsNull() ? "" : body.Dump(),
  }));
  if (response.status == 404) return {};
  if (!response.ok())
    throw std::runtime_error(fmt::format("{} {}: {} {}", method, path, response.status, response.body));
  return Must(Json::Parse(response.body));
}

const std::vector<AuditEvent>& ControlPlane::Audit() {
  AwaitReady();
  std::ifstream log(directory_.path() + "/audit.log");
  log.seekg(audit_bytes_);
  // A last line without its end is still being written.
  for (std::string line; std::getline(log, line) && !log.eof();) {
    const Json event = Must(Json::Parse(line));
    audit_bytes_ = log.tellg();
    audit_.push_back({.user = event["user"]["username"].Text(),
                      .verb = event["verb"].Text(),
                      .resource = event["objectRef"]["resource"].Text(),
                      .uri = event["requestURI"].Text(),
                      .status = static_cast<int>(event["responseStatus"]["code"].AsInt().value_or(0))});
  }
  return audit_;
}

}  // namespace claimant::harness
