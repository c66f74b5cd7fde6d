// All that the lifecycle knows of a kind. Each kind's controller implements it, with no state and no I/O.
#pragma once

#include <string>
#include <vector>

#include "operator/lifecycle/phases.h"
#include "operator/lifecycle/validator.h"

namespace claimant::lifecycle {

// What ResourceCache finds a resource by. An empty key is not indexed.
struct IndexKeys {
  std::string address;
  std::string attachment_point;
  bool marked_separately = false;  // The cloud may keep its mark in another object, which is listed apart from it.
};

struct Traits {
  bool mark_has_attributes = true;  // Otherwise it has room only for the identity.
  // The mark cannot be rewritten, so a resource changes hands by being deleted and created again.
  bool acquired_by_replacement = false;
  // Clients know its address. Without one, a second resource does no harm until it is removed.
  bool has_address = true;
};

class Actuator {
 public:
  virtual ~Actuator() = default;

  virtual const Validator& validator() const = 0;
  virtual IndexKeys KeysOf(const Resource& resource) const = 0;
  // Fills in the kind's part of the status.
  virtual void Describe(PlanBuilder& plan, const Resource& resource) const = 0;
  // Completes PlanBuilder::desired with what the nodes are and what other claims hold.
  virtual Ending Resolve(PlanBuilder& plan) const = 0;
  // The lifecycle issues the permit only once it is sure that the claim holds nothing and may have one more.
  virtual ClaimPlan Create(PlanBuilder& plan, const Permit& permit) const = 0;
  // Brings the held resource to the spec.
  virtual ClaimPlan Update(PlanBuilder& plan) const = 0;

  // The rest have defaults that suit a resource which stands alone.
  virtual Traits TraitsOf(const PlanInput& /*input*/) const { return {}; }
  // The resources that a spec.existing.address names.
  virtual Entries FindByAddress(const ResourceCache& /*cache*/, const IpAddress& /*address*/) const { return {}; }
  // What others hold in the place of the claim's resource.
  virtual Entries Counterparts(const PlanInput& input, const api::Claim& claim) const {
    return input.cache->MarkedByOthersFor(claim.name);
  }
  // The immutable field of the spec that the resource contradicts, if there is one.
  virtual std::string_view MismatchedField(const api::Claim& /*claim*/, const Resource& /*resource*/) const {
    return {};
  }
  // Whether the resource has an address that clients may know.
  virtual bool HasAddress(const Resource& /*resource*/) const { return true; }
  // Whether the resource only holds a place, so that nobody could miss it.
  virtual bool IsPlaceholder(const Resource& /*resource*/) const { return false; }
  // Set if the resource is an orphan that no claim can want back. It is the name of the claim that it was made for.
  virtual std::optional<ClaimName> ObsoleteClaimOf(const PlanInput& /*input*/, const Entry& /*entry*/) const {
    return {};
  }
  // Which of two conflicting claims is served. By default it is the one that holds the resource, or else the older.
  virtual bool Wins(const PlanInput& input, const api::Claim& one, const api::Claim& other) const;
  virtual void AddDependents(const PlanInput& /*input*/, const api::Claim& /*claim*/,
                             std::vector<ClaimName>& /*names*/) const {}

  // Does what must go on although the claim is refused for this reason.
  virtual Ending WhileRefused(PlanBuilder& /*plan*/, const Readiness& /*refusal*/) const { return {}; }
  // Ends the plan if, as things stand in the cloud, the resource must not be created or updated.
  virtual Ending Preflight(PlanBuilder& /*plan*/) const { return {}; }
  // For a claim with spec.existing or spec.stockServiceNames that holds nothing. Carries on if it takes a create.
  virtual Ending AdoptExisting(PlanBuilder& plan) const { return AdoptNamed(plan); }
  // Ends the plan if this unmarked resource, which has just been read, must not be adopted.
  virtual Ending CheckAdoption(PlanBuilder& /*plan*/, const Resource& /*resource*/) const { return {}; }
  // What the mark of an adopted resource records about its past.
  virtual Inheritance InheritanceOf(const PlanInput& /*input*/, const Resource& /*resource*/) const { return {}; }
  // For a claim that is deleted amid a take-over, and keeps its resource. Ends the plan while clients reach nothing.
  virtual Ending CloseGap(PlanBuilder& /*plan*/) const { return {}; }
  // For a deleted claim. Carries on while another claim needs the resource, which is then kept up as usual.
  virtual Ending Finalize(PlanBuilder& plan) const { return Release(plan, plan.Retains(plan.claim)); }

  // These three are for a kind that has pools. The first plans a pool itself.
  virtual ClaimPlan ReconcilePool(PlanBuilder& plan) const { return plan.Do(); }
  // For a claim that holds nothing. Carries on unless its resource is to come from a pool.
  virtual Ending Draw(PlanBuilder& /*plan*/) const { return {}; }
  // Gives a pool's resource back, in place of deleting it.
  virtual ClaimPlan Return(PlanBuilder& plan, const Entry& /*entry*/) const { return plan.Do(); }
};

}  // namespace claimant::lifecycle
