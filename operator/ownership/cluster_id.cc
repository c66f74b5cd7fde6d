#include "operator/ownership/cluster_id.h"

#include <charconv>

#include "operator/base/digest.h"

namespace claimant {
namespace {

constexpr size_t kUuidBytes = 16;

}  // namespace

Result<ClusterId> ClusterId::Parse(std::string_view uuid) {
  std::string digits(uuid);
  std::erase(digits, '-');
  std::string bytes;
  for (size_t i = 0; i + 1 < digits.size(); i += 2) {
    unsigned char byte = 0;
    std::from_chars(digits.data() + i, digits.data() + i + 2, byte, 16);
    bytes += static_cast<char>(byte);
  }
  ClusterId id(Base32(bytes));
  if (bytes.size() == kUuidBytes && EqualsIgnoreCase(id.ToString(), uuid)) return id;
  return Invalid(Quote(uuid) + " is not a cluster ID, which is the UID of the kube-system namespace.");
}

std::string ClusterId::ToString() const {
  std::string text;
  for (const char byte : DecodeBase32(base32_).value_or("")) {
    if (text.size() == 8 || text.size() == 13 || text.size() == 18 || text.size() == 23) text += '-';
    text += fmt::format("{:02x}", static_cast<unsigned char>(byte));
  }
  return text;
}

}  // namespace claimant
