//===- Emit.h - Writes CUDA C++ -------------------------------------------===//

#ifndef TILEWRIGHT_TARGET_CUDA_EMIT_H
#define TILEWRIGHT_TARGET_CUDA_EMIT_H

#include "tilewright/Support/LLVM.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace tilewright::cuda {

/// A matrix that the host must describe to TMA, unless its address
/// or its stride is not a multiple of 16 bytes, or the stride is not from 1 to
/// 2^31 - 1 elements. It has 2^31 rows of one stride each, and is read in
/// swizzled boxes that are 128 bytes wide.
struct TensorMap {
  /// Positions among the kernel's parameters.
  unsigned pointer = 0;
  std::optional<unsigned> strideParameter;
  /// The stride in elements is this, times that parameter if there is one.
  int64_t strideFactor = 1;
  int64_t elementBytes = 0, boxRows = 0;

  bool operator==(const TensorMap &) const = default;
};

/// What it takes to launch an emitted kernel. Its parameters are those of each
/// function, then a 32-bit count of blocks for each if there are several, and
/// then the maps.
struct KernelInfo {
  std::string symbol;
  int64_t threads = 0;
  int64_t sharedBytes = 0;
  SmallVector<TensorMap, 2> maps;
};

/// Writes one self-contained source file for a module of planned tile-dialect
/// functions. It defines `<name>_launch` for each.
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
