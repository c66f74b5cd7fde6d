#include "operator/providers/openstack/balancer_steps.h"

#include <algorithm>

#include "operator/providers/openstack/balancer_repair.h"
#include "operator/providers/openstack/conventions.h"

namespace claimant::openstack {
namespace {

using cloud::Write;

bool PlacesItself(const StringMap& placement) {
  return !Lookup(placement, "network").empty() || !Lookup(placement, "subnet").empty();
}

Result<Subnet> VipSubnet(const Desired& desired, const Findings& found) {
  const auto& wanted = desired.as<DesiredLoadBalancer>();
  const bool ipv6 = wanted.families.front() == IpFamily::kIPv6;
  if (ipv6 && !wanted.internal) {
    return Invalid("spec.families: OpenStack's floating IPs are IPv4 only. Set scope: Internal for an IPv6 balancer.");
  }
  // IPv4 is what a claim gets by saying nothing, so an internal balancer still follows its members.
  const IpFamily family =
      !ipv6 && wanted.internal && !wanted.members.empty() ? wanted.members[0].family() : wanted.families.front();
  const StringMap& placement = desired.placement;
  const Topology& topology = found.topology;
  Subnet subnet =
      TRY(PlacesItself(placement)
              ? topology.FindSubnet(ClaimReference(placement, "network"), ClaimReference(placement, "subnet"), family)
              : topology.FindSubnet(found.defaults.network, found.defaults.subnet, family));
  if (subnet.cidr.family() == IpFamily::kIPv6) {
    if (wanted.internal) return subnet;
    return Invalid(fmt::format(
        "spec.scope: no floating IP can lead to IPv6 subnet {}. Name an IPv4 subnet, or set scope: Internal.",
        subnet.Describe()));
  }
  if (ipv6 && !Lookup(placement, "subnet").empty()) {
    return Invalid(
        fmt::format("spec.openstack.subnet: {} is not an IPv6 subnet. Name one that is.", subnet.Describe()));
  }
  return ipv6 ? topology.SiblingOf(subnet, family) : subnet;
}

// By its ID, since the subnet of a balancer that exists need not be visible.
Result<std::string> MemberSubnet(const Desired& desired, const std::string& vip_subnet_id, const Findings& found) {
  const Reference own = ClaimReference(desired.placement, "memberSubnet");
  if (!own.empty()) return TRY(found.topology.FindSubnet({}, own, IpFamily::kIPv4)).id;

  std::string id = vip_subnet_id;
  if (!PlacesItself(desired.placement) && !found.defaults.member_subnet.empty()) {
    id = TRY(found.topology.FindSubnet({}, found.defaults.member_subnet, IpFamily::kIPv4)).id;
  }
  const std::vector<IpAddress>& members = desired.as<DesiredLoadBalancer>().members;
  const Subnet* subnet = found.topology.SubnetWithId(id);
  if (subnet == nullptr || members.empty()) return id;
  const Result<Subnet> sibling = found.topology.SiblingOf(*subnet, members.front().family());
  return sibling ? sibling->id : id;
}

// If the name no longer leads to one subnet, the present members show which was meant.
Result<std::string> MemberSubnet(const Desired& desired, const Balancer& balancer, const Findings& found) {
  Result<std::string> named = MemberSubnet(desired, balancer.subnet_id, found);
  if (named) return named;
  for (const Pool& pool : balancer.parts->pools) {
    if (!pool.members().empty() && !pool.members()[0].subnet_id.empty()) return pool.members()[0].subnet_id;
  }
  return named;
}

Result<Subnet> Visible(const Result<std::string>& subnet_id, const Topology& topology) {
  if (!subnet_id) return subnet_id.error();
  if (const Subnet* subnet = topology.SubnetWithId(*subnet_id)) return *subnet;
  return NotFound(
      fmt::format("the project cannot see subnet {}. Set spec.openstack.memberSubnet.", Printable(*subnet_id)));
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
    for (const Member& member : pool.members()) {
      if (member.status == status) return "member " + member.address.ToString();
    }
  }
  return "";
}

cloud::Waiting Busy(const Balancer& balancer) { return {"the load balancer is " + Printable(balancer.status)}; }

Error Unread(const Resource& resource) { return Unavailable(resource.Describe() + " has not been read in full."); }

// What stands in the way of any change but a delete, or nothing if the balancer is ACTIVE.
template <typename Proof>
Result<std::optional<cloud::Next>> Obstacle(const Proof& resource) {
  const auto* balancer = std::any_cast<Balancer>(&resource->detail);
  if (balancer == nullptr) return Unread(*resource);
  if (balancer->status == "ACTIVE") return std::nullopt;
  if (balancer->pending()) return cloud::Next(Busy(*balancer));
  // Only its security group remains.
  if (balancer->status == kGone) {
    return cloud::Next(cloud::Step(resource, *ChangeSecurityGroups(*resource, *balancer->groups, std::nullopt)));
  }
  return Unavailable(
      fmt::format("{} is in {}, and Octavia takes no changes to it. Have the cloud's operator fail it "
                  "over, or delete it to have a new one made.",
                  resource->Describe(), Printable(balancer->status)));
}

const Balancer& BalancerOf(const Resource& resource) { return std::any_cast<const Balancer&>(resource.detail); }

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
  // Older releases accept it and do nothing, and no reply tells which release this is.
  lacks(Feature::kClientAffinity, "session affinity");
}

Result<Write> CreateBalancer(const Permit& permit, const Desired& desired, const Findings& found) {
  const auto& wanted = desired.as<DesiredLoadBalancer>();
  const Defaults& defaults = found.defaults;
  const std::string provider = TRY(found.balancer_provider);
  const Subnet subnet = TRY(VipSubnet(desired, found));
  const std::string member_subnet = TRY(MemberSubnet(desired, subnet.id, found));
  const Blueprint blueprint(permit.mark(), provider, subnet.cidr.family(), wanted, defaults);
  TRY(blueprint.Check());
  TRY(blueprint.Firewall(Visible(member_subnet, found.topology), found.machines));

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

Result<cloud::Next> ConvergeBalancer(const Owned& resource, const Desired& desired, const Findings& found) {
  if (std::optional<cloud::Next> next = TRY(Obstacle(resource))) return *std::move(next);
  const Balancer& balancer = BalancerOf(*resource);
  if (!balancer.parts || !balancer.groups) return cloud::Waiting{"the load balancer changed while it was being read"};
  // ovn calls a balancer ACTIVE after each part. PENDING_UPDATE, though, it can leave on a part for good.
  for (const char* status : {"PENDING_CREATE", "PENDING_DELETE"}) {
    const std::string part = FindPart(*balancer.parts, status);
    if (!part.empty()) return cloud::Waiting{fmt::format("{} is {}", part, status)};
  }

  const auto& wanted = desired.as<DesiredLoadBalancer>();
  const IpFamily family = resource->as<LoadBalancer>().internal_address.value_or(IpAddress()).family();
  if (family == IpFamily::kIPv4 && wanted.families.front() != family) {
    return Invalid(
        fmt::format("spec.families: {} has an IPv4 address. Make the claim again with IPv4.", resource->Describe()));
  }
  const Blueprint blueprint(resource.mark(), balancer.provider, family, wanted, found.defaults);
  TRY(blueprint.Check());
  const Result<std::string> member_subnet = MemberSubnet(desired, balancer, found);
  const std::optional<Opening> opening =
      TRY(blueprint.Firewall(Visible(member_subnet, found.topology), found.machines));

  std::optional<Write> write = TRY(NextRepair(balancer, blueprint, member_subnet));
  if (!write) write = ChangeSecurityGroups(*resource, *balancer.groups, opening);
  if (write) return cloud::Step(resource, *std::move(write));

  const std::string failed = FindPart(*balancer.parts, "ERROR");
  if (failed.empty()) return cloud::Settled{};
  return Unavailable(fmt::format("{} of {} is in ERROR, and is tried again every {}.{}", failed, resource->Describe(),
                                 FormatDuration(kFailedPartPause),
                                 blueprint.ovn() ? " For a health check, ovn needs each member to be the address of a "
                                                   "Neutron port in the member subnet."
                                                 : ""));
}

Result<cloud::Next> AcquireBalancer(const Acquisition& resource) {
  if (std::optional<cloud::Next> next = TRY(Obstacle(resource))) return *std::move(next);
  const Balancer& balancer = BalancerOf(*resource);
  std::vector<std::string> tags;
  std::vector<std::string> stock_tags;
  for (const std::string& tag : balancer.tags) (IsStockTag(tag) ? stock_tags : tags).push_back(tag);
  if (stock_tags.size() > 1) {
    return Invalid(
        fmt::format("spec.existing: {} is shared by several Services ({}), and would lose the listeners of "
                    "the others. Give them balancers of their own first.",
                    resource->Describe(), Printable(Join(stock_tags))));
  }
  Json fields = Json::Object(
      {{"name", resource.permit().Name(kMaxNameLength)}, {"tags", TagsWithMark(tags, resource.permit().mark())}});
  if (balancer.stock_description) fields.Set("description", "");
  return cloud::Step(resource, kBalancers.Put((resource.adopting() ? "adopt " : "take over ") + resource->Describe(),
                                              balancer.id, fields));
}

Result<cloud::Next> RemarkBalancer(const Owned& resource, const Mark& mark) {
  if (std::optional<cloud::Next> next = TRY(Obstacle(resource))) return *std::move(next);
  const Balancer& balancer = BalancerOf(*resource);
  return cloud::Step(resource, kBalancers.Put("change the mark of " + resource->Describe(), balancer.id,
                                              Json::Object({{"tags", TagsWithMark(balancer.tags, mark)}})));
}

Result<cloud::Next> DeleteBalancer(const Owned& resource) {
  const auto* balancer = std::any_cast<Balancer>(&resource->detail);
  if (balancer != nullptr && balancer->pending()) return Busy(*balancer);
  if (balancer == nullptr || !balancer->groups) return Unread(*resource);
  std::optional<Write> write = ChangeSecurityGroups(*resource, *balancer->groups, std::nullopt);
  return cloud::Step(resource,
                     write ? *std::move(write) : kBalancers.Delete("delete " + resource->Describe(), balancer->id));
}

}  // namespace claimant::openstack
