// Microsoft Azure, simulated: sign-in, and Resource Manager for public IPs, route tables, load balancers, virtual
// networks, resource groups and locks. Its settings are in behaviour.h and its identities in identity.h.
//
// It starts with the group Shared-RG, which holds the route table "nodes-routes", and the group network-rg, which
// holds the network "shared-vnet" with the subnets "nodes" (192.0.2.0/24) and "services" (198.51.100.0/24).
//
// Controls:
//   POST /sandbox/settings        changes settings; the body is a JSON object of strings
//   POST /sandbox/finish          ends every running operation now
//   POST /sandbox/revoke-tokens
#pragma once

#include <memory>

#include "e2e/sandbox/simulated_cloud.h"

namespace claimant::sandbox {

Result<std::unique_ptr<SimulatedCloud>> MakeAzure(const SimulatedCloud::Options& options);

}  // namespace claimant::sandbox
