//===- SupplyScratch.cpp - Adds the scratch that the input omits ----------===//

#include "FreeBytes.h"
#include "tilewright/Analysis/DataFlow.h"
#include "tilewright/Dialect/PTO/BufferOps.h"
#include "tilewright/Dialect/PTO/Scratch.h"
#include "tilewright/Support/Values.h"
#include "tilewright/Transforms/Passes.h"

namespace tilewright {
#define GEN_PASS_DEF_SUPPLYSCRATCH
#include "tilewright/Transforms/Passes.h.inc"

namespace {

/// The ops that would overwrite the target's hidden scratch while a buffer that
/// was given those bytes needs them.
DenseSet<Operation *> findClobbers(FunctionOpInterface function) {
  const hw::Target &target = getTarget(function);
  Interval hidden = {target.hiddenScratchOffset,
                     target.hiddenScratchOffset + target.hiddenScratchSize};
  auto isThere = [&](const Allocation &buffer) {
    std::optional<int64_t> address = constantOf(buffer.address);
    return buffer.space == hw::Space::Vec && address &&
           hidden.overlaps({*address, *address + buffer.size});
  };
  DenseSet<Operation *> clobbers;
  if (!target.hiddenScratchSize ||
      !function
           .walk([&](BufferOpInterface buffer) {
             return WalkResult(failure(isThere(buffer.getAllocation())));
           })
           .wasInterrupted())
    return clobbers;

  MemoryTrace trace(function);
  DataFlow flow(trace);
  ByteSet needed;
  for (auto [index, buffer] : llvm::enumerate(trace.buffers()))
    if (isThere(buffer.allocation))
      needed = needed | (buffer.allocation.kind == Allocation::Reserve
                             ? ByteSet(0, tickDuring(trace.steps().size()))
                             : flow.liveTicks(index));
  for (auto [index, step] : llvm::enumerate(trace.steps()))
    if (step.usesHiddenScratch &&
        needed.overlaps(ByteSet(tickDuring(index), tickDuring(index) + 2)))
      clobbers.insert(step.op);
  return clobbers;
}

LogicalResult supply(FunctionOpInterface function) {
  DenseSet<Operation *> clobbers = findClobbers(function);
  SmallVector<std::pair<pto::ScratchOpInterface, pto::TileBufType>> needs;
  function.walk([&](pto::ScratchOpInterface op) {
    if (op.getTmp())
      return;
    if (pto::TileBufType type = clobbers.contains(op)
                                    ? op.getScratchInsteadOfHidden()
                                    : op.getNeededScratch())
      needs.emplace_back(op, type);
  });
  if (needs.empty())
    return success();

  if (std::optional<Obstacle> obstacle = findObstacle(function)) {
    for (auto [op, type] : needs)
      (op.emitOpError("requires explicit tmp of ")
       << type.getGeometry().footprint()
       << " bytes, since the free bytes of vec are not known")
              .attachNote(obstacle->loc)
          << obstacle->note;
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
