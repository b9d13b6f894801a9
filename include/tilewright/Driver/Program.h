//===- Program.h - From a program of launches to grids --------------------===//

#ifndef TILEWRIGHT_DRIVER_PROGRAM_H
#define TILEWRIGHT_DRIVER_PROGRAM_H

#include "tilewright/Driver/Pipelines.h"

namespace tilewright {

/// A module's one kernel in the tile dialect, as text that calls it `symbol`.
FailureOr<std::string> raiseForProgram(ModuleOp module, StringRef symbol);

/// Compiles a module of such kernels and one `tile.program`, and returns as
/// JSON what it takes to run it. `python/tilewright/_plan.py` has the keys.
FailureOr<std::string> compileProgram(ModuleOp module,
                                      const ProgramOptions &options);

} // namespace tilewright

#endif // TILEWRIGHT_DRIVER_PROGRAM_H
