//===- Descriptions.h - Generated code, as JSON for Python ----------------===//

#ifndef TILEWRIGHT_DRIVER_DESCRIPTIONS_H
#define TILEWRIGHT_DRIVER_DESCRIPTIONS_H

#include "tilewright/Target/CUDA/Emit.h"

#include "llvm/Support/JSON.h"

namespace tilewright {

/// Users' text need not be UTF-8.
inline llvm::json::Value describeText(StringRef text) {
  return llvm::json::isUTF8(text) ? text.str() : llvm::json::fixUTF8(text);
}

/// The source of one grid, and what it takes to launch it.
FailureOr<llvm::json::Value> describeCode(ArrayRef<func::FuncOp> kernels,
                                          StringRef name);

} // namespace tilewright

#endif // TILEWRIGHT_DRIVER_DESCRIPTIONS_H
