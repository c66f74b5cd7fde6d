// Ready means reachable: follows the packets of a Service's clients through the cloud to its pods. Each function
// describes what is wrong, or returns an empty string.
#pragma once

#include "e2e/simulation/service.h"
#include "e2e/simulation/traffic.h"

namespace claimant::simulation {

class ReachCheck {
 public:
  ReachCheck(const Cluster& cluster, Project& project)
      : cluster_(cluster), project_(project), paths_(PathsIn(project)) {}

  // A packet of a welcome client is lost, or a Node that should get some gets none.
  std::string Loss(const Service& service) const;
  // More gets in than the Service asks for.
  std::string Exposure(const Service& service) const;
  // A refused Service has lost a listener that was accepted earlier, or its members no longer follow the Nodes.
  std::string Neglect(const Service& service) const;
  // Whether a firewall keeps a welcome client or a health check from some member of the balancer.
  bool IsBlocked(const Json& claim) const;
  // Whether any welcome client gets through to any member, on every port.
  bool Flows(const Service& service, const std::string& address) const;

  // `port` is one of a Service or a listener of a claim.
  std::vector<const Path*> PathsAt(const std::string& address, const Json& port) const;

 private:
  std::set<std::string> ReadyAmong(std::set<std::string> nodes) const;
  std::string LossAt(const Service& service, const std::string& address, const Json& port) const;
  bool PassesCheck(const Service& service, const Path& path) const;
  bool HasOutdatedPool(const Json& claim) const;
  bool MayKeepItsOwnRule(const Service& service) const;
  std::string ExtraPort(const Service& service) const;

  const Cluster& cluster_;
  const Project& project_;
  const std::vector<Path> paths_;
};

}  // namespace claimant::simulation
