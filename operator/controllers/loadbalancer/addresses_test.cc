// How a balancer gets its floating IPs.
#include "operator/controllers/loadbalancer/addresses.h"

#include "operator/controllers/testing.h"

namespace claimant::controllers {
namespace {

using namespace lifecycle;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr std::string_view kWeb = "{listeners: [{port: 80}], members: {addresses: [192.0.2.1]}}";

std::string BalancerNaming(std::string_view address) {
  return fmt::format("{{floatingIPClaimNames: [{}], listeners: [{{port: 80}}], members: {{addresses: [192.0.2.11]}}}}",
                     address);
}

using BalancerAddresses = PlanningTest;

TEST_F(BalancerAddresses, ABalancerReservesItsSlotBeforeItsAddressIsAllocated) {
  GivenAccount("limits: {loadBalancers: 1}");
  const ClaimName first = GivenClaim(Kind::kLoadBalancer, "first", kWeb);
  const ClaimName second = GivenClaim(Kind::kLoadBalancer, "second", kWeb);
  Resync();
  EXPECT_EQ(Next(first), "put address claim");
  EXPECT_EQ(Next(second), "LimitReached");
}

TEST_F(BalancerAddresses, WhereACreateAttachesTheBalancerIsMadeOnceItsAddressHasASlot) {
  topology->can.lacks.erase(Feature::kAttachingCreates);
  GivenAccount("limits: {floatingIPs: 1}");
  const ClaimName first = GivenClaim(Kind::kLoadBalancer, "first", kWeb);
  const ClaimName second = GivenClaim(Kind::kLoadBalancer, "second", kWeb);
  Resync();
  for (const ClaimName& balancer : {first, second}) {
    ASSERT_EQ(Next(balancer), "put address claim");
    Change(GivenClaim(kIp, api::GeneratedAddressOf(balancer).name, "{reclaimPolicy: Delete}"), [&](api::Claim& claim) {
      claim.meta.controller =
          api::Metadata::Controller{.kind = "LoadBalancerClaim", .name = balancer.name, .uid = balancer.name};
    });
  }
  EXPECT_EQ(Next(first), "Provisioning");
  EXPECT_EQ(Next(api::GeneratedAddressOf(first)), "Provisioning");
  EXPECT_EQ(Next(api::GeneratedAddressOf(second)), "LimitReached");
  EXPECT_EQ(Next(second), "LimitReached");
  EXPECT_EQ(Next(first), "create");
}

TEST_F(BalancerAddresses, AnAddressThatTheFirstListingMissesIsShownUntilItsClaimHasLookedItUp) {
  const ClaimName ip = GivenClaim(kIp, "ip");
  const ClaimName web = GivenClaim(Kind::kLoadBalancer, "web", BalancerNaming("ip"));
  Change(ip, [](api::Claim& claim) { claim.status = {.id = "one", .addresses = {"203.0.113.7"}}; });
  Change(web, [](api::Claim& claim) { claim.status = {.id = "lb", .addresses = {"203.0.113.7"}}; });
  Resync({ResourceOf("lb", Ours(web), LoadBalancer{.attachment_point = "vip"})});
  Next(web);
  EXPECT_THAT(plan.status.addresses, ElementsAre("203.0.113.7"));

  SawGone(ip, "one");
  Next(ip);
  Next(web);
  EXPECT_THAT(plan.status.addresses, testing::IsEmpty());
}

TEST_F(BalancerAddresses, AnAddressThatTheFirstListingMissesIsNotLostWithItsBalancer) {
  const ClaimName ip = GivenClaim(kIp, "ip");
  const ClaimName web = GivenClaim(Kind::kLoadBalancer, "web", BalancerNaming("ip"));
  Change(ip, [](api::Claim& claim) { claim.status = {.id = "one", .addresses = {"203.0.113.7"}}; });
  Change(web, [](api::Claim& claim) { claim.status = {.id = "lb", .addresses = {"203.0.113.7"}}; });
  Resync();
  SawGone(web, "lb");
  Next(web);
  EXPECT_EQ(plan.status.id, "");
  EXPECT_FALSE(plan.status.former_address);
}

TEST_F(BalancerAddresses, AnAddressThatLostItsClaimAndThatTheFirstListingMissesIsNeitherDroppedNorReplaced) {
  const ClaimName web = GivenClaim(Kind::kLoadBalancer, "web", kWeb);
  Change(web, [](api::Claim& claim) { claim.status = {.id = "lb", .addresses = {"203.0.113.7"}}; });
  const Resource balancer = ResourceOf("lb", Ours(web), LoadBalancer{.attachment_point = "vip"});
  Resync({balancer});
  ASSERT_EQ(Next(web), "put address claim");
  EXPECT_THAT(plan.status.addresses, ElementsAre("203.0.113.7"));
  const ClaimName ip = GivenClaim(kIp, api::GeneratedAddressOf(web).name, "{reclaimPolicy: Delete}");
  Change(ip, [&](api::Claim& claim) {
    claim.meta.controller = api::Metadata::Controller{.kind = "LoadBalancerClaim", .name = web.name, .uid = web.name};
  });
  EXPECT_EQ(Next(ip), "Provisioning");
  EXPECT_THAT(Message(), HasSubstr("had 203.0.113.7"));

  now += kLandingTime;
  Resync({balancer});
  EXPECT_EQ(Next(ip), "create");
  Next(web);
  EXPECT_THAT(plan.status.addresses, testing::IsEmpty());
}

TEST_F(BalancerAddresses, AnInheritedAddressThatAListingLacksIsNotReplacedAtOnce) {
  const ClaimName web = GivenClaim(Kind::kLoadBalancer, "web", kWeb);
  const ClaimName ip = GivenClaim(kIp, api::GeneratedAddressOf(web).name, "{reclaimPolicy: Delete}");
  Change(ip, [&](api::Claim& claim) {
    claim.meta.controller = api::Metadata::Controller{.kind = "LoadBalancerClaim", .name = web.name, .uid = web.name};
  });
  Mark mark = Ours(web);
  SetInheritance(mark, {.floating_ip = Must(ResourceId::Parse("moving")), .owned = true});
  const Resource successor = ResourceOf("lb", mark, LoadBalancer{.attachment_point = "vip"});
  Resync({successor});
  EXPECT_EQ(Next(ip), "Provisioning");
  EXPECT_THAT(Message(), HasSubstr("came with"));

  now += kLandingTime;
  Resync({successor});
  EXPECT_EQ(Next(ip), "create");
}

TEST_F(BalancerAddresses, AnAddressThatIsListedWithoutItsMarkIsReadBeforeItsBalancerGetsAnother) {
  const ClaimName web = GivenClaim(Kind::kLoadBalancer, "web", kWeb);
  const ClaimName ip = GivenClaim(kIp, api::GeneratedAddressOf(web).name, "{reclaimPolicy: Delete}");
  Change(ip, [&](api::Claim& claim) {
    claim.meta.controller = api::Metadata::Controller{.kind = "LoadBalancerClaim", .name = web.name, .uid = web.name};
  });
  Resync({ResourceOf("lb", Ours(web), LoadBalancer{.attachment_point = "vip"}),
          ResourceOf("one", std::nullopt, FloatingIp{.attached_to = "vip"})});
  EXPECT_EQ(Next(ip), "read one");
  cache.Saw(ResourceOf("one", Ours(ip), FloatingIp{.attached_to = "vip"}), now);
  EXPECT_EQ(Next(ip), "Ready");
}

TEST_F(BalancerAddresses, AnExternalClaimIsRefusedOnlyOnceItsBalancerHasItsInheritedPrivateAddress) {
  topology->can.lacks[Feature::kScopeChanges] = "cannot change a scope.";
  const ClaimName web = GivenClaim(Kind::kLoadBalancer, "web",
                                   "{scope: External, listeners: [{port: 80}], members: {addresses: [192.0.2.1]}}");
  Mark mark = Ours(web);
  SetInheritance(mark, {.internal_address = Must(IpAddress::Parse("192.0.2.4"))});
  Resync({ResourceOf("lb", mark, LoadBalancer{.attachment_point = "vip"})});
  topology->members = "";
  EXPECT_EQ(Next(web), "set members to 192.0.2.1") << "it gets no public address";

  LoadBalancer arrived{.attachment_point = "vip"};
  arrived.internal_addresses = {Must(IpAddress::Parse("192.0.2.4"))};
  cache.Saw(ResourceOf("lb", mark, arrived), now);
  EXPECT_EQ(Next(web), "InvalidSpec");
  EXPECT_THAT(Message(), HasSubstr("stays Internal"));
}

TEST_F(BalancerAddresses, AnInternalClaimIsRefusedOnlyOnceItsBalancerHasItsInheritedPublicAddress) {
  topology->can.lacks[Feature::kScopeChanges] = "cannot change a scope.";
  const ClaimName web = GivenClaim(Kind::kLoadBalancer, "web",
                                   "{scope: Internal, listeners: [{port: 80}], members: {addresses: [192.0.2.1]}}");
  Resource moving =
      ResourceOf("moving", Ours(api::GeneratedAddressOf(web)), FloatingIp{Must(IpAddress::Parse("203.0.113.7"))});
  Mark mark = Ours(web);
  SetInheritance(mark, {.floating_ip = moving.id, .owned = true});
  const Resource successor = ResourceOf("lb", mark, LoadBalancer{.attachment_point = "vip"});
  ResyncAndRead({successor, moving});
  EXPECT_EQ(Next(web), "put address claim");
  const ClaimName address = GivenClaim(kIp, api::GeneratedAddressOf(web).name, "reclaimPolicy: Delete");
  Change(address, [](api::Claim& claim) {
    claim.meta.controller = api::Metadata::Controller{"LoadBalancerClaim", "web", "web"};
  });
  EXPECT_EQ(Next(web), "Provisioning");
  EXPECT_EQ(loadbalancer::AddressesOf(TheInput(), *cluster.FindClaim(web)).ids, std::vector{moving.id});

  std::get<FloatingIp>(moving.body).attached_to = "vip";
  ResyncAndRead({successor, moving});
  EXPECT_EQ(Next(web), "InvalidSpec");
  EXPECT_THAT(Message(), HasSubstr("stays External"));
}

TEST_F(BalancerAddresses, ASecondAddressWithOneMarkDoesNotExposeAnInternalBalancer) {
  const ClaimName ip = GivenClaim(kIp, "ip");
  const ClaimName web =
      GivenClaim(Kind::kLoadBalancer, "web", "{scope: Internal, listeners: [{port: 80}], members: {addresses: []}}");
  Resync({ResourceOf("a", Ours(ip), FloatingIp{}), ResourceOf("b", Ours(ip), FloatingIp{.attached_to = "vip"}),
          ResourceOf("web", Ours(web), LoadBalancer{.attachment_point = "vip"})});
  ASSERT_EQ(Next(ip), "detach");
  EXPECT_EQ(std::get<Send>(plan.action).operation.target()->text(), "b");
}

TEST_F(BalancerAddresses, AnAddressInUseIsAttachedAndWaitsForItsBalancer) {
  const ClaimName ip = GivenClaim(kIp, "ip");
  const ClaimName web =
      GivenClaim(Kind::kLoadBalancer, "web",
                 "{listeners: [{port: 80}], members: {addresses: [192.0.2.1]}, floatingIPClaimNames: [ip]}");
  const Resource balancer = ResourceOf("lb", Ours(web), LoadBalancer{.attachment_point = "vip"});
  const IpAddress address = Must(IpAddress::Parse("203.0.113.7"));
  Resync({balancer, ResourceOf("one", Ours(ip), FloatingIp{address})});
  EXPECT_EQ(Next(web), "Provisioning");
  EXPECT_EQ(Next(ip), "attach to vip");

  Resync({balancer, ResourceOf("one", Ours(ip), FloatingIp{address, "vip"})});
  Delete(ip);
  EXPECT_EQ(Next(web), "Ready");
  EXPECT_THAT(plan.status.addresses, ElementsAre("203.0.113.7"));
  EXPECT_EQ(Next(ip), "Provisioning");
  EXPECT_THAT(Message(), HasSubstr("default/web still uses"));
}

TEST_F(BalancerAddresses, ADeletedBalancerWaitsForAnAddressClaimThatGoesWithoutItsAddress) {
  const ClaimName web = GivenClaim(Kind::kLoadBalancer, "web", kWeb);
  const ClaimName ip = GivenClaim(kIp, api::GeneratedAddressOf(web).name, "{reclaimPolicy: Delete}");
  Change(ip, [&](api::Claim& claim) {
    claim.meta.controller = api::Metadata::Controller{.kind = "LoadBalancerClaim", .name = web.name, .uid = web.name};
    claim.status.readiness = api::Readiness::Of(api::Reason::kReady, "");
  });
  ResyncAndRead({ResourceOf("lb", Ours(web), LoadBalancer{.attachment_point = "vip"}),
                 ResourceOf("one", Ours(ip), FloatingIp{.attached_to = "vip"})});
  Change(web, [](api::Claim& claim) { claim.status.readiness = api::Readiness::Of(api::Reason::kReady, ""); });
  Delete(web);
  const auto waits = [&] {
    Next(web);
    return std::holds_alternative<std::monostate>(plan.action);
  };
  Delete(ip, api::Deletion::kKeep);
  EXPECT_TRUE(waits());
  Delete(ip, api::Deletion::kRelease);
  EXPECT_FALSE(waits());
  Change(ip, [](api::Claim& claim) { claim.meta.finalizers.clear(); });
  EXPECT_TRUE(waits()) << "the watch has yet to tell that it has gone";
  Change(ip, [](api::Claim& claim) { claim.meta.controller->uid = "earlier"; });
  EXPECT_TRUE(waits()) << "it belonged to an earlier claim of the balancer's name";

  cluster.EraseClaim(ip);
  Next(web);
  EXPECT_TRUE(std::holds_alternative<PutGeneratedClaim>(plan.action));
}

TEST_F(BalancerAddresses, ABalancerSaysThatItsAddressServesAnotherCluster) {
  const ClaimName ip = GivenClaim(kIp, "ip");
  const ClaimName web = GivenClaim(Kind::kLoadBalancer, "web", BalancerNaming("ip"));
  const Mark theirs = OwnerOf("blue", kThem).PermitFor(web, false).mark();
  Resync({ResourceOf("ip", Ours(ip), FloatingIp{.attached_to = "theirs"}),
          ResourceOf("ours", Ours(web), LoadBalancer{.attachment_point = "ours"}),
          ResourceOf("theirs", theirs, LoadBalancer{.attachment_point = "theirs"})});
  EXPECT_EQ(Next(ip), "Ready");
  EXPECT_EQ(Next(web), "Conflict");
  EXPECT_THAT(Message(), HasSubstr(kThem));
}

TEST_F(BalancerAddresses, NoAddressIsSentToABalancerThatHasOneWithoutAClaim) {
  topology->can.lacks[Feature::kSeveralFloatingIps] = "gives a balancer one address.";
  const ClaimName ip = GivenClaim(kIp, "ip");
  const ClaimName web = GivenClaim(Kind::kLoadBalancer, "web", BalancerNaming("ip"));
  const Resource ours = ResourceOf("ip", Ours(ip), FloatingIp{});
  const Resource balancer = ResourceOf("web", Ours(web), LoadBalancer{.attachment_point = "vip"});
  const std::map<std::string, std::optional<Mark>> occupants{
      {"default/web.lb.claimant", Ours(api::GeneratedAddressOf(web), true)},
      {std::string(kThem), OwnerOf("blue", kThem).PermitFor(ip, false).mark()},
      {"outside Claimant", std::nullopt}};
  for (const auto& [whose, mark] : occupants) {
    ResyncAndRead({ours, balancer, ResourceOf("old", mark, FloatingIp{.attached_to = "vip"})});
    EXPECT_EQ(Next(ip), "Conflict");
    EXPECT_EQ(Next(web), "Conflict");
    EXPECT_THAT(Message(), testing::AllOf(HasSubstr("(old)"), HasSubstr(whose), HasSubstr("detach it")));
  }
  Resync({ours, balancer, ResourceOf("old", std::nullopt, FloatingIp{})});
  EXPECT_EQ(Next(ip), "attach to vip");
}

TEST_F(BalancerAddresses, OfTwoAddressesWithOneMarkTheOneThatServesTheBalancerIsNotDisplaced) {
  topology->can.lacks[Feature::kSeveralFloatingIps] = "gives a balancer one address.";
  const ClaimName ip = GivenClaim(kIp, "ip");
  const ClaimName web = GivenClaim(Kind::kLoadBalancer, "web", BalancerNaming("ip"));
  Resync({ResourceOf("a", Ours(ip), FloatingIp{}), ResourceOf("b", Ours(ip), FloatingIp{.attached_to = "vip"}),
          ResourceOf("web", Ours(web), LoadBalancer{.attachment_point = "vip"})});
  EXPECT_EQ(Next(ip), "Conflict");
}

TEST_F(BalancerAddresses, TwoBalancersSwapTheirAddresses) {
  topology->can.lacks[Feature::kSeveralFloatingIps] = "gives a balancer one address.";
  const ClaimName one = GivenClaim(kIp, "one");
  const ClaimName two = GivenClaim(kIp, "two");
  const ClaimName web = GivenClaim(Kind::kLoadBalancer, "web", BalancerNaming("two"));
  const ClaimName api = GivenClaim(Kind::kLoadBalancer, "api", BalancerNaming("one"));
  Resync({ResourceOf("one", Ours(one), FloatingIp{.attached_to = "web"}),
          ResourceOf("two", Ours(two), FloatingIp{.attached_to = "api"}),
          ResourceOf("web", Ours(web), LoadBalancer{.attachment_point = "web"}),
          ResourceOf("api", Ours(api), LoadBalancer{.attachment_point = "api"})});
  EXPECT_EQ(Next(one), "detach");
  cache.Saw(ResourceOf("one", Ours(one), FloatingIp{}), now);
  EXPECT_EQ(Next(two), "attach to web");
}

TEST_F(BalancerAddresses, ABalancerGetsNoAddressFromAClaimThatMayNotBorrowIt) {
  constexpr std::string_view kBorrow = "{existing: {id: theirs, policy: Borrow}}";
  const ClaimName winner = GivenClaim(kIp, "winner", kBorrow);
  GivenClaim(kIp, "loser", kBorrow);
  const ClaimName web = GivenClaim(Kind::kLoadBalancer, "web", BalancerNaming("loser"));
  Resync({ResourceOf("theirs", std::nullopt, FloatingIp{})});
  EXPECT_EQ(Next(web), "Provisioning");

  cluster.EraseClaim(winner);
  GivenAccount("allow: {existing: {matchLabels: {trusted: very}}}");
  EXPECT_EQ(Next(web), "Provisioning");
  GivenAccount("");
  EXPECT_EQ(Next(web), "create");
}

TEST_F(BalancerAddresses, AGeneratedAddressFollowsItsBalancersOptionsAndKeepsItsPlacement) {
  const auto balancer_with = [&](std::string_view block) {
    return GivenClaim(
        Kind::kLoadBalancer, "web",
        fmt::format("{{listeners: [{{port: 80}}], members: {{addresses: [192.0.2.1]}}, toy: {}}}", block));
  };
  const auto written = [&] { return std::get<PutGeneratedClaim>(plan.action).spec["toy"]; };
  const ClaimName web = balancer_with("{subnet: s, pool: p, options: {label: a}}");
  Resync();
  ASSERT_EQ(Next(web), "put address claim");
  EXPECT_EQ(written(), Yaml("{pool: p, options: {label: a}}"));

  const ClaimName address = GivenClaim(kIp, api::GeneratedAddressOf(web).name,
                                       "{reclaimPolicy: Delete, toy: {pool: p, options: {label: a}}}");
  Change(address, [&](api::Claim& claim) {
    claim.meta.controller = api::Metadata::Controller{.kind = "LoadBalancerClaim", .name = "web", .uid = "web"};
    claim.status.id = "one";
  });
  EXPECT_NE(Next(web), "put address claim");
  ASSERT_EQ(Next(balancer_with("{subnet: s, pool: p, options: {label: b}}")), "put address claim");
  EXPECT_EQ(written(), Yaml("options: {label: b}"));
  ASSERT_EQ(Next(balancer_with("{subnet: s, pool: p}")), "put address claim");
  EXPECT_EQ(written(), Yaml("options: null"));
  EXPECT_EQ(Next(balancer_with("{subnet: s, pool: q, options: {label: a}}")), "InvalidSpec");
  EXPECT_THAT(Message(), HasSubstr("spec.toy.pool: differs from that of FloatingIPClaim"));
}

TEST_F(BalancerAddresses, ADeletedBalancerLooksForAnAddressThatLostItsClaimBeforeItGoes) {
  const ClaimName web =
      GivenClaim(Kind::kLoadBalancer, "web", "{listeners: [{port: 80}], members: {addresses: [192.0.2.1]}}");
  Delete(web);
  cache.Listed(Kind::kLoadBalancer, cache.StampAt(now), std::vector<Resource>(), now);
  ASSERT_EQ(Next(web), "relist");
  EXPECT_THAT(std::get<Relist>(plan.action).kinds, testing::ElementsAre(kIp));

  Resync({ResourceOf("left", Ours(api::GeneratedAddressOf(web)), FloatingIp{})});
  EXPECT_EQ(Next(web), "put address claim");
}

TEST_F(BalancerAddresses, AnAddressIsBorrowedByItsNameIfOnlyOneHasIt) {
  const ClaimName ip = GivenClaim(kIp, "ip", "{existing: {name: Front, policy: Borrow}}");
  const auto named = [](std::string_view id, const char* called) {
    Resource address = ResourceOf(id, std::nullopt, FloatingIp{Must(IpAddress::Parse("203.0.113.7"))});
    address.name = called;
    return address;
  };
  Resync({named("one", "back"), named("two", "front")});
  EXPECT_EQ(Next(ip), "Ready");
  EXPECT_EQ(plan.status.id, "two");
  ResyncAndRead({named("one", "front"), named("two", "front")});
  EXPECT_EQ(Next(ip), "Ambiguous");
}

TEST_F(BalancerAddresses, AProvidersRulesRefuseABalancerBeforeItsAddressIsAllocated) {
  topology->can.address_rules = {[](const DesiredFloatingIp& ip, FieldErrors& errors) {
    if (ip.options.block()["options"].Has("label")) errors.Add("spec.toy.options.label", "is not to be had.");
  }};
  topology->can.balancer_rules = {[](const DesiredLoadBalancer& balancer, FieldErrors& errors) {
    if (balancer.listeners[0].port == 25) errors.Add("spec.listeners[0].port", "is blocked.");
  }};
  Resync();
  EXPECT_EQ(
      Next(GivenClaim(Kind::kLoadBalancer, "mail",
                      "{listeners: [{port: 25}], members: {addresses: [192.0.2.1]}, toy: {options: {label: a}}}")),
      "InvalidSpec");
  EXPECT_EQ(Message(), "spec.listeners[0].port: is blocked. spec.toy.options.label: is not to be had.");
}

}  // namespace
}  // namespace claimant::controllers
