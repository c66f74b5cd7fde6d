// How a LoadBalancerClaim is laid out in an Azure load balancer: one frontend, one pool of addresses, and a rule and
// perhaps a probe for each listener. Children with other names, and fields that no claim speaks of, are left alone.
#pragma once

#include <optional>
#include <vector>

#include "operator/base/json.h"
#include "operator/model/desired.h"
#include "operator/providers/azure/arm_id.h"

namespace claimant::azure {

// Refuses, by field, the listeners that Azure cannot serve as they are written.
Status CheckListeners(const std::vector<Listener>& listeners);

// Fails unless the parts that the two functions below compare are all there. What is merely unreadable must not be
// taken for drift, and then be written over.
Status CheckReadable(const Json& document);

// Brings the balancer's document into line, all but the pool's addresses, and says whether it had to.
// `frontend` is a public IP or a subnet; nothing leaves the frontend as it is.
bool ShapeBalancer(Json& document, const ArmId& id, const std::optional<ArmId>& frontend,
                   const std::vector<Listener>& listeners);

// Likewise for the pool's document. Its addresses need a write of their own: Azure may ignore them in the balancer's.
bool ShapePool(Json& pool, const ArmId& network, const std::vector<IpAddress>& members);

}  // namespace claimant::azure
