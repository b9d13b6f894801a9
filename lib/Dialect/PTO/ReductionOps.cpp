//===- ReductionOps.cpp - Row and column reductions -----------------------===//

#include "tilewright/Dialect/PTO/ReductionOps.h"
#include "Rules.h"

namespace tilewright::pto {
namespace {

TileBufType treeScratch(TColSumOp op) {
  if (!op.getIsBinary().value_or(false))
    return {};
  TileBufType src = tileType(op.getSrc());
  return scratchTile(src.getElementType(), (src.getRows() + 1) / 2,
                     src.getCols());
}

/// The indices, the best values so far, and two more vectors for 16-bit
/// elements.
TileBufType columnArgScratch(Value src) {
  return scratchTile(elementOf(src), 1,
                     4 * kRepeatBytes / elementBytes(elementOf(src)));
}

/// a3 finishes products, and every reduction of integers, on the scalar pipe.
Routine rowRoutine(ReductionOpInterface op) {
  return viaScalarIf(isA3(op) && (op.getFunction() == ScalarFunction::Mul ||
                                  elementOf(op.getSrc()).isInteger()));
}

LogicalResult verifyReduction(ReductionOpInterface op) {
  return Rules(op).vectors({op.getSrc(), op.getDst()}).regionsFit();
}

LogicalResult verifyReductionForTarget(ReductionOpInterface op) {
  return Rules(op)
      .elements(op.getSrc(), "src", kBasic, kNumbers)
      .rowMajor(op.getSrc(), "src")
      .fullOrEmpty(op.getDst(), "dst");
}

LogicalResult verifyColumnSumForTarget(TColSumOp op) {
  if (failed(verifyReductionForTarget(op)))
    return failure();
  Value tmp = op.getNeededScratch() ? op.getTmp() : Value();
  if (!tmp)
    return success();
  int64_t pitch = tileType(tmp).getCols(), cols = validCols(op.getSrc());
  return Rules(op)
      .vectors({tmp, op.getSrc()})
      .expect(pitch >= cols, "expects the rows of tmp to hold the ", cols,
              " valid columns of src, but they hold ", pitch);
}

LogicalResult verifyArgReduction(Operation *op, Value src, Value dst) {
  // No index answers for an empty row or column.
  return Rules(op)
      .vectors(src)
      .vectors(dst)
      .elements(dst, "dst", kI32)
      .covers(src, "src", 1, 1)
      .covers(dst, "dst", 1, 1)
      .regionsFit();
}

LogicalResult verifyArgReductionForTarget(Operation *op, Value src, Value tmp,
                                          unsigned axis) {
  Rules rules(op);
  rules.elements(src, "src", kBasic, kNarrowNumbers).rowMajor(src, "src");
  if (!isA3(op) || !tmp)
    return rules;
  Type type = elementOf(src);
  int64_t block = elementsPerBlock(type),
          repeat = kRepeatBytes / elementBytes(type);
  rules.sameElements(tmp, "tmp", src, "src");
  if (axis == 0)
    return rules.holds(tmp,
                       scratchTile(type, 1, std::min(validCols(src), repeat)));
  // A long row leaves a value and an index for each repeat, and then the
  // values.
  int64_t repeats = llvm::divideCeilSigned(validCols(src), repeat);
  int64_t needed = roundUp(2 * repeats, block) + roundUp(repeats, block);
  return rules.expect(repeats == 1 || tileType(tmp).getCols() >= needed,
                      "expects the rows of tmp to hold at least ", needed,
                      " elements, but they hold ", tileType(tmp).getCols());
}

LogicalResult verifyHistogram(THistogramOp op) {
  auto byte = static_cast<int32_t>(op.getCountedByte());
  int64_t bytes = elementBytes(elementOf(op.getSrc()));
  return Rules(op)
      .vectors(op.getSrc())
      .vectors(op.getFilter())
      .vectors(op.getDst())
      .elements(op.getSrc(), "src", kI16 | kI32)
      .elements(op.getFilter(), "the filter", kI8)
      .elements(op.getDst(), "dst", kI32)
      .expect(byte >= 0 && byte < bytes, "expects a byte from 0 to ", bytes - 1,
              ", but has ", byte)
      .expect(!op.getIsMSB() || byte == int32_t(op.getIsMSB() == true),
              "has byte = ", byte, ", but its isMSB means byte ",
              int(op.getIsMSB() == true))
      .regionsFit();
}

} // namespace
} // namespace tilewright::pto

#define GET_OP_CLASSES
#include "tilewright/Dialect/PTO/ReductionOps.cpp.inc"

namespace tilewright::pto {

void PTODialect::registerReductionOps() {
  addOperations<
#define GET_OP_LIST
#include "tilewright/Dialect/PTO/ReductionOps.cpp.inc"
      >();
}

} // namespace tilewright::pto
