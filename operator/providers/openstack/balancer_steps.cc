#include "operator/providers/openstack/balancer_steps.h"

#include "operator/providers/openstack/balancer_repair.h"

namespace claimant::openstack {
namespace {

using cloud::Write;

constexpr size_t kMaxNameLength = 255;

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
    if (listener.health_check && !blueprint.ovn()) pool.Set("healthmonitor", blueprint.NewMonitor(listener));
    listeners.Append(blueprint.NewFrontend(listener).Set("default_pool", std::move(pool)));
  }
  const std::string name = permit.Name(kMaxNameLength);
  Json balancer = Json::Object({{"name", name},
                                {"tags", TagsWithMark({}, permit.mark())},
                                {"provider", provider},
                                {"vip_subnet_id", subnet.id},
                                {"listeners", listeners}});
  // Both belong to amphorae; ovn refuses them.
  if (!blueprint.ovn() && !defaults.balancer_flavor_id.empty()) balancer.Set("flavor_id", defaults.balancer_flavor_id);
  if (!blueprint.ovn() && !defaults.balancer_zone.empty()) balancer.Set("availability_zone", defaults.balancer_zone);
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
  const Result<std::string> member_subnet = MemberSubnet(desired.placement, balancer.subnet_id, defaults, topology);
  if (std::optional<Write> write = TRY(NextRepair(balancer, wanted, blueprint, member_subnet)))
    return cloud::Step(resource, *std::move(write));

  const std::string failed = FindPart(*balancer.parts, "ERROR");
  if (failed.empty()) return cloud::Settled{};
  return Unavailable(fmt::format("{} of {} is in ERROR, and is tried again every {}.{}", failed, resource->Describe(),
                                 FormatDuration(kFailedPartPause),
                                 blueprint.ovn() ? " For a health check, ovn needs each member to be the address of a "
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
