//===- Matrix.h - Rectangles of elements in the host's memory -------------===//

#ifndef TILEWRIGHT_EXECUTOR_MATRIX_H
#define TILEWRIGHT_EXECUTOR_MATRIX_H

#include "tilewright/Dialect/PTO/PTODialect.h"
#include "tilewright/Executor/Elements.h"
#include "tilewright/Support/Geometry.h"

#include <vector>

namespace tilewright::exec {

/// NaN in every floating-point type.
inline constexpr std::byte kPoison{0xff};

using hw::kBlockBytes;

/// What a pointer, a view or a tile holds.
inline Element elementOf(Value memory) {
  return Element(pto::elementTypeOf(memory.getType()));
}
inline int64_t elementsPerBlock(Element element) {
  return kBlockBytes / element.bytes();
}

/// A rectangle of elements somewhere in the host's memory.
struct Matrix {
  std::byte *base;
  Geometry geometry;
  Element element;
  /// How many of its rows, and of its columns, share one stored element. If two
  /// do, its elements are single 4-bit values, though `geometry` counts pairs.
  std::pair<int64_t, int64_t> packing = {1, 1};

  bool isPacked() const { return packing.first * packing.second > 1; }
  Rect whole() const {
    return {0, 0, geometry.rows.extent * packing.first,
            geometry.cols.extent * packing.second};
  }
  /// This and `geometry` count stored elements.
  std::byte *at(int64_t row, int64_t col) const {
    return base + geometry.offset(row, col);
  }
  Number get(int64_t row, int64_t col) const {
    return isPacked() ? getHalf(row, col) : element.load(at(row, col));
  }
  void set(int64_t row, int64_t col, Number number) const {
    isPacked() ? setHalf(row, col, number)
               : element.store(at(row, col), number);
  }
  Matrix transposed() const {
    return {
        base, geometry.transposed(), element, {packing.second, packing.first}};
  }
  /// The same bytes, with each value of a pair as an element of its own.
  Matrix singly() const;

private:
  Number getHalf(int64_t row, int64_t col) const;
  void setHalf(int64_t row, int64_t col, Number number) const;
};

/// Copies `from` at `rect` to `to` at (`row`, `col`), converting the elements
/// if their widths differ.
void copy(const Matrix &from, Rect rect, const Matrix &to, int64_t row = 0,
          int64_t col = 0);

/// A row-major matrix that owns its elements, which start as poison.
struct Dense {
  Dense(int64_t rows, int64_t cols, Element element);
  Matrix matrix() { return {bytes.data(), geometry, element}; }

  Geometry geometry;
  Element element;
  std::vector<std::byte> bytes;
};

} // namespace tilewright::exec

#endif // TILEWRIGHT_EXECUTOR_MATRIX_H
