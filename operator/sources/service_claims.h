// The claims that a Service asks for.
#pragma once

#include <optional>

#include "operator/sources/annotations.h"
#include "operator/sources/plan.h"

namespace claimant::sources {

struct ServiceClaims {
  Wanted balancer;
  // Borrows the Service's loadBalancerIP, unless a claim in its namespace has that address.
  std::optional<Wanted> address;
  // In the Service's terms. With any, the claims are not to be written.
  Faults faults;
  std::set<Topic> awaits;
};

ServiceClaims ClaimsFor(const View& view, const Service& service, const Options& options, const api::Account& account,
                        const Capabilities& capabilities);

// A message about one of those claims, with the Service's field in the place of the claim's.
std::string InServiceTerms(std::string message);

}  // namespace claimant::sources
