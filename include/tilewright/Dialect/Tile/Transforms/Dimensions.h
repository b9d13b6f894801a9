//===- Dimensions.h - Which axes of tiles go together ---------------------===//

#ifndef TILEWRIGHT_DIALECT_TILE_TRANSFORMS_DIMENSIONS_H
#define TILEWRIGHT_DIALECT_TILE_TRANSFORMS_DIMENSIONS_H

#include "tilewright/Dialect/Tile/TileDialect.h"

#include "llvm/ADT/BitVector.h"
#include "llvm/ADT/IntEqClasses.h"

namespace tilewright::tile {

/// A dimension is a set of tiles' axes along which ops work position by
/// position, such as the columns of a product, of its right factor and of the
/// stored result.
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
  /// Whether elements move along it, other than into reductions and products.
  bool isMixed(unsigned dimension) const { return mixed.test(dimension); }
  unsigned size() const { return classes.getNumClasses(); }
  ArrayRef<Value> tiles() const { return allTiles; }

private:
  unsigned indexOf(Value tile, unsigned axis);
  void tie(Value a, unsigned axisOfA, Value b, unsigned axisOfB);
  void tieAll(Value a, Value b);
  void visit(Operation *op);

  SmallVector<Value> allTiles;
  DenseMap<Value, unsigned> indices;
  llvm::IntEqClasses classes;
  SmallVector<unsigned> mixedAxes, reducedAxes;
  llvm::BitVector mixed, reduced;
};

} // namespace tilewright::tile

#endif // TILEWRIGHT_DIALECT_TILE_TRANSFORMS_DIMENSIONS_H
