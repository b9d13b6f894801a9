//===- IndexTest.cpp - Polynomials, against plain integers ----------------===//

#include "tilewright/Graph/Index.h"

#include "llvm/Support/MathExtras.h"

#include <gtest/gtest.h>

#include <random>

namespace tilewright::graph {
namespace {

Index symbol() { return Atom{Atom::Symbol, 0}; }

struct Point {
  const Space &space;
  int64_t size;
  std::vector<int64_t> variables;

  int64_t operator()(const Index &index) const {
    return *index
                .replace([&](Atom atom) -> Index {
                  if (atom.kind != Atom::Quotient)
                    return atom.kind == Atom::Symbol ? size
                                                     : variables[atom.number];
                  const auto &[dividend, divisor, cost] = space.quotient(atom);
                  return llvm::divideFloorSigned((*this)(dividend),
                                                 (*this)(divisor));
                })
                .constant();
  }
};

TEST(Index, AReshapeAndItsInverseCancel) {
  Space space;
  Index flat = space.addVariable(symbol() * 35);
  std::vector<Index> sizes = {5, symbol(), 7};
  EXPECT_EQ(flatten(space.unflatten(flat, sizes), sizes), flat);
}

TEST(Index, RegroupingNeedsNoQuotient) {
  Space space;
  Index batch = space.addVariable(3), token = space.addVariable(symbol() + 1),
        feature = space.addVariable(8);
  Index flat = flatten({batch, token, feature}, {3, symbol() + 1, 8});
  EXPECT_EQ(space.unflatten(flat, {symbol() * 3 + 3, 8}),
            (SmallVector<Index>{batch * (symbol() + 1) + token, feature}));
}

TEST(Index, ASplitRemovesAQuotient) {
  Space space;
  Index flat = space.addVariable(24);
  Index row = space.divide(flat, 6);
  ASSERT_TRUE(space.splitFor(Index(row), {&flat, &row}));
  EXPECT_EQ(row, variableAtom(1));
  EXPECT_EQ(space.extent(1), 4);
  EXPECT_EQ(space.countsOver(flat, 24), only(1) | only(2));
  EXPECT_FALSE(space.splitFor(space.divide(flat, 5), {}));
}

TEST(Index, OnlyABijectionCounts) {
  Space space;
  Index i = space.addVariable(4), j = space.addVariable(6);
  EXPECT_TRUE(space.countsOver(i + j * 4, 24));
  EXPECT_FALSE(space.countsOver(i * 7 + j, 24));
  EXPECT_FALSE(space.countsOver(i * 6 + j + 1, 24));
  EXPECT_FALSE(space.countsOver(i + j, 24));
  EXPECT_FALSE(space.countsOver(j, 24));
}

TEST(Index, QuotientsAndBoundsHoldAtEveryPoint) {
  std::mt19937 random(1); // NOLINT(*-seed): the same on every run
  auto below = [&](int64_t limit) { return int64_t(random() % limit); };
  auto size = [&] { return symbol() * below(3) + 1 + below(6); };
  for (int trial = 0; trial < 3000; ++trial) {
    Space space;
    Index index = below(9) - 3, divisor = size() * (below(2) ? size() : 1);
    for (int n = 0; n < 3; ++n)
      index = index + space.addVariable(size() + 1) * size() * (below(4) - 1);
    Index quotient = space.divide(index, divisor);
    bool isWithin = space.isWithin(index, divisor);
    for (int sample = 0; sample < 8; ++sample) {
      Point at = {space, below(4), {}};
      for (unsigned variable : listOf(space.variables()))
        at.variables.push_back(below(at(space.extent(variable))));
      int64_t want = llvm::divideFloorSigned(at(index), at(divisor));
      ASSERT_EQ(at(quotient), want);
      ASSERT_TRUE(!isWithin || want == 0);
      ASSERT_EQ(at(index) % index.alignment(16), 0);
    }
  }
}

TEST(Index, NestedRemaindersOutgrowTheirCoefficients) {
  constexpr int64_t kRows = 1000003, kCols = 999983;
  Space space;
  Index flat = space.addVariable(kRows * kCols);
  int64_t start = 123456789012, want = start;
  for (int turn = 0; turn < 6; ++turn) {
    SmallVector<Index> position = space.unflatten(flat, {kRows, kCols});
    flat = position[1] * kRows + position[0];
    want = want % kCols * kRows + want / kCols;
  }
  EXPECT_TRUE(flat.hasWrapped());
  EXPECT_EQ((Point{space, 0, {start}}(flat)), want);
}

} // namespace
} // namespace tilewright::graph
