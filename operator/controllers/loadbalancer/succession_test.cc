// When a balancer is taken over from the stock controller, and what becomes of its address.
#include "operator/cloud/succession.h"

#include "operator/api/generated.h"
#include "operator/controllers/testing.h"

namespace claimant::controllers {
namespace {

using namespace lifecycle;
using testing::AllOf;
using testing::HasSubstr;

// A balancer is made for the Services whose UIDs are in its name.
struct ToySuccession final : cloud::Succession {
  bool IsMadeFor(const Resource& balancer, const StockService& service) const override {
    return balancer.name.find(service.uid) != std::string::npos;
  }
  Result<cloud::Estate> Inspect(const Resource& balancer, const DesiredLoadBalancer& /*desired*/,
                                std::span<const Resource* const> /*addresses*/) const override {
    return balancer.id.text() == "twin" ? cloud::Estate{.members = {{"port-192.0.2.99", "192.0.2.99"}}} : estate;
  }
  Result<cloud::Next> TakeOver(const Acquisition& balancer, const DesiredLoadBalancer& /*desired*/) const override {
    mark = balancer.permit().mark();
    return cloud::Operation(balancer, ToyRequest{"take over " + balancer->id.text()});
  }
  Result<cloud::Next> Vacate(const Acquisition& stock, const Owned& /*successor*/,
                             const DesiredLoadBalancer& /*desired*/) const override {
    return cloud::Operation(stock, ToyRequest{"vacate " + stock->id.text()});
  }
  Result<StringMap> PrepareHandBack(const Owned& /*resource*/, std::span<const Resource* const> /*addresses*/,
                                    const cloud::StockOwner& /*owner*/) const override {
    return Invalid("not in this toy.");
  }
  Result<cloud::Next> HandBack(const Owned& /*resource*/, const cloud::StockOwner& /*owner*/) const override {
    return Invalid("not in this toy.");
  }

  cloud::Estate estate{.members = {{"port-192.0.2.11", "192.0.2.11"}}};
  mutable std::optional<Mark> mark;
};

class StockTakeOver : public PlanningTest {
 protected:
  StockTakeOver() {
    topology->stock = &toy;
    GivenAccount("services: {withoutClass: true, adoptExisting: true}");
    cluster.SetNamespace("shop", StringMap());
    cluster.PutNode({.name = "node-1", .hints = {.addresses = {Must(IpAddress::Parse("192.0.2.11"))}}});
    GivenStockService("shop", "web", "uid-web");
    balancer.name = "for uid-web";
    GivenTaker();
  }

  void GivenStockService(const std::string& ns, const std::string& service, const std::string& uid) {
    cluster.SetClasslessService(ns, service, api::ClusterCache::ClasslessService{StockService{ns, service, uid}});
  }

  void GivenGenerated(const ClaimName& generated, const std::string& owner_kind, const std::string& owner,
                      const std::string& spec) {
    Json object = api::ObjectOf(NamesOf(generated.kind).claim, generated.name, spec);
    object.At("metadata").Set("namespace", generated.ns).Set("uid", "uid-" + generated.name);
    object.At("metadata")
        .At("ownerReferences")
        .Append(Json::Object({{"kind", owner_kind}, {"name", owner}, {"uid", "uid-" + owner}, {"controller", true}}));
    api::Claim claim = api::Claim::Parse(generated.kind, object, api::ToyClouds());
    Must(claim.errors.AsStatus());
    states.Follow(claim, now);
    claim.meta.finalizers.emplace_back(api::kFinalizer);
    cluster.PutClaim(claim);
  }
  void GivenTaker(std::string_view services = "web", std::string_view more = "", std::string_view listener = "") {
    GivenGenerated(web, "Service", "web",
                   fmt::format("{{stockServiceNames: [{}], members: {{nodeSelector: {{}}}}, "
                               "listeners: [{{port: 80, targetPort: 30080, {}}}], {}}}",
                               services, listener, more));
  }
  void GivenAddressClaim() { GivenGenerated(address, "LoadBalancerClaim", web.name, "{reclaimPolicy: Delete}"); }

  // They have been listed, and read.
  void GivenCloud(const std::vector<Resource>& resources) {
    Resync(resources);
    for (const Resource& resource : resources) cache.Saw(resource, now);
  }

  ToySuccession toy;
  const ClaimName web = api::BalancerOfService("shop", "web");
  const ClaimName address = api::GeneratedAddressOf(web);
  Resource balancer = ResourceOf("stock", std::nullopt, LoadBalancer{.attachment_point = "vip"});
  Resource ip = ResourceOf("ip", std::nullopt, FloatingIp{Must(IpAddress::Parse("203.0.113.7")), "vip"});
};

TEST_F(StockTakeOver, NeedsAMemberInThisClusterAndNoneOutside) {
  Resync({balancer});
  EXPECT_EQ(Next(web), "read stock");
  GivenCloud({balancer});
  EXPECT_EQ(Next(web), "take over stock");
  EXPECT_EQ(OriginOf(toy.mark.value()), Origin::kStock);
  EXPECT_FALSE(IsRetained(toy.mark.value()));

  // Another network may use the same addresses.
  for (const char* machine : {"port-192.0.2.99", ""}) {
    toy.estate.members.resize(1);
    toy.estate.members.push_back({machine, "the other"});
    EXPECT_EQ(Next(web), "OwnedByOther");
    EXPECT_THAT(Message(), HasSubstr("the member the other, which is no Node of this cluster"));
  }
  toy.estate.members.clear();
  EXPECT_EQ(Next(web), "OwnedByOther");
}

TEST_F(StockTakeOver, ReadsTheMembersJustBeforeItWrites) {
  GivenCloud({balancer});
  now += 6s;
  EXPECT_EQ(Next(web), "read stock");
}

TEST_F(StockTakeOver, PassesOverTheBalancerOfAClusterWithTheSameName) {
  Resource twin = ResourceOf("twin", std::nullopt, LoadBalancer());
  twin.name = balancer.name;
  GivenCloud({twin, balancer});
  EXPECT_EQ(Next(web), "take over stock");
}

TEST_F(StockTakeOver, NeverCreatesAndTrustsOnlyTheLiveServicesOfItsNamespace) {
  GivenCloud({});
  EXPECT_EQ(Next(web), "Lost");
  cache.Listed(Kind::kLoadBalancer, cache.StampAt(now), Unavailable("away."), now);
  EXPECT_EQ(Next(web), "CloudError");

  // The claim's owner reference still has the UID that the marks name.
  GivenCloud({balancer});
  GivenStockService("shop", "web", "uid-of-a-copy");
  EXPECT_EQ(Next(web), "Lost");
  cluster.SetClasslessService("shop", "web", std::nullopt);
  GivenStockService("bank", "web", "uid-web");
  EXPECT_EQ(Next(web), "InvalidSpec");
}

TEST_F(StockTakeOver, NeedsTheAccountsConsentAndNoSignOfAStockController) {
  GivenCloud({balancer});
  cluster.SetStockSign("It is there.");
  EXPECT_EQ(Next(web), "StockController");
  cluster.SetStockSign(std::nullopt);
  GivenAccount("services: {withoutClass: true}");
  EXPECT_EQ(Next(web), "NotTakenOver");
}

TEST_F(StockTakeOver, IsRefusedWithEveryObstacle) {
  GivenStockService("shop", "mail", "uid-mail");
  GivenTaker("mail, web", "scope: Internal");
  toy.estate.floating_ip = ip.id;
  toy.estate.obstacles = {"its monitor would be deleted"};
  GivenCloud({balancer, ip});
  EXPECT_EQ(Next(web), "Conflict");
  EXPECT_THAT(Message(), AllOf(HasSubstr("Service \"mail\" claims to share it"), HasSubstr("lose its public address"),
                               HasSubstr("its monitor would be deleted")));
}

TEST_F(StockTakeOver, AllowsOnlyTheNamesThatTheBalancerAlreadyUses) {
  GivenTaker("web", "", "applicationProtocol: HTTPS, certificates: [bank]");
  GivenCloud({balancer});
  EXPECT_EQ(Next(web), "Conflict");
  EXPECT_THAT(Message(), HasSubstr("spec.listeners[0].certificates names what it does not use now"));
  std::get<LoadBalancer>(balancer.body).uses = {{std::string(kCertificatesField), "bank"}};
  GivenCloud({balancer});
  EXPECT_EQ(Next(web), "take over stock");

  balancer.mark = toy.mark;
  GivenCloud({balancer});
  EXPECT_EQ(Next(web), "Ready");
  GivenTaker("web", "", "applicationProtocol: HTTPS, certificates: [another]");
  EXPECT_EQ(Next(web), "NotAllowed");
}

TEST_F(StockTakeOver, AForgedStatusAllowsNoName) {
  GivenGenerated(web, "Service", "web",
                 "{scope: Internal, members: {nodeSelector: {}}, listeners: [{port: 80, targetPort: 30080, "
                 "applicationProtocol: HTTPS, certificates: [bank]}]}");
  Change(web, [](api::Claim& claim) {
    claim.status = {.adopted = true, .uses = std::vector<NamedResource>{{std::string(kCertificatesField), "bank"}}};
  });
  GivenCloud({});
  EXPECT_EQ(Next(web), "NotAllowed");
}

TEST_F(StockTakeOver, AnAddressThatTheStockControllerWouldDeleteIsAdoptedFirstAndDeletedLater) {
  toy.estate.floating_ip = ip.id;
  toy.estate.owns_floating_ip = true;
  GivenCloud({balancer, ip});
  EXPECT_EQ(Next(web), "take over stock");
  balancer.mark = toy.mark;
  GivenCloud({balancer, ip});
  EXPECT_EQ(Next(web), "put address claim");
  GivenAddressClaim();
  EXPECT_EQ(Next(address), "adopt ip");
  EXPECT_EQ(Next(web), "Provisioning");

  ip.mark = us.PermitFor(address, false, Origin::kStock).mark();
  GivenCloud({balancer, ip});
  EXPECT_EQ(Next(address), "Ready");
  EXPECT_EQ(Next(web), "Ready");
  cluster.EraseClaim(web);
  Delete(address);
  SawGone(web, "stock");
  EXPECT_EQ(Next(address), "delete ip");
}

TEST_F(StockTakeOver, AnyOtherAddressIsOnlyBorrowedAndNeedsNoPermission) {
  toy.estate.floating_ip = ip.id;
  GivenCloud({balancer, ip});
  Next(web);
  balancer.mark = toy.mark;
  GivenCloud({balancer, ip});
  GivenAddressClaim();
  EXPECT_EQ(Next(address), "Ready");
  EXPECT_EQ(Next(web), "Ready");
  EXPECT_EQ(plan.status.addresses, std::vector<std::string>{"203.0.113.7"});

  const ClaimName rival = GivenClaim(kIp, "rival", "existing: {id: ip, policy: Adopt}");
  EXPECT_EQ(Next(rival), "Conflict");
  cluster.EraseClaim(rival);

  // The mark names this very address, so it is put back, and no other takes its place.
  std::get<FloatingIp>(ip.body).attached_to.clear();
  GivenCloud({balancer, ip, ResourceOf("other", std::nullopt, FloatingIp())});
  EXPECT_EQ(Next(address), "attach to vip");

  cluster.EraseClaim(web);
  SawGone(web, "stock");
  Delete(address);
  EXPECT_EQ(Next(address), "let go");
}

TEST_F(StockTakeOver, AnAddressMovesOnlyToASuccessorThatWouldPassTraffic) {
  toy.estate.moves = true;
  toy.estate.floating_ip = ip.id;
  GivenCloud({balancer, ip});
  EXPECT_EQ(Next(web), "create");
  const Resource successor =
      ResourceOf("new", Mark::FromText(topology->last_created), LoadBalancer{.attachment_point = "new-vip"});
  GivenCloud({balancer, ip, successor});
  GivenAddressClaim();
  EXPECT_EQ(Next(address), "Ready");

  topology->impairment = {cloud::Impairment::Kind::kBlocked, "The firewall is closed."};
  EXPECT_EQ(Next(web), "TrafficBlocked");
  EXPECT_TRUE(plan.status.addresses.empty());
  topology->impairment.reset();
  EXPECT_EQ(Next(web), "vacate stock");

  // Only the successor's mark now knows which address is on its way.
  std::get<FloatingIp>(ip.body).attached_to.clear();
  SawGone(web, "stock");
  GivenCloud({ip, successor});
  EXPECT_EQ(Next(address), "attach to new-vip");
}

TEST_F(StockTakeOver, NoAddressIsAllocatedWhileAListingMissesTheSuccessor) {
  GivenCloud({balancer, ip});
  GivenAddressClaim();
  EXPECT_EQ(Next(address), "Provisioning");
  Change(web, [](api::Claim& claim) {
    claim.stock_services.reset();
    claim.status.id = "successor";
  });
  EXPECT_EQ(Next(address), "Provisioning");
  Change(web, [](api::Claim& claim) { claim.status = {}; });
  EXPECT_EQ(Next(address), "create");
}

TEST_F(StockTakeOver, AnAddressThatHasYetToMoveStaysIfTheTakeOverIsGivenUp) {
  ip.mark = us.PermitFor(address, false, Origin::kStock).mark();
  GivenCloud({balancer, ip});
  GivenAddressClaim();
  Next(address);
  cluster.EraseClaim(web);
  Delete(address);
  EXPECT_EQ(Next(address), "mark retained");
}

TEST_F(StockTakeOver, GuessesNoScopeForABalancerThatMayBeUnfinished) {
  std::get<LoadBalancer>(balancer.body).internal_addresses = {Must(IpAddress::Parse("192.0.2.50"))};
  cluster.SetClasslessService("shop", "web",
                              api::ClusterCache::ClasslessService{
                                  StockService{.ns = "shop", .name = "web", .uid = "uid-web", .pending = true}});
  GivenCloud({balancer});
  EXPECT_EQ(Next(web), "Ambiguous");
  EXPECT_THAT(Message(), HasSubstr("spec.scope: is not set, the Service has published no address"));
  for (const char* scope : {"scope: Internal", "scope: External"}) {
    GivenTaker("web", scope);
    EXPECT_EQ(Next(web), "take over stock") << scope;
  }
  GivenTaker();
  toy.estate.floating_ip = ip.id;
  GivenCloud({balancer, ip});
  EXPECT_EQ(Next(web), "take over stock");
}

TEST_F(StockTakeOver, AnInternalBalancerThatVanishesDoesNotComeBackPublic) {
  std::get<LoadBalancer>(balancer.body).internal_addresses = {Must(IpAddress::Parse("192.0.2.50"))};
  GivenCloud({balancer});
  ASSERT_EQ(Next(web), "take over stock");
  balancer.mark = toy.mark;
  GivenCloud({balancer});
  Change(web, [](api::Claim& claim) { claim.stock_services.reset(); });
  ASSERT_EQ(Next(web), "Ready");
  ASSERT_TRUE(plan.status.IsInternal());

  SawGone(web, "stock");
  GivenCloud({});
  EXPECT_EQ(Next(web), "Ambiguous");
  EXPECT_THAT(Message(), HasSubstr("the internal load balancer whose scope it kept has gone"));
  Change(web, [](api::Claim& claim) {
    claim.keeps_scope = false;
    claim.desired =
        Desired{DesiredLoadBalancer{.internal = true, .listeners = claim.desired->as<DesiredLoadBalancer>().listeners}};
  });
  EXPECT_EQ(Next(web), "create");
}

TEST_F(StockTakeOver, ABalancerThatAnEarlierServiceLeftDoesNotPassForIt) {
  GivenTaker("web", "scope: Internal");
  GivenCloud({balancer, ResourceOf("left", Ours(web), LoadBalancer())});
  EXPECT_EQ(Next(web), "Conflict");
  EXPECT_THAT(Message(), HasSubstr("an earlier Service of this name left"));
}

}  // namespace
}  // namespace claimant::controllers
