// The work on which the stock controllers were measured, on the real OpenStack.
#include <thread>

#include "e2e/bench/report.h"
#include "e2e/bench/testbed.h"
#include "e2e/scenarios/openstack_proxy.h"
#include "operator/base/testing.h"
#include "testing/harness/wait.h"

namespace claimant::bench {
namespace {

using testing::SizeIs;

constexpr int kServices = 10;
constexpr int kNodes = 5;
constexpr int kAddresses = 20;
// Twice the longest cycle, so that what is read only now and then counts by its share.
constexpr int kIdleResyncs = 20;
constexpr int kResyncsAnHour = 60;
constexpr Duration kShortInterval = 3s;
const std::string kBalancers = "/v2/lbaas/loadbalancers";

constexpr double kMostToCreate = 30;
constexpr double kMostToOpenTheFirewall = 20;

using Requests = std::vector<sandbox::LoggedRequest>;

ptrdiff_t CountAccepted(const Requests& requests, std::string_view end) {
  return std::ranges::count_if(requests, [&](const sandbox::LoggedRequest& request) {
    return request.method == "PUT" && request.target.ends_with(end) && request.status / 100 == 2;
  });
}

ptrdiff_t CountWrites(const Requests& requests) {
  return std::ranges::count_if(requests, [](const sandbox::LoggedRequest& request) { return request.method != "GET"; });
}

// Gives the address of a machine that has no Node yet.
std::string AddSpareMachine(const harness::OpenStackSession& member, const std::string& network) {
  const Json port = Json::Object({{"network_id", network}, {"device_id", "spare"}, {"device_owner", "compute:nova"}});
  return member.Create("/v2.0/ports", port)["fixed_ips"][0]["ip_address"].Text();
}

void ShowIfVerbose(const Requests& requests) {
  if (Setting("CLAIMANT_BENCH_VERBOSE", 0) == 0) return;
  for (const auto& request : requests) fmt::print(stderr, "  {} {:.100}\n", request.method, request.target);
}

class RealOpenStack : public testing::Test {
 protected:
  void AddAccount() {
    testbed.AddAccount("default", "openstack", {.secret = {{"cloud.conf", project.CloudConf(proxy.auth_url())}}});
    testbed.cluster().Await(scenarios::kAccount, "Ready");
  }

  // Since the last call. Logging in does not count, as it did not for the peers.
  std::vector<sandbox::LoggedRequest> TakeRequests() {
    std::vector<sandbox::LoggedRequest> requests = proxy.front().Requests();
    proxy.front().ClearRequests();
    std::erase_if(requests, [](const auto& request) { return request.target.starts_with("/identity/"); });
    ShowIfVerbose(requests);
    return requests;
  }
  double CountRequests() { return static_cast<double>(TakeRequests().size()); }

  // What any controller has to send: each balancer whole, then its address.
  double TimeBareCreates() {
    Json balancer = Json::Object({{"provider", "ovn"}, {"vip_subnet_id", project.ids().subnet}});
    for (const int port : {80, 443}) {
      Json listener = Yaml("{protocol: TCP, default_pool: {protocol: TCP, lb_algorithm: SOURCE_IP_PORT}}");
      listener.At("default_pool").Set("name", std::to_string(port));
      const Json nodes = testbed.cluster().plane().Read("/api/v1/nodes");
      for (const Json& node : nodes["items"].Items()) {
        listener.At("default_pool")
            .At("members")
            .Append(Json::Object({{"address", node["status"]["addresses"][0]["address"]},
                                  {"protocol_port", 30000 + port},
                                  {"subnet_id", project.ids().subnet}}));
      }
      balancer.At("listeners").Append(listener.Set("name", std::to_string(port)).Set("protocol_port", port));
    }
    const Stopwatch watch;
    InParallel(kServices, [&](int /*number*/) {
      const Json port = member.Create(kBalancers, balancer)["vip_port_id"];
      member.Create("/v2.0/floatingips",
                    Json::Object({{"floating_network_id", project.ids().public_network}, {"port_id", port}}));
    });
    const double seconds = watch.Seconds();
    member.DeleteClaimable();
    return seconds;
  }

  int ServicesWithAnAddress() {
    const Json list = testbed.cluster().plane().Read("/api/v1/namespaces/default/services");
    return static_cast<int>(std::ranges::count_if(
        list["items"].Items(), [](const Json& service) { return service["status"]["loadBalancer"].Has("ingress"); }));
  }

  // As the peer needs them, since by default it opens no firewall.
  void OpenNodePorts() {
    Json rule = Yaml("{direction: ingress, protocol: tcp, port_range_min: 30000, port_range_max: 32767}");
    member.Create("/v2.0/security-group-rules",
                  rule.Set("security_group_id", member.List("/v2.0/security-groups").at(0)["id"]));
  }

  void ServeServices() {
    for (int i = 0; i < kServices; ++i) testbed.AddService(fmt::format("web-{}", i));
    EVENTUALLY(ServicesWithAnAddress(), kServices, 10min);
  }

  double RequestsToServe() {
    AddAccount();
    TakeRequests();
    ServeServices();
    return CountRequests();
  }

  void RouteNodes() {
    testbed.cluster().Patch(scenarios::kAccount, "spec: {nodeRoutes: {enabled: true}}");
    testbed.AwaitReadyClaims(2 * kServices + kNodes);
  }

  double TimeBareRoute(const std::string& next_hop) {
    const std::string router = "/v2.0/routers/" + project.ids().router;
    const Json body = Yaml(fmt::format("router: {{routes: [{{destination: 10.245.0.0/24, nexthop: {}}}]}}", next_hop));
    const Stopwatch watch;
    member.Call("PUT", router + "/add_extraroutes", body);
    const double seconds = watch.Seconds();
    member.Call("PUT", router + "/remove_extraroutes", body);
    return seconds;
  }

  void MeasureJoin(Replica& replica) {
    const std::string address = AddSpareMachine(member, project.ids().network);
    const double bare = TimeBareRoute(address);
    // A resync would add its own requests, so the node joins just after one.
    replica.AwaitResyncs(0);
    TakeRequests();
    const Stopwatch watch;
    testbed.AddNode(kNodes, address);
    EVENTUALLY(CountAccepted(proxy.front().Requests(), "/add_extraroutes"), 1, 5min);
    const double routed = watch.Seconds();
    EVENTUALLY(CountAccepted(proxy.front().Requests(), "/members"), testing::Ge(2 * kServices), 10min);
    const double until_member = CountRequests();
    testbed.AwaitReadyClaims(2 * kServices + kNodes + 1);
    constexpr double kMostToJoin = 50;
    Report({"A node joins: requests until it has its route and is a member everywhere", "111", "at most 50",
            fmt::format("{}, and {} more until all is Ready", until_member, CountRequests()),
            until_member <= kMostToJoin});
    Report({"The same: time until its route", "6.6 s", "that of adding a route to an idle router, plus 1 s",
            fmt::format("{} s against {} s", Figure(routed), Figure(bare)), routed <= bare + 1});
  }

  void MeasureCreationTime() {
    TimeBareCreates();  // The services are slow at first.
    const double bare = TimeBareCreates();
    AddAccount();
    const Stopwatch watch;
    ServeServices();
    const double took = watch.Seconds();
    Report({.what = "10 Services: time until all have an address, against sending the bare creates",
            .target = "at most 1.3 times",
            .measured = fmt::format("{} times: {} s against {} s", Figure(took / bare), Figure(took), Figure(bare)),
            .met = took <= 1.3 * bare});
  }

  // How many resyncs end after the damage until the operator has repaired it. It is done just after a resync, which is
  // the worst moment.
  static double ResyncsUntilRepaired(Replica& replica, const std::function<void()>& damage) {
    const auto count = [&](const char* metric) { return replica.Metric(metric).value_or(0); };
    const double repairs = count("claimant_drift_repairs_total");
    replica.AwaitResyncs(0);
    damage();
    const double resyncs = count("claimant_sweeps_total");
    EVENTUALLY(count("claimant_drift_repairs_total"), testing::Gt(repairs), 5min);
    return std::max(count("claimant_sweeps_total") - resyncs, 1.0);
  }

  void MeasureRepairs(Replica& replica) {
    testbed.SetSyncInterval(2 * kShortInterval);
    const std::string address = "/v2.0/floatingips/" + member.List("/v2.0/floatingips").at(0)["id"].Text();
    const auto detach = [&] { member.Call("PUT", address, Yaml("floatingip: {port_id: null}")); };
    ReportAtMost("A detached address: resyncs until it is repaired", ResyncsUntilRepaired(replica, detach), 1, "",
                 "never");

    const std::string members =
        fmt::format("/v2/lbaas/pools/{}/members", member.List("/v2/lbaas/pools").at(0)["id"].Text());
    const std::string first = members + "/" + member.Call("GET", members)["members"][0]["id"].Text();
    ReportAtMost("A member removed from a balancer: resyncs until it is repaired",
                 ResyncsUntilRepaired(replica, [&] { member.Call("DELETE", first); }), 10);
    EVENTUALLY(member.Call("GET", members)["members"].Items().size(), size_t{kNodes});
    replica.AwaitResyncs(1);
  }

  void MeasureRestart(Replica& replica) {
    testbed.SetSyncInterval(60s);
    replica.Stop();
    TakeRequests();
    testbed.Start();
    SystemClock().SleepFor(45s);  // As for the peer.
    const auto requests = TakeRequests();
    const ptrdiff_t writes = CountWrites(requests);
    Report({"Restart: requests in the first 45 s", "95", "at most 20, no writes",
            fmt::format("{}, {} writes", requests.size(), writes), requests.size() <= 20 && writes == 0});
  }

  const harness::OpenStackProject project;
  const harness::OpenStackSession& member = project.member();
  scenarios::OpenStackProxy proxy{member};
  Testbed testbed;
};

TEST_F(RealOpenStack, ServicesAndANewNode) {
  AddMachines(testbed, member, project.ids().network, kNodes);
  OpenNodePorts();
  Replica& replica = testbed.Start();
  ReportAtMost("10 Services of 2 ports on 5 nodes: requests until all have an address", RequestsToServe(),
               kMostToCreate, "", "91");
  RouteNodes();
  MeasureJoin(replica);
}

TEST_F(RealOpenStack, ServicesOnABusyMachine) {
  AddMachines(testbed, member, project.ids().network, kNodes);
  OpenNodePorts();
  testbed.Start();
  // With two of these for each core, the cloud gets about a third of the machine.
  std::vector<std::jthread> load(size_t{2} * std::thread::hardware_concurrency());
  for (std::jthread& thread : load) {
    thread = std::jthread([](const std::stop_token& stop) {
      while (!stop.stop_requested()) continue;
    });
  }
  ReportAtMost("The same on a busy machine: requests", RequestsToServe(), 45, "", "123");
}

TEST_F(RealOpenStack, ServicesBehindAClosedFirewall) {
  AddMachines(testbed, member, project.ids().network, kNodes);
  testbed.Start();
  ReportAtMost("The same where the node ports must be opened too: requests in all", RequestsToServe(),
               kMostToCreate + kMostToOpenTheFirewall);
}

TEST_F(RealOpenStack, TimeRestAndRestart) {
  AddMachines(testbed, member, project.ids().network, kNodes);
  OpenNodePorts();
  Replica& replica = testbed.Start();
  MeasureCreationTime();
  RouteNodes();
  testbed.SetSyncInterval(kShortInterval);
  replica.AwaitResyncs(1);
  TakeRequests();
  replica.AwaitResyncs(kIdleResyncs - 1);
  ReportAtMost("Idle with those and 5 pod routes: requests an hour", CountRequests() / kIdleResyncs * kResyncsAnHour,
               300, "", "720");

  MeasureRepairs(replica);
  ReportAtMost("Resident memory, at its peak", Usage::Of(replica).peak_mib, 24, " MiB", "59 MiB");
  MeasureRestart(replica);
}

TEST_F(RealOpenStack, FloatingIps) {
  testbed.Start();
  AddAccount();
  TakeRequests();
  for (int i = 0; i < kAddresses; ++i) testbed.Add(scenarios::AddressClaim(fmt::format("ip-{}", i)), "{}");
  testbed.AwaitReadyClaims(kAddresses);
  ReportAtMost("20 floating IPs: requests", CountRequests(), 25, "", "104");
  EXPECT_THAT(member.List("/v2.0/floatingips"), SizeIs(kAddresses));
}

// The account keeps its default rate.
TEST(NodeCosts, AReplacedNodeOnOpenStack) {
  constexpr int kServiceCount = 30;
  const RoomyOpenStack cloud;
  Testbed testbed;
  AddMachines(testbed, cloud.member, cloud.network, kNodes);
  testbed.AddAccount("default", "openstack", cloud.server->account(), "nodeRoutes: {enabled: true}");
  for (int i = 0; i < kServiceCount; ++i) testbed.AddService(fmt::format("web-{}", i));
  testbed.Start();
  testbed.AwaitReadyClaims(2 * kServiceCount + kNodes);

  const std::string address = AddSpareMachine(cloud.member, cloud.network);
  cloud.front().ClearRequests();
  testbed.cluster().plane().Call("DELETE", "/api/v1/nodes/node-0");
  testbed.AddNode(kNodes, address);
  EVENTUALLY(CountAccepted(cloud.front().Requests(), "/members"), testing::Ge(2 * kServiceCount), 5min);
  testbed.AwaitReadyClaims(2 * kServiceCount + kNodes);
  const Requests requests = cloud.front().Requests();
  ShowIfVerbose(requests);
  Report({.what = "OpenStack, 30 Services of 2 ports, a node is replaced",
          .target = "at most 2 requests a write",
          .measured = fmt::format("{} requests for {} writes", requests.size(), CountWrites(requests)),
          .met = std::ssize(requests) <= 2 * CountWrites(requests)});
}

}  // namespace
}  // namespace claimant::bench
