// A floating IP that serves a Service on a node. Neutron forwards each of the Service's ports to its node port, so the
// address reaches nothing else of the node. The client's address is passed on, so the node's security groups enforce
// the source ranges.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "operator/providers/openstack/firewall_cache.h"
#include "operator/providers/openstack/topology.h"

namespace claimant::openstack {

// It lists an address's forwardings with the address, and implies the extension that has them.
inline constexpr std::string_view kForwardingExtension = "expose-port-forwarding-in-fip";

struct Forwarding {
  TargetPort from;
  IpAddress address;
  TargetPort to;

  auto operator<=>(const Forwarding&) const = default;
};

// The Resource::detail of a marked address that has forwardings, or rules in the firewall.
struct Forwarded {
  std::vector<Forwarding> forwardings;  // Sorted.
  std::shared_ptr<const FirewallView> firewall;
};

// ---- Reading. An address that has neither costs no further request.

// Puts the forwardings of Neutron's item into the address that was parsed from it.
void TakeForwardings(const Fields& item, Resource& ip);
// Whether the address is incomplete without the firewall's part, which the next two add.
bool NeedsFirewall(const Resource& ip, FirewallCache& firewall);
// Both began at `started`. They also give what deleted addresses have left in the firewall.
Status CompleteListing(Client& client, FirewallCache& firewall, const Owner& owner, uint64_t started,
                       std::vector<Resource>& ips);
Result<std::optional<Resource>> CompleteReading(Client& client, FirewallCache& firewall, const ResourceId& id,
                                                uint64_t started, std::optional<Resource> ip);

// ---- Writing

// The next thing to do until the address, which is on no port, brings exactly this traffic to its node.
Result<cloud::Next> Forward(const Owned& ip, const NodeTraffic& traffic, const Discovery& discovery);
// The next write until the address has no forwardings, and the firewall has nothing of it.
std::optional<Request> NextUnforwarding(const Resource& ip);
// The same, but only for an address that has been deleted.
std::optional<Request> NextLeftoverRemoval(const Resource& ip);
// Sends a write whose action is ChangesForwarding.
Result<std::string> ChangeForwarding(Client& client, Request write);

}  // namespace claimant::openstack
