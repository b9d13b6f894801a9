//===- ByteSetTest.cpp - Sets of bytes, against sets of numbers -----------===//

#include "../Packing/TestProblems.h"
#include "tilewright/Support/Geometry.h"

#include <gtest/gtest.h>

#include <bitset>

namespace tilewright {
namespace {

using packing::test::Dice;
using Bits = std::bitset<1024>;

Bits bitsOf(const ByteSet &set) {
  Bits bits;
  for (Interval part : set.intervals())
    for (int64_t byte = part.begin; byte < part.end; ++byte)
      bits.set(byte);
  return bits;
}

ByteSet randomSet(Dice &dice) {
  llvm::SmallVector<Interval> parts(dice.roll(0, 5));
  for (Interval &part : parts) {
    part.begin = dice.roll(0, 40);
    part.end = part.begin + dice.roll(0, 8);
  }
  return ByteSet::fromIntervals(parts);
}

TEST(ByteSet, AgreesWithBits) {
  Dice dice(0);
  for (int round = 0; round < 2000; ++round) {
    ByteSet a = randomSet(dice), b = randomSet(dice);
    Bits x = bitsOf(a), y = bitsOf(b);
    ASSERT_EQ(bitsOf(a | b), x | y);
    ASSERT_EQ(bitsOf(a - b), x & ~y);
    ASSERT_EQ(a.overlaps(b), (x & y).any());
    ASSERT_EQ((a | b) == a, (x | y) == x);
  }
}

TEST(Geometry, ARectangleHasTheBytesOfItsElements) {
  Geometry padded = Geometry::rowMajor(8, 16, 2, 17);
  Geometry boxed = {{8, 4, 64, 16}, {16, 8, 128, 2}, 2};
  Dice dice(0);
  for (const Geometry &geometry : {padded, padded.transposed(), boxed})
    for (int round = 0; round < 300; ++round) {
      Rect rect = {dice.roll(0, 8), dice.roll(0, 8), dice.roll(0, 16),
                   dice.roll(0, 16)};
      Bits want;
      for (int64_t i = rect.row;
           i < std::min(rect.row + rect.rows, geometry.rows.extent); ++i)
        for (int64_t j = rect.col;
             j < std::min(rect.col + rect.cols, geometry.cols.extent); ++j)
          want.set(geometry.offset(i, j)).set(geometry.offset(i, j) + 1);
      ASSERT_EQ(bitsOf(geometry.bytesOf(rect)), want);
    }
}

} // namespace
} // namespace tilewright
