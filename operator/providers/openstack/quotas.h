// The project's limits in Neutron and Octavia, for an audit.
#pragma once

#include <vector>

#include "operator/providers/openstack/client.h"

namespace claimant::openstack {

// Those that are unlimited are left out.
Result<std::vector<cloud::Quota>> ReadQuotas(Client& client, bool with_octavia);

}  // namespace claimant::openstack
