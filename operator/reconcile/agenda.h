// Which claim to plan next. It holds names, never events, so waking a claim twice or needlessly does no harm.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "operator/base/clock.h"
#include "operator/model/kind.h"

namespace claimant::reconcile {

class Agenda {
 public:
  // For a claim that is half-way through something, so that work in progress is finished before more is begun.
  void Continue(const ClaimName& claim);
  void Wake(const ClaimName& claim);
  // After everything else, as for the routine check after a sweep.
  void WakeLater(const ClaimName& claim) { later_.insert(claim); }
  void WakeAt(Instant when, const ClaimName& claim) { timers_.emplace(when, claim); }

  // False if the lock is taken; the claim is then woken in its turn.
  bool TryLock(const std::string& lock, const ClaimName& claim);
  void Unlock(const std::string& lock);

  std::optional<ClaimName> Next(Instant now);
  // When Next will have something.
  std::optional<Instant> Due(Instant now) const;
  // How many turns are ready to be taken.
  size_t backlog() const { return continuing_.size() + woken_.size() + later_.size(); }

 private:
  // Each name at most once.
  class Queue {
   public:
    void Push(const ClaimName& claim);
    std::optional<ClaimName> Pop();
    bool empty() const { return order_.empty(); }
    size_t size() const { return order_.size(); }

   private:
    std::set<ClaimName> members_;
    std::deque<std::set<ClaimName>::iterator> order_;
  };

  struct Lock {
    bool taken = false;
    Queue waiting;
  };

  Queue continuing_;
  Queue woken_;
  std::set<ClaimName> later_;
  std::set<std::pair<Instant, ClaimName>> timers_;
  std::map<std::string, Lock> locks_;
};

}  // namespace claimant::reconcile
