//===- Dimensions.cpp - Which axes of tiles go together -------------------===//

#include "tilewright/Dialect/Tile/Transforms/Dimensions.h"

namespace tilewright::tile {

Dimensions::Dimensions(Operation *function) {
  function->walk([&](Operation *op) { visit(op); });
  classes.compress();
  mixed.resize(classes.getNumClasses());
  for (unsigned index : mixedAxes)
    mixed.set(classes[index]);
  reduced.resize(classes.getNumClasses());
  for (unsigned index : reducedAxes)
    reduced.set(classes[index]);
}

unsigned Dimensions::indexOf(TileAxis axis) {
  auto [entry, isNew] = indices.try_emplace(axis.tile, 2 * allTiles.size());
  if (isNew) {
    allTiles.push_back(axis.tile);
    classes.grow(2 * allTiles.size());
  }
  return entry->second + axis.axis;
}

void Dimensions::visit(Operation *op) {
  for (Value tile : llvm::concat<Value>(op->getResults(), op->getOperands()))
    if (isTile(tile))
      indexOf({tile, 0});
  AxisMap axes = axesOf(op);
  for (auto [a, b] : axes.tied) {
    unsigned first = indexOf(a);
    classes.join(first, indexOf(b));
  }
  for (TileAxis axis : axes.reduced)
    reducedAxes.push_back(indexOf(axis));
  for (TileAxis axis : axes.mixed)
    mixedAxes.push_back(indexOf(axis));
}

} // namespace tilewright::tile
