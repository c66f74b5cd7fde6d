#include "operator/providers/openstack/balancer_spec.h"

#include <algorithm>

namespace claimant::openstack {
namespace {

// A stored format. A listener has this tag, followed by Octavia's name of a limit, while the claim sets that limit. So
// a limit goes back to its default when the claim drops it, and one that was set by hand stays.
constexpr std::string_view kLimitTag = "claimant-sets=";

Algorithm AlgorithmOf(bool ovn, const DesiredLoadBalancer& wanted, const Defaults& defaults) {
  if (ovn) return Algorithm::kSourceIpPort;
  return wanted.options.as<BalancerOptions>().algorithm.value_or(defaults.algorithm.value_or(Algorithm::kRoundRobin));
}

}  // namespace

bool HasTarget(const DesiredLoadBalancer& wanted, const TargetPort& target) {
  return std::ranges::any_of(
      wanted.listeners, [&](const Listener& each) { return TargetPort{each.protocol, each.target_port} == target; });
}

std::vector<std::string> WithTags(std::vector<std::string> tags, const std::vector<std::string>& more) {
  for (const std::string& tag : more) {
    if (std::ranges::none_of(tags, [&](const std::string& each) { return EqualsIgnoreCase(each, tag); }))
      tags.push_back(tag);
  }
  return tags;
}

BalancerSpec::BalancerSpec(const Mark& mark, std::string_view provider, IpFamily family,
                           const DesiredLoadBalancer& wanted, const Defaults& defaults)
    : wanted_(wanted),
      prefix_(IdentityParts::Parse(mark.identity).value_or(IdentityParts()).prefix),
      provider_(provider),
      ovn_(provider == kOvn),
      family_(family),
      manages_groups_(wanted.manage_security_group ? wanted.manage_security_group : defaults.manage_security_groups),
      algorithm_(kAlgorithmNames[static_cast<size_t>(AlgorithmOf(ovn_, wanted, defaults))]),
      ranges_(wanted.source_ranges) {
  std::erase_if(ranges_, [&](const Cidr& range) { return range.family() != family; });
  // A range that admits everyone leaves nothing to enforce.
  if (std::ranges::count(ranges_, 0, &Cidr::length) > 0) ranges_.clear();
}

std::string BalancerSpec::Name(const Listener& listener) const {
  return fmt::format("{}-{}-{}{}{}", prefix_, ToLower(NameOf(listener.protocol)), listener.port,
                     listener.name.empty() ? "" : "-", listener.name);
}

std::string_view BalancerSpec::ListenerProtocol(const Listener& listener) {
  if (listener.application_protocol == ApplicationProtocol::kPassthrough) return NameOf(listener.protocol);
  return listener.application_protocol == ApplicationProtocol::kHttp ? "HTTP" : "TERMINATED_HTTPS";
}

std::vector<std::string> BalancerSpec::Certificates(const Listener& listener) {
  std::vector<std::string> certificates = listener.certificates;
  if (!certificates.empty()) std::sort(certificates.begin() + 1, certificates.end());
  return certificates;
}

bool BalancerSpec::InsertsForwardedFor(const Listener& listener) const {
  return options().forwarded_for && listener.application_protocol != ApplicationProtocol::kPassthrough;
}

std::string_view BalancerSpec::PoolProtocol(const Listener& listener) {
  if (listener.proxy_protocol) return listener.proxy_version == 2 ? "PROXYV2" : "PROXY";
  return listener.application_protocol == ApplicationProtocol::kPassthrough ? NameOf(listener.protocol) : "HTTP";
}

int BalancerSpec::MonitorPort(const Listener& listener) {
  const int port = listener.health_check ? listener.health_check->port : 0;
  return port == listener.target_port ? 0 : port;
}

std::string_view BalancerSpec::MonitorType(const Listener& listener) {
  if (!listener.health_check->http_path.empty()) return "HTTP";
  return listener.protocol == Protocol::kUdp ? "UDP-CONNECT" : NameOf(listener.protocol);
}

std::vector<std::string> BalancerSpec::ChangeLimits(const OctaviaListener& actual, Json& changes) const {
  std::vector<std::string> tags = actual.tags;
  if (ovn_) return tags;
  for (size_t i = 0; i < kListenerLimits.size(); ++i) {
    const ListenerLimit& limit = kListenerLimits[i];
    const std::optional<int>& wanted = options().*limit.value;
    const std::string tag = fmt::format("{}{}", kLimitTag, limit.field);
    if (!wanted) {
      // Null stands for the cloud's default.
      if (std::erase(tags, tag) > 0) changes.Set(limit.field, Json());
      continue;
    }
    if (actual.id.empty() || actual.limits[i] != *wanted) changes.Set(limit.field, *wanted);
    tags = WithTags(std::move(tags), {tag});
  }
  return tags;
}

bool BalancerSpec::AdmitsAlike(const OctaviaListener& actual) const {
  // The stock controller spells "anyone" as the range of all addresses.
  const bool admits_anyone = wanted_.families.size() == 1 && std::ranges::count(actual.allowed, 0, &Cidr::length) > 0;
  return ovn_ || (admits_anyone ? ranges_.empty() : actual.allowed == ranges_);
}

Json BalancerSpec::ListenerChanges(const Listener& listener, const OctaviaListener& actual) const {
  Json changes;
  const std::vector<std::string> tags = WithTags(ChangeLimits(actual, changes), options().listener_tags);
  if (tags != actual.tags || actual.known_to_stock) changes.Set("tags", tags);
  if (!AdmitsAlike(actual)) changes.Set("allowed_cidrs", TextsOf(ranges_));
  if (const std::vector<std::string> wanted = Certificates(listener);
      wanted != actual.certificates && !wanted.empty()) {
    changes.Set("default_tls_container_ref", wanted.front());
    changes.Set("sni_container_refs", std::vector(wanted.begin() + 1, wanted.end()));
  }
  if (InsertsForwardedFor(listener) != EqualsIgnoreCase(Lookup(actual.headers, kForwardedFor), "true")) {
    // Headers that were added by hand stay.
    StringMap headers = actual.headers;
    headers.erase(std::string(kForwardedFor));
    if (InsertsForwardedFor(listener)) headers.emplace(kForwardedFor, "true");
    changes.Set("insert_headers", headers);
  }
  if (changes.IsNull() && actual.enabled && actual.name == Name(listener)) return changes;
  changes.Set("name", Name(listener));
  return MustEnable(actual) ? changes.Set("admin_state_up", true) : changes;
}

Json BalancerSpec::PoolChanges(const Listener& listener, const Pool& actual) const {
  Json changes;
  const std::vector<std::string> tags = WithTags(actual.tags, options().pool_tags);
  if (tags != actual.tags || actual.known_to_stock) changes.Set("tags", tags);
  if (!ovn_ && actual.persistence != persistence()) {
    changes.Set("session_persistence", persistence().empty() ? Json() : Json::Object({{"type", persistence()}}));
  }
  if (changes.IsNull() && actual.enabled && actual.algorithm == algorithm_) return changes;
  changes.Set("name", Name(listener));
  if (MustEnable(actual)) changes.Set("admin_state_up", true);
  return actual.algorithm != algorithm_ ? changes.Set("lb_algorithm", algorithm_) : changes;
}

Json BalancerSpec::MonitorChanges(const Listener& listener, const Monitor& actual) const {
  const Json settings = MonitorSettings(listener);
  if (actual.settings == settings && !actual.known_to_stock) return {};
  Json changes = actual.settings != settings ? settings : actual.RepeatedSettings(ovn_);
  return actual.known_to_stock ? changes.Set("name", Name(listener)).Set("tags", actual.tags) : changes;
}

// A create has only the fields that differ from a blank part, since older releases do not know them all.
Json BalancerSpec::NewListener(const Listener& listener) const {
  return ListenerChanges(listener, {}).Set("protocol", ListenerProtocol(listener)).Set("protocol_port", listener.port);
}

Json BalancerSpec::NewPool(const Listener& listener) const {
  return PoolChanges(listener, {}).Set("protocol", PoolProtocol(listener));
}

Json BalancerSpec::NewMember(const Listener& listener, const IpAddress& address, const std::string& subnet_id) {
  const int monitor_port = MonitorPort(listener);
  return Json::Object({{"address", address.ToString()},
                       {"protocol_port", listener.target_port},
                       {"subnet_id", subnet_id},
                       {"monitor_port", monitor_port == 0 ? Json() : Json(monitor_port)},
                       {"admin_state_up", true},
                       {"weight", 1},
                       {"backup", false}});
}

Json BalancerSpec::MonitorSettings(const Listener& listener) {
  const HealthCheck& check = *listener.health_check;
  Json settings = Json::Object({{"admin_state_up", true},
                                {"delay", check.interval_seconds},
                                {"timeout", check.timeout_seconds},
                                {"max_retries", check.success_threshold},
                                {"max_retries_down", check.failure_threshold}});
  if (check.http_path.empty()) return settings;
  // For UDP and SCTP an amphora gives keepalived one check for each code, and all of them must pass.
  const char* usual = listener.protocol == Protocol::kTcp ? "200-299" : "200";
  const std::string codes = check.status_codes.empty() ? usual : Join(check.status_codes, ",");
  return settings.Set("url_path", check.http_path).Set("http_method", "GET").Set("expected_codes", codes);
}

Json BalancerSpec::NewMonitor(const Listener& listener) const {
  return MonitorSettings(listener).Set("name", Name(listener)).Set("type", MonitorType(listener));
}

Status BalancerSpec::Check() const {
  // A claim for IPv6 alone may have got a dual-stack balancer. Its ranges would admit only IPv4 clients there.
  if (!wanted_.source_ranges.empty() && wanted_.families == std::vector{IpFamily::kIPv6} &&
      family_ != IpFamily::kIPv6) {
    return Invalid(
        "spec.sourceRanges: cannot be enforced for IPv6, since this load balancer was made for IPv4 too. Remove them, "
        "or use another name to get a new load balancer.");
  }
  const auto fits = [&](const Cidr& range) { return range.family() == family_; };
  if (!wanted_.source_ranges.empty() && std::ranges::none_of(wanted_.source_ranges, fits)) {
    return Invalid(
        "spec.sourceRanges: none is of the balancer's IP family, so no client could connect. Add one that is.");
  }
  return Validate(wanted_, provider_);
}

}  // namespace claimant::openstack
