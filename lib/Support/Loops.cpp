//===- Loops.cpp - Questions about loops ----------------------------------===//

#include "tilewright/Support/Loops.h"
#include "tilewright/Support/Values.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "llvm/Support/CheckedArithmetic.h"

namespace tilewright {
namespace {

/// The loop whose first iteration is the only one in which `value == target`.
scf::ForOp solveForLoop(Value value, OpFoldResult target) {
  if (scf::ForOp loop = loopCountedBy(value))
    return areEquivalent(loop.getLowerBound(), target) ? loop : nullptr;
  Operation *op = value.getDefiningOp();
  std::optional<int64_t> wanted = constantOf(target);
  if (!wanted || !isa_and_nonnull<arith::AddIOp, arith::MulIOp>(op))
    return {};
  for (unsigned side : {0, 1}) {
    std::optional<int64_t> constant = constantOf(op->getOperand(1 - side));
    std::optional<int64_t> inner;
    if (constant && isa<arith::AddIOp>(op))
      inner = llvm::checkedSub(*wanted, *constant);
    else if (constant && *constant > 0 && *wanted % *constant == 0)
      inner = *wanted / *constant;
    if (inner)
      return solveForLoop(op->getOperand(side),
                          Builder(op->getContext()).getIndexAttr(*inner));
  }
  return {};
}

} // namespace

scf::ForOp loopCountedBy(Value value) {
  scf::ForOp loop = scf::getForInductionVarOwner(value);
  return loop && loop.getInductionVar() == value ? loop : nullptr;
}

std::optional<int64_t> constantTripCount(scf::ForOp loop) {
  std::optional<int64_t> low = constantOf(loop.getLowerBound());
  std::optional<int64_t> high = constantOf(loop.getUpperBound());
  std::optional<int64_t> step = constantOf(loop.getStep()), distance;
  if (low && high)
    distance = llvm::checkedSub(*high, *low);
  else if (auto sum = loop.getUpperBound().getDefiningOp<arith::AddIOp>();
           sum && areEquivalent(sum.getLhs(), loop.getLowerBound()))
    distance = constantOf(sum.getRhs());
  if (!distance || !step || *step <= 0 || loop.getUnsignedCmp())
    return std::nullopt;
  return *distance <= 0 ? 0 : (*distance - 1) / *step + 1;
}

std::optional<FirstIterationTest> matchFirstIterationTest(scf::IfOp branch) {
  auto compare = branch.getCondition().getDefiningOp<arith::CmpIOp>();
  if (!compare)
    return std::nullopt;
  using enum arith::CmpIPredicate;
  arith::CmpIPredicate predicate = compare.getPredicate();
  if (predicate != eq && predicate != ne && predicate != sgt)
    return std::nullopt;
  scf::ForOp loop = solveForLoop(compare.getLhs(), compare.getRhs());
  if (!loop)
    return std::nullopt;
  return FirstIterationTest{loop, predicate == eq ? 0U : 1U};
}

} // namespace tilewright
