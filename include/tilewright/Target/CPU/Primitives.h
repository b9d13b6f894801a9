//===- Primitives.h - Precompiled loops over tiles ------------------------===//
//
// They are compiled for several instruction sets, and know nothing of MLIR. An
// element's result never depends on its place in the tile or on its neighbours.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_TARGET_CPU_PRIMITIVES_H
#define TILEWRIGHT_TARGET_CPU_PRIMITIVES_H

#include "tilewright/System/Unaligned.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

namespace tilewright::cpu {

/// How an element is stored. An `I1` is a byte that holds 0 or 1.
enum class Kind : uint8_t {
  I1,
  I8,
  I16,
  I32,
  I64,
  F16,
  BF16,
  F32,
  F64,
  E4M3,
  E5M2
};

inline bool isReal(Kind kind) { return kind >= Kind::F16; }
inline int64_t widthOf(Kind kind) {
  static constexpr std::array widths = {1, 1, 2, 4, 8, 2, 2, 4, 8, 1, 1};
  return widths[static_cast<size_t>(kind)];
}

/// Calls `action` with an unsigned integer of `width` bytes.
template <typename Action>
auto withWord(int64_t width, Action action) {
  // NOLINTBEGIN(bugprone-branch-clone): the types differ.
  switch (width) {
  case 1:
    return action(uint8_t());
  case 2:
    return action(uint16_t());
  case 4:
    return action(uint32_t());
  default:
    return action(uint64_t());
  }
  // NOLINTEND(bugprone-branch-clone)
}

struct Shape {
  int64_t rows = 1, cols = 1;

  int64_t size() const { return rows * cols; }
  bool holds(int64_t row, int64_t col) const {
    return row >= 0 && row < rows && col >= 0 && col < cols;
  }
  Shape within(Shape other) const {
    return {std::min(rows, other.rows), std::min(cols, other.cols)};
  }
  bool operator==(const Shape &) const = default;
};

/// Calls `visit(row, col)` in row-major order.
template <typename Visit>
void forEachElement(Shape shape, Visit visit) {
  for (int64_t i = 0; i < shape.rows; ++i)
    for (int64_t j = 0; j < shape.cols; ++j)
      visit(i, j);
}

/// Where a tile's elements lie. Strides count bytes, and 0 repeats an element.
struct View {
  std::byte *data = nullptr;
  int64_t down = 0, across = 0;

  static View dense(std::byte *data, Shape shape, int64_t width) {
    return {data, shape.rows > 1 ? shape.cols * width : 0,
            shape.cols > 1 ? width : 0};
  }
  std::byte *at(int64_t row, int64_t col) const {
    return data + row * down + col * across;
  }
  View from(int64_t row, int64_t col) const {
    return {at(row, col), down, across};
  }
  View transposed() const { return {data, across, down}; }
  bool operator==(const View &) const = default;
};

/// The views must be the same, or share no bytes.
void copy(View to, View from, Shape shape, int64_t width);

/// Copies all of `shape` but its top-left `corner`.
void copyAround(View to, View from, Shape shape, Shape corner, int64_t width);

/// Sets each element to the low bytes of `bits`.
inline void fill(View to, uint64_t bits, Shape shape, int64_t width) {
  copy(to, {reinterpret_cast<std::byte *>(&bits)}, shape, width);
}

/// Copies each element from the address `source(row, col)`.
template <typename Source>
void gather(View to, Shape shape, int64_t width, Source source) {
  withWord(width, [&]<typename Word>(Word) {
    forEachElement(shape, [&](int64_t i, int64_t j) {
      writeUnaligned(to.at(i, j), readUnaligned<Word>(source(i, j)));
    });
  });
}

//===----------------------------------------------------------------------===//
// Elementwise functions
//===----------------------------------------------------------------------===//

/// Integers are signed, unless the name ends in U. Unused lanes may hold
/// anything, so no operand is an error. Comparisons give an `I1`.
// clang-format off
enum class Function : uint8_t {
  // Of any kind. The condition comes first.
  Select,
  // Of integers and reals. `Max` and `Min` pass a NaN on, and of the
  // comparisons only `NotEqual` holds for one.
  Add, Sub, Mul, Div, Rem, Pow, Abs, Max, Min, Equal, NotEqual, Less, AtMost,
  // Of integers.
  And, Or, Xor, Shl, Shr, ShrU, DivU, RemU, FloorDiv, CeilDiv, CeilDivU,
  MulHigh, MulHighU, MaxU, MinU, LessU, AtMostU,
  // Of reals, and exact or correctly rounded.
  Neg, CopySign, MaxNumber, MinNumber, Fma, Sqrt, Floor, Ceil, Round, RoundEven,
  Trunc, Unordered, LessOrGreater,
  // Of reals, and right to a few units in the last place.
  Rsqrt, Cbrt, Exp, Exp2, Expm1, Log, Log2, Log10, Log1p, Sin, Cos, Tan, Asin,
  Acos, Atan, Atan2, Sinh, Cosh, Tanh, Asinh, Acosh, Atanh, Erf, Erfc
};
// clang-format on

/// Loops take elements in whole groups, so that they need no tails.
inline constexpr int64_t kGroup = 16;
/// The groups that `Primitive::sumRuns` adds up into one.
inline constexpr int64_t kRun = 8;
inline constexpr size_t kMaxArity = 3;

using Views = std::array<View, kMaxArity>;

/// An operand of a loop. It moves on by `step` bytes after each group, and each
/// row starts `down` bytes after the one before.
struct Stream {
  const std::byte *data;
  int64_t step, down = 0;
};

/// An elementwise function of given kinds.
struct Primitive {
  /// Computes one element. Each is in the low bytes of its word.
  uint64_t (*single)(uint64_t, uint64_t, uint64_t) = nullptr;
  /// `out` may be where an operand of the same width is. Its rows are `down`
  /// bytes apart, and `shape` counts groups across.
  using Loop = void (*)(std::byte *out, int64_t down, const Stream *in,
                        Shape shape);
  Loop loop = nullptr;
  Kind result = Kind::I1;
  uint8_t arity = 0;
  std::array<uint8_t, kMaxArity> widths = {};
  /// The loop of `sumRuns`. Only products of reals have one.
  Loop summingLoop = nullptr;

  /// Applies it to views with any strides. Rows of whole groups are taken in
  /// order, so all of them may have one row of `out`, which is an operand too.
  void apply(const View &out, const Views &in, Shape shape) const;
  /// Starts a sum along the rows, without storing its terms: each group of
  /// `out` gets the sum of `kRun` groups of results. `shape` is that of `out`,
  /// in whole groups. The elements of a row must be adjacent or repeated.
  void sumRuns(const View &out, const Views &in, Shape shape) const;
};

/// Adds `lhs * rhs` to `sums`, in order along K. The elements of each row of
/// `sums` and `rhs` must be adjacent.
using Matmul = void (*)(View sums, View lhs, View rhs, Shape shape,
                        int64_t sizeK);

//===----------------------------------------------------------------------===//
// Instruction sets
//===----------------------------------------------------------------------===//

/// Each includes those before it. On Arm the baseline is NEON.
enum class InstructionSet : uint8_t { Baseline, SSE4, AVX2, AVX512 };

/// The best that this processor has.
InstructionSet hostInstructionSet();

/// `function` must be one of `kind`. `I1`, `F16` and `BF16` have only
/// `Select`, `And`, `Or` and `Xor`.
Primitive findPrimitive(Function function, Kind kind,
                        InstructionSet set = hostInstructionSet());

/// Whether it is one of the four operators, on `F32` or `F64`. Moving their
/// elements takes longer than computing them.
inline bool isChainable(Function function, Kind kind) {
  return function >= Function::Add && function <= Function::Div &&
         kind >= Kind::F32;
}
/// `outer(inner(a, b), c)`, or unless `isLeft`, `outer(c, inner(a, b))`. Each
/// is rounded by itself.
Primitive findChain(Function inner, Function outer, bool isLeft, Kind kind,
                    InstructionSet set = hostInstructionSet());

/// One step of a conversion, whose `result` may be only on the way to `to`.
/// `isUnsigned` describes the source, or the result if the source is real.
/// Reals round to the nearest even, or toward zero if they become integers.
/// Those saturate at 32 or 64 bits, and wrap from there to fewer.
Primitive findConversion(Kind from, Kind to, bool isUnsigned,
                         InstructionSet set = hostInstructionSet());

/// For `I32`, `I64`, `F32` or `F64`.
Matmul findMatmul(Kind kind, InstructionSet set = hostInstructionSet());

} // namespace tilewright::cpu

#endif // TILEWRIGHT_TARGET_CPU_PRIMITIVES_H
