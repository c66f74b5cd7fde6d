// What the scenarios need to know of a cloud. To run them on another one, write a file that defines
// MakeCloudUnderTest, and name it in CMakeLists.txt. Like the harness, it throws when it cannot go on.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "e2e/sandbox/front.h"
#include "operator/model/kind.h"

namespace claimant::scenarios {

// In each of these `identity` is that of the resource's mark, or empty, and `id` is as a claim's status has it.
struct Address {
  std::string id;
  std::string identity;
  std::string address;
  // All that the cloud says about it, to show that nothing has changed.
  Json raw;

  bool operator==(const Address&) const = default;
};

struct Balancer {
  std::string id;
  std::string identity;
  // Its own public IPv4 address, or that of the floating IP attached to it. Empty if it has neither.
  std::string public_address;
  // For each listener's port, the members as "ADDRESS:PORT".
  std::map<int, std::set<std::string>> listeners;

  bool operator==(const Balancer&) const = default;
};

// An entry of the router.
struct Route {
  std::string destination;
  std::string next_hop;

  auto operator<=>(const Route&) const = default;
};

void PrintTo(const Address& address, std::ostream* out);
void PrintTo(const Balancer& balancer, std::ostream* out);
void PrintTo(const Route& route, std::ostream* out);

class CloudUnderTest {
 public:
  struct Facts {
    std::string provider;  // The name of the CloudAccount's block.
    // False where balancers bring their own address, and floatingIPClaimNames is refused.
    bool balancers_use_floating_ips = true;
    // Four addresses that can be members, and two that can be next hops. Destinations in 10.80.0.0/12 must be legal.
    std::vector<std::string> members;
    std::vector<std::string> next_hops;
    // The setting that a RouteClaim's refusal names under Access::kWithoutRouter.
    std::string router_setting;
    // The request that creates each kind; for a route with a record, the record. Only `method` and `path` are set.
    PerKind<sandbox::FaultRule> creates;
  };

  enum class Access {
    kFull,
    kWrongSecret,    // Well formed, and refused by the cloud.
    kWithoutRouter,  // Floating IPs work; routes have nowhere to go.
    kOtherScope,     // Works, and leads to another project, resource group or network.
  };

  virtual ~CloudUnderTest() = default;

  virtual Facts facts() const = 0;
  // The Secret's files and the provider block, which lead through front().
  virtual sandbox::SimulatedCloud::Account AccountWith(Access access) = 0;
  // Every password and token so far. None may show in a log, a status, an Event or a metric.
  virtual std::vector<std::string> Secrets() const = 0;

  // Sees the operator's requests, and none of the administrator's.
  virtual sandbox::Front& front() = 0;
  // Whether it could change the cloud. Logging in does not.
  virtual bool IsWrite(const sandbox::LoggedRequest& request) const = 0;

  // What an administrator sees in the project, whoever made it, without the provider's code.
  virtual std::vector<Address> Addresses() = 0;
  virtual std::vector<Balancer> Balancers() = 0;
  virtual std::vector<Route> Routes() = 0;
  // The identities of the marks that stand for routes: on their records, or in their names.
  virtual std::vector<std::string> RouteMarks() = 0;

  // What an administrator does. Each has taken effect when it returns.
  virtual void AddAddress(const std::string& name) = 0;
  virtual void DeleteAddress(const Address& address) = 0;
  virtual void AddRoute(const Route& route) = 0;
  virtual void RemoveRoute(const Route& route) = 0;
  virtual void RemoveMember(const Balancer& balancer, const std::string& address) = 0;
  virtual void DeleteBalancer(const Balancer& balancer) = 0;

  // Sees to it that a balancer can never be finished: its floating IP cannot be attached or, where it has none, a
  // step after its creation always fails. Returns the provider block, if any, that the claim needs for that.
  virtual StringMap ObstructBalancers() = 0;
};

// For one test: a project with a network and a router, and no address, balancer or route.
std::unique_ptr<CloudUnderTest> MakeCloudUnderTest();

}  // namespace claimant::scenarios
