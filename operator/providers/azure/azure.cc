#include "operator/providers/azure/azure.h"

#include <algorithm>
#include <cstdlib>

#include "operator/providers/azure/documents.h"
#include "operator/providers/azure/resource_manager.h"
#include "operator/providers/azure/site.h"

namespace claimant::azure {
namespace {

using cloud::Outcome;
using cloud::Step;

constexpr Duration kBusyTablePause = 2s;

Outcome Conflict(std::string message, Duration retry_after = {}) {
  return Outcome::Failed({ErrorKind::kConflict, std::move(message), retry_after});
}

http::Headers IfMatch(const std::string& etag) { return {{"If-Match", etag}}; }

Result<std::vector<Resource>> DecodeAll(Kind kind, std::span<Json> documents) {
  std::vector<Resource> resources;
  for (Json& document : documents) {
    std::optional<Resource> resource = TRY(Decode(kind, std::move(document)));
    if (resource) resources.push_back(*std::move(resource));
  }
  return resources;
}

struct RouteTable {
  std::string etag;
  bool busy = false;
  std::vector<Resource> routes;

  // A route other than `id` to the destination in `body`, in case Azure would allow both.
  const Resource* RivalOf(const ArmId& id, const Json& body) const {
    const Result<Cidr> destination = Cidr::Parse(body["properties"]["addressPrefix"].Text());
    for (const Resource& route : routes) {
      if (destination && route.as<Route>().destination == *destination && route.id != id.Key()) return &route;
    }
    return nullptr;
  }
};

class AzureProvider final : public cloud::Provider {
 public:
  AzureProvider(const Config& config, std::unique_ptr<ResourceManager> arm)
      : placement_(config.placement), capabilities_(config.capabilities), arm_(std::move(arm)) {}

  Result<std::shared_ptr<const cloud::Site>> Survey() override {
    if (!TRY(arm_->Get(placement_.group))) {
      return NotFound(
          fmt::format("resource group {} does not exist. Create it, or correct spec.azure.resourceGroup or "
                      "resourceGroup in azure.json.",
                      Quote(placement_.group.ToString())));
    }
    Capabilities capabilities = capabilities_;
    if (placement_.route_table && !TRY(arm_->Get(*placement_.route_table))) {
      capabilities.lacks[Feature::kRoutes] = fmt::format(
          "names the route table {}, which does not exist. Create it, or correct spec.azure.routeTable, or "
          "routeTableName and routeTableResourceGroup in azure.json.",
          Quote(placement_.route_table->ToString()));
    }
    Result<Network> network = ReadNetwork();
    // What lasts stops only the balancers. What may pass must not stand in for the last good survey.
    if (!network && network.error().kind != ErrorKind::kNotFound && network.error().kind != ErrorKind::kDenied) {
      return network.error();
    }
    return MakeSite(placement_, std::move(capabilities), std::move(network));
  }

  Result<std::vector<Resource>> List(Kind kind, const Owner& /*owner*/) override {
    if (kind == Kind::kRoute) return ListRoutes();
    std::vector<Json> documents =
        TRY(arm_->List(placement_.group.Collection(kind == Kind::kFloatingIp ? kPublicIps : kLoadBalancers)));
    return DecodeAll(kind, documents);
  }

  Result<std::optional<Resource>> Read(Kind kind, const ResourceId& key) override {
    const ArmId id = TRY(ArmId::Parse(key.text()));
    if (!(kind == Kind::kRoute ? id.Is({kRouteTables, "routes"})
                               : id.Is({kind == Kind::kFloatingIp ? kPublicIps : kLoadBalancers}))) {
      return Invalid(fmt::format("{} is not the ID of a {}", Quote(key.text()), NamesOf(kind).noun));
    }
    std::optional<Json> document = TRY(arm_->Get(id));
    if (!document) return std::optional<Resource>();
    return Decode(kind, *std::move(document));
  }

  Result<std::vector<cloud::Quota>> Quotas() override { return Invalid("Claimant does not read these quotas."); }

  Outcome Apply(const Step& step) override {
    const cloud::Write& write = step.write();
    const Result<ArmId> id = ArmId::Parse(Join(write.path, "/"));
    if (!id) return Outcome::Failed(id.error());
    Outcome outcome = step.kind() == Kind::kRoute ? WriteRoute(step, *id)
                      : step.target() ? arm_->Start(write.method, *id, write.body, IfMatch(write.precondition))
                                      : Create(step, *id);
    if (!step.target() && !outcome.error) outcome.created = id->Key();
    return outcome;
  }

  Outcome Poll(const Step& step, const std::string& operation) override {
    Outcome outcome = arm_->Poll(operation);
    // Even when the operation fails, the resource that it was making stays behind, marked and Failed.
    const Result<ArmId> id = ArmId::Parse(Join(step.write().path, "/"));
    if (!step.target() && id) outcome.created = id->Key();
    return outcome;
  }

 private:
  Result<Network> ReadNetwork() {
    if (!placement_.network) return NotFound("the account " + capabilities_.lacks.at(Feature::kLoadBalancers));
    const std::optional<Json> document = TRY(arm_->Get(*placement_.network));
    if (document) return Network::Decode(*document);
    return NotFound(
        fmt::format("virtual network {} does not exist. Correct spec.azure.virtualNetwork on the "
                    "CloudAccount, or vnetName and vnetResourceGroup in azure.json.",
                    Quote(placement_.network->ToString())));
  }

  // The table holds them all, so one request gives a consistent list.
  Result<std::vector<Resource>> ListRoutes() {
    if (!placement_.route_table) return std::vector<Resource>();
    Result<RouteTable> table = ReadTable(*placement_.route_table);
    if (table) return std::move(table->routes);
    if (table.error().kind == ErrorKind::kNotFound) return std::vector<Resource>();
    return table.error();
  }

  // PUT overwrites whatever has the name, and Azure is not known to honour If-None-Match, so look first.
  Outcome Create(const Step& step, const ArmId& id) {
    const Json& body = step.write().body;
    const Result<std::optional<Json>> existing = arm_->Get(id);
    if (!existing) return Outcome::Failed(existing.error());
    if (!*existing) return arm_->Start("PUT", id, body, {{"If-None-Match", "*"}});

    // Our own, from an attempt whose reply was lost.
    const std::optional<Mark> mark = MarkOf((**existing)["tags"]);
    if (mark && mark->identity == MarkOf(body["tags"]).value_or(Mark()).identity) return {};
    return Conflict(
        fmt::format("{} {} exists without this claim's tags. Restore them, delete it, or give the claim "
                    "another name.",
                    NamesOf(step.kind()).noun, Quote(id.name())));
  }

  // Writes the one route, which cannot drop its neighbours. All routes share the table's ETag and its one operation
  // at a time, so both are read here, at the last moment.
  Outcome WriteRoute(const Step& step, const ArmId& id) {
    const cloud::Write& write = step.write();
    const Result<RouteTable> table = ReadTable(id.Top());
    if (!table) return Outcome::Failed(table.error());
    const bool exists = std::ranges::count(table->routes, id.Key(), &Resource::id) > 0;
    if (!step.target() && exists) return {};
    if (step.target() && !exists) {
      return write.method == "DELETE" ? Outcome() : Outcome::Failed(NotFound("the route is gone"));
    }
    if (table->busy) return Conflict("another operation is changing the route table", kBusyTablePause);
    if (const Resource* rival = table->RivalOf(id, write.body)) {
      return Conflict(
          fmt::format("route {} already leads to {}", Quote(rival->name), rival->as<Route>().destination.ToString()));
    }

    Outcome outcome = arm_->Start(write.method, id, write.body, IfMatch(table->etag));
    if (step.target() || !outcome.error || !outcome.error->message.starts_with("PreconditionFailed")) return outcome;
    // If the table is unchanged, Azure held If-Match against the route, and no absent route can ever pass that.
    const Result<RouteTable> again = ReadTable(id.Top());
    return again && again->etag == table->etag ? arm_->Start("PUT", id, write.body, {}) : outcome;
  }

  Result<RouteTable> ReadTable(const ArmId& id) {
    std::optional<Json> table = TRY(arm_->Get(id));
    if (!table) return NotFound(fmt::format("route table {} does not exist", Quote(id.ToString())));
    if (!(*table)["properties"]["routes"].IsArray() || (*table)["etag"].Text().empty()) {
      return Unavailable("Azure sent a route table without its ETag or its list of routes");
    }
    std::vector<Resource> routes = TRY(DecodeAll(Kind::kRoute, table->At("properties").At("routes").Items()));
    return RouteTable{(*table)["etag"].Text(), ProvisioningOf(*table) == Provisioning::kBusy, std::move(routes)};
  }

  Placement placement_;
  Capabilities capabilities_;
  std::unique_ptr<ResourceManager> arm_;
};

class AzureSettings final : public cloud::Settings {
 public:
  explicit AzureSettings(Config config) : config_(std::move(config)) {}

  const Capabilities& capabilities() const override { return config_.capabilities; }
  Result<std::shared_ptr<cloud::Provider>> Connect(const cloud::Context& context) const override {
    std::unique_ptr<ResourceManager> arm = TRY(ResourceManager::Connect(config_, context));
    return std::make_shared<AzureProvider>(config_, std::move(arm));
  }

 private:
  Config config_;
};

Result<std::shared_ptr<const cloud::Settings>> Configure(const cloud::Credentials& credentials,
                                                         const StringMap& block) {
  StringMap environment;
  for (const char* name : kEnvironmentNames) {
    const char* value = std::getenv(name);
    if (value != nullptr && *value != '\0') environment[name] = value;
  }
  Config config = TRY(ParseConfig(credentials, block, environment));
  return std::make_shared<AzureSettings>(std::move(config));
}

}  // namespace

cloud::Cloud Definition() {
  ProviderSchema schema{
      .name = "azure",
      .account_fields = {"resourceGroup", "location", "virtualNetwork", "subnet", "routeTable",
                         "resourceManagerEndpoint", "authorityHost", "tokenAudience", "managedIdentityEndpoint"}};
  schema.claim_fields[Kind::kLoadBalancer] = {"subnet"};
  return {.schema = std::move(schema), .credential_keys = {"azure.json"}, .configure = Configure};
}

}  // namespace claimant::azure
