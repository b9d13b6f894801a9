//===- ElementwiseOps.cpp - Elementwise ops and broadcasts ----------------===//

#include "tilewright/Dialect/PTO/ElementwiseOps.h"
#include "ElementwiseRules.h"

namespace tilewright::pto {
namespace {

Region2D rowVector(const AccessList &list, ElementwiseOpInterface op) {
  return {list.rows(op.getDst()), list.constant(op.getRepeatedColumns())};
}

/// In `mat`, the library fills the whole tile, whatever is valid.
Region2D filledRegion(const AccessList &list, Value dst) {
  return spaceOf(dst) == AddressSpace::Mat ? list.whole(dst) : list.valid(dst);
}

LogicalResult verifyElementwise(ElementwiseOpInterface op) {
  Type type = tileType(op.getDst()).getElementType();
  auto tiles = llvm::filter_to_vector<4>(ValueRange(op.getInputs()), isTile);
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

LogicalResult verifyAxpyForTarget(TAxpyOp op) {
  Rules rules(op);
  rules.elements(op.getDst(), "dst", kReals, kReals);
  expectLayoutOf(rules, op.getDst(), op.getSrc());
  return rules;
}

Region2D convertedRegion(const AccessList &list, TCvtOp op) {
  Region2D valid = list.valid(op.getDst());
  return {valid.rows,
          list.scaled(valid.cols, lanesOf(op.getDst()), lanesOf(op.getSrc()))};
}

LogicalResult verifyConvert(TCvtOp op) {
  int64_t from = validCols(op.getSrc()) * lanesOf(op.getSrc());
  int64_t to = validCols(op.getDst()) * lanesOf(op.getDst());
  return Rules(op)
      .vectors(op.getSrc())
      .vectors(op.getDst())
      .expect(lanesOf(op.getSrc()) == lanesOf(op.getDst()) || from == to,
              "expects as many numbers in a row of dst as of src, counting a "
              "packed element as two, but has ",
              to, " and ", from)
      .regionsFit();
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
