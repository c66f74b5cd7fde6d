#include "operator/model/resource.h"

#include <algorithm>

namespace claimant {

Result<ResourceId> ResourceId::Parse(std::string_view text) {
  constexpr size_t kMaxLength = 1024;
  const bool only_dots = text.find_first_not_of("./") == std::string_view::npos;
  const bool has_control = std::ranges::any_of(text, [](unsigned char c) { return c <= ' ' || c == 0x7F; });
  if (only_dots || has_control || text.size() > kMaxLength) return Invalid(Quote(text) + " is not a resource ID.");
  return ResourceId(text);
}

std::string Resource::Describe() const {
  std::string label = name.empty() ? "" : " " + Quote(name);
  if (const auto* ip = std::get_if<FloatingIp>(&body); ip && ip->address) label = " " + ip->address->ToString();
  if (const auto* route = std::get_if<Route>(&body)) {
    label = " " + route->destination.ToString();
    for (const IpAddress& hop : route->installed) label += " via " + hop.ToString();
    if (!mark) return "route" + label;
  }
  return fmt::format("{}{} ({})", NamesOf(kind()).noun, label, Printable(id.text()));
}

}  // namespace claimant
