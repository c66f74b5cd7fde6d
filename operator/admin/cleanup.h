// Removes what one cluster left in a project. It keeps no state: after an interruption, the cloud says what is left.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "operator/admin/live_cluster.h"
#include "operator/admin/project.h"

namespace claimant::admin {

struct CleanupScope {
  ClusterId cluster;
  // These two restrict it, unless they are empty. A claim is "[KIND/]NAMESPACE/NAME", or a RouteClaim's name; a
  // balancer's generated address goes with it.
  std::string prefix;
  std::string claim;
  bool include_retained = false;
  // Set if the cluster is alive. Whatever it has a claim for stays; it is asked again before each removal.
  std::function<Result<ClaimRoll>()> read_claims;
};

struct Leftover {
  const Item* item;
  // Why it stays. Empty if it is to go.
  std::string kept_because;
  // It stays although it was asked for.
  bool blocked = false;
};

// All that is in scope, in the order of removal. The project must outlive them.
Result<std::vector<Leftover>> FindLeftovers(const Project& project, const CleanupScope& scope);

// The listing that comes before any removal.
std::string ToText(const Project& project, const CleanupScope& scope, const std::vector<Leftover>& leftovers);

struct CleanupListener {
  Progress working;
  // For each leftover that is to go: whether the cloud says that it has, or why not.
  std::function<void(const Item&, const Status&)> ended;
};

// Goes on after a failure, with all that does not depend on what failed. Gives the number of failures.
size_t Remove(const Project& project, const CleanupScope& scope, const std::vector<Leftover>& leftovers, Clock& clock,
              const CleanupListener& listener);

}  // namespace claimant::admin
