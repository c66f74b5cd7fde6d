#include "operator/providers/openstack/security_group.h"

#include <algorithm>

#include "operator/providers/openstack/port_edit.h"

namespace claimant::openstack {
namespace {

using cloud::Write;

const Collection kRules{kNeutron, {"security-group-rules"}, "security_group_rule"};

std::string NameStem(const Mark& mark) {
  return IdentityParts::Parse(mark.identity).value_or(IdentityParts()).prefix + "-lb-";
}

std::optional<Rule> ParseRule(const Fields& item) {
  const std::string protocol = item["protocol"].NullableString();
  const std::string source = item["remote_ip_prefix"].NullableString();
  const auto* known = std::ranges::find_if(kProtocolNames, [&](auto name) { return EqualsIgnoreCase(name, protocol); });
  if (item["direction"].String() != "ingress" || known == kProtocolNames.end() || source.empty()) return std::nullopt;

  const auto port = [&](const char* key) {
    return item.json().Has(key) ? item[key].IntOr(0, 0, UINT16_MAX) : item[key].Int();
  };
  const Result<Cidr> range = Cidr::ParseLoosely(source);
  if (!range || port("port_range_min") != port("port_range_max")) return std::nullopt;
  return Rule{static_cast<Protocol>(known - kProtocolNames.begin()), static_cast<int>(port("port_range_min")), *range};
}

Write Edit(PortEdit::Verb verb, const SecurityGroup& group, const std::string& port_id) {
  return PortEdit{verb, PortEdit::List::kGroups, port_id, group.id}.ToWrite();
}

Write Remove(const SecurityGroup& group) {
  if (!group.holders.empty()) return Edit(PortEdit::Verb::kRemove, group, *group.holders.begin());
  return kSecurityGroups.Delete("delete security group " + Printable(group.id), group.id);
}

Write DeleteRule(const SecurityGroup& group, const std::string& id) {
  return kRules.Delete(fmt::format("delete rule {} of security group {}", Printable(id), Printable(group.id)), id);
}

// A new group lets everything out, which would widen a port that does not. Those rules go like any other surplus.
std::optional<Write> FixRules(const SecurityGroup& group, const std::set<Rule>& wanted) {
  std::set<Rule> missing = wanted;
  std::optional<Write> afterwards;
  for (const auto& [id, rule] : group.rules) {
    if (rule && missing.erase(*rule) > 0) continue;
    // A port that stays open, to other sources, is not closed in between.
    const auto same_port = rule ? wanted.lower_bound({rule->protocol, rule->port}) : wanted.end();
    if (same_port == wanted.end() || same_port->protocol != rule->protocol || same_port->port != rule->port)
      return DeleteRule(group, id);
    if (!afterwards) afterwards = DeleteRule(group, id);
  }
  if (missing.empty()) return afterwards;

  Json rules = Json::Array();
  std::set<std::string> ports;
  for (const Rule& rule : missing) {
    ports.insert(fmt::format("{}/{}", NameOf(rule.protocol), rule.port));
    rules.Append(Json::Object({{"security_group_id", group.id},
                               {"direction", "ingress"},
                               {"ethertype", rule.source.family() == IpFamily::kIPv4 ? "IPv4" : "IPv6"},
                               {"protocol", ToLower(NameOf(rule.protocol))},
                               {"port_range_min", rule.port},
                               {"port_range_max", rule.port},
                               {"remote_ip_prefix", rule.source.ToString()}}));
  }
  Write write = kRules.Post(
      fmt::format("open {} in security group {}", Join({ports.begin(), ports.end()}), Printable(group.id)), {});
  write.body = Json::Object({{kRules.item + "s", std::move(rules)}});
  return write;
}

std::optional<Write> FixHolders(const SecurityGroup& group, const std::set<std::string>& wanted) {
  for (const std::string& port : group.holders) {
    if (!wanted.contains(port)) return Edit(PortEdit::Verb::kRemove, group, port);
  }
  for (const std::string& port : wanted) {
    if (!group.holders.contains(port)) return Edit(PortEdit::Verb::kAdd, group, port);
  }
  return std::nullopt;
}

}  // namespace

bool SecurityGroup::Serves(const Mark& balancer) const {
  return mark.identity == balancer.identity ||
         (ClaimKeyOf(mark) == ClaimKeyOf(balancer) && WasOwnedBy(balancer, ClusterOf(mark)));
}

std::optional<SecurityGroup> ParseSecurityGroup(const Fields& item, const std::string& project) {
  const std::optional<Mark> mark = Mark::FromText(item["description"].NullableString());
  const std::optional<Resource> common = mark ? ReadResource(item) : std::nullopt;
  if (!common || common->project != project) return std::nullopt;
  const std::string name = item["name"].String();
  const std::string stem = NameStem(*mark);
  if (!name.starts_with(stem) || !ResourceId::Parse(name.substr(stem.size()))) return std::nullopt;

  SecurityGroup group{common->id.text(), name, name.substr(stem.size()), *mark, common->created};
  for (const Fields& rule : item["security_group_rules"].Items()) group.rules[IdOf(rule["id"])] = ParseRule(rule);
  return group;
}

std::optional<Write> ChangeSecurityGroups(const Resource& balancer, const SecurityGroups& groups,
                                          const std::optional<Opening>& wanted) {
  if (!wanted) return groups.empty() ? std::nullopt : std::optional(Remove(groups.front()));

  // A group does not outlive its balancer, whatever becomes of the claim.
  Mark mark = *balancer.mark;
  SetRetained(mark, false);
  const std::string name = NameStem(mark) + balancer.id.text();
  const Json label = Json::Object({{"name", name}, {"description", mark.ToText()}});
  if (groups.empty()) {
    Write write = kSecurityGroups.Post("create security group " + name, label);
    write.reread = true;
    return write;
  }
  const SecurityGroup& group = groups.front();
  if (group.mark.identity != mark.identity) {
    return kSecurityGroups.Put("change the mark of security group " + Printable(group.id), group.id, label);
  }
  if (auto write = FixRules(group, wanted->rules)) return write;
  if (auto write = FixHolders(group, wanted->ports)) return write;
  return groups.size() > 1 ? std::optional(Remove(groups.back())) : std::nullopt;
}

}  // namespace claimant::openstack
