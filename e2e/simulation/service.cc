#include "e2e/simulation/service.h"

#include <algorithm>

namespace claimant::simulation {
namespace {

using enum Setting::Outcome;

// A sample of docs/reference/annotations.md, with one of each kind of effect and of refusal.
constexpr auto kSettings = std::to_array<Setting>({
    {"amphora ovn hetzner azure", "claimant.dev/scoep", "Internal", kRefused},
    {"amphora hetzner", "claimant.dev/proxy-protocol", "true", kFollowed, "proxy", "on"},
    {"ovn azure", "claimant.dev/proxy-protocol", "true", kRefused},
    {"amphora ovn azure", kFirewallKey, "false", kFollowed, "firewall"},

    {"amphora", "loadbalancer.openstack.org/proxy-protocol", "true", kFollowed, "proxy", "on"},
    {"amphora", "loadbalancer.openstack.org/x-forwarded-for", "true", kFollowed, "protocol", "http"},
    {"amphora", "loadbalancer.openstack.org/lb-method", "LEAST_CONNECTIONS", kFollowed, "algorithm",
     "least_connections"},
    {"amphora", "loadbalancer.openstack.org/connection-limit", "500", kFollowed, "connections", "500"},
    {"amphora", "loadbalancer.openstack.org/timeout-client-data", "90000", kFollowed, "idle", "90000"},
    {"amphora", "loadbalancer.openstack.org/connection-limit", "many", kRefused},
    {"amphora ovn", "loadbalancer.openstack.org/enable-health-monitor", "true", kFollowed, "interval", "5"},
    {"amphora ovn", "loadbalancer.openstack.org/conection-limit", "500", kWarnedOf},
    {"ovn", "loadbalancer.openstack.org/connection-limit", "500", kRefused},
    {"ovn", "loadbalancer.openstack.org/default-tls-container-ref", "https://keys.example.com/v1/secrets/1", kRefused},

    {"hetzner", "load-balancer.hetzner.cloud/uses-proxyprotocol", "true", kFollowed, "proxy", "on"},
    {"hetzner", "load-balancer.hetzner.cloud/protocol", "http", kFollowed, "protocol", "http"},
    {"hetzner", "load-balancer.hetzner.cloud/protocol", "https", kRefused},
    {"hetzner", "load-balancer.hetzner.cloud/algorithm-type", "least_connections", kFollowed, "algorithm",
     "least_connections"},
    {"hetzner", "load-balancer.hetzner.cloud/health-check-interval", "20s", kFollowed, "interval", "20"},
    {"hetzner", "load-balancer.hetzner.cloud/type", "lb21", kFollowed, "type", "lb21"},
    {"hetzner", "load-balancer.hetzner.cloud/location", "nbg1", kFollowedIfNew, "location", "nbg1"},
    {"hetzner", "load-balancer.hetzner.cloud/algoritm-type", "round_robin", kWarnedOf},

    {"azure", "service.beta.kubernetes.io/azure-load-balancer-tcp-idle-timeout", "30", kFollowed, "idle", "30"},
    {"azure", "service.beta.kubernetes.io/azure-load-balancer-disable-tcp-reset", "true", kFollowed, "reset", "off"},
    {"azure", "service.beta.kubernetes.io/azure-load-balancer-health-probe-interval", "10", kFollowed, "interval",
     "10"},
    {"azure", "service.beta.kubernetes.io/azure-disable-load-balancer-floating-ip", "false", kFollowed, "direct", "on"},
    {"azure", "service.beta.kubernetes.io/azure-disable-load-balancer-floating-ip", "true", kFollowed, "direct", "off"},
    {"azure", "service.beta.kubernetes.io/azure-disable-load-balancer-nsg-rule", "true", kFollowed, "firewall"},
    {"azure", "service.beta.kubernetes.io/port_443_no_lb_rule", "true", kFollowed, "closed", "443"},
    {"azure", "service.beta.kubernetes.io/azure-pls-create", "true", kRefused},
    {"azure", "service.beta.kubernetes.io/azure-load-balancer-tcp-idle-timout", "30", kWarnedOf},
});

}  // namespace

std::vector<Setting> SettingsFor(const Project& project) {
  const Project::Traits& traits = project.traits();
  const std::string kind = traits.provider != "openstack" ? traits.provider : traits.trusted_checks ? "amphora" : "ovn";
  std::vector<Setting> settings;
  std::ranges::copy_if(kSettings, std::back_inserter(settings),
                       [&](const Setting& each) { return each.balancers.find(kind) != std::string_view::npos; });
  return settings;
}

std::string_view InternalKey(const Project& project) {
  const std::string& provider = project.traits().provider;
  if (provider == "azure") return "service.beta.kubernetes.io/azure-load-balancer-internal";
  return provider == "hetzner" ? "load-balancer.hetzner.cloud/disable-public-network"
                               : "service.beta.kubernetes.io/openstack-internal-load-balancer";
}

std::string_view SelectorKey(const Project& project) {
  const std::string& provider = project.traits().provider;
  if (provider == "azure") return "claimant.dev/node-selector";
  return provider == "hetzner" ? "load-balancer.hetzner.cloud/node-selector"
                               : "loadbalancer.openstack.org/node-selector";
}

Clients ClientsOf(const Project& project, IpFamily family, bool internal) {
  const bool v4 = family == IpFamily::kIPv4;
  const Host& machine = project.traits().machines.front();
  const std::string& inside = v4 ? machine.address : machine.ipv6_address;
  const IpAddress near = *IpAddress::Parse(internal && !inside.empty() ? inside : v4 ? "198.18.7.0" : "2001:db8:7::");
  return {NeighbourOf(near, 200), NeighbourOf(near, 201)};
}

bool Service::HasFinalizer(std::string_view name) const {
  return std::ranges::count(object()["metadata"]["finalizers"].Items(), Json(name)) > 0;
}

bool Service::IsInternal() const {
  const std::string& stated = Annotation(InternalKey(*project_));
  return stated.empty() ? object()["metadata"]["labels"].Has(kAdoptsInternalLabel) : stated == "true";
}

std::string Service::Pool() const {
  const std::string& selector = Annotation(SelectorKey(*project_));
  return selector.substr(selector.find('=') + 1);
}

std::optional<Setting> Service::setting() const {
  for (const Setting& each : SettingsFor(*project_)) {
    if (Annotation(each.key) == each.value) return each;
  }
  return std::nullopt;
}

std::vector<Json> Service::Ports() const {
  const Setting asked = setting().value_or(Setting());
  std::vector<Json> ports;
  std::ranges::copy_if(spec()["ports"].Items(), std::back_inserter(ports), [&](const Json& port) {
    return asked.effect != "closed" || port["port"].Dump() != asked.shows;
  });
  return ports;
}

std::vector<std::string> Service::Published() const {
  std::vector<std::string> addresses;
  std::ranges::transform(object()["status"]["loadBalancer"]["ingress"].Items(), std::back_inserter(addresses),
                         [](const Json& entry) { return entry["ip"].Text(); });
  return addresses;
}

std::string Service::NotedStem() const {
  const std::string& note = Annotation("claimant.dev/load-balancer-claim");
  const std::string claim = note.substr(note.find('=') + 1);
  return claim.substr(0, claim.find(".svc.claimant"));
}

std::vector<Service> ServicesOf(const Cluster& cluster, const Project& project) {
  std::vector<Service> services;
  std::ranges::transform(cluster.api.All("Service"), std::back_inserter(services),
                         [&](const Json* object) { return Service(*object, project); });
  return services;
}

const Json& BalancerClaimOf(const Cluster& cluster, const Service& service) {
  static const Json none;
  for (const Json* claim : cluster.api.All("LoadBalancerClaim")) {
    for (const Json& owner : (*claim)["metadata"]["ownerReferences"].Items()) {
      if (owner["uid"] == service.object()["metadata"]["uid"]) return *claim;
    }
  }
  // A Service that is refused does not take back a claim that a restore has left without an owner.
  const Json& namesake =
      cluster.api.Find({"LoadBalancerClaim", service.key().ns, service.key().name + ".svc.claimant"});
  return !service.IsReady() && namesake["metadata"]["ownerReferences"].Items().empty() ? namesake : none;
}

std::set<std::string> NodesOfPool(const Cluster& cluster, const std::string& pool) {
  std::set<std::string> names;
  for (const Json* node : cluster.api.All("Node")) {
    const Json& labels = (*node)["metadata"]["labels"];
    const bool excluded = labels[kExclusionLabel] == "true" || HasTaint(*node, kScaleDownTaint);
    if (!excluded && (pool.empty() || labels["pool"].Text() == pool)) names.insert(Key::Of(*node).name);
  }
  return names;
}

std::set<std::string> NodesWithPods(const Cluster& cluster, const Key& service) {
  std::set<std::string> names;
  for (const Json& endpoint : cluster.api.Find({"EndpointSlice", service.ns, service.name})["endpoints"].Items())
    names.insert(endpoint["nodeName"].Text());
  return names;
}

}  // namespace claimant::simulation
