//===- Compute.cpp - Elementwise ops, reductions and products -------------===//

#include "Core.h"
#include "tilewright/Dialect/PTO/ElementwiseOps.h"

#include <cmath>

namespace tilewright::exec {
namespace {

/// `sums[m, n] += lhs[m, k] * rhs[k, n]`, with each sum in order of k.
template <typename T>
void multiplyAdd(const T *__restrict lhs, const T *__restrict rhs,
                 T *__restrict sums, int64_t m, int64_t k, int64_t n) {
  for (int64_t i = 0; i < m; ++i)
    for (int64_t p = 0; p < k; ++p)
      for (int64_t j = 0; j < n; ++j)
        sums[i * n + j] += lhs[i * k + p] * rhs[p * n + j];
}

template <typename T>
std::vector<T> unpack(const Matrix &tile, int64_t rows, int64_t cols) {
  std::vector<T> values(rows * cols);
  Dense dense(rows, cols, tile.element);
  copy(tile, {0, 0, rows, cols}, dense.matrix());
  if constexpr (std::is_floating_point_v<T>)
    tile.element.loadFloats(dense.bytes.data(), rows * cols, values.data());
  else
    for (int64_t i = 0; i < rows * cols; ++i)
      values[i] = static_cast<T>(dense.matrix().get(0, i).integer);
  return values;
}

/// Keeps ten bits of the fraction of each f32.
Dense roundToTf32(const Matrix &tile, int64_t rows, int64_t cols,
                  pto::Tf32Mode mode) {
  constexpr int kFractionBits = 10, kLeastExponent = -126;
  Rounding rounding = mode == pto::Tf32Mode::Even ? Rounding::NearestEven
                                                  : Rounding::NearestAway;
  Dense rounded(rows, cols, tile.element);
  forEach({0, 0, rows, cols}, [&](int64_t i, int64_t j) {
    double value = tile.get(i, j).real;
    if (std::isnormal(value)) {
      int unit = std::max(std::ilogb(value), kLeastExponent) - kFractionBits;
      value = std::scalbn(roundToInteger(std::scalbn(value, -unit), rounding),
                          unit);
    }
    rounded.matrix().set(i, j, {0, value});
  });
  return rounded;
}

/// A matmul's operand, with the scales of its groups along K if it has any.
struct Operand {
  Matrix values;
  std::optional<Matrix> scales;
};

/// `sums` += the product over `k`, with each group's sum scaled as a whole.
void multiplyScaled(const Operand &lhs, const Operand &rhs, float *sums,
                    int64_t m, int64_t k, int64_t n) {
  int64_t groups = llvm::divideCeilSigned(k, kScaleGroup);
  std::vector<float> a = unpack<float>(lhs.values, m, k),
                     b = unpack<float>(rhs.values, k, n),
                     aScales = unpack<float>(*lhs.scales, m, groups),
                     bScales = unpack<float>(*rhs.scales, groups, n);
  for (int64_t i = 0; i < m; ++i)
    for (int64_t group = 0; group < groups; ++group) {
      int64_t first = group * kScaleGroup;
      std::vector<float> part(n);
      multiplyAdd(a.data() + i * k + first, b.data() + first * n, part.data(),
                  1, std::min(kScaleGroup, k - first), n);
      // One scale may be too large for a float until the other has shrunk it.
      for (int64_t j = 0; j < n; ++j)
        sums[i * n + j] += static_cast<float>(static_cast<double>(part[j]) *
                                              aScales[i * groups + group] *
                                              bScales[group * n + j]);
    }
}

template <typename T>
void multiply(const Operand &lhs, const Operand &rhs,
              const std::optional<Matrix> &addend, const Matrix &dst, int64_t m,
              int64_t k, int64_t n) {
  std::vector<T> sums =
      addend ? unpack<T>(*addend, m, n) : std::vector<T>(m * n);
  if (!lhs.scales)
    multiplyAdd(unpack<T>(lhs.values, m, k).data(),
                unpack<T>(rhs.values, k, n).data(), sums.data(), m, k, n);
  else if constexpr (std::is_floating_point_v<T>)
    multiplyScaled(lhs, rhs, sums.data(), m, k, n);
  copy({reinterpret_cast<std::byte *>(sums.data()),
        Geometry::rowMajor(m, n, sizeof(T), n), dst.element},
       {0, 0, m, n}, dst);
}

} // namespace

/// Works a row at a time, as the hardware roughly does, so that an operand that
/// overlaps the destination wrongly is overwritten before it is read.
Progress Core::runElementwise(pto::ElementwiseOpInterface op) {
  int64_t rows = ref(op.getDst()).rows, cols = ref(op.getDst()).cols;
  Matrix dst = matrix(op.getDst());
  OperandRange inputs = op.getInputs();
  std::array<std::byte, 3 * sizeof(int64_t)> scalars{};
  SmallVector<Matrix, 2> sources;
  for (auto [index, input] : llvm::enumerate(inputs)) {
    if (!isa<pto::TileBufType>(input.getType())) {
      sources.push_back({&scalars[index * sizeof(int64_t)], {}, dst.element});
      sources.back().set(0, 0, scalarAs(input, dst.element));
      continue;
    }
    Matrix &source = sources.emplace_back(matrix(input));
    Rect read = {0, 0, rows, cols};
    if (index + 1 == inputs.size() &&
        op.getBroadcast() == pto::Broadcast::PerRow) {
      read.cols = std::min(op.getRepeatedColumns(), cols);
      source.geometry.cols = {1, op.getRepeatedColumns(), 0,
                              source.geometry.cols.offset(1)};
    }
    if (index + 1 == inputs.size() &&
        op.getBroadcast() == pto::Broadcast::PerCol)
      source.geometry.rows = {}, read.rows = 1;
    if (checkFits(input, read) != Progress::Done)
      return Progress::Failed;
  }
  if (!computes())
    return Progress::Done;
  ScalarFunction function = op.getFunction();
  std::vector<Number> row(cols);
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t j = 0; j < cols; ++j)
      row[j] = dst.element.apply(function, sources.front().get(i, j),
                                 sources[sources.size() > 1].get(i, j),
                                 sources.size() > 2 ? sources[2].get(i, j)
                                                    : Number{});
    for (int64_t j = 0; j < cols; ++j)
      dst.set(i, j, row[j]);
  }
  return Progress::Done;
}

Progress Core::runReduction(pto::ReductionOpInterface op) {
  int64_t kept = ref(op.getSrc()).rows, folded = ref(op.getSrc()).cols;
  Matrix src = matrix(op.getSrc()), dst = matrix(op.getDst());
  if (checkFits(op.getDst(),
                op.getAxis() ? Rect{0, 0, kept, 1} : Rect{0, 0, 1, folded}) !=
      Progress::Done)
    return Progress::Failed;
  if (!computes())
    return Progress::Done;
  if (op.getAxis() == 0) {
    std::swap(kept, folded);
    src = src.transposed();
    dst = dst.transposed();
  }
  ScalarFunction function = op.getFunction();
  Number identity = function == ScalarFunction::Max   ? dst.element.lowest()
                    : function == ScalarFunction::Min ? dst.element.highest()
                    : function == ScalarFunction::Mul ? Number{1, 1}
                                                      : Number{};
  // Narrow floats are folded in f32, as the GPU does.
  Element wide = dst.element.isInteger() || dst.element.bytes() >= 4
                     ? dst.element
                     : Element(Float32Type::get(op.getContext()));
  for (int64_t i = 0; i < kept; ++i) {
    Number total = identity;
    for (int64_t j = 0; j < folded; ++j)
      total = wide.apply(function, total, src.get(i, j));
    dst.set(i, 0, total);
  }
  return Progress::Done;
}

Progress Core::runMatmul(pto::MatmulOpInterface op) {
  int64_t m = ref(op.getLhs()).rows, k = ref(op.getLhs()).cols;
  int64_t n = ref(op.getRhs()).cols;
  std::optional<Matrix> addend;
  if (op.getAddend())
    addend = matrix(op.getAddend());
  if (op.getBias()) {
    addend = matrix(op.getBias());
    addend->geometry.rows = {m, 1, 0};
  }
  if (!fit({{op.getRhs(), {0, 0, k, n}},
            {op.getDst(), {0, 0, m, n}},
            {op.getAddend(), {0, 0, m, n}},
            {op.getBias(), {0, 0, 1, n}}}))
    return Progress::Failed;
  Operand lhs = {matrix(op.getLhs()), {}}, rhs = {matrix(op.getRhs()), {}};
  if (op.getLhsScale()) {
    int64_t groups = llvm::divideCeilSigned(k, kScaleGroup);
    if (!fit({{op.getLhsScale(), {0, 0, m, groups}},
              {op.getRhsScale(), {0, 0, groups, n}}}))
      return Progress::Failed;
    lhs.scales = matrix(op.getLhsScale());
    rhs.scales = matrix(op.getRhsScale());
    // Whatever the tiles' type says, the hardware reads exponents.
    lhs.scales->element = rhs.scales->element =
        Element(pto::F8E8M0Type::get(op.getContext()));
  }
  if (!computes())
    return Progress::Done;
  std::optional<Dense> shortLhs, shortRhs;
  if (std::optional<pto::Tf32Mode> mode = op.getTf32Rounding();
      mode && lhs.values.element.bytes() == sizeof(float)) {
    lhs.values =
        shortLhs.emplace(roundToTf32(lhs.values, m, k, *mode)).matrix();
    rhs.values =
        shortRhs.emplace(roundToTf32(rhs.values, k, n, *mode)).matrix();
  }
  Matrix dst = matrix(op.getDst());
  (dst.element.isInteger() ? multiply<uint32_t>
                           : multiply<float>)(lhs, rhs, addend, dst, m, k, n);
  return Progress::Done;
}

Progress Core::runConvert(Operation *op) {
  auto convert = cast<pto::TCvtOp>(op);
  Matrix src = matrix(convert.getSrc()).singly(),
         dst = matrix(convert.getDst()).singly();
  Rect rect = valid(convert.getDst());
  rect.rows *= dst.packing.first;
  rect.cols *= dst.packing.second;
  if (checkWithin(src.whole(), rect) != Progress::Done)
    return Progress::Failed;
  if (!computes())
    return Progress::Done;
  Rounding rounding = convert.getRounding();
  bool saturate = convert.saturates();
  // From f32 to f32, the hardware rounds to an integer.
  bool roundsOnly = pto::tileType(convert.getSrc()).getElementType().isF32() &&
                    pto::tileType(convert.getDst()).getElementType().isF32();
  return forEach(rect, [&](int64_t i, int64_t j) {
    dst.set(i, j,
            roundsOnly ? Number{0, roundToInteger(src.get(i, j).real, rounding)}
                       : dst.element.convertFrom(src.element, src.get(i, j),
                                                 rounding, saturate));
  });
}

Progress Core::runCompute(Operation *op) {
  for (Value operand : op->getOperands())
    if (isa<pto::TileBufType>(operand.getType()) &&
        checkOperand(operand) != Progress::Done)
      return Progress::Failed;
  if (auto elementwise = dyn_cast<pto::ElementwiseOpInterface>(op))
    return runElementwise(elementwise);
  if (auto reduction = dyn_cast<pto::ReductionOpInterface>(op))
    return runReduction(reduction);
  if (auto matmul = dyn_cast<pto::MatmulOpInterface>(op))
    return runMatmul(matmul);
  return isa<pto::TCvtOp>(op) ? runConvert(op) : runMicroscaling(op);
}

} // namespace tilewright::exec
