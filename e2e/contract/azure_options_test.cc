// The options of addresses and balancers on the simulated Azure: each is followed, changed in place or refused, and
// repaired when it drifts.
#include "e2e/contract/azure_balancers.h"
#include "testing/sandbox/azure/seed.h"

namespace claimant::contract {
namespace {

using Trouble = cloud::Impairment::Kind;
using sandbox::azure::PublicIpBody;
using sandbox::azure::SecurityRuleBody;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

std::string Elsewhere(std::string_view path) {
  return fmt::format("{}/providers/Microsoft.Network/{}", sandbox::azure::GroupId("network-rg"), path);
}

class AzureAddresses : public testing::Test, public Subscription {
 protected:
  static Desired Want(const std::string& block) {
    Desired desired = WantAddress();
    SetBlock(desired, block);
    return desired;
  }

  std::string LabelOf(const ResourceId& id) {
    return admin.Get(id.text())["properties"]["dnsSettings"]["domainNameLabel"].Text();
  }

  Result<cloud::Next> Borrow(const ResourceId& id, const std::string& block) {
    const Resource ip = us.Read(Kind::kFloatingIp, id);
    return us.topology().floating_ips()->ConvergeBorrowed(us.owner().Borrow(ip).value(),
                                                          Want(block).as<DesiredFloatingIp>());
  }
};

TEST_F(AzureAddresses, ALabelAndTagsChangeInPlaceAndAreRepaired) {
  const ResourceId id = us.Make("web", Want("options: {dnsLabel: shop, tags: {team: a}}"));
  const Json first = admin.Get(id.text());
  EXPECT_EQ(first["properties"]["dnsSettings"]["fqdn"].Text(), "shop.westeurope.cloudapp.azure.com");

  const Desired changed = Want("options: {dnsLabel: store, tags: {TEAM: b}}");
  EXPECT_THAT(us.Settle(id, changed), SizeIs(1));
  Json drifted = admin.Get(id.text());
  drifted.At("properties").Erase("dnsSettings");
  drifted.At("tags").Set("TEAM", "c").Set("theirs", "kept");
  admin.Put(id.text(), drifted);
  EXPECT_THAT(us.Settle(id, changed), SizeIs(1));
  const Json repaired = admin.Get(id.text());
  EXPECT_EQ(LabelOf(id), "store");
  EXPECT_EQ(repaired["tags"]["TEAM"].Text() + repaired["tags"]["theirs"].Text(), "bkept");
  EXPECT_EQ(repaired["properties"]["ipAddress"], first["properties"]["ipAddress"]);

  admin.Set({{"letterCase", "upper"}});
  EXPECT_THAT(us.Settle(id, changed), IsEmpty());
  EXPECT_THAT(us.Settle(id, WantAddress()), IsEmpty());
  us.Settle(id, Want("options: {dnsLabel: ''}"));
  EXPECT_FALSE(admin.Get(id.text())["properties"].Has("dnsSettings"));
}

TEST_F(AzureAddresses, ALabelThatIsTakenNamesItsFieldAndDoesNotHoldUpAFailover) {
  us.Make("first", Want("options: {dnsLabel: shop}"));
  const ResourceId id = us.Make("second", WantAddress());
  Desired desired = Want("options: {dnsLabel: shop}");
  std::get<DesiredFloatingIp>(desired.body).attached_to = backend.attachment_points[0];
  EXPECT_FALSE(us.Take(NextOperation(id, desired)).error);
  EXPECT_EQ(us.Read(Kind::kFloatingIp, id).as<FloatingIp>().attached_to, backend.attachment_points[0]);
  EXPECT_THAT(us.Take(NextOperation(id, desired)).error.value().message, HasSubstr("spec.azure.options.dnsLabel"));
}

TEST_F(AzureAddresses, TagsThatWouldForgeAnOwnerAreRefused) {
  for (const char* name : {"Claimant", "claimant-retained", "claimant.resource-group", "k8s-azure-service", "a/b"}) {
    EXPECT_THAT(Refusal(Want(fmt::format("options: {{tags: {{{}: x}}}}", name))).message,
                AllOf(HasSubstr("spec.azure.options.tags"), HasSubstr(name)));
  }
}

TEST_F(AzureAddresses, OneInAnotherGroupIsFoundAfterARestartTakenOverAndDeleted) {
  const Desired desired = Want("resourceGroup: Network-RG");
  const ResourceId id = us.Make("web", desired);
  EXPECT_THAT(admin.List(Elsewhere("publicIPAddresses")), SizeIs(1));
  EXPECT_EQ(admin.Get(id.text())["tags"]["claimant.resource-group"].Text(), "shared-rg");

  Driver restarted(backend);
  const Resource listed = restarted.Listed(Kind::kFloatingIp, id);
  EXPECT_TRUE(restarted.owner().Prove(listed));

  Json stripped = admin.Get(id.text());
  stripped.At("tags").Erase("claimant.resource-group");
  admin.Put(id.text(), stripped);
  EXPECT_THAT(us.Settle(id, desired), SizeIs(1));

  Driver successor = us.As(Tenant::kNamesake);
  Must(successor.Acquire(Kind::kFloatingIp, id, "web"));
  successor.DeleteAll();
  EXPECT_THAT(admin.List(Elsewhere("publicIPAddresses")), IsEmpty());
}

TEST_F(AzureAddresses, AnotherAccountsAddressesAndOtherRegionsStayOutOfScope) {
  const std::string identity = us.As(Tenant::kNamesake).PermitFor(Kind::kFloatingIp, "web").mark().identity;
  admin.Put(Elsewhere("publicIPAddresses/theirs"), PublicIpBody({{"claimant", identity}}));
  admin.Put(Elsewhere("publicIPAddresses/far"), PublicIpBody().Set("location", "eastus"));
  admin.Put(Elsewhere("publicIPAddresses/static"), PublicIpBody());
  EXPECT_THAT(us.List(Kind::kFloatingIp), ElementsAre(testing::Field(&Resource::name, "static")));
}

TEST_F(AzureAddresses, AnAccountThatCannotListItsSubscriptionKeepsToItsOwnGroup) {
  admin.Set({{"listSubscription", "false"}});
  us.Discover();
  us.Listed(Kind::kFloatingIp, us.Make("home", Want("resourceGroup: shared-rg")));
  EXPECT_THAT(Refusal(Want("resourceGroup: network-rg")).message,
              AllOf(HasSubstr("spec.azure.resourceGroup"), HasSubstr("publicIPAddresses/read")));
  admin.Put(Elsewhere("publicIPAddresses/static"), PublicIpBody());
  EXPECT_THAT(ErrorOf(us.Acquire(Kind::kFloatingIp, Key(Elsewhere("publicIPAddresses/static")), "web")).message,
              HasSubstr("could not find it again"));
}

TEST_F(AzureAddresses, APrefixAndIpTagsPlaceANewAddressAndNeverReplaceOne) {
  const std::string prefix =
      admin.Put(Elsewhere("publicIPPrefixes/edge"), sandbox::azure::PublicIpPrefixBody())["id"].Text();
  const std::string block = fmt::format("{{publicIPPrefixID: {}, ipTags: {{RoutingPreference: Internet}}}}", prefix);
  const Json made = admin.Get(us.Make("web", Want(block)).text())["properties"];
  EXPECT_EQ(made["ipAddress"].Text(), "198.19.0.0");
  EXPECT_EQ(made["ipTags"], Yaml("[{ipTagType: RoutingPreference, tag: Internet}]"));

  const ResourceId plain = us.Make("plain", WantAddress());
  const StringMap others{
      {"publicIPPrefixID", prefix}, {"ipTags", "{RoutingPreference: Internet}"}, {"resourceGroup", "network-rg"}};
  for (const auto& [field, value] : others) {
    EXPECT_THAT(ErrorOf(us.TrySettle(plain, Want(fmt::format("{}: {}", field, value)))).message,
                AllOf(HasSubstr("spec.azure." + field), HasSubstr("never replaces")));
  }
  const cloud::Operation create =
      Must(us.topology().Create(us.PermitFor(Kind::kFloatingIp, "lost"), Want("publicIPPrefixID: " + prefix + "2")));
  EXPECT_THAT(us.Take(create).error.value().message, HasSubstr("spec.azure.publicIPPrefixID"));
}

TEST_F(AzureAddresses, ABorrowedOneGetsALabelOnlyIfItHasNoneAndNeverATag) {
  const ResourceId id = Key(Elsewhere("publicIPAddresses/static"));
  const Json before = admin.Put(id.text(), PublicIpBody({{"owner", "network"}}));
  const std::string block = "{resourceGroup: network-rg, options: {dnsLabel: shop, tags: {team: a}}}";
  EXPECT_FALSE(us.Take(std::get<cloud::Operation>(Must(Borrow(id, block)))).error);
  EXPECT_EQ(LabelOf(id), "shop");
  EXPECT_EQ(admin.Get(id.text())["tags"], before["tags"]);
  EXPECT_THAT(std::get<cloud::Settled>(Must(Borrow(id, block))).impairment,
              IsImpaired(Trouble::kDegraded, {"options.tags"}));
  EXPECT_THAT(ErrorOf(Borrow(id, "options: {dnsLabel: store}")).message, HasSubstr("--dns-name store"));
  EXPECT_THAT(ErrorOf(Borrow(id, "options: {dnsLabel: ''}")).message, HasSubstr("--remove dnsSettings"));
}

class AzureOptions : public AzureBalancers {
 protected:
  void Ask(const std::string& options) { SetBlock(desired, "options: {" + options + "}"); }
  Json First(const ResourceId& id, const char* collection) {
    return admin.Get(id.text())["properties"][collection][0]["properties"];
  }

  void Drift(const ResourceId& id, const char* collection, const std::string& changes) {
    Json document = admin.Get(id.text());
    Json& properties = document.At("properties").At(collection).Items().front().At("properties");
    const Json parsed = Yaml(changes);
    for (const auto& [key, value] : parsed.Members()) properties.Set(key, value);
    admin.Put(id.text(), document);
  }

  void MakeExternalWithAddress() {
    MakeExternal();
    balancer.public_addresses = {us.Read(Kind::kFloatingIp, balancer.floating_ips[0]).as<FloatingIp>().address.value()};
  }
};

TEST_F(AzureOptions, StatedTuningIsRepairedAndGoesBackToItsDefaultWhenDropped) {
  const auto tuning = [&](const ResourceId& id) {
    const Json rule = First(id, "loadBalancingRules");
    return rule["idleTimeoutInMinutes"].Dump() + " " + rule["enableTcpReset"].Dump();
  };
  const ResourceId id = us.Make("web", desired);
  Ask("idleTimeoutMinutes: 100, tcpReset: false");
  EXPECT_THAT(us.Settle(id, desired), SizeIs(1));
  Drift(id, "loadBalancingRules", "{idleTimeoutInMinutes: 9, enableTcpReset: true}");
  us.Settle(id, desired);
  EXPECT_EQ(tuning(id), "100 false");

  Ask("");
  us.Settle(id, desired);
  EXPECT_EQ(tuning(id), "4 true");
  Drift(id, "loadBalancingRules", "idleTimeoutInMinutes: 9");
  EXPECT_THAT(us.Settle(id, desired), IsEmpty());
}

TEST_F(AzureOptions, AProbeOverHttpsIsRepaired) {
  balancer.listeners[0].health_check = HealthCheck{.http_path = "/healthz", .https = true};
  const ResourceId id = us.Make("web", desired);
  Drift(id, "probes", "protocol: Http");
  EXPECT_THAT(us.Settle(id, desired), SizeIs(1));
  EXPECT_EQ(First(id, "probes")["protocol"].Text(), "Https");
}

TEST_F(AzureOptions, AFixedPrivateAddressMovesWithinItsSubnetAndStaysWhenDropped) {
  SetBlock(desired, "subnet: services");
  balancer.internal_address = Addresses({"198.51.100.40"})[0];
  const ResourceId id = us.Make("web", desired);
  const auto address = [&] { return First(id, "frontendIPConfigurations")["privateIPAddress"].Text(); };
  EXPECT_EQ(address(), "198.51.100.40");

  Ask("");
  balancer.internal_address = Addresses({"198.51.100.41"})[0];
  us.Settle(id, desired);
  Drift(id, "frontendIPConfigurations", "privateIPAddress: 198.51.100.99");
  us.Settle(id, desired);
  EXPECT_EQ(address(), "198.51.100.41");

  const StringMap refused{{"192.0.2.40", "make the balancer in subnet \"nodes\""},
                          {"198.51.100.3", "Azure reserves"},
                          {"fd00:db8:0:1::9", "is not an IPv4 address"}};
  for (const auto& [text, message] : refused) {
    balancer.internal_address = Addresses({text})[0];
    EXPECT_THAT(ErrorOf(us.TrySettle(id, desired)).message,
                AllOf(HasSubstr("spec.internalAddress"), HasSubstr(message)));
  }
  balancer.internal_address.reset();
  EXPECT_THAT(us.Settle(id, desired), IsEmpty());
  EXPECT_EQ(address(), "198.51.100.41");
}

TEST_F(AzureOptions, AFixedAddressMayBeOfIpv6) {
  admin.AddMachine({"six", {"192.0.2.20", "fd00:db8:0:1::20"}});
  us.Discover();
  balancer.families = {IpFamily::kIPv6};
  balancer.members = Addresses({"fd00:db8:0:1::20"});
  balancer.internal_address = Addresses({"fd00:db8:0:1::80"})[0];
  EXPECT_EQ(us.Read(Kind::kLoadBalancer, us.Make("web", desired)).as<LoadBalancer>().internal_addresses.at(0),
            balancer.internal_address);
}

TEST_F(AzureOptions, ServiceTagsReplaceTheInternetAndAreRepaired) {
  MakeExternal();
  balancer.members.resize(1);
  const ResourceId id = us.Make("web", desired);
  Ask("allowedServiceTags: [AzureFrontDoor.Backend, AzureCloud], denyOtherSources: true");
  EXPECT_EQ(us.ImpairmentOf(id, desired), std::nullopt);
  const auto expected =
      ElementsAre(" 501 Allow Tcp AzureFrontDoor.Backend > 192.0.2.11 30080",
                  " 502 Allow Tcp AzureCloud > 192.0.2.11 30080", "4096 Deny Tcp * > 192.0.2.11 30080");
  EXPECT_THAT(Rules(), expected);

  for (Json rule : admin.List(kRules)) {
    rule.At("properties").Set("sourceAddressPrefix", "Internet");
    admin.Put(rule["id"].Text(), rule);
  }
  us.Settle(id, desired);
  EXPECT_THAT(Rules(), expected);

  balancer.members = {backend.machines[1]};
  us.UpdateMembers(id, desired);
  EXPECT_THAT(Rules(), testing::Contains(" 501 Allow Tcp AzureFrontDoor.Backend > 192.0.2.12 30080"));
}

TEST_F(AzureOptions, ARuleThatAdmitsMoreThanTheTagsIsAnExposureAndOneThatDeniesThemBlocks) {
  MakeExternal();
  Ask("allowedServiceTags: [AzureCloud]");
  const ResourceId id = us.Make("web", desired);
  const std::string theirs = std::string(kRules) + "/theirs";
  for (const char* harmless : {"AzureCloud.westeurope", "VirtualNetwork"}) {
    admin.Put(theirs, SecurityRuleBody(200, harmless, "30080"));
    EXPECT_EQ(us.ImpairmentOf(id, desired), std::nullopt) << harmless;
  }
  Ask("allowedServiceTags: [AzureCloud], denyOtherSources: true");
  EXPECT_THAT(us.ImpairmentOf(id, desired), IsImpaired(Trouble::kExposed, {"allowedServiceTags", "VirtualNetwork"}));

  Ask("allowedServiceTags: [AzureCloud]");
  Json rule = SecurityRuleBody(200, "Internet", "30080");
  admin.Put(theirs, rule);
  EXPECT_THAT(us.ImpairmentOf(id, desired), IsImpaired(Trouble::kExposed, {"\"theirs\""}));
  rule.At("properties").Set("access", "Deny");
  admin.Put(theirs, rule);
  EXPECT_THAT(us.ImpairmentOf(id, desired), IsImpaired(Trouble::kBlocked, {"--source-address-prefixes AzureCloud "}));
}

TEST_F(AzureOptions, DirectServerReturnGetsItsRulesBeforeItsTrafficAndGoesBackAlike) {
  MakeExternalWithAddress();
  balancer.members.resize(1);
  const ResourceId id = us.Make("web", desired);
  const std::vector<std::string> before = Rules();

  Ask("directServerReturn: true, additionalAddresses: [203.0.113.200]");
  EXPECT_THAT(us.Settle(id, desired),
              ElementsAre(HasSubstr("port 80 of the frontend"), HasSubstr("listeners"), HasSubstr("remove")));
  EXPECT_THAT(Rules(), ElementsAre(" 501 Allow Tcp Internet > 203.0.113.1,203.0.113.200 80"));
  EXPECT_EQ(First(id, "loadBalancingRules")["backendPort"], Json(80));
  EXPECT_EQ(us.ImpairmentOf(id, desired), std::nullopt);

  balancer.members = {backend.machines[1]};
  EXPECT_THAT(us.UpdateMembers(id, desired), ElementsAre(HasSubstr("its 1 members")));
  Json denial = SecurityRuleBody(200, "Internet", "80");
  denial.At("properties").Set("access", "Deny");
  admin.Put(std::string(kRules) + "/shut", denial);
  EXPECT_THAT(us.ImpairmentOf(id, desired), IsImpaired(Trouble::kBlocked, {"prefixes 203.0.113.1/32"}));
  admin.Delete(std::string(kRules) + "/shut");

  Ask("");
  balancer.members = {backend.machines[0]};
  us.Settle(id, desired);
  EXPECT_EQ(Rules(), before);
  EXPECT_EQ(First(id, "loadBalancingRules")["enableFloatingIP"], Json(false));
}

TEST_F(AzureOptions, ANewBalancerThatPrefersDirectServerReturnHasRulesThatListNoMember) {
  MakeExternalWithAddress();
  Ask("preferDirectServerReturn: true");
  balancer.members = {backend.machines[0]};
  const ResourceId id = us.Make("web", desired);
  EXPECT_THAT(Rules(), ElementsAre(HasSubstr("Allow Tcp Internet > 203.0.113.1 80")));

  balancer.members = {backend.machines[0], backend.machines[1]};
  EXPECT_THAT(us.UpdateMembers(id, desired), ElementsAre(HasSubstr("its 2 members")));
  balancer.manage_security_group = false;
  us.Settle(id, desired);
  EXPECT_EQ(First(id, "loadBalancingRules")["enableFloatingIP"], Json(true));
}

TEST_F(AzureOptions, PreferringDirectServerReturnChangesNoBalancerThatExists) {
  MakeExternalWithAddress();
  const ResourceId id = us.Make("web", desired);
  Ask("preferDirectServerReturn: true");
  EXPECT_THAT(us.Settle(id, desired), IsEmpty());
}

TEST_F(AzureOptions, DirectServerReturnIsNotChosenWhereOthersRulesAdmitTheClients) {
  const auto is_direct = [&](const char* name) {
    return First(us.Make(name, desired), "loadBalancingRules")["enableFloatingIP"] == Json(true);
  };
  Ask("preferDirectServerReturn: true");
  EXPECT_TRUE(is_direct("managed"));
  balancer.manage_security_group.reset();
  EXPECT_FALSE(is_direct("open"));

  Json denial = SecurityRuleBody(4000, "VirtualNetwork", "*");
  denial.At("properties").Set("access", "Deny");
  admin.Put(std::string(kRules) + "/shut", denial);
  us.Discover();
  EXPECT_TRUE(is_direct("closed"));
  balancer.manage_security_group = false;
  EXPECT_FALSE(is_direct("unmanaged"));

  balancer.manage_security_group = true;
  denial.At("properties").Set("priority", 400);
  admin.Put(std::string(kRules) + "/shut", denial);
  us.Discover();
  EXPECT_FALSE(is_direct("overruled"));
}

TEST_F(AzureOptions, HighAvailabilityPortsAreOneRuleThatSourceRangesGuardOnEveryPort) {
  balancer.listeners.push_back({"tls", Protocol::kTcp, 443, 30443, false, HealthCheck()});
  balancer.members.resize(1);
  const ResourceId id = us.Make("web", desired);
  Ask("highAvailabilityPorts: true, directServerReturn: true");
  balancer.source_ranges = Ranges({"198.51.100.0/24"});
  EXPECT_EQ(us.ImpairmentOf(id, desired), std::nullopt);

  EXPECT_THAT(admin.Get(id.text())["properties"]["loadBalancingRules"].Items(), SizeIs(1));
  EXPECT_EQ(First(id, "loadBalancingRules")["protocol"].Text(), "All");
  EXPECT_EQ(First(id, "probes")["port"], Json(30443));
  EXPECT_THAT(Rules(),
              ElementsAre(HasSubstr("AzureLoadBalancer > * 30443"), HasSubstr("Allow * 198.51.100.0/24 > 192.0.2.4 *"),
                          HasSubstr("Deny * * > 192.0.2.4 *")));
  admin.Put(std::string(kRules) + "/ssh", SecurityRuleBody(200, "VirtualNetwork", "22"));
  EXPECT_THAT(us.ImpairmentOf(id, desired), IsImpaired(Trouble::kExposed, {"\"ssh\"", "frontend 192.0.2.4"}));

  Ask("");
  us.Settle(id, desired);
  EXPECT_THAT(admin.Get(id.text())["properties"]["loadBalancingRules"].Items(), SizeIs(2));
}

TEST_F(AzureOptions, ANewFrontendThatWouldBeExposedGetsNoMembers) {
  admin.Put(std::string(kRules) + "/web", SecurityRuleBody(200, "VirtualNetwork", "80"));
  Ask("directServerReturn: true");
  balancer.source_ranges = Ranges({"198.51.100.0/24"});
  const ResourceId id = us.Create("web", desired);
  EXPECT_THAT(ErrorOf(us.TrySettle(id, desired)).message, HasSubstr("cannot be enforced"));
  EXPECT_THAT(First(id, "backendAddressPools")["loadBalancerBackendAddresses"].Items(), IsEmpty());
}

TEST_F(AzureOptions, WhatAzureCannotDoIsRefusedAndTheBalancerStays) {
  MakeExternalWithAddress();
  const ResourceId id = us.Make("web", desired);
  const Json before = admin.Get(id.text());
  const StringMap cases{{"highAvailabilityPorts: true", "Set directServerReturn"},
                        {"highAvailabilityPorts: true, directServerReturn: true", "only an Internal balancer"},
                        {"additionalAddresses: [203.0.113.200]", "no effect without directServerReturn"}};
  for (const auto& [options, message] : cases) {
    Ask(options);
    EXPECT_THAT(ErrorOf(us.TrySettle(id, desired)).message, HasSubstr(message));
  }
  Ask("");
  balancer.internal = true;
  EXPECT_THAT(ErrorOf(us.TrySettle(id, desired)).message, HasSubstr("spec.scope"));
  EXPECT_EQ(admin.Get(id.text()), before);
}

}  // namespace
}  // namespace claimant::contract
