#include "operator/providers/hetzner/annotations.h"

#include <algorithm>
#include <iterator>

#include "operator/providers/hetzner/listeners.h"

namespace claimant::hetzner {
namespace {

using cloud::Annotation;
using cloud::ServicePort;

constexpr std::string_view kAnnotationPrefix = "load-balancer.hetzner.cloud/";

bool WantsManagedCertificate(const Annotation& a) {
  return EqualsIgnoreCase(a.Other(AnnotationKey("certificate-type")), "managed");
}

void CertificateType(const Annotation& a) {
  if (a.OneOf({"uploaded", "managed"}) != 1 || a.from_account()) return;
  if (a.Other(AnnotationKey("http-managed-certificate-domains")).empty())
    a.Fail("is managed, which needs domains. Give them in " + AnnotationKey("http-managed-certificate-domains") + ".");
}

void UploadedCertificates(const Annotation& a) {
  if (!WantsManagedCertificate(a)) return a.Certificates();
  if (!a.from_account()) a.Warn("is ignored, since the certificate type is managed.");
}

cloud::Action SetsManagedCertificate(std::string_view option) {
  return cloud::SetsOption(option, [option](const Annotation& a) {
    if (WantsManagedCertificate(a)) return a.SetOption(option);
    if (!a.from_account())
      a.Fail("has no effect as it stands. Set " + AnnotationKey("certificate-type") + " to managed, or remove this.");
  });
}

void ListenerProtocol(const Annotation& a) {
  a.Terminate(static_cast<ApplicationProtocol>(a.OneOf({"tcp", "http", "https"}).value_or(0)));
}

bool SpeaksHttp(const ServicePort& port) {
  return port.application_protocol.value_or(ApplicationProtocol::kPassthrough) != ApplicationProtocol::kPassthrough;
}

// Any setting of a health check turns it on, and its protocol defaults to the listener's.
void FinishProbe(ServicePort& port, bool local, const std::optional<Annotation>& tls) {
  constexpr int kUsualInterval = 15;
  cloud::Probe& probe = port.probe;
  const bool over_tls = tls && tls->Flag();
  if (probe == cloud::Probe() && !over_tls) return;
  probe.enabled = probe.enabled.value_or(true);
  if (probe.timeout_seconds > HealthCheck().interval_seconds)
    probe.interval_seconds = probe.interval_seconds.value_or(kUsualInterval);
  // With the policy Local, kube-proxy is still asked unless another check is described.
  const bool described = !local || probe.port || probe.path || probe.host || probe.status_codes || over_tls;
  if (!probe.protocol && SpeaksHttp(port) && described) probe.protocol = cloud::ProbeProtocol::kHttp;
  if (!over_tls) return;
  if (probe.protocol.value_or(cloud::ProbeProtocol::kTcp) != cloud::ProbeProtocol::kTcp) {
    probe.protocol = cloud::ProbeProtocol::kHttps;
  } else if (!tls->from_account()) {
    tls->Fail("has no effect on a TCP check. Set " + AnnotationKey("health-check-protocol") +
              " to https, or remove this.");
  }
}

// The account's defaults for HTTP must not refuse a Service that has no use for them.
void DropUnusedDefaults(cloud::Translation& translation) {
  const std::vector<ServicePort>& ports = translation.intent.ports;
  const auto drop = [&](std::string_view annotation, std::string_view option, auto uses) {
    const std::optional<Annotation> found = translation.Find(AnnotationKey(annotation));
    if (found && found->from_account() && std::ranges::none_of(ports, uses)) found->SetOption(option, Json());
  };
  const auto tls = [](const ServicePort& port) { return port.application_protocol == ApplicationProtocol::kHttps; };
  const auto managed = [&](const ServicePort& port) { return tls(port) && !port.certificates; };
  drop("http-sticky-sessions", "stickySessions", SpeaksHttp);
  drop("http-redirect-http", "redirectHTTP", [&](const ServicePort& port) { return tls(port) && port.port == 443; });
  drop("http-managed-certificate-domains", "managedCertificateDomains", managed);
  drop("http-managed-certificate-name", "managedCertificateName", managed);

  const std::optional<Annotation> uploaded = translation.Find(AnnotationKey("http-certificates"));
  if (uploaded && !uploaded->from_account() && std::ranges::none_of(ports, tls)) {
    uploaded->Fail("has no effect without HTTPS. Set " + AnnotationKey("protocol") + " to https, or remove this.");
  }
}

// The stock controller checks the node port, whatever the traffic policy, and leaves the timing to the cloud.
void KeepStockProbe(ServicePort& port) {
  cloud::Probe& probe = port.probe;
  const bool described = probe.port || probe.interval_seconds || probe.timeout_seconds || probe.failure_threshold;
  if (!probe.protocol)
    probe.protocol = described && SpeaksHttp(port) ? cloud::ProbeProtocol::kHttp : cloud::ProbeProtocol::kTcp;
  probe.interval_seconds = probe.interval_seconds.value_or(kUsualCheck.interval_seconds);
  probe.timeout_seconds =
      probe.timeout_seconds.value_or(std::min(kUsualCheck.timeout_seconds, *probe.interval_seconds));
}

// It publishes the IPv6 and the private address too, unless an annotation or its environment says otherwise.
void KeepStockAddresses(cloud::Translation& translation) {
  cloud::ServiceIntent& intent = translation.intent;
  intent.publish.private_address_if_published = !translation.Find(AnnotationKey("disable-private-ingress"));
  if (intent.internal.value_or(false) || intent.families != std::vector{IpFamily::kIPv4}) return;
  intent.families.push_back(IpFamily::kIPv6);
  intent.publish.ipv6_if_published = true;
}

void FinishTranslation(cloud::Translation& translation) {
  cloud::ServiceIntent& intent = translation.intent;
  const std::optional<Annotation> tls = translation.Find(AnnotationKey("health-check-http-validate-certificate"));
  for (ServicePort& port : intent.ports) {
    if (intent.inherited) KeepStockProbe(port);
    FinishProbe(port, intent.local, tls);
  }
  if (intent.inherited) KeepStockAddresses(translation);
  DropUnusedDefaults(translation);
  const auto& limits = translation.capabilities.listener_limits;
  if (const auto limit = limits.find(intent.block["loadBalancerType"].Text()); limit != limits.end())
    intent.max_listeners = limit->second;
  // Public targets are checked from the balancer's public address, so a node that binds it would answer no check.
  const std::optional<Annotation> private_targets = translation.Find(kUsePrivateIpAnnotation);
  if (private_targets && !private_targets->Flag()) intent.publish.proxy_mode = intent.publish.proxy_mode.value_or(true);
}

std::vector<cloud::AnnotationRule> BalancerRules() {
  using namespace cloud;
  using A = Annotation;
  constexpr std::string_view kFixed =
      "A later change refuses the Service, since a balancer cannot move. The stock controller ignores it.";
  constexpr std::string_view kPrimary =
      "It takes a name too, and needs `allow.existing`. Another one on a balancer that exists refuses the Service, "
      "where the stock controller only warns.";
  constexpr std::string_view kOutput = "Old releases of the stock controller wrote it. Nothing reads it.";
  return {
      {"algorithm-type", SetsOption("algorithm"), "How a member is picked: `round_robin` or `least_connections`."},
      {"disable-private-ingress", [](const A& a) { a.intent().publish.private_address = !a.Flag(); },
       "`false` publishes the private address after the public ones.",
       "Unset means `true`, since a node that binds that address fails its health checks. An internal Service always "
       "publishes it, having no other."},
      {"disable-public-network", Action([](const A& a) { a.Internal(a.Flag()); }).EvenOnNode(),
       "Turns the public interface off. The balancer keeps its public addresses for the way back."},
      {"hostname", &A::Hostname, "Published in place of the addresses."},
      {"id", Harmless(), kOutput},
      {"ipv4", Harmless(), kOutput},
      {"ipv4-rdns", SetsOption("ipv4ReverseDNS"),
       "The PTR record of the public IPv4 address. Removing it leaves the record."},
      {"ipv6", Harmless(), kOutput},
      {"ipv6-disabled", Action([](const A& a) { a.intent().without_ipv6 = a.Flag(); }).EvenOnNode(),
       "The IPv6 address is not published.",
       "Otherwise it is published only if `spec.ipFamilies` has IPv6, since kube-proxy serves no other family."},
      {"ipv6-rdns", SetsOption("ipv6ReverseDNS"), "As `ipv4-rdns`, for IPv6."},
      {"location", SetsOption("location").EvenIfBlank().EvenOnNode(),
       "Where the balancer is made. A blank value cancels a default.", kFixed},
      {"name", SetsOption("name"), "The balancer's name.",
       "A balancer that has the name is never taken over, since a tenant could name another's. Adopt it with "
       "`claimant.dev/existing-id`."},
      {"network-zone", SetsOption("networkZone").EvenIfBlank(),
       "The zone that the balancer is made in, if no location is given.", kFixed},
      {"node-selector", Action(&A::NodeSelector).EvenOnNode(), "A label selector for the Nodes that are targets."},
      {"private-ipv4", &A::InternalAddress,
       "The balancer's address in the network. A change interrupts traffic for a few seconds."},
      {"private-subnet-ip-range", SetsOption("privateSubnet").EvenIfBlank(),
       "The subnet of the network that the balancer joins.",
       "A balancer in another subnet moves only if `private-ipv4` is given too, so that no default changes an "
       "address."},
      {"public-net-ipv4", SetsOption("primaryIPv4"), "The ID of a Primary IP to create the balancer with.", kPrimary},
      {"public-net-ipv6", SetsOption("primaryIPv6"), "As `public-net-ipv4`, for IPv6.", kPrimary},
      {"type", SetsOption("loadBalancerType"), "The balancer's type. A change rescales it in place."},
      {"use-private-ip", SetsOption("usePrivateIP"),
       "Whether targets are reached through the network, or at their public IPv4 addresses.",
       "Unset means `true` if the account has a network, so that no node port has to be open to the internet."},
  };
}

std::vector<cloud::AnnotationRule> ListenerRules() {
  using namespace cloud;
  using A = Annotation;
  return {
      {"certificate-type", CertificateType, "`uploaded` or `managed`."},
      {"health-check-http-domain", &A::CheckHost, "The host that an HTTP check asks for."},
      {"health-check-http-path", &A::CheckPath, "The path that an HTTP check asks for."},
      // FinishProbe applies it, once the check's protocol is known.
      {"health-check-http-validate-certificate", [](const A& a) { a.Flag(); }, "An HTTP check uses TLS."},
      {"health-check-interval", &A::CheckInterval, "The time between checks, from 3s to 60s.",
       "Once any setting of the check is given, unset means 10s rather than 15s, as on a claim."},
      {"health-check-port", &A::CheckPort, "The nodes' port to check."},
      {"health-check-protocol", &A::CheckProtocol,
       "`tcp`, `http` or `https`. Unset means HTTP for an HTTP or HTTPS listener.",
       "With `externalTrafficPolicy: Local` and no other check described, kube-proxy is asked."},
      {"health-check-retries", &A::CheckFailures, "The failed checks that take a target out, from 1 to 5."},
      {"health-check-timeout", &A::CheckTimeout, "How long a check may take.",
       "Once any setting of the check is given, unset means 5s rather than 10s, as on a claim."},
      {"http-certificates", UploadedCertificates, "The IDs or names of uploaded certificates, with commas.",
       "It needs `allow.existing`, since a tenant could name another's."},
      {"http-cookie-lifetime", SetsOption("cookieLifetime"),
       "The lifetime of the sticky sessions' cookie, such as `10m`."},
      {"http-cookie-name", SetsOption("cookieName"), "The name of that cookie."},
      {"http-managed-certificate-acme-staging", Only("false"), "It is for Hetzner's own tests."},
      {"http-managed-certificate-domains", SetsManagedCertificate("managedCertificateDomains"),
       "The names that the managed certificate covers, with commas.",
       "A change replaces the certificate, and it is deleted with the balancer."},
      {"http-managed-certificate-name", SetsManagedCertificate("managedCertificateName"),
       "The managed certificate's name."},
      {"http-redirect-http", SetsOption("redirectHTTP"), "Port 80 redirects to HTTPS on port 443.",
       "The redirect takes the place of the Service's own port 80, which the cloud would refuse."},
      {"http-status-codes", &A::CheckStatusCodes, "The healthy codes of an HTTP check, such as `2??,404`."},
      {"http-sticky-sessions", SetsOption("stickySessions"), "Keeps a client to one target, by a cookie."},
      {"http-timeout-idle", SetsOption("idleTimeout"), "How long an HTTP connection may idle, from 30s to 300s."},
      {"protocol", ListenerProtocol,
       "`tcp`, `http` or `https`, for all ports. `claimant.dev/port-N-protocol` overrides it."},
      {"uses-proxyprotocol", [](const A& a) { a.Proxy(a.Flag() ? ProxyHeader::kV1 : ProxyHeader::kNone); },
       "Sends the PROXY header on all ports."},
  };
}

// Claimant reads no environment variable of the stock controller, so each row says what stands in for one.
std::vector<cloud::StockSetting> Environment() {
  using cloud::Support;
  std::vector<cloud::StockSetting> rows{
      {"HCLOUD_TOKEN", Support::kFollowed, "The key `token` of the account's Secret."},
      {"HCLOUD_ENDPOINT", Support::kFollowed, "`spec.hetzner.endpoint` of the account."},
      {"HCLOUD_NETWORK", Support::kFollowed,
       "`spec.hetzner.network` of the account, or the key `network` of its Secret."},
      {"HCLOUD_NETWORK_ROUTES_ENABLED", Support::kFollowed, "`spec.nodeRoutes.enabled` of the account.",
       "It is off unless set."},
      {"HCLOUD_INSTANCES_ADDRESS_FAMILY", Support::kFollowed, "`spec.hetzner.nodeAddressFamily` of the account."},
      {"HCLOUD_INSTANCES_ZONE_LABEL_ENABLED", Support::kFollowed,
       "For `false`, set `spec.hetzner.nodeZoneLabel` of the account to `None`."},
      {"HCLOUD_LOAD_BALANCERS_ENABLED", Support::kFollowed,
       "For `false`, set `spec.limits.loadBalancers` of the account to 0."},
  };
  const StringMap defaults{{"ALGORITHM_TYPE", "algorithm-type"},
                           {"DISABLE_IPV6", "ipv6-disabled"},
                           {"DISABLE_PRIVATE_INGRESS", "disable-private-ingress"},
                           {"DISABLE_PUBLIC_NETWORK", "disable-public-network"},
                           {"HEALTH_CHECK_INTERVAL", "health-check-interval"},
                           {"HEALTH_CHECK_RETRIES", "health-check-retries"},
                           {"HEALTH_CHECK_TIMEOUT", "health-check-timeout"},
                           {"LOCATION", "location"},
                           {"NETWORK_ZONE", "network-zone"},
                           {"PRIVATE_SUBNET_IP_RANGE", "private-subnet-ip-range"},
                           {"TYPE", "type"},
                           {"USES_PROXYPROTOCOL", "uses-proxyprotocol"},
                           {"USE_PRIVATE_IP", "use-private-ip"}};
  for (const auto& [variable, annotation] : defaults) {
    rows.push_back({"HCLOUD_LOAD_BALANCERS_" + variable, Support::kFollowed,
                    fmt::format("`{}` in the account's `services.defaultAnnotations`.", AnnotationKey(annotation))});
  }
  const auto add = [&](std::initializer_list<const char*> names, Support support, const char* meaning) {
    for (const char* name : names) rows.push_back({name, support, meaning});
  };
  add({"HCLOUD_DEBUG", "HCLOUD_METRICS_ENABLED", "HCLOUD_METRICS_ADDRESS", "HCLOUD_NETWORK_DISABLE_ATTACHED_CHECK",
       "HCLOUD_SERVER_CACHE_MODE", "HCLOUD_SERVER_CACHE_MAX_AGE"},
      Support::kHarmless, "It concerns only the stock controller's own process.");
  add({"ROBOT_ENABLED", "ROBOT_USER", "ROBOT_PASSWORD", "ROBOT_CACHE_TIMEOUT", "ROBOT_RATE_LIMIT_WAIT_TIME",
       "ROBOT_FORWARD_INTERNAL_IPS"},
      Support::kRefused, "Dedicated servers cannot be members. A claim's message names a Node that is one.");
  return rows;
}

}  // namespace

std::string AnnotationKey(std::string_view name) { return fmt::format("{}{}", kAnnotationPrefix, name); }

cloud::StockController Stock() {
  std::vector<cloud::AnnotationRule> rules = BalancerRules();
  std::ranges::move(ListenerRules(), std::back_inserter(rules));
  return {.name = "hcloud-cloud-controller-manager",
          .annotations = {{kAnnotationPrefix, std::move(rules)}},
          .settings = Environment(),
          .finish = FinishTranslation,
          .member_limit = 25};
}

}  // namespace claimant::hetzner
