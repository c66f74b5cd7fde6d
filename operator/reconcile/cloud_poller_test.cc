#include "operator/reconcile/cloud_poller.h"

#include "operator/base/fake_clock.h"
#include "operator/base/testing.h"
#include "operator/controllers/testing.h"
#include "operator/runtime/testing.h"
#include "testing/apiserver/api_server.h"

namespace claimant::reconcile {
namespace {

class Resyncing : public lifecycle::PlanningTest {
 protected:
  // How many discoveries and listings the poller makes now.
  size_t JobsUnder(size_t backlog) {
    poller.Run(cluster, us.cluster(), backlog);
    return executor.RunJobs();
  }

  FakeClock clock;
  runtime::ManualExecutor executor;
  apiserver::ApiServer server{clock};
  Observer observer;
  const Dependencies deps{{}, clock, executor, server, observer, nullptr, [](const auto&, const auto&) {
                            return std::make_shared<lifecycle::EmptyCloud>();
                          }};
  CloudPoller poller{name, deps, [] { return true; }, [](std::optional<Kind>) {}};
};

TEST_F(Resyncing, ARequestedListingWaitsOnlyUnderALongBacklogAndNotForLong) {
  ASSERT_EQ(JobsUnder(1000), 1);
  ASSERT_EQ(JobsUnder(1000), kKinds.size());
  poller.RequestListing(Kind::kRoute, Priority::kRoutine);
  EXPECT_EQ(JobsUnder(100), 1);

  poller.RequestListing(Kind::kRoute, Priority::kRoutine);
  clock.Advance(9s);
  EXPECT_EQ(JobsUnder(1000), 0);
  clock.Advance(1s);
  EXPECT_EQ(JobsUnder(1000), 1);
  poller.RequestDiscovery(Priority::kRoutine);
  EXPECT_EQ(JobsUnder(1000), 1);
}

TEST_F(Resyncing, TheListingsOfALargeAccountTakeTurnsUnlessTheyAreUrgent) {
  for (int i = 0; i <= 1000; ++i) GivenClaim(Kind::kFloatingIp, fmt::format("ip-{}", i));
  ASSERT_EQ(JobsUnder(0), 1);
  ASSERT_EQ(JobsUnder(0), kKinds.size());
  clock.Advance(TheInput().account().sync_interval);
  for (size_t turn = 0; turn < kKinds.size(); ++turn) EXPECT_EQ(JobsUnder(0), 1);
  EXPECT_EQ(JobsUnder(0), 0);

  poller.RequestListing(Kind::kFloatingIp, Priority::kRoutine);
  poller.RequestListing(Kind::kRoute, Priority::kRoute);
  EXPECT_EQ(JobsUnder(0), 2);
}

TEST_F(Resyncing, WhatUrgentWorkWaitsForHeedsNeitherTheBacklogNorTheBudget) {
  ASSERT_EQ(JobsUnder(0), 1);
  poller.throttle().DeferRoutine(30s);
  ASSERT_EQ(JobsUnder(0), kKinds.size()) << "nothing can be done without the first listings";
  poller.RequestDiscovery(Priority::kRoutine);
  poller.RequestListing(Kind::kLoadBalancer, Priority::kRoutine);
  EXPECT_EQ(JobsUnder(0), 0);

  poller.RequestDiscovery(Priority::kFailover);
  poller.RequestListing(Kind::kRoute, Priority::kRoute);
  EXPECT_EQ(JobsUnder(1000), 2);
  clock.Advance(30s);
  EXPECT_EQ(JobsUnder(0), 1);
}

}  // namespace
}  // namespace claimant::reconcile
