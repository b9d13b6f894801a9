//===- TileView.h - A tile as one call is to see it -----------------------===//
//
// The library chooses its path by the C++ types of its operands, and reads
// their valid shapes. Where a handle's own would mislead it, the call gets a
// second `Tile` object at the same address. That costs no instruction.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_TARGET_ASCEND_TILEVIEW_H
#define TILEWRIGHT_TARGET_ASCEND_TILEVIEW_H

#include "Expr.h"
#include "tilewright/Dialect/PTO/Terms.h"

namespace tilewright::ascend {

using pto::Term;

/// `Lowering::view` gives a handle's own, and `Lowering::object` declares one.
struct TileView {
  Value handle;
  /// Its C++ type, whose extents give its strides.
  pto::TileSpec spec;
  /// Its valid shape. An extent that the type states is that constant.
  Term rows, cols;
  /// In bytes, from the start of the handle.
  Expr offset = integer(0);

  /// An extent stays in the type if it was there, and is still a constant.
  TileView withValid(const Term &newRows, const Term &newCols) const;
  /// With no valid extent in its type, which steers routines away from the
  /// paths that take a tile to be dense.
  TileView dynamic() const;
  /// With each valid extent that is a positive constant in its type.
  TileView withConstants() const;
  /// With `model`'s valid shape, spelt as `model` spells it. If their strides
  /// and elements agree, it has all of `model`'s type.
  TileView like(const TileView &model) const;
  /// The same bytes, with rows and columns exchanged.
  TileView transposed() const;
  /// The same bytes as other elements. If their size differs, so does the
  /// length of a line.
  TileView as(Type element) const;
  /// One row of an unboxed, row-major tile.
  TileView row(const Expr &index) const;

  bool isRowMajor() const {
    return spec.boxLayout == pto::BoxLayout::None && runsAlongRows(spec);
  }
  Term isEmpty() const { return rows == 0 || cols == 0; }
};

} // namespace tilewright::ascend

#endif // TILEWRIGHT_TARGET_ASCEND_TILEVIEW_H
