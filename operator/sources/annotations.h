// What a Service's annotations ask for: Claimant's own, and those of the three stock cloud controllers.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "operator/base/fields.h"
#include "operator/model/desired.h"

namespace claimant::sources {

// A health check of the node ports.
struct Probe {
  enum class Http { kNever, kAlways, kWhereDeclared };  // The last goes by each port's appProtocol.

  std::optional<bool> enabled;  // Any other setting implies it.
  std::optional<Http> http;
  bool tcp_only = false;  // Other ports go unchecked.
  // A port of 0 means each listener's own.
  HealthCheck check{.http_path = "/"};
};

struct Options {
  std::optional<bool> internal;
  std::optional<bool> retain;
  std::optional<bool> manage_security_group;
  std::optional<Json> node_selector;
  std::optional<std::string> requested_address;
  std::vector<std::string> floating_ip_claims;
  std::vector<std::string> source_ranges;
  std::string existing_id;
  std::string hostname;  // Published instead of the addresses.
  StringMap placement;   // The claim's provider block.
  Probe probe;
  bool proxy_protocol = false;
  std::optional<bool> proxy_mode;  // The ipMode to publish: Proxy, or else VIP.
  bool keep_address = false;
  bool without_ipv6 = false;

  // What is wrong, or could not be ignored without exposing or breaking the Service.
  Faults faults;
  // What has no effect, or another than it asks for.
  Faults warnings;
};

// The name of the CloudAccount.
std::string AccountOf(const StringMap& annotations);

// `provider` is the name of that account's block, or empty if there is no such account.
Options ReadAnnotations(const StringMap& annotations, std::string_view provider);

}  // namespace claimant::sources
