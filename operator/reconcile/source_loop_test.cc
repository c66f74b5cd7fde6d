#include "operator/reconcile/source_loop.h"

#include "operator/controllers/sources/testing.h"
#include "operator/runtime/testing.h"
#include "testing/apiserver/intercepted_store.h"

namespace claimant::reconcile {
namespace {

using sources::Source;
using testing::Contains;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::SizeIs;

// Records the loop's writes, and fails its requests on demand.
class RecordingStore : public apiserver::InterceptedStore {
 public:
  using InterceptedStore::InterceptedStore;

  void Record(Event event) override { events.push_back(event.about.name + " " + event.reason); }

  bool reads_fail = false;
  bool creates_fail = false;
  std::vector<std::string> writes;
  std::vector<std::string> events;

 private:
  Result<Json> Intercept(std::string_view verb, const ObjectRef& ref, const Request& request) override {
    if (verb == "get") return reads_fail ? Unavailable("the API server is away.") : request();
    writes.push_back(fmt::format("{} {}", verb, ref.name));
    return verb == "create" && creates_fail ? Invalid("exceeded quota.") : request();
  }
};

// Jobs end only when the test lets the loop run.
class Sources : public sources::SourcesTest {
 protected:
  void RunFor(Duration length) {
    store.writes.clear();
    const Instant end = clock.Now() + length;
    while (true) {
      const std::optional<Instant> next = loop.Run();
      if (executor.RunJobs() > 0) continue;
      if (!next || *next > end) return;
      clock.SleepFor(std::max(Duration(), *next - clock.Now()));
    }
  }

  bool leads = true;
  Observer observer;
  runtime::ManualExecutor executor;
  RecordingStore store{server};
  const Dependencies deps{Clouds(), clock, executor, store, observer};
  runtime::Writer writer{store, clock, [this] { return leads; }, [](const Json& /*stored*/) {}};
  SourceLoop loop{view, deps, writer};
};

TEST_F(Sources, AStaleCacheOrAFailedReadDeletesNoClaim) {
  GivenAccount("openstack: {}, nodeRoutes: {enabled: true}");
  const Source web = GivenService();
  const Source node = GivenNode("a", "10.244.1.0/24");
  loop.EnqueueAll();
  RunFor(1min);

  Deliver(web, Json());
  Deliver(node, Json());
  loop.EnqueueAll();
  RunFor(1min);
  EXPECT_THAT(store.writes, IsEmpty());

  Remove(web);
  Remove(node);
  store.reads_fail = true;
  RunFor(5min);
  EXPECT_THAT(store.writes, IsEmpty());

  store.reads_fail = false;
  RunFor(1min);
  // The route's claim has its finalizer, so it is also told to release the route.
  const std::string route = "pods-10.244.1.0-24.default.node.claimant";
  EXPECT_THAT(store.writes,
              testing::UnorderedElementsAre("delete web.svc.claimant", "delete " + route, "patch " + route));
}

TEST_F(Sources, AStaleCacheGetsNoSecondBalancerForAServiceThatAStockControllerHasServed) {
  GivenAccount("openstack: {}, services: {withoutClass: true}");
  store.creates_fail = true;
  const Source web = GivenService("spec: {loadBalancerClass: null}");
  loop.Enqueue(web);
  RunFor(1min);
  ASSERT_THAT(store.writes, Contains("create web.svc.claimant"));

  const Json unserved = Stored(web);
  Patch(web, "status: {loadBalancer: {ingress: [{ip: 203.0.113.7}]}}");
  Deliver(web, unserved);
  store.creates_fail = false;
  RunFor(5min);
  EXPECT_THAT(store.writes, IsEmpty());
}

TEST_F(Sources, ACacheThatIsSetBackChangesNoPublishedAddress) {
  const Source web = GivenService();
  const Source claim = sources::NameOfClaim(balancer);
  const auto published = [&] {
    loop.Enqueue(web);
    RunFor(1min);
    return Stored(web)["status"]["loadBalancer"]["ingress"][0]["ip"].Text();
  };
  ASSERT_EQ(published(), "");
  Becomes(balancer, api::Reason::kReady, {"203.0.113.7"});
  ASSERT_EQ(published(), "203.0.113.7");
  const Json earlier = Stored(claim);
  Becomes(balancer, api::Reason::kReady, {"203.0.113.8"});
  ASSERT_EQ(published(), "203.0.113.8");
  Deliver(claim, earlier);
  EXPECT_EQ(published(), "203.0.113.8");
}

TEST_F(Sources, AServiceIsNotLetGoWhileAClaimThatTheCacheMissesExists) {
  const Source web = GivenService();
  loop.Enqueue(web);
  RunFor(1min);
  Delete(web);
  Deliver(sources::NameOfClaim(balancer), Json());
  loop.Enqueue(web);
  RunFor(1min);
  EXPECT_THAT(store.writes, IsEmpty());
}

TEST_F(Sources, WhatIsSettledCausesNoWriteNoEventAndNoTimer) {
  loop.Enqueue(GivenService("metadata: {annotations: {loadbalancer.openstack.org/klass: x}}"));
  RunFor(1min);
  loop.EnqueueAll();
  RunFor(1min);
  EXPECT_THAT(store.writes, IsEmpty());
  EXPECT_THAT(store.events, ElementsAre("web UnsupportedAnnotation"));
  EXPECT_EQ(loop.Run(), std::nullopt);
}

TEST_F(Sources, OnlyTheAwaitedTopicWakesAService) {
  GivenAccount("openstack: {}, allow: {claims: {matchLabels: {cloud: 'yes'}}}");
  loop.Enqueue(GivenService());
  RunFor(1min);
  cluster.SetNamespace("shop", StringMap{{"cloud", "yes"}});
  loop.Announce(sources::TopicOfNamespace("other"));
  RunFor(1min);
  EXPECT_THAT(store.writes, IsEmpty());
  loop.Announce(sources::TopicOfNamespace("shop"));
  RunFor(1min);
  EXPECT_THAT(store.writes, Contains("create web.svc.claimant"));
}

TEST_F(Sources, ARefusedWriteIsToldAndRetriedSlowly) {
  store.creates_fail = true;
  loop.Enqueue(GivenService());
  RunFor(2min);
  RunFor(5min);
  EXPECT_THAT(store.writes, SizeIs(testing::AllOf(testing::Ge(9), testing::Le(11))));
  EXPECT_THAT(store.events, Contains("web WriteFailed"));
}

TEST_F(Sources, ANodeGoesBeforeABacklogOfServices) {
  GivenAccount("openstack: {}, nodeRoutes: {enabled: true}");
  for (int i = 0; i < 30; ++i) loop.Enqueue(GivenService("{}", fmt::format("web-{}", i)));
  clock.SleepFor(1s);
  loop.Enqueue(GivenNode("a", "10.244.1.0/24"));
  RunFor(1min);
  EXPECT_EQ(store.writes.at(0), "create pods-10.244.1.0-24.default.node.claimant");
}

TEST_F(Sources, AReplicaWhoseLeaseIsInDoubtWritesNothing) {
  leads = false;
  loop.Enqueue(GivenService());
  RunFor(1min);
  EXPECT_THAT(store.writes, IsEmpty());
}

}  // namespace
}  // namespace claimant::reconcile
