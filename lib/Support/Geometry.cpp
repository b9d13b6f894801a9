//===- Geometry.cpp - Where a tile's elements lie -------------------------===//

#include "tilewright/Support/Geometry.h"

#include <algorithm>

namespace tilewright {

Axis Axis::normalized() const {
  if (extent == 1)
    return {};
  if (box > 1 && (extent <= box || outerStride == box * innerStride))
    return {extent, 1, innerStride, 0};
  return box == 1 ? Axis{extent, 1, outerStride, 0} : *this;
}

Geometry Geometry::rowMajor(int64_t rows, int64_t cols, int64_t elementBytes,
                            int64_t pitch) {
  return {{rows, 1, pitch * elementBytes, 0},
          {cols, 1, elementBytes, 0},
          elementBytes};
}

Geometry Geometry::window(int64_t numRows, int64_t numCols) const {
  Geometry result = *this;
  result.rows.extent = numRows;
  result.cols.extent = numCols;
  return result;
}

bool Geometry::sameAs(const Geometry &other) const {
  return elementBytes == other.elementBytes &&
         rows.normalized() == other.rows.normalized() &&
         cols.normalized() == other.cols.normalized();
}

bool Geometry::isDenseRowMajor() const {
  return sameAs(rowMajor(rows.extent, cols.extent, elementBytes, cols.extent));
}

int64_t Geometry::runLength() const {
  Axis axis = cols.normalized();
  if (axis.box == 1)
    return axis.outerStride == elementBytes ? axis.extent : 1;
  return axis.innerStride == elementBytes ? axis.box : 1;
}

ByteSet Geometry::bytesOf(Rect rect) const {
  int64_t rowEnd = std::min(rows.extent, rect.row + rect.rows);
  int64_t colEnd = std::min(cols.extent, rect.col + rect.cols);
  rect.row = std::max<int64_t>(rect.row, 0);
  rect.col = std::max<int64_t>(rect.col, 0);
  if (rect.row >= rowEnd || rect.col >= colEnd)
    return {};
  int64_t first = offset(rect.row, rect.col);
  int64_t last = offset(rowEnd - 1, colEnd - 1) + elementBytes;
  if (last - first == (rowEnd - rect.row) * (colEnd - rect.col) * elementBytes)
    return {first, last};

  int64_t run = runLength();
  if (run < transposed().runLength())
    return transposed().bytesOf(
        {rect.col, rect.row, colEnd - rect.col, rowEnd - rect.row});
  llvm::SmallVector<Interval> runs;
  for (int64_t col = rect.col; col < colEnd;) {
    int64_t next = std::min(colEnd, (col / run + 1) * run);
    for (int64_t row = rect.row; row < rowEnd; ++row) {
      int64_t begin = offset(row, col);
      runs.push_back({begin, begin + (next - col) * elementBytes});
    }
    col = next;
  }
  return ByteSet::fromIntervals(std::move(runs));
}

} // namespace tilewright
