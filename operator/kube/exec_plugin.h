// Runs a kubeconfig's credential plugin. Private to this folder.
#pragma once

#include <optional>
#include <stop_token>
#include <string>

#include "operator/kube/config.h"

namespace claimant::kube {

// A token, a client certificate, or both.
struct ExecCredential {
  std::string token;
  std::string client_certificate;
  std::string client_key;
  std::optional<WallTime> expires;
};

// The plugin gets no input, and shares our standard error. It is killed, with its children, after `limit` or on `stop`.
// An error never quotes its output.
Result<ExecCredential> RunPlugin(const ExecPlugin& plugin, http::Environment environment, Duration limit,
                                 const std::stop_token& stop);

}  // namespace claimant::kube
