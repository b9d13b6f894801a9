//===- Pitches.h - The pitches of the cube core's tiles -------------------===//
//
// A product takes no strides. It reads `left` and `right`, and writes `acc`, as
// if they were just large enough for M, K and N, rounded up to whole boxes. The
// ops that fill and empty those tiles use the tile's own pitch, unless they are
// told `CompactMode::Normal`. For a 64x32 accumulator with 16 valid rows:
//
//   the product writes its second column of boxes at byte 1024 (16 rows);
//   a plain store reads it at byte 4096 (64 rows), and a compact one at 1024.
//
// So the ops through which one tile's data flows must agree. They are all made
// compact where they can be. Otherwise the product is widened to the whole
// tile, which computes more rows or columns than anything reads.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_TARGET_ASCEND_PITCHES_H
#define TILEWRIGHT_TARGET_ASCEND_PITCHES_H

#include "TileView.h"

namespace tilewright::ascend {

class Pitches {
public:
  /// Reports each product for which there is no right choice.
  static FailureOr<Pitches> choose(Operation *function);

  /// A handle's own view, as `op` must be given it.
  TileView adjust(TileView view, Operation *op) const;
  /// Whether `op` reads or writes `handle` at the pitch of its valid shape.
  bool isCompact(Operation *op, Value handle) const {
    return choices.lookup({op, handle}).isCompact;
  }
  /// Whether a product's f32 `lhs` was filled with K rounded up to 16, not 8.
  bool alignsDepth(Operation *product) const {
    return aligned.contains(product);
  }

private:
  friend class PitchChooser;

  struct Choice {
    bool isCompact = false;
    /// The valid extent to state along the tile's pitch, if not its own.
    std::optional<Term> extent;
  };

  DenseMap<std::pair<Operation *, Value>, Choice> choices;
  /// The products whose M is widened, and to what.
  DenseMap<Operation *, int64_t> widenedRows;
  DenseSet<Operation *> aligned;
};

} // namespace tilewright::ascend

#endif // TILEWRIGHT_TARGET_ASCEND_PITCHES_H
