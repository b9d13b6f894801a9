//===- Matrix.h - Rectangles of elements in the host's memory -------------===//

#ifndef TILEWRIGHT_EXECUTOR_MATRIX_H
#define TILEWRIGHT_EXECUTOR_MATRIX_H

#include "tilewright/Executor/Elements.h"
#include "tilewright/Support/Geometry.h"

#include <vector>

namespace tilewright::exec {

/// NaN in every floating-point type.
inline constexpr std::byte kPoison{0xff};

/// A rectangle of elements somewhere in the host's memory.
struct Matrix {
  std::byte *base;
  Geometry geometry;
  Element element;

  std::byte *at(int64_t row, int64_t col) const {
    return base + geometry.offset(row, col);
  }
  Number get(int64_t row, int64_t col) const {
    return element.load(at(row, col));
  }
  void set(int64_t row, int64_t col, Number number) const {
    element.store(at(row, col), number);
  }
  Matrix transposed() const { return {base, geometry.transposed(), element}; }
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

/// A copy of part of a matrix, with nothing below zero.
Dense clampedAtZero(const Matrix &from, Rect rect);

} // namespace tilewright::exec

#endif // TILEWRIGHT_EXECUTOR_MATRIX_H
