#include "operator/lifecycle/removal.h"

#include "operator/lifecycle/actuator.h"

namespace claimant::lifecycle {
namespace {

bool IsDoubtfulOrphan(const PlanInput& input, const Entry& entry) {
  return entry.doubtful && entry.has_our_identity() && input.HolderOf(entry) == nullptr;
}

// No later claim could have any use for these, and a rule among them would admit clients to whatever gets its port
// next.
bool IsUnclaimedLeftover(const PlanInput& input, const Entry& entry) {
  return entry.resource.leftover && entry.ours() && input.HolderOf(entry) == nullptr;
}

bool IsToBeDeleted(const PlanInput& input, const ClaimName& claim, const Entry& entry) {
  if (claim.name.empty()) return IsUnclaimedLeftover(input, entry);
  return entry.ours() && ClaimKeyOf(*entry.resource.mark) == ClaimKeyOf(claim) &&
         (input.IsOverdue(claim, entry) || input.actuators[claim.kind]->ObsoleteClaimOf(input, entry));
}

}  // namespace

ClaimName Removal::Key() const { return {claim.kind, claim.ns, claim.name + "#" + id.text()}; }

std::optional<Removal> Removal::FromKey(const ClaimName& key) {
  const size_t cut = key.name.find('#');
  if (cut == std::string::npos) return std::nullopt;
  return Removal{{key.kind, key.ns, key.name.substr(0, cut)}, *ResourceId::Parse(key.name.substr(cut + 1))};
}

api::Claim Removal::AsClaim(const PlanInput& input) const {
  api::Claim stand_in{.name = Key(), .account = input.account_name};
  if (const api::Claim* present = input.cluster.FindClaim(claim)) {
    const api::Claim* parent = input.cluster.ParentOf(*present);
    stand_in.meta.paused = present->meta.paused || (parent != nullptr && parent->meta.paused);
  }
  return stand_in;
}

std::vector<Removal> DueRemovals(const PlanInput& input, Kind kind) {
  std::vector<Removal> due;
  for (const api::AbandonedCreate& create : input.account().status.abandoned_creates) {
    if (create.claim.kind != kind) continue;
    for (const Entry* entry : input.cache->MarkedFor(create.claim)) {
      if (input.IsOverdue(create.claim, *entry) && !CouldUse(input, create.claim, *entry))
        due.push_back({create.claim, entry->resource.id});
    }
  }
  for (const auto& [id, entry] : input.cache->entries(kind)) {
    if (auto claim = input.actuators[kind]->ObsoleteClaimOf(input, entry)) {
      due.push_back({*std::move(claim), id});
    } else if (IsDoubtfulOrphan(input, entry) || IsUnclaimedLeftover(input, entry)) {
      due.push_back({{.kind = kind}, id});
    }
  }
  return due;
}

std::optional<ClaimPlan> PlanRemoval(const PlanInput& input, const Removal& removal) {
  const Entry* entry = input.cache->Find(removal.claim.kind, removal.id);
  if (entry == nullptr || (!IsDoubtfulOrphan(input, *entry) && !IsToBeDeleted(input, removal.claim, *entry)))
    return std::nullopt;
  const api::Claim stand_in = removal.AsClaim(input);
  PlanBuilder plan(input, stand_in);
  return entry->doubtful ? plan.LookUp(removal.id) : plan.Delete(*entry);
}

}  // namespace claimant::lifecycle
