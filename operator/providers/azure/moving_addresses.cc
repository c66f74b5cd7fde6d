#include "operator/providers/azure/moving_addresses.h"

#include "operator/providers/azure/balancer_document.h"
#include "operator/providers/azure/documents.h"
#include "operator/providers/azure/reply.h"

namespace claimant::azure {
namespace {

std::optional<IpAddress> AddressAwaitedBy(const Json& balancer) {
  const std::optional<Mark> mark = MarkOf(balancer["tags"]);
  return mark && OwnFrontend(balancer).IsNull() ? InheritedInternalAddressOf(*mark) : std::nullopt;
}

bool HasAddress(const Json& frontend, const IpAddress& address) {
  const Result<IpAddress> own = IpAddress::Parse(frontend["properties"]["privateIPAddress"].Text());
  return own && *own == address;
}

// Null if there is none. A frontend that is being removed no longer shows, unless its whole balancer is going.
const Json* FrontendAt(const IpAddress& address, const std::vector<Json>& balancers) {
  for (const Json& balancer : balancers) {
    if (EqualsIgnoreCase(balancer["properties"]["provisioningState"].Text(), "Deleting")) continue;
    for (const Json& frontend : balancer["properties"]["frontendIPConfigurations"].Items()) {
      if (HasAddress(frontend, address)) return &frontend;
    }
  }
  return nullptr;
}

}  // namespace

void MovingAddresses::Note(const Resource& balancer) {
  if (AddressAwaitedBy(DocumentOf(balancer))) any_ = true;
}

Result<Request> MovingAddresses::Prepare(Request request, const Topology& topology) {
  if (!request.id.Is({kLoadBalancers}) || !MarkOf(request.body["tags"])) return request;
  const std::optional<IpAddress> inherited =
      request.write == Write::kCreate ? AddressAwaitedBy(request.body) : std::nullopt;
  const Json& frontend = OwnFrontend(request.body);
  if (!inherited && !(any_ && frontend["properties"].Has("subnet"))) return request;
  const std::vector<Json> balancers = TRY(arm_.List(request.id.Group().Collection(kLoadBalancers)));
  if (inherited) {
    if (const Json* former = FrontendAt(*inherited, balancers)) RecordZones(request.body, *former);
    return request;
  }

  const auto is_target = [&](const Json& each) { return EqualsIgnoreCase(each["id"].Text(), request.id.ToString()); };
  const auto target = std::ranges::find_if(balancers, is_target);
  bool any = false;
  for (const Json& other : balancers) {
    const std::optional<IpAddress> awaited = AddressAwaitedBy(other);
    any |= awaited.has_value();
    // One that has got the address already must still be repaired.
    if (!awaited || is_target(other) || (target != balancers.end() && HasAddress(OwnFrontend(*target), *awaited)))
      continue;
    const bool free = FrontendAt(*awaited, balancers) == nullptr && topology.InterfaceAt(*awaited) == nullptr;
    if (frontend["properties"].Has("privateIPAddress") ? !HasAddress(frontend, *awaited) : !free) continue;
    return Error{ErrorKind::kConflict,
                 fmt::format("it could get the address {}, which is on its way to load balancer {}",
                             awaited->ToString(), Quote(ToLower(other["name"].Text()))),
                 kBusyPause};
  }
  any_ = any;
  return request;
}

}  // namespace claimant::azure
