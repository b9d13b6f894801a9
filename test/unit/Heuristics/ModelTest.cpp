//===- ModelTest.cpp - How near the models' choices come to the best ------===//
//
// The files hold what tools/bench/tilings.py measured, so nothing is timed
// here.
//
//===----------------------------------------------------------------------===//

#include "tilewright/Heuristics/Timings.h"

#include "llvm/Support/MemoryBuffer.h"

#include <gtest/gtest.h>

#include <cmath>

namespace tilewright::graph {
namespace {

/// The geometric mean of the chosen tiling's time, over that of the fastest.
template <typename AnyProblem>
double regretOn(const std::string &name) {
  llvm::ExitOnError orExit(name + ": ");
  auto file = orExit(llvm::errorOrToExpected(
      llvm::MemoryBuffer::getFile(TILEWRIGHT_TEST_DATA "/Heuristics/" + name)));
  auto all = orExit(readTimings<AnyProblem>(file->getBuffer()));
  double logs = 0;
  for (const Timings<AnyProblem> &timings : all)
    logs += std::log(judge(timings).regret);
  return std::exp(logs / static_cast<double>(all.size()));
}

TEST(RowModel, ChoosesNearlyTheFastest) {
  EXPECT_LT(regretOn<Problem>("rows-fitted.jsonl"), 1.07);
}

TEST(MatmulModel, ChoosesNearlyTheFastest) {
  EXPECT_LT(regretOn<MatmulProblem>("matmuls-fitted.jsonl"), 1.05);
}

} // namespace
} // namespace tilewright::graph
