// Who owns what. Every write to a cloud is built from one of the two proofs here, and only an Owner can make them.
#pragma once

#include <optional>
#include <string>

#include "operator/model/resource.h"
#include "operator/ownership/cluster_id.h"

namespace claimant {

// Proof that a resource carries our mark. It refers to the resource, which must outlive it.
class Owned {
 public:
  const Resource& operator*() const { return *resource_; }
  const Resource* operator->() const { return resource_; }

  const Mark& mark() const { return *resource_->mark; }
  // Whether it is meant to outlive its claim.
  bool retained() const;
  // Its mark with only that changed.
  Mark MarkRetained(bool retained) const;

 private:
  friend class Owner;
  explicit Owned(const Resource& resource) : resource_(&resource) {}
  const Resource* resource_;
};

// Proof for a create: the mark that the request must carry, and a name to go with it.
class Permit {
 public:
  const Mark& mark() const { return mark_; }
  // "<prefix>-<namespace>-<name>-<hash>" in a-z, 0-9 and "-", cut to `limit` (at least 32) before the hash.
  std::string Name(size_t limit) const;

 private:
  friend class Owner;
  Permit(Mark mark, std::string stem) : mark_(std::move(mark)), stem_(std::move(stem)) {}
  Mark mark_;
  std::string stem_;
};

// How a resource stands to an owner.
enum class Standing {
  kOurs,
  kOursFromTheFuture,  // Our identity under a mark version that this release cannot read.
  kSamePrefix,         // Our prefix and another cluster's ID.
  kOtherOwner,
  kUnmarked,  // Or in another project, where a mark means nothing.
};

// One cluster, under one prefix, in one project.
class Owner {
 public:
  Owner(std::string prefix, ClusterId cluster, std::string project)
      : prefix_(std::move(prefix)), cluster_(std::move(cluster)), project_(std::move(project)) {}

  Standing StandingOf(const Resource& resource) const;
  std::optional<Owned> Prove(const Resource& resource) const;
  std::optional<Owned> Prove(Resource&&) const = delete;
  Permit PermitFor(const ClaimName& claim, bool retained) const;

  const std::string& prefix() const { return prefix_; }
  const ClusterId& cluster() const { return cluster_; }
  bool operator==(const Owner&) const = default;

 private:
  std::string prefix_;
  ClusterId cluster_;
  std::string project_;
};

// The part of an identity that stands for the claim.
std::string ClaimKeyOf(const ClaimName& claim);
std::string ClaimKeyOf(const Mark& mark);

// What marks carry of a namespace, so that its resources can be counted without their claims.
std::string NamespaceHashOf(std::string_view ns);
std::string NamespaceHashOf(const Mark& mark);

// "default/kube-api", if the mark had room for it.
std::string ReadableClaimOf(const Mark& mark);

// `cluster 0b1f... (prefix "prod")`, for messages.
std::string DescribeOwnerOf(const Mark& mark);

}  // namespace claimant
