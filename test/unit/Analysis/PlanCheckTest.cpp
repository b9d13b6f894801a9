//===- PlanCheckTest.cpp - The check of plans, on wrong plans -------------===//

#include "tilewright/Analysis/PlanCheck.h"
#include "../TestModules.h"

#include <gtest/gtest.h>

namespace tilewright {
namespace {

/// The fault in a plan for the tiles `%a` and `%b`, or "".
std::string faultOf(const std::string &ops, int64_t a, int64_t b) {
  test::ParsedFunction parsed(
      "%a = pto.alloc_tile : !tile\n%b = pto.alloc_tile : !tile\n" + ops);
  std::string message;
  ScopedDiagnosticHandler handler(parsed.get().getContext(),
                                  [&](Diagnostic &error) {
                                    message = error.str();
                                    return success();
                                  });
  bool passed = succeeded(checkPlan(MemoryTrace(parsed.get()), {a, b},
                                    hw::getTarget(hw::Arch::A3)));
  EXPECT_EQ(passed, message.empty());
  return StringRef(message).rsplit(": ").second.str();
}

std::string load(const std::string &tile) {
  return "pto.tload ins(%gm : !window) outs(" + tile + " : !tile)\n";
}

std::string store(const std::string &tile) {
  return "pto.tstore ins(" + tile + " : !tile) outs(%gm : !window)\n";
}

constexpr const char *kLost = "operand #0 may have been overwritten";

TEST(PlanCheck, LiveTilesMayNotOverlap) {
  std::string ops = load("%a") + load("%b") + store("%a");
  EXPECT_EQ(faultOf(ops, 0, 256), "");
  EXPECT_EQ(faultOf(ops, 0, 224), kLost);
  EXPECT_EQ(faultOf(load("%a") + store("%a") + load("%b"), 0, 0), "");
}

TEST(PlanCheck, FollowsTheBackEdge) {
  EXPECT_EQ(faultOf(load("%a") + "scf.for %i = %c0 to %n step %c1 {" +
                        store("%a") + load("%b") + "}",
                    0, 0),
            kLost);
}

TEST(PlanCheck, InPlaceIsExactAndOnlyWhereAllowed) {
  auto apply = [](const std::string &op) {
    return load("%a") + op + " ins(%a : !tile) outs(%b : !tile)";
  };
  std::string overlap = "operand #0 overlaps one that is written";
  EXPECT_EQ(faultOf(apply("pto.texp"), 0, 0), "");
  EXPECT_EQ(faultOf(apply("pto.texp"), 0, 32), overlap);
  EXPECT_EQ(faultOf(apply("pto.trecip"), 0, 0), overlap);
}

TEST(PlanCheck, AddressesAreAlignedAndInRange) {
  EXPECT_EQ(faultOf(load("%a"), 16, 512), "16 is not a valid address");
  EXPECT_EQ(faultOf(load("%a"), 196608 - 224, 0),
            "this ends beyond the capacity");
}

} // namespace
} // namespace tilewright
