#include "operator/lifecycle/plan_input.h"

#include <algorithm>

#include "operator/api/generated.h"
#include "operator/lifecycle/actuator.h"

namespace claimant::lifecycle {

std::vector<ClaimName> PlanInput::DependentsOf(const api::Claim& claim) const {
  std::vector<ClaimName> names;
  for (const api::Claim* other : cluster.ConflictsWith(claim)) names.push_back(other->name);
  ActuatorOf(claim).AddDependents(*this, claim, names);
  return names;
}

bool PlanInput::IsOverdue(const ClaimName& claim, const Entry& entry) const {
  const auto* configured = cluster.FindAccount(account_name);
  if (configured == nullptr || !discovery.topology || !entry.ours()) return false;
  const std::string& id = entry.resource.id.text();
  return std::ranges::any_of(configured->spec.status.abandoned_creates, [&](const api::AbandonedCreate& create) {
    if (create.claim != claim || create.spared_id == id) return false;
    const api::Claim* present = cluster.FindClaim(claim);
    if (present != nullptr && present->status.id == id) return false;
    if (actuators[claim.kind]->TraitsOf(*this).mark_has_attributes)
      return NonceOf(*entry.resource.mark) == create.nonce;
    // Where a mark has no room for a nonce, it is enough that the claim has never had this resource, and has not just
    // made it in place of another owner's.
    return present == nullptr || !present->status.pending_acquisition;
  });
}

Entries PlanInput::MarkedFor(const ClaimName& claim) const {
  Entries entries = cache->MarkedFor(claim);
  std::erase_if(entries, [&](const Entry* entry) { return IsOverdue(claim, *entry); });
  return entries;
}

const Entry* PlanInput::HeldBy(const api::Claim& claim) const {
  if (claim.pool) return nullptr;
  const auto asked_at = [](const Entry& entry) { return ParseInt(NonceOf(*entry.resource.mark)).value_or(0); };
  const Entry* held = nullptr;
  for (const Entry* entry : MarkedFor(claim.name)) {
    if (!entry->ours()) continue;
    if (entry->resource.id.text() == claim.status.id) return entry;
    if (held == nullptr || asked_at(*entry) > asked_at(*held)) held = entry;
  }
  if (const Entry* balancer = held == nullptr ? BequeatherOf(claim) : nullptr) {
    const Entry* inherited = InheritedAddressOf(*balancer);
    return inherited != nullptr && cache->owner().Borrow(inherited->resource) ? inherited : nullptr;
  }
  if (held != nullptr || !claim.Borrows() || !claim.errors.empty()) return held;
  const Entries named = NamedBy(claim);
  if (named.size() != 1 || !cache->owner().Borrow(named.front()->resource)) return nullptr;
  // What a pool lists stays only with a claim that had borrowed it before.
  const bool served = claim.meta.HasFinalizer() && claim.status.id == named.front()->resource.id.text();
  return served || PoolOf(*named.front()) == nullptr ? named.front() : nullptr;
}

const api::Claim* PlanInput::PoolOf(const Entry& address) const {
  const Resource& resource = address.resource;
  if (!resource.mark) {
    const std::optional<IpAddress>& ip = resource.as<FloatingIp>().address;
    return ip ? cluster.PoolWith(*ip) : nullptr;
  }
  if (!IsPooled(resource)) return nullptr;
  const ClaimName* name = states.ClaimWithKey(std::string(PoolKeyOf(*resource.mark)));
  return name != nullptr && name->IsPool() ? cluster.FindClaim(*name) : nullptr;
}

const Entry* PlanInput::InheritedAddressOf(const Entry& balancer) const {
  const Mark& mark = *balancer.resource.mark;
  if (!InheritsFloatingIp(mark)) return nullptr;
  // The mark has only a hash of the ID, so the likely place is tried first.
  for (const Entry* entry :
       cache->AttachedAt(Kind::kFloatingIp, balancer.resource.as<LoadBalancer>().attachment_point)) {
    if (InheritsFloatingIp(mark, entry->resource.id)) return entry;
  }
  for (const auto& [id, entry] : cache->entries(Kind::kFloatingIp)) {
    if (InheritsFloatingIp(mark, id)) return &entry;
  }
  return nullptr;
}

const Entry* PlanInput::BequeatherOf(const api::Claim& address) const {
  const api::Claim* parent = address.existing ? nullptr : cluster.ParentOf(address);
  const Entry* balancer = parent != nullptr && parent->account == address.account ? HeldBy(*parent) : nullptr;
  return balancer != nullptr && InheritsFloatingIp(*balancer->resource.mark) ? balancer : nullptr;
}

Entries PlanInput::NamedBy(const api::Claim& claim) const {
  if (!claim.existing) return {};
  if (claim.existing->address) return ActuatorOf(claim).FindByAddress(*cache, *claim.existing->address);
  if (!claim.existing->name.empty()) {
    Entries named;
    for (const auto& [id, entry] : cache->entries(claim.name.kind)) {
      if (EqualsIgnoreCase(entry.resource.name, claim.existing->name)) named.push_back(&entry);
    }
    return named;
  }
  // Where letter case does not count, the cache has IDs in lower case.
  for (const std::string& spelling : {claim.existing->id, ToLower(claim.existing->id)}) {
    const auto id = ResourceId::Parse(spelling);
    if (const Entry* entry = id ? cache->Find(claim.name.kind, *id) : nullptr) return {entry};
  }
  return {};
}

const api::Claim* PlanInput::HolderOf(const Entry& entry) const {
  const ClaimName* name = entry.ours() ? states.ClaimFor(*entry.resource.mark) : nullptr;
  return name ? cluster.FindClaim(*name) : nullptr;
}

const api::Claim* PlanInput::ClaimOf(const Entry& entry) const {
  if (entry.resource.mark) return HolderOf(entry);
  for (const api::Claim* claim : cluster.ClaimsOf(account_name)) {
    if (claim->name.kind == Kind::kFloatingIp && HeldBy(*claim) == &entry) return claim;
  }
  return nullptr;
}

bool PlanInput::Retains(const api::Claim& claim) const {
  const Entry* held = HeldBy(claim);
  const bool pooled = held != nullptr ? IsPooled(held->resource) : !claim.status.pool_name.empty();
  if (claim.meta.moved || (claim.Borrows() && !pooled)) return true;
  if (claim.meta.controller && claim.meta.labels.contains(api::kRetainLabel)) return true;
  // A generated claim follows its parent at once, before its own spec has caught up.
  const api::Claim* parent = cluster.ParentOf(claim);
  if (parent != nullptr && (parent->retain || HeldBy(*parent))) return Retains(*parent);
  if (claim.retain) return *claim.retain;
  if (pooled) return false;
  return held != nullptr ? OriginOf(*held->resource.mark) == Origin::kAdopted : claim.status.adopted;
}

std::optional<Readiness> PlanInput::LostConflict(const api::Claim& claim) const {
  const Actuator& actuator = ActuatorOf(claim);
  for (const api::Claim* other : cluster.ConflictsWith(claim)) {
    if (!actuator.Wins(*this, *other, claim)) continue;
    return Readiness::Of(Reason::kConflict, actuator.validator().DescribeConflict(claim, *other).ToString());
  }
  return std::nullopt;
}

bool Actuator::Wins(const PlanInput& input, const api::Claim& one, const api::Claim& other) const {
  const auto holds = [&](const api::Claim& claim) {
    // Two claims can borrow one address. The one that has been served is the holder.
    if (claim.Borrows()) return claim.meta.HasFinalizer();
    return input.HeldBy(claim) != nullptr || input.states.creating().contains(claim.name);
  };
  return holds(one) == holds(other) ? one.OlderThan(other) : holds(one);
}

}  // namespace claimant::lifecycle
