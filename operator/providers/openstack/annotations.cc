#include "operator/providers/openstack/annotations.h"

#include <algorithm>
#include <climits>

#include "operator/providers/openstack/stock_settings.h"

namespace claimant::openstack {
namespace {

using cloud::Annotation;
using cloud::ProxyHeader;
using cloud::ServicePort;
using cloud::Translation;

// The stock controller's defaults.
constexpr int kMonitorDelay = 5;
constexpr int kMonitorTimeout = 3;

std::optional<Annotation> FindAnnotation(Translation& translation, std::string_view name) {
  return translation.Find(fmt::format("{}{}", kAnnotationPrefix, name));
}

void TakeProxyProtocol(const Annotation& a) {
  const size_t word = a.OneOf({"false", "true", "v1", "v2"}).value_or(0);
  a.Proxy(word == 0 ? ProxyHeader::kNone : word == 3 ? ProxyHeader::kV2 : ProxyHeader::kV1);
}

// False sets nothing, so that a claim which was stored without the field stays as it is.
void TakeForwardedFor(const Annotation& a) { a.SetOption("xForwardedFor", a.Flag() ? Json(true) : Json()); }

// A certificate makes a port HTTPS, and otherwise X-Forwarded-For makes it HTTP. A port's own protocol wins.
void ChooseProtocols(Translation& translation) {
  cloud::ServiceIntent& intent = translation.intent;
  const std::optional<Annotation> forwarded = FindAnnotation(translation, "x-forwarded-for");
  const bool forwards = forwarded && forwarded->Flag();
  for (ServicePort& port : intent.ports) {
    if (port.protocol != Protocol::kTcp || port.application_protocol) continue;
    const bool ends_tls = port.certificates && !port.certificates->empty();
    if (!ends_tls && !forwards) continue;
    if (forwards && port.proxy_header.value_or(ProxyHeader::kNone) != ProxyHeader::kNone) {
      forwarded->Fail(fmt::format("cannot be used with {}. Keep one of them.",
                                  Lookup(port.origins, "spec.listeners.proxyProtocol")));
    }
    port.application_protocol = ends_tls ? ApplicationProtocol::kHttps : ApplicationProtocol::kHttp;
    port.origins["spec.listeners.applicationProtocol"] =
        ends_tls ? Lookup(port.origins, "spec.listeners.certificates")
                 : Lookup(intent.origins, "spec.openstack.options.xForwardedFor");
  }
}

void CompleteMonitors(Translation& translation) {
  const bool ovn = !translation.capabilities.Has(Feature::kTrustedHealthChecks);
  const bool by_default = translation.intent.defaulted.contains("spec.listeners.healthCheck");
  for (ServicePort& port : translation.intent.ports) {
    cloud::Probe& probe = port.probe;
    if (ovn && by_default && port.protocol == Protocol::kSctp) probe.enabled = false;
    probe.interval_seconds = probe.interval_seconds.value_or(kMonitorDelay);
    // A Service may shorten the delay below the timeout of cloud.conf.
    probe.timeout_seconds = std::min(probe.timeout_seconds.value_or(kMonitorTimeout), *probe.interval_seconds);
    if (translation.intent.local && !probe.protocol) probe.status_codes = {"200"};
  }
}

void ChooseFamilies(cloud::ServiceIntent& intent) {
  intent.internal_dual_stack = true;
  // Octavia cannot filter the clients of two families.
  if (intent.prefers_dual_stack && (intent.has_source_ranges || intent.source_ranges)) {
    intent.without_ipv6 = true;
    intent.origins["spec.families"] =
        intent.has_source_ranges ? "spec.loadBalancerSourceRanges" : Lookup(intent.origins, "spec.sourceRanges");
  }
  // There are no IPv6 floating IPs, so such a loadBalancerIP is the balancer's own address in either scope.
  if (intent.internal != true && intent.requested_address && intent.requested_address->family() == IpFamily::kIPv6) {
    intent.internal_address = std::exchange(intent.requested_address, std::nullopt);
    intent.origins["spec.internalAddress"] = Lookup(intent.origins, "spec.existing.address");
  }
}

// A take-over changes nothing, so the Service does not get what Claimant would add unasked.
void KeepStockDefaults(cloud::ServiceIntent& intent) {
  bool sends_header = false;
  for (ServicePort& port : intent.ports) {
    port.probe.enabled = port.probe.enabled.value_or(false);
    sends_header |= port.proxy_header.value_or(ProxyHeader::kNone) != ProxyHeader::kNone;
  }
  intent.publish.proxy_mode = intent.publish.proxy_mode.value_or(sends_header);
  if (intent.families.size() > 1) intent.families.resize(1);
}

void FinishTranslation(Translation& translation) {
  if (translation.intent.inherited) KeepStockDefaults(translation.intent);
  ChooseProtocols(translation);
  CompleteMonitors(translation);
  ChooseFamilies(translation.intent);
  if (const auto suffix = translation.Find(kHostnameSuffixKey)) suffix->HostnameSuffix();
  if (const auto most = translation.Find(kMaxSharersKey)) {
    translation.intent.max_sharers_by_id = most->Number(0, INT_MAX).value_or(0);
  }
}

std::vector<cloud::AnnotationRule> PlacementRules() {
  using cloud::SetsOption;
  constexpr std::string_view kFixed = "A later change is refused, where the stock controller ignores it.";
  constexpr std::string_view kFixedAndNotOnOvn =
      "With `ovn`, or as a later change, it is refused where the stock controller ignores it. A blank counts as "
      "absent.";
  return {
      {"network-id", SetsOption("network"), "The network of the balancer's address.", kFixed},
      {"subnet-id", SetsOption("subnet"), "The subnet of the balancer's address.", kFixed},
      {"member-subnet-id", SetsOption("memberSubnet"), "The subnet in which members are reached.",
       "A node with no address there is reached in its own subnet, which is where it answers."},
      {"class", SetsOption("class").EvenOnNode(), "A `[LoadBalancerClass]` section of `cloud.conf`.", kFixed},
      {"port-id", SetsOption("portID"), "An unused port that becomes the balancer's address.",
       "It needs `allow.existing`. A floating IP that is on the port must be named in `loadBalancerIP`, since naming a "
       "port does not grant its address."},
      {"flavor-id", SetsOption("flavorID"), "Octavia's flavor.", kFixedAndNotOnOvn},
      {"availability-zone", SetsOption("availabilityZone"), "Octavia's availability zone.", kFixedAndNotOnOvn},
      {"floating-network-id", SetsOption("floatingNetwork").EvenOnNode(), "The external network of the floating IP.",
       kFixed},
      {"floating-subnet-id", SetsOption("floatingSubnetID").EvenOnNode(), "The subnet of the floating IP.", kFixed},
      {"floating-subnet", SetsOption("floatingSubnet").EvenOnNode(),
       "The floating IP's subnet by name: a glob, or a regular expression after `~`. `!` negates.", kFixed},
      {"floating-subnet-tags", SetsOption("floatingSubnetTags").EvenOnNode(),
       "The floating IP's subnet by tags: any of them, or all after `&`. `!` negates.", kFixed},
      {"keep-floatingip", cloud::Action([](const Annotation& a) { a.intent().keep_address = a.Flag(); }).EvenOnNode(),
       "The floating IP outlives the Service."},
      {"node-selector", cloud::Action(&Annotation::NodeSelector).EvenIfBlank().EvenOnNode(),
       "The members, by the nodes' labels.", "Any label selector works."},
  };
}

std::vector<cloud::AnnotationRule> TrafficRules() {
  using cloud::SetsOption;
  constexpr std::string_view kLimit =
      "With `ovn`, any value but the default is refused rather than dropped. Without the annotation, a value that was "
      "set by hand stays.";
  constexpr std::string_view kTags = "A tag that would read as a mark of ownership is refused rather than dropped.";
  return {
      {"proxy-protocol", TakeProxyProtocol, "`true` or `v1` sends the PROXY header, and `v2` its second version.",
       "UDP and SCTP ports go without it, where the stock controller fails."},
      {"x-forwarded-for", SetsOption("xForwardedFor", TakeForwardedFor),
       "TCP ports speak HTTP, and add the header `X-Forwarded-For`.",
       "UDP and SCTP ports stay as they are, where the stock controller turns them into HTTP. The `ipMode` is `Proxy`, "
       "so that clients in the cluster get the header too."},
      {"default-tls-container-ref", cloud::Action(&Annotation::Certificates).EvenIfBlank(),
       "TCP ports end TLS with this Barbican container or secret.",
       "It needs `allow.existing` unless `cloud.conf` names it. UDP and SCTP ports stay as they are."},
      {"lb-method", SetsOption("algorithm"), "How a member is picked."},
      {"connection-limit", SetsOption("connectionLimit"), "The most connections of each listener.", kLimit},
      {"timeout-client-data", SetsOption("timeoutClientData"), "How long a client may be idle, in milliseconds.",
       kLimit},
      {"timeout-member-connect", SetsOption("timeoutMemberConnect"),
       "How long connecting to a member may take, in milliseconds.", kLimit},
      {"timeout-member-data", SetsOption("timeoutMemberData"), "How long a member may be idle, in milliseconds.",
       kLimit},
      {"timeout-tcp-inspect", SetsOption("timeoutTCPInspect"),
       "How long to wait for content to inspect, in milliseconds.", kLimit},
      {"enable-health-monitor", [](const Annotation& a) { a.Check(a.Flag()); },
       "Whether each port has a health monitor.",
       "With `externalTrafficPolicy: Local` an amphora gets one unasked, since nodes without a pod drop the traffic."},
      {"health-monitor-delay", &Annotation::CheckInterval, "The seconds between checks; 5 by default."},
      {"health-monitor-timeout", &Annotation::CheckTimeout, "The seconds that a check may take; 3 by default.",
       "It is cut to the delay, as a claim requires."},
      {"health-monitor-max-retries", &Annotation::CheckSuccesses,
       "The passed checks that bring a member in; 1 by default."},
      {"health-monitor-max-retries-down", &Annotation::CheckFailures,
       "The failed checks that take a member out; 3 by default."},
      {"load-balancer-tags", SetsOption("tags"), "Tags to add to the balancer, with commas.", kTags},
      {"listener-tags", SetsOption("listenerTags"), "Tags to add to each listener.", kTags},
      {"pool-tags", SetsOption("poolTags"), "Tags to add to each pool.", kTags},
      {"hostname", &Annotation::Hostname, "Published in place of the address."},
      {"load-balancer-id", cloud::Action([](const Annotation& a) {
                             a.intent().balancer_id = ToLower(a.value());
                           }).Writes(cloud::Output::kBalancerId),
       "Written with the balancer's ID. Set beforehand, it shares the balancer of another Service.",
       "That Service must be in the same namespace, so that no tenant reaches another's balancer."},
      {"load-balancer-address", cloud::Harmless().Writes(cloud::Output::kAddress),
       "Written with the address, also when a hostname is published."},
  };
}

}  // namespace

cloud::StockController Stock() {
  std::vector<cloud::AnnotationRule> rules = PlacementRules();
  std::ranges::move(TrafficRules(), std::back_inserter(rules));
  const cloud::AnnotationRule internal{
      "internal-load-balancer", cloud::Action([](const Annotation& a) { a.Internal(a.Flag()); }).EvenOnNode(),
      "The Service gets no floating IP. It may be switched later.",
      "Going internal detaches the floating IP and keeps it for the way back, where the stock controller releases it."};
  return {.name = "cloud-provider-openstack",
          .annotations = {{"service.beta.kubernetes.io/openstack-", {internal}}, {kAnnotationPrefix, std::move(rules)}},
          .settings = DescribeStockSettings(),
          .finish = FinishTranslation};
}

}  // namespace claimant::openstack
