// The work that no claim asks for. It deletes what an abandoned create has made, an obsolete orphan and the leftovers
// of an orphan that has gone. It also looks up an orphan that a listing has put in doubt.
#pragma once

#include <optional>
#include <vector>

#include "operator/lifecycle/claim_plan.h"

namespace claimant::lifecycle {

// It is queued and planned as if it were a claim of its own. So it needs no claim in the cluster and shows in no
// claim's status. A claim waits for it only while a write to that claim's own resource is under way.
struct Removal {
  ClaimName claim;  // The claim whose mark the resource carries. It has only its kind if that is all that is known.
  ResourceId id;

  // "web#ID", which no claim can be called.
  ClaimName Key() const;
  static std::optional<Removal> FromKey(const ClaimName& key);
  api::Claim AsClaim(const PlanInput& input) const;
};

// These two are for an account that is open.
std::vector<Removal> DueRemovals(const PlanInput& input, Kind kind);
// The states must follow the removal's claim. There is no plan once the resource has gone, or is wanted after all.
std::optional<ClaimPlan> PlanRemoval(const PlanInput& input, const Removal& removal);

}  // namespace claimant::lifecycle
