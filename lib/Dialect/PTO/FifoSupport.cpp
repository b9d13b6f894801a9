//===- FifoSupport.cpp - What the two forms of FIFO ops share -------------===//

#include "FifoSupport.h"
#include "Rules.h"
#include "tilewright/Dialect/PTO/FifoLinks.h"
#include "tilewright/Dialect/PTO/PipeOps.h"

#include "mlir/Interfaces/FunctionInterfaces.h"
#include "mlir/Interfaces/LoopLikeInterface.h"

namespace tilewright::pto {

Pipe fifoPipe(FifoOpInterface op) {
  if (op.getAction() == FifoAction::Alloc)
    return Pipe::S;
  if (op.getAction() == FifoAction::Push)
    return op.getSide() == KernelKind::Cube ? Pipe::FIX : Pipe::MTE3;
  // The kernel's own loads empty a slot in global memory.
  if (op.getEntry() && !isTile(op.getEntry()))
    return Pipe::MTE2;
  FifoInitOpInterface init = isA3(op) ? nullptr : op.findInit();
  if (isA3(op) || (init && !isDirect(init)))
    return op.getAction() == FifoAction::Pop ? Pipe::MTE2 : Pipe::S;
  // The other core fills the slot. The library signals on the reader's pipe.
  return op.getSide() == KernelKind::Vector ? Pipe::V : Pipe::MTE1;
}

SmallVector<Operation *, 1> findQuantSetters(FifoOpInterface push) {
  FifoInitOpInterface init = push.findInit();
  PushEpilogueAttr epilogue = init ? init.getEpilogue() : nullptr;
  if (!epilogue)
    return {};
  auto isSetter = [&](Operation *op) {
    if (auto scalar = dyn_cast<SetQuantScalarOp>(op))
      return epilogue.scalesByScalar() && scalar.getId() == push.getId();
    auto vector = dyn_cast<SetQuantVectorOp>(op);
    return vector && epilogue.scalesByVector() &&
           vector.getId() == push.getId();
  };
  llvm::SmallSetVector<Operation *, 1> setters;
  auto addAllIn = [&](Operation *parent) {
    parent->walk([&](Operation *op) {
      if (isSetter(op))
        setters.insert(op);
    });
  };
  for (Operation *op = push; op && !isa<FunctionOpInterface>(op);
       op = op->getParentOp()) {
    if (isa<LoopLikeOpInterface>(op))
      addAllIn(op);
    for (Operation *before = op->getPrevNode(); before;
         before = before->getPrevNode()) {
      addAllIn(before);
      if (isSetter(before))
        return setters.takeVector();
    }
  }
  return {};
}

void readQuantVector(FifoOpInterface push, AccessList &list) {
  for (Operation *setter : findQuantSetters(push))
    if (isa<SetQuantVectorOp>(setter))
      list.read(setter->getOpOperand(0));
}

LogicalResult verifySide(Operation *op, KernelKind side) {
  if (getKernelKind(op).value_or(side) != side)
    return op->emitOpError("must be in a ")
           << stringifyEnum(side) << " function";
  return success();
}

LogicalResult verifyFifoShape(FifoInitOpInterface op) {
  unsigned mask = op.getDirMask();
  auto size = static_cast<int32_t>(op.getSlotSize()),
       depth = static_cast<int32_t>(op.getDepth());
  auto local = static_cast<int32_t>(op.getLocalSlotNum().value_or(1));
  // Entries that are views need no buffer.
  bool holdsViews = op.getGlobalSlots() &&
                    isa<TensorViewType>(op.getGlobalSlots().getType()) &&
                    !op.getC2vConsumerBuf() && !op.getV2cConsumerBuf();
  return Rules(op)
      .expect(mask >= 1 && mask <= 3,
              "expects a dir_mask of 1, 2 or 3, but has ", mask)
      .expect(size > 0 && depth > 0,
              "expects slot_size and slot_num to be positive, but they are ",
              size, " and ", depth)
      .expect(local >= 1 && local <= depth,
              "expects a local_slot_num from 1 to ", depth, ", but has ", local)
      .expect(holdsViews || ((!(mask & 1) || op.getC2vConsumerBuf()) &&
                             (!(mask & 2) || op.getV2cConsumerBuf())),
              "needs a consumer buffer for each direction")
      .expect(!op.getEpilogue() || (mask == 1 && op.getNosplit() == true),
              "has an acc_push_epilogue, which needs dir_mask = 1 and nosplit "
              "= true");
}

LogicalResult verifyFifoOp(FifoOpInterface op) {
  using enum AddressSpace;
  int64_t split = llvm::SignExtend64<8>(op.getSplit());
  bool cube = op.getSide() == KernelKind::Cube;
  Value entry = op.getEntry();
  Rules rules(op);
  rules
      .expect(split >= 0 && split <= 4, "expects a split from 0 to 4, but has ",
              split)
      .space(entry, "the tile", cube ? (op.isProducer() ? Acc : Mat) : Vec)
      .expect(!op.getSubBlock() || (split && !cube && isTile(entry)),
              "has an aiv_subblockid, which is for a vector core's half of a "
              "split tile, but its split is ",
              split);
  if (auto pop = dyn_cast<HandleOpInterface>(*op);
      pop && pop.getValidRowOperand())
    rules.expect(pop.getValidColOperand() && isTile(entry) &&
                     tileType(entry).getSpec().validRows ==
                         TileSpec::kDynamic &&
                     tileType(entry).getSpec().validCols == TileSpec::kDynamic,
                 "is given a valid shape, so it expects a tile with v_row=? "
                 "and v_col=?, but has ",
                 entry.getType());
  return failure(failed(rules) || failed(verifySide(op, op.getSide())));
}

} // namespace tilewright::pto
