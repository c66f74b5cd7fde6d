// Whether traffic gets through on the simulated Azure: what is opened unasked, and what is reported instead.
#include "e2e/contract/azure_balancers.h"
#include "operator/providers/azure/writes.h"
#include "testing/sandbox/azure/seed.h"

namespace claimant::contract {
namespace {

using sandbox::azure::Administrator;
using sandbox::azure::SecurityRuleBody;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

constexpr auto kBlocked = cloud::Impairment::Kind::kBlocked;
constexpr auto kDegraded = cloud::Impairment::Kind::kDegraded;
constexpr auto kExposed = cloud::Impairment::Kind::kExposed;

class AzureTraffic : public AzureBalancers {
 protected:
  AzureTraffic() { balancer.manage_security_group.reset(); }

  void Allow(int priority, const char* source, const char* ports, const std::string& group = "nodes-nsg") {
    PutRule(group, priority, SecurityRuleBody(priority, source, ports));
  }

  void Deny(int priority, const char* source, const char* ports, const char* direction = "Inbound") {
    Json rule = SecurityRuleBody(priority, source, ports);
    rule.At("properties").Set("access", "Deny").Set("protocol", "*").Set("direction", direction);
    PutRule("nodes-nsg", priority, rule);
  }

  void GiveInterfaceAGroup(const std::string& machine, const std::string& group) {
    Json interface = admin.Get(Administrator::InterfaceOf(machine));
    const Json made = admin.Put("networkSecurityGroups/" + group, Yaml("location: westeurope"));
    interface.At("properties").At("networkSecurityGroup").Set("id", made["id"]);
    admin.Put(Administrator::InterfaceOf(machine), interface);
    us.Discover();
  }

  // Of the subnet "nodes".
  void Dissociate(const char* link) {
    const std::string id = sandbox::azure::NodesSubnetId();
    const std::string network = id.substr(0, id.find("/subnets/"));
    Json document = admin.Get(network);
    document.At("properties").At("subnets").Items().front().At("properties").Erase(link);
    admin.Put(network, document);
    us.Discover();
  }

  Desired PodRoute() const {
    return {.body = DesiredRoute{Must(Cidr::Parse("10.244.1.0/24")), backend.machines[0], backend.attachment_points[0],
                                 /*pod_cidr=*/true}};
  }

 private:
  void PutRule(const std::string& group, int priority, const Json& rule) {
    admin.Put(fmt::format("networkSecurityGroups/{}/securityRules/theirs-{}", group, priority), rule);
    us.Discover();
  }
};

TEST_F(AzureTraffic, ANewPublicBalancerOpensItsPortsBeforeItGetsMembers) {
  MakeExternal();
  const ResourceId id = us.Create("web", desired);
  EXPECT_THAT(us.Settle(id, desired), ElementsAre(HasSubstr("opens tcp port 30080"), HasSubstr("its 2 members")));
  EXPECT_THAT(Rules(), ElementsAre(" 500 Allow Tcp Internet > 192.0.2.11,192.0.2.12 30080"));
  EXPECT_FALSE(us.ImpairmentOf(id, desired));

  balancer.manage_security_group = false;
  EXPECT_THAT(us.ImpairmentOf(id, desired),
              IsImpaired(kBlocked, {"Internet is kept from tcp port 30080 of member 192.0.2.11", "DenyAllInBound",
                                    "Set spec.manageSecurityGroup to true, or run: az network nsg rule create",
                                    "--resource-group 'shared-rg' --nsg-name nodes-nsg --name allow-499 --priority 499 "
                                    "--direction Inbound --protocol 'Tcp' --source-address-prefixes Internet "
                                    "--destination-address-prefixes 192.0.2.0/24 --destination-port-ranges '30080'"}));
  EXPECT_THAT(Rules(), IsEmpty());
  Allow(499, "Internet", "30080");
  EXPECT_FALSE(us.ImpairmentOf(id, desired));
}

TEST_F(AzureTraffic, APortThatAnAdministratorHasOpenedNarrowedOrDeniedIsLeftAsItIs) {
  MakeExternal();
  Allow(100, "*", "30080");
  Allow(101, "203.0.113.0/24", "30022");
  balancer.listeners.push_back({"ssh", Protocol::kTcp, 22, 30022});
  balancer.listeners.push_back({"tls", Protocol::kTcp, 443, 30443});
  const ResourceId id = us.Create("web", desired);
  EXPECT_THAT(us.ImpairmentOf(id, desired),
              IsImpaired(kDegraded, {"port 30022", "the clients of rule \"theirs-101\""}));

  // What we have opened is not taken back for a narrower rule.
  Allow(102, "203.0.113.0/24", "30443");
  Deny(3000, "Internet", "30025");
  balancer.listeners.push_back({"mail", Protocol::kTcp, 25, 30025});
  EXPECT_THAT(us.ImpairmentOf(id, desired), IsImpaired(kBlocked, {"port 30025", "rule \"theirs-3000\""}));
  EXPECT_THAT(Rules(), AllOf(SizeIs(5), testing::Contains(" 500 Allow Tcp Internet > 192.0.2.11,192.0.2.12 30443")));
}

TEST_F(AzureTraffic, AGroupThatDeniesAllIsOpenedForAnInternalOneAndItsProbesUnlessTheDenialComesFirst) {
  Deny(4000, "*", "*");
  balancer.listeners[0].health_check = HealthCheck{"/", 10256};
  const ResourceId id = us.Create("web", desired);
  EXPECT_FALSE(us.ImpairmentOf(id, desired));
  EXPECT_THAT(Rules(), ElementsAre(HasSubstr("AzureLoadBalancer"), HasSubstr("VirtualNetwork"), HasSubstr("Deny")));

  Deny(200, "AzureLoadBalancer", "*");
  EXPECT_THAT(us.ImpairmentOf(id, desired), IsImpaired(kBlocked, {"AzureLoadBalancer is kept from tcp port 10256",
                                                                  "theirs-200", "It comes before", "--priority 199"}));
}

TEST_F(AzureTraffic, OneFromAnEarlierReleaseStaysClosedAndKeepsTheRulesThatItHas) {
  MakeExternal();
  const ResourceId id = us.Create("web", desired);
  Json document = admin.Get(id.text());
  document.At("tags").Erase("claimant.security-rules");
  admin.Put(id.text(), document);
  EXPECT_THAT(us.ImpairmentOf(id, desired), IsImpaired(kBlocked, {"Set spec.manageSecurityGroup to true"}));
  EXPECT_THAT(Rules(), IsEmpty());

  balancer.manage_security_group = true;
  EXPECT_FALSE(us.ImpairmentOf(id, desired));
  balancer.manage_security_group.reset();
  EXPECT_THAT(us.Settle(id, desired), IsEmpty());
}

TEST_F(AzureTraffic, AnAdoptedOneStaysClosedEvenIfItWasOnceOurs) {
  MakeExternal();
  const ResourceId id = us.Create("web", desired);
  admin.Put(id.text(), admin.Get(id.text()).Set("tags", StringMap{{"claimant.security-rules", "auto"}}));
  Must(us.Acquire(Kind::kLoadBalancer, id, "web"));
  EXPECT_THAT(us.ImpairmentOf(id, desired), IsImpaired(kBlocked, {"DenyAllInBound"}));
  EXPECT_THAT(Rules(), IsEmpty());
}

TEST_F(AzureTraffic, AGroupThatIsUnnamedUnreadableOrAbsentIsReported) {
  MakeExternal();
  Backend unnamed = backend;
  unnamed.credentials.content = Yaml(backend.credentials.content).Set("securityGroupName", "").Dump();
  Driver without(unnamed);
  const ResourceId id = without.Create("web", desired);
  EXPECT_THAT(without.ImpairmentOf(id, desired),
              IsImpaired(kBlocked, {"spec.azure.securityGroup", "az network nsg rule create", "nodes-nsg"}));
  Allow(100, "Internet", "30000-32767");
  without.Discover();
  EXPECT_FALSE(without.ImpairmentOf(id, desired));

  Revoke("Microsoft.Network/networkSecurityGroups/read");
  EXPECT_THAT(us.ImpairmentOf(id, desired), IsImpaired(kBlocked, {"may not read", "az role assignment create"}));
  Dissociate("networkSecurityGroup");
  EXPECT_THAT(us.ImpairmentOf(id, desired), IsImpaired(kBlocked, {"az network vnet subnet update", "nodes-nsg'"}));
  const Desired inside = WantBalancer(backend);
  EXPECT_FALSE(us.ImpairmentOf(us.Create("inside", inside), inside));
}

TEST_F(AzureTraffic, WithoutThePermissionToOpenItItGetsItsMembersAndIsOpenedLater) {
  MakeExternal();
  Revoke("Microsoft.Network/networkSecurityGroups/securityRules/write");
  const ResourceId id = us.Create("web", desired);
  EXPECT_EQ(ErrorOf(us.TrySettle(id, desired)).kind, ErrorKind::kDenied);
  EXPECT_THAT(us.Settle(id, desired), ElementsAre(HasSubstr("its 2 members")));
  EXPECT_THAT(us.ImpairmentOf(id, desired),
              IsImpaired(kBlocked, {"securityRules/write", "az network nsg rule create"}));

  admin.Set({{"actions", sandbox::azure::ActionsOfExampleRole()}});
  backend.clock->SleepFor(10min);
  EXPECT_FALSE(us.ImpairmentOf(id, desired));
}

TEST_F(AzureTraffic, ASecondGroupOnAnInterfaceMustAdmitTheClientsTooAndCanKeepOutsidersOut) {
  MakeExternal();
  balancer.members.resize(1);
  balancer.source_ranges = Ranges({"203.0.113.0/24"});
  GiveInterfaceAGroup("node-1", "own");
  const ResourceId id = us.Create("web", desired);
  EXPECT_THAT(us.ImpairmentOf(id, desired),
              IsImpaired(kBlocked, {"--nsg-name own", "--source-address-prefixes 203.0.113.0/24"}));

  Allow(100, "203.0.113.0/24", "*", "own");
  Allow(100, "198.18.0.0/15", "*");
  EXPECT_FALSE(us.ImpairmentOf(id, desired));
  Allow(101, "*", "*", "own");
  EXPECT_THAT(us.ImpairmentOf(id, desired), IsImpaired(kExposed, {"theirs-100", "198.18.0.0/15"}));
}

TEST_F(AzureTraffic, AWiderRuleExposesNothingBehindADenialAndADenialCanBlockTheRanges) {
  MakeExternal();
  balancer.source_ranges = Ranges({"203.0.113.0/24"});
  Deny(1000, "Internet", "*");
  Allow(2000, "*", "*");
  const ResourceId id = us.Create("web", desired);
  EXPECT_FALSE(us.ImpairmentOf(id, desired));
  Deny(100, "203.0.0.0/16", "*");
  EXPECT_THAT(us.ImpairmentOf(id, desired), IsImpaired(kBlocked, {"theirs-100", "change that rule"}));
}

TEST_F(AzureTraffic, AnInternalOneIsExposedToTheNetworkOnceItsRulesGuardNoMember) {
  balancer.source_ranges = Ranges({"198.51.100.0/24"});
  const ResourceId id = us.Create("web", desired);
  EXPECT_FALSE(us.ImpairmentOf(id, desired));
  Dissociate("networkSecurityGroup");
  EXPECT_THAT(us.ImpairmentOf(id, desired), IsImpaired(kExposed, {"neither the subnet nor"}));
  GiveInterfaceAGroup("node-1", "own");
  EXPECT_THAT(us.ImpairmentOf(id, desired), IsImpaired(kExposed, {"AllowVnetInBound", "\"own\""}));
}

TEST_F(AzureTraffic, ABadMemberIsLeftOutAndHoldsUpNoOther) {
  balancer.source_ranges = Ranges({"198.51.100.0/24"});
  const ResourceId id = us.Make("web", desired);
  size_t turn = 0;
  for (const auto& [bad, cause] : StringMap{{"10.9.0.4", "is outside virtual network"},
                                            {"198.51.100.9", "neither the subnet nor"},
                                            {"fd00:db8:0:1::20", "is not an IPv4 address"}}) {
    const std::string good = backend.machines[turn++].ToString();
    balancer.members = Addresses({good, bad});
    EXPECT_THAT(us.ImpairmentOf(id, desired), IsImpaired(kDegraded, {bad, cause}));
    balancer.members = Addresses({bad});
    EXPECT_THAT(ErrorOf(us.TrySettle(id, desired)).message, HasSubstr(cause));
    EXPECT_THAT(us.UpdateMembers(id, desired), IsEmpty());
    EXPECT_THAT(Rules(), testing::Each(HasSubstr("> " + good + " 30080")));
  }
}

TEST_F(AzureTraffic, UnderARefusalANewMemberGetsTheOthersRulesFirstAndNoPortThatTheClaimLacks) {
  balancer.source_ranges = Ranges({"198.51.100.0/24"});
  const ResourceId id = us.Make("web", desired);
  balancer.source_ranges.clear();
  balancer.listeners.push_back({"s1", Protocol::kSctp, 9, 30009});
  balancer.members = Addresses({"192.0.2.12", "192.0.2.13", "198.51.100.9"});
  EXPECT_THAT(us.UpdateMembers(id, desired),
              ElementsAre(HasSubstr("of 3 members"), HasSubstr("of 3 members"), HasSubstr("its 2 members"),
                          HasSubstr("of 2 members"), HasSubstr("of 2 members")));
  EXPECT_THAT(Rules(), ElementsAre(" 500 Allow Tcp 198.51.100.0/24 > 192.0.2.12/31 30080",
                                   "4096 Deny Tcp * > 192.0.2.12/31 30080"));

  balancer.listeners[0].target_port = 30081;
  balancer.members = Addresses({"192.0.2.11", "192.0.2.13"});
  us.UpdateMembers(id, desired);
  EXPECT_THAT(Rules(), testing::Each(HasSubstr("> 192.0.2.13 30080")));
}

TEST_F(AzureTraffic, TheUpkeepOfMembersNeverWritesAFormerOwnersRule) {
  balancer.source_ranges = Ranges({"198.51.100.0/24"});
  const ResourceId id = us.As(Tenant::kStranger).Make("web", desired);
  Must(us.Acquire(Kind::kLoadBalancer, id, "web"));
  balancer.members = Addresses({"192.0.2.13"});
  us.take_instead = [&](const cloud::Operation& operation) {
    const std::vector<std::string>& path = operation.request<azure::Request>().id.path();
    if (std::ranges::count(path, "securityRules") > 0) {
      EXPECT_THAT(path.back(), testing::StartsWith(us.PermitFor(Kind::kLoadBalancer, "web").mark().identity));
    }
    return us.Take(operation);
  };
  us.UpdateMembers(id, desired);
  EXPECT_THAT(Rules(), testing::Contains(HasSubstr("> 192.0.2.13 30080")));
}

TEST_F(AzureTraffic, AnAddressOnAMachineThatNoRuleOpensSaysSo) {
  const Desired address = WantAddress(backend.attachment_points[0]);
  const ResourceId id = us.Create("edge", address);
  Allow(100, "VirtualNetwork", "*");
  EXPECT_THAT(us.ImpairmentOf(id, address), IsImpaired(kBlocked, {"192.0.2.11", "az network nsg rule create"}));
  Allow(101, "203.0.113.7", "22");
  EXPECT_FALSE(us.ImpairmentOf(id, address));
  Revoke("Microsoft.Network/networkSecurityGroups/read");
  EXPECT_THAT(us.ImpairmentOf(id, address), IsImpaired(kDegraded, {"cannot tell"}));
  Dissociate("networkSecurityGroup");
  EXPECT_THAT(us.ImpairmentOf(id, address), IsImpaired(kBlocked, {"az network vnet subnet update"}));
}

TEST_F(AzureTraffic, APodRouteNeedsItsTableOnTheSubnetAndNoRuleAgainstIt) {
  const ResourceId id = us.Create("pods", PodRoute());
  EXPECT_FALSE(us.ImpairmentOf(id, PodRoute()));
  Deny(4000, "*", "*", "Outbound");
  EXPECT_THAT(us.ImpairmentOf(id, PodRoute()), IsImpaired(kBlocked, {"theirs-4000", "--direction Outbound"}));
  Deny(3000, "VirtualNetwork", "*");
  Allow(100, "*", "22");
  EXPECT_THAT(us.ImpairmentOf(id, PodRoute()), IsImpaired(kBlocked, {"theirs-3000", "10.244.1.0/24"}));
  Dissociate("routeTable");
  EXPECT_THAT(us.ImpairmentOf(id, PodRoute()), IsImpaired(kBlocked, {"subnet \"nodes\"", "--route-table"}));
}

TEST_F(AzureTraffic, ARouteToTheAddressOfAMachineThatDoesNotForwardIsBlocked) {
  admin.AddMachine({.name = "deaf", .addresses = {"192.0.2.50"}, .ip_forwarding = false});
  us.Discover();
  const Desired route{.body = DesiredRoute{backend.route_range, Addresses({"192.0.2.50"})[0]}};
  EXPECT_THAT(us.ImpairmentOf(us.Create("vpn", route), route), IsImpaired(kBlocked, {"--ip-forwarding true"}));
}

}  // namespace
}  // namespace claimant::contract
