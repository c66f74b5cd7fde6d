// The scenarios on simulated Hetzner Cloud, where the administrator works with Hetzner's own client, hcloud.
#include "e2e/sandbox/hetzner/hetzner.h"

#include "e2e/sandbox/server.h"
#include "e2e/scenarios/scenario.h"
#include "operator/base/file.h"

namespace claimant::scenarios {
namespace {

using harness::Words;
using testing::AllOf;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pair;
using testing::SizeIs;

std::string IdentityOf(const Json& object) {
  const Json& labels = object["labels"];
  if (!labels.Has("claimant.dev/owner-id")) return "";
  return labels["claimant.dev/owner-id"].Text() + "-" + labels["claimant.dev/claim-key"].Text();
}

class Hetzner final : public CloudUnderTest {
 public:
  Facts facts() const override {
    Facts facts{.provider = "hetzner",
                .balancers_use_floating_ips = false,
                .members = {"10.0.1.11", "10.0.1.12", "10.0.1.13", "10.0.1.50"},
                .next_hops = {"10.0.1.50", "10.0.1.11"},
                .router_setting = "spec.hetzner.network"};
    facts.creates[Kind::kFloatingIp] = {.method = "POST", .path = "/v1/floating_ips"};
    facts.creates[Kind::kRoute] = {.method = "POST", .path = "/v1/firewalls"};
    facts.creates[Kind::kLoadBalancer] = {.method = "POST", .path = "/v1/load_balancers"};
    return facts;
  }

  sandbox::SimulatedCloud::Account AccountWith(Access access) override {
    sandbox::SimulatedCloud::Account account = sandbox_->account();
    if (access == Access::kWrongSecret) account.secret["token"] = kWrongToken;
    if (access == Access::kOtherScope) account.secret["token"] = sandbox::kHetznerOtherProjectToken;
    if (access == Access::kWithoutRouter) account.block.erase("network");
    return account;
  }

  std::vector<std::string> Secrets() const override {
    return {sandbox_->account().secret.at("token"), kWrongToken, std::string(sandbox::kHetznerSecondToken),
            std::string(sandbox::kHetznerReadOnlyToken), std::string(sandbox::kHetznerOtherProjectToken)};
  }

  sandbox::Front& front() override { return sandbox_->front(); }
  bool IsWrite(const sandbox::LoggedRequest& request) const override { return request.method != "GET"; }

  std::vector<Address> Addresses() override {
    std::vector<Address> addresses;
    for (const Json& ip : List("floating-ip"))
      addresses.push_back({ip["id"].Dump(), IdentityOf(ip), ip["ip"].Text(), ip});
    return addresses;
  }

  std::vector<Balancer> Balancers() override {
    std::vector<Balancer> balancers;
    const std::map<std::string, std::string> addresses = ServerAddresses();
    for (const Json& shown : List("load-balancer")) {
      Balancer& balancer = balancers.emplace_back(Balancer{shown["id"].Dump(), IdentityOf(shown)});
      if (shown["public_net"]["enabled"] == true) balancer.public_address = shown["public_net"]["ipv4"]["ip"].Text();
      for (const Json& service : shown["services"].Items()) {
        std::set<std::string>& members = balancer.listeners[static_cast<int>(service["listen_port"].AsInt().value())];
        for (const Json& target : shown["targets"].Items()) {
          members.insert(addresses.at(target["server"]["id"].Dump()) + ":" + service["destination_port"].Dump());
        }
      }
    }
    return balancers;
  }

  std::vector<Route> Routes() override { return RoutesOf("cluster"); }

  std::vector<std::string> RouteMarks() override {
    std::vector<std::string> identities;
    for (const Json& firewall : List("firewall")) identities.push_back(IdentityOf(firewall));
    return identities;
  }

  void AddAddress(const std::string& name) override {
    Run({"floating-ip", "create", "--type", "ipv4", "--home-location", "fsn1", "--name", name});
  }
  void DeleteAddress(const Address& address) override { Run({"floating-ip", "delete", address.id}); }
  void AddRoute(const Route& route) override { ChangeRoute("add-route", "cluster", route); }
  void RemoveRoute(const Route& route) override { ChangeRoute("remove-route", "cluster", route); }
  void DeleteBalancer(const Balancer& balancer) override { Run({"load-balancer", "delete", balancer.id}); }

  void RemoveMember(const Balancer& balancer, const std::string& address) override {
    for (const auto& [server, its_address] : ServerAddresses()) {
      if (its_address == address) Run({"load-balancer", "remove-target", balancer.id, "--server", server});
    }
  }

  StringMap ObstructBalancers() override {
    for (const char* command : {"create_load_balancer", "attach_to_network"}) FailActions(command, INT32_MAX);
    return {};
  }

  std::string Run(Words words) {
    words.insert(words.begin(), {"hcloud", "--poll-interval", "50ms"});
    return harness::OutputOf({.words = std::move(words),
                              .environment = {{"HCLOUD_ENDPOINT", (back_door_->url() / "v1").ToString()},
                                              {"HCLOUD_TOKEN", sandbox_->account().secret.at("token")},
                                              {"HCLOUD_CONFIG", "/dev/null"}}});
  }

  Json Describe(const std::string& noun, const std::string& name) {
    return Must(Json::Parse(Run({noun, "describe", name, "--output", "json"})));
  }

  std::vector<Route> RoutesOf(const std::string& network) {
    const Json shown = Describe("network", network);
    std::vector<Route> routes;
    for (const Json& route : shown["routes"].Items())
      routes.push_back({route["destination"].Text(), route["gateway"].Text()});
    return routes;
  }

  void ChangeRoute(const std::string& verb, const std::string& network, const Route& route) {
    Run({"network", verb, network, "--destination", route.destination, "--gateway", route.next_hop});
  }

  void FailActions(const std::string& command, int count) {
    const http::Request request{.method = "POST",
                                .url = sandbox_->url() / "sandbox" / "failing-actions",
                                .body = Json::Object({{"command", command}, {"count", count}}).Dump()};
    ASSERT_TRUE(Must(front().Bypass(request)).ok());
  }

 private:
  static constexpr const char* kWrongToken = "a-token-that-was-revoked";

  std::vector<Json> List(const std::string& noun) {
    const Json list = Must(Json::Parse(Run({noun, "list", "--output", "json"})));
    return {list.Items().begin(), list.Items().end()};
  }

  // By ID, for the servers of the account's network only.
  std::map<std::string, std::string> ServerAddresses() {
    const Json network = Describe("network", "cluster")["id"];
    std::map<std::string, std::string> addresses;
    for (const Json& server : List("server")) {
      for (const Json& entry : server["private_net"].Items()) {
        if (entry["network"] == network) addresses[server["id"].Dump()] = entry["ip"].Text();
      }
    }
    return addresses;
  }

  std::unique_ptr<sandbox::SandboxServer> sandbox_ = Must(sandbox::SandboxServer::Start(
      {.cloud = "hetzner",
       .settings = {{"requests-per-hour", "10000000"}, {"action-time", "100ms"}, {"unique-network-names", "false"}}}));
  // Past the faults and the log, which are for the operator's requests.
  std::unique_ptr<http::Server> back_door_ = Must(http::Server::Start(
      {.bind_address = "127.0.0.1:0"}, [this](const http::Request& request) { return *front().Bypass(request); }));
};

class OnHetzner : public Scenario {
 protected:
  std::string SecretWith(std::string_view token) {
    return Replaced(Secret(), cloud.AccountWith(Access::kFull).secret.at("token"), token);
  }

  Hetzner& hcloud = dynamic_cast<Hetzner&>(cloud);
  const Object address = AddressClaim("one"), web = BalancerClaim("web"), vpn = RouteClaim("vpn");
  const Route route{"10.80.0.0/16", "10.0.1.50"};
};

TEST_F(OnHetzner, ASecondNetworkWithTheSameAddressesCausesNoChange) {
  hcloud.ChangeRoute("add-route", "other", route);
  Replica& replica = cluster.Start();
  const std::string endpoint = cloud.AccountWith(Access::kFull).block.at("endpoint");
  cluster.Apply(Secret() + "---\n" +
                Replaced(Must(ReadFile("examples/hetzner.yaml")), "  hetzner:\n",
                         "  syncInterval: 1s\n  hetzner:\n    endpoint: " + endpoint + "\n"));
  AwaitExample(cluster);
  EXPECT_THAT(cloud.Routes(), ElementsAre(route));
  const std::vector<Balancer> balancers = cloud.Balancers();
  ASSERT_THAT(balancers, SizeIs(1));
  EXPECT_THAT(balancers[0].listeners, ElementsAre(Pair(6443, Members({0, 1, 2}, 6443))));

  // Over there, the next hop's address passes to another server, and a member's twin goes.
  ForgetCloudRequests();
  hcloud.Run({"server", "detach-from-network", "other-4", "--network", "other"});
  hcloud.Run({"server", "attach-to-network", "node-1", "--network", "other", "--ip", route.next_hop});
  hcloud.Run({"server", "delete", "other-2"});
  replica.Stop();
  cluster.Start().AwaitSweeps(3);
  AwaitExample(cluster);
  EXPECT_THAT(CloudWrites(), IsEmpty());
  EXPECT_EQ(cloud.Balancers(), balancers);

  cluster.Delete(kExampleRoute);
  cluster.Await(kExampleRoute, "Gone");
  EXPECT_THAT(cloud.Routes(), IsEmpty());
  EXPECT_THAT(hcloud.RoutesOf("other"), ElementsAre(route));
}

TEST_F(OnHetzner, TwoNetworksOfOneNameAreAmbiguousUntilTheAccountGivesAnId) {
  const std::string id = hcloud.Describe("network", "cluster")["id"].Dump();
  hcloud.Run({"network", "create", "--name", "cluster", "--ip-range", "10.0.0.0/16"});
  cluster.Start();
  cluster.Apply(Secret() + Account() + RouteTo(vpn, route.destination));
  cluster.Await(kAccount, "Ambiguous");
  EXPECT_THAT(cluster.Message(kAccount), AllOf(HasSubstr("spec.hetzner.network"), HasSubstr(id)));
  cluster.Await(vpn, "AccountNotReady");
  EXPECT_THAT(CloudWrites(), IsEmpty());

  cluster.Patch(kAccount, "spec: {hetzner: {network: '" + id + "'}}");
  cluster.Await(vpn, "Ready");
  EXPECT_THAT(hcloud.RoutesOf(id), ElementsAre(route));
}

TEST_F(OnHetzner, AnActionThatIsAcceptedAndThenFailsLeavesTheClaimNotReady) {
  StartWithAccount();
  hcloud.FailActions("add_route", INT32_MAX);
  cluster.Apply(RouteTo(vpn, route.destination));
  cluster.Await(vpn, "CloudError");
  EXPECT_THAT(cluster.Message(vpn), AllOf(HasSubstr("add_route"), HasSubstr("action_failed")));
  EXPECT_THAT(cloud.Routes(), IsEmpty());

  hcloud.FailActions("add_route", 0);
  cluster.Await(vpn, "Ready");
  EXPECT_THAT(cloud.Routes(), ElementsAre(route));
  EXPECT_THAT(cloud.RouteMarks(), SizeIs(1));
}

TEST_F(OnHetzner, ProtectionIsNeverLiftedAndRetainIsTheWayOut) {
  Replica& replica = StartWithAccount();
  cluster.Apply(address.With("{}") + BalancerWith(web));
  const std::string ip = cluster.Await(address, "Ready")["id"].Text();
  const std::string balancer = cluster.Await(web, "Ready")["id"].Text();
  hcloud.Run({"floating-ip", "assign", ip, "node-1"});
  hcloud.Run({"floating-ip", "add-label", ip, "team=payments"});
  hcloud.Run({"floating-ip", "enable-protection", ip, "delete"});
  hcloud.Run({"load-balancer", "enable-protection", balancer, "delete"});

  ForgetCloudRequests();
  for (const Object& claim : {address, web}) {
    cluster.Delete(claim);
    EVENTUALLY(cluster.Message(claim), AllOf(HasSubstr("protection"), HasSubstr("Retain")));
  }
  replica.AwaitSweeps(2);
  EXPECT_THAT(CloudWrites(), IsEmpty());

  cluster.Patch(address, "spec: {reclaimPolicy: Retain}");
  cluster.Await(address, "Gone");
  const Json kept = hcloud.Describe("floating-ip", ip);
  EXPECT_EQ(kept["protection"]["delete"], true);
  EXPECT_EQ(kept["server"], hcloud.Describe("server", "node-1")["id"]);
  EXPECT_EQ(kept["labels"]["team"], "payments");
  EXPECT_EQ(kept["labels"]["claimant.dev/retained"], "true");

  hcloud.Run({"load-balancer", "disable-protection", balancer, "delete"});
  cluster.Await(web, "Gone");
  EXPECT_THAT(cloud.Balancers(), IsEmpty());
}

TEST_F(OnHetzner, WithoutANetworkANewTokenPassesAndOneForAnotherProjectDoesNot) {
  cluster.Start();
  cluster.Apply(Secret() + Account("{}", Access::kWithoutRouter) + address.With("{}"));
  const std::string id = cluster.Await(address, "Ready")["id"].Text();

  ForgetCloudRequests();
  cluster.Apply(SecretWith(sandbox::kHetznerOtherProjectToken));
  cluster.Await(kAccount, "ScopeChanged");
  cluster.Apply(SecretWith(sandbox::kHetznerSecondToken));
  cluster.Await(kAccount, "Ready");
  EXPECT_EQ(cluster.Await(address, "Ready")["id"].Text(), id);
  EXPECT_THAT(CloudWrites(), IsEmpty());
}

TEST_F(OnHetzner, AMemberThatIsNoServerYetIsNamedAndJoinsOnceItIsOne) {
  // Its twin in the other network keeps the address.
  hcloud.Run({"server", "detach-from-network", "node-1", "--network", "cluster"});
  StartWithAccount();
  cluster.Apply(BalancerWith(web));
  cluster.Await(web, "InvalidSpec");
  EXPECT_THAT(cluster.Message(web), AllOf(HasSubstr("spec.members"), HasSubstr("10.0.1.11")));
  EXPECT_THAT(CloudWrites(), IsEmpty());

  hcloud.Run({"server", "attach-to-network", "node-1", "--network", "cluster", "--ip", "10.0.1.11"});
  cluster.Await(web, "Ready");
  EXPECT_THAT(cloud.Balancers(), ElementsAre(Field(&Balancer::listeners, ElementsAre(Pair(80, Members({0}, 8080))))));
}

}  // namespace

std::unique_ptr<CloudUnderTest> MakeCloudUnderTest() { return std::make_unique<Hetzner>(); }

}  // namespace claimant::scenarios
