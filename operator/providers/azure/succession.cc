// Takes a Service over from Azure's cloud controller manager. That keeps all Services on one balancer, so the Service
// gets a new one, and its address moves there.
#include <algorithm>

#include "operator/providers/azure/address_document.h"
#include "operator/providers/azure/annotations.h"
#include "operator/providers/azure/conventions.h"
#include "operator/providers/azure/documents.h"
#include "operator/providers/azure/frontend.h"
#include "operator/providers/azure/hand_back.h"
#include "operator/providers/azure/stock_balancer.h"
#include "operator/providers/azure/writes.h"

namespace claimant::azure {
namespace {

// Whether the stock controller would delete the public IP with these Services.
bool GoesWith(const Resource& ip, const std::vector<StockService>& services, const std::string& cluster) {
  if (ip.mark) return OriginOf(*ip.mark) == Origin::kStock;
  const StockTags tags = StockTags::In(DocumentOf(ip)["tags"]);
  const auto is_among = [&](const std::string& name) {
    return std::ranges::any_of(services, [&](const StockService& each) { return name == each.ns + "/" + each.name; });
  };
  return !tags.services.empty() && std::ranges::all_of(tags.services, is_among) &&
         (tags.cluster.empty() || EqualsIgnoreCase(tags.cluster, cluster));
}

// Once the stock balancer has let go of the address there is no way back, so the new one must be sure to get it.
std::optional<std::string> WhyAddressCannotMove(const Topology& topology, DesiredLoadBalancer desired,
                                                const std::optional<IpAddress>& address, bool internal) {
  if (internal != desired.internal) {
    return fmt::format("its {} address would become a {} one (undo that change of the Service)",
                       internal ? "private" : "public", internal ? "public" : "private");
  }
  if (!address) return "its frontend has no address that the account can read (let the account read its public IP)";
  if (desired.families != std::vector{address->family()}) {
    return fmt::format("its address {} is not of the Service's one IP family (correct spec.ipFamilies)",
                       address->ToString());
  }
  if (!internal) return std::nullopt;
  if (desired.internal_address.value_or(*address) != *address) {
    return fmt::format("its address {} would become {} (undo that change of the Service)", address->ToString(),
                       desired.internal_address->ToString());
  }
  desired.internal_address = address;
  if (FrontendFor(topology, desired, Json())) return std::nullopt;
  return fmt::format(
      "its address {} is not in the subnet that the Service would get (name its subnet in the annotation {})",
      address->ToString(), KeyOf("load-balancer-internal-subnet"));
}

class Succession final : public cloud::Succession {
 public:
  explicit Succession(const Topology& topology) : topology_(topology) {}

  bool IsMadeFor(const Resource& balancer, const StockService& service) const override {
    return !balancer.mark && !StockShare(balancer, {&service, 1}).empty();
  }

  Result<cloud::Estate> Inspect(const Resource& balancer, const DesiredLoadBalancer& desired,
                                std::span<const Resource* const> addresses) const override {
    if (!topology_.machines) return topology_.machines.error();
    const StockShare share(balancer, desired.stock_services);
    if (share.empty()) return NotFound(fmt::format("the {} has no frontend of the Service.", balancer.Describe()));
    cloud::Estate estate{.moves = true,
                         .members = share.Members(topology_),
                         .floating_ip = share.public_ip(),
                         .internal_address = share.private_address(),
                         .obstacles = share.Obstacles(topology_, desired)};
    std::optional<IpAddress> address = estate.internal_address;
    for (const Resource* ip : addresses) {
      if (ip->id != estate.floating_ip) continue;
      address = ip->as<FloatingIp>().address;
      estate.owns_floating_ip = GoesWith(*ip, desired.stock_services, share.cluster());
      const auto& options = desired.options.as<AddressOptions>();
      estate.uses = PlacesNamedIn(options);
      if (CheckPlacement(*ip, options)) continue;
      estate.obstacles.push_back(fmt::format(
          "its {} has another resource group, prefix or IP tags than the Service's annotations say (correct those)",
          ip->Describe()));
    }
    if (auto why = WhyAddressCannotMove(topology_, desired, address, estate.internal_address.has_value()))
      estate.obstacles.push_back(*std::move(why));
    for (const StockService& service : desired.stock_services) {
      if (Lookup(service.annotations, KeyOf("additional-public-ips")).empty()) continue;
      estate.obstacles.push_back(
          fmt::format("the addresses in the annotation {} lead to this frontend, and would not follow it (remove them "
                      "until the Service has been taken over)",
                      KeyOf("additional-public-ips")));
    }
    return estate;
  }

  Result<cloud::Next> Vacate(const Acquisition& stock, const Owned& /*successor*/,
                             const DesiredLoadBalancer& desired) const override {
    if (std::optional<cloud::Next> wait = WhileBusy(*stock)) return *std::move(wait);
    const StockShare share(*stock, desired.stock_services);
    if (share.empty()) return cloud::Waiting{"the stock load balancer has let go of the address"};
    const std::optional<ResourceId> ip = share.public_ip();
    const bool awaited = ip ? desired.floating_ips == std::vector{*ip}
                            : desired.internal_address && desired.internal_address == share.private_address();
    if (!awaited) return cloud::Waiting{"the new load balancer does not have the right to the address yet"};

    Json remainder = share.Remainder();
    if (!remainder["properties"]["frontendIPConfigurations"].Items().empty()) {
      return cloud::Operation(
          stock, Rewrite(*stock, "remove the Service's frontend, rules and probes from " + stock->Describe(),
                         std::move(remainder)));
    }
    // Azure refuses to remove a balancer's last frontend, so the stock controller deletes the balancer too.
    Request request(Write::kDelete, IdOf(*stock),
                    fmt::format("delete {}, whose last frontend is the Service's", stock->Describe()));
    request.precondition = stock->revision;
    // Azure is not known to honour If-Match on a delete.
    request.reread = true;
    return cloud::Operation(stock, cloud::Expecting(cloud::Deletes{}, std::move(request)));
  }

  bool HandsBackInPlace() const override { return false; }

  Result<StringMap> PrepareHandBack(const Owned& resource, std::span<const Resource* const> addresses,
                                    const cloud::StockOwner& owner) const override {
    if (resource->kind() == Kind::kLoadBalancer) return AnnotationsForStock(topology_, resource, addresses, owner);
    TRY(HandBack(resource, owner));
    return StringMap();
  }

  Result<cloud::Next> HandBack(const Owned& resource, const cloud::StockOwner& owner) const override {
    // The stock controller can only put the address on its own balancer, so ours has to let go of it.
    if (resource->kind() == Kind::kLoadBalancer) return topology_.Delete(resource);
    const cloud::Operation operation =
        TRY(resource->kind() == Kind::kRoute ? HandBackRoute(resource, owner) : HandBackAddress(resource, owner));
    return WhileBusy(*resource).value_or(operation);
  }

  // A write that fails may still change the tags, and a failed address would block the stock controller's balancer.
  cloud::Next FinishHandBack(const Usable& ip) const override {
    return WhileBusy(*ip).value_or(OrProvisionAgain(ip, cloud::Settled{}));
  }

 private:
  const Topology& topology_;
};

}  // namespace

std::unique_ptr<cloud::Succession> MakeSuccession(const Topology& topology) {
  return std::make_unique<Succession>(topology);
}

}  // namespace claimant::azure
