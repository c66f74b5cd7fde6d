#pragma once

#include <memory>
#include <string>
#include <vector>

#include "operator/base/json.h"
#include "operator/http/testing.h"
#include "operator/http/transport.h"
#include "testing/harness/process.h"

namespace claimant::harness {

// One request in the API server's audit log.
struct AuditEvent {
  std::string user;  // "system:serviceaccount:NAMESPACE:NAME"
  std::string verb;  // "get", "watch", "patch", ...
  std::string resource;
  std::string uri;
  int status = 0;

  bool IsWrite() const { return verb != "get" && verb != "list" && verb != "watch"; }
};
void PrintTo(const AuditEvent& event, std::ostream* out);

// A real etcd, API server and controller manager (e2e/testbed/kubernetes.sh), on free ports. One takes seconds to
// start, so tests share it. The constructor does not wait, which lets several start together; every method does.
// All methods act as the administrator.
class ControlPlane {
 public:
  // An API server that is told of others waits five seconds before it serves a new CRD's kind.
  explicit ControlPlane(int apiserver_count = 1);

  // The path of the administrator's kubeconfig.
  std::string Kubeconfig();
  // Makes the service account, with no permissions, and returns the path of a kubeconfig that acts as it.
  std::string KubeconfigOf(const std::string& ns, const std::string& service_account);
  // "https://127.0.0.1:PORT", and the path of the certificate that it serves.
  std::string Server() const;
  std::string CertificatePath();

  // Any outcome of kubectl.
  Outcome TryKubectl(Words arguments, std::string input = "");
  // Its standard output; it must succeed.
  std::string Kubectl(Words arguments, std::string input = "");
  void Apply(std::string manifests) { Kubectl({"apply", "-f", "-"}, std::move(manifests)); }
  // `kubectl get ARGUMENTS -o json`. Null for an object that does not exist.
  Json Get(Words arguments);
  // One request to a path such as "/api/v1/nodes/a". It starts no program, so it suits polling. Null for 404; any
  // other failure throws.
  Json Call(const std::string& method, std::string_view path, const Json& body = {},
            const std::string& patch_type = "application/merge-patch+json");
  Json Read(std::string_view path) { return Call("GET", path); }

  // Kills the API server, and returns once a new one is ready.
  void RestartApiServer();

  // Every finished request so far, but for those of the administrator and of the control plane itself.
  const std::vector<AuditEvent>& Audit();

 private:
  void AwaitReady();
  Command KubectlCommand(Words arguments, std::string input);

  http::TemporaryDirectory directory_;
  int port_;
  Process script_;
  std::string token_;
  std::vector<AuditEvent> audit_;
  int64_t audit_bytes_ = 0;
  std::shared_ptr<http::Transport> transport_;  // Set once it is ready.
};

}  // namespace claimant::harness
