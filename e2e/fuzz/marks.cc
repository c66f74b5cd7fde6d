// Marks as anybody in the project may have edited them, and the marks and names of any legal claim.
#include <algorithm>

#include "e2e/fuzz/targets.h"
#include "operator/ownership/owner.h"
#include "operator/providers/hetzner/labels.h"

namespace claimant::fuzz {
namespace {

constexpr std::string_view kAlphanumeric = "abcdefghijklmnopqrstuvwxyz0123456789";
constexpr size_t kNeutronDescriptionLength = 255;

const ClusterId& Us() {
  static const ClusterId id = *ClusterId::Parse("00000000-0000-0000-0000-000000000000");
  return id;
}

const ClusterId& Them() {
  static const ClusterId id = *ClusterId::Parse("0b1f6c52-7f0e-4c55-9d0a-3a5e1c2b4d6f");
  return id;
}

Resource Carrying(const Mark& mark) { return {.id = *ResourceId::Parse("id"), .project = "project", .mark = mark}; }

// A Kubernetes name from any bytes. It may have the characters of `inner`, each between letters or digits.
std::string LegalName(std::string_view bytes, size_t limit, std::string_view inner) {
  std::string name = "a";
  for (const char c : bytes.substr(0, limit - 1)) {
    const bool fits = inner.find(c) != inner.npos && inner.find(name.back()) == inner.npos;
    name += fits ? c : kAlphanumeric[static_cast<unsigned char>(c) % kAlphanumeric.size()];
  }
  if (inner.find(name.back()) != inner.npos) name.back() = 'z';
  return name;
}

bool IsLabel(std::string_view text, size_t limit, std::string_view inner) {
  return !text.empty() && text.size() <= limit && kAlphanumeric.find(text.front()) != text.npos &&
         kAlphanumeric.find(text.back()) != text.npos &&
         text.find_first_not_of(std::string(kAlphanumeric).append(inner)) == text.npos;
}

void RequireItFitsEveryCloud(const Permit& permit) {
  for (const size_t limit : {32, 63, 80, 255}) Require(IsLabel(permit.Name(limit), limit, "-"), "a name is legal");
  const Mark& mark = permit.mark();
  Require(mark.ToText().size() <= kNeutronDescriptionLength && Mark::FromText(mark.ToText()) == mark,
          "a mark survives as a description");
  const StringMap labels = hetzner::LabelsOf(mark);
  for (const auto& [key, value] : labels) Require(IsLabel(value, 63, "-."), "a label's value is legal");
  Require(hetzner::MarkIn(labels) == mark, "a mark survives as labels");
}

void CheckAClaimNamedBy(std::string_view bytes) {
  const std::string prefix = LegalName(bytes, IdentityParts::kMaxPrefixLength, "-");
  const std::string ns = LegalName(bytes.substr(bytes.size() / 4 * 3), 63, "-");
  const ClaimName claim{Kind::kLoadBalancer, ns, LegalName(bytes.substr(bytes.size() / 2), 253, "-.")};
  const Owner us(prefix, Us(), "project");
  const Owner them(prefix, Them(), "project");
  const Permit permit = us.PermitFor(claim, true);
  RequireItFitsEveryCloud(permit);
  const Resource ours = Carrying(permit.mark());
  Require(us.Prove(ours) && !them.Prove(ours), "only the cluster that made a mark owns it");
  const auto handover = them.TakeOver(ours, Us(), claim);
  Require(handover.has_value(), "what is marked can be handed over");
  RequireItFitsEveryCloud(handover->permit());
}

}  // namespace

bool CheckMarks(std::string_view input) {
  CheckAClaimNamedBy(input);

  const std::optional<Mark> mark = Mark::FromText(input);
  if (!mark) return false;
  Require(Trim(input).starts_with(mark->identity), "the identity comes first");
  Require(Mark::FromText(mark->identity + "\r\nA note").has_value(), "a note below a mark does not hide it");
  Require(Mark::FromText(mark->ToText()) == mark, "a mark can be written and read again");
  Require(IsPrintable(DescribeOwnerOf(*mark) + ReadableClaimOf(*mark)), "what is shown of a mark is printable");

  const Resource resource = Carrying(*mark);
  const auto owned = Owner("prod", Us(), "project").Prove(resource);
  // What follows our cluster's ID is the claim key and nothing else.
  const std::string ours = "cl1-prod-" + std::string(26, 'a') + "-";
  Require(owned.has_value() == (mark->identity.starts_with(ours) && mark->identity.size() == ours.size() + 16),
          "we own just what has our version, prefix and cluster");
  Require(!Owner("prod", Us(), "elsewhere").Prove(resource), "a mark means nothing in another project");
  if (!owned) return true;

  std::optional<Mark> rewritten = Mark::FromText(owned->MarkRetained(!owned->retained()).ToText());
  Require(rewritten && IsRetained(*rewritten) != owned->retained(), "a rewrite changes what it is meant to");
  Mark rest = *mark;
  rest.attributes.Set("retained", std::nullopt);
  rewritten->attributes.Set("retained", std::nullopt);
  Require(rewritten == rest, "a rewrite keeps everything else");
  return true;
}

}  // namespace claimant::fuzz
