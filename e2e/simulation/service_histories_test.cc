// Histories of Services that a seed once found. A seed replays only on its own commit, so each is written out here.
#include "e2e/simulation/claim_check.h"
#include "e2e/simulation/service_history.h"

namespace claimant::simulation {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::SizeIs;
using testing::StartsWith;

TEST_F(ServiceHistory, AServiceThatLosesItsStatusAndItsClaimDoesNotLeaveItsAddressToShareAnother) {
  Start("azure");
  Make(web);
  const auto addresses = View(web).Published();
  run->Restore(0);
  cluster().api.ForceRemove(kClaimOfWeb);
  services().Edit(web, [](Json& service) { Annotate(service, kShareKey, "front"); });
  EXPECT_EQ(Settle(), "");
  EXPECT_EQ(View(web).Published(), addresses);
}

TEST_F(ServiceHistory, ASharerThatIsRefusedFromTheStartKeepsItsAddressWhenTheClaimIsMadeAgain) {
  Start("hetzner");
  Make(mail, [](Json& service) { Annotate(service, kShareKey, "front"); });
  Json service = services().Plain(web.name);
  Annotate(service, kShareKey, "front");
  services().Create(service);
  while (cluster().api.Find(kClaimOfFront)["spec"]["listeners"].Items().size() < 2) run->Wait(1ms);
  services().Edit(web, [](Json& each) { each.At("metadata").At("annotations").Erase(kShareKey); });
  run->Settle();
  ASSERT_THAT(ConditionText(web), StartsWith("Conflict"));
  DeleteClaimByMistake("front.share");
  EXPECT_EQ(Settle(), "");
  EXPECT_EQ(View(web).Published(), View(mail).Published());
}

TEST_F(ServiceHistory, AFailedPollDoesNotEndAHetznerAction) {
  Start("hetzner");
  int polls = 0;
  run->network().script = [&](const http::Request& request) {
    const bool fails = request.url.path.starts_with("/v1/actions/") && ++polls % 3 != 0;
    return fails ? std::optional(Fault::kUnauthorized) : std::nullopt;
  };
  Make(web);
  EXPECT_EQ(ConditionText(web), "Ready: ");
  EXPECT_GE(polls, 3);
  EXPECT_THAT(trace.str(), testing::Not(HasSubstr("CloudError")));
}

TEST_F(ServiceHistory, AFailedAzureAddressGetsItsClaimBackBeforeItsBalancerIsMarked) {
  Start("azure");
  Make(web);
  run->network().script = [](const http::Request& request) -> std::optional<Fault> {
    if (request.method != "PUT") return std::nullopt;
    return request.url.path.find("/loadBalancers/") != std::string::npos ? Fault::kConflict : Fault::kFailedOperation;
  };
  services().Edit(web, [](Json& service) { Annotate(service, "claimant.dev/reclaim-policy", "Retain"); });
  run->Wait(5s);
  run->deployment(0).Crash();
  cluster().api.ForceRemove({"FloatingIPClaim", "shop", "web.svc.claimant.lb.claimant"});
  run->network().script = nullptr;
  EXPECT_EQ(Settle(), "");
  EXPECT_EQ(ConditionText(web), "Ready: ");
}

TEST_F(ServiceHistory, AHetznerBalancerWithAClaimsCheckTimeoutIsTakenOverAgainAfterAHandBack) {
  StartUnderStock("hetzner");
  history->migration().StopStock();
  run->Settle();
  Make(mail, [](Json& service) {
    service.At("spec").Erase("loadBalancerClass");
    Annotate(service, "load-balancer.hetzner.cloud/health-check-interval", "20s");
  });
  ASSERT_TRUE(history->migration().HandBack());
  history->migration().StartStock();
  history->migration().ComeBack();
  EXPECT_EQ(Settle(), "");
  EXPECT_EQ(ConditionText(mail), "Ready: ");
}

TEST_F(ServiceHistory, AServiceThatIsDeletedWithoutItsClaimWhileTheOperatorRestartsIsStillReleased) {
  Start("hetzner");
  Make(web);
  run->deployment(0).Crash();
  cluster().api.ForceRemove(kClaimOfWeb);
  services().DeleteAll();
  EXPECT_EQ(Settle(), "");
  EXPECT_EQ(totals.corners, decltype(totals.corners)());
}

TEST_F(ServiceHistory, ASharedBalancerWhoseClaimIsDeletedDoesNotYieldToAnOlderServiceThatAsksToShare) {
  Start("hetzner");
  Make(mail);
  Make(web, [](Json& service) { Annotate(service, kShareKey, "front"); });
  services().Edit(mail, [](Json& service) { Annotate(service, kShareKey, "front"); });
  run->Settle();
  DeleteClaimByMistake("front.share");
  EXPECT_EQ(Settle(), "");
  EXPECT_EQ(ConditionText(web), "Ready: ");
  EXPECT_THAT(ConditionText(mail), StartsWith("Conflict"));
}

TEST_F(ServiceHistory, ARestoredClaimThatIsDeletedBeforeItsServiceHasTakenItBackKeepsItsAddress) {
  Start("hetzner");
  Make(web);
  const std::vector<std::string> before = View(web).Published();
  run->Restore(0);
  DeleteClaimByMistake("web");
  EXPECT_EQ(Settle(), "");
  EXPECT_EQ(View(web).Published(), before);
}

TEST_F(ServiceHistory, AnAdoptedBalancerKeepsItsLastPublicTargetWhileThePrivateOnesAreRefused) {
  Start("hetzner");
  project().Call("POST", "/sandbox/failing-actions", Json::Object({{"command", "add_target"}, {"count", 2}}));
  history->migration().Adopt(services(), services().Plain(web.name));
  EXPECT_EQ(Settle(), "");
  EXPECT_EQ(ConditionText(web), "Ready: ");
}

TEST_F(ServiceHistory, AStockBalancerWhoseAddressWasDetachedIsNotTakenOverAsAnInternalOne) {
  StartUnderStock("openstack");
  const std::vector<std::string> before = View(web).Published();
  history->migration().StopStock();
  run->workload().AsAdministrator([&] { project().Damage(run->checker().HolderOf(before.at(0))->resource); });
  EXPECT_EQ(Settle(), "");
  EXPECT_THAT(ConditionText(web), AllOf(StartsWith("Conflict"), HasSubstr(before.at(0) + ", which no longer leads")));
  EXPECT_EQ(View(web).Published(), before);
}

TEST_F(ServiceHistory, AnAddressThatSomebodyDetachesStaysPublishedUntilItIsAttachedAgain) {
  MakeDualStack("RequireDualStack");
  const std::vector<std::string> before = View(web).Published();
  run->workload().AsAdministrator([&] { project().Damage(run->checker().HolderOf(before.at(0))->resource); });
  EXPECT_EQ(Settle(), "");
  EXPECT_EQ(View(web).Published(), before);
}

TEST_F(ServiceHistory, ABalancerFromHetznersStockControllerBecomesInternalAndPublicAgain) {
  StartUnderStock("hetzner");
  const std::string before = View(web).Published().at(0);
  history->migration().StopStock();
  run->Settle();
  history->migration().Disturb();
  for (const bool internal : {true, false}) {
    services().Edit(web, [&](Json& service) { services().SetInternal(service, internal); });
    EXPECT_EQ(Settle(), "");
    EXPECT_EQ(ConditionText(web), "Ready: ");
    EXPECT_EQ(View(web).Published().at(0) == before, !internal);
  }
}

TEST_F(ServiceHistory, AServiceThatIsDeletedJustAfterTheCrdsDoesNotHoldThemUp) {
  Start("openstack");
  Make(web);
  cluster().api.ForceRemove({"FloatingIPClaim", "shop", "web.svc.claimant.lb.claimant"});
  history->slips().DeleteCrds();
  services().DeleteAll();
  EXPECT_EQ(Settle(), "");
  EXPECT_FALSE(cluster().crds_deleted);
}

TEST_F(ServiceHistory, AServiceThatStopsBeingALoadBalancerWhileItsClaimIsMadeAgainIsStillReleased) {
  Start("openstack");
  Make(web);
  cluster().api.ForceRemove(kClaimOfWeb);
  while (cluster().api.Find(kClaimOfWeb).IsNull()) run->Wait(1ms);
  services().Edit(web, [](Json& service) {
    service.At("spec").Set("type", "NodePort").Erase("loadBalancerClass");
    service.At("status").Erase("loadBalancer");
  });
  EXPECT_EQ(Settle(), "");
  EXPECT_EQ(totals.corners, decltype(totals.corners)());
}

TEST_F(ServiceHistory, ATypoInTheSelectorDuringAnAdoptionLeavesTheBalancerItsMembers) {
  Start("azure");
  history->migration().Adopt(services(), services().Plain(web.name));
  while (!cluster().api.Find(kClaimOfWeb)["status"].Has("id")) run->Wait(10ms);
  services().Edit(web, [&](Json& service) { Annotate(service, SelectorKey(project()), "pool=egde"); });
  EXPECT_EQ(Settle(), "");
  EXPECT_THAT(ConditionText(web), StartsWith("NoMembers"));
}

TEST_F(ServiceHistory, APortThatIsDroppedRightAfterAnAdoptionLeavesNoRuleOnAzure) {
  Start("azure");
  history->migration().Adopt(services(), services().Plain(web.name));
  while (run->checker().HeldBy(cluster(), kClaimOfWeb).empty()) run->Wait(10ms);
  services().Edit(web, [&](Json& service) { service.At("spec").At("ports").Items()[0].Set("port", 81); });
  EXPECT_EQ(Settle(), "");
  const CloudResource& balancer = run->checker().HeldBy(cluster(), kClaimOfWeb).at(0)->resource;
  EXPECT_THAT(project().ForwardingOf(balancer).paths, AllOf(SizeIs(2), testing::Each(StartsWith("81>"))));
}

TEST_F(ServiceHistory, AChangeOfScopeThatAzureRefusesLeavesTheSecurityRulesManaged) {
  Start("azure");
  Make(web);
  const Json before = cluster().api.Find(kClaimOfWeb)["spec"];
  ASSERT_EQ(before["manageSecurityGroup"], true);
  services().Edit(web, [&](Json& service) { services().SetInternal(service, true); });
  EXPECT_EQ(Settle(), "");
  EXPECT_THAT(ConditionText(web), StartsWith("InvalidSpec"));
  EXPECT_EQ(cluster().api.Find(kClaimOfWeb)["spec"], before);
}

TEST_F(ServiceHistory, AServiceThatJoinsAnInheritedAzureBalancerIsToldWhichAnnotationItLacks) {
  const std::string key = "service.beta.kubernetes.io/azure-disable-load-balancer-floating-ip";
  StartUnderStock("azure");
  history->migration().StopStock();
  run->Settle();
  services().Edit(web, [](Json& service) { Annotate(service, kShareKey, "front"); });
  Make(mail, [](Json& service) { Annotate(service, kShareKey, "front"); });
  EXPECT_THAT(ConditionText(mail), StartsWith("Conflict: annotation \"" + key));
  services().Edit(mail, [&](Json& service) { Annotate(service, key, "false"); });
  run->Settle();
  EXPECT_EQ(ConditionText(mail), "Ready: ");
  EXPECT_EQ(View(mail).Published(), View(web).Published());
}

TEST_F(ServiceHistory, AnAddressThatAzureFailsToHandBackIsProvisionedAgain) {
  StartUnderStock("azure");
  history->migration().StopStock();
  run->Settle();
  int writes = 0;
  run->network().script = [&](const http::Request& request) {
    const bool of_address = request.method == "PUT" && request.url.path.find("publicIPAddresses") != std::string::npos;
    return of_address && ++writes == 1 ? std::optional(Fault::kFailedOperation) : std::nullopt;
  };
  ASSERT_TRUE(history->migration().HandBack());
  history->migration().StartStock();
  EXPECT_EQ(Settle(), "");
  EXPECT_EQ(writes, 2);
}

TEST_F(ServiceHistory, AServiceThatGoesInternalWhileTheCrdsAreAwayLosesItsPublicAddressAndGetsItBack) {
  Start("openstack");
  Make(web);
  const std::vector<std::string> before = View(web).Published();
  history->slips().DeleteCrds();
  for (const bool internal : {true, false}) {
    services().Edit(web, [&](Json& service) { services().SetInternal(service, internal); });
    EXPECT_EQ(Settle(), "");
    EXPECT_EQ(ConditionText(web), "Ready: ");
    EXPECT_EQ(View(web).Published() == before, !internal);
  }
}

TEST_F(ServiceHistory, AnInternalServiceWhoseClaimIsDeletedKeepsItsPublicAddressForTheWayBack) {
  Start("openstack");
  Make(web);
  const std::string address = View(web).Published().at(0);
  services().Edit(web, [&](Json& service) { services().SetInternal(service, true); });
  run->Settle();
  run->workload().EraseStatuses(cluster());
  history->slips().DeleteCrds();
  EXPECT_EQ(Settle(), "");
  EXPECT_NE(run->checker().HolderOf(address), nullptr);
}

TEST_F(ServiceHistory, TheRulesOfARetainedBalancerGoWhenThatIsDeletedFromOutside) {
  for (const char* provider : {"azure", "openstack"}) {
    Start(provider);
    Make(web, [](Json& service) { Annotate(service, "claimant.dev/reclaim-policy", "Retain"); });
    const std::string balancer = BalancerClaimOf(cluster(), View(web))["status"]["id"].Text();
    const auto protects = [&](const auto& each) { return each.second.resource.protects == balancer; };
    services().DeleteAll();
    run->Settle();
    ASSERT_TRUE(std::ranges::any_of(run->checker().resources(), protects)) << provider;
    run->workload().AsAdministrator([&] { project().Remove(run->checker().resources().at(balancer).resource); });
    EXPECT_EQ(Settle(), "");
    EXPECT_TRUE(std::ranges::none_of(run->checker().resources(), protects)) << provider;
    history.reset();
    run.reset();
  }
}

TEST_F(ServiceHistory, SourceRangesAreRefusedOnANodePortThatARetainedBalancerKeepsOpen) {
  StartWhere("openstack", [](const Project::Traits& cloud) { return !cloud.trusted_checks; });
  Make(web, [](Json& service) { Annotate(service, "claimant.dev/reclaim-policy", "Retain"); });
  const Json node_port = View(web).Ports().at(0)["nodePort"];
  services().DeleteAll();
  run->Settle();
  Make(mail, [&](Json& service) {
    service.At("spec").At("ports").Items()[0].Set("nodePort", node_port);
    services().SetRanges(service);
  });
  EXPECT_EQ(Settle(), "");
  EXPECT_THAT(ConditionText(mail), AllOf(StartsWith("InvalidSpec"), HasSubstr("that it retained")));
}

TEST_F(ServiceHistory, ABalancerExcusesAnOpenNodePortOnlyOnceItHasNoClaim) {
  Start("openstack");
  Make(web);
  Json other = cluster().api.Find(kClaimOfWeb);
  other.At("metadata").Set("name", "other");
  EXPECT_FALSE(ReusesRetainedPort(cluster(), other, run->checker()));
  run->deployment(0).Stop();
  cluster().api.ForceRemove(kClaimOfWeb);
  EXPECT_TRUE(ReusesRetainedPort(cluster(), other, run->checker()));
}

TEST_F(ServiceHistory, ASharerThatPassesTheListenersOfTheTypeIsRefusedAlone) {
  Start("hetzner");
  const auto with_three_ports_from = [](int first) {
    return [first](Json& service) {
      Annotate(service, kShareKey, "front");
      Json& ports = service.At("spec").At("ports") = Json::Array();
      for (int port = first; port < first + 3; ++port) {
        ports.Append(Json::Object(
            {{"name", fmt::format("port-{}", port)}, {"protocol", "TCP"}, {"port", port}, {"nodePort", 31000 + port}}));
      }
    };
  };
  Make(web, with_three_ports_from(80));
  Make(mail, with_three_ports_from(25));
  EXPECT_EQ(Settle(), "");
  EXPECT_EQ(ConditionText(web), "Ready: ");
  const std::string refusal = ConditionText(mail);
  EXPECT_THAT(refusal, AllOf(StartsWith("Conflict: spec.ports"), HasSubstr("would have 6 ports")));

  DeleteClaimByMistake("front.share");
  EXPECT_EQ(Settle(), "");
  EXPECT_EQ(ConditionText(web), "Ready: ");
  EXPECT_EQ(ConditionText(mail), refusal);
}

// If the edit reached the claim amid a take-over, the address would stay off both balancers.
TEST_F(ServiceHistory, SourceRangesWithoutSecurityRulesAreRefusedBeforeTheyReachTheClaim) {
  Start("azure");
  Make(web, [&](Json& service) { services().SetRanges(service); });
  const Json before = cluster().api.Find(kClaimOfWeb)["spec"];
  ASSERT_TRUE(cluster().api.Update(web, [](Json& service) {
    Annotate(service, "service.beta.kubernetes.io/azure-disable-load-balancer-nsg-rule", "true");
  }));
  EXPECT_EQ(Settle(), "");
  EXPECT_THAT(ConditionText(web), AllOf(StartsWith("InvalidSpec"), HasSubstr("only security rules can enforce them")));
  EXPECT_EQ(cluster().api.Find(kClaimOfWeb)["spec"], before);
}

TEST_F(ServiceHistory, AServiceThatIsListedByTwoClaimsLeavesTheOneThatItDoesNotUse) {
  Start("hetzner");
  Make(web);
  const std::vector<std::string> before = View(web).Published();
  const Key second{"LoadBalancerClaim", "shop", "web.share.svc.claimant"};
  const Json own = cluster().api.Find(kClaimOfWeb);
  Json copy = Json::Object({{"spec", own["spec"]}});
  for (const char* part : {"annotations", "ownerReferences"}) copy.At("metadata").Set(part, own["metadata"][part]);
  ASSERT_TRUE(cluster().api.Add(second, copy));
  EXPECT_EQ(Settle(), "");
  EXPECT_TRUE(cluster().api.Find(second).IsNull());
  EXPECT_EQ(View(web).Published(), before);
}

class ServiceHistoryOnEachCloud : public WrittenCluster, public testing::WithParamInterface<std::string_view> {};

TEST_P(ServiceHistoryOnEachCloud, AHandBackThatIsWithdrawnAtOnceIsFollowedByARealTakeOver) {
  StartUnderStock(GetParam());
  const std::vector<std::string> before = View(web).Published();
  history->migration().StopStock();
  run->Settle();
  ASSERT_TRUE(history->migration().HandBack());
  history->migration().StartStock();
  history->migration().ComeBack();
  EXPECT_EQ(Settle(), "");
  EXPECT_EQ(ConditionText(web), "Ready: ");
  EXPECT_EQ(View(web).Published(), before);
}

TEST_P(ServiceHistoryOnEachCloud, AServiceThatIsDeletedRightAfterARestoreIsReleased) {
  Start(GetParam());
  Make(web);
  const std::string address = View(web).Published().at(0);
  run->Restore(0);
  services().DeleteAll();
  EXPECT_EQ(Settle(), "");
  EXPECT_TRUE(cluster().api.Find(kClaimOfWeb).IsNull());
  EXPECT_EQ(run->checker().HolderOf(address), nullptr);
}

INSTANTIATE_TEST_SUITE_P(, ServiceHistoryOnEachCloud, testing::ValuesIn(kProviders),
                         [](const auto& each) { return std::string(each.param); });

}  // namespace
}  // namespace claimant::simulation
