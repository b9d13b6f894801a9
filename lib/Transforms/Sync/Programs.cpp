//===- Programs.cpp - The programs that make up a function ----------------===//

#include "Programs.h"

namespace tilewright {

using namespace sync;

static void visitRegions(FunctionOpInterface function,
                         const ProgramOptions &options,
                         function_ref<Visit(PipeProgram &)> visit,
                         ArrayRef<Stretch> stretches) {
  MemoryTrace trace(function);
  SmallVector<Stretch> regions(llvm::reverse(stretches));
  if (regions.empty())
    regions.push_back({&function.getFunctionBody()});
  while (!regions.empty()) {
    PipeProgram program(regions.back(), trace, options);
    if (!program.items().empty() && visit(program) == Visit::Again) {
      trace = MemoryTrace(function);
      continue;
    }
    regions.pop_back();
    for (const Item &item : program.items())
      if (item.kind == Item::Opaque)
        for (Region &region : item.op->getRegions())
          regions.push_back({&region});
  }
}

void forEachProgram(FunctionOpInterface function, ProgramOptions options,
                    function_ref<Visit(PipeProgram &)> visit,
                    ArrayRef<Stretch> stretches) {
  if (!pto::mixesCores(function))
    return visitRegions(function, options, visit, stretches);
  for (auto core : {pto::KernelKind::Vector, pto::KernelKind::Cube}) {
    options.core = core;
    visitRegions(function, options, visit, stretches);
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
