// Makes and inspects X.509 certificates. Keys are ECDSA P-256; everything is PEM.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "operator/base/result.h"

namespace claimant::http {

struct KeyPair {
  std::string certificate;  // The leaf first, then any intermediates.
  std::string key;

  bool operator==(const KeyPair&) const = default;
};

struct CertificateTerms {
  std::string common_name = "claimant";
  std::vector<std::string> hosts;  // DNS names and IP addresses.
  // An hour early, for peers whose clocks are behind.
  WallTime not_before = SystemClock().WallNow() - 1h;
  WallTime not_after = not_before + 365 * 24h;
};

// A self-signed certificate authority.
Result<KeyPair> MakeAuthority(const CertificateTerms& terms = {.common_name = "claimant-ca"});

// A certificate that serves both for a server and for a client.
Result<KeyPair> IssueCertificate(const KeyPair& authority, const CertificateTerms& terms);

// What the first certificate in `pem` says. Does not verify it.
Result<CertificateTerms> InspectCertificate(std::string_view pem);

}  // namespace claimant::http
