// How a LoadBalancerClaim is laid out in an Azure load balancer: one frontend, one pool of addresses, and a rule and
// perhaps a probe for each listener. Children with other names, and fields that no claim speaks of, are left alone.
#pragma once

#include <optional>
#include <vector>

#include "operator/base/json.h"
#include "operator/model/desired.h"
#include "operator/providers/azure/firewall.h"
#include "operator/providers/azure/frontend.h"

namespace claimant::azure {

// Fails unless the parts that the functions below compare are all there. What is merely unreadable must not be
// taken for drift, and then be written over.
Status CheckReadable(const Json& document);

// Each of these brings a part of a document into line, and says whether it had to.
bool AddPool(Json& document);
// The frontend, rules and probes. If `frontend` is unset, the frontend is unchanged. A rule of another name that holds
// a listener's port becomes that listener's, and keeps the tuning that the claim does not state.
bool ShapeBalancer(Json& document, const ArmId& id, const std::optional<Frontend>& frontend,
                   const DesiredLoadBalancer& balancer);
// Only renames those rules, which go on leading where they did.
void TakeOverRules(Json& document, const ArmId& id, const DesiredLoadBalancer& balancer);
// The pool's own document. Its addresses need a write of their own: Azure may ignore them in the balancer's.
bool ShapePool(Json& pool, const ArmId& network, const std::vector<IpAddress>& members);

// Notes in a tag of the balancer that its frontend is to be in the same zones as this one.
void RecordZones(Json& document, const Json& frontend);

// The protocol of a listener's rule, as Azure spells it.
const char* RuleProtocolOf(const Listener& listener);
const char* ProbeProtocolOf(const HealthCheck& check);

// Of Claimant's pool, rules and probes as they are now.
Backends BackendsOf(const Json& document);
// Claimant's rules that have a probe.
std::vector<ArmId> ProbedRulesOf(const Resource& balancer);

}  // namespace claimant::azure
