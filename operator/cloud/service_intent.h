// What a Service's annotations and its account's defaults ask for, typed. The Service controller makes claims of it.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "operator/base/fields.h"
#include "operator/model/desired.h"

namespace claimant::cloud {

enum class ProxyHeader { kNone, kV1, kV2 };
enum class ProbeProtocol { kTcp, kHttp, kHttps };

// The health check of one port. What is unset gets the claim's default. With externalTrafficPolicy Local, kube-proxy is
// asked unless `protocol` or `port` describes another check; with Cluster there is a check only if `enabled` is true.
struct Probe {
  std::optional<bool> enabled;
  std::optional<ProbeProtocol> protocol;
  std::optional<int> port;  // On the nodes.
  std::optional<int> interval_seconds;
  std::optional<int> timeout_seconds;
  std::optional<int> failure_threshold;
  std::optional<int> success_threshold;
  // These three count only for HTTP and HTTPS.
  std::optional<std::string> path;
  std::optional<std::string> host;
  std::optional<std::vector<std::string>> status_codes;

  bool operator==(const Probe&) const = default;
};

struct ServicePort {
  // As in the Service's spec.
  std::string name;
  Protocol protocol = Protocol::kTcp;
  int port = 0;
  int node_port = 0;
  std::string app_protocol;  // In lower case.

  std::optional<bool> served;  // False leaves it without a listener.
  // These three count only for TCP, and certificates only for HTTPS.
  std::optional<ProxyHeader> proxy_header;
  std::optional<ApplicationProtocol> application_protocol;
  std::optional<std::vector<std::string>> certificates;
  Probe probe;

  // As ServiceIntent::origins, for the fields of this port's listener.
  StringMap origins;
};

// What goes into the Service's status besides, or in place of, the balancer's addresses.
struct Publication {
  std::optional<std::string> hostname;  // In place of all addresses.
  // Without a hostname, and if a listener sends the PROXY header, "ADDRESS.SUFFIX" is published as the hostname.
  std::optional<std::string> hostname_suffix;
  std::optional<bool> proxy_mode;  // The ipMode: Proxy, or else VIP.
  bool private_address = false;    // An external balancer's address in its subnet follows its public ones.
  // They come last. kube-proxy captures traffic to them, so they need allow.existing.
  std::vector<IpAddress> additional_addresses;
  // The stock controller chose by settings that Claimant cannot see, so each of these is published only if it is now.
  bool private_address_if_published = false;
  bool ipv6_if_published = false;
};

// The key in ServiceIntent::origins for Publication::additional_addresses.
inline constexpr std::string_view kAdditionalAddressesField = "status.additionalAddresses";

struct ServiceIntent {
  // From the Service's spec.
  std::vector<ServicePort> ports;
  std::vector<IpFamily> families;  // The primary first.
  bool local = false;              // Its externalTrafficPolicy.
  bool prefers_dual_stack = false;
  bool has_source_ranges = false;
  // Its balancer was or will be taken over, so the stock controller's defaults apply where Claimant's differ.
  bool inherited = false;

  bool on_node = false;  // A floating IP on a node is to serve it, and no balancer.
  std::optional<bool> internal;
  std::optional<bool> retain;
  std::optional<bool> manage_security_group;
  std::optional<Json> node_selector;
  std::optional<std::set<Cidr>> source_ranges;
  // From spec.loadBalancerIP or an annotation: a public address to borrow, or the address of an internal balancer.
  std::optional<IpAddress> requested_address;
  // A public address to borrow, by its name or by its ID.
  std::optional<std::string> address_name;
  std::optional<std::string> address_id;
  // The balancer's address in its subnet, whatever its scope.
  std::optional<IpAddress> internal_address;
  std::vector<std::string> floating_ip_claims;
  std::string pool;  // The FloatingIPPool that its address comes from.
  std::string existing_id;
  // The stock ways for Services to share a balancer: one names the other's by its ID, or both ask for one address.
  std::string balancer_id;
  int max_sharers_by_id = 2;
  bool shares_by_address = false;
  std::optional<size_t> max_listeners;  // Of the type of balancer that it asks for.
  Json block;                           // The balancer's provider block.
  Publication publish;
  bool keep_address = false;
  bool without_ipv6 = false;
  bool internal_dual_stack = false;  // Otherwise only an external balancer can have both families.
  bool confirms_internal = false;
  std::string confirmed_address;

  // For messages: what set each field of the claim, as in {"spec.scope", `annotation "claimant.dev/scope"`}. The paths
  // have no indexes.
  StringMap origins;
  // The fields, by the same paths, that have their value from the account rather than the Service.
  std::set<std::string, std::less<>> defaulted;
  // What is wrong, or asks for what Claimant does not do. Any one refuses the Service.
  FieldErrors errors;
  // What this cloud's stock controller would ignore too.
  FieldErrors warnings;
};

}  // namespace claimant::cloud
