#include "operator/api/generated.h"
#include "operator/lifecycle/actuator.h"

namespace claimant::lifecycle {
namespace {

Entries HeldByOtherClusters(const PlanBuilder& plan) {
  Entries entries = plan.actuator.Counterparts(plan, plan.claim);
  std::erase_if(entries, [](const Entry* entry) { return !entry->another_clusters(); });
  return entries;
}

bool WasOurs(const PlanBuilder& plan, const Entry& entry) {
  return WasOwnedBy(*entry.resource.mark, plan.cluster_id) || WasReplaced(plan);
}

ClaimPlan ReportAmbiguous(PlanBuilder& plan, std::string_view field, const Entries& entries, std::string_view way_out) {
  std::vector<std::string> candidates;
  candidates.reserve(entries.size());
  for (const Entry* entry : entries) candidates.push_back(entry->resource.Describe());
  return plan.Report(Reason::kAmbiguous, "{}: could mean {}. {}", field, Join(candidates, " or "), way_out);
}

// "kubectl -n shop annotate KIND web"
std::string KubectlCommand(std::string_view verb, const ClaimName& claim) {
  return fmt::format("kubectl {}{} {} {}", claim.ns.empty() ? "" : "-n " + claim.ns + " ", verb,
                     ToLower(NamesOf(claim).claim), claim.name);
}

// A label that would make the selector match, or a placeholder if no single one does.
std::string LabelToMatch(const api::Selector& selector, const StringMap& labels) {
  for (const std::string& candidate : selector.Candidates()) {
    const size_t equals = candidate.find('=');
    StringMap labelled = labels;
    labelled[candidate.substr(0, equals)] = candidate.substr(equals + 1);
    if (selector.Matches(labelled)) return candidate;
  }
  return "KEY=VALUE";
}

// Nobody edits the spec of a generated claim, so the way out is at its source.
std::string WayOutOfLost(const api::Claim& claim) {
  if (!api::IsGenerated(claim)) return "Correct this, or make the claim again without it to get a new one.";
  const auto& source = *claim.meta.controller;
  if (source.kind != api::kServiceKind) return "To get a new one, run: " + KubectlCommand("delete", claim.name);
  return fmt::format("Correct this, or remove it to get a new one: kubectl -n {} edit service {}", claim.name.ns,
                     source.name);
}

ClaimPlan Acquire(PlanBuilder& plan, const Entry& entry, const std::optional<Acquisition>& proof) {
  if (!proof) {
    return plan.Report(Reason::kConflict,
                       "The {} is in another project, or was marked by a later release of Claimant, so it cannot be "
                       "made this claim's. Use an account of its project, or upgrade the operator.",
                       entry.resource.Describe());
  }
  if (auto ending = plan.NeedFinalizer()) return *ending;
  if (!entry.read || entry.doubtful) return plan.LookUp(entry.resource.id);
  if (auto ending = proof->adopting() ? plan.actuator.CheckAdoption(plan, entry.resource) : std::nullopt)
    return *ending;

  // If the limit held up a second attempt at a replacement's create, a working resource would stay deleted. So the
  // claim needs its place under the limit before the delete.
  const bool replacing = plan.actuator.TraitsOf(plan).acquired_by_replacement;
  if (const auto reached = replacing ? CheckLimits(plan, plan.claim) : std::nullopt) return plan.Report(*reached);
  const cloud::Topology& topology = plan.topology();
  Result<cloud::Next> next = proof->adopting() ? topology.Adopt(*proof, plan.desired()) : topology.Acquire(*proof);
  ClaimPlan result = *plan.Apply(std::move(next), entry, Send::Purpose::kAcquire);
  if (replacing && std::holds_alternative<Send>(result.action))
    result.state.creation.phase = Creation::Phase::kReserved;
  return result;
}

}  // namespace

ClaimPlan TakeOver(PlanBuilder& plan, const Entry& entry) {
  const api::Claim& claim = plan.claim;
  // A generated claim moves with its parent.
  const api::Claim* parent = plan.cluster.ParentOf(claim);
  const api::Claim& mover = parent != nullptr ? *parent : claim;
  const Mark& mark = *entry.resource.mark;
  const api::Predecessor* listed = plan.account().FindPredecessor(ClusterOf(mark));
  const std::string whose = fmt::format("The {} belongs to {}", entry.resource.Describe(), DescribeOwnerOf(mark));

  // The annotation names the handover that it undoes, so it works once and two clusters cannot trade back and forth.
  const bool takes_back = mover.meta.take_back == HandoversOf(mark) || claim.meta.take_back == HandoversOf(mark);
  if (WasOurs(plan, entry) && (listed == nullptr || !takes_back)) {
    return plan.Report(Reason::kOwnedByOther,
                       "{}, which took it over. Delete this {}, which will not touch it; or list that cluster in "
                       "the account's spec.takeOverFrom and run: {} {}={} --overwrite",
                       whose, plan.WhatUserMade(), KubectlCommand("annotate", mover.name), api::kTakeBackAnnotation,
                       HandoversOf(mark));
  }
  if (!listed->claim_selector.Matches(mover.meta.labels)) {
    return plan.Report(
        Reason::kOwnedByOther,
        "{}. To take it over, match the claimSelector in the account's spec.takeOverFrom: {} {} --overwrite", whose,
        KubectlCommand("label", mover.name), LabelToMatch(listed->claim_selector, mover.meta.labels));
  }
  // The other cluster must not lose a resource that this claim would then refuse.
  if (const auto mismatch = CheckMatch(plan, entry.resource)) return plan.Report(*mismatch);
  return Acquire(plan, entry, plan.cache->owner().TakeOver(entry.resource, listed->cluster, claim.name));
}

Entries TakeoverCandidates(const PlanBuilder& plan) {
  Entries entries = HeldByOtherClusters(plan);
  std::erase_if(entries, [&](const Entry* entry) {
    return !WasOurs(plan, *entry) && !plan.account().FindPredecessor(ClusterOf(*entry->resource.mark));
  });
  return entries;
}

bool WasReplaced(const PlanBuilder& plan) {
  if (!plan.actuator.TraitsOf(plan).acquired_by_replacement) return false;
  const auto id = ResourceId::Parse(plan.claim.status.id);
  return id && plan.cache->Find(plan.kind, *id) == nullptr && !HeldByOtherClusters(plan).empty();
}

Ending TakeOver(PlanBuilder& plan) {
  // What is to be taken over may be newer than the last resync.
  if (!plan.account().take_over_from.empty()) {
    if (auto ending = plan.NeedFreshListing(plan.kind)) return ending;
  }
  Entries candidates = TakeoverCandidates(plan);
  if (candidates.empty()) return std::nullopt;
  // Leftovers are no alternative to anything. They are cleared only if there is nothing else, and one after the other.
  const auto is_leftover = [](const Entry* each) { return each->resource.leftover; };
  if (std::ranges::all_of(candidates, is_leftover)) return TakeOver(plan, *candidates.front());
  std::erase_if(candidates, is_leftover);
  if (candidates.size() == 1) return TakeOver(plan, *candidates.front());
  return ReportAmbiguous(plan, "the account's spec.takeOverFrom", candidates,
                         "List only one cluster, or delete the resource that is not wanted.");
}

ClaimPlan Adopt(PlanBuilder& plan, const Entry& entry) {
  const api::Claim& claim = plan.claim;
  // A claim that borrows gets here only if what it names cannot be borrowed.
  if (claim.Borrows()) return Acquire(plan, entry, std::nullopt);
  const bool retained = claim.pool || claim.retain.value_or(true);
  const Inheritance inheritance = plan.actuator.InheritanceOf(plan, entry.resource);
  return Acquire(plan, entry, plan.cache->owner().Adopt(entry.resource, claim.name, retained, inheritance));
}

ClaimPlan AdoptInherited(PlanBuilder& plan) {
  const Entry& entry = *plan.held;
  return Acquire(
      plan, entry,
      plan.cache->owner().Inherit(entry.resource, plan.claim.name, plan.Retains(plan.claim), Origin::kStock));
}

ClaimPlan AdoptNamed(PlanBuilder& plan) {
  const api::Claim& claim = plan.claim;
  const Entries named = plan.NamedBy(claim);
  if (named.size() > 1)
    return ReportAmbiguous(plan, claim.existing->address ? "spec.existing.address" : "spec.existing.name", named,
                           "Give spec.existing.id instead.");
  if (named.empty()) {
    if (auto ending = plan.NeedFreshListing(plan.kind)) return *ending;
    const std::string name = claim.existing->address ? claim.existing->address->ToString()
                                                     : Quote(claim.existing->id + claim.existing->name);
    return plan.Report(Reason::kLost, "spec.existing: the account's project has no {} {}. {}", plan.noun, name,
                       WayOutOfLost(claim));
  }
  const Resource& resource = named.front()->resource;
  if (!resource.mark) return Adopt(plan, *named.front());
  if (named.front()->ours()) {
    return plan.Report(Reason::kConflict, "spec.existing: the {} is held under the name {}. Use a claim of that name.",
                       resource.Describe(), Quote(ReadableClaimOf(*resource.mark)));
  }
  return plan.Report(Reason::kOwnedByOther,
                     "spec.existing: the {} belongs to {}. Only a claim of the same name can get it, through the "
                     "account's spec.takeOverFrom.",
                     resource.Describe(), DescribeOwnerOf(*resource.mark));
}

}  // namespace claimant::lifecycle
