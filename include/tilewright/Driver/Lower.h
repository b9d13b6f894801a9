//===- Lower.h - From a module as given to code ---------------------------===//

#ifndef TILEWRIGHT_DRIVER_LOWER_H
#define TILEWRIGHT_DRIVER_LOWER_H

#include "tilewright/Driver/Pipelines.h"

namespace tilewright {

/// Runs the target's pipeline, which `configure` may instrument, and returns
/// that target.
FailureOr<hw::Target>
lower(ModuleOp module, const CompileOptions &options,
      PlanReport *report = nullptr,
      function_ref<LogicalResult(PassManager &)> configure = nullptr);

/// The C++ or the CUDA of a module that was lowered for `target`.
FailureOr<std::string> emitCode(ModuleOp module, const hw::Target &target);

} // namespace tilewright

#endif // TILEWRIGHT_DRIVER_LOWER_H
