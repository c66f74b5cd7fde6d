#include "e2e/scenarios/cluster.h"

#include <array>
#include <map>

#include "e2e/harness/wait.h"
#include "operator/base/testing.h"

namespace claimant::scenarios {
namespace {

using harness::AuditEvent;

constexpr std::array kKindNames{"LoadBalancerClaim", "FloatingIPClaim", "RouteClaim", "CloudAccount"};
constexpr std::string_view kWebhooks = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations";
constexpr std::string_view kRoleBindings = "/apis/rbac.authorization.k8s.io/v1/namespaces/claimant-system/rolebindings";

// Broad, since the chart's tests cover least privilege. Leases are apart so that a test can take them away.
constexpr std::string_view kPermissions = R"(
apiVersion: v1
kind: Namespace
metadata: {name: claimant-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: claimant}
rules:
  - apiGroups: ["", claimant.dev, events.k8s.io, apiextensions.k8s.io, admissionregistration.k8s.io]
    resources: ["*"]
    verbs: ["*"]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: claimant}
roleRef: {kind: ClusterRole, name: claimant}
subjects: [{kind: Group, name: "system:serviceaccounts:claimant-system"}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: leases, namespace: claimant-system}
rules: [{apiGroups: [coordination.k8s.io], resources: [leases], verbs: ["*"]}]
)";

constexpr std::string_view kWebhook = R"(
metadata: {name: claimant}
webhooks:
  - name: validate.claimant.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    timeoutSeconds: 30
    rules: [{apiGroups: [claimant.dev], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: ["*"]}]
)";

std::string CollectionOf(std::string_view kind, const std::string& ns = "") {
  return fmt::format("/apis/claimant.dev/v1alpha1/{}{}s", ns.empty() ? "" : "namespaces/" + ns + "/", ToLower(kind));
}

Json ReadyConditionOf(const Json& object) {
  for (const Json& condition : object["status"]["conditions"].Items()) {
    if (condition["type"].Text() == "Ready") return condition;
  }
  return {};
}

std::string ReasonOf(const Json& object) {
  if (object.IsNull()) return "Gone";
  if (object["status"]["observedGeneration"] != object["metadata"]["generation"]) return "Unseen";
  const Json ready = ReadyConditionOf(object);
  EXPECT_EQ(ready["status"].Text() == "True", ready["reason"].Text() == "Ready") << ready.Dump();
  return ready["reason"].Text();
}

}  // namespace

std::string Object::With(std::string_view spec) const {
  Json metadata = Json::Object({{"name", name}});
  if (!ns.empty()) metadata.Set("namespace", ns);
  return fmt::format("---\napiVersion: claimant.dev/v1alpha1\nkind: {}\nmetadata: {}\nspec: {}\n", kind,
                     metadata.Dump(), Yaml(spec).Dump());
}

std::string Object::Path() const { return CollectionOf(kind, ns) + "/" + name; }

struct Cluster::Shared {
  harness::ControlPlane plane;
  StringMap kubeconfigs;

  Shared() {
    plane.Kubectl({"create", "-f", "crds", "-f", "-"}, std::string(kPermissions));
    plane.Kubectl({"wait", "--for=condition=Established", "--timeout=120s", "-f", "crds"});
    for (const char* name : {kFirst, kSecond}) kubeconfigs[name] = plane.KubeconfigOf(kOperatorNamespace, name);
  }
};

Cluster::Shared& Cluster::SharedOf(size_t number) {
  static std::map<size_t, Shared> all;
  return all[number];
}

Cluster::Cluster(size_t number) : shared_(SharedOf(number)), plane_(shared_.plane) {
  UnregisterWebhook();
  Empty();
  for (const char* name : {kFirst, kSecond}) {
    if (!plane_.Read(fmt::format("{}/{}", kRoleBindings, name)).IsNull()) continue;
    plane_.Kubectl({"create", "rolebinding", name, "-n", kOperatorNamespace, "--role=leases",
                    fmt::format("--serviceaccount={}:{}", kOperatorNamespace, name)});
    AwaitLeaseRights(name, true);
  }
  ForgetRequests();
}

// Of what an earlier test left, whose operator is gone.
void Cluster::Empty() {
  for (const char* kind : kKindNames) {
    const Json list = plane_.Read(CollectionOf(kind));
    for (const Json& item : list["items"].Items()) {
      const Object object{kind, item["metadata"]["name"].Text(), item["metadata"]["namespace"].Text()};
      plane_.Call("PATCH", object.Path(), Yaml("metadata: {finalizers: null}"));
      plane_.Call("DELETE", object.Path());
    }
  }
  plane_.Call("DELETE", "/api/v1/namespaces/claimant-system/secrets");
  plane_.Call("DELETE", "/apis/coordination.k8s.io/v1/namespaces/claimant-system/leases");
  plane_.Call("DELETE", "/api/v1/namespaces/default/events");
}

std::string Cluster::Id() { return plane_.Read("/api/v1/namespaces/kube-system")["metadata"]["uid"].Text(); }

Replica& Cluster::Start(const harness::Words& flags, const std::string& name) {
  return replicas_.emplace_back(shared_.kubeconfigs.at(name), flags);
}

// Stores nothing. The webhook, if there is one, warns of the missing account.
harness::Outcome Cluster::TryAClaim() {
  return plane_.TryKubectl({"create", "--dry-run=server", "-f", "-"}, AddressClaim("try").With("accountName: absent"));
}

void Cluster::RegisterWebhook(const Replica& replica) {
  Json configuration = Yaml(kWebhook);
  configuration.At("webhooks").Items()[0].Set("clientConfig", replica.WebhookClientConfig());
  plane_.Call("POST", kWebhooks, configuration);
  EVENTUALLY(TryAClaim().errors, testing::StartsWith("Warning:"));
}

void Cluster::UnregisterWebhook() {
  if (plane_.Call("DELETE", fmt::format("{}/claimant", kWebhooks)).IsNull()) return;
  EVENTUALLY(TryAClaim().errors, testing::IsEmpty());
}

void Cluster::ForbidLeases(const std::string& replica) {
  plane_.Call("DELETE", fmt::format("{}/{}", kRoleBindings, replica));
  AwaitLeaseRights(replica, false);
}

void Cluster::AwaitLeaseRights(const std::string& replica, bool allowed) {
  Json review = Yaml(R"(
    spec: {resourceAttributes: {namespace: claimant-system, verb: update, group: coordination.k8s.io, resource: leases}})");
  review.At("spec").Set("user", fmt::format("system:serviceaccount:{}:{}", kOperatorNamespace, replica));
  EVENTUALLY(
      plane_.Call("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", review)["status"]["allowed"].AsBool(),
      allowed);
}

void Cluster::Patch(const Object& object, std::string_view merge_patch) {
  plane_.Kubectl({"patch", object.kind, object.name, "--namespace=" + object.ns, "--type=merge", "--patch",
                  Yaml(merge_patch).Dump()});
}

void Cluster::Delete(const Object& object) {
  plane_.Kubectl({"delete", object.kind, object.name, "--namespace=" + object.ns, "--wait=false"});
}

std::string Cluster::RefusalOf(const std::string& manifests) {
  const harness::Outcome outcome = plane_.TryKubectl({"apply", "-f", "-"}, manifests);
  if (outcome.status == 0) throw std::runtime_error("kubectl apply accepted:\n" + manifests);
  return outcome.errors;
}

std::string Cluster::Reason(const Object& object) { return ReasonOf(plane_.Read(object.Path())); }

std::string Cluster::Message(const Object& object) {
  return ReadyConditionOf(plane_.Read(object.Path()))["message"].Text();
}

Json Cluster::Await(const Object& object, const std::string& reason, std::source_location caller) {
  Json seen;
  const auto check = [&]() -> std::string {
    for (Replica& replica : replicas_) replica.RequireNoCrash();
    seen = plane_.Read(object.Path());
    if (ReasonOf(seen) == reason) return "";
    return fmt::format("{} {} to be {}\nlast seen: {} {}", object.kind, object.name, reason, ReasonOf(seen),
                       seen["status"].Dump());
  };
  harness::Poll(check, harness::kPatience, caller);
  return seen["status"];
}

std::vector<std::string> Cluster::Events(const Object& object) {
  const Json list = plane_.Read(fmt::format(
      "/api/v1/events?fieldSelector=involvedObject.kind={},involvedObject.name={}", object.kind, object.name));
  std::vector<std::string> events;
  for (const Json& event : list["items"].Items()) {
    events.push_back(fmt::format("{} {}: {}", event["type"].Text(), event["reason"].Text(), event["message"].Text()));
  }
  return events;
}

std::vector<AuditEvent> Cluster::Requests() {
  const std::vector<AuditEvent>& all = plane_.Audit();
  return {all.begin() + static_cast<ptrdiff_t>(audit_start_), all.end()};
}

std::vector<AuditEvent> Cluster::Writes() {
  std::vector<AuditEvent> writes = Requests();
  std::erase_if(writes, [](const AuditEvent& event) { return !event.IsWrite() || event.resource == "leases"; });
  return writes;
}

std::string Cluster::Dump() {
  std::string text = plane_.Read("/api/v1/events").Dump();
  for (const char* kind : kKindNames) text += plane_.Read(CollectionOf(kind)).Dump();
  return text;
}

}  // namespace claimant::scenarios
