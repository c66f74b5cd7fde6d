#include "operator/lifecycle/claim_state.h"

namespace claimant::lifecycle {
namespace {

using Purpose = Send::Purpose;
using State = cloud::Outcome::State;

constexpr int kDenialsThatLast = 3;

Failure Another(const Box<Failure>& last, Error error, Instant now, size_t operation = 0) {
  const int denials = error.kind != ErrorKind::kDenied ? 0 : last ? last->denials + 1 : 1;
  return {std::move(error), last ? last->count + 1 : 1, now, operation, denials};
}

}  // namespace

std::string Creation::nonce() const {
  return std::to_string(pending_create.value_or(WallTime()).time_since_epoch() / 1s);
}

void Creation::Ended(const Send& send, const cloud::Outcome& outcome, Instant now) {
  if (send.purpose == Purpose::kAcquire && phase == Phase::kReserved) phase = Phase::kUnread;
  if (send.purpose != Purpose::kCreate) return;
  phase = Phase::kInDoubt;
  in_doubt_since = now;
  if (outcome.state == State::kRejected) phase = outcome.created || send.IsDraw() ? Phase::kUnread : Phase::kIdle;
}

void Reading::Ended(const Send& send, const cloud::Outcome& outcome) {
  polls = 0;
  if (send.purpose == Purpose::kAcquire) unread_id = outcome.created.value_or(*send.operation.target()).text();
  if (send.purpose != Purpose::kCreate) return;
  // Even a draw that failed may have left its mark.
  if (const auto& made = send.IsDraw() ? send.operation.target() : outcome.created) unread_id = made->text();
  gone_id.clear();  // Where an ID derives from the name, it comes back.
}

const Failure* Writing::FailureOf(const cloud::Operation& operation) const {
  return failure && failure->operation == operation.key() ? &*failure : nullptr;
}

bool Writing::IsForbidden() const { return failure && failure->denials >= kDenialsThatLast; }

void Writing::Ended(const Send& send, const cloud::Outcome& outcome, Instant now) {
  if (send.purpose == Purpose::kDelete) deleted_id = send.operation.target()->text();
  if (outcome.state == State::kPending) return;
  if (outcome.state == State::kDone) return failure.reset();

  const Error error = outcome.error.value_or(Unavailable("the cloud gave no reason."));
  failure = Another(failure, error.In("cannot " + send.operation.summary()), now, send.operation.key());
  if (outcome.state != State::kUnknown) return;
  if (send.purpose == Purpose::kChange) change_lands_by = now + kLandingTime;
  if (send.purpose == Purpose::kAcquire) acquisition_lands_by = change_lands_by = now + kLandingTime;
}

void Drift::Ended(const Send& send, const cloud::Outcome& outcome, Instant now) {
  settled_for.reset();
  if (outcome.state != State::kDone) return;
  // One act, such as a deletion, can undo many writes. Only the first of them to be repeated counts.
  if (send.repair) done.clear();
  done.insert(send.operation.key());
  if (!send.repair) return;
  ++repairs;
  last_repair = now;
}

void ClaimState::Follow(const api::Claim& claim, Instant now) {
  if (uid != claim.meta.uid || generation != claim.meta.generation) {
    // A create under way belongs to the name, so it carries over to a claim that was made again.
    if (uid.empty() && !claim.status.id.empty() && !claim.Borrows()) creation.phase = Creation::Phase::kUnread;
    // An earlier leader's write may still be on its way.
    if (uid.empty() && claim.status.pending_acquisition) writing.acquisition_lands_by = now + kLandingTime;
    if (uid.empty() && !claim.status.id.empty() && claim.status.readiness && !claim.status.readiness->ready())
      writing.change_lands_by = now + kLandingTime;
    if (uid != claim.meta.uid && claim.HasLostItsStatus()) {
      creation.unrecorded_until = now + kLandingTime;
      creation.found = false;
    }
    drift = {.settled_for = uid == claim.meta.uid ? drift.settled_for : std::nullopt};
    writing.failure.reset();
    uid = claim.meta.uid;
    generation = claim.meta.generation;
    changed_at = now;
  }
  // The status that named an earlier leader's resource has been erased before that was read.
  const bool unread = creation.phase == Creation::Phase::kUnread && creation.unrecorded_until == Instant::min();
  if (unread && claim.HasLostItsStatus()) creation.unrecorded_until = now + kLandingTime;
  if (claim.status.pending_create && claim.status.pending_create != creation.pending_create) {
    // An earlier leader sent this create. Its clock cannot be trusted, so the wait counts from now.
    creation.phase = Creation::Phase::kInDoubt;
    creation.pending_create = claim.status.pending_create;
    creation.in_doubt_since = now;
    reserved_id = claim.status.pending_draw;
  }
}

void ClaimState::ReadFailed(Error error, Instant now) {
  reading.failure = Another(reading.failure, std::move(error), now);
}

void ClaimState::ReadSucceeded(const ResourceId& id, bool found) {
  reading.failure.reset();
  ++reading.polls;
  if (reading.unread_id == id.text()) reading.unread_id.clear();
  if (!found) reading.gone_id = id.text();
}

void ClaimState::Ended(const Send& send, const cloud::Outcome& outcome, Instant now) {
  creation.Ended(send, outcome, now);
  reading.Ended(send, outcome);
  writing.Ended(send, outcome, now);
  drift.Ended(send, outcome, now);
}

void ClaimStateStore::Follow(const api::Claim& claim, Instant now) {
  const auto [it, added] = states_.try_emplace(claim.name);
  if (added) by_claim_key_[ClaimKeyOf(claim.name)] = &it->first;
  it->second.Follow(claim, now);
  if (it->second.creation.phase != Creation::Phase::kIdle) creating_.insert(claim.name);
}

void ClaimStateStore::Forget(const ClaimName& claim) {
  by_claim_key_.erase(ClaimKeyOf(claim));
  creating_.erase(claim);
  states_.erase(claim);
}

void ClaimStateStore::Remember(const ClaimName& claim, ClaimState state) {
  creating_.erase(claim);
  if (state.creation.phase != Creation::Phase::kIdle) creating_.insert(claim);
  states_.at(claim) = std::move(state);
}

const ClaimName* ClaimStateStore::ClaimWithKey(const std::string& key) const {
  const auto found = by_claim_key_.find(key);
  return found == by_claim_key_.end() ? nullptr : found->second;
}

}  // namespace claimant::lifecycle
