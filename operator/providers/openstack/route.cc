#include "operator/providers/openstack/route.h"

#include <algorithm>

#include "operator/cloud/route_record.h"

namespace claimant::openstack {
namespace {

using cloud::RouteChange;

// Leaves room in a name of 255 characters for a router, and a destination and two next hops in IPv6.
constexpr size_t kMaxLabelLength = 63;
// Neutron's max_routes, unless the cloud has changed it.
constexpr size_t kUsualMaxRoutes = 30;

// The Resource::detail of a record.
struct Record {
  std::string router_id;
  // Words of the name that a later release may have added.
  std::string unknown_words;
  size_t routes_in_router = 0;
};

std::string RecordName(const std::string& label, const Record& record, const Cidr& destination,
                       const std::vector<IpAddress>& hops) {
  std::string name = fmt::format("{} router={} to={}", label, record.router_id, destination.ToString());
  for (const IpAddress& hop : hops) name += " via=" + hop.ToString();
  return name + record.unknown_words;
}

// Nothing for an address group that is not a record.
std::optional<Resource> ParseRecord(const Fields& item) {
  std::optional<Resource> resource = ReadResource(item);
  const std::optional<Mark> mark = Mark::FromText(item["description"].NullableString());
  const std::vector<std::string> words = Split(item["name"].NullableString(), ' ');
  if (!resource || words.size() < 3 || !words[1].starts_with("router=") || !words[2].starts_with("to=")) {
    return std::nullopt;
  }
  const auto value = [](const std::string& word) { return word.substr(word.find('=') + 1); };
  const Result<Cidr> destination = Cidr::Parse(value(words[2]));
  if (!destination) return std::nullopt;

  Route route{.destination = *destination};
  Record record{.router_id = value(words[1])};
  for (size_t i = 3; i < words.size(); ++i) {
    const Result<IpAddress> hop = IpAddress::Parse(value(words[i]));
    if (hop && words[i].starts_with("via=")) {
      route.recorded.push_back(*hop);
    } else {
      record.unknown_words += " " + words[i];
    }
  }
  resource->name = words[0];
  resource->mark = mark;
  resource->body = std::move(route);
  resource->detail = std::move(record);
  return resource;
}

bool IsFor(const std::string& router_id, const std::optional<Resource>& record) {
  return record && std::any_cast<const Record&>(record->detail).router_id == router_id;
}

// The records come first in the result. A router that is gone has no routes, which lets their records go too.
Result<std::vector<Resource>> JoinWithRouter(Client& client, const std::string& router_id,
                                             std::vector<Resource> records) {
  std::vector<cloud::RouteEntry> entries;
  TRY(client.Find(kRouters, router_id, [&](const Fields& router) {
    for (const Fields& route : router["routes"].Items()) {
      entries.push_back({route["destination"].Parsed(Cidr::ParseLoosely).value_or(Cidr()),
                         route["nexthop"].Parsed(IpAddress::Parse).value_or(IpAddress())});
    }
  }));
  for (Resource& record : records) std::any_cast<Record&>(record.detail).routes_in_router = entries.size();
  return cloud::JoinRoutes(std::move(records), entries);
}

Status CheckRoute(const DesiredRoute& route, const Router& router, const Topology& topology) {
  const std::string hop = route.next_hop.ToString();
  if (route.destination.family() != route.next_hop.family()) {
    return Invalid(fmt::format("spec.nextHop: {} is not of the IP family of {}.", hop, route.destination.ToString()));
  }
  bool reachable = false;
  std::vector<std::string> subnets;
  for (const Router::Leg& leg : router.legs) {
    if (leg.address == route.next_hop) {
      return Invalid(fmt::format("spec.nextHop: {} is the router's own address. Name the machine that forwards.", hop));
    }
    const Subnet* subnet = topology.SubnetWithId(leg.subnet_id);
    if (subnet == nullptr) {
      // Its size is hidden from us, so Neutron judges whatever is near the router's address in it.
      reachable |= Cidr(leg.address, leg.address.family() == IpFamily::kIPv4 ? 16 : 48).Contains(route.next_hop);
      continue;
    }
    if (subnet->cidr.Contains(route.destination)) {
      return Invalid(
          fmt::format("spec.destination: {} overlaps subnet {}, which the router reaches directly. Choose "
                      "a range outside it.",
                      route.destination.ToString(), subnet->Describe()));
    }
    reachable |= subnet->cidr.Contains(route.next_hop);
    subnets.push_back(subnet->Describe());
  }
  if (reachable) return {};
  return Invalid(fmt::format("spec.nextHop: {} is in no subnet of router {}. Attach its subnet to the router{}.", hop,
                             Quote(router.name), subnets.empty() ? "" : ", or choose an address in " + Join(subnets)));
}

Result<cloud::Write> WriteOf(const Resource& resource, const RouteChange& change) {
  const auto* record = std::any_cast<Record>(&resource.detail);
  if (record == nullptr) return Unavailable(resource.Describe() + " has not been read in full.");
  const Cidr& destination = resource.as<Route>().destination;
  std::string summary = change.Describe(destination);

  if (change.verb == RouteChange::Verb::kDeleteRecord) return kAddressGroups.Delete(summary, resource.id.text());
  if (change.verb == RouteChange::Verb::kRecord) {
    const std::string name = RecordName(resource.name, *record, destination, change.hops);
    return kAddressGroups.Put(summary, resource.id.text(), Json::Object({{"name", name}}));
  }
  const Json entry = Json::Object({{"destination", destination.ToString()}, {"nexthop", change.hops[0].ToString()}});
  cloud::Write write = kRouters.Put(summary, record->router_id, Json::Object({{"routes", Json::Array({entry})}}));
  write.reread = change.verb == RouteChange::Verb::kRemove;
  write.path.emplace_back(write.reread ? "remove_extraroutes" : "add_extraroutes");
  // Neutron takes parallel writes, but OVN behind it loses some.
  write.lock = "router/" + record->router_id;
  return write;
}

}  // namespace

Result<std::vector<Resource>> ListRoutes(Client& client, const std::string& router_id) {
  std::vector<Resource> records;
  TRY(client.List(kAddressGroups, {{"project_id", client.project()}}, [&](const Fields& item) {
    std::optional<Resource> record = ParseRecord(item);
    if (IsFor(router_id, record) && record->mark) records.push_back(*std::move(record));
  }));
  return JoinWithRouter(client, router_id, std::move(records));
}

Result<std::optional<Resource>> ReadRoute(Client& client, const std::string& router_id, const ResourceId& id) {
  std::vector<Resource> routes;
  if (id.text().find('/') != std::string::npos) {  // A route without a record is known by its destination.
    routes = TRY(ListRoutes(client, router_id));
  } else {
    std::optional<Resource> record;
    const bool found =
        TRY(client.Find(kAddressGroups, id.text(), [&](const Fields& item) { record = ParseRecord(item); }));
    if (!found) return std::nullopt;
    if (!IsFor(router_id, record)) {
      return Unavailable(
          fmt::format("the name of address group {} does not record a route of router {}. Restore the "
                      "name, or delete the group and its route.",
                      Printable(id.text()), Printable(router_id)));
    }
    routes = TRY(JoinWithRouter(client, router_id, {*record}));
  }
  const auto route = std::ranges::find(routes, id, &Resource::id);
  if (route == routes.end()) return std::nullopt;
  return *route;
}

Result<cloud::Write> CreateRoute(const Permit& permit, const DesiredRoute& desired, const Result<Router>& router,
                                 const Topology& topology) {
  if (!router) return router.error();
  TRY(CheckRoute(desired, *router, topology));
  const std::string destination = desired.destination.ToString();
  return kAddressGroups.Post(
      fmt::format("reserve route {} on router {}", destination, Quote(router->name)),
      Json::Object({{"name", RecordName(permit.Name(kMaxLabelLength), {router->id}, desired.destination, {})},
                    {"description", permit.mark().ToText()},
                    {"addresses", Json::Array({destination})}}));
}

Result<std::optional<cloud::Write>> ChangeRoute(const Resource& route, const DesiredRoute& desired,
                                                const Result<Router>& router, const Topology& topology) {
  // A full router has no room for both hops at once.
  const auto* record = std::any_cast<Record>(&route.detail);
  const bool full = record != nullptr && record->routes_in_router == kUsualMaxRoutes;
  const std::optional<RouteChange> change = cloud::NextRouteChange(
      route.as<Route>(), desired.next_hop, full ? cloud::HopChange::kRemoveThenAdd : cloud::HopChange::kAddThenRemove);
  if (!change) return std::nullopt;
  if (std::ranges::count(route.as<Route>().installed, desired.next_hop) == 0) {
    if (!router) return router.error();
    TRY(CheckRoute(desired, *router, topology));
  }
  return TRY(WriteOf(route, *change));
}

cloud::Write RemarkRoute(const Resource& route, const Mark& mark) {
  return kAddressGroups.Put("change the mark of " + route.Describe(), route.id.text(),
                            Json::Object({{"description", mark.ToText()}}));
}

Result<cloud::Write> DeleteRoute(const Resource& route) {
  return WriteOf(route, cloud::NextRouteRemoval(route.as<Route>()));
}

}  // namespace claimant::openstack
