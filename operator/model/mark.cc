#include "operator/model/mark.h"

#include <algorithm>

namespace claimant {
namespace {

std::string_view Unpack(std::string_view& packed) {
  const size_t colon = packed.find(':');
  const std::string_view text = packed.substr(colon + 1, *ParseInt(packed.substr(0, colon)));
  packed.remove_prefix(colon + 1 + text.size());
  return text;
}

bool IsBase32(std::string_view text) {
  return std::ranges::all_of(text, [](char c) { return (c >= 'a' && c <= 'z') || (c >= '2' && c <= '7'); });
}

}  // namespace

Attributes::Attributes(const StringMap& all) {
  for (const auto& [key, value] : all) packed_ += fmt::format("{}:{}{}:{}", key.size(), key, value.size(), value);
  packed_.shrink_to_fit();
}

StringMap Attributes::All() const {
  StringMap all;
  for (std::string_view rest = packed_; !rest.empty();) {
    const std::string_view key = Unpack(rest);
    all.emplace(key, Unpack(rest));
  }
  return all;
}

std::optional<std::string_view> Attributes::Find(std::string_view key) const {
  for (std::string_view rest = packed_; !rest.empty();) {
    const bool found = Unpack(rest) == key;
    if (const std::string_view value = Unpack(rest); found) return value;
  }
  return std::nullopt;
}

void Attributes::Set(const std::string& key, std::optional<std::string> value) {
  StringMap all = All();
  all.erase(key);
  if (value) all.emplace(key, *std::move(value));
  *this = all;
}

std::optional<Mark> Mark::FromText(std::string_view text) {
  // Someone may have added a note, on a line of its own.
  std::string line(Trim(text));
  std::ranges::replace_if(line, [](char c) { return c == '\n' || c == '\r' || c == '\t'; }, ' ');
  const std::vector<std::string> words = Split(line, ' ');
  if (words.empty() || !IdentityParts::Parse(words.front())) return std::nullopt;
  StringMap attributes;
  for (size_t i = 1; i < words.size(); ++i) {
    if (words[i].empty() || words[i] == "=") continue;
    const size_t equals = words[i].find('=');
    attributes[words[i].substr(0, equals)] = equals == std::string::npos ? "" : words[i].substr(equals + 1);
  }
  return Mark{words.front(), attributes};
}

std::string Mark::ToText() const {
  std::string text = identity;
  for (const auto& [key, value] : attributes.All())
    text += fmt::format(" {}{}{}", key, value.empty() ? "" : "=", value);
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
  const std::string_view cluster = tail.substr(1, kClusterLength);
  const std::string_view claim_key = tail.substr(kTail - kClaimKeyLength);
  const bool framed =
      identity.starts_with("cl") && identity[kHead - 1] == '-' && tail[0] == '-' && tail[1 + kClusterLength] == '-';
  if (!framed || !IsBase32(cluster) || !IsBase32(claim_key)) return std::nullopt;
  return IdentityParts{.version = identity[2],
                       .prefix = std::string(identity.substr(kHead, identity.size() - kHead - kTail)),
                       .cluster = std::string(cluster),
                       .claim_key = std::string(claim_key)};
}

std::string IdentityParts::ToString() const {
  return fmt::format("cl{}-{}-{}-{}", version, prefix, cluster, claim_key);
}

}  // namespace claimant
