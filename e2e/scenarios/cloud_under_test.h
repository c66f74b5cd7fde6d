// What the scenarios need to know of a cloud. To run them on another one, write a file that defines
// MakeCloudUnderTest, and name it in CMakeLists.txt. Like the harness, it throws when it cannot go on.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "e2e/scenarios/cloud_resources.h"
#include "operator/model/kind.h"
#include "testing/sandbox/fault_injector.h"

namespace claimant::scenarios {

// How many routes the router takes, on every cloud. It is Neutron's default.
inline constexpr size_t kRouterCapacity = 30;

// A stock controller's name for its cluster.
inline constexpr std::string_view kStockCluster = "old";

class CloudUnderTest {
 public:
  struct Facts {
    std::string provider;  // The name of the CloudAccount's block.
    // False where balancers bring their own address, and floatingIPClaimNames is refused.
    bool balancers_use_floating_ips = true;
    // Whether manageSecurityGroup works, and whether a machine needs an address pair for what is routed to it.
    bool has_security_groups = true;
    bool has_address_pairs = false;
    // Whether each machine's port has security groups, which by default keep out clients and other nodes' pods.
    bool filters_at_ports = false;
    // Whether a health check can ask for a path on another port than the listener's target.
    bool has_http_health_checks = true;
    // Whether a new public Service's packets reach the nodes at its own port, and not at the node port.
    bool direct_server_return = false;
    // The first three numbers of the subnet's addresses, as "192.0.2". Those that end in 100 to 199 are for machines.
    std::string subnet;
    // Four addresses that can be members, and two that can be next hops. Destinations in 10.80.0.0/12 and
    // 10.244.0.0/16 must be legal.
    std::vector<std::string> members;
    std::vector<std::string> next_hops;
    // The setting that a RouteClaim's refusal names under Access::kWithoutRouter.
    std::string router_setting;
    // The request that creates each kind; for a route with a record, the record. Only `method` and `path` are set.
    PerKind<sandbox::FaultRule> creates;
    // Likewise the one that adds members, and whether it can add and remove any number at once.
    sandbox::FaultRule adds_members;
    bool batches_members = true;
  };

  enum class Access {
    kFull,
    kWrongSecret,    // Well formed, and refused by the cloud.
    kWithoutRouter,  // Floating IPs work; routes have nowhere to go.
    kOtherScope,     // Works, and leads to another project, resource group or network.
  };

  virtual ~CloudUnderTest() = default;

  virtual Facts facts() const = 0;
  // The Secret's files and the provider block, which lead through faults().
  virtual sandbox::SimulatedCloud::Account AccountWith(Access access) = 0;
  // Every password and token so far. None may show in a log, a status, an Event or a metric.
  virtual std::vector<std::string> Secrets() const = 0;

  // Sees the operator's requests, and none of the administrator's.
  virtual sandbox::FaultInjector& faults() = 0;
  // Whether it could change the cloud. Logging in does not.
  virtual bool IsWrite(const sandbox::LoggedRequest& request) const = 0;

  // What an administrator sees in the project, whoever made it, without the provider's code.
  virtual std::vector<Address> Addresses() = 0;
  virtual std::vector<Balancer> Balancers() = 0;
  virtual std::vector<Route> Routes() = 0;
  // The identities of the marks that stand for routes: on their records, or in their names.
  virtual std::vector<std::string> RouteMarks() = 0;
  // "tcp 30080" or "http 31000/healthz". Empty if that listener's members are not checked.
  virtual std::string HealthCheckOf(const Balancer& balancer, int port) = 0;
  virtual Firewall FirewallOf(const Machine& machine) = 0;
  virtual Snapshot TakeSnapshot() = 0;

  // What an administrator does. Each has taken effect when it returns.
  virtual void AddAddress(const std::string& name) = 0;
  virtual void DeleteAddress(const Address& address) = 0;
  virtual void AddRoutes(const std::vector<Route>& routes) = 0;
  void AddRoute(const Route& route) { AddRoutes({route}); }
  virtual void RemoveRoute(const Route& route) = 0;
  virtual void RemoveMember(const Balancer& balancer, const std::string& address) = 0;
  virtual void DeleteBalancer(const Balancer& balancer) = 0;
  // Takes their names, addresses and tags, and fills in the rest. At most 30 in one test.
  virtual std::vector<Machine> AddMachines(std::vector<Machine> machines) = 0;
  virtual void RemoveMachine(const Machine& machine) = 0;
  // A running machine that the compute API knows, with one private address in the account's network. Returns its
  // provider ID.
  virtual std::string AddServer(const std::string& name) = 0;
  virtual void StopServer(const std::string& name) = 0;
  virtual void DeleteServer(const std::string& name) = 0;
  // As far as the cloud has such things: a security group or rule that admits kForeignOpening, and kForeignPair.
  virtual void AddForeignFirewall(const Machine& machine) = 0;
  // From now on the second of Facts::members fails its health checks. The first always passes.
  virtual void BreakSecondMember() = 0;

  // What the cloud's stock controller leaves behind, under its own names and tags: `route`, and for the Service
  // default/web a balancer from port 80 to 30080 of the first member, with its address. On Hetzner Cloud, where it
  // makes no address, that has only a name. Each call stands for another cluster that is called kStockCluster.
  virtual Leftovers AddStockLeftovers(const Route& route) = 0;

  // What the stock controller of the cluster kStockCluster makes for this Service, as the API server has it: a public
  // balancer from each of its TCP ports to the node port of these machines. Only stock_test.cc needs it.
  struct StockBalancer {
    std::string address;
    StringMap annotations;  // Those that the stock controller writes on the Service.
    bool moves = false;     // Its address moves to a new balancer, so the stock one need not keep its ID.
  };
  virtual StockBalancer AddStockBalancer(const Json& /*service*/, const std::vector<Machine>& /*members*/) {
    throw std::logic_error("this cloud makes no stock balancer");
  }

  // Sees to it that a balancer can never be finished: its floating IP cannot be attached or, where it has none, a
  // step after its creation always fails. Returns the provider block, if any, that the claim needs for that.
  virtual StringMap ObstructBalancers() = 0;
};

// For one test: a project with a network and a router, and no address, balancer or route.
std::unique_ptr<CloudUnderTest> MakeCloudUnderTest();

}  // namespace claimant::scenarios
