// A fixture for histories of Services and Nodes that a test writes: one cluster, and no fault but what the test brings
// about.
#pragma once

#include <gmock/gmock.h>

#include <iostream>
#include <sstream>

#include "e2e/simulation/run.h"

namespace claimant::simulation {

class WrittenCluster : public testing::Test {
 protected:
  void TearDown() override {
    if (HasFailure()) std::cout << trace.str();
  }

  // Every machine but the last is a Node. OpenStack has amphoras, and every cloud takes a while for a change.
  void Start(std::string_view provider, const std::function<void(Cluster&)>& choose = [](Cluster&) {}) {
    StartWhere(
        provider, [](const Project::Traits& cloud) { return cloud.trusted_checks && cloud.operation_time >= 1s; },
        choose);
  }

  // Takes the first seed whose cloud fits.
  void StartWhere(
      std::string_view provider, const std::function<bool(const Project::Traits&)>& fits,
      const std::function<void(Cluster&)>& choose = [](Cluster&) {}) {
    for (uint64_t seed = 1; !run || !fits(project().traits()); ++seed) run.emplace(provider, seed, totals, &trace);
    run->env().EndFaults();
    history.emplace(*run, choose);
    for (const size_t number : {0, 1}) history->nodes().Join(project().machines()[number]);
  }

  // Creates a Service with one port, and returns once all has settled.
  void Make(const Key& service, const std::function<void(Json&)>& edit = [](Json&) {}) {
    Json object = services().Plain(service.name);
    edit(object);
    services().Create(object);
    run->Settle();
  }

  // The stock controller has served `web`, and still runs.
  void StartUnderStock(std::string_view provider) {
    Start(provider, [](Cluster& each) { each.replaces_stock = true; });
    history->migration().StartStock();
    history->migration().ServeByStock(services(), services().Plain(web.name));
    history->migration().WatchTraffic();
  }

  // Empty if every promise has held.
  std::string Settle() {
    run->Settle();
    return run->env().violation() ? run->env().violation()->ToString() : "";
  }

  // "Conflict: The ..."
  std::string ConditionText(const Key& service) {
    const Json& condition = View(service).Condition();
    return condition["reason"].Text() + ": " + condition["message"].Text();
  }

  void DeleteClaimByMistake(const std::string& stem) {
    history->slips().DeleteByMistake({"LoadBalancerClaim", "shop", stem + ".svc.claimant"});
  }

  static void Annotate(Json& service, std::string_view key, std::string_view value) {
    service.At("metadata").At("annotations").Set(key, value);
  }

  Service View(const Key& service) { return {cluster().api.Find(service), project()}; }
  Project& project() { return run->project(); }
  Cluster& cluster() { return history->cluster(); }
  ServiceWorkload& services() { return history->services(); }

  const Key web{"Service", "shop", "web"};
  const Key mail{"Service", "shop", "mail"};
  Totals totals;
  std::ostringstream trace;
  std::optional<simulation::Run> run;
  std::optional<ClusterHistory> history;
};

}  // namespace claimant::simulation
