//===- Geometry.h - Where a tile's elements lie ---------------------------===//

#ifndef TILEWRIGHT_SUPPORT_GEOMETRY_H
#define TILEWRIGHT_SUPPORT_GEOMETRY_H

#include "tilewright/Support/ByteSet.h"

namespace tilewright {

/// How one index of a tile contributes to an element's byte offset. The axis is
/// cut into boxes; an unboxed axis has boxes of one element.
struct Axis {
  int64_t extent = 1;
  int64_t box = 1;
  /// Bytes from one box to the next, and between elements inside a box.
  int64_t outerStride = 0;
  int64_t innerStride = 0;

  int64_t offset(int64_t index) const {
    return index / box * outerStride + index % box * innerStride;
  }
  /// The same mapping, in the one form that equal mappings share.
  Axis normalized() const;
  auto operator<=>(const Axis &) const = default;
};

/// A rectangle of elements.
struct Rect {
  int64_t row = 0, col = 0, rows = 0, cols = 0;
};

/// Maps (row, column) to a byte offset.
struct Geometry {
  Axis rows, cols;
  int64_t elementBytes = 1;

  /// Rows one after another, `pitch` elements apart.
  static Geometry rowMajor(int64_t rows, int64_t cols, int64_t elementBytes,
                           int64_t pitch);

  int64_t offset(int64_t row, int64_t col) const {
    return rows.offset(row) + cols.offset(col);
  }
  /// Bytes from the first element to the end of the last.
  int64_t footprint() const {
    return offset(rows.extent - 1, cols.extent - 1) + elementBytes;
  }
  Rect whole() const { return {0, 0, rows.extent, cols.extent}; }
  Geometry transposed() const { return {cols, rows, elementBytes}; }
  /// A window of this shape that keeps these strides.
  Geometry window(int64_t numRows, int64_t numCols) const;
  /// Whether both put every element at the same offset.
  bool sameAs(const Geometry &other) const;
  /// Whether the elements fill the footprint in row-major order.
  bool isDenseRowMajor() const;
  /// How many elements of a row lie side by side in memory, from an aligned
  /// column on.
  int64_t runLength() const;
  /// The bytes of a rectangle, clipped to the tile.
  ByteSet bytesOf(Rect rect) const;
};

} // namespace tilewright

#endif // TILEWRIGHT_SUPPORT_GEOMETRY_H
