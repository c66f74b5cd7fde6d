// Where the firewall opens by default, where it may not, and what is reported then.
#include "e2e/contract/contract.h"
#include "e2e/contract/openstack_fixture.h"

namespace claimant::contract {
namespace {

using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::StartsWith;
using testing::UnorderedElementsAre;
using enum cloud::Impairment::Kind;

constexpr const char* kNodePorts = "{protocol: tcp, port_range_min: 30000, port_range_max: 32767, remote_ip_prefix: ";

std::string DefaultGroupOf(const OpenStackBed& bed) {
  return bed.member.Call("GET", "/v2.0/security-groups?name=default")["security_groups"][0]["id"].Text();
}

Desired Limited(const Backend& backend, const std::vector<std::string>& ranges) {
  Desired desired = PublicTo(backend, 30080);
  BalancerOf(desired).source_ranges = CidrsOf(ranges);
  return desired;
}

TEST_P(EitherProvider, NothingOpensWhereTheMembersGroupsAdmitTheTrafficAlready) {
  AddIngressRule(DefaultGroupOf(bed), kNodePorts + std::string(ovn() ? "0.0.0.0/0}" : "192.0.0.0/16}"));
  AddIngressRule(DefaultGroupOf(bed), "remote_ip_prefix: 10.80.0.0/16");
  us.Discover();
  for (const Desired& desired : {PublicTo(bed.backend, 30080), PodsOf(bed.backend, 0)}) {
    EXPECT_EQ(us.ImpairmentOf(us.Make("web", desired), desired), std::nullopt);
  }
  EXPECT_THAT(GroupsIn(bed), IsEmpty());
}

TEST_P(EitherProvider, OnlyTheMembersThatWouldBlockGetTheGroup) {
  const std::string open = AddSecurityGroup("open");
  AddIngressRule(open, "{}");
  ChangePort(bed.backend.attachment_points[0], "{security_groups: ['" + open + "']}");
  us.Discover();
  us.Make("web", PublicTo(bed.backend, 30080));
  EXPECT_THAT(HoldersOf(bed, GroupsIn(bed).at(0)), ElementsAre("192.0.2.12"));
}

TEST_P(EitherProvider, WithoutLeaveNothingOpensAndTheMissingRuleIsNamed) {
  const std::string source = ovn() ? "0.0.0.0/0" : "192.0.2.0/24";
  const std::string command = fmt::format(
      "`openstack security group rule create --ingress --ethertype IPv4 --protocol tcp --dst-port 30080 --remote-ip "
      "{} {}`",
      source, DefaultGroupOf(bed));
  const auto blocked =
      IsImpaired(kBlocked, {"\"default\"", "TCP/30080 from " + source, command, "spec.manageSecurityGroup to true"});
  Desired desired = PublicTo(bed.backend, 30080);

  const ResourceId old = CreateAsBefore("old", desired);
  EXPECT_THAT(us.ImpairmentOf(old, desired), blocked);

  const Json made = bed.member.Create("/v2/lbaas/loadbalancers", StringMap{{"vip_subnet_id", bed.ids.subnet}});
  const ResourceId adopted = Must(us.Acquire(Kind::kLoadBalancer, Must(ResourceId::Parse(made["id"].Text())), "found"));
  EXPECT_THAT(us.ImpairmentOf(adopted, desired), blocked);

  Backend forbidding = bed.backend;
  forbidding.credentials.content += "[LoadBalancer]\nmanage-security-groups=false\n";
  Driver forbidden(forbidding);
  EXPECT_THAT(forbidden.ImpairmentOf(forbidden.Create("conf", desired), desired), blocked);

  BalancerOf(desired).manage_security_group = false;
  const ResourceId told = us.Create("told", desired);
  EXPECT_THAT(us.ImpairmentOf(told, desired), blocked);
  EXPECT_THAT(GroupsIn(bed), IsEmpty());

  // Either way out works.
  const std::string rule = AddIngressRule(DefaultGroupOf(bed), kNodePorts + source + "}");
  us.Discover();
  EXPECT_EQ(us.ImpairmentOf(told, desired), std::nullopt);
  bed.member.Call("DELETE", "/v2.0/security-group-rules/" + rule);
  us.Discover();
  BalancerOf(desired).manage_security_group = true;
  EXPECT_EQ(us.ImpairmentOf(old, desired), std::nullopt);
  EXPECT_THAT(RulesOf(GroupsIn(bed).at(0)), ElementsAre("ingress tcp 30080-30080 " + source));
}

TEST_P(EitherProvider, WhatCannotBeSeenIsNotBlocked) {
  const Json hidden = bed.administrator.Call("POST", "/v2.0/security-groups", Yaml("security_group: {name: site}"));
  const Json change = Json::Object({{"security_groups", Json::Array({hidden["security_group"]["id"]})}});
  bed.administrator.Call("PUT", "/v2.0/ports/" + bed.backend.attachment_points[0], Json::Object({{"port", change}}));
  AddPort("192.0.2.22", "port_security_enabled: false");
  us.Discover();
  Desired desired = PublicTo(bed.backend, 30080);
  BalancerOf(desired).members = Addresses({"192.0.2.11", "192.0.2.22", "192.0.2.77"});
  EXPECT_EQ(us.ImpairmentOf(CreateAsBefore("old", desired), desired), std::nullopt);
}

TEST_P(AmphoraProvider, AHealthCheckThatIsKeptOutIsNamedToo) {
  AddIngressRule(DefaultGroupOf(bed), kNodePorts + std::string("192.0.2.0/24}"));
  us.Discover();
  Desired desired = PublicTo(bed.backend, 30080);
  BalancerOf(desired).listeners[0].health_check = HealthCheck{.http_path = "/healthz", .port = 10256};
  EXPECT_THAT(us.ImpairmentOf(CreateAsBefore("old", desired), desired), IsImpaired(kBlocked, {"--dst-port 10256"}));

  us.Make("new", desired);
  EXPECT_THAT(RulesOf(GroupsIn(bed).at(0)), ElementsAre("ingress tcp 10256-10256 192.0.2.0/24"));
}

TEST_P(OvnProvider, GroupsThatAdmitOnlySomeOutsidersAreNotWidenedUnasked) {
  AddIngressRule(DefaultGroupOf(bed), kNodePorts + std::string("10.0.0.0/8}"));
  AddIngressRule(DefaultGroupOf(bed),
                 "{protocol: tcp, port_range_min: 30080, port_range_max: 30080, remote_ip_prefix: 198.51.100.0/24}");
  us.Discover();
  const Desired office = PublicTo(bed.backend, 30080);
  EXPECT_THAT(us.ImpairmentOf(us.Make("office", office), office), IsImpaired(kDegraded, {"198.51.100.0/24"}));
  EXPECT_THAT(GroupsIn(bed), IsEmpty());

  us.Make("web", PublicTo(bed.backend, 30081));
  EXPECT_THAT(RulesOf(GroupsIn(bed).at(0)), ElementsAre("ingress tcp 30081-30081 0.0.0.0/0"));
}

TEST_P(OvnProvider, AnInternalBalancerOpensToTheProjectsPrivateRangesAndNeverToTheInternet) {
  OpenStackBed::AddNetwork(bed.member, "offices", {"10.7.0.0/24"});
  us.Discover();
  Desired desired = PublicTo(bed.backend, 30080);
  const ResourceId id = us.Make("web", desired);
  BalancerOf(desired).internal = true;
  us.Settle(id, desired);
  EXPECT_THAT(RulesOf(GroupsIn(bed).at(0)),
              UnorderedElementsAre("ingress tcp 30080-30080 10.0.0.0/8", "ingress tcp 30080-30080 192.0.2.0/24"));

  // The default group admits the project's other machines, which may be all the clients that an old one has.
  BalancerOf(desired).listeners[0].target_port = 30081;
  EXPECT_THAT(us.ImpairmentOf(CreateAsBefore("old", desired), desired),
              IsImpaired(kDegraded, {"only some clients to TCP/30081, and not all of 192.0.2.0/24"}));
}

TEST_P(OvnProvider, SourceRangesNeedNoSettingAndAdmitTheBalancersAddressesOnceAMemberIsAClient) {
  Desired desired = Limited(bed.backend, {"198.51.100.0/24"});
  BalancerOf(desired).listeners[0].health_check = HealthCheck();
  BalancerOf(desired).public_addresses = Addresses({"203.0.113.7"});
  const ResourceId id = us.Make("web", desired);
  EXPECT_EQ(us.ImpairmentOf(id, desired), std::nullopt);
  EXPECT_THAT(RulesOf(GroupsIn(bed).at(0)), ElementsAre("ingress tcp 30080-30080 198.51.100.0/24"));

  BalancerOf(desired).source_ranges = CidrsOf({"192.0.2.11/32"});
  EXPECT_THAT(us.Settle(id, desired), ElementsAre(StartsWith("open "), StartsWith("delete rule")));
  const std::string vip = Only("/v2/lbaas/loadbalancers")["vip_address"].Text();
  EXPECT_THAT(RulesOf(GroupsIn(bed).at(0)),
              UnorderedElementsAre("ingress tcp 30080-30080 192.0.2.11/32", "ingress tcp 30080-30080 " + vip + "/32",
                                   "ingress tcp 30080-30080 203.0.113.7/32"));
}

TEST_P(OvnProvider, ARuleThatDefeatsTheSourceRangesRefusesACreateAndLaterShowsAsExposure) {
  const Desired desired = Limited(bed.backend, {"198.51.100.0/24"});
  for (const char* harmless : {"10.0.0.0/8}", "192.0.2.0/24}", "198.51.100.128/25}"}) {
    AddIngressRule(DefaultGroupOf(bed), kNodePorts + std::string(harmless));
  }
  AddIngressRule(DefaultGroupOf(bed), "{protocol: tcp, port_range_min: 22, port_range_max: 22}");
  us.Discover();
  const ResourceId id = us.Make("web", desired);
  EXPECT_EQ(us.ImpairmentOf(id, desired), std::nullopt);

  const std::string rule = AddIngressRule(DefaultGroupOf(bed), kNodePorts + std::string("198.51.0.0/16}"));
  for (int listing = 0; listing < 6; ++listing) us.List(Kind::kLoadBalancer);
  EXPECT_THAT(us.ImpairmentOf(id, desired), IsImpaired(kExposed, {"\"default\"", rule, "198.51.0.0/16"}));
  us.Discover();
  EXPECT_THAT(ErrorOf(Plan(desired)).message,
              AllOf(StartsWith("spec.sourceRanges"), HasSubstr("\"default\""), HasSubstr(rule)));
}

TEST_P(OvnProvider, SoDoAnotherClaimsRuleAndAPortWhoseSecurityIsTurnedOff) {
  const Desired desired = Limited(bed.backend, {"198.51.100.0/24"});
  const ResourceId id = us.Make("web", desired);
  const ResourceId wide = us.Make("wide", PublicTo(bed.backend, 30080));
  EXPECT_THAT(us.ImpairmentOf(id, desired), IsImpaired(kExposed, {"default/wide", "different target ports"}));
  us.Delete(Kind::kLoadBalancer, wide);
  EXPECT_EQ(us.ImpairmentOf(id, desired), std::nullopt);
  EXPECT_THAT(RulesOf(GroupsIn(bed).at(0)), ElementsAre("ingress tcp 30080-30080 198.51.100.0/24"));

  ChangePort(bed.backend.attachment_points[0], "{security_groups: [], port_security_enabled: false}");
  us.Discover();
  EXPECT_THAT(us.ImpairmentOf(id, desired), IsImpaired(kExposed, {"192.0.2.11", "port security turned off"}));
}

TEST_P(EitherProvider, AGroupThatAnEarlierReleaseMadeIsKeptAsItIs) {
  Desired desired = PublicTo(bed.backend, 30080);
  BalancerOf(desired).manage_security_group = true;
  const ResourceId id = CreateAsBefore("old", desired);
  const std::string group =
      AddSecurityGroup("contract-lb-" + id.text(), us.PermitFor(Kind::kLoadBalancer, "old").mark().ToText());
  const Json made = bed.member.Call("GET", "/v2.0/security-groups/" + group)["security_group"];
  for (const Json& rule : made["security_group_rules"].Items()) {
    bed.member.Call("DELETE", "/v2.0/security-group-rules/" + rule["id"].Text());
  }
  AddIngressRule(group,
                 fmt::format("{{protocol: tcp, port_range_min: 30080, port_range_max: 30080, remote_ip_prefix: {}}}",
                             ovn() ? "0.0.0.0/0" : "192.0.2.0/24"));
  for (const std::string& port : bed.backend.attachment_points)
    ChangePort(port, "{security_groups: ['" + group + "']}");
  us.Discover();
  EXPECT_THAT(us.Settle(id, desired), IsEmpty());

  BalancerOf(desired).members = bed.backend.machines;
  us.Settle(id, desired);
  EXPECT_THAT(GroupsIn(bed), testing::SizeIs(1));
  EXPECT_THAT(HoldersOf(bed, made), testing::SizeIs(3));
}

TEST_P(OvnProvider, PodRoutesFromBeforeOpenNothingAndSayWhatIsMissingOnceThereIsASecondNode) {
  Desired first = PodsOf(bed.backend, 0);
  Desired second = PodsOf(bed.backend, 1);
  const ResourceId first_id = CreateAsBefore("first", first);
  EXPECT_EQ(us.ImpairmentOf(first_id, first), std::nullopt);
  const ResourceId second_id = CreateAsBefore("second", second);
  EXPECT_THAT(us.Settle(second_id, second), Each(Not(HasSubstr("security group"))));
  EXPECT_THAT(us.ImpairmentOf(first_id, first),
              IsImpaired(kBlocked, {"192.0.2.12", "--remote-ip 10.80.0.0/24 " + DefaultGroupOf(bed),
                                    "nodeRoutes.manageSecurityGroup on the CloudAccount to true"}));

  for (Desired* each : {&first, &second}) std::get<DesiredRoute>(each->body).manage_security_group = true;
  EXPECT_EQ(us.ImpairmentOf(first_id, first), std::nullopt);
  EXPECT_EQ(us.ImpairmentOf(second_id, second), std::nullopt);
  EXPECT_THAT(HoldersOf(bed, GroupsIn(bed).at(0)), UnorderedElementsAre("192.0.2.11", "192.0.2.12"));

  for (Desired* each : {&first, &second}) std::get<DesiredRoute>(each->body).manage_security_group = false;
  us.Settle(first_id, first);
  us.Settle(second_id, second);
  EXPECT_THAT(GroupsIn(bed), IsEmpty());
}

TEST_P(OvnProvider, ANewNodesPodsAreAdmittedOnTheOldNodesAndTheOldRoutesDoNotUndoThat) {
  const ResourceId old = CreateAsBefore("old", PodsOf(bed.backend, 0));
  us.Settle(old, PodsOf(bed.backend, 0));
  us.Make("new", PodsOf(bed.backend, 1));
  EXPECT_THAT(us.Settle(old, PodsOf(bed.backend, 0)), IsEmpty());
  EXPECT_THAT(RulesOf(GroupsIn(bed).at(0)), ElementsAre("ingress  null-null 10.80.1.0/24"));
  EXPECT_THAT(HoldersOf(bed, GroupsIn(bed).at(0)), UnorderedElementsAre("192.0.2.11", "192.0.2.12"));
}

TEST_P(OvnProvider, CredentialsThatLapseDoNotHideTheSecurityGroups) {
  const ResourceId id = us.Make("node", PodsOf(bed.backend, 0));
  ASSERT_THAT(GroupsIn(bed), testing::SizeIs(1));
  // The second is the answer to the request with a new token.
  bed.backend.injector->Inject({.path = "*/security-groups", .count = 2, .reply = {.status = 401}});
  us.Discover();
  us.Delete(Kind::kRoute, id);
  EXPECT_THAT(GroupsIn(bed), IsEmpty());
}

TEST_P(OvnProvider, RoutesWorkWithoutLeaveToSeeSecurityGroups) {
  bed.backend.injector->Inject({.path = "*/security-groups", .count = sandbox::kForever, .reply = {.status = 403}});
  Driver limited(bed.backend);
  const ResourceId id = limited.Make("node", PodsOf(bed.backend, 0));
  EXPECT_EQ(limited.ImpairmentOf(id, PodsOf(bed.backend, 0)), std::nullopt);
  EXPECT_TRUE(limited.IsSettled(limited.Listed(Kind::kRoute, id), PodsOf(bed.backend, 0)));
}

}  // namespace
}  // namespace claimant::contract
