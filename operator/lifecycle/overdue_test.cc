// Creates that land after their claim has stopped waiting.
#include "operator/controllers/testing.h"
#include "operator/lifecycle/removal.h"

namespace claimant::lifecycle {
namespace {

class Overdue : public PlanningTest {
 protected:
  const std::vector<api::AbandonedCreate>& Record() const { return TheInput().account().status.abandoned_creates; }

  // Sends a create that gets no reply, and gives its mark.
  Mark LoseACreate(const ClaimName& claim) {
    Resync();
    EXPECT_EQ(Next(claim), "create");
    End(claim, cloud::Outcome::Failed({ErrorKind::kUnknownOutcome, "no reply."}));
    return Mark::FromText(topology->last_created).value();
  }

  Mark AbandonACreate(const ClaimName& claim) {
    Mark mark = LoseACreate(claim);
    now += kLandingTime;
    Resync();
    StoreRecord(claim);
    return mark;
  }

  void Vanish(const ClaimName& claim) {
    states.Forget(claim);
    cluster.EraseClaim(claim);
  }

  // What would be done about each resource that is due to go.
  std::string Removals(Kind kind = kIp) {
    std::vector<std::string> steps;
    for (const Removal& removal : DueRemovals(TheInput(), kind)) {
      states.Follow(removal.AsClaim(TheInput()), now);
      const ClaimPlan next = PlanRemoval(TheInput(), removal).value();
      const auto* send = std::get_if<Send>(&next.action);
      steps.emplace_back(send != nullptr ? send->operation.summary() : NameOf(next.status.readiness.value().reason));
    }
    return Join(steps);
  }

  const ClaimName ip = GivenClaim(kIp, "ip");
};

TEST_F(Overdue, WhatAnEarlierResourceLeftIsNotTakenForTheResultOfACreate) {
  LoseACreate(ip);
  ResyncAndRead({ResourceOf("left", Ours(ip), FloatingIp{})});
  EXPECT_EQ(Next(ip), "record");
}

TEST_F(Overdue, LeftoversGoOnceNoClaimLooksAfterThem) {
  std::vector<Resource> resources{
      ResourceOf("own", Ours(ip), FloatingIp{}),
      ResourceOf("foreign", OwnerOf("prod", kThem).PermitFor(ip, false).mark(), FloatingIp{})};
  for (Resource& each : resources) each.leftover = true;
  resources.push_back(ResourceOf("orphan", Ours({kIp, "shop", "gone"}), FloatingIp{}));
  ResyncAndRead(resources);
  EXPECT_EQ(Removals(), "");
  Vanish(ip);
  EXPECT_EQ(Removals(), "delete own");
}

TEST_F(Overdue, ADeletedClaimGoesOnlyOnceItsCreateIsOnRecord) {
  const Mark mark = LoseACreate(ip);
  Delete(ip);
  now += kLandingTime;
  Resync();
  EXPECT_EQ(Next(ip), "record");
  EXPECT_TRUE(plan.status.pending_create);
  StoreRecord(ip);
  EXPECT_EQ(Next(ip), "let go");
  Vanish(ip);

  // Only that nonce goes: not another, and not a mark from a release that had none.
  Mark other = mark;
  SetNonce(other, "1");
  Resync({ResourceOf("late", mark, FloatingIp{}), ResourceOf("other", other, FloatingIp{}),
          ResourceOf("old", Ours(ip), FloatingIp{})});
  EXPECT_EQ(Removals(), "delete late");
}

TEST_F(Overdue, EachCreateHasItsOwnNonceAndARefusedOneStillBacksOff) {
  const Mark first = AbandonACreate(ip);
  ASSERT_EQ(Next(ip), "create");
  EXPECT_NE(NonceOf(Mark::FromText(topology->last_created).value()), NonceOf(first));
  End(ip, cloud::Outcome::Failed({ErrorKind::kQuota, "no room."}));
  now += 2s;
  EXPECT_EQ(Next(ip), "QuotaExceeded");
}

TEST_F(Overdue, APublishedResourceIsSparedEvenIfTheCreateOverwritesItsMark) {
  const Mark first = AbandonACreate(ip);
  cache.Saw(ResourceOf("named", LoseACreate(ip), FloatingIp{}), now);
  StoreRecord(ip);
  EXPECT_EQ(Next(ip), "Ready");
  Vanish(ip);
  ResyncAndRead({ResourceOf("named", first, FloatingIp{})});
  EXPECT_EQ(Removals(), "");
}

TEST_F(Overdue, AnIdIsNoLongerSparedOnceItsResourceHasGone) {
  const Mark first = AbandonACreate(ip);
  cache.Saw(ResourceOf("named", LoseACreate(ip), FloatingIp{}), now);
  StoreRecord(ip);
  Delete(ip);
  EXPECT_EQ(Next(ip), "delete named");
  SawGone(ip, "named");
  StoreRecord(ip);
  EXPECT_EQ(Next(ip), "let go");
  Vanish(ip);
  Resync({ResourceOf("named", first, FloatingIp{})});
  EXPECT_EQ(Removals(), "delete named");
}

TEST_F(Overdue, AClaimThatStillWaitsTakesTheResourceOffTheRecordBeforeItPublishesIt) {
  const Mark first = AbandonACreate(ip);
  const Mark second = LoseACreate(ip);
  cache.Saw(ResourceOf("late", first, FloatingIp{}), now);
  EXPECT_EQ(Removals(), "");
  StoreRecord(ip);
  EXPECT_EQ(plan.status.id, "");
  StoreRecord(ip);
  EXPECT_EQ(Next(ip), "Ready");
  ASSERT_EQ(Record().size(), 1U);
  EXPECT_EQ(Record().front().nonce, NonceOf(second));
}

TEST_F(Overdue, NothingIsRemovedForAPausedClaimOrByAnAccountThatObserves) {
  Resync({ResourceOf("late", AbandonACreate(ip), FloatingIp{})});
  EXPECT_EQ(Next(ip), "Provisioning");
  Change(ip, [](api::Claim& claim) { claim.meta.paused = true; });
  EXPECT_EQ(Removals(), "Observing");
  Vanish(ip);
  EXPECT_EQ(Removals(), "delete late");
  ChangeAccount([](api::Account& account) { account.observe = true; });
  EXPECT_EQ(Removals(), "Observing");
}

TEST_F(Overdue, WhereAMarkHasNoRoomForANonceTheRecordAloneDecides) {
  topology->can.offers.reset(static_cast<size_t>(Feature::kRetainedRoutes));
  const ClaimName vpn = GivenClaim(Kind::kRoute, "vpn", kVpn);
  const Resource route = ResourceOf("named", Mark{.identity = AbandonACreate(vpn).identity},
                                    Route{.destination = Must(Cidr::Parse("10.80.0.0/16"))});
  Vanish(vpn);
  Resync({route});
  EXPECT_EQ(Removals(Kind::kRoute), "delete named");
  ChangeAccount([](api::Account& account) { account.status.abandoned_creates.front().spared_id = "named"; });
  EXPECT_EQ(Removals(Kind::kRoute), "");
}

TEST_F(Overdue, AClaimThatIsKeptSparesWhatItHasBeforeItGoes) {
  AbandonACreate(ip);
  ASSERT_EQ(Next(ip), "create");
  End(ip, {});
  ResyncAndRead({ResourceOf("second", Mark::FromText(topology->last_created), FloatingIp{})});
  Change(ip, [](api::Claim& claim) { claim.status.pending_create.reset(); });
  Delete(ip, api::Deletion::kKeep);
  StoreRecord(ip);
  EXPECT_EQ(Record().front().spared_id, "second");
  EXPECT_EQ(Next(ip), "let go");
}

TEST_F(Overdue, TheRecordIsBoundedAndExpiresOnlyInAWriteThatIsDueAnyway) {
  const Mark first = AbandonACreate(ip);
  for (size_t i = 0; i < api::AccountStatus::kMaxAbandonedCreates; ++i) {
    now += 5min;  // The longest back-off.
    AbandonACreate(ip);
  }
  EXPECT_EQ(Record().size(), api::AccountStatus::kMaxAbandonedCreates);
  EXPECT_NE(Record().front().nonce, NonceOf(first));

  ChangeAccount([&](api::Account& account) { account.status = controllers::account::PlanAccount(TheInput()).status; });
  now += 25h;
  EXPECT_EQ(controllers::account::PlanAccount(TheInput()).status, TheInput().account().status);
  Resync({ResourceOf("late", first, FloatingIp{})});
  EXPECT_THAT(controllers::account::PlanAccount(TheInput()).status.abandoned_creates, testing::IsEmpty());
}

TEST_F(Overdue, ADeletedClaimWaitsForAnEarlierLeadersTakeOverAndReadsItsTarget) {
  const Resource stock = ResourceOf("stock", std::nullopt, FloatingIp{});
  states.Forget(ip);
  Change(ip, [](api::Claim& claim) { claim.status.pending_acquisition = std::string("stock"); });
  Delete(ip);
  Resync({stock});
  EXPECT_EQ(Next(ip), "Provisioning");
  now += kLandingTime;
  Resync({stock});
  EXPECT_EQ(Next(ip), "read stock");
  cache.Saw(ResourceOf("stock", Ours(ip), FloatingIp{}), now);
  EXPECT_EQ(Next(ip), "delete stock");
  EXPECT_FALSE(plan.status.pending_acquisition);
}

TEST_F(Overdue, AnAcquisitionIsNotedBeforeItIsSent) {
  const ClaimName adopter = GivenClaim(kIp, "adopter", "{existing: {id: theirs, policy: Adopt}}");
  Resync();
  cache.Saw(ResourceOf("theirs", std::nullopt, FloatingIp{}), now);
  EXPECT_EQ(Next(adopter), "adopt theirs");
  EXPECT_EQ(cluster.FindClaim(adopter)->status.pending_acquisition.value_or(""), "theirs");
}

}  // namespace
}  // namespace claimant::lifecycle
