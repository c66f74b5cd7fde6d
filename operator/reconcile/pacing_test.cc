// The agenda, which says whose turn it is, and the throttle and the sweeper, which say when.
#include "operator/base/fake_clock.h"
#include "operator/base/testing.h"
#include "operator/plan/testing.h"
#include "operator/reconcile/agenda.h"
#include "operator/reconcile/sweeper.h"
#include "operator/reconcile/throttle.h"

namespace claimant::reconcile {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

constexpr Instant kNow{1h};

ClaimName Named(std::string name) { return {Kind::kRoute, "", std::move(name)}; }

std::vector<std::string> Drain(Agenda& agenda, Instant now = kNow) {
  std::vector<std::string> names;
  while (const auto next = agenda.Next(now)) names.push_back(next->name);
  return names;
}

TEST(Agenda, WorkInProgressComesFirstAndRoutineChecksLast) {
  Agenda agenda;
  agenda.WakeLater(Named("routine"));
  for (const char* name : {"second", "first", "second"}) agenda.Wake(Named(name));
  agenda.Continue(Named("begun"));
  EXPECT_EQ(agenda.Due(kNow), kNow);
  EXPECT_THAT(Drain(agenda), ElementsAre("begun", "second", "first", "routine"));
  EXPECT_EQ(agenda.Due(kNow), std::nullopt);
}

TEST(Agenda, ATimerWakesItsClaimOnceAndNotEarly) {
  Agenda agenda;
  agenda.WakeAt(kNow + 5s, Named("timed"));
  EXPECT_EQ(agenda.Due(kNow), kNow + 5s);
  EXPECT_THAT(Drain(agenda, kNow + 4s), IsEmpty());
  EXPECT_THAT(Drain(agenda, kNow + 5s), ElementsAre("timed"));
  EXPECT_THAT(Drain(agenda, kNow + 1h), IsEmpty());
}

TEST(Agenda, ALockPassesToItsWaitersInTurnEvenIfOneNoLongerWantsIt) {
  Agenda agenda;
  EXPECT_TRUE(agenda.TryLock("router", Named("holder")));
  for (const char* name : {"one", "two", "three"}) EXPECT_FALSE(agenda.TryLock("router", Named(name)));
  EXPECT_TRUE(agenda.TryLock("other router", Named("unrelated")));
  EXPECT_EQ(agenda.Due(kNow), std::nullopt);

  agenda.Unlock("router");
  EXPECT_EQ(agenda.Next(kNow), Named("one"));
  EXPECT_EQ(agenda.Next(kNow), Named("two"));
  EXPECT_TRUE(agenda.TryLock("router", Named("two")));
  EXPECT_THAT(Drain(agenda), IsEmpty());
  agenda.Unlock("router");
  EXPECT_THAT(Drain(agenda), ElementsAre("three"));
}

// Keeps jobs for the test to run, and stores nothing.
struct Idle final : Executor, Store {
  std::vector<Job> jobs;

  void Submit(Job job) override { jobs.push_back(std::move(job)); }
  Result<Json> Get(const ObjectRef& /*ref*/) override { return Json(); }
  Result<Json> Create(const ObjectRef& /*ref*/, const Json& /*object*/) override { return Json(); }
  Result<Json> WriteStatus(const ObjectRef& /*ref*/, const Json& /*status*/) override { return Json(); }
  Result<Json> Patch(const ObjectRef& /*ref*/, const Json& /*patch*/) override { return Json(); }
  Result<Json> PatchStatus(const ObjectRef& /*ref*/, const Json& /*patch*/) override { return Json(); }
  Status Delete(const ObjectRef& /*ref*/) override { return {}; }
  void Record(Event /*event*/) override {}
};

class Throttling : public testing::Test {
 protected:
  Throttling() { throttle->SetRate(2); }

  // Each through a transport of its own, as two claims' requests may go.
  Result<http::Response> Send(const char* method) { return Must(context.transports({}))->Send({.method = method}); }

  FakeClock clock;
  const Instant start = clock.Now();
  Instant lease_ends = Instant::max();
  std::vector<Duration> sent;
  Idle idle;
  Observer observer;
  const Services services{{}, clock, idle, idle, observer, [this](const http::TransportOptions& /*options*/) {
                            return std::make_shared<http::FunctionTransport>([this](const http::Request& /*request*/) {
                              sent.push_back(clock.Now() - start);
                              return http::Response();
                            });
                          }};
  const std::shared_ptr<Throttle> throttle =
      std::make_shared<Throttle>("default", services, [this] { return clock.Now() < lease_ends; });
  const cloud::Context context = throttle->MakeContext();
};

TEST_F(Throttling, ABurstIsOneSecondsWorthAndTheRestKeepToTheRate) {
  for (int i = 0; i < 4; ++i) Must(Send("GET"));
  EXPECT_THAT(sent, ElementsAre(0ms, 0ms, 500ms, 1000ms));
}

TEST_F(Throttling, AfterA429NothingIsSentBeforeTheStatedTime) {
  context.hold_off(30s);
  context.hold_off(1s);
  const Result<http::Response> refused = Send("GET");
  ASSERT_FALSE(refused);
  EXPECT_EQ(refused.error().kind, ErrorKind::kThrottled);
  EXPECT_EQ(refused.error().retry_after, 30s);

  clock.Advance(25s);
  Must(Send("POST"));
  EXPECT_THAT(sent, ElementsAre(30s));
}

TEST_F(Throttling, NoWriteStartsOnceTheLeaseIsInDoubtEvenIfItWasHeldBeforeTheWait) {
  lease_ends = start + 3s;
  Must(Send("POST"));
  context.hold_off(5s);
  const Result<http::Response> refused = Send("DELETE");
  ASSERT_FALSE(refused);
  EXPECT_EQ(refused.error().kind, ErrorKind::kUnavailable);
  Must(Send("GET"));
  EXPECT_THAT(sent, ElementsAre(0s, 5s));
}

struct EmptyCloud final : cloud::Provider {
  Result<std::shared_ptr<const cloud::Site>> Survey() override { return std::make_shared<plan::ToySite>(); }
  Result<std::vector<Resource>> List(Kind /*kind*/, const Owner& /*owner*/) override { return std::vector<Resource>(); }
  Result<std::optional<Resource>> Read(Kind /*kind*/, const ResourceId& /*id*/) override { return std::nullopt; }
  Result<std::vector<cloud::Quota>> Quotas() override { return std::vector<cloud::Quota>(); }
  cloud::Outcome Apply(const cloud::Step& /*step*/) override { return {}; }
  cloud::Outcome Poll(const cloud::Step& /*step*/, const std::string& /*operation*/) override { return {}; }
};

class Sweeping : public plan::Story {
 protected:
  // How many surveys and listings the sweeper makes now.
  size_t JobsUnder(size_t backlog) {
    sweeper.Run(cluster, us.cluster(), backlog);
    for (const Executor::Job& job : idle.jobs) job()();
    return std::exchange(idle.jobs, {}).size();
  }

  FakeClock clock;
  Idle idle;
  Observer observer;
  const Services services{{},
                          clock,
                          idle,
                          idle,
                          observer,
                          nullptr,
                          [](const auto&, const auto&) { return std::make_shared<EmptyCloud>(); }};
  Sweeper sweeper{name, services, [] { return true; }, [](std::optional<Kind>) {}, nullptr};
};

TEST_F(Sweeping, ARequestedListingWaitsOnlyUnderALongBacklogAndNotForLong) {
  ASSERT_EQ(JobsUnder(1000), 1);
  ASSERT_EQ(JobsUnder(1000), kKinds.size());
  sweeper.RequestListing(Kind::kRoute);
  EXPECT_EQ(JobsUnder(100), 1);

  sweeper.RequestListing(Kind::kRoute);
  clock.Advance(9s);
  EXPECT_EQ(JobsUnder(1000), 0);
  clock.Advance(1s);
  EXPECT_EQ(JobsUnder(1000), 1);
  sweeper.RequestSurvey();
  EXPECT_EQ(JobsUnder(1000), 1);
}

}  // namespace
}  // namespace claimant::reconcile
