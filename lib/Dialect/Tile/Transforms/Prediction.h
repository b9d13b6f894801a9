//===- Prediction.h - Scalars that are known ahead of time ----------------===//

#ifndef TILEWRIGHT_DIALECT_TILE_TRANSFORMS_PREDICTION_H
#define TILEWRIGHT_DIALECT_TILE_TRANSFORMS_PREDICTION_H

#include "tilewright/Dialect/Tile/TileDialect.h"

#include "mlir/IR/IRMapping.h"

namespace tilewright::tile {

/// The scalars inside a loop or a function that can be computed early, or by
/// another warp: those that follow from loop indices, parameters and memory
/// that the scope does not write. A load can run ahead only if its address is
/// such.
class Prediction {
public:
  explicit Prediction(Operation *scope) : scope(scope) {}

  bool knows(Value value) { return chainTo(value, 0) < kTooLong; }
  /// Computes a known value again. `mapping` gives the loops' indices.
  Value build(OpBuilder &builder, Value value, IRMapping &mapping) const;

private:
  /// Bounds the recursion, and stands for a chain that does not exist.
  static constexpr int kTooLong = 1024;

  bool isGiven(Value value) const;
  /// The most ops on a way to `value` from what is given.
  int chainTo(Value value, int depth);

  Operation *scope;
  DenseMap<Value, int> chains;
};

} // namespace tilewright::tile

#endif // TILEWRIGHT_DIALECT_TILE_TRANSFORMS_PREDICTION_H
