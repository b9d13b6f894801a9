//===- KernelWriter.h - Writes one kernel ---------------------------------===//

#ifndef TILEWRIGHT_TARGET_CUDA_KERNELWRITER_H
#define TILEWRIGHT_TARGET_CUDA_KERNELWRITER_H

#include "tilewright/Target/CUDA/Emit.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilewright::cuda {

/// Writes the `__global__` function.
FailureOr<KernelInfo> writeKernel(func::FuncOp function, raw_ostream &stream);

/// The name of a parameter or value. The number makes it unique, and no
/// keyword.
std::string nameFor(Value value, size_t number);

} // namespace tilewright::cuda

#endif // TILEWRIGHT_TARGET_CUDA_KERNELWRITER_H
