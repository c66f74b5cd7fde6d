#include "operator/providers/openstack/firewall_users.h"

#include <algorithm>
#include <tuple>

namespace claimant::openstack {
namespace {

bool HasAny(const FirewallUser& user, std::span<const IpAddress> addresses) {
  return std::ranges::any_of(addresses,
                             [&](const IpAddress& each) { return std::ranges::binary_search(user.addresses, each); });
}

void FindGroups(const Resource& resource, FirewallView& view) {
  const auto serves = [&](const Label* label) { return label->Serves(resource); };
  for (const auto& [id, group] : view.firewall->groups) {
    if (group->use == SecurityGroup::Use::kOneBalancer) {
      if (serves(&*group->label)) view.own.push_back(group.get());
    } else if (group->IsSharedBy(*resource.mark) || std::ranges::any_of(group->Labels(), serves)) {
      view.shared.push_back(group.get());
    }
  }
  const auto age = [](const SecurityGroup* group) { return std::tie(group->created, group->id); };
  std::ranges::sort(view.own, {}, age);
  std::ranges::sort(view.shared, {}, age);
  const auto ours = [&](const SecurityGroup* group) { return group->IsSharedBy(*resource.mark); };
  if (const auto first = std::ranges::find_if(view.shared, ours); first != view.shared.end()) view.primary = *first;
}

}  // namespace

void FirewallUsers::Put(Entry entry) {
  const auto [at, added] = entries_.try_emplace(entry.label.id);
  Entry& known = at->second;
  if (known.as_of > entry.as_of) return;
  const FirewallUser& use = known.use;
  if (use.node && entry.use.node && *use.node == *entry.use.node) entry.use.node = use.node;
  const bool same_node = !added && use.node == entry.use.node && known.label.mark.identity == entry.label.mark.identity;
  if (!same_node && (use.node || entry.use.node)) routed_nodes_.clear();
  const bool same =
      same_node && known.gone == entry.gone && use.addresses == entry.use.addresses && use.targets == entry.use.targets;
  if (!same) Index(known, false);
  known = std::move(entry);
  if (!same) Index(known, true);
}

void FirewallUsers::Index(const Entry& entry, bool present) {
  spare_holders_.clear();
  for (const IpAddress& address : entry.use.addresses) {
    std::set<const Entry*>& users = by_address_[address];
    if (present) {
      users.insert(&entry);
    } else if (users.erase(&entry); users.empty()) {
      by_address_.erase(address);
    }
  }
}

void FirewallUsers::Saw(const Resource& resource, FirewallUser user, uint64_t as_of) {
  Put({Label::Of(resource), std::move(user), as_of});
}

bool FirewallUsers::Differs(const Resource& resource, const FirewallUser& user) const {
  const auto known = entries_.find(resource.id.text());
  return known != entries_.end() &&
         (known->second.use.addresses != user.addresses || known->second.use.targets != user.targets);
}

void FirewallUsers::SawGone(const Label& label, uint64_t as_of) { Put({label, {}, as_of, true}); }

void FirewallUsers::Leaving(const std::string& id, uint64_t as_of) {
  if (const auto entry = entries_.find(id); entry != entries_.end()) Put({entry->second.label, {}, as_of});
  std::erase_if(reserved_, [&](const auto& each) { return each.second == id; });
  spare_holders_.clear();
}

void FirewallUsers::SetDismantled(const std::string& id, bool dismantled) {
  dismantled ? void(dismantled_.insert(id)) : void(dismantled_.erase(id));
}

void FirewallUsers::KeepOnly(Kind kind, const std::set<std::string>& ids, uint64_t as_of) {
  std::erase_if(entries_, [&](const auto& each) {
    const Entry& entry = each.second;
    if (entry.label.kind != kind || entry.as_of >= as_of || ids.contains(each.first)) return false;
    Index(entry, false);
    routed_nodes_.clear();
    return true;
  });
  std::erase_if(reserved_, [&](const auto& each) { return !entries_.contains(each.second); });
  std::erase_if(dismantled_, [&](const std::string& id) { return !entries_.contains(id); });
}

void FirewallUsers::Reserve(const std::string& port_id, const std::string& user_id) {
  reserved_[port_id] = user_id;
  spare_holders_.clear();
}

bool FirewallUsers::IsGone(const std::string& id) const {
  const auto entry = entries_.find(id);
  return entry != entries_.end() && entry->second.gone;
}

FirewallView FirewallUsers::ViewOf(const Resource& resource, std::shared_ptr<const Firewall> firewall) {
  FirewallView view{.firewall = std::move(firewall)};
  FindGroups(resource, view);
  if (view.primary != nullptr) AddSpareHolders(resource, view);
  if (resource.kind() != Kind::kRoute) {
    FindDependents(resource, view);
  } else {
    view.routed_nodes = RoutedNodesOf(*resource.mark);
  }
  return view;
}

std::shared_ptr<const FirewallView::RoutedNodes> FirewallUsers::RoutedNodesOf(const Mark& mark) {
  auto& known = routed_nodes_[std::string(OwnerPartOf(mark))];
  if (known) return known;
  auto nodes = std::make_shared<FirewallView::RoutedNodes>();
  for (const auto& [id, entry] : entries_) {
    if (entry.use.node && HaveOneOwner(entry.label.mark, mark)) nodes->push_back(entry.use.node);
  }
  nodes->shrink_to_fit();
  return known = std::move(nodes);
}

const std::string* FirewallUsers::ReserverOf(const std::string& port_id, const auto& is_used_by) {
  const auto reserved = reserved_.find(port_id);
  if (reserved == reserved_.end()) return nullptr;
  const auto user = entries_.find(reserved->second);
  if (user != entries_.end() && !user->second.gone && !is_used_by(user->second)) return &reserved->second;
  reserved_.erase(reserved);
  return nullptr;
}

FirewallUsers::SpareHolders FirewallUsers::FindSpareHolders(const Firewall& firewall, const SecurityGroup& group) {
  SpareHolders spare{.firewall_version = firewall.version};
  std::set<TargetPort> open;
  bool open_to_pods = false;
  for (const auto& each : group.rules) {
    const std::optional<Rule> rule = each->AsRule();
    if (!each->label || !rule) continue;
    // Any port might serve one that has not been read.
    if (!entries_.contains(each->label->id)) return spare;
    if (rule->to) open.insert(*rule->to);
    open_to_pods |= !rule->to;
  }
  if (open.empty() && !open_to_pods) return spare;
  const auto uses_group = [&](const Entry& entry) {
    if (!HaveOneOwner(entry.label.mark, group.label->mark)) return false;
    if (entry.label.kind == Kind::kRoute) return open_to_pods;
    return std::ranges::any_of(entry.use.targets, [&](const TargetPort& target) { return open.contains(target); });
  };
  firewall.ports->ForEachHolder(group.id, [&](const std::string& port, std::span<const IpAddress> addresses) {
    const std::string* sole =
        ReserverOf(port, [&](const Entry& user) { return HasAny(user.use, addresses) && uses_group(user); });
    bool in_use = false;
    for (const IpAddress& address : addresses) {
      const auto users = by_address_.find(address);
      if (users == by_address_.end()) continue;
      for (const Entry* user : users->second) {
        if (!uses_group(*user)) continue;
        if (sole != nullptr && *sole != user->label.id) return;
        sole = &user->label.id;
        in_use = true;
      }
    }
    sole != nullptr ? spare.by_sole_user[*sole].push_back({port, in_use}) : spare.unused.push_back(port);
  });
  return spare;
}

void FirewallUsers::AddSpareHolders(const Resource& resource, FirewallView& view) {
  const auto [known, added] = spare_holders_.try_emplace(view.primary->id);
  SpareHolders& spare = known->second;
  if (added || spare.firewall_version != view.firewall->version)
    spare = FindSpareHolders(*view.firewall, *view.primary);

  view.sole_holders = view.idle_holders = spare.unused;
  if (const auto own = spare.by_sole_user.find(resource.id.text()); own != spare.by_sole_user.end()) {
    for (const SpareHolders::Port& port : own->second) {
      view.sole_holders.push_back(port.id);
      if (!port.in_use) view.idle_holders.push_back(port.id);
    }
  }
  // What this resource uses is unknown until it has been read.
  if (!entries_.contains(resource.id.text())) view.idle_holders.clear();
}

void FirewallUsers::FindDependents(const Resource& resource, FirewallView& view) const {
  if (view.primary == nullptr) return;
  const auto self = entries_.find(resource.id.text());
  for (const auto& each : view.primary->rules) {
    const std::optional<Rule> rule = each->AsRule();
    if (!each->label || !rule || !rule->to) continue;
    if (!each->label->Serves(resource)) {
      const bool reused = self != entries_.end() && self->second.use.targets.contains(*rule->to);
      if (reused && IsGone(each->label->id)) view.orphaned.insert(each->id);
      continue;
    }
    const auto dependent = std::ranges::find_if(entries_, [&](const auto& other) {
      return other.second.use.targets.contains(*rule->to) && other.first != resource.id.text() &&
             !dismantled_.contains(other.first) && HaveOneOwner(other.second.label.mark, *resource.mark);
    });
    if (dependent != entries_.end()) view.dependents.emplace(each->id, dependent->second.label);
  }
}

std::string RevisionOf(const Resource& resource, const FirewallView& view) {
  std::string text = fmt::format("{} {}", Join(view.idle_holders), Join(view.sole_holders));
  for (const SecurityGroup* group : view.own) text += group->id;
  for (const SecurityGroup* group : view.shared) {
    text += fmt::format(" {} {}", group->id, view.firewall->ports->CountHolders(group->id));
    bool others = false;
    for (const auto& rule : group->rules) {
      const bool another_claims = rule->label && !rule->label->Serves(resource) && !view.orphaned.contains(rule->id);
      others |= another_claims;
      if (!another_claims) text += rule->id;
    }
    text += others ? "+" : "";
  }
  for (const auto& [rule, dependent] : view.dependents) text += dependent.id;
  return view.own.empty() && view.shared.empty() ? "" : std::to_string(std::hash<std::string>()(text));
}

}  // namespace claimant::openstack
