// Histories that a seed once found. A seed replays only on its own commit, so each is written out here.
#include "e2e/simulation/written_history.h"

namespace claimant::simulation {
namespace {

using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

class OnEveryCloud : public testing::WithParamInterface<std::string_view>, public WrittenHistory {
 protected:
  OnEveryCloud() : WrittenHistory(GetParam()) {}

  // Gives the ID of what the second create has made.
  std::string AbandonACreateAndRepeatIt(std::string_view spec) {
    AbandonACreate(kSharedAddress, spec);
    WaitUntil([&] { return IsReady(blue.api.Find(kSharedAddress)); });
    return HeldBy(blue, kSharedAddress).id;
  }
};

INSTANTIATE_TEST_SUITE_P(, OnEveryCloud, testing::ValuesIn(kProviders),
                         [](const auto& each) { return std::string(each.param); });

TEST_P(OnEveryCloud, WhatAnOverdueCreateMakesIsRemovedAfterItsClaimHasGoneAndTheOperatorHasRestarted) {
  for (const auto& [claim, type, spec] : {std::tuple(kSharedAddress, Type::kAddress, std::string("{}")),
                                          std::tuple(kWeb, Type::kBalancer, BalancerSpec("scope: Internal"))}) {
    run.network().DelayNextCreate(kOverdue);
    Add(blue, claim, spec);
    Wait(1min);
    Must(blue.api.Remove(claim));
    WaitUntil([&, key = claim] { return blue.api.Find(key).IsNull(); });
    run.deployment(0).Crash();
    run.env().scheduler.RunUntil(run.env().last_write);
    ASSERT_THAT(All(type), SizeIs(1));
    Wait(2 * kSyncInterval);
    EXPECT_THAT(All(type), IsEmpty());
  }
  Settle();
  ExpectNoWritesFor(20min);
  EXPECT_EQ(Excuses(), 0);
}

TEST_P(OnEveryCloud, AnOverdueCreateLeavesItsClaimReadyWithTheAddressThatItPublished) {
  const std::string id = AbandonACreateAndRepeatIt("reclaimPolicy: Retain");
  const std::string version = blue.api.Find(kSharedAddress)["metadata"]["resourceVersion"].Text();
  Wait(kOverdue + 2 * kSyncInterval);
  Settle();
  EXPECT_THAT(All(Type::kAddress), ElementsAre(Field(&CloudResource::id, id)));
  EXPECT_EQ(blue.api.Find(kSharedAddress)["metadata"]["resourceVersion"].Text(), version);
}

TEST_P(OnEveryCloud, AClaimTakesWhatAnOverdueCreateMakesWhileItsNextIsInDoubt) {
  run.network().DelayNextCreate(3min);
  run.network().DelayNextCreate(kOverdue);
  Add(blue, kSharedAddress, "{}");
  Wait(4min + 10s);
  ASSERT_EQ(ReadinessOf(blue, kSharedAddress), "Ready: ");
  const std::string id = HeldBy(blue, kSharedAddress).id;
  Settle();
  EXPECT_THAT(All(Type::kAddress), ElementsAre(Field(&CloudResource::id, id)));
}

TEST_P(OnEveryCloud, AClaimThatIsRemovedByForceAndMadeAgainAmidItsCreateGetsWhatThatMakes) {
  int creates = 0;
  run.network().script = [&](const http::Request& request) {
    if (!run.project().IsWrite(request) || !run.project().IsCreate(request) || ++creates > 1)
      return std::optional<Fault>();
    blue.api.ForceRemove(kSharedAddress);
    Add(blue, kSharedAddress, "{}");
    return std::optional(Fault::kSlowReply);
  };
  Make(blue, kSharedAddress, "{}");
  EXPECT_EQ(ReadinessOf(blue, kSharedAddress), "Ready: ");
  EXPECT_THAT(All(Type::kAddress), SizeIs(1));
  EXPECT_EQ(creates, 1);
}

TEST_P(OnEveryCloud, WhatAnOverdueCreateMakesStaysAnOrphanOnceItsRecordIsLost) {
  run.network().DelayNextCreate(kOverdue);
  Add(blue, kSharedAddress, "{}");
  Wait(1min);
  Must(blue.api.Remove(kSharedAddress));
  WaitUntil([&] { return blue.api.Find(kSharedAddress).IsNull(); });
  blue.erasures.push_back(run.env().Now());
  Must(blue.api.Update(kDefaultAccount, [](Json& account) { account.Erase("status"); }));
  Settle();
  ASSERT_THAT(All(Type::kAddress), SizeIs(1));
  EXPECT_EQ(blue.api.Find(kDefaultAccount)["status"]["orphans"][0]["id"].Text(), All(Type::kAddress)[0].id);

  // The checker would have noticed.
  run.checker().CheckWrite({&blue, run.env().Now(), run.env().Now()},
                           [&] { run.project().Remove(All(Type::kAddress)[0]); });
  EXPECT_THAT(Verdict(), HasSubstr("left for a later claim"));
}

TEST_P(OnEveryCloud, ANewClaimInheritsNothingFromAnAdoptedOrphanThatHasJustBeenDeleted) {
  Write(nullptr, [&] { run.project().AddAddress("theirs"); });
  Settle();
  const std::vector<CloudResource> resources = run.project().Snapshot();
  const CloudResource theirs = *std::ranges::find(resources, Type::kAddress, &CloudResource::type);
  Add(blue, kSharedAddress, fmt::format("existing: {{id: '{}', policy: Adopt}}", theirs.id));
  WaitUntil([&] { return IsReady(blue.api.Find(kSharedAddress)); });
  Must(blue.api.Remove(kSharedAddress));
  WaitUntil([&] { return blue.api.Find(kSharedAddress).IsNull(); });
  Write(nullptr, [&] { run.project().Remove(theirs); });
  Wait(run.project().traits().operation_time + 1s);

  Make(blue, kSharedAddress, "{}");
  EXPECT_FALSE(blue.api.Find(kSharedAddress)["status"].Has("formerAddress"));
  Must(blue.api.Remove(kSharedAddress));
  Settle();
  EXPECT_THAT(All(Type::kAddress), IsEmpty());
}

TEST_P(OnEveryCloud, APodRouteGoesWithItsNodeAlthoughItsClaimWentFirstByMistake) {
  const Key route{"RouteClaim", "", "pods-10.244.1.0-24.default.node.claimant"};
  Must(blue.api.Update(kDefaultAccount,
                       [](Json& account) { account.At("spec").At("nodeRoutes").Set("enabled", true); }));
  Settle();
  blue.deleted_by_mistake.insert(blue.api.Find(route)["metadata"]["uid"].Text());
  Must(blue.api.Remove(route));
  WaitUntil([&] { return blue.api.Find(route).IsNull(); });
  run.deployment(0).Crash();
  Must(blue.api.Remove({"Node", "", "node-1"}));
  Wait(10s);
  ASSERT_THAT(All(Type::kRoute), SizeIs(2));
  Settle();
  EXPECT_THAT(All(Type::kRoute), ElementsAre(Field(&CloudResource::destination, "10.244.2.0/24")));
}

}  // namespace
}  // namespace claimant::simulation
