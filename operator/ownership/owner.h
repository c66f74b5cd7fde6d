// Who owns what. Every write to a cloud is built from one of the proofs here, and only an Owner can make them.
#pragma once

#include <optional>
#include <string>

#include "operator/model/resource.h"
#include "operator/ownership/attributes.h"
#include "operator/ownership/cluster_id.h"

namespace claimant {

// Proof that a floating IP may be attached and detached: it is ours, or borrowed. Like every proof, it refers to the
// resource, which must outlive it.
class Usable {
 public:
  const Resource& operator*() const { return *resource_; }
  const Resource* operator->() const { return resource_; }

 protected:
  explicit Usable(const Resource& resource) : resource_(&resource) {}

 private:
  friend class Owner;
  const Resource* resource_;
};

// Proof that a resource carries our mark.
class Owned : public Usable {
 public:
  const Mark& mark() const { return *(*this)->mark; }
  // Whether it is meant to outlive its claim.
  bool retained() const { return IsRetained(mark()); }
  // A copy of the mark in which only the retained attribute differs.
  Mark MarkRetained(bool retained) const;
  // For an address of a pool: its mark once this claim holds it. With the name of a pool, which is only for people and
  // may be empty, it is free in the pool that it came from.
  Mark MarkHeldBy(const ClaimName& holder, bool retained) const;

 private:
  friend class Owner;
  using Usable::Usable;
};

// Proof for a create: the mark that the request must carry, and a name to go with it.
class Permit {
 public:
  const Mark& mark() const { return mark_; }
  // "<prefix>-<namespace>-<name>-<hash>" in a-z, 0-9 and "-", cut to `limit` (at least 32) before the hash.
  std::string Name(size_t limit) const;
  // For a cloud where a create overwrites its namesake. It is the same, unless the permit is WithNewName.
  std::string UnusedName(size_t limit) const;
  Permit WithNonce(std::string nonce) const;
  // For a claim whose usual name is taken, or may yet be. Each nonce then gives another.
  Permit WithNewName() const;
  // Whether a resource was named for this permit's claim, whichever has it now.
  bool GaveNameTo(const Resource& resource) const;

 private:
  friend class Owner;
  Permit(Mark mark, std::string stem) : mark_(std::move(mark)), stem_(std::move(stem)) {}
  Mark mark_;
  std::string stem_;
  std::string serial_;  // Tells the names of a pool's addresses apart, which their identities do not.
  bool needs_new_name_ = false;
};

// Proof that a resource may be made ours, with the mark and name that it is to get.
class Acquisition {
 public:
  const Resource& operator*() const { return *resource_; }
  const Resource* operator->() const { return resource_; }
  const Permit& permit() const { return permit_; }
  // Whether the resource was made outside Claimant, as opposed to being taken over from another cluster.
  bool adopting() const { return !resource_->mark; }

 private:
  friend class Owner;
  Acquisition(const Resource& resource, Permit permit) : resource_(&resource), permit_(std::move(permit)) {}
  const Resource* resource_;
  Permit permit_;
};

// Whose a resource is, as seen by one owner.
enum class Ownership {
  kOurs,
  kOursFromTheFuture,  // Our identity under a mark version that this release cannot read.
  kSamePrefix,         // Our prefix and another cluster's ID.
  kOtherOwner,
  kUnmarked,  // It has no mark, or it is in another project, where a mark means nothing.
};

// One cluster, under one prefix, in one project.
class Owner {
 public:
  Owner(std::string prefix, ClusterId cluster, std::string project)
      : prefix_(std::move(prefix)), cluster_(std::move(cluster)), project_(std::move(project)) {}

  Ownership OwnershipOf(const Resource& resource) const;
  std::optional<Owned> Prove(const Resource& resource) const;
  std::optional<Owned> Prove(Resource&&) const = delete;
  Permit PermitFor(const ClaimName& claim, bool retained, Origin origin = Origin::kCreated) const;
  // For one more free address, whose create is on record with this status.pendingCreate.
  Permit PermitForPool(const ClaimName& pool, bool retained, WallTime pending_create) const;

  // These three give a proof only for a resource that is in our project and carries no mark.
  std::optional<Usable> Borrow(const Resource& resource) const;
  std::optional<Acquisition> Adopt(const Resource& resource, const ClaimName& claim, bool retained,
                                   const Inheritance& inheritance = {}) const;
  // For what the stock controller made. Its origin is kAdopted if that controller would never have deleted it.
  std::optional<Acquisition> Inherit(const Resource& resource, const ClaimName& claim, bool retained, Origin origin,
                                     const Inheritance& inheritance = {}) const;
  // Gives a proof only if cluster `from` owns the resource in our project, under a mark that this release can read.
  std::optional<Acquisition> TakeOver(const Resource& resource, const ClusterId& from, const ClaimName& claim) const;

  const std::string& prefix() const { return prefix_; }
  const ClusterId& cluster() const { return cluster_; }
  bool operator==(const Owner&) const = default;

 private:
  std::string prefix_;
  ClusterId cluster_;
  std::string project_;
};

}  // namespace claimant
