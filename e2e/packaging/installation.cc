#include "e2e/packaging/installation.h"

#include <cstdlib>
#include <utility>

#include "operator/base/digest.h"
#include "operator/base/file.h"

namespace claimant::packaging {
namespace {

using harness::OutputOf;
using testing::Each;
using testing::HasSubstr;

constexpr Duration kImageTimeout = 600s;

std::string Unpack(const std::string& archive, const std::string& name) {
  static const http::TemporaryDirectory directory;
  const std::string path = directory.path() + "/" + name;
  OutputOf({{"helm/image/unpack.sh", archive, path}});
  return path;
}

std::string MakeImage() {
  if (const char* given = std::getenv("CLAIMANT_IMAGE")) return Unpack(given, "given");
  const http::TemporaryDirectory directory;
  const std::string archive = directory.path() + "/image.tar";
  OutputOf({{"./dev", "image", "--binary", harness::BuiltProgram("claimant"), "--output", archive}}, kImageTimeout);
  return Unpack(archive, "made");
}

// The next test's control plane starts during this test, which mostly waits.
std::unique_ptr<harness::ControlPlane> FreshControlPlane() {
  static auto next = std::make_unique<harness::ControlPlane>();
  return std::exchange(next, std::make_unique<harness::ControlPlane>());
}

}  // namespace

const std::string& Image() {
  static const std::string image = MakeImage();
  return image;
}

const std::string& PreviousImage() {
  static const char* const given = std::getenv("CLAIMANT_PREVIOUS_IMAGE");
  static const std::string image = given != nullptr ? Unpack(given, "previous") : Image();
  return image;
}

std::string AppVersion() { return Yaml(Must(ReadFile(kChart + "/Chart.yaml")))["appVersion"].Text(); }

std::vector<Json> Render(std::string values, const Words& flags, const std::string& chart) {
  Words words{"helm", "template", "claimant", chart, "--namespace", kNamespace, "--values=-"};
  words.insert(words.end(), flags.begin(), flags.end());
  return Must(ParseYamlDocuments(OutputOf({words, {}, std::move(values)})));
}

Json Find(const std::vector<Json>& objects, std::string_view kind, std::string_view name) {
  for (const Json& object : objects) {
    if (object["kind"].Text() == kind && object["metadata"]["name"].Text() == name) return object;
  }
  return {};
}

Words RightsOverNodesAndPods(const Json& rules) {
  Words rights;
  for (const Json& rule : rules.Items()) {
    for (const Json& resource : rule["resources"].Items()) {
      for (const Json& verb : rule["verbs"].Items()) {
        const bool reads = verb == "get" || verb == "list" || (verb == "watch" && resource == "nodes");
        if ((resource == "pods" || resource == "nodes") && !reads)
          rights.push_back(verb.Text() + " " + resource.Text());
      }
    }
  }
  return rights;
}

std::string YamlBlocksOf(const std::string& page) {
  std::string blocks;
  bool inside = false;
  for (const std::string& line : Split(Must(ReadFile(page)), '\n')) {
    if (line.starts_with("```")) {
      inside = line == "```yaml";
      if (inside) blocks += "---\n";
    } else if (inside) {
      blocks += line + "\n";
    }
  }
  return blocks;
}

Installation::Installation(bool bare)
    : owned_plane_(bare ? std::make_unique<harness::ControlPlane>(/*apiserver_count=*/3) : FreshControlPlane()),
      node_(plane_, {{AppVersion(), Image()}, {"previous", PreviousImage()}}) {
  if (bare) return;
  plane_.Call("POST", "/api/v1/namespaces",
              Yaml("metadata: {name: " + kNamespace + ", labels: {pod-security.kubernetes.io/enforce: restricted}}"));
  plane_.Call("POST", "/api/v1/namespaces/" + kNamespace + "/secrets",
              Yaml("metadata: {name: cloud}").Set("stringData", cloud_->account().secret));
}

harness::Outcome Installation::TryHelm(Words arguments, std::string values) {
  arguments.insert(arguments.begin(), {helm_, "--namespace", kNamespace});
  if (!values.empty()) arguments.emplace_back("--values=-");
  harness::Process helm({std::move(arguments),
                         {{"KUBECONFIG", plane_.Kubeconfig()}, {"KUBECACHEDIR", directory_.path()}},
                         std::move(values)});
  harness::Poll([&] {
    node_.Sync();
    return helm.ExitStatus() ? "" : "the end of Helm, which says: " + helm.Log();
  });
  return {helm.AwaitExit(), helm.Output(), helm.Errors()};
}

void Installation::Helm(Words arguments, std::string values) {
  const harness::Outcome outcome = TryHelm(std::move(arguments), std::move(values));
  if (outcome.status != 0) throw std::runtime_error("helm failed: " + outcome.errors);
}

Node::Pod& Installation::AwaitLeader() {
  Node::Pod* leader = nullptr;
  harness::Poll([&] {
    node_.Sync();
    if (node_.pods().size() != 2 || node_.ReadyPods() != 2) return "two ready pods";
    for (Node::Pod& pod : node_.pods()) {
      if (Metric(pod, "claimant_leader") == 1) leader = &pod;
    }
    return leader != nullptr ? "" : "a leader";
  });
  return *leader;
}

void Installation::RunTheExample() {
  AwaitLeader();
  // The API server may need a moment to learn of the caBundle.
  EVENTUALLY(plane_.TryKubectl({"apply", "--server-side", "--force-conflicts", "-f", "examples/claims.yaml"}).errors,
             testing::Not(HasSubstr("Error")));
  AwaitReady();
  // No schema can know that the destination is taken.
  const std::string twin = R"({apiVersion: claimant.dev/v1alpha1, kind: RouteClaim, metadata: {name: twin},
                               spec: {destination: 10.80.0.0/16, nextHop: {address: 192.0.2.51}}})";
  EVENTUALLY(plane_.TryKubectl({"create", "--dry-run=server", "-f", "-"}, "---\n" + twin).errors,
             HasSubstr("vpn already claims"));
  ASSERT_THAT(Claims(), testing::SizeIs(3));
}

harness::OpenStackSession Installation::OpenStackMember() const {
  const Json auth = Yaml(cloud_->files().at("clouds.yaml"))["clouds"]["demo"]["auth"];
  return {auth["auth_url"].Text(), harness::OpenStackSession::PasswordAuth("demo", auth["password"].Text(), "demo")};
}

void Installation::AddOpenStackMachine() const {
  const harness::OpenStackSession member = OpenStackMember();
  Json port = Yaml("{device_id: node-1, device_owner: 'compute:nova', fixed_ips: [{ip_address: 192.0.2.11}]}");
  member.Create("/v2.0/ports",
                port.Set("network_id", member.Call("GET", "/v2.0/networks?name=private")["networks"][0]["id"]));
}

std::string Installation::ServeAService(std::string_view node_address) {
  plane_.Apply(fmt::format(R"(---
    {{apiVersion: v1, kind: Node, metadata: {{name: node-1}},
      status: {{addresses: [{{type: InternalIP, address: {}}}], conditions: [{{type: Ready, status: 'True'}}]}}}})",
                           node_address));
  plane_.Call("POST", "/api/v1/namespaces/default/services", Yaml(R"(
    metadata: {name: web}
    spec: {type: LoadBalancer, loadBalancerClass: claimant.dev/load-balancer, ports: [{port: 80}]})"));
  const auto status = [&] { return node_.Sync(), plane_.Read(kServicePath)["status"]; };
  EVENTUALLY(status()["conditions"].Dump(), HasSubstr(R"("reason":"Ready")"));
  return EVENTUALLY(status()["loadBalancer"]["ingress"][0]["ip"].Text(), testing::Not(""));
}

std::vector<Json> Installation::OurObjects() {
  std::vector<Json> objects;
  for (const char* plural : {"cloudaccounts", "floatingipclaims", "loadbalancerclaims", "routeclaims"}) {
    const Json list = plane_.Read(fmt::format("/apis/claimant.dev/v1alpha1/{}", plural));
    objects.insert(objects.end(), list["items"].Items().begin(), list["items"].Items().end());
  }
  return objects;
}

void Installation::AwaitReady() {
  const auto reasons = [&] {
    node_.Sync();
    std::vector<std::string> found;
    for (const Json& object : OurObjects()) {
      const Json& ready = object["status"]["conditions"][0];
      found.push_back(ready["reason"].Text() + ": " + ready["message"].Text());
    }
    return found;
  };
  EVENTUALLY(reasons(), testing::AllOf(testing::Not(testing::IsEmpty()), Each(testing::StartsWith("Ready:"))));
}

std::vector<std::string> Installation::Claims() {
  std::vector<std::string> claims;
  for (const Json& object : OurObjects()) {
    if (object["kind"].Text() == "CloudAccount") continue;
    const Json& meta = object["metadata"];
    claims.push_back(Join(
        {meta["name"].Text(), meta["uid"].Text(), object["status"]["id"].Text(), meta["deletionTimestamp"].Text()}));
  }
  return claims;
}

void Installation::AwaitResyncs() {
  const Node::Pod& leader = AwaitLeader();
  plane_.Call("PATCH", "/apis/claimant.dev/v1alpha1/cloudaccounts/default", Yaml("spec: {syncInterval: 1s}"));
  const double before = std::max(Metric(leader, "claimant_sweeps_total"), 0.0);
  EVENTUALLY(Metric(leader, "claimant_sweeps_total"), testing::Ge(before + 2));
}

std::vector<std::string> Installation::CloudWrites() {
  std::vector<std::string> writes;
  for (const sandbox::LoggedRequest& request : cloud_->front().Requests()) {
    if (request.method == "GET" || request.target.find("/auth/tokens") != std::string::npos) continue;
    writes.push_back(request.method + " " + request.target);
  }
  return writes;
}

std::vector<harness::AuditEvent> Installation::DeniedRequests() {
  std::vector<harness::AuditEvent> events = plane_.Audit();
  if (events.empty()) throw std::runtime_error("the audit log is empty");
  std::erase_if(events, [](const harness::AuditEvent& event) { return event.status != 401 && event.status != 403; });
  return events;
}

double Installation::Metric(const Node::Pod& pod, std::string_view name) {
  std::optional<double> sum;
  for (const std::string& line : Split(Must(Fetch(pod.ports.at("metrics"), "/metrics")), '\n')) {
    if (line.substr(0, line.find_first_of("{ ")) != name) continue;
    sum = sum.value_or(0) + std::stod(line.substr(line.rfind(' ')));
  }
  return sum.value_or(-1);
}

std::string Installation::ServedCertificate(const Node::Pod& pod) {
  const Json configuration =
      plane_.Read("/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/claimant");
  const std::string bundle = DecodeBase64(configuration["webhooks"][0]["clientConfig"]["caBundle"].Text()).value_or("");
  const std::string shown =
      OutputOf({{"openssl", "s_client", "-verify_return_error", "-CAfile", directory_.Write("bundle.crt", bundle),
                 "-verify_hostname", "claimant-webhook." + kNamespace + ".svc", "-connect",
                 fmt::format("127.0.0.1:{}", pod.ports.at("webhook"))}});
  constexpr std::string_view kEnd = "-----END CERTIFICATE-----\n";
  const size_t begin = shown.find("-----BEGIN");
  return shown.substr(begin, shown.find(kEnd) + kEnd.size() - begin);
}

}  // namespace claimant::packaging
