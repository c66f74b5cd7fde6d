// Chooses the next write for a balancer: its security rules, then its members, then its frontend and listeners.
#pragma once

#include <optional>
#include <string>

#include "operator/providers/azure/surroundings.h"

namespace claimant::azure {

// Adds the balancer's parts to the document of a create.
Status FurnishBalancer(const Surroundings& here, Json& document, const ArmId& id, const Permit& permit,
                       const Desired& desired);
Result<cloud::Next> ConvergeBalancer(const Surroundings& here, const Owned& resource, const Desired& desired);

// For a balancer that is to be deleted, or is gone. Its security rules outlast it, so that one which a lock keeps is
// still served and guarded. Only those go first that could not stand in for it afterwards.
std::optional<cloud::Write> NextRuleRemoval(const Resource& balancer);

// Fails for a balancer that others depend on, or that would lose its address.
Status CheckAdoptable(const Resource& balancer);

}  // namespace claimant::azure
