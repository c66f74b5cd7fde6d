#include "operator/providers/openstack/routes.h"

#include <algorithm>

#include "operator/cloud/route_record.h"
#include "operator/providers/openstack/port_edit.h"
#include "operator/providers/openstack/route_firewall.h"

namespace claimant::openstack {
namespace {

using cloud::RouteChange;

constexpr size_t kMaxLabelLength = 63;
// So many IDs still make a URL that every proxy takes.
constexpr size_t kMaxPortsByName = 40;

// The Resource::detail of a record.
struct Record {
  // What the recorded port shows.
  enum class Pair { kUnread, kPresent, kMissing, kNeedless, kPortGone };

  std::string router_id;
  std::string port_id;  // Empty if no address pair is covered.
  Pair pair = Pair::kUnread;
  // Words of the name that a later release may have added.
  std::string unknown_words;
  size_t routes_in_router = 0;
  bool opens_unasked = false;
  // Null for a mere reservation, which has opened nothing. A listing gives it only to ours.
  std::shared_ptr<const FirewallView> firewall;
};

Record& RecordOf(Resource& resource) { return std::any_cast<Record&>(resource.detail); }

Result<Record> CopyOfRecord(const Resource& resource) {
  const auto* record = std::any_cast<Record>(&resource.detail);
  if (record == nullptr || (!record->port_id.empty() && record->pair == Record::Pair::kUnread)) {
    return Unavailable(resource.Describe() + " has not been read in full.");
  }
  return *record;
}

std::string RecordName(const std::string& label, const Record& record, const Cidr& destination,
                       const std::vector<IpAddress>& hops) {
  std::string words = fmt::format(" router={} to={}", record.router_id, destination.ToString());
  for (const IpAddress& hop : hops) words += " via=" + hop.ToString();
  if (!record.port_id.empty()) words += " port=" + record.port_id;
  if (record.opens_unasked) words += fmt::format(" {}", kOpensWord);
  words += record.unknown_words;
  // Only the longest IPv6 addresses crowd the label.
  return label.substr(0, kMaxNameLength - std::min(words.size(), kMaxNameLength - 1)) + words;
}

Request Rewrite(std::string summary, const Resource& route, const Record& record, const std::vector<IpAddress>& hops) {
  const std::string name = RecordName(route.name, record, route.as<Route>().destination, hops);
  return kAddressGroups.Put(std::move(summary), route.id.text(), Json::Object({{"name", name}}));
}

bool IsFor(const std::string& router_id, const std::optional<Resource>& record) {
  return record && std::any_cast<const Record&>(record->detail).router_id == router_id;
}

// `ids` gets those of all address groups.
Result<std::vector<Resource>> ListRecords(Client& client, const std::string& router_id, std::set<std::string>& ids) {
  std::vector<Resource> records;
  TRY(client.List(kAddressGroups, {{"project_id", client.project()}}, [&](const Fields& item) {
    ids.insert(IdOf(item["id"]));
    std::optional<Resource> record = ParseRecord(item);
    if (IsFor(router_id, record) && record->mark) records.push_back(*std::move(record));
  }));
  return records;
}

// It is also the route's revision, so that an operation which is planned on a pair is sent only while that holds.
void SetPair(Resource& route, Record::Pair pair) {
  RecordOf(route).pair = pair;
  route.revision = std::to_string(static_cast<int>(pair));
}

void TakePort(const Fields& port, Resource& route) {
  using Pair = Record::Pair;
  const PortSecurity security = PortSecurity::Parse(port);
  const Pair otherwise = security.enabled ? Pair::kMissing : Pair::kNeedless;
  SetPair(route, security.HasPair(route.as<Route>().destination) ? Pair::kPresent : otherwise);
}

Status ListPairs(Client& client, const Owner& owner, std::vector<Resource>& records) {
  std::map<std::string, std::vector<Resource*>> by_port;
  for (Resource& record : records) {
    if (RecordOf(record).port_id.empty() || !owner.Prove(record)) continue;
    RecordOf(record).pair = Record::Pair::kPortGone;
    by_port[RecordOf(record).port_id].push_back(&record);
  }
  if (by_port.empty()) return {};
  Query query = client.InProject(PortSecurity::Selection());
  if (by_port.size() <= kMaxPortsByName) {
    for (const auto& [id, routes] : by_port) query.emplace_back("id", id);
  }
  return client.List(kPorts, query, [&](const Fields& port) {
    const auto routes = by_port.find(IdOf(port["id"]));
    if (routes == by_port.end()) return;
    for (Resource* route : routes->second) TakePort(port, *route);
  });
}

void NoteNode(FirewallCache& firewall, Resource& route, uint64_t started, FirewallCache::Source source) {
  const Record& record = RecordOf(route);
  FirewallUser user;
  if (!record.port_id.empty()) {
    user.node = std::make_shared<const FirewallView::RoutedNode>(
        FirewallView::RoutedNode{route.id.text(), record.port_id, record.opens_unasked});
  }
  if (record.opens_unasked || !record.port_id.empty()) user.addresses = route.as<Route>().recorded;
  std::ranges::sort(user.addresses);
  firewall.NoteUser(route, std::move(user), started, source);
}

Resource RouteLeftovers(Client& client, FirewallCache& firewall, const Label& label) {
  Resource leftovers = LeftoversOf(label, client.project());
  leftovers.detail = Record();
  AddFirewallToRoute(firewall, leftovers);
  return leftovers;
}

// The records come first in the result. A router that is gone has no routes, which lets their records go too.
Result<std::vector<Resource>> JoinWithRouter(Client& client, const std::string& router_id,
                                             std::vector<Resource> records,
                                             const std::optional<Cidr>& only = std::nullopt) {
  std::vector<cloud::RouteEntry> entries;
  size_t count = 0;
  TRY(client.Find(kRouters, router_id, [&](const Fields& router) {
    for (const Fields& route : router["routes"].Items()) {
      ++count;
      const Cidr destination = route["destination"].Parsed(Cidr::ParseLoosely).value_or(Cidr());
      if (only && destination != *only) continue;
      entries.push_back({destination, route["nexthop"].Parsed(IpAddress::Parse).value_or(IpAddress())});
    }
  }));
  for (Resource& record : records) RecordOf(record).routes_in_router = count;
  return cloud::JoinRoutes(std::move(records), entries);
}

Status CheckRoute(const DesiredRoute& route, const Router& router, const Networks& networks) {
  const std::string hop = route.next_hop.ToString();
  if (route.destination.family() != route.next_hop.family()) {
    return Invalid(fmt::format("spec.nextHop: {} is not of the IP family of {}. Give an address that is.", hop,
                               route.destination.ToString()));
  }
  bool reachable = false;
  std::vector<std::string> subnets;
  for (const FixedIp& leg : router.legs) {
    if (leg.address == route.next_hop) {
      return Invalid(fmt::format("spec.nextHop: {} is the router's own address. Name the machine that forwards.", hop));
    }
    const Subnet* subnet = networks.SubnetWithId(leg.subnet_id);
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

Request WriteOf(const Resource& resource, const Record& record, const RouteChange& change) {
  const Cidr& destination = resource.as<Route>().destination;
  std::string summary = change.Describe(destination);
  const cloud::Expected expected = change.ExpectedOf(resource.as<Route>());
  if (change.verb == RouteChange::Verb::kDeleteRecord)
    return cloud::Expecting(expected, kAddressGroups.Delete(summary, resource.id.text()));
  if (change.verb == RouteChange::Verb::kRecord) {
    Request write = cloud::Expecting(expected, Rewrite(summary, resource, record, change.hops));
    write.recent_will_do = resource.as<Route>().recorded.empty() && OriginOf(*resource.mark) == Origin::kCreated;
    return write;
  }

  const Json entry = Json::Object({{"destination", destination.ToString()}, {"nexthop", change.hops[0].ToString()}});
  Request write = kRouters.Put(summary, record.router_id, Json::Object({{"routes", Json::Array({entry})}}));
  write.reread = change.verb == RouteChange::Verb::kRemove;
  write.recent_will_do = !write.reread && resource.as<Route>().installed.empty();
  write.path.emplace_back(write.reread ? "remove_extraroutes" : "add_extraroutes");
  // Neutron takes parallel writes, but OVN behind it loses some.
  write.lock = "router/" + record.router_id;
  write.expected = expected;
  return write;
}

Request EditPair(PortEdit::Verb verb, const Resource& route, const Record& record) {
  Request write = RequestFor({verb, PortEdit::List::kPairs, record.port_id, route.as<Route>().destination.ToString()});
  write.recent_will_do = verb == PortEdit::Verb::kAdd;
  return write;
}

// The port that the record should name, or empty. A pair that was there first serves as it is, and stays its maker's
// unless the route was adopted.
std::string PortToRecord(const Resource& route, const std::string& machine, const Instances& instances) {
  const Port* port = instances.WithId(machine);
  if (port == nullptr || !port->security.enabled) return "";
  const bool foreign =
      port->security.HasPair(route.as<Route>().destination) && OriginOf(*route.mark) != Origin::kAdopted;
  return foreign ? "" : machine;
}

// A record names one port: the pair leaves the old one before the record moves on, and reaches the new one after.
Result<std::optional<Request>> ChangePair(const Resource& route, Record record, const std::string& machine,
                                          const Instances& instances) {
  using Pair = Record::Pair;
  if (!machine.empty() && record.port_id == machine) {
    if (record.pair == Pair::kPortGone) {
      return NotFound(fmt::format("spec.nextHop.nodeName: the node's port {} has gone.", Printable(machine)));
    }
    if (record.pair != Pair::kMissing) return std::nullopt;
    return EditPair(PortEdit::Verb::kAdd, route, record);
  }
  if (record.pair == Pair::kPresent) return EditPair(PortEdit::Verb::kRemove, route, record);

  const std::string old_port = std::exchange(record.port_id, PortToRecord(route, machine, instances));
  if (record.port_id == old_port) return std::nullopt;
  const bool records = !record.port_id.empty();
  Request write =
      Rewrite(fmt::format("{} address pair {} on port {}", records ? "record" : "delete the record of",
                          route.as<Route>().destination.ToString(), Printable(records ? machine : old_port)),
              route, record, route.as<Route>().recorded);
  write.reread = !old_port.empty();
  return write;
}

// Nothing if the router and the address pair are as desired.
Result<std::optional<Request>> ChangeRoute(const Resource& route, const DesiredRoute& desired,
                                           const Discovery& discovery) {
  Record record = TRY(CopyOfRecord(route));
  // A full router has no room for both hops at once.
  const bool full = record.routes_in_router == kUsualMaxRoutes;
  const std::optional<RouteChange> change = cloud::NextRouteChange(
      route.as<Route>(), desired.next_hop, full ? cloud::HopChange::kRemoveThenAdd : cloud::HopChange::kAddThenRemove);
  if (!change) return ChangePair(route, std::move(record), desired.machine, discovery.instances);
  if (std::ranges::count(route.as<Route>().installed, desired.next_hop) == 0) {
    if (!discovery.router) return discovery.router.error();
    TRY(CheckRoute(desired, *discovery.router, discovery.networks));
  }
  // A write to the record takes the port along.
  if (record.port_id.empty()) record.port_id = PortToRecord(route, desired.machine, discovery.instances);
  return WriteOf(route, record, *change);
}

// A route whose record has gone can only have its firewall rule removed. Any other route gives nothing.
std::optional<Request> ClearLeftovers(const Resource& route) {
  const auto* record = std::any_cast<Record>(&route.detail);
  return record != nullptr && route.leftover ? NextFirewallCleanup(route, *record->firewall) : std::nullopt;
}

class Routes final : public cloud::Routes {
 public:
  explicit Routes(const Discovery& discovery) : discovery_(discovery) {}

  Result<cloud::Operation> Create(const Permit& permit, const Spec& desired) const override {
    const Result<Router>& router = discovery_.router;
    if (!router) return router.error();
    TRY(CheckRoute(desired, *router, discovery_.networks));
    const std::string destination = desired.destination.ToString();
    const Record record{.router_id = router->id,
                        .opens_unasked = desired.pod_cidr && OriginOf(permit.mark()) != Origin::kAdopted};
    const Request write = kAddressGroups.Post(
        fmt::format("reserve route {} on router {}", destination, Quote(router->name)),
        Json::Object({{"name", RecordName(permit.Name(kMaxLabelLength), record, desired.destination, {})},
                      {"description", permit.mark().ToText()},
                      {"addresses", Json::Array({destination})}}));
    return cloud::Operation(permit, Kind::kRoute, write);
  }

  Result<cloud::Next> Converge(const Owned& route, const Spec& desired) const override {
    std::optional<Request> write = ClearLeftovers(*route);
    if (!write) write = TRY(ChangeRoute(*route, desired, discovery_));
    if (write) return cloud::Operation(route, *std::move(write));

    const Record record = TRY(CopyOfRecord(*route));
    if (!record.firewall) return Unavailable(route->Describe() + " has not been read in full.");
    FirewallPlan plan = PlanPodFirewall(*route, *record.firewall, record.opens_unasked, desired, discovery_);
    write = NextOpening(*route, *record.firewall, plan.wanted);
    if (!write) write = NextClosing(*route, *record.firewall, plan.wanted);
    if (write) return cloud::Operation(route, *std::move(write));
    return cloud::Settled{std::move(plan.impairment)};
  }

  Result<cloud::Next> Acquire(const Acquisition& route) const override {
    if (std::optional<Request> write = ClearLeftovers(*route)) return cloud::Operation(route, *write);
    const auto* record = std::any_cast<Record>(&route->detail);
    if (record == nullptr) return Invalid(route->Describe() + " cannot carry a mark; it needs a record.");
    const std::string name = RecordName(route.permit().Name(kMaxLabelLength), *record, route->as<Route>().destination,
                                        route->as<Route>().recorded);
    const Mark& mark = route.permit().mark();
    const Json fields = Json::Object({{"name", name}, {"description", mark.ToText()}});
    return cloud::Operation(
        route, cloud::Expecting(mark, kAddressGroups.Put("take over " + route->Describe(), route->id.text(), fields)));
  }

  Result<cloud::Next> UpdateMark(const Owned& route, const Mark& mark) const override {
    if (std::optional<Request> write = ClearLeftovers(*route)) return cloud::Operation(route, *write);
    const Json fields = Json::Object({{"description", mark.ToText()}});
    return cloud::Operation(route, cloud::Expecting(mark, kAddressGroups.Put("change the mark of " + route->Describe(),
                                                                             route->id.text(), fields)));
  }

  cloud::Next Leave(const Owned& route) const override {
    const auto* record = std::any_cast<Record>(&route->detail);
    if (record == nullptr || !record->firewall) return cloud::Settled{};
    const std::optional<Request> write = NextInheritanceCleanup(*route, *record->firewall);
    return write ? cloud::Next(cloud::Operation(route, *write)) : cloud::Settled{};
  }

  Result<cloud::Next> Delete(const Owned& route) const override {
    const Record record = TRY(CopyOfRecord(*route));
    if (route->as<Route>().installed.empty() && record.pair == Record::Pair::kPresent) {
      return cloud::Operation(route, EditPair(PortEdit::Verb::kRemove, *route, record));
    }
    if (route->as<Route>().installed.empty() && record.firewall) {
      if (std::optional<Request> write = NextFirewallCleanup(*route, *record.firewall))
        return cloud::Operation(route, *write);
    }
    return cloud::Operation(route, WriteOf(*route, record, cloud::NextRouteRemoval(route->as<Route>())));
  }

  std::vector<StringMap> Parents() const override {
    std::vector<StringMap> blocks;
    for (const Router& router : discovery_.networks.routers) {
      if (router.project == discovery_.scope.project) blocks.push_back({{"router", router.id}});
    }
    return blocks;
  }

 private:
  const Discovery& discovery_;
};

}  // namespace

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
    } else if (words[i].starts_with("port=") && ResourceId::Parse(value(words[i]))) {
      record.port_id = value(words[i]);
    } else if (words[i] == kOpensWord) {
      record.opens_unasked = true;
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

void AddFirewallToRoute(FirewallCache& firewall, Resource& route) {
  if (!route.as<Route>().recorded.empty() || route.leftover) RecordOf(route).firewall = firewall.ViewOf(route);
}

std::optional<Resource> RouteAfter(FirewallCache& firewall, Resource route, const Request& write,
                                   const std::string& reply) {
  if (route.leftover) return std::nullopt;
  if (write.changes_firewall()) return route;
  if (const auto* edit = write.as<PortEdit>()) {
    SetPair(route, edit->verb == PortEdit::Verb::kAdd ? Record::Pair::kPresent : Record::Pair::kMissing);
    return route;
  }
  if (write.path.front() == kRouters.path.front()) {
    route.body = std::get<Resource::Body>(write.expected);
    return route;
  }
  // The listing that allowed the reservation its next hop showed no entry in the router, and the discovery no pair.
  const Result<Json> body = Json::Parse(reply);
  if (!write.recent_will_do || !body) return std::nullopt;
  FieldErrors errors;
  std::optional<Resource> record = ParseRecord(Fields((*body)[kAddressGroups.item], errors));
  if (!errors.empty() || !record || record->id != route.id || record->mark != route.mark) return std::nullopt;
  if (!RecordOf(*record).port_id.empty()) SetPair(*record, Record::Pair::kMissing);
  NoteNode(firewall, *record, firewall.Tick(), FirewallCache::Source::kReading);
  return record;
}

Result<std::vector<Resource>> ListRoutes(Client& client, FirewallCache& firewall, const std::string& router_id,
                                         const Owner& owner) {
  const uint64_t started = firewall.Tick();
  std::set<std::string> ids;
  std::vector<Resource> records = TRY(ListRecords(client, router_id, ids));
  TRY(ListPairs(client, owner, records));
  for (Resource& record : records) {
    if (owner.Prove(record)) NoteNode(firewall, record, started, FirewallCache::Source::kListing);
  }
  std::vector<Resource> routes = TRY(JoinWithRouter(client, router_id, std::move(records)));

  const auto exists = [&](const std::string& id) { return client.Find(kAddressGroups, id, [](const Fields&) {}); };
  const std::vector<Label> leftovers = TRY(firewall.List(Kind::kRoute, ids, owner, started, exists));
  for (Resource& route : routes) {
    if (owner.Prove(route)) AddFirewallToRoute(firewall, route);
  }
  for (const Label& label : leftovers) routes.push_back(RouteLeftovers(client, firewall, label));
  return routes;
}

Result<std::optional<Resource>> ReadRoute(Client& client, FirewallCache& firewall, const std::string& router_id,
                                          const ResourceId& id) {
  const uint64_t started = firewall.Tick();
  std::vector<Resource> routes;
  if (id.text().find('/') != std::string::npos) {  // A route without a record is known by its destination.
    std::set<std::string> ids;
    std::vector<Resource> records = TRY(ListRecords(client, router_id, ids));
    routes = TRY(JoinWithRouter(client, router_id, std::move(records)));
  } else {
    std::optional<Resource> record;
    const bool found =
        TRY(client.Find(kAddressGroups, id.text(), [&](const Fields& item) { record = ParseRecord(item); }));
    if (!found) {
      const std::optional<Label> label = TRY(firewall.ReadLeftovers(Kind::kRoute, id.text()));
      return label ? std::optional(RouteLeftovers(client, firewall, *label)) : std::nullopt;
    }
    if (!IsFor(router_id, record)) {
      return Unavailable(
          fmt::format("the name of address group {} does not record a route of router {}. Restore the "
                      "name, or delete the group and its route.",
                      Printable(id.text()), Printable(router_id)));
    }
    if (const std::string port_id = RecordOf(*record).port_id; !port_id.empty()) {
      RecordOf(*record).pair = Record::Pair::kPortGone;
      TRY(client.Find(kPorts, port_id, [&](const Fields& port) { TakePort(port, *record); }));
    }
    // A mere reservation covers nothing in the router.
    if (record->as<Route>().recorded.empty()) return record;
    routes = TRY(JoinWithRouter(client, router_id, {*record}, record->as<Route>().destination));
    if (record->mark) NoteNode(firewall, *record, started, FirewallCache::Source::kReading);
    TRY(firewall.Read(Kind::kRoute, id.text()));
    AddFirewallToRoute(firewall, routes.front());
  }
  const auto route = std::ranges::find(routes, id, &Resource::id);
  if (route == routes.end()) return std::nullopt;
  return *route;
}

Result<bool> HasSameRecord(Client& client, const Resource& route) {
  const auto& known = std::any_cast<const Record&>(route.detail);
  std::optional<Resource> now;
  if (!route.leftover)
    TRY(client.Find(kAddressGroups, route.id.text(), [&](const Fields& item) { now = ParseRecord(item); }));
  return IsFor(known.router_id, now) && now->mark == route.mark && RecordOf(*now).port_id == known.port_id &&
         now->as<Route>().recorded == route.as<Route>().recorded;
}

Result<Request> HandBackRoute(const Resource& route) {
  const Record record = TRY(CopyOfRecord(route));
  if (std::optional<Request> write = ClearLeftovers(route)) return *std::move(write);
  if (record.firewall) {
    if (auto write = NextBequest(route, *record.firewall, {HeirGroup::Common(*route.mark)})) return *std::move(write);
  }
  return cloud::Expecting(cloud::Deletes{},
                          kAddressGroups.Delete("delete the record of " + route.Describe(), route.id.text()));
}

std::unique_ptr<cloud::Routes> MakeRoutes(const Discovery& discovery) { return std::make_unique<Routes>(discovery); }

}  // namespace claimant::openstack
