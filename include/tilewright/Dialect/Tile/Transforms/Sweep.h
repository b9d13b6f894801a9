//===- Sweep.h - Loops that walk along a dimension ------------------------===//

#ifndef TILEWRIGHT_DIALECT_TILE_TRANSFORMS_SWEEP_H
#define TILEWRIGHT_DIALECT_TILE_TRANSFORMS_SWEEP_H

#include "tilewright/Dialect/Tile/Transforms/Accesses.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/MapVector.h"

namespace tilewright::tile {

/// How a loop folds each iteration's part into a carried tile.
struct Accumulator {
  /// If the tile is a state of this op, its region says how two partial results
  /// combine. Otherwise `combiner` does.
  AccumulateOp op;
  Combiner combiner = Combiner::Add;
  TypedAttr identity;
};

/// Nothing, unless each carried value is only folded into. Such a loop's
/// iterations can be grouped in any way, as far as those values go.
std::optional<SmallVector<Accumulator>> findAccumulators(scf::ForOp loop);

/// A loop in which each iteration does the same to the next piece of one long
/// dimension, such as a matmul's K or a norm's columns. Where the pieces end
/// makes no difference, so their length is ours to choose: 32 iterations that
/// load 16x64 may as well be 8 that load 16x256.
class Sweep {
public:
  /// The function's free tiles must have been copied.
  static std::optional<Sweep> find(scf::ForOp loop);

  /// The length of a piece.
  int64_t extent() const { return step; }
  std::optional<unsigned> axisOf(Value tile) const;
  ArrayRef<WindowAccess> accesses() const { return swept; }
  bool hasMatmul() const;

  bool allows(int64_t extent) const;
  /// Leaves the loop counting positions from zero, and this object unusable.
  void resize(int64_t extent);

private:
  explicit Sweep(scf::ForOp loop) : loop(loop) {}

  /// `start`, if `form` is that plus `slope` for each position passed.
  std::optional<Polynomial> startOf(const Polynomial &form,
                                    const Polynomial &slope) const;
  bool findAxes();
  bool reducesSweep(Operation *op) const;
  bool findOperands();
  bool isNeutralPast(const Polynomial &end) const;
  void findLength();

  mutable scf::ForOp loop;
  int64_t step = 0;
  llvm::MapVector<Value, unsigned> axes;
  SmallVector<WindowAccess> swept;
  /// The operands that depend on the position, as `start + slope * position`.
  llvm::MapVector<OpOperand *, std::pair<Polynomial, Polynomial>> forms;
  /// The valid extents that are always a whole piece.
  SmallVector<OpOperand *> whole;
  /// The length of the dimension, if it is known without rounding up.
  std::optional<Polynomial> length;
  /// Positions past the length are masked, so the last piece may overhang it.
  bool isMasked = false;
};

} // namespace tilewright::tile

#endif // TILEWRIGHT_DIALECT_TILE_TRANSFORMS_SWEEP_H
