// Taking over from hcloud-cloud-controller-manager, and handing back to it. It knows a balancer, and a managed
// certificate, by a label with its Service's UID. It shares no balancer, and marks no route.
#include "operator/cloud/succession.h"

#include <algorithm>

#include "operator/providers/hetzner/annotations.h"
#include "operator/providers/hetzner/certificates.h"
#include "operator/providers/hetzner/labels.h"
#include "operator/providers/hetzner/placement.h"
#include "operator/providers/hetzner/topology.h"

namespace claimant::hetzner {
namespace {

using cloud::Next;
using cloud::Operation;

constexpr size_t kStockNameLength = 32;

std::string StockAnnotation(const StockService& service, std::string_view name) {
  return std::string(Trim(Lookup(service.annotations, AnnotationKey(name))));
}

std::string StockBalancerName(const StockService& service) {
  if (std::string name = StockAnnotation(service, "name"); !name.empty()) return name;
  std::string name = "a" + service.uid;
  std::erase(name, '-');
  return name.substr(0, kStockNameLength);
}

std::string StockCertificateName(const StockService& service) {
  const std::string name = StockAnnotation(service, "http-managed-certificate-name");
  return name.empty() ? "ccm-managed-certificate-" + service.uid : name;
}

StringMap StockLabels(const StockService& service) { return {{std::string(kServiceUidLabel), service.uid}}; }

// The cloud drops a target whose server is deleted, so every one that is left counts as living.
cloud::LivingMember MemberFor(const Target& target, const Instances& servers) {
  if (target.server == 0) return {.description = Printable(target.reference.Dump())};
  const auto server = servers.by_id().find(target.server);
  if (server == servers.by_id().end()) return {.description = fmt::format("server {}", target.server)};
  return {std::to_string(target.server), "server " + Quote(server->second.name)};
}

// The stock controller has one protocol, one PROXY setting and one set of certificates for all ports.
Status CheckUniform(const Resource& balancer) {
  const std::vector<Service>& services = DetailOf(balancer).services;
  for (const Service& service : services) {
    const Service& first = services.front();
    if (service.protocol == first.protocol && service.proxy_protocol == first.proxy_protocol &&
        service.http.certificates == first.http.certificates) {
      continue;
    }
    return Invalid(fmt::format(
        "ports {} and {} of the {} differ in protocol, PROXY header or certificates, which the stock controller sets "
        "for all ports alike. Make them the same first.",
        first.port, service.port, balancer.Describe()));
  }
  return {};
}

// The stock controller reads neither Claimant's annotations nor the account's defaults, and its own defaults are
// unknown. So all that decides an address or what a client sees is spelled out.
StringMap AnnotationsFor(const Resource& balancer, const StockService& service) {
  const Detail& detail = DetailOf(balancer);
  const auto& body = balancer.as<LoadBalancer>();
  StringMap annotations;
  const auto set = [&](std::string_view name, std::string_view value) {
    if (!EqualsIgnoreCase(StockAnnotation(service, name), value)) annotations[AnnotationKey(name)] = value;
  };
  const auto flag = [&](std::string_view name, bool value) { set(name, value ? "true" : "false"); };
  const auto published = [&](const IpAddress& address) { return std::ranges::count(service.published, address) > 0; };
  set("type", detail.type.name);
  set("algorithm-type", detail.algorithm);
  flag("disable-public-network", !detail.is_public);
  flag("use-private-ip", std::ranges::any_of(detail.targets, &Target::is_private));
  if (!service.published.empty()) {
    flag("disable-private-ingress", std::ranges::none_of(body.internal_addresses, published));
    flag("ipv6-disabled", std::ranges::count(service.published, IpFamily::kIPv6, &IpAddress::family) == 0);
  }
  if (detail.services.empty()) return annotations;

  const Service& listener = detail.services.front();
  set("protocol", kServiceProtocols[static_cast<size_t>(listener.protocol)]);
  flag("uses-proxyprotocol", listener.proxy_protocol);
  std::vector<std::string> uploaded;
  for (const Certificate& certificate : detail.used_certificates) {
    if (!certificate.mark) uploaded.push_back(std::to_string(certificate.id));
  }
  const bool names_them = !StockAnnotation(service, "http-certificates").empty() ||
                          EqualsIgnoreCase(StockAnnotation(service, "certificate-type"), "managed");
  if (!uploaded.empty() && !names_them) set("http-certificates", Join(uploaded, ","));
  return annotations;
}

class Succession final : public cloud::Succession {
 public:
  explicit Succession(const Project& project) : project_(project) {}

  bool IsMadeFor(const Resource& balancer, const StockService& service) const override {
    return !service.uid.empty() && DetailOf(balancer).service_uid == service.uid;
  }

  Result<cloud::Estate> Inspect(const Resource& balancer, const DesiredLoadBalancer& desired,
                                std::span<const Resource* const> /*addresses*/) const override {
    const Detail& detail = DetailOf(balancer);
    if (!detail.unreadable.empty()) return Unavailable(detail.unreadable).In(balancer.Describe());
    // The stock controller leaves a protected balancer when its Service goes, and people keep addresses that way.
    cloud::Estate estate{.outlives_services = detail.delete_protection,
                         .obstacles = DifferencesOf(project_, balancer, desired)};
    for (const Target& target : detail.targets) estate.members.push_back(MemberFor(target, project_.instances));
    if (const Status placed = CheckPlacement(project_, balancer, desired); !placed) {
      estate.obstacles.push_back(fmt::format("it is placed otherwise ({})", placed.error().message));
    }
    if (!desired.internal && !detail.is_public)
      estate.obstacles.emplace_back("its public interface would be turned on");
    return estate;
  }

  // The balancer keeps its name, by which people's scripts find it.
  Result<Next> TakeOver(const Acquisition& balancer, const DesiredLoadBalancer& /*desired*/) const override {
    const Mark& mark = balancer.permit().mark();
    const StringMap labels = BalancerLabels(mark, true, true);
    return Operation(balancer,
                     cloud::Expecting(mark, Relabel(*balancer, {labels}, "take over " + balancer->Describe())));
  }

  Result<StringMap> PrepareHandBack(const Owned& resource, std::span<const Resource* const> /*addresses*/,
                                    const cloud::StockOwner& owner) const override {
    if (resource->kind() != Kind::kLoadBalancer) return StringMap();
    TRY(CheckReturnable(*resource, owner));
    return AnnotationsFor(*resource, owner.services.front());
  }

  Result<Next> HandBack(const Owned& resource, const cloud::StockOwner& owner) const override {
    const std::string summary = "hand back " + resource->Describe();
    if (resource->kind() == Kind::kRoute) {
      const RecordEdit edit{RecordEdit::Verb::kDisown, RecordOf(*resource)};
      return Operation(resource,
                       EditRecord(*resource, project_.network->id, edit, summary + ", by deleting its record"));
    }
    TRY(CheckReturnable(*resource, owner));
    const StockService& service = owner.services.front();
    if (const std::vector<Certificate>& own = DetailOf(*resource).own_certificates; !own.empty()) {
      return Operation(resource, ReturnCertificate(own.front(), StockLabels(service), StockCertificateName(service)));
    }
    Request request = Relabel(*resource, {StockLabels(service)}, summary);
    request.body.Set("name", StockBalancerName(service));
    return Operation(resource, request);
  }

 private:
  Status CheckReturnable(const Resource& balancer, const cloud::StockOwner& owner) const {
    if (balancer.kind() != Kind::kLoadBalancer || balancer.leftover || owner.services.empty())
      return Invalid(fmt::format("the stock controller has no use for the {}.", balancer.Describe()));
    if (owner.services.size() > 1) {
      return Invalid(fmt::format(
          "{} Services share the {}, and the stock controller serves only one with each. Merge their ports into one "
          "Service first.",
          owner.services.size(), balancer.Describe()));
    }
    if (IsRetained(*balancer.mark) && !DetailOf(balancer).delete_protection) {
      return Invalid(
          fmt::format("the {} is retained, and the stock controller would delete it with its Service. Run: "
                      "hcloud load-balancer enable-protection {} delete",
                      balancer.Describe(), balancer.id.text()));
    }
    TRY(CheckUniform(balancer));
    const std::vector<Certificate>& own = DetailOf(balancer).own_certificates;
    if (own.empty()) return {};
    if (own.size() > 1)
      return Invalid(fmt::format("the {} is changing its certificate. Wait until that is done.", balancer.Describe()));
    const std::string name = StockCertificateName(owner.services.front());
    const auto holder = std::ranges::find(project_.certificates, name, &Certificate::name);
    if (holder == project_.certificates.end() || holder->id == own.front().id) return {};
    return Invalid(fmt::format("the stock controller would use certificate {} in place of the present one. Delete it.",
                               Quote(name)));
  }

  const Project& project_;
};

}  // namespace

std::unique_ptr<cloud::Succession> MakeSuccession(const Project& project) {
  return std::make_unique<Succession>(project);
}

}  // namespace claimant::hetzner
