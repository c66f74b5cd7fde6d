#include "operator/http/loopback.h"

#include "operator/base/address.h"

namespace claimant::http {

bool IsLoopback(std::string_view host) {
  const Result<IpAddress> address = IpAddress::Parse(host);
  if (!address) return host == "localhost";
  return Cidr::Parse("127.0.0.0/8")->Contains(*address) || address->ToString() == "::1";
}

}  // namespace claimant::http
