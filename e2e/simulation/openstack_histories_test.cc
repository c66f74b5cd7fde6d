// Histories of claims that have found a fault on OpenStack.
#include "e2e/simulation/written_history.h"

namespace claimant::simulation {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

class OnOpenStack : public WrittenHistory {
 protected:
  OnOpenStack() : WrittenHistory("openstack") {}

  // Gives the address, which is still attached to the balancer.
  CloudResource GivenRetainedBalancer(Cluster& cluster) {
    Make(cluster, kWeb, BalancerSpec("reclaimPolicy: Retain"));
    Must(cluster.api.Remove(kWeb));
    Settle();
    return HeldBy(cluster, GeneratedAddressOf(kWeb));
  }

  // Green has the record, and has yet to add its entry, when blue's delete of the record lands.
  void CrossTheHandoverOfARoute() {
    Make(blue, kEast, kEastSpec);
    const Instant read = run.env().Now();
    run.workload().HandOver(blue, green);
    Settle();
    const CloudResource record = HeldBy(green, kEast);
    Write(nullptr, [&] {
      run.project().Remove({.type = Type::kEntry, .destination = "10.80.0.0/16", .next_hop = "192.0.2.11"});
    });
    run.checker().CheckWrite({&blue, read, run.env().Now()}, [&] { run.project().Remove(record); });
    EXPECT_EQ(Crossings(), 1);
  }

  int64_t Crossings() const { return totals.corners[static_cast<size_t>(Corner::kCrossedHandover)]; }
};

TEST_F(OnOpenStack, ARouteThatIsDeletedAfterARestartKeepsItsRecordForAnEntryThatMayStillLand) {
  bool sent = false;
  run.network().script = [&](const http::Request& request) -> std::optional<Fault> {
    if (!request.url.path.ends_with("/add_extraroutes")) return std::nullopt;
    sent = true;
    return Fault::kLostRequest;
  };
  Add(blue, kEast, kEastSpec);
  WaitUntil([&] { return sent; });
  run.deployment(0).Crash();
  Must(blue.api.Remove(kEast));
  Wait(110s);
  EXPECT_THAT(All(Type::kRoute), SizeIs(1));
  Settle();
  EXPECT_THAT(All(Type::kRoute), IsEmpty());
}

TEST_F(OnOpenStack, ABalancerThatGoesInternalAndBackKeepsItselfAndItsAddress) {
  const auto rescope = [&](const char* scope) {
    Must(blue.api.Update(kWeb, [&](Json& claim) { claim.At("spec").Set("scope", scope); }));
    Settle();
    EXPECT_THAT(ReadinessOf(blue, kWeb), testing::StartsWith("Ready"));
    return blue.api.Find(kWeb)["status"];
  };
  Make(blue, kWeb, BalancerSpec(""));
  const Json before = rescope("External");

  const Json internal = rescope("Internal");
  EXPECT_EQ(internal["address"], before["internalAddress"]);
  EXPECT_EQ(HeldBy(blue, GeneratedAddressOf(kWeb)).attached_to, "");

  const Json after = rescope("External");
  EXPECT_EQ(after["id"], before["id"]);
  EXPECT_EQ(after["address"], before["address"]);
  EXPECT_FALSE(after.Has("formerAddress"));
}

TEST_F(OnOpenStack, ARetainedBalancerThatIsGivenAnotherAddressIsNotWrittenToForEver) {
  const CloudResource retained = GivenRetainedBalancer(blue);
  Make(blue, kSharedAddress, "{}");
  Make(blue, kWeb, BalancerSpec("floatingIPClaimNames: [front]"));
  ExpectNoWritesFor(20min);
  EXPECT_EQ(HeldBy(blue, GeneratedAddressOf(kWeb)), retained);
}

TEST_F(OnOpenStack, ARetainedBalancerNamesTheAddressInTheWayAndGoesOnOnceItIsDetached) {
  const CloudResource retained = GivenRetainedBalancer(blue);
  Make(blue, kSharedAddress, "{}");
  Make(blue, kWeb, BalancerSpec("floatingIPClaimNames: [front]"));
  EXPECT_THAT(ReadinessOf(blue, kWeb), AllOf(HasSubstr("Conflict: "), HasSubstr(retained.id), HasSubstr("detach it")));

  Write(nullptr, [&] { run.project().Damage(retained); });
  run.env().scheduler.RunUntil(run.env().Now() + 2 * kSyncInterval);
  Settle();
  EXPECT_EQ(HeldBy(blue, kSharedAddress).attached_to, HeldBy(blue, kWeb).point);
}

TEST_F(OnOpenStack, ARetainedBalancerKeepsItsAddressWhenAHandoverBringsAnother) {
  const CloudResource retained = GivenRetainedBalancer(green);
  Make(blue, kSharedAddress, "{}");
  Must(blue.api.Add(kWeb, Json::Object({{"spec", Yaml(BalancerSpec("floatingIPClaimNames: [front]"))}})));
  run.workload().HandOver(blue, green);
  Settle();
  EXPECT_THAT(ReadinessOf(green, kSharedAddress), AllOf(HasSubstr("Conflict: "), HasSubstr(retained.id)));
  ExpectNoWritesFor(20min);
}

TEST_F(OnOpenStack, AnEntryWhoseRecordACrossedDeleteHasJustTakenIsThatCorner) {
  CrossTheHandoverOfARoute();
  Write(&green, [&] { run.project().AddRoute("10.80.0.0/16", "192.0.2.11"); });
  EXPECT_EQ(Verdict(), "");
  EXPECT_EQ(Crossings(), 2);
}

TEST_F(OnOpenStack, ACrossedDeleteExcusesNoOtherEntry) {
  CrossTheHandoverOfARoute();
  Write(&green, [&] { run.project().AddRoute("10.81.0.0/16", "192.0.2.11"); });
  EXPECT_THAT(Verdict(), HasSubstr("with no record"));
}

TEST_F(OnOpenStack, ACrossedDeleteExcusesNoEntryThatIsPlannedLongAfterIt) {
  CrossTheHandoverOfARoute();
  const Instant later = run.env().Now() + 1min;
  run.checker().CheckWrite({&green, later, later}, [&] { run.project().AddRoute("10.80.0.0/16", "192.0.2.11"); });
  EXPECT_THAT(Verdict(), HasSubstr("with no record"));
}

TEST_F(OnOpenStack, AListingThatShowsAnAdoptedAddressIsIncompleteOnlyIfItIsOlderThanTheMark) {
  Write(nullptr, [&] { run.project().AddAddress("theirs"); });
  Settle();
  const std::string id = std::ranges::find(run.checker().resources(), Type::kAddress, [](const auto& each) {
                           return each.second.resource.type;
                         })->first;
  const Instant before = run.env().Now();
  Make(blue, kSharedAddress, fmt::format("existing: {{id: {}, policy: Adopt}}", id));
  const auto corner_after_listing = [&](Instant as_of) {
    run.checker().NoteDoubtfulListing(blue, {Type::kAddress, as_of, run.env().Now(), id});
    return run.checker().WhyUnlisted(run.checker().resources().at(id));
  };
  EXPECT_EQ(corner_after_listing(run.env().Now() - 1s), std::nullopt);
  EXPECT_EQ(corner_after_listing(before), Corner::kIncompleteListing);
}

TEST_F(OnOpenStack, ABalancerThatFailsAsItIsBuiltIsReplacedAndKeepsItsAddress) {
  Make(blue, kSharedAddress, "{}");
  const std::string address = HeldBy(blue, kSharedAddress).id;
  run.project().FailOperation({.url = {.path = "/v2/lbaas/loadbalancers"}});
  Must(blue.api.Add(kWeb, Json::Object({{"spec", Yaml(BalancerSpec("floatingIPClaimNames: [front]"))}})));
  run.env().scheduler.RunUntil(run.env().Now() + 20s);
  run.checker().CatchUp();
  ASSERT_TRUE(HeldBy(blue, kWeb).broken);

  run.env().scheduler.RunUntil(run.env().Now() + 2 * kSyncInterval);
  EXPECT_EQ(Verdict(), "");
  EXPECT_EQ(ReadinessOf(blue, kWeb), "Ready: ");
  EXPECT_EQ(HeldBy(blue, kSharedAddress).id, address);
}

TEST_F(OnOpenStack, AnAddressMayNotGoWithAGeneratedClaimThatWasDeletedByMistake) {
  Make(blue, kWeb, BalancerSpec(""));
  const Key generated = GeneratedAddressOf(kWeb);
  const CloudResource address = HeldBy(blue, generated);
  const auto delete_by_mistake = [&] {
    blue.deleted_by_mistake.insert(blue.api.Find(generated)["metadata"]["uid"].Text());
    Must(blue.api.Remove(generated));
  };
  delete_by_mistake();
  Settle();
  EXPECT_EQ(HeldBy(blue, generated), address);

  // The checker would have noticed.
  delete_by_mistake();
  const Instant later = run.env().Now() + 1s;
  run.checker().CheckWrite({&blue, later, later}, [&] { run.project().Remove(address); });
  EXPECT_THAT(Verdict(), HasSubstr("still wants it"));
}

TEST_F(OnOpenStack, TheEmptyGroupOfAFormerOwnerDoesNotStayWithARetainedBalancer) {
  const std::string spec = BalancerSpec("scope: Internal, manageSecurityGroup: true, reclaimPolicy: Retain");
  Add(blue, kWeb, spec);
  const auto has_group = [](const auto& each) { return each.second.resource.type == Type::kSharedGroup; };
  WaitUntil([&] { return std::ranges::any_of(run.checker().resources(), has_group); });
  run.deployment(0).Stop();
  run.workload().HandOver(blue, green);
  WaitUntil([&] { return !run.checker().HeldBy(green, kWeb).empty(); });
  ASSERT_THAT(All(Type::kFirewall), IsEmpty());
  Must(green.api.Remove(kWeb));
  run.deployment(0).Crash();
  Settle();
  EXPECT_THAT(All(Type::kSharedGroup), IsEmpty());
  EXPECT_THAT(All(Type::kBalancer), SizeIs(1));
}

}  // namespace
}  // namespace claimant::simulation
