#pragma once

#include "metrics/page.h"

namespace claimant::metrics {

// This process's use of processor, memory, descriptors and threads. What /proc does not tell is left out.
void AddProcess(Page& page);

}  // namespace claimant::metrics
