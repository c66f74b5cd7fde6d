#include "operator/cloud/token_cache.h"

#include <atomic>
#include <thread>

#include "operator/base/fake_clock.h"
#include "operator/base/testing.h"

namespace claimant::cloud {
namespace {

class TokenCacheTest : public testing::Test {
 protected:
  FakeClock clock;
  int sign_ins = 0;
  bool down = false;
  TokenCache cache{clock, [this]() -> Result<TokenCache::Token> {
                     ++sign_ins;
                     if (down) return Unavailable("down");
                     return TokenCache::Token{std::to_string(sign_ins), 1h};
                   }};
};

TEST_F(TokenCacheTest, RenewsBeforeExpiryAndOutlastsAnOutageWhileTheTokenDoes) {
  EXPECT_EQ(Must(cache.Get()), "1");
  clock.Advance(44min);
  EXPECT_EQ(Must(cache.Get()), "1");
  clock.Advance(2min);
  EXPECT_EQ(Must(cache.Get()), "2");

  down = true;
  clock.Advance(50min);
  EXPECT_EQ(Must(cache.Get()), "2");
  EXPECT_EQ(Must(cache.Get()), "2");
  EXPECT_EQ(sign_ins, 3);
  clock.Advance(10min);
  EXPECT_EQ(ErrorOf(cache.Get()).message, "down");
}

TEST_F(TokenCacheTest, ManyReportsOfOneRejectedTokenCauseOneSignIn) {
  const std::string first = Must(cache.Get());
  for (int worker = 0; worker < 3; ++worker) {
    cache.Reject(first);
    EXPECT_EQ(Must(cache.Get()), "2");
  }
}

TEST(TokenCache, WorkersThatArriveTogetherShareOneSignIn) {
  std::atomic<int> sign_ins = 0;
  TokenCache cache(SystemClock(), [&]() -> Result<TokenCache::Token> {
    SystemClock().SleepFor(50ms);
    return TokenCache::Token{std::to_string(++sign_ins), 1h};
  });
  std::vector<std::jthread> workers(4);
  for (std::jthread& worker : workers) worker = std::jthread([&] { EXPECT_EQ(Must(cache.Get()), "1"); });
}

}  // namespace
}  // namespace claimant::cloud
