//===- TracePaths.h - The paths between a trace's steps -------------------===//

#ifndef TILEWRIGHT_ANALYSIS_TRACEPATHS_H
#define TILEWRIGHT_ANALYSIS_TRACEPATHS_H

#include "tilewright/Analysis/MemoryTrace.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace tilewright {

/// Gives a trace its steps, blocks and loops.
class PathBuilder {
public:
  using Describe = function_ref<std::optional<Step>(Operation *)>;

  PathBuilder(MemoryTrace &trace, Describe describe)
      : trace(trace), describe(describe) {}

  void build(MutableArrayRef<Region> regions);

private:
  void addRegion(Region &region);
  bool addStep(Operation *op);
  void addIf(scf::IfOp branch);
  void addLoop(Operation *loop);
  unsigned openBlock(ArrayRef<TraceEdge> predecessors);
  unsigned current() const { return trace.allBlocks.size() - 1; }
  unsigned nextStep() const { return trace.allSteps.size(); }

  MemoryTrace &trace;
  Describe describe;
  const TraceArm *arm = nullptr;
};

} // namespace tilewright

#endif // TILEWRIGHT_ANALYSIS_TRACEPATHS_H
