#include "operator/ownership/owner.h"

#include <algorithm>

#include "operator/base/digest.h"

namespace claimant {
namespace {

constexpr char kVersion = '1';
constexpr size_t kShortHashLength = 8;

}  // namespace

Mark Owned::MarkRetained(bool retained) const {
  Mark changed = mark();
  SetRetained(changed, retained);
  return changed;
}

Mark Owned::MarkHeldBy(const ClaimName& holder, bool retained) const {
  Mark changed = MarkRetained(retained);
  IdentityParts parts = *IdentityParts::Parse(changed.identity);
  parts.claim_key = holder.IsPool() ? std::string(PoolKeyOf(changed)) : ClaimKeyOf(holder);
  changed.identity = parts.ToString();
  SetClaim(changed, holder);
  SetBirth(changed, std::nullopt);
  return changed;
}

std::string Permit::Name(size_t limit) const {
  std::string stem = stem_.substr(0, limit - kShortHashLength - 1);
  while (stem.ends_with('-')) stem.pop_back();
  return stem + "-" + ShortHash(mark_.identity + serial_, kShortHashLength);
}

// The usual name is kept where it can be, since it stops a second create that a stale listing has led to.
std::string Permit::UnusedName(size_t limit) const {
  Permit permit = *this;
  if (needs_new_name_) permit.serial_ += NonceOf(mark_);
  return permit.Name(limit);
}

Permit Permit::WithNonce(std::string nonce) const {
  Permit permit = *this;
  SetNonce(permit.mark_, std::move(nonce));
  return permit;
}

bool Permit::GaveNameTo(const Resource& resource) const {
  return resource.name.ends_with("-" + ShortHash(mark_.identity, kShortHashLength));
}

Permit Permit::WithNewName() const {
  Permit permit = *this;
  permit.needs_new_name_ = true;
  return permit;
}

Ownership Owner::OwnershipOf(const Resource& resource) const {
  const auto parts = resource.mark ? IdentityParts::Parse(resource.mark->identity) : std::nullopt;
  if (!parts || resource.project != project_) return Ownership::kUnmarked;
  if (parts->prefix != prefix_) return Ownership::kOtherOwner;
  if (parts->cluster != cluster_.base32()) return Ownership::kSamePrefix;
  return parts->version == kVersion ? Ownership::kOurs : Ownership::kOursFromTheFuture;
}

std::optional<Owned> Owner::Prove(const Resource& resource) const {
  if (OwnershipOf(resource) != Ownership::kOurs) return std::nullopt;
  return Owned(resource);
}

Permit Owner::PermitFor(const ClaimName& claim, bool retained, Origin origin) const {
  Mark mark{.identity = IdentityParts{kVersion, prefix_, cluster_.base32(), ClaimKeyOf(claim)}.ToString()};
  SetClaim(mark, claim);
  SetOrigin(mark, origin);
  SetRetained(mark, retained);

  std::string stem = fmt::format("{}-{}{}{}", prefix_, claim.ns, claim.ns.empty() ? "" : "-", claim.name);
  std::ranges::replace(stem, '.', '-');
  return {std::move(mark), std::move(stem)};
}

Permit Owner::PermitForPool(const ClaimName& pool, bool retained, WallTime pending_create) const {
  Permit permit = PermitFor(pool, retained);
  SetBirth(permit.mark_, pending_create);
  permit.serial_ = FormatTime(pending_create);
  return permit;
}

std::optional<Usable> Owner::Borrow(const Resource& resource) const {
  if (resource.mark || resource.project != project_ || resource.kind() != Kind::kFloatingIp) return std::nullopt;
  return Usable(resource);
}

std::optional<Acquisition> Owner::Adopt(const Resource& resource, const ClaimName& claim, bool retained,
                                        const Inheritance& inheritance) const {
  std::optional<Acquisition> proof = Inherit(resource, claim, retained, Origin::kAdopted, inheritance);
  if (proof && claim.IsPool()) proof->permit_.serial_ = resource.id.text();
  return proof;
}

std::optional<Acquisition> Owner::Inherit(const Resource& resource, const ClaimName& claim, bool retained,
                                          Origin origin, const Inheritance& inheritance) const {
  if (resource.mark || resource.project != project_) return std::nullopt;
  Permit permit = PermitFor(claim, retained, origin);
  SetInheritance(permit.mark_, inheritance);
  return Acquisition(resource, std::move(permit));
}

std::optional<Acquisition> Owner::TakeOver(const Resource& resource, const ClusterId& from,
                                           const ClaimName& claim) const {
  const auto parts = resource.mark ? IdentityParts::Parse(resource.mark->identity) : std::nullopt;
  if (!parts || resource.project != project_ || parts->version != kVersion || parts->cluster != from.base32() ||
      from == cluster_) {
    return std::nullopt;
  }
  Permit permit = PermitFor(claim, false);
  Mark& mark = permit.mark_;
  mark.attributes = resource.mark->attributes;
  // The nonce means something only to the cluster that sent the create, and the former owners need its room.
  SetNonce(mark, std::nullopt);
  SetClaim(mark, claim);
  if (OriginOf(mark) == Origin::kCreated) SetOrigin(mark, Origin::kTakenOver);
  AddFormerOwner(mark, from);
  if (IsPooled(resource)) permit.serial_ = resource.id.text();
  return Acquisition(resource, std::move(permit));
}

}  // namespace claimant
