#include "e2e/simulation/cluster_history.h"

#include "e2e/simulation/machines.h"
#include "e2e/simulation/run.h"

namespace claimant::simulation {

namespace {

// Every cloud has this many machines that are alike.
constexpr size_t kClusterSize = 3;

void ChooseSettingsFor(Subject subject, Random& random, Cluster& cluster) {
  const bool nodes = subject == Subject::kNodes;
  cluster.replaces_stock = subject == Subject::kStock;
  cluster.initializes_nodes = nodes && !random.OneIn(4);
  cluster.deletes_gone_nodes = nodes && !random.OneIn(4);
  cluster.node_routes = (nodes || cluster.replaces_stock) && random.OneIn(2);
  cluster.has_ipv6 = (nodes || subject == Subject::kServices) && random.OneIn(4);
  if (subject == Subject::kServices && random.OneIn(8)) cluster.limits = {1, 10, 2};
}

Cluster& AddClusterOfMachines(Run& run, const std::function<void(Cluster&)>& choose) {
  run.project().machines().resize(kClusterSize);
  return run.AddCluster([&](Cluster& cluster) {
    cluster.nodes_are_machines = true;
    choose(cluster);
    if (cluster.has_ipv6) run.workload().AsAdministrator([&] { AddIpv6(run.project()); });
  });
}

}  // namespace

ClusterHistory::ClusterHistory(Run& run, Subject subject)
    : ClusterHistory(run, [&](Cluster& cluster) { ChooseSettingsFor(subject, run.env().random, cluster); }, subject) {}

ClusterHistory::ClusterHistory(Run& run, const std::function<void(Cluster&)>& choose, Subject subject)
    : run_(run),
      env_(run.env()),
      random_(env_.random),
      subject_(subject),
      cluster_(AddClusterOfMachines(run, choose)),
      services_(env_, run.project(), cluster_),
      nodes_(env_, run.project(), run.workload(), cluster_),
      slips_(env_, cluster_),
      migration_(env_, run.project(), run.checker(), run.network(), run.workload(), cluster_) {}

void ClusterHistory::Play() {
  Begin();
  const bool migrates = subject_ == Subject::kStock || subject_ == Subject::kAdoption;
  // A migration often runs its course before anything else happens.
  if (migrates) run_.Wait(random_.Between(0ms, random_.Pick({5s, 60s, 150s})));
  int acts = migrates ? random_.Between(0, 4) : random_.Between(3, 8);
  if (!migrates && random_.OneIn(env_.harsh ? 2 : 12)) acts *= 3;
  for (; acts > 0 && !env_.violation(); --acts) {
    Act();
    run_.Wait(random_.Between(0ms, random_.Pick({50ms, 500ms, 3000ms, 20'000ms, 60'000ms})));
  }
  if (subject_ == Subject::kStock && random_.OneIn(2)) return GoBack();
  if (!random_.OneIn(5)) return;
  migration_.Disturb();
  services_.DeleteAll();
}

void ClusterHistory::Begin() {
  const std::vector<Host>& machines = run_.project().traits().machines;
  const size_t count = subject_ == Subject::kNodes ? kClusterSize : 2;
  for (size_t i = 0; i < count; ++i) nodes_.Join(machines[i], /*initialized=*/random_.OneIn(3));
  if (subject_ == Subject::kStock) return BeginUnderStock();
  if (subject_ == Subject::kAdoption) {
    if (random_.OneIn(2)) OpenNodePorts();
    return migration_.Adopt(services_, InheritedService("web"));
  }
  if (subject_ == Subject::kServices || random_.OneIn(2)) services_.Touch();
  run_.Wait(random_.Between(0s, 20s));
}

Json ClusterHistory::InheritedService(const std::string& name) {
  Json service = services_.Plain(name);
  if (random_.OneIn(3)) services_.SetInternal(service, true);
  const bool enforced = run_.project().traits().security_groups && !cluster_.node_ports_open;
  if (subject_ == Subject::kStock && enforced && random_.OneIn(3)) services_.SetRanges(service);
  return service;
}

void ClusterHistory::BeginUnderStock() {
  migration_.StartStock();
  if (random_.OneIn(2)) OpenNodePorts();
  migration_.ServeByStock(services_, InheritedService("web"));
  if (random_.OneIn(3)) migration_.ServeByStock(services_, InheritedService("api"));
  if (cluster_.node_routes) migration_.AddStockRoutes();
  migration_.WatchTraffic();
  run_.Wait(random_.Between(0s, 10s));
  migration_.StopStock();
}

void ClusterHistory::Act() {
  migration_.Disturb();
  if (run_.Happens(Fault::kManualChange, 6)) return run_.workload().ChangeCloudByHand();
  if (run_.Happens(Fault::kMistake, 3)) return Slip();
  if (run_.Happens(Fault::kErasedStatus, 12)) return run_.workload().EraseStatuses(cluster_);
  // The stock controller's marks hold a Service's UID, which a restore changes.
  if (!cluster_.replaces_stock && !slips_.pending() && run_.Happens(Fault::kRestore, 12)) return run_.Restore(0);
  if (subject_ != Subject::kNodes) return random_.OneIn(5) ? nodes_.TouchNode() : services_.Touch();
  if (random_.OneIn(6)) return services_.Touch();
  random_.OneIn(2) ? nodes_.TouchNode() : nodes_.TouchMachine();
}

void ClusterHistory::Slip() {
  switch (random_.Below(8)) {
    case 0: return services_.MistypeSelector();
    case 1: return cluster_.node_routes ? slips_.MistypeRouteSelector() : OpenNodePorts();
    case 2: return slips_.DeleteAccount();
    case 3: return slips_.DeleteCrds();
    default: return slips_.DeleteGeneratedClaim();
  }
}

void ClusterHistory::OpenNodePorts() {
  env_.Trace("user", "opens every node port to everyone");
  cluster_.node_ports_open = true;
  run_.workload().AsAdministrator([&] { simulation::OpenNodePorts(run_.project()); });
  run_.Wait(run_.project().traits().operation_time);
}

void ClusterHistory::GoBack() {
  // The manual has the administrator wait until `claimant plan` shows nothing left to do.
  env_.WithoutFaults([&] { run_.Settle(); });
  if (env_.violation()) return;
  migration_.WatchTraffic();
  if (!migration_.HandBack()) return;
  migration_.StartStock();
  run_.Wait(random_.Between(0s, 30s));
  if (random_.OneIn(3)) migration_.ComeBack();
}

}  // namespace claimant::simulation
