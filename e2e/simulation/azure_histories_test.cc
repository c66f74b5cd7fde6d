// Histories of claims that have found a fault on Azure.
#include <cctype>

#include "e2e/simulation/machines.h"
#include "e2e/simulation/written_history.h"

namespace claimant::simulation {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

class OnAzure : public WrittenHistory {
 protected:
  OnAzure() : WrittenHistory("azure") {}

  // Nobody knows whether Azure honours If-None-Match.
  void LetCreatesOverwrite() {
    ASSERT_TRUE(run.project().Call("POST", "/sandbox/settings", Yaml("ifNoneMatch: 'false'")).ok());
  }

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

TEST_F(OnAzure, AnOverdueCreateLeavesTheBalancerThatWasMadeSinceWithItsMembersAndRules) {
  LetCreatesOverwrite();
  AbandonACreate(kWeb, BalancerSpec("scope: Internal, sourceRanges: [10.9.0.0/16]"));
  WaitUntil([&] { return IsReady(blue.api.Find(kWeb)); });
  const CloudResource balancer = All(Type::kBalancer).at(0);
  ASSERT_THAT(All(Type::kFirewall), Not(IsEmpty()));
  const int64_t writes = totals.cloud_writes;
  Wait(kOverdue + 2 * kSyncInterval);
  Settle();
  EXPECT_THAT(All(Type::kBalancer), ElementsAre(balancer));
  EXPECT_EQ(totals.cloud_writes, writes + 1) << "Only the overdue balancer is to be deleted.";
  EXPECT_EQ(Excuses(), 0);
}

TEST_F(OnAzure, AnOverdueCreateOfAnotherFamilyLeavesABalancerItsPrivateAddress) {
  LetCreatesOverwrite();
  Write(nullptr, [&] { AddIpv6(run.project()); });
  const std::string listeners = "scope: Internal, listeners: [{port: 80, targetPort: 30080}]";
  AbandonACreate(kWeb, "{" + listeners + ", members: {addresses: [192.0.2.11]}}");
  Must(blue.api.Remove(kWeb));
  WaitUntil([&] { return blue.api.Find(kWeb).IsNull(); });
  Add(blue, kWeb, "{" + listeners + ", families: [IPv6], members: {addresses: ['fd00:db8:0:1::11']}}");
  WaitUntil([&] { return IsReady(blue.api.Find(kWeb)); });
  const CloudResource balancer = All(Type::kBalancer).at(0);
  Wait(kOverdue + 2 * kSyncInterval);
  Settle();
  EXPECT_THAT(All(Type::kBalancer), ElementsAre(balancer));
  EXPECT_EQ(ReadinessOf(blue, kWeb), "Ready: ");
  EXPECT_EQ(Excuses(), 0);
}

TEST_F(OnAzure, AnOverdueCreateLeavesAnAddressToTheClusterThatHasTakenItOverSince) {
  LetCreatesOverwrite();
  AbandonACreate(kSharedAddress, "{}");
  WaitUntil([&] { return IsReady(blue.api.Find(kSharedAddress)); });
  run.workload().HandOver(blue, green);
  WaitUntil([&] { return IsReady(green.api.Find(kSharedAddress)); });
  const CloudResource address = All(Type::kAddress).at(0);
  Wait(kOverdue + 2 * kSyncInterval);
  Settle();
  EXPECT_THAT(All(Type::kAddress), ElementsAre(address));
  EXPECT_EQ(Excuses(), 0);
}

TEST_F(OnAzure, AnOverdueWriteIsExcusedForTakingABalancersAddressOnlyIfItsNoteWasErased) {
  Make(blue, kWeb, BalancerSpec("scope: Internal"));
  const auto overwrite = [&](const char* address, Duration lateness) {
    const CloudResource balancer = HeldBy(blue, kWeb);
    Json document = Literal(run.project().Call("GET", balancer.id).body);
    Json& frontend = document.At("properties").At("frontendIPConfigurations").Items()[0].At("properties");
    frontend.Set("privateIPAllocationMethod", "Static").Set("privateIPAddress", address);
    const Instant sent = run.env().Now() - lateness;
    run.checker().CheckWrite({.cluster = &blue, .began = sent, .sent = sent, .late = true},
                             [&] { EXPECT_TRUE(run.project().Call("PUT", balancer.id, document).ok()); });
    Wait(run.project().traits().operation_time);
    return balancer.addresses.at(0);
  };
  blue.erasures = {run.env().Now()};
  EXPECT_FALSE(run.checker().WasDestroyed(overwrite("192.0.2.199", 1min)));
  EXPECT_TRUE(run.checker().WasDestroyed(overwrite("192.0.2.200", 3min)));
  EXPECT_EQ(Verdict(), "");
  EXPECT_EQ(totals.corners[static_cast<size_t>(Corner::kErasedNote)], 1);
  blue.erasures.clear();
  overwrite("192.0.2.201", 3min);
  EXPECT_THAT(Verdict(), HasSubstr("has lost 192.0.2.200"));
}

TEST_F(OnAzure, ABalancerThatIsDeletedWhileItIsBuiltIsBuiltAgainWithoutAPause) {
  Add(blue, kWeb, R"({members: {nodeSelector: {}}, sourceRanges: [10.9.0.0/16], scope: Internal,
      listeners: [{port: 80, targetPort: 30080}, {port: 53, protocol: UDP, targetPort: 30053}]})");
  WaitUntil([&] { return All(Type::kFirewall).size() == 4; });
  Write(nullptr, [&] { run.project().Remove(All(Type::kBalancer).at(0)); });
  Wait(2 * kSyncInterval);
  EXPECT_EQ(ReadinessOf(blue, kWeb), "Ready: ");
}

TEST_F(OnAzure, AClaimWhoseAddressWasMadeAgainUnderItsIdAndPassedOnNamesTheNewOwner) {
  Cluster& red = run.AddCluster();
  Make(blue, kSharedAddress, "{}");
  run.workload().HandOver(blue, green);
  Settle();
  run.deployment(1).Stop();
  Write(nullptr, [&] { run.project().Remove(HeldBy(green, kSharedAddress)); });
  Wait(2 * kSyncInterval);
  run.workload().HandOver(blue, red);
  WaitUntil([&] { return IsReady(red.api.Find(kSharedAddress)); });
  run.deployment(1).Crash();
  Settle();
  EXPECT_THAT(ReadinessOf(green, kSharedAddress), AllOf(HasSubstr("OwnedByOther"), HasSubstr(red.id)));
}

TEST_F(OnAzure, AClaimGetsAnAddressAlthoughAnotherHasAdoptedOneThatWasNamedForIt) {
  Make(blue, kSharedAddress, "reclaimPolicy: Retain");
  const std::string id = HeldBy(blue, kSharedAddress).id;
  Must(blue.api.Remove(kSharedAddress));
  Settle();
  // As a hand-back does.
  Json document = Literal(run.project().Call("GET", id).body);
  document.Set("tags", Json::Object());
  run.checker().CheckWrite({.cluster = &blue, .began = run.env().Now(), .sent = run.env().Now(), .hands_back = true},
                           [&] { EXPECT_TRUE(run.project().Call("PUT", id, document).ok()); });
  Wait(2 * kSyncInterval);
  const Key heir{"FloatingIPClaim", "shop", "heir"};
  Make(blue, heir, fmt::format("existing: {{id: '{}', policy: Adopt}}", id));

  Make(blue, kSharedAddress, "{}");
  EXPECT_EQ(ReadinessOf(blue, kSharedAddress), "Ready: ");
  EXPECT_NE(HeldBy(blue, kSharedAddress).id, id);
  EXPECT_EQ(HeldBy(blue, heir).id, id);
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
