#pragma once

#include <set>
#include <string>
#include <vector>

#include "e2e/simulation/environment.h"
#include "testing/apiserver/api_server.h"

namespace claimant::simulation {

using apiserver::IsDeleted;
using apiserver::IsReady;
using apiserver::Key;
using apiserver::ReadyCondition;

// In the order of CloudResource::Type.
inline constexpr std::array<std::string_view, 3> kClaimKinds{"FloatingIPClaim", "RouteClaim", "LoadBalancerClaim"};
inline constexpr Duration kSyncInterval = 2min;

inline constexpr std::string_view kUninitializedTaint = "node.cloudprovider.kubernetes.io/uninitialized";
inline constexpr std::string_view kScaleDownTaint = "ToBeDeletedByClusterAutoscaler";

inline const Key kDefaultAccount{"CloudAccount", "", "default"};
// It exists while the stock controller runs.
inline const Key kStockPod{"Pod", "kube-system", "cloud-controller-manager"};

// Returns null if the object has none of that type.
const Json& ConditionOf(const Json& object, std::string_view type);
bool HasTaint(const Json& node, std::string_view key);
// Returns an empty string if the Node has none.
std::string InternalIpOf(const Json& node, bool ipv6 = false);

// A cluster, with its account's settings and what its users have done to it.
struct Cluster {
  Cluster(Environment& env, std::string short_name)
      : name(std::move(short_name)), api(env.scheduler, [&env] { return env.random.Uuid(); }) {
    // The garbage collector lags, as a real one does.
    api.Watch([this, &env](const apiserver::Snapshot& object, bool gone) {
      if (!gone && (IsDeleted(*object) || !api.IsGarbage(*object))) return;
      env.scheduler.After(env.random.Between(10ms, 5s), [this] { api.CollectGarbage(); });
    });
  }

  bool StockRuns() const { return !api.Find(kStockPod).IsNull(); }

  const std::string name;
  apiserver::ApiServer api;
  std::string id;
  std::string prefix = "only-" + ToLower(name);
  std::array<int, kClaimKinds.size()> limits{10, 10, 10};
  std::optional<int> namespace_limit;
  bool node_routes = false;
  bool initializes_nodes = false;
  bool deletes_gone_nodes = false;
  // Its account serves the Services without a class, and takes over what the stock controller made.
  bool replaces_stock = false;
  // Each Node has the name of its machine, and no other cluster uses that.
  bool nodes_are_machines = false;
  bool has_ipv6 = false;

  // The names of the clusters that its account takes over from.
  std::set<std::string> predecessors;
  // When its statuses were erased.
  std::vector<Instant> erasures;
  // The UIDs of the generated claims that a person has deleted.
  std::set<std::string> deleted_by_mistake;
  // It has been switched off for good.
  bool retired = false;
  bool crds_deleted = false;
  // A rule of the administrator's lets everyone reach every node port.
  bool node_ports_open = false;
  // A person changed something while a Service had yet to get the balancer that it adopts or takes over.
  bool changed_before_take_over = false;
  // These were handed back while refused. The stock controller may follow the edit, so the model does not serve them.
  std::set<Key> handed_back_refused;

  // A Service gave up its balancer, or chose another share, in a state in which it cannot get a missing claim back.
  bool may_forget_claim = false;
  // While a balancer was being released, its Service asked for it again or the CRDs were deleted.
  bool release_was_interrupted = false;
  bool account_was_deleted = false;

  // It tells a watcher who has made the change.
  bool operator_is_writing = false;
  // The objects and reasons of the operator's warnings.
  std::set<std::pair<Key, std::string>> warnings;
  // The Services for which the operator's metrics have reported a change of address.
  std::set<Key> address_alerts;
};

}  // namespace claimant::simulation
