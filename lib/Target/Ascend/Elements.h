//===- Elements.h - A tile's elements, one at a time ----------------------===//
//
// Where the library has no routine that is right, an op becomes a loop on the
// scalar pipe. None of this is for tiles with boxes.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_TARGET_ASCEND_ELEMENTS_H
#define TILEWRIGHT_TARGET_ASCEND_ELEMENTS_H

#include "Lowering.h"

namespace tilewright::ascend {

/// The same bytes as integers of the same size, with or without a sign.
TileView asIntegers(const TileView &tile, bool isSigned);

/// An offset over the handle's own shape, as one over its object's.
Expr flatOffset(Lowering &to, Value tile, const Expr &offset);

/// Reads and writes the elements of one `Tile` object.
class Elements {
public:
  Elements(Lowering &to, const TileView &tile)
      : to(to), spec(tile.spec), object(to.object(tile)) {}

  Expr get(const Expr &flat) const { return member(object, "GetValue", flat); }
  void set(const Expr &flat, const Expr &value) const {
    to.call({object.text + ".SetValue", {flat, value}});
  }
  /// The flat offset of an element.
  Expr at(const Expr &row, const Expr &col) const;

private:
  Lowering &to;
  pto::TileSpec spec;
  Expr object;
};

/// Writes `body` once, in a loop over rows and a loop over columns.
void forEachElement(Lowering &to, const Term &rows, const Term &cols,
                    function_ref<void(const Expr &, const Expr &)> body);

} // namespace tilewright::ascend

#endif // TILEWRIGHT_TARGET_ASCEND_ELEMENTS_H
