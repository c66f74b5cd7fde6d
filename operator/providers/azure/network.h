// The virtual network that members, nodes and internal addresses are in.
#pragma once

#include <string>
#include <vector>

#include "operator/base/json.h"
#include "operator/providers/azure/arm_id.h"

namespace claimant::azure {

struct Subnet {
  ArmId id;
  std::vector<Cidr> ranges;
  std::string security_group;  // Its ID in lower case, or empty.
};

struct Network {
  ArmId id;
  std::vector<Cidr> ranges;
  std::vector<Subnet> subnets;
  // The resource groups and scale sets that hold its network interfaces.
  std::vector<ArmId> homes;

  static Result<Network> Decode(const Json& document);

  // `virtual network "name"`
  std::string Describe() const;
};

}  // namespace claimant::azure
