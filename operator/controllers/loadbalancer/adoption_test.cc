// When a balancer may not be adopted.
#include "operator/controllers/testing.h"

namespace claimant::controllers {
namespace {

using namespace lifecycle;
using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

class BalancerAdoption : public PlanningTest {
 protected:
  ClaimName GivenAdopter(std::string_view more = "", std::string_view members = "192.0.2.11") {
    return GivenClaim(Kind::kLoadBalancer, "web",
                      fmt::format("{{existing: {{id: theirs, policy: Adopt}}, listeners: [{{port: 80}}], "
                                  "members: {{addresses: [{}]}}, {}}}",
                                  members, more));
  }

  // The balancer has been read, and has these floating IPs.
  void GivenBalancer(std::vector<Resource> addresses = {}) {
    addresses.push_back(balancer);
    Resync(addresses);
    cache.Saw(balancer, now);
  }

  static Resource Attached(std::string_view id, std::optional<Mark> mark = std::nullopt) {
    return ResourceOf(id, std::move(mark), FloatingIp{.attached_to = "vip"});
  }

  Resource balancer = ResourceOf("theirs", std::nullopt, LoadBalancer{.attachment_point = "vip"});
};

TEST_F(BalancerAdoption, IsRefusedWithEveryDifferenceThatTheCloudFinds) {
  const ClaimName web = GivenAdopter();
  topology->differences = {"its listener on port 443 ends TLS", "its monitor would be deleted"};
  Resync({balancer});
  EXPECT_EQ(Next(web), "read theirs");
  GivenBalancer();
  EXPECT_EQ(Next(web), "Conflict");
  EXPECT_THAT(Message(), AllOf(StartsWith("spec.existing: adopting the " + balancer.Describe() +
                                          " would change what clients see: its listener on port 443 ends TLS; its "
                                          "monitor would be deleted. "),
                               HasSubstr("in the cloud first")));
  topology->differences.clear();
  EXPECT_EQ(Next(web), "adopt theirs");
}

TEST_F(BalancerAdoption, TakesNoPublicAddressAway) {
  const ClaimName web = GivenAdopter("scope: Internal");
  GivenBalancer({Attached("public")});
  EXPECT_EQ(Next(web), "Conflict");
  EXPECT_THAT(Message(), AllOf(HasSubstr("floating IP (public)"), HasSubstr("spec.scope is Internal")));
  GivenBalancer();
  EXPECT_EQ(Next(web), "adopt theirs");

  std::get<LoadBalancer>(balancer.body).own_addresses = {Must(IpAddress::Parse("203.0.113.7"))};
  GivenBalancer();
  EXPECT_EQ(Next(web), "Conflict");
  EXPECT_THAT(Message(), HasSubstr("public address 203.0.113.7"));
}

TEST_F(BalancerAdoption, WaitsUntilTheFloatingIpsHaveBeenListed) {
  const ClaimName web = GivenAdopter("scope: Internal");
  GivenBalancer();
  cache.Listed(kIp, cache.StampAt(now), Unavailable("Neutron is away."), now);
  EXPECT_EQ(Next(web), "CloudError");
}

TEST_F(BalancerAdoption, ReplacesNoAddressWithANamedOne) {
  const ClaimName web = GivenAdopter("floatingIPClaimNames: [front]");
  GivenClaim(kIp, "front", "existing: {id: named, policy: Adopt}");
  GivenBalancer({Attached("other")});
  EXPECT_EQ(Next(web), "Conflict");
  EXPECT_THAT(Message(), AllOf(HasSubstr("floating IP (other)"), HasSubstr("spec.floatingIPClaimNames")));
  GivenBalancer({Attached("named")});
  EXPECT_EQ(Next(web), "adopt theirs");
}

TEST_F(BalancerAdoption, ReplacesNoAddressWithAGeneratedOne) {
  const ClaimName web = GivenAdopter();
  GivenBalancer({Attached("one"), Attached("two")});
  EXPECT_EQ(Next(web), "Conflict");
  GivenBalancer({Attached("one", OwnerOf("blue", kThem).PermitFor({kIp, "default", "front"}, false).mark())});
  EXPECT_EQ(Next(web), "Conflict");
  GivenBalancer({Attached("one")});
  EXPECT_EQ(Next(web), "adopt theirs");
  GivenBalancer({Attached("one", Ours(api::GeneratedAddressOf(web)))});
  EXPECT_EQ(Next(web), "adopt theirs");
}

TEST_F(BalancerAdoption, KeepsTheScopeThatItFoundEvenIfTheAddressAndItsClaimAreLost) {
  const ClaimName web = GivenAdopter();
  const Resource unmarked = balancer;
  for (const bool is_public : {false, true}) {
    balancer = unmarked;
    GivenBalancer(is_public ? std::vector{Attached("public")} : std::vector<Resource>());
    ASSERT_EQ(Next(web), "adopt theirs");
    balancer.mark = Mark::FromText(topology->last_created);
    cache.SawGone(kIp, Attached("public").id);
    GivenBalancer();
    EXPECT_EQ(Next(web), is_public ? "put address claim" : "Ready");
    Change(web, [](api::Claim& claim) { claim.status = {}; });
  }
}

TEST_F(BalancerAdoption, WaitsForAMember) {
  const ClaimName web = GivenAdopter("", "");
  GivenBalancer();
  EXPECT_EQ(Next(web), "NoMembers");
}

}  // namespace
}  // namespace claimant::controllers
