//===- LaunchRanges.cpp - The values of integers in one launch ------------===//

#include "LaunchRanges.h"
#include "tilewright/Support/Values.h"

namespace tilewright::fusion {
namespace {

using namespace tile;

std::optional<IndexRange> givenBy(LaunchOp launch, Value value) {
  auto blocks = static_cast<int64_t>(launch.getBlocks());
  if (value.getDefiningOp<BlockIdOp>())
    return IndexRange{0, blocks - 1};
  if (value.getDefiningOp<NumBlocksOp>())
    return IndexRange::exactly(blocks);
  auto parameter = dyn_cast<BlockArgument>(value);
  if (!parameter || !isa<func::FuncOp>(parameter.getOwner()->getParentOp()))
    return std::nullopt;
  auto scalar =
      launch.getOperand(parameter.getArgNumber()).getDefiningOp<ScalarOp>();
  std::optional<int64_t> number =
      scalar ? constantOf(scalar.getValueAttr()) : std::nullopt;
  return number ? IndexRange::exactly(*number) : IndexRange();
}

} // namespace

bool isBounded(IndexRange range) {
  constexpr int64_t kFar = int64_t(1) << 48;
  return -kFar < range.low && range.high < kFar;
}

LaunchRanges::LaunchRanges(LaunchOp launch)
    : indices(Indices::AsWritten,
              [launch](Value value) { return givenBy(launch, value); }) {}

IndexRange LaunchRanges::of(Value value, int64_t modulus) {
  Polynomial form = indices.read(value).replace([&](Unknown unknown) {
    std::optional<int64_t> number = indices.range(unknown).constant();
    return number ? Polynomial(*number) : unknown;
  });
  if (modulus)
    form = form.withoutMultiplesOf(modulus);
  return indices.range(form);
}

} // namespace tilewright::fusion
