//===- Graph.h - From a graph to kernels and the host's steps -------------===//

#ifndef TILEWRIGHT_DRIVER_GRAPH_H
#define TILEWRIGHT_DRIVER_GRAPH_H

#include "tilewright/Driver/Pipelines.h"

namespace tilewright {

/// Compiles a module of one graph. The options and the result are JSON, whose
/// keys are those of the Python package.
FailureOr<std::string> compileGraph(ModuleOp module, StringRef options);

} // namespace tilewright

#endif // TILEWRIGHT_DRIVER_GRAPH_H
