#include "operator/providers/openstack/instances.h"

#include <algorithm>

namespace claimant::openstack {
namespace {

constexpr std::string_view kScheme = "openstack://";

template <typename T>
bool Has(const std::vector<T>& items, const T& item) {
  return std::ranges::find(items, item) != items.end();
}

bool IsMachines(const Fields& port) {
  const std::string owner = port["device_owner"].NullableString();
  return !owner.starts_with("network:") && !owner.starts_with("ovn-lb-") && owner != "Octavia" &&
         !port["name"].NullableString().starts_with("ovn-lb-");
}

Machine MachineOf(const Port& port) {
  Machine machine{.attachment_point = port.id};
  for (const FixedIp& ip : port.fixed_ips) machine.addresses.push_back(ip.address);
  return machine;
}

}  // namespace

std::optional<Cidr> RangeOfPair(std::string_view text) {
  if (const Result<IpAddress> host = IpAddress::Parse(text)) return Cidr(*host, host->bits());
  const Result<Cidr> range = Cidr::ParseLoosely(text);
  return range ? std::optional(*range) : std::nullopt;
}

PortSecurity PortSecurity::Parse(const Fields& port) {
  // A cloud without the port-security extension always filters, and need not have address pairs.
  const Fields enabled = port["port_security_enabled"];
  const Fields pairs = port["allowed_address_pairs"];
  PortSecurity security{.enabled = enabled.BoolOr(true)};
  for (const Fields& pair : enabled.BoolOr(false) ? pairs.Items() : pairs.ItemsOrNone()) {
    const std::optional<Cidr> range = RangeOfPair(pair["ip_address"].String());
    const bool own_mac = EqualsIgnoreCase(pair["mac_address"].String(), port["mac_address"].String());
    if (range && own_mac) security.pairs.push_back(*range);
  }
  return security;
}

Query PortSecurity::Selection() {
  return Only({"id", "revision_number", "mac_address", "port_security_enabled", "allowed_address_pairs"});
}

bool PortSecurity::HasPair(const Cidr& range) const { return Has(pairs, range); }

Result<std::vector<Port>> ReadPorts(Client& client, Query filter) {
  for (const Query& fields : {PortSecurity::Selection(), Only({"name", "network_id", "device_id", "device_owner",
                                                               "fixed_ips", "tags", "security_groups"})}) {
    filter.insert(filter.end(), fields.begin(), fields.end());
  }
  std::vector<Port> ports;
  TRY(client.List(kPorts, filter, [&](const Fields& item) {
    Port port{IdOf(item["id"]), IdOf(item["network_id"]), item["device_id"].NullableString(), IsMachines(item)};
    // Of the rest, only a router's are of use.
    const std::string& owner = item["device_owner"].json().Text();
    if (!port.of_machine && (!owner.starts_with("network:") || owner == "network:floatingip")) return;
    port.fixed_ips = ParseFixedIps(item["fixed_ips"]);
    for (const Fields& tag : item["tags"].Items()) port.tags.push_back(tag.String());
    port.security = PortSecurity::Parse(item);
    if (item["security_groups"].present()) port.groups = item["security_groups"].Strings();
    ports.push_back(std::move(port));
  }));
  return ports;
}

Result<HomeNetworks> HomeNetworks::Of(const Defaults& defaults, const Networks& networks,
                                      const Result<Router>& router) {
  std::vector<std::string> named;
  for (const Reference* subnet : {&defaults.member_subnet, &defaults.subnet}) {
    const Reference network = subnet == &defaults.subnet ? defaults.network : Reference();
    if (!subnet->empty()) named.push_back(TRY(networks.FindSubnet(network, *subnet, IpFamily::kIPv4)).network_id);
  }
  if (!defaults.network.empty()) named.push_back(TRY(networks.FindNetwork(defaults.network)).id);

  std::vector<std::string> routed;
  for (const FixedIp& leg : router ? router->legs : std::vector<FixedIp>()) {
    if (const Subnet* subnet = networks.SubnetWithId(leg.subnet_id)) routed.push_back(subnet->network_id);
  }
  if (named.empty()) return HomeNetworks{.own = std::move(routed)};
  routed.insert(routed.end(), named.begin() + 1, named.end());
  return HomeNetworks{{named.front()}, std::move(routed)};
}

Instances::Instances(std::vector<Port> ports, Result<HomeNetworks> home)
    : ports_(std::move(ports)), home_(std::move(home)) {
  std::erase_if(ports_, [](const Port& port) { return !port.of_machine || port.fixed_ips.empty(); });
  std::ranges::sort(ports_, {}, &Port::id);
  for (size_t i = 0; i < ports_.size(); ++i) {
    const Port& port = ports_[i];
    if (!port.device_id.empty()) by_server_.emplace(ToLower(port.device_id), i);
    for (const FixedIp& ip : port.fixed_ips) by_address_.emplace(ip.address, i);
    for (const std::string& tag : port.tags) by_tag_.emplace(tag, i);
  }
}

bool Instances::IsHome(const Port& port) const { return home_->own.empty() || Has(home_->own, port.network_id); }

Instances::Ports Instances::Nearest(const Ports& ports) const {
  Ports own;
  Ports nearby;
  for (const Port* port : ports) {
    if (IsHome(*port)) own.push_back(port);
    if (Has(home_->nearby, port->network_id)) nearby.push_back(port);
  }
  return own.empty() ? nearby : own;
}

Instances::Ports Instances::Holding(const std::vector<IpAddress>& addresses) const {
  Ports ports;
  for (const IpAddress& address : addresses) {
    for (auto [it, end] = by_address_.equal_range(address); it != end; ++it) {
      if (const Port* port = &ports_[it->second]; !Has(ports, port)) ports.push_back(port);
    }
  }
  return ports;
}

Result<Machine> Instances::Locate(const NodeHints& node) const {
  if (!home_) return home_.error();
  Ports found = Holding(node.addresses);
  if (node.provider_id.starts_with(kScheme)) {
    // "openstack:///ID" or "openstack://REGION/ID"
    const std::string server = ToLower(node.provider_id.substr(node.provider_id.rfind('/') + 1));
    Ports servers;
    for (auto [it, end] = by_server_.equal_range(server); it != end; ++it) servers.push_back(&ports_[it->second]);
    servers = Nearest(servers);
    if (servers.empty()) {
      return NotFound(fmt::format(
          "server {} has no port of this project in the account's network. Check CloudAccount.spec.openstack.network.",
          Quote(server)));
    }
    std::erase_if(found, [&](const Port* port) { return !Has(servers, port); });
    if (found.empty()) found = servers;
    if (found.size() == 1 || Has(Holding(node.addresses), found.front())) return MachineOf(*found.front());
  } else {
    found = Nearest(found);
    if (found.empty() && node.addresses.empty()) return NotFound("it has no InternalIP yet. Check its kubelet.");
    if (found.empty()) {
      return NotFound(
          fmt::format("no port of this project in the account's network has the address {}. Check "
                      "CloudAccount.spec.openstack.network.",
                      Join(TextsOf(node.addresses), " or ")));
    }
    // Among the ports of one server, the node's first address decides.
    const Port& first = *found.front();
    const auto same_server = [&](const Port* port) {
      return !first.device_id.empty() && port->device_id == first.device_id;
    };
    if (std::all_of(found.begin() + 1, found.end(), same_server)) return MachineOf(first);
  }
  std::vector<std::string> ids;
  ids.reserve(found.size());
  for (const Port* port : found) ids.push_back(Printable(port->id));
  return Ambiguous(
      fmt::format("it could be at port {}. Set CloudAccount.spec.openstack.network, or give the node "
                  "the InternalIP of one of them.",
                  Join(ids, " or ")));
}

Result<std::vector<Machine>> Instances::Select(const StringMap& tags) const {
  if (!home_) return home_.error();
  std::vector<std::string> wanted;
  for (const auto& [key, value] : tags) wanted.push_back(value.empty() ? key : fmt::format("{}={}", key, value));

  std::vector<Machine> machines;
  const auto consider = [&](const Port& port) {
    const auto tagged = [&](const std::string& tag) { return Has(port.tags, tag); };
    if (IsHome(port) && std::ranges::all_of(wanted, tagged)) machines.push_back(MachineOf(port));
  };
  if (wanted.empty()) {
    std::ranges::for_each(ports_, consider);
  } else {
    for (auto [it, end] = by_tag_.equal_range(wanted.front()); it != end; ++it) consider(ports_[it->second]);
  }
  return machines;
}

const Port* Instances::WithId(const std::string& id) const {
  const auto found = std::ranges::lower_bound(ports_, id, {}, &Port::id);
  return found != ports_.end() && found->id == id ? &*found : nullptr;
}

const Port* Instances::Near(const IpAddress& address) const {
  const Ports ports = home_ ? Nearest(Holding({address})) : Ports();
  return ports.size() == 1 ? ports.front() : nullptr;
}

std::vector<const Port*> Instances::OfSameServer(const Port& port) const {
  Ports ports{&port};
  for (auto [it, end] = by_server_.equal_range(ToLower(port.device_id)); it != end; ++it) {
    if (&ports_[it->second] != &port) ports.push_back(&ports_[it->second]);
  }
  return ports;
}

const Port* Instances::At(const std::string& network_id, const IpAddress& address) const {
  for (auto [it, end] = by_address_.equal_range(address); it != end; ++it) {
    if (ports_[it->second].network_id == network_id) return &ports_[it->second];
  }
  return nullptr;
}

}  // namespace claimant::openstack
