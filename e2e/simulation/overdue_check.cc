// Nobody can keep a cloud from carrying out an overdue create. What it makes must go within two resyncs, unless its
// claim uses it, and nothing else may go without a claim that asks for it.
#include "e2e/simulation/checker.h"

namespace claimant::simulation {
namespace {

Key ClaimOfCreate(const Json& create) {
  return {create["kind"].Text(), create["namespace"].Text(), create["name"].Text()};
}

// The entries of the account's status.abandonedCreates that are for this claim.
std::vector<Json> AbandonedCreatesOf(const Cluster& cluster, const Key& claim) {
  std::vector<Json> creates;
  for (const Json& each : cluster.api.Find({"CloudAccount", "", "default"})["status"]["abandonedCreates"].Items()) {
    if (ClaimOfCreate(each) == claim) creates.push_back(each);
  }
  return creates;
}

bool HadPodsSince(const Cluster& cluster, const std::string& destination, WallTime since) {
  return std::ranges::any_of(cluster.api.All("Node"), [&](const Json* node) {
    return std::ranges::count((*node)["spec"]["podCIDRs"].Items(), Json(destination)) > 0 &&
           ParseTime((*node)["metadata"]["creationTimestamp"].Text()) < since;
  });
}

}  // namespace

bool HasAbandonedCreate(const Cluster& cluster, const Key& claim) {
  return !AbandonedCreatesOf(cluster, claim).empty();
}

void Checker::NoteAccount(const Cluster& cluster, const Json& account, bool gone) {
  std::map<Key, Instant>& claims = clusters_.at(cluster.name).on_record_until;
  for (auto& [claim, until] : claims) until = std::min(until, env_.Now());
  if (gone) return;
  for (const Json& create : account["status"]["abandonedCreates"].Items())
    claims[ClaimOfCreate(create)] = Instant::max();
}

void Checker::NoteIfOverdue(const Origin& origin, History& history) {
  std::set<std::string>& identities = clusters_.at(origin.cluster->name).overdue;
  const std::string& identity = history.resource.identity;
  if (env_.Now() - origin.sent > kLandingTime) identities.insert(identity);
  // A claim that takes what an overdue create has made gives up its next create, which may be on its way.
  const bool raced = std::ranges::any_of(HeldBy(*origin.cluster, ClaimOf(history)->key), &History::overdue);
  const bool recorded = HasAbandonedCreate(*origin.cluster, ClaimOf(history)->key);
  const bool abandoned =
      (recorded || origin.cluster->account_was_deleted) && HeldBy(*origin.cluster, ClaimOf(history)->key).size() > 1;
  history.overdue = raced || (origin.late && (abandoned || identities.contains(identity)));
  if (history.overdue) DemandRemoval(history.resource.id, history.created, origin.began);
}

// The two resyncs count from when the cloud and the cluster work again.
void Checker::DemandRemoval(const std::string& id, Instant created, Instant began) {
  const Instant deadline = std::max(created, env_.faults_ended.value_or(env_.Now())) + 2 * kSyncInterval;
  if (env_.Now() < deadline) return env_.scheduler.At(deadline, [=, this] { DemandRemoval(id, created, began); });
  CatchUp();
  const auto found = resources_.find(id);
  if (found == resources_.end() || found->second.created != created) return;
  History& history = found->second;
  if (history.published || history.resource.leaving || !history.former.empty() || history.owner->retired) return;
  const Claim& claim = *ClaimOf(history);
  // A deleted claim that was still waiting for it has kept it. Whether that was right is judged with the leaks.
  const bool awaited = claim.gone && claim.went > created;
  if (awaited && (Retains(claim, history) || !HasAbandonedCreate(*history.owner, claim.key))) return;

  if (MayHaveErasedNote(*history.owner, began)) history.corner = Corner::kErasedNote;
  // The record went with the account, and any that it has now is of a later create.
  const WallTime sent = env_.scheduler.WallNow() - (env_.Now() - began);
  const auto is_later = [&](const Json& create) { return ParseTime(create["sent"].Text()) > sent + kSlowestReply; };
  if (history.owner->account_was_deleted &&
      std::ranges::all_of(AbandonedCreatesOf(*history.owner, claim.key), is_later))
    history.corner = Corner::kErasedNote;
  // It has the ID of one that was published, and that went while there was no claim to notice.
  for (const Json& create : AbandonedCreatesOf(*history.owner, claim.key)) {
    if (!claim.gone || create["sparedID"].Text() != id) continue;
    if (history.resource.type == CloudResource::Type::kRoute) history.corner = Corner::kLateChange;
    if (!history.owner->erasures.empty()) history.corner = Corner::kErasedNote;
  }
  Report(history.corner, Promise::kNoLeaks,
         fmt::format("cluster {} has not removed {}, which an overdue create made for {}", history.owner->name,
                     history.resource.ToString(), claim.key.ToString()));
}

void Checker::CheckDeletionWithoutClaim(const Origin& origin, const History& history) {
  const Cluster& cluster = *origin.cluster;
  const Claim& claim = *ClaimOf(history);
  if (claim.went >= origin.began) return;
  // The record may have gone since the operator read it.
  const std::map<Key, Instant>& recorded = clusters_.at(cluster.name).on_record_until;
  if (!history.published && recorded.contains(claim.key) && recorded.at(claim.key) >= origin.began - kSlowestWatch)
    return;
  const WallTime planned = env_.scheduler.WallNow() - (env_.Now() - origin.began);
  if (claim.key.name.ends_with(".node.claimant") &&
      !HadPodsSince(cluster, history.resource.destination, planned - kSlowestWatch))
    return;
  env_.Fail(Promise::kHandsOff, fmt::format("cluster {} deleted {}, which {} left for a later claim", cluster.name,
                                            history.resource.ToString(), claim.key.ToString()));
}

}  // namespace claimant::simulation
