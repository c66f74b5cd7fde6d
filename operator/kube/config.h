// Where the API server is, and how to prove who we are: from a kubeconfig, or from the pod's service account.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "operator/http/client.h"

namespace claimant::kube {

// A program that prints an ExecCredential.
struct ExecPlugin {
  std::string api_version;
  std::string command;
  std::vector<std::string> arguments;
  StringMap environment;  // Added to our own.
  std::string install_hint;
  Json cluster;  // What the plugin is told of the cluster; null unless it asks.
};

struct Config {
  http::Url server;
  http::TransportOptions transport;
  // Of the context, or of the pod. Empty if it names none.
  std::string default_namespace;

  // A token file wins over a token, and either over the plugin. The file is read again as it rotates.
  std::string token;
  std::string token_file;
  std::optional<ExecPlugin> exec;

  // For the proxy variables and the plugin.
  http::Environment environment;
};

inline constexpr const char* kServiceAccountDirectory = "/var/run/secrets/kubernetes.io/serviceaccount";

// The named context, or the current one. Paths in the file are relative to its directory. Refuses what it cannot
// honour, such as impersonation, rather than act as someone else.
Result<Config> LoadKubeconfig(const std::string& path, const std::string& context = "",
                              const http::Environment& environment = http::ProcessEnvironment());

// From KUBERNETES_SERVICE_HOST, KUBERNETES_SERVICE_PORT and the files that the kubelet mounts.
Result<Config> LoadInClusterConfig(const http::Environment& environment = http::ProcessEnvironment(),
                                   const std::string& directory = kServiceAccountDirectory);

}  // namespace claimant::kube
