//===- Passes.h - From linalg on tensors to tile kernels ------------------===//

#ifndef TILEWRIGHT_GRAPH_PASSES_H
#define TILEWRIGHT_GRAPH_PASSES_H

#include "tilewright/Heuristics/Tiling.h"
#include "tilewright/Support/LLVM.h"

#include "mlir/Pass/Pass.h"
#include "llvm/ADT/StringMap.h"

namespace tilewright::graph {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "tilewright/Graph/Passes.h.inc"

/// By the name of the place. Those that are not listed have the pass's `arch`.
using Machines = llvm::StringMap<Machine>;

/// Takes cpu, or the name of a GPU's architecture.
FailureOr<Machine> parseMachine(StringRef arch, Operation *user);

std::unique_ptr<Pass> createSegmentGraphs(const SegmentGraphsOptions &options,
                                          Machines machines);
std::unique_ptr<Pass> createScheduleGraphs(const ScheduleGraphsOptions &options,
                                           Machines machines);

/// Adds the dialects that a graph is written in.
void registerDialects(DialectRegistry &registry);

} // namespace tilewright::graph

#endif // TILEWRIGHT_GRAPH_PASSES_H
