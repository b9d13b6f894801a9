//===- OverlapTest.h - Tests whether pointer parameters overlap -----------===//

#ifndef TILEWRIGHT_TRANSFORMS_OVERLAPTEST_H
#define TILEWRIGHT_TRANSFORMS_OVERLAPTEST_H

#include "tilewright/Sync/Extents.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/IRMapping.h"

namespace tilewright {

/// Builds, at the start of a block, the arithmetic that tells whether what a
/// `pto` function touches through one pointer parameter may overlap what it
/// touches through another.
class OverlapTest {
public:
  /// For one core, in the function's own entry block. Two parameters overlap if
  /// they share any aligned run of `granule` bytes, which is a power of two.
  OverlapTest(Block *entry, int64_t granule);
  /// For a whole launch of `blocks` blocks, in another function. `arguments`
  /// gives each parameter's value there, and a pointer's is an index.
  OverlapTest(Block *entry, const IRMapping &arguments, Value blocks);

  void add(BlockArgument first, BlockArgument second);
  /// Returns the `i1` that holds if any pair that was added may overlap.
  Value finish();

private:
  /// The least and the greatest that an index can be.
  struct Bounds {
    Value low, high;
  };

  /// From a parameter's first address to the one after its last. Both are null
  /// if it touches nothing.
  std::optional<Bounds> addressesOf(BlockArgument parameter);
  Bounds elementsOf(const sync::Span &span);
  Bounds boundsOf(Value value);
  Bounds deduceBounds(Value value);
  /// A value that is fixed, with its own type.
  Value copy(Value value);
  Value asIndex(Value value);
  Value constant(int64_t value);
  template <typename Op>
  Value compute(Value a, Value b);

  OpBuilder builder;
  Location loc;
  sync::Extents extents;
  int64_t granule = 1;
  Value blocks, result;
  IRMapping copies;
  DenseMap<Value, Bounds> bounds;
  DenseMap<Value, std::optional<Bounds>> addresses;
  DenseMap<int64_t, Value> constants;
  DenseMap<std::tuple<TypeID, Value, Value>, Value> computed;
};

/// Removes the branches that InsertSync added for overlapping parameters, with
/// their test, for a target that orders its accesses in another way.
void dropOverlapGuards(Operation *root);

} // namespace tilewright

#endif // TILEWRIGHT_TRANSFORMS_OVERLAPTEST_H
