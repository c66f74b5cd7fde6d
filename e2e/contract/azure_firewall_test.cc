// Balancers on the simulated Azure: their security rules, affinity, IP family and health.
#include <algorithm>

#include "e2e/contract/azure_balancers.h"

namespace claimant::contract {
namespace {

using cloud::Outcome;
using sandbox::azure::SecurityRuleBody;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

TEST_F(AzureBalancers, ExactlyTheNeededPortsAreOpenAndForeignRulesOutlastThem) {
  admin.Put(std::string(kRules) + "/ssh", SecurityRuleBody(501, "*", "22"));
  const std::vector<std::string> before = Rules();
  MakeExternal();
  balancer.listeners.push_back({"tls", Protocol::kTcp, 443, 30443});
  balancer.listeners.push_back({"dns", Protocol::kUdp, 53, 30053, false, HealthCheck{"/ready", 10256}});
  const ResourceId id = us.Make("web", desired);
  EXPECT_THAT(Rules(), ElementsAre(" 500 Allow Tcp AzureLoadBalancer > * 10256", " 501 Allow Tcp * > * 22",
                                   " 502 Allow Tcp Internet > 192.0.2.11,192.0.2.12 30080,30443",
                                   " 503 Allow Udp Internet > 192.0.2.11,192.0.2.12 30053"));

  balancer.listeners.resize(1);
  balancer.source_ranges = Ranges({"203.0.113.0/24", "203.0.113.7/32", "2001:db8::/32"});
  us.Settle(id, desired);
  EXPECT_THAT(Rules(), ElementsAre(before[0], " 502 Allow Tcp 203.0.113.0/24 > 192.0.2.11,192.0.2.12 30080"));

  us.Delete(Kind::kLoadBalancer, id);
  EXPECT_EQ(Rules(), before);
}

TEST_F(AzureBalancers, StoredNamesOfRulesNeverChange) {
  balancer.source_ranges = Ranges({"198.51.100.0/24"});
  balancer.listeners[0].health_check = HealthCheck();
  const std::string name = us.Read(Kind::kLoadBalancer, us.Make("web", desired)).name;
  for (const char* purpose : {"probes", "tcp", "tcp-deny"}) {
    EXPECT_EQ(admin.Get(RulePath(purpose))["properties"]["description"].Text(),
              "Claimant, for load balancer " + name + " in group pvtlbrgv");
  }
}

TEST_F(AzureBalancers, AnInternalOneDeniesTheRestOfTheNetworkAndHasNoRulesUnlessAsked) {
  balancer.manage_security_group.reset();
  const ResourceId id = us.Make("web", desired);
  EXPECT_THAT(Rules(), IsEmpty());

  balancer.source_ranges = Ranges({"198.51.100.0/24"});
  us.Settle(id, desired);
  EXPECT_THAT(Rules(), ElementsAre(" 500 Allow Tcp 198.51.100.0/24 > 192.0.2.11,192.0.2.12 30080",
                                   "4096 Deny Tcp * > 192.0.2.11,192.0.2.12 30080"));

  balancer.source_ranges.clear();
  EXPECT_THAT(us.Settle(id, desired), ElementsAre(HasSubstr("closes"), HasSubstr("opens")));
  EXPECT_THAT(Rules(), IsEmpty());
}

TEST_F(AzureBalancers, AMemberHasItsRuleForAsLongAsItGetsTraffic) {
  const ResourceId id = us.Make("web", desired);
  balancer.members = {backend.machines[1], backend.machines[2]};
  EXPECT_THAT(us.Settle(id, desired),
              ElementsAre(HasSubstr("of 3 members"), HasSubstr("its 2 members"), HasSubstr("of 2 members")));
  balancer.members.clear();
  EXPECT_THAT(us.Settle(id, desired), ElementsAre(HasSubstr("its 0 members"), HasSubstr("remove the security rule")));
}

TEST_F(AzureBalancers, RangesThatCannotBeEnforcedAreRefused) {
  balancer.source_ranges = Ranges({"203.0.113.0/24"});
  const auto beside = [&](const char* source, const char* ports) -> std::string {
    admin.Put(std::string(kRules) + "/theirs", SecurityRuleBody(3000, source, ports));
    us.Discover();
    const auto operation = us.topology().Create(us.PermitFor(Kind::kLoadBalancer, "web"), desired);
    return operation ? "" : operation.error().message;
  };
  EXPECT_THAT(beside("VirtualNetwork", "*"), HasSubstr("rule \"theirs\""));
  EXPECT_EQ(beside("Internet", "*"), "");
  MakeExternal();
  EXPECT_THAT(beside("Internet", "30000-32767"), AllOf(HasSubstr("spec.sourceRanges"), HasSubstr("port 30080")));
  EXPECT_THAT(beside("198.18.0.0/15", "30080"), HasSubstr("198.18.0.0/15"));
  for (const char* source : {"VirtualNetwork", "AzureLoadBalancer", "10.0.0.0/8", "192.0.2.0/24", "203.0.113.7"}) {
    EXPECT_EQ(beside(source, "*"), "") << source;
  }
  EXPECT_EQ(beside("*", "22"), "");

  // A rule that comes later is reported.
  const ResourceId id = us.Make("web", desired);
  admin.Put(std::string(kRules) + "/theirs", SecurityRuleBody(3000, "*", "*"));
  EXPECT_THAT(us.ImpairmentOf(id, desired), IsImpaired(cloud::Impairment::Kind::kExposed, {"rule \"theirs\""}));

  // The members are kept up meanwhile, but no further port is laid open.
  balancer.members = backend.machines;
  EXPECT_THAT(us.Settle(id, desired), testing::Contains(HasSubstr("its 3 members")));
  balancer.listeners.push_back({"tls", Protocol::kTcp, 443, 30443});
  EXPECT_THAT(ErrorOf(us.TrySettle(id, desired)).message, HasSubstr("port 30443"));
}

TEST_F(AzureBalancers, RulesThatWouldHaveNoEffectAreRefused) {
  balancer.members = Addresses({"198.51.100.9"});
  EXPECT_THAT(Refusal(desired).message,
              HasSubstr("neither the subnet nor the network interface of member 198.51.100.9"));
  balancer.manage_security_group = false;
  balancer.source_ranges = Ranges({"203.0.113.0/24"});
  EXPECT_THAT(Refusal(desired).message, HasSubstr("spec.manageSecurityGroup is false"));

  backend.block["securityGroup"] = "absent";
  const Driver lost(backend);
  EXPECT_THAT(lost.topology().capabilities().WhyNot(Feature::kSourceRanges),
              HasSubstr("absent\", which does not exist"));
  EXPECT_FALSE(lost.topology().scope().places.contains("securityGroup"));
  Revoke("Microsoft.Network/networkSecurityGroups/read");
  EXPECT_THAT(us.topology().capabilities().WhyNot(Feature::kSecurityGroups), HasSubstr("may not read"));
  us.Delete(Kind::kLoadBalancer, us.Make("plain", WantBalancer(backend)));
}

TEST_F(AzureBalancers, APriorityIsChosenAtTheLastMomentUnderEitherKindOfPrecondition) {
  const ResourceId id = us.Create("web", desired);
  int priority = 500;
  for (const char* behaviour : {"parent", "child", "ignored"}) {
    admin.Set({{"childIfMatch", behaviour}});
    const cloud::Operation operation = NextOperation(id, desired);
    const http::Response stale = admin.Send("GET", "networkSecurityGroups/nodes-nsg");
    admin.Put(fmt::format("{}/{}", kRules, behaviour), SecurityRuleBody(priority++, "*", "22"));
    backend.injector->Inject({.method = "GET", .reply = stale});

    EXPECT_EQ(us.Take(operation).error.value().kind, ErrorKind::kConflict) << behaviour;
    EXPECT_EQ(us.Take(operation).state, Outcome::State::kDone) << behaviour;
    EXPECT_EQ(admin.Get(RulePath("tcp"))["properties"]["priority"], Json(priority));
    admin.Delete(RulePath("tcp"));
  }
  admin.Set({{"rulesPerGroup", "3"}});
  EXPECT_EQ(ErrorOf(us.TrySettle(id, desired)).kind, ErrorKind::kQuota);
}

TEST_F(AzureBalancers, ARuleIsRepairedAtItsPriorityAndOneWhoseReplyWasLostIsFound) {
  const ResourceId id = us.Create("web", desired);
  backend.injector->Inject({.method = "PUT", .effect = sandbox::Effect::kDropReply});
  ASSERT_EQ(us.Take(NextOperation(id, desired)).state, Outcome::State::kUnknown);
  EXPECT_THAT(Driver(backend).Settle(id, desired), ElementsAre(HasSubstr("its 2 members")));

  admin.Put(RulePath("tcp"), SecurityRuleBody(200, "*", "*"));
  admin.Set({{"failOperations", "1"}});
  EXPECT_FALSE(us.TrySettle(id, desired));
  EXPECT_THAT(us.Settle(id, desired), SizeIs(1));
  EXPECT_THAT(Rules(), ElementsAre(" 200 Allow Tcp VirtualNetwork > 192.0.2.11,192.0.2.12 30080"));

  admin.Set({{"letterCase", "upper"}});
  EXPECT_THAT(us.Settle(id, desired), IsEmpty());
}

TEST_F(AzureBalancers, RulesWhoseBalancerWasDeletedFromOutsideStandInForItUntilTheyAreRemoved) {
  const ResourceId id = us.Make("web", desired);
  admin.Delete(id.text());

  const Resource remains = Driver(backend).Listed(Kind::kLoadBalancer, id);
  EXPECT_EQ(remains.mark.value().identity, us.PermitFor(Kind::kLoadBalancer, "web").mark().identity);
  EXPECT_THAT(NextOperation(id, desired).summary(), HasSubstr("remove the security rule"));
  // To an account of another resource group they are somebody else's.
  Backend neighbour = backend;
  neighbour.block["resourceGroup"] = "network-rg";
  EXPECT_THAT(Driver(neighbour).List(Kind::kLoadBalancer), IsEmpty());

  EXPECT_THAT(us.Delete(Kind::kLoadBalancer, id), SizeIs(1));
  EXPECT_THAT(Rules(), IsEmpty());
  EXPECT_THAT(us.List(Kind::kLoadBalancer), IsEmpty());
}

TEST_F(AzureBalancers, ALockedOneKeepsItsRulesAndARuleThatLostItsDescriptionGoesFirst) {
  const ResourceId id = us.Make("web", desired);
  const std::string lock = id.text() + "/providers/Microsoft.Authorization/locks/keep";
  admin.Put(lock, Yaml("properties: {level: CanNotDelete}"));
  const Resource locked = us.Read(Kind::kLoadBalancer, id);
  const auto operation = std::get<cloud::Operation>(Must(us.topology().Delete(us.owner().Prove(locked).value())));
  EXPECT_EQ(us.Take(operation).error.value().kind, ErrorKind::kDenied);
  EXPECT_THAT(Rules(), SizeIs(1));

  admin.Delete(lock);
  admin.Put(RulePath("tcp"), SecurityRuleBody(500, "*", "30080"));
  EXPECT_THAT(us.Delete(Kind::kLoadBalancer, id), ElementsAre(HasSubstr("security rule"), HasSubstr("delete")));
  EXPECT_THAT(Rules(), IsEmpty());
}

TEST_F(AzureBalancers, RulesAreHandedOverWithTheirBalancerWithoutAGap) {
  balancer.source_ranges = Ranges({"198.51.100.0/24"});
  const ResourceId id = us.As(Tenant::kStranger).Make("web", desired);
  Must(us.Acquire(Kind::kLoadBalancer, id, "web"));

  EXPECT_THAT(us.Settle(id, desired),
              ElementsAre(HasSubstr("write"), HasSubstr("write"), HasSubstr("remove"), HasSubstr("remove")));
  EXPECT_THAT(Rules(), SizeIs(2));
  EXPECT_EQ(admin.Send("GET", RulePath("tcp-deny")).status, 200);
}

TEST_F(AzureBalancers, AnotherClustersRuleForAnEarlierOneOfTheSameNameOutlastsOurs) {
  const ResourceId id = us.Make("web", desired);
  Driver heir = us.As(Tenant::kStranger);
  Must(heir.Acquire(Kind::kLoadBalancer, id, "web"));
  heir.Settle(id, desired);
  admin.Delete(id.text());
  const std::vector<std::string> theirs = Rules();
  ASSERT_THAT(theirs, SizeIs(1));

  ASSERT_EQ(us.Make("web", desired), id);
  EXPECT_THAT(Rules(), SizeIs(2));
  // Our rule goes before the balancer, since theirs stands in for that from then on.
  for (int step = 0; step < 2; ++step) {
    const Resource ours = us.Read(Kind::kLoadBalancer, id);
    us.Take(std::get<cloud::Operation>(Must(us.topology().Delete(us.owner().Prove(ours).value()))));
  }
  EXPECT_EQ(Rules(), theirs);
  EXPECT_EQ(admin.Send("GET", id.text()).status, 404);
}

TEST_F(AzureBalancers, AffinityComesAndGoes) {
  const ResourceId id = us.Make("web", desired);
  for (const bool affinity : {true, false}) {
    balancer.client_affinity = affinity;
    EXPECT_THAT(us.Settle(id, desired), SizeIs(1));
    EXPECT_EQ(admin.Get(id.text() + "/loadBalancingRules/claimant-tcp-80")["properties"]["loadDistribution"].Text(),
              affinity ? "SourceIP" : "Default");
  }
}

TEST_F(AzureBalancers, OneOfIpv6HasMembersRulesAndAnAddressOfThatFamily) {
  balancer.families = {IpFamily::kIPv6};
  EXPECT_THAT(Refusal(desired).message, HasSubstr("192.0.2.11 is not an IPv6 address"));
  balancer.members = Addresses({"fd00:db8:0:1::20"});
  SetBlock(desired, "subnet: services");
  EXPECT_THAT(Refusal(desired).message, HasSubstr("has no IPv6 range"));
  desired.options() = {};

  const ResourceId id = us.Make("inside", desired);
  EXPECT_EQ(us.Read(Kind::kLoadBalancer, id).as<LoadBalancer>().internal_addresses.at(0).ToString(), "fd00:db8:0:1::4");
  EXPECT_THAT(ErrorOf(us.TrySettle(id, WantBalancer(backend))).message, HasSubstr("spec.families"));
  us.Delete(Kind::kLoadBalancer, id);

  balancer.internal = false;
  balancer.floating_ips = {us.Make("web", {.body = DesiredFloatingIp{IpFamily::kIPv6}})};
  balancer.source_ranges = Ranges({"203.0.113.0/24", "2001:db8::/32"});
  us.Make("web", desired);
  EXPECT_THAT(Rules(), ElementsAre(" 500 Allow Tcp 2001:db8::/32 > fd00:db8:0:1::20 30080"));
}

TEST_F(AzureBalancers, MembersHealthIsAzuresViewAResyncLaterAndUnknownIfItMayNotBeAsked) {
  const ResourceId id = us.Make("web", desired);
  EXPECT_FALSE(HealthAfterAResync(id));
  balancer.listeners[0].health_check = HealthCheck();
  us.Settle(id, desired);
  admin.Set({{"downMembers", "192.0.2.12"}});

  EXPECT_TRUE(HealthAfterAResync(id) == MemberHealth());
  EXPECT_TRUE(HealthAfterAResync(id) == (MemberHealth{1, 1}));
  EXPECT_TRUE(us.Read(Kind::kLoadBalancer, id).as<LoadBalancer>().health == (MemberHealth{1, 1}));
  Revoke("Microsoft.Network/loadBalancers/loadBalancingRules/health/action");
  EXPECT_FALSE(HealthAfterAResync(id));
}

TEST_F(AzureBalancers, AResyncAsksAboutFiveRulesInTurnAndNeverAboutAnothersBalancer) {
  admin.Set({{"healthAtOnce", "true"}});
  balancer.listeners.clear();
  for (int port = 1; port <= 7; ++port)
    balancer.listeners.push_back({.port = port, .target_port = port, .health_check = HealthCheck()});
  const ResourceId id = us.Make("web", desired);
  const auto questions = [&] {
    return std::ranges::count_if(backend.injector->Requests(), [](const auto& request) {
      return request.target.find("/health?") != std::string::npos;
    });
  };
  Driver(backend, Tenant::kStranger).List(Kind::kLoadBalancer);
  EXPECT_EQ(questions(), 0);

  EXPECT_TRUE(HealthAfterAResync(id) == MemberHealth());
  EXPECT_TRUE(HealthAfterAResync(id) == (MemberHealth{14, 0}));
  EXPECT_EQ(questions(), 10);
}

}  // namespace
}  // namespace claimant::contract
