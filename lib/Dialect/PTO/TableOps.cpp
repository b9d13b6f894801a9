//===- TableOps.cpp - Indexed global memory -------------------------------===//

#include "tilewright/Dialect/PTO/TableOps.h"
#include "Rules.h"

namespace tilewright::pto {
namespace {

using enum Pipe;

/// a5 moves a single element on the scalar pipe, and any more with vector
/// threads.
Routine threadsRoutine(Value tile, bool byRow) {
  return viaScalarIf(!byRow && validRows(tile) == 1 && validCols(tile) == 1);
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

LogicalResult verifyScatterForTarget(MScatterOp op) {
  ScatterAtomic atomic = op.getScatterAtomicOp().value_or(ScatterAtomic::None);
  if (atomic != ScatterAtomic::Max && atomic != ScatterAtomic::Min)
    return success();
  return Rules(op)
      .expect(!isA3(op),
              "expects a scatterAtomicOp of none or add on a3, but has ",
              stringifyEnum(atomic))
      .elements(op.getSrc(), "src", kI32 | kF32);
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

bool indexesRows(std::optional<Coalesce> coalesce, Value indices, Value tile) {
  if (coalesce)
    return coalesce == Coalesce::Row;
  return !isTile(indices) || validRows(indices) != validRows(tile) ||
         validCols(indices) != validCols(tile);
}

} // namespace tilewright::pto
