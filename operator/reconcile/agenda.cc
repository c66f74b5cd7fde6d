#include "operator/reconcile/agenda.h"

#include <algorithm>
#include <utility>

namespace claimant::reconcile {

void Agenda::Queue::Push(const ClaimName& claim) {
  const auto [member, added] = members_.insert(claim);
  if (added) order_.push_back(member);
}

std::optional<ClaimName> Agenda::Queue::Pop() {
  if (order_.empty()) return std::nullopt;
  ClaimName claim = std::move(members_.extract(order_.front()).value());
  order_.pop_front();
  return claim;
}

void Agenda::Continue(const ClaimName& claim) { continuing_.Push(claim); }

void Agenda::Wake(const ClaimName& claim) { woken_.Push(claim); }

bool Agenda::TryLock(const std::string& lock, const ClaimName& claim) {
  if (lock.empty()) return true;
  Lock& state = locks_[lock];
  if (state.taken) state.waiting.Push(claim);
  return !std::exchange(state.taken, true);
}

void Agenda::Unlock(const std::string& lock) {
  const auto found = locks_.find(lock);
  if (found != locks_.end()) found->second.taken = false;
}

std::optional<ClaimName> Agenda::Next(Instant now) {
  while (!timers_.empty() && timers_.begin()->first <= now) Wake(timers_.extract(timers_.begin()).value().second);

  // One waiter at a time: it is planned afresh, and may no longer want the lock.
  std::erase_if(locks_, [](const auto& lock) { return !lock.second.taken && lock.second.waiting.empty(); });
  for (auto& [name, lock] : locks_) {
    if (!lock.taken) return lock.waiting.Pop();
  }
  if (!continuing_.empty()) return continuing_.Pop();
  if (!woken_.empty()) return woken_.Pop();
  if (!later_.empty()) return std::move(later_.extract(later_.begin()).value());
  return std::nullopt;
}

std::optional<Instant> Agenda::Due(Instant now) const {
  const bool turn =
      std::ranges::any_of(locks_, [](const auto& lock) { return !lock.second.taken && !lock.second.waiting.empty(); });
  if (turn || !continuing_.empty() || !woken_.empty() || !later_.empty()) return now;
  return timers_.empty() ? std::nullopt : std::optional(timers_.begin()->first);
}

}  // namespace claimant::reconcile
