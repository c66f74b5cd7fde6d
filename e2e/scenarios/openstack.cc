// The scenarios on OpenStack: the real one, or claimant-sandbox's where CLAIMANT_SIMULATE_OPENSTACK is set.
#include "e2e/harness/openstack.h"

#include <cstdlib>

#include "e2e/scenarios/openstack_proxy.h"
#include "e2e/scenarios/scenario.h"
#include "operator/base/file.h"
#include "operator/model/mark.h"

namespace claimant::scenarios {
namespace {

using harness::OpenStackSession;
using testing::AllOf;
using testing::HasSubstr;

const std::string kBalancers = "/v2/lbaas/loadbalancers";

// The value of a key in a cloud.conf that a test bed wrote.
std::string SettingOf(const std::string& conf, const std::string& key) {
  for (const std::string& line : Split(conf, '\n')) {
    if (line.starts_with(key + "=")) return line.substr(key.size() + 1);
  }
  throw std::runtime_error("cloud.conf has no " + key);
}

// A project with the test bed's network and router.
struct Project {
  OpenStackSession administrator;
  OpenStackSession member;
  std::string administrator_password;
  std::string cloud_conf;
};

std::string PasswordIn(const std::string& directory, std::string_view user) {
  return Yaml(Must(ReadFile(directory + "/clouds.yaml")))["clouds"][user]["auth"]["password"].Text();
}

// Making one takes seconds, so the tests share it.
Project RealProject() {
  static const harness::OpenStackProject project;
  project.member().DeleteClaimable();
  return {project.administrator(), project.member(), PasswordIn(std::getenv("CLAIMANT_OPENSTACK_DIR"), "admin"),
          project.CloudConf()};
}

class Simulator {
 public:
  Project Demo() {
    harness::Poll([&] {
      process_.RequireRunning();
      return ReadFile(directory_.path() + "/account.yaml") ? "" : "claimant-sandbox";
    });
    const std::string conf = Must(ReadFile(directory_.path() + "/cloud.conf"));
    const auto log_in = [&](const std::string& user) {
      return OpenStackSession(SettingOf(conf, "auth-url"),
                              OpenStackSession::PasswordAuth(user, PasswordIn(directory_.path(), user), user));
    };
    return {log_in("admin"), log_in("demo"), PasswordIn(directory_.path(), "admin"), conf};
  }

 private:
  http::TemporaryDirectory directory_;
  harness::Process process_{{{harness::BuiltProgram("claimant-sandbox"), "openstack", "--port",
                              std::to_string(harness::FreePort()), "--dir", directory_.path()}}};
};

std::string IdentityIn(const Json& text) {
  const std::string word = text.Text().substr(0, text.Text().find(' '));
  return IdentityParts::Parse(word) ? word : "";
}

class OpenStack final : public CloudUnderTest {
 public:
  // The ovn provider monitors only a member that has a port.
  OpenStack() {
    if (!member().Call("GET", "/v2.0/ports?name=member")["ports"].Items().empty()) return;
    const Json subnet = member().Call("GET", "/v2.0/subnets/" + Setting("subnet-id"))["subnet"];
    Json port = Yaml("{name: member, fixed_ips: [{ip_address: 192.0.2.11}]}");
    member().Create("/v2.0/ports", port.Set("network_id", subnet["network_id"]));
  }

  Facts facts() const override {
    return {.provider = "openstack",
            .members = {"192.0.2.11", "192.0.2.12", "192.0.2.13", "192.0.2.14"},
            .next_hops = {"192.0.2.50", "192.0.2.51"},
            .router_setting = "router-id",
            .creates = {{{{"POST", "*/floatingips"}, {"POST", "*/address-groups"}, {"POST", "*/loadbalancers"}}}}};
  }

  sandbox::SimulatedCloud::Account AccountWith(Access access) override {
    return {.secret = {{"cloud.conf", CloudConf(access)}}};
  }

  std::vector<std::string> Secrets() const override {
    std::vector<std::string> secrets = proxy_.Tokens();
    secrets.insert(secrets.end(),
                   {Setting("application-credential-secret"), kWrongSecret, project_.administrator_password});
    return secrets;
  }

  sandbox::Front& front() override { return proxy_.front(); }

  bool IsWrite(const sandbox::LoggedRequest& request) const override {
    return request.method != "GET" && !request.target.starts_with("/identity/v3/auth/tokens");
  }

  std::vector<Address> Addresses() override {
    std::vector<Address> addresses;
    for (const Json& ip : member().List("/v2.0/floatingips")) {
      addresses.push_back({ip["id"].Text(), IdentityIn(ip["description"]), ip["floating_ip_address"].Text(), ip});
    }
    return addresses;
  }

  std::vector<Balancer> Balancers() override {
    const std::vector<Address> addresses = Addresses();
    std::vector<Balancer> balancers;
    for (const Json& item : member().List(kBalancers)) {
      Balancer& balancer = balancers.emplace_back(Balancer{.id = item["id"].Text()});
      for (const Json& tag : item["tags"].Items()) balancer.identity += IdentityIn(tag);
      for (const Address& address : addresses) {
        if (!address.raw["port_id"].IsNull() && address.raw["port_id"] == item["vip_port_id"]) {
          balancer.public_address = address.address;
        }
      }
      for (const Json& listener : ListenersOf(balancer)) {
        auto& members = balancer.listeners[static_cast<int>(listener["protocol_port"].AsInt().value())];
        for (const Json& one : MembersOf(listener))
          members.insert(one["address"].Text() + ":" + one["protocol_port"].Dump());
      }
    }
    return balancers;
  }

  std::vector<Route> Routes() override {
    const Json router = member().Call("GET", RouterPath());
    std::vector<Route> routes;
    for (const Json& route : router["router"]["routes"].Items()) {
      routes.push_back({route["destination"].Text(), route["nexthop"].Text()});
    }
    return routes;
  }

  std::vector<std::string> RouteMarks() override {
    std::vector<std::string> marks;
    for (const Json& group : member().List("/v2.0/address-groups")) marks.push_back(IdentityIn(group["description"]));
    return marks;
  }

  void AddAddress(const std::string& name) override {
    member().Create("/v2.0/floatingips",
                    Json::Object({{"floating_network_id", Setting("floating-network-id")}, {"description", name}}));
  }
  void DeleteAddress(const Address& address) override { member().Call("DELETE", "/v2.0/floatingips/" + address.id); }
  void AddRoute(const Route& route) override { ChangeRoutes("add_extraroutes", route); }
  void RemoveRoute(const Route& route) override { ChangeRoutes("remove_extraroutes", route); }

  void RemoveMember(const Balancer& balancer, const std::string& address) override {
    const Json listener = ListenersOf(balancer).at(0);
    for (const Json& one : MembersOf(listener)) {
      if (one["address"].Text() == address) DeleteFromOctavia(MembersPath(listener) + "/" + one["id"].Text(), "");
    }
  }

  void DeleteBalancer(const Balancer& balancer) override {
    DeleteFromOctavia(kBalancers + "/" + balancer.id, "?cascade=true");
  }

  // No router joins this subnet to the external network.
  StringMap ObstructBalancers() override {
    const Json network = member().Create("/v2.0/networks", Yaml("name: isolated"));
    return {{"subnet", AddSubnet(member(), network["id"], "198.51.100.0/24")}, {"memberSubnet", Setting("subnet-id")}};
  }

  const OpenStackSession& member() const { return project_.member; }
  const OpenStackSession& administrator() const { return project_.administrator; }
  std::string Setting(const std::string& key) const { return SettingOf(project_.cloud_conf, key); }

  static std::string AddSubnet(const OpenStackSession& owner, const Json& network_id, std::string_view cidr) {
    return owner
        .Create("/v2.0/subnets", Json::Object({{"network_id", network_id}, {"ip_version", 4}, {"cidr", cidr}}))["id"]
        .Text();
  }

 private:
  static constexpr const char* kWrongSecret = "a-secret-that-was-revoked";

  std::string CloudConf(Access access) const {
    std::string full = Replaced(project_.cloud_conf, Setting("auth-url"), proxy_.auth_url());
    switch (access) {
      case Access::kFull: return full;
      case Access::kWrongSecret: return Replaced(full, Setting("application-credential-secret"), kWrongSecret);
      case Access::kWithoutRouter: return NetworkOnlyConf();
      case Access::kOtherScope: break;
    }
    return fmt::format(
        "[Global]\nauth-url={}\nusername=admin\npassword={}\ntenant-name=admin\ndomain-id=default\n"
        "[LoadBalancer]\nlb-provider=ovn\nfloating-network-id={}\n",
        proxy_.auth_url(), project_.administrator_password, Setting("floating-network-id"));
  }

  std::string NetworkOnlyConf() const {
    std::string conf = Must(ReadFile("examples/network-only.cloud.conf"));
    conf = Replaced(conf, SettingOf(conf, "auth-url"), Quote(proxy_.auth_url()));
    for (const char* key : {"application-credential-id", "application-credential-secret", "floating-network-id"}) {
      conf = Replaced(conf, SettingOf(conf, key), Quote(Setting(key)));
    }
    return conf;
  }

  std::string RouterPath() const { return "/v2.0/routers/" + Setting("router-id"); }

  void ChangeRoutes(const std::string& action, const Route& route) {
    Json body;
    body.At("router").At("routes").Append(
        Json::Object({{"destination", route.destination}, {"nexthop", route.next_hop}}));
    member().Call("PUT", RouterPath() + "/" + action, body);
  }

  std::vector<Json> ListenersOf(const Balancer& balancer) const {
    std::vector<Json> listeners = member().List("/v2/lbaas/listeners");
    std::erase_if(listeners,
                  [&](const Json& listener) { return listener["loadbalancers"][0]["id"].Text() != balancer.id; });
    return listeners;
  }

  static std::string MembersPath(const Json& listener) {
    return "/v2/lbaas/pools/" + listener["default_pool_id"].Text() + "/members";
  }

  std::vector<Json> MembersOf(const Json& listener) const {
    return listener["default_pool_id"].IsNull() ? std::vector<Json>() : member().List(MembersPath(listener));
  }

  // It refuses while the balancer is busy, and finishes after it has answered.
  void DeleteFromOctavia(const std::string& path, const std::string& query) {
    EVENTUALLY(member().Send("DELETE", path + query).status, 204);
    EVENTUALLY(member().Send("GET", path).status, 404);
  }

  std::unique_ptr<Simulator> simulator_ =
      std::getenv("CLAIMANT_SIMULATE_OPENSTACK") != nullptr ? std::make_unique<Simulator>() : nullptr;
  Project project_ = simulator_ ? simulator_->Demo() : RealProject();
  OpenStackProxy proxy_{project_.member};
};

// With examples/network-only.cloud.conf, which names no subnet.
class NetworkOnly : public Scenario {
 protected:
  NetworkOnly() {
    cluster.Start();
    cluster.Apply(Secret(Access::kWithoutRouter) + Account());
  }

  std::string SubnetOf(const Object& claim) {
    const std::string id = cluster.Await(claim, "Ready")["id"].Text();
    return openstack.member().Call("GET", kBalancers + "/" + id)["loadbalancer"]["vip_subnet_id"].Text();
  }

  static void Share(const OpenStackSession& owner, const Json& network_id, const OpenStackSession& with) {
    Json policy = Yaml("{object_type: network, action: access_as_shared}");
    owner.Create("/v2.0/rbac-policies", policy.Set("object_id", network_id).Set("target_tenant", with.project_id()));
  }

  OpenStack& openstack = dynamic_cast<OpenStack&>(cloud);
  const Object web = BalancerClaim("web");
};

TEST_F(NetworkOnly, ABalancerGetsTheNetworksOneSubnetAndIsAmbiguousWhereThereAreTwo) {
  const Json network = openstack.member().Create("/v2.0/networks", Yaml("name: twofold"));
  const std::string one = OpenStack::AddSubnet(openstack.member(), network["id"], "10.1.0.0/24");
  const std::string two = OpenStack::AddSubnet(openstack.member(), network["id"], "10.2.0.0/24");
  const Object vague = BalancerClaim("vague");
  cluster.Apply(BalancerWith(vague, "{scope: Internal, openstack: {network: twofold}}"));
  cluster.Await(vague, "Ambiguous");
  EXPECT_THAT(cluster.Message(vague), AllOf(HasSubstr("openstack.subnet"), HasSubstr(one), HasSubstr(two)));
  EXPECT_THAT(CloudWrites(), testing::IsEmpty());

  cluster.Apply(BalancerWith(web, "openstack: {network: private}"));
  EXPECT_EQ(SubnetOf(web), openstack.Setting("subnet-id"));
  EXPECT_THAT(cloud.Balancers(),
              testing::ElementsAre(testing::Field(&Balancer::public_address, cloud.Addresses().at(0).address)));

  cluster.Delete(vague);
  cluster.Await(vague, "Gone");
}

TEST_F(NetworkOnly, ABalancerGetsTheOneSubnetOfANetworkThatAnotherProjectShares) {
  const OpenStackSession& lender = openstack.administrator();
  const std::string name = "lent-" + harness::RandomWord();
  const Json network = lender.Create("/v2.0/networks", Json::Object({{"name", name}}));
  const std::string subnet = OpenStack::AddSubnet(lender, network["id"], "192.0.2.0/24");
  Share(lender, network["id"], openstack.member());

  cluster.Apply(BalancerWith(web, fmt::format("{{scope: Internal, openstack: {{network: {}}}}}", name)));
  EXPECT_EQ(SubnetOf(web), subnet);
  EXPECT_THAT(cluster.Status(web)["internalAddress"].Text(), testing::StartsWith("192.0.2."));

  cluster.Delete(web);
  cluster.Await(web, "Gone");
  // Neutron refuses this while any port is left on the network.
  lender.Call("DELETE", "/v2.0/networks/" + network["id"].Text());
}

}  // namespace

std::unique_ptr<CloudUnderTest> MakeCloudUnderTest() { return std::make_unique<OpenStack>(); }

}  // namespace claimant::scenarios
