// What the parts of a balancer should be, in Octavia's terms.
#pragma once

#include <string>
#include <string_view>

#include "operator/providers/openstack/config.h"

namespace claimant::openstack {

inline constexpr std::string_view kOvn = "ovn";

class Blueprint {
 public:
  Blueprint(const Mark& mark, std::string_view provider, const Defaults& defaults);

  // Refuses what Octavia would refuse only halfway through a change. `family` is that of the balancer's address.
  Status Check(const DesiredLoadBalancer& wanted, IpFamily family) const;

  bool ovn() const { return ovn_; }
  const std::string& algorithm() const { return algorithm_; }
  // Of the listener, its pool and its monitor: "prod-tcp-443-https".
  std::string Name(const Listener& listener) const;
  static std::string_view PoolProtocol(const Listener& listener);
  // 0 for the member's own port.
  static int MonitorPort(const Listener& listener);
  // The listener has a health check.
  static std::string_view MonitorType(const Listener& listener);
  // Comparable with Monitor::settings. An update sends them all: ovn stores nonsense for one that is left out.
  static Json MonitorSettings(const HealthCheck& check);

  // The fields of a create, without the parent's ID.
  Json NewFrontend(const Listener& listener) const;
  Json NewPool(const Listener& listener) const;
  Json NewMonitor(const Listener& listener) const;
  static Json NewMember(const Listener& listener, const IpAddress& address, const std::string& subnet_id);

 private:
  std::string prefix_;
  bool ovn_;
  std::string algorithm_;
};

}  // namespace claimant::openstack
