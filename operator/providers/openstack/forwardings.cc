#include "operator/providers/openstack/forwardings.h"

#include <algorithm>

#include "operator/providers/openstack/floating_ips.h"
#include "operator/providers/openstack/forwarding_firewall.h"

namespace claimant::openstack {
namespace {

// A stored format: only a forwarding with this description is ever changed or removed.
constexpr const char* kForwardingDescription = "Made by Claimant for a Service";

Collection ForwardingsOf(const Resource& ip) {
  return {kNeutron, {"floatingips", ip.id.text(), "port_forwardings"}, "port_forwarding"};
}

// Those of other protocols and of port ranges are never ours, and all read as port 0.
TargetPort PortOfForwarding(const Fields& item, const char* key) {
  const std::string protocol = item["protocol"].String();
  const bool known = protocol == "tcp" || protocol == "udp";
  return {protocol == "udp" ? Protocol::kUdp : Protocol::kTcp,
          known ? static_cast<int>(item.json()[key].AsInt().value_or(0)) : 0};
}

const Forwarded* ForwardedOf(const Resource& ip) { return std::any_cast<Forwarded>(&ip.detail); }

std::span<const Forwarding> PresentForwardings(const Resource& ip) {
  const Forwarded* detail = ForwardedOf(ip);
  return detail != nullptr ? detail->forwardings : std::span<const Forwarding>();
}

void NoteForwardings(FirewallCache& firewall, const Resource& ip, uint64_t started, FirewallCache::Source source) {
  FirewallUser user;
  for (const Forwarding& each : PresentForwardings(ip)) {
    user.addresses.push_back(each.address);
    user.targets.insert(each.to);
  }
  std::ranges::sort(user.addresses);
  firewall.NoteUser(ip, std::move(user), started, source);
}

void AddFirewallView(FirewallCache& firewall, Resource& ip) {
  if (ForwardedOf(ip) == nullptr) ip.detail = Forwarded();
  std::any_cast<Forwarded&>(ip.detail).firewall = firewall.ViewOf(ip);
}

Resource AddressLeftovers(Client& client, FirewallCache& firewall, const Label& label) {
  Resource leftovers = LeftoversOf(label, client.project());
  leftovers.body = FloatingIp();
  leftovers.detail = Forwarded();
  AddFirewallView(firewall, leftovers);
  return leftovers;
}

// Older releases of Neutron do not list a forwarding's ID with its address, so its port stands in until it is sent.
Request OnForwarding(Request write, const TargetPort& port) {
  write.reread = true;
  write.action = ChangesForwarding{port.protocol, port.number};
  return write;
}

Request RemoveForwarding(const Resource& ip, const Forwarding& forwarding) {
  const std::string port = forwarding.from.ToString();
  return OnForwarding(ForwardingsOf(ip).Delete(fmt::format("stop forwarding {} of {}", port, ip.Describe()), port),
                      forwarding.from);
}

Request SetForwarding(const Resource& ip, const Forwarding& forwarding, const std::string& port_id, bool exists) {
  const std::string port = forwarding.from.ToString();
  const std::string address = forwarding.address.ToString();
  const std::string summary =
      fmt::format("forward {} of {} to port {} of {}", port, ip.Describe(), forwarding.to.number, address);
  Json fields = Json::Object({{"internal_port_id", port_id}, {"internal_ip_address", address}});
  if (exists) return OnForwarding(ForwardingsOf(ip).Put(summary, port, std::move(fields)), forwarding.from);
  fields.Set("protocol", ToLower(NameOf(forwarding.from.protocol))).Set("external_port", forwarding.from.number);
  fields.Set("internal_port", forwarding.to.number).Set("description", kForwardingDescription);
  return ForwardingsOf(ip).Post(summary, std::move(fields));
}

// The first forwarding that differs from the traffic in each way.
struct ForwardingDiff {
  std::optional<Forwarding> astray;  // As it should be. It leads to another node.
  std::optional<Forwarding> stale;
  std::optional<Forwarding> missing;
};

ForwardingDiff DiffForwardings(const Resource& ip, const NodeTraffic& traffic) {
  std::vector<Forwarding> wanted;
  wanted.reserve(traffic.listeners.size());
  for (const Listener& each : traffic.listeners)
    wanted.push_back({{each.protocol, each.port}, traffic.address, {each.protocol, each.target_port}});

  ForwardingDiff diff;
  for (const Forwarding& each : PresentForwardings(ip)) {
    const Forwarding moved{each.from, traffic.address, each.to};
    const bool needed = std::erase(wanted, moved) > 0;
    if (!needed && !diff.stale) diff.stale = each;
    if (needed && each != moved && !diff.astray) diff.astray = moved;
  }
  if (!wanted.empty()) diff.missing = wanted.front();
  return diff;
}

}  // namespace

void TakeForwardings(const Fields& item, Resource& ip) {
  std::vector<Forwarding> forwardings;
  for (const Fields& each : item["port_forwardings"].ItemsOrNone()) {
    forwardings.push_back({PortOfForwarding(each, "external_port"),
                           each["internal_ip_address"].Parsed(IpAddress::Parse).value_or(IpAddress()),
                           PortOfForwarding(each, "internal_port")});
  }
  if (forwardings.empty()) return;
  std::ranges::sort(forwardings);
  std::get<FloatingIp>(ip.body).attached_to = ForwardingPoint(forwardings.front().address);
  if (!ip.mark) return;
  // Neutron's revision does not count them.
  for (const Forwarding& each : forwardings)
    ip.revision += fmt::format(" {} {} {}", each.from.ToString(), each.address.ToString(), each.to.number);
  ip.detail = Forwarded{std::move(forwardings)};
}

bool NeedsFirewall(const Resource& ip, FirewallCache& firewall) {
  return ip.mark && (ForwardedOf(ip) != nullptr || firewall.Labels(Kind::kFloatingIp).contains(ip.id.text()));
}

Status CompleteListing(Client& client, FirewallCache& firewall, const Owner& owner, uint64_t started,
                       std::vector<Resource>& ips) {
  const std::map<std::string, Label> labels = firewall.Labels(Kind::kFloatingIp);
  std::vector<Resource*> users;
  for (Resource& ip : ips) {
    if ((ForwardedOf(ip) == nullptr && !labels.contains(ip.id.text())) || !owner.Prove(ip)) continue;
    NoteForwardings(firewall, ip, started, FirewallCache::Source::kListing);
    users.push_back(&ip);
  }
  if (users.empty() && labels.empty()) return {};

  std::set<std::string> ids;
  for (const Resource& ip : ips) ids.insert(ip.id.text());
  const auto exists = [&](const std::string& id) { return client.Find(kFloatingIps, id, [](const Fields&) {}); };
  const std::vector<Label> leftovers = TRY(firewall.List(Kind::kFloatingIp, ids, owner, started, exists));
  for (Resource* ip : users) AddFirewallView(firewall, *ip);
  for (const Label& label : leftovers) ips.push_back(AddressLeftovers(client, firewall, label));
  return {};
}

Result<std::optional<Resource>> CompleteReading(Client& client, FirewallCache& firewall, const ResourceId& id,
                                                uint64_t started, std::optional<Resource> ip) {
  if (ip && NeedsFirewall(*ip, firewall)) {
    NoteForwardings(firewall, *ip, started, FirewallCache::Source::kReading);
    TRY(firewall.Read(Kind::kFloatingIp, id.text()));
    AddFirewallView(firewall, *ip);
    return ip;
  }
  firewall.NoteLeaving(id.text());
  if (ip || !firewall.Labels(Kind::kFloatingIp).contains(id.text())) return ip;
  const std::optional<Label> label = TRY(firewall.ReadLeftovers(Kind::kFloatingIp, id.text()));
  return label ? std::optional(AddressLeftovers(client, firewall, *label)) : std::nullopt;
}

// The forwardings come before the firewall opens. Until then they reach only what the node's groups admitted anyway.
Result<cloud::Next> Forward(const Owned& ip, const NodeTraffic& traffic, const Discovery& discovery) {
  const Forwarded* detail = ForwardedOf(*ip);
  const FirewallView* view = detail != nullptr ? detail->firewall.get() : nullptr;
  if (view == nullptr && !discovery.firewall)
    return discovery.firewall.error().In("the security groups cannot be read");
  const Firewall& firewall = view != nullptr ? discovery.Latest(*view) : **discovery.firewall;
  const Status ranges_hold = CheckForwardedRanges(firewall, *ip->mark, traffic, discovery);
  const ForwardingDiff diff = DiffForwardings(*ip, traffic);
  FirewallPlan plan = PlanForwardedFirewall(firewall, traffic, discovery);

  // A failover comes first, so that nothing holds it up. What is stale goes before what is new, which may need its
  // port.
  std::optional<Request> write;
  if (diff.astray && ranges_hold) write = SetForwarding(*ip, *diff.astray, traffic.machine, true);
  if (!diff.astray && !diff.missing && view != nullptr) write = NextOpening(*ip, *view, plan.wanted);
  if (!write && diff.stale) write = RemoveForwarding(*ip, *diff.stale);
  if (!write && (diff.astray || diff.missing)) {
    TRY(ranges_hold);
    write = SetForwarding(*ip, *diff.missing, traffic.machine, false);
  }
  if (!write && view != nullptr) write = NextClosing(*ip, *view, plan.wanted);
  if (write) return cloud::Operation(ip, *write);
  if (!ranges_hold) plan.impairment = {cloud::Impairment::Kind::kExposed, ranges_hold.error().message};
  return cloud::Settled{std::move(plan.impairment)};
}

std::optional<Request> NextUnforwarding(const Resource& ip) {
  const Forwarded* detail = ForwardedOf(ip);
  if (detail == nullptr) return std::nullopt;
  if (!detail->forwardings.empty()) return RemoveForwarding(ip, detail->forwardings.back());
  return NextFirewallCleanup(ip, *detail->firewall);
}

std::optional<Request> NextLeftoverRemoval(const Resource& ip) {
  return ForwardedOf(ip) != nullptr && ip.leftover ? NextUnforwarding(ip) : std::nullopt;
}

Result<std::string> ChangeForwarding(Client& client, Request write) {
  const TargetPort port{write.as<ChangesForwarding>()->protocol, write.as<ChangesForwarding>()->port};
  write.path.pop_back();
  std::string id;
  bool ours = false;
  TRY(client.List({kNeutron, write.path, "port_forwarding"}, {}, [&](const Fields& item) {
    if (PortOfForwarding(item, "external_port") != port) return;
    id = IdOf(item["id"]);
    ours = item["description"].StringOr() == kForwardingDescription;
  }));
  if (id.empty()) return Error{ErrorKind::kConflict, "the forwarding of " + port.ToString() + " has just gone."};
  if (!ours) {
    return Invalid(
        fmt::format("the floating IP has a port forwarding that Claimant did not make, and so leaves alone. Use "
                    "another address, or run `openstack floating ip port forwarding delete {} {}`.",
                    Printable(write.path.at(1)), Printable(id)));
  }
  write.path.push_back(id);
  return client.Send(write);
}

}  // namespace claimant::openstack
