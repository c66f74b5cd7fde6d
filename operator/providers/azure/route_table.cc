#include "operator/providers/azure/route_table.h"

#include "operator/providers/azure/documents.h"

namespace claimant::azure {

Result<RouteTable> RouteTable::Read(ResourceManager& arm, const ArmId& id) {
  std::optional<Json> document = TRY(arm.Get(id));
  if (!document) return NotFound(fmt::format("route table {} does not exist", Quote(id.ToString())));
  if (!(*document)["properties"]["routes"].IsArray() || (*document)["etag"].Text().empty()) {
    return Unavailable("Azure sent a route table without its ETag or its list of routes");
  }
  RouteTable table{(*document)["etag"].Text(), ProvisioningOf(*document) == Provisioning::kBusy};
  for (Json& item : document->At("properties").At("routes").Items()) {
    std::optional<Resource> route = TRY(Decode(Kind::kRoute, std::move(item)));
    if (route) table.routes.push_back(*std::move(route));
  }
  return table;
}

}  // namespace claimant::azure
