// Which proxy a request goes through. The variables mean what they mean to Go, and so to the rest of a cluster.
#pragma once

#include <optional>
#include <string>

#include "operator/base/text.h"
#include "operator/http/transport.h"

namespace claimant::http {

struct Proxy {
  std::string host;
  int port = 0;
  std::string user;
  std::string password;

  // "http://user:password@host:3128". All but the host may be left out. An error quotes nothing.
  static Result<Proxy> Parse(std::string_view text);

  bool operator==(const Proxy&) const = default;
};

// The options come first. Otherwise HTTPS_PROXY or HTTP_PROXY applies, unless the host is loopback or is in NO_PROXY:
// a list of addresses, CIDR ranges and domains, each with an optional port, or "*". "example.com" covers that host and
// those under it; ".example.com" and "*.example.com" only those under it.
Result<std::optional<Proxy>> ChooseProxy(const Url& url, const TransportOptions& options, const StringMap& environment);

}  // namespace claimant::http
