//===- Launcher.h - The host function that launches a kernel --------------===//

#ifndef TILEWRIGHT_TARGET_CUDA_LAUNCHER_H
#define TILEWRIGHT_TARGET_CUDA_LAUNCHER_H

#include "tilewright/Target/CUDA/Emit.h"

namespace tilewright::cuda {

void writeLauncher(func::FuncOp function, const KernelInfo &info,
                   raw_ostream &stream);

} // namespace tilewright::cuda

#endif // TILEWRIGHT_TARGET_CUDA_LAUNCHER_H
