#include "e2e/simulation/final_check.h"

#include <algorithm>

#include "e2e/simulation/claim_check.h"
#include "e2e/simulation/service.h"

namespace claimant::simulation {
namespace {

// The part of a claim's name that its Service gave it. It is empty for any other claim.
std::string StemOf(const Key& claim) {
  const size_t end = claim.name.find(".svc.claimant");
  return end == std::string::npos ? "" : claim.name.substr(0, end);
}

// A Service that is refused cannot make its claim again, and keeps its balancer meanwhile. One that has become internal
// keeps its public address for the way back.
bool IsKeptForService(const Checker::History& history, const Checker& checker, const Project& project) {
  const Checker::Claim* claim = checker.ClaimOf(history);
  const std::string stem = claim != nullptr ? StemOf(claim->key) : "";
  return !stem.empty() && std::ranges::any_of(ServicesOf(*history.owner, project), [&](const Service& each) {
    const bool for_way_back = each.IsInternal() && history.resource.type == CloudResource::Type::kAddress;
    return each.WantsBalancer() && (!each.IsReady() || for_way_back) &&
           (stem == each.key().name || stem.starts_with(each.Annotation(kShareKey) + ".share") ||
            stem == each.NotedStem());
  });
}

// An empty shared group passes on with the balancer that it was made for. The new owner removes it once its claim goes
// on.
bool AwaitsItsHeir(const Checker::History& group, const Checker& checker) {
  return std::ranges::any_of(checker.resources(), [&](const auto& item) {
    const Checker::History& each = item.second;
    if (each.owner == nullptr || each.owner == group.owner || !each.WasOwnedBy(group.owner)) return false;
    const Checker::Claim* claim = checker.ClaimOf(each);
    return SameClaim(each.resource.identity, group.resource.identity) && claim != nullptr && !claim->gone &&
           !IsReady(*claim->object);
  });
}

bool IsAccountedFor(const Checker::History& history, const Checker& checker) {
  if (history.resource.identity.empty()) return checker.RecordOf(history.owner, history.resource) != nullptr;
  if (history.resource.type == CloudResource::Type::kSharedGroup &&
      (checker.HoldsRules(history.resource) || AwaitsItsHeir(history, checker)))
    return true;
  if (history.resource.type == CloudResource::Type::kFirewall) {
    const auto balancer = checker.resources().find(history.resource.protects);
    if (balancer != checker.resources().end() &&
        (balancer->second.owner == history.owner || balancer->second.WasOwnedBy(history.owner)))
      return true;
  }
  const Checker::Claim& claim = *checker.ClaimOf(history);
  if (!claim.gone || checker.Retains(claim, history)) return true;
  if (!claim.key.name.ends_with(".lb.claimant")) return false;
  // A generated address has its balancer's policy, and stays for as long as it serves that balancer. A balancer's claim
  // that is held up makes the address's claim again once it goes on, or is deleted.
  return history.resource.retained || HasBalancerThatIsHeldUp(*history.owner, claim.key);
}

}  // namespace

FinalCheck CheckFinalState(const std::deque<Cluster>& clusters, const Checker& checker, Project& project) {
  FinalCheck check;
  for (const Cluster& cluster : clusters) {
    if (cluster.retired) continue;
    for (const std::string_view kind : kClaimKinds) {
      for (const Json* claim : cluster.api.All(kind)) {
        const std::string problem = CheckClaim(cluster, *claim, checker, project);
        if (!problem.empty()) {
          return {Violation{Promise::kContained,
                            fmt::format("in cluster {}, {} {}", cluster.name, Key::Of(*claim).ToString(), problem)}};
        }
        ++(IsReady(*claim) ? check.ready : check.held_up);
      }
    }
  }
  for (const auto& [id, history] : checker.resources()) {
    if (history.owner == nullptr || history.owner->retired || IsAccountedFor(history, checker)) continue;
    if (IsKeptForService(history, checker, project)) continue;
    std::string what = fmt::format("cluster {} has left {} behind", history.owner->name, history.resource.ToString());
    std::optional<Corner> corner = checker.WhyUnseen(history);
    const Checker::Claim* claim = checker.ClaimOf(history);
    const Cluster& owner = *history.owner;
    const bool was_missing = !owner.deleted_by_mistake.empty() || owner.release_was_interrupted;
    if (was_missing && owner.may_forget_claim && claim != nullptr && !StemOf(claim->key).empty())
      corner = Corner::kMissingClaim;
    if (!corner) return {Violation{Promise::kNoLeaks, what}};
    check.excused.emplace_back(*corner, std::move(what));
  }
  return check;
}

}  // namespace claimant::simulation
