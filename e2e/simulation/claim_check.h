// Compares what one claim says with what the cloud holds.
#pragma once

#include "e2e/simulation/checker.h"

namespace claimant::simulation {

// Describes what is wrong. Returns an empty string if the claim is Ready and the cloud is as it says, or if the cloud
// confirms the reason why it is not Ready.
std::string CheckClaim(const Cluster& cluster, const Json& claim, const Checker& checker, Project& project);

// A retained or orphaned balancer keeps its firewall rules, although Kubernetes may give its node port to another
// Service.
bool ReusesRetainedPort(const Cluster& cluster, const Json& claim, const Checker& checker);

// Whether this is the generated claim of a balancer that is in a conflict, or is another cluster's by now.
bool HasBalancerThatIsHeldUp(const Cluster& cluster, const Key& address);

}  // namespace claimant::simulation
