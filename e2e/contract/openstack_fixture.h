// For tests that hold for both the simulated and the real services, which keeps the two alike.
#pragma once

#include "e2e/contract/openstack_bed.h"

namespace claimant::contract {

inline const StringMap kSlowAmphora{{"providers", "amphora"}, {"pending", "20s"}};

// The parameter is "Ovn", "Amphora" or "RealOvn".
class OpenStack : public testing::TestWithParam<std::string> {
 protected:
  // Also removes what the test added through this fixture.
  void TearDown() override;

  bool ovn() const { return GetParam() != "Amphora"; }
  // The one item of a collection.
  Json Only(const std::string& collection) const;
  // An administrator's change to the only balancer, which has come to rest when this returns.
  void Meddle(const std::string& method, const std::string& path, const std::string& body = "") const;
  void AwaitRest() const;

  // Gives its ID. It is in the account's network unless `fields`, in YAML, say otherwise.
  std::string AddPort(const std::string& address, const std::string& fields = "{}");
  Json Port(const std::string& id) const;
  void ChangePort(const std::string& id, const std::string& fields) const;
  std::string AddSecurityGroup(const std::string& name, const std::string& description = "");

  Result<cloud::Step> Plan(const Desired& desired) const;
  // Driver::Acquire, which gives the steps that it took.
  Driver::Steps Acquire(Kind kind, const ResourceId& id, const std::string& name);
  // How many listings it takes until one shows that the resource is not as desired; at most 11.
  int ListingsUntilDriftShows(const ResourceId& id, const Desired& desired) const;

  OpenStackBed bed = MakeBed();
  Driver us{bed.backend};

 private:
  static OpenStackBed MakeBed();

  std::vector<std::string> added_;
};

}  // namespace claimant::contract
