#include "operator/providers/clouds.h"

#include "operator/providers/azure/azure.h"
#include "operator/providers/hetzner/hetzner.h"
#include "operator/providers/openstack/openstack.h"

namespace claimant {

const std::vector<cloud::Cloud>& Clouds() {
  static const std::vector<cloud::Cloud> clouds{openstack::Definition(), hetzner::Definition(), azure::Definition()};
  return clouds;
}

}  // namespace claimant
