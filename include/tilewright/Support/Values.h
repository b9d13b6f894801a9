//===- Values.h - Questions about scalar values ---------------------------===//

#ifndef TILEWRIGHT_SUPPORT_VALUES_H
#define TILEWRIGHT_SUPPORT_VALUES_H

#include "tilewright/Support/LLVM.h"

#include "mlir/IR/OpDefinition.h"

namespace tilewright {

/// The integer that `value` always holds, looking through constant arithmetic.
std::optional<int64_t> constantOf(OpFoldResult value);

/// Whether both are the same pure expression of the same values.
bool areEquivalent(OpFoldResult a, OpFoldResult b);

} // namespace tilewright

#endif // TILEWRIGHT_SUPPORT_VALUES_H
