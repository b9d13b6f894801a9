//===- Programs.h - The programs that make up a function ------------------===//

#ifndef TILEWRIGHT_TRANSFORMS_SYNC_PROGRAMS_H
#define TILEWRIGHT_TRANSFORMS_SYNC_PROGRAMS_H

#include "tilewright/Sync/PipeProgram.h"

#include "mlir/Interfaces/FunctionInterfaces.h"

namespace tilewright {

/// Visits the function's body, and the regions of the opaque ops in it. The
/// visitor may add ops.
inline void
forEachProgram(FunctionOpInterface function,
               function_ref<void(const sync::PipeProgram &)> visit) {
  MemoryTrace trace(function);
  SmallVector<Region *> regions = {&function.getFunctionBody()};
  while (!regions.empty()) {
    sync::PipeProgram program(*regions.pop_back_val(), trace);
    for (const sync::Item &item : program.items())
      if (item.kind == sync::Item::Opaque)
        llvm::append_range(regions,
                           llvm::make_pointer_range(item.op->getRegions()));
    if (!program.items().empty())
      visit(program);
  }
}

/// After planning a function that has its own flags: puts a barrier wherever
/// two buffers that share bytes would otherwise race, and warns of it.
void guardReuse(FunctionOpInterface function);

} // namespace tilewright

#endif // TILEWRIGHT_TRANSFORMS_SYNC_PROGRAMS_H
