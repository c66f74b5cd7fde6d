// Settles preferDirectServerReturn.
//
// Without direct server return a security rule lists the members, and a group takes only 4,000 addresses. With it, the
// rule names the frontend. A change resets the open connections, so the choice is made once, and the balancer's own
// rules record it.
#pragma once

#include "operator/providers/azure/topology.h"

namespace claimant::azure {

// Gives the spec with directServerReturn as it is to be. `document` is the balancer's, or null for a new one.
DesiredLoadBalancer WithDirectReturnSettled(DesiredLoadBalancer balancer, const Json& document,
                                            const Topology& topology);

}  // namespace claimant::azure
