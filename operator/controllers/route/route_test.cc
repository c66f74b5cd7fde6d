// Reservations, conflicts and replacements of routes.
#include "operator/controllers/testing.h"

namespace claimant::controllers {
namespace {

using namespace lifecycle;
using testing::ElementsAre;
using testing::HasSubstr;

Route Vpn(bool recorded, bool installed) {
  const std::vector hops{Must(IpAddress::Parse("192.0.2.50"))};
  return {Must(Cidr::Parse("10.80.0.0/16")), recorded ? hops : std::vector<IpAddress>(),
          installed ? hops : std::vector<IpAddress>()};
}

Route VpnVia(std::string_view hop) {
  const std::vector hops = hop.empty() ? std::vector<IpAddress>() : std::vector{Must(IpAddress::Parse(hop))};
  return {Must(Cidr::Parse("10.80.0.0/16")), hops, hops};
}

using Routes = PlanningTest;

TEST_F(Routes, ARouteWithoutARecordIsMadeAgainOnlyAfterAGapThatAHandoverCouldExplain) {
  topology->can.lacks[Feature::kRouteRecords] = "has none.";
  const ClaimName vpn = GivenClaim(Kind::kRoute, "vpn", kVpn);
  Resync({ResourceOf("ours", Ours(vpn), Vpn(true, true))});
  ASSERT_EQ(Next(vpn), "Ready");
  Resync();
  SawGone(vpn, "ours");
  EXPECT_EQ(Next(vpn), "Provisioning");
  EXPECT_EQ(plan.status.id, "ours");

  now += 20s;
  EXPECT_EQ(Next(vpn), "relist");
  Resync();
  EXPECT_EQ(Next(vpn), "create");
}

TEST_F(Routes, ARecordIsRetainedOnlyIfItCoversARoute) {
  const ClaimName vpn = GivenClaim(Kind::kRoute, "vpn", kVpn);
  Change(vpn, [](api::Claim& claim) { claim.retain = true; });
  Delete(vpn);
  Resync({ResourceOf("record", Ours(vpn, true), Vpn(true, true))});
  EXPECT_EQ(Next(vpn), "let go");
  const Resource empty = ResourceOf("record", Ours(vpn, true), Vpn(false, false));
  Resync({empty, ResourceOf("second", Ours(vpn, true), Vpn(true, true))});
  EXPECT_EQ(Next(vpn), "let go");

  SawGone(vpn, "second");
  using enum ErrorKind;
  for (const ErrorKind failure : {kDenied, kThrottled, kDenied, kDenied, kDenied}) {
    ASSERT_EQ(Next(vpn), "delete record");
    End(vpn, cloud::Outcome::Failed({failure, "refused."}));
    now += 1min;
  }
  EXPECT_EQ(Next(vpn), "let go");
}

TEST_F(Routes, AReplacementThatMayStillLandIsRecordedBeforeTheGapIsFilled) {
  topology->can.lacks[Feature::kRouteRecords] = topology->can.lacks[Feature::kRetainedRoutes] = "has none.";
  GivenAccount(fmt::format("takeOverFrom: [{{clusterID: {}, claimSelector: {{}}}}]", kThem));
  const ClaimName vpn = GivenClaim(Kind::kRoute, "vpn", kVpn);
  ResyncAndRead({ResourceOf("theirs", OwnerOf("blue", kThem).PermitFor(vpn, false).mark(), Vpn(true, true))});
  ASSERT_EQ(Next(vpn), "take over theirs");
  End(vpn, cloud::Outcome::Failed({ErrorKind::kUnknownOutcome, "the reply was lost."}));
  SawGone(vpn, "theirs");
  StoreRecord(vpn);
  EXPECT_EQ(Next(vpn), "create");
  EXPECT_THAT(TheInput().account().status.abandoned_creates,
              ElementsAre(testing::Field(&api::AbandonedCreate::claim, vpn)));
}

TEST_F(Routes, ARouteThatALateChangeCouldBringBackKeepsItsPlaceUnderTheLimit) {
  topology->can.lacks[Feature::kRouteRecords] = "has none.";
  GivenAccount("limits: {routes: 1}");
  const ClaimName vpn = GivenClaim(Kind::kRoute, "vpn", kVpn);
  const ClaimName other =
      GivenClaim(Kind::kRoute, "other", "{destination: 10.81.0.0/16, nextHop: {address: 192.0.2.50}}");
  Resync({ResourceOf("ours", Ours(vpn), Vpn(true, false))});
  ASSERT_EQ(Next(vpn), "route via 192.0.2.50");
  End(vpn, cloud::Outcome::Failed({ErrorKind::kUnknownOutcome, "the reply was lost."}));
  Delete(vpn);
  SawGone(vpn, "ours");
  ASSERT_EQ(Next(vpn), "Provisioning");
  EXPECT_EQ(Next(other), "LimitReached");
}

TEST_F(Routes, OfTwoRecordsWithOneMarkTheOneThatCoversNoRouteGoes) {
  const ClaimName vpn = GivenClaim(Kind::kRoute, "vpn", kVpn);
  Change(vpn, [](api::Claim& claim) { claim.status.id = "empty"; });
  Resync({ResourceOf("empty", Ours(vpn), Vpn(false, false)), ResourceOf("adopted", Ours(vpn, true), Vpn(true, true))});
  EXPECT_EQ(Next(vpn), "delete empty");
}

TEST_F(Routes, ARepairThatKeepsBeingUndoneBacksOff) {
  const ClaimName vpn = GivenClaim(Kind::kRoute, "vpn", kVpn);
  std::vector<std::string> answers;
  for (int round = 0; round < 4; ++round) {
    Resync({ResourceOf("record", Ours(vpn), Vpn(true, true))});
    Next(vpn);
    Resync({ResourceOf("record", Ours(vpn), Vpn(true, false))});
    answers.push_back(Next(vpn).substr(0, 9));
    if (answers.back() != "Contested") End(vpn, {});
  }
  EXPECT_THAT(answers, ElementsAre("route via", "route via", "route via", "Contested"));
  now = plan.revisit.value();
  EXPECT_EQ(Next(vpn), "route via 192.0.2.50");
}

TEST_F(Routes, OfTwoClaimsOnOneDestinationTheHolderWinsElseTheOlder) {
  const ClaimName older = GivenClaim(Kind::kRoute, "z-older", kVpn);
  const ClaimName younger = GivenClaim(Kind::kRoute, "a-younger", kVpn);
  Resync();
  EXPECT_EQ(Next(younger), "Conflict");
  EXPECT_THAT(Message(), HasSubstr("z-older"));
  Resync({ResourceOf("record", Ours(younger), Vpn(true, true))});
  EXPECT_EQ(Next(younger), "Ready");
  EXPECT_EQ(Next(older), "Conflict");
}

TEST_F(Routes, AReservationGoesAheadOnlyAfterAListingShowsNoConflict) {
  const ClaimName vpn = GivenClaim(Kind::kRoute, "vpn", kVpn);
  const Resource reservation = ResourceOf("record", Ours(vpn), Vpn(false, false));
  Resync();
  cache.Saw(reservation, now);
  EXPECT_EQ(Next(vpn), "relist");

  const auto other_cluster = [&](const char* prefix) {
    return ResourceOf("theirs", OwnerOf(prefix, kThem).PermitFor(vpn, false).mark(), Vpn(false, false));
  };
  Resync({reservation, ResourceOf("entry", std::nullopt, Vpn(false, true))});
  EXPECT_EQ(Next(vpn), "delete record");
  Resync({reservation, other_cluster("aaa")});
  EXPECT_EQ(Next(vpn), "delete record");
  Resync({reservation, other_cluster("zzz")});
  EXPECT_EQ(Next(vpn), "Conflict");
  Resync({reservation});
  EXPECT_EQ(Next(vpn), "route via 192.0.2.50");
}

TEST_F(Routes, ARefusedRouteThatAnotherClusterTakesOverIsOutOfTheWay) {
  const ClaimName lab = GivenClaim(Kind::kRoute, "lab", "{destination: 10.81.0.0/16, nextHop: {address: 192.0.2.50}}");
  Resource retained = ResourceOf("record", Ours(lab, true), VpnVia("192.0.2.50"));
  Resync({retained});
  ASSERT_EQ(Next(lab), "Conflict");
  retained.mark = OwnerOf("blue", kThem).TakeOver(retained, us.cluster(), lab).value().permit().mark();
  ResyncAndRead({retained});
  EXPECT_EQ(Next(lab), "create");
  EXPECT_THAT(warnings, testing::IsEmpty());
}

TEST_F(Routes, AListingThatLacksOurReservationSaysNothingAboutConflicts) {
  const ClaimName vpn = GivenClaim(Kind::kRoute, "vpn", kVpn);
  const Resource reservation = ResourceOf("record", Ours(vpn), VpnVia(""));
  cache.Saw(reservation, now);
  Resync();
  cache.Saw(reservation, now);
  cache.Listed(Kind::kRoute, cache.StampAt(now), std::vector<Resource>(), now);
  EXPECT_EQ(Next(vpn), "read record");
  cache.Saw(reservation, now);
  EXPECT_EQ(Next(vpn), "relist");
  Resync({reservation});
  EXPECT_EQ(Next(vpn), "route via 192.0.2.50");
}

TEST_F(Routes, ARecordOutlastsAnAddThatMayStillLand) {
  const ClaimName vpn = GivenClaim(Kind::kRoute, "vpn", kVpn);
  Route recorded = VpnVia("192.0.2.50");
  recorded.installed.clear();
  Resync({ResourceOf("record", Ours(vpn), recorded)});
  EXPECT_EQ(Next(vpn), "route via 192.0.2.50");
  End(vpn, cloud::Outcome::Failed({ErrorKind::kUnknownOutcome, "no reply."}));
  Delete(vpn);
  EXPECT_EQ(Next(vpn), "Provisioning");

  now = plan.revisit.value();
  EXPECT_EQ(Next(vpn), "relist");
  Resync({ResourceOf("record", Ours(vpn), recorded)});
  EXPECT_EQ(Next(vpn), "delete record");
}

TEST_F(Routes, AConflictingRouteThatMayBeGoneIsLookedUpBeforeItIsReported) {
  const ClaimName vpn = GivenClaim(Kind::kRoute, "vpn", kVpn);
  const Resource replaced = ResourceOf("replaced", std::nullopt, VpnVia("192.0.2.50"));
  Resync({ResourceOf("ours", Ours(vpn), VpnVia("192.0.2.50")), replaced});
  cache.Doubt(Kind::kRoute, replaced.id);
  EXPECT_EQ(Next(vpn), "read replaced");
  cache.SawGone(Kind::kRoute, replaced.id);
  EXPECT_EQ(Next(vpn), "Ready");
}

TEST_F(Routes, AfterAChangeOfNextHopTenResyncsAskForNothing) {
  const ClaimName vpn = GivenClaim(Kind::kRoute, "vpn", kVpn);
  const Resource record = ResourceOf("record", Ours(vpn), VpnVia("192.0.2.51"));
  Resync({record});
  EXPECT_EQ(Next(vpn), "relist");
  Resync({record});
  EXPECT_EQ(Next(vpn), "route via 192.0.2.50");
  End(vpn, {});

  const Resource changed = ResourceOf("record", Ours(vpn), VpnVia("192.0.2.50"));
  Resync({changed});
  EXPECT_EQ(Next(vpn), "Ready");
  const api::ClaimStatus settled = plan.status;
  for (int resync = 0; resync < 10; ++resync) {
    now += 1min;
    Resync({changed});
    EXPECT_EQ(Next(vpn), "Ready");
    EXPECT_TRUE(plan.status == settled);
  }
}

}  // namespace
}  // namespace claimant::controllers
