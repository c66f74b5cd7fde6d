#include <algorithm>

#include "operator/controllers/loadbalancer/loadbalancer.h"
#include "operator/controllers/loadbalancer/on_node.h"
#include "operator/controllers/pool/pool.h"

namespace claimant::controllers::loadbalancer {
namespace {

using lifecycle::Need;
using lifecycle::Review;

constexpr int kKubeProxyHealthPort = 10256;

void AddNeeds(const Listener& listener, const std::string& path, std::vector<Need>& needs) {
  if (listener.protocol == Protocol::kUdp) needs.push_back({Feature::kUdp, path + ".protocol"});
  if (listener.protocol == Protocol::kSctp) needs.push_back({Feature::kSctp, path + ".protocol"});
  if (listener.proxy_protocol) needs.push_back({Feature::kProxyProtocol, path + ".proxyProtocol"});
  if (listener.proxy_version == 2) needs.push_back({Feature::kProxyProtocolV2, path + ".proxyProtocolVersion"});
  if (listener.application_protocol != ApplicationProtocol::kPassthrough) {
    const bool https = listener.application_protocol == ApplicationProtocol::kHttps;
    needs.push_back({https ? Feature::kHttpsListeners : Feature::kHttpListeners, path + ".applicationProtocol"});
  }
  if (!listener.health_check) return;
  const HealthCheck& check = *listener.health_check;
  const auto need = [&](bool asked, Feature feature, std::string_view field) {
    if (asked) needs.push_back({feature, fmt::format("{}.healthCheck.{}", path, field)});
  };
  need(!check.http_path.empty(), Feature::kHttpHealthCheck, "httpPath");
  need(check.https, Feature::kHttpsHealthCheck, "https");
  need(!check.host.empty(), Feature::kHealthCheckHost, "host");
  need(!check.status_codes.empty(), Feature::kHealthCheckStatusCodes, "statusCodes");
  need(check.port != listener.target_port, Feature::kHealthCheckPort, "port");
  need(check.success_threshold != 1, Feature::kSuccessThreshold, "successThreshold");
}

// A field that a balancer only passes on to its generated address must reach that address, or it would be ignored.
void CheckAddressOptions(const Review& review, const Capabilities& capabilities, FieldErrors& errors) {
  const api::Claim& claim = review.claim;
  const Json& block = claim.desired->options().block();
  // A balancer that had to become internal may keep the fields of the address that it had.
  if (block.IsNull() || !capabilities.Has(Feature::kBalancerFloatingIps) ||
      !capabilities.Has(Feature::kExternalBalancers))
    return;
  const bool generates = claim.floating_ip_claims.empty() && !claim.desired->as<DesiredLoadBalancer>().internal;
  const api::Claim* address = review.cluster.FindClaim(api::GeneratedAddressOf(claim.name));
  const bool placed = address != nullptr && !address->meta.deleted && !address->status.id.empty();
  for (const cloud::Option* option : review.account.provider.cloud->schema.AddressOptions()) {
    if (option->In(block).IsNull()) continue;
    const std::string field = fmt::format("spec.{}.{}", claim.provider, option->Path());
    // An internal balancer keeps its generated address for the way back.
    if (!generates && (address == nullptr || !claim.floating_ip_claims.empty())) {
      errors.Add(field,
                 "places only an address that is generated for this balancer, and it has none. Set it on the "
                 "FloatingIPClaim instead.");
    } else if (placed && option->fixed && option->In(block) != option->In(address->desired->options().block())) {
      errors.Add(field, fmt::format("differs from that of {}, which the balancer has kept, and an address cannot move. "
                                    "Change it back, or remove it.",
                                    address->name.ToString()));
    }
  }
}

// The webhook should refuse the balancer's claim, rather than the one that would be generated for it.
void CheckGeneratedAddress(const api::Claim& claim, const Capabilities& capabilities, FieldErrors& errors) {
  const auto& balancer = claim.desired->as<DesiredLoadBalancer>();
  if (balancer.internal || !claim.floating_ip_claims.empty() || !capabilities.Has(Feature::kBalancerFloatingIps))
    return;
  const DesiredFloatingIp address{.family = balancer.families.front(), .options = balancer.options};
  for (const auto rule : capabilities.address_rules) rule(address, errors);
}

void CheckNamedAddresses(const api::Claim& claim, const api::ClusterCache& cluster, FieldErrors& errors) {
  for (size_t i = 0; i < claim.floating_ip_claims.size(); ++i) {
    const api::Claim* address = cluster.FindClaim({Kind::kFloatingIp, claim.name.ns, claim.floating_ip_claims[i]});
    if (address == nullptr) continue;
    const std::string field = fmt::format("spec.floatingIPClaimNames[{}]", i);
    if (address->account != claim.account) {
      errors.Add(field, fmt::format("{} belongs to account {}, not {}. Name an address of the same account.",
                                    address->name.ToString(), Quote(address->account), Quote(claim.account)));
    } else if (address->targets->any()) {
      errors.Add(field, address->name.ToString() + " has a target of its own. Remove that, or name another address.",
                 ErrorKind::kAmbiguous);
    }
  }
}

// Null while the account's cloud is unknown. A change is then admitted, and the reconciler has the last word.
const Capabilities* CapabilitiesFor(const Json& spec, const api::ClusterCache& cluster) {
  const auto* account = cluster.FindAccount(std::string(spec["accountName"].AsString().value_or("default")));
  return account == nullptr || !account->settings ? nullptr : &(*account->settings)->capabilities();
}

class BalancerValidator final : public lifecycle::Validator {
  std::optional<FieldError> Authorize(const Review& review) const override {
    if (auto refusal = Validator::Authorize(review)) return refusal;
    if (review.claim.on_node) {
      return review.NeedPermission(review.account.allow_node_targets, "nodeTargets", "spec.mode",
                                   "put an address on a node");
    }
    return AuthorizeMembers(review, review.claim.desired->as<DesiredLoadBalancer>().members);
  }

  std::vector<Need> NeedsOf(const api::Claim& claim) const override {
    const auto& balancer = claim.desired->as<DesiredLoadBalancer>();
    std::vector<Need> needs{claim.on_node ? Need{Feature::kServicesOnNodes, "spec.mode"}
                                          : Need{Feature::kLoadBalancers, "spec.accountName"}};
    if (!balancer.internal) needs.push_back({Feature::kExternalBalancers, "spec.scope"});
    if (balancer.manage_security_group == true) needs.push_back({Feature::kSecurityGroups, "spec.manageSecurityGroup"});
    if (claim.on_node) return needs;
    const size_t addresses = claim.floating_ip_claims.size();
    if (addresses > 0) needs.push_back({Feature::kBalancerFloatingIps, "spec.floatingIPClaimNames"});
    if (!claim.pool_name.empty()) needs.push_back({Feature::kBalancerFloatingIps, "spec.poolName"});
    if (addresses > 1) needs.push_back({Feature::kSeveralFloatingIps, "spec.floatingIPClaimNames"});
    if (balancer.families.size() > 1) needs.push_back({Feature::kDualStackBalancers, "spec.families"});
    if (balancer.families == std::vector{IpFamily::kIPv6}) needs.push_back({Feature::kIpv6Balancers, "spec.families"});
    if (!balancer.source_ranges.empty()) needs.push_back({Feature::kSourceRanges, "spec.sourceRanges"});
    if (balancer.internal_address) needs.push_back({Feature::kChosenInternalAddress, "spec.internalAddress"});
    if (balancer.client_affinity) needs.push_back({Feature::kClientAffinity, "spec.sessionAffinity"});
    for (size_t i = 0; i < balancer.listeners.size(); ++i)
      AddNeeds(balancer.listeners[i], fmt::format("spec.listeners[{}]", i), needs);
    return needs;
  }

  void Check(const Review& review, const Capabilities& capabilities, FieldErrors& errors) const override {
    CheckAddressOptions(review, capabilities, errors);
    if (review.claim.on_node) {
      CheckOnNode(review, capabilities, errors);
    } else {
      for (const auto rule : capabilities.balancer_rules) rule(review.claim.desired->as<DesiredLoadBalancer>(), errors);
    }
    CheckGeneratedAddress(review.claim, capabilities, errors);
    CheckNamedAddresses(review.claim, review.cluster, errors);
    const api::Claim* source = review.cluster.FindPool(review.claim.pool_name);
    if (auto misfit = source ? pool::CheckFit(review, *source, "spec.poolName") : std::nullopt)
      errors.Add(misfit->field, misfit->message);
  }

  std::vector<FieldError> CheckUpdate(const Json& spec, const Json& old, const api::ClaimStatus& status,
                                      const api::ClusterCache& cluster) const override {
    const Capabilities* cloud = CapabilitiesFor(spec, cluster);
    const bool rescoped = (spec["scope"].Text() == "Internal") != (old["scope"].Text() == "Internal");
    const std::optional<IpFamily> sole = old["families"].Items().size() > 1 ? SoleFamilyOf(status) : std::nullopt;
    const bool narrowed = sole && spec["families"] == Json::Array({NameOf(*sole)});
    std::vector<FieldError> errors =
        narrowed || (rescoped && (cloud == nullptr || FamiliesFollowScope(*cloud)))
            ? lifecycle::CheckUnchanged(spec, old, {"accountName", "poolName"})
            : lifecycle::CheckUnchanged(spec, old, {"accountName", "families", "poolName"});
    if (rescoped && cloud != nullptr && !cloud->Has(Feature::kScopeChanges)) {
      errors.push_back({"spec.scope",
                        "cannot be changed on this cloud. Make a claim of another name for the new scope, and then "
                        "delete this one."});
    }
    return errors;
  }

  FieldError DescribeConflict(const api::Claim& loser, const api::Claim& winner) const override {
    const auto shared = std::ranges::find_first_of(loser.floating_ip_claims, winner.floating_ip_claims);
    const bool named = shared != loser.floating_ip_claims.end();
    if (winner.existing && !named)
      return lifecycle::AlreadyClaimed("spec.existing", winner, "that resource", "Delete one of the two.");
    return lifecycle::AlreadyClaimed("spec.floatingIPClaimNames", winner,
                                     named ? "FloatingIPClaim " + Quote(*shared) : "the same address",
                                     "An address serves one balancer: remove it from one of the two.");
  }
};

}  // namespace

const lifecycle::Validator& Validator() {
  static const BalancerValidator validator;
  return validator;
}

bool FamiliesFollowScope(const Capabilities& capabilities) {
  return capabilities.Has(Feature::kScopeChanges) && !capabilities.Has(Feature::kBalancerFloatingIps);
}

std::optional<IpFamily> SoleFamilyOf(const api::ClaimStatus& status) {
  const bool refused = status.readiness && status.readiness->reason == Reason::kInvalidSpec &&
                       status.readiness->message.starts_with("spec.families:");
  const auto own = IpAddress::Parse(status.internal_address);
  if (!refused || !own) return std::nullopt;
  const auto is_alike = [&](const std::string& text) {
    const auto address = IpAddress::Parse(text);
    return address && address->family() == own->family();
  };
  return std::ranges::all_of(status.addresses, is_alike) ? std::optional(own->family()) : std::nullopt;
}

std::optional<FieldError> AuthorizeMembers(const Review& review, const std::vector<IpAddress>& members) {
  const api::Account& account = review.account;
  const auto is_node = [&](const IpAddress& member) { return review.cluster.IsNodeAddress(member); };
  if (!review.claim.targets->nodes() && std::ranges::none_of(members, is_node)) return std::nullopt;
  const auto is_node_port = [&](int port) { return port >= account.first_node_port && port <= account.last_node_port; };
  const auto& listeners = review.claim.desired->as<DesiredLoadBalancer>().listeners;
  for (size_t i = 0; i < listeners.size(); ++i) {
    const auto require = [&](std::string_view field, std::string_view verb, int port) {
      return review.NeedPermission(account.allow_node_targets, "nodeTargets",
                                   fmt::format("spec.listeners[{}].{}", i, field),
                                   fmt::format("{} port {} of a node, which is not a NodePort", verb, port));
    };
    if (!is_node_port(listeners[i].target_port)) return require("targetPort", "balance to", listeners[i].target_port);
    // A check sends requests of the claim's choosing, and a managed firewall opens its port.
    const auto& check = listeners[i].health_check;
    if (check && !is_node_port(check->port) && check->port != kKubeProxyHealthPort) {
      return require("healthCheck.port", "check", check->port);
    }
  }
  return std::nullopt;
}

}  // namespace claimant::controllers::loadbalancer
