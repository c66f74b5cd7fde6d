// What the loops of accounts and of sources keep to alike.
#pragma once

#include "operator/base/clock.h"

namespace claimant::reconcile {

// Then watches and the other loops get their turn.
inline constexpr int kMaxPlansInARow = 100;
// Between writes to one Kubernetes object, as they keep failing or being undone.
inline constexpr Duration kFirstPause = 250ms;
inline constexpr Duration kLongestPause = 30s;

}  // namespace claimant::reconcile
