// The names, descriptions and tags by which the stock cloud controller and Cluster API know what they made.
#pragma once

#include <optional>
#include <string_view>

#include "operator/model/resource.h"

namespace claimant::openstack {

// Each gives nothing for a text that is neither controller's.
std::optional<Convention> ConventionInDescription(std::string_view description);
// Of a balancer; or a tag, of anything.
std::optional<Convention> ConventionInName(std::string_view name);

inline bool IsStockTag(std::string_view tag) { return ConventionInName(tag).has_value(); }
// Whether a listener, pool or monitor is named after one of their balancers.
bool IsStockPartName(std::string_view name);

}  // namespace claimant::openstack
