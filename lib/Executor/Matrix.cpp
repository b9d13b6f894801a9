//===- Matrix.cpp - Rectangles of elements in the host's memory -----------===//

#include "Matrix.h"

#include <cstring>

namespace tilewright::exec {

Matrix Matrix::singly() const {
  if (!element.isPair() || isPacked())
    return *this;
  bool alongRows = geometry.cols.offset(1) == 1;
  return {base, geometry, element, {alongRows ? 1 : 2, alongRows ? 2 : 1}};
}

Number Matrix::getHalf(int64_t row, int64_t col) const {
  int shift = (packing.first == 2 ? row : col) % 2 ? 4 : 0;
  std::byte pair = *at(row / packing.first, col / packing.second);
  return {std::to_integer<int64_t>(pair >> shift) & 0xf};
}

void Matrix::setHalf(int64_t row, int64_t col, Number number) const {
  int shift = (packing.first == 2 ? row : col) % 2 ? 4 : 0;
  std::byte &pair = *at(row / packing.first, col / packing.second);
  std::byte mask = std::byte{0xf} << shift;
  pair =
      (pair & ~mask) | (static_cast<std::byte>(number.integer) << shift & mask);
}

void copy(const Matrix &from, Rect rect, const Matrix &to, int64_t row,
          int64_t col) {
  // Nothing checks where an empty rectangle lies.
  if (rect.rows <= 0 || rect.cols <= 0)
    return;
  int64_t bytes = to.element.bytes();
  if (from.element.bytes() != bytes || from.isPacked() || to.isPacked()) {
    for (int64_t i = 0; i < rect.rows; ++i)
      for (int64_t j = 0; j < rect.cols; ++j)
        to.set(row + i, col + j,
               to.element.convertFrom(from.element,
                                      from.get(rect.row + i, rect.col + j)));
    return;
  }
  auto shortestRun = [](const Matrix &a, const Matrix &b) {
    return std::min(a.geometry.runLength(), b.geometry.runLength());
  };
  if (shortestRun(from, to) < shortestRun(from.transposed(), to.transposed()))
    return copy(from.transposed(), {rect.col, rect.row, rect.cols, rect.rows},
                to.transposed(), col, row);

  struct Run {
    int64_t from, to, bytes;
  };
  SmallVector<Run, 0> runs;
  for (int64_t j = 0; j < rect.cols; ++j) {
    Run run = {from.geometry.cols.offset(rect.col + j),
               to.geometry.cols.offset(col + j), bytes};
    if (j > 0 && run.from == runs.back().from + runs.back().bytes &&
        run.to == runs.back().to + runs.back().bytes)
      runs.back().bytes += bytes;
    else
      runs.push_back(run);
  }
  for (int64_t i = 0; i < rect.rows; ++i) {
    const std::byte *source =
        from.base + from.geometry.rows.offset(rect.row + i);
    std::byte *target = to.base + to.geometry.rows.offset(row + i);
    // A transposing move of 16-bit weights is worth an inline copy.
    for (const Run &run : runs)
      if (run.bytes == 2)
        std::memmove(target + run.to, source + run.from, 2);
      else
        std::memmove(target + run.to, source + run.from, run.bytes);
  }
}

Dense::Dense(int64_t rows, int64_t cols, Element element)
    : geometry(Geometry::rowMajor(rows, cols, element.bytes(), cols)),
      element(element), bytes(rows * cols * element.bytes(), kPoison) {}

} // namespace tilewright::exec
