#pragma once

#include <compare>
#include <string>
#include <string_view>

#include "operator/base/result.h"
#include "operator/model/mark.h"

namespace claimant {

// The UID of a cluster's kube-system namespace. It is not configurable: a copied setting is how clusters collide.
class ClusterId {
 public:
  static Result<ClusterId> Parse(std::string_view uuid);
  static ClusterId Of(const IdentityParts& identity) { return ClusterId(identity.cluster); }

  // As Kubernetes shows it.
  std::string ToString() const;
  // As marks carry it.
  const std::string& base32() const { return base32_; }

  auto operator<=>(const ClusterId&) const = default;

 private:
  explicit ClusterId(std::string base32) : base32_(std::move(base32)) {}
  std::string base32_;
};

}  // namespace claimant
