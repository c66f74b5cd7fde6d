// The scenarios on the simulated Azure, with no more permissions than examples/azure-role.json gives. The
// administrator acts through Microsoft's Python client, and looks on in-process, since starting that takes a second.
#include "e2e/sandbox/azure/azure.h"

#include "e2e/sandbox/azure/testing.h"
#include "e2e/scenarios/scenario.h"
#include "operator/base/file.h"
#include "operator/http/server.h"
#include "operator/http/testing.h"
#include "operator/model/mark.h"

namespace claimant::scenarios {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

constexpr const char* kWrongSecret = "a-secret-that-was-revoked";

std::string NameIn(const std::string& id) { return Split(id, '/').back(); }
std::string IdentityIn(const Json& text) { return IdentityParts::Parse(text.Text()) ? text.Text() : ""; }

class Azure final : public CloudUnderTest {
 public:
  Azure() {
    const http::KeyPair pair = Must(http::IssueCertificate(authority_, {.hosts = {"127.0.0.1"}}));
    server_ = Must(http::Server::Start({.tls = pair, .threads = 16},
                                       [this](const http::Request& request) { return Serve(request); }));
    simulator_ = Must(sandbox::MakeAzure({.clock = &SystemClock(),
                                          .url = server_->url(),
                                          .settings = {{"actions", sandbox::azure::ActionsOfExampleRole()},
                                                       {"operationTime", "100ms"},
                                                       {"pageSize", "2"},
                                                       {"readBurst", "10000"}}}));
    front_ = std::make_unique<sandbox::Front>(*simulator_, SystemClock());
    admin().Put(fmt::format("/subscriptions/{}/resourceGroups/other", sandbox::azure::kSubscription),
                Yaml("location: westeurope"));
  }

  ~Azure() override {
    front_->ClearFaults();
    server_.reset();
  }

  Facts facts() const override {
    return {.provider = "azure",
            .members = {"192.0.2.11", "192.0.2.12", "192.0.2.13", "192.0.2.14"},
            .next_hops = {"192.0.2.50", "192.0.2.51"},
            .router_setting = "routeTableName",
            .creates = {{{{"PUT", "*/publicIPAddresses/*"}, {"PUT", "*/routes/*"}, {"PUT", "*/loadBalancers/*"}}}}};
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

  sandbox::Front& front() override { return *front_; }

  bool IsWrite(const sandbox::LoggedRequest& request) const override {
    return request.method != "GET" && !request.target.ends_with("/oauth2/v2.0/token");
  }

  std::vector<Address> Addresses() override {
    std::vector<Address> addresses;
    for (const Json& ip : admin().List("publicIPAddresses")) {
      addresses.push_back(
          {ToLower(ip["id"].Text()), IdentityIn(ip["tags"]["claimant"]), ip["properties"]["ipAddress"].Text(), ip});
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

  void AddAddress(const std::string& name) override { Python({"add_address", name}); }
  void DeleteAddress(const Address& address) override { Python({"delete_address", NameIn(address.id)}); }
  void AddRoute(const Route& route) override { Python({"add_route", route.destination, route.next_hop}); }
  void RemoveRoute(const Route& route) override { Python({"remove_route", route.destination}); }
  void RemoveMember(const Balancer& balancer, const std::string& address) override {
    Python({"remove_member", NameIn(balancer.id), address});
  }
  void DeleteBalancer(const Balancer& balancer) override { Python({"delete_balancer", NameIn(balancer.id)}); }

  StringMap ObstructBalancers() override {
    admin().Set({{"actions", Replaced(sandbox::azure::ActionsOfExampleRole(), "publicIPAddresses/join", "none")}});
    return {};
  }

  sandbox::azure::Administrator admin() { return {*front_, server_->url()}; }

  // Debian's interpreter, which is the one that sees Debian's packages.
  std::string Python(const harness::Words& arguments) {
    harness::Words words{"/usr/bin/python3", "e2e/scenarios/azure_administrator.py", server_->url().Origin(), ca_file_};
    words.insert(words.end(), arguments.begin(), arguments.end());
    return harness::OutputOf({words});
  }

 private:
  std::optional<http::Response> Serve(const http::Request& request) {
    const bool administrator = request.headers.Get("User-Agent").find("azsdk-python") != std::string::npos;
    const Result<http::Response> response = administrator ? front_->Bypass(request) : front_->Send(request);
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

  http::KeyPair authority_ = Must(http::MakeAuthority());
  http::TemporaryDirectory directory_;
  std::string ca_file_ = directory_.Write("ca.crt", authority_.certificate);
  std::unique_ptr<sandbox::SimulatedCloud> simulator_;
  std::unique_ptr<sandbox::Front> front_;
  std::unique_ptr<http::Server> server_;
};

class OnAzure : public Scenario {
 protected:
  Azure& azure = dynamic_cast<Azure&>(cloud);
  const Object address = AddressClaim("one"), balancer = BalancerClaim("web"), route = RouteClaim("vpn");
};

TEST_F(OnAzure, MicrosoftsClientSeesWhatTheClaimsAskedFor) {
  StartWithAccount();
  cluster.Apply(address.With("{}") + RouteTo(route, "10.80.0.0/16") + BalancerWith(balancer, R"(
    floatingIPClaimNames: [one]
    listeners: [{port: 53, protocol: UDP, targetPort: 5353, healthCheck: {httpPath: /ready, port: 8181}}])"));
  for (const Object& claim : {address, balancer, route}) cluster.Await(claim, "Ready");

  const Json seen = Must(Json::Parse(azure.Python({"show"})));
  const Json& ip = seen["addresses"][0];
  EXPECT_EQ(ip["ip_address"], cluster.Status(balancer)["address"]);
  EXPECT_EQ(ip["sku"]["name"].Text(), "Standard");
  EXPECT_EQ(ip["tags"]["claimant-claim"].Text(), "default.one");
  EXPECT_EQ(seen["routes"][0]["next_hop_ip_address"].Text(), facts.next_hops[0]);
  const Json& made = seen["balancers"][0];
  EXPECT_EQ(ip["ip_configuration"]["id"], made["frontend_ip_configurations"][0]["id"]);
  EXPECT_EQ(made["load_balancing_rules"][0]["protocol"].Text(), "Udp");
  EXPECT_EQ(made["load_balancing_rules"][0]["probe"]["id"], made["probes"][0]["id"]);
  EXPECT_EQ(made["probes"][0]["request_path"].Text(), "/ready");
  EXPECT_EQ(made["backend_address_pools"][0]["load_balancer_backend_addresses"][0]["ip_address"].Text(),
            facts.members[0]);
}

TEST_F(OnAzure, WithoutARouteTableOrWithOneThatDoesNotExistOnlyRoutesAreRefused) {
  cluster.Start();
  const Object inside = BalancerClaim("inside");
  cluster.Apply(Secret(Access::kWithoutRouter) + Account() + RouteTo(route, "10.80.0.0/16") + BalancerWith(balancer) +
                BalancerWith(inside, "{scope: Internal, azure: {subnet: services}}"));
  const Json status = cluster.Await(balancer, "Ready");
  EXPECT_EQ(status["address"].Text(), cloud.Addresses().at(0).address);
  EXPECT_EQ(cluster.Await(inside, "Ready")["address"].Text(), "198.51.100.4");
  cluster.Await(route, "InvalidSpec");
  EXPECT_THAT(cluster.Message(route), HasSubstr("routeTableName"));

  cluster.Patch(kAccount, "spec: {azure: {routeTable: later}}");
  EVENTUALLY(cluster.Message(route), HasSubstr("routeTables/later\", which does not exist"));
  cluster.Await(kAccount, "Ready");

  azure.admin().Put("routeTables/later", Yaml("location: westeurope"));
  cluster.Await(route, "Ready");
  EXPECT_THAT(azure.admin().List("routeTables/later/routes"), SizeIs(1));
}

TEST_F(OnAzure, CapitalisedNamesCauseNoWrite) {
  Replica& replica = cluster.Start();
  ApplyExample(cluster);
  AwaitExample(cluster);
  replica.AwaitSweeps(1);
  ForgetCloudRequests();
  cluster.ForgetRequests();

  for (const char* letter_case : {"upper", "varying"}) {
    azure.admin().Set({{"letterCase", letter_case}});
    replica.AwaitSweeps(3);
  }
  EXPECT_THAT(CloudWrites(), IsEmpty());
  EXPECT_THAT(cluster.Writes(), IsEmpty());
}

TEST_F(OnAzure, AFailedOperationIsReportedAndItsResourceIsRepairedOrDeleted) {
  StartWithAccount();
  azure.admin().Set({{"failOperations", "1000"}});
  const Object doomed = AddressClaim("doomed");
  cluster.Apply(address.With("{}") + doomed.With("{}"));
  for (const Object& claim : {address, doomed}) EVENTUALLY(cluster.Message(claim), HasSubstr("InternalServerError"));
  EXPECT_NE(cluster.Reason(address), "Ready");

  cluster.Delete(doomed);
  azure.admin().Set({{"failOperations", "0"}});
  cluster.Await(doomed, "Gone");
  const std::string id = cluster.Await(address, "Ready")["id"].Text();
  EXPECT_THAT(cloud.Addresses(), ElementsAre(testing::Field(&Address::id, id)));
}

TEST_F(OnAzure, AFullTableIsRetriedSlowlyAndAFreedSlotIsUsed) {
  Replica& replica = StartWithAccount();
  const Route theirs{"10.90.0.0/16", facts.next_hops[0]};
  cloud.AddRoute(theirs);
  azure.admin().Set({{"routesPerTable", "1"}});
  cluster.Apply(RouteTo(route, "10.80.0.0/16"));
  cluster.Await(route, "QuotaExceeded");
  replica.AwaitSweeps(4);
  EXPECT_THAT(CloudWrites(), SizeIs(testing::Le(2)));

  cloud.RemoveRoute(theirs);
  cluster.Await(route, "Ready");
}

TEST_F(OnAzure, ALockedAddressHoldsItsClaimUntilThatIsSwitchedToRetain) {
  StartWithAccount();
  cluster.Apply(address.With("{}"));
  const std::string id = cluster.Await(address, "Ready")["id"].Text();
  azure.admin().Put(id + "/providers/Microsoft.Authorization/locks/keep", Yaml("properties: {level: CanNotDelete}"));
  cluster.Delete(address);
  EVENTUALLY(cluster.Message(address), AllOf(HasSubstr("ScopeLocked"), HasSubstr("Retain")));

  cluster.Patch(address, "spec: {reclaimPolicy: Retain}");
  cluster.Await(address, "Gone");
  EXPECT_EQ(azure.admin().Get(id)["tags"]["claimant-retained"].Text(), "true");
}

TEST_F(OnAzure, ManyRoutesAtOnceAndAnOutsideEditAllEndUpInTheTable) {
  azure.admin().Set({{"busy", "supersede"}, {"operationTime", "20ms"}});
  StartWithAccount();
  std::vector<Object> claims;
  std::string manifests;
  for (int i = 0; i < 8; ++i) {
    manifests += RouteTo(claims.emplace_back(RouteClaim(fmt::format("r{}", i))), fmt::format("10.80.{}.0/24", i));
  }
  cluster.Apply(manifests);
  EVENTUALLY(cloud.Routes(), testing::Not(IsEmpty()));
  azure.admin().Send("PUT", "routeTables/nodes-routes/routes/theirs",
                     sandbox::azure::RouteBody("10.90.0.0/16", facts.next_hops[1]));

  for (const Object& claim : claims) cluster.Await(claim, "Ready");
  EXPECT_THAT(cloud.Routes(), AllOf(SizeIs(9), Contains(Route{"10.90.0.0/16", facts.next_hops[1]})));
}

}  // namespace

std::unique_ptr<CloudUnderTest> MakeCloudUnderTest() { return std::make_unique<Azure>(); }

}  // namespace claimant::scenarios
