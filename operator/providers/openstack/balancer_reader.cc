#include "operator/providers/openstack/balancer_reader.h"

#include <algorithm>
#include <set>

namespace claimant::openstack {
namespace {

// A pool's `updated` cannot show a second change within the same second, and Octavia's clock may differ from ours.
// Members that were read this soon after a change are therefore due again at once.
constexpr Duration kRecentChange = 10s;
constexpr Duration kMembersMaxAge = 1h;
// Members that are merely due cost a listing no more than this many requests.
constexpr size_t kMaxRefreshesPerListing = 1;

template <typename T>
std::vector<std::string> IdsOf(const std::vector<T>& parts) {
  std::vector<std::string> ids;
  ids.reserve(parts.size());
  for (const Part& part : parts) ids.push_back(part.id);
  std::ranges::sort(ids);
  return ids;
}

// Adds the items that are `wanted` to `found`. The rest are strangers', whose faults are not our concern.
template <typename T>
Status Collect(Client& client, const Collection& collection, const Query& filter, const std::set<std::string>& wanted,
               T (*parse)(const Fields&), std::map<std::string, T>& found) {
  if (wanted.empty()) return {};
  return client.List(collection, filter, [&](const Fields& item) {
    if (const std::string id = IdOf(item["id"]); wanted.contains(id)) found.insert_or_assign(id, parse(item));
  });
}

std::set<std::string> MonitorIdsOf(const std::map<std::string, Pool>& pools) {
  std::set<std::string> ids;
  for (const auto& [id, pool] : pools) {
    if (!pool.monitor_id.empty()) ids.insert(pool.monitor_id);
  }
  return ids;
}

// The parts as they will be once the balancer is ACTIVE.
Parts ParseCreatedParts(const Fields& balancer) {
  const auto active = [](auto part) {
    part.status = "ACTIVE";
    return part;
  };
  Parts parts;
  for (const Fields& item : balancer["listeners"].Items()) parts.frontends.push_back(active(ParseFrontend(item)));
  for (const Fields& item : balancer["pools"].Items()) {
    Pool& pool = parts.pools.emplace_back(active(ParsePool(item)));
    for (const Fields& member : item["members"].Items()) pool.members.push_back(active(ParseMember(member)));
    if (!pool.monitor_id.empty()) pool.monitor = active(ParseMonitor(item["healthmonitor"]));
  }
  return parts;
}

Balancer& DetailOf(Resource& resource) { return std::any_cast<Balancer&>(resource.detail); }

}  // namespace

Result<std::vector<Resource>> BalancerReader::List(const Owner& owner) {
  const Query filter{{"project_id", client_.project()}};
  std::vector<Resource> resources;
  TRY(client_.List(kBalancers, filter, [&](const Fields& item) {
    std::optional<Resource> resource = ParseBalancer(item);
    if (resource && DetailOf(*resource).status != "DELETED") resources.push_back(*std::move(resource));
  }));

  std::vector<Balancer*> ours;
  std::set<std::string> pending;
  for (Resource& resource : resources) {
    Balancer& balancer = DetailOf(resource);
    if (balancer.pending()) pending.insert(balancer.id);
    if (balancer.status == "ACTIVE" && owner.Prove(resource)) ours.push_back(&balancer);
  }
  Found found = TRY(FindParts(ours, filter));
  TRY(Collect(client_, kMonitors, filter, MonitorIdsOf(found.pools), ParseMonitor, found.monitors));
  ForgetDue(found.pools, kMaxRefreshesPerListing);
  for (Balancer* balancer : ours) balancer->parts = TRY(Assemble(*balancer, found));

  const std::lock_guard lock(mutex_);
  const Instant long_ago = clock_.Now() - kMembersMaxAge;
  std::erase_if(created_, [&](const auto& entry) { return !pending.contains(entry.first); });
  std::erase_if(members_,
                [&](const auto& entry) { return !found.pools.contains(entry.first) && entry.second.due < long_ago; });
  return resources;
}

Result<std::optional<Resource>> BalancerReader::Read(const ResourceId& id) {
  std::optional<Resource> resource;
  TRY(client_.Find(kBalancers, id.text(), [&](const Fields& item) { resource = ParseBalancer(item); }));
  if (!resource || DetailOf(*resource).status == "DELETED") return std::nullopt;
  Balancer& balancer = DetailOf(*resource);
  if (!resource->mark || balancer.status != "ACTIVE") return resource;

  balancer.parts = TakeCreated(balancer);
  if (balancer.parts) return resource;

  Found found = TRY(FindParts({&balancer}, {{"loadbalancer_id", id.text()}}));
  for (const std::string& monitor : MonitorIdsOf(found.pools)) {
    TRY(client_.Find(kMonitors, monitor, [&](const Fields& item) { found.monitors[monitor] = ParseMonitor(item); }));
  }
  ForgetDue(found.pools, found.pools.size());
  balancer.parts = TRY(Assemble(balancer, found));
  return resource;
}

Result<BalancerReader::Found> BalancerReader::FindParts(const std::vector<Balancer*>& balancers, const Query& filter) {
  std::set<std::string> frontend_ids;
  std::set<std::string> pool_ids;
  for (const Balancer* balancer : balancers) {
    frontend_ids.insert(balancer->frontend_ids.begin(), balancer->frontend_ids.end());
    pool_ids.insert(balancer->pool_ids.begin(), balancer->pool_ids.end());
  }
  Found found;
  TRY(Collect(client_, kListeners, filter, frontend_ids, ParseFrontend, found.frontends));
  TRY(Collect(client_, kPools, filter, pool_ids, ParsePool, found.pools));
  return found;
}

Result<std::shared_ptr<const Parts>> BalancerReader::Assemble(const Balancer& balancer, const Found& found) {
  Parts parts{.read_at = clock_.WallNow()};
  for (const std::string& id : balancer.frontend_ids) {
    if (!found.frontends.contains(id)) return nullptr;
    const Frontend& frontend = parts.frontends.emplace_back(found.frontends.at(id));
    if (!frontend.pool_id.empty() && !found.pools.contains(frontend.pool_id)) return nullptr;
  }
  for (const std::string& id : balancer.pool_ids) {
    if (!found.pools.contains(id)) return nullptr;
    Pool& pool = parts.pools.emplace_back(found.pools.at(id));
    if (!pool.monitor_id.empty()) {
      if (!found.monitors.contains(pool.monitor_id)) return nullptr;
      pool.monitor = found.monitors.at(pool.monitor_id);
    }
    const bool unchanged = TRY(FillMembers(pool));
    if (!unchanged) return nullptr;
  }
  return std::make_shared<const Parts>(std::move(parts));
}

Result<bool> BalancerReader::FillMembers(Pool& pool) {
  if (pool.member_ids.empty()) return true;
  {
    const std::lock_guard lock(mutex_);
    const auto known = members_.find(pool.id);
    if (known != members_.end() && known->second.ids == pool.member_ids &&
        known->second.pool_updated.value_or(pool.updated) == pool.updated) {
      known->second.pool_updated = pool.updated;
      pool.members = known->second.members;
      return true;
    }
  }
  const Status listed =
      client_.List(MembersOf(pool.id), {}, [&](const Fields& item) { pool.members.push_back(ParseMember(item)); });
  if (!listed && listed.error().kind != ErrorKind::kNotFound) return listed.error();
  if (!listed || IdsOf(pool.members) != pool.member_ids) return false;

  if (std::ranges::none_of(pool.members, &Part::pending)) {
    const bool recent = clock_.WallNow() - pool.updated < kRecentChange;
    const std::lock_guard lock(mutex_);
    members_[pool.id] = {pool.members, pool.member_ids, pool.updated, clock_.Now() + (recent ? 0s : kMembersMaxAge)};
  }
  return true;
}

void BalancerReader::ForgetDue(const std::map<std::string, Pool>& pools, size_t limit) {
  const std::lock_guard lock(mutex_);
  std::vector<std::pair<Instant, std::string>> due;
  for (const auto& [id, pool] : pools) {
    const auto known = members_.find(id);
    if (known != members_.end() && known->second.due <= clock_.Now()) due.emplace_back(known->second.due, id);
  }
  std::ranges::sort(due);
  for (size_t i = 0; i < std::min(limit, due.size()); ++i) members_.erase(due[i].second);
}

std::shared_ptr<const Parts> BalancerReader::TakeCreated(const Balancer& balancer) {
  const std::lock_guard lock(mutex_);
  const auto entry = created_.extract(balancer.id);
  const bool same = entry && IdsOf(entry.mapped()->frontends) == balancer.frontend_ids &&
                    IdsOf(entry.mapped()->pools) == balancer.pool_ids;
  return same ? entry.mapped() : nullptr;
}

void BalancerReader::NoteCreated(const Json& balancer) {
  Faults faults;
  Parts parts = ParseCreatedParts(Fields(balancer, faults));
  if (!faults.empty()) return;
  const std::lock_guard lock(mutex_);
  for (const Pool& pool : parts.pools) members_[pool.id] = {pool.members, pool.member_ids, std::nullopt, clock_.Now()};
  created_[balancer["id"].Text()] = std::make_shared<const Parts>(std::move(parts));
}

void BalancerReader::NoteWrite(const ResourceId& id, const Path& path) {
  const std::lock_guard lock(mutex_);
  created_.erase(id.text());
  if (path.size() > 1 && path[0] == kPools.path[0]) members_.erase(path[1]);
}

}  // namespace claimant::openstack
