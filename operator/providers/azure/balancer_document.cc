#include "operator/providers/azure/balancer_document.h"

#include <algorithm>
#include <map>
#include <set>

#include "operator/base/fields.h"
#include "operator/providers/azure/documents.h"
#include "operator/providers/azure/options.h"

namespace claimant::azure {
namespace {

// This tag lists the rule properties that the claim states, so that one which it drops can go back to its default. A
// stored format: see docs/maintainers/azure.md.
constexpr std::string_view kTunedTag = "claimant.tuned";
// Likewise stored: the zones of a private frontend that has yet to be made.
constexpr std::string_view kZonesTag = "claimant.zones";
constexpr int kDefaultIdleMinutes = 4;

struct Child {
  std::string name;
  // Drift in these properties is repaired. Null means that a property must be absent.
  Json kept;
  // These properties are set on a new child, and its user may change them afterwards.
  Json initial;
};

bool Same(std::string_view key, const Json& actual, const Json& wanted) {
  if (wanted.Has("id")) return EqualsIgnoreCase(actual["id"].Text(), wanted["id"].Text());
  if (key == "protocol" || key == "loadDistribution") return EqualsIgnoreCase(actual.Text(), wanted.Text());
  if (key == "privateIPAddress") {
    const Result<IpAddress> address = IpAddress::Parse(actual.Text());
    return address && address->ToString() == wanted.Text();
  }
  return actual == wanted;
}

bool Keep(Json& properties, const Json& kept) {
  bool changed = false;
  for (const auto& [key, value] : kept.Members()) {
    if (Same(key, properties[key], value)) continue;
    changed = true;
    properties.Erase(key);
    if (!value.IsNull()) properties.Set(key, value);
    // Azure repeats the pool under this name, and refuses a rule in which the two differ.
    if (key == "backendAddressPool") properties.Erase("backendAddressPools");
  }
  return changed;
}

// Makes Claimant's children in one of the balancer's arrays be exactly `wanted`.
bool Shape(Json& children, const std::vector<Child>& wanted) {
  Json shaped = Json::Array();
  std::set<std::string> present;
  bool changed = false;
  for (Json& child : children.Items()) {
    const std::string name = ToLower(child["name"].Text());
    const auto match = std::ranges::find(wanted, name, &Child::name);
    if (match == wanted.end() && IsOwnChild(name)) {
      changed = true;
      continue;
    }
    if (match != wanted.end()) changed |= Keep(child.At("properties"), match->kept);
    present.insert(name);
    shaped.Append(std::move(child));
  }
  for (const Child& child : wanted) {
    if (present.contains(child.name)) continue;
    Json properties = child.initial.IsNull() ? Json::Object() : child.initial;
    Keep(properties, child.kept);
    shaped.Append(Json::Object({{"name", child.name}, {"properties", properties}}));
    changed = true;
  }
  children = std::move(shaped);
  return changed;
}

Child FrontendChild(const std::string& name, const Frontend& frontend, IpFamily family) {
  if (frontend.target.Is({kPublicIps}))
    return {name, Json::Object({{"publicIPAddress", ReferenceTo(frontend.target)}})};
  Child child{name, Json::Object({{"subnet", ReferenceTo(frontend.target)}}),
              Json::Object({{"privateIPAllocationMethod", "Dynamic"}, {"privateIPAddressVersion", NameOf(family)}})};
  if (frontend.address)
    child.kept.Set("privateIPAllocationMethod", "Static").Set("privateIPAddress", frontend.address->ToString());
  return child;
}

std::string NameFor(const Listener& listener) {
  return fmt::format("{}-{}-{}", kOwnChild, ToLower(RuleProtocolOf(listener)), listener.port);
}

Child ProbeFor(const Listener& listener) {
  const HealthCheck& check = *listener.health_check;
  const bool http = !check.http_path.empty();
  // Azure documents numberOfProbes too, but acts only on probeThreshold.
  return {NameFor(listener), Json::Object({{"protocol", ProbeProtocolOf(check)},
                                           {"port", check.port == 0 ? listener.target_port : check.port},
                                           {"requestPath", http ? Json(check.http_path) : Json()},
                                           {"intervalInSeconds", check.interval_seconds},
                                           {"probeThreshold", check.failure_threshold}})};
}

Child RuleFor(const Listener& listener, const ArmId& id, const std::string& frontend,
              const DesiredLoadBalancer& balancer) {
  const bool direct = OptionsOf(balancer).direct_server_return;
  const bool tcp = listener.protocol == Protocol::kTcp;
  return {
      NameFor(listener),
      Json::Object({{"protocol", RuleProtocolOf(listener)},
                    {"frontendPort", listener.port},
                    {"backendPort", direct ? listener.port : listener.target_port},
                    {"enableFloatingIP", direct},
                    {"loadDistribution", balancer.client_affinity ? "SourceIP" : "Default"},
                    {"frontendIPConfiguration", ReferenceTo(id.Child("frontendIPConfigurations", frontend))},
                    {"backendAddressPool", ReferenceTo(id.Child("backendAddressPools", kOwnChild))},
                    {"probe", listener.health_check ? ReferenceTo(id.Child("probes", NameFor(listener))) : Json()}}),
      // Otherwise joining a balancer would change the address that a member's own connections come from.
      Json::Object({{"disableOutboundSnat", true}, {"enableTcpReset", tcp}})};
}

// The properties to keep on the rules that carry TCP, and the value that kTunedTag is to have.
std::pair<Json, Json> TuningFor(const Json& document, const BalancerOptions& options) {
  const std::vector<std::string> before = Split(TagOf(document, kTunedTag).Text(), ',');
  Json kept = Json::Object();
  std::vector<std::string> stated;
  const auto tune = [&](const char* property, const auto& value, auto usual) {
    if (value) stated.emplace_back(property);
    if (value || std::ranges::count(before, property) > 0) kept.Set(property, value.value_or(usual));
  };
  tune("idleTimeoutInMinutes", options.idle_timeout_minutes, kDefaultIdleMinutes);
  tune("enableTcpReset", options.tcp_reset, true);
  return {std::move(kept), stated.empty() ? Json() : Json(Join(stated, ","))};
}

// Gives a wanted rule's name to the one that is in its place, since Azure would refuse the two together.
bool TakeOverRule(Json& rules, const Child& wanted) {
  if (!ChildNamed(rules, wanted.name).IsNull()) return false;
  for (Json& rule : rules.Items()) {
    const auto same = [&](const char* key) { return Same(key, rule["properties"][key], wanted.kept[key]); };
    if (!same("frontendIPConfiguration") || !same("protocol") || !same("frontendPort")) continue;
    rule.Set("name", wanted.name).Erase("id");
    return true;
  }
  return false;
}

// The properties of Claimant's children in one of the balancer's arrays, by name.
std::map<std::string, const Json*> OwnChildren(const Json& document, std::string_view collection) {
  std::map<std::string, const Json*> own;
  for (const Json& child : document["properties"][collection].Items()) {
    const std::string name = ToLower(child["name"].Text());
    if (IsOwnChild(name)) own.emplace(name, &child["properties"]);
  }
  return own;
}

}  // namespace

const char* RuleProtocolOf(const Listener& listener) {
  if (listener.port == 0) return "All";
  return listener.protocol == Protocol::kTcp ? "Tcp" : "Udp";
}

const char* ProbeProtocolOf(const HealthCheck& check) {
  if (check.http_path.empty()) return "Tcp";
  return check.https ? "Https" : "Http";
}

Status CheckReadable(const Json& document) {
  FieldErrors errors;
  const Fields balancer = Fields(document, errors)["properties"];
  const auto own = [&](std::string_view collection) {
    std::vector<Fields> found;
    for (const Fields& child : balancer[collection].Items()) {
      if (!IsOwnChild(ToLower(child["name"].String()))) continue;
      found.push_back(child["properties"]);
      found.back()["provisioningState"].String();
    }
    return found;
  };

  for (const Fields& child : balancer["frontendIPConfigurations"].Items()) {
    if (child["name"].String() != OwnFrontend(document)["name"].Text()) continue;
    const Fields frontend = child["properties"];
    frontend[frontend["subnet"].present() ? "subnet" : "publicIPAddress"]["id"].String();
  }
  for (const Fields& pool : own("backendAddressPools")) {
    for (const Fields& entry : pool["loadBalancerBackendAddresses"].ItemsOrNone()) {
      entry["name"].String();
      if (!entry["properties"]["networkInterfaceIPConfiguration"].present()) entry["properties"]["ipAddress"].String();
      LinkIn(entry["properties"]["virtualNetwork"]);
    }
  }
  for (const Fields& probe : own("probes")) {
    probe["protocol"].String();
    probe["port"].Int();
    probe["intervalInSeconds"].Int();
    probe["probeThreshold"].IntOr(1);
    probe["requestPath"].StringOr();
  }
  for (const Fields& rule : own("loadBalancingRules")) {
    rule["protocol"].String();
    rule["frontendPort"].Int();
    rule["backendPort"].Int();
    rule["enableFloatingIP"].Bool();
    rule["loadDistribution"].String();
    rule["idleTimeoutInMinutes"].IntOr(kDefaultIdleMinutes);
    rule["enableTcpReset"].BoolOr(false);
    rule["frontendIPConfiguration"]["id"].String();
    LinkIn(rule["backendAddressPool"]);
    LinkIn(rule["probe"]);
  }
  if (errors.empty()) return {};
  return Unreadable("load balancer", errors);
}

bool AddPool(Json& document) {
  return Shape(document.At("properties").At("backendAddressPools"), {Child{std::string(kOwnChild)}});
}

bool ShapeBalancer(Json& document, const ArmId& id, const std::optional<Frontend>& frontend,
                   const DesiredLoadBalancer& balancer) {
  std::string frontend_name = ToLower(OwnFrontend(document)["name"].Text());
  const std::string zones = frontend_name.empty() ? TagOf(document, kZonesTag).Text() : "";
  if (frontend_name.empty()) frontend_name = kOwnChild;
  const auto [tuning, tuned] = TuningFor(document, OptionsOf(balancer));
  bool changed = SetTag(document, kTunedTag, tuned);
  Json& properties = document.At("properties");
  changed |= frontend && Shape(properties.At("frontendIPConfigurations"),
                               {FrontendChild(frontend_name, *frontend, balancer.families.front())});
  if (frontend && !zones.empty())
    properties.At("frontendIPConfigurations").Items().back().Set("zones", Split(zones, ','));
  std::vector<Child> probes;
  std::vector<Child> rules;
  for (const Listener& listener : RuleListenersOf(balancer)) {
    if (listener.health_check) probes.push_back(ProbeFor(listener));
    rules.push_back(RuleFor(listener, id, frontend_name, balancer));
    for (const auto& [property, value] : tuning.Members()) {
      if (listener.protocol == Protocol::kTcp) rules.back().kept.Set(property, value);
    }
    changed |= TakeOverRule(properties.At("loadBalancingRules"), rules.back());
  }
  changed |= Shape(properties.At("probes"), probes);
  changed |= Shape(properties.At("loadBalancingRules"), rules);
  return changed;
}

void TakeOverRules(Json& document, const ArmId& id, const DesiredLoadBalancer& balancer) {
  if (document["properties"]["loadBalancingRules"].Items().empty()) return;
  const std::string frontend = ToLower(OwnFrontend(document)["name"].Text());
  for (const Listener& listener : RuleListenersOf(balancer))
    TakeOverRule(document.At("properties").At("loadBalancingRules"), RuleFor(listener, id, frontend, balancer));
}

void RecordZones(Json& document, const Json& frontend) {
  std::vector<std::string> zones;
  for (const Json& zone : frontend["zones"].Items()) zones.push_back(zone.Text());
  if (!zones.empty()) SetTag(document, kZonesTag, Join(zones, ","));
}

bool ShapePool(Json& pool, const ArmId& network, const std::vector<IpAddress>& members) {
  Json& entries = pool.At("properties").At("loadBalancerBackendAddresses");
  std::set<IpAddress> missing(members.begin(), members.end());
  Json shaped = Json::Array();
  for (const Json& entry : entries.Items()) {
    const Json& properties = entry["properties"];
    const Result<IpAddress> address = IpAddress::Parse(properties["ipAddress"].Text());
    const bool elsewhere =
        !properties["virtualNetwork"].IsNull() && !Same("", properties["virtualNetwork"], ReferenceTo(network));
    if (address && !elsewhere && missing.erase(*address) > 0) shaped.Append(entry);
  }
  const bool changed = !missing.empty() || shaped.Items().size() != entries.Items().size();
  for (const IpAddress& member : missing) {
    std::string name = member.ToString();
    std::ranges::replace(name, ':', '_');
    shaped.Append(Json::Object(
        {{"name", "ip-" + name},
         {"properties", Json::Object({{"ipAddress", member.ToString()}, {"virtualNetwork", ReferenceTo(network)}})}}));
  }
  entries = std::move(shaped);
  return changed;
}

Backends BackendsOf(const Json& document) {
  Backends backends;
  for (const auto& [name, pool] : OwnChildren(document, "backendAddressPools")) {
    for (const Json& entry : (*pool)["loadBalancerBackendAddresses"].Items()) {
      if (const Result<IpAddress> address = IpAddress::Parse(entry["properties"]["ipAddress"].Text()))
        backends.members.insert(*address);
    }
  }
  for (const auto& [name, rule] : OwnChildren(document, "loadBalancingRules")) {
    const std::string protocol = ToLower((*rule)["protocol"].Text());
    const Delivery delivery{protocol == "all" ? "*" : protocol, (*rule)["enableFloatingIP"] == Json(true)};
    const int64_t port = (*rule)["backendPort"].AsInt().value_or(0);
    // Somebody may have pointed a rule at every port of the members. That is repaired, and never opened.
    if (port != 0 || (protocol == "all" && delivery.direct)) backends.ports[delivery].insert(port);
  }
  const Result<IpAddress> frontend = IpAddress::Parse(OwnFrontend(document)["properties"]["privateIPAddress"].Text());
  if (frontend) backends.frontends.insert(*frontend);
  for (const auto& [name, probe] : OwnChildren(document, "probes"))
    backends.probe_ports.insert((*probe)["port"].AsInt().value_or(0));
  return backends;
}

std::vector<ArmId> ProbedRulesOf(const Resource& balancer) {
  std::vector<ArmId> rules;
  for (const auto& [name, rule] : OwnChildren(DocumentOf(balancer), "loadBalancingRules")) {
    if (rule->Has("probe")) rules.push_back(IdOf(balancer).Child("loadBalancingRules", name));
  }
  return rules;
}

}  // namespace claimant::azure
