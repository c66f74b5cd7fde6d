#include "operator/base/yaml.h"

#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <set>

namespace claimant {
namespace {

// Aliases can multiply a small file, so the result is bounded as well.
constexpr size_t kMaxExpandedBytes = 64U << 20U;
constexpr size_t kMaxKeys = 10'000;

Error ErrorAt(const YAML::Mark& mark, std::string_view cause) {
  return Invalid(fmt::format("not valid YAML at line {}: {}", mark.line + 1, cause));
}

Json TypedScalar(const std::string& text) {
  // YAML 1.1, which is what Kubernetes reads.
  constexpr std::array kTrue{"true", "True", "TRUE", "yes", "Yes", "YES", "on", "On", "ON", "y", "Y"};
  constexpr std::array kFalse{"false", "False", "FALSE", "no", "No", "NO", "off", "Off", "OFF", "n", "N"};
  if (std::ranges::find(kTrue, text) != kTrue.end()) return true;
  if (std::ranges::find(kFalse, text) != kFalse.end()) return false;
  if (text.find_first_not_of("0123456789.-eE") != std::string::npos) return text;

  const char* const end = text.data() + text.size();
  const auto all_read = [&](std::from_chars_result read) { return read.ec == std::errc() && read.ptr == end; };
  if (int64_t whole = 0; all_read(std::from_chars(text.data(), end, whole, text.starts_with('0') ? 8 : 10)))
    return whole;
  if (double number = 0; all_read(std::from_chars(text.data(), end, number))) return number;
  return text;
}

class Converter {
 public:
  explicit Converter(YamlScalars scalars) : scalars_(scalars) {}

  Result<Json> Convert(const YAML::Node& node, size_t depth) {
    bytes_ += sizeof(Json::Member) + node.Scalar().size();
    if (depth > kMaxJsonDepth) return ErrorAt(node.Mark(), "nested too deeply");
    if (bytes_ > kMaxExpandedBytes) return ErrorAt(node.Mark(), "too large once its aliases are expanded");
    if (node.IsMap()) return ConvertMap(node, depth);
    if (node.IsScalar()) {
      const bool plain = node.Tag() == "?";
      return plain && scalars_ == YamlScalars::kTyped ? TypedScalar(node.Scalar()) : Json(node.Scalar());
    }
    if (!node.IsSequence()) return Json();
    Json list = Json::Array();
    for (const YAML::Node& item : node) list.Append(TRY(Convert(item, depth + 1)));
    return list;
  }

 private:
  Result<Json> ConvertMap(const YAML::Node& node, size_t depth) {
    if (node.size() > kMaxKeys) return ErrorAt(node.Mark(), fmt::format("more than {} keys", kMaxKeys));
    Json object = Json::Object();
    std::set<std::string> written;
    for (const auto& entry : node) {
      const std::string& key = entry.first.Scalar();
      bytes_ += key.size();
      if (!entry.first.IsScalar()) return ErrorAt(entry.first.Mark(), "a key must be plain text");
      Json value = TRY(Convert(entry.second, depth + 1));
      if (key == "<<") {
        Merge(value, object);
      } else if (written.insert(key).second) {
        object.Set(key, std::move(value));
      } else {
        return Ambiguous(ErrorAt(entry.first.Mark(), "the key " + Quote(key) + " is given twice; keep one").message);
      }
    }
    return object;
  }

  static void Merge(const Json& defaults, Json& object) {
    for (const Json& each : defaults.Items()) Merge(each, object);
    for (const auto& [key, value] : defaults.Members()) {
      if (!object.Has(key)) object.Set(key, value);
    }
  }

  YamlScalars scalars_;
  size_t bytes_ = 0;
};

}  // namespace

Result<std::vector<Json>> ParseYamlDocuments(std::string_view text, YamlScalars scalars) {
  try {
    Converter converter(scalars);
    std::vector<Json> documents;
    for (const YAML::Node& node : YAML::LoadAll(NormalizeText(text))) {
      if (!node.IsNull()) documents.push_back(TRY(converter.Convert(node, 0)));
    }
    return documents;
  } catch (const YAML::Exception& error) {
    // What follows a colon is a piece of the input.
    return ErrorAt(error.mark, error.msg.substr(0, error.msg.find(':')));
  }
}

Result<Json> ParseYaml(std::string_view text, YamlScalars scalars) {
  std::vector<Json> documents = TRY(ParseYamlDocuments(text, scalars));
  if (documents.empty()) return Invalid("the file is empty");
  if (documents.size() > 1) return Ambiguous("the file has several YAML documents; keep one");
  return std::move(documents.front());
}

}  // namespace claimant
