#include "operator/plan/inventory.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "operator/api/rules.h"

namespace claimant::plan {
namespace {

using Entry = Inventory::Entry;

bool CarriesOurIdentity(const Entry& entry) {
  return entry.standing == Standing::kOurs || entry.standing == Standing::kOursFromTheFuture;
}

bool IndexedAlike(const Resource& a, const Resource& b) {
  return std::tie(a.project, a.mark, a.created, a.body) == std::tie(b.project, b.mark, b.created, b.body);
}

template <typename Key>
void Adjust(std::map<Key, int64_t>& counts, const Key& key, int weight) {
  counts[key] += weight;
  if (counts[key] == 0) counts.erase(key);
}

void Adjust(std::multimap<std::string, const Entry*>& index, const std::string& key, const Entry& entry, int weight) {
  if (weight > 0) {
    index.emplace(key, &entry);
    return;
  }
  const auto [first, last] = index.equal_range(key);
  index.erase(std::find_if(first, last, [&](const auto& item) { return item.second == &entry; }));
}

std::vector<const Entry*> At(const std::multimap<std::string, const Entry*>& index, const std::string& key) {
  std::vector<const Entry*> entries;
  for (auto [it, end] = index.equal_range(key); it != end; ++it) entries.push_back(it->second);
  std::ranges::sort(entries, {},
                    [](const Entry* entry) { return std::tie(entry->resource.created, entry->resource.id); });
  return entries;
}

}  // namespace

void Inventory::Listed(Kind kind, Stamp started, Result<std::vector<Resource>> resources, Instant now) {
  Shelf& shelf = shelves_[kind];
  if (!resources) {
    shelf.listing.error = resources.error();
    return;
  }
  Merge(kind, started, *std::move(resources), true);
  shelf.listing = {.started = started, .finished = now};
}

void Inventory::ListedOwn(Kind kind, Stamp started, std::vector<Resource> resources) {
  Merge(kind, started, std::move(resources), false);
}

void Inventory::Merge(Kind kind, Stamp started, std::vector<Resource> resources, bool everyones) {
  Shelf& shelf = shelves_[kind];
  std::set<ResourceId> missed_before;
  for (auto& [id, entry] : shelf.entries) {
    if (!std::exchange(entry.listed, false) && !entry.read) missed_before.insert(id);
  }
  for (Resource& resource : resources) {
    if (resource.kind() != kind) continue;
    if (!IsSuperseded(resource, started.sequence)) {
      Put(std::move(resource), started).listed = true;
    } else if (const auto known = shelf.entries.find(resource.id); known != shelf.entries.end()) {
      known->second.listed = true;
    }
  }

  // Even a good listing can skip an item, so one of ours is only doubted, and counts until its claim has looked it up.
  // One without a claim goes at the second miss.
  std::vector<ResourceId> missing;
  for (auto& [id, entry] : shelf.entries) {
    if (entry.seen.sequence >= started.sequence || (!everyones && entry.standing != Standing::kOurs)) continue;
    const bool stays =
        CarriesOurIdentity(entry) && (!missed_before.contains(id) || (has_claim_ && has_claim_(*entry.resource.mark)));
    if (!stays) missing.push_back(id);
    entry.doubtful = true;
    entry.read = false;
  }
  for (const ResourceId& id : missing) Erase(kind, id);

  shelf.gone.clear();
  if (kind == Kind::kRoute) touched_destinations_.clear();
}

void Inventory::ForgetListings() {
  for (Shelf& shelf : shelves_.values) shelf.listing = {};
}

bool Inventory::IsSuperseded(const Resource& listed, uint64_t started) const {
  const Shelf& shelf = shelves_[listed.kind()];
  if (const Entry* known = Find(listed.kind(), listed.id)) return known->seen.sequence > started;
  if (const auto gone = shelf.gone.find(listed.id); gone != shelf.gone.end()) return gone->second > started;

  // Entries and their records are read one after the other. If ours changed in between, an entry of our own can
  // come out unmarked.
  const auto* route = std::get_if<Route>(&listed.body);
  if (route == nullptr || listed.mark) return false;
  const auto touched = touched_destinations_.find(route->destination);
  return touched != touched_destinations_.end() && touched->second > started;
}

void Inventory::Saw(Resource resource, Instant now) {
  Entry& entry = Put(std::move(resource), StampAt(now));
  entry.read = true;
  Touch(entry);
}

void Inventory::SawGone(Kind kind, const ResourceId& id) {
  Doubt(kind, id);
  Erase(kind, id);
  shelves_[kind].gone.insert_or_assign(id, ++sequence_);
}

void Inventory::Doubt(Kind kind, const ResourceId& id) {
  const auto found = shelves_[kind].entries.find(id);
  if (found == shelves_[kind].entries.end()) return;
  found->second.doubtful = true;
  Touch(found->second);
}

void Inventory::Touch(Entry& entry) {
  entry.seen.sequence = ++sequence_;
  if (const auto* route = std::get_if<Route>(&entry.resource.body))
    touched_destinations_[route->destination] = sequence_;
}

Entry& Inventory::Put(Resource resource, Stamp seen) {
  const Kind kind = resource.kind();
  const ResourceId id = resource.id;
  const auto known = shelves_[kind].entries.find(id);
  Entry* const before = known == shelves_[kind].entries.end() ? nullptr : &known->second;
  // True of nearly all that a sweep brings. Keeping the older copy of what is equal lets the listing's memory come
  // free in one piece.
  if (before != nullptr && IndexedAlike(before->resource, resource)) {
    std::swap(resource.id, before->resource.id);
    std::swap(resource.project, before->resource.project);
    std::swap(resource.mark, before->resource.mark);
    return *before = {std::move(resource), before->standing, before->first_seen, seen, false, false, before->listed};
  }
  const uint64_t first_seen = before ? before->first_seen : ++sequence_;
  const bool listed = before != nullptr && before->listed;
  const Standing standing = owner_.StandingOf(resource);

  Erase(kind, id);
  Entry& entry =
      shelves_[kind].entries.emplace(id, Entry{std::move(resource), standing, first_seen, seen}).first->second;
  entry.listed = listed;
  Account(entry, 1);
  return entry;
}

void Inventory::Erase(Kind kind, const ResourceId& id) {
  const Entry* entry = Find(kind, id);
  if (entry == nullptr) return;
  Account(*entry, -1);
  shelves_[kind].entries.erase(id);
}

void Inventory::Account(const Entry& entry, int weight) {
  const Resource& resource = entry.resource;
  if (const auto* route = std::get_if<Route>(&resource.body)) {
    Adjust(routes_by_destination_, route->destination.ToString(), entry, weight);
  } else if (const auto* ip = std::get_if<FloatingIp>(&resource.body)) {
    if (ip->address) Adjust(addresses_by_text_, ip->address->ToString(), entry, weight);
    if (!ip->attached_to.empty()) Adjust(addresses_by_attachment_, ip->attached_to, entry, weight);
  } else if (const std::string& point = resource.as<LoadBalancer>().attachment_point; !point.empty()) {
    Adjust(balancers_by_attachment_, point, entry, weight);
  }
  if (entry.standing == Standing::kUnmarked) return;

  Shelf& shelf = shelves_[resource.kind()];
  if (entry.standing == Standing::kSamePrefix) Adjust(same_prefix_, ClusterOf(*resource.mark), weight);
  if (!CarriesOurIdentity(entry)) return Adjust(shelf.others_by_claim_key, ClaimKeyOf(*resource.mark), entry, weight);
  shelf.count += weight;
  Adjust(shelf.count_by_namespace, NamespaceHashOf(*resource.mark), weight);
  Adjust(shelf.by_claim_key, ClaimKeyOf(*resource.mark), entry, weight);
}

const Entry* Inventory::Find(Kind kind, const ResourceId& id) const {
  const auto found = shelves_[kind].entries.find(id);
  return found == shelves_[kind].entries.end() ? nullptr : &found->second;
}

std::vector<const Entry*> Inventory::MarkedFor(const ClaimName& claim) const {
  return At(shelves_[claim.kind].by_claim_key, ClaimKeyOf(claim));
}

std::vector<const Entry*> Inventory::MarkedByOthersFor(const ClaimName& claim) const {
  return At(shelves_[claim.kind].others_by_claim_key, ClaimKeyOf(claim));
}

std::vector<const Entry*> Inventory::RoutesClashingWith(const Cidr& destination, bool nesting_allowed) const {
  if (nesting_allowed) return At(routes_by_destination_, destination.ToString());
  std::vector<const Entry*> clashing;
  for (const auto& [id, entry] : entries(Kind::kRoute)) {
    if (api::DestinationsClash(destination, entry.resource.as<Route>().destination, false)) clashing.push_back(&entry);
  }
  return clashing;
}

std::vector<const Entry*> Inventory::FloatingIpsWith(const IpAddress& address) const {
  return At(addresses_by_text_, address.ToString());
}

const Entry* Inventory::BalancerAt(const std::string& attachment_point) const {
  const auto found = balancers_by_attachment_.find(attachment_point);
  return found == balancers_by_attachment_.end() ? nullptr : found->second;
}

std::vector<const Entry*> Inventory::AddressesAt(const std::string& attachment_point) const {
  return At(addresses_by_attachment_, attachment_point);
}

int64_t Inventory::CountIn(Kind kind, std::string_view ns) const {
  const auto found = shelves_[kind].count_by_namespace.find(NamespaceHashOf(ns));
  return found == shelves_[kind].count_by_namespace.end() ? 0 : found->second;
}

bool Inventory::OwnsNothing() const {
  return std::ranges::all_of(kKinds, [&](Kind kind) { return Count(kind) == 0; });
}

std::vector<ClusterId> Inventory::PrefixSharedWith() const {
  std::vector<ClusterId> clusters;
  clusters.reserve(same_prefix_.size());
  for (const auto& [cluster, count] : same_prefix_) clusters.push_back(cluster);
  return clusters;
}

}  // namespace claimant::plan
