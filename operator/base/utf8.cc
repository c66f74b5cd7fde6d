#include "operator/base/utf8.h"

#include <rapidjson/encodings.h>
#include <rapidjson/memorystream.h>

namespace claimant {

bool IsUtf8(std::string_view text) {
  rapidjson::MemoryStream in(text.data(), text.size());
  for (unsigned code = 0; in.Tell() < text.size();) {
    if (!rapidjson::UTF8<>::Decode(in, &code)) return false;
  }
  return true;
}

}  // namespace claimant
