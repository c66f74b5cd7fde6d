// A public IP on a network interface. The interface is its owner's, and can only be written whole, so these change one
// reference in the document as it was just read and keep all the rest.
#pragma once

#include <optional>

#include "operator/base/json.h"
#include "operator/providers/azure/arm_id.h"

namespace claimant::azure {

// The document to write, with `ip` on the primary IP configuration or else on the first free one of its family.
// Nothing if it is there already. An address that is there is never displaced.
Result<std::optional<Json>> WithPublicIp(Json interface, const ArmId& ip, IpFamily family);
// Nothing if it is not there.
Result<std::optional<Json>> WithoutPublicIp(Json interface, const ArmId& ip);

}  // namespace claimant::azure
