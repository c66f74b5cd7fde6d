// A balancer's members, scope and traffic.
#include "operator/controllers/testing.h"

namespace claimant::controllers {
namespace {

using namespace lifecycle;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class Balancers : public PlanningTest {
 protected:
  Balancers() { topology->members = "192.0.2.1, 192.0.2.2"; }

  void GivenNode(int number, const std::function<void(api::Node&)>& change = [](api::Node& /*node*/) {}) {
    api::Node node{.name = fmt::format("node-{}", number),
                   .labels = {{"pool", "edge"}},
                   .hints = {.addresses = {Must(IpAddress::Parse(fmt::format("192.0.2.{}", number)))}},
                   .ready = true};
    change(node);
    cluster.PutNode(std::move(node));
  }

  // An internal one that exists, on two nodes.
  void GivenBalancer(std::string_view members = "nodeSelector: {}", std::string_view listener = "") {
    GivenNode(1);
    GivenNode(2);
    GivenClaim(web.kind, web.name,
               fmt::format("{{scope: Internal, listeners: [{{port: 80, targetPort: 30080, {}}}], members: {{{}}}}}",
                           listener, members));
    Resync({ResourceOf("lb", Ours(web), LoadBalancer{.attachment_point = "vip"})});
  }

  // One that has just been created, and is in this state.
  void GivenNewBalancer(std::string_view members, const LoadBalancer& body) {
    GivenClaim(web.kind, web.name,
               fmt::format("{{scope: Internal, listeners: [{{port: 80}}], members: {{{}}}}}", members));
    Resync();
    ASSERT_EQ(Next(web), "create");
    End(web, {});
    Resource made = ResourceOf("lb", Mark::FromText(topology->last_created), body);
    made.created = TheInput().wall_now;
    cache.Saw(made, now);
  }

  const ClaimName web{Kind::kLoadBalancer, "default", "web"};
  const IpAddress public_address = Must(IpAddress::Parse("203.0.113.7"));
  const IpAddress vip = Must(IpAddress::Parse("192.0.2.200"));
};

TEST_F(Balancers, ASelectorThatMatchesNothingRemovesNoMember) {
  GivenBalancer("nodeSelector: {matchLabels: {pool: egde}}");
  EXPECT_EQ(Next(web), "NoMembers");
  EXPECT_THAT(Message(), HasSubstr("spec.members.nodeSelector: matches no Node"));
  GivenBalancer("cloudSelector: {matchTags: {pool: egde}}");
  EXPECT_EQ(Next(web), "NoMembers");
  EXPECT_THAT(Message(), HasSubstr("spec.members.cloudSelector: matches no machine"));
  GivenBalancer("nodeSelector: {}, nodeNames: []");
  EXPECT_EQ(Next(web), "NoMembers");
}

TEST_F(Balancers, ASelectorThatMatchesNothingHidesNoExposureAndBypassesNoPermission) {
  GivenBalancer("nodeSelector: {matchLabels: {pool: egde}}");
  topology->impairment = {cloud::Impairment::Kind::kExposed, "See the rule."};
  EXPECT_EQ(Next(web), "Exposed");

  GivenAccount("allow: {nodeTargets: {matchLabels: {trusted: x}}}");
  GivenBalancer("cloudSelector: {matchTags: {pool: egde}}", "healthCheck: {port: 22}");
  EXPECT_EQ(Next(web), "NotAllowed");
}

TEST_F(Balancers, AnEmptyListOfAddressesIsFollowedAndIsNotReady) {
  GivenBalancer("addresses: []");
  EXPECT_EQ(Next(web), "set members to ");
  topology->members = "";
  EXPECT_EQ(Next(web), "NoMembers");
}

TEST_F(Balancers, OneThatNeverHadMembersIsBuiltAndSaysSo) {
  topology->refusal = Invalid("the provider was asked.");
  GivenNewBalancer("nodeSelector: {}", {});
  EXPECT_EQ(Next(web), "InvalidSpec");
  topology->refusal.reset();
  topology->members = "";
  EXPECT_EQ(Next(web), "NoMembers");
}

TEST_F(Balancers, ANewOneKeepsTheMembersThatItWasCreatedWith) {
  GivenNewBalancer("nodeSelector: {matchLabels: {pool: egde}}", {});
  topology->members = "192.0.2.1";
  EXPECT_EQ(Next(web), "NoMembers");
}

TEST_F(Balancers, NodesAreLeftOutAsTheStockControllersLeaveThemOut) {
  const auto labelled = [](const char* value) {
    return [value](api::Node& node) { node.labels["node.kubernetes.io/exclude-from-external-load-balancers"] = value; };
  };
  GivenBalancer();
  GivenNode(2, labelled("false"));
  EXPECT_EQ(Next(web), "Ready");
  GivenNode(2, labelled(""));
  EXPECT_EQ(Next(web), "set members to 192.0.2.1");
  GivenNode(2, [](api::Node& node) {
    node.scaling_down = api::Node::Parse(Yaml("spec: {taints: [{key: ToBeDeletedByClusterAutoscaler}]}")).scaling_down;
  });
  EXPECT_EQ(Next(web), "set members to 192.0.2.1");
  GivenBalancer("nodeSelector: {}, nodeNames: [node-2, node-9]");
  EXPECT_EQ(Next(web), "set members to 192.0.2.2");
}

TEST_F(Balancers, ADeadNodeStaysOnlyUnderACheckThatFindsItOut) {
  const auto next_with_a_dead_node = [&](std::string_view listener) {
    GivenBalancer("nodeSelector: {}", listener);
    GivenNode(2, [](api::Node& node) { node.ready = false; });
    return Next(web);
  };
  EXPECT_EQ(next_with_a_dead_node("healthCheck: {}"), "Ready");
  EXPECT_EQ(next_with_a_dead_node("protocol: UDP, healthCheck: {httpPath: /healthz, port: 31000}"), "Ready");
  EXPECT_EQ(next_with_a_dead_node("protocol: UDP, healthCheck: {}"), "set members to 192.0.2.1");
  topology->can.lacks[Feature::kTrustedHealthChecks] = "checks another address.";
  EXPECT_EQ(next_with_a_dead_node("healthCheck: {}"), "set members to 192.0.2.1");
}

TEST_F(Balancers, NoRefusalStopsTheUpkeepOfMembers) {
  const auto expect_upkeep = [&](std::string_view reason) {
    SCOPED_TRACE(reason);
    GivenBalancer("nodeSelector: {}", "proxyProtocol: true");
    cluster.EraseNode("node-3");
    EXPECT_EQ(Next(web), reason);
    GivenNode(3);
    EXPECT_EQ(Next(web), "set members to 192.0.2.1, 192.0.2.2, 192.0.2.3");
    EXPECT_EQ(NameOf(plan.status.readiness.value().reason), reason);
  };
  topology->refusal = Ambiguous("which subnet?");
  expect_upkeep("Ambiguous");
  topology->can.lacks[Feature::kProxyProtocol] = "has none.";
  expect_upkeep("InvalidSpec");
  GivenAccount("allow: {claims: {matchLabels: {typo: x}}}");
  expect_upkeep("NotAllowed");
}

TEST_F(Balancers, OneOfAnotherFamilyThanItsClaimGoesOnFollowingTheNodes) {
  GivenBalancer();
  Resource balancer = TheInput().HeldBy(*cluster.FindClaim(web))->resource;
  std::get<LoadBalancer>(balancer.body).internal_addresses = {Must(IpAddress::Parse("fd00::4"))};
  cache.Saw(balancer, now);
  EXPECT_EQ(Next(web), "InvalidSpec");
  GivenNode(3);
  EXPECT_EQ(Next(web), "set members to 192.0.2.1, 192.0.2.2, 192.0.2.3");
  EXPECT_THAT(Message(), HasSubstr("has only IPv6"));
}

TEST_F(Balancers, ARefusalForAPortOfTheNodesAddsNoMember) {
  GivenAccount("allow: {nodeTargets: {matchLabels: {trusted: x}}}");
  GivenBalancer("nodeSelector: {}", "healthCheck: {port: 22}");
  GivenNode(3);
  EXPECT_EQ(Next(web), "NotAllowed");
}

TEST_F(Balancers, WhatTheProviderSeesOfTheTrafficDecidesReady) {
  using Harm = cloud::Impairment::Kind;
  GivenBalancer();
  for (const auto& [harm, reason] : {std::pair(Harm::kDegraded, "Ready"), std::pair(Harm::kBlocked, "TrafficBlocked"),
                                     std::pair(Harm::kExposed, "Exposed")}) {
    topology->impairment = {harm, "See the rule."};
    EXPECT_EQ(Next(web), reason);
    EXPECT_EQ(Message(), "See the rule.");
    EXPECT_TRUE(plan.topology_stale);
  }
}

TEST_F(Balancers, AnInternalOneWithAPublicAddressIsExposed) {
  GivenBalancer();
  cache.Saw(ResourceOf("stray", std::nullopt, FloatingIp{public_address, "vip"}), now);
  EXPECT_EQ(Next(web), "Exposed");
  EXPECT_THAT(Message(), HasSubstr("203.0.113.7"));
}

TEST_F(Balancers, AnAdoptedOneKeepsItsScopeUnlessItsClaimStatesOne) {
  const auto given = [&](std::string_view scope) {
    GivenClaim(web.kind, web.name,
               fmt::format("{{listeners: [{{port: 80}}], members: {{addresses: [192.0.2.1, 192.0.2.2]}}, {}}}", scope));
  };
  const Resource adopted = ResourceOf("lb", us.PermitFor(web, true, Origin::kAdopted).mark(),
                                      LoadBalancer{.internal_addresses = {vip}, .attachment_point = "vip"});
  Resync({adopted});
  given("scope: External");
  EXPECT_EQ(Next(web), "put address claim");
  given("");
  EXPECT_EQ(Next(web), "Ready");
  EXPECT_THAT(plan.status.addresses, ElementsAre("192.0.2.200"));

  Resync({adopted, ResourceOf("one", std::nullopt, FloatingIp{public_address, "vip"})});
  EXPECT_EQ(Next(web), "put address claim");
  SawGone(web, "lb");
  EXPECT_EQ(Next(web), "Ambiguous");
}

TEST_F(Balancers, OnlyOneThatNeverWorkedIsMadeAgainAndEverMoreSlowly) {
  GivenNewBalancer("addresses: [192.0.2.1, 192.0.2.2]", {.failed = true});
  std::vector<Duration> pauses;
  for (int attempt = 0; attempt < 3; ++attempt) {
    ASSERT_EQ(Next(web), "CloudError");
    pauses.push_back(plan.revisit.value() - now);
    now = *plan.revisit;
    ASSERT_EQ(Next(web), "delete lb");
    End(web, {});
    SawGone(web, "lb");
    Resync();
    ASSERT_EQ(Next(web), "create");
    End(web, {});
    Resource made = ResourceOf("lb", Mark::FromText(topology->last_created), LoadBalancer{.failed = attempt < 2});
    made.created = TheInput().wall_now;
    cache.Saw(made, now);
  }
  EXPECT_THAT(pauses, ElementsAre(30s, 60s, 120s));
  EXPECT_THAT(warnings, IsEmpty());
  EXPECT_EQ(Next(web), "Ready");

  now += 2h;
  topology->refusal = Unavailable("it is in ERROR.");
  Resync({ResourceOf("lb", Mark::FromText(topology->last_created), LoadBalancer{.failed = true})});
  EXPECT_EQ(Next(web), "CloudError");
  EXPECT_EQ(Message(), "it is in ERROR.");
}

TEST_F(Balancers, AMistypedAddressClaimLeavesTheAddressShownAndTheMembersKeptUp) {
  const auto given = [&](std::string_view address) {
    GivenClaim(
        web.kind, web.name,
        fmt::format("{{listeners: [{{port: 30080}}], members: {{nodeSelector: {{}}}}, floatingIPClaimNames: [{}]}}",
                    address));
  };
  GivenNode(1);
  const ClaimName ip = GivenClaim(kIp, "ip");
  Resync({ResourceOf("lb", Ours(web), LoadBalancer{.attachment_point = "vip"}),
          ResourceOf("one", Ours(ip), FloatingIp{public_address, "vip"})});
  given("pi");
  Change(web, [](api::Claim& claim) { claim.status.addresses = {"203.0.113.7"}; });
  EXPECT_EQ(Next(web), "set members to 192.0.2.1");
  EXPECT_THAT(plan.status.addresses, ElementsAre("203.0.113.7"));
  EXPECT_THAT(Message(), HasSubstr("default/pi does not exist"));
}

}  // namespace
}  // namespace claimant::controllers
