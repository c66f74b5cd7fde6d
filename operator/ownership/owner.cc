#include "operator/ownership/owner.h"

#include <algorithm>

#include "operator/base/digest.h"

namespace claimant {
namespace {

// Everything here is a stored format: see docs/ownership.md.
constexpr char kVersion = '1';
constexpr const char* kClaim = "claim";
constexpr const char* kNamespace = "ns";
constexpr const char* kOrigin = "origin";
constexpr const char* kRetained = "retained";

constexpr size_t kMaxAttributeLength = 63;  // A Hetzner label value.
constexpr size_t kShortHashLength = 8;

IdentityParts PartsOf(const Mark& mark) { return IdentityParts::Parse(mark.identity).value_or(IdentityParts()); }

}  // namespace

bool Owned::retained() const { return Lookup(mark().attributes, kRetained) == "true"; }

Mark Owned::MarkRetained(bool retained) const {
  Mark changed = mark();
  changed.attributes.erase(kRetained);
  if (retained) changed.attributes[kRetained] = "true";
  return changed;
}

std::string Permit::Name(size_t limit) const {
  std::string stem = stem_.substr(0, limit - kShortHashLength - 1);
  while (stem.ends_with('-')) stem.pop_back();
  return stem + "-" + ShortHash(mark_.identity, kShortHashLength);
}

Standing Owner::StandingOf(const Resource& resource) const {
  const auto parts = resource.mark ? IdentityParts::Parse(resource.mark->identity) : std::nullopt;
  if (!parts || resource.project != project_) return Standing::kUnmarked;
  if (parts->prefix != prefix_) return Standing::kOtherOwner;
  if (parts->cluster != cluster_.base32()) return Standing::kSamePrefix;
  return parts->version == kVersion ? Standing::kOurs : Standing::kOursFromTheFuture;
}

std::optional<Owned> Owner::Prove(const Resource& resource) const {
  if (StandingOf(resource) != Standing::kOurs) return std::nullopt;
  return Owned(resource);
}

Permit Owner::PermitFor(const ClaimName& claim, bool retained) const {
  const IdentityParts identity{kVersion, prefix_, cluster_.base32(), ClaimKeyOf(claim)};
  Mark mark{.identity = identity.ToString(), .attributes = {{kOrigin, "created"}}};
  if (retained) mark.attributes[kRetained] = "true";
  if (!claim.ns.empty()) mark.attributes[kNamespace] = NamespaceHashOf(claim.ns);

  // A label value cannot hold a slash, and a namespace cannot hold a dot.
  const std::string readable = claim.ns.empty() ? claim.name : claim.ns + "." + claim.name;
  if (readable.size() <= kMaxAttributeLength) mark.attributes[kClaim] = readable;

  std::string stem = prefix_ + "-" + readable;
  std::ranges::replace(stem, '.', '-');
  return {std::move(mark), std::move(stem)};
}

std::string ClaimKeyOf(const ClaimName& claim) {
  return ShortHash(fmt::format("{}/{}/{}", NamesOf(claim.kind).claim, claim.ns, claim.name),
                   IdentityParts::kClaimKeyLength);
}

std::string ClaimKeyOf(const Mark& mark) { return PartsOf(mark).claim_key; }

std::string NamespaceHashOf(std::string_view ns) { return ShortHash(ns, kShortHashLength); }

std::string NamespaceHashOf(const Mark& mark) { return Lookup(mark.attributes, kNamespace); }

std::string ReadableClaimOf(const Mark& mark) {
  std::string readable = Printable(Lookup(mark.attributes, kClaim), kMaxAttributeLength);
  const size_t dot = readable.find('.');
  if (mark.attributes.contains(kNamespace) && dot != std::string::npos) readable[dot] = '/';
  return readable;
}

std::string DescribeOwnerOf(const Mark& mark) {
  const IdentityParts parts = PartsOf(mark);
  return fmt::format("cluster {} (prefix \"{}\")", ClusterId::Of(parts).ToString(), parts.prefix);
}

}  // namespace claimant
