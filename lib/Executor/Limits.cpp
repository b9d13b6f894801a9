//===- Limits.cpp - The forms that the executor lacks ---------------------===//

#include "Core.h"
#include "tilewright/Dialect/PTO/CommunicationOps.h"
#include "tilewright/Dialect/PTO/ElementwiseOps.h"
#include "tilewright/Dialect/PTO/IndexingOps.h"
#include "tilewright/Dialect/PTO/ReductionOps.h"
#include "tilewright/Dialect/PTO/SelectOps.h"

#include "llvm/ADT/TypeSwitch.h"

namespace tilewright::exec {
namespace {

using namespace pto;

StringRef because(bool condition, StringRef reason) {
  return condition ? reason : "";
}

/// Whether the op does arithmetic in its tiles' own type.
bool computes(Operation *op) {
  if (auto elementwise = dyn_cast<ElementwiseOpInterface>(op))
    return elementwise.getFunction() != ScalarFunction::Copy;
  return isa<ReductionOpInterface, TAxpyOp, TCmpOp, TCmpSOp, TSelSOp,
             TPartAddOp, TPartMulOp, TPartMaxOp, TPartMinOp, TPartArgMaxOp,
             TPartArgMinOp, TRowArgMaxOp, TRowArgMinOp, TColArgMaxOp,
             TColArgMinOp, TTriOp, TReduceOp>(op);
}

bool holdsOpaque(Value operand) {
  auto tile = dyn_cast<TileBufType>(operand.getType());
  return tile && Element(tile.getElementType()).isOpaque();
}

} // namespace

StringRef findLimit(Operation *op) {
  if (computes(op) && llvm::any_of(op->getOperands(), holdsOpaque))
    return "computes with a type";
  return llvm::TypeSwitch<Operation *, StringRef>(op)
      .Case([](TGatherOp gather) {
        return because(gather.getCounts() != nullptr, "is a kind of gather");
      })
      .Case([](TMrgSortOp merge) {
        return because(merge.getExhausted() == true, "is a kind of merge");
      })
      .Case([](FifoOpInterface use) {
        return because(use.getEntry() &&
                           !isa<TileBufType>(use.getEntry().getType()),
                       "has a kind of FIFO entry");
      })
      .Default(StringRef());
}

} // namespace tilewright::exec
