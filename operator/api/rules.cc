#include "operator/api/rules.h"

#include <algorithm>

namespace claimant::api {
namespace {

struct Need {
  Feature feature;
  std::string field;
};

void AddNeeds(const Listener& listener, const std::string& path, std::vector<Need>& needs) {
  if (listener.protocol == Protocol::kUdp) needs.push_back({Feature::kUdp, path + ".protocol"});
  if (listener.protocol == Protocol::kSctp) needs.push_back({Feature::kSctp, path + ".protocol"});
  if (listener.proxy_protocol) needs.push_back({Feature::kProxyProtocol, path + ".proxyProtocol"});
  if (const auto& check = listener.health_check) {
    if (!check->http_path.empty()) needs.push_back({Feature::kHttpHealthCheck, path + ".healthCheck.httpPath"});
    if (check->port != listener.target_port) needs.push_back({Feature::kHealthCheckPort, path + ".healthCheck.port"});
  }
}

// The features that a claim uses, each with the field that asks for it.
std::vector<Need> NeedsOf(const Claim& claim) {
  std::vector<Need> needs;
  if (const auto* ip = std::get_if<DesiredFloatingIp>(&claim.desired.body)) {
    needs.push_back({Feature::kFloatingIps, "spec.accountName"});
    if (ip->family == IpFamily::kIPv6) needs.push_back({Feature::kIpv6FloatingIps, "spec.family"});
    if (ip->address) needs.push_back({Feature::kChosenAddress, "spec.address"});
  } else if (const auto* route = std::get_if<DesiredRoute>(&claim.desired.body)) {
    needs.push_back({Feature::kRoutes, "spec.destination"});
    if (route->destination.family() == IpFamily::kIPv6) needs.push_back({Feature::kIpv6Routes, "spec.destination"});
    // Retain must stay open as the way out of a delete that the cloud refuses.
    if (claim.retain && !claim.meta.deleted) needs.push_back({Feature::kRetainedRoutes, "spec.reclaimPolicy"});
  } else {
    needs.push_back({Feature::kLoadBalancers, "spec.accountName"});
    const size_t addresses = claim.floating_ip_claims.size();
    if (addresses > 0) needs.push_back({Feature::kBalancerFloatingIps, "spec.floatingIPClaimNames"});
    if (addresses > 1) needs.push_back({Feature::kSeveralFloatingIps, "spec.floatingIPClaimNames"});
    const auto& listeners = claim.desired.as<DesiredLoadBalancer>().listeners;
    for (size_t i = 0; i < listeners.size(); ++i) AddNeeds(listeners[i], fmt::format("spec.listeners[{}]", i), needs);
  }
  return needs;
}

// Placement that a balancer only passes on to its generated address would otherwise be ignored.
void CheckAddressPlacement(const Claim& claim, const Account& account, const Capabilities& capabilities,
                           Faults& faults) {
  if (claim.name.kind != Kind::kLoadBalancer || !capabilities.Has(Feature::kBalancerFloatingIps)) return;
  if (claim.floating_ip_claims.empty() && !claim.desired.as<DesiredLoadBalancer>().internal) return;
  for (const std::string_view field : account.provider.cloud->schema.claim_fields[Kind::kFloatingIp]) {
    if (!claim.desired.placement.contains(field)) continue;
    faults.Add(fmt::format("spec.{}.{}", claim.provider, field),
               "places only an address that is generated for this balancer, and it has none. Set it on the "
               "FloatingIPClaim instead.");
  }
}

}  // namespace

Faults CheckAgainstAccount(const Claim& claim, const Account& account, const Capabilities& capabilities,
                           const Cluster& cluster) {
  Faults faults;
  const std::string_view provider = account.provider.cloud->schema.name;
  if (!claim.provider.empty() && claim.provider != provider) {
    faults.Add("spec." + claim.provider, fmt::format("account {} is on {}. Remove this block, or name another account.",
                                                     Quote(account.name), provider));
  }
  for (Need& need : NeedsOf(claim)) {
    if (capabilities.Has(need.feature)) continue;
    faults.Add(std::move(need.field),
               fmt::format("account {} {}", Quote(account.name), capabilities.lacks.at(need.feature)));
  }
  CheckAddressPlacement(claim, account, capabilities, faults);

  for (size_t i = 0; i < claim.floating_ip_claims.size(); ++i) {
    const Claim* address = cluster.FindClaim({Kind::kFloatingIp, claim.name.ns, claim.floating_ip_claims[i]});
    if (address == nullptr || address->account == claim.account) continue;
    faults.Add(fmt::format("spec.floatingIPClaimNames[{}]", i),
               fmt::format("{} belongs to account {}, not {}. Name an address of the same account.",
                           address->name.ToString(), Quote(address->account), Quote(claim.account)));
  }
  return faults;
}

std::optional<Fault> CheckAllowed(const Claim& claim, const Account& account, const Cluster& cluster) {
  if (claim.name.kind == Kind::kRoute || account.allow_claims.empty()) return std::nullopt;
  const StringMap* labels = cluster.FindNamespace(claim.name.ns);
  if (labels != nullptr && account.allow_claims.Matches(*labels)) return std::nullopt;
  return Fault{
      "spec.accountName",
      fmt::format("namespace {} may not use account {}. Ask an administrator to label the namespace so that it "
                  "matches spec.allow.claims of the CloudAccount.",
                  Quote(claim.name.ns), Quote(account.name)),
      ErrorKind::kDenied};
}

Fault DescribeConflict(const Claim& loser, const Claim& winner) {
  const auto fault = [&](const char* field, const std::string& what, std::string_view way_out) {
    return Fault{field, fmt::format("{} already claims {}. {}", winner.name.ToString(), what, way_out),
                 ErrorKind::kConflict};
  };
  if (const auto* route = std::get_if<DesiredRoute>(&winner.desired.body)) {
    return fault("spec.destination", route->destination.ToString(), "Delete one of the two, or route another range.");
  }
  if (const auto* ip = std::get_if<DesiredFloatingIp>(&winner.desired.body)) {
    return fault("spec.address", ip->address->ToString(), "Delete one of the two, or ask for another address.");
  }
  const auto shared = std::ranges::find_first_of(loser.floating_ip_claims, winner.floating_ip_claims);
  return fault("spec.floatingIPClaimNames",
               shared == loser.floating_ip_claims.end() ? "the same address" : "FloatingIPClaim " + Quote(*shared),
               "An address serves one balancer: remove it from one of the two.");
}

std::vector<const Account*> PrefixContenders(const Account& account, const Cluster& cluster) {
  std::vector<const Account*> others;
  for (const auto& [name, other] : cluster.accounts()) {
    if (name != account.name && other.spec.prefix == account.prefix &&
        other.spec.provider.cloud == account.provider.cloud) {
      others.push_back(&other.spec);
    }
  }
  return others;
}

Fault DescribeConflict(const Account& loser, const Account& winner) {
  return {"spec.clusterPrefix",
          fmt::format("CloudAccount {} already uses {} with this provider. Give this account another prefix.",
                      Quote(winner.name), Quote(loser.prefix)),
          ErrorKind::kConflict};
}

bool DestinationsClash(const Cidr& a, const Cidr& b, bool nesting_allowed) {
  return a == b || (!nesting_allowed && a.length() > 0 && b.length() > 0 && a.Overlaps(b));
}

}  // namespace claimant::api
