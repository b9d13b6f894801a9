//===- SupplyScratch.cpp - Adds the scratch that the input omits ----------===//

#include "tilewright/Analysis/MemoryTrace.h"
#include "tilewright/Dialect/PTO/BufferOps.h"
#include "tilewright/Dialect/PTO/Scratch.h"
#include "tilewright/Transforms/Passes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilewright {
#define GEN_PASS_DEF_SUPPLYSCRATCH
#include "tilewright/Transforms/Passes.h.inc"

namespace {

bool isInVec(Value value) {
  auto tile = dyn_cast<pto::TileBufType>(value.getType());
  return tile && tile.getSpace() == pto::AddressSpace::Vec;
}

/// Something that keeps the planner from knowing which bytes of `vec` are free.
struct Obstacle {
  Location loc;
  StringRef note;
};

std::optional<Obstacle> findObstacle(FunctionOpInterface function) {
  MemoryTrace trace(function);
  for (const TraceBuffer &buffer : trace.buffers())
    if (buffer.dynamic && buffer.allocation.space == hw::Space::Vec)
      return {
          {buffer.op->getLoc(), "the address of this tile is not a constant"}};
  for (BlockArgument parameter : function.getArguments())
    if (isInVec(parameter))
      return {
          {parameter.getLoc(), "the caller chooses the address of this tile"}};
  std::optional<Obstacle> found;
  function->getParentOp()->walk([&](func::CallOp call) {
    if (call.getCallee() == function.getName())
      call->getParentOfType<FunctionOpInterface>().walk(
          [&](BufferOpInterface buffer) {
            if (buffer.getAllocation().space == hw::Space::Vec)
              found = {call.getLoc(), "this caller has tiles of its own"};
          });
  });
  return found;
}

LogicalResult supply(FunctionOpInterface function) {
  SmallVector<std::pair<pto::ScratchOpInterface, pto::TileBufType>> needs;
  function.walk([&](pto::ScratchOpInterface op) {
    if (pto::TileBufType type = op.getTmp() ? nullptr : op.getNeededScratch())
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
