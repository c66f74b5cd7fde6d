// A Service, as far as a load balancer goes.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "operator/api/metadata.h"

namespace claimant::sources {

inline constexpr std::string_view kLoadBalancerClass = "claimant.dev/load-balancer";
// Holds a Service until its claims are gone.
inline constexpr std::string_view kServiceFinalizer = "claimant.dev/load-balancer";

struct Service {
  std::string ns;
  std::string name;
  api::Metadata meta;
  StringMap annotations;
  Json spec;
  Json status;

  // Nothing unless it wants a balancer from Claimant, or still has our finalizer.
  static std::optional<Service> Parse(const Json& object);

  bool WantsBalancer() const;
  bool HasFinalizer(std::string_view finalizer = kServiceFinalizer) const;
};

}  // namespace claimant::sources
