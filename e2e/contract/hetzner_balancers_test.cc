// A balancer's members and its adoption on the simulated Hetzner Cloud.
#include "e2e/contract/hetzner_bed.h"

namespace claimant::contract {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

class HetznerTargets : public testing::Test, public Project {
 protected:
  HetznerTargets() : Project({{"lb11-services", "2"}, {"lb11-targets", "2"}}) {}

  Json Shown(const ResourceId& id) const { return Admin("GET", "/v1/load_balancers/" + id.text())["load_balancer"]; }

  std::vector<std::string> Targets(const ResourceId& id) const {
    const Json shown = Shown(id);
    std::vector<std::string> names;
    for (const Json& target : shown["targets"].Items()) {
      names.push_back(Admin("GET", "/v1/servers/" + target["server"]["id"].Dump())["server"]["name"].Text());
    }
    return names;
  }

  // The servers node-1, node-2, node-3 and vpn.
  const std::vector<IpAddress> all = Addresses({"10.0.1.11", "10.0.1.12", "10.0.1.13", "10.0.1.50"});
  Desired desired = WantBalancer(backend);
  DesiredLoadBalancer& balancer = BalancerOf(desired);
};

TEST_F(HetznerTargets, AFullOneSwapsItsPartsAndRefusesMoreListeners) {
  balancer.listeners.push_back({.port = 443, .target_port = 30443});
  const ResourceId id = us.Make("web", desired);
  balancer.listeners[0].port = 81;
  balancer.members[1] = all[2];
  EXPECT_THAT(us.Settle(id, desired), ElementsAre(HasSubstr("remove listener 80"), HasSubstr("add listener 81"),
                                                  HasSubstr("remove target"), HasSubstr("node-3")));

  balancer.listeners.push_back({.port = 22, .target_port = 30022});
  EXPECT_THAT(ErrorOf(us.TrySettle(id, desired)).message, HasSubstr("spec.listeners: there are 3"));
  us.Make("larger", WithBlock(desired, Yaml("loadBalancerType: lb21")));
}

TEST_F(HetznerTargets, AFullOneHoldsLiveNodesChurnsNoneAndSaysHowToGetMore) {
  balancer.members = all;
  balancer.unready_members = {all[0]};
  const ResourceId id = us.Create("web", desired);
  EXPECT_THAT(
      us.ImpairmentOf(id, desired),
      IsImpaired(cloud::Impairment::Kind::kDegraded, {"2 of the 4", "hcloud load-balancer change-type " + id.text()}));
  EXPECT_THAT(Targets(id), ElementsAre("node-2", "node-3"));

  balancer.unready_members.clear();
  EXPECT_THAT(us.Settle(id, desired), IsEmpty());
  balancer.unready_members = {all[1]};
  us.Settle(id, desired);
  EXPECT_THAT(Targets(id), ElementsAre("node-3", "node-1"));
  balancer.unready_members = all;
  EXPECT_THAT(us.Settle(id, desired), IsEmpty());

  Admin("POST", "/v1/load_balancers/" + id.text() + "/actions/change_type", "load_balancer_type: lb21");
  EXPECT_FALSE(us.ImpairmentOf(id, desired));
  EXPECT_THAT(Targets(id), testing::SizeIs(4));
}

TEST_F(HetznerTargets, AnAddressOfNoServerHoldsUpNoOtherAndAloneDrainsNothing) {
  const ResourceId id = us.Make("web", desired);
  balancer.members = Addresses({"10.0.1.111"});
  EXPECT_THAT(ErrorOf(us.TrySettle(id, desired)).message, HasSubstr("has the address 10.0.1.111"));
  EXPECT_THAT(Targets(id), ElementsAre("node-1", "node-2"));

  balancer.members = Addresses({"10.0.1.13", "10.0.1.111"});
  EXPECT_THAT(us.ImpairmentOf(id, desired), IsImpaired(cloud::Impairment::Kind::kDegraded, {"10.0.1.111"}));
  EXPECT_THAT(Targets(id), ElementsAre("node-3"));
}

TEST_F(HetznerTargets, AServerThatTheCloudRefusesHoldsUpNoOther) {
  balancer.members = {all[0]};
  const ResourceId id = us.Make("web", desired);
  // The discovery still has it.
  Admin("POST", "/v1/servers/" + IdNamed(backend, "servers", "node-2") + "/actions/detach_from_network",
        "network: " + IdNamed(backend, "networks", "cluster"));
  balancer.members = {all[1]};
  for (int attempt = 0; attempt < 2; ++attempt) EXPECT_FALSE(us.TrySettle(id, desired));
  EXPECT_THAT(Targets(id), ElementsAre("node-1"));

  balancer.members = {all[1], all[2]};
  EXPECT_THAT(ErrorOf(us.TrySettle(id, desired)).message, HasSubstr("node-2"));
  EXPECT_THAT(Targets(id), ElementsAre("node-3"));
}

TEST_F(HetznerTargets, TheLastOneStaysWhileAnUnseenActionRemovesTheOther) {
  const ResourceId id = us.Make("web", desired);
  balancer.members = {all[0]};
  // Nobody polls this action, as when its reply is lost.
  us.provider().Apply(NextOperation(id, desired));
  balancer.members = {all[1]};
  const cloud::Operation second = NextOperation(id, desired);
  ASSERT_THAT(second.summary(), HasSubstr("remove target"));

  EXPECT_THAT(us.provider().Apply(second).error->message, HasSubstr("an earlier action is still running"));
  backend.clock->SleepFor(1s);
  EXPECT_EQ(TakeStep(us.provider(), *backend.clock, second).state, cloud::Outcome::State::kRejected);
  EXPECT_THAT(Targets(id), ElementsAre("node-1"));
  us.Settle(id, desired);
  EXPECT_THAT(Targets(id), ElementsAre("node-2"));
}

TEST_F(HetznerTargets, UnderARefusalMembersAreKeptUpButNoneIsAddedToAPortThatTheClaimLacks) {
  const ResourceId id = us.Make("web", desired);
  const Json services = Shown(id)["services"];
  balancer.listeners[0].proxy_protocol = true;
  balancer.listeners.push_back({"dns", Protocol::kUdp, 53, 30053});
  balancer.members = {all[1], all[2]};
  us.UpdateMembers(id, desired);
  EXPECT_THAT(Targets(id), ElementsAre("node-2", "node-3"));

  balancer.listeners[0].target_port = 30081;
  balancer.members = {all[0], all[2]};
  us.UpdateMembers(id, desired);
  EXPECT_THAT(Targets(id), ElementsAre("node-3"));
  EXPECT_EQ(Shown(id)["services"], services);
}

class HetznerAdoption : public HetznerTargets {
 protected:
  HetznerAdoption() { balancer.internal = false; }

  // With a plain listener on port 80, which has these fields too.
  ResourceId Theirs(const std::string& listener, const std::string& more = "{}") {
    Json service = Yaml("{protocol: tcp, listen_port: 80, destination_port: 31000, proxyprotocol: false}");
    Json body = Yaml(fmt::format("{{name: theirs-{}, load_balancer_type: lb11, location: fsn1, network: {}}}", ++made_,
                                 IdNamed(backend, "networks", "cluster")));
    const Json service_changes = Yaml(listener);
    const Json body_changes = Yaml(more);
    for (const auto& [key, value] : service_changes.Members()) service.Set(key, value);
    body.At("services").Append(service);
    for (const auto& [key, value] : body_changes.Members()) body.Set(key, value);
    return Must(ResourceId::Parse(Admin("POST", "/v1/load_balancers", body.Dump())["load_balancer"]["id"].Dump()));
  }

  std::vector<std::string> Differences(const ResourceId& id) const {
    return us.topology().load_balancers()->AdoptionDifferences(us.Read(Kind::kLoadBalancer, id),
                                                               desired.as<DesiredLoadBalancer>());
  }

 private:
  int made_ = 0;
};

TEST_F(HetznerAdoption, WhatAListenerWouldLoseOrGainIsADifference) {
  const std::string check = "health_check: {port: 31000, interval: 10, timeout: 5, retries: 3, ";
  const StringMap cases{
      {"protocol: https", "ends TLS, and would become plain TCP"},
      {"protocol: http", "speaks HTTP"},
      {"proxyprotocol: true", "would stop sending the PROXY header"},
      {check + "protocol: tcp}", "TCP on the target port (every 10 s, timeout 5 s, 3 retries), which would become"},
      {check + "protocol: http, http: {domain: null, path: /up}}", "HTTP \"/up\""},
      {check + "protocol: http, http: {domain: null, path: /up, tls: true}}", "HTTPS \"/up\""},
      {check + "protocol: http, http: {domain: null, path: /up, response: ok}}", "which a claim cannot state"}};
  for (const auto& [listener, difference] : cases) {
    EXPECT_THAT(Differences(Theirs(listener)), ElementsAre(HasSubstr(difference))) << listener;
  }
  EXPECT_THAT(Differences(Theirs("listen_port: 22")),
              ElementsAre("its listener on port 22 would be removed", "a listener on port 80 would be added"));

  balancer.listeners[0].health_check = HealthCheck{"/up"};
  EXPECT_THAT(Differences(Theirs(check + "protocol: http, http: {domain: null, path: /up}}")), IsEmpty());
  EXPECT_THAT(Differences(Theirs("{}")), IsEmpty());
  EXPECT_THAT(Differences(Theirs("{}", "services: []")), IsEmpty());
}

TEST_F(HetznerAdoption, EachSettingDiffersUnlessTheClaimStatesItAsItIs) {
  const std::string certificate =
      Admin("POST", "/v1/certificates", "{name: shop, certificate: a, private_key: b}")["certificate"]["id"].Dump();
  Admin("POST", "/v1/certificates", "{name: other, certificate: a, private_key: b}");
  const ResourceId id = Theirs("{listen_port: 443, protocol: https, http: {certificates: [" + certificate +
                                   "], redirect_http: true, sticky_sessions: true, cookie_name: ID, timeout_idle: 90}, "
                                   "health_check: {protocol: http, port: 31000, interval: 10, timeout: 5, retries: 3, "
                                   "http: {domain: shop.test, path: /up, status_codes: ['204']}}}",
                               "{load_balancer_type: lb21, algorithm: {type: least_connections}}");
  us.Discover();
  balancer.listeners = {{.port = 443,
                         .target_port = 30443,
                         .health_check = HealthCheck{.http_path = "/up", .host = "shop.test", .status_codes = {"204"}},
                         .application_protocol = ApplicationProtocol::kHttps,
                         .certificates = {"shop"}}};
  const Desired stated =
      WithBlock(desired, Yaml("options: {redirectHTTP: true, stickySessions: true, cookieName: ID}"));
  desired = stated;
  EXPECT_THAT(Differences(id), IsEmpty());
  EXPECT_THAT(us.Read(Kind::kLoadBalancer, id).as<LoadBalancer>().uses,
              ElementsAre(NamedResource{"certificates", certificate}, NamedResource{"certificates", "shop"}));

  const StringMap cases{{"redirectHTTP: false", "would stop redirecting port 80"},
                        {"stickySessions: false", "would lose its sticky sessions"},
                        {"cookieLifetime: 1h", "has the cookie \"ID\" for 300 s"},
                        {"idleTimeout: 30s", "an idle timeout of 90 s"},
                        {"algorithm: RoundRobin", "its algorithm"},
                        {"privateSubnet: 10.0.9.0/24", "would lose its private address"},
                        {"primaryIPv4: '7'", "is not Primary IP"}};
  for (const auto& [option, difference] : cases) {
    Json block = stated.options().block();
    const Json change = Yaml(option);
    block.At("options").Set(change.Members()[0].first, change.Members()[0].second);
    desired = WithBlock(stated, block);
    EXPECT_THAT(Differences(id), ElementsAre(HasSubstr(difference))) << option;
  }
  desired = WithBlock(stated, Json(stated.options().block()).Set("loadBalancerType", "lb11"));
  us.Discover();
  BalancerOf(desired).listeners[0].certificates = {"other"};
  BalancerOf(desired).listeners[0].health_check->host.clear();
  EXPECT_THAT(Differences(id),
              ElementsAre(HasSubstr("other certificates"), HasSubstr("shop.test/up"), HasSubstr("would shrink")));
}

TEST_F(HetznerAdoption, TheStockControllersManagedCertificateGoesOnServingAndStaysItsUsers) {
  const std::string certificate =
      Admin("POST", "/v1/certificates", "{name: ccm, type: managed, domain_names: [example.com]}")["certificate"]["id"]
          .Dump();
  const Json before = Admin("GET", "/v1/certificates")["certificates"][0];
  const ResourceId id = Theirs("{protocol: https, http: {certificates: [" + certificate + "]}}");
  balancer.listeners[0].application_protocol = ApplicationProtocol::kHttps;
  desired =
      WithBlock(desired, Yaml("options: {managedCertificateDomains: [Example.com], managedCertificateName: ccm}"));
  EXPECT_THAT(Differences(id), IsEmpty());
  Must(us.Acquire(Kind::kLoadBalancer, id, "web"));
  us.Discover();
  us.Settle(id, desired);
  EXPECT_EQ(Shown(id)["services"][0]["http"]["certificates"][0].Dump(), certificate);
  us.Delete(Kind::kLoadBalancer, id);
  EXPECT_EQ(Admin("GET", "/v1/certificates")["certificates"], Json::Array({before}));
}

TEST_F(HetznerAdoption, ATargetThatNoClaimCanNameIsADifference) {
  const StringMap cases{{"{type: ip, ip: {ip: 203.0.113.9}}", "the dedicated server \"203.0.113.9\""},
                        {"{type: label_selector, label_selector: {selector: web}}", "the label selector \"web\""},
                        {"{type: server, server: {id: " + IdNamed(backend, "servers", "other-1") + "}}",
                         "from outside the account's network"}};
  for (const auto& [target, difference] : cases) {
    EXPECT_THAT(Differences(Theirs("{}", "targets: [" + target + "]")), ElementsAre(HasSubstr(difference)));
  }
}

TEST_F(HetznerAdoption, OneWithoutDifferencesKeepsItsAlgorithmAndAlwaysHasATarget) {
  const ResourceId id = Theirs(
      "{}", fmt::format("{{algorithm: {{type: least_connections}}, targets: [{{type: server, server: {{id: {}}}}}]}}",
                        backend.attachment_points[0]));
  EXPECT_THAT(Differences(id), IsEmpty());
  Must(us.Acquire(Kind::kLoadBalancer, id, "web"));
  EXPECT_THAT(us.Settle(id, desired), ElementsAre(HasSubstr("update listener"), HasSubstr("node-2"),
                                                  HasSubstr("remove target"), HasSubstr("node-1")));
  EXPECT_EQ(Shown(id)["algorithm"]["type"], "least_connections");
  EXPECT_THAT(Targets(id), UnorderedElementsAre("node-1", "node-2"));
}

TEST_F(HetznerAdoption, OneWhosePublicInterfaceIsOffShowsNoPublicAddressAndLosesNone) {
  const ResourceId id = Theirs("{}", "public_interface: false");
  const Json before = Shown(id)["public_net"];
  ASSERT_NE(before["ipv4"]["ip"].Text(), "");
  EXPECT_THAT(us.Read(Kind::kLoadBalancer, id).as<LoadBalancer>().own_addresses, IsEmpty());

  Must(us.Acquire(Kind::kLoadBalancer, id, "web"));
  for (const bool internal : {true, false, true}) {
    balancer.internal = internal;
    us.Settle(id, desired);
    EXPECT_EQ(Shown(id)["public_net"], Json(before).Set("enabled", !internal));
  }
}

}  // namespace
}  // namespace claimant::contract
