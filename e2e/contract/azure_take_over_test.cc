// Moving a Service's address from the stock controller's balancer to one of its own, on the simulated Azure.
#include "e2e/contract/azure_stock.h"
#include "testing/sandbox/azure/seed.h"

namespace claimant::contract {
namespace {

using sandbox::azure::Administrator;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;
using testing::StartsWith;

constexpr const char* kStockBalancer = "loadBalancers/kubernetes";

class AzureTakeOver : public AzureStock {
 protected:
  Json InternalService(const std::string& name, StringMap annotations = {}, const std::string& spec = "{}") {
    annotations["load-balancer-internal"] = "true";
    return Service(name, annotations, spec);
  }

  // Serves and claims it.
  std::string Prepare(const Json& service) {
    Claim({service});
    return Serve(service);
  }

  // `{0}` stands for the balancer's ID, and `{1}` for that of its first frontend.
  void AddToStock(const char* collection, const std::string& child) {
    Json document = admin.Get(kStockBalancer);
    const std::string frontend = document["properties"]["frontendIPConfigurations"][0]["id"].Text();
    document.At("properties")
        .At(collection)
        .Append(Yaml(fmt::format(fmt::runtime(child), document["id"].Text(), frontend)));
    admin.Put(kStockBalancer, document);
  }

  void AddSpareFrontend() {
    const Json ip = admin.Put("publicIPAddresses/spare", sandbox::azure::PublicIpBody());
    AddToStock("frontendIPConfigurations",
               "{{name: spare, properties: {{publicIPAddress: {{id: " + ip["id"].Text() + "}}}}}}");
  }

  // The stock balancer's children, without the ETag that they share.
  Json StockChildren() {
    Json children = Json::Array();
    const Json document = admin.Get(kStockBalancer);
    for (const char* collection : {"frontendIPConfigurations", "backendAddressPools", "loadBalancingRules", "probes"}) {
      for (Json child : document["properties"][collection].Items()) {
        child.Erase("etag");
        children.Append(child);
      }
    }
    return children;
  }

  void MoveUntilVacated() {
    Move([&] { return !StockBalancer(); });
  }
  // Stops before the write to the stock balancer, and gives it.
  cloud::Operation MoveUntilVacating() {
    const ResourceId old = StockBalancer().value().id;
    const auto next = [&] { return std::get<cloud::Operation>(NextStep()); };
    Move([&] { return next().target() == old; });
    return next();
  }
};

TEST_F(AzureTakeOver, APublicAddressMovesWithAGapOfThreeOperationsAndItsNeighbourStays) {
  const std::string neighbour = Serve(Service("blog"));
  const Json alone = StockChildren();
  const std::string address = Prepare(Service("web"));
  EXPECT_TRUE(Inspect().owns_floating_ip);
  EXPECT_THAT(Inspect().members,
              ElementsAre(testing::Field(&cloud::LivingMember::machine, Administrator::InterfaceOf("node-1")),
                          testing::Field(&cloud::LivingMember::machine, Administrator::InterfaceOf("node-2"))));

  std::vector<std::string> before_each_step;
  const Driver::Steps steps = Move([&] {
    before_each_step.push_back(Serving(address).substr(0, 8));
    return false;
  });
  EXPECT_THAT(steps, ElementsAre(StartsWith("create load balancer"), StartsWith("adopt floating IP"),
                                 HasSubstr("security rule"), HasSubstr("security rule"),
                                 StartsWith("remove the Service's frontend"), StartsWith("give its frontend"),
                                 HasSubstr("its 2 members"), HasSubstr("from the stock controller's security rule")));
  const std::string old = "kubernet";
  EXPECT_THAT(before_each_step, ElementsAre(old, old, old, old, old, "", "", "contract", "contract"));
  EXPECT_EQ(StockChildren(), alone);
  EXPECT_THAT(Rules(), ElementsAre(" 500 Allow Tcp Internet > " + neighbour + " 80",
                                   " 501 Allow Tcp AzureLoadBalancer > * 30020",
                                   " 502 Allow Tcp Internet > " + address + " 80"));
}

TEST_F(AzureTakeOver, TheGapIsTwoOperationsWhereAzureTakesTheMembersWithTheBalancer) {
  const std::string address = Prepare(InternalService("web"));
  admin.Set({{"poolAddressesInParent", "true"}});
  MoveUntilVacating();
  EXPECT_THAT(Move(), SizeIs(2));
  EXPECT_THAT(Serving(address), StartsWith("contract"));
}

TEST_F(AzureTakeOver, TheLastFrontendTakesTheStockBalancerWithItAndTheServiceThenLeavesNothing) {
  const std::string address = Prepare(Service("web", {{"disable-load-balancer-floating-ip", "true"}}));
  EXPECT_THAT(Move(), Contains(HasSubstr("whose last frontend")));
  EXPECT_THAT(Serving(address), StartsWith("contract"));

  us.DeleteAll();
  EXPECT_THAT(admin.List("loadBalancers"), IsEmpty());
  EXPECT_THAT(admin.List("publicIPAddresses"), IsEmpty());
  EXPECT_THAT(Rules(), IsEmpty());
}

TEST_F(AzureTakeOver, APrivateAddressKeepsItsSubnetItsZonesAndItsSourceRanges) {
  Serve(InternalService("db", {{"load-balancer-internal-subnet", "services"}}));
  const std::string address = Prepare(InternalService("web", {{"load-balancer-internal-subnet", "services"}},
                                                      "{loadBalancerSourceRanges: [192.0.2.0/28]}"));
  Move();
  const Json frontend = admin.Get(Successor()->id.text())["properties"]["frontendIPConfigurations"][0];
  EXPECT_EQ(frontend["properties"]["privateIPAddress"].Text(), address);
  EXPECT_EQ(frontend["zones"], Json::Array({"1", "2", "3"}));
  EXPECT_THAT(Rules(), ElementsAre(HasSubstr("AzureLoadBalancer"), HasSubstr("Allow Tcp 192.0.2.0/28 > " + address),
                                   HasSubstr("Deny Tcp * > " + address)));
  EXPECT_EQ(Serving("198.51.100.4"), "kubernetes-internal");
}

TEST_F(AzureTakeOver, NoOtherBalancerOfOursGetsAPrivateAddressOnItsWay) {
  const std::string address = Prepare(InternalService("web"));
  MoveUntilVacating();
  Desired other = WantBalancer(backend);
  us.Make("before", other);

  MoveUntilVacated();
  us = Driver(backend);
  us.List(Kind::kLoadBalancer);
  const auto create = [&] {
    return us.Take(Must(us.topology().Create(us.PermitFor(Kind::kLoadBalancer, "other"), other)));
  };
  EXPECT_THAT(create().error.value().message, HasSubstr(address + ", which is on its way"));
  BalancerOf(other).internal_address = Addresses({address})[0];
  EXPECT_EQ(create().error.value().kind, ErrorKind::kConflict);

  Move();
  EXPECT_THAT(Serving(address), StartsWith("contract-default-web"));
  BalancerOf(other).internal_address.reset();
  EXPECT_FALSE(create().error);
}

TEST_F(AzureTakeOver, ABalancerThatHasGotAMovingAddressAllTheSameCanStillBeChanged) {
  const std::string address = Prepare(InternalService("web"));
  MoveUntilVacated();
  // This driver has not seen the successor, like a create that was sent before it.
  Driver unaware(backend);
  Desired other = WantBalancer(backend);
  BalancerOf(other).internal_address = Addresses({address})[0];
  const ResourceId id = unaware.Make("other", other);

  us.List(Kind::kLoadBalancer);
  BalancerOf(other).listeners.front().port += 1;
  EXPECT_THAT(us.Settle(id, other), testing::Not(testing::IsEmpty()));
}

TEST_F(AzureTakeOver, AUsersAddressInAnotherGroupIsOnlyBorrowed) {
  const std::string path =
      sandbox::azure::GroupId("network-rg") + "/providers/Microsoft.Network/publicIPAddresses/static";
  const Json before = admin.Put(path, sandbox::azure::PublicIpBody({{"owner", "network"}}));
  const std::string address =
      Prepare(Service("web", {{"pip-name", "static"}, {"load-balancer-resource-group", "network-rg"}}));
  EXPECT_FALSE(Inspect().owns_floating_ip);
  SetBlock(desired, "{resourceGroup: elsewhere, options: {directServerReturn: true}}");
  EXPECT_THAT(Inspect().obstacles, ElementsAre(HasSubstr("has another resource group")));
  SetBlock(desired, "{resourceGroup: network-rg, options: {directServerReturn: true}}");
  MoveUntilVacating();
  EXPECT_THAT(Successor()->as<LoadBalancer>().uses, ElementsAre(NamedResource{"resourceGroup", "network-rg"}));
  Move();
  EXPECT_THAT(Serving(address), StartsWith("contract"));
  us.DeleteAll();
  EXPECT_EQ(admin.Get(path)["tags"], before["tags"]);
}

TEST_F(AzureTakeOver, AnAddressThatAnotherClusterOrServiceAlsoHasIsOnlyBorrowed) {
  const Json service = Service("web", {{"pip-name", "theirs"}});
  for (const auto& [services, cluster, owned] : {std::tuple("shop/web", "kubernetes", true),
                                                 {"shop/web", "staging", false},
                                                 {"shop/web,blog/web", "kubernetes", false}}) {
    admin.Put("publicIPAddresses/theirs",
              sandbox::azure::PublicIpBody({{"k8s-azure-service", services}, {"k8s-azure-cluster-name", cluster}}));
    Prepare(service);
    EXPECT_EQ(Inspect().owns_floating_ip, owned) << services << " of " << cluster;
  }
}

TEST_F(AzureTakeOver, ServicesThatShareAFrontendMoveOnlyTogether) {
  const Json first = Service("web");
  const std::string address = Serve(first);
  const Json second = Service("mail", {{"load-balancer-ipv4", address}}, "{ports: [{port: 25}]}");
  Serve(second);
  for (const Json& alone : {first, second}) {
    Claim({alone});
    EXPECT_THAT(Inspect().obstacles, ElementsAre(HasSubstr("is another Service's")));
  }
  Claim({first, second});
  EXPECT_TRUE(Inspect().owns_floating_ip);
  Move();
  EXPECT_THAT(admin.Get(Successor()->id.text())["properties"]["loadBalancingRules"].Items(), SizeIs(2));
  EXPECT_THAT(Serving(address), StartsWith("contract"));
}

TEST_F(AzureTakeOver, ACopyOfTheServiceOrATenantThatNamesItsAddressFindsNothing) {
  const std::string address = Serve(Service("web"));
  const std::string name = admin.List("publicIPAddresses")[0]["name"].Text();
  for (const Json& other : {Service("web"), Service("thief", {{"load-balancer-ipv4", address}, {"pip-name", name}})}) {
    Claim({other});
    EXPECT_FALSE(StockBalancer());
  }
}

TEST_F(AzureTakeOver, APoolOfAddressesShowsMachinesAndLeavesOutWhatIsGone) {
  const Json service = Service("web");
  sandbox::azure::ControllerManager(admin, {}).Ensure(service);
  Claim({service});
  Json pool;
  const std::string network =
      sandbox::azure::GroupId("network-rg") + "/providers/Microsoft.Network/virtualNetworks/shared-vnet";
  for (const char* address : {"192.0.2.11", "192.0.2.99"}) {
    pool.At("properties")
        .At("loadBalancerBackendAddresses")
        .Append(Yaml(fmt::format("{{name: at-{0}, properties: {{ipAddress: {0}, virtualNetwork: {{id: {1}}}}}}}",
                                 address, network)));
  }
  admin.Put(std::string(kStockBalancer) + "/backendAddressPools/kubernetes", pool);
  EXPECT_THAT(Inspect().members, ElementsAre(testing::FieldsAre(Administrator::InterfaceOf("node-1"), "192.0.2.11")));
}

TEST_F(AzureTakeOver, IsRefusedWhileTheNodesReachTheInternetThroughTheRules) {
  stock.outbound_snat = true;
  Prepare(Service("web"));
  EXPECT_THAT(Inspect().obstacles, ElementsAre(HasSubstr("node-1-nic\" reaches the internet through this frontend")));

  Json interface = admin.Get("networkInterfaces/node-1-nic");
  const Json ip = admin.Put("publicIPAddresses/node-1", sandbox::azure::PublicIpBody());
  interface.At("properties")
      .At("ipConfigurations")
      .Items()[0]
      .At("properties")
      .At("publicIPAddress")
      .Set("id", ip["id"]);
  admin.Put("networkInterfaces/node-1-nic", interface);
  EXPECT_THAT(Inspect().obstacles, ElementsAre(HasSubstr("node-2-nic")));

  Json subnet = admin.Get(sandbox::azure::NodesSubnetId());
  subnet.At("properties").At("natGateway").Set("id", Administrator::IdOf("natGateways/out"));
  admin.Put(sandbox::azure::NodesSubnetId(), subnet);
  EXPECT_THAT(Inspect().obstacles, IsEmpty());
}

TEST_F(AzureTakeOver, AnOutboundRuleMustHaveAFrontendOfItsOwn) {
  stock.outbound_snat = true;
  const std::string address = Prepare(Service("web"));
  AddSpareFrontend();
  const std::string pool = "backendAddressPool: {{id: {0}/backendAddressPools/kubernetes}}";
  AddToStock("outboundRules",
             "{{name: out, properties: {{protocol: All, frontendIPConfigurations: [{{id: {1}}}], " + pool + "}}}}");
  EXPECT_THAT(Inspect().obstacles, ElementsAre(HasSubstr("its outbound rule \"out\" on this frontend")));

  Json document = admin.Get(kStockBalancer);
  Json& rule = document.At("properties").At("outboundRules").Items()[0].At("properties");
  rule.At("frontendIPConfigurations").Items()[0].Set("id", document["id"].Text() + "/frontendIPConfigurations/spare");
  const Json before = admin.Put(kStockBalancer, document)["properties"]["outboundRules"][0]["properties"];
  Move();
  EXPECT_THAT(Serving(address), StartsWith("contract"));
  EXPECT_EQ(admin.Get(kStockBalancer)["properties"]["outboundRules"][0]["properties"], before);
}

TEST_F(AzureTakeOver, AScaleSetNeedsAFrontendThatStays) {
  const std::string address = Prepare(Service("web"));
  Serve(Service("blog"));
  const std::string set =
      sandbox::azure::GroupId("Shared-RG") + "/providers/Microsoft.Compute/virtualMachineScaleSets/pool";
  admin.Put(set, Yaml(fmt::format(R"({{location: westeurope, sku: {{capacity: 1}}, properties: {{virtualMachineProfile:
      {{networkProfile: {{networkInterfaceConfigurations: [{{name: nic, properties: {{ipConfigurations: [{{name: ip,
      properties: {{subnet: {{id: {}}}, loadBalancerBackendAddressPools: [{{id: {}/backendAddressPools/kubernetes}}]}}}}]}}}}]}}}}}}}})",
                                  sandbox::azure::NodesSubnetId(), Administrator::IdOf(kStockBalancer))));
  EXPECT_THAT(admin.Send("DELETE", kStockBalancer).body, HasSubstr("LoadBalancerInUseByVirtualMachineScaleSet"));
  EXPECT_THAT(Inspect().obstacles, ElementsAre(HasSubstr("az network lb frontend-ip create")));
  EXPECT_THAT(Inspect().members,
              Contains(testing::Field(&cloud::LivingMember::machine, HasSubstr("/pool/virtualmachines/0/"))));

  AddSpareFrontend();
  Move();
  EXPECT_THAT(Serving(address), StartsWith("contract"));
}

TEST_F(AzureTakeOver, WhatWouldChangeForClientsIsAnObstacle) {
  const auto obstacles = [&](
                             const Json& service, const std::function<void()>& change = [] {}) {
    Prepare(service);
    change();
    return Join(Inspect().obstacles, "; ");
  };
  EXPECT_THAT(obstacles(Service("nat"),
                        [&] {
                          AddToStock("inboundNatRules",
                                     "{{name: ssh, properties: {{protocol: Tcp, frontendPort: 2222, backendPort: 22, "
                                     "frontendIPConfiguration: {{id: {1}}}}}}}");
                        }),
              HasSubstr("its rule \"ssh\" on this frontend would be lost"));
  EXPECT_EQ(obstacles(Service("plain")), "");
  EXPECT_THAT(obstacles(Service("dual", {}, "{ipFamilies: [IPv4, IPv6]}")), HasSubstr("2 of its frontends"));
  EXPECT_THAT(obstacles(Service("global", {{"additional-public-ips", "203.0.113.99"}})),
              HasSubstr("would not follow it"));
  EXPECT_THAT(obstacles(Service("ports"), [&] { SetBlock(desired, "{}"); }),
              HasSubstr("direct server return would be turned off"));
  EXPECT_THAT(obstacles(Service("scope"), [&] { balancer.internal = true; }), HasSubstr("would become a private one"));
  EXPECT_THAT(obstacles(InternalService("fixed"), [&] { balancer.internal_address = Addresses({"192.0.2.40"})[0]; }),
              HasSubstr("would become 192.0.2.40"));
  EXPECT_THAT(obstacles(InternalService("away", {{"load-balancer-internal-subnet", "services"}}),
                        [&] { SetBlock(desired, "options: {directServerReturn: true}"); }),
              HasSubstr("is not in the subnet"));
}

TEST_F(AzureTakeOver, AChangeToTheStockBalancerSinceItWasReadIsNotWrittenOver) {
  for (const bool last : {true, false}) {
    const std::string address = Prepare(Service(last ? "web" : "api"));
    const cloud::Operation stale = MoveUntilVacating();
    const std::string newcomer = Serve(Service(last ? "blog" : "news"));
    EXPECT_EQ(us.Take(stale).error.value().code, "PreconditionFailed");
    EXPECT_EQ(Serving(address), "kubernetes");
    Move();
    EXPECT_EQ(Serving(newcomer), "kubernetes");
  }
}

TEST_F(AzureTakeOver, TwoServicesThatLeaveOneSecurityRuleAtOnceDoNotUndoEachOther) {
  const Json web = Service("web"), blog = Service("blog");
  const std::string neighbour = Serve(Service("news"));
  Serve(web);
  Serve(blog);
  std::vector<cloud::Operation> removals;
  for (const Json& service : {web, blog}) {
    const std::string address = Prepare(service);
    Move([&] { return Serving(address).starts_with("contract"); });
    removals.push_back(std::get<cloud::Operation>(NextStep()));
  }
  for (const cloud::Operation& removal : removals) EXPECT_FALSE(us.Take(removal).error);
  EXPECT_EQ(Rules().front(), " 500 Allow Tcp Internet > " + neighbour + " 80");
}

// Whether the Service is internal, whether it has the stock balancer's last frontend, and what goes wrong.
class AzureTakeOverFaults : public AzureTakeOver,
                            public testing::WithParamInterface<std::tuple<bool, bool, sandbox::Effect>> {};

// The operator is restarted after every turn too.
TEST_P(AzureTakeOverFaults, TheFirstAttemptAtEveryWriteGoesWrongAndTheAddressStillMoves) {
  const auto& [internal, last, effect] = GetParam();
  const StringMap annotations{{"load-balancer-internal", internal ? "true" : "false"}};
  const std::string neighbour = last ? "" : Serve(Service("blog", annotations));
  const std::string address = Prepare(Service("web", annotations, "{loadBalancerSourceRanges: [192.0.2.0/28]}"));
  std::set<std::string> tried;
  Move([&, fault = effect] {
    backend.injector->ClearFaults();
    us = Driver(backend);
    const cloud::Next next = NextStep();
    const auto* step = std::get_if<cloud::Operation>(&next);
    if (step == nullptr || !tried.insert(step->summary()).second) return false;
    for (const char* method : {"PUT", "DELETE"})
      backend.injector->Inject({.method = method, .effect = fault, .delay = 500ms});
    return false;
  });

  EXPECT_THAT(tried, SizeIs(8));
  EXPECT_THAT(Serving(address), StartsWith("contract"));
  EXPECT_THAT(admin.List("loadBalancers"), SizeIs(last ? 1 : 2));
  if (!last) {
    EXPECT_THAT(Serving(neighbour), StartsWith("kubernetes"));
  }
  const auto to_address = [&](const std::string& rule) { return rule.ends_with("/28 > " + address + " 80"); };
  EXPECT_EQ(std::ranges::count_if(Rules(), to_address), 1);
}

INSTANTIATE_TEST_SUITE_P(Simulated, AzureTakeOverFaults,
                         testing::Combine(testing::Bool(), testing::Bool(),
                                          testing::Values(sandbox::Effect::kDropRequest, sandbox::Effect::kDropReply,
                                                          sandbox::Effect::kApplyLate)));

TEST_F(AzureTakeOver, AnOperationThatFailsInAzureOnEitherSideOfTheGapLosesNoAddress) {
  Serve(InternalService("db"));
  const std::string address = Prepare(InternalService("web"));
  const cloud::Operation vacate = MoveUntilVacating();
  admin.Set({{"failOperations", "2"}});
  EXPECT_TRUE(us.Take(vacate).error);
  EXPECT_THAT(Move(), ElementsAre(HasSubstr("its 2 members")));
  EXPECT_THAT(Serving(address), StartsWith("contract"));
}

}  // namespace
}  // namespace claimant::contract
