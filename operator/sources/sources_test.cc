#include "operator/api/admission.h"
#include "operator/api/rules.h"
#include "operator/sources/testing.h"

namespace claimant::sources {
namespace {

using api::Reason;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;
using Lines = std::vector<std::string>;

class Planning : public Story {
 public:
  // Each makes the change and names it.
  std::string operator()(const CreateClaim& create) { return "create " + Put(create.object).name; }
  std::string operator()(const PatchClaim& change) {
    Patch(NameOfClaim(change.name), change.patch);
    return "patch " + change.name.name;
  }
  std::string operator()(const DeleteClaim& change) {
    Delete(NameOfClaim(change.name));
    return "delete " + change.name.name;
  }
  std::string operator()(const SetServiceFinalizer& change) {
    Patch(source_,
          change.present ? "metadata: {finalizers: [claimant.dev/load-balancer]}" : "metadata: {finalizers: []}");
    return change.present ? "hold" : "let go";
  }
  std::string operator()(const PatchServiceStatus& change) {
    Patch(source_, Json::Object({{"status", change.status}}));
    return "status";
  }
  std::string operator()(const ClearNetworkUnavailable& /*change*/) {
    Patch(source_, "status: {conditions: [{type: NetworkUnavailable, status: 'False'}]}");
    return "clear";
  }

 protected:
  // The changes until there are no more. The last plan's warnings and topics are kept.
  Lines Settle(const Source& source) {
    source_ = source;
    Lines changes;
    while (changes.size() < 20) {
      const Plan plan = source.kind == api::kNodeKind ? PlanNode(view, source) : PlanService(view, source, WallTime());
      warnings.clear();
      for (const Notice& warning : plan.warnings) warnings.push_back(warning.reason + ": " + warning.message);
      awaits = plan.awaits;
      if (!plan.change) return changes;
      changes.push_back(std::visit(*this, *plan.change));
    }
    throw std::runtime_error("it does not settle: " + Join(changes));
  }

  Source GivenWorkingService(std::string_view changes = "{}") {
    Source service = GivenService(changes);
    Settle(service);
    Becomes(balancer, Reason::kReady, {"203.0.113.7"});
    Settle(service);
    return service;
  }

  ClaimName GivenOwnAddress() {
    ClaimName address = api::GeneratedAddressOf(balancer);
    Put(
        Yaml(fmt::format("{{kind: FloatingIPClaim, spec: {{}}, metadata: {{namespace: shop, name: {}, ownerReferences: "
                         "[{{kind: LoadBalancerClaim, name: {}, controller: true}}]}}}}",
                         address.name, balancer.name)));
    Becomes(address, Reason::kReady, {"203.0.113.7"});
    return address;
  }

  const Json& Ingress(const Source& service) const { return Stored(service)["status"]["loadBalancer"]["ingress"]; }

  Lines warnings;
  std::set<Topic> awaits;

 private:
  Source source_;
};

// ---- What a Service becomes

struct Case {
  std::string provider;
  std::string annotations;
  std::string spec;
  // A merge patch for the claim of a plain Service, or "none".
  std::string claim;
  std::string warning;
  std::vector<Feature> lacks;
};

void PrintTo(const Case& each, std::ostream* out) { *out << each.annotations << " | " << each.spec; }

class Translation : public Planning, public testing::WithParamInterface<Case> {};

TEST_P(Translation, GivesThisClaimAndWarning) {
  const Case& each = GetParam();
  std::vector<Feature> lacks = each.lacks;
  if (each.provider == "azure") lacks.push_back(Feature::kSecurityGroups);
  GivenAccount(each.provider + ": {}", lacks);
  Settle(GivenService(fmt::format("{{metadata: {{annotations: {{{}}}}}, spec: {{{}}}}}", each.annotations, each.spec)));

  Json expected = Yaml(R"({accountName: default, scope: External, families: [IPv4], members: {nodeSelector: {}},
                           listeners: [{port: 80, protocol: TCP, targetPort: 30080}]})");
  Merge(expected, each.claim == "none" ? Json() : Yaml("{" + each.claim + "}"));
  EXPECT_EQ(Stored(balancer)["spec"], expected);
  if (each.warning.empty()) {
    EXPECT_THAT(warnings, IsEmpty());
  } else {
    EXPECT_THAT(warnings, ElementsAre(HasSubstr(each.warning)));
  }
}

std::string Listening(std::string_view more) {
  return fmt::format("listeners: [{{port: 80, protocol: TCP, targetPort: 30080, {}}}]", more);
}
std::string Checking(std::string_view more, int interval = 10, int timeout = 5, int threshold = 3) {
  return Listening(fmt::format("healthCheck: {{intervalSeconds: {}, timeoutSeconds: {}, failureThreshold: {}, {}}}",
                               interval, timeout, threshold, more));
}

constexpr const char* kLocal = "externalTrafficPolicy: Local, healthCheckNodePort: 31000";
constexpr const char* kUdp = "ports: [{port: 53, protocol: UDP, nodePort: 30053}]";
constexpr const char* kPreferBoth = "ipFamilies: [IPv6, IPv4], ipFamilyPolicy: PreferDualStack";

std::vector<Case> SpecCases() {
  return {
      {"openstack", "", "", ""},
      {"openstack", "",
       "ports: [{name: a, port: 53, protocol: UDP, nodePort: 30053}, {name: b, port: 53, protocol: SCTP, nodePort: "
       "30054}]",
       "listeners: [{name: a, port: 53, protocol: UDP, targetPort: 30053}, "
       "{name: b, port: 53, protocol: SCTP, targetPort: 30054}]"},
      {"hetzner", "", kUdp, "none", "InvalidSpec: spec.ports[0].protocol: account", {Feature::kUdp}},
      {"openstack", "", "ports: [{port: 80}]", "none", "spec.ports[0].nodePort: is not set"},
      {"openstack", "", kLocal, Checking("httpPath: /healthz, port: 31000")},
      {"openstack", "", kLocal, Checking(""), "", {Feature::kHttpHealthCheck}},
      {"openstack", "", "loadBalancerSourceRanges: [' 10.1.2.3/8', 10.0.0.0/8]", "sourceRanges: [10.0.0.0/8]"},
      {"hetzner", "", "loadBalancerSourceRanges: [0.0.0.0/0]", "", "", {Feature::kSourceRanges}},
      {"hetzner",
       "",
       "loadBalancerSourceRanges: [10.0.0.0/8]",
       "none",
       "spec.loadBalancerSourceRanges: account",
       {Feature::kSourceRanges}},
      {"openstack", "service.beta.kubernetes.io/load-balancer-source-ranges: '10.0.0.0/8, 192.0.2.0/24'", "",
       "sourceRanges: [10.0.0.0/8, 192.0.2.0/24]"},
      {"openstack", "service.beta.kubernetes.io/load-balancer-source-ranges: all", "", "none", "InvalidSpec"},
      {"openstack", "", "sessionAffinity: ClientIP", "sessionAffinity: ClientIP"},
      {"hetzner", "", "sessionAffinity: ClientIP", "none", "spec.sessionAffinity", {Feature::kClientAffinity}},
      {"hetzner", "", "ipFamilies: [IPv6]", "families: [IPv6]"},
      {"hetzner", "", kPreferBoth, "families: [IPv4, IPv6]"},
      {"hetzner", "claimant.dev/scope: Internal", kPreferBoth, "scope: Internal"},
      {"azure", "", kPreferBoth, "", "", {Feature::kDualStackBalancers}},
      {"azure",
       "",
       "ipFamilies: [IPv4, IPv6], ipFamilyPolicy: RequireDualStack",
       "none",
       "spec.ipFamilies",
       {Feature::kDualStackBalancers}},
      {"hetzner",
       "",
       "loadBalancerIP: 203.0.113.7",
       "none",
       "spec.loadBalancerIP: account",
       {Feature::kBalancerFloatingIps}},
      {"openstack", "", "loadBalancerIP: nonsense", "none", "InvalidSpec: spec.loadBalancerIP"},
      {"openstack", "claimant.dev/scope: Internal", "loadBalancerIP: 192.0.2.9", "none", "the cloud chooses"},
      {"openstack", "claimant.dev/floating-ip-claims: a", "loadBalancerIP: 203.0.113.7", "none", "Ambiguous"},
  };
}

std::vector<Case> OwnAnnotationCases() {
  return {
      {"azure", "claimant.dev/scope: internal", "", "scope: Internal"},
      {"azure", "claimant.dev/scope: private", "", "none", R"(Make it "Internal" or "External")"},
      {"azure", "claimant.dev/scop: Internal", "", "none", "is not one of Claimant's annotations"},
      {"azure", "claimant.dev/scope: ' ', example.org/other: x", "", ""},
      {"azure", "claimant.dev/account: other", "", "none", R"(AccountNotReady: CloudAccount "other" does not exist)"},
      {"azure", "claimant.dev/reclaim-policy: Retain", "", "reclaimPolicy: Retain"},
      {"azure", "claimant.dev/floating-ip-claims: 'a, b'", "", "floatingIPClaimNames: [a, b]"},
      {"openstack", "claimant.dev/manage-security-group: 'true'", "", "manageSecurityGroup: true"},
      {"hetzner", "claimant.dev/proxy-protocol: 'true'", "", Listening("proxyProtocol: true")},
      {"azure", "claimant.dev/node-selector: 'a=b, c notin (d, e),!f'", "",
       "members: {nodeSelector: {matchExpressions: [{key: a, operator: In, values: [b]}, "
       "{key: c, operator: NotIn, values: [d, e]}, {key: f, operator: DoesNotExist}]}}"},
      {"azure", "claimant.dev/node-selector: 'a in (b'", "", "none", "is not a label selector"},
      {"azure", "claimant.dev/node-selector: 'a=b,c>1'", "", "none", "is not a label selector"},
  };
}

std::vector<Case> StockAnnotationCases() {
  const auto prefixed = [](std::string_view prefix) {
    return [prefix](const Lines& entries) { return std::string(prefix) + Join(entries, fmt::format(", {}", prefix)); };
  };
  const auto openstack = prefixed("loadbalancer.openstack.org/");
  const auto hetzner = prefixed("load-balancer.hetzner.cloud/");
  const auto azure = prefixed("service.beta.kubernetes.io/azure-");
  const std::string internal = "service.beta.kubernetes.io/openstack-internal-load-balancer: 'true'";
  return {
      {"openstack", internal, "", "scope: Internal"},
      {"openstack", internal + ", claimant.dev/scope: External", "", "none", "contradicts another annotation"},
      {"hetzner", internal, "", "", "is ignored: the account is on hetzner"},
      {"openstack", openstack({"floating-network-id: f", "network-id: net", "subnet-id: s", "member-subnet-id: m"}), "",
       "openstack: {floatingNetwork: f, network: net, subnet: s, memberSubnet: m}"},
      {"openstack", internal + ", " + openstack({"floating-network-id: f"}), "", "scope: Internal"},
      {"openstack", openstack({"proxy-protocol: v1"}), "", Listening("proxyProtocol: true")},
      {"openstack", openstack({"proxy-protocol: v2"}), "", "none", "InvalidSpec"},
      {"openstack", openstack({"enable-health-monitor: 'true'"}), "", Checking("")},
      {"openstack", openstack({"enable-health-monitor: 'false'", "health-monitor-delay: '7'"}), kLocal, ""},
      {"openstack", openstack({"health-monitor-delay: '2'"}), "", Checking("", 5), "so 5 is used"},
      {"openstack", openstack({"node-selector: edge"}), "",
       "members: {nodeSelector: {matchExpressions: [{key: edge, operator: Exists}]}}"},
      {"openstack", openstack({"x-forwarded-for: 'true'"}), "", "", "UnsupportedAnnotation: annotation"},
      {"openstack", openstack({"load-balancer-id: x"}), "", "", "use claimant.dev/existing-id"},
      {"hetzner", hetzner({"location: hel1", "type: lb21", "use-private-ip: 'true'", "protocol: tcp"}), "",
       "hetzner: {location: hel1, loadBalancerType: lb21}"},
      {"hetzner", hetzner({"disable-public-network: 'true'"}), "", "scope: Internal"},
      {"hetzner", hetzner({"ipv6-disabled: 'true'"}), kPreferBoth, ""},
      {"hetzner", hetzner({"uses-proxyprotocol: 'true'"}), "", Listening("proxyProtocol: true")},
      {"hetzner",
       hetzner({"health-check-protocol: http", "health-check-http-path: /up", "health-check-port: '10256'",
                "health-check-interval: 15s", "health-check-timeout: 20s", "health-check-retries: '2'"}),
       "", Checking("httpPath: /up, port: 10256", 15, 15, 2)},
      {"hetzner", hetzner({"protocol: https"}), "", "", R"(always acts as with "tcp")"},
      {"azure", azure({"load-balancer-internal: 'true'", "load-balancer-internal-subnet: s"}), "",
       "scope: Internal, azure: {subnet: s}"},
      {"azure", azure({"allowed-ip-ranges: 10.0.0.0/8"}), "", "sourceRanges: [10.0.0.0/8]"},
      {"azure", azure({"allowed-service-tags: AzureCloud"}), "", "none", "anyone could connect"},
      {"azure", azure({"load-balancer-health-probe-request-path: /up"}), "", Checking("")},
      {"azure", azure({"load-balancer-health-probe-request-path: /up"}),
       "ports: [{port: 80, protocol: TCP, nodePort: 30080, appProtocol: http}]", Checking("httpPath: /up")},
      {"azure", azure({"load-balancer-health-probe-interval: '7'"}), kUdp,
       "listeners: [{port: 53, protocol: UDP, targetPort: 30053}]"},
      {"azure", azure({"dns-label-name: shop"}), "", "", "is not supported, and is ignored"},
  };
}

std::vector<Case> TenantCases() {
  return {
      {"openstack", "claimant.dev/existing-id: x", "", "none", R"(NotAllowed: annotation "claimant.dev/existing-id")"},
      {"openstack", "", "loadBalancerIP: 203.0.113.7", "none", "NotAllowed: spec.loadBalancerIP"},
      {"openstack", "", "ports: [{port: 80, nodePort: 22}]", "none", "which is not a NodePort"},
      {"hetzner", "load-balancer.hetzner.cloud/health-check-port: '2379'", "", "none", "may not check port 2379"},
      {"openstack", "claimant.dev/floating-ip-claims: db.svc.claimant.lb.claimant", "", "none",
       "names a generated claim"},
      {"openstack", "claimant.dev/floating-ip-claims: db.ip-203.0.113.7.svc.claimant", "", "none",
       "names a generated claim"},
      {"allow: {claims: {matchLabels: {cloud: 'yes'}}}, openstack", "", "", "none", "may not use this account"},
      {"allow: {existing: {}}, openstack", "claimant.dev/existing-id: x", "", "existing: {id: x, policy: Adopt}"},
      {"allow: {existing: {}}, hetzner",
       "claimant.dev/existing-id: '7'",
       "loadBalancerIP: 203.0.113.7",
       "existing: {id: '7', policy: Adopt}",
       "",
       {Feature::kBalancerFloatingIps}},
  };
}

INSTANTIATE_TEST_SUITE_P(Spec, Translation, testing::ValuesIn(SpecCases()));
INSTANTIATE_TEST_SUITE_P(OwnAnnotations, Translation, testing::ValuesIn(OwnAnnotationCases()));
INSTANTIATE_TEST_SUITE_P(StockAnnotations, Translation, testing::ValuesIn(StockAnnotationCases()));
INSTANTIATE_TEST_SUITE_P(Tenants, Translation, testing::ValuesIn(TenantCases()));

// ---- A Service's life

TEST_F(Planning, AServiceIsHeldUntilItsClaimsAreGone) {
  const Source web = GivenService();
  EXPECT_THAT(Settle(web), ElementsAre("hold", "status", "create web.svc.claimant"));
  Becomes(balancer, Reason::kProvisioning, {"203.0.113.7"});
  EXPECT_THAT(Settle(web), IsEmpty());
  Becomes(balancer, Reason::kReady, {"203.0.113.7"});
  EXPECT_THAT(Settle(web), ElementsAre("status"));
  EXPECT_EQ(Ingress(web), Yaml("[{ip: 203.0.113.7, ipMode: VIP}]"));
  EXPECT_THAT(awaits, IsEmpty());
  const ClaimName address = GivenOwnAddress();

  Delete(web);
  EXPECT_THAT(Settle(web), ElementsAre("delete web.svc.claimant"));
  Release(balancer);
  EXPECT_THAT(Settle(web), ElementsAre("delete " + address.name));
  Release(address);
  EXPECT_THAT(Settle(web), ElementsAre("let go"));
  EXPECT_THAT(view.Sources(), IsEmpty());
}

TEST_F(Planning, AChangeOfTypeReleasesTheBalancerAndLeavesNoTrace) {
  const Source web = GivenWorkingService("status: {conditions: [{type: Other}]}");
  Patch(web, "{spec: {type: NodePort, loadBalancerClass: null}, status: {loadBalancer: null}}");
  EXPECT_THAT(Settle(web), ElementsAre("delete web.svc.claimant"));
  Release(balancer);
  EXPECT_THAT(Settle(web), ElementsAre("status", "let go"));
  EXPECT_EQ(Stored(web)["status"], Yaml("conditions: [{type: Other}]"));
  EXPECT_EQ(view.FindService(web), nullptr);
}

TEST_F(Planning, OtherServicesAreNeitherKeptNorTouched) {
  for (const char* spec : {"spec: {loadBalancerClass: null}", "spec: {loadBalancerClass: example.org/other}",
                           "spec: {type: ClusterIP, loadBalancerClass: null}"}) {
    EXPECT_THAT(Settle(GivenService(spec)), IsEmpty()) << spec;
    EXPECT_THAT(view.Sources(), IsEmpty()) << spec;
  }
}

TEST_F(Planning, OnAzureAPublicServiceOpensTheFirewallUnlessToldNotTo) {
  GivenAccount("azure: {}");
  const Source web = GivenWorkingService();
  EXPECT_EQ(Stored(balancer)["spec"]["manageSecurityGroup"], true);
  Patch(web, "metadata: {annotations: {claimant.dev/manage-security-group: 'false'}}");
  Settle(web);
  EXPECT_EQ(Stored(balancer)["spec"]["manageSecurityGroup"], false);
}

TEST_F(Planning, IngressSaysHowTrafficArrives) {
  const Source web = GivenWorkingService("metadata: {annotations: {claimant.dev/proxy-protocol: 'true'}}");
  EXPECT_EQ(Ingress(web), Yaml("[{ip: 203.0.113.7, ipMode: Proxy}]"));
  Patch(web, "metadata: {annotations: {claimant.dev/ip-mode: VIP}}");
  Settle(web);
  EXPECT_EQ(Ingress(web), Yaml("[{ip: 203.0.113.7, ipMode: VIP}]"));
  Patch(web, "status: {loadBalancer: {ingress: [{ip: 203.0.113.7}]}}");
  EXPECT_THAT(Settle(web), IsEmpty()) << "an API server that drops ipMode is fought with";
  Patch(web, "metadata: {annotations: {loadbalancer.openstack.org/hostname: shop.example}}");
  Settle(web);
  EXPECT_EQ(Ingress(web), Yaml("[{hostname: shop.example}]"));
}

TEST_F(Planning, TroubleIsToldAndTakesNothingAway) {
  const Source web = GivenWorkingService();
  Becomes(balancer, Reason::kCloudError, {"203.0.113.7"}, "spec.listeners[0]: set manageSecurityGroup: true.");
  EXPECT_THAT(Settle(web), ElementsAre("status"));
  EXPECT_THAT(
      warnings,
      ElementsAre(R"(CloudError: spec.ports[0]: set the annotation claimant.dev/manage-security-group: "true".)"));

  Patch(web, "metadata: {annotations: {claimant.dev/scope: Internal}}");
  EXPECT_THAT(Settle(web), ElementsAre("status"));
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("A change of scope needs a new load balancer")));

  Delete(account);
  EXPECT_THAT(Settle(web), ElementsAre("status"));
  EXPECT_THAT(awaits, ElementsAre(TopicOfAccount("default")));
  EXPECT_EQ(Ingress(web)[0]["ip"], "203.0.113.7");
}

TEST_F(Planning, ARestartDoesNotCallARefusedServiceReady) {
  const Source web = GivenWorkingService();
  GivenAccount("openstack: {}", {Feature::kSourceRanges});
  Patch(web, "spec: {loadBalancerSourceRanges: [10.0.0.0/8]}");
  EXPECT_THAT(Settle(web), ElementsAre("status"));
  view.SetCapabilities("default", nullptr);
  EXPECT_THAT(Settle(web), IsEmpty());
}

TEST_F(Planning, ABrokenAccountUndoesNoStockAnnotation) {
  const Source web = GivenWorkingService(R"(metadata: {annotations: {
      loadbalancer.openstack.org/keep-floatingip: 'true', loadbalancer.openstack.org/hostname: shop.example}})");
  const ClaimName address = GivenOwnAddress();
  EXPECT_THAT(Settle(web), ElementsAre("patch " + address.name));
  GivenAccount("mode: Manage");
  EXPECT_THAT(Settle(web), IsEmpty());
}

TEST_F(Planning, AMistypedPlacementIsPutRightByReplacingAClaimThatHoldsNothing) {
  const Source web = GivenService("metadata: {annotations: {loadbalancer.openstack.org/subnet-id: typo}}");
  Settle(web);
  Becomes(balancer, Reason::kProvisioning);
  Patch(web, "metadata: {annotations: {loadbalancer.openstack.org/subnet-id: nodes}}");
  EXPECT_THAT(Settle(web), ElementsAre("status")) << "it may hold something that its status does not show yet";
  Becomes(balancer, Reason::kInvalidSpec);
  EXPECT_THAT(Settle(web), Contains("delete web.svc.claimant"));
  Release(balancer);
  Settle(web);
  EXPECT_EQ(Stored(balancer)["spec"]["openstack"]["subnet"], "nodes");
}

TEST_F(Planning, AClaimThatWasEditedOrForgedIsPutBack) {
  const Source web = GivenWorkingService();
  const Json spec = Stored(balancer)["spec"];
  Patch(NameOfClaim(balancer), "{spec: {existing: {id: x, policy: Adopt}}, metadata: {ownerReferences: []}}");
  const auto& forged = *cluster.FindClaim(balancer);
  EXPECT_TRUE(api::CheckAllowed(forged, cluster.FindAccount("default")->spec, cluster));
  EXPECT_THAT(Settle(web), Contains("patch web.svc.claimant"));
  EXPECT_EQ(Stored(balancer)["spec"], spec);
  EXPECT_EQ(SourceOf(*cluster.FindClaim(balancer)), web);
}

TEST_F(Planning, AUsersClaimThatNamesAServiceAsItsOwnerIsNotItsClaim) {
  Put(
      Yaml("{kind: FloatingIPClaim, spec: {}, metadata: {namespace: shop, name: mine, "
           "ownerReferences: [{kind: Service, name: web, controller: true}]}}"));
  EXPECT_THAT(Settle({"Service", "shop", "web"}), IsEmpty());
}

TEST_F(Planning, LoadBalancerIpUsesTheNamespacesClaimForThatAddress) {
  const Source web = GivenService("spec: {loadBalancerIP: 203.0.113.9}");
  Settle(web);
  const ClaimName mine{Kind::kFloatingIp, "shop", "mine"};
  Put(Yaml("{kind: FloatingIPClaim, spec: {}, metadata: {namespace: shop, name: mine}}"));
  Becomes(mine, Reason::kReady, {"203.0.113.9"});
  EXPECT_THAT(view.TopicsOf(*cluster.FindClaim(mine)), Contains(testing::AnyOfArray(awaits.begin(), awaits.end())));
  Settle(web);
  EXPECT_EQ(Stored(balancer)["spec"]["floatingIPClaimNames"], Yaml("[mine]"));

  const Source second = GivenService("spec: {loadBalancerIP: 203.0.113.9}", "second");
  EXPECT_THAT(Settle(second), ElementsAre("hold", "status"));
  EXPECT_THAT(warnings, ElementsAre(StartsWith("Conflict: ")));
  EXPECT_THAT(awaits, Contains(TopicOfClaim(balancer)));
}

TEST_F(Planning, LoadBalancerIpBorrowsAnyOtherAddressAndGivesItBack) {
  GivenAccount("openstack: {}, allow: {existing: {}}");
  const Source web = GivenWorkingService("spec: {loadBalancerIP: 203.0.113.7}");
  const ClaimName borrowed{Kind::kFloatingIp, "shop", "web.ip-203.0.113.7.svc.claimant"};
  EXPECT_EQ(Stored(borrowed)["spec"]["existing"], Yaml("{address: 203.0.113.7, policy: Borrow}"));
  for (const ClaimName& claim : {borrowed, balancer}) {
    EXPECT_THAT(api::Admit(Stored(claim), {}, cluster, Clouds()).faults, IsEmpty());
  }
  Patch(web, "spec: {loadBalancerIP: null}");
  EXPECT_THAT(Settle(web), ElementsAre("status", "patch web.svc.claimant", "delete " + borrowed.name));
}

TEST_F(Planning, PinningTheAddressThatItHasChangesNothing) {
  const Source web = GivenWorkingService();
  GivenOwnAddress();
  Patch(web, "spec: {loadBalancerIP: 203.0.113.7}");
  EXPECT_THAT(Settle(web), IsEmpty());
}

TEST_F(Planning, WhatIsToBeKeptIsMarkedBeforeAnythingIsDeleted) {
  const Source web = GivenWorkingService();
  const ClaimName address = GivenOwnAddress();
  Patch(web,
        "metadata: {annotations: {loadbalancer.openstack.org/keep-floatingip: 'true', claimant.dev/reclaim-policy: "
        "retian}}");
  Delete(web);
  EXPECT_THAT(Settle(web), ElementsAre("patch " + address.name, "patch web.svc.claimant", "delete web.svc.claimant"));
  EXPECT_TRUE(Stored(address)["metadata"]["labels"].Has(api::kRetainLabel));
  EXPECT_EQ(Stored(balancer)["spec"]["reclaimPolicy"], "Retain");
}

// ---- Nodes

constexpr std::string_view kRouting = "openstack: {}, nodeRoutes: {enabled: true}";

class Routing : public Planning {
 protected:
  Routing() { GivenAccount(kRouting); }

  Source GivenRoutedNode() {
    Source node = GivenNode("a", "10.244.1.0/24");
    Settle(node);
    Becomes(ipv4, Reason::kReady);
    Settle(node);
    return node;
  }

  const ClaimName ipv4{Kind::kRoute, "", "pods-10.244.1.0-24.default.node.claimant"};
  const ClaimName ipv6{Kind::kRoute, "", "pods-fd00-1---64.default.node.claimant"};
};

TEST_F(Routing, TheNetworkIsAvailableOnceEveryRouteIsInPlace) {
  GivenAccount("openstack: {}, nodeRoutes: {enabled: true, adoptExisting: true}");
  const Source node = GivenNode("a", "10.244.1.0/24, 'fd00:1::/64'");
  EXPECT_THAT(Settle(node), ElementsAre("create " + ipv4.name, "create " + ipv6.name));
  EXPECT_EQ(Stored(ipv4)["spec"], Yaml("{accountName: default, destination: 10.244.1.0/24, nextHop: {nodeName: a}, "
                                       "reclaimPolicy: Delete, existing: {policy: Adopt}}"));
  EXPECT_THAT(api::Admit(Stored(ipv6), {}, cluster, Clouds()).faults, IsEmpty());
  Becomes(ipv4, Reason::kReady);
  Becomes(ipv6, Reason::kQuotaExceeded, {}, "full.");
  EXPECT_THAT(Settle(node), IsEmpty());
  EXPECT_THAT(warnings, ElementsAre(StartsWith("QuotaExceeded: RouteClaim")));
  Becomes(ipv6, Reason::kReady);
  EXPECT_THAT(Settle(node), ElementsAre("clear"));
}

TEST_F(Routing, AFamilyThatTheCloudCannotRouteIsLeftOutWithAWarning) {
  GivenAccount(kRouting, {Feature::kIpv6Routes});
  const Source node = GivenNode("a", "10.244.1.0/24, 'fd00:1::/64'");
  EXPECT_THAT(Settle(node), ElementsAre("create " + ipv4.name));
  Becomes(ipv4, Reason::kReady);
  EXPECT_THAT(Settle(node), ElementsAre("clear"));
  EXPECT_THAT(warnings, ElementsAre(StartsWith("RouteSkipped")));
}

TEST_F(Routing, AnAccountWithNoRouterIsRefusedAndGetsNoClaims) {
  GivenAccount(kRouting, {Feature::kRoutes});
  EXPECT_THAT(api::CheckAccount(cluster.FindAccount("default")->spec, *view.CapabilitiesOf("default")).all(),
              ElementsAre(testing::Field(&Fault::field, "spec.nodeRoutes.enabled")));
  EXPECT_THAT(Settle(GivenNode("a", "10.244.1.0/24")), IsEmpty());
}

TEST_F(Routing, NoTroubleOfTheAccountDeletesARoute) {
  const Source node = GivenRoutedNode();
  view.SetCapabilities("default", nullptr);
  EXPECT_THAT(Settle(node), IsEmpty());
  GivenAccount(kRouting, {Feature::kRoutes});
  EXPECT_THAT(Settle(node), IsEmpty());
  GivenAccount("openstack: {}, syncInterval: nonsense");
  EXPECT_THAT(Settle(node), IsEmpty());
  Delete(account);
  EXPECT_THAT(Settle(node), IsEmpty());
}

TEST_F(Routing, ARouteGoesWithItsNodeOrItsSelection) {
  const Source node = GivenRoutedNode();
  GivenAccount("openstack: {}, nodeRoutes: {enabled: true, nodeSelector: {matchLabels: {routed: 'yes'}}}");
  EXPECT_THAT(Settle(node), ElementsAre("delete " + ipv4.name));
  Release(ipv4);
  Patch(node, "metadata: {labels: {routed: 'yes'}}");
  EXPECT_THAT(Settle(node), ElementsAre("create " + ipv4.name));
  Delete(node);
  EXPECT_THAT(Settle(node), ElementsAre("delete " + ipv4.name));
}

TEST_F(Routing, ANodeReplacedUnderItsNameGetsANewClaim) {
  GivenRoutedNode();
  const Source node = GivenNode("a", "10.244.1.0/24");
  EXPECT_THAT(Settle(node), ElementsAre("delete " + ipv4.name));
  Release(ipv4);
  EXPECT_THAT(Settle(node), ElementsAre("create " + ipv4.name));
}

TEST_F(Routing, TwoNodesWithOneCidrDoNotFight) {
  const Source first = GivenRoutedNode();
  const Source second = GivenNode("b", "10.244.1.0/24");
  EXPECT_THAT(Settle(second), IsEmpty());
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("is routed to Node a")));
  EXPECT_THAT(awaits, ElementsAre(TopicOfClaim(ipv4)));
  Delete(first);
  Settle(first);
  Release(ipv4);
  EXPECT_THAT(Settle(second), ElementsAre("create " + ipv4.name));
}

TEST_F(Routing, ADeletedAccountKeepsItsRoutesUntilNothingElseUsesIt) {
  const Source node = GivenRoutedNode();
  const Source other = Put(Yaml("{kind: FloatingIPClaim, spec: {}, metadata: {namespace: shop, name: mine}}"));
  Patch(account, "metadata: {finalizers: [claimant.dev/release]}");
  Delete(account);
  EXPECT_THAT(Settle(node), IsEmpty());
  EXPECT_THAT(view.TopicsOf(*cluster.FindClaim({Kind::kFloatingIp, "shop", "mine"})),
              Contains(testing::AnyOfArray(awaits.begin(), awaits.end())));
  Delete(other);
  EXPECT_THAT(Settle(node), ElementsAre("delete " + ipv4.name));
}

TEST(GeneratedNames, AreLegalReservedAndDistinctForTheLongestNames) {
  const std::string service(63, 's');
  const Cidr wide = Must(Cidr::Parse("1111:2222:3333:4444:5555:6666:7777:8888/128"));
  const std::vector<ClaimName> names{
      api::BalancerOfService("shop", service),
      api::GeneratedAddressOf(api::BalancerOfService("shop", service)),
      api::GeneratedAddressOf({Kind::kLoadBalancer, "shop", service + ".svc"}),
      api::AddressOfService("shop", service, Must(IpAddress::Parse("2001:db8::"))),
      api::RouteOfPods(std::string(150, 'a'), wide),
      api::RouteOfPods(std::string(252, 'a'), wide),
      api::RouteOfPods(std::string(253, 'a'), wide),
      api::RouteOfPods("a", Must(Cidr::Parse("::/0"))),
  };
  std::set<std::string> distinct;
  for (const ClaimName& name : names) {
    EXPECT_TRUE(api::IsDnsSubdomain(name.name) && name.name.ends_with(api::kReservedSuffix)) << name.name;
    EXPECT_TRUE(distinct.insert(name.name).second) << name.name;
  }
}

}  // namespace
}  // namespace claimant::sources
