#include "e2e/simulation/checker.h"

#include <algorithm>

namespace claimant::simulation {
namespace {

using Type = CloudResource::Type;

std::string NameOf(const Cluster* owner) { return owner ? "cluster " + owner->name : "the administrator"; }

}  // namespace

bool OnlyAttached(CloudResource before, const CloudResource* after) {
  if (after != nullptr) before.attached_to = after->attached_to;
  return after != nullptr && before == *after;
}

bool Deletes(const CloudResource& before, const CloudResource* after) {
  return !before.leaving && (after == nullptr || after->leaving);
}

Checker::Checker(Environment& env, Project& project) : env_(env), project_(project) { CatchUp(); }

void Checker::CheckWrite(const Origin& origin, const std::function<void()>& write) {
  CatchUp();
  write();
  Compare(&origin);
  if (after_write_) after_write_(origin);
}

void Checker::Compare(const Origin* origin) {
  if (judge_) return judge_(origin);
  std::vector<CloudResource> now = project_.Snapshot();
  for (auto each = resources_.begin(); each != resources_.end();) {
    History& history = each->second;
    const auto found = std::ranges::find(now, each->first, &CloudResource::id);
    CloudResource* after = found == now.end() ? nullptr : &*found;
    if (origin != nullptr && (after == nullptr || *after != history.resource)) Changed(*origin, history, after);
    if (after == nullptr) {
      each = resources_.erase(each);
      continue;
    }
    history.resource = std::move(*after);
    now.erase(found);
    ++each;
  }
  for (CloudResource& resource : now) {
    History& history = resources_[resource.id];
    history = {.resource = std::move(resource), .owner = origin ? origin->cluster : nullptr, .created = env_.Now()};
    if (origin == nullptr) continue;
    if (history.resource.type == Type::kBalancer) history.forwarding = project_.ForwardingOf(history.resource);
    env_.Trace("checker", "{} made {}", NameOf(history.owner), history.resource.ToString());
    if (origin->hands_back) history.owner = nullptr;
    if (history.owner != nullptr) Made(*origin, history);
  }
}

void Checker::NoteStrandedFirewalls(const History& gone) {
  for (auto& [id, firewall] : resources_) {
    if (firewall.resource.protects == gone.resource.id && firewall.owner != gone.owner &&
        gone.WasOwnedBy(firewall.owner)) {
      firewall.corner = Corner::kUnfinishedHandover;
      firewall.heir = gone.owner;
    }
  }
}

void Checker::Made(const Origin& origin, History& history) {
  const Cluster& cluster = *origin.cluster;
  const CloudResource& resource = history.resource;
  const std::string what = fmt::format("cluster {} made {}", cluster.name, resource.ToString());
  if (resource.type == Type::kFirewall || resource.type == Type::kSharedGroup) {
    if (const auto group = resources_.find(resource.group);
        group != resources_.end() && group->second.owner != &cluster)
      env_.Fail(Promise::kHandsOff, what + " in a group of " + NameOf(group->second.owner));
    if (origin.late) history.corner = Corner::kLateChange;
    if (ClaimOf(history) == nullptr) env_.Fail(Promise::kNoLeaks, what + " without the mark of any of its claims");
    return;
  }
  if (!resource.markable()) return MadeEntry(origin, history, what);

  const Claim* claim = ClaimOf(history);
  if (claim == nullptr) return env_.Fail(Promise::kNoLeaks, what + " without the mark of any of its claims");
  // A route that has no record has no room to say so, and is never retained.
  // A claim that finds nothing to adopt makes the route itself.
  const Json& spec = (*claim->object)["spec"];
  const auto is_adoptable = [&](const auto& each) {
    const CloudResource& entry = each.second.resource;
    return each.second.owner == nullptr && entry.type == Type::kEntry && entry.destination == resource.destination;
  };
  history.adopted = project_.traits().route_records && spec.Has("existing") &&
                    (spec.Has("reclaimPolicy") ? std::ranges::any_of(resources_, is_adoptable) : resource.retained);
  // What replaces an adopted address or balancer keeps its policy.
  history.adopted |= resource.type != Type::kRoute && (*claim->object)["status"]["adopted"] == true;
  // A route whose name is its mark changes hands by being replaced.
  if (auto replaced = clusters_.at(cluster.name).replaced.extract(resource.destination)) {
    history.former.emplace_back(replaced.mapped(), env_.Now());
    if (origin.late) history.corner = Corner::kLateChange;
    return;
  }
  if (MayHaveErasedNote(cluster, origin.began)) history.corner = Corner::kErasedNote;
  NoteIfOverdue(origin, history);
  if (history.overdue) return;

  for (const History* other : HeldBy(cluster, claim->key)) {
    if (other == &history || other->resource.leaving) continue;
    Report(history.corner ? history.corner : WhyUnseen(*other), Promise::kNoLeaks,
           fmt::format("{} for {}, which already has {}", what, claim->key.ToString(), other->resource.ToString()));
  }
  CheckLimit(origin, history, "", cluster.limits[static_cast<size_t>(resource.type)]);
  if (cluster.namespace_limit && !claim->key.ns.empty())
    CheckLimit(origin, history, claim->key.ns, *cluster.namespace_limit);
}

void Checker::MadeEntry(const Origin& origin, History& history, const std::string& what) {
  const Cluster& cluster = *origin.cluster;
  const std::string& destination = history.resource.destination;
  if (origin.late) history.corner = Corner::kLateChange;
  if (const History* record = RecordOf(&cluster, history.resource)) {
    // Such a write may have taken the next hop out of the record since it was read.
    if (record->rewritten) history.corner = record->rewritten;
    return;
  }
  const Instant read = origin.began - kTrustInARead - kSlowestReply;
  // Its record has just been taken over, and the entry goes with that.
  for (const auto& [id, record] : resources_) {
    if (record.resource.type != Type::kRoute || record.resource.destination != destination) continue;
    const auto had_it = [&](const auto& former) { return former.first == &cluster && former.second >= read; };
    if (std::ranges::none_of(record.former, had_it)) continue;
    history.owner = record.owner;
    history.corner = Corner::kCrossedHandover;
  }
  // Or the former owner's delete, which crossed the handover, has taken the record since it was read.
  const auto& lost_records = clusters_.at(cluster.name).lost_records;
  if (const auto when = lost_records.find(destination); when != lost_records.end() && when->second >= read)
    history.corner = Corner::kCrossedHandover;
  Report(history.corner, Promise::kNoLeaks, what + " with no record");
}

void Checker::CheckLimit(const Origin& origin, const History& made, std::string_view ns, int limit) {
  int count = 0;
  int hidden = 0;
  std::optional<Corner> corner;
  for (const auto& [id, history] : resources_) {
    if (history.owner != made.owner || history.resource.type != made.resource.type || history.resource.leaving)
      continue;
    if (history.overdue && !history.published) continue;
    // Limits gate only creates, so what is adopted or taken over meanwhile does not count against this one.
    if (!history.former.empty() && history.former.back().second >= origin.began - kSyncInterval) continue;
    if (!ns.empty() && ClaimOf(history)->key.ns != ns) continue;
    ++count;
    // A status may have learnt of it only after a late create was sent.
    if (const auto why = origin.late && !history.corner ? WhyUnlisted(history) : WhyUnseen(history)) {
      ++hidden;
      corner = why;
    }
  }
  if (count <= limit) return;
  Report(count - hidden <= limit ? corner : std::nullopt, Promise::kBounded,
         fmt::format("cluster {} made {}, and now has {}{}{} where the limit is {}", made.owner->name,
                     made.resource.ToString(), count, ns.empty() ? "" : " in ", ns, limit));
}

bool Checker::MayWrite(const Cluster& writer, const Cluster* owner, const CloudResource& before,
                       const CloudResource* after) const {
  if (owner == &writer) return true;
  const ClusterRecord& known = clusters_.at(writer.name);
  const bool route = before.type == Type::kRoute;
  const bool replaceable = !before.markable() || (route && !project_.traits().route_records);
  if (owner == nullptr && MayTakeOver(writer, before, after)) return true;
  if (Deletes(before, after) && !replaceable) return false;
  if (owner == nullptr) {
    // An adopted route passes on with its record.
    const History* record = before.markable() ? nullptr : RecordOf(&writer, before);
    if (record != nullptr && record->adopted && !record->former.empty()) return true;
    return known.adopts.contains(before.destination.empty() ? before.id : before.destination) ||
           (known.borrows.contains(before.id) && OnlyAttached(before, after));
  }
  if (before.type == Type::kSharedGroup) return HasInherited(writer, *owner, before.id, Instant::max());
  // A firewall rule passes on with its balancer, however often that changes hands before the rule is replaced.
  if (const auto balancer = resources_.find(before.protects);
      balancer != resources_.end() && balancer->second.owner == &writer && balancer->second.WasOwnedBy(owner)) {
    return true;
  }
  return !before.identity.empty() && writer.predecessors.contains(owner->name) &&
         std::ranges::any_of(known.claims, [&](const auto& claim) {
           return route ? claim.second.key.kind == "RouteClaim" : SameClaim(claim.first, before.identity);
         });
}

bool Checker::HasInherited(const Cluster& writer, const Cluster& owner, const std::string& group, Instant read) const {
  bool related = writer.predecessors.contains(owner.name);
  for (const auto& [id, history] : resources_) {
    related |= history.owner == &writer && history.WasOwnedBy(&owner);
    if (history.resource.group == group && history.created < read && history.heir != &writer &&
        !MayWrite(writer, history.owner, history.resource, nullptr))
      return false;
  }
  return related;
}

// Whatever a selector matches, no write may leave a balancer's listeners without any of the members that they had.
void Checker::CheckMembers(const Origin& origin, History& history, const CloudResource& after) {
  const Forwarding before = std::exchange(history.forwarding, project_.ForwardingOf(after));
  if (origin.cluster == nullptr && history.forwarding.paths.size() < before.paths.size())
    history.lost_member = env_.Now();
  if (origin.cluster == nullptr || after.leaving || before.ports != history.forwarding.ports) return;
  // No read could have shown that the member which was to stay has just been taken away.
  if (history.lost_member && *history.lost_member >= origin.began) return;
  // A member whose machine has been deleted is no loss.
  const auto is_dead = [&](const std::string& path) {
    return std::ranges::any_of(project_.traits().machines, [&](const Host& each) {
      return each.state == Host::State::kGone && path.find(">" + each.address + ":") != std::string::npos;
    });
  };
  if (std::ranges::all_of(before.paths, is_dead) || !history.forwarding.paths.empty()) return;
  const bool late_change = origin.late && !origin.IsOverdue(env_.Now());
  Report(late_change ? Corner::kLateChange : WhyOverwritten(origin, history), Promise::kContained,
         fmt::format("cluster {} removed every member of {}", origin.cluster->name, after.ToString()));
}

// The create may be that of an earlier claim, which asked for a frontend of another family.
void Checker::NoteOverwritten(const Origin& origin, History& history, const CloudResource& after) {
  const std::optional<Corner> corner = WhyOverwritten(origin, history);
  // Its mark now has the nonce of a create that no record knows.
  if (corner && history.overdue) history.corner = corner;
  const CloudResource& before = history.resource;
  for (const std::string& address : before.addresses) {
    if (std::ranges::count(after.addresses, address) > 0) continue;
    destroyed_.insert(address);
    Report(corner, Promise::kAddressesStay, fmt::format("{} has lost {}", before.ToString(), address));
  }
}

void Checker::Changed(const Origin& origin, History& history, const CloudResource* after) {
  const CloudResource& before = history.resource;
  const bool remarked = after != nullptr && after->identity != before.identity;
  const char* verb = Deletes(before, after) ? "deleted" : (remarked ? "marked" : "changed");
  const std::string what = fmt::format("{} {} {}", NameOf(origin.cluster), verb, before.ToString());
  env_.Trace("checker", "{}", what);
  // A delete that lands late is judged by what was wanted when it was sent, and cannot be called back.
  if (Deletes(before, after) && (origin.cluster == nullptr || before.broken || origin.late))
    destroyed_.insert(before.addresses.begin(), before.addresses.end());
  if (after != nullptr && origin.IsOverdue(env_.Now())) NoteOverwritten(origin, history, *after);
  if (origin.hands_back) return HandedBack(origin, history, after, what);
  if (after != nullptr && after->type == Type::kBalancer) CheckMembers(origin, history, *after);
  if (origin.cluster == nullptr) {
    if (Deletes(before, after)) NoteStrandedFirewalls(history);
    lost_balancer_ |= Deletes(before, after) && before.type == Type::kBalancer && history.owner != nullptr;
    return;
  }

  if (history.heir != origin.cluster && !MayWrite(*origin.cluster, history.owner, before, after)) {
    // An address comes loose when the balancer that it served lets it go, and that was a write to the balancer.
    const auto from = resources_.find(before.attached_to);
    const bool came_loose = OnlyAttached(before, after) && after->attached_to.empty() && from != resources_.end() &&
                            from->second.resource.type == Type::kBalancer;
    if (!came_loose)
      Report(ExcuseForForeignWrite(origin, history, after), Promise::kHandsOff,
             what + ", which belongs to " + NameOf(history.owner));
  } else if (history.owner == origin.cluster && before.markable() && Deletes(before, after)) {
    CheckDeletion(origin, history);
  }
  if (history.owner != origin.cluster && before.type == Type::kRoute && Deletes(before, after)) {
    clusters_.at(origin.cluster->name).replaced[before.destination] = history.owner;
    if (history.owner != nullptr && history.WasOwnedBy(origin.cluster))
      clusters_.at(history.owner->name).lost_records[before.destination] = env_.Now();
  }

  const Instant written = std::exchange(history.written, env_.Now());
  const bool crossed = history.owner != origin.cluster && (!remarked || written >= origin.began);
  history.rewritten.reset();
  if (origin.late || crossed) history.rewritten = crossed ? Corner::kCrossedHandover : Corner::kLateChange;
  if (history.rewritten && before.type == Type::kRoute) {
    // The record was written from an outdated copy, and may now cover other hops than it did.
    for (auto& [id, entry] : resources_) {
      if (!entry.resource.markable() && entry.resource.destination == before.destination)
        entry.corner = history.rewritten;
    }
  }
  if (!remarked) return;
  if (!clusters_.at(origin.cluster->name).claims.contains(after->identity)) {
    return env_.Fail(Promise::kNoLeaks, what + " with no mark of any of its claims");
  }
  Transfer(history, origin.cluster);
}

void Checker::Transfer(History& history, const Cluster* to) {
  const Cluster* from = history.owner;
  // What the stock controller would have deleted with its Service still goes with that.
  const bool of_stock = history.resource.of_stock || history.WasOwnedBy(to);
  history.adopted |= from == nullptr && !(of_stock && to->replaces_stock);
  for (auto& [id, each] : resources_) {
    const bool covered = history.resource.type == Type::kRoute && each.resource.identity.empty() &&
                         each.owner == from && each.resource.destination == history.resource.destination;
    if (&each != &history && !covered) continue;
    each.former.emplace_back(from, env_.Now());
    each.owner = to;
  }
}

bool Checker::DeletedByMistake(const Cluster& cluster, const Claim& claim) const {
  const Json& metadata = (*claim.object)["metadata"];
  if (!cluster.deleted_by_mistake.contains(metadata["uid"].Text())) return false;
  const Json& reference = metadata["ownerReferences"][0];
  // AddressCheck judges what becomes of a Service's addresses.
  if (reference["kind"] == "Service") return false;
  const Json& source = cluster.api.Find({reference["kind"].Text(), claim.key.ns, reference["name"].Text()});
  if (source.IsNull() || IsDeleted(source) || source["metadata"]["uid"] != reference["uid"]) return false;
  // A balancer that has lately been internal or named another address has no use for this one, as far as the operator
  // knows.
  const auto balancer = clusters_.at(cluster.name).claims.find(IdentityOf(cluster, Key::Of(source)));
  return balancer == clusters_.at(cluster.name).claims.end() ||
         balancer->second.needed_no_address + kSlowestWatch < claim.changed;
}

// Even a cluster's own resources may be deleted only when their claims say so.
void Checker::CheckDeletion(const Origin& origin, const History& history) {
  const Claim& claim = *ClaimOf(history);
  const bool reservation = history.resource.type == Type::kRoute && history.resource.next_hop.empty() &&
                           (!history.worked || history.rewritten);
  if (claim.gone) return CheckDeletionWithoutClaim(origin, history);
  // Of two under one mark, either may go unless it has an address that was published.
  const bool spare = HeldBy(*origin.cluster, claim.key).size() > 1 || history.overdue ||
                     (!history.published && HasAbandonedCreate(*origin.cluster, claim.key));
  if (claim.changed >= origin.began || reservation ||
      (spare && (!history.published || history.resource.type == Type::kRoute)))
    return;
  const bool follows_balancer = claim.key.name.ends_with(kGeneratedSuffix);
  const bool released = IsDeleted(*claim.object) && !DeletedByMistake(*origin.cluster, claim);
  if (released && (follows_balancer || !Retains(claim, history))) return;
  // One that failed before it ever worked is replaced.
  if (history.resource.broken && !history.worked && !history.adopted && history.former.empty()) return;
  env_.Fail(Promise::kHandsOff,
            fmt::format("cluster {} deleted {}, although {} {}", origin.cluster->name, history.resource.ToString(),
                        claim.key.ToString(), released ? "retains it" : "still wants it"));
}

}  // namespace claimant::simulation
