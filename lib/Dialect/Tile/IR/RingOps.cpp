//===- RingOps.cpp - The asynchronous ops of sm_90 ------------------------===//

#include "tilewright/Dialect/Tile/RingOps.h"
#include "Verifiers.h"

#include "mlir/IR/Builders.h"

#define GET_OP_CLASSES
#include "tilewright/Dialect/Tile/RingOps.cpp.inc"

namespace tilewright::tile {

void TileDialect::registerRingOps() {
  addOperations<
#define GET_OP_LIST
#include "tilewright/Dialect/Tile/RingOps.cpp.inc"
      >();
}

Allocation RingOp::getAllocation() {
  return {Allocation::Reserve, hw::Space::Shared,
          static_cast<int64_t>(getSlots() * (getSlotBytes() + kBarrierBytes)),
          hw::kSwizzleAlignment, getOffsetAttr()};
}

void RingOp::setPlace(int64_t offset, function_ref<Value(int64_t)>) {
  setOffset(offset);
}

LogicalResult RingOp::verify() {
  // One warp initialises the mbarriers, with a lane for each.
  constexpr uint64_t kMostSlots = hw::kWarpSize / 2;
  if (getSlots() < 1 || getSlots() > kMostSlots)
    return emitOpError("expects 1 to ") << kMostSlots << " slots";
  if (getSlotBytes() < 1 || getSlotBytes() > kMostViewNumber ||
      getSlotBytes() % hw::kVectorBytes)
    return emitOpError("expects slots of a positive multiple of ")
           << hw::kVectorBytes << " bytes";
  return success();
}

Allocation StoreRingOp::getAllocation() {
  return {Allocation::Reserve, hw::Space::Shared,
          static_cast<int64_t>(getSlots() * getWarps()) * kSlotBytes,
          hw::kSwizzleAlignment, getOffsetAttr()};
}

void StoreRingOp::setPlace(int64_t offset, function_ref<Value(int64_t)>) {
  setOffset(offset);
}

LogicalResult StoreRingOp::verify() {
  constexpr uint64_t kMost = hw::kBlockThreads / hw::kWarpSize;
  if (getSlots() - 1 >= kMost || getWarps() - 1 >= kMost)
    return emitOpError("expects 1 to ") << kMost << " slots, and warps";
  return success();
}

bool suitsStoreRing(Value tile) {
  auto [rows, cols] =
      warpGroupLayout(typeOf(tile).getDimSize(0), typeOf(tile).getDimSize(1));
  return layoutOf(tile) == LayoutAttr::get(tile.getContext(), rows, cols) &&
         typeOf(tile).getDimSize(0) % hw::kWarpGroupRows == 0 &&
         typeOf(tile).getDimSize(1) % StoreRingOp::kRows == 0 &&
         (elementBits(tile) == 16 || elementBits(tile) == 32);
}

LogicalResult StoreAsyncOp::verify() {
  if (!getRing().getDefiningOp<StoreRingOp>())
    return emitOpError("must go through a 'tile.store_ring'");
  if (!layoutOf(getValue()) || !suitsStoreRing(getValue()))
    return emitOpError("needs elements of 16 or 32 bits, in the layout of a "
                       "wgmma's sums");
  return verifyPointee(*this, getBase(), elementBits(getValue()));
}

LogicalResult WarpSpecializeOp::verifyRegions() {
  constexpr size_t kMostWarps = hw::kWarpGroupSize / hw::kWarpSize;
  if (getWarps().empty() || getWarps().size() > kMostWarps)
    return emitOpError("expects 1 to ") << kMostWarps << " regions";
  auto visit = [](Operation *op) -> WalkResult {
    if (llvm::any_of(llvm::concat<Value>(op->getOperands(), op->getResults()),
                     isTile))
      return op->emitOpError("uses a tile, but a producer warp holds none");
    return WalkResult::advance();
  };
  return failure(getOperation()->walk(visit).wasInterrupted());
}

LogicalResult FillOp::verify() {
  if (!(*this)->getParentOfType<WarpSpecializeOp>())
    return emitOpError("must be inside a 'tile.warp_specialize'");
  if (getTma() ? !getView().getSwizzled() : getPrefetch())
    return emitOpError(
        "needs a swizzled view for 'tma', and 'tma' for 'prefetch'");
  auto ring = getRing().getDefiningOp<RingOp>();
  if (ring && failed(verifyViewFits(*this, getView(),
                                    ring.getSlotBytesAttr().getInt())))
    return failure();
  return verifyPointee(*this, getBase(), 8 * getView().getElementBytes());
}

LogicalResult TakeOp::verify() {
  auto ring = getRing().getDefiningOp<RingOp>();
  if (ring && ring.getSlotBytesAttr().getInt() != getType().getBytes())
    return emitOpError("gives ") << getType() << ", but its ring's slots have "
                                 << ring.getSlotBytes() << " bytes";
  return success();
}

bool isReadByThreads(Value buffer) {
  return llvm::any_of(buffer.getUsers(), [](Operation *user) {
    if (isa<MmaOp>(user))
      return !Config::of(user->getParentOfType<FunctionOpInterface>()).wgmma;
    return !isa<CopyAsyncOp, WaitOp>(user);
  });
}

} // namespace tilewright::tile
