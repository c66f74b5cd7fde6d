// The end of a claim's life.
#pragma once

#include "operator/plan/draft.h"

namespace claimant::plan {

// The balancer that a FloatingIPClaim must wait for before it goes: one that names it and exists, or may.
const api::Claim* UserOf(const World& world, const api::Claim& address);

// Deletes, retains or gives back what the claim holds, and then lets the claim go.
ClaimPlan Release(Draft& draft);

// Lets the claim go without asking the cloud, and says what stays behind.
ClaimPlan Abandon(Draft& draft);

}  // namespace claimant::plan
