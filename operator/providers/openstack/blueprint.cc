#include "operator/providers/openstack/blueprint.h"

#include <algorithm>

namespace claimant::openstack {
namespace {

constexpr int kMaxFailureThreshold = 10;

}  // namespace

Blueprint::Blueprint(const Mark& mark, std::string_view provider, IpFamily family, const DesiredLoadBalancer& wanted,
                     const Defaults& defaults)
    : wanted_(wanted),
      prefix_(IdentityParts::Parse(mark.identity).value_or(IdentityParts()).prefix),
      ovn_(provider == kOvn),
      family_(family),
      manages_group_(wanted.manage_security_group.value_or(defaults.manage_security_groups)),
      algorithm_(ovn_ ? "SOURCE_IP_PORT" : defaults.balancer_method),
      ranges_(wanted.source_ranges) {
  if (algorithm_.empty()) algorithm_ = "ROUND_ROBIN";
  std::erase_if(ranges_, [&](const Cidr& range) { return range.family() != family; });
  // Then there is nothing to enforce.
  if (std::ranges::count(ranges_, 0, &Cidr::length) > 0) ranges_.clear();
}

std::string Blueprint::Name(const Listener& listener) const {
  return fmt::format("{}-{}-{}{}{}", prefix_, ToLower(NameOf(listener.protocol)), listener.port,
                     listener.name.empty() ? "" : "-", listener.name);
}

std::string_view Blueprint::PoolProtocol(const Listener& listener) {
  return listener.proxy_protocol ? "PROXY" : NameOf(listener.protocol);
}

int Blueprint::MonitorPort(const Listener& listener) {
  const int port = listener.health_check ? listener.health_check->port : 0;
  return port == listener.target_port ? 0 : port;
}

std::string_view Blueprint::MonitorType(const Listener& listener) {
  if (!listener.health_check->http_path.empty()) return "HTTP";
  return listener.protocol == Protocol::kUdp ? "UDP-CONNECT" : NameOf(listener.protocol);
}

Json Blueprint::FrontendSettings(const Listener& listener) const {
  Json settings = Json::Object({{"name", Name(listener)}, {"admin_state_up", true}});
  if (ovn_) return settings;
  Json ranges = Json::Array();
  for (const Cidr& range : ranges_) ranges.Append(range.ToString());
  return settings.Set("allowed_cidrs", std::move(ranges));
}

Json Blueprint::PoolSettings(const Listener& listener) const {
  Json settings = Json::Object({{"name", Name(listener)}, {"admin_state_up", true}, {"lb_algorithm", algorithm_}});
  if (ovn_) return settings;
  return settings.Set("session_persistence", persistence().empty() ? Json() : Json::Object({{"type", persistence()}}));
}

Json Blueprint::NewFrontend(const Listener& listener) const {
  Json frontend = FrontendSettings(listener);
  // Octavia before Train does not know the field.
  if (ranges_.empty()) frontend.Erase("allowed_cidrs");
  return frontend.Set("protocol", NameOf(listener.protocol)).Set("protocol_port", listener.port);
}

Json Blueprint::NewPool(const Listener& listener) const {
  Json pool = PoolSettings(listener);
  if (persistence().empty()) pool.Erase("session_persistence");
  return pool.Set("protocol", PoolProtocol(listener));
}

Json Blueprint::NewMember(const Listener& listener, const IpAddress& address, const std::string& subnet_id) {
  const int monitor_port = MonitorPort(listener);
  return Json::Object({{"address", address.ToString()},
                       {"protocol_port", listener.target_port},
                       {"subnet_id", subnet_id},
                       {"monitor_port", monitor_port == 0 ? Json() : Json(monitor_port)},
                       {"admin_state_up", true},
                       {"weight", 1},
                       {"backup", false}});
}

Json Blueprint::MonitorSettings(const HealthCheck& check) {
  Json settings = Json::Object({{"admin_state_up", true},
                                {"delay", check.interval_seconds},
                                {"timeout", check.timeout_seconds},
                                {"max_retries", 1},
                                {"max_retries_down", check.failure_threshold}});
  if (check.http_path.empty()) return settings;
  return settings.Set("url_path", check.http_path).Set("http_method", "GET").Set("expected_codes", "200-299");
}

Json Blueprint::NewMonitor(const Listener& listener) const {
  return MonitorSettings(*listener.health_check).Set("name", Name(listener)).Set("type", MonitorType(listener));
}

// An amphora connects from the member subnet. ovn passes the client's address on, and checks from that subnet.
std::set<Rule> Blueprint::Rules(const Cidr& member_subnet) const {
  std::vector<Cidr> sources{member_subnet};
  if (ovn_) sources = ranges_.empty() ? std::vector{Cidr(member_subnet.first(), 0)} : ranges_;
  std::set<Rule> rules;
  for (const Listener& listener : wanted_.listeners) {
    for (const Cidr& source : sources) rules.insert({listener.protocol, listener.target_port, source});
  }
  for (const Listener& listener : wanted_.listeners) {
    if (!listener.health_check) continue;
    const Rule check{MonitorType(listener) == "HTTP" ? Protocol::kTcp : listener.protocol,
                     MonitorPort(listener) == 0 ? listener.target_port : MonitorPort(listener), member_subnet};
    const auto covers = [&](const Cidr& source) {
      return source.Contains(member_subnet) && rules.contains({check.protocol, check.port, source});
    };
    if (std::ranges::none_of(sources, covers)) rules.insert(check);
  }
  return rules;
}

Result<std::optional<Opening>> Blueprint::Firewall(const Result<Subnet>& member_subnet,
                                                   const Machines& machines) const {
  if (!manages_group_) return std::nullopt;
  if (!member_subnet) return member_subnet.error().In("spec.manageSecurityGroup needs the members' subnet");
  Opening opening{.rules = Rules(member_subnet->cidr)};
  for (const IpAddress& member : wanted_.members) {
    const Port* port = machines.At(member_subnet->network_id, member);
    if (port != nullptr && port->security.enabled) {
      opening.ports.insert(port->id);
    } else if (ovn_ && !ranges_.empty()) {
      return Invalid(fmt::format(
          "spec.sourceRanges: cannot be enforced for member {}, which {}. Leave that member out, or "
          "remove the ranges.",
          member.ToString(),
          port != nullptr ? "has port security turned off"
                          : "has no port of this project in the network of subnet " + member_subnet->Describe()));
    }
  }
  return opening;
}

Status Blueprint::CheckSourceRanges() const {
  const auto fits = [&](const Cidr& range) { return range.family() == family_; };
  if (!wanted_.source_ranges.empty() && std::ranges::none_of(wanted_.source_ranges, fits)) {
    return Invalid(
        "spec.sourceRanges: none is of the balancer's IP family, so no client could connect. Add one that is.");
  }
  if (!ovn_ || ranges_.empty() || manages_group_) return {};
  return Invalid(
      "spec.sourceRanges: with the ovn provider only a security group can enforce them. Set manageSecurityGroup: "
      "true, or manage-security-groups=true in cloud.conf.");
}

Status Blueprint::Check() const {
  TRY(CheckSourceRanges());
  if (ovn_ && wanted_.client_affinity)
    return Invalid("spec.sessionAffinity: the ovn provider does not have it. Remove it.");
  for (size_t i = 0; i < wanted_.listeners.size(); ++i) {
    const Listener& listener = wanted_.listeners[i];
    const auto refuse = [&](std::string_view text) { return Invalid(fmt::format("spec.listeners[{}].{}", i, text)); };
    if (ovn_ && listener.proxy_protocol) return refuse("proxyProtocol: the ovn provider does not have it. Remove it.");
    if (!listener.health_check) continue;
    if (listener.health_check->failure_threshold > kMaxFailureThreshold) {
      return refuse(fmt::format("healthCheck.failureThreshold: Octavia allows at most {}.", kMaxFailureThreshold));
    }
    if (ovn_ && (MonitorPort(listener) != 0 || MonitorType(listener) == "HTTP" || MonitorType(listener) == "SCTP")) {
      return refuse("healthCheck: the ovn provider checks only TCP and UDP, on the target port and with no path.");
    }
  }
  const auto other = std::ranges::find_if(wanted_.members, [&](const IpAddress& ip) { return ip.family() != family_; });
  if (!ovn_ || other == wanted_.members.end()) return {};
  return Invalid(
      fmt::format("spec.members: {} is not of the IP family of the balancer's subnet, which the ovn "
                  "provider requires.",
                  other->ToString()));
}

}  // namespace claimant::openstack
