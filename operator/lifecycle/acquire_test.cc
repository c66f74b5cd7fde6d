// When a claim may adopt or take over a resource, and what it tells its user when it may not.
#include "operator/controllers/testing.h"

namespace claimant::lifecycle {
namespace {

using testing::EndsWith;
using testing::HasSubstr;

using Adoption = PlanningTest;

TEST_F(Adoption, OnlyWhatIsUnmarkedIsAdoptedAndItIsThenRetained) {
  const ClaimName ip = GivenClaim(kIp, "ip", "existing: {id: one, policy: Adopt}");
  Resync();
  EXPECT_EQ(Next(ip), "Lost");
  Resync({ResourceOf("one", OwnerOf("blue", kThem).PermitFor(ip, false).mark(), FloatingIp{})});
  EXPECT_EQ(Next(ip), "OwnedByOther");
  cache.Saw(ResourceOf("one", std::nullopt, FloatingIp{}), now);
  EXPECT_EQ(Next(ip), "adopt one");

  ResyncAndRead({ResourceOf("one", us.PermitFor(ip, true, Origin::kAdopted).mark(), FloatingIp{})});
  Delete(ip);
  EXPECT_EQ(Next(ip), "let go");
}

TEST_F(Adoption, AnAddressThatTwoNetworksHandOutIsNeitherAdoptedNorBorrowed) {
  const FloatingIp body{.address = Must(IpAddress::Parse("203.0.113.7"))};
  for (const char* policy : {"Adopt", "Borrow"}) {
    const ClaimName ip = GivenClaim(kIp, "ip", fmt::format("existing: {{address: 203.0.113.7, policy: {}}}", policy));
    Resync({ResourceOf("public", std::nullopt, body), ResourceOf("campus", std::nullopt, body)});
    EXPECT_EQ(Next(ip), "Ambiguous") << policy;
    EXPECT_THAT(Message(), testing::AllOf(HasSubstr("(public)"), HasSubstr("(campus)"), HasSubstr("existing.id")));
  }
}

TEST_F(Adoption, AnAdoptionThatAListingDoesNotShowYetIsFoundBeforeLettingGo) {
  const ClaimName ip = GivenClaim(kIp, "ip", "{reclaimPolicy: Delete, existing: {id: one, policy: Adopt}}");
  Delete(ip);
  Resync({ResourceOf("one", std::nullopt, FloatingIp{})});
  ASSERT_EQ(Next(ip), "read one");
  cache.Saw(ResourceOf("one", std::nullopt, FloatingIp{}), now);
  EXPECT_EQ(Next(ip), "let go");
  cache.Saw(ResourceOf("one", us.PermitFor(ip, true, Origin::kAdopted).mark(), FloatingIp{}), now);
  EXPECT_EQ(Next(ip), "delete one");
}

TEST_F(Adoption, AClaimOutlastsAnAdoptionThatMayStillLand) {
  const ClaimName ip = GivenClaim(kIp, "ip", "{reclaimPolicy: Delete, existing: {id: one, policy: Adopt}}");
  const Resource unmarked = ResourceOf("one", std::nullopt, FloatingIp{});
  Resync();
  cache.Saw(unmarked, now);
  ASSERT_EQ(Next(ip), "adopt one");
  End(ip, cloud::Outcome::Failed({ErrorKind::kUnknownOutcome, "no reply."}));
  Delete(ip);
  EXPECT_EQ(Next(ip), "Provisioning");

  now = plan.revisit.value();
  EXPECT_EQ(Next(ip), "relist");
  Resync({unmarked});
  EXPECT_EQ(Next(ip), "read one");
  cache.Saw(unmarked, now);
  EXPECT_EQ(Next(ip), "let go");
}

class Takeover : public PlanningTest {
 protected:
  void GivenPredecessor(std::string_view selector = "{}", std::string_view more = "") {
    GivenAccount(fmt::format("takeOverFrom: [{{clusterID: {}, claimSelector: {}}}], {}", kThem, selector, more));
  }

  static Resource Theirs(std::string_view id, const ClaimName& claim, Body body) {
    return ResourceOf(id, OwnerOf("blue", kThem).PermitFor(claim, false).mark(), std::move(body));
  }

  void GivenRead(const std::vector<Resource>& resources) {
    Resync(resources);
    for (const Resource& resource : resources) cache.Saw(resource, now);
  }

  static Route RouteTo(std::string_view destination) {
    const std::vector hops{Must(IpAddress::Parse("192.0.2.50"))};
    return {Must(Cidr::Parse(destination)), hops, hops};
  }

  void GivenOwner(const ClaimName& claim, const std::string& kind, const std::string& owner) {
    Change(claim, [&](api::Claim& each) { each.meta.controller = api::Metadata::Controller{kind, owner}; });
  }
};

TEST_F(Takeover, OnlySelectedClaimsTakeOverAndTheOthersWait) {
  GivenAccount(fmt::format("takeOverFrom: [{{clusterID: {}, claimSelector: {{matchLabels: {{move: now}}}}}}]", kThem));
  const ClaimName ip = GivenClaim(kIp, "ip");
  const Resource theirs = ResourceOf("one", OwnerOf("prod", kThem).PermitFor(ip, false).mark(), FloatingIp{});
  Resync({theirs});
  EXPECT_EQ(Next(ip), "OwnedByOther");
  Change(ip, [](api::Claim& claim) { claim.meta.labels["move"] = "now"; });
  EXPECT_EQ(Next(ip), "read one");
  cache.Saw(theirs, now);
  EXPECT_EQ(Next(ip), "take over one");
}

TEST_F(Takeover, TheLeftoversOfAnEarlierResourceAreNoSecondCandidate) {
  GivenPredecessor();
  const ClaimName ip = GivenClaim(kIp, "ip");
  Resource rules = Theirs("earlier", ip, FloatingIp{});
  rules.leftover = true;
  GivenRead({rules, Theirs("later", ip, FloatingIp{})});
  EXPECT_EQ(Next(ip), "take over later");
}

TEST_F(Takeover, AFormerOwnerTakesBackOnlyWhenAskedAboutThatHandover) {
  GivenAccount(fmt::format("takeOverFrom: [{{clusterID: {}}}]", kThem));
  const ClaimName ip = GivenClaim(kIp, "ip");
  Resource resource = ResourceOf("one", Ours(ip), FloatingIp{});
  resource.mark = OwnerOf("prod", kThem).TakeOver(resource, us.cluster(), ip).value().permit().mark();
  Resync();
  cache.Saw(resource, now);
  EXPECT_EQ(Next(ip), "OwnedByOther");
  EXPECT_THAT(Message(), HasSubstr("claimant.dev/take-back=1"));

  Change(ip, [](api::Claim& claim) { claim.meta.take_back = 0; });
  EXPECT_EQ(Next(ip), "OwnedByOther");
  Change(ip, [](api::Claim& claim) { claim.meta.take_back = 1; });
  EXPECT_EQ(Next(ip), "take over one");
}

TEST_F(Takeover, ABalancerThatComesInPlaceOfALostCreateIsNeverReplacedAsUnproven) {
  GivenPredecessor();
  const ClaimName web =
      GivenClaim(Kind::kLoadBalancer, "web", "{listeners: [{port: 80}], members: {addresses: [192.0.2.11]}}");
  Change(web, [](api::Claim& claim) { claim.status.unproven = true; });
  GivenRead({Theirs("one", web, LoadBalancer{})});
  EXPECT_EQ(Next(web), "take over one");
  EXPECT_FALSE(plan.status.unproven);
}

TEST_F(Takeover, OfABalancerMayChangeIt) {
  GivenPredecessor();
  const ClaimName web =
      GivenClaim(Kind::kLoadBalancer, "web", "{listeners: [{port: 80}], members: {addresses: [192.0.2.11]}}");
  topology->differences = {"its listener on port 443 would be deleted"};
  GivenRead({Theirs("one", web, LoadBalancer{})});
  EXPECT_EQ(Next(web), "take over one");
}

TEST_F(Takeover, LeavesAloneWhatTheClaimWouldThenRefuse) {
  GivenPredecessor();
  for (const char* spec :
       {"existing: {id: two, policy: Borrow}", "existing: {id: two, policy: Adopt}", "family: IPv6"}) {
    const ClaimName ip = GivenClaim(kIp, "ip", spec);
    GivenRead({Theirs("one", ip, FloatingIp{.address = Must(IpAddress::Parse("203.0.113.7"))})});
    EXPECT_EQ(Next(ip), "Conflict") << spec;
  }
}

TEST_F(Takeover, DeletesNoRouteThatTheLimitCouldKeepFromComingBack) {
  topology->can.lacks[Feature::kRouteRecords] = "has no records.";
  GivenPredecessor("{}", "limits: {routes: 1}");
  const ClaimName vpn = GivenClaim(Kind::kRoute, "vpn", kVpn);
  const ClaimName lab = GivenClaim(Kind::kRoute, "lab", "{destination: 10.81.0.0/16, nextHop: {address: 192.0.2.50}}");
  GivenRead({Theirs("one", vpn, RouteTo("10.80.0.0/16")), Theirs("two", lab, RouteTo("10.81.0.0/16"))});
  ASSERT_EQ(Next(vpn), "take over one");
  const ClaimPlan replacing = plan;
  EXPECT_EQ(Next(lab), "LimitReached");

  plan = replacing;
  End(vpn, {.created = Must(ResourceId::Parse("new"))});
  EXPECT_EQ(Next(vpn), "read new");
  EXPECT_EQ(Next(lab), "LimitReached");
  cache.Saw(ResourceOf("new", Ours(vpn), RouteTo("10.80.0.0/16")), now);
  EXPECT_EQ(Next(lab), "LimitReached");

  // A record changes hands in one write, so nothing is created.
  topology->can.lacks.clear();
  EXPECT_EQ(Next(lab), "take over two");
}

TEST_F(Takeover, GivesTheCommandThatSelectsTheClaim) {
  const ClaimName vpn = GivenClaim(Kind::kRoute, "vpn", kVpn);
  GivenPredecessor("{matchLabels: {move: now}}");
  GivenRead({Theirs("one", vpn, RouteTo("10.80.0.0/16"))});
  EXPECT_EQ(Next(vpn), "OwnedByOther");
  EXPECT_THAT(Message(), EndsWith(": kubectl label routeclaim vpn move=now --overwrite"));

  GivenPredecessor("{matchLabels: {move: now, team: shop}}");
  EXPECT_EQ(Next(vpn), "OwnedByOther");
  EXPECT_THAT(Message(), HasSubstr("kubectl label routeclaim vpn KEY=VALUE"));
}

TEST_F(Takeover, GivesTheCommandThatTakesItBack) {
  const ClaimName ip = GivenClaim(kIp, "ip");
  Resource resource = ResourceOf("one", Ours(ip), FloatingIp{});
  resource.mark = OwnerOf("blue", kThem).TakeOver(resource, us.cluster(), ip).value().permit().mark();
  Resync({resource});
  EXPECT_EQ(Next(ip), "OwnedByOther");
  EXPECT_THAT(Message(),
              EndsWith(": kubectl -n default annotate floatingipclaim ip claimant.dev/take-back=1 --overwrite"));
}

using LostAddress = Takeover;

TEST_F(LostAddress, OfABalancerIsReplacedByDeletingItsGeneratedClaim) {
  const ClaimName ip = GivenClaim(kIp, "web.lb.claimant", "existing: {id: gone, policy: Adopt}");
  GivenOwner(ip, "LoadBalancerClaim", "web");
  Resync();
  EXPECT_EQ(Next(ip), "Lost");
  EXPECT_THAT(Message(), EndsWith(": kubectl -n default delete floatingipclaim web.lb.claimant"));
}

TEST_F(LostAddress, OfAServiceIsCorrectedOnTheService) {
  const ClaimName ip =
      GivenClaim(kIp, "web.ip-203.0.113.7.svc.claimant", "existing: {address: 203.0.113.7, policy: Borrow}");
  GivenOwner(ip, "Service", "web");
  Resync();
  EXPECT_EQ(Next(ip), "Lost");
  EXPECT_THAT(Message(), EndsWith(": kubectl -n default edit service web"));
}

}  // namespace
}  // namespace claimant::lifecycle
