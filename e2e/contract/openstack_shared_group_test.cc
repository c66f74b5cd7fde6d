// The one security group that a cluster's node ports and pod routes share.
#include "e2e/contract/contract.h"
#include "e2e/contract/openstack_fixture.h"

namespace claimant::contract {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;
using testing::StartsWith;
using testing::UnorderedElementsAre;

std::vector<std::string> RuleDescriptions(const Json& group) {
  std::vector<std::string> descriptions;
  for (const Json& rule : group["security_group_rules"].Items()) descriptions.push_back(rule["description"].Text());
  return descriptions;
}

TEST_P(OpenStack, ABalancerAndPodRoutesShareOneGroupThatGoesWithItsLastRule) {
  const ResourceId web = us.Make("web", PublicTo(bed.backend, 30080));
  const ResourceId pods = us.Make("node", PodsOf(bed.backend, 0));

  ASSERT_THAT(GroupsIn(bed), SizeIs(1));
  const Json group = GroupsIn(bed)[0];
  const std::string source = ovn() ? "0.0.0.0/0" : "192.0.2.0/24";
  EXPECT_THAT(RulesOf(group),
              UnorderedElementsAre("ingress tcp 30080-30080 " + source, "ingress  null-null 10.80.0.0/24"));
  EXPECT_THAT(HoldersOf(bed, group), UnorderedElementsAre("192.0.2.11", "192.0.2.12"));
  // These are stored formats.
  const std::string of_web = "cl1-contract-ybaxvryaabaabaaaaaaaaaaaaa-g33hnmgahndjrbwk balancer=" + web.text() +
                             " claim=default.web ns=g6uo5qoo origin=created";
  const std::string of_pods = us.PermitFor(Kind::kRoute, "node").mark().identity +
                              " claim=node origin=created route=" + pods.text() + " to=10.80.0.0/24";
  EXPECT_EQ(group["name"].Text(), "contract-cluster-ybaxvrya");
  EXPECT_EQ(group["description"].Text(), of_web);
  EXPECT_THAT(RuleDescriptions(group), UnorderedElementsAre(of_web, of_pods));
  EXPECT_THAT(Only("/v2.0/address-groups")["name"].Text(), EndsWith(" firewall=auto"));

  us.Delete(Kind::kLoadBalancer, web);
  EXPECT_THAT(RuleDescriptions(GroupsIn(bed).at(0)), ElementsAre(of_pods));
  EXPECT_THAT(HoldersOf(bed, group), ElementsAre("192.0.2.11"));
  Driver(bed.backend).Delete(Kind::kRoute, pods);
  EXPECT_THAT(GroupsIn(bed), IsEmpty());
}

TEST_P(EitherProvider, ThirtyServicesAndThirtyNodesFitTheDefaultQuotasWithOrWithoutTheSetting) {
  for (int i = 0; i < 30; ++i) {
    Desired route = PodsOf(bed.backend, i % 2);
    std::get<DesiredRoute>(route.body).destination = WantRoute(bed.backend, i).as<DesiredRoute>().destination;
    if (i < 16) us.Make(fmt::format("node-{}", i), route);
    Desired desired = PublicTo(bed.backend, 30100 + i);
    BalancerOf(desired).listeners.push_back({"tls", Protocol::kTcp, 443, 30200 + i});
    if (i % 2 == 0) BalancerOf(desired).manage_security_group = true;
    if (i % 3 == 0) BalancerOf(desired).source_ranges = CidrsOf({"198.51.100.0/24"});
    if (i % 5 == 0) BalancerOf(desired).internal = true;
    us.Make(fmt::format("web-{}", i), desired);
    // A port holds ten address pairs.
    std::get<DesiredRoute>(route.body).machine = "";
    if (i >= 16) us.Make(fmt::format("node-{}", i), route);
  }
  ASSERT_THAT(GroupsIn(bed), SizeIs(1));
  EXPECT_THAT(RulesOf(GroupsIn(bed)[0]), SizeIs(30 * 2 + 30));
  us.DeleteAll();
  EXPECT_THAT(GroupsIn(bed), IsEmpty());
}

TEST_P(OvnProvider, APortThatIsNoNodePortOpensOnlyOnItsOwnMembers) {
  us.Make("web", PublicTo(bed.backend, 30080));
  Desired bastion = PublicTo(bed.backend, 22);
  BalancerOf(bastion).members = Addresses({"192.0.2.13"});
  const ResourceId id = us.Make("bastion", bastion);
  ASSERT_THAT(GroupsIn(bed), SizeIs(2));
  for (const Json& group : GroupsIn(bed)) {
    const bool own = group["name"].Text() == "contract-lb-" + id.text();
    EXPECT_THAT(RulesOf(group), ElementsAre(HasSubstr(own ? " 22-22 " : " 30080-30080 ")));
    EXPECT_THAT(HoldersOf(bed, group), SizeIs(own ? 1 : 2));
  }

  Desired low = PublicTo(bed.backend, 20080);
  BalancerOf(low).first_node_port = 20000;
  us.Make("low", low);
  EXPECT_THAT(GroupsIn(bed), SizeIs(2)) << "the account says what a node port is";
}

TEST_P(EitherProvider, AJoiningMemberIsAdmittedFirstAndALeavingOneIsShutOutLastUnlessAnotherClaimUsesIt) {
  Desired desired = PublicTo(bed.backend, 30080);
  const ResourceId id = us.Make("web", desired);
  BalancerOf(desired).members = bed.backend.machines;
  EXPECT_THAT(us.Settle(id, desired), ElementsAre(StartsWith("add security group"), StartsWith("set the members")));

  const ResourceId other = us.Make("other", PublicTo(bed.backend, 30081));
  BalancerOf(desired).members.resize(1);
  EXPECT_THAT(us.Settle(id, desired), ElementsAre(StartsWith("set the members"), StartsWith("remove security group")));
  EXPECT_THAT(HoldersOf(bed, GroupsIn(bed).at(0)), UnorderedElementsAre("192.0.2.11", "192.0.2.12"));
  EXPECT_THAT(us.Settle(other, PublicTo(bed.backend, 30081)), IsEmpty());
}

TEST_P(OvnProvider, APortThatIsAboutToBecomeAMemberKeepsTheGroupAndAFullQuotaKeepsNoDeadMember) {
  const ResourceId other = us.Make("other", PublicTo(bed.backend, 30081));
  Desired desired = PublicTo(bed.backend, 30080);
  const ResourceId id = us.Make("web", desired);
  BalancerOf(desired).members = bed.backend.machines;
  const Resource before = us.Read(Kind::kLoadBalancer, id);
  us.Take(std::get<cloud::Operation>(Must(us.topology().Converge(*us.owner().Prove(before), desired))));
  EXPECT_THAT(us.Settle(other, PublicTo(bed.backend, 30081)), IsEmpty());
  EXPECT_THAT(us.Settle(id, desired), ElementsAre(StartsWith("set the members")));

  bed.administrator.Call("PUT", "/v2.0/quotas/" + bed.member.project_id(), Yaml("quota: {security_group_rule: 6}"));
  BalancerOf(desired).listeners.push_back({"tls", Protocol::kTcp, 443, 30443});
  BalancerOf(desired).members.pop_back();
  EXPECT_EQ(ErrorOf(us.TrySettle(id, desired)).kind, ErrorKind::kQuota);
  EXPECT_THAT(bed.member.List("/v2/lbaas/pools").back()["members"].Items(), SizeIs(2));
}

TEST_P(EitherProvider, AMemberKeepsTheGroupWhileItMovesToATargetPortThatTheGroupOpens) {
  Desired bystander = PublicTo(bed.backend, 30081);
  Desired desired = PublicTo(bed.backend, 30080);
  BalancerOf(bystander).manage_security_group = BalancerOf(desired).manage_security_group = false;
  const ResourceId other = us.Make("other", bystander);
  const ResourceId id = us.Make("web", desired);

  desired = PublicTo(bed.backend, 30082);
  while (GroupsIn(bed).empty() || HoldersOf(bed, GroupsIn(bed)[0]).empty()) {
    const Resource present = us.Read(Kind::kLoadBalancer, id);
    us.Take(std::get<cloud::Operation>(Must(us.topology().Converge(*us.owner().Prove(present), desired))));
  }
  EXPECT_THAT(us.Settle(other, bystander), IsEmpty());
}

TEST_P(OvnProvider, ClaimsThatPlanTheGroupAtOnceTakeTurnsAndADuplicateIsFoldedIntoTheFirst) {
  const std::array desired{PublicTo(bed.backend, 30080), PublicTo(bed.backend, 30081)};
  const std::array ids{us.Create("one", desired[0]), us.Create("two", desired[1])};
  const std::array seen{us.Read(Kind::kLoadBalancer, ids[0]), us.Read(Kind::kLoadBalancer, ids[1])};
  const auto operation = [&](size_t i) {
    return std::get<cloud::Operation>(Must(us.topology().Converge(*us.owner().Prove(seen.at(i)), desired.at(i))));
  };
  EXPECT_EQ(operation(0).lock(), operation(1).lock());
  EXPECT_NE(operation(0).lock(), "");
  us.Take(operation(0));
  EXPECT_TRUE(operation(1).reread());
  EXPECT_NE(us.Read(Kind::kLoadBalancer, ids[1]).revision, seen[1].revision) << "which stops the second create";

  us.Take(operation(1));
  for (const size_t i : {1, 0, 1}) us.Settle(ids.at(i), desired.at(i));
  ASSERT_THAT(GroupsIn(bed), SizeIs(1));
  EXPECT_THAT(RulesOf(GroupsIn(bed)[0]), SizeIs(2));
}

TEST_P(OvnProvider, ARuleThatTwoBalancersNeedPassesToTheOneThatStays) {
  const Desired desired = PublicTo(bed.backend, 30080);
  const ResourceId first = us.Make("first", desired);
  const ResourceId second = us.Make("second", desired);
  us.Delete(Kind::kLoadBalancer, first);
  EXPECT_THAT(RuleDescriptions(GroupsIn(bed).at(0)), ElementsAre(HasSubstr("balancer=" + second.text())));
  EXPECT_THAT(us.Settle(second, desired), IsEmpty());
  us.Delete(Kind::kLoadBalancer, second);
  EXPECT_THAT(GroupsIn(bed), IsEmpty());
}

TEST_P(OvnProvider, ARuleIsNotPassedBackToABalancerThatIsBeingDeleted) {
  const Desired desired = PublicTo(bed.backend, 30080);
  const ResourceId first = us.Make("first", desired);
  const ResourceId second = us.Make("second", desired);
  const Resource leaving = us.Read(Kind::kLoadBalancer, first);
  const auto handover = std::get<cloud::Operation>(Must(us.topology().Delete(*us.owner().Prove(leaving))));
  ASSERT_THAT(handover.summary(), testing::StartsWith("leave rule"));
  us.Take(handover);
  EXPECT_THAT(us.Delete(Kind::kLoadBalancer, second),
              testing::Not(testing::Contains(testing::StartsWith("leave rule"))));
  us.Delete(Kind::kLoadBalancer, first);
  EXPECT_THAT(GroupsIn(bed), IsEmpty());
}

TEST_P(OvnProvider, ARuleWhoseBalancerOrRecordWasDeletedFromOutsideStandsInForItUntilItIsRemoved) {
  us.Make("stays", PublicTo(bed.backend, 30081));
  for (const Desired& desired : {PublicTo(bed.backend, 30080), PodsOf(bed.backend, 0)}) {
    const Kind kind = desired.kind();
    const ResourceId id = us.Make("gone", desired);
    bed.member.Call("DELETE", kind == Kind::kRoute ? "/v2.0/address-groups/" + id.text()
                                                   : "/v2/lbaas/loadbalancers/" + id.text() + "?cascade=true");
    Driver restarted(bed.backend);
    EXPECT_EQ(restarted.Listed(kind, id).mark.value().identity, us.PermitFor(kind, "gone").mark().identity);
    EXPECT_THAT(ErrorOf(restarted.TrySettle(id, desired)).message, HasSubstr("has gone"));
    EXPECT_THAT(RulesOf(GroupsIn(bed).at(0)), ElementsAre(HasSubstr("30081")));
    EXPECT_THAT(us.List(kind), Each(testing::Field(&Resource::id, testing::Ne(id))));
  }
}

TEST_P(OvnProvider, ABalancerThatReusesTheNodePortOfADeletedOneClosesWhatThatLeftOpen) {
  const ResourceId gone = us.Make("gone", PublicTo(bed.backend, 30080));
  bed.member.Call("DELETE", "/v2/lbaas/loadbalancers/" + gone.text() + "?cascade=true");
  us.List(Kind::kLoadBalancer);
  us.Make("inner", WantBalancer(bed.backend));
  EXPECT_THAT(RulesOf(GroupsIn(bed).at(0)), ElementsAre("ingress tcp 30080-30080 192.0.2.0/24"));
}

TEST_P(OvnProvider, AGroupThatNeverGotItsFirstRuleGoesWithTheClaimThatMadeIt) {
  const ResourceId id = us.Create("web", PublicTo(bed.backend, 30080));
  bed.backend.injector->Inject({.method = "POST", .path = "*/security-groups", .effect = sandbox::Effect::kDropReply});
  EXPECT_FALSE(us.TrySettle(id, PublicTo(bed.backend, 30080)));
  bed.member.Call("DELETE", "/v2/lbaas/loadbalancers/" + id.text() + "?cascade=true");
  Driver(bed.backend).DeleteAll();
  EXPECT_THAT(GroupsIn(bed), IsEmpty());
}

TEST_P(EitherProvider, RulesMoveToTheNewClustersGroupAndTheOldOneGoesWithTheLast) {
  Driver old(bed.backend, Tenant::kStranger);
  const std::array desired{PublicTo(bed.backend, 30080), PodsOf(bed.backend, 0)};
  const std::array ids{old.Make("web", desired[0]), old.Make("web", desired[1])};
  for (size_t i = 0; i < ids.size(); ++i) {
    Acquire(desired.at(i).kind(), ids.at(i), "web");
    EXPECT_THAT(us.Settle(ids.at(i), desired.at(i)).at(0), StartsWith(i == 0 ? "create security group" : "open "));
    EXPECT_THAT(GroupsIn(bed), SizeIs(2 - i));
  }
  EXPECT_THAT(RuleDescriptions(GroupsIn(bed).at(0)), Each(StartsWith("cl1-contract-ybax")));
  EXPECT_THAT(RulesOf(GroupsIn(bed).at(0)), SizeIs(2));
}

TEST(SimulatedReplies, ADamagedFieldNeverChangesAWriteForPods) {
  const OpenStackBed bed = OpenStackBed::Simulated();
  ExamineLife(bed.backend, {PodsOf(bed.backend, 0)});
}

}  // namespace
}  // namespace claimant::contract
