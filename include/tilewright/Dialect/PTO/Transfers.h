//===- Transfers.h - Moves between global memory and a tile ---------------===//

#ifndef TILEWRIGHT_DIALECT_PTO_TRANSFERS_H
#define TILEWRIGHT_DIALECT_PTO_TRANSFERS_H

#include "tilewright/Dialect/PTO/Terms.h"

namespace tilewright::pto {

/// A view, as the library's routine for one load or store has to be told it.
struct Transfer {
  /// Of a `tload` or a `tstore`.
  static Transfer of(Operation *op);

  Operation *op;
  Value view, tile;
  ViewLayout layout;
  /// With no dimension that the routine could misread. A plain transfer has
  /// two: its rows and its columns.
  SmallVector<Term, 5> shape, strides;
  /// In elements, from where the view starts by its own strides.
  Term offset = 0;
  /// The part of the tile that moves.
  Term rows, cols;

  bool isPlain() const { return layout <= ViewLayout::DN && shape.size() == 2; }
  /// A line is a run of adjacent elements: a row, or with DN a column. These
  /// are for plain transfers.
  const Term &lines() const { return shape[layout == ViewLayout::DN]; }
  const Term &lineLength() const { return shape[layout != ViewLayout::DN]; }
  const Term &lineStride() const { return strides[layout == ViewLayout::DN]; }
  /// Whether the stride between lines is beyond a field of the routine's, so
  /// that it must be called for each line.
  Term goesByLines() const;
};

LogicalResult verifyForTarget(const Transfer &transfer);
void addGuards(const Transfer &transfer, SmallVectorImpl<Guard> &guards);
/// One line with gaps between its elements moves as many lines of one element,
/// by way of a tile of the other layout.
void legalize(RewriterBase &rewriter, const Transfer &transfer);

} // namespace tilewright::pto

#endif // TILEWRIGHT_DIALECT_PTO_TRANSFERS_H
