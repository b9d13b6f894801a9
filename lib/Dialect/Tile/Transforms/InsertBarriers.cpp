//===- InsertBarriers.cpp - Orders conflicting accesses -------------------===//

#include "tilewright/Analysis/Hazards.h"
#include "tilewright/Dialect/Tile/TileDialect.h"
#include "tilewright/Dialect/Tile/Transforms/Passes.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace tilewright::tile {
#define GEN_PASS_DEF_INSERTBARRIERS
#include "tilewright/Dialect/Tile/Transforms/Passes.h.inc"

namespace {

struct InsertBarriersPass : impl::InsertBarriersBase<InsertBarriersPass> {
  void runOnOperation() override {
    MemoryTrace trace(getOperation());
    for (const TraceBuffer &buffer : trace.buffers())
      if (!buffer.isGiven()) {
        buffer.op->emitOpError("must be planned before barriers are inserted");
        return signalPassFailure();
      }
    Sharing sharing = Guarantees::of(getOperation()).disjoint ? Sharing::None
                      : Guarantees::of(getOperation()).aliased
                          ? Sharing::Any
                          : Sharing::ByPointer;
    auto isBarrier = [](Operation *op) { return op->hasTrait<BlockBarrier>(); };
    auto isScratch = [&](Value pointer) {
      return llvm::is_contained(getOperation().getArguments(), pointer) &&
             Role::of(pointer).scratch > 0;
    };
    for (Operation *op :
         findBarrierPoints(trace, sharing, isBarrier, isScratch)) {
      OpBuilder builder(op);
      if (!isBarrier(op))
        BarrierOp::create(builder, op->getLoc());
    }
  }
};

} // namespace
} // namespace tilewright::tile
