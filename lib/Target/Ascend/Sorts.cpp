//===- Sorts.cpp - Sorts and merges ---------------------------------------===//

#include "Elements.h"
#include "Families.h"
#include "tilewright/Dialect/PTO/IndexingOps.h"

namespace tilewright::ascend {
namespace {

using namespace pto;

/// The routine sorts as many rows as `dst` has valid.
void sortRuns(Lowering &to, TSort32Op op) {
  TileView dst = to.view(op.getDst());
  Call call = {
      "TSORT32",
      {to.object(dst.withValid(to.view(op.getSrc()).rows, dst.cols)),
       to.expr(op.getSrc()),
       to.object(asIntegers(to.view(op.getIndices()), /*isSigned=*/false))}};
  if (op.getTmp())
    call.arguments.push_back(to.expr(op.getTmp()));
  else if (op.getNeededScratch())
    to.fail() << "requires explicit tmp";
  to.call(call);
}

/// A merge takes tiles of one row only.
TileView listOf(Lowering &to, Value tile) {
  TileView list = to.view(tile);
  return list.spec.rows == 1 ? list : list.row(integer(0));
}

void mergeBlocks(Lowering &to, TMrgSortOp op) {
  TileView src = listOf(to, op.getSrc());
  Expr length = to.expr(op.getBlockLength());
  // The routine would leave out the blocks of a last, partial group.
  if (!length.constant)
    to.require(binary(binary(to.expr(src.cols), "%", length * integer(4)),
                      "==", integer(0)),
               "src to be a whole number of groups of four blocks");
  to.call({"TMRGSORT",
           {to.object(listOf(to, op.getDst())), to.object(src), length}});
}

void mergeLists(Lowering &to, TMrgSortOp op) {
  if (!op.getTmp()) {
    to.fail() << "requires explicit tmp";
    return;
  }
  Call call = {"TMRGSORT", {}};
  auto add = [&](Value tile) {
    TileView list = listOf(to, tile);
    call.arguments.push_back(to.object(list));
    call.templateArguments.push_back(to.tileAlias(list));
  };
  add(op.getDst());
  // The routine writes the counts, and a value cannot change.
  call.arguments.push_back(to.construct(
      kMergeCountsName, to.freshName("executed"), to.expr(op.getExecuted())));
  add(op.getTmp());
  for (Value list : op.getLists())
    add(list);
  call.templateArguments.push_back(boolean(op.getExhausted().value_or(false)));
  to.call(call);
}

} // namespace

bool lowerSort(Lowering &to, Operation *op) {
  if (auto sort = dyn_cast<TSort32Op>(op))
    sortRuns(to, sort);
  else if (auto merge = dyn_cast<TMrgSortOp>(op))
    (merge.getBlockLength() ? mergeBlocks : mergeLists)(to, merge);
  else
    return false;
  return true;
}

} // namespace tilewright::ascend
