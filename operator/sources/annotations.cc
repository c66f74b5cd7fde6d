#include "operator/sources/annotations.h"

#include <algorithm>
#include <array>

#include "operator/api/metadata.h"

namespace claimant::sources {
namespace {

constexpr std::string_view kOurPrefix = "claimant.dev/";

// "a=b", "a!=b", "a", "!a", "a in (b,c)" or "a notin (b,c)", as one of a selector's matchExpressions.
std::optional<Json> ParseRequirement(std::string_view text) {
  const auto is_word = [](std::string_view word) { return word.find_first_of(" !=(),<>") == std::string_view::npos; };
  const bool negated = text.starts_with('!');
  if (negated) text = Trim(text.substr(1));
  const std::string_view key = text.substr(0, text.find_first_of(" !="));
  if (key.empty() || !is_word(key)) return std::nullopt;
  Json term = Json::Object({{"key", key}, {"operator", negated ? "DoesNotExist" : "Exists"}});
  std::string_view rest = Trim(text.substr(key.size()));
  if (rest.empty()) return term;

  constexpr auto kOperators = std::to_array<std::string_view>({"!=", "notin", "==", "=", "in"});
  const auto* found = std::ranges::find_if(kOperators, [&](std::string_view each) { return rest.starts_with(each); });
  if (negated || found == kOperators.end()) return std::nullopt;
  rest = Trim(rest.substr(found->size()));
  std::vector<std::string> values{std::string(rest)};
  if (found->ends_with("in")) {
    if (!rest.starts_with('(') || !rest.ends_with(')')) return std::nullopt;
    values = Split(rest.substr(1, rest.size() - 2), ',');
    for (std::string& value : values) value = std::string(Trim(value));
  }
  if (values.empty() || !std::ranges::all_of(values, is_word)) return std::nullopt;
  return term.Set("operator", *found == "!=" || *found == "notin" ? "NotIn" : "In").Set("values", values);
}

// One annotation, and the ways to take it into the options.
struct Annotation {
  std::string field;
  std::string value;
  Options& options;

  void Fail(std::string message) const { options.faults.Add(field, std::move(message)); }
  void Warn(std::string message) const { options.warnings.Add(field, std::move(message)); }

  bool Either(std::string_view yes, std::string_view no) const {
    if (EqualsIgnoreCase(value, yes)) return true;
    if (!EqualsIgnoreCase(value, no)) Fail(fmt::format(R"(is {}. Make it "{}" or "{}".)", Quote(value), yes, no));
    return false;
  }
  bool Flag() const { return Either("true", "false"); }

  std::vector<std::string> List() const {
    std::vector<std::string> items;
    for (const std::string& item : Split(value, ',')) {
      if (!Trim(item).empty()) items.emplace_back(Trim(item));
    }
    return items;
  }

  // For what several annotations can say.
  template <typename T>
  void Set(std::optional<T>& option, T wanted) const {
    if (option && *option != wanted) {
      options.faults.Add(field, "contradicts another annotation. Keep one of them.", ErrorKind::kAmbiguous);
    }
    option = std::move(wanted);
  }

  // For a setting of which Claimant has only one value.
  void Only(std::string_view supported) const {
    if (!EqualsIgnoreCase(value, supported))
      Warn(fmt::format(R"(is ignored: Claimant always acts as with "{}".)", supported));
  }

  void Place(const char* name) const { options.placement[name] = value; }

  // A number, or a duration in seconds.
  void Tune(int HealthCheck::* setting, int64_t least, int64_t most) const {
    std::optional<int64_t> number = ParseInt(value);
    if (const auto duration = ParseDuration(value); !number && duration) number = *duration / 1s;
    if (!number) return Fail(fmt::format("is {}. Make it a whole number.", Quote(value)));
    const int64_t used = std::clamp(*number, least, most);
    if (used != *number) Warn(fmt::format("must be from {} to {}, so {} is used.", least, most, used));
    Probing().check.*setting = static_cast<int>(used);
  }

  Probe& Probing() const {
    if (!options.probe.enabled) options.probe.enabled = true;
    return options.probe;
  }
};

using Arg = const Annotation&;

void Internal(Arg a) { a.Set(a.options.internal, a.Flag()); }
void SourceRanges(Arg a) { std::ranges::copy(a.List(), std::back_inserter(a.options.source_ranges)); }
void Interval(Arg a) { a.Tune(&HealthCheck::interval_seconds, 5, 60); }
void Timeout(Arg a) { a.Tune(&HealthCheck::timeout_seconds, 1, 60); }
void Threshold(Arg a) { a.Tune(&HealthCheck::failure_threshold, 1, 5); }
void Nothing(Arg /*a*/) {}

void Hostname(Arg a) {
  if (!api::IsDnsSubdomain(a.value) || IpAddress::Parse(a.value)) return a.Fail("must be a DNS name in lower case.");
  a.options.hostname = a.value;
}

void ProbeProtocol(Arg a) {
  const bool http = EqualsIgnoreCase(a.value, "http");
  if (!http) a.Only("tcp");
  a.Probing().http = http ? Probe::Http::kAlways : Probe::Http::kNever;
}

void NodeSelector(Arg a) {
  Json selector;
  std::string term;
  for (const std::string& part : a.List()) {
    term += part;
    // A comma between brackets separates values.
    if (std::ranges::count(term, '(') > std::ranges::count(term, ')')) {
      term += ',';
      continue;
    }
    const auto requirement = ParseRequirement(term);
    if (!requirement) break;
    selector.At("matchExpressions").Append(*requirement);
    term.clear();
  }
  if (!term.empty() || selector.IsNull()) {
    return a.Fail("is not a label selector, such as \"pool=edge,zone in (a,b)\".");
  }
  a.Set(a.options.node_selector, selector);
}

struct Rule {
  std::string_view name;
  void (*take)(Arg);
};

constexpr auto kOurs = std::to_array<Rule>({
    {"account", Nothing},
    {"existing-id", [](Arg a) { a.options.existing_id = a.value; }},
    {"floating-ip-claims", [](Arg a) { a.options.floating_ip_claims = a.List(); }},
    {"ip-mode", [](Arg a) { a.options.proxy_mode = a.Either("Proxy", "VIP"); }},
    {"manage-security-group", [](Arg a) { a.options.manage_security_group = a.Flag(); }},
    {"node-selector", NodeSelector},
    {"proxy-protocol", [](Arg a) { a.options.proxy_protocol |= a.Flag(); }},
    // A misspelt one retains.
    {"reclaim-policy", [](Arg a) { a.options.retain = !a.Either("Delete", "Retain"); }},
    {"scope", [](Arg a) { a.Set(a.options.internal, a.Either("Internal", "External")); }},
});

constexpr auto kOpenStack = std::to_array<Rule>({
    {"enable-health-monitor", [](Arg a) { a.options.probe.enabled = a.Flag(); }},
    {"floating-network-id", [](Arg a) { a.Place("floatingNetwork"); }},
    {"health-monitor-delay", Interval},
    {"health-monitor-max-retries-down", Threshold},
    {"health-monitor-timeout", Timeout},
    {"hostname", Hostname},
    {"keep-floatingip", [](Arg a) { a.options.keep_address = a.Flag(); }},
    {"load-balancer-address", Nothing},  // The stock controller's output.
    {"load-balancer-id",
     [](Arg a) {
       a.Warn("is ignored: a balancer serves one Service. To adopt that one, use claimant.dev/existing-id.");
     }},
    {"member-subnet-id", [](Arg a) { a.Place("memberSubnet"); }},
    {"network-id", [](Arg a) { a.Place("network"); }},
    {"node-selector", NodeSelector},
    {"proxy-protocol", [](Arg a) { a.options.proxy_protocol |= a.value == "v1" || a.Flag(); }},
    {"subnet-id", [](Arg a) { a.Place("subnet"); }},
});

constexpr auto kHetzner = std::to_array<Rule>({
    {"algorithm-type", [](Arg a) { a.Only("round_robin"); }},
    {"disable-private-ingress", [](Arg a) { a.Only("true"); }},
    {"disable-public-network", Internal},
    {"health-check-http-path", [](Arg a) { a.Probing().check.http_path = a.value; }},
    {"health-check-interval", Interval},
    {"health-check-port", [](Arg a) { a.Tune(&HealthCheck::port, 1, 65535); }},
    {"health-check-protocol", ProbeProtocol},
    {"health-check-retries", Threshold},
    {"health-check-timeout", Timeout},
    {"hostname", Hostname},
    {"ipv6-disabled", [](Arg a) { a.options.without_ipv6 = a.Flag(); }},
    {"location", [](Arg a) { a.Place("location"); }},
    {"node-selector", NodeSelector},
    {"protocol", [](Arg a) { a.Only("tcp"); }},
    {"type", [](Arg a) { a.Place("loadBalancerType"); }},
    {"use-private-ip", [](Arg a) { a.Only("true"); }},
    {"uses-proxyprotocol", [](Arg a) { a.options.proxy_protocol |= a.Flag(); }},
});

constexpr auto kAzure = std::to_array<Rule>({
    {"allowed-ip-ranges", SourceRanges},
    {"allowed-service-tags",
     [](Arg a) {
       a.Fail("is not supported, and without it anyone could connect. Use spec.loadBalancerSourceRanges.");
     }},
    {"disable-load-balancer-floating-ip", [](Arg a) { a.Only("true"); }},
    {"load-balancer-health-probe-interval", Interval},
    {"load-balancer-health-probe-num-of-probe", Threshold},
    {"load-balancer-health-probe-protocol", ProbeProtocol},
    {"load-balancer-health-probe-request-path",
     [](Arg a) {
       Probe& probe = a.Probing();
       probe.check.http_path = a.value;
       if (!probe.http) probe.http = Probe::Http::kWhereDeclared;
     }},
    {"load-balancer-internal", Internal},
    {"load-balancer-internal-subnet", [](Arg a) { a.Place("subnet"); }},
    {"load-balancer-ipv4", [](Arg a) { a.options.requested_address = a.value; }},
    {"pip-name", [](Arg a) { a.Warn("is ignored. To use that public IP, put its address in spec.loadBalancerIP."); }},
});

constexpr auto kOpenStackBeta = std::to_array<Rule>({{"internal-load-balancer", Internal}});
constexpr auto kKubernetes = std::to_array<Rule>({{"", SourceRanges}});

struct Vocabulary {
  std::string_view prefix;
  std::string_view provider;  // Empty for all.
  std::span<const Rule> rules;
};

constexpr auto kVocabularies = std::to_array<Vocabulary>({
    {kOurPrefix, "", kOurs},
    {"service.beta.kubernetes.io/load-balancer-source-ranges", "", kKubernetes},
    {"loadbalancer.openstack.org/", "openstack", kOpenStack},
    {"service.beta.kubernetes.io/openstack-", "openstack", kOpenStackBeta},
    {"load-balancer.hetzner.cloud/", "hetzner", kHetzner},
    {"service.beta.kubernetes.io/azure-", "azure", kAzure},
    {"service.beta.kubernetes.io/port_", "azure", {}},
});

void Take(const Vocabulary& vocabulary, std::string_view name, std::string_view provider, Arg annotation) {
  if (!vocabulary.provider.empty() && vocabulary.provider != provider) {
    if (!provider.empty()) annotation.Warn(fmt::format("is ignored: the account is on {}.", provider));
    return;
  }
  if (const auto rule = std::ranges::find(vocabulary.rules, name, &Rule::name); rule != vocabulary.rules.end()) {
    return rule->take(annotation);
  }
  if (vocabulary.prefix != kOurPrefix) return annotation.Warn("is not supported, and is ignored. Remove it.");

  // A misspelt scope must not put a Service on the internet.
  std::vector<std::string> known;
  known.reserve(kOurs.size());
  for (const Rule& rule : kOurs) known.emplace_back(rule.name);
  annotation.Fail("is not one of Claimant's annotations for Services, which are " + Join(known) + ".");
}

}  // namespace

std::string AccountOf(const StringMap& annotations) {
  const std::string account(Trim(Lookup(annotations, "claimant.dev/account")));
  return account.empty() ? "default" : account;
}

Options ReadAnnotations(const StringMap& annotations, std::string_view provider) {
  Options options;
  options.probe.tcp_only = provider == "azure";
  for (const auto& [key, value] : annotations) {
    // Templates leave blanks behind.
    if (Trim(value).empty()) continue;
    for (const Vocabulary& vocabulary : kVocabularies) {
      if (!key.starts_with(vocabulary.prefix)) continue;
      Take(vocabulary, std::string_view(key).substr(vocabulary.prefix.size()), provider,
           {"annotation " + Quote(key), std::string(Trim(value)), options});
    }
  }
  return options;
}

}  // namespace claimant::sources
