//===- Matmul.cpp - Matmuls of tiles --------------------------------------===//

#include "Dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "Matmul.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tilewright::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

/// Adds to `Rows` by `Vectors` vectors of sums, which stay in registers.
template <typename D, size_t Rows, size_t Vectors>
void multiplyPatch(View sums, View lhs, View rhs, int64_t sizeK) {
  using R = hn::TFromD<D>;
  D d;
  auto vector = [lanes = hn::Lanes(d)](View view, int64_t row, size_t index) {
    return reinterpret_cast<R *>(view.at(row, 0)) + index * lanes;
  };
  hn::Vec<D> patch[Rows][Vectors], right[Vectors];
  for (size_t i = 0; i < Rows; ++i)
    for (size_t j = 0; j < Vectors; ++j)
      patch[i][j] = hn::LoadU(d, vector(sums, i, j));
  for (int64_t k = 0; k < sizeK; ++k) {
    HWY_UNROLL(8)
    for (size_t j = 0; j < Vectors; ++j)
      right[j] = hn::LoadU(d, vector(rhs, k, j));
    HWY_UNROLL(8)
    for (size_t i = 0; i < Rows; ++i) {
      auto left = hn::Set(d, readUnaligned<R>(lhs.at(i, k)));
      HWY_UNROLL(8)
      for (size_t j = 0; j < Vectors; ++j)
        patch[i][j] = hn::MulAdd(left, right[j], patch[i][j]);
    }
  }
  for (size_t i = 0; i < Rows; ++i)
    for (size_t j = 0; j < Vectors; ++j)
      hn::StoreU(patch[i][j], d, vector(sums, i, j));
}

/// Covers `Rows` rows with ever narrower patches.
template <typename R, size_t Rows, size_t Vectors>
void multiplyRows(View sums, View lhs, View rhs, int64_t cols, int64_t sizeK) {
  int64_t col = 0;
  auto cover = [&](int64_t width, auto patch) {
    for (; col + width <= cols; col += width)
      patch(sums.from(0, col), lhs, rhs.from(0, col), sizeK);
  };
  using Full = hn::CappedTag<R, kGroup>;
  cover(Vectors * hn::Lanes(Full()), multiplyPatch<Full, Rows, Vectors>);
  cover(hn::Lanes(Full()), multiplyPatch<Full, Rows, 1>);
  cover(1, multiplyPatch<hn::CappedTag<R, 1>, Rows, 1>);
}

template <typename R>
void multiplyReals(View sums, View lhs, View rhs, Shape shape, int64_t sizeK) {
  // Six rows of sums and one of the right operand fill the 32 or 16 registers.
  constexpr size_t vectors = HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM ? 4 : 2;
  int64_t row = 0;
  auto cover = [&](int64_t height, auto rows) {
    for (; row + height <= shape.rows; row += height)
      rows(sums.from(row, 0), lhs.from(row, 0), rhs, shape.cols, sizeK);
  };
  cover(6, multiplyRows<R, 6, vectors>);
  cover(2, multiplyRows<R, 2, 4>);
  cover(1, multiplyRows<R, 1, 4>);
}

/// `U` is unsigned, so that sums wrap.
template <typename U>
void multiplyIntegers(View sums, View lhs, View rhs, Shape shape,
                      int64_t sizeK) {
  for (int64_t i = 0; i < shape.rows; ++i)
    for (int64_t k = 0; k < sizeK; ++k) {
      std::byte *to = sums.at(i, 0), *from = rhs.at(k, 0);
      U left = readUnaligned<U>(lhs.at(i, k));
#pragma omp simd
      for (int64_t j = 0; j < shape.cols; ++j)
        writeUnaligned<U>(to + j * sizeof(U),
                          readUnaligned<U>(to + j * sizeof(U)) +
                              left * readUnaligned<U>(from + j * sizeof(U)));
    }
}

Matmul find(Kind kind) {
  if (isReal(kind))
    return kind == Kind::F32 ? multiplyReals<float> : multiplyReals<double>;
  return kind == Kind::I32 ? multiplyIntegers<uint32_t>
                           : multiplyIntegers<uint64_t>;
}

} // namespace
} // namespace tilewright::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tilewright::cpu {

Matmul findMatmul(Kind kind, InstructionSet set) {
  return TILEWRIGHT_VERSION(find, set)(kind);
}

} // namespace tilewright::cpu
#endif
