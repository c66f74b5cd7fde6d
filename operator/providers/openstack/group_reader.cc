#include "operator/providers/openstack/group_reader.h"

#include <algorithm>
#include <tuple>

#include "operator/providers/openstack/machines.h"
#include "operator/providers/openstack/port_edit.h"

namespace claimant::openstack {
namespace {

// Shared by the many balancers that have none.
std::shared_ptr<const SecurityGroups> Share(SecurityGroups groups) {
  static const auto none = std::make_shared<const SecurityGroups>();
  return groups.empty() ? none : std::make_shared<const SecurityGroups>(std::move(groups));
}

// `mark` is null if the balancer has gone; the oldest group then speaks for it.
void KeepThoseServing(const Mark* mark, SecurityGroups& groups) {
  if (groups.empty()) return;
  const Mark balancer = mark != nullptr ? *mark : groups.front().mark;
  std::erase_if(groups, [&](const SecurityGroup& group) { return !group.Serves(balancer); });
}

// They make up its revision, so that a step which was planned without one of them is planned again.
void Give(Resource& balancer, std::shared_ptr<const SecurityGroups> groups) {
  balancer.revision.clear();
  for (const SecurityGroup& group : *groups) balancer.revision += group.id;
  DetailOf(balancer).groups = std::move(groups);
}

Resource RemainsOf(const std::string& project, std::shared_ptr<const SecurityGroups> groups) {
  const SecurityGroup& group = groups->front();
  Resource remains{.id = *ResourceId::Parse(group.balancer_id),
                   .name = group.name,
                   .project = project,
                   .mark = group.mark,
                   .created = group.created,
                   .body = LoadBalancer()};
  Balancer detail;
  detail.id = group.balancer_id;
  detail.status = kGone;
  remains.detail = std::move(detail);
  Give(remains, std::move(groups));
  return remains;
}

}  // namespace

Status GroupReader::Complete(std::vector<Resource>& balancers, const Owner& owner) {
  const uint64_t started = Tick();
  std::set<std::string> listed;
  std::vector<Resource*> ours;
  for (Resource& balancer : balancers) {
    listed.insert(balancer.id.text());
    if (!DetailOf(balancer).pending() && owner.Prove(balancer)) ours.push_back(&balancer);
  }
  if (Recall(ours)) return {};

  ByBalancer found = TRY(ListGroups({}));
  std::vector<Resource> remains;
  for (auto& [id, groups] : found) {
    if (listed.contains(id)) continue;
    bool exists = false;  // It may be newer than the listing.
    TRY(client_.Find(kBalancers, id,
                     [&](const Fields& item) { exists = item["provisioning_status"].String() != kGone; }));
    if (exists) continue;
    KeepThoseServing(nullptr, groups);
    remains.push_back(RemainsOf(client_.project(), Share(groups)));
  }
  const size_t living = ours.size();
  for (Resource& each : remains) {
    if (owner.Prove(each)) ours.push_back(&each);
  }

  std::vector<SecurityGroup*> used;
  for (const Resource* balancer : ours) {
    SecurityGroups& groups = found[balancer->id.text()];
    KeepThoseServing(&*balancer->mark, groups);
    for (SecurityGroup& group : groups) used.push_back(&group);
  }
  TRY(FindHolders(used));
  for (Resource* balancer : ours) {
    Give(*balancer, Remember(balancer->id.text(), std::move(found[balancer->id.text()]), started));
  }
  std::ranges::move(remains, std::back_inserter(balancers));

  const std::lock_guard lock(mutex_);
  listings_from_memory_left_ = ours.size() > living ? 0 : kListingsPerFullReading - 1;
  std::erase_if(known_, [&](const auto& entry) { return entry.second.changed < started; });
  return {};
}

bool GroupReader::Recall(const std::vector<Resource*>& ours) {
  const std::lock_guard lock(mutex_);
  if (listings_from_memory_left_ == 0) return false;
  for (Resource* balancer : ours) {
    const auto known = known_.find(balancer->id.text());
    if (known == known_.end() || !known->second.groups) return false;
    Give(*balancer, known->second.groups);
  }
  --listings_from_memory_left_;
  return true;
}

Status GroupReader::Complete(Resource& balancer) {
  std::shared_ptr<const SecurityGroups> groups = TRY(Read(balancer.id.text(), &*balancer.mark));
  Give(balancer, std::move(groups));
  return {};
}

Result<std::optional<Resource>> GroupReader::Remains(const ResourceId& id) {
  const std::shared_ptr<const SecurityGroups> groups = TRY(Read(id.text(), nullptr));
  if (groups->empty()) return std::nullopt;
  return RemainsOf(client_.project(), groups);
}

Result<std::shared_ptr<const SecurityGroups>> GroupReader::Read(const std::string& balancer_id, const Mark* mark) {
  const uint64_t started = Tick();
  Query filter;
  {
    const std::lock_guard lock(mutex_);
    if (const auto entry = known_.find(balancer_id); entry != known_.end()) {
      Known& known = entry->second;
      if (known.names.empty() && (known.created || mark == nullptr)) return Share({});
      if (std::exchange(known.just_written, false)) return known.groups;
      for (const std::string& name : known.names) filter.emplace_back("name", name);
    }
  }
  SecurityGroups groups = std::move(TRY(ListGroups(std::move(filter)))[balancer_id]);
  KeepThoseServing(mark, groups);
  std::vector<SecurityGroup*> used;
  for (SecurityGroup& group : groups) used.push_back(&group);
  TRY(FindHolders(used));
  return Remember(balancer_id, std::move(groups), started);
}

Result<GroupReader::ByBalancer> GroupReader::ListGroups(Query filter) {
  const std::string project = client_.project();
  filter.emplace_back("project_id", project);
  ByBalancer found;
  const Status listed = client_.List(kSecurityGroups, filter, [&](const Fields& item) {
    if (std::optional<SecurityGroup> group = ParseSecurityGroup(item, project)) {
      SecurityGroups& groups = found[group->balancer_id];
      groups.push_back(*std::move(group));
      std::ranges::sort(groups, {}, [](const SecurityGroup& each) { return std::tie(each.created, each.id); });
    }
  });
  // Neutron itself says so on a cloud without security groups.
  if (!listed && listed.error().kind != ErrorKind::kNotFound) return listed.error();
  return found;
}

Status GroupReader::FindHolders(const std::vector<SecurityGroup*>& groups) {
  if (groups.empty()) return {};
  std::map<std::string, SecurityGroup*> by_id;
  for (SecurityGroup* group : groups) by_id[group->id] = group;
  Query query = Only({"id", "security_groups"});
  query.emplace_back("project_id", client_.project());
  if (groups.size() == 1) query.emplace_back("security_groups", groups.front()->id);
  return client_.List(kPorts, query, [&](const Fields& port) {
    for (const Fields& id : port["security_groups"].Items()) {
      if (const auto group = by_id.find(id.String()); group != by_id.end())
        group->second->holders.insert(IdOf(port["id"]));
    }
  });
}

std::shared_ptr<const SecurityGroups> GroupReader::Remember(const std::string& balancer_id, SecurityGroups groups,
                                                            uint64_t started) {
  std::shared_ptr<const SecurityGroups> shared = Share(std::move(groups));
  const std::lock_guard lock(mutex_);
  Known& known = known_[balancer_id];
  for (const SecurityGroup& group : *shared) known.names.insert(group.name);
  if (known.changed > started) return shared;
  known.changed = started;
  known.groups = shared;
  known.just_written = false;
  return shared;
}

uint64_t GroupReader::Tick() {
  const std::lock_guard lock(mutex_);
  return ++ticks_;
}

void GroupReader::NoteCreated(const std::string& balancer_id) {
  const std::lock_guard lock(mutex_);
  known_[balancer_id] = {.changed = ++ticks_, .groups = Share({}), .created = true};
}

void GroupReader::NoteWrite(const ResourceId& id, const cloud::Write& write, bool done) {
  const std::lock_guard lock(mutex_);
  // What its former owner has done since we last looked is unknown.
  if (write.body[kBalancers.item].Has("tags")) known_.erase(id.text());
  const auto entry = known_.find(id.text());
  if (write.service != kNeutron || entry == known_.end()) return;

  Known& known = entry->second;
  known.changed = ++ticks_;
  if (const Json& name = write.body[kSecurityGroups.item]["name"]; !name.IsNull()) known.names.insert(name.Text());
  const std::shared_ptr<const SecurityGroups> before = std::exchange(known.groups, nullptr);
  const std::optional<PortEdit> edit = PortEdit::From(write);
  known.just_written = done && edit && before;
  if (!known.just_written) return;

  SecurityGroups groups = *before;
  for (SecurityGroup& group : groups) {
    if (group.id != edit->entry) continue;
    group.holders.erase(edit->port_id);
    if (edit->verb == PortEdit::Verb::kAdd) group.holders.insert(edit->port_id);
  }
  known.groups = Share(std::move(groups));
}

}  // namespace claimant::openstack
