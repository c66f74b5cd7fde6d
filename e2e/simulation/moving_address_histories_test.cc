// On Azure a take-over moves the address to another balancer. Whatever happens on the way, it must end up on one.
#include "e2e/simulation/reach_check.h"
#include "e2e/simulation/service_history.h"
#include "testing/sandbox/azure/seed.h"

namespace claimant::simulation {
namespace {

// More than a take-over needs.
constexpr int kMostWrites = 7;
constexpr int kNewPort = 8443;

class MovingAddress : public ServiceHistory {
 protected:
  // Plays one take-over for each of its writes, and calls `interfere` as soon as that write has been sent.
  void AtEachWrite(const std::function<void()>& interfere) {
    for (int moment = 1; moment <= kMostWrites && !HasFailure(); ++moment) {
      SCOPED_TRACE(fmt::format("at write {}", moment));
      history.reset();
      run.reset();
      trace.str("");
      StartUnderStock("azure");
      OpenNewPortToEveryone();
      const Json original = cluster().api.Find(web);
      const std::string address = View(web).Published().front();
      int writes = 0;
      run->network().script = [&](const http::Request& request) {
        writes += project().IsWrite(request) ? 1 : 0;
        return project().IsWrite(request) && run->env().Now() < fails_until ? std::optional(Fault::kServerError)
                                                                            : std::nullopt;
      };
      fails_until = {};
      history->migration().StopStock();
      for (const Instant end = run->env().Now() + 2min; writes < moment && run->env().Now() < end;) run->Wait(50ms);
      history->migration().Disturb();
      interfere();
      EXPECT_EQ(Settle(), "");
      const ReachCheck reach(cluster(), project());
      EXPECT_TRUE(reach.Flows({original, project()}, address)) << ConditionText(web);
      EXPECT_THAT(reach.PathsAt(address, Json::Object({{"port", kNewPort}, {"protocol", "TCP"}})), testing::IsEmpty());
      run->network().script = nullptr;
    }
  }

  // The stock controller's rule admits everyone, which only the driver can tell.
  void AskForSourceRanges() {
    services().Edit(web, [&](Json& service) { services().SetRanges(service); });
  }

  void OpenNewPortToEveryone() {
    Json rule = Literal(R"({"priority": 4000, "direction": "Inbound", "access": "Allow", "protocol": "Tcp",
        "sourceAddressPrefix": "*", "sourcePortRange": "*", "destinationAddressPrefix": "*"})");
    rule.Set("destinationPortRange", std::to_string(kNewPort));
    const std::string path = sandbox::azure::GroupId("Shared-RG") +
                             "/providers/Microsoft.Network/networkSecurityGroups/nodes-nsg/securityRules/everyone";
    run->workload().AsAdministrator(
        [&] { EXPECT_TRUE(project().Call("PUT", path, Json::Object({{"properties", rule}})).ok()); });
    run->Wait(project().traits().operation_time);
  }

  Instant fails_until;
};

TEST_F(MovingAddress, ArrivesThoughTheServiceIsEdited) {
  AtEachWrite([&] { AskForSourceRanges(); });
}

TEST_F(MovingAddress, ArrivesThoughTheServiceIsEditedWhileAzureFails) {
  std::vector<std::string> shown;
  AtEachWrite([&] {
    fails_until = run->env().Now() + 1min;
    run->Wait(40s);
    services().Edit(web, [&](Json& service) { Annotate(service, SelectorKey(project()), "pool=mistyped"); });
    run->Wait(1s);
    shown.push_back(ConditionText(web));
  });
  EXPECT_THAT(shown, testing::Contains(testing::EndsWith("waits until the take-over is done.")));
}

TEST_F(MovingAddress, ArrivesThoughTheServiceIsEditedAndItsClaimIsRemovedByForce) {
  AtEachWrite([&] {
    cluster().api.ForceRemove(kClaimOfWeb);
    AskForSourceRanges();
  });
}

TEST_F(MovingAddress, ArrivesThoughItsClaimIsDeletedAndNoOtherCanBeMade) {
  AtEachWrite([&] {
    DeleteClaimByMistake("web");
    services().Edit(web, [&](Json& service) { Annotate(service, "claimant.dev/proxy-protocol", "true"); });
  });
}

TEST_F(MovingAddress, ArrivesBeforeTheCrdsGo) {
  AtEachWrite([&] {
    history->slips().DeleteCrds();
    services().Edit(web, [&](Json& service) { Annotate(service, "claimant.dev/proxy-protocol", "true"); });
  });
}

TEST_F(MovingAddress, DoesNotHoldUpADeletedClaimForEverWhileAzureFails) {
  AtEachWrite([&] {
    const Json uid = cluster().api.Find(kClaimOfWeb)["metadata"]["uid"];
    fails_until = run->env().Now() + 20min;
    DeleteClaimByMistake("web");
    run->Wait(19min);
    EXPECT_NE(cluster().api.Find(kClaimOfWeb)["metadata"]["uid"], uid);
  });
}

TEST_F(MovingAddress, ArrivesWithoutANewPortThatARuleWouldOpenToEveryone) {
  AtEachWrite([&] {
    cluster().api.ForceRemove(kClaimOfWeb);
    services().Edit(web, [&](Json& service) {
      services().SetRanges(service);
      service.At("spec").At("ports").Append(
          Json::Object({{"name", "admin"}, {"port", kNewPort}, {"protocol", "TCP"}, {"nodePort", 30999}}));
    });
  });
}

TEST_F(MovingAddress, IsNotGivenToAnInternalBalancerWhoseCreateLandsLate) {
  const auto internal = [&](const Key& key) {
    Json service = services().Plain(key.name);
    services().SetInternal(service, true);
    return service;
  };
  for (Duration delay = 2s; delay < 40s && !HasFailure(); delay += 1s) {
    history.reset();
    run.reset();
    trace.str("");
    Start("azure", [](Cluster& each) { each.replaces_stock = true; });
    history->migration().StartStock();
    history->migration().ServeByStock(services(), internal(web));
    run->Settle();
    const std::vector<std::string> addresses = View(web).Published();

    run->network().DelayNextCreate(delay);
    Json newcomer = internal(mail);
    newcomer.At("spec").Set("loadBalancerClass", "claimant.dev/load-balancer");
    services().Create(newcomer);
    run->Wait(1s);
    history->migration().StopStock();
    EXPECT_EQ(Settle(), "");
    EXPECT_EQ(ConditionText(web), "Ready: ");
    EXPECT_EQ(View(web).Published(), addresses);
  }
}

}  // namespace
}  // namespace claimant::simulation
