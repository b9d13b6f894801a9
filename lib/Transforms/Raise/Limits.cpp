//===- Limits.cpp - The forms that have no GPU code -----------------------===//

#include "Limits.h"
#include "tilewright/Dialect/PTO/BufferOps.h"
#include "tilewright/Dialect/PTO/GlobalOps.h"
#include "tilewright/Dialect/PTO/IndexingOps.h"
#include "tilewright/Dialect/PTO/MatmulOps.h"
#include "tilewright/Dialect/PTO/MoveOps.h"
#include "tilewright/Support/Values.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/TypeSwitch.h"

namespace tilewright::raising {
namespace {

using namespace pto;

StringRef because(bool condition, StringRef reason) {
  return condition ? reason : "";
}

StringRef limitOfElementwise(ElementwiseOpInterface op) {
  if (op.getFunction() > ScalarFunction::ExpDif)
    return "its function is not lowered";
  return because(op.getRepeatedColumns() != 1,
                 "its vector has a block for each row");
}

StringRef limitOfLayout(std::optional<ViewLayout> layout) {
  return because(layout > ViewLayout::DN, "global memory is in boxes");
}

StringRef limitOfStore(TStoreOp op) {
  if (StringRef limit = limitOfLayout(op.getLayout()); !limit.empty())
    return limit;
  if (op.getScale() || op.clampsAtZero())
    return "it scales or clamps";
  TileBufType src = tileType(op.getSrc());
  Type to = elementTypeOf(op.getDst().getType());
  return because(src.getSpace() == AddressSpace::Acc &&
                     src.getElementType().isInteger() != to.isInteger(),
                 "it converts between integers and floats");
}

StringRef limitOfTranspose(TTransOp op) {
  Region2D valid = getValidShape(op.getSrc(), op);
  TileBufType dst = tileType(op.getDst());
  return because(constantOf(valid.cols) > dst.getRows() ||
                     constantOf(valid.rows) > dst.getCols(),
                 "its result does not fit its destination");
}

StringRef limitOfFifo(FifoInitOpInterface op) {
  if (op->getNumResults())
    return "the FIFO is a value";
  if (op.getEpilogue())
    return "the FIFO has an epilogue";
  return because(op.getGlobalSlots() &&
                     !isa<PtrType>(op.getGlobalSlots().getType()),
                 "the FIFO's slots are a view");
}

} // namespace

StringRef findLimit(Operation *op) {
  return llvm::TypeSwitch<Operation *, StringRef>(op)
      .Case<ElementwiseOpInterface>(limitOfElementwise)
      .Case<TStoreOp>(limitOfStore)
      .Case<MakeTensorViewOp, TLoadOp>(
          [](auto view) { return limitOfLayout(view.getLayout()); })
      .Case<FifoInitOpInterface>(limitOfFifo)
      .Case([](FifoOpInterface use) {
        return because(use.getSubBlock() != nullptr, "it names its sub-block");
      })
      .Case([&](MatmulOpInterface) {
        return because(!isa<TMatmulOp, TMatmulAccOp>(op),
                       "only plain products are lowered");
      })
      .Case<TMovOp, TExtractOp>([](auto move) {
        return because(move.getScale() || move.clampsAtZero() ||
                           move.getAccToVecMode(),
                       "it scales, clamps or splits");
      })
      .Case([](TGatherOp gather) {
        return because(!gather.getIndices(), "it has no indices");
      })
      .Case<TTransOp>(limitOfTranspose)
      .Case([](TAssignOp) { return "it moves a handle"; })
      .Case([](func::FuncOp function) {
        return because(function.getBody().getBlocks().size() > 1,
                       "it has several blocks");
      })
      .Case([](SectionOpInterface) {
        return "use functions with a pto.kernel_kind";
      })
      .Default(StringRef());
}

} // namespace tilewright::raising
