//===- Dimensions.h - Which axes of tiles go together ---------------------===//

#ifndef TILEWRIGHT_DIALECT_TILE_TRANSFORMS_DIMENSIONS_H
#define TILEWRIGHT_DIALECT_TILE_TRANSFORMS_DIMENSIONS_H

#include "tilewright/Dialect/Tile/TileDialect.h"

#include "llvm/ADT/BitVector.h"
#include "llvm/ADT/IntEqClasses.h"

namespace tilewright::tile {

/// Groups the axes of a function's tiles into dimensions, by joining what each
/// op ties. In a matmul kernel there are three: M has the rows of the left
/// operand, of the sums and of the stored tile; N has their columns and those
/// of the right operand; and K has the rest. To cut a tile along an axis, one
/// must cut every tile along that axis's dimension.
class Dimensions {
public:
  explicit Dimensions(Operation *function);

  unsigned of(Value tile, unsigned axis) const {
    return classes[indices.at(tile) + axis];
  }
  /// Whether no element depends on another position along the dimension.
  bool isParallel(unsigned dimension) const {
    return !mixed.test(dimension) && !reduced.test(dimension);
  }
  /// Whether elements move along it, other than into reductions and matmuls.
  bool isMixed(unsigned dimension) const { return mixed.test(dimension); }
  unsigned size() const { return classes.getNumClasses(); }
  ArrayRef<Value> tiles() const { return allTiles; }

private:
  unsigned indexOf(TileAxis axis);
  void visit(Operation *op);

  SmallVector<Value> allTiles;
  DenseMap<Value, unsigned> indices;
  llvm::IntEqClasses classes;
  SmallVector<unsigned> mixedAxes, reducedAxes;
  llvm::BitVector mixed, reduced;
};

} // namespace tilewright::tile

#endif // TILEWRIGHT_DIALECT_TILE_TRANSFORMS_DIMENSIONS_H
