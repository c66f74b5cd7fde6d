// The conditions Ready and Stalled, which always share one reason.
#pragma once

#include <optional>
#include <string>

#include "operator/base/json.h"

namespace claimant::api {

enum class Reason {
  kReady,
  kProvisioning,
  kAccountNotReady,
  kNotAllowed,
  kInvalidSpec,
  kAmbiguous,
  kConflict,
  kPrefixConflict,
  kOwnedByOther,
  kLimitReached,
  kQuotaExceeded,
  kPoolExhausted,
  kContested,
  kLost,
  kCloudError,
  kObserving,
  kNoMembers,
  kTrafficBlocked,
  kExposed,
  kStockController,
  // Of Services only.
  kNotTakenOver,
  kUnconfirmed,
  // Of accounts and pools only.
  kDeleting,
  // Of accounts only.
  kHandingBack,
  kCredentialsMissing,
  kCredentialsInvalid,
  kScopeChanged,
};

std::string_view NameOf(Reason reason);

struct Readiness {
  Reason reason = Reason::kProvisioning;
  std::string message;
  // It will not change until a person acts.
  bool stalled = false;
  // When each condition last changed its status.
  WallTime ready_since{};
  WallTime stalled_since{};

  // Stalled if the reason implies it.
  static Readiness Of(Reason reason, std::string_view message);
  template <typename First, typename... Rest>
  static Readiness Of(Reason reason, fmt::format_string<First, Rest...> format, First&& first, Rest&&... rest) {
    return Of(reason, fmt::format(format, std::forward<First>(first), std::forward<Rest>(rest)...));
  }
  static Readiness Of(const Error& error);
  static std::optional<Readiness> Parse(const Json& conditions);

  bool ready() const { return reason == Reason::kReady; }
  // Work goes on, or waits for the cloud or the account. Nothing holds it up that an edit of the spec could mend.
  bool under_way() const {
    return reason == Reason::kProvisioning || reason == Reason::kAccountNotReady ||
           (reason == Reason::kCloudError && !stalled);
  }
  // With transition times: those of `before` where the status is the same, else `now`.
  Readiness After(const std::optional<Readiness>& before, WallTime now) const;
  Json ToConditions(int64_t generation) const;

  bool operator==(const Readiness&) const = default;
};

Json ConditionOf(std::string_view type, std::string_view status, std::string_view reason, std::string_view message,
                 WallTime since, int64_t generation);

}  // namespace claimant::api
