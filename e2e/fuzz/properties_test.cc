// The fuzz targets on their seeds, and on mutations of those that are the same in every run.
#include <algorithm>
#include <filesystem>

#include "e2e/fuzz/mutate.h"
#include "e2e/fuzz/targets.h"
#include "operator/base/file.h"
#include "operator/base/testing.h"

namespace claimant::fuzz {

void PrintTo(const Target& target, std::ostream* out) { *out << target.name; }

namespace {

constexpr int kRounds = 5000;

class Properties : public testing::TestWithParam<Target> {
 protected:
  static std::vector<std::string> Seeds() {
    std::vector<std::string> seeds;
    for (const auto& file : std::filesystem::directory_iterator(fmt::format("e2e/fuzz/seeds/{}", GetParam().name))) {
      seeds.push_back(Must(ReadFile(file.path())));
    }
    std::ranges::sort(seeds);
    return seeds;
  }
};

TEST_P(Properties, HoldForSeedsAndTheirMutations) {
  const std::vector<std::string> seeds = Seeds();
  ASSERT_FALSE(seeds.empty());
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): a failure must replay.
  int accepted = 0;
  for (size_t round = 0; round < kRounds; ++round) {
    std::string input = seeds[round % seeds.size()];
    for (size_t left = round < seeds.size() ? 0 : 1 + (random() % 3); left > 0; --left) {
      const std::string& other = seeds[random() % seeds.size()];
      const auto still_json = random() % 4 == 0 ? std::nullopt : MutateJson(input, other, random);
      input = still_json ? *still_json : MutateBytes(input, other, random);
    }
    ASSERT_NO_THROW(accepted += GetParam().check(input) ? 1 : 0) << testing::PrintToString(input);
  }
  // Most properties are about what is accepted, and the rest about what is not.
  EXPECT_GT(accepted, kRounds / 20);
  EXPECT_LT(accepted, kRounds - (kRounds / 20));
}

INSTANTIATE_TEST_SUITE_P(Parsers, Properties, testing::ValuesIn(kTargets), testing::PrintToStringParamName());

}  // namespace
}  // namespace claimant::fuzz
