// How a claim that holds nothing comes by a resource that exists: from another cluster, or from outside Claimant.
#pragma once

#include "operator/plan/draft.h"

namespace claimant::plan {

// Whether another cluster holds this claim's counterpart, and either took it from us or is listed in takeOverFrom.
bool HasNamesake(const World& world, const api::Claim& claim);

// Whether the route in the claim's status has gone, and another cluster's stands in its place.
bool WasReplaced(const World& world, const api::Claim& claim);

// Carries on only if the claim is to get a new resource.
Ending Inherit(Draft& draft, const Desired& desired);

}  // namespace claimant::plan
