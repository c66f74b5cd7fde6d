// Services of type LoadBalancer, and balancers whose members come and go.
#include "e2e/scenarios/scenario.h"

namespace claimant::scenarios {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::Each;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::Pair;
using testing::SizeIs;
using testing::StartsWith;

constexpr std::string_view kCondition = "claimant.dev/LoadBalancerReady";

class Services : public Scenario {
 protected:
  // The spec of a Service of ours.
  static std::string Ours(std::string_view more) {
    return Yaml(more).Set("type", "LoadBalancer").Set("loadBalancerClass", "claimant.dev/load-balancer").Dump();
  }

  Json Ingress(const Object& service) { return cluster.Status(service)["loadBalancer"]["ingress"]; }

  // Returns the address.
  std::string AwaitIngress(const Object& service) {
    EVENTUALLY(cluster.Condition(service, kCondition)["status"].Text(), "True");
    return Ingress(service)[0]["ip"].Text();
  }

  // A Service has no generation, so its claim tells when a change has been seen.
  void Change(const Object& service, std::string_view spec) {
    const auto generation = [&] { return cluster.Get(BalancerOf(service))["metadata"]["generation"]; };
    const Json before = generation();
    cluster.Apply(service.With(Ours(spec)));
    EVENTUALLY(generation(), Not(before));
    cluster.Await(BalancerOf(service), "Ready");
  }

  std::vector<Machine> JoinNodes(int count) {
    std::vector<Machine> machines = AddMachines(count);
    for (const Machine& machine : machines) cluster.Join(machine);
    return machines;
  }

  // Where the listener on that port leads. Each node port here is 30000 higher.
  std::set<std::string> BackendsOf(int port, const std::vector<Machine>& nodes) const {
    return At(nodes, facts.direct_server_return ? port : 30000 + port);
  }

  const Object web = Service("web");
};

TEST_F(Services, AServiceGetsItsAddressFollowsChangesAndLetsGoWhileOthersAreUntouched) {
  const std::vector<Machine> nodes = JoinNodes(2);
  const Object stock = Service("stock"), foreign = Service("foreign"), late = Service("late");
  cluster.Apply(
      stock.With("{type: LoadBalancer, ports: [{port: 80, nodePort: 32001}]}") +
      foreign.With("{type: LoadBalancer, loadBalancerClass: example.com/lb, ports: [{port: 80, nodePort: 32002}]}"));
  const Json others = Json::Array({cluster.Get(stock), cluster.Get(foreign)});
  const Snapshot before = cloud.TakeSnapshot();
  cluster.RegisterWebhook(StartWithAccount("limits: {loadBalancers: 1}"));

  // The cloud refuses at first.
  sandbox::FaultRule refusal = facts.creates[Kind::kLoadBalancer];
  refusal.count = sandbox::kForever;
  refusal.reply = {.status = 400};
  cloud.faults().Inject(refusal);
  cluster.Apply(web.With(Ours("ports: [{port: 80, nodePort: 30080}]")));
  EVENTUALLY(cluster.Events(web), Contains(AllOf(StartsWith("Warning "), HasSubstr("400"))));
  EXPECT_EQ(Ingress(web), Json());

  cloud.faults().ClearFaults();
  const std::string address = AwaitIngress(web);
  const Json ingress = Json::Array({Json::Object({{"ip", address}, {"ipMode", "VIP"}})});
  EXPECT_EQ(Ingress(web), ingress);
  Balancer balancer = cloud.Balancers().at(0);
  EXPECT_EQ(balancer.public_address, address);
  EXPECT_THAT(balancer.listeners, ElementsAre(Pair(80, BackendsOf(80, nodes))));
  if (facts.direct_server_return) {
    EXPECT_EQ(cloud.HealthCheckOf(balancer, 80), "tcp 30080");
  }
  EXPECT_THAT(cluster.plane().Kubectl({"get", "service", "web"}), HasSubstr(address));

  // Other ports, and then only the nodes that have a pod: both in place.
  Change(web, "ports: [{port: 443, nodePort: 30443}]");
  balancer.listeners = {{443, BackendsOf(443, nodes)}};
  EXPECT_THAT(cloud.Balancers(), ElementsAre(balancer));
  cluster.plane().Apply(fmt::format(R"(---
      {{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, addressType: IPv4,
      metadata: {{name: web, labels: {{kubernetes.io/service-name: web}}}},
      endpoints: [{{addresses: [10.244.0.9], nodeName: {}}}]}})",
                                    nodes[1].name));
  Change(web, "{ports: [{port: 443, nodePort: 30443}], externalTrafficPolicy: Local, healthCheckNodePort: 31000}");
  if (!facts.has_http_health_checks) balancer.listeners = {{443, BackendsOf(443, {nodes[1]})}};
  EVENTUALLY(cloud.Balancers(), ElementsAre(balancer));
  EXPECT_EQ(cloud.HealthCheckOf(balancer, 443), facts.has_http_health_checks ? "http 31000/healthz" : "");
  EXPECT_EQ(Ingress(web), ingress);

  // One more is over the limit, until the first changes its type.
  cluster.Apply(late.With(Ours("ports: [{port: 22, nodePort: 30022}]")));
  EVENTUALLY(cluster.Events(late),
             Contains(AllOf(StartsWith("Warning LimitReached"), HasSubstr("limits.loadBalancers"))));
  cluster.Patch(web, "spec: {type: ClusterIP}");
  EVENTUALLY(cluster.Get(web)["metadata"]["finalizers"], Json());
  EXPECT_EQ(cluster.Status(web), Yaml("loadBalancer: {}"));
  EXPECT_EQ(cluster.Reason(BalancerOf(web)), "Gone");
  const std::string late_address = AwaitIngress(late);
  EXPECT_THAT(cloud.Balancers(),
              ElementsAre(AllOf(Field(&Balancer::public_address, late_address),
                                Field(&Balancer::listeners, ElementsAre(Pair(22, BackendsOf(22, nodes)))))));

  // A deleted Service stays until its balancer has gone.
  cluster.Delete(late);
  EVENTUALLY(cluster.Get(late), Json());
  EXPECT_THAT(cloud.Balancers(), IsEmpty());
  EVENTUALLY(cloud.Addresses(), IsEmpty());
  EXPECT_THAT(Differences(before, cloud.TakeSnapshot()), IsEmpty());

  EXPECT_EQ(Json::Array({cluster.Get(stock), cluster.Get(foreign)}), others);
  for (const Object& other : {stock, foreign}) EXPECT_THAT(cluster.Events(other), IsEmpty());
}

TEST_F(Services, HeartbeatsCauseNoRequestAndForeignFirewallsAreIntactAfterWeHaveComeAndGone) {
  const std::vector<Machine> nodes = JoinNodes(2);
  cloud.AddForeignFirewall(nodes[0]);
  const Firewall theirs = cloud.FirewallOf(nodes[0]);
  const Snapshot before = cloud.TakeSnapshot();

  // With no resync in sight, every request has another cause.
  Replica& replica = StartWithAccount("{syncInterval: 1h, nodeRoutes: {enabled: true}}");
  const char* ports = "ports: [{port: 80, nodePort: 30080}]";
  const std::string narrow = fmt::format("{{{}, loadBalancerSourceRanges: [203.0.113.0/25]}}", ports);
  std::string with_rules = R"(claimant.dev/manage-security-group: "true")";
  // Otherwise no rule of ours would name the nodes.
  if (facts.direct_server_return)
    with_rules += "\nservice.beta.kubernetes.io/azure-disable-load-balancer-floating-ip: 'true'";
  cluster.Apply(facts.has_security_groups ? web.With(Ours(narrow), with_rules) : web.With(Ours(ports)));
  AwaitIngress(web);
  for (const Machine& node : nodes)
    EVENTUALLY(cluster.Condition(Node(node), "NetworkUnavailable")["status"].Text(), "False");

  Firewall open = theirs;
  EXPECT_EQ(theirs.openings.contains(kForeignOpening), facts.has_security_groups);
  EXPECT_EQ(theirs.address_pairs.contains(kForeignPair), facts.has_address_pairs);
  if (facts.has_security_groups) open.openings.insert("tcp 30080 from 203.0.113.0/25");
  if (facts.filters_at_ports) {
    for (const Machine& node : nodes) open.openings.insert("anything from " + node.PodCidr());
  }
  if (facts.has_address_pairs) open.address_pairs.insert(nodes[0].PodCidr());
  EXPECT_EQ(cloud.FirewallOf(nodes[0]), open);

  // The account's status trails the claims', and its last write must not count as a heartbeat's.
  for (const Kind kind : kKinds)
    EVENTUALLY(cluster.Status(kAccount)["usage"][NamesOf(kind).field]["used"].AsInt(), testing::Optional(Count(kind)));

  // The last report needs an answer, which shows that those before it have been seen.
  ForgetCloudRequests();
  cluster.ForgetRequests();
  for (const char* type : {"Ready", "MemoryPressure", "Ready", "DiskPressure", "Ready", "PIDPressure"}) {
    for (const Machine& node : nodes) cluster.Report(node, type, type == std::string("Ready") ? "True" : "False");
  }
  cluster.Report(nodes[1], "NetworkUnavailable", "True");
  EVENTUALLY(cluster.Condition(Node(nodes[1]), "NetworkUnavailable")["status"].Text(), "False");
  EXPECT_THAT(cloud.faults().Requests(), IsEmpty());
  EXPECT_THAT(cluster.Writes(), Each(Field(&harness::AuditEvent::resource, testing::AnyOf("nodes", "events"))));

  // Resyncs find nothing to do either.
  ResyncQuickly(cluster);
  cluster.Await(kAccount, "Ready");
  replica.AwaitResyncs(1);
  cluster.ForgetRequests();
  replica.AwaitResyncs(1);
  EXPECT_THAT(CloudWrites(), IsEmpty());
  EXPECT_THAT(cluster.Writes(), IsEmpty());

  // Source ranges that the cloud cannot enforce are refused.
  if (!facts.has_security_groups) {
    cluster.Apply(web.With(Ours(narrow)));
    EVENTUALLY(cluster.Events(web),
               Contains(AllOf(StartsWith("Warning InvalidSpec"), HasSubstr("spec.loadBalancerSourceRanges"))));
  }

  cluster.Delete(web);
  cluster.Patch(kAccount, "spec: {nodeRoutes: {enabled: false}}");
  EVENTUALLY(cluster.Get(web), Json());
  for (const Machine& node : nodes) cluster.Await(PodRouteOf(node), "Gone");
  EVENTUALLY(cloud.Addresses(), IsEmpty());
  EXPECT_THAT(Differences(before, cloud.TakeSnapshot()), IsEmpty());
}

TEST_F(Services, SharersKeepOneAddressThroughALostClaimTheFirstOnesDeletionAndATakeover) {
  const std::vector<Machine> nodes = JoinNodes(1);
  const Snapshot empty = cloud.TakeSnapshot();
  Replica& blue = StartWithAccount("{clusterPrefix: blue, limits: {loadBalancers: 1}}");
  cluster.RegisterWebhook(blue);
  const Object mail = Service("mail"), late = Service("late"), claim = BalancerOf(web);
  const std::string share = "claimant.dev/share: public",
                    mail_spec = Ours("ports: [{name: app, port: 25, nodePort: 30025}]");
  const auto listeners = [&] { return cloud.Balancers().at(0).listeners; };

  // The first Service has its address before anybody thinks of sharing it.
  cluster.Apply(web.With(Ours("ports: [{name: app, port: 80, nodePort: 30080}]")));
  const std::string address = AwaitIngress(web);
  cluster.Patch(web, "metadata: {annotations: {" + share + "}}");
  cluster.Apply(mail.With(mail_spec, share));
  EXPECT_EQ(AwaitIngress(mail), address);
  EXPECT_THAT(listeners(), ElementsAre(Pair(25, BackendsOf(25, nodes)), Pair(80, BackendsOf(80, nodes))));

  ForgetCloudRequests();
  cluster.Apply(late.With(Ours("ports: [{port: 80, nodePort: 30081}]"), share));
  EVENTUALLY(cluster.Events(late), Contains(AllOf(StartsWith("Warning Conflict"), HasSubstr("TCP/80"))));
  cluster.Delete(late);
  const Json uid = cluster.Get(claim)["metadata"]["uid"];
  cluster.Delete(claim);
  EVENTUALLY(cluster.Get(claim)["metadata"]["uid"], AllOf(Not(uid), Not(Json())));
  cluster.Await(claim, "Ready");
  EXPECT_EQ(AwaitIngress(mail), address);
  EXPECT_EQ(AwaitIngress(web), address);
  EXPECT_THAT(CloudWrites(), IsEmpty());

  const Json undisturbed = cluster.Status(mail);
  cluster.Delete(web);
  EVENTUALLY(cluster.Get(web), Json());
  EXPECT_THAT(listeners(), ElementsAre(Pair(25, BackendsOf(25, nodes))));
  EXPECT_EQ(cluster.Status(mail), undisturbed);

  // A backup has the Service's annotations, and neither its status nor its claims.
  const Json annotations = cluster.Get(mail)["metadata"]["annotations"];
  Cluster& green = AddCluster();
  green.Join(nodes[0]);
  green.Start();
  green.Apply(Secret() +
              Account(fmt::format("{{clusterPrefix: green, takeOverFrom: [{{clusterID: {}}}]}}", cluster.Id())) +
              mail.With(mail_spec, annotations.Dump()));
  EVENTUALLY(green.Status(mail)["loadBalancer"]["ingress"][0]["ip"].Text(), address);
  blue.Stop();  // It still has the Service, and would make a new balancer once green has deleted this one.
  green.Delete(mail);
  EVENTUALLY(green.Get(mail), Json());
  EVENTUALLY(Differences(empty, cloud.TakeSnapshot()), IsEmpty());
}

TEST_F(Services, InternalSharersHaveOneAddressAndChangeTheirScopeTogether) {
  JoinNodes(1);
  cluster.RegisterWebhook(StartWithAccount());
  const Object mail = Service("mail");
  const auto apply = [&](std::string_view scope) {
    const std::string annotations = fmt::format("{{claimant.dev/share: both, claimant.dev/scope: {}}}", scope);
    cluster.Apply(web.With(Ours("ports: [{port: 80, nodePort: 30080}]"), annotations) +
                  mail.With(Ours("ports: [{port: 25, nodePort: 30025}]"), annotations));
  };
  const auto published = [&] { return std::set{Ingress(web)[0]["ip"].Text(), Ingress(mail)[0]["ip"].Text()}; };
  const auto public_address = [&] { return cloud.Balancers().at(0).public_address; };
  apply("Internal");
  const std::string internal = AwaitIngress(web);
  EXPECT_EQ(AwaitIngress(mail), internal);
  EXPECT_THAT(cloud.Balancers(), ElementsAre(Field(&Balancer::public_address, IsEmpty())));

  apply("External");
  if (facts.provider == "azure") {
    EVENTUALLY(cluster.Condition(mail, kCondition)["message"].Text(), HasSubstr("A change of scope"));
    EXPECT_THAT(published(), ElementsAre(internal));
    return;
  }
  EVENTUALLY(public_address(), Not(IsEmpty()));
  const std::string external = public_address();
  EVENTUALLY(published(), ElementsAre(external));

  apply("Internal");
  EVENTUALLY(published(), ElementsAre(internal));
  // The public address is withdrawn from the Services before it is taken off the balancer.
  EVENTUALLY(public_address(), IsEmpty());
  apply("External");
  EVENTUALLY(published(), ElementsAre(external));
  EXPECT_THAT(cloud.Balancers(), SizeIs(1));
}

class BalancerMembers : public Scenario {
 protected:
  void Choose(std::string_view members, std::string_view listener = "{port: 80, targetPort: 30080}") {
    cluster.Apply(web.With(fmt::format("{{scope: Internal, listeners: [{}], members: {{{}}}}}", listener, members)));
  }

  void AwaitMembers(const std::vector<Machine>& machines,
                    std::source_location caller = std::source_location::current()) {
    harness::Eventually([&] { return cloud.Balancers(); },
                        ElementsAre(Field(&Balancer::listeners, ElementsAre(Pair(80, At(machines, 30080))))),
                        harness::kPatience, caller);
    cluster.Await(web, "Ready", caller);
  }

  std::string Health() {
    const Json condition = cluster.Condition(web, "MembersHealthy");
    return condition["status"].Text() + ": " + condition["message"].Text();
  }

  const Object web = BalancerClaim("web");
};

TEST_F(BalancerMembers, FollowMachinesThenNodesInOneChangeAndReportTheirHealth) {
  Replica& replica = StartWithAccount();
  const std::vector<Machine> nodes = AddMachines(4, {{"role", "worker"}});

  // Machines of another cluster, of which there are none yet.
  Choose("cloudSelector: {matchTags: {role: control-plane}}");
  cluster.Await(web, "NoMembers");
  EXPECT_THAT(cloud.Balancers(), ElementsAre(Field(&Balancer::listeners, ElementsAre(Pair(80, IsEmpty())))));
  const std::vector<Machine> outside = AddMachines(2, {{"role", "control-plane"}});
  AwaitMembers(outside);
  cloud.RemoveMachine(outside[0]);
  AwaitMembers({outside[1]});

  cluster.Join(nodes[0]);
  cluster.Join(outside[1]);
  Choose("nodeSelector: {matchLabels: {role: worker}}");
  AwaitMembers({nodes[0]});

  // While the cloud is busy with one node, two more come and one is excluded.
  ForgetCloudRequests();
  sandbox::FaultRule slow = facts.adds_members;
  slow.effect = Effect::kHoldReply;
  cloud.faults().Inject(slow);
  cluster.Join(nodes[1]);
  EVENTUALLY(cloud.faults().held(), 1U);
  cluster.Join(nodes[2]);
  cluster.Join(nodes[3]);
  cluster.Patch(Node(nodes[0]), "metadata: {labels: {node.kubernetes.io/exclude-from-external-load-balancers: ''}}");
  replica.AwaitResyncs(1);
  cloud.faults().Release();
  AwaitMembers({nodes[1], nodes[2], nodes[3]});
  // Where each newcomer's port must be opened first, the member that leaves does not wait for that.
  std::vector<std::string> writes = CloudWrites();
  const size_t to_ports =
      std::erase_if(writes, [](const std::string& write) { return write.find("/ports/") != std::string::npos; });
  EXPECT_EQ(to_ports, facts.filters_at_ports ? 4 : 0);
  EXPECT_THAT(writes, SizeIs(facts.filters_at_ports ? 3 : (facts.batches_members ? 2 : 4)));

  Choose(fmt::format("addresses: [{}]", facts.members[0]), "{port: 80, targetPort: 30080, healthCheck: {}}");
  EVENTUALLY(Health(), "True: 1 of 1 checks pass.");
  cloud.BreakSecondMember();
  cluster.Patch(web, fmt::format("spec: {{members: {{addresses: [{}, {}]}}}}", facts.members[0], facts.members[1]));
  EVENTUALLY(Health(), "False: 1 of 2 checks pass.");
  cluster.Await(web, "Ready");
}

}  // namespace
}  // namespace claimant::scenarios
