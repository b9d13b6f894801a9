//===- Runner.h - What pto-run does ---------------------------------------===//

#ifndef TILEWRIGHT_DRIVER_RUNNER_H
#define TILEWRIGHT_DRIVER_RUNNER_H

#include "tilewright/Driver/Pipelines.h"

namespace tilewright {

struct RunnerOptions {
  std::string input;
  /// For each parameter in turn: a number, a `.npy` file, `alias:N` or
  /// `alias:N+ELEMENTS` to point into the buffer of parameter N, or `_` to make
  /// one up. Those left over are made up too.
  std::vector<std::string> arguments;
  int64_t blocks = 1;
  uint64_t seed = 0;
  /// If not empty, each output goes to `<folder>/<name>.npy`.
  std::string saveTo;
  /// If not empty, each argument goes to `<folder>/<position>.npy`, as it was
  /// before the run.
  std::string saveInputsTo;
  bool checkSync = false;
  /// Also print what was made up, and how much each output varies.
  bool verbose = false;
  /// Which to run, of several kernels that are lowered for a GPU already.
  std::string kernel;
  CompileOptions compile;
};

/// Plans and runs one kernel, and prints a digest of each output. For Ascend
/// the executor runs it, and for a GPU the race checker.
LogicalResult runKernel(const RunnerOptions &options);

} // namespace tilewright

#endif // TILEWRIGHT_DRIVER_RUNNER_H
