//===- Dimensions.cpp - Which axes of tiles go together -------------------===//

#include "tilewright/Dialect/Tile/Transforms/Dimensions.h"
#include "tilewright/Support/Values.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace tilewright::tile {

Dimensions::Dimensions(Operation *function) {
  function->walk([&](Operation *op) { visit(op); });
  classes.compress();
  mixed.resize(classes.getNumClasses());
  for (unsigned index : mixedAxes)
    mixed.set(classes[index]);
  reduced.resize(classes.getNumClasses());
  for (unsigned index : reducedAxes)
    reduced.set(classes[index]);
}

unsigned Dimensions::indexOf(Value tile, unsigned axis) {
  auto [entry, isNew] = indices.try_emplace(tile, 2 * allTiles.size());
  if (isNew) {
    allTiles.push_back(tile);
    classes.grow(2 * allTiles.size());
  }
  return entry->second + axis;
}

void Dimensions::tie(Value a, unsigned axisOfA, Value b, unsigned axisOfB) {
  unsigned first = indexOf(a, axisOfA);
  classes.join(first, indexOf(b, axisOfB));
}

void Dimensions::tieAll(Value a, Value b) {
  for (unsigned axis : {0, 1})
    if (isTile(a) && isTile(b))
      tie(a, axis, b, axis);
}

void Dimensions::visit(Operation *op) {
  auto mix = [&](Value tile, unsigned axis) {
    mixedAxes.push_back(indexOf(tile, axis));
  };
  for (Value result : llvm::make_filter_range(op->getResults(), isTile))
    indexOf(result, 0);

  if (isElementwise(op)) {
    for (Value operand : op->getOperands())
      tieAll(operand, op->getResult(0));
  } else if (auto transpose = dyn_cast<TransposeOp>(op)) {
    for (unsigned axis : {0, 1})
      tie(transpose.getSource(), axis, transpose, 1 - axis);
  } else if (isa<BroadcastOp, ReduceOp, ExtractOp>(op)) {
    Value source = op->getOperand(0), result = op->getResult(0);
    for (unsigned axis : {0, 1}) {
      if (typeOf(source).getDimSize(axis) == typeOf(result).getDimSize(axis) &&
          (!isa<ExtractOp>(op) || constantOf(op->getOperand(1 + axis)) == 0)) {
        tie(source, axis, result, axis);
      } else if (isa<ReduceOp>(op)) {
        reducedAxes.push_back(indexOf(source, axis));
      } else if (isa<ExtractOp>(op)) {
        mix(source, axis);
        mix(result, axis);
      }
    }
  } else if (auto dot = dyn_cast<DotOp>(op)) {
    tieAll(dot.getAddend(), dot.getResult());
    tie(dot.getLhs(), 0, dot, 0);
    tie(dot.getRhs(), 1, dot, 1);
    tie(dot.getLhs(), 1, dot.getRhs(), 0);
    reducedAxes.push_back(indexOf(dot.getLhs(), 1));
  } else if (isa<scf::ForOp, scf::WhileOp, scf::IfOp>(op)) {
    forEachFlow(op, [&](Value from, Value to) { tieAll(from, to); });
  } else if (!isa<LoadOp, StoreOp, UndefOp, SplatOp, IotaOp, scf::YieldOp,
                  scf::ConditionOp>(op)) {
    // Any other op may move elements about.
    for (Value value : llvm::concat<Value>(op->getOperands(), op->getResults()))
      for (unsigned axis : {0, 1})
        if (isTile(value))
          mix(value, axis);
  }
}

} // namespace tilewright::tile
