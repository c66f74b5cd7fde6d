#include "operator/providers/azure/policy.h"

#include <algorithm>

namespace claimant::azure {
namespace {

// Where the platform's probes come from, over IPv4.
constexpr std::string_view kProbeRange = "168.63.129.16/32";
constexpr int64_t kFirstDefaultPriority = 65000;
constexpr int64_t kHighestPort = 65535;

// How much of a flow a rule matches.
enum class Share { kNone, kSome, kAll };

Share ShareOf(bool all, bool some = false) { return all ? Share::kAll : some ? Share::kSome : Share::kNone; }

// They cannot be changed or removed, so they need not be read.
const std::vector<SecurityRule>& DefaultRules() {
  const auto rule = [](const char* name, int64_t priority, const char* source, const char* destination) {
    return SecurityRule{.name = name,
                        .traffic = {.inbound = std::string_view(name).ends_with("InBound"),
                                    .allowed = std::string_view(name).starts_with("Allow"),
                                    .protocol = "*",
                                    .sources = {source},
                                    .destinations = {destination},
                                    .ports = {"*"}},
                        .priority = priority};
  };
  static const std::vector rules{
      rule("AllowVnetInBound", 65000, kVirtualNetwork, kVirtualNetwork),
      rule("AllowAzureLoadBalancerInBound", 65001, kProbes, "*"), rule("DenyAllInBound", 65500, "*", "*"),
      rule("AllowVnetOutBound", 65000, kVirtualNetwork, kVirtualNetwork), rule("DenyAllOutBound", 65500, "*", "*")};
  return rules;
}

template <typename Measure>
Share LargestShare(const std::set<std::string>& values, Measure measure) {
  Share largest = Share::kNone;
  for (const std::string& value : values) largest = std::max(largest, value == "*" ? Share::kAll : measure(value));
  return largest;
}

Share PortShare(const std::set<std::string>& ranges, std::optional<int64_t> port) {
  return LargestShare(ranges, [&](const std::string& range) {
    const size_t dash = range.find('-');
    const int64_t first = ParseInt(range.substr(0, dash)).value_or(0);
    const int64_t last = dash == std::string::npos ? first : ParseInt(range.substr(dash + 1)).value_or(0);
    return ShareOf(first <= port.value_or(1) && port.value_or(kHighestPort) <= last, !port);
  });
}

// The tag VirtualNetwork also holds the destinations of the subnet's routes, and so the pods' ranges.
Share DestinationShare(const Traffic& traffic, const Flow& flow) {
  const bool one_address = flow.destination.length() == flow.destination.first().bits();
  if (one_address && traffic.destinations.contains(flow.destination.first().ToString())) return Share::kAll;
  return LargestShare(traffic.destinations, [&](const std::string& destination) {
    if (const std::optional<Cidr> range = RangeIn(destination)) {
      return ShareOf(range->Contains(flow.destination), range->Overlaps(flow.destination));
    }
    if (destination != kApplicationGroup)
      return ShareOf(destination == (flow.to_network ? kVirtualNetwork : kInternet));
    if (flow.interface == nullptr) return ShareOf(false, one_address && !flow.to_frontend);
    return ShareOf(std::ranges::find_first_of(traffic.destination_groups, flow.interface->application_groups) !=
                   traffic.destination_groups.end());
  });
}

Share ShareApartFromSource(const Traffic& traffic, const Flow& flow) {
  if (traffic.inbound != flow.inbound) return Share::kNone;
  const Share share =
      std::min({ShareOf(traffic.protocol == "*" || traffic.protocol == flow.protocol, flow.protocol == "*"),
                PortShare(traffic.ports, flow.port), PortShare(traffic.source_ports, std::nullopt)});
  return share == Share::kNone ? share : std::min(share, DestinationShare(traffic, flow));
}

// Of a flow whose source is a service tag, in a rule's range.
Share ShareInRange(const Cidr& range, const Flow& flow, const Network& network) {
  if (range.family() != flow.destination.family()) return Share::kNone;
  if (range.length() == 0) return Share::kAll;
  const Cidr probes = *Cidr::Parse(kProbeRange);
  if (flow.source == kProbes) return ShareOf(range.Contains(probes));
  if (flow.source != kVirtualNetwork) return ShareOf(false, !IsLocal(range, network) && range != probes);
  const auto held = [&](const Cidr& own) { return own.family() != range.family() || range.Contains(own); };
  return ShareOf(std::ranges::all_of(network.ranges, held), IsLocal(range, network));
}

// Any other tag, such as AzureFrontDoor.Backend, is an unknown part of the internet, and an application security
// group is one of the virtual network.
Share SourceShare(const Traffic& traffic, const Flow& flow, const Network& network) {
  const std::optional<Cidr> clients = RangeIn(flow.source);
  const bool local =
      clients ? IsLocal(*clients, network) || *clients == flow.destination : flow.source == kVirtualNetwork;
  return LargestShare(traffic.sources, [&](const std::string& source) {
    if (const std::optional<Cidr> range = RangeIn(source)) {
      return clients ? ShareOf(range->Contains(*clients), range->Overlaps(*clients))
                     : ShareInRange(*range, flow, network);
    }
    if (source == kProbes || flow.source == kProbes) return ShareOf(source == flow.source);
    if (source == kVirtualNetwork) return ShareOf(local);
    if (source == kInternet) return ShareOf(!local);
    return ShareOf(source == flow.source, local == (source == kApplicationGroup));
  });
}

}  // namespace

Policy::Policy(const SecurityGroup& group, const Network& network) : group_(&group), network_(&network) {
  for (const SecurityRule& rule : group.rules) rules_.push_back(&rule);
  for (const SecurityRule& rule : DefaultRules()) rules_.push_back(&rule);
  std::ranges::sort(rules_, {}, &SecurityRule::priority);
}

Policy Policy::Without(const std::vector<const SecurityRule*>& rules) const {
  Policy rest = *this;
  for (const SecurityRule* rule : rules) std::erase(rest.rules_, rule);
  return rest;
}

Verdict Policy::Judge(const Flow& flow) const {
  const SecurityRule* partial = nullptr;
  for (const SecurityRule* rule : rules_) {
    Share share = ShareApartFromSource(rule->traffic, flow);
    if (share != Share::kNone) share = std::min(share, SourceShare(rule->traffic, flow, *network_));
    if (share == Share::kAll) return rule->traffic.allowed ? Verdict() : Verdict{rule, partial};
    if (share == Share::kSome && rule->traffic.allowed && partial == nullptr) partial = rule;
  }
  return {};
}

std::vector<const SecurityRule*> Policy::Openings(const Flow& flow) const {
  std::vector<const SecurityRule*> openings;
  std::ranges::copy_if(rules_, std::back_inserter(openings), [&](const SecurityRule* rule) {
    return rule->traffic.allowed && ShareApartFromSource(rule->traffic, flow) != Share::kNone;
  });
  return openings;
}

bool IsDefault(const SecurityRule& rule) { return rule.priority >= kFirstDefaultPriority; }

std::optional<Cidr> RangeIn(const std::string& text) {
  if (const Result<IpAddress> address = IpAddress::Parse(text)) return Cidr(*address, address->bits());
  const Result<Cidr> range = Cidr::ParseLoosely(text);
  return range ? std::optional(*range) : std::nullopt;
}

bool IsLocal(const Cidr& range, const Network& network) {
  const auto covers = [&](const Cidr& block) { return block.Contains(range); };
  return std::ranges::any_of(network.ranges, covers) || std::ranges::any_of(PrivateRanges(), covers);
}

bool IsProbeSource(const std::string& source) {
  return source == kProbes || RangeIn(source) == *Cidr::Parse(kProbeRange);
}

}  // namespace claimant::azure
