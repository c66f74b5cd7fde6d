// The networks, subnets and router that an account can see, and what its names and IDs mean among them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "operator/providers/openstack/client.h"

namespace claimant::openstack {

inline const Collection kRouters{kNeutron, {"routers"}, "router"};

struct Network {
  std::string id;
  std::string name;
  bool external = false;
};

struct Subnet {
  std::string id;
  std::string name;
  std::string network_id;
  Cidr cidr;

  // `"nodes" (ID, 192.0.2.0/24)`
  std::string Describe() const;
};

struct Router {
  // One of its own addresses. The subnet may be invisible to the project, as external ones usually are.
  struct Leg {
    std::string subnet_id;
    IpAddress address;
  };

  std::string id;
  std::string name;
  std::vector<Leg> legs;
};

// Those of every project that shares them with ours.
struct Topology {
  std::vector<Network> networks;
  std::vector<Subnet> subnets;

  static Result<Topology> Read(Client& client);

  // Null if it is not visible.
  const Subnet* SubnetWithId(std::string_view id) const;

  // An empty reference means the only external network.
  Result<Network> FindFloatingNetwork(const Reference& network) const;
  // Either may be empty. With no subnet named, the only one that fits; among several, those of `family` fit better.
  Result<Subnet> FindSubnet(const Reference& network, const Reference& subnet, IpFamily family) const;
};

// The outer error is the cloud's; the inner says why `reference` does not lead to one router. A name that has come
// to fit several still means `known_id`.
Result<Result<Router>> ReadRouter(Client& client, const Reference& reference, std::string_view known_id);

// The field of a claim's provider block.
Reference ClaimReference(const StringMap& placement, std::string_view field);

}  // namespace claimant::openstack
