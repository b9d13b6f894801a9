//===- Instructions.cpp - Tile ops that compute ---------------------------===//

#include "Families.h"
#include "tilewright/Dialect/PTO/ElementwiseOps.h"
#include "tilewright/Dialect/PTO/ReductionOps.h"
#include "tilewright/Dialect/PTO/SelectOps.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"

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
  return llvm::convertToCamelFromSnakeCase(name, /*capitalizeFirst=*/true) +
         (isa<TFmodSOp, TRemSOp>(op) ? "S" : "") + "Algorithm::HIGH_PRECISION";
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

Expr scalarFor(Lowering &to, Value scalar, Value tile) {
  Type element = tileType(tile).getElementType();
  return scalar.getType() == element
             ? to.expr(scalar)
             : castTo(to.typeName(element), to.expr(scalar));
}

void lowerConvert(Lowering &to, TCvtOp op) {
  Call with = instruction(to, op);
  with.arguments.push_back(
      enumerator("RoundMode", op.getRmode().value_or(RoundMode::Rint),
                 {"CAST_NONE", "CAST_RINT", "CAST_ROUND", "CAST_FLOOR",
                  "CAST_CEIL", "CAST_TRUNC", "CAST_ODD", "CAST_RINT"}));
  with.arguments.push_back(
      enumerator("SaturationMode", op.saturates(), {"OFF", "ON"}));
  Call without = with;
  if (op.getTmp())
    without.arguments.erase(&without.arguments[2]);
  callWithOptionalScratch(to, op.getTmp(), without, with);
}

} // namespace

Call instruction(Lowering &to, Operation *op) {
  Call result = {op->getName().stripDialect().upper(), {}};
  llvm::replace(result.callee, '.', '_');
  Value dst = op->getOperands().back();
  bool convertsScalars = isa<ElementwiseOpInterface>(op);
  result.arguments.push_back(to.expr(dst));
  for (Value operand : op->getOperands().drop_back())
    result.arguments.push_back(convertsScalars &&
                                       !isa<TileBufType>(operand.getType())
                                   ? scalarFor(to, operand, dst)
                                   : to.expr(operand));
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
  result.arguments.push_back(
      result
          .arguments[isa<ElementwiseOpInterface, TSelOp, TSelSOp>(op) ? 0 : 1]);
  return result;
}

Call ofOneType(Lowering &to, Operation *op) {
  Call result = withScratch(to, op);
  for (auto [index, operand] : llvm::enumerate(op->getOperands().drop_back()))
    if (isa<TileBufType>(operand.getType()))
      result.arguments[index + 1] =
          to.object(to.view(operand).like(to.view(op->getOperands().back())));
  return result;
}

void callWithOptionalScratch(Lowering &to, Value tmp, const Call &without,
                             const Call &with) {
  if (!tmp || to.isA5())
    return to.call(without);
  to.onSimulator([&] { to.call(without); }, [&] { to.call(with); });
}

void expectDense(Lowering &to, Value tile, StringRef what) {
  TileSpec own = tileType(tile).getSpec(), object = to.tile(tile).spec;
  if (own.rows > 1 && own.cols > 1 && !fitsIn(object, own))
    to.fail() << "needs its " << what << " to be contiguous, but it is a "
              << own.rows << "x" << own.cols << " subview with the strides of "
              << object.rows << "x" << object.cols;
}

bool lowerCompute(Lowering &to, Operation *op) {
  bool known = true;
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](TCvtOp convert) { lowerConvert(to, convert); })
      .Case<TCmpOp, TCmpSOp>([&](auto compare) {
        Call call = instruction(to, op);
        if (isa<TCmpSOp>(op))
          call.arguments.back() =
              scalarFor(to, compare.getRhs(), compare.getLhs());
        call.arguments.push_back(enumerator(compare.getMode()));
        to.call(call);
      })
      .Case([&](TSelSOp select) {
        Call call = withScratch(to, op);
        if (!select.getTmp())
          std::swap(call.arguments[3], call.arguments[4]);
        call.arguments.back() = scalarFor(to, select.getRhs(), select.getDst());
        to.call(call);
      })
      .Case<TPartArgMaxOp, TPartArgMinOp>([&](auto part) {
        to.call({op->getName().stripDialect().upper(),
                 to.exprs({part.getDst(), part.getLhs(), part.getRhs(),
                           part.getDstIndices(), part.getLhsIndices(),
                           part.getRhsIndices()})});
      })
      .Case([&](TColSumOp sum) {
        Call call = instruction(to, op);
        if (sum.getTmp())
          call.arguments.push_back(boolean(sum.getIsBinary().value_or(false)));
        to.call(call);
      })
      .Case([&](THistogramOp histogram) {
        Call call = instruction(to, op);
        call.templateArguments = {"HistByte::BYTE_" +
                                  std::to_string(histogram.getCountedByte())};
        to.call(call);
      })
      .Case([&](TAddReluOp fused) {
        // The library has no such routine.
        Call sum = ofOneType(to, op);
        sum.callee = "TADD";
        to.call(sum);
        to.call({"pipe_barrier", {"PIPE_V"}});
        to.call({"TRELU", to.exprs({fused.getDst(), fused.getDst()})});
      })
      // Only the simulator is strict about these.
      .Case<TAbsOp, TAddOp, TAddCOp, TAddSCOp, TSubCOp, TSubSCOp, TSelOp>(
          [&](auto) { to.call(ofOneType(to, op)); })
      .Default([&](Operation *) {
        if (known = isRegular(op); known)
          to.call(withScratch(to, op));
      });
  return known;
}

} // namespace tilewright::ascend
