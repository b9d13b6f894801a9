//===- Npy.h - NumPy's file format ----------------------------------------===//

#ifndef TILEWRIGHT_EXECUTOR_NPY_H
#define TILEWRIGHT_EXECUTOR_NPY_H

#include "tilewright/Support/LLVM.h"

#include "mlir/IR/Types.h"
#include "llvm/Support/Error.h"

#include <string>

namespace tilewright::exec {

struct NpyArray {
  /// All of the file before the data.
  std::string header;
  std::string data;
};

/// Reads a C-ordered array whose elements must be of `type`. Types that NumPy
/// lacks, such as bf16, may be stored as raw or unsigned items of their size.
llvm::Expected<NpyArray> parseNpy(StringRef bytes, Type type);

/// The header of a flat array of `count` elements.
std::string makeNpyHeader(Type type, int64_t count);

} // namespace tilewright::exec

#endif // TILEWRIGHT_EXECUTOR_NPY_H
