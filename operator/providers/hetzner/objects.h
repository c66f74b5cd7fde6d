// Hetzner Cloud's objects, as far as Claimant reads them.
#pragma once

#include "operator/base/fields.h"
#include "operator/cloud/route_record.h"

namespace claimant::hetzner {

struct Location {
  int64_t id = 0;
  std::string name;
  std::string zone;
};

struct BalancerType {
  int64_t id = 0;
  std::string name;
  size_t max_services = 0;
  size_t max_targets = 0;
};

struct Subnet {
  Cidr range;
  std::string zone;
  bool vswitch = false;  // Leads to dedicated servers.
};

struct Network {
  int64_t id = 0;
  std::string name;
  Cidr range;
  std::vector<Subnet> subnets;
  std::vector<cloud::RouteEntry> routes;
  std::vector<int64_t> servers;  // Sorted.
};

struct Server {
  int64_t id = 0;
  std::string name;
  std::string location;
  // Its address in each network, by the network's ID. Not its aliases, to which a balancer sends nothing.
  std::map<int64_t, IpAddress> addresses;
  StringMap labels;
};

// A balancer's listener.
struct Service {
  std::string protocol = "tcp";
  int port = 0;
  int target_port = 0;
  bool proxy_protocol = false;
  HealthCheck check;
  bool check_uses_tls = false;

  bool operator==(const Service&) const = default;
};

struct Target {
  // Names it in a request.
  Json reference;
  // 0 unless it is one server, reached through the network.
  int64_t private_server = 0;
  bool is_private = false;
};

// Resource::detail. A balancer without a mark has no location, type, services or targets here.
struct Detail {
  Location location;
  bool delete_protection = false;

  bool blocked = false;
  // The cloud has refused to move this address straight to another server.
  bool unassign_first = false;

  BalancerType type;
  bool is_public = false;
  int64_t network = 0;
  std::vector<Service> services;
  std::vector<Target> targets;
};

// The API's word for what carries a kind's mark. Its collection has an "s" more.
std::string NounOf(Kind kind);
inline std::string CollectionOf(Kind kind) { return NounOf(kind) + "s"; }

Result<Location> ParseLocation(const Json& json);
Result<BalancerType> ParseBalancerType(const Json& json);
Result<Network> ParseNetwork(const Json& json);
Result<Server> ParseServer(const Json& json);
Result<StringMap> ParseLabels(Kind kind, const Json& json);
// For a route, `json` is the firewall that records it, and must carry a mark.
Result<Resource> ParseResource(Kind kind, const Json& json);

Json ToJson(const Service& service);

}  // namespace claimant::hetzner
