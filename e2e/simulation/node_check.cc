#include "e2e/simulation/node_check.h"

#include <algorithm>

namespace claimant::simulation {
namespace {

constexpr std::string_view kShutdownTaint = "node.cloudprovider.kubernetes.io/shutdown";
// The manual's time between the two reads that must both miss the machine.
constexpr Duration kConfirmation = 30s;

bool WasSeen(const Json& node) { return node["metadata"]["annotations"].Has("claimant.dev/machine-seen"); }

}  // namespace

NodeCheck::NodeCheck(Environment& env, Cluster& cluster, const Project& project, const Checker& checker)
    : env_(env), cluster_(cluster), project_(project), checker_(checker) {
  cluster.api.Watch([this](const apiserver::Snapshot& object, bool gone) {
    if (!cluster_.operator_is_writing) return;
    if ((*object)["kind"] == "Node" && gone) CheckDeletion(*object);
    if ((*object)["kind"] == "RouteClaim" && IsDeleted(*object)) CheckRouteClaim(*object);
  });
}

const Host& NodeCheck::MachineOf(const Json& node) const {
  return *std::ranges::find(project_.traits().machines, Key::Of(node).name, &Host::name);
}

int NodeCheck::CountMissing(Instant when) const {
  return static_cast<int>(std::ranges::count_if(cluster_.api.All("Node"), [&](const Json* node) {
    const Host& machine = MachineOf(*node);
    return machine.state == Host::State::kGone && machine.since <= when && WasSeen(*node) &&
           !HasTaint(*node, kScaleDownTaint);
  }));
}

void NodeCheck::CheckDeletion(const Json& node) {
  ++env_.totals.nodes_deleted;
  const std::string what = fmt::format("cluster {} deleted {}", cluster_.name, Key::Of(node).ToString());
  env_.Trace("checker", "{}", what);
  const auto refuse_if = [&](bool wrong, std::string_view why) {
    if (wrong) env_.Fail(Promise::kHandsOff, fmt::format("{}, although {}", what, why));
  };
  refuse_if(!cluster_.deletes_gone_nodes, "its account does not ask for that");
  if (!cluster_.deletes_gone_nodes) return;
  const Host& machine = MachineOf(node);
  refuse_if(machine.state != Host::State::kGone, "its machine exists");
  refuse_if(IsReady(node), "it is Ready");
  refuse_if(!WasSeen(node) || HasTaint(node, kUninitializedTaint), "it never saw its machine");
  refuse_if(env_.Now() < machine.since + kConfirmation, "its machine has only just gone");
  // In so small a cluster, two are many.
  const int missing = CountMissing(machine.since) + (HasTaint(node, kScaleDownTaint) ? 0 : 1);
  refuse_if(missing > 1, "many machines are missing");
}

// The account's selector for routes matches either every Node or, by a typo, none.
void NodeCheck::CheckRouteClaim(const Json& claim) {
  const Json& owner = claim["metadata"]["ownerReferences"][0];
  const Key node{"Node", "", owner["name"].Text()};
  if (owner.IsNull() || cluster_.api.Find(node)["metadata"]["uid"] != owner["uid"]) return;
  if (cluster_.deleted_by_mistake.contains(claim["metadata"]["uid"].Text())) return;
  env_.Fail(Promise::kContained, fmt::format("cluster {} gave up the route of {}", cluster_.name, node.ToString()));
}

std::optional<Violation> NodeCheck::Problem() const {
  if (!cluster_.nodes_are_machines || cluster_.StockRuns()) return std::nullopt;
  for (const Json* node : cluster_.api.All("Node")) {
    if (const std::string what = ProblemOf(*node); !what.empty())
      return Violation{Promise::kContained, Key::Of(*node).ToString() + " " + what};
  }
  return std::nullopt;
}

std::string NodeCheck::ProblemOf(const Json& node) const {
  const Host& machine = MachineOf(node);
  if (machine.state == Host::State::kGone) {
    const bool due = cluster_.deletes_gone_nodes && WasSeen(node) && CountMissing(env_.Now()) < 2;
    return due ? "stays, although its machine has gone" : "";
  }
  const bool off = machine.state == Host::State::kOff;
  // OpenStack gives a server that is off no address to be initialised with.
  if (HasTaint(node, kUninitializedTaint)) return off ? "" : "is not initialised";
  if (cluster_.initializes_nodes) {
    if (!EqualsIgnoreCase(node["spec"]["providerID"].Text(), machine.provider_id)) return "has the wrong provider ID";
    if (InternalIpOf(node) != machine.address) return "has the wrong InternalIP";
  }
  // The taint stays until the Node is Ready, even if its machine has started.
  const bool tainted = HasTaint(node, kShutdownTaint);
  if (tainted ? IsReady(node) : off && cluster_.deletes_gone_nodes)
    return tainted ? "keeps the taint of a machine that is off" : "is not tainted, although its machine is off";

  if (!cluster_.node_routes) return "";
  const auto is_its_route = [&](const auto& each) {
    const CloudResource& route = each.second.resource;
    return route.type != CloudResource::Type::kOpening && route.destination == node["spec"]["podCIDRs"][0].Text() &&
           route.next_hop == machine.address;
  };
  const bool routed = std::ranges::any_of(checker_.resources(), is_its_route);
  // What a late change has left without a record is a Conflict to the Node's claim. The final check counts that corner.
  const bool stray = routed && std::ranges::all_of(checker_.resources(), [&](const auto& each) {
                       return !is_its_route(each) ||
                              (each.second.resource.identity.empty() && each.second.corner == Corner::kLateChange);
                     });
  const bool available = ConditionOf(node, "NetworkUnavailable")["status"] == "False";
  return !routed ? "has no route" : !available && !stray ? "has its route, and does not say so" : "";
}

}  // namespace claimant::simulation
