//===- Ops.h - What each op without regions does --------------------------===//

#ifndef TILEWRIGHT_TARGET_CPU_OPS_H
#define TILEWRIGHT_TARGET_CPU_OPS_H

#include "Array.h"
#include "tilewright/Dialect/Tile/TileDialect.h"
#include "tilewright/Executor/Executor.h"

namespace tilewright::cpu {

/// Refuses the types and shapes that the functions below take on trust.
LogicalResult check(func::FuncOp function);

/// The values of an op's operands.
using Operands = ArrayRef<const Array *>;

/// These two return false if the op is not of their kind.
bool runElementwise(Operation *op, Operands operands, Array &result);
bool runTileOp(Operation *op, Operands operands, Array &result);

/// Runs an op whose first operand points to `buffer`. Returns what is wrong
/// with the access, or nothing. `result` is null for a store.
std::string runGlobalOp(Operation *op, Operands operands, Array *result,
                        const exec::Argument &buffer);

/// `type`, or if `isUnsigned` the unsigned integer of its width.
exec::Element elementOf(Type type, bool isUnsigned);
ScalarFunction functionOf(tile::Combiner combiner);
inline bool isUnsigned(tile::Combiner combiner) {
  return combiner == tile::Combiner::MaxUnsigned ||
         combiner == tile::Combiner::MinUnsigned;
}

/// A valid extent, within a tile's.
inline int64_t clampedTo(const Array *valid, int64_t extent) {
  return std::clamp<int64_t>(valid->integer(), 0, extent);
}

} // namespace tilewright::cpu

#endif // TILEWRIGHT_TARGET_CPU_OPS_H
