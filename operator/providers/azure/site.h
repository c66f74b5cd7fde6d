// Chooses the next write for public IPs, routes and balancers.
#pragma once

#include <memory>
#include <vector>

#include "operator/providers/azure/config.h"

namespace claimant::azure {

// The virtual network that balancers' members and internal addresses are in.
struct Network {
  ArmId id;
  std::vector<Cidr> ranges;
  std::vector<ArmId> subnets;

  static Result<Network> Decode(const Json& document);
};

// An error in `network` stops only the claims that need it.
std::shared_ptr<const cloud::Site> MakeSite(Placement placement, Capabilities capabilities, Result<Network> network);

}  // namespace claimant::azure
