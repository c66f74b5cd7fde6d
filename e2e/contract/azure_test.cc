// The contract on the simulated Azure, under each behaviour that nobody has verified and with no more permissions
// than examples/azure-role.json gives; and the traffic of a whole life, held against Azure's specification.
#include "operator/providers/azure/azure.h"

#include "e2e/contract/contract.h"
#include "e2e/sandbox/azure/azure.h"
#include "e2e/sandbox/azure/testing.h"
#include "e2e/spec/specification.h"

namespace claimant::contract {
namespace {

using sandbox::azure::Administrator;

// Adds what `json` has at a dotted path, through any lists on the way.
void Pick(const Json& json, std::string_view path, Json& picked) {
  const size_t dot = path.find('.');
  if (path.empty()) {
    picked.Append(json);
  } else if (json.IsArray()) {
    for (const Json& item : json.Items()) Pick(item, path, picked);
  } else {
    Pick(json[path.substr(0, dot)], dot == std::string_view::npos ? "" : path.substr(dot + 1), picked);
  }
}

Json EssenceOf(const Json& body) {
  Json essence = Json::Array({body["tags"]});
  for (const char* path : {"addressPrefix",
                           "nextHopType",
                           "nextHopIpAddress",
                           "loadBalancerBackendAddresses.properties.ipAddress",
                           "ipConfigurations.name",
                           "ipConfigurations.properties.subnet",
                           "ipConfigurations.properties.privateIPAddress",
                           "ipConfigurations.properties.publicIPAddress",
                           "description",
                           "access",
                           "priority",
                           "protocol",
                           "sourceAddressPrefix",
                           "sourceAddressPrefixes",
                           "destinationAddressPrefixes",
                           "destinationPortRanges",
                           "frontendIPConfigurations.name",
                           "frontendIPConfigurations.properties.subnet",
                           "backendAddressPools.name",
                           "backendAddressPools.properties.loadBalancerBackendAddresses.properties.ipAddress",
                           "probes.name",
                           "probes.properties.protocol",
                           "probes.properties.port",
                           "probes.properties.intervalInSeconds",
                           "probes.properties.probeThreshold",
                           "loadBalancingRules.name",
                           "loadBalancingRules.properties.protocol",
                           "loadBalancingRules.properties.frontendPort",
                           "loadBalancingRules.properties.backendPort",
                           "loadBalancingRules.properties.frontendIPConfiguration",
                           "loadBalancingRules.properties.backendAddressPool",
                           "loadBalancingRules.properties.probe"}) {
    Pick(body["properties"], path, essence);
  }
  return essence;
}

void AddUnmarked(sandbox::Front& front) {
  sandbox::azure::Administrator admin(front, Must(http::Url::Parse("https://127.0.0.1:1")));
  admin.Put("publicIPAddresses/Theirs", sandbox::azure::PublicIpBody({{"owner", "administrator"}}));
  admin.Put("routeTables/nodes-routes/routes/Theirs", sandbox::azure::RouteBody("10.90.0.0/16", "192.0.2.9"));
  admin.Put("loadBalancers/Theirs", Yaml("{location: westeurope, sku: {name: Standard}}"));
}

Backend MakeBackend(StringMap settings) {
  settings["actions"] = sandbox::azure::ActionsOfExampleRole();
  Backend backend = Simulate(azure::Definition(), {"azure", sandbox::MakeAzure, true}, settings);
  backend.machines = Addresses({"192.0.2.11", "192.0.2.12", "192.0.2.13"});
  backend.attachment_points = {Administrator::InterfaceOf("node-1"), Administrator::InterfaceOf("node-2")};
  backend.add_unmarked = [front = backend.front] { AddUnmarked(*front); };
  backend.essence = EssenceOf;
  // Azure leaves out whatever is not set.
  backend.optional_fields = {"tags",
                             "tags.claimant",
                             "tags.claimant-claim",
                             "tags.claimant-ns",
                             "tags.claimant-origin",
                             "loadBalancerBackendAddresses",
                             "probeThreshold",
                             "backendAddressPool",
                             "properties.ipConfiguration",
                             "properties.publicIPAddress",
                             "probe"};
  return backend;
}

BackendType With(std::string name, const StringMap& settings) {
  return {std::move(name), [settings] { return MakeBackend(settings); }};
}

INSTANTIATE_TEST_SUITE_P(
    Azure, Contract,
    testing::Values(With("Plain", {}), With("IfNoneMatchIgnored", {{"ifNoneMatch", "false"}}),
                    With("IfMatchIgnored", {{"ifMatchOnDelete", "false"}, {"childIfMatch", "ignored"}}),
                    With("IfMatchHeldAgainstTheChild", {{"childIfMatch", "child"}}),
                    With("LenientTables", {{"keepOmittedRoutes", "true"}, {"uniquePrefixes", "false"}}),
                    With("PoolAddressesInParent", {{"poolAddressesInParent", "true"}}),
                    With("BusyIsAConflict", {{"busy", "conflict"}}), With("WritesSupersede", {{"busy", "supersede"}}),
                    With("SlowAndPolledByLocation", {{"operationTime", "7s"}, {"asyncHeaderOnDelete", "false"}}),
                    With("ShortTokensWithTextExpiry", {{"tokenLifetime", "2s"}, {"expiryAsText", "true"}}),
                    With("TinyAndEmptyPages", {{"pageSize", "1"}, {"emptyPages", "true"}}),
                    With("Capitals", {{"letterCase", "upper"}}), With("VaryingCase", {{"letterCase", "varying"}})),
    NameOfBackend);
INSTANTIATE_TEST_SUITE_P(Azure, Replies, testing::Values(With("Plain", {})), NameOfBackend);

void LiveThrough(const Backend& backend) {
  Driver us(backend);
  const ResourceId ip = us.Make("four", WantAddress());
  us.Make("six", {.body = DesiredFloatingIp{IpFamily::kIPv6}});
  us.Settle(us.Make("failover", WantAddress(backend.attachment_points[0])), WantAddress(backend.attachment_points[1]));
  us.Settle(us.Make("vpn", WantRoute(backend, 0, 0)), WantRoute(backend, 0, 1));
  Must(us.Acquire(Kind::kRoute, us.As(Tenant::kStranger).Make("pods", WantRoute(backend, 1)), "pods"));
  Desired inside = WantBalancer(backend);
  BalancerOf(inside).source_ranges = {Must(Cidr::Parse("198.51.100.0/24"))};
  BalancerOf(inside).listeners[0].target_port = 31000;
  BalancerOf(inside).client_affinity = true;
  us.Make("inside", inside);

  Desired desired = WantBalancer(backend);
  DesiredLoadBalancer& balancer = BalancerOf(desired);
  balancer.internal = false;
  balancer.floating_ips = {ip};
  const ResourceId id = us.Make("outside", desired);
  balancer.listeners[0].health_check = HealthCheck{.port = 30080};
  balancer.listeners.push_back({"dns", Protocol::kUdp, 53, 30053, false, HealthCheck{"/ready", 8181}});
  balancer.members = backend.machines;
  balancer.manage_security_group = true;
  us.Settle(id, desired);
  us.List(Kind::kLoadBalancer);

  for (const auto& [kind, each] : {std::pair(Kind::kFloatingIp, ip), std::pair(Kind::kLoadBalancer, id)}) {
    const Resource resource = us.Read(kind, each);
    us.Remark(kind, each, us.owner().Prove(resource)->MarkRetained(true));
  }
  us.DeleteAll();
}

TEST(AzureSpecification, OurRequestsAndTheSimulatorsRepliesConform) {
  if (!spec::Directory()) GTEST_SKIP() << spec::kNoDirectory;
  const std::vector<std::string> files{"azure/2024-05-01/publicIpAddress.json", "azure/2024-05-01/routeTable.json",
                                       "azure/2024-05-01/loadBalancer.json", "azure/2024-05-01/networkInterface.json",
                                       "azure/2024-05-01/networkSecurityGroup.json"};
  Backend backend = MakeBackend({{"healthAtOnce", "true"}});
  spec::Exchanges exchanges;
  backend.transports = [&](const http::TransportOptions&) {
    return std::make_shared<http::FunctionTransport>([&](const http::Request& request) {
      http::Response response = Must(backend.front->Send(request));
      // Sign-in, resource groups, operations and virtual networks are not in these files.
      const std::vector<std::string> path = request.url.Segments();
      if (path.size() > 6 && path[2] == "resourceGroups" && path[6] != "virtualNetworks")
        exchanges.Add(request, response);
      return response;
    });
  };
  LiveThrough(backend);
  EXPECT_GT(exchanges.size(), 40U);

  // One that is wrong on purpose shows that the validator is looking.
  const std::string wrong = sandbox::azure::Administrator::IdOf("routeTables/t/routes/wrong");
  exchanges.Add({.method = "PUT",
                 .url = Must(http::Url::Parse("https://127.0.0.1" + wrong + "?api-version=2024-05-01")),
                 .body = R"({"properties": {"nextHopType": "Elsewhere"}})"},
                http::JsonResponse(200, Json::Object()));
  std::vector<std::string> faults = exchanges.FaultsAgainst(files);
  // For this one operation the specification allows no hyphen or capital in a name. Microsoft's own example of
  // Get-AzLoadBalancerRuleHealth has both.
  EXPECT_GT(std::erase_if(faults,
                          [](const std::string& fault) {
                            return fault.find("/health: request /") != std::string::npos &&
                                   fault.ends_with("Name: String does not match ^[a-z][a-z0-9]*$.");
                          }),
            0U);
  EXPECT_THAT(faults, testing::ElementsAre(testing::HasSubstr("routes/wrong")));
}

}  // namespace
}  // namespace claimant::contract
