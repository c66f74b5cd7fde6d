// Pausing, back-off, drift and conflicts, which are the same for every kind.
#include "operator/controllers/testing.h"

namespace claimant::lifecycle {
namespace {

using testing::HasSubstr;

class Lifecycle : public PlanningTest {
 protected:
  bool Rereads() const { return std::get<Send>(plan.action).operation.reread(); }
};

TEST_F(Lifecycle, ObservingAndPausingSayWhatWouldBeDone) {
  const ClaimName ip = GivenClaim(kIp, "ip");
  Resync();
  GivenAccount("mode: Observe");
  EXPECT_EQ(Next(ip), "Observing");
  GivenAccount("");
  Change(ip, [](api::Claim& claim) { claim.meta.paused = true; });
  EXPECT_EQ(Next(ip), "Observing");
  EXPECT_THAT(Message(), HasSubstr("Would create, but the claim is paused"));
  EXPECT_FALSE(plan.status.pending_create);
}

TEST_F(Lifecycle, AChangeIsPrecededByAReadUnlessThereHasJustBeenOne) {
  const ClaimName ip = GivenClaim(kIp, "ip", "{target: {portID: port}}");
  const Resource resource = ResourceOf("one", Ours(ip), FloatingIp{});
  Change(ip, [](api::Claim& claim) { claim.status.id = "one"; });
  Resync({resource});
  ASSERT_EQ(Next(ip), "attach to port");
  EXPECT_TRUE(Rereads());

  cache.Saw(resource, now);
  ASSERT_EQ(Next(ip), "attach to port");
  EXPECT_FALSE(Rereads());
  now += 6s;
  ASSERT_EQ(Next(ip), "attach to port");
  EXPECT_TRUE(Rereads());
}

TEST_F(Lifecycle, AnOperationIsARepairOnlyIfTheSpecIsWhatItWas) {
  const ClaimName ip = GivenClaim(kIp, "ip", "{target: {portID: one}}");
  Resync({ResourceOf("ip", Ours(ip), FloatingIp{.attached_to = "one"})});
  ASSERT_EQ(Next(ip), "Ready");
  Resync({ResourceOf("ip", Ours(ip), FloatingIp{})});
  ASSERT_EQ(Next(ip), "attach to one");
  EXPECT_TRUE(std::get<Send>(plan.action).repair);

  Change(ip, [](api::Claim& claim) { claim.targets = api::Targets{.port_id = "two"}; });
  ASSERT_EQ(Next(ip), "attach to two");
  EXPECT_FALSE(std::get<Send>(plan.action).repair);
}

TEST_F(Lifecycle, AFullQuotaIsRetriedOnlyAfterAResyncsTime) {
  const ClaimName ip = GivenClaim(kIp, "ip");
  Resync();
  EXPECT_EQ(Next(ip), "create");
  End(ip, cloud::Outcome::Failed({ErrorKind::kQuota, "no addresses are left."}));
  now += 59s;
  EXPECT_EQ(Next(ip), "QuotaExceeded");
  now += 1s;
  EXPECT_EQ(Next(ip), "create");
}

TEST_F(Lifecycle, TheLoserOfTwoClaimsGoesAheadOnceTheWinnerIsGone) {
  const ClaimName winner = GivenClaim(Kind::kRoute, "winner", kVpn);
  const ClaimName loser = GivenClaim(Kind::kRoute, "loser", kVpn);
  Resync();
  EXPECT_EQ(Next(loser), "Conflict");
  EXPECT_THAT(Message(), HasSubstr("winner"));
  cluster.EraseClaim(winner);
  states.Forget(winner);
  EXPECT_EQ(Next(loser), "create");
}

}  // namespace
}  // namespace claimant::lifecycle
