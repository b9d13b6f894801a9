//===- Microscaling.cpp - The MX formats ----------------------------------===//
//
// In an MX format, each 32 values of 8 or 4 bits share a scale, which is a
// power of two in f8E8M0. These ops make such values and scales.
//
//===----------------------------------------------------------------------===//

#include "Core.h"
#include "tilewright/Dialect/PTO/MatmulOps.h"
#include "tilewright/Dialect/PTO/MoveOps.h"
#include "tilewright/Dialect/PTO/QuantOps.h"

#include <bit>
#include <cmath>

namespace tilewright::exec {
namespace {

using namespace pto;

constexpr int kBias = 127, kNaNExponent = 255;
/// A box of scales has this many rows and columns.
constexpr int64_t kBoxRows = 16, kBoxCols = 2;

/// The biased exponent that a group shares, given its largest magnitude.
/// `limit` is the largest value of the narrow format.
int sharedExponent(float largest, float limit, ScaleRule rule) {
  constexpr uint32_t kFractionBits = 23, kOne = 1 << kFractionBits;
  if (std::isnan(largest))
    return kNaNExponent;
  // OCP lines up the exponents, and so may clip the largest values.
  if (rule == ScaleRule::OCP)
    return std::max(0,
                    static_cast<int>(std::bit_cast<uint32_t>(largest) / kOne) -
                        std::ilogb(limit));
  // NV rounds the quotient up to a power of two, and so clips nothing.
  auto bits = std::bit_cast<uint32_t>(largest * (1 / limit));
  return bits <= kOne / 2
             ? 0
             : std::min<int>(llvm::divideCeil(bits, kOne), kNaNExponent - 1);
}

} // namespace

/// Writes the boxes one after another, with zeros in the rows that are missing.
Progress Core::boxExponents(const Matrix &exponents, Rect rect, Value result) {
  int64_t rows = llvm::divideCeilSigned(rect.rows, kBoxRows) * kBoxRows;
  if (rect.cols % kBoxCols)
    return fail("needs an even number of groups, but has " + Twine(rect.cols));
  Dense padded(rows, rect.cols, exponents.element);
  llvm::fill(padded.bytes, std::byte());
  copy(exponents, rect, padded.matrix());
  std::byte *bytes = leadingBytes(ref(result), rows * rect.cols);
  if (!bytes)
    return Progress::Failed;
  Geometry boxes = {{rows, kBoxRows, kBoxRows * rect.cols, kBoxCols},
                    {rect.cols, kBoxCols, kBoxRows * kBoxCols, 1}};
  copy(padded.matrix(), boxes.whole(), {bytes, boxes, exponents.element});
  return Progress::Done;
}

Progress Core::quantiseGroups(Operation *op) {
  auto quant = cast<TQuantMxOp>(op);
  Builder types(op);
  bool packs = quant.getQuantType() == QuantKind::MxFp4;
  bool down = quant.getGrpAxis() == GroupAxis::Axis0;
  ScaleRule rule = quant.getQuantScaleAlg().value_or(ScaleRule::OCP);
  Rect all = valid(quant.getSrc());
  if ((down ? all.rows : all.cols) % kScaleGroup)
    return fail("has a valid shape that is not whole groups of 32");
  Rect groups = {0, 0, all.rows / (down ? kScaleGroup : 1),
                 all.cols / (down ? 1 : kScaleGroup)};
  Matrix src = matrix(quant.getSrc());
  Dense values(all.rows, all.cols, src.element);
  copy(src, all, values.matrix());

  // For f16, the routine keeps the factors in bf16, and under OCP the maxima.
  Element f32(types.getF32Type()), byte(types.getIntegerType(8, false));
  Element wide = src.element.bytes() == 2 ? Element(types.getBF16Type()) : f32;
  Element narrow = packs ? elementOf(quant.getDst())
                         : Element(types.getType<Float8E4M3FNType>());
  float limit = static_cast<float>(
      f32.convertFrom(narrow, narrow.saturated(INFINITY)).real);
  Dense exponents(groups.rows, groups.cols, byte),
      maxima(groups.rows, groups.cols,
             rule == ScaleRule::OCP ? wide : src.element),
      factors(groups.rows, groups.cols, wide);
  forEach(groups, [&](int64_t i, int64_t j) {
    Number largest;
    for (int64_t k = 0; k < kScaleGroup; ++k) {
      Number value = down ? values.matrix().get(i * kScaleGroup + k, j)
                          : values.matrix().get(i, j * kScaleGroup + k);
      largest =
          f32.apply(ScalarFunction::Max, largest, {0, std::fabs(value.real)});
    }
    int exponent =
        sharedExponent(static_cast<float>(largest.real), limit, rule);
    exponents.matrix().set(i, j, {exponent});
    maxima.matrix().set(
        i, j, maxima.element.convertFrom(f32, largest, Rounding::TowardZero));
    factors.matrix().set(i, j,
                         {0, exponent == kNaNExponent
                                 ? NAN
                                 : std::ldexp(1.0, kBias - exponent)});
  });

  if (!fit({{quant.getDst(), {0, 0, all.rows, all.cols / (packs ? 2 : 1)}}}))
    return Progress::Failed;
  Matrix dst = matrix(quant.getDst());
  dst.packing = {1, packs ? 2 : 1};
  forEach(all, [&](int64_t i, int64_t j) {
    Number factor = down ? factors.matrix().get(i / kScaleGroup, j)
                         : factors.matrix().get(i, j / kScaleGroup);
    dst.set(i, j,
            narrow.saturated(values.matrix().get(i, j).real * factor.real));
  });
  if (src.element.bytes() == 2)
    forEach({0, 0, all.rows, src.geometry.cols.extent - all.cols},
            [&](int64_t i, int64_t j) { src.set(i, all.cols + j, {}); });

  // Results for groups along rows are packed tightly, except for exponents
  // that have several rows. Interleaving pairs the exponents of adjacent rows.
  auto write = [&](Dense &results, Value tile, bool isTight, bool interleaves) {
    int64_t size = results.element.bytes();
    int64_t pitch =
        isTight ? groups.cols * size : ref(tile).geometry.offset(1, 0);
    Geometry geometry = {{groups.rows, 1, pitch}, {groups.cols, 1, size}, size};
    if (interleaves)
      geometry = {{groups.rows, 2, pitch, 1}, {groups.cols, 1, 2}};
    std::byte *bytes = leadingBytes(ref(tile), geometry.footprint());
    if (bytes) {
      poison(ref(tile));
      copy(results.matrix(), groups, {bytes, geometry, results.element});
    }
    return bytes != nullptr;
  };
  bool isFlat = !down && tileType(quant.getExponents()).getRows() == 1;
  if (!write(maxima, quant.getMaxima(), !down, false) ||
      !write(factors, quant.getScales(), !down, false) ||
      !write(exponents, quant.getExponents(), isFlat,
             quant.getInterleave().value_or(false)))
    return Progress::Failed;
  Value boxed = quant.getBoxedExponents();
  return boxed ? boxExponents(exponents.matrix(), groups, boxed)
               : Progress::Done;
}

Progress Core::runMicroscaling(Operation *op) {
  if (isa<TQuantMxOp>(op))
    return quantiseGroups(op);
  // Scales have planned bytes of their own, so this changes no value.
  if (isa<TGetScaleAddrOp>(op))
    return Progress::Done;
  auto move = dyn_cast<TMovOp>(op);
  if (!move || !move.boxesExponents())
    return runMove(op);
  if (move.getGrpAxis() == GroupAxis::Axis0) {
    Rect rect = valid(move.getSrc());
    return boxExponents(matrix(move.getSrc()).transposed(),
                        {0, 0, rect.cols, rect.rows}, move.getDst());
  }
  // The source is packed tightly, and so may be one long row.
  Rect rect = valid(move.getDst());
  std::byte *bytes = leadingBytes(ref(move.getSrc()), rect.rows * rect.cols);
  if (!bytes)
    return Progress::Failed;
  return boxExponents({bytes,
                       Geometry::rowMajor(rect.rows, rect.cols, 1, rect.cols),
                       elementOf(move.getSrc())},
                      rect, move.getDst());
}

} // namespace tilewright::exec
