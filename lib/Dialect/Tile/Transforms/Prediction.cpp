//===- Prediction.cpp - Scalars that are known ahead of time --------------===//

#include "Prediction.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace tilewright::tile {

bool Prediction::isGiven(Value value) const {
  Operation *home = value.getParentBlock()->getParentOp();
  return !scope->isAncestor(home) || scf::getForInductionVarOwner(value) ||
         (isa<BlockArgument>(value) && isa<func::FuncOp>(home));
}

bool Prediction::knows(Value value) {
  if (isGiven(value))
    return true;
  if (auto found = known.find(value); found != known.end())
    return found->second;
  Operation *op = value.getDefiningOp();
  auto load = dyn_cast_or_null<LoadScalarOp>(op);
  bool result =
      op && !isTile(value) && op->getNumRegions() == 0 &&
      (load ? !writesGlobal(scope, load.getBase()) : isMemoryEffectFree(op)) &&
      llvm::all_of(op->getOperands(), [&](Value v) { return knows(v); });
  return known[value] = result;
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
