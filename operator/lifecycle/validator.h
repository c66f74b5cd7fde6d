// What makes a claim wrong, given its account and the other claims. It asks no cloud. Admission can race or be off, so
// the webhook and the reconciler apply the same rules.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "operator/api/cluster_cache.h"

namespace claimant::lifecycle {

// A claim, and what it is checked against.
struct Review {
  const api::Claim& claim;
  const api::Account& account;
  const api::ClusterCache& cluster;

  // The refusal, unless the claim's namespace matches `selector`, which is the account's spec.allow.<permission>.
  std::optional<FieldError> NeedPermission(const std::optional<api::Selector>& selector, std::string_view permission,
                                           std::string field, std::string_view deed) const;
  // The refusal, unless the claim may draw from the pool that this field leads to.
  std::optional<FieldError> NeedAdmission(const api::Claim& pool, std::string field) const;
};

// A feature that a claim uses, and the field that asks for it.
struct Need {
  Feature feature;
  std::string field;
};

class Validator {
 public:
  virtual ~Validator() = default;

  // What the claim asks for that its account cannot do, or that contradicts another claim.
  FieldErrors Validate(const Review& review, const Capabilities& capabilities) const;
  // Why the claim's namespace may not ask for this. By default it checks spec.allow.claims, spec.allow.existing
  // and the selector of a pool that it names.
  virtual std::optional<FieldError> Authorize(const Review& review) const;
  // The changes to a spec that would need a new resource.
  virtual std::vector<FieldError> CheckUpdate(const Json& spec, const Json& old, const api::ClaimStatus& status,
                                              const api::ClusterCache& cluster) const = 0;
  // The error for the loser of two claims that ClusterCache::ConflictsWith finds.
  virtual FieldError DescribeConflict(const api::Claim& loser, const api::Claim& winner) const = 0;

 private:
  virtual std::vector<Need> NeedsOf(const api::Claim& claim) const = 0;
  virtual void Check(const Review& /*review*/, const Capabilities& /*capabilities*/, FieldErrors& /*errors*/) const {}
};

FieldError Immutable(std::string_view field);
// An error for each of these fields that has changed.
std::vector<FieldError> CheckUnchanged(const Json& spec, const Json& old,
                                       std::initializer_list<std::string_view> fields);
FieldError AlreadyClaimed(std::string field, const api::Claim& winner, std::string_view what, std::string_view way_out);

}  // namespace claimant::lifecycle
