#include "operator/providers/azure/annotations.h"

#include <algorithm>

#include "operator/providers/azure/arm_id.h"
#include "operator/providers/azure/stock_settings.h"

namespace claimant::azure {
namespace {

using cloud::Annotation;
using cloud::ProbeProtocol;
using cloud::ServicePort;
using cloud::Translation;

constexpr std::string_view kPortPrefix = "service.beta.kubernetes.io/port_";
constexpr int kStockProbeInterval = 5;
constexpr int kStockProbeFailures = 2;

// ---- Addresses

// A balancer has one IP family, which for a dual-stack Service is IPv4.
bool ServesIpv6(const Annotation& a) { return a.intent().families == std::vector{IpFamily::kIPv6}; }

bool AppliesToIpv6(const Annotation& a) {
  if (a.intent().families.size() > 1) {
    a.Fail(
        "asks for a second address, and a balancer on Azure has one IP family. Move it to an IPv6 Service of its own.");
  } else if (!ServesIpv6(a)) {
    a.Warn("is ignored: the Service is not of IPv6.");
  }
  return ServesIpv6(a);
}

// An IPv6 Service uses the plain annotation unless it has the one that ends in -ipv6.
bool IsOverridden(const Annotation& a, std::string_view ipv6_name) {
  return ServesIpv6(a) && !a.Other(KeyOf(ipv6_name)).empty();
}

void RequestAddress(const Annotation& a, IpFamily family) {
  const std::optional<IpAddress> address = a.Address();
  if (!address) return;
  if (address->family() != family)
    return a.Fail("is an address of the other IP family. Use the annotation for that one.");
  if (family == IpFamily::kIPv4 && ServesIpv6(a)) return a.Warn("is ignored: the Service is not of IPv4.");
  if (family == IpFamily::kIPv4 || AppliesToIpv6(a)) a.RequestedAddress();
}

// Naming the account's own group moves nothing, so it must not look like a change of placement.
void PlaceInGroup(const Annotation& a) {
  const Result<ArmId> home = ArmId::Parse(a.Other(kGroupIdSetting));
  a.SetOption("resourceGroup", home && EqualsIgnoreCase(home->name(), a.value()) ? Json() : Json(a.value()));
}

// Only an ID is exact, since each resource group can have a public IP of the name.
void ResolveAddressName(Translation& t) {
  cloud::ServiceIntent& intent = t.intent;
  const std::optional<Annotation> home = t.Find(kGroupIdSetting);
  if (!intent.address_name || !home || intent.internal == true) return;
  const std::string origin = Lookup(intent.origins, "spec.existing.name");
  const std::string group = home->Other(KeyOf("load-balancer-resource-group"));
  const Result<ArmId> own = ArmId::Parse(home->value());
  const Result<ArmId> parent = own && !group.empty() ? ArmId::OfGroup(own->subscription(), group) : own;
  if (!parent) return intent.errors.Add(Lookup(intent.origins, "spec.azure.resourceGroup"), parent.error().message);
  const Result<ArmId> id = ArmId::Parse(parent->Child(kPublicIps, *intent.address_name).ToString());
  if (!id || !id->Is({kPublicIps}))
    return intent.errors.Add(origin, "must be the name of a public IP, and not its ID.");
  if (intent.requested_address) {
    intent.warnings.Add(Lookup(intent.origins, "spec.existing.address"),
                        "is ignored: " + origin + " chooses the address.");
    intent.requested_address.reset();
  }
  intent.address_id = id->Key().text();
  intent.address_name.reset();
}

// ---- Probes

// The value is the name or number of one of the Service's ports, or else a port of the nodes.
void ProbePort(const Annotation& a) {
  std::vector<ServicePort>& ports = a.intent().ports;
  const auto named = std::ranges::find_if(ports, [&](const ServicePort& each) {
    return EqualsIgnoreCase(each.name, a.value()) || ParseInt(a.value()) == each.port;
  });
  if (named == ports.end() && !ParseInt(a.value())) {
    return a.Fail(fmt::format("is {}. Make it the name of one of the Service's ports, or a number.", Quote(a.value())));
  }
  if (named == ports.end()) return a.CheckPort();
  if (named->node_port == 0) return a.Fail("names a port that has no nodePort. Give it one, or name another.");
  for (ServicePort& port : ports) {
    if (port.port == a.port()) port.probe.port = named->node_port;
  }
}

// With externalTrafficPolicy Local, the stock controller takes the probe's pace from the annotations of the
// healthCheckNodePort, which is the one N that is not a port of the Service.
cloud::Action Pace(void (Annotation::*of_port)() const, std::optional<int> cloud::Probe::* setting, int most) {
  return [=](const Annotation& a) {
    std::vector<ServicePort>& ports = a.intent().ports;
    if (!a.intent().local || std::ranges::count(ports, *a.port(), &ServicePort::port) > 0) return (a.*of_port)();
    const std::optional<int> value = a.Number(1, most);
    for (ServicePort& port : ports) port.probe.*setting = value;
  };
}

ProbeProtocol ProtocolOfProbe(const ServicePort& port, Translation& t) {
  const cloud::Probe& probe = port.probe;
  const bool stated = t.Find(fmt::format("{}{}_health-probe_protocol", kPortPrefix, port.port)).has_value();
  const bool asks_for_http = probe.protocol ? probe.protocol != ProbeProtocol::kTcp : probe.path.has_value();
  if (stated || !asks_for_http || port.app_protocol.empty()) return probe.protocol.value_or(ProbeProtocol::kTcp);
  if (port.app_protocol == "http") return ProbeProtocol::kHttp;
  return port.app_protocol == "https" ? ProbeProtocol::kHttps : ProbeProtocol::kTcp;
}

void CompleteProbes(Translation& t) {
  for (ServicePort& port : t.intent.ports) {
    cloud::Probe& probe = port.probe;
    probe.interval_seconds = probe.interval_seconds.value_or(kStockProbeInterval);
    probe.failure_threshold = probe.failure_threshold.value_or(kStockProbeFailures);
    // Without a protocol and a port, a Local Service asks kube-proxy and any other has no probe.
    if (port.protocol != Protocol::kTcp || (t.intent.local && !probe.port)) {
      probe.protocol.reset();
      probe.port.reset();
    } else {
      probe.protocol = ProtocolOfProbe(port, t);
      probe.enabled = probe.enabled.value_or(true);
    }
  }
}

// ---- Direct server return

// Packets then reach a node with the balancer's address, so they get to a pod only if kube-proxy passes them on. This
// says why it would not, or is empty.
std::string WhyNotDirect(const cloud::ServiceIntent& intent) {
  if (intent.publish.proxy_mode == true || intent.publish.hostname) {
    return "needs kube-proxy to capture the balancer's address, which a hostname or the ipMode Proxy prevents. Remove "
           "one of the two.";
  }
  if (intent.has_source_ranges && intent.block["options"].Has("allowedServiceTags")) {
    return "would have kube-proxy drop the service tags' clients, who are outside spec.loadBalancerSourceRanges. Move "
           "the ranges to azure-allowed-ip-ranges.";
  }
  return "";
}

// For a Service that asks for neither way. Additional addresses would need rules of their own.
void PreferDirectReturn(cloud::ServiceIntent& intent) {
  if (!intent.on_node && WhyNotDirect(intent).empty() && intent.publish.additional_addresses.empty())
    intent.block.At("options").Set("preferDirectServerReturn", true);
}

void CompleteDirectReturn(Translation& t) {
  const Json options = t.intent.block["options"];
  const bool all_ports = options["highAvailabilityPorts"] == Json(true);
  const std::string key = KeyOf("disable-load-balancer-floating-ip");
  const std::optional<Annotation> disabled = t.Find(key);
  t.intent.origins["spec.azure.options.preferDirectServerReturn"] = "annotation " + Quote(key);
  if (!disabled && !all_ports) return PreferDirectReturn(t.intent);
  const bool direct = options["directServerReturn"] == Json(true);
  if (!all_ports && !direct) return;
  const Annotation cause = direct ? *disabled : *t.Find(KeyOf("load-balancer-enable-high-availability-ports"));
  if (disabled && !direct) {
    return cause.Fail(
        "cannot send packets to node ports, as azure-disable-load-balancer-floating-ip asks. Remove one of the two.");
  }
  if (const std::string obstacle = WhyNotDirect(t.intent); !obstacle.empty()) return cause.Fail(obstacle);
  cause.SetOption("directServerReturn", true);
  if (const std::optional<Annotation> more = t.Find(KeyOf("additional-public-ips")))
    more->SetOption("additionalAddresses");
}

// A Service that is taken over keeps the stock controller's default, since security rules may name its address.
void KeepDirectReturn(Translation& t) {
  const std::string key = KeyOf("disable-load-balancer-floating-ip");
  if (!t.intent.inherited) return;
  t.settings.emplace(key,
                     cloud::Setting{"false", fmt::format("the default of annotation {} after a take-over", Quote(key)),
                                    cloud::Source::kAccount});
}

void Finish(Translation& t) {
  t.intent.shares_by_address = true;
  ResolveAddressName(t);
  CompleteProbes(t);
  CompleteDirectReturn(t);
}

// ---- The table

std::vector<cloud::AnnotationRule> AddressRules() {
  using A = Annotation;
  using cloud::SetsOption;
  return {
      {"additional-public-ips", SetsOption("additionalAddresses", &A::AdditionalAddresses),
       "Further addresses to publish, such as a cross-region balancer's.",
       "It needs `allow.existing`, since kube-proxy captures the cluster's traffic to them."},
      {"dns-label-name", SetsOption("dnsLabel").EvenIfBlank(), "The DNS label of the public IP. A blank removes it.",
       "A borrowed address gets a label only if it has none, since its owner's clients may use that name."},
      {"load-balancer-internal", [](const A& a) { a.Internal(a.Flag()); }, "Gives the balancer a private address.",
       "A change is refused, since one Azure balancer cannot be both and the Service would lose its address."},
      {"load-balancer-internal-subnet", SetsOption("subnet"), "The subnet of that address.",
       "A change is refused, since the address would change. It is refused on a public Service, which may have been "
       "meant to be internal."},
      {"load-balancer-ipv4", [](const A& a) { RequestAddress(a, IpFamily::kIPv4); },
       "A public IP to borrow, or the fixed address of an internal balancer.",
       "A public IP is found in any resource group that the account may read."},
      {"load-balancer-ipv6", [](const A& a) { RequestAddress(a, IpFamily::kIPv6); }, "The same for an IPv6 Service.",
       "It is refused on a dual-stack Service, since a balancer has one IP family."},
      {"load-balancer-resource-group", SetsOption("resourceGroup", PlaceInGroup),
       "The resource group of the public IP.",
       "Another group than the account's needs `allow.existing`. An address that Claimant has made does not move."},
      {"pip-ip-tags", SetsOption("ipTags"), "The IP tags of a new public IP, as `type=tag`.",
       "A change is refused, where the stock controller replaces the address."},
      {"pip-name",
       [](const A& a) {
         if (!IsOverridden(a, "pip-name-ipv6")) a.AddressName();
       },
       "A public IP to borrow, by its name.", "It needs `allow.existing`."},
      {"pip-name-ipv6",
       [](const A& a) {
         if (AppliesToIpv6(a)) a.AddressName();
       },
       "The same for an IPv6 Service.", "It is refused on a dual-stack Service, since a balancer has one IP family."},
      {"pip-prefix-id",
       SetsOption("publicIPPrefixID",
                  [](const A& a) {
                    if (!IsOverridden(a, "pip-prefix-id-ipv6")) a.SetOption("publicIPPrefixID");
                  }),
       "The public IP prefix that a new address comes from.",
       "It needs `allow.existing`. A change is refused, since the address would change."},
      {"pip-prefix-id-ipv6",
       [](const A& a) {
         if (AppliesToIpv6(a)) a.SetOption("publicIPPrefixID");
       },
       "The same for an IPv6 Service.", "It is refused on a dual-stack Service, since a balancer has one IP family."},
      {"pip-tags", SetsOption("tags"), "Resource tags of the public IP, as `a=b,c=d`.",
       "Tags that say which controller owns an address are refused."},
  };
}

std::vector<cloud::AnnotationRule> TrafficRules() {
  using A = Annotation;
  using cloud::Harmless;
  using cloud::SetsOption;
  return {
      {"allowed-ip-ranges", &A::SourceRanges, "The ranges that clients may come from."},
      {"allowed-service-tags", SetsOption("allowedServiceTags"), "The service tags that clients may come from.",
       "A range of 0.0.0.0/0 beside it admits nobody else, since charts set that range by default."},
      {"deny-all-except-load-balancer-source-ranges", SetsOption("denyOtherSources"),
       "Keeps out the rest of the virtual network too.",
       "It also counts with service tags alone, and an internal balancer always does it, so that no more is open than "
       "was asked."},
      {"disable-load-balancer-floating-ip",
       SetsOption("directServerReturn",
                  [](const A& a) { a.SetOption("directServerReturn", a.Flag() ? Json() : Json(true)); }),
       "`true` sends packets to the node ports, and `false` uses direct server return.",
       "Without it, an existing balancer stays as it is. A new one uses direct server return only where Claimant's "
       "security rules alone admit its clients."},
      {"disable-load-balancer-nsg-rule",
       [](const A& a) {
         if (a.Flag()) a.ManageSecurityGroup(false);
       },
       "Leaves the security rules to you."},
      {"load-balancer-configurations",
       cloud::Refused(
           "Each Service has a balancer of its own. Remove it, and choose nodes with claimant.dev/node-selector."),
       "Chooses among several shared balancers, and so among their nodes."},
      {"load-balancer-disable-tcp-reset",
       SetsOption("tcpReset", [](const A& a) { a.SetOption("tcpReset", !a.Flag()); }),
       "Drops an idle connection without a TCP reset."},
      {"load-balancer-enable-high-availability-ports",
       SetsOption("highAvailabilityPorts",
                  [](const A& a) { a.SetOption("highAvailabilityPorts", a.Flag() ? Json(true) : Json()); }),
       "One rule for every port of an internal balancer, with direct server return.",
       "It is refused on a public Service, and without direct server return, where no packet would reach a pod."},
      {"load-balancer-health-probe-interval", &A::CheckInterval, "The seconds between probes. The default is 5."},
      {"load-balancer-health-probe-num-of-probe", &A::CheckFailures,
       "The failures that take a node out. The default is 2.",
       "It may be 1, and its product with the interval is not held under 120 seconds."},
      {"load-balancer-health-probe-protocol", &A::CheckProtocol,
       "`tcp`, `http` or `https`. A port's `appProtocol` overrides the last two.",
       "An `appProtocol` counts only beside a path or one of those two, since many servers fail a probe of `/`."},
      {"load-balancer-health-probe-request-path", &A::CheckPath,
       "The path of a probe over HTTP or HTTPS. The default is `/`."},
      {"load-balancer-mode", Harmless(), "Chooses among Basic balancers, which are retired."},
      {"load-balancer-tcp-idle-timeout", SetsOption("idleTimeoutMinutes"),
       "The minutes that an idle connection is kept, from 4 to 100."},
      {"shared-securityrule", Harmless(), "Saves security rules, and admits the same clients."},
  };
}

std::vector<cloud::AnnotationRule> PrivateLinkRules() {
  constexpr std::string_view kWayOut =
      "Claimant makes no Private Link service. Remove it, and make one for the balancer's frontend yourself.";
  constexpr std::string_view kMeaning = "Private Link.";
  cloud::Action unless_false = cloud::Only("false");
  unless_false.take = [kWayOut](const Annotation& a) {
    if (a.Flag()) a.Refuse(kWayOut);
  };
  std::vector<cloud::AnnotationRule> rules{{"pls-create", unless_false, kMeaning},
                                           {"pls-proxy-protocol", unless_false, kMeaning}};
  for (const char* name :
       {"pls-auto-approval", "pls-fqdns", "pls-ip-configuration-ip-address", "pls-ip-configuration-ip-address-count",
        "pls-ip-configuration-subnet", "pls-name", "pls-resource-group", "pls-visibility"}) {
    rules.push_back({name, cloud::Refused(kWayOut), kMeaning});
  }
  return rules;
}

std::vector<cloud::AnnotationRule> PortRules() {
  using A = Annotation;
  using cloud::Probe;
  return {
      {"N_health-probe_interval", Pace(&A::CheckInterval, &Probe::interval_seconds, HealthCheck::kMaxSeconds),
       "The interval of port N's probe."},
      {"N_health-probe_num-of-probe", Pace(&A::CheckFailures, &Probe::failure_threshold, HealthCheck::kMaxThreshold),
       "The failures of port N's probe."},
      {"N_health-probe_port", ProbePort,
       "Probes another port of the Service, by name or number, or else that port of the nodes.",
       "A port of the nodes that is no NodePort needs `allow.nodeTargets`, since a security rule opens it to probes."},
      {"N_health-probe_protocol", &A::CheckProtocol, "The protocol of port N's probe, whatever its `appProtocol`."},
      {"N_health-probe_request-path", &A::CheckPath, "The path of port N's probe."},
      {"N_no_lb_rule", [](const A& a) { a.Serve(!a.Flag()); }, "Leaves port N out of the balancer."},
      {"N_no_probe_rule",
       [](const A& a) {
         if (a.Flag()) a.Check(false);
       },
       "Leaves port N without a probe."},
  };
}

std::vector<cloud::AnnotationRule> OwnRules() {
  return {{"application-security-group", cloud::SetsOption("applicationSecurityGroup"),
           "The nodes' application security group, which the security rules then name in place of their addresses.",
           "The stock controller does not have it."}};
}

}  // namespace

cloud::StockController Stock() {
  std::vector<cloud::AnnotationRule> rules = AddressRules();
  std::ranges::move(TrafficRules(), std::back_inserter(rules));
  std::ranges::move(PrivateLinkRules(), std::back_inserter(rules));
  return {.name = "cloud-provider-azure",
          .annotations = {{kAnnotationPrefix, std::move(rules)},
                          {kPortPrefix, PortRules()},
                          {"azure.claimant.dev/", OwnRules()}},
          .settings = DescribeStockSettings(),
          .prepare = KeepDirectReturn,
          .finish = Finish,
          .opens_firewall = true,
          .not_replaced = DutiesNotReplaced};
}

}  // namespace claimant::azure
