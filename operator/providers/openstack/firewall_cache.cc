#include "operator/providers/openstack/firewall_cache.h"

#include <algorithm>

#include "operator/providers/openstack/port_edit.h"

namespace claimant::openstack {
namespace {

// The many claims that a change wakes share one reading of the groups.
constexpr Duration kFreshGroups = 5s;
constexpr Duration kRenewalPoll = 20ms;
// More than can end during one reading, since they go one at a time.
constexpr size_t kMaxRecentWrites = 256;
// So many IDs still make a URL that every proxy takes.
constexpr size_t kMaxGroupsByName = 40;

Query GroupFields() { return Only({"id", "name", "description", "project_id", "created_at", "security_group_rules"}); }

void AddTo(Attachments& ports, const std::string& id, const std::vector<FixedIp>& ips,
           const std::vector<std::string>& groups) {
  std::vector<IpAddress> addresses;
  addresses.reserve(ips.size());
  for (const FixedIp& ip : ips) addresses.push_back(ip.address);
  ports.AddPort(id, std::move(addresses));
  for (const std::string& group : groups) ports.Set(id, group, true);
}

// A cloud without security groups leaves their field out, which gives null.
Result<std::shared_ptr<const Attachments>> ReadAttachments(Client& client) {
  const Query query = client.InProject(Only({"id", "fixed_ips", "security_groups"}));
  auto ports = std::make_shared<Attachments>();
  bool complete = true;
  TRY(client.List(kPorts, query, [&](const Fields& port) {
    complete &= port["security_groups"].present();
    AddTo(*ports, IdOf(port["id"]), ParseFixedIps(port["fixed_ips"]), port["security_groups"].Strings());
  }));
  return complete ? ports : nullptr;
}

void ChangeRules(Firewall& firewall, const std::string& group_id,
                 const std::function<void(std::vector<std::shared_ptr<const GroupRule>>&)>& change) {
  const auto found = firewall.groups.find(group_id);
  if (found == firewall.groups.end()) return;
  SecurityGroup group = *found->second;
  change(group.rules);
  found->second = std::make_shared<const SecurityGroup>(std::move(group));
}

bool IsShared(const Firewall& firewall, const std::string& group_id) {
  const auto group = firewall.groups.find(group_id);
  return group != firewall.groups.end() && group->second->use == SecurityGroup::Use::kShared;
}

void EraseRule(Firewall& firewall, const std::string& id) {
  for (const auto& [group_id, group] : firewall.groups) {
    if (!std::ranges::binary_search(group->rules, id, {}, &GroupRule::id)) continue;
    return ChangeRules(firewall, group_id,
                       [&](auto& rules) { std::erase_if(rules, [&](const auto& rule) { return rule->id == id; }); });
  }
}

void InsertRule(Firewall& firewall, const std::string& group_id, const std::shared_ptr<const GroupRule>& rule) {
  ChangeRules(firewall, group_id, [&](auto& rules) {
    const auto at = std::ranges::lower_bound(rules, rule->id, {}, &GroupRule::id);
    if (at == rules.end() || (*at)->id != rule->id) rules.insert(at, rule);
  });
}

}  // namespace

uint64_t FirewallCache::Tick() {
  const std::lock_guard lock(mutex_);
  return ++ticks_;
}

Result<FirewallCache::Snapshot> FirewallCache::Discover(const std::vector<Port>& ports, uint64_t started) {
  auto attachments = std::make_shared<Attachments>();
  for (const Port& port : ports) {
    if (!port.groups) return ReadGroups(nullptr, true, started);
    AddTo(*attachments, port.id, port.fixed_ips, *port.groups);
  }
  return ReadGroups(std::move(attachments), true, started);
}

Result<FirewallCache::Snapshot> FirewallCache::ReadGroups(std::shared_ptr<const Attachments> ports, bool fresh_ports,
                                                          uint64_t started) {
  const std::string project = client_.project();
  Firewall firewall;
  const auto take = [&](const Fields& item) {
    auto group = std::make_shared<const SecurityGroup>(ParseSecurityGroup(item, project));
    firewall.groups[group->id] = group;
  };
  Query query = client_.InProject(GroupFields());
  const Status listed = client_.List(kSecurityGroups, query, take);
  // Neutron itself answers 404 on a cloud without security groups.
  const bool denied = !listed && listed.error().kind == ErrorKind::kDenied;
  // Access rules never change, so credentials that have seen the groups before have lapsed.
  if (denied && listed.error().code == kUnauthorized && Current()->visible) return listed.error();
  if (!listed && !denied && listed.error().kind != ErrorKind::kNotFound) return listed.error();
  firewall.visible = static_cast<bool>(listed);
  if (firewall.visible) {
    if (!ports) return Unavailable("Neutron's reply cannot be read: a port lacks security_groups.");
    firewall.ports = std::move(ports);
    // Those that another project shares with this one.
    std::vector<std::string> others = firewall.ports->Groups();
    std::erase_if(others, [&](const std::string& id) { return firewall.groups.contains(id); });
    others.resize(std::min(others.size(), kMaxGroupsByName));
    query = GroupFields();
    for (const std::string& id : others) query.emplace_back("id", id);
    if (!others.empty()) TRY(client_.List(kSecurityGroups, query, take));
  }

  const std::lock_guard lock(mutex_);
  for (const auto& [ended, patch] : recent_writes_) {
    if (ended > started) patch(firewall);
  }
  // Readings overlap, and the one that began last counts.
  if (started < groups_started_) firewall.groups = current_->groups;
  if (!fresh_ports || started < ports_started_) firewall.ports = current_->ports;
  groups_started_ = std::max(groups_started_, started);
  if (fresh_ports) {
    ports_started_ = std::max(ports_started_, started);
    listings_since_read_ = {};
  }
  read_at_ = clock_.Now();
  denial_ = denied ? std::optional(listed.error()) : std::nullopt;
  firewall.version = ++ticks_;
  return current_ = std::make_shared<const Firewall>(std::move(firewall));
}

Status FirewallCache::Refresh(Kind kind, bool with_ports) {
  std::unique_lock lock(mutex_);
  const uint64_t started = ++ticks_;
  std::shared_ptr<const Attachments> ports = current_->ports;
  with_ports |= NeedsReading(kind) || !current_->visible;
  lock.unlock();
  if (with_ports) ports = TRY(ReadAttachments(client_));
  TRY(ReadGroups(std::move(ports), with_ports, started));
  lock.lock();
  // Routes work without permission to see the groups. A balancer could not be deleted without leaving its rules behind.
  if (denial_ && kind == Kind::kLoadBalancer) return *denial_;
  return {};
}

FirewallCache::Snapshot FirewallCache::Current() {
  const std::lock_guard lock(mutex_);
  return current_;
}

bool FirewallCache::IsGone(const std::string& id) {
  const std::lock_guard lock(mutex_);
  return users_.IsGone(id);
}

std::map<std::string, Label> FirewallCache::Labels(Kind kind) {
  const Snapshot firewall = Current();
  std::map<std::string, Label> labels;
  for (const auto& [id, group] : firewall->groups) {
    for (const Label* label : group->Labels()) {
      if (label->kind != kind) continue;
      // After a handover, the label of the latest owner counts.
      const auto [known, added] = labels.emplace(label->id, *label);
      if (!added && HandoversOf(label->mark) > HandoversOf(known->second.mark)) known->second = *label;
    }
  }
  return labels;
}

Result<std::vector<Label>> FirewallCache::List(Kind kind, const std::set<std::string>& ids, const Owner& owner,
                                               uint64_t started, const Exists& exists) {
  const auto unlisted = [&] {
    std::map<std::string, Label> labels = Labels(kind);
    std::erase_if(labels, [&](const auto& each) { return ids.contains(each.first); });
    return labels;
  };
  std::map<std::string, Label> missing = unlisted();
  std::unique_lock lock(mutex_);
  // Leftovers are shown only on a reading that is newer than their resource's end, and ours are watched until they go.
  const auto unsure = [&](const auto& each) {
    return !users_.IsGone(each.first) ||
           owner.OwnershipOf(LeftoversOf(each.second, client_.project())) == Ownership::kOurs;
  };
  kept_current_ = true;
  const bool drift_due = ++listings_since_read_[kind] > kListingsPerFullReading;
  const bool due = drift_due || NeedsReading(kind) || std::ranges::any_of(missing, unsure);
  lock.unlock();
  if (due) {
    TRY(Refresh(kind, drift_due));
    missing = unlisted();
  }

  std::vector<Label> leftovers;
  std::set<std::string> known = ids;
  for (auto& [id, label] : missing) {
    known.insert(id);
    // It may be newer than the listing.
    const bool gone = IsGone(id) || !TRY(exists(id));
    if (gone) leftovers.push_back(std::move(label));
  }
  lock.lock();
  if (drift_due) listings_since_read_[kind] = 1;
  for (const Label& label : leftovers) users_.SawGone(label, ++ticks_);
  users_.KeepOnly(kind, known, started);
  return leftovers;
}

bool FirewallCache::NeedsReading(Kind kind) const {
  return !kept_current_ || ports_started_ < invalidated_ || (denial_ && kind == Kind::kLoadBalancer);
}

Status FirewallCache::Read(Kind kind, const std::string& id, bool of_stock) {
  std::unique_lock lock(mutex_);
  // The wait ends when the other reading's requests time out. A route is urgent, and must not wait for routine work.
  for (; kind == Kind::kLoadBalancer && renewals_ > 0; lock.lock()) {
    lock.unlock();
    clock_.SleepFor(kRenewalPoll);
  }
  const auto names_it = [&](const auto& group) {
    return std::ranges::count(group.second->Labels(), id, &Label::id) > 0;
  };
  const bool old = clock_.Now() - read_at_ >= kFreshGroups;
  if (!NeedsReading(kind) && !(old && (of_stock || std::ranges::any_of(current_->groups, names_it)))) return {};
  ++renewals_;
  lock.unlock();
  Status refreshed = Refresh(kind, false);
  lock.lock();
  --renewals_;
  return refreshed;
}

Result<std::optional<Label>> FirewallCache::ReadLeftovers(Kind kind, const std::string& id) {
  NoteLeaving(id);
  if (Labels(kind).contains(id)) Invalidate();
  TRY(Read(kind, id));
  auto label = Labels(kind).extract(id);
  if (!label) return std::nullopt;
  const std::lock_guard lock(mutex_);
  users_.SawGone(label.mapped(), ++ticks_);
  return std::move(label.mapped());
}

void FirewallCache::NoteUser(const Resource& resource, FirewallUser user, uint64_t started, Source source) {
  const std::lock_guard lock(mutex_);
  if (source == Source::kListing && users_.Differs(resource, user)) invalidated_ = ++ticks_;
  users_.Saw(resource, std::move(user), started);
}

void FirewallCache::NoteLeaving(const std::string& id) {
  const std::lock_guard lock(mutex_);
  users_.Leaving(id, ++ticks_);
}

void FirewallCache::NoteWriter() {
  const std::lock_guard lock(mutex_);
  kept_current_ = true;
}

void FirewallCache::Invalidate() {
  const std::lock_guard lock(mutex_);
  invalidated_ = ++ticks_;
}

std::shared_ptr<const FirewallView> FirewallCache::ViewOf(Resource& resource) {
  const std::lock_guard lock(mutex_);
  if (!resource.mark) return std::make_shared<const FirewallView>(FirewallView{.firewall = current_});
  auto view = std::make_shared<const FirewallView>(users_.ViewOf(resource, current_));
  // A resource that is recalled has the part of an earlier view.
  resource.revision.resize(std::min(resource.revision.size(), resource.revision.find('+')));
  if (const std::string part = RevisionOf(resource, *view); !part.empty()) resource.revision += "+" + part;
  return view;
}

bool FirewallCache::IsMade(const Request& write) {
  const auto* edit = write.as<PortEdit>();
  return edit != nullptr && write.opens_firewall() && Current()->ports->Has(edit->port_id, edit->entry);
}

Status FirewallCache::Apply(const ResourceId& id, const Request& write) {
  if (const auto* removal = write.as<RemovesGroupOrRule>();
      write.opens_firewall() || (removal && removal->dismantles)) {
    const std::lock_guard lock(mutex_);
    users_.SetDismantled(id.text(), removal != nullptr);
  }
  Status sent = Send(id, write);
  if (!sent) Invalidate();
  return sent;
}

Status FirewallCache::Send(const ResourceId& id, const Request& write) {
  if (const auto* edit = write.as<PortEdit>()) {
    const bool added = edit->verb == PortEdit::Verb::kAdd;
    if (added && IsShared(*Current(), edit->entry)) {
      const std::lock_guard lock(mutex_);
      users_.Reserve(edit->port_id, id.text());
    }
    if (IsMade(write)) return {};
    TRY(ApplyPortEdit(client_, *edit));
    Record([edit = *edit, added](Firewall& firewall) {
      Attachments ports = *firewall.ports;
      ports.Set(edit.port_id, edit.entry, added);
      firewall.ports = std::make_shared<const Attachments>(std::move(ports));
    });
    return {};
  }
  const auto* removal = write.as<RemovesGroupOrRule>();
  if (removal == nullptr) return Put(write);
  TRY(client_.Send(write));
  Record([gone = removal->id](Firewall& firewall) {
    if (firewall.groups.erase(gone) == 0) EraseRule(firewall, gone);
  });
  const Json& rule = removal->replacement;
  return rule.IsNull() ? Status() : Put(AddRulesRequest(rule["security_group_id"].Text(), Json::Array({rule})));
}

Status FirewallCache::Put(const Request& write) {
  const Result<Json> reply = Json::Parse(TRY(client_.Send(write)));
  FieldErrors errors;
  const Json body = reply ? *reply : Json();
  const Fields fields(body, errors);
  Patch patch;
  if (write.as<WritesGroup>() != nullptr) {
    auto group =
        std::make_shared<const SecurityGroup>(ParseSecurityGroup(fields[kSecurityGroups.item], client_.project()));
    patch = [group](Firewall& firewall) { firewall.groups[group->id] = group; };
  } else {
    std::vector<std::shared_ptr<const GroupRule>> rules;
    for (const Fields& item : fields[kRules.item + "s"].Items()) {
      rules.push_back(std::make_shared<const GroupRule>(ParseGroupRule(item)));
    }
    patch = [rules, group = write.as<AddsRules>()->group_id](Firewall& firewall) {
      for (const auto& rule : rules) InsertRule(firewall, group, rule);
    };
  }
  errors.empty() ? Record(std::move(patch)) : Invalidate();
  return {};
}

void FirewallCache::Record(Patch patch) {
  const std::lock_guard lock(mutex_);
  Firewall firewall = *current_;
  patch(firewall);
  firewall.version = ++ticks_;
  current_ = std::make_shared<const Firewall>(std::move(firewall));
  recent_writes_.emplace_back(ticks_, std::move(patch));
  if (recent_writes_.size() > kMaxRecentWrites) recent_writes_.pop_front();
}

Resource LeftoversOf(const Label& label, const std::string& project) {
  Resource leftovers{.id = *ResourceId::Parse(label.id),
                     .project = project,
                     .mark = label.mark,
                     .body = LoadBalancer(),
                     .leftover = true};
  if (label.kind == Kind::kRoute) leftovers.body = Route{.destination = label.destination};
  return leftovers;
}

}  // namespace claimant::openstack
