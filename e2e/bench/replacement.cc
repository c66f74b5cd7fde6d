// What replacing nodes costs on Hetzner Cloud and Azure, in simulated time. The accounts keep their default rates.
#include <algorithm>
#include <deque>
#include <map>

#include "e2e/bench/report.h"
#include "e2e/priorities/simulated_operator.h"
#include "operator/base/testing.h"
#include "testing/sandbox/azure/testing.h"

namespace claimant::bench {
namespace {

using priorities::SentRequest;
using priorities::SimulatedOperator;

constexpr int kServicesOfACluster = 20;

std::string NodeNumbered(int number) { return fmt::format("node-{}", number); }

Json NodeAt(int number, const std::string& address, bool ready = true) {
  return Yaml(fmt::format(R"(
    apiVersion: v1
    kind: Node
    metadata: {{name: node-{0}}}
    spec: {{podCIDRs: [10.244.{0}.0/24]}}
    status:
      addresses: [{{type: InternalIP, address: {1}}}]
      conditions: [{{type: Ready, status: "{2}"}}])",
                          number, address, ready ? "True" : "Unknown"));
}

// "40 POST load_balancers/add_target, 20 GET load_balancers/ID, ...", the most frequent first.
std::string Breakdown(const std::vector<SentRequest>& requests) {
  std::map<std::string, int> counts;
  for (const SentRequest& request : requests) {
    std::vector<std::string> words = Split(request.path.substr(request.path.starts_with("/v1/") ? 4 : 1), '/');
    if (const auto start = std::ranges::find(words, "Microsoft.Network"); start != words.end())
      words.erase(words.begin(), start + 1);
    for (size_t i = 1; i < words.size(); i += 2) words[i] = "*";
    ++counts[request.method + " " + Join(words, "/")];
  }
  std::multimap<int, std::string, std::greater<>> sorted;
  for (const auto& [what, count] : counts) sorted.emplace(count, what);
  std::vector<std::string> parts;
  parts.reserve(sorted.size());
  for (const auto& [count, what] : sorted) parts.push_back(fmt::format("{} `{}`", count, what));
  return Join(parts);
}

// Each cluster has a network of its own, since one takes only 100 routes, and an address that follows its nodes.
class HetznerClusters {
 public:
  static constexpr int kClusters = 5, kMachines = 30, kReplacements = 2, kServers = kMachines + kReplacements;

  HetznerClusters() {
    for (int cluster = 0; cluster < kClusters; ++cluster) {
      const Json reply = Call("POST", "/v1/networks",
                              fmt::format(R"(
        name: network-{}
        ip_range: 10.0.0.0/8
        subnets: [{{type: cloud, network_zone: eu-central, ip_range: 10.0.0.0/23}}])",
                                          cluster));
      networks_.push_back(reply["network"]["id"].Dump());
    }
    project_->cloud->Inspect([&](std::string_view /*type*/, const Json& object) {
      if (object["name"].Text().starts_with("spare-")) servers_.push_back(object["id"].Dump());
    });
    for (int cluster = 0; cluster < kClusters; ++cluster) {
      for (int node = 0; node < kMachines; ++node) Attach(cluster, node);
    }
    project_->scheduler.RunUntil(project_->scheduler.Now() + 1min);
    for (int cluster = 0; cluster < kClusters; ++cluster) Start(cluster);
  }

  // The start is not what is measured, so it gets all the requests that it wants.
  bool Settle() {
    const auto refill = [&] { return Call("POST", "/sandbox/refill").IsObject(); };
    clusters_.front().RunUntil(refill, 5min);
    const bool settled = std::ranges::all_of(clusters_, [](auto& sim) { return sim.Settle(Kind::kRoute, kMachines); });
    refill();
    TakeRequests();
    return settled;
  }

  // A new node joins. While the balancers are busy with it, the node with the address fails, and is deleted a minute
  // later, before its server. Returns how long the address took to arrive elsewhere.
  Duration Replace(int cluster, int round) {
    SimulatedOperator& sim = clusters_[cluster];
    const auto holder = [&] {
      return sim.cluster().Find({"FloatingIPClaim", "default", "edge"})["status"]["target"].Text();
    };
    Attach(cluster, kMachines + round);
    sim.RunFor(30s);
    sim.cluster().Put(NodeAt(kMachines + round, AddressOf(kMachines + round)));
    sim.RunFor(3s);

    const std::string name = holder();
    const int old = static_cast<int>(ParseInt(name.substr(name.find('-') + 1)).value());
    const Instant failed = sim.Now();
    sim.cluster().Put(NodeAt(old, AddressOf(old), /*ready=*/false));
    EXPECT_TRUE(sim.RunUntil([&] { return holder() != name && !holder().empty(); }, 1min));
    const Duration failover = sim.Now() - failed;
    sim.RunFor(1min);
    Must(sim.cluster().Remove({"Node", "", name}));
    sim.RunFor(1min);
    Call("DELETE", "/v1/servers/" + servers_.at(cluster * kServers + old));
    return failover;
  }

  std::vector<SentRequest> TakeRequests() {
    std::vector<SentRequest> all;
    for (SimulatedOperator& sim : clusters_)
      std::ranges::move(std::exchange(sim.requests(), {}), std::back_inserter(all));
    return all;
  }

  void ExpectEveryNodeServed() {
    int routes = 0, full_balancers = 0;
    project_->cloud->Inspect([&](std::string_view /*type*/, const Json& object) {
      routes += static_cast<int>(object["routes"].Items().size());
      full_balancers += object["targets"].Items().size() == kMachines ? 1 : 0;
    });
    EXPECT_EQ(routes, kClusters * kMachines);
    EXPECT_EQ(full_balancers, kClusters * kServicesOfACluster);
  }

  simulation::Scheduler& time() { return project_->scheduler; }

 private:
  static std::string AddressOf(int node) { return fmt::format("10.0.1.{}", 10 + node); }

  Json Call(const char* method, const std::string& path, const std::string& yaml = "") {
    const http::Response response = project_->cloud->Handle(
        {.method = method,
         .url = {"https", "cloud.test", 443, path},
         .headers = {{"Authorization", "Bearer " + project_->cloud->account().secret.at("token")}},
         .body = yaml.empty() ? "" : Yaml(yaml).Dump()});
    if (!response.ok()) throw std::runtime_error(path + ": " + response.body);
    return response.body.empty() ? Json() : Must(Json::Parse(response.body));
  }

  void Attach(int cluster, int node) {
    Call("POST", "/v1/servers/" + servers_.at(cluster * kServers + node) + "/actions/attach_to_network",
         fmt::format("{{network: {}, ip: {}}}", networks_[cluster], AddressOf(node)));
  }

  void Start(int cluster) {
    SimulatedOperator& sim = clusters_.emplace_back(project_, fmt::format(R"(
      clusterPrefix: cluster-{0}
      nodeRoutes: {{enabled: true}}
      hetzner: {{network: network-{0}, loadBalancerType: lb21}})",
                                                                          cluster));
    for (int node = 0; node < kMachines; ++node) sim.cluster().Put(NodeAt(node, AddressOf(node)));
    sim.AddServices(kServicesOfACluster);
    sim.cluster().Put(Yaml(R"(
      apiVersion: claimant.dev/v1alpha1
      kind: FloatingIPClaim
      metadata: {name: edge, namespace: default}
      spec: {target: {nodeSelector: {}}})"));
  }

  const std::shared_ptr<priorities::SimulatedProject> project_ = std::make_shared<priorities::SimulatedProject>(
      "hetzner", StringMap{{"max-load-balancers", std::to_string(kClusters * kServicesOfACluster)},
                           {"spare-servers", std::to_string(kClusters * kServers)},
                           {"action-time", "1s"}});
  std::vector<std::string> networks_;
  std::vector<std::string> servers_;
  std::deque<SimulatedOperator> clusters_;
};

TEST(Replacement, OnHetzner) {
  constexpr int kTurns = HetznerClusters::kClusters * HetznerClusters::kReplacements;
  HetznerClusters project;
  ASSERT_TRUE(project.Settle());
  const Instant start = project.time().Now();
  Duration slowest{};
  for (int turn = 0; turn < kTurns; ++turn) {
    slowest = std::max(slowest, project.Replace(turn % HetznerClusters::kClusters, turn / HetznerClusters::kClusters));
    project.time().RunUntil(start + (turn + 1) * Duration(1h) / kTurns);
  }
  project.ExpectEveryNodeServed();
  const std::vector<SentRequest> requests = project.TakeRequests();
  ReportAtMost(
      "Hetzner, 5 clusters of 20 Services and 30 nodes, each replacing a node every 30 minutes: requests an hour",
      static_cast<double>(requests.size()), 2400);
  Report({.what = "Those requests", .measured = Breakdown(requests)});
  ReportAtMost("The slowest failover meanwhile, until the address has arrived",
               std::chrono::duration<double>(slowest).count(), 5, " s");
}

// The most that a bucket which regains `rate` tokens a second lacks at any time.
double DeepestDraw(const std::vector<Instant>& times, double rate) {
  double drawn = 0, deepest = 0;
  for (size_t i = 0; i < times.size(); ++i) {
    const double pause = i == 0 ? 0 : std::chrono::duration<double>(times[i] - times[i - 1]).count();
    drawn = std::max(0.0, drawn - rate * pause) + 1;
    deepest = std::max(deepest, drawn);
  }
  return deepest;
}

double MostInFiveMinutes(const std::vector<Instant>& times) {
  ptrdiff_t most = 0;
  for (auto first = times.begin(); first != times.end(); ++first)
    most = std::max(most, std::lower_bound(first, times.end(), *first + 5min) - first);
  return static_cast<double>(most);
}

double DestinationsInRules(SimulatedOperator& sim) {
  size_t count = 0;
  sim.cloud().Inspect([&](std::string_view /*type*/, const Json& document) {
    for (const Json& rule : document["properties"]["securityRules"].Items())
      count += rule["properties"]["destinationAddressPrefixes"].Items().size();
  });
  return static_cast<double>(count);
}

// The nodes have every other address, as when two clusters grow in one subnet, so that no two merge into a range.
void ReplaceANodeOnAzure(const std::string& what, bool to_node_ports, const std::string& group = "") {
  constexpr int kMachines = 100;
  Json account = Yaml("{nodeRoutes: {enabled: true}}");
  StringMap annotations;
  if (to_node_ports) annotations["service.beta.kubernetes.io/azure-disable-load-balancer-floating-ip"] = "true";
  if (!group.empty()) annotations["azure.claimant.dev/application-security-group"] = group;
  account.At("services").Set("defaultAnnotations", annotations);
  SimulatedOperator sim("azure", {{"operationTime", "3s"}}, account.Dump());
  sandbox::azure::Administrator admin(sim.faults(), {"https", "cloud.test", 443});
  const auto address = [](int node) { return fmt::format("192.0.2.{}", 2 * node); };
  const auto add_machine = [&](int node) {
    admin.AddMachine({.name = NodeNumbered(node), .addresses = {address(node)}, .application_group = group});
  };
  constexpr int kFirst = 10, kNew = kFirst + kMachines;
  for (int node = kFirst; node < kNew; ++node) add_machine(node);
  // A route takes the same requests whatever else the table holds, so only the nodes that change have one.
  sim.cluster().Put(NodeAt(kFirst, address(kFirst)));
  for (int node = kFirst + 1; node < kNew; ++node)
    sim.cluster().Put(NodeAt(node, address(node)).Set("spec", Json::Object()));
  sim.AddServices(kServicesOfACluster);
  ASSERT_TRUE(sim.Settle(Kind::kLoadBalancer, kServicesOfACluster));
  sim.requests().clear();

  add_machine(kNew);
  sim.cluster().Put(NodeAt(kNew, address(kNew)));
  sim.RunFor(2s);
  ASSERT_TRUE(sim.Settle(Kind::kRoute, 2));
  const double destinations = DestinationsInRules(sim);
  Must(sim.cluster().Remove({"Node", "", NodeNumbered(kFirst)}));
  admin.RemoveMachine(NodeNumbered(kFirst));
  sim.RunFor(2s);
  ASSERT_TRUE(sim.Settle(Kind::kRoute, 1));

  std::vector<Instant> reads, writes;
  for (const SentRequest& request : sim.requests()) (request.method == "GET" ? reads : writes).push_back(request.at);
  std::ranges::sort(reads);
  std::ranges::sort(writes);
  ReportAtMost(what + ": addresses and ranges in the security group", destinations, 4000);
  ReportAtMost("Its writes in five minutes", MostInFiveMinutes(writes), 1000);
  ReportAtMost("Its reads in five minutes", MostInFiveMinutes(reads), 10000);
  ReportAtMost("Its draw on Resource Manager's bucket of writes", DeepestDraw(writes, 10), 200);
  ReportAtMost("Its draw on the bucket of reads", DeepestDraw(reads, 25), 250);
  Report(
      {.what = "Its requests, in " + FormatDuration(sim.Now() - reads.front()), .measured = Breakdown(sim.requests())});
}

TEST(Replacement, OnAzure) {
  ReplaceANodeOnAzure("Azure, 100 scattered nodes and 20 Services, a node is replaced", /*to_node_ports=*/false);
}

TEST(Replacement, OnAzureWithNodePorts) {
  ReplaceANodeOnAzure("The same without direct server return", /*to_node_ports=*/true);
}

TEST(Replacement, OnAzureWithAnApplicationSecurityGroup) {
  ReplaceANodeOnAzure("That with an application security group", /*to_node_ports=*/true, "nodes");
}

}  // namespace
}  // namespace claimant::bench
