//===- Values.cpp - Questions about scalar values -------------------------===//

#include "tilewright/Support/Values.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/OperationSupport.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

namespace tilewright {
namespace {

/// Bounds the work on expressions that share operands.
constexpr int kMaxDepth = 6;

Attribute evaluate(Value value, int depth) {
  Operation *op = value.getDefiningOp();
  if (auto constant = dyn_cast_or_null<arith::ConstantOp>(op))
    return constant.getValue();
  if (!op || depth == 0 || op->getNumResults() != 1 ||
      !isa_and_nonnull<arith::ArithDialect>(op->getDialect()))
    return {};
  SmallVector<Attribute, 3> operands;
  for (Value operand : op->getOperands())
    if (!operands.emplace_back(evaluate(operand, depth - 1)))
      return {};
  // Folding may rewrite the op, so fold a copy.
  Operation *copy = op->clone();
  SmallVector<OpFoldResult, 1> results;
  bool folded = succeeded(copy->fold(operands, results)) && !results.empty();
  copy->erase();
  if (!folded)
    return {};
  if (auto same = dyn_cast<Value>(results[0]))
    return evaluate(same, depth - 1);
  return cast<Attribute>(results[0]);
}

bool sameExpression(Value a, Value b, int depth) {
  if (a == b)
    return true;
  Operation *x = a.getDefiningOp(), *y = b.getDefiningOp();
  if (!x || !y || depth == 0 || x->getNumResults() != 1 ||
      x->getNumRegions() != 0 || !isMemoryEffectFree(x))
    return false;
  return OperationEquivalence::isEquivalentTo(
      x, y,
      [&](Value p, Value q) {
        return success(sameExpression(p, q, depth - 1));
      },
      nullptr, OperationEquivalence::IgnoreLocations);
}

} // namespace

std::optional<int64_t> constantOf(OpFoldResult value) {
  if (!value)
    return std::nullopt;
  auto attribute = dyn_cast<Attribute>(value);
  auto integer = dyn_cast_or_null<IntegerAttr>(
      attribute ? attribute : evaluate(cast<Value>(value), kMaxDepth));
  return integer ? integer.getValue().trySExtValue() : std::nullopt;
}

bool areEquivalent(OpFoldResult a, OpFoldResult b) {
  if (!a || !b)
    return false;
  if (a == b)
    return true;
  if (std::optional<int64_t> constant = constantOf(a))
    return constant == constantOf(b);
  return isa<Value>(a) && isa<Value>(b) &&
         sameExpression(cast<Value>(a), cast<Value>(b), kMaxDepth);
}

} // namespace tilewright
