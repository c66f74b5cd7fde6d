// What makes a claim or an account wrong, given the others. Admission can race or be off, so the reconciler applies
// the same rules.
#pragma once

#include <optional>
#include <vector>

#include "operator/api/cluster.h"

namespace claimant::api {

// What the claim asks for that its account cannot do, or that refers to another account.
Faults CheckAgainstAccount(const Claim& claim, const Account& account, const Capabilities& capabilities,
                           const Cluster& cluster);

// What the account asks of itself that it cannot do.
Faults CheckAccount(const Account& account, const Capabilities& capabilities);

// Why the claim's namespace may not ask for this.
std::optional<Fault> CheckAllowed(const Claim& claim, const Account& account, const Cluster& cluster);

// The part of that which depends on a balancer's members, for when they are known only from the cloud.
std::optional<Fault> CheckNodePorts(const Claim& claim, const std::vector<IpAddress>& members, const Account& account,
                                    const Cluster& cluster);

// For the loser of two Cluster::Contenders.
Fault DescribeConflict(const Claim& loser, const Claim& winner);

// Other accounts of the same provider with the same prefix, which would own the same resources.
std::vector<const Account*> PrefixContenders(const Account& account, const Cluster& cluster);
Fault DescribeConflict(const Account& loser, const Account& winner);

// Whether one router cannot hold routes to both. A default route may surround anything.
bool DestinationsClash(const Cidr& a, const Cidr& b, bool nesting_allowed);

}  // namespace claimant::api
