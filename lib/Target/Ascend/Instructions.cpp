//===- Instructions.cpp - The rule for a tile op's call -------------------===//

#include "VectorCalls.h"
#include "tilewright/Dialect/PTO/Scratch.h"

#include "llvm/ADT/StringExtras.h"

namespace tilewright::ascend {
namespace {

using namespace pto;

constexpr StringLiteral kPrecisionAttrName = "precisionType";

/// `#pto<div_precision high_precision>` selects a `DivAlgorithm`, and so on.
Expr highPrecision(Operation *op) {
  StringRef name =
      op->getAttr(kPrecisionAttrName).getAbstractAttribute().getName();
  name.consume_front("pto.");
  name.consume_back("_precision");
  bool takesScalar =
      llvm::is_contained({"tfmods", "trems"}, op->getName().stripDialect());
  return llvm::convertToCamelFromSnakeCase(name, /*capitalizeFirst=*/true) +
         (takesScalar ? "S" : "") + "Algorithm::HIGH_PRECISION";
}

/// Whether the rule's call says all that the op does.
bool isRegular(Operation *op) {
  return isa<PipeOpInterface>(op) && op->getNumResults() == 0 &&
         op->getNumOperands() > 0 &&
         isa<TileBufType>(op->getOperands().back().getType()) &&
         llvm::all_of(op->getName().getAttributeNames(), [](StringAttr name) {
           return name == kPrecisionAttrName;
         });
}

} // namespace

Call instruction(Lowering &to, Operation *op) {
  Call result = {op->getName().stripDialect().upper(), {}};
  llvm::replace(result.callee, '.', '_');
  result.arguments = to.exprs(op->getOperands());
  std::rotate(result.arguments.begin(), result.arguments.end() - 1,
              result.arguments.end());
  if (wantsHighPrecision(op))
    result.templateArguments.push_back(highPrecision(op));
  return result;
}

Call withScratch(Lowering &to, Operation *op) {
  Call result = instruction(to, op);
  auto scratch = dyn_cast<ScratchOpInterface>(op);
  if (!scratch || scratch.getTmp())
    return result;
  if (scratch.getNeededScratch())
    to.fail() << "requires explicit tmp";
  Expr unused = result.arguments[1];
  result.arguments.push_back(unused);
  return result;
}

void callWithOptionalScratch(Lowering &to, Value tmp, const Call &without,
                             const Call &with) {
  if (!tmp || to.isA5())
    return to.call(without);
  to.onSimulator([&] { to.call(without); }, [&] { to.call(with); });
}

bool lowerCompute(Lowering &to, Operation *op) {
  if (lowerElementwise(to, op) || lowerReduction(to, op) ||
      lowerSelection(to, op))
    return true;
  if (!isRegular(op))
    return false;
  to.call(withScratch(to, op));
  return true;
}

} // namespace tilewright::ascend
