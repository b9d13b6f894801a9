//===- LLVM.h - Names that are used everywhere ----------------------------===//

#ifndef TILEWRIGHT_SUPPORT_LLVM_H
#define TILEWRIGHT_SUPPORT_LLVM_H

#include "mlir/Support/LLVM.h"

namespace tilewright {
// This is an MLIR project, and spelling out the namespace would add only noise.
using namespace mlir;
} // namespace tilewright

#endif // TILEWRIGHT_SUPPORT_LLVM_H
