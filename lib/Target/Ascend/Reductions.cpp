//===- Reductions.cpp - Row and column reductions -------------------------===//

#include "VectorCalls.h"
#include "tilewright/Dialect/PTO/ReductionOps.h"
#include "tilewright/Dialect/PTO/Storage.h"

#include "llvm/ADT/TypeSwitch.h"

namespace tilewright::ascend {
namespace {

using namespace pto;

/// The routines want a col-major destination to be a single column.
TileView resultOfRows(const TileView &dst) {
  return dst.isRowMajor() || dst.spec.cols == 1 ? dst : firstColumn(dst);
}

void reduceRows(Lowering &to, ScratchOpInterface op, const TileView &dst,
                TileView src) {
  // With static shapes, a3 may take a path for which `tmp` has no gaps.
  if (op.getTmp() && op.getNeededScratch() && getStorage(op.getTmp()).hasGaps())
    src = src.dynamic();
  Call call = instruction(to, op);
  call.arguments = {to.object(resultOfRows(dst)), to.object(src)};
  call.arguments.push_back(op.getNeededScratch()
                               ? to.object(scratchRows(to, op))
                               : scratchOr(to, op, call.arguments[1]));
  to.call(call);
}

void lowerFold(Lowering &to, ReductionOpInterface op) {
  // Few routines take unsigned integers, but sums and products have no sign.
  bool isSigned = (!to.isA5() || op.getAxis()) &&
                  (op.getFunction() == ScalarFunction::Add ||
                   op.getFunction() == ScalarFunction::Mul);
  auto view = [&](Value tile) {
    return isSigned ? asSigned(to.view(tile)) : to.view(tile);
  };
  auto user = dyn_cast<ScratchOpInterface>(*op);
  if (op.getAxis())
    return reduceRows(to, user, view(op.getDst()), view(op.getSrc()));
  Call call = instruction(to, op);
  call.arguments = {to.object(view(op.getDst())), to.object(view(op.getSrc()))};
  if (user && user.getNeededScratch()) {
    TileView tmp = scratchRows(to, user);
    call.arguments.append(
        {to.object(isSigned ? asSigned(tmp) : tmp), boolean(true)});
  }
  to.call(call);
}

/// The routine is particular about the filter's type, though it reads only the
/// start of each line.
void lowerHistogram(Lowering &to, THistogramOp op) {
  TileView src = asUnsigned(to.view(op.getSrc()));
  TileView filter = asUnsigned(to.view(op.getFilter()));
  int64_t higher = elementBytes(src.spec.elementType) - 1 - op.getCountedByte();
  if (src.spec.elementType.isInteger(16)) {
    filter = firstColumn(filter);
  } else if (higher && (filter.spec.rows != higher ||
                        filter.spec.cols != src.spec.cols)) {
    filter = filter.withValid(higher, 1);
    filter.spec.rows = higher;
    filter.spec.cols = src.spec.cols;
  }
  to.call({"THISTOGRAM",
           {to.object(asUnsigned(to.view(op.getDst()))), to.object(src),
            to.object(filter)},
           {"HistByte::BYTE_" + std::to_string(op.getCountedByte())}});
}

} // namespace

bool lowerReduction(Lowering &to, Operation *op) {
  bool known = true;
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](ReductionOpInterface fold) { lowerFold(to, fold); })
      .Case<TRowArgMaxOp, TRowArgMinOp>([&](auto find) {
        reduceRows(to, find, to.view(find.getDst()), to.view(find.getSrc()));
      })
      .Case([&](THistogramOp histogram) { lowerHistogram(to, histogram); })
      .Default([&](Operation *) { known = false; });
  return known;
}

} // namespace tilewright::ascend
