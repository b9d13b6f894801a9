//===- SupplyScratch.cpp - Adds the scratch that the input omits ----------===//

#include "tilewright/Analysis/MemoryTrace.h"
#include "tilewright/Dialect/PTO/BufferOps.h"
#include "tilewright/Dialect/PTO/Scratch.h"
#include "tilewright/Transforms/Passes.h"

#include "mlir/Interfaces/FunctionInterfaces.h"

namespace tilewright {
#define GEN_PASS_DEF_SUPPLYSCRATCH
#include "tilewright/Transforms/Passes.h.inc"

namespace {

/// Something that keeps the planner from knowing which bytes of `vec` are free.
std::optional<Location> findUnknownPlace(FunctionOpInterface function) {
  MemoryTrace trace(function);
  for (const TraceBuffer &buffer : trace.buffers())
    if (buffer.dynamic && buffer.allocation.space == hw::Space::Vec)
      return buffer.op->getLoc();
  return std::nullopt;
}

LogicalResult supply(FunctionOpInterface function) {
  SmallVector<std::pair<pto::ScratchOpInterface, pto::TileBufType>> needs;
  function.walk([&](pto::ScratchOpInterface op) {
    if (pto::TileBufType type = op.getTmp() ? nullptr : op.getNeededScratch())
      needs.emplace_back(op, type);
  });
  if (needs.empty())
    return success();

  if (std::optional<Location> unknown = findUnknownPlace(function)) {
    for (auto [op, type] : needs)
      (op.emitOpError("requires explicit tmp of ")
       << type.getGeometry().footprint()
       << " bytes, since the free bytes of vec are not known")
              .attachNote(unknown)
          << "the address of this tile is not a constant";
    return failure();
  }
  for (auto [op, type] : needs) {
    OpBuilder builder(op);
    Location loc = NameLoc::get(builder.getStringAttr("tmp"), op.getLoc());
    op.getTmpMutable().assign(pto::AllocTileOp::create(
        builder, loc, type, /*addr=*/Value(), Value(), Value()));
  }
  return success();
}

struct SupplyScratchPass : impl::SupplyScratchBase<SupplyScratchPass> {
  void runOnOperation() override {
    for (auto function : getOperation().getOps<FunctionOpInterface>())
      if (failed(supply(function)))
        signalPassFailure();
  }
};

} // namespace
} // namespace tilewright
