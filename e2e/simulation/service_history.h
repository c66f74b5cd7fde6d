// What the written histories of Services have in common.
#pragma once

#include "e2e/simulation/written_cluster.h"

namespace claimant::simulation {

inline const Key kClaimOfWeb{"LoadBalancerClaim", "shop", "web.svc.claimant"};
inline const Key kClaimOfFront{"LoadBalancerClaim", "shop", "front.share.svc.claimant"};

class ServiceHistory : public WrittenCluster {
 protected:
  void MakeDualStack(const char* policy) {
    Start("openstack", [](Cluster& each) { each.has_ipv6 = true; });
    Make(web, [&](Json& service) {
      service.At("spec").Set("ipFamilies", Json::Array({"IPv4", "IPv6"})).Set("ipFamilyPolicy", policy);
    });
    ASSERT_THAT(View(web).Published(), testing::SizeIs(2));
  }

  void MakeSingleStackAndPreferBoth(const char* first, const char* second) {
    Start("openstack", [](Cluster& each) { each.has_ipv6 = true; });
    Make(web, [&](Json& service) { service.At("spec").Set("ipFamilies", Json::Array({first})); });
    services().Edit(web, [&](Json& service) {
      service.At("spec").Set("ipFamilies", Json::Array({first, second})).Set("ipFamilyPolicy", "PreferDualStack");
    });
    run->Settle();
    ASSERT_EQ(ConditionText(web), "Ready: ");
  }
};

}  // namespace claimant::simulation
