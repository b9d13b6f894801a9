//===- SortTarget.cpp - What the library's sorts and merges demand --------===//

#include "SortTarget.h"
#include "Rules.h"
#include "VectorRules.h"
#include "tilewright/Dialect/PTO/Handles.h"
#include "tilewright/Dialect/PTO/MoveOps.h"
#include "tilewright/Dialect/PTO/Storage.h"
#include "tilewright/Support/Values.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace tilewright::pto {
namespace {

constexpr int64_t kRun = 32, kPairBytes = 8;
/// A longer row has only its last run copied to scratch.
constexpr int64_t kLongestCopiedRow = kRun * kMaxRepeats;

/// How many elements one (value, index) pair fills.
int64_t growthOf(TSort32Op op) {
  return kPairBytes / elementBytes(elementOf(op.getSrc()));
}

Rules rowRules(Operation *op) {
  Rules rules(op);
  for (Value tile : op->getOperands())
    rules.rowMajor(tile, "each tile");
  return rules;
}

} // namespace

TileBufType sortScratch(TSort32Op op) {
  TileBufType src = tileType(op.getSrc());
  Term cols = Term::validCols(op.getSrc(), op);
  if ((cols % kRun).is(0))
    return {};
  int64_t most = cols.getConstant().value_or(src.getCols());
  return scratchTile(src.getElementType(), 1,
                     cols.getConstant() > kLongestCopiedRow
                         ? kRun
                         : roundUp(std::min(most, kLongestCopiedRow), kRun));
}

Region2D sortedPairs(const AccessList &list, TSort32Op op) {
  OpFoldResult runs = list.scaled(list.cols(op.getSrc()), 1, kRun);
  return {list.rows(op.getSrc()), list.scaled(runs, kRun * growthOf(op), 1)};
}

LogicalResult verifySortForTarget(TSort32Op op) {
  return rowRules(op)
      .vectors(op.getIndices())
      .elements(op.getIndices(), "the indices", kI32)
      .holds(op.getTmp(), op.getNeededScratch());
}

void guardSort(TSort32Op op, SmallVectorImpl<Guard> &guards) {
  requireAllAligned(guards, op);
  Term cols = Term::validCols(op.getSrc(), op);
  require(guards,
          Term::validRows(op.getSrc(), op) <= tileType(op.getDst()).getRows(),
          "a row of dst for each valid row of src");
  require(guards, cols <= tileType(op.getIndices()).getCols(),
          "an index for each valid column of src");
  require(guards,
          cols <= kLongestCopiedRow ||
              roundedUp(cols, kRun) / kRun % kMaxRepeats != 0,
          "a row of other than 510, 765, ... runs of 32, since the library "
          "skips the last 255 of those");
}

void legalizeSort(TSort32Op op, RewriterBase &rewriter) {
  Value src = op.getSrc(), dst = op.getDst();
  TileSpec spec = tileType(dst).getSpec();
  int64_t growth = growthOf(op),
          most =
              Term::validCols(src, op).getConstant().value_or(validCols(src));
  int64_t needed = roundUp(most, kRun) * growth;
  if (needed <= spec.cols || !isRowMajor(dst))
    return;
  Location loc = op.getLoc();
  Value pairs =
      allocate(rewriter, loc,
               scratchTile(spec.elementType, spec.rows, needed).getSpec());
  rewriter.modifyOpInPlace(op, [&] { op.getDstMutable().set(pairs); });

  rewriter.setInsertionPointAfter(op);
  auto index = [&](int64_t value) -> Value {
    return arith::ConstantIndexOp::create(rewriter, loc, value);
  };
  auto [rows, cols] = readValidShape(rewriter, loc, src);
  cols = rewriter.createOrFold<arith::MinSIOp>(
      loc, rewriter.createOrFold<arith::MulIOp>(loc, cols, index(growth)),
      index(spec.cols));
  spec.validRows = spec.validCols = TileSpec::kDynamic;
  auto type = TileBufType::get(op.getContext(), spec);
  Value from = withValidShape(rewriter, loc, pairs, type, rows, cols);
  TMovOp::create(rewriter, loc, TypeRange(),
                 {from, withValidShape(rewriter, loc, dst, type, rows, cols)});
}

TileBufType mergeScratch(TMrgSortOp op) {
  if (op.getBlockLength())
    return {};
  int64_t cols = 0;
  for (Value list : op.getLists())
    cols += tileType(list).getCols();
  return scratchTile(elementOf(op.getDst()), 1,
                     std::max(cols, tileType(op.getDst()).getCols()));
}

LogicalResult verifyMergeForTarget(TMrgSortOp op) { return rowRules(op); }

void guardMerge(TMrgSortOp op, SmallVectorImpl<Guard> &guards) {
  requireAllAligned(guards, op);
  Term cols = 0;
  for (Value list : op.getLists()) {
    require(guards, Term::validRows(list, op) <= 1,
            "each list to be one valid row");
    cols = cols + Term::validCols(list, op);
  }
  if (Value tmp = op.getTmp()) {
    int64_t room = tileType(tmp).getCols();
    require(guards, cols <= room && Term::validCols(op.getDst(), op) <= room,
            "tmp to be as long as dst, and as all the lists together");
  }
  if (!op.getBlockLength())
    return;
  constexpr int64_t kBlockUnit = 64, kWays = 4;
  Term length = Term::of(op.getBlockLength());
  require(guards, cols <= tileType(op.getDst()).getCols(),
          "dst to be as long as src");
  require(guards, length > 0 && length % kBlockUnit == 0,
          "a block length that is a positive multiple of 64");
  // The emitter tests the remainder of a length that is not constant.
  std::optional<int64_t> known = length.getConstant();
  require(guards,
          cols <= length * (kWays * kMaxRepeats) &&
              (known > 0 && known <= kMaxTileElements
                   ? cols % (kWays * *known) == 0
                   : Term(1)),
          "src to be a whole number of groups of four blocks, at most 255");
}

} // namespace tilewright::pto
