#pragma once

#include <string_view>

namespace claimant {

// JSON carries nothing else, so text from a file must pass this before it goes into a request.
bool IsUtf8(std::string_view text);

}  // namespace claimant
