// A Service whose address the cloud has lost.
#include "operator/controllers/service/service_status.h"
#include "operator/controllers/sources/planning_fixture.h"

namespace claimant::sources {
namespace {

using api::Reason;
using testing::Contains;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::StartsWith;

TEST_F(Planning, AnAddressThatTheCloudHasLostIsWithdrawnAndItsSuccessorAnnounced) {
  const Source web = GivenWorkingService();
  const char* lost = "status: {formerAddress: {address: 203.0.113.7, until: '1970-01-01T00:00:00Z'}}";
  Becomes(balancer, Reason::kProvisioning);
  Patch(NameOfClaim(balancer), lost);
  Settle(web);
  EXPECT_EQ(Ingress(web), Json::Array());

  Becomes(balancer, Reason::kReady, {"203.0.113.8"});
  Patch(NameOfClaim(balancer), lost);
  Settle(web);
  EXPECT_THAT(warnings,
              ElementsAre(StartsWith("AddressChanged: The address has changed from 203.0.113.7 to 203.0.113.8")));
  EXPECT_EQ(PlanService(view, web, {}).state.value().address_changed, WallTime());
}

TEST_F(Planning, AServiceRemembersALostAddressThatItsClaimHasForgottenButItsCopyDoesNot) {
  const Source web = GivenWorkingService();
  Becomes(balancer, Reason::kReady, {"203.0.113.8"});
  Patch(NameOfClaim(balancer), "status: {formerAddress: {address: 203.0.113.7, until: '1970-01-01T00:00:00Z'}}");
  Settle(web);
  Patch(NameOfClaim(balancer), "status: {formerAddress: null}");
  Settle(web);
  EXPECT_EQ(PlanService(view, web, {}).state.value().address_changed, WallTime());

  Json copy = Yaml("{metadata: {namespace: shop, name: copy}, spec: {type: LoadBalancer}}");
  copy.At("metadata").Set("annotations", view.FindService(web)->annotations);
  EXPECT_FALSE(Service::Parse(copy).value().former_address);
}

TEST_F(Planning, ALossThatNoClaimSawIsNotedBeforeTheAddressIsReplaced) {
  const Source web = GivenWorkingService();
  Becomes(balancer, Reason::kReady, {"203.0.113.8"});
  EXPECT_THAT(Settle(web), ElementsAre("annotate", "status"));
  EXPECT_EQ(view.FindService(web)->former_address->address, "203.0.113.7");
  EXPECT_TRUE(PlanService(view, web, {}).state.value().address_changed);
}

TEST_F(Planning, AServiceThatIsRestoredWithoutItsStatusStillNoticesTheLoss) {
  const Source web = GivenWorkingService();
  Patch(web, "status: {loadBalancer: null, conditions: null}");
  Becomes(balancer, Reason::kReady, {"203.0.113.8"});
  Settle(web);
  EXPECT_THAT(warnings, Contains(StartsWith("AddressChanged: The address has changed from 203.0.113.7 to")));
  EXPECT_TRUE(PlanService(view, web, {}).state.value().address_changed);
}

TEST_F(Planning, WhatABalancerLostBeforeTheServiceHadItIsNoLossToTheService) {
  const Source web = GivenWorkingService();
  Patch(NameOfClaim(balancer), "status: {formerAddress: {address: 203.0.113.6, until: '1970-01-01T00:00:00Z'}}");
  EXPECT_THAT(Settle(web), IsEmpty());
  EXPECT_FALSE(PlanService(view, web, {}).state.value().address_changed);
}

TEST_F(Planning, AServiceThatAsksForAnotherAddressHasLostNone) {
  const Source web = GivenWorkingService();
  Patch(web, "metadata: {annotations: {claimant.dev/floating-ip-claims: front, claimant.dev/confirm-address: front}}");
  Settle(web);
  ASSERT_THAT(view.cluster().FindClaim(balancer)->floating_ip_claims, ElementsAre("front"));
  Becomes(balancer, Reason::kReady, {"203.0.113.8"});
  Settle(web);
  EXPECT_EQ(Ingress(web)[0]["ip"], "203.0.113.8");
  EXPECT_FALSE(PlanService(view, web, {}).state.value().address_changed);
}

TEST_F(Planning, AnAddressOfAnotherScopeIsNoSignOfALoss) {
  const Source web = GivenWorkingService();
  Becomes(balancer, Reason::kReady, {"192.0.2.8"});
  Patch(NameOfClaim(balancer), "status: {internalAddress: 192.0.2.8}");
  Settle(web);
  EXPECT_EQ(Ingress(web)[0]["ip"], "192.0.2.8");
  EXPECT_FALSE(PlanService(view, web, {}).state.value().address_changed);
}

TEST_F(Planning, AStatusFromBeforeAChangeOfScopeWithdrawsNoAddressOfTheOtherFamily) {
  const Source web = GivenWorkingService();
  Patch(web, "status: {loadBalancer: {ingress: [{ip: 203.0.113.7}, {ip: '2001:db8::7'}]}}");
  Patch(NameOfClaim(balancer), "spec: {scope: Internal}");
  cloud::ServiceIntent invalid;
  invalid.errors.Add("annotation", "is misspelt.");
  EXPECT_EQ(IngressFor(view, *view.FindService(web), *view.cluster().FindClaim(balancer), invalid), Ingress(web));
}

TEST_F(Planning, AServiceThatIsALoadBalancerAgainAmidItsReleaseHasLostNothing) {
  const Source web = GivenWorkingService();
  Patch(web, "{spec: {type: NodePort, loadBalancerClass: null}, status: {loadBalancer: null}}");
  Settle(web);
  Patch(web, "spec: {type: LoadBalancer, loadBalancerClass: claimant.dev/load-balancer}");
  Release(balancer);
  Settle(web);
  Becomes(balancer, Reason::kReady, {"203.0.113.8"});
  Settle(web);
  EXPECT_EQ(Ingress(web)[0]["ip"], "203.0.113.8");
  EXPECT_FALSE(PlanService(view, web, {}).state.value().address_changed);
}

TEST_F(Planning, ACopyOfAManifestDoesNotInheritTheLossOnceItHasItsOwnBalancer) {
  const Source web = GivenWorkingService(R"(metadata: {annotations: {
      claimant.dev/load-balancer-claim: mail=mail.svc.claimant,
      claimant.dev/addresses: shop/mail.svc.claimant=203.0.113.2,
      claimant.dev/former-address: "203.0.113.1 1970-01-01T00:00:00Z"}})");
  EXPECT_EQ(view.FindService(web)->noted_balancer, balancer);
  EXPECT_FALSE(PlanService(view, web, {}).state.value().address_changed);
}

}  // namespace
}  // namespace claimant::sources
