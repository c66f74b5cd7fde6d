// The outcome of reconciling a source, which is a Service or a Node. Their controllers only generate claims and pass on
// the claims' status, and never call a cloud. They are pure: the same view gives the same plan.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "operator/controllers/sources/view.h"

namespace claimant::sources {

struct CreateClaim {
  ClaimName name;
  Json object;
};
struct PatchClaim {
  ClaimName name;
  Json patch;  // A JSON merge patch.

  // Sets the one field at `path`.
  static PatchClaim Of(ClaimName name, const std::vector<std::string_view>& path, Json value);
};
struct DeleteClaim {
  ClaimName name;
};
// Tells a deleted claim whether its resource is to go too.
struct NoteDeletion {
  ClaimName name;
  api::Deletion deletion;
};
struct SetServiceFinalizer {
  bool present = false;
  ClaimName balancer;  // The finalizer is removed only if the API server confirms that the Service does not own this.
  bool drops_stock = false;  // The stock controller's finalizer is removed in the same write.
};
struct AnnotateService {
  Json annotations;  // A null value removes one.
};
struct PatchServiceStatus {
  Json status;
  // Set if the ingress is changed on this claim's word, which the API server then has to confirm.
  std::optional<ClaimName> balancer;
};
struct SetNetworkUnavailable {
  bool unavailable = false;
};

using Change = std::variant<CreateClaim, PatchClaim, DeleteClaim, NoteDeletion, SetServiceFinalizer, AnnotateService,
                            PatchServiceStatus, SetNetworkUnavailable>;

// An Event on the source.
struct Notice {
  std::string reason;
  std::string message;
  std::optional<api::Reason> failure;  // Set if it tells why the source is not Ready.

  auto operator<=>(const Notice&) const = default;
};

struct ServiceState {
  std::string account;
  api::Reason reason = api::Reason::kProvisioning;
  bool has_address = false;
  std::optional<WallTime> address_changed;
};

struct Plan {
  // Unset once the source is reconciled, or while it waits for a claim.
  std::optional<Change> change;
  // Recorded once the change has been made.
  std::optional<Notice> news;
  // Every plan repeats a warning for as long as its cause lasts.
  std::vector<Notice> warnings;
  // What should requeue the source, besides its own claims and the accounts' specs and capabilities.
  std::set<Topic> awaits;
  // For metrics. It is set for a Service that Claimant serves or is releasing.
  std::optional<ServiceState> state;

  // Adds a warning unless the readiness is Provisioning, or Ready without a message.
  void Warn(const api::Readiness& readiness, const std::string& prefix = "");
};

// A claim as its source wants it. The spec spells out the CRD's defaults, so it compares equal to what is stored.
struct Wanted {
  ClaimName name;
  Json spec;
  Sharers sharers;  // Only a Service's balancer has any.
  // The claim is then created with its finalizer, or the resource would be left behind if the source went at once.
  bool resource_may_exist = false;

  Json ToObject(const Json& owner_references) const;
};

Json OwnerReference(const Source& owner, const std::string& uid, bool controller = true);

// Creates or patches the claim. There is no change if it is up to date, or while one of that name is being deleted.
std::optional<Change> ApplyClaim(const View& view, const Wanted& wanted, const Json& owner_references);
// Patches a claim that exists, even if it is being deleted.
std::optional<Change> UpdateClaim(const View& view, const Wanted& wanted, const Json& owner_references);

// Notes on a deleted claim whether its source still wants the resource, unless that is noted already.
std::optional<Change> NoteIfDeleted(const api::Claim& claim, bool still_wanted);

// The claim's readiness, which is Provisioning unless its status describes its present spec.
api::Readiness ReadinessOf(const api::Claim& claim);
// Whether the balancer is built, by a status that is of its present spec.
bool IsBuiltToSpec(const api::Claim& balancer);

// Replaces the condition of that type. A null `condition` removes it.
Json WithCondition(const Json& conditions, std::string_view type, const Json& condition);

}  // namespace claimant::sources
