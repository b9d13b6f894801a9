//===- Values.h - Questions about scalar values ---------------------------===//

#ifndef TILEWRIGHT_SUPPORT_VALUES_H
#define TILEWRIGHT_SUPPORT_VALUES_H

#include "tilewright/Support/LLVM.h"

#include "mlir/IR/OpDefinition.h"

namespace tilewright {

/// The integer that `value` always holds, looking through constant arithmetic.
std::optional<int64_t> constantOf(OpFoldResult value);

/// Whether analyses take its sums and products not to wrap. Narrower integers
/// do wrap in real programs.
inline bool isWide(Type type) {
  return type.isIndex() || type.isInteger(32) || type.isInteger(64);
}

/// Whether both are the same pure expression of the same values.
bool areEquivalent(OpFoldResult a, OpFoldResult b);

} // namespace tilewright

#endif // TILEWRIGHT_SUPPORT_VALUES_H
