// What a Service becomes.
#include "operator/controllers/sources/planning_fixture.h"

namespace claimant::sources {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

struct Case {
  std::string provider;
  std::string annotations;
  std::string spec;
  // A merge patch for the claim of a plain Service, or "none".
  std::string claim;
  std::string warning;
  std::vector<Feature> lacks;
};

void PrintTo(const Case& each, std::ostream* out) { *out << each.annotations << " | " << each.spec; }

std::string Listening(std::string_view more) {
  return fmt::format("listeners: [{{port: 80, protocol: TCP, targetPort: 30080, {}}}]", more);
}
std::string Checking(std::string_view more, int interval = 10, int timeout = 5, int threshold = 3) {
  return Listening(fmt::format("healthCheck: {{intervalSeconds: {}, timeoutSeconds: {}, failureThreshold: {}, {}}}",
                               interval, timeout, threshold, more));
}
std::string Monitoring(std::string_view more) { return Checking(more, 5, 3); }
std::string Probing(std::string_view more) { return Checking(more, 5, 5, 2); }

class Translation : public Planning, public testing::WithParamInterface<Case> {};

TEST_P(Translation, GivesThisClaimAndWarning) {
  const Case& each = GetParam();
  std::vector<Feature> lacks = each.lacks;
  if (each.provider == "azure") lacks.push_back(Feature::kSecurityGroups);
  GivenAccount(each.provider + ": {}", lacks);
  Settle(GivenService(fmt::format("{{metadata: {{annotations: {{{}}}}}, spec: {{{}}}}}", each.annotations, each.spec)));

  Json expected = Yaml(R"({accountName: default, scope: External, families: [IPv4], members: {nodeSelector: {}},
                           listeners: [{port: 80, protocol: TCP, targetPort: 30080}]})");
  if (each.provider == "azure")
    MergePatch(expected, Yaml("{azure: {options: {preferDirectServerReturn: true}}, " + Probing("") + "}"));
  MergePatch(expected, each.claim == "none" ? Json() : Yaml("{" + each.claim + "}"));
  EXPECT_EQ(Stored(balancer)["spec"], expected);
  if (each.warning.empty()) {
    EXPECT_THAT(warnings, IsEmpty());
  } else {
    EXPECT_THAT(warnings, ElementsAre(HasSubstr(each.warning)));
  }
}

constexpr const char* kLocal = "externalTrafficPolicy: Local, healthCheckNodePort: 31000";
constexpr const char* kUdp = "ports: [{port: 53, protocol: UDP, nodePort: 30053}]";
constexpr const char* kPreferBoth = "ipFamilies: [IPv6, IPv4], ipFamilyPolicy: PreferDualStack";

constexpr const char* kByEndpoints = "members: {nodeNames: []}";

// Either a check that can be trusted keeps traffic from the nodes without a pod, or those are no members.
std::vector<Case> LocalCases() {
  const std::string local_udp = fmt::format("{}, {}", kLocal, kUdp);
  const std::string udp = "listeners: [{port: 53, protocol: UDP, targetPort: 30053}]";
  const std::vector ovn{Feature::kHttpHealthCheck, Feature::kTrustedHealthChecks};
  return {
      {"openstack", "", kLocal, kByEndpoints, "", ovn},
      {"openstack", "", local_udp, udp + ", " + kByEndpoints, "", {Feature::kHttpHealthCheck}},
      {"openstack", "loadbalancer.openstack.org/enable-health-monitor: 'true'", kLocal,
       Monitoring("") + ", " + kByEndpoints, "", ovn},
      {"hetzner",
       "claimant.dev/proxy-protocol: 'true'",
       kLocal,
       Listening("proxyProtocol: true, healthCheck: {intervalSeconds: 10, timeoutSeconds: 5, failureThreshold: 3}"),
       "",
       {Feature::kHttpCheckWithProxyProtocol}},
      {"hetzner", "load-balancer.hetzner.cloud/health-check-port: '10256'", kLocal,
       Checking("port: 10256") + ", " + kByEndpoints},
      {"azure", "service.beta.kubernetes.io/azure-load-balancer-health-probe-request-path: /up", kLocal,
       Probing("httpPath: /healthz, port: 31000")},
      {"azure", "service.beta.kubernetes.io/port_80_no_probe_rule: 'true'", kLocal,
       Listening("") + ", " + kByEndpoints},
  };
}

// An error names what the user wrote.
std::vector<Case> TermCases() {
  const std::string two_ports = "ports: [{port: 9901, nodePort: 30901}, {port: 53, protocol: UDP, nodePort: 30053}]";
  return {
      {"openstack",
       "loadbalancer.openstack.org/proxy-protocol: 'true'",
       "",
       "none",
       R"(InvalidSpec: annotation "loadbalancer.openstack.org/proxy-protocol": account)",
       {Feature::kProxyProtocol}},
      {"azure", "service.beta.kubernetes.io/azure-load-balancer-ipv4: 203.0.113.7", "", "none",
       R"(NotAllowed: annotation "service.beta.kubernetes.io/azure-load-balancer-ipv4")"},
      {"azure",
       "service.beta.kubernetes.io/azure-allowed-ip-ranges: 10.0.0.0/8",
       "",
       "none",
       R"(InvalidSpec: annotation "service.beta.kubernetes.io/azure-allowed-ip-ranges": account)",
       {Feature::kSourceRanges}},
      {"azure",
       "service.beta.kubernetes.io/port_9901_no_lb_rule: 'true'",
       two_ports,
       "none",
       "InvalidSpec: spec.ports[1].protocol: account",
       {Feature::kUdp}},
      {"hetzner", "load-balancer.hetzner.cloud/health-check-timeout: 20s", "", "none",
       R"(annotation "load-balancer.hetzner.cloud/health-check-timeout": must not exceed)"},
      {"openstack", "", "ports: [{port: 80, nodePort: 22}]", "none", "NotAllowed: spec.ports[0].nodePort: namespace"},
  };
}

std::vector<Case> SpecCases() {
  return {
      {"openstack", "", "", ""},
      {"openstack", "",
       "ports: [{name: a, port: 53, protocol: UDP, nodePort: 30053}, {name: b, port: 53, protocol: SCTP, nodePort: "
       "30054}]",
       "listeners: [{name: a, port: 53, protocol: UDP, targetPort: 30053}, "
       "{name: b, port: 53, protocol: SCTP, targetPort: 30054}]"},
      {"hetzner", "", kUdp, "none", "InvalidSpec: spec.ports[0].protocol: account", {Feature::kUdp}},
      {"openstack", "", "ports: [{port: 80}]", "none", "spec.ports[0].nodePort: is not set"},
      {"openstack", "", kLocal, Monitoring("httpPath: /healthz, port: 31000, statusCodes: ['200']")},
      {"openstack", "", kLocal, Monitoring(""), "", {Feature::kHttpHealthCheck}},
      {"openstack", "", "loadBalancerSourceRanges: [' 10.1.2.3/8', 10.0.0.0/8]", "sourceRanges: [10.0.0.0/8]"},
      {"hetzner", "", "loadBalancerSourceRanges: [0.0.0.0/0]", "", "", {Feature::kSourceRanges}},
      {"hetzner",
       "",
       "loadBalancerSourceRanges: [10.0.0.0/8]",
       "none",
       "spec.loadBalancerSourceRanges: account",
       {Feature::kSourceRanges}},
      {"openstack", "service.beta.kubernetes.io/load-balancer-source-ranges: '10.0.0.0/8, 192.0.2.0/24'", "",
       "sourceRanges: [10.0.0.0/8, 192.0.2.0/24]"},
      {"openstack", "service.beta.kubernetes.io/load-balancer-source-ranges: all", "", "none", "InvalidSpec"},
      {"openstack", "", "sessionAffinity: ClientIP", "sessionAffinity: ClientIP"},
      {"hetzner", "", "sessionAffinity: ClientIP", "none", "spec.sessionAffinity", {Feature::kClientAffinity}},
      {"hetzner", "", "ipFamilies: [IPv6]", "families: [IPv6]"},
      {"hetzner", "", kPreferBoth, "families: [IPv4, IPv6]"},
      {"hetzner", "claimant.dev/scope: Internal", kPreferBoth, "scope: Internal"},
      {"azure", "", kPreferBoth, "", "", {Feature::kDualStackBalancers}},
      {"azure",
       "",
       "ipFamilies: [IPv4, IPv6], ipFamilyPolicy: RequireDualStack",
       "none",
       "spec.ipFamilies",
       {Feature::kDualStackBalancers}},
      {"hetzner",
       "",
       "loadBalancerIP: 203.0.113.7",
       "none",
       "spec.loadBalancerIP: account",
       {Feature::kBalancerFloatingIps}},
      {"openstack", "", "loadBalancerIP: nonsense", "none", "InvalidSpec: spec.loadBalancerIP"},
      {"openstack",
       "claimant.dev/scope: Internal",
       "loadBalancerIP: 192.0.2.9",
       "none",
       "the cloud chooses",
       {Feature::kChosenInternalAddress}},
      {"openstack", "claimant.dev/scope: Internal", "loadBalancerIP: 192.0.2.9",
       "scope: Internal, internalAddress: 192.0.2.9"},
      {"openstack", "claimant.dev/floating-ip-claims: a", "loadBalancerIP: 203.0.113.7", "none", "Ambiguous"},
  };
}

std::vector<Case> OwnAnnotationCases() {
  return {
      {"azure", "claimant.dev/scope: internal", "", "scope: Internal"},
      {"azure", "claimant.dev/scope: private", "", "none", R"(Make it "Internal" or "External")"},
      {"azure", "claimant.dev/scop: Internal", "", "none", "is not one of Claimant's annotations"},
      {"azure", "claimant.dev/scope: ' ', example.org/other: x", "", ""},
      {"azure", "claimant.dev/account: other", "", "none", R"(AccountNotReady: CloudAccount "other" does not exist)"},
      {"azure", "claimant.dev/reclaim-policy: Retain", "", "reclaimPolicy: Retain"},
      {"azure", "claimant.dev/floating-ip-claims: 'a, b'", "", "floatingIPClaimNames: [a, b]"},
      {"openstack", "claimant.dev/manage-security-group: 'true'", "", "manageSecurityGroup: true"},
      {"hetzner", "claimant.dev/proxy-protocol: 'true'", "", Listening("proxyProtocol: true")},
      {"azure", "claimant.dev/node-selector: 'a=b, c notin (d, e),!f'", "",
       "members: {nodeSelector: {matchExpressions: [{key: a, operator: In, values: [b]}, "
       "{key: c, operator: NotIn, values: [d, e]}, {key: f, operator: DoesNotExist}]}}"},
      {"azure", "claimant.dev/node-selector: 'a in (b'", "", "none", "is not a label selector"},
      {"azure", "claimant.dev/node-selector: 'a=b,c>1'", "", "none", "is not a label selector"},
  };
}

auto Prefixed(std::string_view prefix) {
  return [prefix](const Lines& entries) { return std::string(prefix) + Join(entries, fmt::format(", {}", prefix)); };
}

std::vector<Case> OpenStackCases() {
  const auto openstack = Prefixed("loadbalancer.openstack.org/");
  const std::string internal = "service.beta.kubernetes.io/openstack-internal-load-balancer: 'true'";
  return {
      {"openstack", internal, "", "scope: Internal"},
      {"openstack", internal + ", claimant.dev/scope: External", "", "none",
       R"(contradicts annotation "claimant.dev/scope")"},
      {"openstack", "claimant.dev/scope: External", "", "scope: Internal", "", {Feature::kExternalBalancers}},
      {"hetzner", internal, "", "", "is ignored: the account is on hetzner"},
      {"openstack", openstack({"floating-network-id: f", "network-id: net", "subnet-id: s", "member-subnet-id: m"}), "",
       "openstack: {floatingNetwork: f, network: net, subnet: s, memberSubnet: m}"},
      {"openstack", internal + ", " + openstack({"floating-network-id: f"}), "", "scope: Internal"},
      {"openstack", openstack({"proxy-protocol: v1"}), "", Listening("proxyProtocol: true")},
      {"openstack", openstack({"proxy-protocol: v2"}), "", Listening("proxyProtocol: true, proxyProtocolVersion: 2")},
      {"openstack", openstack({"enable-health-monitor: 'true'"}), "", Monitoring("")},
      {"openstack", openstack({"enable-health-monitor: 'false'", "health-monitor-delay: '7'"}), kLocal, kByEndpoints},
      {"openstack", openstack({"health-monitor-delay: '0'"}), "", "none", "a whole number of seconds from 1 to 3600"},
      {"openstack", openstack({"node-selector: edge"}), "",
       "members: {nodeSelector: {matchExpressions: [{key: edge, operator: Exists}]}}"},
      {"openstack", openstack({"x-forwarded-for: 'false'", "timeout-client-data: '50000'"}), "",
       "openstack: {options: {timeoutClientData: 50000}}"},
      {"openstack", openstack({"load-balancer-id: x"}), "", "none", "in claimant.dev/existing-id"},
  };
}

std::vector<Case> HetznerCases() {
  const auto hetzner = Prefixed("load-balancer.hetzner.cloud/");
  return {
      {"hetzner", hetzner({"http-redirect-https: 'true'"}), "", "", "UnsupportedAnnotation: annotation"},
      {"hetzner", hetzner({"location: hel1", "type: lb21", "use-private-ip: 'true'", "protocol: tcp"}), "",
       "hetzner: {location: hel1, loadBalancerType: lb21, options: {usePrivateIP: true}}"},
      {"hetzner", hetzner({"disable-public-network: 'true'"}), "", "scope: Internal"},
      {"hetzner", hetzner({"ipv6-disabled: 'true'"}), kPreferBoth, ""},
      {"hetzner", hetzner({"uses-proxyprotocol: 'true'"}), "", Listening("proxyProtocol: true")},
      {"hetzner",
       hetzner({"health-check-protocol: http", "health-check-http-path: /up", "health-check-port: '10256'",
                "health-check-interval: 15s", "health-check-timeout: 15s", "health-check-retries: '2'"}),
       "", Checking("httpPath: /up, port: 10256", 15, 15, 2)},
      {"hetzner",
       hetzner({"name: shop", "network-zone: eu-central", "algorithm-type: least_connections", "ipv4-rdns: a.test",
                "ipv6-rdns: b.test", "private-ipv4: 10.0.1.9", "private-subnet-ip-range: 10.0.1.0/24"}),
       "",
       "internalAddress: 10.0.1.9, hetzner: {networkZone: eu-central, options: {name: shop, algorithm: "
       "LeastConnections, "
       "ipv4ReverseDNS: a.test, ipv6ReverseDNS: b.test, privateSubnet: 10.0.1.0/24}}"},
      {"hetzner",
       hetzner({"protocol: http", "http-sticky-sessions: 'true'", "http-cookie-name: ID", "http-cookie-lifetime: 10m",
                "http-timeout-idle: 90s"}),
       "",
       Listening("applicationProtocol: HTTP") +
           ", hetzner: {options: {stickySessions: true, cookieName: ID, cookieLifetime: 10m, idleTimeout: 90s}}"},
      {"hetzner",
       hetzner({"protocol: http", "health-check-http-domain: a.test", "http-status-codes: '204, 3*'",
                "health-check-http-validate-certificate: 'true'", "health-check-timeout: 12s"}),
       "",
       Listening("applicationProtocol: HTTP, healthCheck: {httpPath: /, https: true, host: a.test, statusCodes: "
                 "['204', '3*'], intervalSeconds: 15, timeoutSeconds: 12, failureThreshold: 3}")},
      {"hetzner", hetzner({"protocol: http", "health-check-retries: '3'"}), kLocal,
       Listening("applicationProtocol: HTTP, healthCheck: {httpPath: /healthz, port: 31000, intervalSeconds: 10, "
                 "timeoutSeconds: 5, failureThreshold: 3}")},
      {"hetzner",
       hetzner({"protocol: https", "certificate-type: managed", "http-managed-certificate-domains: 'a.test, b.test'",
                "http-certificates: old"}),
       "",
       Listening("applicationProtocol: HTTPS") + ", hetzner: {options: {managedCertificateDomains: [a.test, b.test]}}",
       "is ignored, since the certificate type is managed"},
      {"allow: {existing: {}}, hetzner",
       hetzner({"protocol: https", "http-certificates: 'shop, 7'", "public-net-ipv4: '4711'"}), "",
       Listening("applicationProtocol: HTTPS, certificates: [shop, '7']") +
           ", hetzner: {options: {primaryIPv4: '4711'}}"},
      {"hetzner", hetzner({"protocol: https", "http-certificates: shop"}), "", "none",
       R"(NotAllowed: annotation "load-balancer.hetzner.cloud/http-certificates")"},
      {"hetzner", hetzner({"public-net-ipv4: '4711'"}), "", "none",
       R"(NotAllowed: annotation "load-balancer.hetzner.cloud/public-net-ipv4")"},
      {"hetzner", hetzner({"public-net-ipv6: '4712'"}), "", "none",
       R"(NotAllowed: annotation "load-balancer.hetzner.cloud/public-net-ipv6")"},
      {"hetzner", hetzner({"http-certificates: shop"}), "", "none", "has no effect without HTTPS"},
      {"hetzner", hetzner({"protocol: https", "certificate-type: managed"}), "", "none",
       "is managed, which needs domains"},
      {"hetzner", hetzner({"protocol: http", "http-timeout-idle: 10s"}), "", "none",
       R"(annotation "load-balancer.hetzner.cloud/http-timeout-idle")"},
      {"services: {defaultAnnotations: {load-balancer.hetzner.cloud/http-redirect-http: 'true'}}, hetzner", "", "", ""},
  };
}

std::vector<Case> AzureCases() {
  const auto azure = Prefixed("service.beta.kubernetes.io/azure-");
  return {
      {"azure", azure({"load-balancer-internal: 'true'", "load-balancer-internal-subnet: s"}), "",
       "scope: Internal, azure: {subnet: s}"},
      {"azure", azure({"allowed-ip-ranges: 10.0.0.0/8"}), "", "sourceRanges: [10.0.0.0/8]"},
      {"azure", azure({"allowed-service-tags: AzureCloud"}), "",
       "azure: {options: {allowedServiceTags: [AzureCloud]}}"},
      {"azure", azure({"load-balancer-health-probe-request-path: /up"}), "", Probing("")},
      {"azure", azure({"load-balancer-health-probe-request-path: /up"}),
       "ports: [{port: 80, nodePort: 30080, appProtocol: https}]", Probing("httpPath: /up, https: true")},
      {"azure", azure({"allowed-ip-ranges: 10.0.0.0/8"}), "loadBalancerSourceRanges: [0.0.0.0/0]", "none",
       "contradicts spec.loadBalancerSourceRanges"},
      {"azure", azure({"disable-load-balancer-nsg-rule: 'true'"}), "", "manageSecurityGroup: false"},
      {"azure", "service.beta.kubernetes.io/port_9901_no_lb_rule: 'true'",
       "ports: [{port: 9901, nodePort: 30901}, {port: 80, nodePort: 30080}]", ""},
      {"azure", azure({"load-balancer-health-probe-request-path: /up"}),
       "ports: [{port: 80, protocol: TCP, nodePort: 30080, appProtocol: http}]", Probing("httpPath: /up")},
      {"azure", azure({"load-balancer-health-probe-interval: '7'"}), kUdp,
       "listeners: [{port: 53, protocol: UDP, targetPort: 30053}]"},
      {"azure", azure({"dns-label-name: shop"}), "", "azure: {options: {dnsLabel: shop}}"},
      {"azure", azure({"pls-create: 'true'"}), "", "none", "Private Link"},
      {"azure", azure({"pip-name: static"}), "", "none",
       R"(NotAllowed: annotation "service.beta.kubernetes.io/azure-pip-name")"},
      {"azure", azure({"load-balancer-resource-group: edge"}), "", "none", "spec.allow.existing"},
      {"azure", azure({"additional-public-ips: 203.0.113.9"}), "", "none", "spec.allow.existing"},
      {"azure",
       azure({"pip-prefix-id: /subscriptions/s/resourceGroups/g/providers/Microsoft.Network/publicIPPrefixes/p"}), "",
       "none", "spec.allow.existing"},
  };
}

std::vector<Case> TenantCases() {
  return {
      {"openstack", "claimant.dev/existing-id: x", "", "none", R"(NotAllowed: annotation "claimant.dev/existing-id")"},
      {"openstack", "", "loadBalancerIP: 203.0.113.7", "none", "NotAllowed: spec.loadBalancerIP"},
      {"openstack", "", "ports: [{port: 80, nodePort: 22}]", "none", "which is not a NodePort"},
      {"hetzner", "load-balancer.hetzner.cloud/health-check-port: '2379'", "", "none", "may not check port 2379"},
      {"openstack", "claimant.dev/floating-ip-claims: db.svc.claimant.lb.claimant", "", "none",
       "names a generated claim"},
      {"openstack", "claimant.dev/floating-ip-claims: db.ip-203.0.113.7.svc.claimant", "", "none",
       "names a generated claim"},
      {"allow: {claims: {matchLabels: {cloud: 'yes'}}}, openstack", "", "", "none", "may not use this account"},
      {"allow: {existing: {}}, openstack", "claimant.dev/existing-id: x", "",
       "existing: {id: x, policy: Adopt}, scope: null"},
      {"allow: {existing: {}}, hetzner",
       "claimant.dev/existing-id: '7'",
       "loadBalancerIP: 203.0.113.7",
       "existing: {id: '7', policy: Adopt}, scope: null",
       "",
       {Feature::kBalancerFloatingIps}},
  };
}

INSTANTIATE_TEST_SUITE_P(Local, Translation, testing::ValuesIn(LocalCases()));
INSTANTIATE_TEST_SUITE_P(Terms, Translation, testing::ValuesIn(TermCases()));
INSTANTIATE_TEST_SUITE_P(Spec, Translation, testing::ValuesIn(SpecCases()));
INSTANTIATE_TEST_SUITE_P(OwnAnnotations, Translation, testing::ValuesIn(OwnAnnotationCases()));
INSTANTIATE_TEST_SUITE_P(OpenStackAnnotations, Translation, testing::ValuesIn(OpenStackCases()));
INSTANTIATE_TEST_SUITE_P(HetznerAnnotations, Translation, testing::ValuesIn(HetznerCases()));
INSTANTIATE_TEST_SUITE_P(AzureAnnotations, Translation, testing::ValuesIn(AzureCases()));
INSTANTIATE_TEST_SUITE_P(Tenants, Translation, testing::ValuesIn(TenantCases()));

TEST(GeneratedNames, AreLegalReservedAndDistinctForTheLongestNames) {
  const std::string service(63, 's');
  const Cidr wide = Must(Cidr::Parse("1111:2222:3333:4444:5555:6666:7777:8888/128"));
  const std::vector<ClaimName> names{
      api::BalancerOfService("shop", service),
      api::GeneratedAddressOf(api::BalancerOfService("shop", service)),
      api::GeneratedAddressOf({Kind::kLoadBalancer, "shop", service + ".svc"}),
      api::AddressOfService("shop", service, Must(IpAddress::Parse("2001:db8::"))),
      api::RouteOfPods(std::string(150, 'a'), wide),
      api::RouteOfPods(std::string(252, 'a'), wide),
      api::RouteOfPods(std::string(253, 'a'), wide),
      api::RouteOfPods("a", Must(Cidr::Parse("::/0"))),
  };
  std::set<std::string> distinct;
  for (const ClaimName& name : names) {
    EXPECT_TRUE(api::IsDnsSubdomain(name.name) && name.name.ends_with(api::kReservedSuffix)) << name.name;
    EXPECT_TRUE(distinct.insert(name.name).second) << name.name;
  }
}

}  // namespace
}  // namespace claimant::sources
