// Which deletions release a resource, and which only let its claim go.
#include "operator/controllers/testing.h"

namespace claimant::lifecycle {
namespace {

using api::Deletion;
using testing::ElementsAre;
using testing::HasSubstr;

class Deleting : public PlanningTest {
 protected:
  // A balancer that a user claimed, with its generated address.
  Deleting() {
    GivenClaim(web.kind, web.name, "{listeners: [{port: 80}], members: {addresses: [192.0.2.1]}}");
    GivenClaim(kIp, address.name, "reclaimPolicy: Delete");
    Change(address, [](api::Claim& claim) {
      claim.meta.controller = api::Metadata::Controller{"LoadBalancerClaim", "web", "web"};
    });
    Resync({ResourceOf("lb", Ours(web), LoadBalancer{.attachment_point = "vip"}),
            ResourceOf("one", Ours(address), FloatingIp{Must(IpAddress::Parse("203.0.113.7")), "vip"})});
    EXPECT_EQ(Next(web), "Ready");
    EXPECT_EQ(Next(address), "Ready");
  }

  ClaimName GivenClaimOfService() {
    ClaimName generated =
        GivenClaim(web.kind, "shop.svc.claimant", "{listeners: [{port: 80}], members: {addresses: []}}");
    Change(generated, [](api::Claim& claim) {
      claim.meta.controller = api::Metadata::Controller{"Service", "shop", "uid"};
      claim.status.readiness = api::Readiness::Of(api::Reason::kReady, "");
    });
    return generated;
  }

  const ClaimName web{Kind::kLoadBalancer, "default", "web"};
  const ClaimName address = api::GeneratedAddressOf(web);
};

TEST_F(Deleting, NothingIsReleasedUntilItIsKnownThatTheDeletionWasMeant) {
  Delete(web, Deletion::kUndecided);
  EXPECT_EQ(Next(web), "decide deletion");
  Delete(web, Deletion::kRelease);
  EXPECT_EQ(Next(web), "delete lb");
}

TEST_F(Deleting, AClaimOfAServiceWaitsForTheServicesDecision) {
  const ClaimName generated = GivenClaimOfService();
  cache.Saw(ResourceOf("shop", Ours(generated), LoadBalancer{}), now);
  Delete(generated, Deletion::kUndecided);
  EXPECT_EQ(Next(generated), "Ready");
}

TEST_F(Deleting, AClaimOfAServiceGoesWithItsCrdIfThereIsNoAccountToDecideUnder) {
  const ClaimName generated = GivenClaimOfService();
  cluster.EraseAccount("default");
  Delete(generated, Deletion::kUndecided);
  EXPECT_EQ(Next(generated), "let go with its CRD");
}

TEST_F(Deleting, AClaimThatIsKeptGoesWithoutItsAccountAndTouchesNothing) {
  cluster.EraseAccount("default");
  Delete(web, Deletion::kKeep);
  EXPECT_EQ(Next(web), "let go");
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("203.0.113.7 stays in the cloud")));
}

TEST_F(Deleting, ANewLeaderReadsWhatAKeptClaimHasSoThatTheNextDoesNotMakeItAgain) {
  const ClaimName ip = GivenClaim(kIp, "ip");
  Change(ip, [](api::Claim& claim) { claim.status.id = "unlisted"; });
  Delete(ip, Deletion::kKeep);
  states.Forget(ip);
  states.Follow(*cluster.FindClaim(ip), now);
  EXPECT_EQ(Next(ip), "read unlisted");
  now += kLandingTime;
  EXPECT_EQ(Next(ip), "let go") << "a cloud that is away must not hold it for ever";
}

TEST_F(Deleting, AClaimThatIsKeptWaitsForItsCreateEvenBeforeTheCloudHasBeenRead) {
  const ClaimName ip = GivenClaim(kIp, "ip");
  ASSERT_EQ(Next(ip), "create");
  End(ip, cloud::Outcome::Failed({ErrorKind::kUnknownOutcome, "no reply."}));
  Delete(ip, Deletion::kKeep);
  EXPECT_EQ(Next(ip), "CloudError");
  discovery = {};
  EXPECT_EQ(Next(ip), "CloudError");
  EXPECT_TRUE(plan.status.pending_create);
}

TEST_F(Deleting, AClaimThatIsKeptGivesItsCreateTimeToLandEvenWithoutItsAccount) {
  const ClaimName ip = GivenClaim(kIp, "ip");
  ASSERT_EQ(Next(ip), "create");
  End(ip, cloud::Outcome::Failed({ErrorKind::kUnknownOutcome, "no reply."}));
  Delete(ip, Deletion::kKeep);
  cluster.EraseAccount("default");
  EXPECT_EQ(Next(ip), "Provisioning");
  EXPECT_EQ(plan.revisit, now + kLandingTime);
  now += kLandingTime;
  EXPECT_EQ(Next(ip), "let go");
}

TEST_F(Deleting, AClaimThatIsKeptFirstReadsWhatItsFailedCreateLeft) {
  const ClaimName ip = GivenClaim(kIp, "ip");
  ASSERT_EQ(Next(ip), "create");
  cloud::Outcome failed = cloud::Outcome::Failed(Invalid("the operation failed."));
  failed.created = Must(ResourceId::Parse("half-made"));
  End(ip, failed);
  Delete(ip, Deletion::kKeep);
  EXPECT_EQ(Next(ip), "read half-made");
  SawGone(ip, "half-made");
  EXPECT_EQ(Next(ip), "let go");
}

TEST_F(Deleting, AClaimThatIsKeptAfterARestoreFirstFindsWhatAStaleListingHides) {
  const ClaimName ip = GivenClaim(kIp, "ip");
  Change(ip, [](api::Claim& claim) {
    claim.meta.uid = "restored";
    claim.meta.finalizers = {std::string(api::kFinalizer)};
  });
  Delete(ip, Deletion::kKeep);
  EXPECT_EQ(Next(ip), "Provisioning");
  ResyncAndRead({ResourceOf("hidden", Ours(ip), FloatingIp{Must(IpAddress::Parse("203.0.113.8"))})});
  EXPECT_EQ(Next(ip), "let go");
}

TEST_F(Deleting, AServicesAddressThatARestoreHasLeftWithoutOwnerAndStatusIsKept) {
  for (const auto& [claim_name, kept] : {std::pair("shop.svc.claimant.lb.claimant", true), {"mine", false}}) {
    const ClaimName ip = GivenClaim(kIp, claim_name);
    Delete(ip);
    EXPECT_EQ(KeepsResource(TheInput(), *cluster.FindClaim(ip)), kept) << claim_name;
  }
}

TEST_F(Deleting, TheAddressOfAClaimThatWasMadeAgainIsLookedForAsLongAsItsBalancer) {
  SawGone(address, "one");
  cluster.EraseClaim(address);
  states.Forget(address);
  Change(web, [](api::Claim& claim) {
    claim.meta.uid = "again";
    claim.status = {};
  });
  Next(web);
  GivenClaim(kIp, address.name, "reclaimPolicy: Delete");
  Change(address, [](api::Claim& claim) {
    claim.meta.controller = api::Metadata::Controller{"LoadBalancerClaim", "web", "again"};
  });
  const Resource balancer = ResourceOf("lb", Ours(web), LoadBalancer{.attachment_point = "vip"});
  Resync({balancer});
  EXPECT_EQ(Next(address), "Provisioning");
  cluster.EraseClaim(web);
  EXPECT_EQ(Next(address), "Provisioning");
  now += kLandingTime;
  Resync({balancer});
  EXPECT_EQ(Next(address), "create");
}

TEST_F(Deleting, AnAddressClaimOfAnotherFamilyIsMadeAgainToReleaseWhatItFound) {
  Change(address, [](api::Claim& claim) { claim.desired = Desired{DesiredFloatingIp{.family = IpFamily::kIPv6}}; });
  Delete(web);
  EXPECT_EQ(Next(web), "delete address claim");
}

TEST_F(Deleting, AnInternalBalancerKeepsItsFormerAddressWhenThatClaimIsDeleted) {
  Change(web, [](api::Claim& claim) { claim.desired = Desired{DesiredLoadBalancer{.internal = true}}; });
  Delete(address);
  EXPECT_EQ(Next(address), "let go");
}

TEST_F(Deleting, AnAddressGetsItsClaimBackEvenWhileItsBalancerIsAtTheLimit) {
  SawGone(web, "lb");
  Change(web, [](api::Claim& claim) { claim.status = {}; });
  cluster.EraseClaim(address);
  states.Forget(address);
  GivenAccount("limits: {floatingIPs: 1, loadBalancers: 0}");
  Resync({ResourceOf("one", Ours(address), FloatingIp{Must(IpAddress::Parse("203.0.113.7"))})});
  EXPECT_EQ(Next(web), "put address claim");
}

TEST_F(Deleting, AGeneratedAddressStaysWhileItsBalancerDoes) {
  Delete(address);
  EXPECT_EQ(Next(address), "let go");
  Delete(web);
  EXPECT_EQ(Next(address), "Provisioning");
}

TEST_F(Deleting, AnAddressWhoseClaimWentJustBeforeItsBalancersGetsItBackToBeReleased) {
  cluster.EraseClaim(address);
  states.Forget(address);
  Delete(web);
  EXPECT_EQ(Next(web), "put address claim");
}

TEST_F(Deleting, AnAddressWhoseClaimWentJustBeforeItsBalancersGetsItBackToBeRetained) {
  cluster.EraseClaim(address);
  states.Forget(address);
  Change(web, [](api::Claim& claim) { claim.retain = true; });
  Delete(web);
  EXPECT_EQ(Next(web), "put address claim");
}

TEST_F(Deleting, ANamespaceThatGoesReleasesItsAddressesUnlessItIsTheOperators) {
  cluster.SetNamespace("default", StringMap(), true);
  Delete(web);
  EXPECT_EQ(Next(web), "let go");

  api::Claim elsewhere = *cluster.FindClaim(address);
  api::Claim balancer = *cluster.FindClaim(web);
  elsewhere.name.ns = balancer.name.ns = "shop";
  balancer.meta.deleted.reset();
  cluster.PutClaim(balancer);
  EXPECT_TRUE(KeepsResource(TheInput(), elsewhere));
  cluster.SetNamespace("shop", StringMap(), true);
  EXPECT_FALSE(KeepsResource(TheInput(), elsewhere));
}

using Releasing = PlanningTest;

TEST_F(Releasing, RetainFinishesADeleteThatTheCloudRefuses) {
  const ClaimName ip = GivenClaim(kIp, "ip");
  const cloud::Outcome locked = cloud::Outcome::Failed({ErrorKind::kDenied, "it is locked."});
  Resync({ResourceOf("one", Ours(ip), FloatingIp{})});
  Delete(ip);
  EXPECT_EQ(Next(ip), "delete one");
  End(ip, locked);
  EXPECT_EQ(Next(ip), "CloudError");
  EXPECT_TRUE(plan.status.readiness->stalled);

  Change(ip, [](api::Claim& claim) {
    claim.retain = true;
    ++claim.meta.generation;
  });
  // One denial may be that of a token which has just been replaced.
  for (int attempt = 0; attempt < 3; ++attempt) {
    ASSERT_EQ(Next(ip), "mark retained");
    End(ip, locked);
    now += 2s;
  }
  EXPECT_EQ(Next(ip), "let go");
}

TEST_F(Releasing, AnAbandonedClaimGoesWithoutItsAccountAndSaysWhatStays) {
  const ClaimName ip = GivenClaim(kIp, "ip");
  Resync({ResourceOf("one", Ours(ip), FloatingIp{})});
  Next(ip);
  cluster.SetSecret("cloud", std::nullopt);
  Delete(ip);
  EXPECT_EQ(Next(ip), "AccountNotReady");
  EXPECT_THAT(Message(), HasSubstr("Secret default/cloud"));
  Change(ip, [](api::Claim& claim) { claim.meta.abandoned = true; });
  EXPECT_EQ(Next(ip), "let go");
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("floating IP one stays")));
}

TEST_F(Releasing, ADeletedClaimNamesTheMissingSecretAndGoesOnWhenItIsBack) {
  const ClaimName ip = GivenClaim(kIp, "ip");
  ResyncAndRead({ResourceOf("one", Ours(ip), FloatingIp{})});
  Delete(ip);
  cluster.SetSecret("cloud", std::nullopt);
  EXPECT_EQ(Next(ip), "AccountNotReady");
  EXPECT_THAT(Message(), testing::AllOf(HasSubstr("Secret"), HasSubstr("cloud")));
  cluster.SetSecret("cloud", StringMap{{"toy.conf", ""}});
  EXPECT_EQ(Next(ip), "delete one");
}

}  // namespace
}  // namespace claimant::lifecycle
