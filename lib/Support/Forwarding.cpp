//===- Forwarding.cpp - Where control flow passes values ------------------===//

#include "tilewright/Support/Forwarding.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace tilewright {

SmallVector<Value, 2> forwardedTo(OpOperand &use) {
  Operation *op = use.getOwner();
  if (isa<arith::SelectOp>(op))
    return {op->getResult(0)};
  RegionBranchOpInterface branch = dyn_cast<RegionBranchOpInterface>(
      isa<RegionBranchTerminatorOpInterface>(op) ? op->getParentOp() : op);
  if (!branch)
    return {};
  unsigned number = use.getOperandNumber();
  if (auto loop = dyn_cast<scf::ForOp>(*branch)) {
    number -= op == loop ? loop.getNumControlOperands() : 0;
    return {loop.getRegionIterArg(number), loop.getResult(number)};
  }
  if (auto loop = dyn_cast<scf::WhileOp>(*branch)) {
    if (isa<scf::ConditionOp>(op))
      return {loop.getAfterArguments()[number - 1], loop.getResult(number - 1)};
    return {loop.getBeforeArguments()[number]};
  }
  if (op != branch && number < branch->getNumResults())
    return {branch->getResult(number)};
  return {};
}

SmallVector<Value, 2> passedAs(Value value) {
  auto argument = dyn_cast<BlockArgument>(value);
  Operation *op =
      argument ? argument.getOwner()->getParentOp() : value.getDefiningOp();
  unsigned index = argument ? argument.getArgNumber()
                            : cast<OpResult>(value).getResultNumber();
  auto yielded = [&](unsigned region, unsigned position) {
    return op->getRegion(region).front().back().getOperand(position);
  };
  if (isa<arith::SelectOp>(op))
    return {op->getOperand(1), op->getOperand(2)};
  if (isa<scf::IfOp>(op))
    return {yielded(0, index), yielded(1, index)};
  if (auto loop = dyn_cast<scf::ForOp>(op)) {
    index -= argument ? 1 : 0;
    return {loop.getInitArgs()[index], yielded(0, index)};
  }
  if (!isa<scf::WhileOp>(op))
    return {};
  if (argument && argument.getParentRegion()->getRegionNumber() == 0)
    return {op->getOperand(index), yielded(1, index)};
  return {yielded(0, index + 1)};
}

} // namespace tilewright
