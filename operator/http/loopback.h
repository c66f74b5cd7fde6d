#pragma once

#include <string_view>

namespace claimant::http {

// Whether the host of a URL is this machine, to which secrets may go without TLS. Asks no resolver.
bool IsLoopback(std::string_view host);

}  // namespace claimant::http
