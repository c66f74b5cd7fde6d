#include "operator/controllers/admission.h"

#include "operator/api/testing.h"

namespace claimant::controllers {
namespace {

using namespace api;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr std::string_view kAccount = "clusterPrefix: prod, credentials: {secretName: cloud}, toy: {}";
constexpr std::string_view kPlainBalancer = "listeners: [{port: 80}], members: {addresses: []}";

Json AccountWith(std::string_view more = "") {
  return ObjectOf(kAccountKind, "default", fmt::format("{{{}, {}}}", kAccount, more));
}
Json RouteTo(std::string_view name, std::string_view destination, std::string_view more = "") {
  return ObjectOf("RouteClaim", name,
                  fmt::format("{{destination: {}, nextHop: {{address: 192.0.2.5}}, {}}}", destination, more));
}
Json BalancerWith(std::string_view name, std::string_view more) {
  return ObjectOf("LoadBalancerClaim", name, fmt::format("{{{}, {}}}", kPlainBalancer, more));
}

std::vector<std::string> Lines(const std::vector<FieldError>& errors) {
  std::vector<std::string> lines;
  lines.reserve(errors.size());
  for (const FieldError& error : errors) lines.push_back(error.ToString());
  return lines;
}

class Admission : public testing::Test {
 protected:
  Admission() {
    Put(AccountWith());
    Lacks("");
  }

  void Lacks(const std::string& features) { cluster.SetSecret("cloud", StringMap{{"toy.conf", features}}); }
  void Put(const Json& object) {
    const auto kind = ParseKind(object["kind"].Text());
    kind ? cluster.PutClaim(Claim::Parse(*kind, object, ToyClouds()))
         : cluster.PutAccount(Account::Parse(object, ToyClouds()));
  }
  std::vector<std::string> ErrorsOf(const Json& object, const Json& old = {}) {
    return Lines(Admit(object, old, cluster, ToyClouds()).errors);
  }
  std::vector<std::string> WarningsOf(const Json& object) {
    EXPECT_THAT(ErrorsOf(object), IsEmpty());
    return Lines(Admit(object, {}, cluster, ToyClouds()).warnings);
  }

  ClusterCache cluster{"claimant-system"};
};

TEST_F(Admission, ReportsEveryFaultAtOnceByField) {
  const Json balancer = ObjectOf("LoadBalancerClaim", "web", R"(
    listeners:
      - {name: a, port: 80, healthCheck: {timeoutSeconds: 11, httpPath: healthz}}
      - {name: a, port: 80}
      - {port: 53, protocol: UDP, proxyProtocol: true}
    members: {addresses: ["2001:db8::1", "2001:DB8::1", 127.0.0.1]}
    scope: Internal
    floatingIPClaimNames: [web]
    sourceRange: []
  )");
  std::vector<std::string> fields;
  for (const std::string& line : ErrorsOf(balancer)) fields.push_back(line.substr(0, line.find(':')));
  EXPECT_THAT(fields,
              ElementsAre("spec.listeners[0].healthCheck.timeoutSeconds", "spec.listeners[0].healthCheck.httpPath",
                          "spec.listeners[1].port", "spec.listeners[1].name", "spec.listeners[2].proxyProtocol",
                          "spec.members.addresses[1]", "spec.members.addresses[2]", "spec.floatingIPClaimNames",
                          "spec.sourceRange"));
}

TEST_F(Admission, WhatIsMerelyMissingIsAWarning) {
  EXPECT_THAT(WarningsOf(RouteTo("vpn", "10.0.0.0/8", "accountName: later")),
              ElementsAre(HasSubstr("does not exist yet")));
  EXPECT_THAT(WarningsOf(BalancerWith("web", "floatingIPClaimNames: [later]")), IsEmpty());
  cluster.SetSecret("cloud", std::nullopt);
  EXPECT_THAT(WarningsOf(AccountWith()), ElementsAre(HasSubstr("Secret claimant-system/cloud does not exist")));
  Lacks("gibberish");
  EXPECT_THAT(WarningsOf(AccountWith()), ElementsAre(HasSubstr("line 1")));
}

TEST_F(Admission, RefusesWhatTheAccountCannotDo) {
  Lacks("routes udp");
  EXPECT_THAT(ErrorsOf(RouteTo("vpn", "10.0.0.0/8")),
              ElementsAre(R"(spec.destination: account "default" has no routes.)"));
  EXPECT_THAT(ErrorsOf(ObjectOf("LoadBalancerClaim", "dns",
                                "{listeners: [{port: 53, protocol: UDP}], members: {addresses: []}}")),
              ElementsAre(HasSubstr("spec.listeners[0].protocol")));
  EXPECT_THAT(ErrorsOf(ObjectOf("FloatingIPClaim", "ip", "other: {pool: a}")), ElementsAre(HasSubstr("is on toy")));
  EXPECT_THAT(ErrorsOf(BalancerWith("web", "scope: Internal, toy: {pool: a}")),
              ElementsAre(HasSubstr("spec.toy.pool")));
}

TEST_F(Admission, RefusesWhatCouldMeanTwoThings) {
  EXPECT_THAT(ErrorsOf(RouteTo("vpn", "10.3.0.5/24")), ElementsAre(HasSubstr("host bits")));
  EXPECT_THAT(ErrorsOf(AccountWith("other: {}")), ElementsAre(HasSubstr("together with spec.toy")));
  cluster.SetSecret("cloud", StringMap{{"toy.conf", ""}, {"toy.yaml", ""}});
  EXPECT_THAT(ErrorsOf(AccountWith()),
              ElementsAre(AllOf(HasSubstr("toy.conf and toy.yaml"), HasSubstr("credentials.key"))));
}

TEST_F(Admission, RefusesASecondClaimOnOneThing) {
  Put(RouteTo("first", "10.0.0.0/8"));
  Put(BalancerWith("first", "floatingIPClaimNames: [api]"));
  EXPECT_THAT(ErrorsOf(RouteTo("second", "10.0.0.0/8")), ElementsAre(HasSubstr("RouteClaim first already claims")));
  EXPECT_THAT(ErrorsOf(BalancerWith("second", "floatingIPClaimNames: [api]")), ElementsAre(HasSubstr("default/first")));
  EXPECT_THAT(ErrorsOf(ObjectOf(kAccountKind, "second", fmt::format("{{{}}}", kAccount))),
              ElementsAre(HasSubstr("spec.clusterPrefix")));

  EXPECT_THAT(ErrorsOf(RouteTo("inner", "10.1.0.0/16")), IsEmpty());
  Lacks("nesting");
  EXPECT_THAT(ErrorsOf(RouteTo("inner", "10.1.0.0/16")), ElementsAre(HasSubstr("RouteClaim first")));
  EXPECT_THAT(ErrorsOf(RouteTo("default", "0.0.0.0/0")), IsEmpty());
}

TEST_F(Admission, IdsThatDifferOnlyInLetterCaseNameOneThing) {
  Put(AccountWith("allow: {existing: {}}"));
  Put(BalancerWith("first", "existing: {id: /loadBalancers/Web, policy: Adopt}"));
  EXPECT_THAT(ErrorsOf(BalancerWith("second", "existing: {id: /LOADBALANCERS/web, policy: Adopt}")),
              ElementsAre(HasSubstr("default/first already claims")));
}

TEST_F(Admission, OnlyAllowedNamespacesMayClaim) {
  Put(AccountWith("allow: {claims: {matchExpressions: [{key: tier, operator: NotIn, values: [guest]}]}}"));
  const Json claim = ObjectOf("FloatingIPClaim", "ip", "{}");
  cluster.SetNamespace("default", StringMap{{"tier", "guest"}});
  EXPECT_THAT(ErrorsOf(claim), ElementsAre(HasSubstr("spec.allow.claims")));
  cluster.SetNamespace("default", StringMap{});
  EXPECT_THAT(ErrorsOf(claim), IsEmpty());
}

TEST_F(Admission, NodesAndExistingResourcesNeedPermission) {
  cluster.SetNamespace("default", StringMap{});
  cluster.PutNode(
      Node::Parse(Yaml("{metadata: {name: a}, status: {addresses: [{type: InternalIP, address: 192.0.2.9}]}}")));
  const auto balancer = [](int port, std::string_view members) {
    return ObjectOf("LoadBalancerClaim", "web",
                    fmt::format("{{listeners: [{{port: 80, targetPort: {}}}], members: {}}}", port, members));
  };
  const std::vector<Json> guarded{balancer(22, "{addresses: [192.0.2.9]}"), balancer(10250, "{nodeSelector: {}}"),
                                  ObjectOf("FloatingIPClaim", "ip", "target: {nodeName: a}"),
                                  ObjectOf("FloatingIPClaim", "ip", "target: {portID: p}"),
                                  ObjectOf("FloatingIPClaim", "ip", "existing: {id: x, policy: Borrow}")};
  for (const Json& object : guarded)
    EXPECT_THAT(ErrorsOf(object), ElementsAre(HasSubstr("spec.allow."))) << object.Dump();
  EXPECT_THAT(ErrorsOf(balancer(30080, "{nodeSelector: {}}")), IsEmpty());
  EXPECT_THAT(ErrorsOf(balancer(22, "{addresses: [192.0.2.10]}")), IsEmpty());

  Put(AccountWith("allow: {nodeTargets: {}, existing: {}}"));
  for (const Json& object : guarded) EXPECT_THAT(ErrorsOf(object), IsEmpty()) << object.Dump();
}

TEST_F(Admission, NodeRoutesNeedSomewhereToGo) {
  Lacks("routes");
  EXPECT_THAT(ErrorsOf(AccountWith("nodeRoutes: {enabled: true}")), ElementsAre(HasSubstr("spec.nodeRoutes.enabled")));
}

TEST_F(Admission, AnUpdateIsRefusedOnlyForWhatItBringsIn) {
  const Json old = RouteTo("vpn", "10.0.0.0/8");
  Lacks("routes");
  EXPECT_THAT(ErrorsOf(old, old), IsEmpty());
  EXPECT_THAT(ErrorsOf(RouteTo("vpn", "10.0.0.0/8", "reclaimPolicy: Retain"), old), IsEmpty());
  EXPECT_THAT(ErrorsOf(RouteTo("vpn", "10.0.0.0/9"), old),
              ElementsAre(HasSubstr("spec.destination: cannot be changed")));
}

TEST_F(Admission, AScopeChangesOnlyWhereTheCloudCanChangeIt) {
  const Json external = BalancerWith("web", "");
  const Json internal = BalancerWith("web", "scope: Internal");
  EXPECT_THAT(ErrorsOf(internal, external), IsEmpty());
  EXPECT_THAT(ErrorsOf(external, internal), IsEmpty());
  Lacks("rescoping");
  const auto refused = ElementsAre(AllOf(HasSubstr("spec.scope: cannot be changed"), HasSubstr("another name")));
  EXPECT_THAT(ErrorsOf(internal, external), refused);
  EXPECT_THAT(ErrorsOf(external, internal), refused);
  EXPECT_THAT(ErrorsOf(BalancerWith("web", "scope: External"), external), IsEmpty());
}

TEST_F(Admission, FamiliesAreNarrowedOnlyToTheOneOfABalancerThatLacksTheOther) {
  const auto dual_with = [](std::vector<std::string> addresses, const Readiness& readiness) {
    const ClaimStatus status{.addresses = std::move(addresses), .internal_address = "10.0.0.1", .readiness = readiness};
    return BalancerWith("web", "families: [IPv4, IPv6]").Set("status", status.ToJson(Kind::kLoadBalancer));
  };
  const Json ipv4 = BalancerWith("web", "families: [IPv4]");
  const Readiness lacking = Readiness::Of(Reason::kInvalidSpec, "spec.families: it has no IPv6 address.");
  EXPECT_THAT(ErrorsOf(ipv4, dual_with({"192.0.2.1"}, lacking)), IsEmpty());

  const auto refused = ElementsAre(HasSubstr("spec.families: cannot be changed"));
  EXPECT_THAT(ErrorsOf(BalancerWith("web", "families: [IPv6]"), dual_with({"192.0.2.1"}, lacking)), refused);
  EXPECT_THAT(ErrorsOf(ipv4, dual_with({"192.0.2.1", "2001:db8::1"}, lacking)), refused);
  EXPECT_THAT(ErrorsOf(ipv4, dual_with({"192.0.2.1"}, Readiness::Of(Reason::kProvisioning, ""))), refused);
}

TEST_F(Admission, GeneratedNamesAreReservedAndStable) {
  EXPECT_EQ(GeneratedAddressOf({Kind::kLoadBalancer, "default", "web"}).name, "web.lb.claimant");
  EXPECT_TRUE(IsDnsSubdomain(GeneratedAddressOf({Kind::kLoadBalancer, "default", std::string(253, 'a')}).name));

  Json address = ObjectOf("FloatingIPClaim", "web.lb.claimant", "{}");
  EXPECT_THAT(ErrorsOf(address), ElementsAre(HasSubstr("metadata.name")));
  address.At("metadata").Set("ownerReferences", Yaml("[{kind: LoadBalancerClaim, name: web, controller: true}]"));
  EXPECT_THAT(ErrorsOf(address), IsEmpty());
}

// Otherwise a settled object would be written again and again.
TEST(Status, ReadsBackAsItWasWritten) {
  const Readiness readiness = Readiness::Of(Reason::kConflict, "why").After({}, WallTime(1234567ms));
  const ClaimStatus claim{.id = "id",
                          .cloud_name = "name",
                          .addresses = {"192.0.2.1", "2001:db8::1"},
                          .internal_address = "10.0.0.1",
                          .attached_to = "port",
                          .target = "node",
                          .next_hop = "10.0.0.2",
                          .pending_create = WallTime(5s),
                          .former_address = FormerAddress{"192.0.2.9", WallTime(6s)},
                          .adopted = true,
                          .uses = std::vector<NamedResource>{{"certificates", "7"}},
                          .unproven = true,
                          .observed_generation = 3,
                          .readiness = readiness,
                          .members = MembersHealthy{MemberHealth{1, 2}, WallTime(7s)},
                          .pool_name = "partners",
                          .pending_draw = "free"};
  EXPECT_EQ(Claim::Parse(Kind::kLoadBalancer, Json::Object({{"status", claim.ToJson(Kind::kLoadBalancer)}}), {}).status,
            claim);

  const ClaimStatus pool{.pool = PoolStatus{{Must(IpAddress::Parse("192.0.2.1"))}, 4, 3, 1, 2, {WallTime(9s)}}};
  EXPECT_EQ(ClaimStatus::Parse(pool.ToJson(Kind::kFloatingIp)), pool);

  const api::AccountStatus account{.cluster_id = "id",
                                   .provider = "toy",
                                   .scope = Scope{"project", {{"region", "one"}}, {"landmark"}},
                                   .usage = PerKind<Usage>{{{{1, 2, 3, 4}}}},
                                   .orphans = {{"RouteClaim", "id", "vpn", "10.0.0.0/8", true}},
                                   .prefix_shared_with = {"other"},
                                   .observed_generation = 2,
                                   .readiness = readiness};
  EXPECT_EQ(Account::Parse(Json::Object({{"status", account.ToJson()}}), {}).status, account);
}

TEST_F(Admission, OptionsChangeInPlaceAndPlacementDoesNot) {
  const Json old = BalancerWith("web", "toy: {subnet: a, options: {label: a}}");
  EXPECT_THAT(ErrorsOf(BalancerWith("web", "toy: {subnet: a, options: {label: b}}"), old), IsEmpty());
  EXPECT_THAT(ErrorsOf(BalancerWith("web", "toy: {subnet: b}"), old),
              ElementsAre(HasSubstr("spec.toy.subnet: cannot be changed")));
}

TEST_F(Admission, AnOptionThatNamesAnExistingResourceNeedsThePermission) {
  cluster.SetNamespace("default", StringMap());
  EXPECT_THAT(ErrorsOf(BalancerWith("web", "toy: {prefix: p}")),
              ElementsAre(AllOf(HasSubstr("spec.toy.prefix"), HasSubstr("spec.allow.existing"))));
  Put(AccountWith("allow: {existing: {}}"));
  EXPECT_THAT(ErrorsOf(BalancerWith("web", "toy: {prefix: p}")), IsEmpty());
}

TEST_F(Admission, AWrongDefaultAnnotationIsRefused) {
  EXPECT_THAT(ErrorsOf(AccountWith("services: {defaultAnnotations: {claimant.dev/scope: private}}")),
              ElementsAre(HasSubstr(R"(default annotation "claimant.dev/scope")")));
}

}  // namespace
}  // namespace claimant::controllers
