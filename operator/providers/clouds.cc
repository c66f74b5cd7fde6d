#include "operator/providers/clouds.h"

namespace claimant {

const std::vector<cloud::Cloud>& Clouds() {
  static const std::vector<cloud::Cloud> clouds{};
  return clouds;
}

}  // namespace claimant
