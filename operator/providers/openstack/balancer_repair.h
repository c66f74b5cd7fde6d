// Finds the next difference between a balancer at rest and its claim.
#pragma once

#include <optional>
#include <string>

#include "operator/providers/openstack/balancer.h"
#include "operator/providers/openstack/blueprint.h"

namespace claimant::openstack {

// A part in ERROR is left for this long, and then made anew in case the cause has gone.
inline constexpr Duration kFailedPartPause = 10min;

// The write that mends it, or nothing if there is none. `balancer` has its parts. An error in `member_subnet` counts
// only if a member must be added.
Result<std::optional<cloud::Write>> NextRepair(const Balancer& balancer, const Blueprint& blueprint,
                                               const Result<std::string>& member_subnet);

}  // namespace claimant::openstack
