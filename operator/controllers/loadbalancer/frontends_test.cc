// A balancer's scope and families, and the addresses that follow from them.
#include "operator/controllers/testing.h"

namespace claimant::controllers {
namespace {

using namespace lifecycle;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class Frontends : public PlanningTest {
 protected:
  Frontends() { GivenNode("a", "192.0.2.1", "2001:db8::1"); }

  static IpAddress Ip(std::string_view text) { return Must(IpAddress::Parse(text)); }
  void GivenNode(const std::string& node, std::string_view ipv4, std::string_view ipv6) {
    cluster.PutNode({.name = node, .hints = {.addresses = {Ip(ipv4), Ip(ipv6)}}, .ready = true});
  }

  // Makes the claim, or edits it.
  void GivenSpec(std::string_view more) {
    const api::ClaimStatus status = cluster.FindClaim(web) ? cluster.FindClaim(web)->status : api::ClaimStatus();
    GivenClaim(web.kind, web.name,
               fmt::format("{{listeners: [{{port: 30080}}], members: {{nodeSelector: {{}}}}, {}}}", more));
    Change(web, [&](api::Claim& claim) {
      claim.status = status;
      claim.meta.generation = status.observed_generation + 1;
    });
  }

  void GivenGeneratedClaim(std::string_view more = "") {
    GivenClaim(kIp, address.name, fmt::format("{{reclaimPolicy: Delete, {}}}", more));
    Change(address, [](api::Claim& claim) {
      claim.meta.controller = api::Metadata::Controller{"LoadBalancerClaim", "web", "web"};
    });
  }

  Resource Balancer(std::vector<IpAddress> internal, std::vector<IpAddress> own = {}) const {
    return ResourceOf("lb", Ours(web), LoadBalancer{std::move(own), std::move(internal), "vip"});
  }
  Resource Address(std::string attached_to) const {
    return ResourceOf("ip", Ours(address), FloatingIp{Ip("203.0.113.7"), std::move(attached_to)});
  }

  const ClaimName web{Kind::kLoadBalancer, "default", "web"};
  const ClaimName address = api::GeneratedAddressOf(web);
  const IpAddress vip = Ip("192.0.2.200");
  const IpAddress vip6 = Ip("2001:db8::200");
};

TEST_F(Frontends, GoingInternalDetachesTheAddressAndKeepsItForTheWayBack) {
  GivenSpec("toy: {pool: public}");
  GivenGeneratedClaim("toy: {pool: public}");
  Resync({Balancer({vip}), Address("vip")});
  ASSERT_EQ(Next(address), "Ready");
  ASSERT_EQ(Next(web), "Ready");

  GivenSpec("scope: Internal, toy: {pool: public}");
  EXPECT_EQ(Next(web), "Provisioning");
  EXPECT_EQ(Next(address), "detach");
  cache.Saw(Address(""), now);
  EXPECT_EQ(Next(address), "Ready");
  EXPECT_EQ(Next(web), "Ready");
  EXPECT_THAT(plan.status.addresses, ElementsAre("192.0.2.200"));

  GivenSpec("scope: External, toy: {pool: public}");
  EXPECT_EQ(Next(web), "Provisioning");
  EXPECT_THAT(plan.status.addresses, IsEmpty());
  EXPECT_EQ(Next(address), "attach to vip");
  cache.Saw(Address("vip"), now);
  EXPECT_EQ(Next(web), "Ready");
  EXPECT_THAT(plan.status.addresses, ElementsAre("203.0.113.7"));
  EXPECT_FALSE(plan.status.former_address);
}

TEST_F(Frontends, ADetachedAddressStaysWhileItsClaimIsMadeAgain) {
  GivenSpec("");
  GivenGeneratedClaim();
  Resync({Balancer({vip}), Address("vip")});
  ASSERT_EQ(Next(web), "Ready");
  cluster.EraseClaim(address);
  Resync({Balancer({vip}), Address("")});
  Next(web);
  EXPECT_THAT(plan.status.addresses, ElementsAre("203.0.113.7"));
}

TEST_F(Frontends, ADetachedAddressIsWithdrawnIfOnlyAPersonCanBringItsClaimBack) {
  const ClaimName borrower = GivenClaim(kIp, "front", "existing: {id: theirs, policy: Borrow}");
  GivenSpec("floatingIPClaimNames: [front]");
  Resync({Balancer({vip}), ResourceOf("theirs", std::nullopt, FloatingIp{Ip("203.0.113.7"), "vip"})});
  ASSERT_EQ(Next(web), "Ready");
  cluster.EraseClaim(borrower);
  Resync({Balancer({vip}), ResourceOf("theirs", std::nullopt, FloatingIp{Ip("203.0.113.7"), ""})});
  EXPECT_EQ(Next(web), "Provisioning");
  EXPECT_THAT(plan.status.addresses, IsEmpty());
}

TEST_F(Frontends, ARetainedAddressLeavesAnInternalBalancerBeforeItsClaimGoes) {
  const ClaimName front = GivenClaim(kIp, "front", "reclaimPolicy: Retain");
  GivenSpec("scope: Internal");
  Resync({Balancer({vip}), ResourceOf("ip", Ours(front, true), FloatingIp{Ip("203.0.113.7"), "vip"})});
  Delete(front);
  EXPECT_EQ(Next(front), "detach");
}

TEST_F(Frontends, AnInternalBalancerIsExposedByAnAddressWhoseClaimIsStalled) {
  const ClaimName front = GivenClaim(kIp, "front", "existing: {id: another, policy: Borrow}");
  GivenSpec("scope: Internal");
  Resync({Balancer({vip}), ResourceOf("ip", Ours(front), FloatingIp{Ip("203.0.113.7"), "vip"})});
  ASSERT_EQ(Next(front), "Conflict");
  EXPECT_EQ(Next(web), "Exposed");
}

TEST_F(Frontends, GoingInternalDetachesABorrowedAddressWithoutAnAlarm) {
  const ClaimName borrower = GivenClaim(kIp, "front", "existing: {id: theirs, policy: Borrow}");
  GivenSpec("floatingIPClaimNames: [front]");
  Resync({Balancer({vip}), ResourceOf("theirs", std::nullopt, FloatingIp{Ip("203.0.113.7"), "vip"})});
  ASSERT_EQ(Next(web), "Ready");

  GivenSpec("scope: Internal");
  EXPECT_EQ(Next(web), "Provisioning");
  EXPECT_THAT(TheInput().DependentsOf(*cluster.FindClaim(web)), testing::Contains(borrower));
  EXPECT_EQ(Next(borrower), "detach");
}

TEST_F(Frontends, AnOwnAddressIsLostOnlyIfNoChangeOfScopeAskedForThat) {
  topology->can.lacks[Feature::kBalancerFloatingIps] = "has none.";
  GivenSpec("");
  Resync({Balancer({vip}, {Ip("203.0.113.7")})});
  ASSERT_EQ(Next(web), "Ready");
  GivenSpec("scope: Internal");
  Resync({Balancer({vip})});
  EXPECT_EQ(Next(web), "Ready");
  EXPECT_THAT(plan.status.addresses, ElementsAre("192.0.2.200"));

  GivenSpec("");
  Resync({Balancer({vip}, {Ip("203.0.113.7")})});
  EXPECT_EQ(Next(web), "Ready");
  EXPECT_FALSE(plan.status.former_address);
  Resync({Balancer({vip}, {Ip("203.0.113.8")})});
  EXPECT_EQ(Next(web), "Ready");
  EXPECT_TRUE(plan.status.former_address);
}

TEST_F(Frontends, AFloatingIpThatIsNotListedDoesNotCountAsLostWithItsBalancer) {
  GivenSpec("");
  const Resource gone = Balancer({vip});
  Change(web, [&](api::Claim& claim) {
    claim.status = {.id = gone.id.text(), .addresses = {"203.0.113.7"}, .internal_address = vip.ToString()};
  });
  Resync({});
  SawGone(web, gone.id.text());
  Next(web);
  EXPECT_THAT(plan.status.id, IsEmpty());
  EXPECT_FALSE(plan.status.former_address);
}

TEST_F(Frontends, WhereAScopeIsFixedAnExternalBalancerKeepsItsAddressAndItsUpkeep) {
  topology->can.lacks[Feature::kScopeChanges] = "cannot.";
  topology->members = "192.0.2.1";
  GivenSpec("");
  GivenGeneratedClaim();
  Resync({Balancer({}), Address("vip")});
  ASSERT_EQ(Next(web), "Ready");

  GivenSpec("scope: Internal");
  Resync({Balancer({}), Address("vip")});
  EXPECT_EQ(Next(web), "InvalidSpec");
  EXPECT_THAT(Message(), AllOf(HasSubstr("spec.scope"), HasSubstr("stays External"), HasSubstr("Set this back")));
  EXPECT_THAT(plan.status.addresses, ElementsAre("203.0.113.7"));
  EXPECT_EQ(Next(address), "Ready");
  GivenNode("b", "192.0.2.2", "2001:db8::2");
  EXPECT_EQ(Next(web), "set members to 192.0.2.1, 192.0.2.2");
}

TEST_F(Frontends, WhereAScopeIsFixedAnInternalBalancerIsAllocatedNoAddress) {
  topology->can.lacks[Feature::kScopeChanges] = "cannot.";
  GivenSpec("scope: External");
  Resync({Balancer({vip})});
  EXPECT_EQ(Next(web), "InvalidSpec");
  EXPECT_THAT(plan.status.addresses, ElementsAre("192.0.2.200"));
  GivenSpec("scope: Internal");
  EXPECT_EQ(Next(web), "Ready");
}

TEST_F(Frontends, ADualStackBalancerHasMembersAndAnAddressOfEachFamily) {
  topology->can.lacks[Feature::kIpv6FloatingIps] = "has none.";
  topology->members = "";
  GivenSpec("families: [IPv6, IPv4]");
  GivenGeneratedClaim();
  Resync({Balancer({vip}), Address("vip")});
  EXPECT_EQ(Next(web), "set members to 192.0.2.1, 2001:db8::1");
  topology->members.reset();
  EXPECT_EQ(Next(web), "Provisioning");
  EXPECT_THAT(Message(), HasSubstr("no IPv6 address"));

  Resync({Balancer({vip6, vip}), Address("vip")});
  EXPECT_EQ(Next(web), "Ready");
  EXPECT_THAT(plan.status.addresses, ElementsAre("203.0.113.7", "2001:db8::200"));
  GivenSpec("families: [IPv6, IPv4], scope: Internal");
  Resync({Balancer({vip6, vip}), Address("")});
  EXPECT_EQ(Next(web), "Ready");
  EXPECT_THAT(plan.status.addresses, ElementsAre("192.0.2.200", "2001:db8::200"));
  EXPECT_TRUE(plan.status.IsInternal());
}

TEST_F(Frontends, AnIpv6BalancerUsesItsOwnAddressOnlyWhereNoFloatingIpCanServeIt) {
  GivenSpec("families: [IPv6]");
  Resync();
  EXPECT_EQ(Next(web), "put address claim");
  EXPECT_EQ(std::get<PutGeneratedClaim>(plan.action).spec["family"].Text(), "IPv6");

  topology->can.lacks[Feature::kIpv6FloatingIps] = "has none.";
  EXPECT_EQ(Next(web), "create");
  End(web, {});
  Resource made = Balancer({vip6});
  made.mark = Mark::FromText(topology->last_created);
  cache.Saw(made, now);
  EXPECT_EQ(Next(web), "Ready");
  EXPECT_THAT(plan.status.addresses, ElementsAre("2001:db8::200"));
  GivenGeneratedClaim("family: IPv6");
  EXPECT_EQ(Next(web), "delete address claim");
}

TEST_F(Frontends, ABalancerShowsWhyItsAttachedAddressIsRefusedAndIsStillKeptUp) {
  GivenSpec("");
  GivenGeneratedClaim();
  Resync({Balancer({vip}), Address("vip")});
  Change(address,
         [](api::Claim& claim) { claim.status.readiness = Readiness::Of(Reason::kConflict, "The label is taken."); });
  EXPECT_EQ(Next(web), "Conflict");
  EXPECT_THAT(Message(), HasSubstr("web.lb.claimant: The label is taken."));
  EXPECT_THAT(plan.status.addresses, ElementsAre("203.0.113.7"));
  topology->members = "";
  EXPECT_EQ(Next(web), "set members to 192.0.2.1");
}

TEST_F(Frontends, AnOptionReachesTheGeneratedAddressWhenItIsMadeChangedAndRemoved) {
  const auto patch = [&] {
    EXPECT_EQ(Next(web), "put address claim");
    return std::get<PutGeneratedClaim>(plan.action).spec["toy"].Dump();
  };
  GivenSpec("toy: {options: {label: shop}}");
  Resync();
  EXPECT_EQ(patch(), R"({"options":{"label":"shop"}})");

  GivenGeneratedClaim("toy: {options: {label: shop}}");
  Resync({Balancer({vip}), Address("vip")});
  EXPECT_EQ(Next(web), "Ready");
  GivenSpec("toy: {options: {label: store}}");
  EXPECT_EQ(patch(), R"({"options":{"label":"store"}})");
  GivenSpec("");
  EXPECT_THAT(patch(), HasSubstr("null"));
}

}  // namespace
}  // namespace claimant::controllers
