//===- Sweep.h - Loops that walk along a dimension ------------------------===//

#ifndef TILEWRIGHT_DIALECT_TILE_TRANSFORMS_SWEEP_H
#define TILEWRIGHT_DIALECT_TILE_TRANSFORMS_SWEEP_H

#include "tilewright/Dialect/Tile/Transforms/Accesses.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/MapVector.h"

namespace tilewright::tile {

/// How a loop folds each iteration's part into a carried tile.
struct Accumulator {
  Combiner combiner;
  /// If positive, the sum decays at this rate as the running maximum grows.
  double decayRate = 0;
  bool isRunningMaximum = false;
};

/// Nothing, unless each carried value is only folded into. Such a loop's
/// iterations can be grouped in any way, as far as those values go.
std::optional<SmallVector<Accumulator>> findAccumulators(scf::ForOp loop);

/// A loop in which each iteration does the same to the next piece of one long
/// dimension, such as a product's depth or a norm's columns. Where the pieces
/// end makes no difference, so their length is ours to choose.
class Sweep {
public:
  /// The function's free tiles must have been copied.
  static std::optional<Sweep> find(scf::ForOp loop);

  /// The length of a piece.
  int64_t extent() const { return step; }
  std::optional<unsigned> axisOf(Value tile) const;
  ArrayRef<WindowAccess> accesses() const { return swept; }
  bool hasProduct() const;

  bool allows(int64_t extent) const;
  /// Leaves the loop counting positions from zero, and this object unusable.
  void resize(int64_t extent);

private:
  explicit Sweep(scf::ForOp loop) : loop(loop) {}

  /// `start`, if `form` is that plus `slope` for each position passed.
  std::optional<Polynomial> startOf(const Polynomial &form,
                                    const Polynomial &slope) const;
  bool findAxes();
  bool findOperands();
  bool isNeutralPast(const Polynomial &end) const;
  void findLength();

  mutable scf::ForOp loop;
  int64_t step = 0;
  llvm::MapVector<Value, unsigned> axes;
  SmallVector<WindowAccess> swept;
  /// The operands that depend on the position, as `start + slope * position`.
  llvm::MapVector<OpOperand *, std::pair<Polynomial, Polynomial>> forms;
  /// Valid extents that cut nothing.
  SmallVector<OpOperand *> whole;
  /// The positions to pass, unless that takes rounding up.
  std::optional<Polynomial> length;
  /// Going past the length does nothing.
  bool isMasked = false;
};

} // namespace tilewright::tile

#endif // TILEWRIGHT_DIALECT_TILE_TRANSFORMS_SWEEP_H
