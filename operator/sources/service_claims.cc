#include "operator/sources/service_claims.h"

#include <algorithm>
#include <array>

#include "operator/api/generated.h"

namespace claimant::sources {
namespace {

Json ToJson(const HealthCheck& check) {
  Json json = Json::Object({{"intervalSeconds", check.interval_seconds},
                            {"timeoutSeconds", std::min(check.timeout_seconds, check.interval_seconds)},
                            {"failureThreshold", check.failure_threshold}});
  if (!check.http_path.empty()) json.Set("httpPath", check.http_path);
  if (check.port != 0) json.Set("port", check.port);
  return json;
}

class Translator {
 public:
  Translator(const View& view, const Service& service, const Options& options, const api::Account& account,
             const Capabilities& capabilities)
      : view_(view), service_(service), options_(options), account_(account), capabilities_(capabilities) {}

  ServiceClaims Run() {
    claims_.faults = options_.faults;
    claims_.balancer.name = api::BalancerOfService(service_.ns, service_.name);
    Json& spec = claims_.balancer.spec;
    const std::vector<std::string> families = Families();
    spec = Json::Object({{"accountName", account_.name},
                         {"scope", internal() ? "Internal" : "External"},
                         {"families", families},
                         {"listeners", Listeners()}});
    spec.At("members").Set("nodeSelector", options_.node_selector.value_or(Json::Object()));

    const std::vector<std::string> addresses = AddressClaims();
    if (!addresses.empty()) spec.Set("floatingIPClaimNames", addresses);
    if (const auto ranges = SourceRanges(families); !ranges.empty()) spec.Set("sourceRanges", ranges);
    if (service_.spec["sessionAffinity"].Text() == "ClientIP") spec.Set("sessionAffinity", "ClientIP");
    if (const auto managed = ManagesSecurityGroup()) spec.Set("manageSecurityGroup", *managed);
    if (options_.retain) spec.Set("reclaimPolicy", *options_.retain ? "Retain" : "Delete");
    if (!options_.existing_id.empty()) spec.At("existing").Set("id", options_.existing_id).Set("policy", "Adopt");

    // The stock controllers, too, place only an address that they make.
    const cloud::Cloud& cloud = *account_.provider.cloud;
    StringMap placement = options_.placement;
    if (capabilities_.Has(Feature::kBalancerFloatingIps) && (internal() || !addresses.empty())) {
      for (const std::string_view field : cloud.schema.claim_fields[Kind::kFloatingIp])
        placement.erase(std::string(field));
    }
    if (!placement.empty()) spec.Set(cloud.schema.name, placement);
    return claims_;
  }

 private:
  bool internal() const { return options_.internal.value_or(false); }

  std::optional<bool> ManagesSecurityGroup() const {
    // A public balancer on Azure passes nothing without rules, so its stock controller always writes them.
    const bool customary =
        account_.provider.cloud->schema.name == "azure" && !internal() && capabilities_.Has(Feature::kSecurityGroups);
    return customary ? options_.manage_security_group.value_or(true) : options_.manage_security_group;
  }

  std::vector<std::string> Families() const {
    std::vector<std::string> families;
    for (const Json& family : service_.spec["ipFamilies"].Items()) families.push_back(family.Text());
    std::ranges::sort(families);
    const bool optional = service_.spec["ipFamilyPolicy"].Text() == "PreferDualStack";
    // Dual stack is a feature of public addresses.
    const bool able = capabilities_.Has(Feature::kDualStackBalancers) && !internal();
    const bool single = options_.without_ipv6 || (optional && !able);
    if (families.empty() || (families.size() > 1 && single)) return {"IPv4"};
    return families;
  }

  std::optional<HealthCheck> CheckOf(const Json& port) const {
    const Probe& probe = options_.probe;
    HealthCheck check = probe.check;
    if (probe.enabled == false) return std::nullopt;
    if (service_.spec["externalTrafficPolicy"].Text() == "Local") {
      // Where kube-proxy cannot be asked, the node port itself tells: a node with no endpoint drops what comes there.
      const bool asks = capabilities_.Has(Feature::kHttpHealthCheck) && capabilities_.Has(Feature::kHealthCheckPort);
      check.port = asks ? static_cast<int>(service_.spec["healthCheckNodePort"].AsInt().value_or(0)) : 0;
      check.http_path = check.port != 0 ? "/healthz" : "";
      return check;
    }
    if (!probe.enabled || (probe.tcp_only && port["protocol"].Text() != "TCP")) return std::nullopt;
    const bool declared =
        probe.http == Probe::Http::kWhereDeclared && EqualsIgnoreCase(port["appProtocol"].Text(), "http");
    if (probe.http != Probe::Http::kAlways && !declared) check.http_path.clear();
    return check;
  }

  Json Listeners() {
    Json listeners = Json::Array();
    for (const Json& port : service_.spec["ports"].Items()) {
      if (port["nodePort"].AsInt().value_or(0) == 0) {
        claims_.faults.Add(fmt::format("spec.ports[{}].nodePort", listeners.Items().size()),
                           "is not set, and the balancer reaches pods through it. Set it, or remove "
                           "spec.allocateLoadBalancerNodePorts.");
      }
      const std::string protocol(port["protocol"].AsString().value_or("TCP"));
      Json listener = Json::Object({{"port", port["port"]}, {"protocol", protocol}, {"targetPort", port["nodePort"]}});
      if (!port["name"].Text().empty()) listener.Set("name", port["name"]);
      if (options_.proxy_protocol && protocol == "TCP") listener.Set("proxyProtocol", true);
      if (const auto check = CheckOf(port)) listener.Set("healthCheck", ToJson(*check));
      listeners.Append(std::move(listener));
    }
    return listeners;
  }

  // None if they let everyone in, as many charts' defaults do.
  std::vector<std::string> SourceRanges(const std::vector<std::string>& families) {
    std::vector<std::string> given;
    for (const Json& range : service_.spec["loadBalancerSourceRanges"].Items()) given.emplace_back(Trim(range.Text()));
    if (given.empty()) given = options_.source_ranges;

    std::set<std::string> ranges;
    for (const std::string& text : given) {
      const auto range = Cidr::ParseLoosely(text);
      range ? void(ranges.insert(range->ToString()))
            : claims_.faults.Add("spec.loadBalancerSourceRanges", range.error().message);
    }
    const auto open = [&](const std::string& family) {
      return ranges.contains(family == "IPv4" ? "0.0.0.0/0" : "::/0");
    };
    if (std::ranges::all_of(families, open)) return {};
    return {ranges.begin(), ranges.end()};
  }

  std::vector<std::string> AddressClaims() {
    const std::string& field = service_.spec["loadBalancerIP"].Text();
    const std::string requested = options_.requested_address.value_or(field);
    if (requested.empty()) return options_.floating_ip_claims;

    const auto refuse = [&](std::string message, ErrorKind kind = ErrorKind::kInvalid) {
      claims_.faults.Add("spec.loadBalancerIP", std::move(message), kind);
      return std::vector<std::string>();
    };
    const auto address = IpAddress::Parse(requested);
    if (!address) return refuse(address.error().message);
    if (!options_.floating_ip_claims.empty() || (!field.empty() && field != requested)) {
      return refuse("an annotation chooses the address too. Keep one of them.", ErrorKind::kAmbiguous);
    }
    claims_.awaits.insert(TopicOfAddress(service_.ns, *address));
    if (IsAlreadyItsOwn(*address)) return {};
    if (internal()) return refuse("the cloud chooses an internal balancer's address. Remove this.");
    if (!capabilities_.Has(Feature::kBalancerFloatingIps)) {
      return refuse(
          fmt::format("account {} {}", Quote(account_.name), capabilities_.lacks.at(Feature::kBalancerFloatingIps)));
    }
    if (const api::Claim* holder = view_.HolderOf(account_.name, service_.ns, *address)) return {holder->name.name};

    Json spec = Json::Object(
        {{"accountName", account_.name}, {"family", address->family() == IpFamily::kIPv4 ? "IPv4" : "IPv6"}});
    spec.At("existing").Set("address", address->ToString()).Set("policy", "Borrow");
    claims_.address = {api::AddressOfService(service_.ns, service_.name, *address), spec};
    return {claims_.address->name.name};
  }

  // People pin the address that a Service was given by writing it into the spec.
  bool IsAlreadyItsOwn(const IpAddress& address) const {
    const ClaimName& balancer = claims_.balancer.name;
    const bool floats = !internal() && capabilities_.Has(Feature::kBalancerFloatingIps);
    const api::Claim* own = view_.cluster().FindClaim(floats ? api::GeneratedAddressOf(balancer) : balancer);
    // A balancer that is being adopted is taken to have it, until it says otherwise.
    const bool adopting = !options_.existing_id.empty();
    if (own == nullptr || own->meta.deleted) return adopting;
    if (!own->status.addresses.empty()) return std::ranges::count(own->status.addresses, address.ToString()) > 0;
    // An address is not given up while its claim has yet to say which it is.
    return adopting || ReadinessOf(*own).reason == api::Reason::kProvisioning;
  }

  const View& view_;
  const Service& service_;
  const Options& options_;
  const api::Account& account_;
  const Capabilities& capabilities_;
  ServiceClaims claims_;
};

}  // namespace

ServiceClaims ClaimsFor(const View& view, const Service& service, const Options& options, const api::Account& account,
                        const Capabilities& capabilities) {
  return Translator(view, service, options, account, capabilities).Run();
}

std::string InServiceTerms(std::string message) {
  constexpr auto kTerms = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"spec.listeners", "spec.ports"},
      {"spec.sourceRanges", "spec.loadBalancerSourceRanges"},
      {"spec.families", "spec.ipFamilies"},
      {"spec.accountName", R"(annotation "claimant.dev/account")"},
      {"spec.floatingIPClaimNames", R"(annotation "claimant.dev/floating-ip-claims")"},
      {"spec.existing.id", R"(annotation "claimant.dev/existing-id")"},
      {"manageSecurityGroup: true", R"(the annotation claimant.dev/manage-security-group: "true")"},
      {"spec.manageSecurityGroup", R"(annotation "claimant.dev/manage-security-group")"},
  });
  for (const auto& [ours, theirs] : kTerms) {
    for (size_t at = message.find(ours); at != std::string::npos; at = message.find(ours, at + theirs.size())) {
      message.replace(at, ours.size(), theirs);
    }
  }
  return message;
}

}  // namespace claimant::sources
