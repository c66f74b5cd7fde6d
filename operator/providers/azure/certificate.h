// Signing in with a certificate: an RSA key and its certificate, as PKCS #12 or as one PEM file.
#pragma once

#include <string>

#include "operator/providers/azure/config.h"

namespace claimant::azure {

// Whether it can be found, opened and used. The error never quotes it or its password.
Status CheckCertificate(const ClientCertificate& certificate);

// A JWT, signed with PS256, by which `client` proves itself to the token endpoint for the next few minutes.
Result<std::string> SignAssertion(const ClientCertificate& certificate, const std::string& client,
                                  const http::Url& token_endpoint, WallTime now);

}  // namespace claimant::azure
