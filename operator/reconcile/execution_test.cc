// The reading that comes before a write.
#include "operator/reconcile/execution.h"

#include "operator/base/fake_clock.h"
#include "operator/controllers/testing.h"

namespace claimant::reconcile {
namespace {

// Has one resource. A reply tells how that was when it was asked for.
struct SlowCloud final : lifecycle::EmptyCloud {
  Result<std::optional<Resource>> Read(Kind /*kind*/, const ResourceId& /*id*/) override {
    ++reads;
    clock.SleepFor(latency);
    return std::exchange(now, meanwhile);
  }
  cloud::Outcome Apply(const cloud::Operation& /*operation*/) override {
    ++writes;
    return {};
  }

  FakeClock clock;
  Duration latency{};
  std::optional<Resource> now;
  std::optional<Resource> meanwhile;
  int reads = 0;
  int writes = 0;
};

class Rereading : public lifecycle::PlanningTest {
 protected:
  void Send(Duration latency, const Resource& meanwhile) {
    slow->latency = latency;
    slow->now = ip;
    slow->meanwhile = meanwhile;
    cloud::Operation operation(us.Prove(ip).value(), lifecycle::ToyRequest{"delete"});
    operation.RequireReread();
    Execution(slow, operation, slow->clock.Now()).Send(ip, slow->clock);
  }

  const std::shared_ptr<SlowCloud> slow = std::make_shared<SlowCloud>();
  const Resource ip = ResourceOf("ip", Ours({Kind::kFloatingIp, "default", "ip"}), FloatingIp());
};

TEST_F(Rereading, APromptReplyIsEnough) {
  Send(1s, ip);
  EXPECT_EQ(slow->reads, 1);
  EXPECT_EQ(slow->writes, 1);
}

TEST_F(Rereading, NoWriteRestsOnOneSlowReply) {
  Send(8s, ResourceOf("ip", std::nullopt, FloatingIp()));
  EXPECT_EQ(slow->writes, 0);
}

TEST_F(Rereading, ACloudThatIsAlwaysSlowStillGetsItsWrite) {
  Send(8s, ip);
  EXPECT_EQ(slow->reads, 2);
  EXPECT_EQ(slow->writes, 1);
}

}  // namespace
}  // namespace claimant::reconcile
