#include "e2e/fuzz/mutate.h"

#include "operator/base/json.h"

namespace claimant::fuzz {
namespace {

// Every value, with its key if it has one.
void Collect(Json& json, std::string_view key, std::vector<std::pair<std::string, Json*>>& all) {
  all.emplace_back(key, &json);
  for (Json& item : json.Items()) Collect(item, "", all);
  for (const Json::Member& member : json.Members()) Collect(json.At(member.first), member.first, all);
}

std::pair<std::string, Json*> AnyValueOf(Json& json, std::mt19937& random) {
  std::vector<std::pair<std::string, Json*>> all;
  Collect(json, "", all);
  return all[random() % all.size()];
}

}  // namespace

std::string MutateBytes(std::string text, std::string_view other, std::mt19937& random) {
  constexpr std::string_view kMeaningful = "\"'\\\n\r\t #;=:,./-*&!%@?[]{}019";
  const size_t at = random() % (text.size() + 1);
  const size_t length = 1 + (random() % 16);
  switch (random() % 5) {
    case 0: return text.erase(at, length);
    case 1: return text.insert(at, other.substr(random() % (other.size() + 1), length));
    case 2: return text.insert(at, 1, kMeaningful[random() % kMeaningful.size()]);
    case 3: return text.replace(at, 1, 1, static_cast<char>('0' + (random() % 10)));
    default: return text.replace(at, 1, 1, static_cast<char>(random()));
  }
}

std::optional<std::string> MutateJson(std::string_view text, std::string_view other, std::mt19937& random) {
  static const Json oddities = Json::Array(
      {nullptr, true, -1, 0, 65536, INT64_MAX, 1.5, "", "..", "a\n\x1b\u009b", Json::Array(), Json::Object()});
  Result<Json> json = Json::Parse(text);
  Result<Json> donor = Json::Parse(other);
  if (!json || !donor) return std::nullopt;
  Json& value = *AnyValueOf(*json, random).second;
  const auto [key, given] = AnyValueOf(*donor, random);

  const unsigned choice = random() % 4;
  if (choice == 0) {
    value = oddities[random() % oddities.Items().size()];
  } else if (choice == 1) {
    value = *given;
  } else if (value.IsArray()) {
    value.Append(choice == 2 ? value[0] : *given);
  } else if (choice == 2 && !value.Members().empty()) {
    value.Erase(std::string(value.Members()[random() % value.Members().size()].first));
  } else if (value.IsObject()) {
    value.Set(key, *given);
  } else {
    value = MutateBytes(value.Text(), given->Text(), random);
  }
  return json->Dump();
}

}  // namespace claimant::fuzz
