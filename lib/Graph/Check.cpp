//===- Check.cpp - The ops that a graph may hold --------------------------===//

#include "Ops.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace tilewright::graph {
namespace {

bool isScalarArithmetic(Operation *op) {
  return isa_and_nonnull<arith::ArithDialect, math::MathDialect>(
             op->getDialect()) &&
         op->getNumResults() == 1 &&
         op->getResult(0).getType().isIntOrIndexOrFloat();
}

LogicalResult checkStructured(linalg::LinalgOp op) {
  if (!op.hasPureTensorSemantics())
    return op->emitOpError("must work on tensors");
  for (Operation &inner : op.getBlock()->without_terminator())
    if (!isScalarArithmetic(&inner) &&
        !isa<linalg::IndexOp, tensor::ExtractOp>(inner))
      return inner.emitOpError("is not supported in the body of a linalg op");
  for (OpResult result : op->getResults()) {
    AffineMap map = op.getIndexingMapMatchingResult(result);
    if (!map.isProjectedPermutation(/*allowZeroInResults=*/true) ||
        llvm::any_of(llvm::enumerate(op.getIteratorTypesArray()), [&](auto it) {
          return map.isFunctionOfDim(it.index()) !=
                 (it.value() == utils::IteratorType::parallel);
        }))
      return op->emitOpError(
          "needs results whose axes are just its parallel loops");
    if (isReduction(op) && !matchFold(op, result.getResultNumber()))
      return op->emitOpError(
          "needs each result to be a sum, product, maximum or minimum of "
          "terms that do not depend on a result");
  }
  return success();
}

} // namespace

LogicalResult check(Operation *op) {
  if (auto structured = dyn_cast<linalg::LinalgOp>(op))
    return checkStructured(structured);
  if (auto reshape = dyn_cast<tensor::ReshapeOp>(op);
      reshape && !isShape(reshape.getShape()))
    return op->emitOpError("needs a shape from 'tensor.from_elements'");
  if (isa<func::ReturnOp, OpaqueOp>(op))
    for (Value operand : op->getOperands())
      if (!isa<TensorType, NoneType>(operand.getType()) &&
          !isa<BlockArgument>(operand))
        return op->emitOpError("takes tensors, but is given a ")
               << operand.getType();
  if (isa<OpaqueOp>(op) &&
      !llvm::all_of(op->getResultTypes(), llvm::IsaPred<TensorType, NoneType>))
    return op->emitOpError("can only make tensors and values of type 'none'");
  auto constant = dyn_cast<arith::ConstantOp>(op);
  if (isView(op) || isScalarArithmetic(op) ||
      (constant && isa<SplatElementsAttr>(constant.getValue())) ||
      (op->getNumResults() == 1 && isShape(op->getResult(0))) ||
      isa<func::ReturnOp, OpaqueOp, SegmentSetOp, UpdateOp, tensor::ConcatOp,
          tensor::DimOp, tensor::EmptyOp, tensor::ExtractOp>(op))
    return success();
  return op->emitOpError("is not supported in a graph");
}

} // namespace tilewright::graph
