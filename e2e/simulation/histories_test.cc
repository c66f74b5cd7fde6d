// Histories that a seed once found. A seed replays only on its own commit, so each is written out here.
#include <gmock/gmock.h>

#include <cctype>
#include <numeric>
#include <sstream>

#include "e2e/simulation/run.h"
#include "operator/base/testing.h"

namespace claimant::simulation {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;
using Type = CloudResource::Type;

const Key kWeb{"LoadBalancerClaim", "shop", "web"};
const Key kSharedAddress{"FloatingIPClaim", "shop", "front"};
const Key kDefaultAccount{"CloudAccount", "", "default"};
const Key kEast{"RouteClaim", "", "east"};
constexpr std::string_view kEastSpec = "{destination: 10.80.0.0/16, nextHop: {address: 192.0.2.11}}";

std::string BalancerSpec(std::string_view more) {
  return fmt::format("{{listeners: [{{port: 80, targetPort: 30080}}], members: {{nodeSelector: {{}}}}, {}}}", more);
}

// Two clusters with room for ten of everything, and no fault but what the test brings about.
class WrittenHistory : public testing::Test {
 protected:
  explicit WrittenHistory(std::string_view provider) : run(provider, 1, totals, &trace) { run.env().EndFaults(); }

  void TearDown() override {
    if (HasFailure()) std::cout << trace.str();
  }

  static void LimitRoutes(Cluster& cluster, int limit) {
    cluster.limits[static_cast<size_t>(Type::kRoute)] = limit;
    Must(cluster.api.Update(kDefaultAccount,
                            [&](Json& account) { account.At("spec").At("limits").Set("routes", limit); }));
  }

  // Empty if every promise has held.
  std::string Verdict() { return run.env().violation() ? run.env().violation()->ToString() : ""; }

  void Settle() {
    run.Settle();
    EXPECT_EQ(Verdict(), "");
  }

  void Make(Cluster& cluster, const Key& claim, std::string_view spec) {
    Add(cluster, claim, spec);
    Settle();
  }

  // "Conflict: The ..."
  static std::string ReadinessOf(const Cluster& cluster, const Key& claim) {
    const Json& condition = ReadyCondition(cluster.api.objects().at(claim));
    return condition["reason"].Text() + ": " + condition["message"].Text();
  }

  CloudResource HeldBy(const Cluster& cluster, const Key& claim) {
    return run.checker().HeldBy(cluster, claim).at(0)->resource;
  }

  void ExpectNoWritesFor(Duration duration) {
    const int64_t before = totals.cloud_writes;
    run.env().scheduler.RunUntil(run.env().Now() + duration);
    EXPECT_EQ(totals.cloud_writes, before);
  }

  void Wait(Duration duration) { run.env().scheduler.RunUntil(run.env().Now() + duration); }

  // Stops soon after whatever makes the condition true.
  void WaitUntil(const std::function<bool()>& condition) {
    for (const Instant end = run.env().Now() + 10min; !condition(); Wait(10ms)) {
      if (run.env().Now() > end) throw std::runtime_error("The history has taken another course.");
    }
  }

  // It leaves out what is the administrator's.
  std::vector<CloudResource> All(Type type) {
    std::vector<CloudResource> resources = run.project().Snapshot();
    std::erase_if(resources, [&](const CloudResource& each) { return each.type != type || each.identity.empty(); });
    return resources;
  }

  static void Add(Cluster& cluster, const Key& claim, std::string_view spec) {
    Must(cluster.api.Add(claim, Json::Object({{"spec", Yaml(spec)}})));
  }

  // A write that `writer` planned just now. Null is the administrator.
  void Write(const Cluster* writer, const std::function<void()>& write) {
    run.checker().CheckWrite({writer, run.env().Now(), run.env().Now()}, write);
  }

  Totals totals;
  std::ostringstream trace;
  simulation::Run run;
  Cluster& blue = run.AddCluster();
  Cluster& green = run.AddCluster();
};

class OnEveryCloud : public testing::WithParamInterface<std::string_view>, public WrittenHistory {
 protected:
  OnEveryCloud() : WrittenHistory(GetParam()) {}

  static constexpr Duration kOverdue = 10min;

  // Returns once the claim has given up its first create, which is still on its way.
  void AbandonACreate(const Key& claim, std::string_view spec) {
    run.network().DelayNextCreate(kOverdue);
    Add(blue, claim, spec);
    WaitUntil([&] { return blue.api.Find(kDefaultAccount)["status"].Has("abandonedCreates"); });
  }

  // Gives the ID of what the second create has made.
  std::string AbandonACreateAndRepeatIt(std::string_view spec) {
    AbandonACreate(kSharedAddress, spec);
    WaitUntil([&] { return IsReady(blue.api.Find(kSharedAddress)); });
    return HeldBy(blue, kSharedAddress).id;
  }

  int64_t Excuses() const { return std::accumulate(totals.corners.begin(), totals.corners.end(), int64_t{0}); }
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

class OnAzure : public WrittenHistory {
 protected:
  OnAzure() : WrittenHistory("azure") {}

  // The administrator's, which Azure fails to provision.
  std::string GivenFailedAddress() {
    run.project().FailOperation({});
    Write(nullptr, [&] { run.project().AddAddress("failed"); });
    Settle();
    run.checker().CatchUp();
    for (const auto& [id, history] : run.checker().resources()) {
      if (history.resource.blank) return id;
    }
    throw std::logic_error("Azure has not failed.");
  }
};

TEST_F(OnAzure, ABorrowedAddressThatFailedIsRefusedWithTheWayOut) {
  const std::string id = GivenFailedAddress();
  const std::string existing = fmt::format("existing: {{id: {}, policy: Borrow}}", id);
  Make(blue, kSharedAddress, "{" + existing + ", target: {nodeSelector: {}}}");
  Make(green, kSharedAddress, existing);
  for (const Cluster* cluster : {&blue, &green}) {
    EXPECT_THAT(
        ReadinessOf(*cluster, kSharedAddress),
        AllOf(HasSubstr("InvalidSpec: spec.existing"), HasSubstr("failed to provision"), HasSubstr("--ids " + id)));
  }
}

TEST_F(OnAzure, ABalancerWithTheFailedAddressOfALostClusterNamesItAndIsTakenOverOnceItIsMended) {
  Make(blue, kWeb, BalancerSpec(""));
  const CloudResource address = HeldBy(blue, GeneratedAddressOf(kWeb));
  blue.retired = true;
  run.deployment(0).Stop();
  run.project().FailOperation({});
  Write(nullptr, [&] { run.project().Rewrite(address); });
  Make(green, kSharedAddress, "{}");
  run.workload().HandOver(blue, green);
  Make(green, kWeb, BalancerSpec("floatingIPClaimNames: [front]"));
  EXPECT_THAT(ReadinessOf(green, kWeb), AllOf(HasSubstr("failed to provision"), HasSubstr("--ids " + address.id)));
  ExpectNoWritesFor(20min);

  Write(nullptr, [&] { run.project().Rewrite(address); });
  Wait(6min);
  EXPECT_EQ(ReadinessOf(green, kWeb), "Ready: ");
}

TEST_F(OnAzure, AnAddressThatFailsAsItIsRetainedIsProvisionedAgainBeforeItsClaimGoes) {
  Make(blue, kSharedAddress, "{}");
  const std::string id = HeldBy(blue, kSharedAddress).id;
  run.project().FailOperation({});
  ASSERT_TRUE(blue.api.Update(kSharedAddress, [](Json& claim) { claim.At("spec").Set("reclaimPolicy", "Retain"); }));
  ASSERT_TRUE(blue.api.Remove(kSharedAddress));
  Settle();
  run.checker().CatchUp();
  EXPECT_TRUE(blue.api.Find(kSharedAddress).IsNull());
  EXPECT_TRUE(run.checker().resources().at(id).resource.retained);
  EXPECT_FALSE(run.checker().resources().at(id).resource.failed);
}

TEST_F(OnAzure, ARouteThatALateWriteBringsBackInCapitalsIsStillItsClaims) {
  Make(blue, kEast, kEastSpec);
  const CloudResource route = HeldBy(blue, kEast);
  Write(nullptr, [&] { run.project().Remove(route); });
  Wait(run.project().traits().operation_time);
  run.checker().CatchUp();

  std::string id = route.id;
  std::ranges::transform(id, id.begin(), [](unsigned char c) { return std::toupper(c); });
  const Json body =
      Yaml("properties: {addressPrefix: 10.80.0.0/16, nextHopType: VirtualAppliance, nextHopIpAddress: 192.0.2.11}");
  Write(&blue, [&] { EXPECT_EQ(run.project().Call("PUT", id, body).status, 201); });
  Settle();
  EXPECT_EQ(ReadinessOf(blue, kEast), "Ready: ");

  Must(blue.api.Remove(kEast));
  Settle();
  EXPECT_THAT(All(Type::kRoute), IsEmpty());
}

TEST_F(OnAzure, OnlyAnOverdueWriteIsExcusedForTakingABalancersAddress) {
  Make(blue, kWeb, BalancerSpec("scope: Internal"));
  const auto is_excused = [&](const char* address, Duration lateness) {
    const CloudResource balancer = HeldBy(blue, kWeb);
    Json document = Literal(run.project().Call("GET", balancer.id).body);
    Json& frontend = document.At("properties").At("frontendIPConfigurations").Items()[0].At("properties");
    frontend.Set("privateIPAllocationMethod", "Static").Set("privateIPAddress", address);
    const Instant sent = run.env().Now() - lateness;
    run.checker().CheckWrite({.cluster = &blue, .began = sent, .sent = sent, .late = true},
                             [&] { EXPECT_TRUE(run.project().Call("PUT", balancer.id, document).ok()); });
    Wait(run.project().traits().operation_time);
    return run.checker().WasDestroyed(balancer.addresses.at(0));
  };
  EXPECT_FALSE(is_excused("192.0.2.200", 1min));
  EXPECT_TRUE(is_excused("192.0.2.201", 3min));
  EXPECT_EQ(totals.corners[static_cast<size_t>(Corner::kOverdueCreate)], 1);
}

TEST_F(OnAzure, ARouteIsTakenOverOnlyWithinTheLimit) {
  LimitRoutes(green, 1);
  Make(green, {"RouteClaim", "", "west"}, "{destination: 10.81.0.0/16, nextHop: {address: 192.0.2.12}}");
  Make(blue, kEast, kEastSpec);
  run.workload().HandOver(blue, green);
  Settle();
  EXPECT_THAT(ReadinessOf(green, kEast), HasSubstr("LimitReached"));
  EXPECT_EQ(ReadinessOf(blue, kEast), "Ready: ");

  LimitRoutes(green, 2);
  Settle();
  EXPECT_EQ(ReadinessOf(green, kEast), "Ready: ");
}

}  // namespace
}  // namespace claimant::simulation
