//===- Verify.cpp - Verifies IR that nothing has checked yet --------------===//
//
// Our verifiers follow an operand to its definition, to fold a constant or to
// find a valid shape. MLIR checks dominance only after them, so a definition
// could be one that is malformed, or part of a cycle.
//
//===----------------------------------------------------------------------===//

#include "tilewright/Driver/Verify.h"
#include "tilewright/Dialect/PTO/PTODialect.h"
#include "tilewright/Driver/Limits.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Verifier.h"

namespace tilewright {
namespace {

LogicalResult checkOperand(OpOperand &use, const DenseSet<Operation *> &done) {
  Operation *definition = use.get().getDefiningOp(), *user = use.getOwner();
  if (!definition || done.contains(definition))
    return success();
  // A block may stand after those that it dominates.
  if (!definition->getBlock()->findAncestorOpInBlock(*user) &&
      !isa<pto::TileBufType, pto::FifoType>(use.get().getType()))
    return isa_and_nonnull<arith::ArithDialect>(definition->getDialect())
               ? verify(definition)
               : success();
  InFlightDiagnostic error = user->emitOpError("uses operand #")
                             << use.getOperandNumber()
                             << " before its definition";
  error.attachNote(definition->getLoc()) << "it is defined here";
  return error;
}

LogicalResult checkOrder(Operation *op, DenseSet<Operation *> &done) {
  for (OpOperand &use : op->getOpOperands())
    if (failed(checkOperand(use, done)))
      return failure();
  for (Region &region : op->getRegions())
    for (Operation &inner : region.getOps())
      if (failed(checkOrder(&inner, done)))
        return failure();
  if (op->getNumResults())
    done.insert(op);
  return success();
}

} // namespace

LogicalResult verifyInput(Operation *root) {
  DenseSet<Operation *> done;
  return failure(failed(checkLimits(root)) || failed(checkOrder(root, done)) ||
                 failed(verify(root)));
}

} // namespace tilewright
