#include "operator/providers/openstack/balancer_steps.h"

#include <algorithm>

namespace claimant::openstack {
namespace {

using cloud::Write;

constexpr std::string_view kOvn = "ovn";
constexpr size_t kMaxNameLength = 255;
constexpr int kMaxFailureThreshold = 10;
// A part in ERROR is reported for this long, and then made anew in case the cause has gone.
constexpr Duration kFailedPartPause = 10min;

std::string Describe(const Listener& listener) {
  return fmt::format("{}/{}", NameOf(listener.protocol), listener.port);
}

// What the parts of a balancer should be, in Octavia's terms.
struct Blueprint {
  std::string prefix;
  bool ovn = false;
  std::string method;

  Blueprint(const Mark& mark, std::string_view provider, const Defaults& defaults)
      : prefix(IdentityParts::Parse(mark.identity).value_or(IdentityParts()).prefix),
        ovn(provider == kOvn),
        method(ovn ? "SOURCE_IP_PORT" : defaults.balancer_method) {}

  std::string Name(const Listener& listener) const {
    return fmt::format("{}-{}-{}{}{}", prefix, ToLower(NameOf(listener.protocol)), listener.port,
                       listener.name.empty() ? "" : "-", listener.name);
  }
  static std::string_view PoolProtocol(const Listener& listener) {
    return listener.proxy_protocol ? "PROXY" : NameOf(listener.protocol);
  }
  std::string Algorithm() const { return method.empty() ? "ROUND_ROBIN" : method; }
  static int MonitorPort(const Listener& listener) {
    const int port = listener.health_check ? listener.health_check->port : 0;
    return port == listener.target_port ? 0 : port;
  }
  static std::string_view MonitorType(const Listener& listener) {
    if (!listener.health_check->http_path.empty()) return "HTTP";
    return listener.protocol == Protocol::kUdp ? "UDP-CONNECT" : NameOf(listener.protocol);
  }

  Json NewFrontend(const Listener& listener) const {
    return Json::Object(
        {{"name", Name(listener)}, {"protocol", NameOf(listener.protocol)}, {"protocol_port", listener.port}});
  }
  Json NewPool(const Listener& listener) const {
    return Json::Object(
        {{"name", Name(listener)}, {"protocol", PoolProtocol(listener)}, {"lb_algorithm", Algorithm()}});
  }
  static Json NewMember(const Listener& listener, const IpAddress& address, const std::string& subnet_id) {
    const int monitor_port = MonitorPort(listener);
    return Json::Object({{"address", address.ToString()},
                         {"protocol_port", listener.target_port},
                         {"subnet_id", subnet_id},
                         {"monitor_port", monitor_port == 0 ? Json() : Json(monitor_port)},
                         {"admin_state_up", true},
                         {"weight", 1},
                         {"backup", false}});
  }
  // All of them every time: ovn stores nonsense for one that an update leaves out.
  static Json MonitorSettings(const HealthCheck& check) {
    Json settings = Json::Object({{"admin_state_up", true},
                                  {"delay", check.interval_seconds},
                                  {"timeout", check.timeout_seconds},
                                  {"max_retries", 1},
                                  {"max_retries_down", check.failure_threshold}});
    if (check.http_path.empty()) return settings;
    return settings.Set("url_path", check.http_path).Set("http_method", "GET").Set("expected_codes", "200-299");
  }
  Json NewMonitor(const Listener& listener) const {
    return MonitorSettings(*listener.health_check).Set("name", Name(listener)).Set("type", MonitorType(listener));
  }

  // Refuses what Octavia would refuse only halfway through a change.
  Status Check(const DesiredLoadBalancer& wanted, IpFamily family) const {
    for (size_t i = 0; i < wanted.listeners.size(); ++i) {
      const Listener& listener = wanted.listeners[i];
      const auto refuse = [&](std::string_view text) { return Invalid(fmt::format("spec.listeners[{}].{}", i, text)); };
      if (ovn && listener.proxy_protocol) return refuse("proxyProtocol: the ovn provider does not have it. Remove it.");
      if (!listener.health_check) continue;
      if (listener.health_check->failure_threshold > kMaxFailureThreshold) {
        return refuse(fmt::format("healthCheck.failureThreshold: Octavia allows at most {}.", kMaxFailureThreshold));
      }
      if (ovn && (MonitorPort(listener) != 0 || MonitorType(listener) == "HTTP" || MonitorType(listener) == "SCTP")) {
        return refuse("healthCheck: the ovn provider checks only TCP and UDP, on the target port and with no path.");
      }
    }
    const auto other = std::ranges::find_if(wanted.members, [&](const IpAddress& ip) { return ip.family() != family; });
    if (!ovn || other == wanted.members.end()) return {};
    return Invalid(
        fmt::format("spec.members: {} is not of the IP family of the balancer's subnet, which the ovn "
                    "provider requires.",
                    other->ToString()));
  }
};

bool PlacesItself(const StringMap& placement) {
  return !Lookup(placement, "network").empty() || !Lookup(placement, "subnet").empty();
}

Result<std::string> MemberSubnet(const StringMap& placement, const std::string& vip_subnet_id, const Defaults& defaults,
                                 const Topology& topology) {
  Reference subnet = ClaimReference(placement, "memberSubnet");
  if (subnet.empty() && !PlacesItself(placement)) subnet = defaults.member_subnet;
  if (subnet.empty()) return vip_subnet_id;
  return TRY(topology.FindSubnet({}, subnet, IpFamily::kIPv4)).id;
}

// Finds the first difference between a balancer at rest and its claim. The order steers round two faults of the ovn
// provider. Adding a listener beside a monitor of the same protocol wedges the balancer for good, even if that
// monitor went with its pool; so monitors are deleted by themselves, before, and made last. And deleting a monitor
// can leave its pool PENDING_UPDATE, which an update of the pool clears.
class Repair {
 public:
  Repair(const Balancer& balancer, const DesiredLoadBalancer& wanted, Blueprint blueprint,
         Result<std::string> member_subnet)
      : balancer_(balancer),
        parts_(*balancer.parts),
        wanted_(wanted),
        blueprint_(std::move(blueprint)),
        member_subnet_(std::move(member_subnet)) {}

  Result<std::optional<Write>> NextWrite() const {
    if (!balancer_.enabled) {
      return kBalancers.Put("enable the load balancer", balancer_.id, Json::Object({{"admin_state_up", true}}));
    }
    if (auto write = RemoveSurplus()) return write;
    for (const Listener& listener : wanted_.listeners) {
      if (FrontendOf(listener) == nullptr) return AddFrontend(listener);
      if (auto write = TRY(FixTraffic(listener))) return write;
    }
    for (const Listener& listener : wanted_.listeners) {
      if (auto write = FixMonitor(listener, *PoolOf(listener))) return write;
    }
    return std::nullopt;
  }

 private:
  bool Expired(const Part& part) const { return part.failed() && parts_.read_at - part.updated > kFailedPartPause; }

  const Frontend* FrontendOf(const Listener& listener) const {
    const auto found = std::ranges::find_if(parts_.frontends, [&](const Frontend& frontend) {
      return frontend.protocol == NameOf(listener.protocol) && frontend.port == listener.port && !Expired(frontend);
    });
    return found == parts_.frontends.end() ? nullptr : &*found;
  }

  // Null unless it has a pool of the right protocol to itself.
  const Pool* PoolOf(const Listener& listener) const {
    const Frontend* frontend = FrontendOf(listener);
    if (frontend == nullptr || std::ranges::count(parts_.frontends, frontend->pool_id, &Frontend::pool_id) > 1) {
      return nullptr;
    }
    const auto pool = std::ranges::find(parts_.pools, frontend->pool_id, &Pool::id);
    const bool fits =
        pool != parts_.pools.end() && pool->protocol == Blueprint::PoolProtocol(listener) && !Expired(*pool);
    return fits ? &*pool : nullptr;
  }

  // `write`, which goes to a part of the pool, or what must come first.
  Write Inside(const Pool& pool, Write write) const {
    if (pool.status == "ACTIVE") return write;
    return kPools.Put("reactivate pool " + Printable(pool.id), pool.id, Json::Object({{"admin_state_up", true}}));
  }
  Write DeleteMonitor(const Pool& pool, std::string_view why = "") const {
    return Inside(pool, kMonitors.Delete(fmt::format("delete the health monitor of pool {}{}", Printable(pool.id), why),
                                         pool.monitor_id));
  }

  std::optional<Write> RemoveSurplus() const {
    for (const Frontend& frontend : parts_.frontends) {
      if (std::ranges::any_of(wanted_.listeners, [&](const Listener& each) { return FrontendOf(each) == &frontend; })) {
        continue;
      }
      return kListeners.Delete(fmt::format("delete listener {}/{}", Printable(frontend.protocol), frontend.port),
                               frontend.id);
    }
    for (const Pool& pool : parts_.pools) {
      if (std::ranges::any_of(wanted_.listeners, [&](const Listener& each) { return PoolOf(each) == &pool; })) continue;
      if (blueprint_.ovn && pool.monitor) return DeleteMonitor(pool);
      return kPools.Delete("delete pool " + Printable(pool.id), pool.id);
    }
    return std::nullopt;
  }

  Write AddFrontend(const Listener& listener) const {
    for (const Pool& pool : parts_.pools) {
      if (blueprint_.ovn && pool.monitor && pool.protocol == NameOf(listener.protocol)) {
        return DeleteMonitor(pool, " until listener " + Describe(listener) + " is added");
      }
    }
    Write write = kListeners.Post("add listener " + Describe(listener),
                                  blueprint_.NewFrontend(listener).Set("loadbalancer_id", balancer_.id));
    write.reread = blueprint_.ovn;  // A monitor that we have not seen would be fatal.
    return write;
  }

  Result<std::optional<Write>> FixTraffic(const Listener& listener) const {
    const Frontend& frontend = *FrontendOf(listener);
    if (!frontend.enabled || frontend.name != blueprint_.Name(listener)) {
      return kListeners.Put("update listener " + Describe(listener), frontend.id,
                            Json::Object({{"name", blueprint_.Name(listener)}, {"admin_state_up", true}}));
    }
    const Pool* pool = PoolOf(listener);
    if (pool == nullptr) {
      return kPools.Post("add a pool to listener " + Describe(listener),
                         blueprint_.NewPool(listener).Set("listener_id", frontend.id));
    }
    if (!pool->enabled || pool->algorithm != blueprint_.Algorithm()) {
      return kPools.Put("update the pool of listener " + Describe(listener), pool->id,
                        Json::Object({{"lb_algorithm", blueprint_.Algorithm()}, {"admin_state_up", true}}));
    }
    return FixMembers(listener, *pool);
  }

  Result<std::optional<Write>> FixMembers(const Listener& listener, const Pool& pool) const {
    std::map<IpAddress, const Member*> kept;
    bool right = pool.members.size() == wanted_.members.size();
    for (const Member& member : pool.members) {
      const bool stays =
          member.port == listener.target_port && std::ranges::binary_search(wanted_.members, member.address);
      if (stays) kept[member.address] = &member;
      right &= stays && member.enabled && member.plain && member.monitor_port == Blueprint::MonitorPort(listener) &&
               !Expired(member);
    }
    if (right) return std::nullopt;

    Json members = Json::Array();
    for (const IpAddress& address : wanted_.members) {
      // A member cannot move to another subnet.
      std::string subnet_id = kept.contains(address) ? kept[address]->subnet_id : "";
      if (subnet_id.empty()) subnet_id = TRY(SubnetForNewMembers());
      members.Append(Blueprint::NewMember(listener, address, subnet_id));
    }
    return Inside(pool, {.summary = "set the members of listener " + Describe(listener),
                         .reread = kept.size() < pool.members.size(),
                         .service = kOctavia,
                         .method = "PUT",
                         .path = MembersOf(pool.id).path,
                         .body = Json::Object({{"members", members}})});
  }

  // If the name no longer leads to one subnet, the present members show which was meant.
  Result<std::string> SubnetForNewMembers() const {
    if (member_subnet_) return member_subnet_;
    for (const Pool& pool : parts_.pools) {
      if (!pool.members.empty() && !pool.members[0].subnet_id.empty()) return pool.members[0].subnet_id;
    }
    return member_subnet_;
  }

  std::optional<Write> FixMonitor(const Listener& listener, const Pool& pool) const {
    if (!pool.monitor) {
      if (!listener.health_check) return std::nullopt;
      return Inside(pool, kMonitors.Post("add a health monitor to listener " + Describe(listener),
                                         blueprint_.NewMonitor(listener).Set("pool_id", pool.id)));
    }
    if (!listener.health_check || pool.monitor->type != Blueprint::MonitorType(listener) || Expired(*pool.monitor)) {
      return DeleteMonitor(pool);
    }
    Json settings = Blueprint::MonitorSettings(*listener.health_check);
    if (pool.monitor->settings == settings) return std::nullopt;
    return Inside(pool, kMonitors.Put("update the health monitor of listener " + Describe(listener), pool.monitor_id,
                                      std::move(settings)));
  }

  const Balancer& balancer_;
  const Parts& parts_;
  const DesiredLoadBalancer& wanted_;
  const Blueprint blueprint_;
  const Result<std::string> member_subnet_;
};

// "pool ID" for the first part with this status, or empty.
std::string FindPart(const Parts& parts, std::string_view status) {
  const auto describe = [](std::string_view noun, const Part& part) {
    return fmt::format("{} {}", noun, Printable(part.id));
  };
  for (const Frontend& frontend : parts.frontends) {
    if (frontend.status == status) return describe("listener", frontend);
  }
  for (const Pool& pool : parts.pools) {
    if (pool.status == status) return describe("pool", pool);
    if (pool.monitor && pool.monitor->status == status) return describe("health monitor", *pool.monitor);
    for (const Member& member : pool.members) {
      if (member.status == status) return "member " + member.address.ToString();
    }
  }
  return "";
}

Result<const Balancer*> DetailOf(const Owned& resource) {
  const auto* balancer = std::any_cast<Balancer>(&resource->detail);
  if (balancer == nullptr) return Unavailable(resource->Describe() + " has not been read in full.");
  return balancer;
}

cloud::Waiting Busy(const Balancer& balancer) { return {"the load balancer is " + Printable(balancer.status)}; }

Error Broken(const Owned& resource, const Balancer& balancer) {
  return Unavailable(
      fmt::format("{} is in {}, and Octavia takes no changes to it. Have the cloud's operator fail it "
                  "over, or delete it to have a new one made.",
                  resource->Describe(), Printable(balancer.status)));
}

}  // namespace

void AddLacksOf(std::string_view provider, Capabilities& capabilities) {
  if (provider != kOvn) return;
  const auto lacks = [&](Feature feature, std::string_view what) {
    capabilities.lacks[feature] = fmt::format(
        "uses Octavia's ovn provider, which has no {}. Do without, or use an "
        "account whose spec.openstack.loadBalancerProvider is amphora.",
        what);
  };
  lacks(Feature::kProxyProtocol, "PROXY protocol");
  lacks(Feature::kHttpHealthCheck, "HTTP health checks");
  lacks(Feature::kHealthCheckPort, "health checks on another port");
}

Result<Write> CreateBalancer(const Permit& permit, const Desired& desired, const std::string& provider,
                             const Defaults& defaults, const Topology& topology) {
  const auto& wanted = desired.as<DesiredLoadBalancer>();
  const StringMap& placement = desired.placement;
  const IpFamily family = wanted.internal && !wanted.members.empty() ? wanted.members[0].family() : IpFamily::kIPv4;
  const Subnet subnet = TRY(PlacesItself(placement) ? topology.FindSubnet(ClaimReference(placement, "network"),
                                                                          ClaimReference(placement, "subnet"), family)
                                                    : topology.FindSubnet(defaults.network, defaults.subnet, family));
  if (!wanted.internal && subnet.cidr.family() != IpFamily::kIPv4) {
    return Invalid(
        fmt::format("spec.scope: no floating IP can lead to IPv6 subnet {}. Name an IPv4 subnet, or set "
                    "scope: Internal.",
                    subnet.Describe()));
  }
  const std::string member_subnet = TRY(MemberSubnet(placement, subnet.id, defaults, topology));
  const Blueprint blueprint(permit.mark(), provider, defaults);
  TRY(blueprint.Check(wanted, subnet.cidr.family()));

  Json listeners = Json::Array();
  for (const Listener& listener : wanted.listeners) {
    Json pool = blueprint.NewPool(listener).Set("members", Json::Array());
    for (const IpAddress& address : wanted.members) {
      pool.At("members").Append(Blueprint::NewMember(listener, address, member_subnet));
    }
    // ovn would accept a monitor here, and never make it.
    if (listener.health_check && !blueprint.ovn) pool.Set("healthmonitor", blueprint.NewMonitor(listener));
    listeners.Append(blueprint.NewFrontend(listener).Set("default_pool", std::move(pool)));
  }
  const std::string name = permit.Name(kMaxNameLength);
  Json balancer = Json::Object({{"name", name},
                                {"tags", TagsWithMark({}, permit.mark())},
                                {"provider", provider},
                                {"vip_subnet_id", subnet.id},
                                {"listeners", listeners}});
  // Both belong to amphorae; ovn refuses them.
  if (!blueprint.ovn && !defaults.balancer_flavor_id.empty()) balancer.Set("flavor_id", defaults.balancer_flavor_id);
  if (!blueprint.ovn && !defaults.balancer_zone.empty()) balancer.Set("availability_zone", defaults.balancer_zone);
  return kBalancers.Post(fmt::format("create load balancer {} on subnet {}", name, subnet.Describe()), balancer);
}

Result<cloud::Next> ConvergeBalancer(const Owned& resource, const Desired& desired, const Defaults& defaults,
                                     const Topology& topology) {
  const Balancer& balancer = *TRY(DetailOf(resource));
  if (balancer.pending()) return Busy(balancer);
  if (balancer.status != "ACTIVE") return Broken(resource, balancer);
  if (!balancer.parts) return cloud::Waiting{"the load balancer changed while it was being read"};
  // ovn calls a balancer ACTIVE after each part. PENDING_UPDATE, though, it can leave on a part for good.
  for (const char* status : {"PENDING_CREATE", "PENDING_DELETE"}) {
    const std::string part = FindPart(*balancer.parts, status);
    if (!part.empty()) return cloud::Waiting{fmt::format("{} is {}", part, status)};
  }

  const auto& wanted = desired.as<DesiredLoadBalancer>();
  const Blueprint blueprint(resource.mark(), balancer.provider, defaults);
  TRY(blueprint.Check(wanted, resource->as<LoadBalancer>().internal_address.value_or(IpAddress()).family()));
  const Repair repair(balancer, wanted, blueprint,
                      MemberSubnet(desired.placement, balancer.subnet_id, defaults, topology));
  if (std::optional<Write> write = TRY(repair.NextWrite())) return cloud::Step(resource, *std::move(write));

  const std::string failed = FindPart(*balancer.parts, "ERROR");
  if (failed.empty()) return cloud::Settled{};
  return Unavailable(fmt::format("{} of {} is in ERROR, and is tried again every {}.{}", failed, resource->Describe(),
                                 FormatDuration(kFailedPartPause),
                                 blueprint.ovn ? " For a health check, ovn needs each member to be the address of a "
                                                 "Neutron port in the member subnet."
                                               : ""));
}

Result<cloud::Next> RemarkBalancer(const Owned& resource, const Mark& mark) {
  const Balancer& balancer = *TRY(DetailOf(resource));
  if (balancer.pending()) return Busy(balancer);
  if (balancer.status != "ACTIVE") return Broken(resource, balancer);
  return cloud::Step(resource, kBalancers.Put("change the mark of " + resource->Describe(), balancer.id,
                                              Json::Object({{"tags", TagsWithMark(balancer.tags, mark)}})));
}

Result<cloud::Next> DeleteBalancer(const Owned& resource) {
  const Balancer& balancer = *TRY(DetailOf(resource));
  if (balancer.pending()) return Busy(balancer);
  return cloud::Step(resource, kBalancers.Delete("delete " + resource->Describe(), balancer.id));
}

}  // namespace claimant::openstack
