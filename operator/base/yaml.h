// YAML, read into Json. JSON with comments or trailing commas is YAML too.
#pragma once

#include <string_view>
#include <vector>

#include "operator/base/json.h"

namespace claimant {

enum class YamlScalars {
  kTyped,   // Unquoted numbers and booleans become such, as kubectl reads them.
  kAsText,  // Every scalar but null stays as it was written, so that a password like 0123 or "no" survives.
};

// Every document that is not empty. Follows anchors and merge keys, within bounds; refuses a repeated key. An error
// gives the line and quotes no value, since the text may hold secrets.
Result<std::vector<Json>> ParseYamlDocuments(std::string_view text, YamlScalars scalars = YamlScalars::kTyped);

// Exactly one document.
Result<Json> ParseYaml(std::string_view text, YamlScalars scalars = YamlScalars::kTyped);

}  // namespace claimant
