// The parts of a Service that concern its load balancer.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "operator/api/annotations.h"
#include "operator/api/cluster_cache.h"
#include "operator/api/metadata.h"
#include "operator/model/kind.h"

namespace claimant::sources {

inline constexpr std::string_view kLoadBalancerClass = "claimant.dev/load-balancer";
// Holds a Service until its claims are gone.
inline constexpr std::string_view kServiceFinalizer = "claimant.dev/load-balancer";
inline constexpr std::string_view kStockFinalizer = "service.kubernetes.io/load-balancer-cleanup";
inline constexpr std::string_view kReadyCondition = "claimant.dev/LoadBalancerReady";
// Set while loadBalancerIP names the address that the Service was given. If the claims are lost, nothing else tells
// that from an address that it borrows.
inline constexpr std::string_view kPinnedCondition = "claimant.dev/AddressPinned";

inline constexpr std::string_view kShareAnnotation = "claimant.dev/share";
// Claimant notes the Service's claim here, as in "mail=web.svc.claimant". With the Service's name in it, a copy of the
// manifest under another name does not lead to the original's balancer.
inline constexpr std::string_view kBalancerAnnotation = "claimant.dev/load-balancer-claim";

// The claims that last gave it addresses, and those addresses, as in "shop/web.svc.claimant=203.0.113.7,2001:db8::7".
inline constexpr std::string_view kAddressesAnnotation = "claimant.dev/addresses";
// The last address that the cloud lost and when, as in "203.0.113.7 2026-01-01T00:00:00Z". It outlasts the claim's
// status.
inline constexpr std::string_view kFormerAddressAnnotation = "claimant.dev/former-address";

// What Claimant writes on a Service for itself, and removes when it lets go of it.
inline constexpr std::array kOwnNotes{kBalancerAnnotation, kAddressesAnnotation, kFormerAddressAnnotation,
                                      api::kTakenOverAnnotation};

struct Service {
  std::string ns;
  std::string name;
  api::Metadata meta;
  StringMap annotations;
  Json spec;
  Json status;
  // From those annotations.
  std::string share;
  std::optional<ClaimName> noted_balancer;
  Box<api::FormerAddress> former_address;

  // Returns nothing unless it may want a balancer from Claimant, or still has our finalizer or the stock one.
  static std::optional<Service> Parse(const Json& object);

  // The value of kBalancerAnnotation that names this claim.
  std::string NoteFor(const ClaimName& balancer) const { return name + "=" + balancer.name; }
  // Ties go by name, so every replica agrees.
  bool OlderThan(const Service& other) const;
  bool IsReady() const { return Condition(kReadyCondition)["status"].Text() == "True"; }
  bool HasOurClass() const;
  // Whether it is of type LoadBalancer, and names no class.
  bool HasNoClass() const;
  // A balancer has to be taken over before it can be deleted.
  bool WantsBalancer() const { return (!meta.deleted && (HasOurClass() || HasNoClass())) || LooksServedByStock(); }
  // It names no class, has the stock finalizer or a published address, and is not held by Claimant.
  bool LooksServedByStock() const;
  bool IsNotedAsTakenOver() const;
  // What the claims' controller needs to know of it. There is nothing for a Service that names a class.
  std::optional<api::ClusterCache::ClasslessService> AsClassless() const;
  bool HasFinalizer(std::string_view finalizer = kServiceFinalizer) const;
  // Null if it has none of that type.
  const Json& Condition(std::string_view type) const;
  const Json& Ingress() const { return status["loadBalancer"]["ingress"]; }
  bool HasAddress() const { return !Ingress().Items().empty(); }
};

}  // namespace claimant::sources
