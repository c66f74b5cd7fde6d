#include "operator/controllers/service/service_status.h"

#include <algorithm>

#include "operator/controllers/service/address_loss.h"
#include "operator/controllers/service/without_class.h"

namespace claimant::sources {
namespace {

constexpr Duration kAddressChangeIsNews = 1h;

bool HasIp(const Json& ingress, const std::string& address) {
  return std::ranges::any_of(ingress.Items(), [&](const Json& entry) { return entry["ip"].Text() == address; });
}

bool IsIpv6(const std::string& address) { return address.find(':') != std::string::npos; }

// The address in an entry of the ingress. It is empty for a hostname that the user chose.
std::string AddressOf(const Json& entry, const cloud::Publication& publish) {
  const std::string& hostname = entry["hostname"].Text();
  const std::string suffix = "." + publish.hostname_suffix.value_or("");
  if (publish.hostname || !hostname.ends_with(suffix)) return entry["ip"].Text();
  return hostname.substr(0, hostname.size() - suffix.size());
}

bool LeadsTo(const api::ClaimStatus& balancer, const cloud::Publication& publish, const std::string& address) {
  return std::ranges::count(balancer.addresses, address) > 0 || address == balancer.internal_address ||
         std::ranges::count(publish.additional_addresses, address, &IpAddress::ToString) > 0;
}

Json IngressOfBuilt(const Service& service, const api::Claim& balancer, const cloud::Publication& publish,
                    const Capabilities& capabilities) {
  const api::ClaimStatus& status = balancer.status;
  // The other listeners are those of other Services.
  const auto is_own = [&](const Listener& listener) {
    return std::ranges::any_of(service.spec["ports"].Items(),
                               [&](const Json& port) { return port["nodePort"].AsInt() == listener.target_port; });
  };
  bool adds_header = false;
  bool terminates = false;
  for (const Listener& listener : balancer.desired->as<DesiredLoadBalancer>().listeners) {
    adds_header |= listener.proxy_protocol && is_own(listener);
    terminates |= listener.application_protocol != ApplicationProtocol::kPassthrough && is_own(listener);
  }

  std::optional<std::string> hostname = publish.hostname;
  // An IPv6 address makes no DNS name.
  if (!hostname && publish.hostname_suffix && adds_header && !IsIpv6(status.addresses.front())) {
    hostname = status.addresses.front() + "." + *publish.hostname_suffix;
  }
  if (hostname) return Json::Array({Json::Object({{"hostname", *hostname}})});

  std::vector<std::string> addresses = status.addresses;
  const auto is_hidden = [&](const std::string& address) {
    return IsIpv6(address) && address != status.addresses.front() && !HasIp(service.Ingress(), address);
  };
  if (publish.ipv6_if_published) std::erase_if(addresses, is_hidden);
  const bool still_private = publish.private_address_if_published && HasIp(service.Ingress(), status.internal_address);
  if ((publish.private_address || still_private) && !status.internal_address.empty())
    addresses.push_back(status.internal_address);
  for (const IpAddress& address : publish.additional_addresses) addresses.push_back(address.ToString());
  Json ingress = Json::Array();
  for (const std::string& address : addresses) {
    // kube-proxy must not cut out a balancer that adds the PROXY header, speaks HTTP or ends TLS.
    const bool breaks_checks = address == status.internal_address && !capabilities.Has(Feature::kInternalVipMode);
    const bool proxies = publish.proxy_mode.value_or(adds_header || terminates || breaks_checks);
    if (!HasIp(ingress, address))
      ingress.Append(Json::Object({{"ip", address}, {"ipMode", proxies ? "Proxy" : "VIP"}}));
  }
  return ingress;
}

Json ConditionFor(const Service& service, std::string_view type, bool holds, std::string_view reason,
                  std::string_view message, WallTime now) {
  const Json& before = service.Condition(type);
  const char* status = holds ? "True" : "False";
  const auto since = before["status"].Text() == status ? ParseTime(before["lastTransitionTime"].Text()) : std::nullopt;
  Json condition = api::ConditionOf(type, status, reason, message, since.value_or(now), 0);
  // Services have no generation.
  condition.Erase("observedGeneration");
  return condition;
}

Json WithOurConditions(const Service& service, const Json& ready, const Json& pinned) {
  return WithCondition(WithCondition(service.status["conditions"], kReadyCondition, ready), kPinnedCondition, pinned);
}

}  // namespace

Json IngressFor(const View& view, const Service& service, const api::Claim& balancer,
                const cloud::ServiceIntent& intent) {
  const api::ClaimStatus& status = balancer.status;
  const Capabilities* capabilities = view.CapabilitiesOf(balancer.account);
  if (!status.readiness || balancer.meta.deleted || capabilities == nullptr) return service.Ingress();
  // A Service that joins a balancer waits for its own listeners. An invalid annotation changes nothing that is
  // published.
  const bool current =
      service.HasAddress() ? intent.errors.empty() : status.observed_generation == balancer.meta.generation;
  if (current && status.IsBuilt()) return IngressOfBuilt(service, balancer, intent.publish, *capabilities);

  // The cloud may give an address that has gone to somebody else, and after a change of scope the old one leads
  // nowhere.
  const api::FormerAddress* former = FormerAddressOf(view, balancer);
  const bool addresses_went_with_it =
      former != nullptr && status.id.empty() && !balancer.on_node && !capabilities->Has(Feature::kBalancerFloatingIps);
  const bool built_internal = balancer.desired->as<DesiredLoadBalancer>().internal && IsBuiltToSpec(balancer);
  Json ingress = Json::Array();
  for (const Json& entry : service.Ingress().Items()) {
    const std::string address = AddressOf(entry, intent.publish);
    const bool lost = former != nullptr && (former->address == address || (addresses_went_with_it && !address.empty()));
    // An address of the other family replaces nothing, except that an internal balancer may have only one family.
    const auto is_alike = [&](const std::string& other) { return built_internal || IsIpv6(other) == IsIpv6(address); };
    const bool replaced = !address.empty() && std::ranges::any_of(status.addresses, is_alike) &&
                          !LeadsTo(status, intent.publish, address);
    if (!lost && !replaced) ingress.Append(entry);
  }
  return ingress;
}

bool Publishes(const Service& service, const Json& ingress) {
  // API servers before 1.30 drop ipMode.
  return std::ranges::equal(service.Ingress().Items(), ingress.Items(), [](const Json& a, const Json& b) {
    return a["ip"] == b["ip"] && a["hostname"] == b["hostname"] && (!a.Has("ipMode") || a["ipMode"] == b["ipMode"]);
  });
}

std::optional<PatchServiceStatus> UpdateStatus(const Service& service, const ServiceStatus& status, WallTime now) {
  const api::Readiness& readiness = status.readiness;
  const Json ready =
      ConditionFor(service, kReadyCondition, readiness.ready(), NameOf(readiness.reason), readiness.message, now);
  const Json pinned = status.pinned ? ConditionFor(service, kPinnedCondition, true, "OwnAddress",
                                                   "The Service asks for the address that it was given.", now)
                                    : Json();
  if (Publishes(service, status.ingress) && ready == service.Condition(kReadyCondition) &&
      pinned == service.Condition(kPinnedCondition)) {
    return std::nullopt;
  }
  Json patch = Json::Object({{"conditions", WithOurConditions(service, ready, pinned)}});
  // Once the type or class has changed, the address may be another controller's.
  if (!Publishes(service, status.ingress)) patch.At("loadBalancer").Set("ingress", status.ingress);
  return PatchServiceStatus{patch};
}

std::optional<PatchServiceStatus> ClearStatus(const Service& service) {
  if (service.Condition(kReadyCondition).IsNull()) return std::nullopt;
  return PatchServiceStatus{Json::Object({{"conditions", WithOurConditions(service, {}, {})}})};
}

std::optional<Notice> AddressChange(const Service& service, const api::Claim& balancer, WallTime now) {
  const api::ClaimStatus& status = balancer.status;
  if (!status.IsBuilt()) return std::nullopt;
  const Box<api::FormerAddress>& lost = service.former_address;
  // A change that the Service asked for is no loss, and needs the same warning.
  std::string former =
      lost && now < lost->until + kAddressChangeIsNews ? lost->address : service.Ingress()[0]["ip"].Text();
  if (std::ranges::count(status.addresses, former) > 0) former.clear();
  if (former.empty()) return std::nullopt;
  return Notice{
      "AddressChanged",
      fmt::format("The address has changed from {} to {}. Update the DNS records and allow-lists that name the "
                  "old one.",
                  former, Join(status.addresses, " and "))};
}

ServiceState StateOf(const View& view, const Service& service) {
  Json condition = service.Condition(kReadyCondition);
  const auto readiness = api::Readiness::Parse(Json::Array({condition.Set("type", "Ready")}));
  ServiceState state{.account = AccountOf(view, service),
                     .reason = readiness.value_or(api::Readiness()).reason,
                     .has_address = service.HasAddress()};
  const Box<api::FormerAddress>& former = service.former_address;
  if (former && state.has_address && !HasIp(service.Ingress(), former->address)) state.address_changed = former->until;
  return state;
}

}  // namespace claimant::sources
