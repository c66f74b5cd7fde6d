// The rules that Azure's cloud controller manager wrote to the security group for Services that are moving or have
// moved.
#pragma once

#include <optional>

#include "operator/providers/azure/security_group.h"
#include "operator/providers/azure/writes.h"

namespace claimant::azure {

// Those of the balancer's listeners that a stock rule still admits clients to, and which the stock balancer thus
// served.
std::vector<Listener> ListenersWithStockRules(const DesiredLoadBalancer& balancer, const SecurityGroup& group);

// For a balancer that has its address and its own rules. Services share the stock rules, so a rule only loses these
// Services' destinations, and goes with its last. Nothing once none has any.
std::optional<cloud::Next> NextStockRuleOperation(const Owned& resource, const DesiredLoadBalancer& balancer);

}  // namespace claimant::azure
