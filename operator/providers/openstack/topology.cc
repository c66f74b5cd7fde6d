#include "operator/providers/openstack/topology.h"

#include <algorithm>

namespace claimant::openstack {
namespace {

const Collection kNetworks{kNeutron, {"networks"}, "network"};
const Collection kSubnets{kNeutron, {"subnets"}, "subnet"};
const Collection kPorts{kNeutron, {"ports"}, "port"};

Query Only(std::initializer_list<const char*> fields) {
  Query query;
  for (const char* field : fields) query.emplace_back("fields", field);
  return query;
}

template <typename T>
std::string Describe(const T& item) {
  return fmt::format("{} ({})", Quote(item.name), Printable(item.id));
}
std::string Describe(const Subnet& subnet) { return subnet.Describe(); }

template <typename T>
std::string DescribeAll(const std::vector<T>& items) {
  constexpr size_t kMaxNamed = 8;
  std::vector<std::string> texts;
  texts.reserve(items.size());
  for (const T& item : items) texts.push_back(Describe(item));
  std::ranges::sort(texts);
  if (texts.size() > kMaxNamed) {
    texts.resize(kMaxNamed);
    texts.push_back(fmt::format("and {} more", items.size() - kMaxNamed));
  }
  return Join(texts);
}

template <typename T, typename Predicate>
std::vector<T> Where(const std::vector<T>& items, Predicate keep) {
  std::vector<T> kept;
  std::ranges::copy_if(items, std::back_inserter(kept), keep);
  return kept;
}

// An ID goes before a name. `noun` completes "there is no ...".
template <typename T>
Result<T> Resolve(const std::vector<T>& items, const Reference& reference, std::string_view noun) {
  std::vector<T> found = Where(items, [&](const T& item) { return EqualsIgnoreCase(item.id, reference.text); });
  if (found.empty()) found = Where(items, [&](const T& item) { return item.name == reference.text; });
  if (found.size() == 1) return found.front();
  if (found.empty()) {
    return NotFound(fmt::format("{}: the project sees no {} with the name or ID {}. It sees {}.", reference.source,
                                noun, Quote(reference.text), items.empty() ? "none" : DescribeAll(items)));
  }
  return Ambiguous(fmt::format("{}: {} could be any of {}. Give the ID.", reference.source, Quote(reference.text),
                               DescribeAll(found)));
}

void ReadLegs(const Fields& fixed_ips, Router& router) {
  for (const Fields& ip : fixed_ips.Items()) {
    router.legs.push_back({IdOf(ip["subnet_id"]), ip["ip_address"].Parsed(IpAddress::Parse).value_or(IpAddress())});
  }
}

}  // namespace

std::string Subnet::Describe() const { return fmt::format("{} ({}, {})", Quote(name), Printable(id), cidr.ToString()); }

Result<Topology> Topology::Read(Client& client) {
  Topology topology;
  TRY(client.List(kNetworks, Only({"id", "name", "router:external"}), [&](const Fields& item) {
    topology.networks.push_back({IdOf(item["id"]), item["name"].NullableString(), item["router:external"].Bool()});
  }));
  TRY(client.List(kSubnets, Only({"id", "name", "network_id", "cidr"}), [&](const Fields& item) {
    topology.subnets.push_back({IdOf(item["id"]), item["name"].NullableString(), IdOf(item["network_id"]),
                                item["cidr"].Parsed(Cidr::ParseLoosely).value_or(Cidr())});
  }));
  return topology;
}

const Subnet* Topology::SubnetWithId(std::string_view id) const {
  const auto found = std::ranges::find(subnets, id, &Subnet::id);
  return found == subnets.end() ? nullptr : &*found;
}

Result<Network> Topology::FindFloatingNetwork(const Reference& network) const {
  const std::vector<Network> external = Where(networks, [](const Network& each) { return each.external; });
  if (!network.empty()) return Resolve(external, network, "external network");
  if (external.size() == 1) return external.front();
  if (external.empty()) return NotFound("the project sees no external network to take a floating IP from.");
  return Ambiguous("spec.openstack.floatingNetwork: there are several external networks: " + DescribeAll(external) +
                   ". Name one here or on the CloudAccount.");
}

Result<Subnet> Topology::FindSubnet(const Reference& network, const Reference& subnet, IpFamily family) const {
  std::vector<Subnet> candidates = subnets;
  std::string place = "the project";
  if (!network.empty()) {
    const Network chosen = TRY(Resolve(networks, network, "network"));
    std::erase_if(candidates, [&](const Subnet& each) { return each.network_id != chosen.id; });
    place = "network " + Describe(chosen);
  }
  if (!subnet.empty()) return Resolve(candidates, subnet, network.empty() ? "subnet" : "subnet of " + place);

  if (network.empty()) {
    std::erase_if(candidates, [&](const Subnet& each) {
      const auto parent = std::ranges::find(networks, each.network_id, &Network::id);
      return parent != networks.end() && parent->external;
    });
  }
  std::vector<Subnet> fitting = Where(candidates, [&](const Subnet& each) { return each.cidr.family() == family; });
  if (fitting.empty()) fitting = candidates;
  if (fitting.size() == 1) return fitting.front();
  if (fitting.empty()) {
    return NotFound(
        fmt::format("{}: {} has no subnet that these credentials can see. Add one, or name another network.",
                    network.empty() ? "spec.openstack.network" : network.source, place));
  }
  return Ambiguous(
      fmt::format("spec.openstack.subnet: {} has several subnets: {}. Name one.", place, DescribeAll(fitting)));
}

Result<Result<Router>> ReadRouter(Client& client, const Reference& reference, std::string_view known_id) {
  std::vector<Router> routers;
  TRY(client.List(kRouters, Only({"id", "name", "external_gateway_info"}), [&](const Fields& item) {
    Router& router = routers.emplace_back(Router{IdOf(item["id"]), item["name"].NullableString()});
    const Fields gateway = item["external_gateway_info"];
    if (gateway["external_fixed_ips"].present()) ReadLegs(gateway["external_fixed_ips"], router);
  }));
  Result<Router> router = Resolve(routers, reference, "router");
  if (!router && router.error().kind == ErrorKind::kAmbiguous) {
    const auto known = std::ranges::find(routers, known_id, &Router::id);
    if (known != routers.end() && known->name == reference.text) router = *known;
  }
  if (router) {
    Query query = Only({"id", "device_id", "fixed_ips"});
    query.emplace_back("device_id", router->id);
    TRY(client.List(kPorts, query, [&](const Fields& port) {
      if (port["device_id"].String() == router->id) ReadLegs(port["fixed_ips"], *router);
    }));
  }
  return router;
}

Reference ClaimReference(const StringMap& placement, std::string_view field) {
  return {Lookup(placement, field), fmt::format("spec.openstack.{}", field)};
}

}  // namespace claimant::openstack
