#include "operator/plan/claim_plan.h"

#include <algorithm>

#include "operator/api/rules.h"
#include "operator/plan/addresses.h"
#include "operator/plan/draft.h"
#include "operator/plan/limits.h"
#include "operator/plan/rivals.h"

namespace claimant::plan {
namespace {

using api::Readiness;
using api::Reason;
using Create = Memory::Create;
using Entry = Inventory::Entry;
using Listing = Inventory::Listing;
using Purpose = Send::Purpose;

// How old a listing may be where another cluster could have acted since.
constexpr Duration kFreshListing = 5s;

class Planner {
 public:
  Planner(const World& world, const api::Claim& claim)
      : world_(world),
        claim_(claim),
        draft_(world, claim),
        kind_(claim.name.kind),
        marked_(world.inventory->MarkedFor(claim.name)),
        held_(world.HeldBy(claim)) {}

  ClaimPlan Run() {
    // A slot is kept only by a plan that arrives at the create again.
    if (memory().create != Create::kUnsure || held_ != nullptr) memory().create = Create::kNone;
    if (auto ending = Identify()) return *ending;
    if (claim_.meta.deleted && UserOfAddress() == nullptr) return Release();
    if (auto ending = Validate()) return *ending;
    return held_ != nullptr ? Maintain() : Provide();
  }

 private:
  Memory& memory() { return draft_.memory(); }
  Owned Proof(const Entry& entry) const { return *world_.inventory->owner().Prove(entry.resource); }
  std::string_view noun() const { return NamesOf(kind_).noun; }

  // ---- Which resource is the claim's

  // Carries on only once `held_` is certain: the claim's resource, or null because there is none.
  Ending Identify() {
    if (!world_.inventory->listing(kind_).started) return NeedListing();
    for (const Entry* entry : marked_) {
      if (entry->doubtful) return draft_.LookUp(entry->resource.id);
    }
    // A known ID is looked up directly before it is called gone, or passed over for a duplicate.
    for (const std::string& known : {memory().unread_id, claim_.status.id}) {
      const auto id = ResourceId::Parse(known);
      if (!id || known == memory().gone_id) continue;
      const Entry* entry = world_.inventory->Find(kind_, *id);
      if (entry == nullptr) return draft_.LookUp(*id);
      if (held_ == nullptr && !claim_.meta.deleted && marked_.empty()) return Dispossessed(*entry);
    }
    if (held_ != nullptr) {
      memory().unread_id.clear();
      Describe(held_->resource);
      return std::nullopt;
    }
    if (memory().create == Create::kUnsure) {
      if (auto ending = AwaitCreate()) return ending;
    }
    if (auto ending = NeedListing()) return ending;
    ForgetResource();
    return std::nullopt;
  }

  Ending NeedListing() {
    return draft_.NeedListings({&kind_, 1}, [](const Listing& /*any*/) { return true; });
  }

  // The resource in status exists without our mark. A replacement would silently change an address.
  ClaimPlan Dispossessed(const Entry& entry) {
    const Resource& resource = entry.resource;
    if (entry.standing == Standing::kOtherOwner || entry.standing == Standing::kSamePrefix) {
      return draft_.Report(Reason::kOwnedByOther,
                           fmt::format("The {} now belongs to {}. Delete this claim, which will not touch it.",
                                       resource.Describe(), DescribeOwnerOf(*resource.mark)));
    }
    return draft_.Report(Reason::kLost,
                         fmt::format("The {} no longer carries this claim's mark. Put the mark back ({}), or delete "
                                     "this claim, which will not touch it.",
                                     resource.Describe(), PermitToCreate().mark().ToText()));
  }

  // Lists, ever more slowly, until the resource shows or it is too late for it to land.
  Ending AwaitCreate() {
    const Listing& listing = world_.inventory->listing(kind_);
    const Instant deadline = memory().unsure_since + kCreateLandingTime;
    if (listing.good() && listing.started->time >= deadline) {
      memory().create = Create::kNone;
      return std::nullopt;
    }
    const Duration waited = listing.started->time - memory().unsure_since;
    const Instant due = std::min(deadline, memory().unsure_since + std::max<Duration>(2 * waited + 250ms, 250ms));
    if (auto ending = draft_.NeedListings({&kind_, 1}, [&](const Listing&) { return world_.now < due; })) return ending;

    draft_.RevisitAt(due);
    const auto& failure = memory().write_failure;
    return draft_.Report(
        failure ? Reason::kCloudError : Reason::kProvisioning,
        fmt::format("{}A create may have reached the cloud. Looking for its {} for {} before going on.",
                    failure ? failure->error.message + " " : "", noun(), FormatDuration(kCreateLandingTime)));
  }

  void Describe(const Resource& resource) {
    api::ClaimStatus& status = draft_.status();
    status.id = resource.id.text();
    status.cloud_name = Printable(resource.name);
    status.addresses.clear();
    if (const auto* ip = std::get_if<FloatingIp>(&resource.body)) {
      if (ip->address) status.addresses.push_back(ip->address->ToString());
      status.attached_to = Printable(ip->attached_to);
    } else if (const auto* route = std::get_if<Route>(&resource.body)) {
      status.next_hop = route->installed.empty() ? "" : route->installed.front().ToString();
    } else {
      const auto& balancer = resource.as<LoadBalancer>();
      status.internal_address = balancer.internal_address ? balancer.internal_address->ToString() : "";
      if (!claim_.desired.as<DesiredLoadBalancer>().internal) {
        // Which floating IPs serve it is unknown until they have been listed.
        const bool known = world_.inventory->listing(Kind::kFloatingIp).started.has_value();
        status.addresses = known ? AddressesOf(world_, claim_).texts : claim_.status.addresses;
        if (!world_.Has(Feature::kBalancerFloatingIps)) status.addresses.clear();
        for (const IpAddress& address : balancer.own_addresses) status.addresses.push_back(address.ToString());
      } else if (balancer.internal_address) {
        status.addresses.push_back(status.internal_address);
      }
    }
  }

  void ForgetResource() {
    const api::ClaimStatus& before = claim_.status;
    if (before.id.empty()) return;
    if (before.id != memory().deleted_id && !claim_.meta.deleted) {
      draft_.Warn(fmt::format("The {} {} was deleted from outside Claimant. It will be made again.", noun(),
                              before.addresses.empty() ? before.id : before.addresses.front()));
    }
    draft_.status() = {.observed_generation = before.observed_generation,
                       .readiness = Readiness::Of(Reason::kProvisioning, fmt::format("The {} is gone.", noun()))
                                        .After(before.readiness, world_.wall_now)};
  }

  // ---- Whether the claim may be served

  Ending Validate() {
    const api::Account& account = world_.account();
    if (const Status valid = claim_.faults.AsStatus(); !valid) return draft_.Report(Readiness::Of(valid.error()));
    if (const auto refusal = api::CheckAllowed(claim_, account, world_.cluster)) {
      return draft_.Report(Reason::kNotAllowed, refusal->ToString());
    }
    const Faults faults = api::CheckAgainstAccount(claim_, account, world_.site().capabilities(), world_.cluster);
    if (!faults.empty()) return draft_.Refuse(faults.AsStatus().error());
    if (const auto lost = LosesToClaim(world_, claim_)) return draft_.Report(*lost);

    for (const Entry* entry : marked_) {
      if (entry->standing == Standing::kOurs) continue;
      return draft_.Report(Reason::kConflict, fmt::format("The {} was marked for this claim by a later release of "
                                                          "Claimant. Upgrade the operator to that release.",
                                                          entry->resource.Describe()));
    }
    return std::nullopt;
  }

  // A generated address follows its balancer at once, before its own spec has caught up.
  bool Retains() const {
    const api::Claim* parent = ParentOf(world_, claim_);
    return (parent != nullptr ? *parent : claim_).retain;
  }

  bool MarkCanSayRetained() const { return kind_ != Kind::kRoute || world_.Has(Feature::kRetainedRoutes); }

  Permit PermitToCreate() const { return world_.inventory->owner().PermitFor(claim_.name, Retains()); }

  // The claim's wish, completed with what other claims hold.
  Desired Wish(const Addresses& addresses) const {
    Desired desired = claim_.desired;
    if (auto* ip = std::get_if<DesiredFloatingIp>(&desired.body)) ip->attached_to = AttachmentFor(world_, claim_);
    if (auto* balancer = std::get_if<DesiredLoadBalancer>(&desired.body)) balancer->floating_ips = addresses.ids;
    return desired;
  }

  Ending NeedAddressesListed() {
    if (claim_.AddressClaims().empty() || world_.inventory->listing(Kind::kFloatingIp).started) return std::nullopt;
    return draft_.NeedListings(std::array{Kind::kFloatingIp}, [](const Listing& /*any*/) { return true; });
  }

  // ---- A claim that holds nothing

  ClaimPlan Provide() {
    if (claim_.meta.deleted) return Release();
    if (auto ending = AdmitCreate()) return *ending;
    if (auto ending = NeedAddressesListed()) return *ending;

    // The create is worked out before any address is allocated for it, in case it is refused.
    const Addresses addresses = AddressesOf(world_, claim_);
    const Desired desired = Wish(addresses);
    Result<cloud::Step> step = world_.site().Create(PermitToCreate(), desired);
    if (!step) return draft_.Refuse(step.error());
    if (auto ending = draft_.Hold(*step, &desired)) return *ending;
    if (auto ending = draft_.NeedFinalizer()) return *ending;

    const auto update = UpdateGeneratedAddress(world_, claim_);
    if (!addresses.missing && !update) return draft_.Take(*std::move(step), Purpose::kCreate, &desired);

    // Without a reservation, a burst of balancers would each get an address and then find the limit reached.
    const bool blocked = addresses.missing && addresses.missing->stalled;
    if (GeneratesAddress(world_, claim_) && !blocked) memory().create = Create::kReserved;
    return update ? draft_.Do(*update) : draft_.Report(*addresses.missing);
  }

  Ending AdmitCreate() {
    if (world_.account().meta.deleted) {
      return draft_.Report(Reason::kAccountNotReady,
                           fmt::format("CloudAccount {} is being deleted. Use another.", Quote(claim_.account)));
    }
    if (world_.inventory->OwnsNothing()) {
      const auto conflict = PrefixConflict(world_);
      if (conflict) return draft_.Report(*conflict);
      const auto fresh = [&](const Listing& listing) {
        return listing.finished + kFreshListing >= memory().changed_at;
      };
      if (auto ending = draft_.NeedListings(kKinds, fresh)) return ending;
    }
    if (kind_ == Kind::kRoute) {
      if (const auto rival = RivalRoute(world_, claim_, nullptr)) return draft_.Report(rival->readiness);
    }
    if (const auto reached = CheckLimits(world_, claim_)) return draft_.Report(*reached);

    // A create that was refused as a duplicate may have met its own earlier self, or a rival.
    if (const auto& failure = memory().write_failure; failure && failure->error.kind == ErrorKind::kConflict) {
      const auto later = [&](const Listing& listing) { return listing.started->time >= failure->at; };
      if (auto ending = draft_.NeedListings({&kind_, 1}, later)) return ending;
    }
    // A subnet added since the survey could make the placement ambiguous.
    return kind_ == Kind::kFloatingIp ? std::nullopt : draft_.NeedFreshSurvey();
  }

  // ---- A claim that holds a resource

  ClaimPlan Maintain() {
    if (const auto mismatch = Mismatch(claim_, held_->resource)) return draft_.Report(*mismatch);
    if (auto ending = draft_.NeedFinalizer()) return *ending;
    if (auto ending = DropDuplicate()) return *ending;
    if (auto ending = DefendRoute()) return *ending;
    if (auto ending = NeedAddressesListed()) return *ending;

    const Owned owned = Proof(*held_);
    if (owned.retained() != Retains() && MarkCanSayRetained()) {
      if (auto ending = Follow(Remark(owned, Retains()), *held_, Purpose::kChange)) return *ending;
    }
    if (const auto update = UpdateGeneratedAddress(world_, claim_); update && !claim_.meta.paused)
      return draft_.Do(*update);

    const Addresses addresses = AddressesOf(world_, claim_);
    if (addresses.missing) return draft_.Report(*addresses.missing);
    const Desired desired = Wish(addresses);
    if (auto ending = Follow(world_.site().Converge(owned, desired), *held_, Purpose::kChange, &desired))
      return *ending;

    if (addresses.unattached) return draft_.Settle(desired, *addresses.unattached);
    if (kind_ == Kind::kLoadBalancer && HasSpareAddress(world_, claim_) && !claim_.meta.paused) {
      return draft_.Do(DeleteGeneratedAddress{});
    }
    if (!claim_.meta.deleted) return draft_.Settle(desired, Readiness::Of(Reason::kReady, ""));
    return draft_.Settle(
        desired,
        Readiness::Of(Reason::kProvisioning, fmt::format("{} still uses this address. It is released once that claim "
                                                         "is deleted or stops naming it.",
                                                         UserOfAddress()->name.ToString())));
  }

  // Two creates landed. Only a spare that nobody meant to keep may go.
  Ending DropDuplicate() {
    for (const Entry* spare : marked_) {
      if (spare == held_) continue;
      if (!Proof(*spare).retained() && !Proof(*held_).retained()) {
        return Follow(world_.site().Delete(Proof(*spare)), *spare, Purpose::kDelete);
      }
      return draft_.Report(Reason::kConflict,
                           fmt::format("Both {} and {} carry this claim's mark, and are not for Claimant to choose "
                                       "between. Delete the one that is not wanted from the cloud.",
                                       held_->resource.Describe(), spare->resource.Describe()));
    }
    return std::nullopt;
  }

  Ending DefendRoute() {
    if (kind_ != Kind::kRoute) return std::nullopt;
    if (const auto rival = RivalRoute(world_, claim_, held_)) {
      if (!rival->give_way) return draft_.Report(rival->readiness);
      return Follow(world_.site().Delete(Proof(*held_)), *held_, Purpose::kDelete);
    }
    // Recording a hop makes an entry ours, so first make sure, after our record exists, that there is no such entry.
    const auto& recorded = held_->resource.as<Route>().recorded;
    if (std::ranges::count(recorded, claim_.desired.as<DesiredRoute>().next_hop) > 0) return std::nullopt;
    const auto next = world_.site().Converge(Proof(*held_), claim_.desired);
    const auto* step = next ? std::get_if<cloud::Step>(&*next) : nullptr;
    if (step == nullptr) return std::nullopt;
    if (auto ending = draft_.Hold(*step, &claim_.desired)) return ending;
    return draft_.NeedListings({&kind_, 1}, [&](const Listing& listing) {
      return listing.started->sequence > held_->first_seen && listing.started->time >= memory().changed_at &&
             world_.now <= listing.finished + kFreshListing;
    });
  }

  Result<cloud::Next> Remark(const Owned& owned, bool retained) const {
    Result<cloud::Next> next = world_.site().Remark(owned, owned.MarkRetained(retained));
    if (auto* step = next ? std::get_if<cloud::Step>(&*next) : nullptr) step->RequireReread();
    return next;
  }

  // Carries on only if the provider has nothing to do.
  Ending Follow(Result<cloud::Next> next, const Entry& entry, Purpose purpose, const Desired* desired = nullptr) {
    if (!next) return draft_.Refuse(next.error());
    if (const auto* waiting = std::get_if<cloud::Waiting>(&*next)) return draft_.Await(entry, waiting->why);
    if (auto* step = std::get_if<cloud::Step>(&*next)) return draft_.Take(std::move(*step), purpose, desired);
    return purpose == Purpose::kDelete ? Ending(draft_.Await(entry, "it is being deleted")) : std::nullopt;
  }

  // ---- A claim that is being deleted

  // A balancer that exists, or may, and that names this address.
  const api::Claim* UserOfAddress() const {
    for (const api::Claim* balancer : world_.cluster.BalancersUsing(claim_.name)) {
      if (balancer->account != claim_.account || !world_.Has(Feature::kBalancerFloatingIps)) continue;
      if (balancer->meta.deleted && !balancer->meta.HasFinalizer()) continue;
      if (world_.HeldBy(*balancer) || !balancer->status.id.empty() || balancer->status.pending_create) return balancer;
    }
    return nullptr;
  }

  ClaimPlan Release() {
    if (const auto update = UpdateGeneratedAddress(world_, claim_)) return draft_.Do(*update);
    for (const Entry* entry : marked_) {
      if (entry->standing != Standing::kOurs) continue;
      if (!Retains()) return *Follow(world_.site().Delete(Proof(*entry)), *entry, Purpose::kDelete);
      if (auto ending = LeaveBehind(*entry)) return *ending;
    }
    ClaimPlan plan = draft_.Do(RemoveFinalizer{});
    plan.status = claim_.status;  // Nobody would read it.
    return plan;
  }

  // A resource that cannot be marked as retained, say under a lock, is still left alone: it becomes an orphan.
  Ending LeaveBehind(const Entry& entry) {
    const auto& failure = memory().write_failure;
    const bool denied = failure && failure->error.kind == ErrorKind::kDenied;
    if (Proof(entry).retained() || !MarkCanSayRetained() || denied) return std::nullopt;
    Result<cloud::Next> next = Remark(Proof(entry), true);
    return next ? Follow(std::move(next), entry, Purpose::kChange) : std::nullopt;
  }

  const World& world_;
  const api::Claim& claim_;
  Draft draft_;
  const Kind kind_;
  const std::vector<const Entry*> marked_;
  const Entry* const held_;
};

}  // namespace

ClaimPlan PlanClaim(const World& world, const Gate& gate, const api::Claim& claim) {
  if (claim.meta.deleted && !claim.meta.HasFinalizer()) {
    return {.status = claim.status, .memory = world.ledger.MemoryOf(claim.name)};
  }
  if (gate.state == Gate::State::kOpen) return Planner(world, claim).Run();

  Draft draft(world, claim);
  if (gate.state == Gate::State::kOpening) return draft.Do();
  if (const Status valid = claim.faults.AsStatus(); !valid) return draft.Report(Readiness::Of(valid.error()));
  return gate.state == Gate::State::kUnreachable ? draft.ReportUnlessReady(gate.readiness)
                                                 : draft.Report(gate.readiness);
}

}  // namespace claimant::plan
