// Histories that have found a fault in how Nodes get and lose their routes.
#include "e2e/simulation/written_cluster.h"

namespace claimant::simulation {
namespace {

// The parameter is how many milliseconds after the orphan's route has gone its Node joins again.
class ReturningNode : public WrittenCluster, public testing::WithParamInterface<int> {
 protected:
  bool HasRoute() {
    return std::ranges::any_of(run->checker().resources(), [](const auto& each) {
      const CloudResource& route = each.second.resource;
      return route.type == CloudResource::Type::kEntry && route.destination == "10.244.1.0/24";
    });
  }
};

TEST_P(ReturningNode, GetsNoRouteUnderARecordThatIsBeingDeleted) {
  Start("hetzner", [](Cluster& each) { each.node_routes = true; });
  ASSERT_EQ(Settle(), "");
  run->deployment(0).Crash();
  cluster().api.ForceRemove({"Node", "", project().machines()[1].name});
  cluster().api.ForceRemove({"RouteClaim", "", "pods-10.244.1.0-24.default.node.claimant"});
  for (int step = 0; HasRoute(); ++step) {
    ASSERT_LT(step, 10'000);
    run->Wait(50ms);
  }
  run->Wait(Duration(GetParam()));
  history->nodes().Join(project().machines()[1]);
  EXPECT_EQ(Settle(), "");
  EXPECT_TRUE(HasRoute());
}

INSTANTIATE_TEST_SUITE_P(Delays, ReturningNode, testing::Range(0, 6000, 50));

}  // namespace
}  // namespace claimant::simulation
