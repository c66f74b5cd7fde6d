#include <algorithm>

#include "operator/api/generated.h"
#include "operator/sources/plan.h"

namespace claimant::sources {
namespace {

using api::Reason;

// Pods keep their routes for as long as anything else keeps the account.
bool IsSpent(const View& view, const api::Account& account) {
  return account.meta.deleted && view.HasOnlyPodRoutes(account.name);
}

bool Routes(const View& view, const api::Account& account, const api::Node& node) {
  return account.node_routes && account.node_routes->node_selector.Matches(node.labels) && !IsSpent(view, account);
}

bool IsObsolete(const View& view, const api::Claim& claim, const api::Node* node) {
  if (node == nullptr || node->uid != claim.meta.controller->uid) return true;
  if (std::ranges::count(node->pod_cidrs, claim.desired.as<DesiredRoute>().destination) == 0) return true;
  // An account that is missing or mistyped does not say that the routes should go.
  const auto* account = view.cluster().FindAccount(claim.account);
  return account != nullptr && account->spec.faults.empty() && !Routes(view, account->spec, *node);
}

Wanted RouteTo(const api::Node& node, const Cidr& pods, const api::Account& account) {
  // What is adopted would by default be retained, and a route that outlives its node is only in the way.
  Json spec =
      Json::Object({{"accountName", account.name}, {"destination", pods.ToString()}, {"reclaimPolicy", "Delete"}});
  spec.At("nextHop").Set("nodeName", node.name);
  if (account.node_routes->adopt_existing) spec.At("existing").Set("policy", "Adopt");
  return {api::RouteOfPods(account.name, pods), spec};
}

class NodePlanner {
 public:
  NodePlanner(const View& view, const Source& source)
      : view_(view), source_(source), node_(view.cluster().FindNode(source.name)) {}

  Plan Run() {
    for (const api::Claim* claim : view_.ClaimsOf(source_)) {
      if (!claim->meta.deleted && IsObsolete(view_, *claim, node_)) Propose(DeleteClaim{claim->name});
    }
    if (node_ == nullptr) return plan_;

    for (const auto& [name, account] : view_.cluster().accounts()) {
      if (account.spec.meta.deleted) plan_.awaits.insert(TopicOfAccount(name));
      if (!account.spec.faults.empty() || !Routes(view_, account.spec, *node_)) continue;
      for (const Cidr& pods : node_->pod_cidrs) Route(pods, account.spec);
    }
    if (!plan_.change && ready_ > 0 && unready_ == 0 && node_->network_unavailable != false) {
      plan_.change = ClearNetworkUnavailable{};
      plan_.news = {"RouteCreated", "The cloud routes this node's pod addresses to it."};
    }
    return plan_;
  }

 private:
  void Propose(std::optional<Change> change) {
    if (!plan_.change) plan_.change = std::move(change);
  }

  void Route(const Cidr& pods, const api::Account& account) {
    // The account's own status says why it cannot route.
    const Capabilities* capabilities = view_.CapabilitiesOf(account.name);
    if (capabilities == nullptr || !capabilities->Has(Feature::kRoutes) || account.meta.deleted) {
      ++unready_;
    } else if (pods.family() == IpFamily::kIPv6 && !capabilities->Has(Feature::kIpv6Routes)) {
      plan_.warnings.push_back(
          {"RouteSkipped", fmt::format("Pod CIDR {} gets no route: the cloud of account {} routes only IPv4.",
                                       pods.ToString(), Quote(account.name))});
    } else {
      ++(Keep(RouteTo(*node_, pods, account)) ? ready_ : unready_);
    }
  }

  // Whether the route is in place.
  bool Keep(const Wanted& wanted) {
    const api::Claim* claim = view_.cluster().FindClaim(wanted.name);
    if (claim != nullptr && SourceOf(*claim) != source_) plan_.awaits.insert(TopicOfClaim(claim->name));
    // One that a restore left without an owner is taken back.
    if (claim != nullptr && SourceOf(*claim) && claim->meta.controller->uid != node_->uid) {
      const api::Node* holder = view_.cluster().FindNode(claim->meta.controller->name);
      if (holder != nullptr && !IsObsolete(view_, *claim, holder)) {
        plan_.warnings.push_back(
            {"Conflict", fmt::format("Pod CIDR {} is routed to Node {}, which has it too. Delete one of the two Nodes.",
                                     wanted.spec["destination"].Text(), holder->name)});
      }
      return false;
    }
    Propose(Provide(view_, wanted, source_, node_->uid));
    if (claim == nullptr) return false;
    const api::Readiness readiness = ReadinessOf(*claim);
    if (!readiness.ready() && readiness.reason != Reason::kProvisioning) {
      plan_.warnings.push_back(
          {std::string(NameOf(readiness.reason)), claim->name.ToString() + ": " + readiness.message});
    }
    return readiness.ready() && !claim->meta.deleted;
  }

  const View& view_;
  const Source& source_;
  const api::Node* const node_;
  Plan plan_;
  int ready_ = 0;
  int unready_ = 0;
};

}  // namespace

Plan PlanNode(const View& view, const Source& source) { return NodePlanner(view, source).Run(); }

Json NetworkAvailable(const Json& conditions, WallTime now) {
  constexpr std::string_view kType = "NetworkUnavailable";
  return WithCondition(conditions, kType,
                       Json::Object({{"type", kType},
                                     {"status", "False"},
                                     {"reason", "RouteCreated"},
                                     {"message", "Claimant has routed the pod CIDRs to this node."},
                                     {"lastHeartbeatTime", FormatTime(now)},
                                     {"lastTransitionTime", FormatTime(now)}}));
}

}  // namespace claimant::sources
