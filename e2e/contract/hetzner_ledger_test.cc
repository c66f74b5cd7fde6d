// The ledgers that record routes on Hetzner Cloud, and the move into them of records that have a firewall each.
#include "e2e/contract/hetzner_bed.h"
#include "operator/providers/hetzner/labels.h"
#include "testing/sandbox/hetzner/route_records.h"

namespace claimant::contract {
namespace {

using sandbox::HetznerRouteRecord;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

// These four share a ledger.
constexpr std::array kNeighbours{"10.244.0.0/24", "10.244.3.0/24", "10.244.6.0/24", "10.244.9.0/24"};

Json FirewallsOf(const Backend& backend) {
  return Administer(backend, "GET", "/v1/firewalls?per_page=50")["firewalls"];
}

// A route and its record, as releases without ledgers stored them.
ResourceId AddOldRoute(const Project& p, const std::string& destination, const Mark& mark) {
  const int64_t network = ParseInt(IdNamed(p.backend, "networks", "cluster")).value();
  const StringMap labels =
      hetzner::RecordLabels(mark, network, Must(Cidr::Parse(destination)), Addresses({"10.0.1.50"}));
  const Json body = Json::Object({{"name", "claimant-route-" + Split(destination, '/').front()}, {"labels", labels}});
  const Json reply = p.Admin("POST", "/v1/firewalls", body.Dump());
  p.AddRoute(destination);
  return Must(ResourceId::Parse(reply["firewall"]["id"].Dump()));
}

ResourceId AddOldRoute(const Project& p, const std::string& destination) {
  return AddOldRoute(p, destination,
                     p.us.owner().PermitFor({Kind::kRoute, "", Split(destination, '/').front()}, true).mark());
}

TEST(HetznerLedgers, ARecordIsStoredLikeThis) {
  Project p;
  const ResourceId id = p.us.Make("vpn", RouteTo("10.80.0.0/16"));
  const std::string network = IdNamed(p.backend, "networks", "cluster");
  const Json firewalls = FirewallsOf(p.backend);
  ASSERT_THAT(firewalls.Items(), SizeIs(1));
  EXPECT_THAT(id.text(), testing::MatchesRegex("10.80.0.0-16-[a-z2-7]{8}"));
  EXPECT_EQ(firewalls[0]["name"], "claimant-routes-" + network + "-0-b");
  EXPECT_EQ(firewalls[0]["labels"], Json(StringMap{{"claimant.dev/route-network", network},
                                                   {"claimant.dev/route-ledger", network + "-0"},
                                                   {"claimant.dev/ledger-base", "committed"}}));
  Json rule = Yaml("{direction: in, protocol: tcp, port: '9', source_ips: [10.80.0.0/16], destination_ips: []}");
  rule.Set("description", id.text() + " 10.0.1.50 " + p.us.PermitFor(Kind::kRoute, "vpn").mark().ToText());
  EXPECT_EQ(firewalls[0]["rules"], Json::Array({rule}));
  EXPECT_THAT(firewalls[0]["applied_to"].Items(), IsEmpty());
}

TEST(HetznerLedgers, AFullNetworkTakesThreeFirewallsAndOneSpareAndLeavesNone) {
  Project p({{"max-firewalls", "4"}, {"requests-per-hour", "100000"}});
  Driver stranger = p.us.As(Tenant::kStranger);
  for (int i = 0; i < 100; ++i)
    (i % 2 == 0 ? p.us : stranger).Create(fmt::format("node-{}", i), WantRoute(p.backend, i));
  EXPECT_THAT(p.us.List(Kind::kRoute), SizeIs(100));
  EXPECT_THAT(FirewallsOf(p.backend).Items(), SizeIs(3));
  p.us.DeleteAll();
  EXPECT_THAT(FirewallsOf(p.backend).Items(), IsEmpty());
}

TEST(HetznerLedgers, TheLastRecordIsNotGoneUntilItsFirewallIs) {
  Project p;
  const ResourceId id = p.us.Make("vpn", RouteTo("10.80.0.0/16"));
  p.backend.injector->Inject({.method = "DELETE"});
  EXPECT_THROW(p.us.Delete(Kind::kRoute, id), std::exception);
  EXPECT_THAT(p.us.Listed(Kind::kRoute, id).as<Route>().recorded, IsEmpty());
  EXPECT_THAT(p.us.Delete(Kind::kRoute, id), SizeIs(1));
  EXPECT_THAT(FirewallsOf(p.backend).Items(), IsEmpty());
}

TEST(HetznerLedgers, AWriteThatAnotherHasBuiltOnAndCommittedIsNotReportedAsRefused) {
  Project p;
  Backend slow = p.backend;
  slow.transports = [&](const http::TransportOptions&) {
    return std::make_shared<http::FunctionTransport>([&](const http::Request& request) {
      Result<http::Response> response = p.backend.injector->Send(request);
      if (request.method == "POST") {
        p.backend.injector->Inject({.method = "DELETE"});
        p.us.As(Tenant::kStranger).Create("quick", RouteTo(kNeighbours[1]));
      }
      return response;
    });
  };
  EXPECT_FALSE(Driver(slow).Take(Must(p.CreateOperation(RouteTo(kNeighbours[0])))).error);
  EXPECT_THAT(p.us.List(Kind::kRoute), SizeIs(2));
}

TEST(HetznerLedgers, TheLongestMarkFitsWithoutTheNameOfItsClaim) {
  Project p;
  const ResourceId id = p.us.Make(std::string(63, 'x'), RouteTo("10.244.244.128/25"));
  Mark mark = *p.us.Read(Kind::kRoute, id).mark;
  mark.attributes.Set("later", std::string(63, 'y'));
  const Resource before = p.us.Read(Kind::kRoute, id);
  const cloud::Next next = Must(p.us.topology().UpdateMark(*p.us.owner().Prove(before), mark));
  ASSERT_FALSE(p.us.Take(std::get<cloud::Operation>(next)).error);
  mark.attributes.Set("claim", std::nullopt);
  EXPECT_TRUE(p.us.Read(Kind::kRoute, id).mark == mark);
}

TEST(HetznerLedgers, ARuleThatIsNoRecordFailsTheListingAndIsNotWrittenOver) {
  Project p;
  const std::string network = IdNamed(p.backend, "networks", "cluster");
  p.Admin("POST", "/v1/firewalls",
          fmt::format(R"(
    name: claimant-routes-{0}-0-a
    labels: {{claimant.dev/route-network: "{0}", claimant.dev/route-ledger: {0}-0, claimant.dev/ledger-base: committed}}
    rules: [{{direction: in, protocol: icmp, source_ips: [0.0.0.0/0]}}])",
                      network));
  const Json before = FirewallsOf(p.backend);
  EXPECT_THAT(ErrorOf(p.us.provider().List(Kind::kRoute, p.us.owner())).message,
              HasSubstr("rules[0]: is not the record"));
  EXPECT_TRUE(p.us.Take(Must(p.CreateOperation(RouteTo("10.80.0.0/16")))).error);
  EXPECT_EQ(FirewallsOf(p.backend), before);
}

TEST(HetznerLedgers, OldRecordsWorkInPlaceUntilTheProjectHasAFirewallToSpare) {
  Project p(StringMap{{"max-firewalls", "3"}});
  const std::vector ids{AddOldRoute(p, kNeighbours[0]), AddOldRoute(p, kNeighbours[1]), AddOldRoute(p, kNeighbours[2])};
  const Desired changed = RouteTo(kNeighbours[0], "10.0.1.11");
  EXPECT_EQ(ErrorOf(p.us.TrySettle(ids[0], changed)).kind, ErrorKind::kQuota);
  EXPECT_THAT(p.us.ImpairmentOf(ids[0], changed),
              IsImpaired(cloud::Impairment::Kind::kDegraded, {"no firewall to spare"}));
  EXPECT_EQ(p.us.Read(Kind::kRoute, ids[0]).as<Route>().installed, Addresses({"10.0.1.11"}));

  p.us.Delete(Kind::kRoute, ids[2]);
  p.backend.clock->SleepFor(5min);
  EXPECT_THAT(p.us.Settle(ids[0], changed), ElementsAre(HasSubstr("into a ledger")));
  EXPECT_THAT(p.us.Settle(ids[1], RouteTo(kNeighbours[1])), ElementsAre(HasSubstr("into a ledger")));
  EXPECT_THAT(FirewallsOf(p.backend).Items(), SizeIs(1));
}

TEST(HetznerLedgers, AnotherClustersOldRecordIsTakenOverAndThenMoves) {
  Project p;
  const ResourceId id =
      AddOldRoute(p, kNeighbours[0], p.us.As(Tenant::kNamesake).PermitFor(Kind::kRoute, "vpn").mark());
  EXPECT_EQ(Must(p.us.Acquire(Kind::kRoute, id, "vpn")), id);
  EXPECT_THAT(p.us.Settle(id, RouteTo(kNeighbours[0])), ElementsAre(HasSubstr("into a ledger")));
  EXPECT_EQ(p.us.owner().OwnershipOf(p.us.Listed(Kind::kRoute, id)), Ownership::kOurs);
  p.us.Delete(Kind::kRoute, id);
  EXPECT_THAT(FirewallsOf(p.backend).Items(), IsEmpty());
}

enum class Mishap { kLostRequest, kLostReply, kCrash, kLandsSoon, kLandsLast, kOvertaken, kOldReply };
constexpr std::array kMishapNames{"LostRequest", "LostReply", "Crash",   "LandsSoon",
                                  "LandsLast",   "Overtaken", "OldReply"};

// Two old records move while the nth request meets with a mishap. Then another cluster adds a route to their ledger,
// one of them changes its next hop, and the other is deleted. No route may lack its record after any request.
class Migration {
 public:
  Migration(Mishap mishap, int nth) : mishap_(mishap), countdown_(nth) {}

  // False if moving took fewer requests than that.
  bool Run() {
    const ResourceId first = AddOldRoute(p_, kNeighbours[0]);
    const ResourceId second = AddOldRoute(p_, kNeighbours[1]);
    const std::vector<HetznerRouteRecord> before = Records();
    Backend faulty = p_.backend;
    faulty.transports = [this](const http::TransportOptions&) {
      return std::make_shared<http::FunctionTransport>(std::bind_front(&Migration::Send, this));
    };
    Driver us(faulty);
    armed_ = true;
    std::ignore = us.TrySettle(first, RouteTo(kNeighbours[0]));
    if (mishap_ == Mishap::kLandsSoon) Land();
    std::ignore = us.TrySettle(second, RouteTo(kNeighbours[1]));
    armed_ = false;
    EXPECT_THAT(Records(), testing::IsSupersetOf(before));

    us = Driver(faulty);
    if (mishap_ == Mishap::kLandsSoon) Land();
    us.As(Tenant::kStranger).Make("theirs", RouteTo(kNeighbours[2]));
    us.Settle(first, RouteTo(kNeighbours[0], "10.0.1.11"));
    us.Delete(Kind::kRoute, second);
    const std::vector<HetznerRouteRecord> after = Records();
    Land();
    EXPECT_EQ(Records(), after);
    EXPECT_THAT(after, SizeIs(mishap_ == Mishap::kOvertaken && countdown_ < 0 ? 3 : 2));
    EXPECT_THAT(us.Settle(first, RouteTo(kNeighbours[0], "10.0.1.11")), IsEmpty());
    us.DeleteAll();
    EXPECT_THAT(FirewallsOf(p_.backend).Items(), IsEmpty());
    return countdown_ < 0;
  }

 private:
  std::vector<HetznerRouteRecord> Records() const {
    const Json firewalls = FirewallsOf(p_.backend);
    return sandbox::RouteRecordsIn(firewalls.Items());
  }

  Result<http::Response> Deliver(const http::Request& request) const {
    Result<http::Response> response = p_.backend.injector->Send(request);
    if (request.method == "GET") return response;
    const std::vector<HetznerRouteRecord> records = Records();
    const Json routes = p_.Routes();
    for (const Json& route : routes.Items()) {
      const auto record = std::ranges::find(records, route["destination"].Text(), &HetznerRouteRecord::destination);
      EXPECT_TRUE(record != records.end() && record->hops.find(route["gateway"].Text()) != std::string::npos)
          << route.Dump() << " has no record after " << request.method << " " << request.url.path;
    }
    return response;
  }

  void Land() {
    if (const auto request = std::exchange(late_, std::nullopt)) Must(Deliver(*request));
  }

  Result<http::Response> Send(const http::Request& request) {
    const Error dropped{ErrorKind::kUnknownOutcome, "the connection closed"};
    if (!armed_) return Deliver(request);
    const bool due = countdown_-- == 0;
    if (mishap_ == Mishap::kCrash && countdown_ < 0) return dropped;
    if (due && mishap_ == Mishap::kOvertaken) p_.us.As(Tenant::kNamesake).Make("quick", RouteTo(kNeighbours[3]));
    if (due && (mishap_ == Mishap::kLandsSoon || mishap_ == Mishap::kLandsLast)) late_ = request;
    if (due && (late_ || mishap_ == Mishap::kLostRequest)) return dropped;
    Result<http::Response> response = Deliver(request);
    if (due && mishap_ == Mishap::kLostReply) return dropped;
    if (request.url.Parameter("label_selector").empty()) return response;
    // A look-up of the ledger can be answered as it was the first time.
    const http::Response& oldest = oldest_lookup_ ? *oldest_lookup_ : oldest_lookup_.emplace(Must(response));
    return due && mishap_ == Mishap::kOldReply ? oldest : response;
  }

  Project p_{StringMap{{"requests-per-hour", "100000"}}};
  const Mishap mishap_;
  int countdown_;
  bool armed_ = false;
  std::optional<http::Request> late_;
  std::optional<http::Response> oldest_lookup_;
};

class HetznerMigration : public testing::TestWithParam<size_t> {};
INSTANTIATE_TEST_SUITE_P(, HetznerMigration, testing::Range<size_t>(0, kMishapNames.size()),
                         [](const auto& each) { return kMishapNames.at(each.param); });

TEST_P(HetznerMigration, NoRouteIsEverWithoutItsRecordWhicheverRequestGoesWrong) {
  int nth = 0;
  for (; !HasFailure(); ++nth) {
    SCOPED_TRACE(fmt::format("request {}", nth));
    if (!Migration(static_cast<Mishap>(GetParam()), nth).Run()) break;
  }
  EXPECT_GT(nth, 20);
}

}  // namespace
}  // namespace claimant::contract
