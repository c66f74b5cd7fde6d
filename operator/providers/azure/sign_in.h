#pragma once

#include "operator/cloud/token_cache.h"
#include "operator/providers/azure/config.h"

namespace claimant::azure {

// Asks Microsoft Entra ID, or the machine's metadata service, for a token for Resource Manager. The error is kDenied
// if the identity was refused, and never kUnknownOutcome.
Result<cloud::TokenCache::Token> SignIn(const Login& login, http::Transport& transport, const Clock& clock);

}  // namespace claimant::azure
