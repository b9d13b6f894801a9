//===- FreeBytes.cpp - Whether there is room for a tile of our own --------===//

#include "FreeBytes.h"
#include "tilewright/Analysis/MemoryTrace.h"
#include "tilewright/Dialect/PTO/PTODialect.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilewright {
namespace {

bool isInVec(Value value) {
  auto tile = dyn_cast<pto::TileBufType>(value.getType());
  return tile && tile.getSpace() == pto::AddressSpace::Vec;
}

} // namespace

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

} // namespace tilewright
