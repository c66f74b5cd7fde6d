// Decides the next write for each kind from what a survey found.
#pragma once

#include <memory>
#include <string>

#include "operator/providers/openstack/machines.h"

namespace claimant::openstack {

struct Findings {
  Scope scope;
  Capabilities capabilities;
  Defaults defaults;
  Topology topology;
  Machines machines;
  // An error in either fails only the claims that need it.
  Result<Router> router;
  Result<std::string> balancer_provider;
};

std::shared_ptr<const cloud::Site> MakeSite(Findings findings);

}  // namespace claimant::openstack
