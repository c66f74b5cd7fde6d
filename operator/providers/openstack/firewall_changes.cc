#include "operator/providers/openstack/firewall_changes.h"

#include <algorithm>

#include "operator/providers/openstack/port_edit.h"

namespace claimant::openstack {
namespace {

// Neutron refuses a second equal rule, and claims share a group, so these writes go one at a time.
constexpr const char* kFirewallLock = "security groups";

Request Locked(Request write, const auto& action) {
  write.lock = kFirewallLock;
  write.action = action;
  return write;
}

// Another claim may have made the same opening since this one was read. Looking again takes no request if that was
// recent, because the other's write went through the firewall's cache.
Request Opening(Request write) {
  write.reread = write.recent_will_do = true;
  return write;
}

Request EditHolder(PortEdit::Verb verb, const SecurityGroup& group, const std::string& port_id) {
  const PortEdit edit{verb, PortEdit::List::kGroups, port_id, group.id};
  return Locked(RequestFor(edit), edit);
}

Request Detach(const SecurityGroup& group, const std::string& port_id) {
  return EditHolder(PortEdit::Verb::kRemove, group, port_id);
}

// The rules go with the group, so that they say whose it is to the last.
Request RemoveGroup(const FirewallView& view, const SecurityGroup& group) {
  const std::set<std::string> holders = view.firewall->ports->HoldersOf(group.id);
  if (!holders.empty()) return Detach(group, *holders.begin());
  return Locked(kSecurityGroups.Delete("delete security group " + Printable(group.id), group.id),
                RemovesGroupOrRule{group.id});
}

Json RuleFields(const SecurityGroup& group, const Rule& rule, const Label& label) {
  Json fields = Json::Object({{"security_group_id", group.id},
                              {"direction", "ingress"},
                              {"ethertype", NameOf(rule.source.family())},
                              {"remote_ip_prefix", rule.source.ToString()}});
  if (rule.to) {
    fields.Set("protocol", ToLower(NameOf(rule.to->protocol)));
    fields.Set("port_range_min", rule.to->number).Set("port_range_max", rule.to->number);
  }
  if (group.use == SecurityGroup::Use::kShared) fields.Set("description", label.ToText());
  return fields;
}

Request DeleteRule(const SecurityGroup& group, const GroupRule& rule) {
  const std::string summary =
      fmt::format("delete rule {} of security group {}", Printable(rule.id), Printable(group.id));
  return Locked(kRules.Delete(summary, rule.id), RemovesGroupOrRule{rule.id});
}

// A rule cannot be changed, so it is deleted and made again at once.
Request ReassignRule(const SecurityGroup& group, const GroupRule& rule, const Label& dependent, bool leaving) {
  const std::string summary = fmt::format("leave rule {} of security group {} to {} {}", Printable(rule.id),
                                          Printable(group.id), NamesOf(dependent.kind).noun, Printable(dependent.id));
  return Locked(kRules.Delete(summary, rule.id),
                RemovesGroupOrRule{rule.id, RuleFields(group, *rule.AsRule(), dependent), leaving});
}

// Gives `rules` without those that the group has.
std::set<Rule> LackedBy(const SecurityGroup& group, std::set<Rule> rules) {
  for (const auto& each : group.rules) {
    if (const std::optional<Rule> rule = each->AsRule()) rules.erase(*rule);
  }
  return rules;
}

std::optional<Request> AddRules(const Resource& resource, const SecurityGroup& group, const std::set<Rule>& missing) {
  if (missing.empty()) return std::nullopt;
  Json rules = Json::Array();
  std::set<std::string> targets;
  for (const Rule& rule : missing) {
    targets.insert(rule.to ? rule.to->ToString() : rule.ToString());
    rules.Append(RuleFields(group, rule, Label::Of(resource)));
  }
  Request write = AddRulesRequest(group.id, std::move(rules));
  write.summary =
      fmt::format("open {} in security group {}", Join({targets.begin(), targets.end()}), Printable(group.id));
  write.lock = kFirewallLock;
  return Opening(std::move(write));
}

Json OwnGroupFields(const Resource& balancer) {
  // A group does not outlive its balancer, whatever becomes of the claim.
  Mark mark = *balancer.mark;
  SetRetained(mark, false);
  SetNonce(mark, std::nullopt);
  return Json::Object({{"name", OwnGroupName(balancer)}, {"description", mark.ToText()}});
}

Request CreateGroup(const Resource& resource, bool shared) {
  Json fields =
      shared ? Json::Object({{"name", SharedGroupName(*resource.mark)}, {"description", Label::Of(resource).ToText()}})
             : OwnGroupFields(resource);
  const std::string summary = "create security group " + fields["name"].Text();
  return Opening(Locked(kSecurityGroups.Post(summary, std::move(fields)), WritesGroup{}));
}

// The groups that a resource's rules are in. New ones go into the first. A balancer that has a group of its own stays
// with it, and one that several Services had from the stock controller has one for each.
Groups GroupsFor(const FirewallView& view, const DesiredFirewall& wanted) {
  if (wanted.rules.empty()) return {};
  if (view.own.empty()) return wanted.shareable && view.primary != nullptr ? Groups{view.primary} : Groups();
  Groups groups;
  std::set<Rule> missing = wanted.required_rules;
  for (const SecurityGroup* group : view.own) {
    const size_t before = missing.size();
    missing = LackedBy(*group, std::move(missing));
    if (missing.size() < before) groups.push_back(group);
  }
  return groups.empty() ? Groups{view.own.front()} : groups;
}

bool IsFor(const GroupRule& rule, const Resource& resource) { return rule.label && rule.label->Serves(resource); }

bool IsWanted(const GroupRule& rule, const DesiredFirewall& wanted) {
  return rule.AsRule() && wanted.rules.contains(*rule.AsRule());
}

// Whether traffic may still depend on it. A port that stays open, to other sources, is not closed in between.
bool IsBusy(const GroupRule& each, const DesiredFirewall& wanted) {
  const std::optional<Rule> rule = each.AsRule();
  if (!rule || !rule->to) return IsWanted(each, wanted);
  return wanted.in_use.contains(*rule->to) || std::ranges::count(wanted.rules, rule->to, &Rule::to) > 0;
}

// What can go before anything opens, and so frees quota. A new group lets everything out, which would widen a port
// that does not; those rules go here too.
std::optional<Request> RemoveUnneededRule(const Resource& resource, const FirewallView& view,
                                          const SecurityGroup& group, const DesiredFirewall& wanted) {
  for (const auto& rule : group.rules) {
    const bool unneeded =
        group.use == SecurityGroup::Use::kShared
            ? !rule->label || (IsFor(*rule, resource) && !view.dependents.contains(rule->id) && !IsBusy(*rule, wanted))
            : !IsBusy(*rule, wanted);
    if (unneeded) return rule->ingress ? DeleteRule(group, *rule) : Opening(DeleteRule(group, *rule));
  }
  return std::nullopt;
}

// Takes the resource's rules out of a shared group, except those of `kept`. The last to leave removes the group.
std::optional<Request> RemoveSharedRules(const Resource& resource, const FirewallView& view, const SecurityGroup& group,
                                         const DesiredFirewall& kept, bool leaving) {
  const GroupRule* surplus = nullptr;
  bool stays = !kept.required_rules.empty();
  for (const auto& rule : group.rules) {
    const bool goes = view.orphaned.contains(rule->id) || (IsFor(*rule, resource) && !IsWanted(*rule, kept));
    if (goes && surplus == nullptr) surplus = rule.get();
    if (rule->label && !goes) stays = true;
    const auto dependent = view.dependents.find(rule->id);
    if (goes && dependent != view.dependents.end() && !kept.in_use.contains(*rule->AsRule()->to)) {
      return ReassignRule(group, *rule, dependent->second, leaving);
    }
  }
  if (stays) return surplus != nullptr ? std::optional(DeleteRule(group, *surplus)) : std::nullopt;
  // An empty group may have just been made by another claim, which is about to add its rules.
  const bool abandoned = leaving || &group != view.primary || group.label->Serves(resource);
  return surplus != nullptr || abandoned ? std::optional(RemoveGroup(view, group)) : std::nullopt;
}

// The rules of one of Claimant's groups that go to the heir.
std::set<Rule> RulesFor(const HeirGroup& heir, const Resource& resource, const SecurityGroup& group) {
  std::set<Rule> rules;
  for (const auto& each : group.rules) {
    const std::optional<Rule> rule = each->AsRule();
    if (!rule || (group.use == SecurityGroup::Use::kShared && !IsFor(*each, resource))) continue;
    if (heir.ports.empty() || (rule->to && heir.ports.contains(rule->to->number))) rules.insert(*rule);
  }
  return rules;
}

std::optional<Request> Bequeath(const Resource& resource, const FirewallView& view, const SecurityGroup& group,
                                const HeirGroup& heir) {
  const std::set<Rule> rules = RulesFor(heir, resource, group);
  if (rules.empty()) return std::nullopt;
  const SecurityGroup* target = view.firewall->Named(heir.name);
  if (target == nullptr) {
    const Json fields = Json::Object({{"name", heir.name}, {"description", heir.description}});
    const bool whole = group.use == SecurityGroup::Use::kOneBalancer && rules.size() == group.rules.size();
    const std::string renames = fmt::format("rename security group {} to {}", Printable(group.id), heir.name);
    return Locked(whole ? kSecurityGroups.Put(renames, group.id, fields)
                        : kSecurityGroups.Post("create security group " + heir.name, fields),
                  WritesGroup{});
  }
  // A new group lets everything out, which would widen a port that does not.
  const bool unused = view.firewall->ports->CountHolders(target->id) == 0;
  for (const auto& rule : target->rules) {
    if (!rule->ingress && unused) return DeleteRule(*target, *rule);
  }
  if (auto write = AddRules(resource, *target, LackedBy(*target, rules))) return write;
  return NextAttachment(view, {target}, view.firewall->ports->HoldersOf(group.id));
}

}  // namespace

OpenPolicy OpenPolicyOf(std::optional<bool> setting, const Mark& mark, bool opens_unasked) {
  if (setting) return *setting ? OpenPolicy::kAlways : OpenPolicy::kNever;
  return opens_unasked && OriginOf(mark) != Origin::kAdopted ? OpenPolicy::kWhereBlocked : OpenPolicy::kNever;
}

std::optional<Request> NextOpening(const Resource& resource, const FirewallView& view, const DesiredFirewall& wanted) {
  const Groups groups = GroupsFor(view, wanted);
  if (groups.empty()) {
    return wanted.required_rules.empty() ? std::nullopt : std::optional(CreateGroup(resource, wanted.shareable));
  }
  for (const SecurityGroup* group : groups) {
    if (group->use == SecurityGroup::Use::kOneBalancer && group->label->mark.identity != resource.mark->identity)
      return MarkOwnGroup(resource, *group);
  }
  if (wanted.required_rules.empty() && wanted.required_ports.empty()) return std::nullopt;
  std::set<Rule> missing = wanted.required_rules;
  for (const SecurityGroup* group : groups) {
    if (auto write = RemoveUnneededRule(resource, view, *group, wanted)) return write;
    missing = LackedBy(*group, std::move(missing));
  }
  if (auto write = AddRules(resource, *groups.front(), missing)) return write;
  return NextAttachment(view, groups, wanted.required_ports);
}

std::optional<Request> NextClosing(const Resource& resource, const FirewallView& view, const DesiredFirewall& wanted) {
  const Groups groups = GroupsFor(view, wanted);
  const auto used = [&](const SecurityGroup* group) { return std::ranges::count(groups, group) > 0; };
  for (const SecurityGroup* group : view.own) {
    if (!used(group)) return RemoveGroup(view, *group);
    for (const auto& rule : group->rules) {
      if (!IsWanted(*rule, wanted)) return DeleteRule(*group, *rule);
    }
  }
  const DesiredFirewall elsewhere{.in_use = wanted.in_use};
  for (const SecurityGroup* group : view.shared) {
    if (auto write = RemoveSharedRules(resource, view, *group, used(group) ? wanted : elsewhere, false)) return write;
  }
  return NextDetachment(view, wanted.ports);
}

std::optional<Request> NextFirewallCleanup(const Resource& resource, const FirewallView& view) {
  if (!view.own.empty()) return RemoveGroup(view, *view.own.front());
  // The ports come first: once its rules have gone, nothing shows that the resource had any.
  if (!view.sole_holders.empty()) return Detach(*view.primary, view.sole_holders.front());
  for (const SecurityGroup* group : view.shared) {
    if (auto write = RemoveSharedRules(resource, view, *group, {}, true)) return write;
  }
  return std::nullopt;
}

std::optional<Request> NextInheritanceCleanup(const Resource& resource, const FirewallView& view) {
  for (const SecurityGroup* group : view.shared) {
    const bool in_use =
        std::ranges::any_of(group->rules, [](const auto& rule) { return static_cast<bool>(rule->label); });
    if (in_use || group->IsSharedBy(*resource.mark)) continue;
    Request write = RemoveGroup(view, *group);
    write.reread = true;  // Its owner may have added a rule since it was read.
    return write;
  }
  return std::nullopt;
}

Request MarkOwnGroup(const Resource& balancer, const SecurityGroup& group) {
  return Locked(kSecurityGroups.Put("mark security group " + Printable(group.id), group.id, OwnGroupFields(balancer)),
                WritesGroup{});
}

Groups GroupsServing(const FirewallView& view, const std::set<TargetPort>& targets) {
  if (!view.own.empty()) return view.own;
  const auto serves = [&](const auto& each) {
    const std::optional<Rule> rule = each->AsRule();
    return rule && rule->to && targets.contains(*rule->to);
  };
  return view.primary != nullptr && std::ranges::any_of(view.primary->rules, serves) ? Groups{view.primary} : Groups();
}

std::optional<Request> NextAttachment(const FirewallView& view, const Groups& groups,
                                      const std::set<std::string>& ports) {
  for (const SecurityGroup* group : groups) {
    for (const std::string& port : ports) {
      if (!view.firewall->ports->Has(port, group->id)) return Opening(EditHolder(PortEdit::Verb::kAdd, *group, port));
    }
  }
  return std::nullopt;
}

std::optional<Request> NextDetachment(const FirewallView& view, const std::set<std::string>& ports) {
  for (const SecurityGroup* group : view.own) {
    for (const std::string& port : view.firewall->ports->HoldersOf(group->id)) {
      if (!ports.contains(port)) return Detach(*group, port);
    }
  }
  for (const std::string& port : view.idle_holders) {
    if (!ports.contains(port)) return Detach(*view.primary, port);
  }
  return std::nullopt;
}

HeirGroup HeirGroup::Common(const Mark& mark) {
  return {.name = SharedGroupName(mark) + "-handed-back",
          .description = "Admits what Claimant had opened for the Services and pod routes that it handed back."};
}

std::optional<Request> NextBequest(const Resource& resource, const FirewallView& view,
                                   const std::vector<HeirGroup>& heirs) {
  for (const HeirGroup& heir : heirs) {
    for (const Groups* groups : {&view.own, &view.shared}) {
      for (const SecurityGroup* group : *groups) {
        if (auto write = Bequeath(resource, view, *group, heir)) return write;
      }
    }
  }
  return NextFirewallCleanup(resource, view);
}

}  // namespace claimant::openstack
