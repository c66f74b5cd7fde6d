// Histories that have found a fault in how a Service keeps, changes or is refused its IP families.
#include "e2e/simulation/service_history.h"

namespace claimant::simulation {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::SizeIs;
using testing::StartsWith;

TEST_F(ServiceHistory, ADualStackServiceKeepsBothAddressesWhileOctaviaChangesItsBalancer) {
  MakeDualStack("RequireDualStack");
  // The operator reads the balancer by itself, and finds it busy, if the next edit comes during a change.
  for (int port = 81; port < 85; ++port) {
    services().Edit(web, [&](Json& service) { service.At("spec").At("ports").Items()[0].Set("port", port); });
    run->Wait(700ms);
  }
  EXPECT_EQ(Settle(), "");
  EXPECT_THAT(View(web).Published(), SizeIs(2));
}

TEST_F(ServiceHistory, SourceRangesThatWouldCostAServiceItsSecondFamilyAreRefusedByName) {
  MakeDualStack("PreferDualStack");
  services().Edit(web, [&](Json& service) { services().SetRanges(service); });
  EXPECT_EQ(Settle(), "");
  EXPECT_THAT(ConditionText(web), AllOf(StartsWith("InvalidSpec"), HasSubstr("spec.loadBalancerSourceRanges")));
}

TEST_F(ServiceHistory, AClaimThatIsMadeAgainDoesNotCarryOutARefusedChangeOfFamilies) {
  MakeDualStack("PreferDualStack");
  services().Edit(web, [&](Json& service) { services().SetRanges(service); });
  run->Settle();
  DeleteClaimByMistake("web");
  EXPECT_EQ(Settle(), "");
  EXPECT_THAT(ConditionText(web), StartsWith("InvalidSpec"));
  EXPECT_THAT(View(web).Published(), SizeIs(2));
}

TEST_F(ServiceHistory, AClaimThatIsMadeAgainAddsNoIpv6ToItsBalancer) {
  MakeSingleStackAndPreferBoth("IPv4", "IPv6");
  DeleteClaimByMistake("web");
  EXPECT_EQ(Settle(), "");
  EXPECT_EQ(ConditionText(web), "Ready: ");
}

TEST_F(ServiceHistory, AClaimThatIsMadeAgainKeepsAFloatingIpThatItsServiceHasStoppedPublishing) {
  MakeDualStack("PreferDualStack");
  const auto addresses = View(web).Published();
  run->deployment(0).Crash();
  ASSERT_TRUE(cluster().api.Update(web, [](Json& service) {
    Json& ingress = service.At("status").At("loadBalancer").At("ingress");
    ingress = Json::Array({Json(ingress[1])});
  }));
  cluster().api.ForceRemove(kClaimOfWeb);
  run->Wait(10min);
  EXPECT_EQ(ConditionText(web), "Ready: ");
  EXPECT_EQ(View(web).Published(), addresses);
}

TEST_F(ServiceHistory, AnIpv6BalancerGetsNoFloatingIpEvenIfItsServiceHasForgottenItsFamily) {
  MakeSingleStackAndPreferBoth("IPv6", "IPv4");
  run->Restore(0);
  cluster().api.ForceRemove(kClaimOfWeb);
  EXPECT_EQ(Settle(), "");
  EXPECT_EQ(ConditionText(web), "Ready: ");
  EXPECT_THAT(cluster().api.All("FloatingIPClaim"), testing::IsEmpty());
}

TEST_F(ServiceHistory, AServiceThatPrefersBothFamiliesIsContentWithTheIpv4BalancerThatItFinds) {
  MakeSingleStackAndPreferBoth("IPv4", "IPv6");
  const auto addresses = View(web).Published();
  run->Restore(0);
  cluster().api.ForceRemove(kClaimOfWeb);
  EXPECT_EQ(Settle(), "");
  EXPECT_EQ(ConditionText(web), "Ready: ");
  EXPECT_EQ(View(web).Published(), addresses);
}

TEST_F(ServiceHistory, AHetznerClaimThatIsMadeAgainKeepsBothFamiliesToo) {
  Start("hetzner");
  Make(web, [](Json& service) {
    service.At("spec").Set("ipFamilies", Json::Array({"IPv4", "IPv6"})).Set("ipFamilyPolicy", "RequireDualStack");
  });
  services().Edit(web, [](Json& service) {
    service.At("spec").Set("ipFamilies", Json::Array({"IPv4"})).Set("ipFamilyPolicy", "SingleStack");
  });
  run->Settle();
  DeleteClaimByMistake("web");
  EXPECT_EQ(Settle(), "");
  EXPECT_THAT(View(web).Published(), SizeIs(2));
}

TEST_F(ServiceHistory, AHetznerClaimThatIsMadeAgainKeepsTheOnlyFamilyThatItsServicePublishes) {
  Start("hetzner");
  Make(web, [](Json& service) {
    Annotate(service, "load-balancer.hetzner.cloud/ipv6-disabled", "true");
    service.At("spec").Set("ipFamilies", Json::Array({"IPv6", "IPv4"})).Set("ipFamilyPolicy", "PreferDualStack");
  });
  const auto addresses = View(web).Published();
  ASSERT_THAT(addresses, testing::ElementsAre(StartsWith("198.")));
  services().Edit(web, [](Json& service) {
    service.At("metadata").At("annotations").Erase("load-balancer.hetzner.cloud/ipv6-disabled");
    service.At("spec").Set("ipFamilies", Json::Array({"IPv6"})).Set("ipFamilyPolicy", "SingleStack");
  });
  run->Settle();
  const std::string refusal = ConditionText(web);
  ASSERT_THAT(refusal, HasSubstr("IP families"));
  DeleteClaimByMistake("web");
  EXPECT_EQ(Settle(), "");
  EXPECT_EQ(ConditionText(web), refusal);
  EXPECT_EQ(View(web).Published(), addresses);
}

TEST_F(ServiceHistory, AHetznerSharerThatPrefersBothFamiliesDoesNotHoldUpTheClaimThatIsMadeAgain) {
  Start("hetzner");
  Make(mail, [](Json& service) { Annotate(service, kShareKey, "front"); });
  Make(web, [](Json& service) {
    Annotate(service, kShareKey, "front");
    service.At("spec").Set("ipFamilies", Json::Array({"IPv6", "IPv4"})).Set("ipFamilyPolicy", "PreferDualStack");
    service.At("spec").At("ports").Items()[0].Set("port", 8443);
  });
  ASSERT_EQ(ConditionText(web), "Ready: ");
  DeleteClaimByMistake("front.share");
  EXPECT_EQ(Settle(), "");
  EXPECT_EQ(ConditionText(web), "Ready: ");
  EXPECT_EQ(ConditionText(mail), "Ready: ");
}

TEST_F(ServiceHistory, AServiceThatIsRefusedWhileItGoesInternalKeepsNoPublicIpv6Address) {
  Start("hetzner");
  Make(web, [](Json& service) {
    service.At("spec").Set("ipFamilies", Json::Array({"IPv6", "IPv4"})).Set("ipFamilyPolicy", "PreferDualStack");
  });
  services().Edit(
      web, [](Json& service) { Annotate(service, "load-balancer.hetzner.cloud/disable-public-network", "true"); });
  run->Wait(50ms);
  services().Edit(web, [](Json& service) { Annotate(service, "claimant.dev/scoep", "Internal"); });
  EXPECT_EQ(Settle(), "");
  EXPECT_THAT(View(web).Published(), testing::ElementsAre(StartsWith("10.")));
}

TEST_F(ServiceHistory, ALostAddressRaisesTheAlertEvenIfAChangeOfFamiliesReplacesItsClaim) {
  Start("hetzner");
  Make(web, [](Json& service) {
    service.At("spec").Set("ipFamilies", Json::Array({"IPv4", "IPv6"})).Set("ipFamilyPolicy", "RequireDualStack");
  });
  const CloudResource balancer = run->checker().HolderOf(View(web).Published().at(0))->resource;
  // The claim is refused, since only a public balancer has IPv6, and so makes no new balancer.
  services().Edit(
      web, [](Json& service) { Annotate(service, "load-balancer.hetzner.cloud/disable-public-network", "true"); });
  run->Settle();
  services().Edit(web, [](Json& service) {
    service.At("spec").Set("ipFamilies", Json::Array({"IPv4"})).Set("ipFamilyPolicy", "SingleStack");
  });
  run->workload().AsAdministrator([&] { project().Remove(balancer); });
  Make(mail);  // It gets the private address that has become free.
  EXPECT_EQ(Settle(), "");
  EXPECT_EQ(ConditionText(web), "Ready: ");
  EXPECT_TRUE(cluster().address_alerts.contains(web));
}

TEST_F(ServiceHistory, AnIpv6BalancerThatIsDeletedInTheCloudRaisesTheAlert) {
  Start("openstack", [](Cluster& each) { each.has_ipv6 = true; });
  Make(web, [](Json& service) { service.At("spec").Set("ipFamilies", Json::Array({"IPv6"})); });
  const CloudResource balancer = run->checker().HolderOf(View(web).Published().at(0))->resource;
  run->workload().AsAdministrator([&] { project().Remove(balancer); });
  EXPECT_EQ(Settle(), "");
  EXPECT_TRUE(cluster().address_alerts.contains(web));
}

TEST_F(ServiceHistory, AnIpv6ServiceThatGoesInternalWithoutABalancerGetsAPrivateAddress) {
  Start("azure", [](Cluster& each) { each.has_ipv6 = true; });
  Make(web, [](Json& service) { service.At("spec").Set("ipFamilies", Json::Array({"IPv6"})); });
  ASSERT_THAT(View(web).Published(), testing::ElementsAre(StartsWith("2001:db8:")));
  const CloudResource balancer = run->checker().HeldBy(cluster(), kClaimOfWeb).at(0)->resource;
  run->deployment(0).Crash();
  run->workload().AsAdministrator([&] { project().Remove(balancer); });
  cluster().api.ForceRemove(kClaimOfWeb);
  services().Edit(
      web, [](Json& service) { Annotate(service, "service.beta.kubernetes.io/azure-load-balancer-internal", "true"); });
  EXPECT_EQ(Settle(), "");
  EXPECT_THAT(View(web).Published(), testing::ElementsAre(StartsWith("fd00:")));
}

TEST_F(ServiceHistory, AnUnpublishedAddressOfAnotherFamilyThatWasLeftUnderAShareIsReplaced) {
  Start("azure", [](Cluster& each) { each.has_ipv6 = true; });
  Json first = services().Plain(web.name);
  Annotate(first, kShareKey, "front");
  first.At("spec").Set("ipFamilies", Json::Array({"IPv6"}));
  services().Create(first);
  while (cluster().api.Find({"FloatingIPClaim", "shop", "front.share.svc.claimant.lb.claimant"}).IsNull())
    run->Wait(1ms);
  cluster().api.ForceRemove(web);
  Make(mail, [](Json& service) { Annotate(service, kShareKey, "front"); });
  EXPECT_EQ(Settle(), "");
  EXPECT_EQ(ConditionText(mail), "Ready: ");
  EXPECT_THAT(View(mail).Published(), testing::ElementsAre(StartsWith("203.0.113.")));
}

TEST_F(ServiceHistory, AnAddressThatAnIpv6BalancerFindsUnderItsNameIsReleased) {
  Start("openstack", [](Cluster& each) { each.has_ipv6 = true; });
  Make(web);
  const std::string address = View(web).Published().at(0);
  const std::string balancer = BalancerClaimOf(cluster(), View(web))["status"]["id"].Text();
  run->deployment(0).Stop();
  run->workload().AsAdministrator([&] { project().Remove(run->checker().resources().at(balancer).resource); });
  for (const Key& key : {web, kClaimOfWeb, GeneratedAddressOf(kClaimOfWeb)}) cluster().api.ForceRemove(key);
  run->deployment(0).Crash();
  Make(web, [](Json& service) { service.At("spec").Set("ipFamilies", Json::Array({"IPv6"})); });
  EXPECT_EQ(Settle(), "");
  EXPECT_EQ(run->checker().HolderOf(address), nullptr);
}

TEST_F(ServiceHistory, ARetainedBalancerOfAnotherFamilyIsRefusedAndLeftAsItIs) {
  Start("azure", [](Cluster& each) { each.has_ipv6 = true; });
  Make(web, [](Json& service) { Annotate(service, "claimant.dev/reclaim-policy", "Retain"); });
  services().DeleteAll();
  run->Settle();
  Make(web, [](Json& service) { service.At("spec").Set("ipFamilies", Json::Array({"IPv6"})); });
  EXPECT_EQ(Settle(), "");
  EXPECT_THAT(ConditionText(web), AllOf(StartsWith("InvalidSpec: spec.ipFamilies"), HasSubstr("has only IPv4")));
}

TEST_F(ServiceHistory, AnIpv6ServiceThatGetsADualStackBalancerBackIsNotReadyBehindItsIpv4Ranges) {
  Start("openstack", [](Cluster& each) { each.has_ipv6 = true; });
  Make(web, [](Json& service) {
    Annotate(service, "claimant.dev/reclaim-policy", "Retain");
    service.At("spec").Set("ipFamilies", Json::Array({"IPv4", "IPv6"}));
  });
  services().DeleteAll();
  run->Settle();
  Make(web, [](Json& service) {
    service.At("spec").Set("ipFamilies", Json::Array({"IPv6"}));
    service.At("spec").Set("loadBalancerSourceRanges", Json::Array({"198.18.7.200/32", "2001:db8:7::c8/128"}));
  });
  EXPECT_EQ(Settle(), "");
  EXPECT_THAT(ConditionText(web),
              StartsWith("InvalidSpec: spec.loadBalancerSourceRanges: cannot be enforced for IPv6"));
}

}  // namespace
}  // namespace claimant::simulation
