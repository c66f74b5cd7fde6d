// The first part of every plan: which resource is the claim's.
#pragma once

#include "operator/plan/draft.h"

namespace claimant::plan {

// Carries on only once Draft::held is certain, be it a resource or none, and has the status describe it.
Ending Identify(Draft& draft);

}  // namespace claimant::plan
