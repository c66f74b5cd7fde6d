#include "operator/providers/hetzner/placement.h"

#include <algorithm>

#include "operator/providers/hetzner/options.h"

namespace claimant::hetzner {
namespace {

constexpr const char* kDefaultType = "lb11";

bool Serves(const Subnet& subnet, const std::string& zone) { return !subnet.vswitch && subnet.zone == zone; }

Result<PrimaryIp> FreePrimaryIp(const Project& project, const DesiredLoadBalancer& desired, IpFamily family) {
  const std::string& name = OptionsOf(desired).PrimaryIp(family);
  Result<PrimaryIp> ip = Pick(project.primary_ips, name, "Primary IP");
  std::string fault;
  if (desired.internal) {
    fault = "needs the public interface when the balancer is created. Remove it, or make the balancer external.";
  } else if (!ip) {
    fault = fmt::format("{} is not exactly one Primary IP of the project. Compare it with: hcloud primary-ip list",
                        Quote(name));
  } else if (ip->range.family() != family) {
    fault = fmt::format("Primary IP {} is of the other family. Name another.", Quote(name));
  } else if (ip->on_server || ip->blocked) {
    fault = fmt::format("Primary IP {} is {}. Name a free one.", Quote(name),
                        ip->blocked ? "blocked" : "assigned to a server");
  } else {
    return ip;
  }
  project.relist();
  return Invalid(fault).In(OptionField(PrimaryIpOption(family)));
}

// Within the claim's zone, the account's location or that of the servers is preferred.
Result<Location> LocationInZone(const Project& project, const std::string& zone) {
  if (Result<Location> usual = project.LocationFor(""); usual && usual->zone == zone) return usual;
  std::set<std::string> zones;
  for (const Location& location : project.catalogue.locations) {
    if (location.zone == zone) return location;
    zones.insert(location.zone);
  }
  return NotFound(fmt::format("spec.hetzner.networkZone: there is no zone {}. Choose one of {}.", Quote(zone),
                              Printable(Join({zones.begin(), zones.end()}))));
}

Status CheckPrivateAddress(const Project& project, const DesiredLoadBalancer& desired, const Location& location) {
  if (!project.network) return {};
  const Network& network = *project.network;
  const auto any_subnet = [&](auto fits) {
    return std::ranges::any_of(network.subnets,
                               [&](const Subnet& each) { return Serves(each, location.zone) && fits(each.range); });
  };
  const std::optional<Cidr>& subnet = OptionsOf(desired).private_subnet;
  if (subnet && !any_subnet([&](const Cidr& range) { return range == *subnet; })) {
    return Invalid(fmt::format("{}: network {} has no cloud subnet {} in zone {}. Add it, or name another.",
                               OptionField("privateSubnet"), Quote(network.name), subnet->ToString(),
                               Quote(location.zone)));
  }
  const std::optional<IpAddress>& address = desired.internal_address;
  // The first address of a subnet names it, and the next may be the network's gateway.
  const auto holds = [&](const Cidr& range) {
    return range.Contains(*address) && *address != range.first() && *address != network.range.first().Plus(1);
  };
  if (!address || any_subnet(holds)) return {};
  return Invalid(fmt::format(
      "spec.internalAddress: {} is no host address of a cloud subnet of network {} in zone {}. Choose one that is.",
      address->ToString(), Quote(network.name), Quote(location.zone)));
}

}  // namespace

Result<BalancerType> WantedType(const Project& project, const DesiredLoadBalancer& desired,
                                const BalancerType* present) {
  const std::string& asked = OptionsOf(desired).type;
  // A type that has left the catalogue goes on serving the balancers that have it.
  if (present != nullptr && (asked.empty() || asked == present->name)) return *present;
  const std::string& wanted = asked.empty() ? project.account.balancer_type : asked;
  Result<BalancerType> type =
      Pick(project.catalogue.balancer_types, wanted.empty() ? kDefaultType : wanted, "load balancer type");
  if (type) return type;
  return type.error().In(asked.empty() ? "CloudAccount.spec.hetzner.loadBalancerType"
                                       : "spec.hetzner.loadBalancerType");
}

Result<Json> PlaceNewBalancer(const Project& project, const DesiredLoadBalancer& desired) {
  const BalancerOptions& options = OptionsOf(desired);
  Json body = Json::Object();
  std::optional<Location> location;
  if (!options.location.empty()) location = TRY(project.LocationFor(options.location));
  const bool by_zone = !location && !options.network_zone.empty();
  for (const IpFamily family : kFamilies) {
    if (options.PrimaryIp(family).empty()) continue;
    const PrimaryIp ip = TRY(FreePrimaryIp(project, desired, family));
    if (location ? location->id != ip.location.id : by_zone && ip.location.zone != options.network_zone) {
      return Invalid(fmt::format("{}: Primary IP {} is in {}. Place the balancer there, or name another.",
                                 OptionField(PrimaryIpOption(family)), Quote(ip.name), Quote(ip.location.name)));
    }
    location = ip.location;
    body.At("public_net").Set(WordFor(family), ip.id);
  }
  if (!location) location = TRY(by_zone ? LocationInZone(project, options.network_zone) : project.LocationFor(""));
  body.Set("location", location->name);
  if (!project.network) return body;

  const Network& network = *project.network;
  if (std::ranges::none_of(network.subnets, [&](const Subnet& each) { return Serves(each, location->zone); })) {
    return Invalid(fmt::format(
        "spec.hetzner.{}: {} is in zone {}, where network {} has no subnet. Choose a location in the network's zone.",
        by_zone ? "networkZone" : "location", Quote(location->name), Quote(location->zone), Quote(network.name)));
  }
  TRY(CheckPrivateAddress(project, desired, *location));
  // A create cannot choose the address, so a balancer that needs to is attached afterwards.
  if (!desired.internal_address && !options.private_subnet) body.Set("network", network.id);
  return body;
}

Status CheckPlacement(const Project& project, const Resource& balancer, const DesiredLoadBalancer& desired) {
  const BalancerOptions& options = OptionsOf(desired);
  const Detail& detail = DetailOf(balancer);
  TRY(project.CheckLocation(balancer, options.location));
  if (options.location.empty() && !options.network_zone.empty() && options.network_zone != detail.location.zone) {
    return Invalid(
        fmt::format("spec.hetzner.networkZone: {} is in zone {}, and cannot move. Use that zone, or another name.",
                    balancer.Describe(), Quote(detail.location.zone)));
  }
  for (const auto& [family, own] : detail.public_addresses) {
    const std::string& asked = options.PrimaryIp(family);
    if (asked.empty() || own.IsPrimaryIp(asked)) continue;
    project.relist();
    return Invalid(
        fmt::format("{}: the balancer has the address {}, and takes a Primary IP only when it is created. Undo this "
                    "change, or delete the Service or claim and make it again.",
                    OptionField(PrimaryIpOption(family)), own.address.ToString()));
  }
  TRY(CheckNetwork(project, balancer));
  TRY(CheckPrivateAddress(project, desired, detail.location));
  // A subnet may come from the account's defaults, and must not change an address that nobody asked to change.
  if (desired.internal_address || !MustMoveInNetwork(balancer, desired)) return {};
  return Invalid(
      fmt::format("{}: the balancer has the address {}, outside this subnet. To move it, also give its new address, in "
                  "spec.internalAddress or the annotation private-ipv4.",
                  OptionField("privateSubnet"), balancer.as<LoadBalancer>().internal_addresses.front().ToString()));
}

Status CheckNetwork(const Project& project, const Resource& balancer) {
  const int64_t actual = DetailOf(balancer).network;
  if (actual == 0 || !project.network || actual == project.network->id) return {};
  return Error{ErrorKind::kConflict, fmt::format("{} is in the network with ID {}, not in {}. Detach it from there.",
                                                 balancer.Describe(), actual, Quote(project.network->name))};
}

bool MustMoveInNetwork(const Resource& balancer, const DesiredLoadBalancer& desired) {
  const std::optional<Cidr>& subnet = OptionsOf(desired).private_subnet;
  return std::ranges::any_of(balancer.as<LoadBalancer>().internal_addresses, [&](const IpAddress& present) {
    return desired.internal_address.value_or(present) != present || (subnet && !subnet->Contains(present));
  });
}

std::optional<Request> NextNetworkChange(const Project& project, const Resource& balancer,
                                         const DesiredLoadBalancer& desired) {
  if (!project.network) return std::nullopt;
  const Network& network = *project.network;
  Json body = Json::Object({{"network", network.id}});
  if (MustMoveInNetwork(balancer, desired)) {
    Request request = Removal(balancer, "detach_from_network", std::move(body),
                              "detach from network " + Quote(network.name) + ", to join it at another address");
    request.vacant_address = desired.internal_address;
    return request;
  }
  if (DetailOf(balancer).network != 0) return std::nullopt;
  if (desired.internal_address) body.Set("ip", desired.internal_address->ToString());
  if (const std::optional<Cidr>& subnet = OptionsOf(desired).private_subnet) body.Set("ip_range", subnet->ToString());
  return Change(balancer, "attach_to_network", std::move(body), "attach to network " + Quote(network.name));
}

}  // namespace claimant::hetzner
