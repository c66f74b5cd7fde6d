#include "e2e/scenarios/azure.h"

#include "e2e/scenarios/scenario.h"
#include "operator/base/address.h"
#include "operator/base/file.h"
#include "operator/http/server.h"
#include "operator/http/testing.h"
#include "operator/model/mark.h"
#include "testing/sandbox/azure/azure.h"
#include "testing/sandbox/azure/controller_manager.h"

namespace claimant::scenarios {
namespace {

constexpr const char* kWrongSecret = "a-secret-that-was-revoked";
const std::string kSecurityRules = "networkSecurityGroups/nodes-nsg/securityRules";
// The administrator's, without which an address on a machine would be blocked.
constexpr const char* kEdgeRule = "edge";
// Where the stock controller's rules begin, and so the likeliest to be in the way.
constexpr size_t kPopularPriority = 500;

constexpr std::string_view kSshRule = R"(
properties: {{priority: {}, access: Allow, direction: Inbound, protocol: Tcp, sourceAddressPrefix: 198.51.100.0/24,
              sourcePortRange: "*", destinationAddressPrefix: {}, destinationPortRange: "22"}}
)";

constexpr std::string_view kStockBalancer = R"(
location: westeurope
sku: {{name: Standard}}
properties:
  frontendIPConfigurations: [{{name: {2}, properties: {{publicIPAddress: {{id: {3}}}}}}}]
  backendAddressPools: [{{name: {1}}}]
  loadBalancingRules:
    - name: {2}-TCP-80
      properties:
        protocol: Tcp
        frontendPort: 80
        backendPort: 30080
        frontendIPConfiguration: {{id: {0}/frontendIPConfigurations/{2}}}
        backendAddressPool: {{id: {0}/backendAddressPools/{1}}}
)";

constexpr std::string_view kStockPool = R"(
properties:
  loadBalancerBackendAddresses: [{{name: old-node, properties: {{ipAddress: {}, virtualNetwork: {{id: {}}}}}}}]
)";

std::string NetworkId() {
  return fmt::format(
      "/subscriptions/{}/resourceGroups/network-rg/providers/Microsoft.Network/virtualNetworks/shared-vnet",
      sandbox::azure::kSubscription);
}

std::string NameIn(const std::string& id) { return Split(id, '/').back(); }
// The ID of the interface or balancer that has this IP configuration.
std::string ParentOf(const Json& reference) {
  const std::string id = ToLower(reference["id"].Text());
  return id.substr(0, id.rfind('/', id.rfind('/') - 1));
}

std::string IdentityIn(const Json& text) { return IdentityParts::Parse(text.Text()) ? text.Text() : ""; }

// A rule has either the member `name` or a list under `plural`.
std::vector<std::string> OneOrMany(const Json& rule, std::string_view name, std::string_view plural) {
  std::vector<std::string> values;
  if (!rule[name].Text().empty()) values.push_back(rule[name].Text());
  for (const Json& value : rule[plural].Items()) values.push_back(value.Text());
  return values;
}

bool LeadsTo(const Json& rule, const std::string& address) {
  return std::ranges::any_of(OneOrMany(rule, "destinationAddressPrefix", "destinationAddressPrefixes"),
                             [&](const std::string& text) {
                               const Result<Cidr> range = Cidr::ParseLoosely(text);
                               return text == "*" || text == "VirtualNetwork" || text == address ||
                                      (range && range->Contains(Must(IpAddress::Parse(address))));
                             });
}

class SimulatedAzure final : public Azure {
 public:
  SimulatedAzure() {
    const http::KeyPair pair = Must(http::IssueCertificate(authority_, {.hosts = {"127.0.0.1"}}));
    server_ = Must(http::Server::Start({.tls = pair, .threads = 16},
                                       [this](const http::Request& request) { return Serve(request); }));
    simulator_ = Must(sandbox::MakeAzure({.clock = &SystemClock(),
                                          .url = server_->url(),
                                          .settings = {{"actions", sandbox::azure::ActionsOfExampleRole()},
                                                       {"operationTime", "100ms"},
                                                       {"pageSize", "2"},
                                                       {"routesPerTable", std::to_string(kRouterCapacity)},
                                                       {"writeBurst", "10000"},
                                                       {"readBurst", "10000"}}}));
    injector_ = std::make_unique<sandbox::FaultInjector>(*simulator_, SystemClock());
    admin().Put(fmt::format("/subscriptions/{}/resourceGroups/other", sandbox::azure::kSubscription),
                Yaml("location: westeurope"));
    admin().Put(kSecurityRules + "/" + kEdgeRule, sandbox::azure::SecurityRuleBody(100, "Internet", "8443"));
  }

  ~SimulatedAzure() override {
    injector_->ClearFaults();
    server_.reset();
  }

  Facts facts() const override {
    return {.provider = "azure",
            .direct_server_return = true,
            .subnet = "192.0.2",
            .members = {"192.0.2.11", "192.0.2.12", "192.0.2.13", "192.0.2.14"},
            .next_hops = {"192.0.2.50", "192.0.2.51"},
            .router_setting = "routeTableName",
            .creates = {{{{"PUT", "*/publicIPAddresses/*"}, {"PUT", "*/routes/*"}, {"PUT", "*/loadBalancers/*"}}}},
            .adds_members = {"PUT", "*/backendAddressPools/*"}};
  }

  sandbox::SimulatedCloud::Account AccountWith(Access access) override {
    sandbox::SimulatedCloud::Account account = simulator_->account();
    account.secret["ca.crt"] = authority_.certificate;
    std::string& file = account.secret["azure.json"];
    if (access == Access::kWrongSecret) file = Replaced(file, sandbox::azure::kClientSecret, kWrongSecret);
    if (access == Access::kWithoutRouter) file = Must(ReadFile("examples/no-route-table.azure.json"));
    if (access == Access::kOtherScope) account.block["resourceGroup"] = "other";
    return account;
  }

  std::vector<std::string> Secrets() const override {
    return {std::string(sandbox::azure::kClientSecret), kWrongSecret, std::string(sandbox::azure::kTokenPrefix)};
  }

  sandbox::FaultInjector& faults() override { return *injector_; }

  bool IsWrite(const sandbox::LoggedRequest& request) const override {
    return request.method != "GET" && !request.target.ends_with("/oauth2/v2.0/token") &&
           request.target.find("/health?") == std::string::npos;
  }

  std::vector<Address> Addresses() override {
    std::vector<Address> addresses;
    for (const Json& ip : admin().List("publicIPAddresses")) {
      addresses.push_back({ToLower(ip["id"].Text()), IdentityIn(ip["tags"]["claimant"]),
                           ip["properties"]["ipAddress"].Text(), ParentOf(ip["properties"]["ipConfiguration"]), ip});
    }
    return addresses;
  }

  std::vector<Balancer> Balancers() override {
    const std::vector<Address> addresses = Addresses();
    std::vector<Balancer> balancers;
    for (const Json& item : admin().List("loadBalancers")) {
      Balancer balancer{ToLower(item["id"].Text()), IdentityIn(item["tags"]["claimant"])};
      const Json& properties = item["properties"];
      const Json& ip = properties["frontendIPConfigurations"][0]["properties"]["publicIPAddress"];
      for (const Address& address : addresses) {
        if (sandbox::azure::Refers(ip, address.id)) balancer.public_address = address.address;
      }
      for (const Json& rule : properties["loadBalancingRules"].Items()) {
        balancer.listeners[static_cast<int>(rule["properties"]["frontendPort"].AsInt().value())] =
            MembersOf(rule["properties"], properties["backendAddressPools"]);
      }
      balancers.push_back(std::move(balancer));
    }
    return balancers;
  }

  std::vector<Route> Routes() override {
    std::vector<Route> routes;
    for (const Json& route : admin().List("routeTables/nodes-routes/routes")) {
      routes.push_back({route["properties"]["addressPrefix"].Text(), route["properties"]["nextHopIpAddress"].Text()});
    }
    return routes;
  }

  std::vector<std::string> RouteMarks() override {
    std::vector<std::string> marks;
    for (const Json& route : admin().List("routeTables/nodes-routes/routes"))
      marks.push_back(IdentityIn(route["name"]));
    std::erase(marks, "");
    return marks;
  }

  std::string HealthCheckOf(const Balancer& balancer, int port) override {
    const Json properties = admin().Get(balancer.id)["properties"];
    for (const Json& rule : properties["loadBalancingRules"].Items()) {
      for (const Json& probe : properties["probes"].Items()) {
        if (rule["properties"]["frontendPort"] != port ||
            !sandbox::azure::Refers(rule["properties"]["probe"], probe["id"].Text()))
          continue;
        const Json& check = probe["properties"];
        return fmt::format("{} {}{}", ToLower(check["protocol"].Text()), check["port"].Dump(),
                           check["requestPath"].Text());
      }
    }
    return "";
  }

  Firewall FirewallOf(const Machine& machine) override {
    Firewall firewall;
    for (const Json& item : admin().List(kSecurityRules)) {
      const Json& rule = item["properties"];
      if (item["name"] == kEdgeRule) continue;
      if (rule["access"] != "Allow" || rule["direction"] != "Inbound" || !LeadsTo(rule, machine.address)) continue;
      for (const std::string& port : OneOrMany(rule, "destinationPortRange", "destinationPortRanges")) {
        for (const std::string& source : OneOrMany(rule, "sourceAddressPrefix", "sourceAddressPrefixes")) {
          if (source == "AzureLoadBalancer") continue;  // Every group admits probes by default.
          const bool any = source == "*" || source == "Internet" || source == "0.0.0.0/0";
          firewall.openings.insert(
              fmt::format("{} {} from {}", ToLower(rule["protocol"].Text()), port, any ? "anywhere" : source));
        }
      }
    }
    return firewall;
  }

  Snapshot TakeSnapshot() override {
    Snapshot snapshot;
    for (const std::string type :
         {"publicIPAddresses", "loadBalancers", "routeTables", "networkSecurityGroups", "networkInterfaces"}) {
      const bool shared = type != "publicIPAddresses" && type != "loadBalancers";
      for (const Json& object : admin().List(type)) {
        snapshot[type + "/" + object["name"].Text()] = shared ? Stripped(object, {"etag"}) : object;
      }
    }
    return snapshot;
  }

  void AddAddress(const std::string& name) override { Python({"add_address", name}); }
  void DeleteAddress(const Address& address) override { Python({"delete_address", NameIn(address.id)}); }
  void AddRoutes(const std::vector<Route>& routes) override {
    harness::Words words{"add_routes"};
    for (const Route& route : routes) words.push_back(route.destination + "," + route.next_hop);
    Python(words);
  }
  void RemoveRoute(const Route& route) override { Python({"remove_route", route.destination}); }
  void RemoveMember(const Balancer& balancer, const std::string& address) override {
    Python({"remove_member", NameIn(balancer.id), address});
  }
  void DeleteBalancer(const Balancer& balancer) override { Python({"delete_balancer", NameIn(balancer.id)}); }

  std::vector<Machine> AddMachines(std::vector<Machine> machines) override {
    for (Machine& machine : machines) {
      machine.provider_id = admin().AddMachine({machine.name, {machine.address}, machine.tags});
      machine.attachment_point = sandbox::azure::Administrator::InterfaceOf(machine.name);
    }
    return machines;
  }

  void RemoveMachine(const Machine& machine) override { admin().RemoveMachine(machine.name); }

  std::string AddServer(const std::string& name) override {
    const std::string address = fmt::format("{}.{}", facts().subnet, 199 - servers_.size());
    return servers_[name] = admin().AddMachine({name, {address}});
  }
  void StopServer(const std::string& name) override { admin().Switch(servers_.at(name), "deallocate"); }
  void DeleteServer(const std::string& name) override { admin().RemoveMachine(name); }

  void AddForeignFirewall(const Machine& machine) override {
    const size_t priority = kPopularPriority + admin().List(kSecurityRules).size() - 1;
    admin().Put(kSecurityRules + "/ssh-to-" + machine.name, Yaml(fmt::format(kSshRule, priority, machine.address)));
  }

  void BreakSecondMember() override { admin().Set({{"downMembers", facts().members[1]}}); }

  Leftovers AddStockLeftovers(const Route& route) override {
    const std::string cluster(kStockCluster);
    const std::string uid = "a5f0c2a9e7b1d4c3a9e5" + harness::RandomWord();
    // The second has a loadBalancerName in its azure.json.
    const std::string suffix = stock_clusters_++ == 0 ? "" : fmt::format("-{}", stock_clusters_);
    const Json ip = admin().Put(
        fmt::format("publicIPAddresses/{}-{}", cluster, uid),
        sandbox::azure::PublicIpBody({{"k8s-azure-service", "default/web"}, {"k8s-azure-cluster-name", cluster}}));
    const std::string id = sandbox::azure::Administrator::IdOf("loadBalancers/" + cluster + suffix);
    admin().Put(id, Yaml(fmt::format(kStockBalancer, id, cluster, uid, ip["id"].Text())));
    admin().Put(id + "/backendAddressPools/" + cluster, Yaml(fmt::format(kStockPool, facts().members[0], NetworkId())));
    admin().Put("routeTables/nodes-routes/routes/old-node" + suffix,
                sandbox::azure::RouteBody(route.destination, route.next_hop));
    return {WithId(Addresses(), ToLower(ip["id"].Text())), WithId(Balancers(), ToLower(id))};
  }

  StockBalancer AddStockBalancer(const Json& service, const std::vector<Machine>& members) override {
    // Otherwise packets would not go to the node ports.
    const StringMap annotations{{"service.beta.kubernetes.io/azure-disable-load-balancer-floating-ip", "true"}};
    Json annotated = service;
    annotated.At("metadata").Set("annotations", annotations);
    std::vector<std::string> names;
    std::ranges::transform(members, std::back_inserter(names), &Machine::name);
    sandbox::azure::Administrator administrator = admin();
    sandbox::azure::ControllerManager stock(administrator, names, std::string(kStockCluster));
    return {stock.Ensure(annotated).front(), annotations, /*moves=*/true};
  }

  StringMap ObstructBalancers() override {
    admin().Set({{"actions", Replaced(sandbox::azure::ActionsOfExampleRole(), "publicIPAddresses/join", "none")}});
    return {};
  }

  sandbox::azure::Administrator admin() override { return {*injector_, server_->url()}; }

  // Debian's interpreter, which is the one that sees Debian's packages.
  std::string Python(const harness::Words& arguments) override {
    harness::Words words{"/usr/bin/python3", "e2e/scenarios/azure_administrator.py", server_->url().Origin(), ca_file_};
    words.insert(words.end(), arguments.begin(), arguments.end());
    return harness::OutputOf({words});
  }

 private:
  std::optional<http::Response> Serve(const http::Request& request) {
    const bool administrator = request.headers.Get("User-Agent").find("azsdk-python") != std::string::npos;
    const Result<http::Response> response = administrator ? injector_->Bypass(request) : injector_->Send(request);
    return response ? std::optional(*response) : std::nullopt;
  }

  static std::set<std::string> MembersOf(const Json& rule, const Json& pools) {
    std::set<std::string> members;
    for (const Json& pool : pools.Items()) {
      if (!sandbox::azure::Refers(rule["backendAddressPool"], pool["id"].Text())) continue;
      for (const Json& entry : pool["properties"]["loadBalancerBackendAddresses"].Items()) {
        members.insert(entry["properties"]["ipAddress"].Text() + ":" + rule["backendPort"].Dump());
      }
    }
    return members;
  }

  int stock_clusters_ = 0;
  StringMap servers_;  // Their provider IDs, by name.
  http::KeyPair authority_ = Must(http::MakeAuthority());
  http::TemporaryDirectory directory_;
  std::string ca_file_ = directory_.Write("ca.crt", authority_.certificate);
  std::unique_ptr<sandbox::SimulatedCloud> simulator_;
  std::unique_ptr<sandbox::FaultInjector> injector_;
  std::unique_ptr<http::Server> server_;
};

}  // namespace

std::unique_ptr<CloudUnderTest> MakeCloudUnderTest() { return std::make_unique<SimulatedAzure>(); }

}  // namespace claimant::scenarios
