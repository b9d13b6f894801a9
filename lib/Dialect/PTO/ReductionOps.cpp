//===- ReductionOps.cpp - Row and column reductions -----------------------===//

#include "tilewright/Dialect/PTO/ReductionOps.h"
#include "VectorRules.h"
#include "tilewright/Dialect/PTO/BufferOps.h"
#include "tilewright/Dialect/PTO/ElementwiseOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace tilewright::pto {
namespace {

/// a3 folds a row of floats that is longer than a repeat into its row of `tmp`.
/// Integers and products pass through one block.
TileBufType rowScratch(ReductionOpInterface op) {
  Type type = elementOf(op.getSrc());
  if (type.isInteger() || op.getFunction() == ScalarFunction::Mul)
    return scratchTile(type, 1, 1);
  Lines lines(op.getSrc(), op);
  int64_t repeat = elementsPerRepeat(type);
  if (lines.mostLength <= repeat)
    return {};
  int64_t width = repeat;
  if (op.getFunction() == ScalarFunction::Add)
    width = std::max(width, lines.mostLength / (2 * repeat) * repeat);
  // Some tiles of 8192 f32 take a path that first folds each block to a value.
  constexpr int64_t kElements = 8192, kBlocks = 1024;
  if (type.isF32() && lines.mostCount * lines.mostLength == kElements &&
      lines.mostLength <= kBlocks)
    width = std::max(width, kBlocks / lines.mostCount);
  return scratchTile(type, lines.mostCount, width);
}

/// a5 has no tree for 64-bit integers, whose sum is the same in any order.
TileBufType treeScratch(TColSumOp op) {
  Type type = elementOf(op.getSrc());
  if (!op.getIsBinary().value_or(false) || type.isInteger(64))
    return {};
  Lines lines(op.getSrc(), op);
  return scratchTile(type, lines.mostCount / 2, lines.mostLength);
}

/// A row that is longer than a repeat leaves a value and an index for each
/// repeat, and then the values.
TileBufType rowArgScratch(Operation *op, Value src) {
  Type type = elementOf(src);
  Lines lines(src, op);
  int64_t block = elementsPerBlock(type);
  int64_t repeats =
      llvm::divideCeilSigned(lines.mostLength, elementsPerRepeat(type));
  if (repeats <= 1)
    return {};
  return scratchTile(type, lines.mostCount,
                     roundUp(2 * repeats, block) + roundUp(repeats, block));
}

/// The columns that a3 looks through at once.
int64_t columnsAtOnce(Operation *op, Value src) {
  Type type = elementOf(src);
  return std::min(elementsPerRepeat(type),
                  roundUp(Lines(src, op).mostLength, elementsPerBlock(type)));
}

/// The indices, the best values so far, and one more vector for 16-bit
/// elements.
TileBufType columnArgScratch(Operation *op, Value src) {
  Type type = elementOf(src);
  return scratchTile(
      type, 1, (elementBytes(type) == 2 ? 3 : 2) * columnsAtOnce(op, src));
}

/// a3 finishes products, and every reduction of integers, on the scalar pipe.
Routine rowRoutine(ReductionOpInterface op) {
  return viaScalarIf(isA3(op) && (op.getFunction() == ScalarFunction::Mul ||
                                  elementOf(op.getSrc()).isInteger()));
}

LogicalResult verifyReduction(ReductionOpInterface op) {
  return Rules(op).vectors({op.getSrc(), op.getDst()}).regionsFit();
}

void expectLayouts(Rules &rules, Value src, Value dst, unsigned axis) {
  rules.rowMajor(src, "src");
  if (axis == 0)
    rules.rowMajor(dst, "dst");
  rules.expect(!tileType(dst).isBoxed(),
               "expects dst to be none_box, but it is boxed");
}

Kinds takenOnA5(ReductionOpInterface op) {
  if (op.getFunction() == ScalarFunction::Mul)
    return op.getAxis() ? kBasic : kBasic | kBF16;
  if (op.getAxis() == 0)
    return kNumbers;
  return kBasic | kI64 | (op.getFunction() == ScalarFunction::Add ? 0 : kI8);
}

Rules reductionRules(ReductionOpInterface op) {
  Value src = op.getSrc();
  Rules rules(op);
  rules.elements(src, "src", kBasic, takenOnA5(op));
  // The signed routine does for sums and products.
  bool compares = op.getFunction() == ScalarFunction::Max ||
                  op.getFunction() == ScalarFunction::Min;
  if (compares && (isA3(op) || op.getAxis()) &&
      (kindOf(elementOf(src)) & kBasic))
    expectSigned(rules, op, src);
  expectLayouts(rules, src, op.getDst(), op.getAxis());
  return rules.fullOrEmpty(op.getDst(), "dst");
}

/// The results of rows are stored one by one. a3 copies the first row of a
/// column reduction in whole blocks.
void guardReduction(SmallVectorImpl<Guard> &guards, Operation *op, Value src,
                    Value dst, unsigned axis) {
  requireAllAligned(guards, op, axis ? dst : Value());
  if (axis == 0 && isA3(op) && isa<ReductionOpInterface>(op))
    requireRoomToRound(guards, dst,
                       Term::validCols(src, op) * elementBytes(elementOf(dst)),
                       kBlockBytes);
}

LogicalResult verifyColumnSumForTarget(TColSumOp op) {
  Rules rules = reductionRules(op);
  Value tmp = op.getNeededScratch() ? op.getTmp() : Value();
  if (!tmp)
    return rules;
  int64_t pitch = tileType(tmp).getCols();
  int64_t cols = Lines(op.getSrc(), op).mostLength;
  return rules.vectors({tmp, op.getSrc()})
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

LogicalResult verifyArgReductionForTarget(ScratchOpInterface op, Value src,
                                          Value dst, unsigned axis) {
  Rules rules(op);
  rules.elements(src, "src", kBasic, kNarrowNumbers);
  expectLayouts(rules, src, dst, axis);
  if (!isA3(op))
    return rules;
  Value tmp = op.getTmp();
  rules.sameElements(tmp, "tmp", src, "src");
  if (axis == 0)
    return rules.holds(tmp,
                       scratchTile(elementOf(src), 1, columnsAtOnce(op, src)));
  expectSigned(rules, op, src);
  if (TileBufType needed = op.getNeededScratch(); tmp && needed)
    rules.expect(tileType(tmp).getCols() >= needed.getCols(),
                 "expects the rows of tmp to hold at least ", needed.getCols(),
                 " elements, but they hold ", tileType(tmp).getCols());
  return rules;
}

void guardArgReduction(SmallVectorImpl<Guard> &guards, Operation *op, Value src,
                       Value dst, unsigned axis) {
  guardReduction(guards, op, src, dst, axis);
  // The index of a row passes through an f16, which is exact up to 2048.
  constexpr int64_t kMostRows = 2049;
  if (axis == 0 && isA3(op) && elementOf(src).isF16())
    require(guards, Term::validRows(src, op) <= kMostRows,
            "at most " + Twine(kMostRows) + " valid rows of f16 on a3");
}

/// a3 compares the bits of integers as floats. So each integer is replaced by
/// its distance from its column's winner, of which the first zero is found.
template <typename Op>
void legalizeColumnArg(RewriterBase &rewriter, Op op) {
  Value src = op.getSrc();
  auto given = dyn_cast<IntegerType>(elementOf(src));
  if (!given || !isA3(op))
    return dropShortScratch(rewriter, op);
  Location loc = op.getLoc();
  TileSpec spec = tileType(src).getSpec();
  spec.elementType = rewriter.getIntegerType(given.getWidth());
  Value work = allocateTile(rewriter, loc, spec, src);
  src = BitcastOp::create(rewriter, loc,
                          TileBufType::get(op.getContext(), spec), src);
  if (given.isUnsigned()) {
    // With the top bit flipped, the signed order is the unsigned one.
    Value top = arith::ConstantIntOp::create(
        rewriter, loc, spec.elementType,
        APInt::getSignedMinValue(given.getWidth()));
    createPart<TAddSOp>(rewriter, op, {src, top, work});
    finishParts(rewriter, op);
    src = work;
  }
  spec.rows = spec.validRows = 1;
  Value winners = allocateTile(rewriter, loc, spec, src);
  if (op.getFunction() == ScalarFunction::Max)
    createPart<TColMaxOp>(rewriter, op, {src, winners});
  else
    createPart<TColMinOp>(rewriter, op, {src, winners});
  finishParts(rewriter, op);
  createPart<TColExpandSubOp>(rewriter, op, {src, winners, work});
  finishParts(rewriter, op);
  Value distances = allocateAs(rewriter, loc, work, rewriter.getF32Type());
  createPart<TCvtOp>(rewriter, op, {work, distances});
  finishParts(rewriter, op);
  createPart<TAbsOp>(rewriter, op, {distances, distances});
  finishParts(rewriter, op);
  createPart<TColArgMinOp>(rewriter, op, {distances, op.getDst()});
  rewriter.eraseOp(op);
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

/// 16-bit elements have a byte of the filter for each row. 32-bit ones have a
/// row of it for each byte above the counted one.
LogicalResult verifyHistogramForTarget(THistogramOp op) {
  Value src = op.getSrc(), filter = op.getFilter();
  Rules rules(op);
  rules.onlyOn(hw::Arch::A5).rowMajor(src, "src").rowMajor(op.getDst(), "dst");
  TileBufType type = tileType(filter);
  int64_t higher = elementBytes(elementOf(src)) - 1 - op.getCountedByte();
  if (elementOf(src).isInteger(16))
    return rules.expect(
        !type.isBoxed() && !isRowMajor(filter) &&
            (!higher || type.getRows() >= Lines(src, op).mostCount),
        "expects the filter to be a col_major column with a byte for each row "
        "of src, but it is ",
        type);
  return rules.expect(
      !higher || (isRowMajor(filter) && type.getRows() >= higher &&
                  (higher == 1 || pitchOf(filter) * 4 == pitchOf(src))),
      "expects the filter to have ", higher,
      " row_major rows as long as those of src, but it is ", type);
}

void guardHistogram(SmallVectorImpl<Guard> &guards, THistogramOp op) {
  requireAllAligned(guards, op);
  if (pitchOf(op.getDst()) != THistogramOp::kBins * 4)
    require(guards, Term::validRows(op.getSrc(), op) <= 1,
            "the rows of dst to be " + Twine(THistogramOp::kBins) +
                " counts apart");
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
