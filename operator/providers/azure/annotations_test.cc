// What the annotations of Azure's cloud controller manager ask for.
#include "operator/api/annotations.h"

#include "operator/base/testing.h"
#include "operator/providers/azure/annotations.h"
#include "operator/providers/azure/azure.h"

namespace claimant::azure {
namespace {

using testing::AllOf;
using testing::HasSubstr;

constexpr std::string_view kIngressPorts = R"(ports: [{name: http, port: 80, nodePort: 30080, appProtocol: http},
    {name: https, port: 443, nodePort: 30443, appProtocol: https}, {name: ssh, port: 22, nodePort: 30022},
    {name: dns, port: 53, nodePort: 30053, protocol: UDP}])";

class AzureAnnotations : public testing::Test {
 protected:
  // The keys lack the prefix.
  cloud::ServiceIntent Translate(const std::string& annotations, const std::string& spec = "") const {
    StringMap whole;
    const Json given = Yaml("{" + annotations + "}");
    for (const auto& [key, value] : given.Members()) {
      const std::string prefix = key.starts_with("port_") ? "service.beta.kubernetes.io/" : KeyOf("");
      whole[key.starts_with("claimant.dev/") ? key : prefix + key] = value.AsString() ? value.Text() : value.Dump();
    }
    const api::Account account{.provider = {.cloud = &cloud_}};
    const Capabilities capabilities{
        .service_defaults = {{std::string(kGroupIdSetting), "/subscriptions/S/resourceGroups/Home", ""}}};
    return api::ReadAnnotations(whole, Yaml(fmt::format("{{{}, {}}}", kIngressPorts, spec)), &account, capabilities,
                                {});
  }

  Json StatedBlock(const std::string& annotations) const {
    Json block = Translate(annotations).block;
    block.At("options").Erase("preferDirectServerReturn");
    if (block["options"].Members().empty()) block.Erase("options");
    return block.Members().empty() ? Json() : block;
  }

  // Why the Service or its claim's block is refused. It is empty if neither is.
  std::string RefusalOf(const std::string& annotations, const std::string& spec = "") const {
    const cloud::ServiceIntent intent = Translate(annotations, spec);
    if (!intent.errors.empty()) return intent.errors.AsStatus().error().message;
    const Result<ProviderOptions> parsed = cloud_.schema.Parse(Kind::kLoadBalancer, intent.block);
    return parsed ? "" : parsed.error().message;
  }

  // One word for each port. "default" leaves it to the Service's traffic policy.
  std::string Probes(const std::string& annotations, const std::string& spec = "") const {
    std::vector<std::string> words;
    for (const cloud::ServicePort& port : Translate(annotations, spec).ports) {
      const cloud::Probe& probe = port.probe;
      std::string word =
          probe.protocol ? std::array{"tcp", "http", "https"}[static_cast<size_t>(*probe.protocol)] : "default";
      if (probe.port) word += fmt::format(":{}", *probe.port);
      if (word.starts_with("http")) word += probe.path.value_or("/");
      if (probe.interval_seconds != 5 || probe.failure_threshold != 2)
        word += fmt::format("@{}x{}", *probe.interval_seconds, *probe.failure_threshold);
      words.push_back(probe.enabled == false ? "off" : word);
    }
    return Join(words, " ");
  }

 private:
  const cloud::Cloud cloud_ = Definition();
};

TEST_F(AzureAnnotations, BecomeTypedFields) {
  const std::string prefix = "/subscriptions/s/resourceGroups/g/providers/Microsoft.Network/publicIPPrefixes/p";
  const StringMap cases{
      {"dns-label-name: shop", "options: {dnsLabel: shop}"},
      {"dns-label-name: ''", "options: {dnsLabel: ''}"},
      {"load-balancer-resource-group: Edge", "resourceGroup: Edge"},
      {"load-balancer-resource-group: HOME", ""},
      {"pip-tags: 'a=b, c = d'", "options: {tags: {a: b, c: d}}"},
      {"pip-ip-tags: RoutingPreference=Internet", "ipTags: {RoutingPreference: Internet}"},
      {"pip-prefix-id: " + prefix, "publicIPPrefixID: " + prefix},
      {"load-balancer-tcp-idle-timeout: 100", "options: {idleTimeoutMinutes: 100}"},
      {"load-balancer-disable-tcp-reset: true", "options: {tcpReset: false}"},
      {"allowed-service-tags: 'AzureCloud, Sql.westeurope'",
       "options: {allowedServiceTags: [AzureCloud, Sql.westeurope]}"},
      {"deny-all-except-load-balancer-source-ranges: true", "options: {denyOtherSources: true}"},
      {"disable-load-balancer-floating-ip: true, additional-public-ips: 203.0.113.9, pls-create: false", ""},
      {"disable-load-balancer-floating-ip: false, additional-public-ips: 203.0.113.9",
       "options: {directServerReturn: true, additionalAddresses: [203.0.113.9]}"},
      {"claimant.dev/taken-over: uid", "options: {directServerReturn: true}"},
      {"claimant.dev/taken-over: uid, disable-load-balancer-floating-ip: true", ""},
      {"load-balancer-enable-high-availability-ports: true",
       "options: {highAvailabilityPorts: true, directServerReturn: true}"}};
  for (const auto& [annotations, block] : cases) {
    EXPECT_EQ(StatedBlock(annotations), block.empty() ? Json() : Yaml(block)) << annotations;
    EXPECT_EQ(RefusalOf(annotations), "") << annotations;
  }
}

TEST_F(AzureAnnotations, DirectServerReturnIsPreferredWhereKubeProxyWouldPassItsPackets) {
  const auto prefers = [&](const std::string& annotations, const std::string& spec = "") {
    return Translate(annotations, spec).block["options"].Has("preferDirectServerReturn");
  };
  EXPECT_TRUE(prefers(""));
  EXPECT_TRUE(prefers("allowed-service-tags: Sql"));
  EXPECT_FALSE(prefers("allowed-service-tags: Sql", "loadBalancerSourceRanges: [10.0.0.0/8]"));
  EXPECT_FALSE(prefers("disable-load-balancer-floating-ip: true"));
  EXPECT_FALSE(prefers("additional-public-ips: 203.0.113.9"));
  EXPECT_FALSE(prefers("claimant.dev/ip-mode: Proxy"));
}

TEST_F(AzureAnnotations, ANameMeansThePublicIpOfOneResourceGroup) {
  const auto id = [](const char* group, const char* name) {
    return fmt::format("/subscriptions/s/resourcegroups/{}/providers/microsoft.network/publicipaddresses/{}", group,
                       name);
  };
  EXPECT_EQ(Translate("pip-name: Static").address_id, id("home", "static"));
  EXPECT_EQ(Translate("pip-name: a, load-balancer-resource-group: Edge").address_id, id("edge", "a"));
  EXPECT_EQ(Translate("pip-name: a", "ipFamilies: [IPv6]").address_id, id("home", "a"));
  EXPECT_EQ(Translate("pip-name: a, pip-name-ipv6: b", "ipFamilies: [IPv6]").address_id, id("home", "b"));
  EXPECT_EQ(Translate("pip-name: a, pip-name-ipv6: b", "ipFamilies: [IPv4]").address_id, id("home", "a"));
  EXPECT_EQ(Translate("pip-name: a", "loadBalancerIP: 203.0.113.7").requested_address, std::nullopt);
  EXPECT_EQ(Translate("load-balancer-ipv6: 'fd00::7'", "ipFamilies: [IPv6]").requested_address,
            Must(IpAddress::Parse("fd00::7")));
}

TEST_F(AzureAnnotations, ProbesFollowThePortThenItsAppProtocolThenTheService) {
  const std::string all = "load-balancer-health-probe-";
  EXPECT_EQ(Probes(""), "tcp tcp tcp default");
  EXPECT_EQ(Probes(all + "request-path: /healthz"), "http/healthz https/healthz tcp default");
  EXPECT_EQ(Probes(all + "protocol: Https"), "http/ https/ https/ default");
  EXPECT_EQ(Probes(all + "protocol: tcp, " + all + "request-path: /up"), "tcp tcp tcp default");
  EXPECT_EQ(
      Probes(all +
             "request-path: /up, port_443_health-probe_protocol: http, port_443_health-probe_port: http, "
             "port_443_health-probe_request-path: /tls, port_22_health-probe_port: 10256, port_80_no_probe_rule: true"),
      "off http:30080/tls tcp:10256 default");
  EXPECT_EQ(Probes(all + "interval: 7, port_22_health-probe_interval: 9, port_22_health-probe_num-of-probe: 10, "
                         "port_22_health-probe_port: 80"),
            "tcp@7x2 tcp@7x2 tcp:30080@9x10 default@7x2");
}

TEST_F(AzureAnnotations, ALocalServiceAsksKubeProxyUnlessAPortNamesAnotherProbe) {
  const std::string local = "externalTrafficPolicy: Local, healthCheckNodePort: 31000";
  EXPECT_EQ(Probes("load-balancer-health-probe-request-path: /up, port_80_health-probe_port: 80", local),
            "http:30080/up default default default");
  EXPECT_EQ(Probes("port_31000_health-probe_interval: 8", local), "default@8x2 default@8x2 default@8x2 default@8x2");
}

TEST_F(AzureAnnotations, ARefusalNamesTheAnnotationAndTheCause) {
  struct Case {
    std::string annotations, spec, cause;
  };
  const std::vector<Case> cases{
      {"pls-create: true", "", "Private Link"},
      {"pls-name: shop", "", "Private Link"},
      {"pip-name: a/b/c", "", "the name of a public IP"},
      {"pip-tags: team", "", "key=value"},
      {"load-balancer-ipv4: 'fd00::7'", "", "other IP family"},
      {"load-balancer-ipv6: 'fd00::7'", "ipFamilies: [IPv4, IPv6]", "one IP family"},
      {"port_80_health-probe_port: metrics", "", "one of the Service's ports"},
      {"load-balancer-enable-high-availability-ports: true, disable-load-balancer-floating-ip: true", "", "node ports"},
      {"disable-load-balancer-floating-ip: false, allowed-service-tags: Sql", "loadBalancerSourceRanges: [10.0.0.0/8]",
       "kube-proxy"}};
  for (const auto& [annotations, spec, cause] : cases) {
    EXPECT_THAT(RefusalOf(annotations, spec),
                AllOf(HasSubstr(annotations.substr(0, annotations.find(':'))), HasSubstr(cause)));
  }
  for (const char* bad : {"dns-label-name: 1shop", "load-balancer-tcp-idle-timeout: 101",
                          "allowed-service-tags: 10.0.0.0/8", "pip-prefix-id: edge"}) {
    EXPECT_THAT(RefusalOf(bad), HasSubstr("spec.azure.")) << bad;
  }
}

TEST(AzureStockInstall, PodRangesAndAksAreNotReplaced) {
  using Words = std::vector<std::string>;
  for (const Words& allocating :
       {Words{"--allocate-node-cidrs=true", "--controllers=*,-cloud-node"}, Words{"--allocate-node-cidrs"},
        Words{"sh", "-c", "exec manager \\\n\t--allocate-node-cidrs='True' --v=2"}}) {
    EXPECT_THAT(Stock().not_replaced({allocating}), testing::ElementsAre(HasSubstr("kube-controller-manager")))
        << Join(allocating);
  }
  for (const Words& not_allocating : {Words{}, Words{"--allocate-node-cidrs=true", "--allocate-node-cidrs=false"},
                                      Words{"--allocate-node-cidrs=true", "--controllers=*,-cloud-node,-node-ipam"}}) {
    EXPECT_THAT(Stock().not_replaced({not_allocating}), testing::IsEmpty()) << Join(not_allocating);
  }
  const StringMap labels{{"kubernetes.azure.com/cluster", "MC_shop"}};
  EXPECT_THAT(Stock().not_replaced({.node_labels = {labels}}), testing::ElementsAre(HasSubstr("AKS")));
}

}  // namespace
}  // namespace claimant::azure
