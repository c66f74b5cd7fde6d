// Addresses stay: notes every address that a cluster's Services publish, and judges each change of one.
#pragma once

#include "e2e/simulation/checker.h"
#include "e2e/simulation/service.h"

namespace claimant::simulation {

class AddressCheck {
 public:
  // Call it before any Service is made in the cluster.
  AddressCheck(Environment& env, Cluster& cluster, const Project& project, const Checker& checker);

  // Once all has settled, each address still exists, each change that the cloud forced has raised the alert, and no
  // other has.
  std::optional<Violation> Problem() const;

 private:
  // It lasts until the Service is deleted or changes its type, and so outlives a restore.
  struct Record {
    // The last address of each family and scope. A change of scope keeps the other scope's for the way back.
    std::map<std::pair<IpFamily, bool>, std::string> addresses;
    std::vector<std::string> published;
    std::vector<std::string> last_published;  // The last that were not none.
    bool internal = false;
    bool rescoped = false;
    // The last change that the cloud forced, if any.
    std::string forced;
    std::set<std::string> reported_lost;
  };

  void Note(const Service& service);

  Environment& env_;
  const Cluster& cluster_;
  const Project& project_;
  const Checker& checker_;
  std::map<Key, Record> records_;
  std::set<Key> had_balancer_;  // The Services that have since been deleted, or been of another type.
};

}  // namespace claimant::simulation
