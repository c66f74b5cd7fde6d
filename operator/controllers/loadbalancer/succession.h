// Takes a balancer over from the stock controller, for a claim with spec.stockServiceNames.
//
// Nothing that a tenant can write is proof. The claim only names Services of its own namespace, their UIDs come from
// the API server, and the stock marks and the members come from the cloud.
#pragma once

#include "operator/lifecycle/actuator.h"

namespace claimant::controllers::loadbalancer {

// Completes the desired balancer with the Services that await it, and with the address that its mark records.
void ResolveSuccession(lifecycle::PlanBuilder& plan);

// For a claim that holds nothing. It carries on only if a new balancer is to be built for an address that moves.
lifecycle::Ending TakeOverFromStock(lifecycle::PlanBuilder& plan);
lifecycle::ClaimPlan CreateSuccessor(lifecycle::PlanBuilder& plan);

// For a claim that holds a balancer. It carries on once the stock controller has nothing left of the Services'.
lifecycle::Ending FinishSuccession(lifecycle::PlanBuilder& plan);

// For a claim that is about to go without its balancer. It ends the plan while an address that has left the stock
// balancer leads nowhere, since the next claim may be long in coming. It starts no move.
lifecycle::Ending CloseGap(lifecycle::PlanBuilder& plan);

}  // namespace claimant::controllers::loadbalancer
