// Several Services on one balancer.
#include "operator/controllers/service/sharing_fixture.h"

namespace claimant::sources {
namespace {

using api::Reason;
using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::SizeIs;
using testing::StartsWith;

TEST_F(Sharing, ServicesWithOneValueGetOneValidClaimAndOneAddress) {
  GivenSharer("web", 80);
  GivenSharer("mail", 25);
  EXPECT_THAT(Settle(mail), ElementsAre("hold", "status", "create " + shared.name));
  EXPECT_THAT(Listeners(shared), ElementsAre("25>30025", "80>30080"));
  EXPECT_THAT(controllers::Admit(Stored(shared), {}, cluster, Clouds()).errors, IsEmpty());
  EXPECT_THAT(Stored(shared)["metadata"]["ownerReferences"].Items(), SizeIs(2));
  Build(shared);
  EXPECT_EQ(State(web), ready);
  EXPECT_EQ(State(mail), ready);
  EXPECT_THAT(view.ServiceBalancersIn("shop"), SizeIs(1));
}

TEST_F(Sharing, AnotherValueNamespaceOrANamesakeOfTheValueGetsItsOwnBalancer) {
  GivenTwoSharers();
  const Json before = Stored(shared);
  cluster.SetNamespace("rival", StringMap());
  GivenService("metadata: {namespace: rival, annotations: {claimant.dev/share: public}}", "thief");
  GivenSharer("other", 22, "private");
  GivenSharer("public", 23, "");
  SettleAll();
  EXPECT_EQ(Stored(shared), before);
  EXPECT_THAT(view.ServiceBalancersIn("shop"), SizeIs(3));
  EXPECT_THAT(view.ServiceBalancersIn("rival"), SizeIs(1));
}

TEST_F(Sharing, ANewcomerThatClashesIsRefusedByNameAndChangesNothing) {
  GivenAccount("openstack: {}", {Feature::kTrustedHealthChecks});
  GivenSharer("web", 80, "public", "spec: {loadBalancerSourceRanges: [198.51.100.0/24]}");
  Build(shared);
  const Json before = Stored(shared);
  const StringMap clashes{
      {"spec: {ports: [{port: 80, nodePort: 30081}]}", "spec.ports[0].port: Service \"web\" already has port TCP/80"},
      {"spec: {loadBalancerSourceRanges: null}", "spec.loadBalancerSourceRanges: differs"},
      {"spec: {loadBalancerSourceRanges: [198.51.0.0/16]}", "spec.loadBalancerSourceRanges: differs"},
      {"spec: {sessionAffinity: ClientIP}", "spec.sessionAffinity: differs"},
      {"spec: {externalTrafficPolicy: Local, healthCheckNodePort: 31000}", "spec.externalTrafficPolicy"},
      {"metadata: {annotations: {claimant.dev/scope: Internal}}", "claimant.dev/scope"},
      {"metadata: {annotations: {claimant.dev/node-selector: a=b}}", "claimant.dev/node-selector"},
      {"metadata: {annotations: {loadbalancer.openstack.org/subnet-id: other}}",
       "loadbalancer.openstack.org/subnet-id"}};
  for (const auto& [clash, cause] : clashes) {
    GivenSharer("mail", 25, "public", "spec: {loadBalancerSourceRanges: [198.51.100.0/24]}");
    Patch(mail, Yaml(clash));
    SettleAll();
    EXPECT_THAT(State(mail), AllOf(StartsWith("Conflict at none"), HasSubstr(cause), HasSubstr("\"web\""))) << clash;
    EXPECT_EQ(State(web), ready);
    Delete(mail);
    EXPECT_THAT(SettleAll(), ElementsAre("mail: let go"));
    EXPECT_EQ(Stored(shared), before) << clash;
  }
}

TEST_F(Sharing, OfTwoThatArriveTogetherTheOlderWinsWhicheverIsReconciledFirst) {
  GivenSharer("web", 80);
  GivenSharer("mail", 25, "public", "spec: {ports: [{port: 80, nodePort: 30025}]}");
  EXPECT_THAT(Settle(mail), ElementsAre("hold", "status"));
  Build(shared);
  EXPECT_THAT(Listeners(shared), ElementsAre("80>30080"));
}

TEST_F(Sharing, ABadEditTakesNothingFromAnySharerAndHoldsUpNoOther) {
  GivenTwoSharers();
  const Json before = Stored(shared), good = Stored(web);
  for (const char* edit :
       {"spec: {ports: [{port: 25, nodePort: 30081}]}", "spec: {loadBalancerSourceRanges: [10.0.0.0/8]}",
        "metadata: {annotations: {claimant.dev/scope: Internal}}", "metadata: {annotations: {claimant.dev/typo: x}}",
        "metadata: {annotations: {claimant.dev/share: Not Valid}}",
        "metadata: {annotations: {claimant.dev/share: null}}", "metadata: {annotations: {claimant.dev/share: other}}",
        "metadata: {annotations: {claimant.dev/account: x}}"}) {
    Must(server.Update(KeyOf(web), [&](Json& object) {
      object.Set("spec", good["spec"]).At("metadata").Set("annotations", good["metadata"]["annotations"]);
    }));
    SettleAll();
    Patch(web, edit);
    EXPECT_THAT(SettleAll(), ElementsAre("web: status")) << edit;
    EXPECT_THAT(State(web), AllOf(Not(StartsWith("Ready")), HasSubstr("at 203.0.113.7"))) << edit;
    EXPECT_EQ(Stored(shared), before) << edit;
  }
  Patch(mail, "spec: {ports: [{port: 587, nodePort: 30587}]}");
  SettleAll();
  EXPECT_THAT(Listeners(shared), ElementsAre("587>30587", "80>30080"));
}

TEST_F(Sharing, ASettingOrTheValueChangesOnceAllSharersAgree) {
  GivenTwoSharers();
  const char* edit =
      "{spec: {loadBalancerSourceRanges: [10.0.0.0/8]}, metadata: {annotations: {claimant.dev/share: x}}}";
  Patch(web, edit);
  SettleAll();
  Patch(mail, edit);
  Build(shared);
  EXPECT_EQ(Stored(shared)["spec"]["sourceRanges"], Yaml("[10.0.0.0/8]"));
  GivenSharer("ssh", 22, "x", "spec: {loadBalancerSourceRanges: [10.0.0.0/8]}");
  Build(shared);
  for (const Source& service : {web, mail, ServiceNamed("shop", "ssh")}) EXPECT_EQ(State(service), ready);
}

TEST_F(Sharing, WithThePolicyLocalEachListenerAsksAboutItsOwnPods) {
  GivenSharer("web", 80, "public", "spec: {externalTrafficPolicy: Local, healthCheckNodePort: 31080}");
  GivenSharer("mail", 25, "public", "spec: {externalTrafficPolicy: Local, healthCheckNodePort: 31025}");
  Build(shared);
  EXPECT_EQ(Stored(shared)["spec"]["listeners"][0]["healthCheck"]["port"], 31025);
  EXPECT_EQ(Stored(shared)["spec"]["listeners"][1]["healthCheck"]["port"], 31080);
}

TEST_F(Sharing, ANewcomerIsPublishedOnceItsListenerExistsAndTheOthersStayReady) {
  GivenTwoSharers();
  const Source ssh = GivenSharer("ssh", 22);
  SettleAll();
  EXPECT_THAT(State(ssh), StartsWith("Provisioning at none"));
  EXPECT_EQ(State(web), ready);
  Becomes(shared, Reason::kCloudError, {"203.0.113.7"}, "spec.listeners[1]: no. spec.listeners[2].port: no.");
  SettleAll();
  EXPECT_THAT(State(ssh), HasSubstr("spec.ports[0]: no. Service web[TCP/80].port: no."));
}

TEST_F(Sharing, DeletingTheFirstDisturbsNoOtherAndTheLastReleasesTheAddress) {
  GivenSharer("web", 80, "");
  Build(balancer);
  const ClaimName address = GivenOwnAddress();
  Annotate(web, kShareAnnotation, "public");
  GivenSharer("mail", 25);
  Build(balancer);
  EXPECT_EQ(State(mail), ready);

  const Json before = Stored(mail);
  Delete(web);
  SettleAll();
  EXPECT_THAT(Listeners(balancer), ElementsAre("25>30025"));
  EXPECT_NE(Stored(web), Json()) << "its node port is free while a listener still leads there";
  Build(balancer);
  EXPECT_EQ(Stored(web), Json());
  EXPECT_EQ(Stored(mail), before);

  // The claims still have the first Service's name, and outlive it.
  Lose(balancer);
  Delete(NameOfClaim(address));
  EXPECT_THAT(Settle(web), IsEmpty());
  EXPECT_THAT(Settle(mail), AllOf(Contains("keep " + address.name), Contains("create web.svc.claimant")));
  Release(address);
  Build(balancer);
  GivenOwnAddress();

  Delete(mail);
  EXPECT_THAT(SettleAll(), Contains("mail: release web.svc.claimant"));
  Release(balancer);
  EXPECT_THAT(SettleAll(), Contains("mail: release " + address.name));
  Release(address);
  SettleAll();
  EXPECT_THAT(view.Sources(), IsEmpty());
}

TEST_F(Sharing, AServiceThatLeavesAnEmptyClaimForAWorkingBalancerDoesNotComeBack) {
  GivenSharer("mail", 25, "");
  Build(own_of_mail);
  GivenSharer("web", 80);
  GivenSharer("api", 81);
  SettleAll();
  Becomes(shared, Reason::kLimitReached);
  Annotate(mail, kShareAnnotation, "public");
  Settle(web);
  EXPECT_THAT(Listeners(shared), ElementsAre("81>30081"));
  EXPECT_THAT(Listeners(own_of_mail), ElementsAre("25>30025", "80>30080"));
}

TEST_F(Sharing, SharersThatGoTogetherReleaseTheBalancerOnce) {
  GivenTwoSharers();
  Delete(web);
  Delete(mail);
  EXPECT_THAT(SettleAll(), Contains("web: release " + shared.name));
  Release(shared);
  SettleAll();
  EXPECT_THAT(view.Sources(), IsEmpty());
}

TEST_F(Sharing, ASharerThatVanishesWithoutItsFinalizerLosesItsListeners) {
  GivenTwoSharers();
  Remove(mail);
  Build(shared);
  EXPECT_THAT(Listeners(shared), ElementsAre("80>30080"));
}

TEST_F(Sharing, TheLastSharerKeepsItsAddressWithoutTheAnnotationAndTheValueIsFreeAgain) {
  GivenSharer("web", 80);
  Build(shared);
  Annotate(web, kShareAnnotation, nullptr);
  SettleAll();
  Lose(shared);
  GivenSharer("mail", 25);
  Build({Kind::kLoadBalancer, "shop", "public.share.2.svc.claimant"}, "203.0.113.8");
  Build(shared);
  EXPECT_EQ(State(web), ready);
  EXPECT_THAT(Listeners(shared), ElementsAre("80>30080"));
  EXPECT_THAT(State(mail), StartsWith("Ready at 203.0.113.8"));
}

TEST_F(Sharing, ANewServiceWithTheFirstSharersNameGetsItsOwnBalancer) {
  GivenSharer("web", 80, "");
  Build(balancer);
  Annotate(web, kShareAnnotation, "public");
  GivenSharer("mail", 25);
  Build(balancer);
  Delete(web);
  Build(balancer);
  GivenSharer("web", 80, "");
  Build({Kind::kLoadBalancer, "shop", "web.2.svc.claimant"}, "203.0.113.8");
  EXPECT_THAT(Listeners(balancer), ElementsAre("25>30025"));
  EXPECT_THAT(State(web), StartsWith("Ready at 203.0.113.8"));
}

TEST_F(Sharing, AServiceThatWouldHaveToGiveUpItsAddressIsRefusedWithTheWayOut) {
  GivenSharer("web", 80, "");
  GivenSharer("mail", 25, "");
  Build(balancer);
  Build(own_of_mail, "203.0.113.8");
  for (const Source& service : {web, mail}) Annotate(service, kShareAnnotation, "public");
  SettleAll();
  EXPECT_EQ(State(web), ready);
  EXPECT_THAT(State(mail), AllOf(StartsWith("Conflict at 203.0.113.8: annotation \"claimant.dev/share\""),
                                 HasSubstr("delete this Service and create it again")));
  EXPECT_THAT(Listeners(own_of_mail), ElementsAre("25>30025"));
}

TEST_F(Sharing, AServiceThatIsOverTheLimitCanStillJoin) {
  GivenSharer("web", 80);
  GivenSharer("mail", 25, "");
  Build(shared);
  Becomes(own_of_mail, Reason::kLimitReached);
  Annotate(mail, kShareAnnotation, "public");
  EXPECT_THAT(SettleAll(), Contains("mail: delete mail.svc.claimant"));
  Release(own_of_mail);
  Build(shared);
  EXPECT_EQ(State(mail), ready);
}

TEST_F(Sharing, ALostClaimComesBackWholeOrWaitsForARefusedSharer) {
  GivenTwoSharers();
  const Json spec = Stored(shared)["spec"];
  Annotate(mail, "claimant.dev/typo", "x");
  Delete(NameOfClaim(shared));
  EXPECT_THAT(SettleAll(), Contains("mail: keep " + shared.name));
  Release(shared);
  SettleAll();
  EXPECT_EQ(Stored(shared), Json());
  EXPECT_THAT(State(web), AllOf(StartsWith("Conflict at 203.0.113.7"), HasSubstr("\"mail\"")));
  Annotate(mail, "claimant.dev/typo", nullptr);
  EXPECT_THAT(Settle(web), Contains("create " + shared.name));
  EXPECT_EQ(Stored(shared)["spec"], spec);
}

TEST_F(Sharing, ARestoreWithoutStatusOrClaimsAsksForTheSameClaim) {
  GivenSharer("web", 80, "");
  Build(balancer);
  Annotate(web, kShareAnnotation, "public");
  GivenSharer("mail", 25);
  Build(balancer);
  const Json spec = Stored(balancer)["spec"];
  Lose(balancer);
  server.Restore({api::kServiceKind});
  EXPECT_THAT(Settle(mail), Contains("create web.svc.claimant"));
  EXPECT_EQ(Stored(balancer)["spec"], spec);
}

TEST_F(Sharing, TheAddressIsRetainedWhileAnySharerAsksForThat) {
  GivenSharer("web", 80, "");
  Build(balancer);
  const ClaimName address = GivenOwnAddress();
  Annotate(web, kShareAnnotation, "public");
  GivenSharer("mail", 25, "public", "metadata: {annotations: {loadbalancer.openstack.org/keep-floatingip: 'true'}}");
  Build(balancer);
  EXPECT_TRUE(Stored(address)["metadata"]["labels"].Has(api::kRetainLabel));
}

TEST_F(Sharing, TheAddressIsRetainedIfTheSharerThatAsksForThatGoesTogetherWithTheLast) {
  GivenSharer("web", 80, "");
  Build(balancer);
  const ClaimName address = GivenOwnAddress();
  Annotate(web, kShareAnnotation, "public");
  GivenSharer("mail", 25, "public", "metadata: {annotations: {loadbalancer.openstack.org/keep-floatingip: 'true'}}");
  Build(balancer);
  Delete(mail);
  Delete(web);
  EXPECT_THAT(SettleAll(), Contains("web: release " + balancer.name));
  Release(balancer);
  EXPECT_THAT(SettleAll(), Contains("web: release " + address.name));
  EXPECT_TRUE(Stored(address)["metadata"]["labels"].Has(api::kRetainLabel));
}

TEST_F(Sharing, ANewcomerJoinsWhereTheBalancerIsAfterTheAccountsDefaultHasChanged) {
  GivenAccount("hetzner: {}, services: {defaultAnnotations: {load-balancer.hetzner.cloud/location: fsn1}}");
  GivenSharer("web", 80);
  Build(shared);
  GivenAccount("hetzner: {}, services: {defaultAnnotations: {load-balancer.hetzner.cloud/location: hel1}}");
  GivenSharer("mail", 25);
  Build(shared);
  EXPECT_EQ(State(mail), ready);
  EXPECT_EQ(Stored(shared)["spec"]["hetzner"]["location"], "fsn1");
}

TEST_F(Sharing, ARestoredServiceThatIsDeletedAtOnceTakesTheClaimThatBorrowsItsAddressAlong) {
  GivenAccount("openstack: {}, allow: {existing: {}}");
  GivenSharer("web", 80, "", "spec: {loadBalancerIP: 203.0.113.7}");
  Build(balancer);
  const ClaimName borrowed{Kind::kFloatingIp, "shop", "web.ip-203.0.113.7.svc.claimant"};
  for (const ClaimName& claim : {balancer, borrowed})
    Patch(NameOfClaim(claim), Yaml("metadata: {ownerReferences: null}"));
  Annotate(NameOfClaim(balancer), kSharersAnnotation, R"({"web": {"uid": "earlier", "ports": ["TCP/80"]}})");
  Delete(web);
  SettleAll();
  EXPECT_EQ(Stored(borrowed)["metadata"]["ownerReferences"][0]["name"], "web");
}

TEST_F(Sharing, AValueThatAnOlderServiceBroughtThroughItsTakeOverRefusesNoSharer) {
  GivenSharer("web", 80, "");
  Build(balancer, "203.0.113.8");
  GivenSharer("mail", 25);
  Build(shared);
  Sharers sharers = view.SharersOf(balancer);
  sharers.by_name.at("web").share = "public";
  Annotate(NameOfClaim(balancer), kSharersAnnotation, sharers.ToAnnotation());
  Annotate(web, kShareAnnotation, "public");
  SettleAll();
  EXPECT_EQ(State(mail), ready);
  EXPECT_THAT(State(web), StartsWith("Conflict at 203.0.113.8"));
}

TEST_F(Sharing, ABorrowedAddressOutlivesTheSharerThatCameFirst) {
  GivenAccount("openstack: {}, allow: {existing: {}}");
  GivenSharer("mail", 25, "public", "spec: {loadBalancerIP: 203.0.113.7}");
  GivenSharer("web", 80, "public", "spec: {loadBalancerIP: 203.0.113.7}");
  Build(shared);
  const ClaimName borrowed{Kind::kFloatingIp, "shop", "public.share.ip-203.0.113.7.svc.claimant"};
  EXPECT_THAT(controllers::Admit(Stored(borrowed), {}, cluster, Clouds()).errors, IsEmpty());
  Delete(mail);
  Build(shared);
  EXPECT_EQ(Stored(borrowed)["metadata"]["ownerReferences"][0]["name"], "web");
  EXPECT_EQ(State(web), ready);
}

TEST_F(Sharing, AChangeThatAllAskForNamesTheServiceThatHoldsItUp) {
  GivenTwoSharers();
  const Source news = GivenSharer("news", 119);
  Build(shared);
  Patch(news, "spec: {ports: [{name: app, port: 80, protocol: TCP, nodePort: 30119}]}");
  for (const Source& each : {web, mail, news}) Annotate(each, "claimant.dev/reclaim-policy", "Retain");
  SettleAll();
  EXPECT_THAT(State(news), HasSubstr(R"(Service "web" already has port TCP/80)"));
  EXPECT_THAT(State(mail), HasSubstr(R"(waits for Service "news")"));

  Patch(news, "spec: {ports: [{name: app, port: 119, protocol: TCP, nodePort: 30119}]}");
  SettleAll();
  EXPECT_EQ(Stored(shared)["spec"]["reclaimPolicy"], "Retain");
}

}  // namespace
}  // namespace claimant::sources
