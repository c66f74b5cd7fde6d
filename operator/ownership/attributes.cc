#include "operator/ownership/attributes.h"

#include <algorithm>

#include "operator/base/digest.h"

namespace claimant {
namespace {

constexpr const char* kBirth = "born";
constexpr const char* kClaim = "claim";
constexpr const char* kFormer = "former";
constexpr const char* kHandovers = "moves";
constexpr const char* kOwnedIp = "ip";
constexpr const char* kBorrowedIp = "use";
constexpr const char* kInternalAddress = "vip";
constexpr const char* kNamespace = "ns";
constexpr const char* kNonce = "nonce";
constexpr const char* kOrigin = "origin";
constexpr const char* kPool = "pool";
constexpr const char* kPublic = "public";
constexpr const char* kRetained = "retained";
// In the order of Origin.
constexpr std::array<std::string_view, 4> kOrigins{"created", "adopted", "taken-over", "stock"};

constexpr size_t kMaxValueLength = 63;        // The strictest cloud allows no longer label value.
constexpr size_t kMaxPooledClaimLength = 40;  // That leaves room for the attribute "pool".
constexpr size_t kShortLength = 8;
// With these bounds, the longest mark still fits a description field of 255 characters.
constexpr size_t kMaxFormerOwners = 4;
constexpr int64_t kMaxHandovers = 999'999;
constexpr size_t kIdHashLength = 15;

IdentityParts PartsOf(const Mark& mark) { return IdentityParts::Parse(mark.identity).value_or(IdentityParts()); }

std::string ValueOf(const Mark& mark, std::string_view key) {
  return std::string(mark.attributes.Find(key).value_or(""));
}

std::vector<std::string> FormerOwnersOf(const Mark& mark) { return Split(ValueOf(mark, kFormer), '.'); }

std::string Seconds(WallTime time) {
  return std::to_string(std::chrono::floor<std::chrono::seconds>(time).time_since_epoch().count());
}

std::string Shortened(const ClusterId& cluster) { return cluster.base32().substr(0, kShortLength); }

}  // namespace

std::string ClaimKeyOf(const ClaimName& claim) {
  return ShortHash(fmt::format("{}/{}/{}", NamesOf(claim).claim, claim.ns, claim.name), IdentityParts::kClaimKeyLength);
}

std::string ClaimKeyOf(const Mark& mark) { return PartsOf(mark).claim_key; }

ClusterId ClusterOf(const Mark& mark) { return ClusterId::Of(PartsOf(mark)); }

std::string DescribeOwnerOf(const Mark& mark) {
  return fmt::format("cluster {} (prefix \"{}\")", ClusterOf(mark).ToString(), PartsOf(mark).prefix);
}

std::string NamespaceHashOf(std::string_view ns) { return ShortHash(ns, kShortLength); }

std::string NamespaceHashOf(const Mark& mark) { return ValueOf(mark, kNamespace); }

std::string ReadableClaimOf(const Mark& mark) {
  std::string readable = Printable(ValueOf(mark, kClaim), kMaxValueLength);
  const size_t dot = readable.find('.');
  if (mark.attributes.Find(kNamespace) && dot != std::string::npos) readable[dot] = '/';
  return readable;
}

void SetClaim(Mark& mark, const ClaimName& claim) {
  mark.attributes.Set(kNamespace, claim.ns.empty() ? std::nullopt : std::optional(NamespaceHashOf(claim.ns)));
  if (claim.IsPool() && PoolKeyOf(mark).empty()) mark.attributes.Set(kPool, ClaimKeyOf(claim));
  // A label value cannot hold a slash, and a namespace cannot hold a dot.
  const std::string readable = claim.ns.empty() ? claim.name : claim.ns + "." + claim.name;
  const size_t room = PoolKeyOf(mark).empty() ? kMaxValueLength : kMaxPooledClaimLength;
  mark.attributes.Set(kClaim, !readable.empty() && readable.size() <= room ? std::optional(readable) : std::nullopt);
}

std::string_view PoolKeyOf(const Mark& mark) { return mark.attributes.Find(kPool).value_or(""); }

bool IsFreeInPool(const Mark& mark) {
  const std::string_view pool = PoolKeyOf(mark);
  return pool.size() == IdentityParts::kClaimKeyLength && mark.identity.ends_with(pool);
}

bool WasBornAt(const Mark& mark, WallTime pending_create) { return ValueOf(mark, kBirth) == Seconds(pending_create); }

void SetBirth(Mark& mark, std::optional<WallTime> pending_create) {
  mark.attributes.Set(kBirth, pending_create ? std::optional(Seconds(*pending_create)) : std::nullopt);
}

bool IsRetained(const Mark& mark) { return ValueOf(mark, kRetained) == "true"; }

void SetRetained(Mark& mark, bool retained) {
  mark.attributes.Set(kRetained, retained ? std::optional("true") : std::nullopt);
}

std::string NonceOf(const Mark& mark) { return ValueOf(mark, kNonce); }

void SetNonce(Mark& mark, std::optional<std::string> nonce) { mark.attributes.Set(kNonce, std::move(nonce)); }

Origin OriginOf(const Mark& mark) {
  const auto* found = std::ranges::find(kOrigins, ValueOf(mark, kOrigin));
  return found == kOrigins.end() ? Origin::kCreated : static_cast<Origin>(found - kOrigins.begin());
}

void SetOrigin(Mark& mark, Origin origin) {
  mark.attributes.Set(kOrigin, std::string(kOrigins[static_cast<size_t>(origin)]));
}

void SetInheritance(Mark& mark, const Inheritance& inheritance) {
  if (const auto& id = inheritance.floating_ip) {
    mark.attributes.Set(inheritance.owned ? kOwnedIp : kBorrowedIp, ShortHash(id->text(), kIdHashLength));
  }
  if (inheritance.is_public) mark.attributes.Set(kPublic, "true");
  if (!inheritance.internal_address) return;
  // A label value cannot hold a colon.
  std::string text = inheritance.internal_address->ToString();
  std::ranges::replace(text, ':', 'x');
  mark.attributes.Set(kInternalAddress, text);
}

bool WasPublic(const Mark& mark) { return InheritsFloatingIp(mark) || ValueOf(mark, kPublic) == "true"; }

bool InheritsFloatingIp(const Mark& mark) { return OwnsInheritedFloatingIp(mark) || mark.attributes.Find(kBorrowedIp); }

bool InheritsFloatingIp(const Mark& mark, const ResourceId& id) {
  return ValueOf(mark, OwnsInheritedFloatingIp(mark) ? kOwnedIp : kBorrowedIp) == ShortHash(id.text(), kIdHashLength);
}

bool OwnsInheritedFloatingIp(const Mark& mark) { return mark.attributes.Find(kOwnedIp).has_value(); }

std::optional<IpAddress> InheritedInternalAddressOf(const Mark& mark) {
  std::string text = ValueOf(mark, kInternalAddress);
  std::ranges::replace(text, 'x', ':');
  const Result<IpAddress> address = IpAddress::Parse(text);
  return address ? std::optional(*address) : std::nullopt;
}

bool WasOwnedBy(const Mark& mark, const ClusterId& cluster) {
  return std::ranges::count(FormerOwnersOf(mark), Shortened(cluster)) > 0;
}

int64_t HandoversOf(const Mark& mark) {
  return std::clamp<int64_t>(ParseInt(ValueOf(mark, kHandovers)).value_or(0), 0, kMaxHandovers);
}

void AddFormerOwner(Mark& mark, const ClusterId& cluster) {
  std::vector<std::string> former = FormerOwnersOf(mark);
  std::erase(former, Shortened(cluster));
  former.insert(former.begin(), Shortened(cluster));
  former.resize(std::min(former.size(), kMaxFormerOwners));
  mark.attributes.Set(kFormer, Join(former, "."));
  mark.attributes.Set(kHandovers, std::to_string((HandoversOf(mark) + 1) % kMaxHandovers));
}

}  // namespace claimant
