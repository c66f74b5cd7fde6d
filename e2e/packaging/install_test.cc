// The chart on a real control plane.
#include <algorithm>
#include <cstdlib>

#include "e2e/packaging/installation.h"
#include "operator/base/file.h"

namespace claimant::packaging {
namespace {

using harness::OutputOf;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

const std::string kAccountPath = "/apis/claimant.dev/v1alpha1/cloudaccounts/default";
const std::string kSecretPath = "/api/v1/namespaces/" + kNamespace + "/secrets/claimant-webhook";

std::string CrdPath(std::string_view plural) {
  return fmt::format("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{}.claimant.dev", plural);
}

std::string WithAccount(int routes) {
  return fmt::format(
      "account: {{spec: {{clusterPrefix: prod, credentials: {{secretName: cloud}}, openstack: {{}}, "
      "limits: {{routes: {}}}}}}}\n",
      routes);
}

std::string AsLua(const Json& value) {
  if (!value.IsObject() && !value.IsArray()) return value.Dump();
  std::string fields;
  for (const Json& item : value.Items()) fields += AsLua(item) + ",";
  for (const auto& [key, item] : value.Members()) fields += fmt::format("['{}']={},", key, AsLua(item));
  return "{" + fields + "}";
}

// What the manual's health check for Argo CD makes of an object.
std::string HealthOf(const Json& object) {
  const Json checks = Yaml(Yaml(YamlBlocksOf("docs/reference/chart.md"))["data"]["resource.customizations"].Text());
  const Json shown = Json::Object(
      {{"status", object["status"]}, {"metadata", Json::Object({{"generation", object["metadata"]["generation"]}})}});
  const std::string program = fmt::format("null = nil obj = {} io.write((function() {} end)().status)", AsLua(shown),
                                          checks["claimant.dev/*"]["health.lua"].Text());
  return OutputOf({{"lua5.1", "-"}, {}, program});
}

class Release : public Installation, public testing::WithParamInterface<const char*> {
 protected:
  Release() { helm_ = GetParam(); }

  // The chart that CLAIMANT_PREVIOUS_CHART names, else this one as an older package with an older CRD.
  std::string PreviousChart() {
    if (const char* given = std::getenv("CLAIMANT_PREVIOUS_CHART")) return given;
    const std::string copy = directory_.path() + "/claimant";
    OutputOf({{"cp", "-rL", kChart, copy}});
    OutputOf({{"sed", "-i", "s/shortNames: .*/shortNames: [older]/", copy + "/files/crds/routeclaims.yaml"}});
    OutputOf({{helm_, "package", copy, "--version=0.0.1", "--app-version=0.0.1", "-d", directory_.path()}});
    return copy + "-0.0.1.tgz";
  }

  Json Certificate() { return plane_.Read(kSecretPath)["data"]["tls.crt"]; }
  std::string ImageOfThePods() { return AwaitLeader().object["spec"]["containers"][0]["image"].Text(); }
};

INSTANTIATE_TEST_SUITE_P(With, Release, testing::Values("helm", "helm3"), [](const auto& test) { return test.param; });

TEST_P(Release, UpgradeRollbackUninstallAndReinstallLeaveTheCloudAlone) {
  // Helm does not wait, so the account is made while the webhook, which fails closed, has no pod.
  Helm({"install", "claimant", PreviousChart(), "--set=image.tag=previous"}, WithAccount(20));
  ASSERT_EQ(plane_.Read(kAccountPath)["spec"]["limits"]["routes"], 20);
  RunTheExample();
  const std::vector<std::string> claims = Claims();
  const Json certificate = Certificate();
  const Json account_uid = plane_.Read(kAccountPath)["metadata"]["uid"];
  ASSERT_THAT(CloudWrites(), Not(IsEmpty()));
  cloud_->front().ClearRequests();

  if (helm_ == "helm3") {
    EXPECT_THAT(TryHelm({"upgrade", "claimant", kChart}, WithAccount(30)).errors, HasSubstr("has to adopt"));
  }
  Helm({"upgrade", "claimant", kChart, "--wait"}, WithAccount(20));
  EXPECT_THAT(ImageOfThePods(), testing::EndsWith(AppVersion()));
  EXPECT_EQ(plane_.Read(CrdPath("routeclaims"))["spec"]["names"],
            Yaml(Must(ReadFile("crds/routeclaims.yaml")))["spec"]["names"]);
  Helm({"upgrade", "claimant", kChart}, WithAccount(30));
  EXPECT_EQ(plane_.Read(kAccountPath)["spec"]["limits"]["routes"], 30);
  AwaitResyncs();

  Helm({"rollback", "claimant", "1", "--wait"});
  EXPECT_THAT(ImageOfThePods(), testing::EndsWith("previous"));
  AwaitResyncs();
  EXPECT_EQ(Certificate(), certificate);
  EXPECT_THAT(DeniedRequests(), IsEmpty());

  Helm({"uninstall", "claimant"});
  EVENTUALLY((node_.Sync(), node_.pods().size()), 0U);
  EXPECT_EQ(Claims(), claims);
  // The leader lost its permissions before it could give the Lease up. This saves waiting for it to run out.
  plane_.Call("DELETE", "/apis/coordination.k8s.io/v1/namespaces/" + kNamespace + "/leases/claimant");

  if (helm_ == "helm3") {
    EXPECT_THAT(TryHelm({"install", "claimant", kChart}, WithAccount(40)).errors, HasSubstr("has to adopt"));
  }
  Helm({"install", "claimant", kChart, "--wait"}, WithAccount(30));
  AwaitResyncs();
  AwaitReady();
  EXPECT_EQ(Claims(), claims);
  EXPECT_EQ(plane_.Read(kAccountPath)["metadata"]["uid"], account_uid);
  EXPECT_THAT(CloudWrites(), IsEmpty());
}

TEST_F(Installation, ServesClaimsFromTheirBirthToTheirEndWithLeastPrivilege) {
  Helm({"install", "claimant", kChart, "--wait"});
  // The pods notice this only at their next sync, so the rest goes on during the renewal.
  const std::string first_certificate = ServedCertificate(AwaitLeader());
  plane_.Call("PATCH", kSecretPath, Yaml("data: null"));
  RunTheExample();

  // A balancer that names no address has the operator make and delete a claim.
  plane_.Apply(R"(---
    {apiVersion: claimant.dev/v1alpha1, kind: LoadBalancerClaim, metadata: {name: web, namespace: default},
     spec: {listeners: [{name: http, port: 80}], members: {addresses: [192.0.2.11]}}})");
  EVENTUALLY(Claims(), testing::SizeIs(5));
  AwaitReady();

  // What a GitOps tool sees: no claim's spec is written, and resyncs change nothing.
  AwaitResyncs();
  AwaitReady();
  const std::vector<Json> settled = OurObjects();
  for (const Json& object : settled) {
    EXPECT_EQ(HealthOf(object), "Healthy") << object.Dump();
    if (object["kind"] != "CloudAccount") {
      EXPECT_EQ(object["metadata"]["generation"], 1) << object.Dump();
    }
  }
  AwaitResyncs();
  EXPECT_EQ(OurObjects(), settled);
  const Json refused = plane_.Call("POST", "/apis/claimant.dev/v1alpha1/routeclaims", Yaml(R"(---
    {apiVersion: claimant.dev/v1alpha1, kind: RouteClaim, metadata: {name: astray},
     spec: {destination: 10.90.0.0/16, nextHop: {address: 198.18.0.1}}})"));
  EXPECT_EQ(HealthOf(refused), "Progressing");
  EVENTUALLY(HealthOf(plane_.Read("/apis/claimant.dev/v1alpha1/routeclaims/astray")), "Degraded");

  plane_.Kubectl({"create", "rolebinding", "tenant", "--clusterrole=admin", "--user=tenant"});
  plane_.Kubectl({"create", "rolebinding", "trusted", "--clusterrole=claimant-claim-editor", "--user=trusted"});
  const auto may = [&](const std::string& user, const char* verb, const char* resource, const std::string& ns) {
    return plane_.TryKubectl({"auth", "can-i", verb, resource, "-n", ns, "--as", user}).status == 0;
  };
  EVENTUALLY(may("tenant", "list", "floatingipclaims", "default"), true);
  EVENTUALLY(may("trusted", "create", "floatingipclaims", "default"), true);
  EXPECT_FALSE(may("tenant", "create", "floatingipclaims", "default"));
  const std::string account = "system:serviceaccount:" + kNamespace + ":claimant";
  EXPECT_TRUE(may(account, "list", "secrets", kNamespace));
  EXPECT_FALSE(may(account, "list", "secrets", "default"));
  EXPECT_FALSE(may(account, "update", "secrets/cloud", kNamespace));

  // Every one of these connections is checked against the caBundle of the moment.
  const auto served = [&] {
    return std::pair(ServedCertificate(node_.pods().front()), ServedCertificate(node_.pods().back()));
  };
  const auto renewed = EVENTUALLY(served(), testing::Pair(Not(first_certificate), Not(first_certificate)));
  EXPECT_EQ(renewed.first, renewed.second);

  plane_.Kubectl({"delete", "claimant", "--all", "--all-namespaces", "--timeout=100s"});
  EXPECT_THAT(DeniedRequests(), IsEmpty());
}

TEST_F(Installation, OnAStaleSchemaItSaysSoAndWritesNothingUntilAnUpgradeMendsIt) {
  const std::string stale = directory_.path() + "/claimant";
  OutputOf({{"cp", "-rL", kChart, stale}});
  OutputOf({{"sed", "-i", "s/ pendingCreate:/ older:/", stale + "/files/crds/floatingipclaims.yaml"}});
  const std::string values = WithAccount(20) + "webhook: {enabled: false}";
  helm_ = "helm3";
  Helm({"install", "claimant", stale, "--wait"}, values);
  const Node::Pod& leader = AwaitLeader();

  plane_.Apply("---\n{apiVersion: claimant.dev/v1alpha1, kind: FloatingIPClaim, metadata: {name: web}, spec: {}}");
  EVENTUALLY(leader.process->Log(), HasSubstr("floatingipclaims.claimant.dev is older than this operator"));
  EVENTUALLY(plane_.Read("/api/v1/namespaces/default/events").Dump(), HasSubstr("Apply the CRDs of this release"));
  AwaitResyncs();
  EXPECT_THAT(CloudWrites(), IsEmpty());

  Helm({"upgrade", "claimant", kChart}, values);
  AwaitReady();
  EXPECT_THAT(CloudWrites(), testing::ElementsAre(HasSubstr("floatingips")));
}

struct CloudAndFile {
  const char* cloud;
  const char* file;
  const char* node_address;
  const char* helm;
};

class TwoCommands : public Installation, public testing::WithParamInterface<CloudAndFile> {
 protected:
  TwoCommands() : Installation(/*bare=*/true) {
    helm_ = GetParam().helm;
    cloud_ = Must(sandbox::SandboxServer::Start({.cloud = GetParam().cloud}));
  }
};

INSTANTIATE_TEST_SUITE_P(On, TwoCommands,
                         testing::Values(CloudAndFile{"openstack", "cloud.conf", "192.0.2.11", "helm"},
                                         CloudAndFile{"hetzner", "token", "10.0.1.11", "helm3"},
                                         CloudAndFile{"azure", "azure.json", "192.0.2.11", "helm"}),
                         [](const auto& test) { return test.param.cloud; });

TEST_P(TwoCommands, LeadFromABareClusterToAServiceWhoseAddressOutlivesAnUninstall) {
  const CloudAndFile& given = GetParam();
  Words install{"install", "claimant",
                kChart,    "--create-namespace",
                "--wait",  fmt::format("--set=account.cloud={},account.spec.clusterPrefix=prod", given.cloud)};
  // The block leads to the simulator. On Hetzner Cloud it also names the network, which a user would too.
  for (const auto& [key, value] : cloud_->account().block) {
    if (key != "location") install.push_back(fmt::format("--set=account.spec.{}.{}={}", given.cloud, key, value));
  }
  Words secret{"-n", kNamespace, "create", "secret", "generic", "cloud"};
  for (const auto& [name, content] : cloud_->files()) {
    if (name == given.file || name == "ca.crt") secret.push_back("--from-file=" + directory_.Write(name, content));
  }

  Helm(install);
  AwaitLeader();
  EVENTUALLY(plane_.Read(kAccountPath)["status"]["conditions"][0]["reason"], "CredentialsMissing");
  plane_.Kubectl(secret);
  if (std::string_view(given.cloud) == "openstack") AddOpenStackMachine();
  const std::string address = ServeAService(given.node_address);
  AwaitReady();
  EXPECT_THAT(DeniedRequests(), IsEmpty());

  const std::vector<std::string> claims = Claims();
  cloud_->front().ClearRequests();
  Helm({"uninstall", "claimant"});
  EVENTUALLY((node_.Sync(), node_.pods().size()), 0U);
  EXPECT_THAT(CloudWrites(), IsEmpty());
  EXPECT_EQ(Claims(), claims);
  EXPECT_FALSE(plane_.Read(kAccountPath)["metadata"].Has("deletionTimestamp"));
  EXPECT_EQ(plane_.Read(kServicePath)["status"]["loadBalancer"]["ingress"][0]["ip"], address);
}

class Bootstrap : public Installation {
 protected:
  // Through every write that the operator makes to a Service, a Node and their claims.
  void ServeANodeAndAService() {
    constexpr std::string_view kNode = "/api/v1/nodes/node-1";
    plane_.Call("POST", "/api/v1/nodes", Yaml(R"(
      metadata: {name: node-1}
      spec: {podCIDR: 10.244.1.0/24}
      status:
        addresses: [{type: InternalIP, address: 192.0.2.11}]
        conditions: [{type: NetworkUnavailable, status: 'True'}, {type: Ready, status: 'True'}])"));
    plane_.Call("POST", "/api/v1/namespaces/default/services", Yaml(R"(
      metadata: {name: web}
      spec: {type: LoadBalancer, loadBalancerClass: claimant.dev/load-balancer, ports: [{port: 80}]})"));
    EVENTUALLY(plane_.Read(kNode)["status"]["conditions"].Dump(), HasSubstr("RouteCreated"));
    EVENTUALLY(plane_.Read(kServicePath)["status"]["loadBalancer"].Has("ingress"), true);
    EXPECT_THAT(Claims(), testing::SizeIs(3));

    plane_.Call("PATCH", kServicePath, Yaml("spec: {ports: [{port: 8443}]}"));
    EVENTUALLY(plane_.Get({"loadbalancerclaims"})["items"][0]["spec"]["listeners"][0]["port"].AsInt(), 8443);

    // The Node stays, or the garbage collector would delete its claim before the operator could.
    plane_.Call("DELETE", kServicePath);
    plane_.Call("PATCH", kAccountPath, Yaml("spec: {nodeRoutes: {enabled: false}}"));
    EVENTUALLY(Claims(), IsEmpty());
    EVENTUALLY(plane_.Read(kServicePath).IsNull(), true);
  }
};

TEST_F(Bootstrap, StartsBeforeThePodNetworkTrustsAPrivateAuthorityAndServesNodesAndServices) {
  node_.BreakTheKubernetesService();
  plane_.Kubectl({"label", "namespace", kNamespace, "--overwrite", "pod-security.kubernetes.io/enforce=privileged"});
  // This cloud serves TLS. Its authority is moved from the account's Secret to the chart's ConfigMap.
  const auto azure = Must(sandbox::SandboxServer::Start({.cloud = "azure"}));
  StringMap secret = azure->account().secret;
  plane_.Kubectl({"-n", kNamespace, "create", "configmap", "private", "--from-literal=root=" + secret.at("ca.crt")});
  secret.erase("ca.crt");
  plane_.Call("POST", "/api/v1/namespaces/" + kNamespace + "/secrets",
              Yaml("metadata: {name: azure}").Set("stringData", secret));

  Json values = Yaml(R"(
    extraCA: {configMap: private, key: root}
    networkPolicy: {enabled: true, metricsFrom: [{podSelector: {}}], egress: [{ports: [{port: 443}]}]}
    account: {spec: {clusterPrefix: prod, credentials: {secretName: azure}, nodeRoutes: {enabled: true}}})");
  values.At("account").At("spec").Set("azure", azure->account().block);
  values.At("apiServer").Set("host", "127.0.0.1").Set("port", Must(http::Url::Parse(plane_.Server())).port);
  Helm({"install", "other-name", kChart, "--wait", "--values", kChart + "/values-bootstrap.yaml"}, values.Dump());

  AwaitReady();
  EXPECT_EQ(AwaitLeader().object["spec"]["hostNetwork"], true);
  ServeANodeAndAService();
  EVENTUALLY(plane_.Kubectl({"get", "events", "--no-headers"}),
             testing::AllOf(HasSubstr("service/web"), HasSubstr("node/node-1")));
  EXPECT_THAT(DeniedRequests(), IsEmpty());
  EXPECT_THAT(TryHelm({"install", "second", kChart}).errors, HasSubstr("cannot be imported"));
}

bool Tolerates(const Json& pod, const Json& taint) {
  return std::ranges::any_of(pod["tolerations"].Items(), [&](const Json& each) {
    return each["key"] == taint["key"] && (!each.Has("effect") || each["effect"] == taint["effect"]) &&
           !each.Has("tolerationSeconds");
  });
}

TEST_F(Bootstrap, OneInstallInitialisesTaintedNodesAndServesAServiceWithoutAClass) {
  node_.BreakTheKubernetesService();
  plane_.Kubectl({"label", "namespace", kNamespace, "--overwrite", "pod-security.kubernetes.io/enforce=privileged"});
  // This simulated cloud starts with the servers node-1 to node-3.
  const auto hetzner = Must(sandbox::SandboxServer::Start({.cloud = "hetzner"}));
  plane_.Call("PUT", "/api/v1/namespaces/" + kNamespace + "/secrets/cloud",
              Yaml("metadata: {name: cloud}").Set("stringData", hetzner->account().secret));
  const Json taints = Yaml(R"(
    - {key: node.cloudprovider.kubernetes.io/uninitialized, value: 'true', effect: NoSchedule}
    - {key: node-role.kubernetes.io/control-plane, effect: NoSchedule}
    - {key: node.kubernetes.io/not-ready, effect: NoSchedule}
    - {key: node.kubernetes.io/not-ready, effect: NoExecute})");
  for (const int number : {1, 2}) {
    Json node = Yaml(fmt::format("{{metadata: {{name: node-{0}}}, spec: {{podCIDR: 10.244.{0}.0/24}}}}", number));
    node.At("spec").Set("taints", taints);
    plane_.Call("POST", "/api/v1/nodes", node);
  }

  Json values = Yaml("account: {spec: {clusterPrefix: prod, nodeRoutes: {enabled: true}}}");
  values.At("account").At("spec").Set("hetzner", hetzner->account().block);
  values.At("apiServer").Set("host", "127.0.0.1").Set("port", Must(http::Url::Parse(plane_.Server())).port);

  // The preflight of the manual, before anything of Claimant's is in the cluster.
  const std::string manifests =
      OutputOf({{"helm", "template", kChart, "--values", kCloudControllerValues, "--values=-"}, {}, values.Dump()});
  const auto preflight = [&](Words words) {
    words.insert(words.begin(), {harness::BuiltProgram("claimant"), "plan", "--kubeconfig", plane_.Kubeconfig()});
    return harness::Execute({words, {}, manifests});
  };
  EXPECT_EQ(preflight({}).status, 2);
  EXPECT_EQ(preflight({"-f", "-"}).status, 1);
  const harness::Outcome passed = preflight({"-f", "-", "--fail-on", "problems"});
  EXPECT_EQ(passed.status, 0) << passed.output << passed.errors;
  EXPECT_THAT(passed.output, HasSubstr("+ Node node-2: initialize"));
  plane_.Call("POST", "/api/v1/nodes", Yaml("{metadata: {name: metal}, spec: {providerID: 'hrobot://321'}}"));
  const harness::Outcome failed = preflight({"-f", "-", "--fail-on", "problems"});
  EXPECT_EQ(failed.status, 1);
  EXPECT_THAT(failed.output, HasSubstr("! Node metal: NotReplaced"));
  plane_.Call("DELETE", "/api/v1/nodes/metal");

  Helm({"install", "claimant", kChart, "--wait", "--values", kCloudControllerValues}, values.Dump());

  // The test bed has no scheduler to hold the pods to these.
  const Json pod = AwaitLeader().object["spec"];
  for (const Json& taint : taints.Items()) EXPECT_TRUE(Tolerates(pod, taint)) << taint.Dump();
  EXPECT_EQ(pod["dnsPolicy"], "Default");
  EXPECT_EQ(pod["containers"][0]["readinessProbe"]["httpGet"]["host"], "127.0.0.1");
  EXPECT_THAT(plane_.Get({"validatingwebhookconfigurations"})["items"].Items(), IsEmpty());

  for (const char* path : {"/api/v1/nodes/node-1", "/api/v1/nodes/node-2"}) {
    EVENTUALLY(plane_.Read(path)["spec"]["taints"].Dump(), Not(HasSubstr("uninitialized")));
    EXPECT_THAT(plane_.Read(path)["spec"]["providerID"].Text(), testing::StartsWith("hcloud://"));
    EVENTUALLY(plane_.Read(path)["status"].Dump(), testing::AllOf(HasSubstr("InternalIP"), HasSubstr("RouteCreated")));
  }
  plane_.Call("POST", "/api/v1/namespaces/default/services",
              Yaml("{metadata: {name: web}, spec: {type: LoadBalancer, ports: [{port: 80}]}}"));
  EVENTUALLY(plane_.Read("/api/v1/namespaces/default/services/web")["status"]["loadBalancer"].Has("ingress"), true);
  EXPECT_THAT(DeniedRequests(), IsEmpty());
}

}  // namespace
}  // namespace claimant::packaging
