// What a Service's status says, and what its claim would have it say.
#pragma once

#include <optional>

#include "operator/api/annotations.h"
#include "operator/controllers/sources/plan.h"

namespace claimant::sources {

// The ingress to publish. An address is published once its balancer is built. It is withdrawn only when it has gone
// from the cloud, so it stays through any other trouble and while the claim is being made again.
Json IngressFor(const View& view, const Service& service, const api::Claim& balancer,
                const cloud::ServiceIntent& intent);

struct ServiceStatus {
  api::Readiness readiness;
  Json ingress;
  bool pinned = false;
};

// Whether the Service publishes exactly this ingress.
bool Publishes(const Service& service, const Json& ingress);
// Returns nothing if the status is up to date.
std::optional<PatchServiceStatus> UpdateStatus(const Service& service, const ServiceStatus& status, WallTime now);
// Removes Claimant's conditions. Nothing if it has none.
std::optional<PatchServiceStatus> ClearStatus(const Service& service);

// The warning that the balancer's address has taken the place of another, for an hour after that was lost.
std::optional<Notice> AddressChange(const Service& service, const api::Claim& balancer, WallTime now);

// For metrics, from its status as it is stored.
ServiceState StateOf(const View& view, const Service& service);

}  // namespace claimant::sources
