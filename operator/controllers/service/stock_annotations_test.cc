// No annotation of a stock controller is passed over.
#include "operator/controllers/service/service_claims.h"
#include "operator/controllers/service/service_terms.h"
#include "operator/controllers/sources/planning_fixture.h"

namespace claimant::sources {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::StartsWith;

struct StockList {
  std::string provider;
  std::string prefix;
  // From the controllers' own references, with a value that is not the default. It is "true" unless one follows "=". A
  // name after "!" refers to an existing resource.
  std::string names;
  // What they need beside them in order to count.
  std::string beside;
  std::string spec = "{}";
};

constexpr const char* kOpenStack = "loadbalancer.openstack.org/";
constexpr const char* kHetzner = "load-balancer.hetzner.cloud/";
constexpr const char* kBeta = "service.beta.kubernetes.io/";
constexpr const char* kAzure = "service.beta.kubernetes.io/azure-";
constexpr const char* kUuid = "7d9c1f0e-3b5a-4c2d-8e6f-0a1b2c3d4e5f";
const std::string kPrefixId = "/subscriptions/s/resourceGroups/g/providers/Microsoft.Network/publicIPPrefixes/p";

const std::vector<StockList> kStockLists{
    {"openstack", kOpenStack,
     "floating-network-id floating-subnet floating-subnet-tags class subnet-id network-id "
     "member-subnet-id keep-floatingip proxy-protocol=v2 x-forwarded-for "
     "!default-tls-container-ref=https://barbican.example/v1/containers/1 lb-method=SOURCE_IP "
     "connection-limit=9 timeout-client-data=9 timeout-member-data=9 timeout-member-connect=9 timeout-tcp-inspect=9 "
     "availability-zone enable-health-monitor node-selector hostname load-balancer-id load-balancer-address "
     "load-balancer-tags listener-tags pool-tags"},
    {"openstack", kOpenStack, fmt::format("floating-subnet-id={0} !port-id={0} flavor-id={0}", kUuid)},
    {"openstack", kOpenStack,
     "health-monitor-delay=9 health-monitor-timeout=2 health-monitor-max-retries=2 health-monitor-max-retries-down=2",
     "enable-health-monitor"},
    {"openstack", kBeta, "openstack-internal-load-balancer load-balancer-source-ranges=10.0.0.0/8"},
    {"hetzner", kHetzner,
     "name location network-zone=eu-central type algorithm-type=least_connections !public-net-ipv4=7 "
     "!public-net-ipv6=7 "
     "ipv4-rdns=a.example ipv6-rdns=a.example ipv6-disabled disable-public-network disable-private-ingress=false "
     "use-private-ip=false private-ipv4=10.0.0.9 private-subnet-ip-range=10.0.0.0/24 hostname node-selector "
     "protocol=http uses-proxyprotocol health-check-protocol=https health-check-port=30999 health-check-interval=9s "
     "health-check-timeout=9s health-check-retries=2 id ipv4 ipv6 http-managed-certificate-acme-staging"},
    {"hetzner", kHetzner,
     "!http-certificates http-redirect-http http-sticky-sessions http-cookie-name http-cookie-lifetime=9m "
     "http-timeout-idle=99s health-check-http-path=/up health-check-http-domain health-check-http-validate-certificate "
     "http-status-codes=404",
     "protocol=https"},
    {"hetzner", kHetzner, "certificate-type=managed", "protocol=https http-managed-certificate-domains=a.example"},
    {"hetzner", kHetzner, "http-managed-certificate-name http-managed-certificate-domains=b.example",
     "protocol=https certificate-type=managed http-managed-certificate-domains=a.example"},
    {"azure", kAzure,
     "load-balancer-internal load-balancer-health-probe-request-path=/up !load-balancer-resource-group dns-label-name "
     "!pip-name !load-balancer-ipv4=203.0.113.9 load-balancer-tcp-idle-timeout=9 "
     "load-balancer-health-probe-protocol=http "
     "load-balancer-health-probe-interval=9 load-balancer-health-probe-num-of-probe=3 allowed-ip-ranges=10.0.0.0/8 "
     "allowed-service-tags=AzureCloud disable-load-balancer-floating-ip=false disable-load-balancer-nsg-rule "
     "pip-tags=a=b "
     "pip-ip-tags=RoutingPreference=Internet pls-create pls-name pls-ip-configuration-subnet pls-auto-approval "
     "pls-fqdns "
     "pls-ip-configuration-ip-address pls-ip-configuration-ip-address-count pls-proxy-protocol pls-resource-group "
     "pls-visibility deny-all-except-load-balancer-source-ranges !additional-public-ips=198.51.100.9 "
     "load-balancer-disable-tcp-reset load-balancer-configurations load-balancer-mode shared-securityrule "
     "!pip-prefix-id=" +
         kPrefixId},
    {"azure", kAzure, "load-balancer-internal-subnet load-balancer-enable-high-availability-ports",
     "load-balancer-internal"},
    {"azure", kAzure, "!load-balancer-ipv6=2001:db8::9 !pip-name-ipv6 !pip-prefix-id-ipv6=" + kPrefixId, "",
     "{ipFamilies: [IPv6], ipFamilyPolicy: SingleStack}"},
    {"azure", "service.beta.kubernetes.io/port_80_",
     "no_lb_rule no_probe_rule health-probe_protocol=https health-probe_port=81 health-probe_request-path=/up "
     "health-probe_interval=9 health-probe_num-of-probe=3"},
};

// The only annotations that may be passed over. The stock controller writes them itself, or they arrange the balancer
// and the security rules that its Services share.
const Lines kHarmlessAnnotations{"load-balancer-address", "id", "ipv4", "ipv6", "load-balancer-mode",
                                 "shared-securityrule"};

struct StockEntry {
  explicit StockEntry(std::string_view text) : names_existing(text.starts_with('!')) {
    const size_t equals = std::min(text.find('='), text.size());
    name = text.substr(0, equals).substr(names_existing ? 1 : 0);
    if (equals < text.size()) value = text.substr(equals + 1);
  }

  bool names_existing;
  std::string name;
  std::string value = "true";
};

// The provider's rule for a key. Nothing if it has none.
std::optional<cloud::AnnotationRule> RuleFor(std::string_view provider, const std::string& key) {
  std::vector<cloud::AnnotationGroup> groups = api::OwnAnnotations();
  for (const cloud::Cloud& cloud : Clouds()) {
    if (cloud.schema.name == provider) std::ranges::copy(cloud.stock.annotations, std::back_inserter(groups));
  }
  for (const cloud::AnnotationGroup& group : groups) {
    for (const cloud::AnnotationRule& rule : group.rules) {
      if (fmt::format("{}{}", group.prefix, Join(Split(rule.name, 'N'), "80")) == key) return rule;
    }
  }
  return std::nullopt;
}

class StockAnnotations : public Planning {
 protected:
  // What comes of a new Service with these annotations: its claim, what it does with the claim's address, and what it
  // publishes. Null if it is refused.
  Json Outcome(const Json& annotations, std::string_view spec = "{}") {
    for (const Source& name :
         {Source{"Service", "shop", "web"}, NameOfClaim(balancer), NameOfClaim(api::GeneratedAddressOf(balancer))})
      Remove(name);
    Json changes = Yaml(R"(spec: {ipFamilies: [IPv4, IPv6], ipFamilyPolicy: PreferDualStack, ports: [
        {port: 80, nodePort: 30080, appProtocol: http}, {port: 81, nodePort: 30081}]})");
    MergePatch(changes.At("spec"), Yaml(spec));
    changes.At("metadata").Set("annotations", annotations);
    const Source web = GivenService(changes.Dump());
    Settle(web);
    if (Stored(balancer).IsNull()) return {};
    const Json first = Stored(balancer)["spec"];
    Becomes(balancer, api::Reason::kReady, {"203.0.113.7"});
    Json labels;
    if (!first.Has("floatingIPClaimNames")) {
      const ClaimName address = GivenOwnAddress();
      Settle(web);
      labels = Stored(address)["metadata"]["labels"];
    }
    const cloud::Publication publish = IntentOf(view, *view.FindService(web)).publish;
    return Json::Array({first, labels, Ingress(web), publish.private_address});
  }

  // The list's context, and the entry if there is one.
  Json OutcomeOf(const StockList& list, std::string_view entry = "") {
    Json annotations = Json::Object();
    for (const std::string& text : Split(Trim(fmt::format("{} {}", list.beside, entry)), ' ')) {
      const StockEntry each(text);
      annotations.Set(list.prefix + each.name, each.value);
    }
    return Outcome(annotations, list.spec);
  }
};

TEST_F(StockAnnotations, EachChangesTheOutcomeOrRefusesTheServiceByName) {
  for (const StockList& list : kStockLists) {
    GivenAccount(list.provider + ": {}, allow: {existing: {}}");
    const Json plain = OutcomeOf(list);
    for (const std::string& text : Split(list.names, ' ')) {
      const std::string name = StockEntry(text).name;
      const std::string key = list.prefix + name;
      SCOPED_TRACE(key);
      const std::optional<cloud::AnnotationRule> rule = RuleFor(list.provider, key);
      ASSERT_TRUE(rule);
      const Json outcome = OutcomeOf(list, text);
      const bool harmless = rule->action.support == cloud::Support::kHarmless;
      EXPECT_EQ(harmless, std::ranges::count(kHarmlessAnnotations, name) > 0);
      EXPECT_EQ(outcome == plain, harmless);
      // No other Service has the balancer that load-balancer-id names here.
      if (rule->action.support == cloud::Support::kRefused || name == "load-balancer-id") {
        EXPECT_EQ(outcome, Json());
        EXPECT_THAT(warnings, ElementsAre(HasSubstr(key)));
      } else {
        EXPECT_THAT(warnings, IsEmpty());
      }
    }
  }
}

TEST_F(StockAnnotations, EachThatNamesAnExistingResourceNeedsThePermission) {
  for (const StockList& list : kStockLists) {
    GivenAccount(list.provider + ": {}");
    for (const std::string& text : Split(list.names, ' ')) {
      const StockEntry entry(text);
      SCOPED_TRACE(list.prefix + entry.name);
      const Json outcome = OutcomeOf(list, text);
      if (!entry.names_existing) {
        EXPECT_THAT(warnings, Not(Contains(StartsWith("NotAllowed"))));
        continue;
      }
      EXPECT_EQ(outcome, Json());
      EXPECT_THAT(warnings, ElementsAre(StartsWith("NotAllowed: annotation " + Quote(list.prefix + entry.name))));
    }
  }
}

TEST_F(StockAnnotations, AnExistingResourceThatTheAccountNamesNeedsNoPermission) {
  for (const StockList& list : kStockLists) {
    for (const std::string& text : Split(list.names, ' ')) {
      const StockEntry entry(text);
      // Borrowing an address always needs it, since no default could give every Service the same one.
      if (!entry.names_existing || entry.name.starts_with("pip-name") || entry.name.starts_with("load-balancer-ipv"))
        continue;
      SCOPED_TRACE(list.prefix + entry.name);
      Json defaults;
      for (const std::string& each : Split(Trim(list.beside + " " + text), ' '))
        defaults.Set(list.prefix + StockEntry(each).name, StockEntry(each).value);
      GivenAccount(fmt::format("{}: {{}}, services: {{defaultAnnotations: {}}}", list.provider, defaults.Dump()));
      EXPECT_NE(OutcomeOf(list), Json());
      EXPECT_THAT(warnings, IsEmpty());
    }
  }
}

// The settings of the stock controllers' file and environment. Those after "~" are the only ones that may be passed
// over: they concern how the stock controller itself works.
const std::vector<StockList> kStockSettings{
    {"openstack", "[LoadBalancer] ",
     "enabled ~lb-version lb-provider lb-method ~cascade-delete max-shared-lb provider-requires-serial-api-calls "
     "subnet-id member-subnet-id network-id floating-network-id floating-subnet-id floating-subnet "
     "floating-subnet-tags "
     "flavor-id availability-zone node-selector internal-lb manage-security-groups create-monitor monitor-delay "
     "monitor-timeout monitor-max-retries monitor-max-retries-down enable-ingress-hostname ingress-hostname-suffix "
     "default-tls-container-ref ~container-store ~use-octavia"},
    {"openstack", "[LoadBalancerClass] ",
     "floating-network-id floating-subnet-id floating-subnet floating-subnet-tags network-id subnet-id "
     "member-subnet-id"},
    {"openstack", "[Networking] ",
     "ipv6-support-disabled public-network-name internal-network-name address-sort-order"},
    {"openstack", "[Route] ", "router-id"},
    {"openstack", "", "OS_CCM_REGIONAL ~OCCM_WAIT_LB_ACTIVE_STEPS"},
    {"hetzner", "HCLOUD_",
     "TOKEN ENDPOINT ~DEBUG ~METRICS_ENABLED ~METRICS_ADDRESS NETWORK NETWORK_ROUTES_ENABLED "
     "~NETWORK_DISABLE_ATTACHED_CHECK "
     "INSTANCES_ADDRESS_FAMILY INSTANCES_ZONE_LABEL_ENABLED ~SERVER_CACHE_MODE ~SERVER_CACHE_MAX_AGE"},
    {"hetzner", "HCLOUD_LOAD_BALANCERS_",
     "ENABLED LOCATION NETWORK_ZONE PRIVATE_SUBNET_IP_RANGE TYPE ALGORITHM_TYPE USE_PRIVATE_IP USES_PROXYPROTOCOL "
     "DISABLE_IPV6 DISABLE_PRIVATE_INGRESS DISABLE_PUBLIC_NETWORK HEALTH_CHECK_RETRIES HEALTH_CHECK_INTERVAL "
     "HEALTH_CHECK_TIMEOUT"},
    {"hetzner", "ROBOT_", "ENABLED USER PASSWORD CACHE_TIMEOUT RATE_LIMIT_WAIT_TIME FORWARD_INTERNAL_IPS"},
};

// Each provider's own tests show what following a setting does.
TEST(StockSettings, EachIsFollowedOrRefusedUnlessItIsKnownToBeHarmless) {
  for (const StockList& list : kStockSettings) {
    const auto cloud =
        std::ranges::find(Clouds(), list.provider, [](const cloud::Cloud& each) { return each.schema.name; });
    for (const std::string& text : Split(list.names, ' ')) {
      const bool harmless = text.starts_with('~');
      const std::string name = list.prefix + text.substr(harmless ? 1 : 0);
      const auto row = std::ranges::find(cloud->stock.settings, name, &cloud::StockSetting::name);
      ASSERT_NE(row, cloud->stock.settings.end()) << name;
      EXPECT_EQ(row->support == cloud::Support::kHarmless, harmless) << name;
    }
  }
}

TEST(StockTables, EveryRuleIsExplainedAndSetsOnlyOptionsThatExist) {
  for (const cloud::Cloud& cloud : Clouds()) {
    const std::vector<const cloud::Option*> options = cloud.schema.OptionsOf(Kind::kLoadBalancer);
    for (const cloud::AnnotationGroup& group : cloud.stock.annotations) {
      for (const cloud::AnnotationRule& rule : group.rules) {
        EXPECT_THAT(rule.meaning, EndsWith(".")) << rule.name;
        EXPECT_TRUE(rule.action.option.empty() ||
                    std::ranges::count(options, rule.action.option, &cloud::Option::name) == 1)
            << rule.name;
      }
    }
  }
}

TEST(StockTables, AServiceIsToldOfAnOptionByItsAnnotationEvenIfItHasNone) {
  std::vector<std::string> unnamed;
  for (const cloud::Cloud& cloud : Clouds()) {
    for (const cloud::Option* option : cloud.schema.OptionsOf(Kind::kLoadBalancer)) {
      const std::string field = fmt::format("spec.{}.{}", cloud.schema.name, option->name);
      if (!InServiceTerms(field, {}, &cloud).starts_with("annotation ")) unnamed.push_back(field);
    }
  }
  // The translation of every Service names this one.
  EXPECT_THAT(unnamed, ElementsAre("spec.azure.preferDirectServerReturn"));
}

TEST_F(StockAnnotations, ASettingOfTheCredentialsThatIsNotFollowedRefusesTheService) {
  const Capabilities capabilities{.offers = ~0ULL,
                                  .unfollowed = {"cloud.conf: create-monitor is not supported. Remove it."}};
  view.SetCapabilities("default", &capabilities);
  EXPECT_EQ(Outcome(Json::Object()), Json());
  EXPECT_THAT(warnings, ElementsAre(AllOf(StartsWith("InvalidSpec: CloudAccount"), HasSubstr("create-monitor"))));
}

TEST_F(StockAnnotations, AHugeValueIsRefusedUnreadAndSoIsASelectorWithTooManyTerms) {
  std::string selector = "a in (b";
  while (selector.size() < 240'000) selector += ",b";
  EXPECT_EQ(Outcome(Json::Object({{"claimant.dev/node-selector", selector + ")"}})), Json());
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("bytes; the most is 8192")));

  EXPECT_EQ(Outcome(Json::Object({{"claimant.dev/node-selector", Join(Lines(65, "a"), ",")}})), Json());
  EXPECT_THAT(warnings, ElementsAre(HasSubstr(R"("claimant.dev/node-selector": has 65 requirements)")));
}

}  // namespace
}  // namespace claimant::sources
