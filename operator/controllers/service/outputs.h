// The annotations that Claimant writes on a Service: the stock controller's outputs, which scripts read, and the name
// of its claim and its present and former addresses, which a backup keeps although it drops the status.
#pragma once

#include <optional>

#include "operator/controllers/service/service_context.h"

namespace claimant::sources {

// Neither returns a change if the annotations are up to date.
std::optional<Change> WriteOutputs(const ServiceContext& context, WallTime now);
std::optional<Change> ClearOutputs(const ServiceContext& context);

}  // namespace claimant::sources
