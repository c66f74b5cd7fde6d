#include "operator/providers/azure/options.h"

#include <algorithm>
#include <map>
#include <set>

#include "operator/cloud/option_types.h"
#include "operator/model/dns_name.h"
#include "operator/providers/azure/arm_id.h"
#include "operator/providers/azure/conventions.h"
#include "operator/providers/azure/documents.h"
#include "operator/providers/azure/firewall.h"

namespace claimant::azure {
namespace {

constexpr int kMaxFrontendPort = 65534;
constexpr int kShortestProbeInterval = 5;
// Azure allows 50, and the mark and the account's own tags need room too.
constexpr size_t kMaxUserTags = 32;
constexpr size_t kMaxTagNameLength = 512;

bool IsAlphanumericOr(std::string_view text, std::string_view others) {
  return std::ranges::all_of(text, [&](unsigned char c) {
    return std::isalnum(c) != 0 || others.find(static_cast<char>(c)) != std::string_view::npos;
  });
}

bool IsGroupName(std::string_view name) { return static_cast<bool>(ArmId::OfGroup("any", name)); }

bool IsPrefixId(std::string_view text) {
  const Result<ArmId> id = ArmId::Parse(text);
  return id && id->Is({kPublicIpPrefixes});
}

bool IsApplicationGroup(std::string_view text) {
  if (const Result<ArmId> id = ArmId::Parse(text)) return text.starts_with('/') && id->Is({kApplicationGroups});
  return !text.empty() && std::isalnum(static_cast<unsigned char>(text.front())) != 0 && IsAlphanumericOr(text, "_.-");
}

bool IsDomainNameLabel(std::string_view label) {
  return label.empty() || (label.size() >= 3 && label.front() >= 'a' && IsDnsLabel(label));
}

bool IsServiceTagName(std::string_view tag) {
  return !tag.empty() && std::isalpha(static_cast<unsigned char>(tag.front())) != 0 && IsAlphanumericOr(tag, ".");
}

void ValidateTags(const StringMap& tags, FieldErrors& errors) {
  std::set<std::string> names;
  for (const auto& [name, value] : tags) {
    const std::string lower = ToLower(name);
    std::string_view fault;
    if (lower == "claimant" || lower.starts_with("claimant-") || lower.starts_with("claimant.") ||
        WithoutStockTags(Json::Object({{name, value}})).Members().empty()) {
      fault = "says which controller owns the address. Remove it.";
    } else if (name.empty() || name.size() > kMaxTagNameLength || name.find_first_of("<>%&\\?/") != std::string::npos) {
      fault = "is not allowed in Azure. Use at most 512 characters, and none of < > % & \\ ? /.";
    } else if (value.size() > kMaxTagValueLength) {
      fault = "has a value of more than 256 characters. Shorten it.";
    } else if (!names.insert(lower).second) {
      fault = "is given twice, in different letter case. Keep one.";
    }
    if (!fault.empty()) errors.Add("spec.azure.options.tags", fmt::format("the tag {} {}", Quote(name), fault));
  }
}

void ValidateListeners(const DesiredLoadBalancer& balancer, FieldErrors& errors) {
  std::map<std::pair<Protocol, int>, size_t> targets;
  for (size_t i = 0; i < balancer.listeners.size(); ++i) {
    const Listener& listener = balancer.listeners[i];
    const auto refuse = [&](std::string_view field, std::string message) {
      errors.Add(fmt::format("spec.listeners[{}].{}", i, field), std::move(message));
    };
    if (listener.port > kMaxFrontendPort) refuse("port", fmt::format("Azure allows at most {}.", kMaxFrontendPort));
    const auto [first, fresh] = targets.emplace(std::pair(listener.protocol, listener.target_port), i);
    if (!fresh && !OptionsOf(balancer).direct_server_return) {
      refuse("targetPort", fmt::format("is also that of spec.listeners[{}], which Azure does not allow. Give each "
                                       "listener its own.",
                                       first->second));
    }
    if (!listener.health_check) continue;
    if (listener.protocol == Protocol::kUdp && listener.health_check->http_path.empty()) {
      refuse("healthCheck", "Azure cannot probe over UDP. Set httpPath and port, or remove the health check.");
    }
    if (listener.health_check->interval_seconds < kShortestProbeInterval) {
      refuse("healthCheck.intervalSeconds", "Azure probes at most every 5 seconds. Make it 5 or more.");
    } else if (listener.health_check->timeout_seconds != HealthCheck().timeout_seconds) {
      refuse("healthCheck.timeoutSeconds", "Azure's probes have no timeout to set. Remove this field.");
    }
  }
}

}  // namespace

cloud::OptionTable AddressTable() {
  using namespace cloud;
  using O = AddressOptions;
  return TableOf<O>({
      Field("resourceGroup", &O::resource_group, Text(IsGroupName, "the name of a resource group", 90),
            "The resource group of the public IP. The default is the account's.")
          .Fixed()
          .Locates()
          .NamesExisting(),
      Field("publicIPPrefixID", &O::prefix_id,
            Text(IsPrefixId, "the ID of a public IP prefix, which ends in /publicIPPrefixes/NAME"),
            "The public IP prefix that a new address is allocated from.")
          .Fixed()
          .NamesExisting(),
      Field("ipTags", &O::ip_tags, TextMap(8),
            "The IP tags of a new address by type, such as RoutingPreference: Internet.")
          .Fixed(),
      Field("dnsLabel", &O::dns_label,
            Text(IsDomainNameLabel,
                 "3 to 63 lower-case letters, digits and hyphens, from a letter to a letter or digit", 63),
            "Gives the address the name LABEL.REGION.cloudapp.azure.com. An empty string removes the label. A borrowed "
            "address gets it only if it has none.")
          .KeepsBlank(),
      Field("tags", &O::tags, TextMap(kMaxUserTags),
            "Resource tags of the public IP. A tag that is dropped from here stays in Azure. A borrowed address gets "
            "none."),
  });
}

cloud::OptionTable BalancerTable() {
  using namespace cloud;
  using O = BalancerOptions;
  return TableOf<O>({
      Field("subnet", &O::subnet, Text(), "The subnet of an Internal balancer's address, by name or ID.").Fixed(),
      Field("idleTimeoutMinutes", &O::idle_timeout_minutes, Integer(4, 100),
            "How long an idle TCP connection is kept. A new rule has 4."),
      Field("tcpReset", &O::tcp_reset, Boolean(),
            "Whether both ends get a TCP reset when a connection times out. A new rule has true."),
      Field("allowedServiceTags", &O::allowed_service_tags,
            ListOf(Text(IsServiceTagName, "a service tag, such as AzureFrontDoor.Backend", 80), 16),
            "Admits only the clients of these service tags and of sourceRanges."),
      Field("denyOtherSources", &O::deny_other_sources, Boolean(),
            "With sourceRanges or allowedServiceTags, also keeps the rest of the virtual network from the members' "
            "ports. An Internal balancer always does."),
      Field("applicationSecurityGroup", &O::application_security_group,
            Text(IsApplicationGroup, "the name or ID of an application security group", 512),
            "The members' application security group, by name or ID. The security rules then name it in place of their "
            "addresses, and apply to every machine in it.")
          .NamesExisting(),
      Field("directServerReturn", &O::direct_server_return, Boolean(),
            "Azure's floating IP. Packets reach a member with the balancer's own address and port, which the member "
            "must accept. A targetPort is then only where the health check goes."),
      Field("preferDirectServerReturn", &O::prefer_direct_server_return, Boolean(),
            "The members accept packets with or without directServerReturn. A new balancer uses it if that keeps the "
            "members out of Claimant's security rules, and an existing one stays as it is."),
      Field("highAvailabilityPorts", &O::high_availability_ports, Boolean(),
            "One rule carries every protocol and port, with the first health check among the listeners. It needs "
            "scope Internal and directServerReturn."),
      Field("additionalAddresses", &O::additional_addresses, ListOf(Address(), 16),
            "With directServerReturn, further addresses that the security rules admit clients to, such as that of a "
            "cross-region balancer.")
          .NamesExisting(),
  });
}

void ValidateAddress(const DesiredFloatingIp& address, FieldErrors& errors) {
  ValidateTags(address.options.as<AddressOptions>().tags, errors);
}

void ValidateBalancer(const DesiredLoadBalancer& balancer, FieldErrors& errors) {
  const BalancerOptions& options = OptionsOf(balancer);
  ValidateListeners(balancer, errors);
  ValidateTags(balancer.options.as<AddressOptions>().tags, errors);
  if (const char* sources = FieldOfSources(balancer); sources != nullptr && balancer.manage_security_group == false) {
    errors.Add(
        sources,
        "only security rules can enforce them on Azure, and spec.manageSecurityGroup is false. Remove one of the two.");
  }
  if (options.high_availability_ports && !options.direct_server_return) {
    errors.Add("spec.azure.options.highAvailabilityPorts",
               "would open every port of the members' own addresses. Set directServerReturn too, or remove this.");
  }
  if (!options.additional_addresses.empty() && !options.direct_server_return) {
    errors.Add("spec.azure.options.additionalAddresses",
               "has no effect without directServerReturn. Set that, or remove this.");
  }
}

}  // namespace claimant::azure
