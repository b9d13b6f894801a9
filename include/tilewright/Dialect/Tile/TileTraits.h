//===- TileTraits.h - What passes ask of the tile dialect's ops -----------===//
//
// The traits, and the types in which the interfaces of TileInterfaces.td
// answer. Include TileDialect.h, and not this file.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_DIALECT_TILE_TILETRAITS_H
#define TILEWRIGHT_DIALECT_TILE_TILETRAITS_H

#include "tilewright/Support/LLVM.h"

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/OpDefinition.h"

#include "tilewright/Dialect/Tile/TileDialectEnums.h.inc"

namespace tilewright::tile {

/// The op makes a tile from no other tile and from no memory. So it is cheaper
/// to make it again, in any layout, than to move it.
template <typename Op> // NOLINTNEXTLINE(*-crtp-*): MLIR derives from it
class FreeTile : public OpTrait::TraitBase<Op, FreeTile> {};

/// The op makes a tile in which no element differs from another. So its result
/// may simply be given another shape.
template <typename Op> // NOLINTNEXTLINE(*-crtp-*): MLIR derives from it
class UniformTile : public OpTrait::TraitBase<Op, UniformTile> {};

/// Each element of the result depends only on the same position of the op's
/// tiles. Unlike MLIR's `Elementwise`, this allows scalars beside the tiles.
template <typename Op> // NOLINTNEXTLINE(*-crtp-*): MLIR derives from it
class ElementwiseTile : public OpTrait::TraitBase<Op, ElementwiseTile> {};

/// No thread passes the op until all have reached it, producer warps apart.
template <typename Op> // NOLINTNEXTLINE(*-crtp-*): MLIR derives from it
class BlockBarrier : public OpTrait::TraitBase<Op, BlockBarrier> {};

/// Axis 0 counts a tile's rows, and axis 1 its columns.
struct TileAxis {
  Value tile;
  unsigned axis;

  bool operator==(const TileAxis &) const = default;
};

/// What an op does along the axes of its tiles. For `%d = tile.dot %a, %b, %c`:
///
///   tied:    (a,0)-(d,0)  (b,1)-(d,1)  (a,1)-(b,0)  (c,0)-(d,0)  (c,1)-(d,1)
///   reduced: (a,1)
///
/// So half of the rows of `d` need only that half of the rows of `a` and `c`.
struct AxisMap {
  /// The op pairs position i of one with position i of the other.
  SmallVector<std::pair<TileAxis, TileAxis>> tied = {};
  /// The op folds all positions together, in any order.
  SmallVector<TileAxis, 2> reduced = {};
  /// Elements move along these in some other way, so they must stay whole.
  SmallVector<TileAxis, 2> mixed = {};

  /// Ties rows to rows and columns to columns.
  void tieBoth(Value a, Value b) {
    tied.append({{{a, 0}, {b, 0}}, {{a, 1}, {b, 1}}});
  }
};

using TileSets = SmallVector<SmallVector<Value, 4>, 2>;

// For the interfaces' own use.
LogicalResult verifyLayoutPeers(Operation *op);
LogicalResult verifyCombiningOp(Operation *op);
std::optional<Combiner> matchCombiner(Block &body, unsigned index);

} // namespace tilewright::tile

#include "tilewright/Dialect/Tile/TileInterfaces.h.inc"

#endif // TILEWRIGHT_DIALECT_TILE_TILETRAITS_H
