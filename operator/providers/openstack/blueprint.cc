#include "operator/providers/openstack/blueprint.h"

#include <algorithm>

namespace claimant::openstack {
namespace {

constexpr int kMaxFailureThreshold = 10;

}  // namespace

Blueprint::Blueprint(const Mark& mark, std::string_view provider, const Defaults& defaults)
    : prefix_(IdentityParts::Parse(mark.identity).value_or(IdentityParts()).prefix),
      ovn_(provider == kOvn),
      algorithm_(ovn_ ? "SOURCE_IP_PORT" : defaults.balancer_method) {
  if (algorithm_.empty()) algorithm_ = "ROUND_ROBIN";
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

Json Blueprint::NewFrontend(const Listener& listener) const {
  return Json::Object(
      {{"name", Name(listener)}, {"protocol", NameOf(listener.protocol)}, {"protocol_port", listener.port}});
}

Json Blueprint::NewPool(const Listener& listener) const {
  return Json::Object({{"name", Name(listener)}, {"protocol", PoolProtocol(listener)}, {"lb_algorithm", algorithm_}});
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

Status Blueprint::Check(const DesiredLoadBalancer& wanted, IpFamily family) const {
  for (size_t i = 0; i < wanted.listeners.size(); ++i) {
    const Listener& listener = wanted.listeners[i];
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
  const auto other = std::ranges::find_if(wanted.members, [&](const IpAddress& ip) { return ip.family() != family; });
  if (!ovn_ || other == wanted.members.end()) return {};
  return Invalid(
      fmt::format("spec.members: {} is not of the IP family of the balancer's subnet, which the ovn "
                  "provider requires.",
                  other->ToString()));
}

}  // namespace claimant::openstack
