#include <algorithm>
#include <set>

#include "operator/controllers/loadbalancer/addresses.h"
#include "operator/controllers/loadbalancer/loadbalancer.h"

namespace claimant::controllers::loadbalancer {
namespace {

using namespace lifecycle;

constexpr std::string_view kExclusionLabel = "node.kubernetes.io/exclude-from-external-load-balancers";

// As in the stock controllers, the label excludes with any value that Go does not read as false.
bool IsExcluded(const api::Node& node) {
  const auto label = node.labels.find(kExclusionLabel);
  if (label == node.labels.end()) return node.deleted || node.scaling_down;
  const std::string value = ToLower(label->second);
  return node.deleted || node.scaling_down || (value != "false" && value != "f" && value != "0");
}

// A check of a UDP port takes silence for health, and a dead node is silent.
bool ChecksFindFailedNodes(const PlanInput& input, const DesiredLoadBalancer& balancer) {
  return input.Has(Feature::kTrustedHealthChecks) && std::ranges::all_of(balancer.listeners, [](const Listener& each) {
           return each.health_check && (each.protocol != Protocol::kUdp || !each.health_check->http_path.empty());
         });
}

// One for each family that the machine has. If it has none of them, the balancer may still translate between families.
std::vector<IpAddress> MemberAddressesOf(const Machine& machine, const NodeHints& hints,
                                         const std::vector<IpFamily>& families) {
  std::vector<IpAddress> addresses;
  for (const IpFamily family : families) {
    if (const auto address = AddressOf(machine, hints, family)) addresses.push_back(*address);
  }
  if (addresses.empty() && !machine.addresses.empty()) addresses.push_back(machine.addresses.front());
  return addresses;
}

// A list of addresses changes only when its author edits it, so it needs no upkeep.
bool FollowsMachines(const PlanBuilder& plan) {
  const api::Claim& claim = plan.claim;
  return claim.targets->any() && claim.errors.empty() && claim.meta.HasFinalizer() && plan.held != nullptr;
}

// What the driver would do next about the members alone. It never empties a balancer.
Result<cloud::Next> DiffMembers(PlanBuilder& plan) {
  const auto& desired = plan.desired<DesiredLoadBalancer>();
  if (desired.members.empty()) return NotFound("there is no member.");
  return plan.topology().load_balancers()->UpdateMembers(plan.Proof(*plan.held), desired);
}

}  // namespace

std::vector<const api::Node*> MemberNodes(const PlanInput& input, const api::Claim& claim) {
  const auto& names = claim.targets->node_names;
  std::vector<const api::Node*> nodes = input.cluster.NodesOf(*claim.targets);
  std::erase_if(nodes, [&](const api::Node* node) {
    return IsExcluded(*node) || (names && !std::ranges::binary_search(*names, node->name));
  });
  // If no node is Ready, it is more likely the control plane that has failed, so all of them stay.
  if (!ChecksFindFailedNodes(input, claim.desired->as<DesiredLoadBalancer>()) &&
      std::ranges::any_of(nodes, &api::Node::ready)) {
    std::erase_if(nodes, [](const api::Node* node) { return !node->ready; });
  }
  return nodes;
}

Readiness WhyNoMembers(const PlanInput& input, const api::Claim& claim) {
  const api::Targets& targets = *claim.targets;
  std::string_view cause = "spec.members.addresses: is empty. Add a member.";
  if (targets.cloud_selector) {
    cause = "spec.members.cloudSelector: matches no machine. Correct it, or tag the machines.";
  } else if (targets.node_selector && input.cluster.NodesOf(targets).empty()) {
    cause = targets.node_selector->empty()
                ? "The cluster has no Node. The balancer gets members once one joins."
                : "spec.members.nodeSelector: matches no Node. Compare it with kubectl get nodes --show-labels.";
  } else if (targets.node_names) {
    cause = "spec.members.nodeNames: leaves no Node that may be a member. Compare it with kubectl get nodes.";
  } else if (targets.node_selector) {
    cause =
        "Every selected Node is being removed, or has the label "
        "node.kubernetes.io/exclude-from-external-load-balancers. Add a Node, or remove that label from one.";
  }
  return Readiness::Of(Reason::kNoMembers, "{}{}", cause,
                       targets.any() && !claim.on_node ? " The balancer keeps any members that it has." : "");
}

Ending ResolveMembers(PlanBuilder& plan) {
  const api::Claim& claim = plan.claim;
  auto& balancer = plan.desired<DesiredLoadBalancer>();
  balancer.first_node_port = plan.account().first_node_port;
  balancer.last_node_port = plan.account().last_node_port;
  if (!claim.targets->any()) {
    if (balancer.members.empty()) plan.outcome() = WhyNoMembers(plan, claim);
    return std::nullopt;
  }
  if (auto ending = plan.NeedMachines()) return ending;

  std::set<IpAddress> members;
  std::set<IpAddress> unready;
  const auto add = [&](const Machine& machine, const NodeHints& hints, bool ready) {
    for (const IpAddress& address : MemberAddressesOf(machine, hints, balancer.families)) {
      members.insert(address);
      if (!ready) unready.insert(address);
    }
  };
  if (claim.targets->cloud_selector) {
    plan.InvalidateTopology();  // Nothing else tells of such machines coming and going.
    const auto machines = plan.topology().instances()->Select(*claim.targets->cloud_selector);
    if (!machines) return plan.Refuse(machines.error().In("spec.members.cloudSelector"));
    for (const Machine& machine : *machines) add(machine, {}, true);
  } else {
    const Located located = plan.Locate(MemberNodes(plan, claim));
    if (located.error && located.machines.empty()) return plan.Refuse(located.error->In("spec.members.nodeSelector"));
    if (located.error)
      plan.outcome() = Readiness::Of(Reason::kReady, "Not every node is a member. " + located.error->message);
    for (const auto& [node, machine] : located.machines) add(machine, node->hints, node->ready);
  }
  if (members.empty()) {
    plan.outcome() = WhyNoMembers(plan, claim);
    // A typo in a selector must not empty a balancer.
    if (plan.held) unready = members = plan.topology().load_balancers()->PresentMembers(plan.Proof(*plan.held));
  }
  balancer.members.assign(members.begin(), members.end());
  balancer.unready_members.assign(unready.begin(), unready.end());
  const auto refusal = AuthorizeMembers({claim, plan.account(), plan.cluster}, balancer.members);
  return refusal ? plan.Report(Readiness::Of(Reason::kNotAllowed, refusal->ToString())) : Ending();
}

Ending KeepMembers(PlanBuilder& plan, const Readiness& refusal, std::optional<IpFamily> family) {
  if (!FollowsMachines(plan)) return std::nullopt;
  plan.KeepShowing(refusal);
  plan.desired() = *plan.claim.desired;
  plan.desired<DesiredLoadBalancer>().internal = IsInternal(plan, plan.claim);
  if (family) plan.desired<DesiredLoadBalancer>().families = {*family};
  if (auto ending = ResolveMembers(plan)) return ending;
  Result<cloud::Next> next = DiffMembers(plan);
  if (!next) return std::nullopt;
  if (auto ending = plan.Apply(std::move(next), *plan.held)) return ending;
  // A node may come back, and adding it again is no repair.
  plan.state().drift.done.clear();
  plan.state().reading.polls = 0;
  return std::nullopt;
}

Ending KeepMembers(PlanBuilder& plan, const cloud::Operation& operation) {
  if (!FollowsMachines(plan) || !plan.state().writing.failure) return std::nullopt;
  Result<cloud::Next> next = DiffMembers(plan);
  const auto* members = NextAs<cloud::Operation>(next);
  // Only the last failure is remembered, so if both operations fail they share its back-off.
  if (members == nullptr || (!plan.IsBackingOff(operation) && !plan.IsBackingOff(*members))) return std::nullopt;
  return plan.Apply(std::move(next), *plan.held);
}

}  // namespace claimant::controllers::loadbalancer
