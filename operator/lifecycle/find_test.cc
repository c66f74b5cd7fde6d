// Which resource is a claim's, and that it is created once.
#include "operator/controllers/testing.h"

namespace claimant::lifecycle {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

const cloud::Outcome kLostReply = cloud::Outcome::Failed({ErrorKind::kUnknownOutcome, "no reply."});

using Finding = PlanningTest;

TEST_F(Finding, ACreateIsRecordedBeforeItIsSentAndNeverRepeatedWhileUnknown) {
  const ClaimName ip = GivenClaim(kIp, "ip");
  Resync();
  EXPECT_EQ(Next(ip), "create");
  EXPECT_TRUE(cluster.FindClaim(ip)->status.pending_create);

  End(ip, kLostReply);
  now += kLandingTime - 1s;
  Resync();
  EXPECT_EQ(Next(ip), "CloudError");
  Delete(ip);
  EXPECT_EQ(Next(ip), "CloudError");

  const Resource late = ResourceOf("late", Mark::FromText(topology->last_created), FloatingIp{});
  Resync({late});
  EXPECT_EQ(Next(ip), "read late");
  cache.Saw(late, now);
  EXPECT_EQ(Next(ip), "delete late");
}

TEST_F(Finding, AnAddressIsNotPublishedOnTheWordOfAListing) {
  confirms_first_sight = false;
  const ClaimName ip = GivenClaim(kIp, "ip");
  Resync({ResourceOf("deleted", Ours(ip), FloatingIp{Must(IpAddress::Parse("203.0.113.7"))})});
  EXPECT_EQ(Next(ip), "read deleted");
  SawGone(ip, "deleted");
  EXPECT_EQ(Next(ip), "create");
  EXPECT_THAT(plan.status.addresses, testing::IsEmpty());
  EXPECT_THAT(warnings, testing::IsEmpty());
}

TEST_F(Finding, AFailedListingJustifiesNeitherACreateNorLettingGo) {
  const ClaimName ip = GivenClaim(kIp, "ip");
  Resync();
  cache.Listed(kIp, cache.StampAt(now), Unavailable("page 2 failed."), now);
  EXPECT_EQ(Next(ip), "CloudError");
  Delete(ip);
  EXPECT_EQ(Next(ip), "CloudError");
  Resync();
  EXPECT_EQ(Next(ip), "let go");
}

TEST_F(Finding, WhatAListingLacksIsLookedUpBeforeItIsMadeAgain) {
  const ClaimName ip = GivenClaim(kIp, "ip");
  Resync({ResourceOf("one", Ours(ip), FloatingIp{})});
  EXPECT_EQ(Next(ip), "Ready");
  Resync();
  EXPECT_EQ(Next(ip), "read one");

  SawGone(ip, "one");
  EXPECT_EQ(Next(ip), "create");
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("deleted from outside")));
}

TEST_F(Finding, AResourceThatLostItsMarkIsNeitherTouchedNorReplaced) {
  const ClaimName ip = GivenClaim(kIp, "ip");
  Resync({ResourceOf("one", Ours(ip), FloatingIp{})});
  Next(ip);
  const Resource unmarked = ResourceOf("one", std::nullopt, FloatingIp{});
  Resync({unmarked});
  EXPECT_EQ(Next(ip), "read one");
  cache.Saw(unmarked, now);
  EXPECT_EQ(Next(ip), "Lost");
  Resync({unmarked});
  EXPECT_EQ(Next(ip), "Lost");
  Delete(ip);
  EXPECT_EQ(Next(ip), "read one");
  cache.Saw(unmarked, now);
  EXPECT_EQ(Next(ip), "let go");
}

TEST_F(Finding, WhatShowsUpForAClaimThatIsHeldUpIsReadBeforeItsAddressIsShown) {
  GivenAccount("limits: {floatingIPs: 0}");
  const ClaimName ip = GivenClaim(kIp, "ip");
  Resync();
  ASSERT_EQ(Next(ip), "LimitReached");
  Resync({ResourceOf("deleted", Ours(ip), FloatingIp{Must(IpAddress::Parse("203.0.113.7"))})});
  EXPECT_EQ(Next(ip), "read deleted");
  EXPECT_TRUE(plan.status.addresses.empty());
}

TEST_F(Finding, AFirstListingThatContradictsTheStatusIsConfirmedByARead) {
  const ClaimName unmarked = GivenClaim(kIp, "unmarked");
  const ClaimName blank = GivenClaim(kIp, "blank");
  for (const ClaimName& each : {unmarked, blank})
    Change(each, [&](api::Claim& claim) { claim.status = {.id = each.name, .addresses = {"203.0.113.7"}}; });
  Resync({ResourceOf("unmarked", std::nullopt, FloatingIp{}), ResourceOf("blank", Ours(blank), FloatingIp{})});
  EXPECT_EQ(Next(unmarked), "read unmarked");
  EXPECT_EQ(Next(blank), "read blank");
  EXPECT_THAT(plan.status.addresses, ElementsAre("203.0.113.7"));
}

TEST_F(Finding, AListingOfAnEarlierResourceWithTheSameIdDoesNotChangeTheAddress) {
  const ClaimName ip = GivenClaim(kIp, "ip");
  Change(ip, [&](api::Claim& claim) { claim.status = {.id = "reused", .addresses = {"203.0.113.8"}}; });
  Resync({ResourceOf("reused", Ours(ip), FloatingIp{Must(IpAddress::Parse("203.0.113.7"))})});
  EXPECT_EQ(Next(ip), "read reused");
  EXPECT_THAT(plan.status.addresses, ElementsAre("203.0.113.8"));
  EXPECT_FALSE(plan.status.former_address);
}

TEST_F(Finding, AClaimWhoseStatusIsErasedBeforeANewLeaderHasReadItsResourceLooksForIt) {
  const ClaimName ip = GivenClaim(kIp, "web");
  states.Forget(ip);
  Change(ip, [](api::Claim& claim) {
    claim.status.id = "one";
    claim.status.readiness = Readiness::Of(Reason::kReady, "");
  });
  Change(ip, [](api::Claim& claim) { claim.status = {}; });
  Resync();
  EXPECT_EQ(Next(ip), "Provisioning");
  EXPECT_THAT(Message(), HasSubstr("was restored or made again"));
}

TEST_F(Finding, ARestoredClaimNeitherCreatesNorGoesUntilAnEarlierCreateWouldBeListed) {
  const ClaimName late = GivenClaim(kIp, "late");
  const ClaimName none = GivenClaim(kIp, "none");
  const ClaimName deleted = GivenClaim(kIp, "deleted");
  const ClaimName route = GivenClaim(Kind::kRoute, "vpn", kVpn);
  Delete(deleted);
  for (const ClaimName& each : {late, none, deleted, route})
    Change(each, [](api::Claim& claim) { claim.meta.uid = "restored"; });
  Resync();
  for (const ClaimName& each : {late, none, deleted}) {
    EXPECT_EQ(Next(each), "Provisioning");
    EXPECT_THAT(Message(), HasSubstr("was restored or made again"));
  }
  EXPECT_EQ(Next(route), "create") << "pods wait for it, and a second one is removed";

  const Resource landed = ResourceOf("one", Ours(late), FloatingIp{});
  now += kLandingTime - 1s;
  ResyncAndRead({landed});
  EXPECT_EQ(Next(late), "Ready");
  now += 1s;
  EXPECT_EQ(Next(none), "relist");
  Resync({landed});
  EXPECT_EQ(Next(none), "create");
  EXPECT_EQ(Next(deleted), "let go");
}

TEST_F(Finding, OfTwoAddressesWithOneMarkNeitherIsDeletedAndTheOneInStatusIsKeptUp) {
  const ClaimName ip = GivenClaim(kIp, "ip", "{target: {portID: one}}");
  Change(ip, [](api::Claim& claim) { claim.status.id = "b"; });
  Resync({ResourceOf("a", Ours(ip), FloatingIp{}), ResourceOf("b", Ours(ip), FloatingIp{})});
  EXPECT_EQ(Next(ip), "attach to one");
  Resync({ResourceOf("a", Ours(ip), FloatingIp{}), ResourceOf("b", Ours(ip), FloatingIp{.attached_to = "one"})});
  EXPECT_EQ(Next(ip), "Conflict");
  EXPECT_EQ(plan.status.id, "b");
}

TEST_F(Finding, OfTwoAddressesWithOneMarkAClaimWithoutStatusTakesTheOneThatWasAskedForLast) {
  const ClaimName ip = GivenClaim(kIp, "ip");
  const auto asked_at = [&](const char* nonce) {
    Mark mark = Ours(ip);
    SetNonce(mark, nonce);
    return mark;
  };
  ResyncAndRead({ResourceOf("a", asked_at("99"), FloatingIp{}), ResourceOf("b", asked_at("100"), FloatingIp{}),
                 ResourceOf("c", Ours(ip), FloatingIp{})});
  EXPECT_EQ(Next(ip), "Conflict");
  EXPECT_EQ(plan.status.id, "b");
}

TEST_F(Finding, OfTwoRoutesWithOneMarkTheOneInStatusStaysUnlessEitherIsRetained) {
  const ClaimName vpn = GivenClaim(Kind::kRoute, "vpn", kVpn);
  const Route route{.destination = Must(Cidr::Parse("10.80.0.0/16")),
                    .recorded = {Must(IpAddress::Parse("192.0.2.50"))}};
  Change(vpn, [](api::Claim& claim) { claim.status.id = "b"; });
  Resync({ResourceOf("a", Ours(vpn), route), ResourceOf("b", Ours(vpn), route)});
  EXPECT_EQ(Next(vpn), "delete a");
  EXPECT_TRUE(std::get<Send>(plan.action).operation.reread());
  ResyncAndRead({ResourceOf("a", Ours(vpn, true), route), ResourceOf("b", Ours(vpn), route)});
  EXPECT_EQ(Next(vpn), "Conflict");
}

TEST_F(Finding, OurMarkUnderAnUnknownVersionBlocksACreate) {
  const ClaimName ip = GivenClaim(kIp, "ip");
  Mark later = Ours(ip);
  later.identity[2] = '2';
  Resync({ResourceOf("one", later, FloatingIp{})});
  EXPECT_EQ(Next(ip), "Conflict");
}

TEST_F(Finding, WhatAStaleListingShowsDoesNotEndTheWaitForACreate) {
  const ClaimName ip = GivenClaim(kIp, "ip");
  Resync();
  ASSERT_EQ(Next(ip), "create");
  End(ip, cloud::Outcome::Failed({ErrorKind::kUnknownOutcome, "no reply."}));
  const Resource deleted = ResourceOf("deleted", Ours(ip), FloatingIp{});
  Resync({deleted});
  ASSERT_EQ(Next(ip), "read deleted");
  cache.SawGone(kIp, deleted.id);
  EXPECT_EQ(Next(ip), "CloudError");
  EXPECT_THAT(Message(), HasSubstr("A create may have reached the cloud"));
}

TEST_F(Finding, AClaimWithNoStatusFindsItsResourceByItsMarkAlsoToDeleteIt) {
  const ClaimName kept = GivenClaim(kIp, "kept");
  const ClaimName deleted = GivenClaim(kIp, "deleted");
  Delete(deleted);
  EXPECT_EQ(Next(kept), "relist");
  EXPECT_EQ(Next(deleted), "relist");

  Resync({ResourceOf("one", Ours(kept), FloatingIp{}), ResourceOf("two", Ours(deleted), FloatingIp{})});
  EXPECT_EQ(Next(kept), "Ready");
  EXPECT_EQ(plan.status.id, "one");
  EXPECT_EQ(Next(deleted), "delete two");
}

TEST_F(Finding, AnAddressThatWasDeletedInTheCloudIsRememberedAndItsPolicyCarriesOver) {
  const IpAddress public_address = Must(IpAddress::Parse("203.0.113.7"));
  const ClaimName ip = GivenClaim(kIp, "ip");
  Resync({ResourceOf("one", us.PermitFor(ip, true, Origin::kAdopted).mark(), FloatingIp{public_address})});
  ASSERT_EQ(Next(ip), "Ready");
  SawGone(ip, "one");
  EXPECT_EQ(Next(ip), "create");
  EXPECT_EQ(plan.status.former_address->address, "203.0.113.7");
  EXPECT_TRUE(TheInput().Retains(*cluster.FindClaim(ip)));
  EXPECT_THAT(topology->last_created, AllOf(HasSubstr("origin=adopted"), HasSubstr("retained=true")));
}

}  // namespace
}  // namespace claimant::lifecycle
