//===- TableOps.cpp - Indexed global memory -------------------------------===//

#include "tilewright/Dialect/PTO/TableOps.h"
#include "Rules.h"
#include "tilewright/Dialect/PTO/Storage.h"
#include "tilewright/Dialect/PTO/ViewTerms.h"

namespace tilewright::pto {
namespace {

using enum Pipe;

/// a5 moves a single element on the scalar pipe, and any more with vector
/// threads.
Routine threadsRoutine(Value tile, bool byRow) {
  return movesScalars(tile, byRow) ? Routine(S, V, {{V, S}, {S, V}})
                                   : Routine(V);
}

/// Everywhere else the scalar pipe reads the indices, and issues a transfer for
/// each row or moves each element itself.
Routine gatherRoutine(MGatherOp op) {
  if (spaceOf(op.getDst()) == AddressSpace::Mat) {
    Routine routine(S, MTE2, {{S, MTE2}});
    if (!isA3(op) && !op.byRow())
      routine.flags.push_back({V, S});
    return routine;
  }
  if (!isA3(op))
    return threadsRoutine(op.getDst(), op.byRow());
  Routine routine(S, op.byRow() ? MTE2 : S,
                  {{V, S}, {MTE3, S}, {S, V}, {S, MTE2}, {S, MTE3}});
  if (op.byRow())
    routine.flags.append({{MTE2, V}, {MTE2, MTE3}});
  else
    routine.flags.push_back({MTE2, S});
  return routine;
}

Routine scatterRoutine(MScatterOp op) {
  if (!isA3(op))
    return threadsRoutine(op.getSrc(), op.byRow());
  Routine routine(S, op.byRow() ? MTE3 : S,
                  {{V, S}, {MTE2, S}, {MTE3, S}, {S, V}, {S, MTE2}, {S, MTE3}});
  if (op.byRow())
    routine.flags.append({{MTE3, V}, {MTE3, MTE2}});
  return routine;
}

/// In `mat`, the routine fills or zeroes all of the tile, unless it only copies
/// rows.
Region2D gathered(const AccessList &list, MGatherOp op) {
  bool isWhole = spaceOf(op.getDst()) == AddressSpace::Mat &&
                 (!op.byRow() || op.getGatherOob() == GatherOob::Zero);
  return isWhole ? list.whole(op.getDst()) : list.valid(op.getDst());
}

Rules tableRules(Operation *op, Value table, Value indices, Value tile,
                 bool byRow) {
  Rules rules(op);
  rules.sameElements(tile, "the tile", table, "the table")
      .elements(indices, "the indices", kI32)
      .space(indices, "the indices", AddressSpace::Vec);
  if (!isTile(indices))
    return rules;
  if (!byRow)
    return rules.sameValidShape(indices, "the indices", tile, "the tile");
  TileSpec list = tileType(indices).getSpec();
  int64_t rows = tileType(tile).getSpec().validRows;
  auto lists = [&](int64_t one, int64_t count) {
    return (one == 1 || one == TileSpec::kDynamic) &&
           (count == rows || count == TileSpec::kDynamic ||
            rows == TileSpec::kDynamic);
  };
  return rules.expect(lists(list.validRows, list.validCols) ||
                          lists(list.validCols, list.validRows),
                      "expects one row or one column of indices, with one for "
                      "each of the tile's ",
                      validRows(tile), " rows, but has ", validRows(indices),
                      "x", validCols(indices));
}

LogicalResult verifyGather(MGatherOp op) {
  bool toMat = spaceOf(op.getDst()) == AddressSpace::Mat;
  bool needsStaging = toMat && !op.byRow();
  return tableRules(op, op.getTable(), op.getIndices(), op.getDst(), op.byRow())
      .space(op.getDst(), "dst", {AddressSpace::Vec, AddressSpace::Mat})
      .expect(isTile(op.getIndices()) != toMat, "expects the indices in ",
              toMat ? "a view" : "a tile", ", since dst is in ",
              stringifyEnum(spaceOf(op.getDst())))
      .expect(needsStaging == (op.getStaging() != nullptr),
              "expects a staging view for elements that go to mat, and for "
              "nothing else")
      .expect(op.getCoalesce() ||
                  op.getGatherOob().value_or(GatherOob::Undefined) ==
                      GatherOob::Undefined,
              "needs a coalesce attribute, since it has gatherOob");
}

LogicalResult verifyScatter(MScatterOp op) {
  ScatterAtomic atomic = op.getScatterAtomicOp().value_or(ScatterAtomic::None);
  bool hasOptions = atomic != ScatterAtomic::None || op.getScatterConflict() ||
                    op.getScatterOob().value_or(ScatterOob::Undefined) !=
                        ScatterOob::Undefined;
  return tableRules(op, op.getTable(), op.getIndices(), op.getSrc(), op.byRow())
      .space(op.getSrc(), "src", AddressSpace::Vec)
      .expect(op.getCoalesce() || !hasOptions,
              "needs a coalesce attribute, since it has scatterAtomicOp, "
              "scatterOob or scatterConflict");
}

//===--- What the library demands -----------------------------------------===//

template <typename Op>
Rules tableRulesForTarget(Op op, Value tile) {
  Rules rules(op);
  rules.elements(tile, "the tile", kNarrowNumbers, kNarrowNumbers | kF8);
  Value indices = op.getIndices();
  if (!isTile(indices))
    return rules.expect(isNZ(tileType(tile).getSpec()),
                        "expects a tile in mat to be col_major with row_major "
                        "boxes, but has ",
                        tile.getType());
  // a3 also moves boxes, to and from a table that is in boxes itself.
  if (!isA3(op) || !isNZ(tileType(tile).getSpec()) ||
      viewRank(op.getTable()) != 5)
    rules.rowMajor(tile, "the tile");
  if (!op.byRow())
    return rules.rowMajor(indices, "the indices");
  return rules.expect(!tileType(indices).isBoxed(),
                      "expects indices without boxes, but has ",
                      indices.getType());
}

LogicalResult verifyGatherForTarget(MGatherOp op) {
  return tableRulesForTarget(op, op.getDst());
}

LogicalResult verifyScatterForTarget(MScatterOp op) {
  Rules rules = tableRulesForTarget(op, op.getSrc());
  ScatterAtomic atomic = op.getScatterAtomicOp().value_or(ScatterAtomic::None);
  if (atomic == ScatterAtomic::None)
    return rules;
  if (atomic == ScatterAtomic::Add)
    return rules
        .elements(op.getSrc(), "src", kNarrowNumbers, kI32 | kReals | kBF16)
        .expect(!isA3(op) || !elementOf(op.getSrc()).isUnsignedInteger(),
                "cannot add unsigned integers on a3");
  return rules
      .expect(!isA3(op),
              "expects a scatterAtomicOp of none or add on a3, but has ",
              stringifyEnum(atomic))
      .elements(op.getSrc(), "src", kI32 | kF32);
}

void guardRows(Operation *op, Value table, Value tile,
               SmallVectorImpl<Guard> &guards) {
  unsigned rank = viewRank(table);
  if (rank < 2)
    return require(guards, isDense(table), "a table without gaps");
  Term cols = Term::validCols(tile, op), pitch = Term::stride(table, rank - 2);
  require(guards,
          (cols <= 1 || Term::stride(table, rank - 1) == 1) &&
              cols <= countColumns(table) && isOneRun(table, rank - 1, pitch),
          "evenly spaced rows in the table, each of at least as many adjacent "
          "elements as the tile has valid columns");
  if (!isA3(op) && spaceOf(tile) == AddressSpace::Vec)
    require(guards, cols == 0 || cols == pitch || countRows(table) <= 1,
            "the stride of the table's rows to be the tile's valid columns, "
            "as a5 takes it to be");
}

template <typename Op>
void guardTable(Op op, Value tile, SmallVectorImpl<Guard> &guards) {
  Value table = op.getTable(), indices = op.getIndices();
  requireAligned(guards, tile, "the tile");
  Term rows = Term::validRows(tile, op);
  if (!isTile(indices))
    require(guards,
            isDense(indices) &&
                countElements(indices) >=
                    rows * (op.byRow() ? 1 : Term::validCols(tile, op)),
            "enough indices, without gaps between them");
  else if (!isRowMajor(tile))
    return require(guards,
                   !op.byRow() || (isRowMajor(indices)
                                       ? Term::validRows(indices, op)
                                       : Term::validCols(indices, op)) <= 1,
                   "adjacent indices for a tile with boxes");
  if (op.byRow())
    guardRows(op, table, tile, guards);
  else
    require(guards, isDense(table),
            "a table without gaps, since the routine ignores its strides");
}

void guardGather(MGatherOp op, SmallVectorImpl<Guard> &guards) {
  guardTable(op, op.getDst(), guards);
  TileBufType dst = tileType(op.getDst());
  if (Value staging = op.getStaging())
    require(guards,
            isDense(staging) &&
                countElements(staging) >= dst.getRows() * dst.getCols(),
            "a staging view without gaps, which holds all of the tile");
}

void guardScatter(MScatterOp op, SmallVectorImpl<Guard> &guards) {
  guardTable(op, op.getSrc(), guards);
}

} // namespace
} // namespace tilewright::pto

#define GET_OP_CLASSES
#include "tilewright/Dialect/PTO/TableOps.cpp.inc"

namespace tilewright::pto {

void PTODialect::registerTableOps() {
  addOperations<
#define GET_OP_LIST
#include "tilewright/Dialect/PTO/TableOps.cpp.inc"
      >();
}

bool movesScalars(Value tile, bool byRow) {
  return spaceOf(tile) == AddressSpace::Mat ||
         (!byRow && (isA3(tile.getParentBlock()->getParentOp()) ||
                     (validRows(tile) == 1 && validCols(tile) == 1)));
}

bool indexesRows(std::optional<Coalesce> coalesce, Value indices, Value tile) {
  if (coalesce)
    return coalesce == Coalesce::Row;
  return !isTile(indices) || validRows(indices) != validRows(tile) ||
         validCols(indices) != validCols(tile);
}

} // namespace tilewright::pto
