#include "operator/controllers/pool/pool.h"

#include <algorithm>
#include <array>
#include <iterator>

#include "operator/controllers/pool/inventory.h"
#include "operator/lifecycle/phases.h"

namespace claimant::controllers::pool {
namespace {

using namespace lifecycle;
using Phase = Creation::Phase;

// How old the listing may be that shows room for one more address.
constexpr Duration kFreshRoom = 5s;
// By then a predecessor's create has landed, or has been given up and sent again, and shows in a listing.
constexpr Duration kHandoverTime = kLandingTime + 1min;
// How long a create whose address has not appeared keeps its place under maxSize.
constexpr Duration kPlaceKept = 10min;

bool HasLanded(const Inventory& inventory, WallTime sent) {
  return std::ranges::any_of(inventory.all, [&](const Entry* entry) { return WasBornAt(*entry->resource.mark, sent); });
}

// The times are by other leaders' clocks too, so one that lies far ahead is not waited for.
bool MayStillLand(const PlanBuilder& plan, const Inventory& inventory, WallTime sent) {
  return std::chrono::abs(plan.wall_now - sent) < kPlaceKept && !HasLanded(inventory, sent);
}

std::vector<WallTime> AbandonedCreatesOf(const PlanBuilder& plan, const Inventory& inventory) {
  const api::Claim& pool = plan.claim;
  if (pool.status.pool) {
    std::vector<WallTime> creates = pool.status.pool->abandoned_creates;
    std::erase_if(creates, [&](WallTime sent) { return !MayStillLand(plan, inventory, sent); });
    return creates;
  }
  // A status that was lost, or that stayed in the predecessor's cluster, may have had a create on record.
  const Creation& creation = plan.states.StateOf(pool.name).creation;
  const bool has_past =
      creation.unrecorded_until != Instant::min() || creation.pending_create || !plan.account().take_over_from.empty();
  if (!has_past || RoomBeside(pool, {}) <= 0) return {};
  return {std::chrono::floor<std::chrono::seconds>(plan.wall_now)};
}

api::PoolStatus StatusOf(const PlanBuilder& plan, const Inventory& inventory) {
  api::PoolStatus status{
      .size = std::ssize(inventory.all),
      .free = std::ssize(inventory.free),
      .used = std::ssize(inventory.used) + std::ssize(inventory.earmarked) + std::ssize(inventory.attached),
      .waiting = inventory.waiting,
      .abandoned_creates = AbandonedCreatesOf(plan, inventory)};
  for (const Entry* entry : inventory.all) {
    if (AddressOf(*entry)) status.addresses.push_back(*AddressOf(*entry));
  }
  std::ranges::sort(status.addresses);
  return status;
}

// Carries on once the cache is certain of the free addresses, and of the pool's last create.
Ending FindAddresses(PlanBuilder& plan, const Inventory& inventory) {
  for (const Entries* entries : {&inventory.earmarked, &inventory.attached, &inventory.surplus, &inventory.unsettled}) {
    const auto doubtful = std::ranges::find_if(*entries, &Entry::doubtful);
    if (doubtful != entries->end()) return plan.LookUp((*doubtful)->resource.id);
  }
  if (const auto id = ResourceId::Parse(plan.state().reading.unread_id)) {
    const Entry* entry = plan.cache->Find(plan.kind, *id);
    if (entry == nullptr || entry->doubtful) return plan.LookUp(*id);
    plan.state().reading.unread_id.clear();
  }
  Creation& creation = plan.state().creation;
  if (creation.phase == Phase::kInDoubt && !HasLanded(inventory, *creation.pending_create)) {
    if (auto ending = AwaitCreate(plan)) return ending;
    creation.phase = Phase::kAbandoned;
  }
  std::vector<WallTime>& abandoned = plan.status().pool->abandoned_creates;
  if (creation.phase == Phase::kAbandoned && MayStillLand(plan, inventory, *creation.pending_create) &&
      std::ranges::count(abandoned, *creation.pending_create) == 0) {
    abandoned.push_back(*creation.pending_create);
    return plan.Do();
  }
  creation.phase = Phase::kIdle;
  return plan.NeedListing(plan.kind);
}

// No claim draws the address while the pool's write to it is under way.
Ending Reserving(const Entry& entry, Ending ending) {
  if (ending && std::holds_alternative<Send>(ending->action)) ending->state.reserved_id = entry.resource.id.text();
  return ending;
}

// An address that outlives its place in the pool is left as if Claimant had never had it.
Ending Retire(PlanBuilder& plan, const Entry& entry) {
  if (!Outlives(plan.claim, entry)) return Reserving(entry, plan.Delete(entry));
  Result<cloud::Next> next = plan.topology().UpdateMark(plan.Proof(entry), Mark());
  if (auto* operation = NextAs<cloud::Operation>(next)) {
    operation->Summarize(fmt::format("take {} out of the pool, and leave it unmarked", entry.resource.Describe()));
  }
  return Reserving(entry, plan.Apply(std::move(next), entry, Send::Purpose::kDelete));
}

// The pool goes once no claim has an address of it. What is retained keeps its mark, for the next pool of this name.
ClaimPlan Dissolve(PlanBuilder& plan, const Inventory& inventory) {
  if (KeepsResource(plan, plan.claim) || plan.claim.meta.moved) return LetGo(plan);
  for (const Entry* entry : inventory.surplus) {
    if (CameListed(plan.claim, *entry) || !Outlives(plan.claim, *entry)) return *Retire(plan, *entry);
  }
  const auto has_claim = [&](const Entry* entry) { return plan.HolderOf(*entry) != nullptr; };
  const int64_t holders = std::ranges::count_if(inventory.used, has_claim) + std::ssize(inventory.earmarked);
  if (holders == 0) return Release(plan, true);
  return plan.Report(
      Reason::kDeleting,
      "The pool gives out no more addresses, and goes once its claims have gone: {} left. List them with "
      "kubectl get floatingipclaims -A -o wide.",
      holders);
}

// What the pool has, and what copies of a predecessor's claims would bring into it unasked.
Entries SpokenFor(const Inventory& inventory) {
  Entries entries = inventory.all;
  std::ranges::copy_if(inventory.with_predecessors, std::back_inserter(entries),
                       [](const Entry* entry) { return !IsFreeInPool(*entry->resource.mark); });
  return entries;
}

bool IsAtMaxSize(const api::Claim& pool, const Inventory& inventory, int64_t on_their_way = 0) {
  return pool.pool->max_size && std::ssize(SpokenFor(inventory)) + on_their_way >= *pool.pool->max_size;
}

// Ends the plan if writes that may still land would fill all of `room`.
Ending AwaitLateWrites(PlanBuilder& plan, int64_t room) {
  std::vector<Instant> deadlines;
  for (const WallTime sent : plan.status().pool->abandoned_creates)
    deadlines.push_back(plan.now + (sent + kPlaceKept - plan.wall_now));
  if (const auto adoption = plan.state().writing.acquisition_lands_by; adoption > plan.now)
    deadlines.push_back(*adoption);
  if (std::ssize(deadlines) < room) return std::nullopt;
  return plan.RequeueAt(std::ranges::min(deadlines))
      .Report(Reason::kProvisioning,
              "The pool keeps its last place free for up to {}, since an earlier request for an address may still "
              "reach the cloud. Raise spec.maxSize to have an address now.",
              FormatDuration(kPlaceKept));
}

// Only what the pool would keep is taken over. A predecessor that still runs would replace the rest, again and again.
Ending TakeOverFree(PlanBuilder& plan, const Inventory& inventory) {
  if (plan.account().take_over_from.empty() || IsAtMaxSize(plan.claim, inventory)) return std::nullopt;
  if (auto ending = plan.NeedFreshListing(plan.kind)) return ending;
  const bool has_room = RoomBeside(plan.claim, SpokenFor(inventory)) > 0;
  for (const Entry* entry : TakeoverCandidates(plan)) {
    if (plan.claim.pool->Lists(AddressOf(*entry)) || (has_room && !CameListed(plan.claim, *entry)))
      return TakeOver(plan, *entry);
  }
  return std::nullopt;
}

// Why the pool cannot adopt the address, which it lists. `found` is what the project has at that address.
std::optional<Readiness> WhyNotAdoptable(const PlanBuilder& plan, const IpAddress& address, const Entries& found) {
  const auto refuse = [&](Reason reason, const std::string& why) {
    return Readiness::Of(reason, "spec.addresses: {} {}", address.ToString(), why);
  };
  if (found.empty())
    return refuse(Reason::kLost, "is not a floating IP of the account's project. Correct or remove it.");
  if (found.size() > 1) return refuse(Reason::kAmbiguous, "exists twice in the project. Remove it, or one of those.");
  const Entry& entry = *found.front();
  if (entry.resource.mark && !entry.ours()) {
    return refuse(Reason::kOwnedByOther,
                  fmt::format("belongs to {}. Remove it, or list that cluster in the account's spec.takeOverFrom.",
                              DescribeOwnerOf(*entry.resource.mark)));
  }
  if (const api::Claim* user = plan.ClaimOf(entry); user != nullptr || entry.ours()) {
    return refuse(Reason::kConflict,
                  fmt::format("is held by {}. Remove it from one of the two.",
                              user != nullptr ? user->name.ToString() : Quote(ReadableClaimOf(*entry.resource.mark))));
  }
  if (const std::string& user = entry.resource.as<FloatingIp>().attached_to; !user.empty())
    return refuse(Reason::kConflict,
                  fmt::format("is in use by {}. It joins the pool once it is detached.", Quote(user)));
  return std::nullopt;
}

// An address that cannot be adopted shows in the outcome, and holds up nothing else.
Ending AdoptListed(PlanBuilder& plan, const Inventory& inventory) {
  const std::string key = ClaimKeyOf(plan.claim.name);
  const auto is_member = [&](const Entry* entry) { return entry->ours() && PoolKeyOf(*entry->resource.mark) == key; };
  for (const IpAddress& address : plan.claim.pool->addresses) {
    const Entries found = plan.cache->WithAddress(plan.kind, address.ToString());
    if (std::ranges::any_of(found, is_member)) continue;
    if (auto ending = found.empty() ? plan.NeedFreshListing(plan.kind) : std::nullopt) return ending;
    if (auto obstacle = WhyNotAdoptable(plan, address, found)) {
      plan.outcome() = *std::move(obstacle);
    } else if (IsAtMaxSize(plan.claim, inventory, std::ssize(plan.status().pool->abandoned_creates))) {
      plan.outcome() = Readiness::Of(
          Reason::kLimitReached,
          "spec.addresses: {} joins the pool once there is room for it. Raise spec.maxSize to have it now.",
          address.ToString());
    } else {
      return Adopt(plan, *found.front());
    }
  }
  return std::nullopt;
}

// Whether a claim's status names an address that the listing has left out. That claim is about to look it up.
bool IsAnyUncounted(const PlanBuilder& plan) {
  return std::ranges::any_of(plan.cluster.DrawersOf(plan.claim.name.name), [&](const api::Claim* drawer) {
    const auto id = ResourceId::Parse(drawer->status.id);
    return id && drawer->account == plan.claim.account && plan.cache->Find(plan.kind, *id) == nullptr;
  });
}

// A predecessor's last create may still be on its way when its pool is copied here.
Ending AwaitPredecessors(PlanBuilder& plan) {
  if (plan.account().take_over_from.empty()) return std::nullopt;
  const auto left = plan.claim.meta.created + kHandoverTime - plan.wall_now;
  // The creation time is by the API server's clock, so one that lies far ahead is not waited for.
  if (left <= Duration::zero() || left > 2 * kHandoverTime) return std::nullopt;
  return plan.RequeueAt(plan.now + left)
      .Report(Reason::kProvisioning,
              "The pool allocates nothing in its first {}, since the cluster that it takes over from may just have "
              "done so.",
              FormatDuration(kHandoverTime));
}

// Allocates one more address if one is needed, and may be had.
Ending Replenish(PlanBuilder& plan, const Inventory& inventory) {
  const api::PoolSpec& spec = *plan.claim.pool;
  if (!inventory.with_successors.empty()) {
    plan.outcome() = Readiness::Of(
        Reason::kOwnedByOther,
        "The {} has been taken over by {}, so only that cluster allocates for this pool. Delete the pool here, which "
        "will not touch that cluster's addresses.",
        inventory.with_successors.front()->resource.Describe(),
        DescribeOwnerOf(*inventory.with_successors.front()->resource.mark));
    return std::nullopt;
  }
  if (std::ssize(inventory.free) + std::ssize(inventory.unsettled) >= inventory.waiting + spec.min_free)
    return std::nullopt;
  if (RoomBeside(plan.claim, inventory.all) <= 0 || IsAnyUncounted(plan)) return std::nullopt;
  Entries everywhere = inventory.all;
  std::ranges::copy(inventory.with_predecessors, std::back_inserter(everywhere));
  if (RoomBeside(plan.claim, everywhere) <= 0) {
    plan.outcome() = Readiness::Of(Reason::kOwnedByOther,
                                   "The pool is full, counting what {} still has of it. Copy that cluster's claims "
                                   "here, release its addresses there, or raise spec.maxSize.",
                                   DescribeOwnerOf(*inventory.with_predecessors.front()->resource.mark));
    return std::nullopt;
  }

  // The last create leaves the status first, so that this one gets a pendingCreate of its own.
  const Creation& before = plan.states.StateOf(plan.claim.name).creation;
  if (plan.claim.status.pending_create && before.phase != Phase::kRecorded) return plan.Do();
  if (auto ending = AwaitPredecessors(plan)) return ending;
  if (auto ending = AwaitLateWrites(plan, RoomBeside(plan.claim, everywhere))) return ending;
  // Another cluster may have allocated for the pool, or taken it over, since the last resync.
  const auto is_recent = [&](const Listing& listing) { return plan.now <= listing.finished + kFreshRoom; };
  if (auto ending = before.phase == Phase::kRecorded ? Ending() : plan.NeedListings(std::array{plan.kind}, is_recent))
    return ending;
  if (auto ending = NeedRoom(plan)) return ending;
  // Until the create is on record, this is the one before it, and serves only to tell whether that is backing off.
  const WallTime stamp = before.pending_create.value_or(WallTime());
  return plan.Create(plan.cache->owner().PermitForPool(plan.claim.name, plan.claim.retain == true, stamp));
}

// Keeps up the addresses that no claim holds.
Ending MaintainFree(PlanBuilder& plan, const Inventory& inventory) {
  for (const Entry* entry : inventory.unsettled) {
    if (AddressOf(*entry)) continue;
    if (auto ending = plan.Apply(plan.topology().Converge(plan.Proof(*entry), plan.desired()), *entry)) return ending;
  }
  for (const Entry* entry : inventory.free) {
    if (auto ending = plan.Apply(plan.MarkRetained(*entry, Outlives(plan.claim, *entry)), *entry))
      return Reserving(*entry, std::move(ending));
  }
  if (!inventory.attached.empty()) {
    const Resource& address = inventory.attached.front()->resource;
    plan.outcome() = Readiness::Of(Reason::kConflict,
                                   "No claim holds the {}, but it is in use by {}. Detach it there to have it drawn.",
                                   address.Describe(), Quote(address.as<FloatingIp>().attached_to));
  }
  return std::nullopt;
}

}  // namespace

ClaimPlan Reconcile(PlanBuilder& plan) {
  ClaimState& state = plan.state();
  if (state.creation.phase == Phase::kRecorded) state.creation.phase = Phase::kIdle;
  const Box<Failure>& failure = state.writing.failure;
  if (!failure || failure->error.kind != ErrorKind::kUnknownOutcome) state.reserved_id.clear();
  if (!plan.cache->listing(plan.kind).started) return *plan.NeedListing(plan.kind);

  const Inventory inventory = TakeInventory(plan, plan.claim, plan.claim.name);
  plan.status().pool = StatusOf(plan, inventory);
  if (auto ending = FindAddresses(plan, inventory)) return *ending;
  if (plan.claim.meta.deleted) return Dissolve(plan, inventory);
  if (auto ending = Validate(plan)) return *ending;
  if (auto ending = plan.NeedFinalizer()) return *ending;
  if (auto ending = TakeOverFree(plan, inventory)) return *ending;
  if (!inventory.surplus.empty()) return *Retire(plan, *inventory.surplus.front());
  if (auto ending = AdoptListed(plan, inventory)) return *ending;
  if (auto ending = MaintainFree(plan, inventory)) return *ending;
  if (auto ending = Replenish(plan, inventory)) return *ending;

  ClaimPlan settled = plan.Settle();
  // A settled pool that allocates again is meeting a new demand, and not repairing anything.
  settled.state.drift.settled_for.reset();
  return settled;
}

}  // namespace claimant::controllers::pool
