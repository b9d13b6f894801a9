//===- Limits.cpp - The forms that the executor lacks ---------------------===//

#include "Core.h"
#include "tilewright/Dialect/PTO/CommunicationOps.h"
#include "tilewright/Dialect/PTO/ElementwiseOps.h"
#include "tilewright/Dialect/PTO/GlobalOps.h"
#include "tilewright/Dialect/PTO/IndexingOps.h"
#include "tilewright/Dialect/PTO/MoveOps.h"
#include "tilewright/Dialect/PTO/QuantOps.h"
#include "tilewright/Dialect/PTO/ReductionOps.h"
#include "tilewright/Dialect/PTO/SelectOps.h"

#include "llvm/ADT/TypeSwitch.h"

namespace tilewright::exec {
namespace {

using namespace pto;

StringRef because(bool condition, StringRef reason) {
  return condition ? reason : "";
}

/// Whether the op does arithmetic on its tiles' elements.
bool computes(Operation *op) {
  return isa<ElementwiseOpInterface, ReductionOpInterface, MatmulOpInterface,
             TCvtOp, TAxpyOp, TCmpOp, TCmpSOp, TSelSOp, TPartAddOp, TPartMulOp,
             TPartMaxOp, TPartMinOp, TPartArgMaxOp, TPartArgMinOp, TRowArgMaxOp,
             TRowArgMinOp, TColArgMaxOp, TColArgMinOp, TTriOp, TReduceOp>(op);
}

bool holdsOpaque(Value operand) {
  auto tile = dyn_cast<TileBufType>(operand.getType());
  return tile && Element(tile.getElementType()).isOpaque();
}

template <typename Op>
StringRef limitOfScaling(Op op) {
  if (op.getScale())
    return "has a scaling";
  TileBufType src = tileType(op.getSrc());
  Type to = elementTypeOf(op.getDst().getType());
  bool converts = src.getSpace() == AddressSpace::Acc ||
                  elementBytes(src.getElementType()) != elementBytes(to);
  return because(converts &&
                     (src.getElementType().isInteger() != to.isInteger() ||
                      (src.getElementType() != to && Element(to).isOpaque())),
                 "has a conversion");
}

} // namespace

StringRef findLimit(Operation *op) {
  if (computes(op) && llvm::any_of(op->getOperands(), holdsOpaque))
    return "computes with a type";
  return llvm::TypeSwitch<Operation *, StringRef>(op)
      .Case([](MatmulOpInterface product) {
        return because(product.getLhsScale() != nullptr,
                       "is a kind of product");
      })
      .Case([](MakeTensorViewOp view) {
        return because(view.getLayout() > ViewLayout::DN, "has a layout");
      })
      .Case([](TLoadOp load) {
        return because(load.getLayout() > ViewLayout::DN, "has a layout");
      })
      .Case([](TStoreOp store) {
        return store.getLayout() > ViewLayout::DN ? "has a layout"
                                                  : limitOfScaling(store);
      })
      .Case<TMovOp, TExtractOp, TInsertOp>([](auto move) {
        return move.getAccToVecMode() > AccToVecMode::Vec0
                   ? "has an accToVecMode"
                   : limitOfScaling(move);
      })
      .Case([](TGatherOp gather) {
        return because(gather.getCounts() != nullptr, "is a kind of gather");
      })
      .Case([](TMrgSortOp merge) {
        return because(merge.getExhausted() == true, "is a kind of merge");
      })
      .Case([](FifoInitOpInterface init) {
        PushEpilogueAttr epilogue = init.getEpilogue();
        return because(epilogue && (epilogue.scalesByScalar() ||
                                    epilogue.scalesByVector()),
                       "has a scaling");
      })
      .Case([](FifoOpInterface use) {
        return because(use.getEntry() &&
                           !isa<TileBufType>(use.getEntry().getType()),
                       "has a kind of FIFO entry");
      })
      .Default(StringRef());
}

} // namespace tilewright::exec
