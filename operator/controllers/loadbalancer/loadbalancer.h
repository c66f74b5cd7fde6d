// The controller of LoadBalancerClaims.
#pragma once

#include "operator/lifecycle/actuator.h"

namespace claimant::controllers::loadbalancer {

const lifecycle::Actuator& Actuator();

// ---- validation.cc

const lifecycle::Validator& Validator();

// A balancer that brings its own addresses has other IP families in public than in its network, so a change of its
// scope may change them too.
bool FamiliesFollowScope(const Capabilities& capabilities);
// For a dual-stack claim that is refused because the balancer left under its name has one IP family, that family. The
// claim may be narrowed to it.
std::optional<IpFamily> SoleFamilyOf(const api::ClaimStatus& status);
// Why the claim's namespace may not balance to these members.
std::optional<FieldError> AuthorizeMembers(const lifecycle::Review& review, const std::vector<IpAddress>& members);

// ---- members.cc: the members follow the nodes, whatever else is wrong with the claim

// The Nodes that are to be members, and what to report if there are none.
std::vector<const api::Node*> MemberNodes(const lifecycle::PlanInput& input, const api::Claim& claim);
api::Readiness WhyNoMembers(const lifecycle::PlanInput& input, const api::Claim& claim);
// Fills in the desired members, or ends the plan if they cannot be told.
lifecycle::Ending ResolveMembers(lifecycle::PlanBuilder& plan);
// Ends the plan if the members of a balancer that is refused for this reason have to change. `family` is the
// balancer's, if that is not one of the claim's.
lifecycle::Ending KeepMembers(lifecycle::PlanBuilder& plan, const api::Readiness& refusal,
                              std::optional<IpFamily> family = {});
// Ends the plan if the cloud keeps rejecting `operation`, and the members can be changed without it.
lifecycle::Ending KeepMembers(lifecycle::PlanBuilder& plan, const cloud::Operation& operation);

}  // namespace claimant::controllers::loadbalancer
