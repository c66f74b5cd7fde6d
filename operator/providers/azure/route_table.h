#pragma once

#include <string>
#include <vector>

#include "operator/providers/azure/resource_manager.h"

namespace claimant::azure {

// The table holds all its routes, so one request gives a consistent list.
struct RouteTable {
  std::string etag;
  bool busy = false;
  std::vector<Resource> routes;

  // kNotFound if it does not exist.
  static Result<RouteTable> Read(ResourceManager& arm, const ArmId& id);
};

}  // namespace claimant::azure
