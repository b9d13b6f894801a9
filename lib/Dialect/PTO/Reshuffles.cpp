//===- Reshuffles.cpp - Padding, transposing and joining tiles ------------===//

#include "Reshuffles.h"
#include "Rules.h"
#include "tilewright/Dialect/PTO/Handles.h"
#include "tilewright/Dialect/PTO/Storage.h"
#include "tilewright/Support/Values.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace tilewright::pto {
namespace {

using enum AddressSpace;

/// a3 transposes this many rows at once.
int64_t transposedRows(Type type) { return elementBytes(type) == 1 ? 32 : 16; }

/// How many elements a5 can address, with indices as wide as the elements.
int64_t addressable(Type type) {
  return elementBytes(type) < 4 ? int64_t(1) << 8 * elementBytes(type)
                                : kMaxTileElements;
}

} // namespace

Routine padRoutine(TFillPadOp op) {
  if (spaceOf(op.getDst()) == Mat)
    return Pipe::MTE2;
  if (isA3(op) && elementBytes(elementOf(op.getDst())) == 1)
    return {Pipe::V, Pipe::V, {{Pipe::V, Pipe::S}}};
  return Pipe::V;
}

/// On a3 the scalar pipe copies `rhs`, unless it starts at a whole block.
Routine concatRoutine(TConcatOp op) {
  std::optional<int64_t> cols = constantOf(getValidShape(op.getLhs(), op).cols);
  if (!isA3(op) ||
      (cols && *cols % elementsPerBlock(elementOf(op.getDst())) == 0))
    return Pipe::V;
  // Where it may take either way, the emitter hands back to the vector pipe.
  return {Pipe::V,
          cols ? Pipe::S : Pipe::V,
          {{Pipe::V, Pipe::S}, {Pipe::MTE2, Pipe::S}, {Pipe::S, Pipe::V}}};
}

Routine indexedConcatRoutine(TConcatIdxOp op) {
  using enum Pipe;
  if (!isA3(op))
    return V;
  return {S, V, {{MTE2, S}, {S, V}, {V, S}, {S, MTE3}}};
}

TileBufType transposeScratch(TTransOp op) {
  TileBufType src = tileType(op.getSrc());
  Type type = src.getElementType();
  return scratchTile(type, src.getCols(),
                     roundUp(src.getRows(), transposedRows(type)));
}

LogicalResult verifyFillPad(TFillPadOp op) {
  TileBufType src = tileType(op.getSrc()), dst = tileType(op.getDst());
  if (dst.getSpec().pad == static_cast<int64_t>(Pad::None))
    return op.emitOpError("expects a destination whose pad is not 0");
  if (dst.getRows() < src.getRows() || dst.getCols() < src.getCols())
    return op.emitOpError("expects a destination no smaller than the source");
  return failure(
      failed(verifySpace(op, op.getSrc(), "the source", {Vec, Mat})) ||
      failed(verifySpace(op, op.getDst(), "the destination", src.getSpace())) ||
      failed(verifySameWidth(op, src.getElementType(), dst.getElementType())));
}

LogicalResult verifyConcat(TConcatOp op) {
  return failure(
      failed(verifyVectorTiles(op, {op.getLhs(), op.getRhs(), op.getDst()})) ||
      failed(verifyRegionsFit(op)));
}

LogicalResult verifyTranspose(TTransOp op) {
  return Rules(op).vectors({op.getSrc(), op.getDst()});
}

LogicalResult verifyIndexedConcat(TConcatIdxOp op) {
  return Rules(op)
      .vectors({op.getLhs(), op.getRhs(), op.getDst()})
      .vectors({op.getLhsLengths(), op.getRhsLengths()})
      .elements(op.getLhsLengths(), "the lengths", kI8 | kI16 | kI32)
      .regionsFit();
}

LogicalResult verifyFillPadForTarget(TFillPadOp op) {
  TileSpec src = tileType(op.getSrc()).getSpec(),
           dst = tileType(op.getDst()).getSpec();
  Rules rules(op);
  rules
      .expect(src.blockLayout == dst.blockLayout &&
                  src.boxLayout == dst.boxLayout,
              "expects both tiles to have one layout")
      .expect(
          !getStorage(op.getDst()).hasGaps(),
          "needs its destination to be contiguous, but it is a subview with "
          "gaps");
  if (dst.space == Vec)
    return rules
        .expect(dst.boxLayout == BoxLayout::None,
                "expects unboxed tiles in vec")
        .elements(op.getDst(), "dst", kNarrowNumbers,
                  kNarrowNumbers | kF8 | kF4);
  return rules
      .expect(isNZ(dst) || isZN(dst),
              "expects a tile in mat whose boxes run across their order")
      .expect(dst.pad == static_cast<int64_t>(Pad::Zero),
              "expects to pad with zeros in mat, as the hardware does")
      .expect(src.rows == dst.rows && src.cols == dst.cols,
              "expects tiles of one shape in mat, where it works in place");
}

void addFillPadGuards(TFillPadOp op, SmallVectorImpl<Guard> &guards) {
  addBlockGuards(op, guards);
  if (!isA3(op) || spaceOf(op.getDst()) != Vec)
    return;
  Term lines = Term::validRows(op.getSrc(), op),
       length = Term::validCols(op.getSrc(), op);
  if (!isRowMajor(op.getSrc()))
    std::swap(lines, length);
  require(guards,
          lines <= 2 * kMaxRepeats ||
              length % elementsPerBlock(elementOf(op.getSrc())) == 0,
          "at most 510 valid lines on a3, unless they are whole blocks");
}

void legalizeFillPad(RewriterBase &rewriter, TFillPadOp op) {
  if (spaceOf(op.getDst()) == Mat)
    return shareStorage(rewriter, op, op.getDst(), op.getSrc());
  // The routine takes no source whose pitch exceeds the destination's.
  TileSpec src = getStorage(op.getSrc()).spec,
           dst = tileType(op.getDst()).getSpec();
  if (src.rows > dst.rows || src.cols > dst.cols)
    op.getSrcMutable().assign(copyOf(rewriter, op.getLoc(), op.getSrc()));
}

LogicalResult verifyTransposeForTarget(TTransOp op) {
  TileSpec src = getStorage(op.getSrc()).spec,
           dst = getStorage(op.getDst()).spec;
  Type type = src.elementType;
  Rules rules(op);
  rules.elements(op.getSrc(), "src", kNarrowNumbers, kNarrowNumbers | kF8)
      .rowMajor(op.getSrc(), "src");
  if (!isA3(op))
    return rules.expect(elementBytes(type) == 4 ||
                            src.rows * src.cols <= UINT16_MAX + 1,
                        "expects at most 65536 elements of this size on a5");
  // Otherwise the scalar pipe does the work, with no scratch.
  if (dst.cols % transposedRows(type) != 0)
    return rules;
  Region2D valid = getValidShape(op.getSrc(), op);
  TileBufType own = tileType(op.getSrc());
  return rules.holds(
      op.getTmp(),
      scratchTile(type, 1,
                  roundUp(constantOf(valid.cols).value_or(own.getCols()),
                          elementsPerBlock(type)) *
                      roundUp(constantOf(valid.rows).value_or(own.getRows()),
                              transposedRows(type))));
}

LogicalResult verifyConcatForTarget(Operation *op) {
  return Rules(op)
      .rowMajor(op->getOperand(0), "lhs")
      .rowMajor(op->getOperand(1), "rhs")
      .rowMajor(op->getOperands().back(), "dst")
      .elements(op->getOperands().back(), "dst", kNarrowNumbers);
}

void legalizeConcat(RewriterBase &rewriter, TConcatOp op) {
  Geometry dst = getStorage(op.getDst()).geometry;
  if (isA3(op) ||
      dst.footprint() / dst.elementBytes <= addressable(elementOf(op.getDst())))
    return;
  Location loc = op.getLoc();
  Value zero = arith::ConstantIndexOp::create(rewriter, loc, 0);
  Value joint = readValidShape(rewriter, loc, op.getLhs()).second;
  for (auto [part, col] : {std::pair<Value, Value>(op.getLhs(), zero),
                           std::pair<Value, Value>(op.getRhs(), joint)})
    TInsertOp::create(rewriter, loc, TypeRange(),
                      ValueRange{part, zero, col, op.getDst()});
  rewriter.eraseOp(op);
}

void addBlockGuards(Operation *op, SmallVectorImpl<Guard> &guards) {
  for (Value tile : op->getOperands())
    requireAligned(guards, tile, "each tile");
  if (isA3(op))
    requireWholeBlocks(guards, op->getOperands().back(), "the destination");
}

} // namespace tilewright::pto
