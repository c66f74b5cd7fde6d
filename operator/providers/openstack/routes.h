// A router's extra routes. A route cannot carry a mark, so an address group records it (cloud/route_record.h). The
// group's description is the mark, and its name says what the mark covers; both are a stored format:
//
//   prod-vpn-4k7qzr2m router=2ffc8cb6-8c2c-47e1-b3a5-3034e19a0254 to=10.80.0.0/16 via=192.0.2.50
//
// A further word, port=ID, covers the allowed address pair for the destination on that port. The word
// firewall=auto lets a pod route open the nodes' firewall (firewall_changes.h).
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "operator/providers/openstack/firewall_cache.h"
#include "operator/providers/openstack/topology.h"

namespace claimant::openstack {

inline const Collection kAddressGroups{kNeutron, {"address-groups"}, "address_group"};

// Neutron's max_routes, unless the cloud has changed it.
inline constexpr size_t kUsualMaxRoutes = 30;

// The records for this router, and its routes that none covers.
Result<std::vector<Resource>> ListRoutes(Client& client, FirewallCache& firewall, const std::string& router_id,
                                         const Owner& owner);
Result<std::optional<Resource>> ReadRoute(Client& client, FirewallCache& firewall, const std::string& router_id,
                                          const ResourceId& id);
// Reads the record alone, and tells whether it still has the route's mark, next hops and port.
Result<bool> HasSameRecord(Client& client, const Resource& route);

// Nothing for an address group that is not a record.
std::optional<Resource> ParseRecord(const Fields& item);
void AddFirewallToRoute(FirewallCache& firewall, Resource& route);
// The route after a write that succeeded, or nothing if it has to be read.
std::optional<Resource> RouteAfter(FirewallCache& firewall, Resource route, const Request& write,
                                   const std::string& reply);

// The next write until the record has gone. The router's entry and the address pair stay, as the stock controller would
// have made them.
Result<Request> HandBackRoute(const Resource& route);

std::unique_ptr<cloud::Routes> MakeRoutes(const Discovery& discovery);

}  // namespace claimant::openstack
