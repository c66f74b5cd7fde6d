// Resources that change hands: between clusters, and from outside Claimant.
#include "e2e/scenarios/scenario.h"
#include "e2e/scenarios/terminal.h"

namespace claimant::scenarios {
namespace {

using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::Pair;
using testing::SizeIs;
using testing::StartsWith;
using testing::UnorderedElementsAre;

class Handover : public Scenario {
 protected:
  static std::string From(Cluster& predecessor, std::string_view more = "") {
    return fmt::format("takeOverFrom: [{{clusterID: {}, {}}}]", predecessor.Id(), more);
  }

  // The same claims for either cluster, but for the balancer's member.
  std::string Claims(size_t member) const {
    return address.With("{}") + RouteTo(vpn, "10.80.0.0/16") +
           BalancerWith(web, fmt::format("members: {{addresses: [{}]}}", facts.members.at(member)));
  }

  // The ID and address of the floating IP and of the balancer, once all three claims are ready.
  std::vector<Json> AwaitAddresses(Cluster& holder) const {
    holder.Await(vpn, "Ready");
    const Json ip = holder.Await(address, "Ready"), balancer = holder.Await(web, "Ready");
    return {ip["id"], ip["address"], balancer["id"], balancer["address"]};
  }

  void ExpectAllMarked(const std::string& prefix) {
    const auto ours = StartsWith("cl1-" + prefix + "-");
    EXPECT_THAT(cloud.Addresses(),
                AllOf(SizeIs(facts.balancers_use_floating_ips ? 2 : 1), Each(Field(&Address::identity, ours))));
    EXPECT_THAT(cloud.Balancers(), ElementsAre(Field(&Balancer::identity, ours)));
    EXPECT_THAT(cloud.RouteMarks(), AllOf(Not(IsEmpty()), Each(ours)));
  }

  Cluster& blue = cluster;
  Cluster& green = AddCluster();
  const Object address = AddressClaim("api"), web = BalancerClaim("web"), vpn = RouteClaim("vpn");
};

TEST_F(Handover, ALiveClusterGivesWayAndTwoThatNameEachOtherDoNotTrade) {
  Replica& old = StartWithAccount(fmt::format("{{clusterPrefix: blue, {}}}", From(green)));
  Replica& successor = green.Start();
  blue.Apply(Claims(0));
  const std::vector<Json> addresses = AwaitAddresses(blue);

  // Only what is labelled moves.
  ForgetCloudRequests();
  green.Apply(
      Secret() +
      Account(fmt::format("{{clusterPrefix: green, {}}}", From(blue, "claimSelector: {matchLabels: {move: now}}"))) +
      Claims(1));
  for (const Object& claim : {address, web, vpn}) green.Await(claim, "OwnedByOther");
  EXPECT_THAT(CloudWrites(), IsEmpty());
  green.Patch(web, "metadata: {labels: {move: now}}");
  green.Await(web, "Ready");
  blue.Await(web, "OwnedByOther");
  EXPECT_EQ(blue.Reason(address), "Ready");

  green.Patch(kAccount, fmt::format("spec: {{{}}}", From(blue)));
  EXPECT_EQ(AwaitAddresses(green), addresses);
  for (const Object& claim : {address, web, vpn}) blue.Await(claim, "OwnedByOther");
  EXPECT_THAT(blue.Message(address), AllOf(HasSubstr(green.Id()), HasSubstr("claimant.dev/take-back=1")));
  ExpectAllMarked("green");
  EXPECT_THAT(cloud.Balancers().at(0).listeners, ElementsAre(Pair(80, Members({1}, 8080))));

  ForgetCloudRequests();
  old.AwaitResyncs(2);
  successor.AwaitResyncs(1);
  EXPECT_THAT(CloudWrites(), IsEmpty());

  // Asking for it back works, once.
  blue.Patch(address, "metadata: {annotations: {claimant.dev/take-back: '1'}}");
  EXPECT_EQ(blue.Await(address, "Ready")["address"], addresses[1]);
  green.Await(address, "OwnedByOther");
  green.Patch(address, "metadata: {annotations: {claimant.dev/take-back: '2'}}");
  green.Await(address, "Ready");
  blue.Await(address, "OwnedByOther");

  // The old cluster is wound up, and takes nothing with it.
  ForgetCloudRequests();
  for (const Object& claim : {address, web, vpn}) blue.Delete(claim);
  for (const Object& claim : {address, web, vpn, AddressClaim("web.lb.claimant")}) blue.Await(claim, "Gone");
  EXPECT_THAT(CloudWrites(), IsEmpty());
  EXPECT_EQ(AwaitAddresses(green), addresses);
  EXPECT_THAT(cloud.Routes(), ElementsAre(Route{"10.80.0.0/16", facts.next_hops[0]}));
}

TEST_F(Handover, ARebuiltClusterGetsEverythingBackThoughItIsKilledOnTheWay) {
  const std::vector<Machine> machines = AddMachines(2);
  const std::string pods = machines[0].PodCidr();
  blue.Join(machines[0]);
  Replica& old = StartWithAccount("{clusterPrefix: blue, nodeRoutes: {enabled: true}}");
  blue.Apply(Claims(0));
  const std::vector<Json> addresses = AwaitAddresses(blue);
  blue.Await(PodRouteOf(machines[0]), "Ready");
  // As clusterctl move deletes a claim.
  blue.Patch(address, "metadata: {annotations: {clusterctl.cluster.x-k8s.io/delete-for-move: ''}}");
  blue.Delete(address);
  blue.Await(address, "Gone");
  old.Kill();
  cloud.RemoveMachine(machines[0]);

  // Each of three operators dies while the cloud acts on its writes.
  green.Join(machines[1], pods);
  green.Apply(Secret() +
              Account(fmt::format("{{clusterPrefix: green, nodeRoutes: {{enabled: true}}, {}}}", From(blue))));
  for (const std::string& claim : {address.With("{}"), RouteTo(vpn, "10.80.0.0/16"), Claims(1)}) {
    for (const char* method : {"PUT", "DELETE"}) {
      cloud.faults().Inject({.method = method, .effect = Effect::kHoldReply, .count = sandbox::kForever});
    }
    green.Apply(claim);
    Replica& doomed = green.Start({"--leader-elect=false"});
    EVENTUALLY(cloud.faults().held(), testing::Gt(0));
    doomed.Kill();
    cloud.faults().ClearFaults();
    EVENTUALLY(cloud.faults().held(), 0);
  }
  green.Start({"--leader-elect=false"});
  // Where a route is replaced, an operator may have died between noting its create and sending it. That costs minutes.
  for (const Object& route : {vpn, PodRouteOf(machines[0])}) EVENTUALLY(green.Reason(route), "Ready", 5min);
  EXPECT_EQ(AwaitAddresses(green), addresses);
  green.Await(PodRouteOf(machines[0]), "Ready");
  ExpectAllMarked("green");
  EXPECT_THAT(cloud.Balancers().at(0).listeners, ElementsAre(Pair(80, Members({1}, 8080))));
  EXPECT_THAT(cloud.Routes(),
              UnorderedElementsAre(Route{"10.80.0.0/16", facts.next_hops[0]}, Route{pods, machines[1].address}));

  const Terminal terminal(cloud);
  EXPECT_THAT(terminal.Run(terminal.OnCloud({"cleanup", "--cluster", blue.Id()}), 0), StartsWith("Found nothing"));
}

class Existing : public Scenario {
 protected:
  static std::string Naming(const Address& address, std::string_view policy, std::string_view more = "") {
    return fmt::format("{{existing: {{address: {}, policy: {}}}, {}}}", address.address, policy, more);
  }
  static constexpr const char* kAllowed = "allow: {existing: {}, nodeTargets: {}}";
};

TEST_F(Existing, ABorrowedAddressIsGivenBackAndAnAdoptedOneIsOurs) {
  const Object claim = AddressClaim("api");
  const Machine node = AddMachines(1).at(0);
  cluster.Join(node);
  cloud.AddAddress("by-hand");
  const Address made = cloud.Addresses().at(0);
  const std::string on_node = fmt::format("target: {{nodeName: {}}}", node.name);
  StartWithAccount();
  cluster.Apply(claim.With(Naming(made, "Borrow", on_node)));
  cluster.Await(claim, "NotAllowed");
  EXPECT_THAT(CloudWrites(), IsEmpty());

  cluster.Patch(kAccount, fmt::format("spec: {{{}}}", kAllowed));
  EXPECT_EQ(cluster.Await(claim, "Ready")["id"].Text(), made.id);
  EXPECT_THAT(cloud.Addresses(),
              ElementsAre(AllOf(Field(&Address::identity, ""), Field(&Address::attached_to, node.attachment_point))));
  cluster.Delete(claim);
  cluster.Await(claim, "Gone");
  EXPECT_THAT(cloud.Addresses(), ElementsAre(AllOf(Field(&Address::identity, ""), Field(&Address::attached_to, ""))));

  cluster.Apply(claim.With(Naming(made, "Adopt")));
  EXPECT_EQ(cluster.Await(claim, "Ready")["id"].Text(), made.id);

  // Now that it has a mark, no other cluster gets it either way.
  Cluster& other = AddCluster();
  other.Start();
  ForgetCloudRequests();
  other.Apply(Secret() + Account(fmt::format("{{clusterPrefix: other, {}}}", kAllowed)));
  for (const char* policy : {"Borrow", "Adopt"}) {
    const Object rival = AddressClaim(ToLower(policy));
    other.Apply(rival.With(Naming(made, policy)));
    other.Await(rival, "OwnedByOther");
    other.Delete(rival);
    other.Await(rival, "Gone");
  }
  // Nor does it go with its claim, unless that says so.
  cluster.Delete(claim);
  cluster.Await(claim, "Gone");
  EXPECT_THAT(CloudWrites(), IsEmpty());
  cluster.Apply(claim.With("reclaimPolicy: Delete"));
  EXPECT_EQ(cluster.Await(claim, "Ready")["id"].Text(), made.id);
  cluster.Delete(claim);
  cluster.Await(claim, "Gone");
  EXPECT_THAT(cloud.Addresses(), IsEmpty());
}

// The steps of docs/guides/beside-the-stock-controller.md, with the test in the part of the stock controller.
TEST_F(Existing, AServiceAndAPodRouteMoveOffTheStockControllerAndKeepTheirAddresses) {
  const Object web = Service("web"), claim = AddressClaim("web");
  const Machine node = AddMachines(1).at(0);
  cluster.Join(node);
  const Leftovers stock = cloud.AddStockLeftovers(node.PodRoute());
  cluster.Apply(web.With("{type: LoadBalancer, ports: [{port: 80, nodePort: 30080}]}"));
  StartWithAccount(fmt::format("{{nodeRoutes: {{enabled: true, adoptExisting: true}}, {}}}", kAllowed));
  cluster.Await(PodRouteOf(node), "Ready");

  Json annotations = Json::Object({{"claimant.dev/existing-id", stock.balancer.id}});
  // Azure's controller has one balancer for all Services, so only the address moves.
  const bool whole = facts.provider != "azure";
  if (!whole) {
    cluster.Apply(claim.With(Naming(stock.address, "Adopt")));
    cluster.Await(claim, "Ready");
    cloud.DeleteBalancer(stock.balancer);
    annotations = Yaml("claimant.dev/floating-ip-claims: web");
  }
  cluster.Patch(web, fmt::format("{{metadata: {{annotations: {}}}, spec: {{type: NodePort}}}}", annotations.Dump()));
  cluster.Patch(web, "spec: {type: LoadBalancer, loadBalancerClass: claimant.dev/load-balancer}");
  EVENTUALLY(cluster.Status(web)["loadBalancer"]["ingress"][0]["ip"].Text(), stock.balancer.public_address);
  if (facts.filters_at_ports) {
    // Adoption opens nothing, and this balancer's node port was never open.
    cluster.Await(BalancerOf(web), "TrafficBlocked");
    cluster.Patch(web, R"(metadata: {annotations: {claimant.dev/manage-security-group: "true"}})");
  }
  EXPECT_EQ(cluster.Await(BalancerOf(web), "Ready")["id"].Text() == stock.balancer.id, whole);
  const int target = facts.direct_server_return ? 80 : 30080;
  EXPECT_THAT(cloud.Balancers(), ElementsAre(Field(&Balancer::listeners, ElementsAre(Pair(80, At({node}, target))))));
  EXPECT_THAT(cloud.Routes(), ElementsAre(node.PodRoute()));
  EXPECT_THAT(cloud.RouteMarks(), SizeIs(1));

  // Nothing is left by which the stock controller would know them.
  const std::string project = testing::PrintToString(cloud.TakeSnapshot());
  for (const char* sign : {"kube_service_", "Kubernetes external service", "hcloud-ccm/", "k8s-azure-service"}) {
    EXPECT_THAT(project, Not(HasSubstr(sign)));
  }
}

}  // namespace
}  // namespace claimant::scenarios
