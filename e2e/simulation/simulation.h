// Runs the real controller and provider code against a simulated cloud, on simulated time, with a history and faults
// that a seed picks, and checks the promises of docs/explanation/promises.md.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <ostream>
#include <string>
#include <string_view>

namespace claimant::simulation {

inline constexpr std::array<std::string_view, 3> kProviders{"azure", "hetzner", "openstack"};

enum class Fault {
  // Faults of a request to the cloud.
  kLostRequest,
  kLostReply,
  kSlowReply,
  kLateWrite,
  kOverdueCreate,
  kUnauthorized,
  kConflict,
  kThrottled,
  kServerError,
  kErrorAfterActing,
  kFailedPage,
  kStaleListing,
  kFailedOperation,
  // Faults of the process, during any request.
  kCrash,
  kPause,
  // Faults of Kubernetes.
  kStaleCache,
  kFailedWrite,
  kUnconfirmedWrite,
  // What users and administrators do.
  kErasedStatus,
  kRestore,
  kHandover,
  kManualChange,
  kMistake,
};
inline constexpr std::array<std::string_view, 23> kFaultNames{"lost request",
                                                              "lost reply",
                                                              "slow reply",
                                                              "late write",
                                                              "overdue create",
                                                              "401",
                                                              "409",
                                                              "429",
                                                              "5xx",
                                                              "5xx after acting",
                                                              "failed page",
                                                              "stale listing",
                                                              "failed operation",
                                                              "crash",
                                                              "paused leader",
                                                              "stale cache",
                                                              "failed Kubernetes write",
                                                              "unconfirmed Kubernetes write",
                                                              "erased status",
                                                              "restore",
                                                              "handover",
                                                              "manual change",
                                                              "mistake"};

// Where a cloud's API makes a promise impossible. docs/explanation/promises.md has each under its name.
enum class Corner {
  kErasedNote,
  kIncompleteListing,
  kIdenticalRoute,
  kCrossedHandover,
  kUnfinishedHandover,
  kLateChange,
  kMissingClaim
};
inline constexpr std::array<std::string_view, 7> kCornerNames{
    "erased note",         "incomplete listing", "identical route", "crossed handover",
    "unfinished handover", "late change",        "missing claim"};

enum class Promise {
  kHandsOff,
  kNoLeaks,
  kBounded,
  kQuiet,
  kContained,
  kReachable,
  kAddressesStay,
  kFollowedOrRefused
};
inline constexpr std::array<std::string_view, 8> kPromiseNames{
    "Hands off",      "No leaks",           "Bounded", "Quiet", "Contained", "Ready means reachable",
    "Addresses stay", "Followed or refused"};

struct Violation {
  Promise promise;
  std::string what;

  std::string ToString() const;
};

struct Totals {
  int64_t seeds = 0;
  int64_t cloud_requests = 0;
  int64_t cloud_writes = 0;
  int64_t kubernetes_writes = 0;
  int64_t claims_ready = 0;
  int64_t claims_held_up = 0;  // For a reason that the checker confirmed.
  int64_t services_ready = 0;
  int64_t services_held_up = 0;
  int64_t addresses_replaced = 0;  // After the cloud had lost them.
  int64_t nodes_deleted = 0;
  int64_t services_inherited = 0;  // Of those that ended Ready.
  int64_t hand_backs = 0;
  int64_t simulated_seconds = 0;
  std::array<int64_t, kFaultNames.size()> faults{};
  std::array<int64_t, kCornerNames.size()> corners{};

  std::string ToString() const;
};

// Adds to `totals`, and gives the first promise that was broken. `provider` is one of kProviders.
std::optional<Violation> Simulate(std::string_view provider, uint64_t seed, Totals& totals,
                                  std::ostream* trace = nullptr);

}  // namespace claimant::simulation
