//===- Cut.h - Cuts tiles into independent parts --------------------------===//

#ifndef TILEWRIGHT_DIALECT_TILE_TRANSFORMS_CUT_H
#define TILEWRIGHT_DIALECT_TILE_TRANSFORMS_CUT_H

#include "tilewright/Dialect/Tile/Transforms/Dimensions.h"
#include "tilewright/Heuristics/Split.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilewright::tile {

/// Some parallel dimensions, to be cut into equal parts, one for each new
/// block. What has no such dimension, every part computes again.
class Cut {
public:
  /// Cuts each store along `preferred` where it can, and else the other way.
  static std::optional<Cut> find(func::FuncOp function, unsigned preferred);

  bool operator==(const Cut &other) const { return chosen == other.chosen; }
  SplitOption describe() const;
  /// The number of parts must divide this.
  int64_t commonExtent() const;
  void apply(int64_t parts) const;

private:
  explicit Cut(func::FuncOp function)
      : function(function), dimensions(function), chosen(dimensions.size()) {}

  std::optional<unsigned> axisOf(Value tile) const;
  bool choose(ArrayRef<StoreOp> stores, unsigned preferred);

  func::FuncOp function;
  Dimensions dimensions;
  llvm::BitVector chosen;
};

} // namespace tilewright::tile

#endif // TILEWRIGHT_DIALECT_TILE_TRANSFORMS_CUT_H
