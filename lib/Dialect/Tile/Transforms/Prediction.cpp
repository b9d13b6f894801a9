//===- Prediction.cpp - Scalars that are known ahead of time --------------===//

#include "Prediction.h"
#include "tilewright/Support/Loops.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace tilewright::tile {

bool Prediction::isGiven(Value value) const {
  Operation *home = value.getParentBlock()->getParentOp();
  return !scope->isAncestor(home) || loopCountedBy(value) ||
         (isa<BlockArgument>(value) && isa<func::FuncOp>(home));
}

int Prediction::chainTo(Value value, int depth) {
  if (isGiven(value))
    return 0;
  if (auto found = chains.find(value); found != chains.end())
    return found->second;
  Operation *op = value.getDefiningOp();
  auto load = dyn_cast_or_null<LoadScalarOp>(op);
  if (depth == kTooLong || !op || isTile(value) || op->getNumRegions() ||
      (load ? writesGlobal(scope, load.getBase()) : !isMemoryEffectFree(op)))
    return chains[value] = kTooLong;
  int longest = 0;
  for (Value operand : op->getOperands())
    longest = std::max(longest, chainTo(operand, depth + 1));
  return chains[value] = std::min(longest + 1, kTooLong);
}

Value Prediction::build(OpBuilder &builder, Value value,
                        IRMapping &mapping) const {
  if (!mapping.contains(value) && !isGiven(value)) {
    Operation *op = value.getDefiningOp();
    for (Value operand : op->getOperands())
      build(builder, operand, mapping);
    builder.clone(*op, mapping);
  }
  return mapping.lookupOrDefault(value);
}

} // namespace tilewright::tile
