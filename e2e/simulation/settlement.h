// What must hold once the faults have stopped and the operators have gone quiet.
#pragma once

#include "e2e/simulation/checker.h"

namespace claimant::simulation {

struct Settlement {
  // The first thing that is not as it should be.
  std::optional<Violation> complaint;
  std::vector<std::pair<Corner, std::string>> excused;
  int ready = 0;
  int held_up = 0;
};

// Every claim is Ready and the cloud is as it says, or else the cloud bears out the reason that it gives. Whatever a
// cluster owns has a claim, or was retained.
Settlement Assess(const std::deque<Cluster>& clusters, const Checker& checker, Project& project);

}  // namespace claimant::simulation
