// The Hetzner Cloud provider on its simulated cloud: the contract, and what only this cloud can do to a claim.
#include "operator/providers/hetzner/hetzner.h"

#include "e2e/contract/contract.h"
#include "e2e/sandbox/hetzner/hetzner.h"
#include "e2e/spec/specification.h"

namespace claimant::contract {
namespace {

using cloud::Outcome;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

// The administrator's request, past faults and log. Any action is over when it returns.
Json Administer(const Backend& backend, const std::string& method, const std::string& target,
                const std::string& yaml = "") {
  const http::Response response =
      Must(backend.front->Bypass({.method = method,
                                  .url = Must(http::Url::Parse("http://127.0.0.1:1" + target)),
                                  .headers = {{"Authorization", "Bearer " + backend.credentials.content}},
                                  .body = yaml.empty() ? "" : Yaml(yaml).Dump()}));
  if (!response.ok()) throw std::runtime_error(method + " " + target + ": " + response.body);
  if (method != "GET") backend.clock->SleepFor(1s);
  return response.body.empty() ? Json() : Must(Json::Parse(response.body));
}

std::string IdNamed(const Backend& backend, const std::string& list, const std::string& name) {
  return Administer(backend, "GET", "/v1/" + list + "?name=" + name)[list][0]["id"].Dump();
}

Backend MakeBackend(const StringMap& settings) {
  Backend backend = Simulate(hetzner::Definition(), {"hetzner", sandbox::MakeHetzner}, settings);
  backend.machines = Addresses({"10.0.1.11", "10.0.1.12", "10.0.1.13"});
  backend.attachment_points = {IdNamed(backend, "servers", "node-1"), IdNamed(backend, "servers", "node-2")};
  backend.crowd = 5;
  backend.add_unmarked = [backend] {
    Administer(backend, "POST", "/v1/floating_ips", "{type: ipv6, home_location: nbg1}");
    Administer(backend, "POST", "/v1/load_balancers", "{name: theirs, load_balancer_type: lb11, location: nbg1}");
    Administer(backend, "POST", "/v1/firewalls", "{name: theirs}");
    Administer(backend, "POST", "/v1/networks/" + IdNamed(backend, "networks", "cluster") + "/actions/add_route",
               "{destination: 10.99.0.0/16, gateway: 10.0.1.50}");
  };
  return backend;
}

// The simulator's defaults, each other answer to what the specification leaves open, and all of those together.
std::vector<BackendType> Variants() {
  const std::vector<std::pair<std::string, StringMap>> variants{
      {"Defaults", {}},
      {"SmallPagesWithoutTotals", {{"max-page-size", "2"}, {"page-totals", "false"}}},
      {"FewLabels", {{"max-labels", "10"}}},
      {"SmallBalancers", {{"lb11-services", "3"}, {"lb11-targets", "3"}}},
      {"EarlyEffects", {{"early-effects", "true"}}},
      {"RepeatableNetworkNames", {{"unique-network-names", "false"}}},
      {"NullCreateAction", {{"null-create-action", "true"}}},
      {"AssignWithinZone", {{"assign-across-zones", "false"}}},
      {"NoDirectReassign", {{"direct-reassign", "false"}}},
      {"DefaultRouteOverlaps", {{"default-route-overlaps", "true"}}},
      {"OtherRouteErrors",
       {{"busy-network", "locked"},
        {"full-network", "forbidden"},
        {"identical-route", "uniqueness_error"},
        {"absent-route", "invalid_input"}}},
      {"RepeatedRouteChangesSucceed", {{"identical-route", "success"}, {"absent-route", "success"}}},
  };
  std::vector<BackendType> types;
  StringMap all;
  for (const auto& [name, settings] : variants) {
    types.push_back({name, [chosen = settings] { return MakeBackend(chosen); }});
    all.insert(settings.begin(), settings.end());
  }
  types.push_back({"AllTogether", [all] { return MakeBackend(all); }});
  return types;
}

Backend MakeBackendForDamage() {
  Backend backend = MakeBackend({});
  backend.nullable_fields = {"floating_ip.server", "floating_ips.server", "next_page"};
  // Anyone with a token can take a label off.
  for (const char* label : {"owner-id", "claim-key", "claim", "ns", "origin", "route-network"}) {
    backend.optional_fields.push_back(fmt::format("labels.claimant.dev/{}", label));
  }
  // The time grows with the square of the number of servers.
  for (const char* name : {"other-2", "other-3", "other-4", "node-3", "vpn", "overseas"}) {
    Administer(backend, "DELETE", "/v1/servers/" + IdNamed(backend, "servers", name));
  }
  return backend;
}

INSTANTIATE_TEST_SUITE_P(Hetzner, Contract, testing::ValuesIn(Variants()), NameOfBackend);
INSTANTIATE_TEST_SUITE_P(Hetzner, Replies, testing::Values(BackendType{"Defaults", MakeBackendForDamage}),
                         NameOfBackend);

Desired RouteTo(const char* destination, const char* hop = "10.0.1.50") {
  return {.body = DesiredRoute{Must(Cidr::Parse(destination)), Must(IpAddress::Parse(hop))}};
}

// A simulated project, one owner in it, and its administrator.
class Project {
 public:
  explicit Project(Backend simulated) : backend(std::move(simulated)) {}
  explicit Project(const StringMap& settings = {}) : backend(MakeBackend(settings)) {}

  Json Admin(const std::string& method, const std::string& target, const std::string& yaml = "") const {
    return Administer(backend, method, target, yaml);
  }
  void AddRoute(const std::string& destination, const std::string& hop = "10.0.1.50") const {
    Admin("POST", network + "/actions/add_route", "{destination: " + destination + ", gateway: " + hop + "}");
  }
  Json Routes() const { return Admin("GET", network)["network"]["routes"]; }
  void Fail(const std::string& command) const { Admin("POST", "/sandbox/failing-actions", "command: " + command); }

  cloud::Step NextStep(const ResourceId& id, const Desired& desired) const {
    const Resource resource = us.Read(desired.kind(), id);
    return std::get<cloud::Step>(Must(us.site().Converge(*us.owner().Prove(resource), desired)));
  }
  Result<cloud::Step> CreateStep(const Desired& desired) const {
    return us.site().Create(us.PermitFor(desired.kind(), "new"), desired);
  }

  Backend backend;
  Driver us{backend};
  const std::string network = "/v1/networks/" + IdNamed(backend, "networks", "cluster");
};

// Whichever way the cloud turns out to behave.
class EitherWay : public testing::TestWithParam<BackendType>, public Project {
 protected:
  EitherWay() : Project(GetParam().make()) {}
};
INSTANTIATE_TEST_SUITE_P(Hetzner, EitherWay, testing::ValuesIn(Variants()), NameOfBackend);

TEST_P(EitherWay, AFailedActionIsReportedWithItsCodeAndTheStepCanBeTakenAgain) {
  const Desired assigned = WantAddress(backend.attachment_points[0]);
  const ResourceId id = us.Create("ip", assigned);
  Fail("assign_floating_ip");
  EXPECT_THAT(ErrorOf(us.TrySettle(id, assigned)).message, HasSubstr("action_failed"));
  EXPECT_THAT(us.Settle(id, assigned), SizeIs(1));
}

TEST_P(EitherWay, ABalancerWhoseCreationFailedHalfwayIsFinishedAndNotMadeAgain) {
  Fail("create_load_balancer");
  const Outcome outcome = us.Take(Must(CreateStep(WantBalancer(backend))));
  ASSERT_EQ(outcome.state, Outcome::State::kRejected);
  EXPECT_THAT(us.Settle(outcome.created.value(), WantBalancer(backend)),
              ElementsAre(HasSubstr("attach"), HasSubstr("listener 80"), HasSubstr("node-1"), HasSubstr("node-2")));
}

TEST_P(EitherWay, ARouteChangeThatHasAlreadyHappenedIsDone) {
  const ResourceId id = us.Make("vpn", RouteTo("10.80.0.0/16", "10.0.1.11"));
  int repeated = 0;
  us.take_instead = [&](const cloud::Step& step) {
    if (step.write().path.front() == "networks") repeated += us.Take(step).error ? 0 : 1;
    const Outcome outcome = us.Take(step);
    EXPECT_EQ(outcome.state, Outcome::State::kDone) << step.write().summary;
    return outcome;
  };
  us.Settle(id, RouteTo("10.80.0.0/16"));
  EXPECT_EQ(repeated, 2);
  EXPECT_EQ(Routes(), Yaml("[{destination: 10.80.0.0/16, gateway: 10.0.1.50}]"));
}

TEST_P(EitherWay, ARecordOutlastsARouteChangeWhoseReplyWasLost) {
  const ResourceId id = us.Create("vpn", RouteTo("10.80.0.0/16"));
  us.Take(NextStep(id, RouteTo("10.80.0.0/16")));
  backend.front->Inject({.path = "*/add_route", .effect = sandbox::Effect::kDropReply});
  ASSERT_EQ(us.Take(NextStep(id, RouteTo("10.80.0.0/16"))).state, Outcome::State::kUnknown);

  // The action is still running, and holds the network's lock.
  us.Delete(Kind::kRoute, id);
  backend.clock->SleepFor(1min);
  EXPECT_EQ(Routes(), Json::Array());
}

TEST_P(EitherWay, ADefaultRouteIsLeftForTheCloudToJudge) {
  AddRoute("0.0.0.0/0");
  us.Survey();
  const Desired desired = RouteTo("10.80.0.0/16");
  const Result<Driver::Steps> result = us.TrySettle(us.Create("vpn", desired), desired);
  if (GetParam().name == "DefaultRouteOverlaps" || GetParam().name == "AllTogether") {
    EXPECT_THAT(ErrorOf(result).message, HasSubstr("destination: overlaps"));
  } else {
    EXPECT_THAT(Routes().Items(), SizeIs(2));
  }
}

TEST_P(EitherWay, AnAddressIsOnlyUnassignedWhereItCannotMoveInOneStep) {
  const ResourceId id = us.Make("ip", WantAddress(backend.attachment_points[0]));
  const bool direct = GetParam().name != "NoDirectReassign" && GetParam().name != "AllTogether";
  EXPECT_THAT(us.Settle(id, WantAddress(backend.attachment_points[1])), SizeIs(direct ? 1 : 2));
}

TEST(HetznerAddresses, AServerThatCannotTakeItLeavesItWhereItIs) {
  Project p(StringMap{{"assign-across-zones", "false"}});
  const ResourceId id = p.us.Make("ip", WantAddress(p.backend.attachment_points[0]));
  for (const std::string& server :
       std::vector<std::string>{IdNamed(p.backend, "servers", "overseas"), "42", "node-1"}) {
    EXPECT_EQ(ErrorOf(p.us.TrySettle(id, WantAddress(server))).kind, ErrorKind::kInvalid) << server;
  }
  EXPECT_EQ(p.us.Read(Kind::kFloatingIp, id).as<FloatingIp>().attached_to, p.backend.attachment_points[0]);
}

TEST(HetznerMarks, LabelsThatOthersSetEvenAfterOurReadAreKept) {
  Project p;
  const ResourceId id = p.us.Make("ip", WantAddress());
  const std::string path = "/v1/floating_ips/" + id.text();
  const Resource read = p.us.Read(Kind::kFloatingIp, id);
  const Owned owned = p.us.owner().Prove(read).value();
  const auto step = std::get<cloud::Step>(Must(p.us.site().Remark(owned, owned.MarkRetained(true))));

  Json labels = p.Admin("GET", path)["floating_ip"]["labels"];
  p.Admin("PUT", path, "labels: " + labels.Set("team", "payments").Dump());
  ASSERT_EQ(p.us.Take(step).state, Outcome::State::kDone);
  EXPECT_EQ(p.Admin("GET", path)["floating_ip"]["labels"], labels.Set("claimant.dev/retained", "true"));

  // And what has passed to someone else meanwhile is not marked again.
  p.Admin("PUT", path, "labels: {team: payments}");
  EXPECT_EQ(p.us.Take(step).error.value().kind, ErrorKind::kConflict);
  EXPECT_EQ(p.Admin("GET", path)["floating_ip"]["labels"], Yaml("team: payments"));
}

TEST(HetznerMarks, ARepeatedCreateFindsItsResourceAndNeverAForeignOneOfThatName) {
  Project p;
  const cloud::Step step = Must(p.CreateStep(WantAddress()));
  const ResourceId id = p.us.Take(step).created.value();
  EXPECT_EQ(p.us.Take(step).created, id);

  p.Admin("PUT", "/v1/floating_ips/" + id.text(), "labels: {}");
  const Outcome outcome = p.us.Take(step);
  EXPECT_FALSE(outcome.created);
  EXPECT_THAT(outcome.error.value().message, HasSubstr("is taken by something that is not this claim's"));
}

TEST(HetznerRoutes, OfTwoClustersThatRaceForADestinationOnlyOneGetsARecord) {
  Project p;
  Driver(p.backend, Tenant::kStranger).Create("vpn", RouteTo("10.80.0.0/16"));
  const Error error = p.us.Take(Must(p.CreateStep(RouteTo("10.80.0.0/16", "10.0.1.11")))).error.value();
  EXPECT_EQ(error.kind, ErrorKind::kConflict);
  EXPECT_THAT(error.message, HasSubstr("contract-other"));
  EXPECT_THAT(p.us.List(Kind::kRoute), SizeIs(1));
}

TEST(HetznerRoutes, AnImpossibleRouteIsExplainedBeforeAnyWrite) {
  Project p;
  p.AddRoute("10.90.0.0/16");
  p.Admin("POST", p.network + "/actions/add_subnet",
          "{type: vswitch, vswitch_id: 1, ip_range: 10.0.2.0/24, network_zone: eu-central}");
  p.us.Survey();
  const auto refusal = [&](const Desired& desired) { return ErrorOf(p.CreateStep(desired)).message; };
  EXPECT_THAT(refusal(RouteTo("10.0.0.0/20")), HasSubstr("spec.destination: overlaps subnet 10.0.1.0/24"));
  EXPECT_THAT(refusal(RouteTo("10.90.1.0/24")), HasSubstr("overlaps the route 10.90.0.0/16 via 10.0.1.50"));
  EXPECT_THAT(refusal(RouteTo("192.0.2.0/24")), HasSubstr("routes only 0.0.0.0/0 and ranges within"));
  EXPECT_THAT(refusal(RouteTo("172.31.0.0/16")), HasSubstr("covers 172.31.1.1"));
  EXPECT_THAT(refusal(RouteTo("10.80.0.0/16", "10.0.0.1")), HasSubstr("spec.nextHop: 10.0.0.1 is reserved"));
  EXPECT_THAT(refusal(RouteTo("10.80.0.0/16", "10.0.2.5")), HasSubstr("behind a vSwitch"));

  // Nor does a working route go for one.
  const ResourceId id = p.us.Make("vpn", RouteTo("10.80.0.0/16"));
  EXPECT_THAT(ErrorOf(p.us.TrySettle(id, RouteTo("10.80.0.0/16", "192.0.2.1"))).message,
              HasSubstr("outside 10.0.0.0/16"));
  EXPECT_THAT(p.Routes().Items(), SizeIs(2));
}

TEST(HetznerRoutes, AFullNetworkAndTooManyFirewallsAreQuotas) {
  for (const char* code : {"resource_limit_exceeded", "forbidden"}) {
    Project p({{"max-routes", "0"}, {"max-firewalls", "1"}, {"full-network", code}});
    const Desired desired = RouteTo("10.80.0.0/16");
    EXPECT_EQ(ErrorOf(p.us.TrySettle(p.us.Create("vpn", desired), desired)).kind, ErrorKind::kQuota);

    const Error error = p.us.Take(Must(p.CreateStep(RouteTo("10.81.0.0/16")))).error.value();
    EXPECT_EQ(error.kind, ErrorKind::kQuota);
    EXPECT_THAT(error.message, HasSubstr("each route needs an empty firewall"));
  }
}

TEST(HetznerBalancers, WhatWasChangedByHandIsPutBackExceptTheType) {
  Project p;
  const Desired desired = WantBalancer(p.backend);
  const ResourceId id = p.us.Make("web", desired);
  const std::string path = "/v1/load_balancers/" + id.text();
  const std::string node = "server: {id: " + p.backend.attachment_points[1] + "}";
  const auto change = [&](const std::string& verb, const std::string& yaml) {
    p.Admin("POST", path + "/actions/" + verb, yaml);
  };
  change("change_type", "load_balancer_type: lb21");
  const Json before = p.Admin("GET", path);

  change("enable_public_interface", "");
  change("remove_target", "{type: server, " + node + "}");
  change("add_target", "{type: server, " + node + "}");
  change("add_target", "{type: label_selector, label_selector: {selector: web}, use_private_ip: true}");
  change("update_service",
         "{listen_port: 80, protocol: http, health_check: {protocol: http, http: {domain: a, path: /}}}");
  change("add_service", "{protocol: tcp, listen_port: 22, destination_port: 22, proxyprotocol: false}");
  p.us.Settle(id, desired);
  EXPECT_EQ(p.Admin("GET", path), before);
}

TEST(HetznerBalancers, AFullOneSwapsItsPartsAndRefusesMore) {
  Project p({{"lb11-services", "1"}, {"lb11-targets", "2"}});
  Desired desired = WantBalancer(p.backend);
  const ResourceId id = p.us.Make("web", desired);
  BalancerOf(desired).listeners[0].port = 81;
  BalancerOf(desired).members[1] = p.backend.machines[2];
  EXPECT_THAT(p.us.Settle(id, desired), ElementsAre(HasSubstr("remove listener 80"), HasSubstr("add listener 81"),
                                                    HasSubstr("remove target"), HasSubstr("node-3")));

  BalancerOf(desired).members = p.backend.machines;
  EXPECT_THAT(ErrorOf(p.us.TrySettle(id, desired)).message, AllOf(HasSubstr("spec.members"), HasSubstr("takes 2")));
  desired.placement["loadBalancerType"] = "lb21";
  p.us.Make("larger", desired);
}

TEST(HetznerBalancers, AMistypedMemberDrainsNothing) {
  Project p;
  Desired desired = WantBalancer(p.backend);
  const ResourceId id = p.us.Make("web", desired);
  BalancerOf(desired).members = Addresses({"10.0.1.13", "10.0.1.111"});
  EXPECT_THAT(ErrorOf(p.us.TrySettle(id, desired)).message, HasSubstr("has the address 10.0.1.111"));
  EXPECT_THAT(p.Admin("GET", "/v1/load_balancers/" + id.text())["load_balancer"]["targets"].Items(), SizeIs(3));
}

TEST(HetznerPlacement, ALocationIsTheClaimsTheAccountsOrTheOneThatTheServersShare) {
  Project p;
  const auto home = [&](const StringMap& account, const StringMap& claim) -> std::string {
    Backend backend = p.backend;
    backend.block = account;
    backend.block["endpoint"] = p.backend.block.at("endpoint");
    const Driver driver(backend);
    const auto step = driver.site().Create(driver.PermitFor(Kind::kFloatingIp, "ip"), {claim, DesiredFloatingIp{}});
    return step ? step->write().body["home_location"].Text() : step.error().message;
  };
  EXPECT_EQ(home({{"location", "nbg1"}}, {{"location", "3"}}), "hel1");
  EXPECT_EQ(home({{"location", "nbg1"}}, {}), "nbg1");
  EXPECT_EQ(home({{"network", "cluster"}}, {}), "fsn1");
  EXPECT_THAT(home({}, {}), HasSubstr("the servers are in ash, fsn1"));
  EXPECT_THAT(home({}, {{"location", "fsn"}}), HasSubstr("Choose one of fsn1, nbg1, hel1, ash."));

  const ResourceId id = p.us.Make("ip", WantAddress());
  EXPECT_THAT(ErrorOf(p.us.TrySettle(id, {{{"location", "hel1"}}, DesiredFloatingIp{}})).message,
              HasSubstr("cannot move"));
  EXPECT_THAT(ErrorOf(p.CreateStep({{{"location", "ash"}}, WantBalancer(p.backend).body})).message,
              HasSubstr("has no subnet"));
}

TEST(HetznerBudget, TenIdleClustersUseLessThanHalfOfIt) {
  Project p(StringMap{{"spare-servers", "130"}});
  for (const Kind kind : kKinds) p.us.Make("one", Want(kind, p.backend));
  p.backend.front->ClearRequests();

  const Instant start = p.backend.clock->Now();
  std::vector<Driver> clusters;
  while (clusters.size() < 10) clusters.emplace_back(p.backend);
  for (; p.backend.clock->Now() < start + 1h; p.backend.clock->SleepFor(p.backend.cloud.default_sync_interval)) {
    for (Driver& cluster : clusters) {
      cluster.Survey();
      for (const Kind kind : kKinds) ASSERT_THAT(cluster.List(kind), SizeIs(1));
    }
  }
  const size_t requests = p.backend.front->Requests().size();
  RecordProperty("requests", static_cast<int>(requests));
  EXPECT_THAT(requests, AllOf(testing::Gt(10U * 30 * kKinds.size()), testing::Lt(3600U / 2)));
}

TEST(HetznerBudget, AnAccountThatNeverRestsLeavesMostOfIt) {
  Project p;
  p.backend.front->ClearRequests();
  const Instant start = p.backend.clock->Now();
  while (p.backend.clock->Now() < start + 30min) p.us.List(Kind::kFloatingIp);
  const http::Response reply =
      Must(p.backend.front->Bypass({.url = Must(http::Url::Parse("http://127.0.0.1:1/v1/locations")),
                                    .headers = {{"Authorization", "Bearer " + p.backend.credentials.content}}}));
  EXPECT_GT(ParseInt(reply.headers.Get("RateLimit-Remaining")), 2600);
}

class HetznerSpecification : public testing::Test {
 protected:
  void SetUp() override {
    if (!spec::Directory()) GTEST_SKIP() << spec::kNoDirectory;
  }

  std::vector<std::string> Faults() const { return exchanges.FaultsAgainst({"hetzner/hcloud.json"}); }

  spec::Exchanges exchanges;
};

TEST_F(HetznerSpecification, DescribesEveryRequestOfOursAndEveryReplyToIt) {
  // The specification is from before servers lost their datacenter.
  Backend backend = MakeBackend({{"server-datacenter", "true"}, {"max-page-size", "2"}, {"page-totals", "false"}});
  backend.add_unmarked();
  std::set<std::string> verbs;
  backend.transports = [&](const http::TransportOptions&) {
    return std::make_shared<http::FunctionTransport>([&](const http::Request& request) {
      const http::Response response = Must(backend.front->Send(request));
      exchanges.Add(request, response);
      if (request.method == "POST" && request.url.Segments().size() > 2) verbs.insert(request.url.Segments().back());
      return response;
    });
  };
  Project p(backend);
  const ResourceId ip = p.us.Make("ip", WantAddress(backend.attachment_points[0]));
  p.us.Create("ip", WantAddress());
  p.us.Make("six", {.body = DesiredFloatingIp{IpFamily::kIPv6}});
  const ResourceId route = p.us.Make("vpn", WantRoute(backend, 0, 0));
  p.us.Settle(route, WantRoute(backend, 0, 1));

  Desired desired = WantBalancer(backend);
  p.Fail("create_load_balancer");
  const ResourceId balancer = p.us.Take(Must(p.CreateStep(desired))).created.value();
  p.us.Settle(balancer, desired);
  Desired changed = desired;
  BalancerOf(changed) = {
      .listeners = {{"a", Protocol::kTcp, 80, 81, true, HealthCheck{"/healthz"}}, {"b", Protocol::kTcp, 22, 22}}};
  p.us.Settle(balancer, changed);
  p.us.Settle(balancer, desired);

  for (const auto& [kind, id] :
       {std::pair{Kind::kFloatingIp, ip}, {Kind::kRoute, route}, {Kind::kLoadBalancer, balancer}}) {
    const Resource resource = p.us.Read(kind, id);
    p.us.Remark(kind, id, p.us.owner().Prove(resource)->MarkRetained(true));
  }
  p.us.DeleteAll();

  EXPECT_THAT(verbs, ElementsAre("add_route", "add_service", "add_target", "assign", "attach_to_network",
                                 "delete_route", "delete_service", "disable_public_interface",
                                 "enable_public_interface", "remove_target", "unassign", "update_service"));
  RecordProperty("exchanges", static_cast<int>(exchanges.size()));
  EXPECT_THAT(Faults(), IsEmpty());
}

TEST_F(HetznerSpecification, TheValidatorFindsFaults) {
  const auto add = [&](const char* method, const std::string& target, std::string body, int status, std::string reply) {
    exchanges.Add(
        {.method = method, .url = Must(http::Url::Parse("http://127.0.0.1:1/v1/" + target)), .body = std::move(body)},
        {.status = status, .body = std::move(reply)});
  };
  add("DELETE", "firewalls/1?force=true", "", 204, "");
  add("GET", "nothing", "", 200, "{}");
  add("POST", "floating_ips/1/actions/assign", R"({"server": "1"})", 201, "{}");
  EXPECT_THAT(Faults(), ElementsAre(HasSubstr("request /force: Unknown parameter"), HasSubstr("no such operation"),
                                    HasSubstr("request /body/server: Expected integer"),
                                    HasSubstr("response /body/action: Missing property")));
}

}  // namespace
}  // namespace claimant::contract
