//===- Pipelines.h - The passes, in order ---------------------------------===//

#ifndef TILEWRIGHT_DRIVER_PIPELINES_H
#define TILEWRIGHT_DRIVER_PIPELINES_H

#include "tilewright/Dialect/Tile/Transforms/Passes.h"
#include "tilewright/Graph/Passes.h"
#include "tilewright/Transforms/Passes.h"

#include "mlir/Pass/PassManager.h"

namespace tilewright {

/// Accepts what is valid at some level.
inline constexpr unsigned kAnyLevel = 0;

struct CompileOptions {
  /// Empty leaves it to the module's `pto.target_arch`.
  std::string arch;
  unsigned level = 2;
  /// Lift the given addresses, and plan afresh.
  bool replan = false;
  PlanMemoryOptions plan;
  /// How to synchronise the pipes, if at all.
  std::optional<InsertSyncOptions> sync = {};
  /// Refuse what the Ascend library lacks. The executor has more than it.
  bool verifyTarget = true;
};

/// Where kernels run.
struct Device {
  /// None for the CPU.
  std::optional<hw::Arch> arch;
  /// Zero for the architecture's.
  int64_t sharedBytes = 0;
  int64_t multiprocessors = hw::kMultiprocessors;
  /// Stop while tiles are still values, so that the CPU can run a GPU's plan.
  bool keepsValues = false;
};

struct ProgramOptions {
  /// By the name of the place, and for any other.
  llvm::StringMap<Device> places;
  Device device;
  bool fuse = true;
  /// Code may be tied to the strides that its launches are given.
  bool fixesStrides = false;
  /// Launches may use PDL, where their device has it.
  bool usesPdl = false;
  /// By the origin of a grid, which way to split it.
  SmallVector<int64_t> choices = {};
  PlanMemoryOptions plan = {};

  const Device &deviceFor(StringRef place) const {
    auto found = places.find(place);
    return found == places.end() ? device : found->second;
  }
};

/// From `pto` as given to `pto` with addresses.
void buildAscendPipeline(OpPassManager &passes, const CompileOptions &options,
                         PlanReport *report);

/// From `pto` as given to the tile dialect.
void buildRaisePipeline(OpPassManager &passes, unsigned level);

/// Cuts graphs into segments.
void buildSegmentPipeline(OpPassManager &passes, const ProgramOptions &options);

/// From those to programs, with a kernel or two for each segment.
void buildSchedulePipeline(OpPassManager &passes,
                           const ProgramOptions &options);

/// Fuses and splits the kernels of programs, and plans their workspaces.
void buildProgramPipeline(OpPassManager &passes, const ProgramOptions &options);

/// From kernels on values to a form that can be written as CUDA. With no
/// multiprocessors, it assumes nothing about the size of the GPU.
void buildKernelPipeline(OpPassManager &passes, const Device &device,
                         PlanMemoryOptions plan, PlanReport *report);

/// The same, for raised kernels whose launches are not known.
void buildGPUPipeline(OpPassManager &passes, const CompileOptions &options,
                      const hw::Target &target, PlanReport *report);

/// Gives each pipeline a flag in `pto-opt`.
void registerPipelines();

} // namespace tilewright

#endif // TILEWRIGHT_DRIVER_PIPELINES_H
