#include "testing/sandbox/azure/azure.h"

#include <algorithm>
#include <map>

#include "e2e/simulation/project.h"
#include "operator/base/address.h"
#include "testing/sandbox/azure/identity.h"

namespace claimant::simulation {
namespace {

using Type = CloudResource::Type;

// The simulator starts with them.
constexpr int kAzureMachines = 3;

StringMap AzureBehaviour(Random& random, Duration operation_time) {
  return {{"operationTime", FormatDuration(operation_time)},
          {"pageSize", random.OneIn(4) ? "2" : "100"},
          {"busy", random.Pick({"retryable", "conflict", "supersede"})},
          {"childIfMatch", random.Pick({"parent", "child", "ignored"})},
          {"ifMatchOnDelete", random.Pick({"true", "false"})},
          {"ifNoneMatch", random.Pick({"true", "false"})},
          {"poolAddressesInParent", random.Pick({"true", "false"})},
          {"asyncHeaderOnDelete", random.Pick({"true", "false"})},
          {"letterCase", random.OneIn(16) ? "varying" : "kept"},
          {"tokenLifetime", random.OneIn(8) ? "10m" : "12h"}};
}

std::string PathOf(std::string_view resource) {
  return fmt::format("/subscriptions/{}/resourceGroups/Shared-RG/providers/Microsoft.Network/{}",
                     sandbox::azure::kSubscription, resource);
}

// The resource that a child, such as an IP configuration, is part of.
std::string ParentOf(const std::string& id) { return ToLower(id.substr(0, id.rfind('/', id.rfind('/') - 1))); }

std::string TagOf(const Json& document, std::string_view name) {
  for (const auto& [key, value] : document["tags"].Members()) {
    if (EqualsIgnoreCase(key, name)) return value.Text();
  }
  return "";
}

// A write that makes a resource again may spell its name as a reply did, in capitals.
std::string NameIn(const Json& document) { return ToLower(document["name"].Text()); }

std::vector<std::string> AddressesIn(const Json& properties) {
  std::vector<std::string> addresses;
  if (properties.Has("ipAddress")) addresses.push_back(properties["ipAddress"].Text());
  for (const Json& each : properties["frontendIPConfigurations"].Items()) {
    if (each["properties"].Has("privateIPAddress")) addresses.push_back(each["properties"]["privateIPAddress"].Text());
  }
  return addresses;
}

// A child's ETag is its parent's, and an address's changes with what uses it.
CloudResource ResourceOf(Type type, const Json& document) {
  const Json& properties = document["properties"];
  return {.type = type,
          .id = ToLower(document["id"].Text()),
          .identity = TagOf(document, "claimant"),
          .retained = TagOf(document, "claimant-retained") == "true",
          .content = Digest(document["tags"]) + Digest(properties, {"ipConfiguration"}),
          .leaving = properties["provisioningState"].Text() == "Deleting",
          .addresses = AddressesIn(properties),
          .of_stock = NameIn(document).starts_with("kubernetes") || NameIn(document).starts_with("k8s-") ||
                      !TagOf(document, "k8s-azure-service").empty()};
}

// Its description is "Claimant, for load balancer NAME in group HASH".
CloudResource FirewallRuleOf(const Json& rule) {
  CloudResource firewall = ResourceOf(Type::kFirewall, rule);
  firewall.identity = Split(NameIn(rule), '_').front();
  firewall.protects = ToLower(PathOf("loadBalancers/" + Split(rule["properties"]["description"].Text(), ' ').at(4)));
  return firewall;
}

// A rule has either one value, or several under the plural of the name.
bool Names(const Json& rule, const std::string& one, const std::string& several, const std::string& value) {
  return EqualsIgnoreCase(rule[one].Text(), value) || std::ranges::any_of(rule[several].Items(), [&](const Json& each) {
           return EqualsIgnoreCase(each.Text(), value);
         });
}

bool LeadsTo(const Json& rule, const std::string& address) {
  return std::ranges::any_of(rule["destinationAddressPrefixes"].Items(), [&](const Json& each) {
    const Result<Cidr> range = Cidr::Parse(each.Text());
    return each.Text() == address || (range && range->Contains(*IpAddress::Parse(address)));
  });
}

class Azure final : public Project {
 public:
  explicit Azure(Environment& env) {
    traits_ = {.provider = "azure",
               .scope_changes = false,
               .options = Literal(R"({"idleTimeoutMinutes": [4, 30], "tcpReset": [false, true]})"),
               .one_address_a_machine = true,
               .users_refer_to_addresses = true,
               .route_records = false,
               .security_groups = true,
               .operation_time = env.random.Pick({200ms, 400ms, 3000ms})};
    const StringMap behaviour = AzureBehaviour(env.random, traits_.operation_time);
    if (behaviour.at("ifMatchOnDelete") == "true") {
      traits_.conditional.insert(Type::kAddress);
      if (behaviour.at("childIfMatch") != "ignored") traits_.conditional.insert(Type::kBalancer);
    }
    env.Trace("cloud", "{}", Json(behaviour).Dump());
    cloud_ = *sandbox::MakeAzure({.clock = &env.scheduler, .url = CloudUrl(), .settings = behaviour});
    for (int i = 1; i <= kAzureMachines; ++i) {
      const std::string machine = fmt::format(
          "azure:///subscriptions/{}/resourceGroups/shared-rg/providers/Microsoft.Compute/virtualMachines/node-{}",
          sandbox::azure::kSubscription, i);
      traits_.machines.push_back({fmt::format("192.0.2.{}", 10 + i), machine,
                                  ToLower(PathOf(fmt::format("networkInterfaces/node-{}-nic", i))),
                                  fmt::format("node-{}", i)});
    }
    // Without a rule, nothing would reach a machine's floating IP.
    Send("PUT", PathOf("networkSecurityGroups/nodes-nsg/securityRules/ssh"), Literal(R"({"properties": {"priority": 100,
        "direction": "Inbound", "access": "Allow", "protocol": "Tcp", "sourceAddressPrefix": "*",
        "sourcePortRange": "*", "destinationAddressPrefix": "*", "destinationPortRange": "22"}})"));
    env.scheduler.RunUntil(env.Now() + traits_.operation_time);
  }

  std::vector<CloudResource> Snapshot() override {
    std::vector<CloudResource> resources;
    CloudResource fixtures{.type = Type::kFixture, .id = "groups, networks and machines"};
    cloud_->Inspect([&](std::string_view type, const Json& document) {
      const Json& properties = document["properties"];
      if (type.ends_with("/publicIPAddresses")) {
        resources.push_back(ResourceOf(Type::kAddress, document));
        resources.back().attached_to = ParentOf(properties["ipConfiguration"]["id"].Text());
        resources.back().failed = properties["provisioningState"].Text() == "Failed";
        resources.back().blank = resources.back().failed && !properties.Has("ipAddress");
      } else if (type.ends_with("/loadBalancers")) {
        resources.push_back(ResourceOf(Type::kBalancer, document));
        resources.back().point = resources.back().id;
      } else {
        fixtures.content +=
            Digest(document["tags"]) + Digest(properties, {"routes", "securityRules", "defaultSecurityRules", "subnets",
                                                           "ipConfigurations", "provisioningState"});
        for (const Json& each : properties["subnets"].Items())
          fixtures.content += Digest(each["properties"], {"ipConfigurations"});
        for (const Json& each : properties["ipConfigurations"].Items()) {
          fixtures.content += Digest(each["properties"], {"publicIPAddress", "provisioningState", "subnet",
                                                          "loadBalancerBackendAddressPools"}) +
                              Digest(ToLower(each["properties"]["subnet"]["id"].Text()));
        }
      }
      for (const Json& rule : properties["securityRules"].Items()) {
        if (NameIn(rule).starts_with("cl1-")) {
          resources.push_back(FirewallRuleOf(rule));
        } else if (NameIn(rule).starts_with("k8s-azure-lb_")) {
          resources.push_back(ResourceOf(Type::kFirewall, rule));
        } else {
          fixtures.content += Digest(rule["properties"], {"provisioningState"});
        }
      }
      for (const Json& route : properties["routes"].Items()) {
        CloudResource& resource = resources.emplace_back(ResourceOf(Type::kRoute, route));
        if (NameIn(route).starts_with("cl1-")) resource.identity = NameIn(route);
        resource.destination = route["properties"]["addressPrefix"].Text();
        resource.next_hop = route["properties"]["nextHopIpAddress"].Text();
      }
    });
    resources.push_back(fixtures);
    return resources;
  }

  Forwarding ForwardingOf(const CloudResource& balancer) override {
    const Json properties = Find(balancer)["properties"];
    Forwarding forwarding;
    for (const Json& rule : properties["loadBalancingRules"].Items()) {
      const Json& asks = rule["properties"];
      forwarding.ports.insert(asks["frontendPort"].Dump());
      forwarding.options["idleTimeoutMinutes"].insert(asks["idleTimeoutInMinutes"].Dump());
      forwarding.options["tcpReset"].insert(asks["enableTcpReset"].Dump());
      for (const Json& pool : properties["backendAddressPools"].Items()) {
        if (!EqualsIgnoreCase(pool["id"].Text(), asks["backendAddressPool"]["id"].Text())) continue;
        for (const Json& member : pool["properties"]["loadBalancerBackendAddresses"].Items()) {
          forwarding.paths.insert(fmt::format("{}>{}:{}", asks["frontendPort"].Dump(),
                                              member["properties"]["ipAddress"].Text(), asks["backendPort"].Dump()));
        }
      }
    }
    return forwarding;
  }

  // Every group lets the virtual network in.
  bool Admits(const Host& machine, int64_t port, bool internal) override {
    bool admitted = internal;
    cloud_->Inspect([&](std::string_view /*type*/, const Json& document) {
      for (const Json& each : document["properties"]["securityRules"].Items()) {
        const Json& rule = each["properties"];
        admitted |= rule["access"].Text() == "Allow" &&
                    Names(rule, "sourceAddressPrefix", "sourceAddressPrefixes", "Internet") &&
                    LeadsTo(rule, machine.address) &&
                    Names(rule, "destinationPortRange", "destinationPortRanges", std::to_string(port));
      }
    });
    return admitted;
  }

  bool IsWrite(const http::Request& request) const override {
    return request.method != "GET" && request.method != "POST";
  }

  std::optional<Type> Lists(const http::Request& request) const override {
    if (request.url.path.ends_with("/publicIPAddresses")) return Type::kAddress;
    return request.url.path.ends_with("/loadBalancers") ? std::optional(Type::kBalancer) : std::nullopt;
  }

  bool IsLaterPage(const http::Request& request) const override { return !request.url.Parameter("$skiptoken").empty(); }

  bool IsCreate(const http::Request& request) const override { return !request.headers.Get("If-None-Match").empty(); }

  http::Response Refusal(int status) const override {
    static const std::map<int, const char*> codes{
        {401, "ExpiredAuthenticationToken"}, {409, "AnotherOperationInProgress"}, {429, "TooManyRequests"},
        {500, "InternalServerError"},        {503, "ServiceUnavailable"},         {504, "GatewayTimeout"}};
    return http::JsonResponse(
        status, Json::Object({{"error", StringMap{{"code", codes.at(status)}, {"message", "injected"}}}}));
  }

  void FailOperation(const http::Request& /*request*/) override {
    Send("POST", "/sandbox/settings", StringMap{{"failOperations", "1"}});
  }

  http::Response Call(const char* method, const std::string& path, const Json& body) override {
    return Send(method, path, body);
  }

  void AddAddress(const std::string& name) override {
    Send("PUT", PathOf("publicIPAddresses/" + name), Literal(R"({"location": "westeurope", "sku": {"name": "Standard"},
        "properties": {"publicIPAllocationMethod": "Static"}})"));
  }

  void AddRoute(const std::string& destination, const std::string& next_hop) override {
    const StringMap route{
        {"addressPrefix", destination}, {"nextHopType", "VirtualAppliance"}, {"nextHopIpAddress", next_hop}};
    Send("PUT", PathOf(fmt::format("routeTables/nodes-routes/routes/theirs-{}", ++routes_)),
         Json::Object({{"properties", route}}));
  }

  void Remove(const CloudResource& resource) override { Send("DELETE", resource.id, {}); }

  void Rewrite(const CloudResource& resource) override { Send("PUT", resource.id, Find(resource)); }

  // An address is detached by a write to whatever uses it.
  void Damage(const CloudResource& resource) override {
    if (resource.type != Type::kBalancer) return;
    Json document = Find(resource);
    document.At("properties").Set("loadBalancingRules", Json::Array());
    Send("PUT", resource.id, document);
  }

 private:
  Json Find(const CloudResource& resource) {
    Json found;
    cloud_->Inspect([&](std::string_view /*type*/, const Json& document) {
      if (EqualsIgnoreCase(document["id"].Text(), resource.id)) found = document;
    });
    return found;
  }

  http::Response Send(const char* method, const std::string& path, const Json& body) {
    namespace azure = sandbox::azure;
    const http::Response token = cloud_->Handle(
        {.method = "POST",
         .url = CloudUrl(fmt::format("/{}/oauth2/v2.0/token", azure::kTenant)),
         .headers = {{"Content-Type", "application/x-www-form-urlencoded"}},
         .body = fmt::format("grant_type=client_credentials&client_id={}&client_secret={}&scope={}/.default",
                             azure::kAdministrator, azure::kClientSecret, azure::Behaviour().audience)});
    return cloud_->Handle({.method = method,
                           .url = CloudUrl(path).With("api-version", "2024-05-01"),
                           .headers = {{"Authorization", "Bearer " + Literal(token.body)["access_token"].Text()},
                                       {"Content-Type", "application/json"}},
                           .body = body.IsNull() ? "" : body.Dump()});
  }

  int routes_ = 0;
};

}  // namespace

std::unique_ptr<Project> MakeAzureProject(Environment& env) { return std::make_unique<Azure>(env); }

}  // namespace claimant::simulation
