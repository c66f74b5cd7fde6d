#include "operator/providers/azure/frontend.h"

#include <algorithm>

#include "operator/providers/azure/documents.h"
#include "operator/providers/azure/options.h"

namespace claimant::azure {
namespace {

Result<const Subnet*> SubnetFor(const Topology& topology, const DesiredLoadBalancer& desired) {
  const Network& network = *topology.network;
  const bool own = !OptionsOf(desired).subnet.empty();
  const std::string& wanted = own ? OptionsOf(desired).subnet : topology.placement.subnet;
  const Result<ArmId> wanted_id = ArmId::Parse(wanted);
  std::vector<std::string> names;
  for (const Subnet& subnet : network.subnets) {
    if (EqualsIgnoreCase(subnet.id.name(), wanted) || (wanted_id && *wanted_id == subnet.id)) return &subnet;
    names.push_back(ToLower(subnet.id.name()));
  }
  if (wanted.empty() && names.size() == 1) return &network.subnets.front();
  if (wanted.empty() && !names.empty()) {
    return Ambiguous(fmt::format("spec.azure.subnet: {} has the subnets {}. Name one here or on the CloudAccount.",
                                 network.Describe(), Printable(Join(names))));
  }
  return NotFound(fmt::format("{}: {} has no subnet {}. It has: {}.",
                              own ? "spec.azure.subnet" : "CloudAccount.spec.azure.subnet, or subnetName in azure.json",
                              network.Describe(), Quote(wanted), names.empty() ? "none" : Printable(Join(names))));
}

Status CheckPrivateAddress(const IpAddress& address, const Subnet& subnet, const Network& network) {
  const Subnet* home = network.SubnetOf(address);
  if (home != &subnet) {
    const std::string elsewhere =
        home == nullptr ? "" : fmt::format(", or make the balancer in subnet {}", Quote(ToLower(home->id.name())));
    return Invalid(
        fmt::format("spec.internalAddress: {} is not in the balancer's subnet {}. Choose an address of that subnet{}.",
                    address.ToString(), Quote(ToLower(subnet.id.name())), elsewhere));
  }
  if (std::ranges::none_of(subnet.ranges, [&](const Cidr& range) { return IsReserved(address, range); })) return {};
  return Invalid(
      fmt::format("spec.internalAddress: Azure reserves {}, with the first four addresses of a subnet and the last. "
                  "Choose another.",
                  address.ToString()));
}

Result<std::optional<Frontend>> PrivateFrontendFor(const Topology& topology, const DesiredLoadBalancer& desired,
                                                   const Json& current) {
  const Network& network = *topology.network;
  const std::string& present = current["subnet"]["id"].Text();
  const auto is_present = [&](const Subnet& each) { return EqualsIgnoreCase(each.id.ToString(), present); };
  // Following the account to another subnet would change the address.
  const bool stays = !present.empty() && OptionsOf(desired).subnet.empty();
  if (stays && !desired.internal_address) return std::optional<Frontend>();
  const auto found = std::ranges::find_if(network.subnets, is_present);
  const Subnet* subnet = stays && found != network.subnets.end() ? &*found : TRY(SubnetFor(topology, desired));
  if (!present.empty() && !is_present(*subnet)) {
    return Error{ErrorKind::kConflict,
                 "spec.azure.subnet: the claim's existing balancer is in another subnet, and would lose its address "
                 "in this one. Use that subnet, or give the claim another name."};
  }
  const IpFamily family = desired.families.front();
  if (std::ranges::count(subnet->ranges, family, &Cidr::family) == 0) {
    return Invalid(
        fmt::format("spec.families: subnet {} has no {} range. Add one, or name another in spec.azure.subnet.",
                    Quote(ToLower(subnet->id.name())), NameOf(family)));
  }
  if (desired.internal_address && desired.internal_address->family() != family) {
    return Invalid(fmt::format(
        "spec.internalAddress: is not an {} address, as the balancer's must be. Choose one that is.", NameOf(family)));
  }
  if (desired.internal_address) TRY(CheckPrivateAddress(*desired.internal_address, *subnet, network));
  return std::optional(Frontend{subnet->id, desired.internal_address});
}

Status CheckPublic(const DesiredLoadBalancer& desired) {
  const BalancerOptions& options = OptionsOf(desired);
  if (!options.subnet.empty() || desired.internal_address) {
    return Invalid(fmt::format("spec.{}: an External balancer has no address in a subnet. Remove this field.",
                               options.subnet.empty() ? "internalAddress" : "azure.subnet"));
  }
  if (!options.high_availability_ports) return {};
  return Invalid("spec.azure.options.highAvailabilityPorts: only an Internal balancer has them. Remove this field.");
}

}  // namespace

Result<std::optional<Frontend>> FrontendFor(const Topology& topology, const DesiredLoadBalancer& desired,
                                            const Json& current) {
  if (!desired.internal) TRY(CheckPublic(desired));
  const IpFamily family = desired.families.front();
  const Result<IpAddress> address = IpAddress::Parse(current["privateIPAddress"].Text());
  const bool other_scope = !current[desired.internal ? "publicIPAddress" : "subnet"].IsNull();
  if (other_scope || (address && address->family() != family)) {
    return Error{ErrorKind::kConflict,
                 fmt::format("spec.{}: the claim's existing balancer has the other {}, which Azure cannot change. Use "
                             "that, or give the claim another name.",
                             other_scope ? "scope" : "families", other_scope ? "scope" : "IP family")};
  }
  if (desired.internal) return PrivateFrontendFor(topology, desired, current);
  if (desired.floating_ips.empty()) return std::optional<Frontend>();
  const Result<ArmId> ip = ArmId::Parse(desired.floating_ips.front().text());
  if (!ip || !ip->Is({kPublicIps}) || desired.floating_ips.size() > 1) {
    return Invalid("spec.floatingIPClaimNames: a balancer on Azure takes exactly one public IP.");
  }
  return std::optional(Frontend{*ip});
}

}  // namespace claimant::azure
