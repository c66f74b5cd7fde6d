#pragma once

#include <optional>

#include "operator/plan/world.h"

namespace claimant::plan {

// Why one more resource for this claim would pass a limit. Creates under way count as if they had succeeded.
std::optional<api::Readiness> CheckLimits(const World& world, const api::Claim& claim);

}  // namespace claimant::plan
