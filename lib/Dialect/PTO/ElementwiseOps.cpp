//===- ElementwiseOps.cpp - Elementwise ops and broadcasts ----------------===//

#include "tilewright/Dialect/PTO/ElementwiseOps.h"
#include "OpSupport.h"
#include "tilewright/Support/Values.h"

namespace tilewright::pto {
namespace {

LogicalResult verifyElementwise(ElementwiseOpInterface op) {
  Type type = tileType(op.getDst()).getElementType();
  SmallVector<Value, 4> tiles;
  for (Value input : op.getInputs()) {
    if (isa<TileBufType>(input.getType()))
      tiles.push_back(input);
    else if (isa<FloatType>(input.getType()) && type.isInteger())
      return op.emitOpError("expects an integer scalar for a tile of ")
             << type << ", but has " << input.getType();
  }
  if (op.getInputs().size() > 1 && tiles.empty())
    return op.emitOpError("expects a tile among its inputs");
  if (needsFloat(op.getFunction()) && type.isInteger())
    return op.emitOpError("expects floating-point elements, but has ") << type;
  tiles.push_back(op.getDst());
  // Cube cores clear their staging tiles with a fill.
  if (tiles.size() == 1)
    return verifySpace(op, op.getDst(), "the destination",
                       {AddressSpace::Vec, AddressSpace::Mat});
  return failure(failed(verifyVectorTiles(op, tiles)) ||
                 failed(verifyRegionsFit(op)));
}

/// a3 wraps three narrowing conversions round by way of 32-bit integers.
TileBufType convertScratch(TCvtOp op) {
  TileBufType src = tileType(op.getSrc()), dst = tileType(op.getDst());
  Type from = src.getElementType(), to = dst.getElementType();
  auto words = [&](int64_t count) {
    return scratchTile(Builder(op).getI32Type(), 1, count);
  };
  constexpr int64_t kRepeat = kRepeatBytes / 4;
  if (op.saturates() || to.isUnsignedInteger())
    return {};
  if (from.isF16() && (to.isInteger(16) || to.isInteger(8)))
    return words(kRepeat);
  if (!from.isF32() || !to.isInteger(16))
    return {};
  // Whole repeats go a row at a time; the rows' tails keep the source's pitch.
  Region2D valid = getValidShape(op.getDst(), op);
  std::optional<int64_t> cols = constantOf(valid.cols);
  int64_t rows = constantOf(valid.rows).value_or(dst.getRows());
  int64_t head =
      std::min(cols.value_or(dst.getCols()) / kRepeat, kMaxRepeats) * kRepeat;
  int64_t tail = cols ? *cols % kRepeat : std::min(dst.getCols(), kRepeat);
  if (tail)
    tail += (std::clamp<int64_t>(rows, 1, kMaxRepeats) - 1) * src.getCols();
  return words(std::max(head, tail));
}

LogicalResult verifyConvert(TCvtOp op) {
  return failure(failed(verifyVectorTiles(op, op.getSrc())) ||
                 failed(verifyVectorTiles(op, op.getDst())) ||
                 failed(verifyRegionsFit(op)));
}

} // namespace
} // namespace tilewright::pto

#define GET_OP_CLASSES
#include "tilewright/Dialect/PTO/ElementwiseOps.cpp.inc"

namespace tilewright::pto {

void PTODialect::registerElementwiseOps() {
  addOperations<
#define GET_OP_LIST
#include "tilewright/Dialect/PTO/ElementwiseOps.cpp.inc"
      >();
}

Rounding TCvtOp::getRounding() {
  switch (getRmode().value_or(RoundMode::CastRint)) {
  case RoundMode::None:
    return tileType(getDst()).getElementType().isInteger()
               ? Rounding::TowardZero
               : Rounding::NearestEven;
  case RoundMode::Rint:
  case RoundMode::CastRint:
    return Rounding::NearestEven;
  case RoundMode::Round:
    return Rounding::NearestAway;
  case RoundMode::Floor:
    return Rounding::Down;
  case RoundMode::Ceil:
    return Rounding::Up;
  case RoundMode::Trunc:
    return Rounding::TowardZero;
  case RoundMode::Odd:
    return Rounding::Odd;
  }
  llvm_unreachable("unknown rounding mode");
}

} // namespace tilewright::pto
