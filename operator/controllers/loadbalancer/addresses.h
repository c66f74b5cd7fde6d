// Which floating IPs a balancer has. A balancer only reads them: each is created and attached by its own claim.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "operator/lifecycle/claim_plan.h"

namespace claimant::controllers::loadbalancer {

using lifecycle::PlanInput;

// Anyone's balancer or floating IPs at an attachment point.
const lifecycle::Entry* BalancerAt(const PlanInput& input, const std::string& attachment_point);
lifecycle::Entries AddressesAt(const PlanInput& input, const std::string& attachment_point);

// ---- For an address's claim

// Of the balancers that name the address, the one that gets it: the one that it serves, or else the oldest.
const api::Claim* BalancerFor(const PlanInput& input, const api::Claim& address);
// The address's DesiredFloatingIp::attached_to. It is unset if no balancer of ours has a say in it.
std::optional<std::string> AttachmentFor(const PlanInput& input, const api::Claim& address);
// A balancer that names the address and exists, or may exist. The address cannot be released before it.
const api::Claim* UserOf(const PlanInput& input, const api::Claim& address);

// Whether the address is a generated one whose balancer is being made just now. Where a create can attach, the address
// then reserves its place and waits, which saves a request. If the balancer's create fails, the address goes ahead.
bool AwaitsItsBalancer(const PlanInput& input, const api::Claim& address);

// ---- For a balancer's claim

// Whether nothing keeps the generated address from being made but that it waits for this balancer.
bool IsAwaitedByItsAddress(const PlanInput& input, const api::Claim& balancer);

// Whether an address may be moved to or from the balancer on the strength of its spec.
bool IsActive(const PlanInput& input, const api::Claim& balancer);
// A balancer shows its address's trouble as its own, since nobody watches a generated claim. `address` may be null.
api::Readiness WaitingFor(const ClaimName& name, const api::Claim* address);
// Whether the balancer is to have no public address: its claim says so, or it was adopted without one and its claim
// does not say. Where the cloud cannot change a scope, it is the scope that the balancer has.
bool IsInternal(const PlanInput& input, const api::Claim& balancer);
bool HasPublicAddress(const PlanInput& input, const LoadBalancer& balancer);
// Whether our balancer was adopted, or taken over from the stock controller.
bool IsMadeElsewhere(const Resource& balancer);
// Whether the generated claim holds an address that it has inherited, and has yet to mark.
bool MustAdopt(const PlanInput& input, const api::Claim& address);
// Whether the claim asks for another scope than its balancer has, on a cloud that cannot change it.
bool AsksForImpossibleScope(const PlanInput& input, const api::Claim& balancer);
// Whether the balancer, if it is external, is reached through a floating IP.
bool TakesFloatingIp(const lifecycle::PlanInput& input, const api::Claim& balancer);

struct Addresses {
  std::vector<ResourceId> ids;
  std::vector<IpAddress> allocated;
  std::vector<std::string> attached;
  std::optional<api::Readiness> missing;  // Why one of them does not exist.
  std::optional<api::Readiness> unready;  // Why one of them does not lead to the balancer, or is not as desired.
};
Addresses AddressesOf(const PlanInput& input, const api::Claim& balancer);
// The addresses in the balancer's status that this leader has not seen, since its first listings may be older than they
// are, and that no claim remembers. The balancer goes on showing them, and gets no new one in their place.
std::vector<std::string> UnlistedAddressesOf(const PlanInput& input, const api::Claim& balancer);
// Why an internal balancer can be reached from outside, if it can.
std::optional<api::Readiness> ExposureOf(const PlanInput& input, const api::Claim& balancer);

// Whether the balancer's address comes from a generated claim. That claim stays while the balancer is internal, so that
// the same address is there for the way back.
bool GeneratesAddress(const PlanInput& input, const api::Claim& balancer);
// What it takes for that claim to exist, unless the balancer is going, and to have the balancer's reclaim policy.
std::optional<lifecycle::PutGeneratedClaim> SyncGeneratedAddress(const PlanInput& input, const api::Claim& balancer);
// The same before the balancer exists, but only for an address that was allocated for it and has lost its claim.
std::optional<lifecycle::PutGeneratedClaim> RegenerateAddressClaim(const PlanInput& input, const api::Claim& balancer);

}  // namespace claimant::controllers::loadbalancer
