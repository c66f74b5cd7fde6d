// What the leader remembers about an account's claims between plans. Losing it costs time, never safety.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "operator/api/claim.h"
#include "operator/cloud/operation.h"

namespace claimant::lifecycle {

// A write whose outcome is unknown is taken for lost once this long has passed and the cloud still does not show it.
inline constexpr Duration kLandingTime = 2min;

// An operation, and why it is sent.
struct Send {
  enum class Purpose { kCreate, kChange, kDelete, kAcquire };

  cloud::Operation operation;
  Purpose purpose;
  bool repair = false;  // It does again what something else has undone.

  // A claim's create is a draw, and its delete a return, if the address is a pool's.
  bool IsDraw() const { return purpose == Purpose::kCreate && operation.target(); }
  bool IsReturn() const { return purpose == Purpose::kDelete && std::holds_alternative<Mark>(operation.expected()); }
};

struct Failure {
  Error error;
  int count = 0;  // In a row.
  Instant at{};
  size_t operation = 0;  // Its key, if it was a write.
  int denials = 0;       // In a row.
};

// Makes sure that a resource is created once. Every phase but kIdle counts against the account's limit.
struct Creation {
  enum class Phase {
    kIdle,
    kReserved,   // The create waits for something else, such as a generated address.
    kRecorded,   // status.pendingCreate is being stored, or the create is being sent.
    kInDoubt,    // This leader or an earlier one sent the create, and its resource has not been seen yet.
    kAbandoned,  // The claim no longer waits for the create, which the account's status has yet to record.
    kUnread,     // An earlier leader's status names a resource, or a write may have left one. It has to be looked up.
  };

  Phase phase = Phase::kIdle;
  std::optional<WallTime> pending_create;  // The last status.pendingCreate that this process wrote or found.
  Instant in_doubt_since{};
  // The claim had lost its status, and any record of a create with it. Until then such a create may still show up.
  Instant unrecorded_until = Instant::min();
  bool found = false;    // It has held a resource since.
  int replacements = 0;  // Of resources that failed before they ever worked, in a row.

  bool pending() const { return phase == Phase::kRecorded || phase == Phase::kInDoubt || phase == Phase::kAbandoned; }
  // What the mark of the pending create carries. It follows from status.pendingCreate, so the next leader knows it too.
  std::string nonce() const;
  void Ended(const Send& send, const cloud::Outcome& outcome, Instant now);
};

// Direct reads by ID, which settle what a listing leaves open.
struct Reading {
  std::string unread_id;  // A create or an acquisition may have made this ours, so it has to be looked up.
  std::string gone_id;    // The cloud said that this does not exist.
  int polls = 0;          // Since the last write.
  Box<Failure> failure;

  void Ended(const Send& send, const cloud::Outcome& outcome);
};

// The writes that failed, and those that may still land.
struct Writing {
  Box<Failure> failure;
  std::string deleted_id;  // We asked for this to be deleted, so its absence is no surprise.
  // Until when a write whose outcome is unknown may still take effect. An acquisition counts as both.
  std::optional<Instant> change_lands_by;
  std::optional<Instant> acquisition_lands_by;

  // Null unless it was this very operation that failed last.
  const Failure* FailureOf(const cloud::Operation& operation) const;
  // Whether a lock or a policy is in the way. A single denial may be no more than a token that has just been replaced.
  bool IsForbidden() const;
  void Ended(const Send& send, const cloud::Outcome& outcome, Instant now);
};

// A resource has drifted if it needs a write although it had settled for the same spec, or needs the same write twice.
struct Drift {
  std::optional<size_t> settled_for;  // The spec's fingerprint.
  std::set<size_t> done;              // The keys of the operations since it last settled or was repaired.
  int repairs = 0;
  Instant last_repair{};

  void Ended(const Send& send, const cloud::Outcome& outcome, Instant now);
};

struct ClaimState {
  std::string uid;
  int64_t generation = 0;
  Instant changed_at{};  // When that generation was first seen, or a node that it leads to became another machine.

  Creation creation;
  Reading reading;
  Writing writing;
  Drift drift;
  // The free address of a pool that a write of this claim, or of the pool itself, is aimed at. No other may choose it.
  std::string reserved_id;

  // Catches up with the claim as Kubernetes has it.
  void Follow(const api::Claim& claim, Instant now);
  void ReadFailed(Error error, Instant now);
  void ReadSucceeded(const ResourceId& id, bool found);
  // This is also called for each poll of a pending operation.
  void Ended(const Send& send, const cloud::Outcome& outcome, Instant now);
};

class ClaimStateStore {
 public:
  void Follow(const api::Claim& claim, Instant now);
  void Forget(const ClaimName& claim);
  bool Follows(const ClaimName& claim) const { return states_.contains(claim); }

  // These two are for a claim that is followed.
  const ClaimState& StateOf(const ClaimName& claim) const { return states_.at(claim); }
  void Remember(const ClaimName& claim, ClaimState state);

  // The claim that one of our marks stands for, or null.
  const ClaimName* ClaimFor(const Mark& mark) const { return ClaimWithKey(ClaimKeyOf(mark)); }
  const ClaimName* ClaimWithKey(const std::string& key) const;
  // The claims whose creation is not idle.
  const std::set<ClaimName>& creating() const { return creating_; }

 private:
  std::map<ClaimName, ClaimState> states_;
  std::map<std::string, const ClaimName*> by_claim_key_;
  std::set<ClaimName> creating_;
};

}  // namespace claimant::lifecycle
