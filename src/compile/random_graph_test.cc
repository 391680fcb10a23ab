#include <gtest/gtest.h>

#include <random>
#include <string>

#include "compile/testing/check_graph.h"

namespace keel::compile {
namespace {

// --gtest_random_seed=N draws other programs.
TEST(RandomGraphs, AgreeWithTheInterpreter) {
  constexpr int kPrograms = 300;
  const int first = GTEST_FLAG_GET(random_seed) * kPrograms;
  int compared = 0;
  for (int seed = first; seed < first + kPrograms; ++seed) {
    std::mt19937 random(seed);
    std::string bytes(400, '\0');
    for (char& byte : bytes) byte = static_cast<char>(random());
    const absl::StatusOr<bool> outcome = CheckRandomGraph(bytes);
    ASSERT_TRUE(outcome.ok()) << "seed " << seed << ": " << outcome.status().message();
    compared += *outcome ? 1 : 0;
  }
  EXPECT_GT(compared, kPrograms * 2 / 3);
}

}  // namespace
}  // namespace keel::compile
