//===- Emit.h - Writes CUDA C++ -------------------------------------------===//

#ifndef TILEWRIGHT_TARGET_CUDA_EMIT_H
#define TILEWRIGHT_TARGET_CUDA_EMIT_H

#include "tilewright/Dialect/Tile/ProgramOps.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilewright::cuda {

/// What it takes to launch an emitted kernel. Its parameters are those of each
/// function, then a 32-bit count of blocks for each if there are several or one
/// is persistent, and then the maps.
struct KernelInfo {
  std::string symbol;
  int64_t threads = 0;
  int64_t sharedBytes = 0;
  /// The blocks to start for each of the kernel's.
  int64_t span = 1;
  SmallVector<tile::TensorMap, 2> maps;
};

/// Writes one self-contained source file for a module of planned tile-dialect
/// functions. It defines `<name>_launch` for each public one, and for each
/// program.
///
/// A nested module before a kernel holds two functions. The first takes the
/// blocks and the kernel's arguments, with addresses for pointers, and returns
/// whether they overlap. If they do, the launcher runs the second instead.
LogicalResult emit(ModuleOp module, raw_ostream &stream);

/// Writes a source file for NVRTC with one kernel, whose blocks run each of the
/// functions in turn. The text does not depend on the functions' names.
FailureOr<KernelInfo> emitGrid(ArrayRef<func::FuncOp> functions, StringRef name,
                               raw_ostream &stream);

} // namespace tilewright::cuda

#endif // TILEWRIGHT_TARGET_CUDA_EMIT_H
