//===- LiftAddresses.cpp - Recovers buffers from given addresses ----------===//

#include "DeadScalars.h"
#include "Structured.h"
#include "tilewright/Analysis/DataFlow.h"
#include "tilewright/Dialect/PTO/BufferOps.h"
#include "tilewright/Transforms/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "mlir/Interfaces/LoopLikeInterface.h"
#include "llvm/ADT/IntEqClasses.h"
#include "llvm/ADT/MapVector.h"

namespace tilewright {
#define GEN_PASS_DEF_LIFTADDRESSES
#include "tilewright/Transforms/Passes.h.inc"

namespace {

/// Operands that overlap in one op either work in place, which is recorded, or
/// must keep their distance.
void noteOverlaps(const MemoryTrace &trace, const Step &step,
                  llvm::IntEqClasses &groups) {
  SmallVector<int32_t> inPlace;
  for (const Touch &write : step.touches)
    for (const Touch &other : step.touches) {
      if (write.reads() || &write == &other ||
          trace.bufferOf(write).storage != trace.bufferOf(other).storage ||
          !write.may.overlaps(other.may))
        continue;
      const Window &a = write.referent.window, &b = other.referent.window;
      if (write.access.kind != Access::Write || !other.reads() ||
          !write.certain || !other.certain || a.offset != b.offset)
        groups.join(write.referent.buffer, other.referent.buffer);
      else if (!other.access.inPlace || !a.geometry.sameAs(b.geometry))
        inPlace.push_back(
            static_cast<int32_t>(other.access.operand->getOperandNumber()));
    }
  if (!inPlace.empty())
    step.op->setDiscardableAttr(
        kInPlaceAttrName,
        DenseI32ArrayAttr::get(step.op->getContext(), inPlace));
}

/// Sets or, with a null value, removes the address of a tile or multi-buffer.
void setAddress(Operation *op, Value address) {
  auto tile = dyn_cast<pto::AllocTileOp>(op);
  MutableOperandRange operand =
      tile ? tile.getAddrMutable()
           : cast<pto::AllocMultiTileOp>(op).getAddrMutable();
  Operation *old = operand[0].get().getDefiningOp();
  operand.assign(address ? ValueRange(address) : ValueRange());
  eraseDeadScalars(old);
}

/// Rings that go round together lose the gaps between their slots, which
/// other rings may have had. Returns their new stride, if they do.
std::optional<int64_t> closeGaps(ArrayRef<const TraceBuffer *> members,
                                 const TraceBuffer &lowest) {
  if (!lowest.slots)
    return std::nullopt;
  const Slots &ring = *lowest.slots;
  int64_t span = 0;
  for (const TraceBuffer *member : members) {
    if (!member->slots || member->slots->stride != ring.stride)
      return std::nullopt;
    span = std::max(span, member->extent().end - lowest.base -
                              (member->slots->count - 1) * ring.stride);
  }
  if (span > ring.stride)
    return std::nullopt;
  return llvm::alignTo(span, lowest.allocation.alignment);
}

/// `start`, plus `stride` for each slot before the present one.
Value addressOfSlot(const TraceBuffer &member, Value start, int64_t stride) {
  OpBuilder builder(member.op);
  Location loc = UnknownLoc::get(builder.getContext());
  auto constant = [&](int64_t value) {
    return arith::ConstantIntOp::create(builder, loc, value, 64);
  };
  Value slot = member.slots->index;
  if (slot.getType().isIndex())
    slot = arith::IndexCastOp::create(builder, loc, start.getType(), slot);
  else if (slot.getType() != start.getType())
    slot = arith::ExtSIOp::create(builder, loc, start.getType(), slot);
  if (member.slots->first)
    slot = arith::SubIOp::create(builder, loc, slot,
                                 constant(member.slots->first));
  return arith::AddIOp::create(
      builder, loc, start,
      arith::MulIOp::create(builder, loc, slot, constant(stride)));
}

void liftGroup(Block &entry, ArrayRef<const TraceBuffer *> members) {
  const TraceBuffer *lowest = members.front();
  for (const TraceBuffer *member : members)
    lowest = member->base < lowest->base ? member : lowest;
  std::optional<int64_t> stride = closeGaps(members, *lowest);
  int64_t end = 0;
  for (const TraceBuffer *member : members)
    end = std::max(end, member->extent().end -
                            (stride ? (member->slots->count - 1) *
                                          (member->slots->stride - *stride)
                                    : 0));
  auto builder = OpBuilder::atBlockBegin(&entry);
  auto previous = builder.getI64IntegerAttr(lowest->base);
  // An automatic tile in a loop would lose its contents in each iteration.
  if (members.size() == 1 && !lowest->slots &&
      !lowest->op->getParentOfType<LoopLikeOpInterface>()) {
    lowest->op->setDiscardableAttr(kPreviousAddressAttrName, previous);
    return setAddress(lowest->op, {});
  }

  Location loc = lowest->op->getLoc();
  auto bytes = pto::AllocBytesOp::create(
      builder, loc, builder.getI64Type(),
      static_cast<uint64_t>(end - lowest->base),
      static_cast<pto::AddressSpace>(lowest->allocation.space));
  bytes->setDiscardableAttr(kPreviousAddressAttrName, previous);
  // Setting an address may erase the op that the builder inserts before.
  SmallVector<Value> addresses;
  for (const TraceBuffer *member : members) {
    Value &address = addresses.emplace_back(bytes);
    if (int64_t distance = member->base - lowest->base)
      address = arith::AddIOp::create(
          builder, loc, bytes,
          arith::ConstantIntOp::create(builder, loc, distance, 64));
    if (member->slots)
      address = addressOfSlot(*member, address,
                              stride.value_or(member->slots->stride));
  }
  for (auto [member, address] : llvm::zip(members, addresses))
    setAddress(member->op, address);
}

/// A FIFO whose slots are at a bare address would be planned over.
LogicalResult checkFifosAreReserved(FunctionOpInterface function) {
  WalkResult result = function.walk([](pto::FifoInitOpInterface init) {
    for (auto [bit, slots] : {std::pair(1, init.getC2vConsumerBuf()),
                              std::pair(2, init.getV2cConsumerBuf())})
      if ((init.getDirMask() & bit) &&
          !isa_and_nonnull<pto::ReserveBufferOp, pto::ImportReservedBufferOp>(
              slots.getDefiningOp()))
        return WalkResult(init.emitOpError(
            "needs a reserve_buffer for its slots to be planned again"));
    return WalkResult::advance();
  });
  return failure(result.wasInterrupted());
}

LogicalResult lift(FunctionOpInterface function) {
  MemoryTrace trace(function);
  for (const TraceBuffer &buffer : trace.buffers())
    if (buffer.dynamic || buffer.op->hasTrait<RebindsHandle>())
      return buffer.op->emitOpError(
          "needs a constant addr, or one that chooses among a few slots, to be "
          "planned again");
  if (failed(checkFifosAreReserved(function)))
    return failure();

  llvm::IntEqClasses groups(trace.buffers().size());
  DataFlow flow(trace);
  for (const Flow &each : flow.flows())
    groups.join(each.write->referent.buffer, each.read->referent.buffer);
  for (const Step &step : trace.steps())
    noteOverlaps(trace, step, groups);
  groups.compress();

  llvm::MapVector<unsigned, SmallVector<const TraceBuffer *>> members;
  for (auto [index, buffer] : llvm::enumerate(trace.buffers())) {
    if (!buffer.isGiven() || buffer.owner != index)
      continue;
    if (auto reserve = dyn_cast<pto::ReserveBufferOp>(buffer.op)) {
      reserve->setDiscardableAttr(kPreviousAddressAttrName,
                                  reserve.getBaseAttr());
      reserve.removeBaseAttr();
      reserve.setAutomatic(true);
    } else {
      members[groups[index]].push_back(&buffer);
    }
  }
  for (auto &[group, buffers] : llvm::reverse(members))
    liftGroup(function.front(), buffers);
  return success();
}

struct LiftAddressesPass : impl::LiftAddressesBase<LiftAddressesPass> {
  void runOnOperation() override {
    if (failed(checkStructured(getOperation())))
      return signalPassFailure();
    for (auto function : getOperation().getOps<FunctionOpInterface>())
      if (!function.isExternal() && failed(lift(function)))
        signalPassFailure();
  }
};

} // namespace
} // namespace tilewright
