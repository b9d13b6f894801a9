//===- GatherTarget.cpp - What the library's gathers and scatters demand --===//

#include "GatherTarget.h"
#include "Rules.h"
#include "VectorRules.h"
#include "tilewright/Dialect/PTO/Storage.h"

namespace tilewright::pto {
namespace {

/// Down the columns, a pattern keeps the offset of a row in 16 bits.
void addColumnRules(Rules &rules, Value larger, StringRef role) {
  constexpr int64_t kMostElements = 1 << 16;
  TileSpec spec = getStorage(larger).spec;
  rules.expect(spec.rows * spec.cols <= kMostElements, "expects ", role,
               " to span at most ", kMostElements,
               R"( elements with the axis "col", but it spans )",
               spec.rows * spec.cols);
}

void addUnboxedRules(Rules &rules, Operation *op) {
  for (Value tile : llvm::make_filter_range(op->getOperands(), isTile))
    rules.expect(!tileType(tile).isBoxed(),
                 "expects tiles without boxes, but has ", tile.getType());
}

} // namespace

Pipe gatherPipe(TGatherOp op) {
  // The routine compares with integers only, and differently on each target.
  if (op.getCounts())
    return Pipe::S;
  Value indices = op.getIndices();
  if (!indices)
    return Pipe::V;
  // a5 takes the indices to be as wide as the elements, or 16 bits for bytes.
  int64_t size = elementBytes(elementOf(op.getSrc())),
          width = elementBytes(elementOf(indices));
  bool isRight = (size == 2 || width == (size == 1 ? 2 : 4)) &&
                 isRowMajor(indices) && isRowMajor(op.getDst()) &&
                 !getStorage(op.getSrc()).hasGaps();
  return isRight ? Pipe::V : Pipe::S;
}

/// a3 writes 256 bytes at a time, without a mask.
Pipe gatherBlocksPipe(TGatherBOp op) {
  Term bytes =
      Term::validCols(op.getDst(), op) * elementBytes(elementOf(op.getDst()));
  return !isA3(op) || (bytes % kRepeatBytes).is(0) ? Pipe::V : Pipe::S;
}

LogicalResult verifyGatherForTarget(TGatherOp op) {
  Rules rules(op);
  addUnboxedRules(rules, op);
  if (op.getCounts()) {
    Kinds onA3 = op.getCmpMode() == CmpMode::GT ? kReals : kReals | kI32;
    return rules.elements(op.getSrc(), "src", onA3, kBasic);
  }
  // a5's routine for a pattern of 64-bit elements has the wrong pitch.
  rules.elements(op.getSrc(), "src", kBasic | kBF16,
                 (op.getIndices() ? kNumbers : kNarrowNumbers) | kF8);
  if (op.getAxis() == "col")
    addColumnRules(rules, op.getSrc(), "src");
  if (!isA3(op) || !op.getIndices())
    return rules;
  return rules
      .expect(op.getTmp() != nullptr,
              "requires explicit tmp on a3, shaped like its indices")
      .elements(op.getIndices(), "the indices", kI32, kI32)
      .sameElements(op.getTmp(), "tmp", op.getIndices(), "the indices' tile")
      .covers(op.getTmp(), "tmp", validRows(op.getIndices()),
              validCols(op.getIndices()));
}

void guardGather(TGatherOp op, SmallVectorImpl<Guard> &guards) {
  if (gatherPipe(op) == Pipe::V)
    requireAllAligned(guards, op);
  TileBufType dst = tileType(op.getDst());
  if (Value indices = op.getIndices()) {
    require(guards,
            Term::validRows(op.getDst(), op) <= tileType(indices).getRows() &&
                Term::validCols(op.getDst(), op) <= tileType(indices).getCols(),
            "an index for each valid element of dst");
  } else if (Value counts = op.getCounts()) {
    TileBufType list = tileType(counts);
    require(guards,
            Term::validRows(op.getSrc(), op) <=
                std::min(dst.getRows(), list.getRows() * list.getCols()),
            "a row of dst, and a count, for each valid row of src");
  }
}

/// Each index is read before its element is written, and a pattern only ever
/// moves an element towards the start of the tile.
bool gathersInPlace(TGatherOp op, Value source) {
  Storage from = getStorage(source), to = getStorage(op.getDst());
  if (op.getMaskPattern())
    return to.spec.cols <= from.spec.cols;
  return source == op.getIndices() && source != op.getSrc() &&
         from.geometry.sameAs(to.geometry);
}

LogicalResult verifyGatherBlocksForTarget(TGatherBOp op) {
  return Rules(op)
      .elements(op.getDst(), "dst", kNarrowNumbers, kNarrowNumbers | kF8)
      .rowMajor(op.getOffsets(), "the offsets");
}

void guardGatherBlocks(TGatherBOp op, SmallVectorImpl<Guard> &guards) {
  requireAllAligned(guards, op);
  Value dst = op.getDst();
  TileBufType offsets = tileType(op.getOffsets());
  require(guards,
          Term::validRows(dst, op) <= offsets.getRows() &&
              Term::validCols(dst, op) <=
                  offsets.getCols() * elementsPerBlock(elementOf(dst)),
          "an offset for each 32 valid bytes of each row of dst");
}

LogicalResult verifyScatterForTarget(TScatterOp op) {
  Rules rules(op);
  rules.elements(op.getSrc(), "src", kNarrowNumbers, kNumbers)
      .rowMajor(op.getSrc(), "src")
      .rowMajor(op.getIndices(), "the indices")
      .rowMajor(op.getDst(), "dst")
      .expect(!getStorage(op.getDst()).hasGaps(),
              "needs dst to be contiguous, since it zeroes all of it, but dst "
              "is a subview with gaps between its rows");
  if (op.getAxis() != "col")
    return rules;
  addColumnRules(rules, op.getDst(), "dst");
  return rules.expect(
      !isA3(op) || elementBytes(elementOf(op.getSrc())) > 1,
      R"(cannot take 8-bit elements with the axis "col" on a3)");
}

void guardScatter(TScatterOp op, SmallVectorImpl<Guard> &guards) {
  requireAllAligned(guards, op);
  Term rows = Term::validRows(op.getSrc(), op),
       cols = Term::validCols(op.getSrc(), op);
  if (Value indices = op.getIndices())
    return require(guards,
                   rows <= tileType(indices).getRows() &&
                       cols <= tileType(indices).getCols(),
                   "an index for each valid element of src");
  Value dst = op.getDst();
  int64_t step = getStep(*op.getMaskPattern());
  // With this pattern the routine is a copy, and zeroes nothing.
  if (step == 1)
    return require(guards,
                   rows == Term::validRows(dst, op) &&
                       cols == Term::validCols(dst, op),
                   "src and dst to have one valid shape with P1111");
  bool down = op.getAxis() == "col";
  require(guards,
          rows * (down ? step : 1) <= tileType(dst).getRows() &&
              cols * (down ? 1 : step) <= tileType(dst).getCols(),
          "dst to hold " + Twine(step) + " times the valid " +
              (down ? "rows" : "columns") + " of src");
}

} // namespace tilewright::pto
