// How Azure's cloud controller manager and Cluster API name and tag what they make.
#pragma once

#include <optional>

#include "operator/base/json.h"
#include "operator/model/resource.h"

namespace claimant::azure {

// Of a public IP or a balancer.
std::optional<Convention> ConventionOf(const Json& document);
// `machine` is the ID of the virtual machine at the route's next hop, in lower case, or empty.
std::optional<Convention> ConventionOfRoute(const std::string& name, const std::string& machine);

// Without the tags by which either would take the resource for its own.
Json WithoutStockTags(const Json& tags);

}  // namespace claimant::azure
