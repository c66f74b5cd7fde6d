// A claim's plan while it is being made, and the few ways in which one can end. Back-off, drift, pausing and the
// Observe mode are decided here and nowhere else.
#pragma once

#include <functional>
#include <span>
#include <string_view>

#include "operator/lifecycle/claim_plan.h"

namespace claimant::lifecycle {

// The finished plan, or nothing if planning carries on.
using Ending = std::optional<ClaimPlan>;

// The driver's answer, if it is of this type.
template <typename T>
T* NextAs(Result<cloud::Next>& next) {
  return next ? std::get_if<T>(&*next) : nullptr;
}

struct Located {
  std::vector<std::pair<const api::Node*, Machine>> machines;
  std::optional<Error> error;  // Of the first node that has no machine.
};
// The machine's address of this family. Where it has several, the one that its node reports is preferred.
std::optional<IpAddress> AddressOf(const Machine& machine, const NodeHints& hints, IpFamily family);

class PlanBuilder : public PlanInput {
 public:
  PlanBuilder(const PlanInput& input, const api::Claim& planned) : PlanInput(input), claim(planned) {}

  const api::Claim& claim;
  const Kind kind = claim.name.kind;
  const std::string_view noun = NamesOf(kind).noun;
  const Actuator& actuator = ActuatorOf(claim);
  // What the claim holds, and all that carries its mark. Both are empty before the first discovery.
  const Entry* const held = cache ? HeldBy(claim) : nullptr;
  const Entries marked = cache ? MarkedFor(claim.name) : Entries();

  // "Service" or "claim", for a message that asks the user to delete it.
  std::string_view WhatUserMade() const;

  // The entry must be ours.
  Owned Proof(const Entry& entry) const { return *cache->owner().Prove(entry.resource); }

  api::ClaimStatus& status() { return plan_.status; }
  ClaimState& state() { return plan_.state; }
  // The spec, which Actuator::Resolve completes, and what the claim reports once its resource is as desired.
  Desired& desired() { return desired_; }
  template <typename Spec>
  Spec& desired() {
    return std::get<Spec>(desired_.body);
  }
  Readiness& outcome() { return outcome_; }

  void InvalidateTopology() { plan_.topology_stale = true; }
  void Warn(Warning warning) { plan_.warning = std::move(warning); }
  // The claim asked for other addresses, so one that leaves its status has not been lost.
  void ExpectNewAddresses() { expects_new_addresses_ = true; }
  // The claim goes on showing this refusal while it does what it still may.
  void KeepShowing(Readiness refusal) { refusal_ = std::move(refusal); }

  // Ends the plan with the conditions as they are.
  ClaimPlan Do(Action action = {});
  ClaimPlan Report(const Readiness& readiness, Action action = {});
  template <typename... Args>
  ClaimPlan Report(Reason reason, fmt::format_string<Args...> format, Args&&... args) {
    return Report(Readiness::Of(reason, fmt::format(format, std::forward<Args>(args)...)));
  }
  // The claim is planned again by then, even if nothing changes.
  PlanBuilder& RequeueAt(Instant when);
  // For a failure to read the cloud, which says nothing against a claim that was Ready.
  ClaimPlan ReportUnlessReady(const Readiness& readiness);
  // For an error from the Topology. It is reported only if a discovery made since the claim changed agrees.
  ClaimPlan Refuse(const Error& error);
  // Reports the outcome of a resource that is as desired. From now on, a write to it is a repair.
  ClaimPlan Settle();
  ClaimPlan LookUp(const ResourceId& id);
  Located Locate(const std::vector<const api::Node*>& nodes);

  // Each of these ends the plan until it has what it needs. "Fresh" means started after the claim last changed.
  Ending NeedFreshTopology();
  Ending NeedListings(std::span<const Kind> kinds, const std::function<bool(const Listing&)>& enough);
  Ending NeedListing(Kind of, Instant started_since = Instant::min());
  // Carries on once the claim's kind has been listed after `deadline`. Until then the claim says `why` it looks.
  Ending KeepLooking(Instant deadline, std::string_view why);
  Ending NeedFreshListing(Kind of) { return NeedListing(of, state().changed_at); }
  Ending NeedMachines();
  Ending NeedFinalizer();
  // The operation, which leads towards the spec, must be neither forbidden nor backing off.
  Ending NeedClearance(const cloud::Operation& operation) { return Postpone(operation, IsRepair(operation, true)); }
  // Whether this very operation failed last, and is not to be tried again yet.
  bool IsBackingOff(const cloud::Operation& operation) const;

  // Records the create in the status, and sends it with a nonce once that is stored. `prepare` is called last, when
  // nothing else stands in the create's way.
  ClaimPlan Create(const Permit& permit, const std::function<Ending()>& prepare = nullptr);
  // Makes a pool's free address the claim's. That is recorded, and happens once, like a create.
  ClaimPlan Draw(const Entry& free, const ClaimName& pool);
  // An address that a claim has from a pool goes back there.
  ClaimPlan Delete(const Entry& entry);
  // What the driver would do next to bring the held resource to the spec.
  Result<cloud::Next> Diff() const { return topology().Converge(Proof(*held), desired_); }
  // Carries on only once nothing is left to write. The outcome then has what the driver says of the traffic.
  Ending Converge(Result<cloud::Next> next);
  // The same for a write that the spec does not describe, such as one to the mark. Only a change ever carries on.
  Ending Apply(Result<cloud::Next> next, const Entry& entry, Send::Purpose purpose = Send::Purpose::kChange) {
    return Advance(std::move(next), entry, purpose, false);
  }
  // Puts what a driver says of the traffic into the outcome.
  void NoteImpairment(const cloud::Settled& settled);
  // What it takes for the entry's mark to say whether it is retained. Settled if it does, or has no room to.
  Result<cloud::Next> MarkRetained(const Entry& entry, bool retained) const;

 private:
  // A draw has no permit.
  ClaimPlan CreateOnce(cloud::Operation operation, const Permit* permit, const std::function<Ending()>& prepare);
  Ending Advance(Result<cloud::Next> next, const Entry& entry, Send::Purpose purpose, bool towards_spec);
  ClaimPlan Dispatch(cloud::Operation operation, Send::Purpose purpose, bool towards_spec);
  Ending Postpone(const cloud::Operation& operation, bool repair);
  ClaimPlan Poll(const Entry& entry, std::string_view why);
  void NoteFormerAddress();
  std::optional<std::string> WhyReadOnly() const;
  bool IsRepair(const cloud::Operation& operation, bool towards_spec) const;
  Instant RetryTime(const Failure& failure) const;

  ClaimPlan plan_{.status = claim.status, .state = states.StateOf(claim.name)};
  Desired desired_ = *claim.desired;
  Readiness outcome_ = Readiness::Of(Reason::kReady, "");
  std::optional<Readiness> refusal_;
  bool expects_new_addresses_ = false;
};

}  // namespace claimant::lifecycle
