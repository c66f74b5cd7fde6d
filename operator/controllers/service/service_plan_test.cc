// A Service's life.
#include "operator/controllers/admission.h"
#include "operator/controllers/service/service_status.h"
#include "operator/controllers/sources/planning_fixture.h"

namespace claimant::sources {
namespace {

using api::Reason;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;

TEST_F(Planning, AServiceIsHeldUntilItsClaimsAreGone) {
  const Source web = GivenService();
  EXPECT_THAT(Settle(web), ElementsAre("hold", "status", "create web.svc.claimant"));
  Becomes(balancer, Reason::kProvisioning, {"203.0.113.7"});
  EXPECT_THAT(Settle(web), ElementsAre("annotate"));
  Becomes(balancer, Reason::kReady, {"203.0.113.7"});
  EXPECT_THAT(Settle(web), ElementsAre("annotate", "status"));
  EXPECT_EQ(Ingress(web), Yaml("[{ip: 203.0.113.7, ipMode: VIP}]"));
  EXPECT_THAT(awaits, IsEmpty());
  const ClaimName address = GivenOwnAddress();

  Delete(web);
  EXPECT_THAT(Settle(web), ElementsAre("status", "delete web.svc.claimant", "release web.svc.claimant"));
  Release(balancer);
  EXPECT_THAT(Settle(web), ElementsAre("delete " + address.name, "release " + address.name));
  Release(address);
  EXPECT_THAT(Settle(web), ElementsAre("let go"));
  EXPECT_THAT(view.Sources(), IsEmpty());
}

TEST_F(Planning, AChangeOfTypeReleasesTheBalancerAndLeavesNoTrace) {
  const Source web = GivenWorkingService("status: {conditions: [{type: Other}]}");
  Patch(web, "{spec: {type: NodePort, loadBalancerClass: null}, status: {loadBalancer: null}}");
  EXPECT_THAT(Settle(web), ElementsAre("annotate", "status", "delete web.svc.claimant", "release web.svc.claimant"));
  Release(balancer);
  EXPECT_THAT(Settle(web), ElementsAre("status", "annotate", "let go"));
  EXPECT_EQ(Stored(web)["status"], Yaml("conditions: [{type: Other}]"));
  EXPECT_EQ(view.FindService(web), nullptr);
}

TEST_F(Planning, OtherServicesAreNeitherKeptNorTouched) {
  for (const char* spec :
       {"spec: {loadBalancerClass: example.org/other}", "spec: {type: ClusterIP, loadBalancerClass: null}"}) {
    EXPECT_THAT(Settle(GivenService(spec)), IsEmpty()) << spec;
    EXPECT_THAT(view.Sources(), IsEmpty()) << spec;
  }
}

TEST_F(Planning, OnAzureAPublicServiceOpensTheFirewallUnlessToldNotTo) {
  GivenAccount("azure: {}");
  const Source web = GivenWorkingService();
  EXPECT_EQ(Stored(balancer)["spec"]["manageSecurityGroup"], true);
  Patch(web, "metadata: {annotations: {claimant.dev/manage-security-group: 'false'}}");
  Settle(web);
  EXPECT_EQ(Stored(balancer)["spec"]["manageSecurityGroup"], false);
}

TEST_F(Planning, IngressSaysHowTrafficArrives) {
  const Source web = GivenWorkingService("metadata: {annotations: {claimant.dev/proxy-protocol: 'true'}}");
  EXPECT_EQ(Ingress(web), Yaml("[{ip: 203.0.113.7, ipMode: Proxy}]"));
  Patch(web, "metadata: {annotations: {claimant.dev/ip-mode: VIP}}");
  Settle(web);
  EXPECT_EQ(Ingress(web), Yaml("[{ip: 203.0.113.7, ipMode: VIP}]"));
  Patch(web, "status: {loadBalancer: {ingress: [{ip: 203.0.113.7}]}}");
  EXPECT_THAT(Settle(web), IsEmpty()) << "an API server that drops ipMode is fought with";
  Patch(web, "metadata: {annotations: {loadbalancer.openstack.org/hostname: shop.example}}");
  Settle(web);
  EXPECT_EQ(Ingress(web), Yaml("[{hostname: shop.example}]"));
}

TEST_F(Planning, TroubleIsToldAndTakesNothingAway) {
  GivenAccount("openstack: {}", {Feature::kScopeChanges});
  const Source web = GivenWorkingService();
  Becomes(balancer, Reason::kCloudError, {"203.0.113.7"}, "spec.listeners[0]: set spec.manageSecurityGroup to true.");
  EXPECT_THAT(Settle(web), ElementsAre("status"));
  EXPECT_THAT(
      warnings,
      ElementsAre(R"(CloudError: spec.ports[0]: set annotation "claimant.dev/manage-security-group" to true.)"));

  Patch(web, "metadata: {annotations: {claimant.dev/scope: Internal}}");
  EXPECT_THAT(Settle(web), ElementsAre("status"));
  EXPECT_THAT(warnings, ElementsAre(HasSubstr(R"(scope (annotation "claimant.dev/scope") needs a new load balancer)")));

  Delete(account);
  EXPECT_THAT(Settle(web), ElementsAre("status"));
  EXPECT_THAT(awaits, ElementsAre(TopicOfAccount("default")));
  EXPECT_EQ(Ingress(web)[0]["ip"], "203.0.113.7");
}

TEST_F(Planning, ARestartDoesNotCallARefusedServiceReady) {
  const Source web = GivenWorkingService();
  GivenAccount("openstack: {}", {Feature::kSourceRanges});
  Patch(web, "spec: {loadBalancerSourceRanges: [10.0.0.0/8]}");
  EXPECT_THAT(Settle(web), ElementsAre("status"));
  view.SetCapabilities("default", nullptr);
  EXPECT_THAT(Settle(web), IsEmpty());
}

TEST_F(Planning, ABrokenAccountUndoesNoStockAnnotation) {
  const Source web = GivenWorkingService(R"(metadata: {annotations: {
      loadbalancer.openstack.org/keep-floatingip: 'true', loadbalancer.openstack.org/hostname: shop.example}})");
  const ClaimName address = GivenOwnAddress();
  EXPECT_THAT(Settle(web), ElementsAre("patch " + address.name));
  GivenAccount("mode: Manage");
  EXPECT_THAT(Settle(web), IsEmpty());
}

TEST_F(Planning, AMistypedPlacementIsPutRightByReplacingAClaimThatHoldsNothing) {
  const Source web = GivenService("metadata: {annotations: {loadbalancer.openstack.org/subnet-id: typo}}");
  Settle(web);
  Becomes(balancer, Reason::kProvisioning);
  Patch(web, "metadata: {annotations: {loadbalancer.openstack.org/subnet-id: nodes}}");
  EXPECT_THAT(Settle(web), ElementsAre("status")) << "it may hold something that its status does not show yet";
  Becomes(balancer, Reason::kInvalidSpec);
  EXPECT_THAT(Settle(web), Contains("delete web.svc.claimant"));
  Release(balancer);
  Settle(web);
  EXPECT_EQ(Stored(balancer)["spec"]["openstack"]["subnet"], "nodes");
}

TEST_F(Planning, AClaimThatWasEditedOrForgedIsPutBack) {
  const Source web = GivenWorkingService();
  const Json spec = Stored(balancer)["spec"];
  Patch(NameOfClaim(balancer), "{spec: {existing: {id: x, policy: Adopt}}, metadata: {ownerReferences: []}}");
  const auto& forged = *cluster.FindClaim(balancer);
  EXPECT_TRUE(controllers::ValidatorOf(forged).Authorize({forged, cluster.FindAccount("default")->spec, cluster}));
  EXPECT_THAT(Settle(web), Contains("patch web.svc.claimant"));
  EXPECT_EQ(Stored(balancer)["spec"], spec);
  EXPECT_EQ(SourceOf(*cluster.FindClaim(balancer)), web);
}

TEST_F(Planning, AUsersClaimThatNamesAServiceAsItsOwnerIsNotItsClaim) {
  Put(
      Yaml("{kind: FloatingIPClaim, spec: {}, metadata: {namespace: shop, name: mine, "
           "ownerReferences: [{kind: Service, name: web, controller: true}]}}"));
  EXPECT_THAT(Settle({"Service", "shop", "web"}), IsEmpty());
}

TEST_F(Planning, LoadBalancerIpUsesTheNamespacesClaimForThatAddress) {
  const Source web = GivenService("spec: {loadBalancerIP: 203.0.113.9}");
  Settle(web);
  const ClaimName mine{Kind::kFloatingIp, "shop", "mine"};
  Put(Yaml("{kind: FloatingIPClaim, spec: {}, metadata: {namespace: shop, name: mine}}"));
  Becomes(mine, Reason::kReady, {"203.0.113.9"});
  EXPECT_THAT(view.TopicsOf(*cluster.FindClaim(mine)), Contains(testing::AnyOfArray(awaits.begin(), awaits.end())));
  Settle(web);
  EXPECT_EQ(Stored(balancer)["spec"]["floatingIPClaimNames"], Yaml("[mine]"));

  const Source second = GivenService("spec: {loadBalancerIP: 203.0.113.9}", "second");
  EXPECT_THAT(Settle(second), ElementsAre("hold", "status"));
  EXPECT_THAT(warnings, ElementsAre(StartsWith("Conflict: ")));
  EXPECT_THAT(awaits, Contains(TopicOfClaim(balancer)));
}

TEST_F(Planning, LoadBalancerIpBorrowsAnyOtherAddressAndGivesItBack) {
  GivenAccount("openstack: {}, allow: {existing: {}}");
  const Source web = GivenWorkingService("spec: {loadBalancerIP: 203.0.113.7}");
  const ClaimName borrowed{Kind::kFloatingIp, "shop", "web.ip-203.0.113.7.svc.claimant"};
  EXPECT_EQ(Stored(borrowed)["spec"]["existing"], Yaml("{address: 203.0.113.7, policy: Borrow}"));
  for (const ClaimName& claim : {borrowed, balancer}) {
    EXPECT_THAT(controllers::Admit(Stored(claim), {}, cluster, Clouds()).errors, IsEmpty());
  }
  Patch(web, "spec: {loadBalancerIP: null}");
  EXPECT_THAT(Settle(web), ElementsAre("status", "patch web.svc.claimant", "delete " + borrowed.name));
}

TEST_F(Planning, PinningTheAddressThatItHasChangesNothing) {
  const Source web = GivenWorkingService();
  GivenOwnAddress();
  Patch(web, "spec: {loadBalancerIP: 203.0.113.7}");
  EXPECT_THAT(Settle(web), ElementsAre("status"));
  EXPECT_EQ(Ingress(web)[0]["ip"], "203.0.113.7");
}

TEST_F(Planning, WhatIsToBeKeptIsMarkedBeforeAnythingIsDeleted) {
  const Source web = GivenWorkingService();
  const ClaimName address = GivenOwnAddress();
  Patch(web,
        "metadata: {annotations: {loadbalancer.openstack.org/keep-floatingip: 'true', claimant.dev/reclaim-policy: "
        "retian}}");
  Delete(web);
  EXPECT_THAT(Settle(web), ElementsAre("patch " + address.name, "patch web.svc.claimant", "status",
                                       "delete web.svc.claimant", "release web.svc.claimant"));
  EXPECT_TRUE(Stored(address)["metadata"]["labels"].Has(api::kRetainLabel));
  EXPECT_EQ(Stored(balancer)["spec"]["reclaimPolicy"], "Retain");
}

TEST_F(Planning, DeletingTheClaimsOfAServiceThatLivesKeepsItsAddress) {
  const Source web = GivenWorkingService();
  const ClaimName address = GivenOwnAddress();
  Delete(NameOfClaim(balancer));
  EXPECT_THAT(Settle(web), Contains("keep web.svc.claimant"));
  Release(balancer);
  Delete(NameOfClaim(address));
  EXPECT_THAT(Settle(web), ElementsAre("keep " + address.name, "create web.svc.claimant"));
  Becomes(balancer, Reason::kAccountNotReady);
  Settle(web);
  EXPECT_EQ(Ingress(web)[0]["ip"], "203.0.113.7");
}

TEST_F(Planning, AnAddressWhoseClaimIsDeletedIsKeptUntilItsReplacementExists) {
  GivenAccount("openstack: {}, allow: {existing: {}}");
  const Source web = GivenWorkingService();
  const ClaimName address = GivenOwnAddress();
  Patch(NameOfClaim(address),
        Yaml(fmt::format(
            "metadata: {{ownerReferences: [{{kind: LoadBalancerClaim, name: {}, uid: {}, controller: true}}]}}",
            balancer.name, Stored(balancer)["metadata"]["uid"].Dump())));
  Patch(web, "spec: {loadBalancerIP: 203.0.113.99}");
  Settle(web);
  ASSERT_TRUE(Stored(balancer)["spec"].Has("floatingIPClaimNames"));
  Delete(NameOfClaim(address));
  EXPECT_THAT(Settle(web), Contains("keep " + address.name));
}

TEST_F(Planning, APinnedAddressIsNotTakenForABorrowedOneWhenTheClaimsAreLost) {
  const Source web = GivenWorkingService();
  const ClaimName address = GivenOwnAddress();
  Patch(web, "spec: {loadBalancerIP: 203.0.113.7}");
  Settle(web);
  const Json spec = Stored(balancer)["spec"];
  for (const ClaimName& claim : {balancer, address}) {
    Delete(NameOfClaim(claim));
    Release(claim);
  }
  Settle(web);
  EXPECT_EQ(Stored(balancer)["spec"], spec);
}

TEST_F(Planning, ANamespaceThatGoesReleasesClaimsThatItDeletesBeforeTheService) {
  const Source web = GivenWorkingService();
  cluster.SetNamespace("shop", StringMap(), true);
  Delete(NameOfClaim(balancer));
  EXPECT_THAT(Settle(web), Contains("release web.svc.claimant"));
}

TEST_F(Planning, AServiceDeletedJustAfterItsClaimGetsThatBackToReleaseTheBalancer) {
  const Source web = GivenWorkingService();
  Delete(NameOfClaim(balancer));
  Release(balancer);
  Delete(web);
  EXPECT_THAT(Settle(web), ElementsAre("create web.svc.claimant"));
  EXPECT_TRUE(cluster.FindClaim(balancer)->HasLostItsStatus()) << "so it does not trust the first listing";
  Becomes(balancer, Reason::kReady, {"203.0.113.7"});
  EXPECT_THAT(Settle(web), Contains("release web.svc.claimant"));
  Release(balancer);
  EXPECT_THAT(Settle(web), ElementsAre("let go"));
}

TEST_F(Planning, AServiceStuckInDeletionIsNotReadyAndGivesTheWayOut) {
  const Source web = GivenWorkingService();
  Delete(web);
  Settle(web);
  Becomes(balancer, Reason::kCloudError, {"203.0.113.7"}, "It is locked.");
  Settle(web);
  const Json& condition = view.FindService(web)->Condition(kReadyCondition);
  EXPECT_EQ(condition["status"], "False");
  EXPECT_THAT(
      condition["message"].Text(),
      testing::EndsWith("kubectl -n shop annotate loadbalancerclaim web.svc.claimant claimant.dev/abandon=true"));
}

TEST_F(Planning, AnAddressIsPublishedWhileNothingAnswersButNotWhileItIsExposed) {
  const Source web = GivenService();
  Settle(web);
  Becomes(balancer, Reason::kExposed, {"203.0.113.7"});
  Settle(web);
  EXPECT_EQ(Ingress(web), Json());
  Becomes(balancer, Reason::kNoMembers, {"203.0.113.7"});
  Settle(web);
  const ServiceState state = PlanService(view, web, {}).state.value();
  EXPECT_EQ(state.reason, Reason::kNoMembers);
  EXPECT_TRUE(state.has_address);
}

TEST_F(Planning, AnInternalAddressThatWouldBreakChecksIsPublishedAsAProxy) {
  GivenAccount("hetzner: {}", {Feature::kInternalVipMode});
  const Source web = GivenWorkingService();
  EXPECT_EQ(Ingress(web)[0]["ipMode"], "VIP");
  Patch(NameOfClaim(balancer), "status: {internalAddress: 203.0.113.7}");
  Settle(web);
  EXPECT_EQ(Ingress(web)[0]["ipMode"], "Proxy");
}

TEST_F(Planning, MembersFollowReadyEndpointsEvenWhileTheServiceIsRefused) {
  const auto given_endpoints = [&](std::string_view endpoints) {
    Put(
        Yaml(fmt::format("{{kind: EndpointSlice, endpoints: [{}], metadata: {{namespace: shop, name: web-1, labels: "
                         "{{kubernetes.io/service-name: web}}}}}}",
                         endpoints)));
  };
  GivenAccount("openstack: {}", {Feature::kTrustedHealthChecks});
  const std::string draining = "{nodeName: c, conditions: {ready: false, serving: true}}";
  given_endpoints(
      "{nodeName: b}, {nodeName: a, conditions: {ready: true}}, {nodeName: d, conditions: {ready: false}}, " +
      draining);
  const Source web = GivenWorkingService("spec: {externalTrafficPolicy: Local, healthCheckNodePort: 31000}");
  EXPECT_EQ(Stored(balancer)["spec"]["members"]["nodeNames"], Yaml("[a, b]"));
  EXPECT_THAT(awaits, ElementsAre(TopicOfEndpoints("shop", "web")));

  Patch(web, "metadata: {annotations: {loadbalancer.openstack.org/lb-method: RANDOM}}");
  given_endpoints(draining);
  Settle(web);
  EXPECT_EQ(Stored(balancer)["spec"]["members"]["nodeNames"], Yaml("[c]"));
  EXPECT_THAT(warnings, ElementsAre(StartsWith("InvalidSpec")));
}

TEST_F(Planning, OnHetznerPublicTargetsKeepTheAddressOffTheNodes) {
  GivenAccount("hetzner: {}");
  const Source web =
      GivenWorkingService("metadata: {annotations: {load-balancer.hetzner.cloud/use-private-ip: 'false'}}");
  EXPECT_EQ(Ingress(web), Yaml("[{ip: 203.0.113.7, ipMode: Proxy}]"));
}

TEST_F(Planning, OnHetznerMembersFollowEndpointsOnceTheSmallestBalancerCannotTakeEveryNode) {
  GivenAccount("hetzner: {}");
  for (int i = 0; i < 25; ++i) GivenNode(fmt::format("node-{}", i), "");
  const Source web = GivenWorkingService("spec: {externalTrafficPolicy: Local, healthCheckNodePort: 31000}");
  EXPECT_FALSE(Stored(balancer)["spec"]["members"].Has("nodeNames"));
  EXPECT_THAT(awaits, ElementsAre(TopicOfNodes()));
  GivenNode("node-25", "");
  Settle(web);
  EXPECT_TRUE(Stored(balancer)["spec"]["members"].Has("nodeNames"));
}

TEST_F(Planning, AChangeOfScopeIsFollowedAndTheOldAddressIsWithdrawnAndKept) {
  const Source web = GivenWorkingService();
  const ClaimName address = GivenOwnAddress();
  Patch(web, "{spec: {loadBalancerIP: 203.0.113.7}, metadata: {annotations: {claimant.dev/scope: Internal}}}");
  Settle(web);
  const Json spec = Stored(balancer)["spec"];
  EXPECT_EQ(spec["scope"], "Internal");
  Becomes(balancer, Reason::kCloudError, {"10.0.0.5"});
  Settle(web);
  EXPECT_EQ(Ingress(web), Json::Array());
  Becomes(balancer, Reason::kReady, {"10.0.0.5"});
  Settle(web);
  EXPECT_EQ(Ingress(web)[0]["ip"], "10.0.0.5");
  EXPECT_EQ(Stored(balancer)["spec"], spec) << "the pinned public address is taken for an internal one";

  Json owners = Stored(address)["metadata"]["ownerReferences"];
  owners.Items()[0].Set("uid", Stored(balancer)["metadata"]["uid"]);
  Patch(NameOfClaim(address), PatchClaim::Of(address, {"metadata", "ownerReferences"}, owners).patch);
  Delete(NameOfClaim(address));
  EXPECT_THAT(Settle(web), Contains("keep " + address.name));
}

TEST_F(Planning, AChangeOfScopeWaitsWhileAnotherPartOfTheEditIsRefused) {
  const Source web = GivenWorkingService();
  Patch(web, "metadata: {annotations: {claimant.dev/scope: Internal, loadbalancer.openstack.org/subnet-id: other}}");
  EXPECT_THAT(Settle(web), ElementsAre("status"));
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("subnet-id")));
}

TEST_F(Planning, AChangeOfScopeFromBeforeTheUpgradeIsFollowedOnlyOnceItIsMadeAgain) {
  const Source web = GivenWorkingService();
  Patch(NameOfClaim(balancer), "metadata: {annotations: null}");
  const char* edit = "metadata: {annotations: {claimant.dev/scope: Internal}}";
  Patch(web, edit);
  EXPECT_THAT(Settle(web), ElementsAre("status"));
  EXPECT_THAT(warnings, ElementsAre(StartsWith(R"(Unconfirmed: annotation "claimant.dev/scope")")));
  Patch(web, "metadata: {annotations: {claimant.dev/scope: null}}");
  Settle(web);
  Patch(web, edit);
  Settle(web);
  EXPECT_EQ(Stored(balancer)["spec"]["scope"], "Internal");
}

TEST_F(Planning, IngressHasWhatTheTablesAskToPublish) {
  GivenAccount("openstack: {}", {Feature::kInternalVipMode});
  const Source web = GivenWorkingService();
  Becomes(balancer, Reason::kReady, {"203.0.113.7", "2001:db8::7"});
  Patch(NameOfClaim(balancer), "status: {internalAddress: 10.0.0.5}");
  const auto ingress = [&](const cloud::Publication& publish) {
    return IngressFor(view, *view.FindService(web), *cluster.FindClaim(balancer), {.publish = publish});
  };
  EXPECT_EQ(ingress({.private_address = true, .additional_addresses = {Must(IpAddress::Parse("198.51.100.1"))}}),
            Yaml("[{ip: 203.0.113.7, ipMode: VIP}, {ip: '2001:db8::7', ipMode: VIP}, {ip: 10.0.0.5, ipMode: Proxy}, "
                 "{ip: 198.51.100.1, ipMode: VIP}]"));
  EXPECT_EQ(ingress({.hostname_suffix = "nip.io"})[0]["ip"], "203.0.113.7");

  Patch(web, "metadata: {annotations: {claimant.dev/proxy-protocol: 'true'}}");
  Settle(web);
  EXPECT_EQ(ingress({.hostname_suffix = "nip.io"}), Yaml("[{hostname: 203.0.113.7.nip.io}]"));
  EXPECT_EQ(ingress({.hostname = "shop.example", .hostname_suffix = "nip.io"}), Yaml("[{hostname: shop.example}]"));
  Patch(web, "metadata: {annotations: {claimant.dev/proxy-protocol: null, claimant.dev/protocol: HTTP}}");
  Settle(web);
  EXPECT_EQ(Ingress(web)[0]["ipMode"], "Proxy");
}

TEST_F(Planning, APublicServiceBecomesInternalOnlyOnceThatIsConfirmed) {
  const Source web =
      GivenWorkingService("metadata: {annotations: {loadbalancer.openstack.org/floating-network-id: public}}");
  GivenAccount("openstack: {}", {Feature::kExternalBalancers});
  EXPECT_THAT(Settle(web), ElementsAre("status"));
  EXPECT_THAT(warnings,
              ElementsAre(testing::AllOf(
                  StartsWith("Unconfirmed"),
                  testing::EndsWith("kubectl -n shop annotate service web claimant.dev/confirm-scope=Internal"))));
  EXPECT_EQ(Ingress(web)[0]["ip"], "203.0.113.7");

  Patch(web, "metadata: {annotations: {claimant.dev/confirm-scope: Internal}}");
  EXPECT_THAT(Settle(web), ElementsAre("status", "patch web.svc.claimant"));
  EXPECT_EQ(Stored(balancer)["spec"]["scope"], "Internal");
  EXPECT_THAT(warnings, IsEmpty());
}

}  // namespace
}  // namespace claimant::sources
