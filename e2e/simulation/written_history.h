// A fixture for histories of claims that a test writes.
#pragma once

#include <gmock/gmock.h>

#include <iostream>
#include <numeric>
#include <sstream>

#include "e2e/simulation/run.h"
#include "operator/base/testing.h"

namespace claimant::simulation {

using Type = CloudResource::Type;

inline const Key kWeb{"LoadBalancerClaim", "shop", "web"};
inline const Key kSharedAddress{"FloatingIPClaim", "shop", "front"};
inline const Key kEast{"RouteClaim", "", "east"};
inline constexpr std::string_view kEastSpec = "{destination: 10.80.0.0/16, nextHop: {address: 192.0.2.11}}";

inline std::string BalancerSpec(std::string_view more) {
  return fmt::format("{{listeners: [{{port: 80, targetPort: 30080}}], members: {{nodeSelector: {{}}}}, {}}}", more);
}

// Two clusters with room for ten of everything, and no fault but what the test brings about.
class WrittenHistory : public testing::Test {
 protected:
  explicit WrittenHistory(std::string_view provider) : run(provider, 1, totals, &trace) { run.env().EndFaults(); }

  void TearDown() override {
    if (HasFailure()) std::cout << trace.str();
  }

  static void LimitRoutes(Cluster& cluster, int limit) {
    cluster.limits[static_cast<size_t>(Type::kRoute)] = limit;
    Must(cluster.api.Update(kDefaultAccount,
                            [&](Json& account) { account.At("spec").At("limits").Set("routes", limit); }));
  }

  // Empty if every promise has held.
  std::string Verdict() { return run.env().violation() ? run.env().violation()->ToString() : ""; }

  void Settle() {
    run.Settle();
    EXPECT_EQ(Verdict(), "");
  }

  void Make(Cluster& cluster, const Key& claim, std::string_view spec) {
    Add(cluster, claim, spec);
    Settle();
  }

  // "Conflict: The ..."
  static std::string ReadinessOf(const Cluster& cluster, const Key& claim) {
    const Json& condition = ReadyCondition(cluster.api.objects().at(claim));
    return condition["reason"].Text() + ": " + condition["message"].Text();
  }

  CloudResource HeldBy(const Cluster& cluster, const Key& claim) {
    return run.checker().HeldBy(cluster, claim).at(0)->resource;
  }

  void ExpectNoWritesFor(Duration duration) {
    const int64_t before = totals.cloud_writes;
    run.env().scheduler.RunUntil(run.env().Now() + duration);
    EXPECT_EQ(totals.cloud_writes, before);
  }

  void Wait(Duration duration) { run.env().scheduler.RunUntil(run.env().Now() + duration); }

  // Stops soon after whatever makes the condition true.
  void WaitUntil(const std::function<bool()>& condition) {
    for (const Instant end = run.env().Now() + 10min; !condition(); Wait(10ms)) {
      if (run.env().Now() > end) throw std::runtime_error("The history has taken another course.");
    }
  }

  static constexpr Duration kOverdue = 10min;

  // Returns once the claim has given up its first create, which is still on its way.
  void AbandonACreate(const Key& claim, std::string_view spec) {
    run.network().DelayNextCreate(kOverdue);
    Add(blue, claim, spec);
    WaitUntil([&] { return blue.api.Find(kDefaultAccount)["status"].Has("abandonedCreates"); });
  }

  int64_t Excuses() const { return std::accumulate(totals.corners.begin(), totals.corners.end(), int64_t{0}); }

  // It leaves out what is the administrator's.
  std::vector<CloudResource> All(Type type) {
    std::vector<CloudResource> resources = run.project().Snapshot();
    std::erase_if(resources, [&](const CloudResource& each) { return each.type != type || each.identity.empty(); });
    return resources;
  }

  static void Add(Cluster& cluster, const Key& claim, std::string_view spec) {
    Must(cluster.api.Add(claim, Json::Object({{"spec", Yaml(spec)}})));
  }

  // A write that `writer` planned just now. Null is the administrator.
  void Write(const Cluster* writer, const std::function<void()>& write) {
    run.checker().CheckWrite({writer, run.env().Now(), run.env().Now()}, write);
  }

  Totals totals;
  std::ostringstream trace;
  simulation::Run run;
  Cluster& blue = run.AddCluster();
  Cluster& green = run.AddCluster();
};

}  // namespace claimant::simulation
