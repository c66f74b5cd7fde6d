#include "operator/model/mark.h"

#include <algorithm>

#include "operator/base/digest.h"

namespace claimant {

std::optional<Mark> Mark::FromText(std::string_view text) {
  // Someone may have added a note, on a line of its own.
  std::string line(Trim(text));
  std::ranges::replace_if(line, [](char c) { return c == '\n' || c == '\r' || c == '\t'; }, ' ');
  const std::vector<std::string> words = Split(line, ' ');
  if (words.empty() || !IdentityParts::Parse(words.front())) return std::nullopt;
  Mark mark{.identity = words.front()};
  for (size_t i = 1; i < words.size(); ++i) {
    if (words[i].empty() || words[i] == "=") continue;
    const size_t equals = words[i].find('=');
    mark.attributes[words[i].substr(0, equals)] = equals == std::string::npos ? "" : words[i].substr(equals + 1);
  }
  return mark;
}

std::string Mark::ToText() const {
  std::string text = identity;
  for (const auto& [key, value] : attributes) text += fmt::format(" {}{}{}", key, value.empty() ? "" : "=", value);
  return text;
}

std::optional<IdentityParts> IdentityParts::Parse(std::string_view identity) {
  // A prefix may contain hyphens, so the parts of fixed length are taken from both ends.
  constexpr size_t kHead = std::string_view("cl1-").size();
  constexpr size_t kTail = 1 + kClusterLength + 1 + kClaimKeyLength;
  const auto legal = [](char c) { return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || c == '-'; };
  if (identity.size() <= kHead + kTail || identity.size() > kHead + kMaxPrefixLength + kTail ||
      !std::ranges::all_of(identity, legal)) {
    return std::nullopt;
  }
  const std::string_view tail = identity.substr(identity.size() - kTail);
  IdentityParts parts{.version = identity[2],
                      .prefix = std::string(identity.substr(kHead, identity.size() - kHead - kTail)),
                      .cluster = std::string(tail.substr(1, kClusterLength)),
                      .claim_key = std::string(tail.substr(kTail - kClaimKeyLength))};
  if (parts.ToString() != identity || !DecodeBase32(parts.cluster) || !DecodeBase32(parts.claim_key))
    return std::nullopt;
  return parts;
}

std::string IdentityParts::ToString() const {
  return fmt::format("cl{}-{}-{}-{}", version, prefix, cluster, claim_key);
}

}  // namespace claimant
