#include "operator/providers/openstack/ingress.h"

#include <algorithm>

namespace claimant::openstack {
namespace {

constexpr size_t kMaxCommands = 3;

bool Reaches(const GroupRule& rule, const TargetPort& target) {
  if (!rule.ingress || rule.protocol.empty()) return rule.ingress;
  return EqualsIgnoreCase(rule.protocol, NameOf(target.protocol)) && rule.first_port <= target.number &&
         target.number <= rule.last_port;
}

// A rule for every TCP port carries most of what pods send, so it counts as some of "all traffic".
bool ReachesAllOfTcp(const GroupRule& rule) {
  return Reaches(rule, {Protocol::kTcp, 1}) && Reaches(rule, {Protocol::kTcp, UINT16_MAX});
}

// A rule that is added to one of Claimant's groups is removed as drift, so the user's must go into another.
const SecurityGroup* FirstForeignGroup(const Firewall& firewall, const std::string& port_id) {
  const SecurityGroup* first = nullptr;
  for (const std::string& id : firewall.ports->GroupsOf(port_id)) {
    const auto group = firewall.groups.find(id);
    if (group == firewall.groups.end() || group->second->use != SecurityGroup::Use::kForeign) continue;
    // The default group is on other machines too, so any other is the narrower choice.
    if (first == nullptr || first->name == "default") first = group->second.get();
  }
  return first;
}

std::string CommandFor(const Rule& rule, std::string_view group) {
  const std::string target =
      rule.to ? fmt::format("{} --dst-port {}", ToLower(NameOf(rule.to->protocol)), rule.to->number) : "any";
  return fmt::format("openstack security group rule create --ingress --ethertype {} --protocol {} --remote-ip {} {}",
                     NameOf(rule.source.family()), target, rule.source.ToString(), Printable(group));
}

}  // namespace

std::vector<Cidr> InsideRanges(const Networks& networks) {
  std::vector<Cidr> ranges(PrivateRanges().begin(), PrivateRanges().end());
  for (const Subnet& subnet : networks.subnets) {
    if (!networks.IsExternal(subnet)) ranges.push_back(subnet.cidr);
  }
  return ranges;
}

bool Covers(std::span<const Cidr> ranges, const Cidr& range) {
  std::vector<Cidr> parts;
  for (const Cidr& each : ranges) {
    if (each.Contains(range)) return true;
    if (range.Contains(each)) parts.push_back(each);
  }
  // Ranges nest or are apart, so the outermost parts cover the whole exactly if their sizes add up to its size.
  std::ranges::sort(parts);
  std::vector<size_t> with_length(range.first().bits() + 1);
  const Cidr* outer = nullptr;
  for (const Cidr& part : parts) {
    if (outer != nullptr && outer->Contains(part)) continue;
    outer = &part;
    ++with_length[part.length()];
  }
  for (int length = range.first().bits(); length > range.length(); --length) {
    with_length[length - 1] += with_length[length] / 2;
  }
  return with_length[range.length()] > 0;
}

Ingress IngressOf(const Firewall& firewall, const std::string& port_id, const Rule& rule, Among among) {
  Ingress ingress{.unseen = !firewall.visible || firewall.ports->AddressesOf(port_id).empty()};
  std::vector<Cidr> wholly;
  for (const std::string& id : firewall.ports->GroupsOf(port_id)) {
    const auto group = firewall.groups.find(id);
    ingress.unseen |= group == firewall.groups.end();
    if (group == firewall.groups.end()) continue;
    if (among == Among::kForeignGroups && group->second->use != SecurityGroup::Use::kForeign) continue;
    for (const auto& each : group->second->rules) {
      if (each->family != rule.source.family() || !(rule.to ? Reaches(*each, *rule.to) : ReachesAllOfTcp(*each)))
        continue;
      ingress.by_group |= !each->source;
      if (!each->source || !each->source->Overlaps(rule.source)) continue;
      ingress.some.push_back(each->source->Contains(rule.source) ? rule.source : *each->source);
      if (rule.to || each->protocol.empty()) wholly.push_back(*each->source);
    }
  }
  ingress.all = Covers(wholly, rule.source);
  return ingress;
}

std::optional<std::string> FindExposure(const Firewall& firewall, const std::string& port_id, const TargetPort& target,
                                        std::span<const Cidr> allowed, const std::string& own) {
  for (const std::string& id : firewall.ports->GroupsOf(port_id)) {
    const auto found = firewall.groups.find(id);
    if (found == firewall.groups.end()) continue;
    const SecurityGroup& group = *found->second;
    if (group.use == SecurityGroup::Use::kOneBalancer && group.label->mark.identity == own) continue;
    for (const auto& rule : group.rules) {
      if (!rule->source || rule->family != allowed.front().family() || !Reaches(*rule, target)) continue;
      if ((rule->label && rule->label->mark.identity == own) || Covers(allowed, *rule->source)) continue;
      const std::string cause = fmt::format("rule {} of security group {} admits {} to {}", Printable(rule->id),
                                            group.Describe(), rule->source->ToString(), target.ToString());
      if (group.use == SecurityGroup::Use::kForeign) {
        return fmt::format("{}. Narrow that rule, or run `openstack security group rule delete {}`.", cause,
                           Printable(rule->id));
      }
      const Label& label = rule->label ? *rule->label : *group.label;
      return fmt::format(
          "{}, for the claim {}. Give the two different target ports or, if that claim has gone, delete the load "
          "balancer that it retained.",
          cause, Quote(ReadableClaimOf(label.mark)));
    }
  }
  return std::nullopt;
}

std::string DescribeGaps(const Firewall& firewall, std::span<const Gap> gaps, std::string_view setting) {
  std::vector<std::string> commands;
  for (const Gap& gap : gaps) {
    const SecurityGroup* group = FirstForeignGroup(firewall, gap.port_id);
    if (group == nullptr) continue;
    const std::string command = CommandFor(gap.rule, group->id);
    if (commands.size() < kMaxCommands && std::ranges::count(commands, command) == 0) commands.push_back(command);
  }
  const Gap& first = gaps.front();
  const SecurityGroup* group = FirstForeignGroup(firewall, first.port_id);
  const std::string cause =
      group != nullptr ? fmt::format("Security group {} of {} has no rule for {}.", group->Describe(),
                                     first.address.ToString(), first.rule.ToString())
                       : fmt::format("Port {} of {} has no security group that admits {}.", Printable(first.port_id),
                                     first.address.ToString(), first.rule.ToString());
  if (commands.empty())
    return fmt::format("{} Give it one, or set {} to true to let Claimant open it.", cause, setting);
  return fmt::format("{} Set {} to true to let Claimant open it, or run `{}`.", cause, setting, Join(commands, " && "));
}

}  // namespace claimant::openstack
