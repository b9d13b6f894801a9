//===- Launcher.h - The host functions that launch kernels ----------------===//

#ifndef TILEWRIGHT_TARGET_CUDA_LAUNCHER_H
#define TILEWRIGHT_TARGET_CUDA_LAUNCHER_H

#include "tilewright/Target/CUDA/Emit.h"

namespace tilewright::cuda {

/// The kernel that a launcher falls back on, and the host's test for when.
struct Fallback {
  func::FuncOp test, kernel;
};

/// One that is not `isPublic` is only for another launcher.
void writeLauncher(func::FuncOp function, const KernelInfo &info, bool isPublic,
                   std::optional<Fallback> fallback, raw_ostream &stream);

/// Writes a program's launcher, after those of its kernels.
LogicalResult writeLauncher(tile::ProgramOp program, raw_ostream &stream);

} // namespace tilewright::cuda

#endif // TILEWRIGHT_TARGET_CUDA_LAUNCHER_H
