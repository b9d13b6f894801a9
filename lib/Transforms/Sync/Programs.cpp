//===- Programs.cpp - The programs that make up a function ----------------===//

#include "Programs.h"

namespace tilewright {

using namespace sync;

static void visitRegions(FunctionOpInterface function,
                         const ProgramOptions &options,
                         function_ref<Visit(PipeProgram &)> visit) {
  MemoryTrace trace(function);
  SmallVector<Region *> regions = {&function.getFunctionBody()};
  while (!regions.empty()) {
    PipeProgram program(*regions.back(), trace, options);
    if (!program.items().empty() && visit(program) == Visit::Again) {
      trace = MemoryTrace(function);
      continue;
    }
    regions.pop_back();
    for (const Item &item : program.items())
      if (item.kind == Item::Opaque)
        llvm::append_range(regions,
                           llvm::make_pointer_range(item.op->getRegions()));
  }
}

void forEachProgram(FunctionOpInterface function, ProgramOptions options,
                    function_ref<Visit(PipeProgram &)> visit) {
  if (!pto::mixesCores(function))
    return visitRegions(function, options, visit);
  for (auto core : {pto::KernelKind::Vector, pto::KernelKind::Cube}) {
    options.core = core;
    visitRegions(function, options, visit);
  }
}

ByteSet sharedParametersOf(FunctionOpInterface function,
                           ArrayRef<CorePair> pairs) {
  for (const CorePair &pair : pairs)
    if (pair.cube == function || pair.vector == function)
      return pair.sharedParameters;
  return {};
}

} // namespace tilewright
