// Histories in which the administrator deletes a Service's address in the cloud.
#include "e2e/simulation/service_history.h"

namespace claimant::simulation {
namespace {

using testing::IsEmpty;

class LostAddress : public ServiceHistory {
 protected:
  void DeleteAddressOfWeb() {
    const CloudResource holder = run->checker().HolderOf(before.at(0))->resource;
    std::vector<CloudResource> doomed;
    // Azure refuses to delete an address that a balancer uses.
    for (const auto& [id, known] : run->checker().resources()) {
      if (project().traits().provider == "azure" && known.resource.type == Type::kBalancer)
        doomed.push_back(known.resource);
    }
    doomed.push_back(holder);
    for (const CloudResource& resource : doomed) {
      run->workload().AsAdministrator([&] { project().Remove(resource); });
      run->Wait(project().traits().operation_time + 1s);
    }
  }

  std::vector<std::string> before;  // What `web` published at first.
};

class LostAddressOnEachCloud : public LostAddress, public testing::WithParamInterface<const char*> {
 protected:
  void ExpectAlertAfter(const std::function<void()>& slip) {
    Start(GetParam());
    Make(web);
    before = View(web).Published();
    slip();
    EXPECT_EQ(Settle(), "");
    EXPECT_EQ(ConditionText(web), "Ready: ");
    ASSERT_NE(View(web).Published(), before);
    EXPECT_TRUE(cluster().address_alerts.contains(web));
  }
};

TEST_P(LostAddressOnEachCloud, RaisesTheAlertAlthoughItsClaimsHaveLostTheirStatus) {
  ExpectAlertAfter([&] {
    DeleteAddressOfWeb();
    run->workload().EraseStatuses(cluster());
  });
}

TEST_P(LostAddressOnEachCloud, RaisesTheAlertAlthoughItsClaimsAreMissing) {
  ExpectAlertAfter([&] {
    DeleteAddressOfWeb();
    history->slips().DeleteCrds();
  });
}

TEST_P(LostAddressOnEachCloud, RaisesTheAlertAlthoughTheClusterIsRestoredWithoutAnyStatus) {
  ExpectAlertAfter([&] {
    run->Restore(0);
    DeleteAddressOfWeb();
  });
}

INSTANTIATE_TEST_SUITE_P(, LostAddressOnEachCloud, testing::Values("azure", "hetzner", "openstack"));

TEST_F(LostAddress, EveryAddressOfAHetznerBalancerIsWithdrawnWhileNoOtherCanBeMade) {
  Start("hetzner");
  Make(web, [](Json& service) {
    service.At("spec").Set("ipFamilies", Json::Array({"IPv4", "IPv6"})).Set("ipFamilyPolicy", "RequireDualStack");
  });
  before = View(web).Published();
  ASSERT_GE(before.size(), 2);
  run->network().script = [](const http::Request& request) {
    return request.method == "POST" ? std::optional(Fault::kConflict) : std::nullopt;
  };
  DeleteAddressOfWeb();
  run->Wait(30min);
  EXPECT_THAT(View(web).Published(), IsEmpty());
}

}  // namespace
}  // namespace claimant::simulation
