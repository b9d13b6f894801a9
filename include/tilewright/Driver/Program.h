//===- Program.h - From graphs or launches to a runnable program ----------===//

#ifndef TILEWRIGHT_DRIVER_PROGRAM_H
#define TILEWRIGHT_DRIVER_PROGRAM_H

#include "tilewright/Dialect/Tile/ProgramOps.h"
#include "tilewright/Driver/Pipelines.h"

namespace tilewright {

/// A module's one kernel in the tile dialect, as text.
FailureOr<std::string> raiseForProgram(ModuleOp module);

/// The CUDA source of one grid, and then what became of it.
struct Assembly {
  StringRef place;
  std::string source;
  /// A CUDA module, or else why there is none.
  std::string binary = {}, error = {};
};

struct ProgramHooks {
  /// May instrument each pass manager before it runs.
  function_ref<LogicalResult(PassManager &)> configure = nullptr;
  PlanReport *report = nullptr;
  /// If given, it compiles the sources, and each grid's kernels are replaced by
  /// a `tile.code`.
  function_ref<void(MutableArrayRef<Assembly>)> assemble = nullptr;
};

/// Takes a module of graphs, or of raised kernels and their programs. Leaves
/// programs with planned workspaces, whose kernels are lowered for their
/// devices.
///
/// If a kernel that was fused fails to compile, its ops or launches are kept
/// apart, and all else is fused as before.
LogicalResult compilePrograms(ModuleOp module, const ProgramOptions &options,
                              const ProgramHooks &hooks);

} // namespace tilewright

#endif // TILEWRIGHT_DRIVER_PROGRAM_H
