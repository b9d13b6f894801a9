//===- Elements.cpp - A tile's elements, one at a time --------------------===//

#include "Elements.h"

namespace tilewright::ascend {

using namespace pto;

TileView asIntegers(const TileView &tile, bool isSigned) {
  Type given = tile.spec.elementType;
  if (given.isInteger() && given.isUnsignedInteger() != isSigned)
    return tile;
  return tile.as(IntegerType::get(
      given.getContext(), static_cast<unsigned>(8 * elementBytes(given)),
      isSigned ? IntegerType::Signless : IntegerType::Unsigned));
}

Expr flatOffset(Lowering &to, Value tile, const Expr &offset) {
  TileSpec own = tileType(tile).getSpec(), object = to.tile(tile).spec;
  bool rowMajor = own.blockLayout == BlockLayout::RowMajor;
  int64_t line = rowMajor ? own.cols : own.rows;
  int64_t pitch = rowMajor ? object.cols : object.rows;
  if (line == pitch || line == own.rows * own.cols)
    return offset;
  return offset / line * integer(pitch) + offset % line;
}

Expr Elements::at(const Expr &row, const Expr &col) const {
  return spec.blockLayout == BlockLayout::RowMajor
             ? row * integer(spec.cols) + col
             : col * integer(spec.rows) + row;
}

void forEachElement(Lowering &to, const Term &rows, const Term &cols,
                    function_ref<void(const Expr &, const Expr &)> body) {
  to.repeat(rows, "row", [&](const Expr &row) {
    to.repeat(cols, "col", [&](const Expr &col) { body(row, col); });
  });
}

} // namespace tilewright::ascend
