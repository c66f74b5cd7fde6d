#include <algorithm>

#include "operator/lifecycle/phases.h"

namespace claimant::lifecycle {
namespace {

Readiness LimitReached(const api::Account& account, Kind kind, std::string_view path, int64_t limit) {
  return Readiness::Of(Reason::kLimitReached,
                       "CloudAccount {} has reached {}.{}, which is {}. Raise that limit, or release a {}. Retained "
                       "and orphaned ones count too, and claimant audit lists them.",
                       Quote(account.name), path, NamesOf(kind).field, limit, NamesOf(kind).noun);
}

// Whether `room` is used up by the creates and draws of other claims that `counts` selects, and that the cache does not
// show yet.
bool IsTaken(int64_t room, const PlanInput& input, const api::Claim& claim,
             const std::function<bool(const ClaimName&)>& counts) {
  // Otherwise each claim of a burst would look at all the others.
  if (std::ssize(input.states.creating()) < room) return false;
  return room <= std::ranges::count_if(input.states.creating(), [&](const ClaimName& other) {
           return other.kind == claim.name.kind && other != claim.name && counts(other) &&
                  (other.IsPool() || input.MarkedFor(other).empty());
         });
}

}  // namespace

std::optional<Readiness> CheckLimits(const PlanInput& input, const api::Claim& claim) {
  const Kind kind = claim.name.kind;
  const int64_t limit = input.account().limits[kind];
  const auto allocates = [&](const ClaimName& other) {
    return other.IsPool() || input.states.StateOf(other).reserved_id.empty();
  };
  if (IsTaken(limit - input.cache->Count(kind), input, claim, allocates))
    return LimitReached(input.account(), kind, "spec.limits", limit);
  return claim.pool ? std::nullopt : CheckNamespaceLimit(input, claim);
}

std::optional<Readiness> CheckNamespaceLimit(const PlanInput& input, const api::Claim& claim) {
  const Kind kind = claim.name.kind;
  const std::optional<int64_t> limit = input.account().namespace_limits[kind];
  const auto is_neighbour = [&](const ClaimName& other) { return other.ns == claim.name.ns; };
  if (!limit || !IsTaken(*limit - input.cache->CountIn(kind, claim.name.ns), input, claim, is_neighbour))
    return std::nullopt;
  return LimitReached(input.account(), kind, "spec.limits.perNamespace", *limit);
}

std::vector<std::string> PrefixSharedWith(const PlanInput& input) {
  std::vector<std::string> others;
  for (const auto& [cluster, count] : input.cache->prefix_shared_with()) {
    if (input.account().FindPredecessor(cluster) == nullptr) others.push_back(cluster.ToString());
  }
  return others;
}

std::optional<Readiness> CheckPrefix(const PlanInput& input) {
  const std::vector<std::string> others = PrefixSharedWith(input);
  if (others.empty() || !input.cache->OwnsNothing()) return std::nullopt;
  return Readiness::Of(
      Reason::kPrefixConflict,
      "Cluster {0} already owns resources under the prefix {1} in this project. Make the CloudAccount again with "
      "another spec.clusterPrefix; or, to replace that cluster, run claimant take-over or list it in "
      "spec.takeOverFrom; or, if it is gone, run claimant cleanup --cluster {0}.",
      Join(others), Quote(input.account().prefix));
}

}  // namespace claimant::lifecycle
