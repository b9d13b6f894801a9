//===- SyncPlanTest.cpp - How the work of planning flags grows ------------===//

#include "tilewright/Sync/SyncPlan.h"
#include "../TestModules.h"

#include "llvm/Support/FormatVariadic.h"

#include <gtest/gtest.h>

namespace tilewright::sync {
namespace {

/// `count` copies through four tiles in turn, each between `open` and `close`.
int64_t stepsFor(int count, StringRef open, StringRef close, bool nested) {
  std::string body;
  for (int i = 0; i < count; ++i)
    body += llvm::formatv(
        R"({0}
      %at{1} = arith.constant {2} : i64
      %t{1} = pto.alloc_tile addr = %at{1} : !tile
      pto.tload ins(%gm : !window) outs(%t{1} : !tile)
      pto.texp ins(%t{1} : !tile) outs(%t{1} : !tile)
      {3})",
        open.empty() ? "" : "scf.for %i" + std::to_string(i) + open.str(), i,
        i % 4 * 256, nested ? "" : close);
  for (int i = 0; nested && i < count; ++i)
    body += close;
  test::ParsedFunction parsed(body);
  MemoryTrace trace(parsed.get());
  return planSync(PipeProgram({&parsed.get().getBody()}, trace), hw::kEventIds)
      .steps;
}

constexpr StringLiteral kLoop = " = %c0 to %n step %c1 {";

TEST(SyncPlan, StraightLineCodeTakesLinearSteps) {
  EXPECT_LE(stepsFor(4000, "", "", false), 2 * stepsFor(2000, "", "", false));
}

TEST(SyncPlan, ManyLoopsTakeLinearSteps) {
  EXPECT_LE(stepsFor(1000, kLoop, "}", false),
            2.2 * stepsFor(500, kLoop, "}", false));
}

TEST(SyncPlan, DeepLoopsDoNotTakeExponentialSteps) {
  EXPECT_LE(stepsFor(64, kLoop, "}", true),
            16 * stepsFor(32, kLoop, "}", true));
}

} // namespace
} // namespace tilewright::sync
