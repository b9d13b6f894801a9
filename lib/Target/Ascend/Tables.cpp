//===- Tables.cpp - Indexed global memory ---------------------------------===//

#include "Families.h"
#include "tilewright/Dialect/PTO/Storage.h"
#include "tilewright/Dialect/PTO/TableOps.h"
#include "tilewright/Dialect/PTO/ViewTerms.h"

#include "llvm/ADT/StringExtras.h"

namespace tilewright::ascend {
namespace {

using namespace pto;

/// `Scope::Case`, for enumerations whose cases the library only capitalises.
template <typename Enum>
Expr capitalised(StringRef scope, Enum value) {
  return (scope +
          "::" + llvm::convertToCamelFromSnakeCase(stringifyEnum(value), true))
      .str();
}

Expr coalesce(bool byRow) {
  return capitalised("Coalesce", byRow ? Coalesce::Row : Coalesce::Elem);
}

/// The table as one list of rows, since a5 counts those of one dimension only.
/// It also wants their length spelt as the tile's type spells its own.
Expr listRows(Lowering &to, Value table, const TileView &tile) {
  View view = to.globalView(table);
  Expr cols = to.expr(tile.cols), rows = to.expr(countRows(table));
  Expr pitch = cols;
  if (view.shape.size() == 1)
    rows = cols.constant > 0 ? view.shape[0] / *cols.constant
                             : binary(view.shape[0], "/", cols);
  else
    pitch = view.strides[view.strides.size() - 2];
  view.shape = {rows, cols};
  view.strides = {pitch, integer(1)};
  view.layout = ViewLayout::ND;
  return to.globalTensor(std::move(view), to.nameFor(table, "view"));
}

/// Calls `move` with the tile, the table and the indices, as the library takes
/// them: their valid extents must agree as template arguments.
template <typename Op>
void forTile(Lowering &to, Op op, Value handle,
             function_ref<void(Expr, Expr, Expr)> move) {
  TileView tile = to.view(handle), indices = to.view(op.getIndices());
  auto table = [&] {
    if (!tile.isRowMajor())
      return to.globalTensor(op.getTable(), handle, ViewLayout::NZ);
    return op.byRow() ? listRows(to, op.getTable(), tile)
                      : to.globalTensor(op.getTable());
  };
  auto moveWith = [&](const TileView &part, const TileView &list) {
    Expr object = to.object(part), view = table();
    move(object, view, to.object(list));
  };
  if (!op.byRow())
    return moveWith(tile, indices.like(tile));

  // By row, the indices are read as one run.
  tile = tile.withConstants();
  if (!indices.isRowMajor())
    indices = indices.transposed();
  auto moveRows = [&](const TileView &part, const Expr &first) {
    TileView list = indices.row(first).withValid(1, part.rows).withConstants();
    list.spec.validCols = part.spec.validRows;
    list.spec.cols = std::max(list.spec.cols, list.spec.validCols);
    list.spec = withWholeLines(list.spec);
    moveWith(part, list);
  };
  to.when(!tile.isEmpty(), [&] {
    to.when(
        indices.rows <= 1, [&] { moveRows(tile, integer(0)); },
        [&] {
          to.repeat(tile.rows, "row", [&](const Expr &row) {
            moveRows(tile.row(row).withConstants(), row);
          });
        });
  });
}

void gather(Lowering &to, MGatherOp op) {
  Call call = {"MGATHER",
               {},
               {coalesce(op.byRow()),
                capitalised("GatherOOB",
                            op.getGatherOob().value_or(GatherOob::Undefined))}};
  if (op.usesDataCache())
    flushDataCache(to);
  if (isTile(op.getIndices()))
    return forTile(to, op, op.getDst(), [&](Expr dst, Expr table, Expr list) {
      call.arguments = {std::move(dst), std::move(table), std::move(list)};
      to.call(call);
    });
  call.arguments = {to.expr(op.getDst()),
                    op.byRow()
                        ? listRows(to, op.getTable(), to.view(op.getDst()))
                        : to.argument(op.getTable()),
                    to.argument(op.getIndices())};
  if (op.getStaging())
    call.arguments.push_back(to.argument(op.getStaging()));
  to.call(call);
}

void scatter(Lowering &to, MScatterOp op) {
  Call call = {
      "MSCATTER",
      {},
      {coalesce(op.byRow()),
       capitalised("ScatterAtomicOp",
                   op.getScatterAtomicOp().value_or(ScatterAtomic::None)),
       capitalised("ScatterOOB",
                   op.getScatterOob().value_or(ScatterOob::Undefined))}};
  if (std::optional<ScatterConflict> conflict = op.getScatterConflict();
      conflict && to.isA5())
    call.templateArguments.push_back(capitalised("ScatterConflict", *conflict));
  // The cache writes whole lines back, so it must not hold stale ones.
  if (op.usesDataCache())
    flushDataCache(to);
  forTile(to, op, op.getSrc(), [&](Expr src, Expr table, Expr list) {
    call.arguments = {std::move(table), std::move(src), std::move(list)};
    to.call(call);
  });
  if (op.usesDataCache())
    flushDataCache(to);
}

} // namespace

bool lowerTable(Lowering &to, Operation *op) {
  if (auto load = dyn_cast<MGatherOp>(op))
    gather(to, load);
  else if (auto store = dyn_cast<MScatterOp>(op))
    scatter(to, store);
  else
    return false;
  return true;
}

} // namespace tilewright::ascend
