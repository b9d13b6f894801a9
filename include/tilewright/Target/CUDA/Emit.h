//===- Emit.h - Writes CUDA C++ -------------------------------------------===//

#ifndef TILEWRIGHT_TARGET_CUDA_EMIT_H
#define TILEWRIGHT_TARGET_CUDA_EMIT_H

#include "tilewright/Support/LLVM.h"

#include "mlir/IR/BuiltinOps.h"

namespace tilewright::cuda {

/// What it takes to launch an emitted kernel through the driver.
struct KernelInfo {
  std::string symbol;
  int64_t threads = 0;
  int64_t sharedBytes = 0;
  /// The blocks to launch for each that the caller asks for.
  int64_t parts = 1;
};

/// Writes one self-contained source file for a module of planned tile-dialect
/// functions. Under nvcc it also defines `<name>_launch` for each.
FailureOr<SmallVector<KernelInfo, 1>> emit(ModuleOp module,
                                           raw_ostream &stream);

} // namespace tilewright::cuda

#endif // TILEWRIGHT_TARGET_CUDA_EMIT_H
