// Which corner, if any, excuses a broken promise.
#include <algorithm>

#include "e2e/simulation/checker.h"

namespace claimant::simulation {
namespace {

using Type = CloudResource::Type;

}  // namespace

bool MayHaveErasedNote(const Cluster& cluster, Instant began) {
  return std::ranges::any_of(cluster.erasures, [&](Instant each) { return each >= began - kSlowestWatch; });
}

void Checker::NoteDoubtfulListing(const Cluster& cluster, Listing listing) {
  listing.text = ToLower(listing.text);
  clusters_.at(cluster.name).doubtful.push_back(std::move(listing));
}

std::optional<Corner> Checker::WhyUnseen(const History& history) const {
  if (history.corner) return history.corner;
  // A resource whose ID is in its claim's status is known without any listing.
  const Claim* claim = ClaimOf(history);
  if (claim != nullptr && !claim->gone && (*claim->object)["status"]["id"].Text() == history.resource.id)
    return std::nullopt;
  return WhyUnlisted(history);
}

std::optional<Corner> Checker::WhyUnlisted(const History& history) const {
  const Instant marked = history.former.empty() ? history.created : history.former.back().second;
  const bool left_out = std::ranges::any_of(clusters_.at(history.owner->name).doubtful, [&](const Listing& listing) {
    if (listing.type != history.resource.type || listing.at < history.created) return false;
    const bool lacks_its_mark = listing.as_of < marked && marked <= listing.at;
    return lacks_its_mark || listing.text.find(history.resource.id) == std::string::npos;
  });
  return left_out ? std::optional(Corner::kIncompleteListing) : std::nullopt;
}

std::optional<Corner> Checker::WhyOverwritten(const Origin& origin, const History& history) const {
  if (!origin.IsOverdue(env_.Now())) return std::nullopt;
  const Cluster& cluster = *origin.cluster;
  const bool erased =
      cluster.account_was_deleted || history.corner == Corner::kErasedNote || MayHaveErasedNote(cluster, origin.began);
  return erased ? std::optional(Corner::kErasedNote) : std::nullopt;
}

bool Checker::CrossesNewRule(const Origin& origin, const History& history) const {
  const CloudResource& resource = history.resource;
  const std::string& group = resource.type == Type::kSharedGroup ? resource.id : resource.group;
  // A rule is excused only if it went together with its group.
  if (group.empty() || (group != resource.id && std::ranges::count(project_.Snapshot(), group, &CloudResource::id) > 0))
    return false;
  return HasInherited(*origin.cluster, *history.owner, group, origin.began - kTrustInARead - kSlowestReply);
}

std::optional<Corner> Checker::ExcuseForForeignWrite(const Origin& origin, const History& history,
                                                     const CloudResource* after) const {
  const CloudResource& resource = history.resource;
  if (const auto corner = WhyOverwritten(origin, history); corner && history.WasOwnedBy(origin.cluster)) return corner;
  const bool from_outside = project_.traits().users_refer_to_addresses && OnlyAttached(resource, after);
  if (project_.traits().conditional.contains(resource.type) && !from_outside) return std::nullopt;
  if (CrossesNewRule(origin, history)) return Corner::kCrossedHandover;
  const Instant read = origin.began - (Deletes(resource, after) ? 0s : kTrustInARead + kSlowestReply);
  for (const auto& [owner, until] : history.former) {
    if (until >= read && MayWrite(*origin.cluster, owner, resource, after)) return Corner::kCrossedHandover;
  }
  if (!resource.identity.empty() || resource.markable()) return std::nullopt;
  if (origin.late && history.created >= origin.sent) return Corner::kLateChange;
  // The cloud may show an entry only once its operation is over.
  const History* record = RecordOf(origin.cluster, resource);
  const bool identical = record != nullptr && history.created + project_.traits().operation_time >= record->created;
  return identical && history.owner == nullptr ? std::optional(Corner::kIdenticalRoute) : history.corner;
}

void Checker::Report(std::optional<Corner> corner, Promise promise, const std::string& what) {
  corner ? env_.Excuse(*corner, what) : env_.Fail(promise, what);
}

}  // namespace claimant::simulation
