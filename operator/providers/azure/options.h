// The fields of spec.azure in the claims.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "operator/cloud/options.h"
#include "operator/model/desired.h"

namespace claimant::azure {

struct AddressOptions {
  std::string resource_group;  // Empty means the account's.
  std::string prefix_id;
  StringMap ip_tags;
  std::optional<std::string> dns_label;  // Empty removes the label. If it is unset, the label is left unchanged.
  StringMap tags;
};

struct BalancerOptions {
  std::string subnet;  // Empty means the account's.
  // While these two are unset, the rules keep whatever their user gives them in Azure.
  std::optional<int> idle_timeout_minutes;
  std::optional<bool> tcp_reset;
  std::vector<std::string> allowed_service_tags;
  bool deny_other_sources = false;
  std::string application_security_group;  // A name or an ID.
  bool direct_server_return = false;
  bool prefer_direct_server_return = false;  // See direct_return.h.
  bool high_availability_ports = false;
  std::vector<IpAddress> additional_addresses;
};

cloud::OptionTable AddressTable();
cloud::OptionTable BalancerTable();

inline const BalancerOptions& OptionsOf(const DesiredLoadBalancer& balancer) {
  return balancer.options.as<BalancerOptions>();
}

// These refuse, by field, what Azure cannot do as it is written. The webhook and the drivers both run them.
void ValidateAddress(const DesiredFloatingIp& address, FieldErrors& errors);
void ValidateBalancer(const DesiredLoadBalancer& balancer, FieldErrors& errors);

}  // namespace claimant::azure
