//===- ElementwiseOps.cpp - Elementwise ops and broadcasts ----------------===//

#include "tilewright/Dialect/PTO/ElementwiseOps.h"
#include "Rules.h"
#include "tilewright/Support/Values.h"

namespace tilewright::pto {
namespace {

Region2D rowVector(const AccessList &list, ElementwiseOpInterface op) {
  return {list.rows(op.getDst()), list.constant(op.getRepeatedColumns())};
}

/// Integers are divided on the scalar pipe, and a5 does not hand back from it.
Routine divideRoutine(TDivSOp op) {
  Type type = elementOf(op.getDst());
  if (isA3(op) || !type.isInteger() || type.isInteger(64))
    return viaScalarIf(isA3(op) && type.isInteger());
  return {Pipe::V, Pipe::S, {{Pipe::V, Pipe::S}}};
}

TileBufType rowsOfScratch(Value dst, int64_t rows) {
  return scratchTile(elementOf(dst), rows, tileType(dst).getCols());
}

/// A bit for each element, and a row for the mask's address.
TileBufType maskScratch(Value dst) {
  TileBufType type = tileType(dst);
  return scratchTile(
      IntegerType::get(dst.getContext(), 8, IntegerType::Unsigned),
      type.getRows() + 1, llvm::divideCeilSigned(type.getCols(), 8));
}

TileBufType powerScratch(Value dst) {
  return elementOf(dst).isInteger() ? nullptr : scratchLike(dst);
}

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
  if (needsInteger(op.getFunction()) && !type.isInteger())
    return op.emitOpError("expects integer elements, but has ") << type;
  tiles.push_back(op.getDst());
  // Cube cores clear their staging tiles with a fill.
  if (tiles.size() == 1)
    return verifySpace(op, op.getDst(), "the destination",
                       {AddressSpace::Vec, AddressSpace::Mat});
  return failure(failed(verifyVectorTiles(op, tiles)) ||
                 failed(verifyRegionsFit(op)));
}

Rules elementwiseRules(ElementwiseOpInterface op, Kinds onA3, Kinds onA5) {
  return Rules(op).elements(op.getDst(), "dst", onA3, onA5);
}

LogicalResult verifyPower(ElementwiseOpInterface op, Value tmp) {
  if (failed(verifyElementwise(op)))
    return failure();
  return Rules(op)
      .expect(!tmp || !elementOf(op.getDst()).isInteger(),
              "expects no tmp for integers, but has one for ",
              elementOf(op.getDst()))
      .sameElements(tmp, "tmp", op.getDst(), "dst");
}

LogicalResult verifyAxpy(TAxpyOp op) {
  Type from = elementOf(op.getSrc()), to = elementOf(op.getDst());
  return Rules(op)
      .vectors(op.getSrc())
      .vectors(op.getDst())
      .expect(from == to || (from.isF16() && to.isF32()),
              "expects one element type, or f16 into f32, but has ", from,
              " into ", to)
      .expect(op.getScalar().getType() == from, "expects a scalar of ", from,
              ", but has ", op.getScalar().getType())
      .regionsFit();
}

/// The numbers in one element.
int64_t lanesOf(Value tile) { return isPacked(elementOf(tile)) ? 2 : 1; }

Region2D convertedRegion(const AccessList &list, TCvtOp op) {
  Region2D valid = list.valid(op.getDst());
  return {valid.rows,
          list.scaled(valid.cols, lanesOf(op.getDst()), lanesOf(op.getSrc()))};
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
  int64_t from = validCols(op.getSrc()) * lanesOf(op.getSrc());
  int64_t to = validCols(op.getDst()) * lanesOf(op.getDst());
  return Rules(op)
      .vectors(op.getSrc())
      .vectors(op.getDst())
      .expect(lanesOf(op.getSrc()) == lanesOf(op.getDst()) || from == to,
              "expects as many numbers in a row of dst as of src, counting a "
              "packed "
              "element as two, but has ",
              to, " and ", from)
      .regionsFit();
}

LogicalResult verifyConvertForTarget(TCvtOp op) {
  return Rules(op)
      .elements(op.getSrc(), "src", kNumbers, kStorable)
      .elements(op.getDst(), "dst", kNumbers, kStorable);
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

int64_t ElementwiseOpInterface::getRepeatedColumns() {
  Value vector = getInputs().back();
  if (getBroadcast() != Broadcast::PerRow || getInputs().size() == 1 ||
      !isRowMajor(vector))
    return 1;
  int64_t block = elementsPerBlock(elementOf(vector));
  return validCols(vector) < block ? 1 : block;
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
