// libFuzzer's entry points. CLAIMANT_FUZZ_TARGET names the target; `./dev fuzz` builds and runs this.
#include <algorithm>
#include <cstdlib>

#include "e2e/fuzz/mutate.h"
#include "e2e/fuzz/targets.h"

namespace {

const claimant::fuzz::Target& Chosen() {
  const char* name = std::getenv("CLAIMANT_FUZZ_TARGET");
  for (const auto& target : claimant::fuzz::kTargets) {
    if (name != nullptr && target.name == name) return target;
  }
  throw std::invalid_argument("set CLAIMANT_FUZZ_TARGET to the name of a folder in e2e/fuzz/seeds");
}

std::string_view Text(const uint8_t* data, size_t size) { return {reinterpret_cast<const char*>(data), size}; }

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const auto check = Chosen().check;
  check(Text(data, size));
  return 0;
}

// libFuzzer adds this to its own mutations, which seldom leave JSON whole.
extern "C" size_t LLVMFuzzerCustomCrossOver(const uint8_t* data, size_t size, const uint8_t* other, size_t other_size,
                                            uint8_t* out, size_t room, unsigned seed) {
  std::mt19937 random(seed);
  const auto mutated = claimant::fuzz::MutateJson(Text(data, size), Text(other, other_size), random);
  if (!mutated || mutated->size() > room) return 0;
  std::ranges::copy(*mutated, out);
  return mutated->size();
}
