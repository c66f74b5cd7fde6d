// Compares what a cluster's Services say with what the cloud does to their traffic, once all has settled.
#pragma once

#include "e2e/simulation/checker.h"
#include "e2e/simulation/reach_check.h"

namespace claimant::simulation {

class ServiceCheck {
 public:
  // Call it before any Service is made in the cluster.
  ServiceCheck(Cluster& cluster, Project& project, const Checker& checker);

  // Each Service is Ready, reachable and as it asks to be, or else it names a cause that it really has.
  std::optional<Violation> Problem() const;

 private:
  struct Asked {
    bool balancer = false;
    std::string share;
  };

  void NoteEdit(const Service& service);
  std::optional<Violation> ProblemOf(const Service& service, const ReachCheck& reach) const;
  std::string PassedOver(const Service& service, const ReachCheck& reach) const;
  bool HasCause(const Service& service, const ReachCheck& reach) const;
  // The names of which a refusal of the Service may give one.
  std::vector<std::string> Refusable(const Service& service) const;
  size_t PortsAskedBeside(const Service& service) const;
  bool ClashesWithSharer(const Service& service) const;
  bool HasNoMachine(const Service& service) const;

  Cluster& cluster_;
  Project& project_;
  const Checker& checker_;
  std::map<Key, Asked> asked_;
  // The values that the Services of a name, or of a share, have had for what a balancer cannot change.
  std::map<std::string, std::set<std::string>> fixed_;
};

}  // namespace claimant::simulation
