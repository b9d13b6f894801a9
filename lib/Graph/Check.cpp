//===- Check.cpp - The ops that a graph may hold --------------------------===//

#include "Ops.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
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

LogicalResult checkScalarArithmetic(Operation *op) {
  Type type = op->getResult(0).getType();
  if (!type.isIndex() && !isSupported(type))
    return op->emitOpError("makes a ")
           << type
           << ", but a graph computes only with index, i1, i8, i16, i32, i64, "
              "f8E4M3FN, f8E5M2, f16, bf16, f32 and f64";
  if (auto narrow = dyn_cast<arith::TruncFOp>(op);
      narrow &&
      narrow.getRoundingmode().value_or(arith::RoundingMode::to_nearest_even) !=
          arith::RoundingMode::to_nearest_even)
    return op->emitOpError("can only round to the nearest even in a graph");
  return success();
}

bool hasOnlyPositiveDivisors(AffineMap map) {
  bool arePositive = true;
  for (AffineExpr result : map.getResults())
    result.walk([&](AffineExpr each) {
      auto binary = dyn_cast<AffineBinaryOpExpr>(each);
      if (!binary || each.getKind() == AffineExprKind::Add ||
          each.getKind() == AffineExprKind::Mul)
        return;
      auto divisor = dyn_cast<AffineConstantExpr>(binary.getRHS());
      arePositive &= divisor && divisor.getValue() > 0;
    });
  return arePositive;
}

LogicalResult checkStructured(linalg::LinalgOp op) {
  if (!op.hasPureTensorSemantics())
    return op->emitOpError("must work on tensors");
  if (!llvm::all_of(op.getIndexingMapsArray(), hasOnlyPositiveDivisors))
    return op->emitOpError(
        "needs indexing maps that divide only by positive constants");
  for (Operation &inner : op.getBlock()->without_terminator()) {
    if (isa<cf::AssertOp, linalg::IndexOp, tensor::ExtractOp>(inner))
      continue;
    if (!isScalarArithmetic(&inner))
      return inner.emitOpError("is not supported in the body of a linalg op");
    if (failed(checkScalarArithmetic(&inner)))
      return failure();
  }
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

bool isSupported(Type element) {
  return element.isF16() || element.isBF16() || element.isF32() ||
         element.isF64() || isa<Float8E4M3FNType, Float8E5M2Type>(element) ||
         llvm::any_of(std::array{1, 8, 16, 32, 64}, [&](unsigned width) {
           return element.isSignlessInteger(width);
         });
}

LogicalResult check(Operation *op) {
  if (auto structured = dyn_cast<linalg::LinalgOp>(op))
    return checkStructured(structured);
  if (isScalarArithmetic(op))
    return checkScalarArithmetic(op);
  // `normalise` has taken all others apart.
  if (isa<linalg::SoftmaxOp>(op))
    return op->emitOpError("must work on tensors of f16, bf16, f32 or f64");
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
  if (isView(op) || isOrdered(op) ||
      (constant && isa<SplatElementsAttr>(constant.getValue())) ||
      (op->getNumResults() == 1 && isShape(op->getResult(0))) ||
      isa<func::ReturnOp, AttendOp, OpaqueOp, SegmentSetOp, UpdateOp,
          tensor::ConcatOp, tensor::DimOp, tensor::EmptyOp, tensor::ExtractOp>(
          op))
    return success();
  return op->emitOpError("is not supported in a graph");
}

} // namespace tilewright::graph
