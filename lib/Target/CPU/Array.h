//===- Array.h - The elements of one value --------------------------------===//

#ifndef TILEWRIGHT_TARGET_CPU_ARRAY_H
#define TILEWRIGHT_TARGET_CPU_ARRAY_H

#include "tilewright/Support/LLVM.h"

#include "mlir/IR/Types.h"

#include <array>
#include <cstring>

namespace tilewright::cpu {

/// The bytes of an element of any type.
using Word = std::array<std::byte, sizeof(int64_t)>;
inline constexpr Word kZero = {}, kPoison = std::bit_cast<Word>(int64_t(-1));

/// Elements in the type that they are computed in: `int64_t`, with the sign
/// extended, `double` or `float`.
template <typename T>
using Lanes = SmallVector<T, 1>;

/// The bits of a scalar type. A pointer is the position of its argument.
unsigned bitsOf(Type type);

/// A tile in row-major order. A scalar is one of 1x1.
class Array {
public:
  /// It starts as poison.
  explicit Array(Type type);

  Type element() const { return type; }
  int64_t rows() const { return numRows; }
  int64_t cols() const { return numCols; }
  int64_t size() const { return numRows * numCols; }
  int64_t width() const { return elementBytes; }

  std::byte *at(int64_t row, int64_t col) {
    return bytes.data() + (row * numCols + col) * elementBytes;
  }
  const std::byte *at(int64_t row, int64_t col) const {
    return bytes.data() + (row * numCols + col) * elementBytes;
  }
  bool holds(int64_t row, int64_t col) const {
    return row >= 0 && row < numRows && col >= 0 && col < numCols;
  }

  template <typename T>
  Lanes<T> unpack() const;
  /// Integers wrap, and reals are rounded to the nearest, by way of f32.
  template <typename T>
  void pack(ArrayRef<T> lanes);
  int64_t integer() const;

  /// Copies each element from the address `source(row, col)`.
  template <typename Source>
  void fill(Source source) {
    switch (elementBytes) {
    case 1:
      return fillWords<1>(source);
    case 2:
      return fillWords<2>(source);
    case 4:
      return fillWords<4>(source);
    default:
      return fillWords<sizeof(Word)>(source);
    }
  }

private:
  template <size_t Width, typename Source>
  void fillWords(Source source) {
    std::byte *next = bytes.data();
    for (int64_t i = 0; i < numRows; ++i)
      for (int64_t j = 0; j < numCols; ++j, next += Width)
        std::memcpy(next, source(i, j), Width);
  }

  Type type;
  int64_t numRows = 1, numCols = 1, elementBytes;
  SmallVector<std::byte, sizeof(Word)> bytes;
};

} // namespace tilewright::cpu

#endif // TILEWRIGHT_TARGET_CPU_ARRAY_H
