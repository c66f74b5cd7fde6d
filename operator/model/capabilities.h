// What an account's cloud can do, as plain data. It is all that the rules and the planner know of a provider.
#pragma once

#include <algorithm>
#include <bitset>
#include <map>
#include <string>
#include <vector>

#include "operator/base/fields.h"
#include "operator/model/desired.h"

namespace claimant {

enum class Feature {
  // The kinds, in the order of Kind.
  kFloatingIps,
  kRoutes,
  kLoadBalancers,

  kIpv6FloatingIps,
  kChosenAddress,   // A claim may ask for a particular floating IP.
  kPortTargets,     // A claim may name a machine's attachment point itself.
  kNamedAddresses,  // An existing floating IP can be found by its name.
  // The request that makes a floating IP can also attach it.
  kAttachingCreates,

  kIpv6Routes,
  kNestedRoutes,    // One destination may lie inside another.
  kRetainedRoutes,  // A route's mark has room to say that it is retained.
  kRouteRecords,    // A route's mark is on a record of its own (cloud/route_record.h).

  kBalancerFloatingIps,  // A balancer's public address is a floating IP, not one of its own.
  kSeveralFloatingIps,   // More than one for a balancer.
  kUdp,
  kSctp,
  kProxyProtocol,
  kProxyProtocolV2,
  kHttpListeners,
  kHttpsListeners,
  kHttpHealthCheck,
  kHttpsHealthCheck,
  kHealthCheckHost,
  kHealthCheckStatusCodes,
  kSuccessThreshold,       // Other than 1.
  kHealthCheckPort,        // Other than the listener's target port.
  kChosenInternalAddress,  // A claim may ask for the balancer's address in its subnet.
  kIpv6Balancers,
  kDualStackBalancers,
  kSourceRanges,
  kSecurityGroups,
  kClientAffinity,
  // A balancer can gain and lose its public address in place. Without this, it has a public or a private one for life.
  kScopeChanges,
  kExternalBalancers,  // The credentials file can force every balancer to be internal.
  // A health check tells whether clients' traffic gets through, so a failed member need not be removed.
  kTrustedHealthChecks,
  kHttpCheckWithProxyProtocol,  // A check of another port leaves out the listener's PROXY header.
  kInternalVipMode,             // Health checks still pass when kube-proxy binds an internal balancer's address.

  kServicesOnNodes,  // A floating IP on a node can stand in for a Service's balancer.
  // The cloud forwards that address's ports to the node ports. Without this, the node has to configure the address.
  kForwardedPorts,

  kNodes,  // The provider can describe a Node's machine (cloud/compute.h).
};

inline Feature FeatureOf(Kind kind) { return static_cast<Feature>(kind); }

// A setting of the credentials file that stands in for an annotation which a Service lacks.
struct ServiceDefault {
  std::string key;  // The annotation's.
  std::string value;
  std::string origin;  // For messages: the file, the line and the setting as it was written.

  bool operator==(const ServiceDefault&) const = default;
};

// Adds an error, under the claim's field, for each thing in a spec that the account cannot honour.
template <typename Spec>
using SpecRule = void (*)(const Spec&, FieldErrors&);

struct Capabilities {
  // What the cloud implements, by Feature. It has nothing by default, so a new feature is refused until it is offered.
  std::bitset<64> offers;
  // What the account cannot do, whether or not the cloud offers it. Each text completes `account "default" ...` with
  // the cause and the way out: "has no router. Set spec.CLOUD.router on the CloudAccount, or router-id in
  // cloud.conf."
  std::map<Feature, std::string> lacks;
  // What an administrator should know about the account, though it changes nothing that a client sees.
  std::vector<std::string> warnings;
  // The stock controller's settings in the credentials file that would change a Service, and that Claimant does not
  // follow. Any one refuses every Service. Each names the file, the setting as it was written, and the way out.
  std::vector<std::string> unfollowed;
  // The provider's own rules for this account. The webhook and the reconciler both apply them.
  std::vector<SpecRule<DesiredLoadBalancer>> balancer_rules;
  std::vector<SpecRule<DesiredFloatingIp>> address_rules;
  std::vector<ServiceDefault> service_defaults;
  // Further defaults that a Service can choose by name. The provider's table of annotations applies them.
  std::map<std::string, std::vector<ServiceDefault>> service_classes;
  // What the account itself uses, so that a claim needs no allow.existing to name it.
  std::vector<NamedResource> supplied;
  // Where a balancer's type limits its listeners: how many, by each name of a type. The default type's is empty.
  std::map<std::string, size_t> listener_limits;

  // Null if there is none.
  const ServiceDefault* FindDefault(std::string_view key) const {
    const auto found = std::ranges::find(service_defaults, key, &ServiceDefault::key);
    return found == service_defaults.end() ? nullptr : &*found;
  }

  void Offer(std::initializer_list<Feature> features) {
    for (const Feature feature : features) offers.set(static_cast<size_t>(feature));
  }
  bool Has(Feature feature) const { return offers[static_cast<size_t>(feature)] && !lacks.contains(feature); }
  // A text like those of `lacks`, for a feature that the account does not have.
  std::string WhyNot(Feature feature) const {
    return lacks.contains(feature) ? lacks.at(feature) : "is on a cloud that does not offer this. Remove it.";
  }
  Status Require(Feature feature) const { return Has(feature) ? Status() : Invalid("the account " + WhyNot(feature)); }
  bool operator==(const Capabilities&) const = default;
};

}  // namespace claimant
