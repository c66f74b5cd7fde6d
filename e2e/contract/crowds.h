// Many resources, and many faults: too many for a real account. Instantiate it like the suites of contract.h.
#pragma once

#include "e2e/contract/driver.h"

namespace claimant::contract {

class Crowds : public testing::TestWithParam<BackendType> {
 protected:
  Backend backend = GetParam().make();
  Driver us{backend};
};

}  // namespace claimant::contract
