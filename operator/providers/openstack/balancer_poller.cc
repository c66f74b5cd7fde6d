#include "operator/providers/openstack/balancer_poller.h"

#include <algorithm>

#include "operator/providers/openstack/recent_readings.h"

namespace claimant::openstack {
namespace {

// A burst is over once no write has ended for this long, which is also about what ovn needs for one.
constexpr Duration kQuietPeriod = 500ms;
// A burst that lasts longer is looked at all the same.
constexpr Duration kLongestGathering = 10s;
// A claim is not reconciled while its write is pending, so a slow balancer is left to the claim's own polls.
constexpr Duration kLongestWait = 20s;
// A write this old is no longer being polled.
constexpr Duration kAbandoned = 10min;
// A listing that only an older write vouches for would be out of date too soon.
constexpr Duration kNewWrite = 2s;
constexpr Duration kWaitStep = 20ms;
// Others in the project may have made some meanwhile.
constexpr size_t kSpareForCreates = 10;
// Those that have yet to be changed come after those that have been.
constexpr size_t kSpareForChanges = 100;

cloud::Outcome Pending(cloud::Outcome outcome, const ResourceId& id) {
  outcome.state = cloud::Outcome::State::kPending;
  outcome.handle = id.text();
  outcome.poll_after = kQuietPeriod;
  return outcome;
}

}  // namespace

cloud::Outcome BalancerPoller::Follow(const std::function<cloud::Outcome()>& send, std::optional<Write> change) {
  std::unique_lock lock(mutex_);
  ++under_way_;
  lock.unlock();
  cloud::Outcome outcome = send();
  lock.lock();
  --under_way_;
  if (outcome.state != cloud::Outcome::State::kDone) return outcome;
  // A change that has no company is over sooner if its balancer is read at once.
  if (change && !HasCompany(change->balancer)) return outcome;

  const Write write = change ? *std::move(change) : Write{*outcome.created, std::nullopt};
  last_accepted_ = clock_.Now();
  awaited_[write.balancer] = {.accepted = last_accepted_, .updated = write.updated};
  return Pending(std::move(outcome), write.balancer);
}

bool BalancerPoller::HasCompany(const ResourceId& id) const {
  return under_way_ > 0 || !awaited_.empty() || (last_joiner_ != id && clock_.Now() < last_joiner_writes_by_);
}

bool BalancerPoller::IsTimeToList(const Awaited& awaited) const {
  const Instant now = clock_.Now();
  if (listing_ || now - listed_at_ < std::max(kQuietPeriod, (listed_at_ - awaited.accepted) / 2)) return false;
  const bool quiet = under_way_ == 0 && now - last_accepted_ >= kQuietPeriod;
  return quiet || now - std::max(awaited.accepted, listed_at_) >= kLongestGathering;
}

cloud::Outcome BalancerPoller::Poll(const ResourceId& id) {
  std::unique_lock lock(mutex_);
  const auto waits = [&] { return awaited_.contains(id) && !awaited_.at(id).ended; };
  if (waits()) {
    if (!IsTimeToList(awaited_.at(id))) return Pending({}, id);
    // A new balancer by itself costs less to read by its ID.
    if (awaited_.at(id).updated || awaited_.size() + under_way_ > 1) {
      List(lock);
      if (waits()) return Pending({}, id);
    }
  }
  auto mine = awaited_.extract(id);
  if (awaited_.empty() && under_way_ == 0) listed_.clear();
  lock.unlock();

  if (!mine || !mine.mapped().seen) return {};
  Resource& balancer = *mine.mapped().seen;
  // A resync may have read its parts meanwhile.
  if (!reader_.TrustPartsIfUnchanged(balancer)) reader_.FollowMemberWrite(balancer);
  return reader_.Complete(balancer) ? cloud::Outcome{.resource = std::move(balancer)} : cloud::Outcome();
}

std::optional<Resource> BalancerPoller::Look(const ResourceId& id) {
  std::unique_lock lock(mutex_);
  last_joiner_ = id;
  last_joiner_writes_by_ = clock_.Now() + cloud::kTrustInARead;
  // The wait needs no limit of its own, because the listing's request times out.
  for (const Instant asked = clock_.Now(); listing_ && listed_at_ <= asked; lock.lock()) {
    lock.unlock();
    clock_.SleepFor(kWaitStep);
  }
  const auto is_recent = [&] {
    return !listed_.empty() && clock_.Now() - *listed_.begin()->second.as_of <= cloud::kTrustInARead;
  };
  const bool vouched_for =
      !awaited_.empty() && last_accepted_ > listed_at_ && clock_.Now() - last_accepted_ <= kNewWrite;
  if (!is_recent() && !listing_ && vouched_for) List(lock);
  if (!is_recent() || !listed_.contains(id)) return std::nullopt;
  Resource balancer = listed_.at(id);
  lock.unlock();
  if (!reader_.TrustPartsIfUnchanged(balancer) || !reader_.Complete(balancer)) return std::nullopt;
  return balancer;
}

void BalancerPoller::List(std::unique_lock<std::mutex>& lock) {
  const Instant started = clock_.Now();
  std::erase_if(awaited_, [&](const auto& each) { return started - each.second.accepted > kAbandoned; });
  const bool made =
      std::ranges::any_of(awaited_, [](const auto& each) { return !each.second.updated && !each.second.ended; });
  const size_t count = awaited_.size() + under_way_ + (made ? kSpareForCreates : kSpareForChanges);
  listing_ = true;
  lock.unlock();
  std::map<ResourceId, Resource> listed = Newest(made, count);
  lock.lock();
  listing_ = false;
  listed_at_ = clock_.Now();

  std::optional<Instant> as_of;
  for (const auto& [id, awaited] : awaited_) {
    const auto found = listed.find(id);
    if (found == listed.end() || awaited.accepted > started) continue;
    if (!awaited.updated || DetailOf(found->second).updated > *awaited.updated)
      as_of = std::max(as_of.value_or(awaited.accepted), awaited.accepted);
  }
  for (auto& [id, balancer] : listed) balancer.as_of = as_of;
  for (auto& [id, awaited] : awaited_) {
    if (awaited.ended || awaited.accepted > started) continue;
    const auto found = listed.find(id);
    const bool busy = found != listed.end() && DetailOf(found->second).pending();
    if (busy && started - awaited.accepted < kLongestWait) continue;
    awaited.ended = true;
    if (found != listed.end() && as_of && *as_of >= awaited.accepted) awaited.seen = found->second;
  }
  if (!as_of) listed.clear();
  listed_ = std::move(listed);
}

std::map<ResourceId, Resource> BalancerPoller::Newest(bool made, size_t count) {
  const Query query{{"project_id", client_.project()},
                    {"sort_key", made ? "created_at" : "updated_at"},
                    {"sort_dir", "desc"},
                    {"limit", std::to_string(std::min(count, kPageSize))}};
  std::map<ResourceId, Resource> newest;
  const Status read = client_.Get(kOctavia, kBalancers.path, query, [&](const Fields& body) {
    for (const Fields& item : body[kBalancers.item + "s"].Items()) {
      std::optional<Resource> balancer = ParseBalancer(item);
      if (!balancer || !balancer->mark || DetailOf(*balancer).status == kGone) continue;
      const ResourceId id = balancer->id;
      newest.emplace(id, *std::move(balancer));
    }
  });
  if (!read) newest.clear();
  return newest;
}

}  // namespace claimant::openstack
