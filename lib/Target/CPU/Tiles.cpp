//===- Tiles.cpp - Ops that rearrange, fold or multiply tiles -------------===//

#include "Ops.h"

#include "llvm/ADT/TypeSwitch.h"

namespace tilewright::cpu {
namespace {

using namespace tile;

/// An origin, near enough that sums with it cannot overflow.
int64_t near(const Array *index) {
  return std::clamp<int64_t>(index->integer(), INT32_MIN, INT32_MAX);
}

const std::byte *atOrPoison(const Array &source, int64_t row, int64_t col) {
  return source.holds(row, col) ? source.at(row, col) : kPoison.data();
}

template <typename T>
void iota(unsigned axis, Array &result) {
  Lanes<T> lanes(result.size());
  for (int64_t n = 0; n < result.size(); ++n)
    lanes[n] = static_cast<T>(axis ? n % result.cols() : n / result.cols());
  result.pack<T>(lanes);
}

void scatterMax(Operands operands, Array &result) {
  Lanes<int64_t> lanes = operands[0]->unpack<int64_t>();
  for (auto [row, col, value] :
       llvm::zip(operands[1]->unpack<int64_t>(), operands[2]->unpack<int64_t>(),
                 operands[3]->unpack<int64_t>()))
    if (result.holds(row, col)) {
      int64_t &lane = lanes[row * result.cols() + col];
      lane = std::max(lane, value);
    }
  result.pack<int64_t>(lanes);
}

/// The byte offset of each index along an axis.
SmallVector<int64_t> offsetsAlong(const Axis &axis, int64_t start) {
  return llvm::map_to_vector(llvm::seq(axis.extent), [&](int64_t index) {
    return start + axis.offset(index);
  });
}

void overlay(OverlayOp op, Operands operands, Array &result) {
  struct Places {
    explicit Places(ViewAttr view)
        : rows(offsetsAlong(view.getGeometry().rows, view.getOffset())),
          cols(offsetsAlong(view.getGeometry().cols, 0)) {}
    int64_t last() const {
      return *llvm::max_element(rows) + *llvm::max_element(cols);
    }
    SmallVector<int64_t> rows, cols;
  } below(op.getBelowView()), above(op.getAboveView());
  std::vector<std::byte> bytes(std::max(below.last(), above.last()) +
                               sizeof(Word));
  auto write = [&](const Array &tile, const Places &places, Rect rect) {
    for (int64_t i = std::max<int64_t>(rect.row, 0);
         i < std::min(rect.row + rect.rows, tile.rows()); ++i)
      for (int64_t j = std::max<int64_t>(rect.col, 0);
           j < std::min(rect.col + rect.cols, tile.cols()); ++j)
        std::memcpy(&bytes[places.rows[i] + places.cols[j]], tile.at(i, j),
                    tile.width());
  };
  write(*operands[0], below, {0, 0, result.rows(), result.cols()});
  write(*operands[1], above,
        {near(operands[2]), near(operands[3]), near(operands[4]),
         near(operands[5])});
  result.fill([&](int64_t i, int64_t j) {
    return &bytes[below.rows[i] + below.cols[j]];
  });
}

template <typename T, typename Combine>
void fold(const Array &source, Array &result, Combine combine) {
  Lanes<T> lanes = source.unpack<T>(), totals(result.size());
  for (int64_t i = 0; i < source.rows(); ++i)
    for (int64_t j = 0; j < source.cols(); ++j) {
      T &total = totals[i % result.rows() * result.cols() + j % result.cols()];
      T lane = lanes[i * source.cols() + j];
      total = result.holds(i, j) ? lane : combine(total, lane);
    }
  result.pack<T>(totals);
}

void reduce(ReduceOp op, const Array &source, Array &result) {
  ScalarFunction function = functionOf(op.getCombiner());
  exec::Element element =
      elementOf(source.element(), isUnsigned(op.getCombiner()));
  if (element.isInteger())
    return fold<int64_t>(source, result, [&](int64_t a, int64_t b) {
      return element.apply(function, element.fit({a}), element.fit({b}))
          .integer;
    });
  if (function == ScalarFunction::Add)
    return fold<double>(source, result, std::plus());
  fold<double>(source, result, [&](double a, double b) {
    return element.apply(function, {0, a}, {0, b}).real;
  });
}

/// Integers are summed as `uint64_t`, so that they wrap.
template <typename T, typename Sum = T>
void dot(Operands operands, Array &result) {
  Lanes<T> lhs = operands[0]->unpack<T>(), rhs = operands[1]->unpack<T>(),
           sums = operands[2]->unpack<T>();
  int64_t depth = operands[0]->cols(), cols = result.cols();
  for (int64_t i = 0; i < result.rows(); ++i)
    for (int64_t k = 0; k < depth; ++k) {
      T *__restrict to = &sums[i * cols];
      const T *__restrict from = &rhs[k * cols];
      auto factor = static_cast<Sum>(lhs[i * depth + k]);
      for (int64_t j = 0; j < cols; ++j)
        to[j] = static_cast<T>(to[j] + factor * from[j]);
    }
  result.pack<T>(sums);
}

} // namespace

ScalarFunction functionOf(Combiner combiner) {
  using enum ScalarFunction;
  return std::array{
      Add, Mul, Max, Min, Max, Min}[static_cast<size_t>(combiner)];
}

bool runTileOp(Operation *op, Operands operands, Array &result) {
  using I = int64_t;
  const Array &source = operands.empty() ? result : *operands[0];
  bool known = true, real = isa<FloatType>(result.element());
  llvm::TypeSwitch<Operation *>(op)
      // Its result starts as poison, and nothing else writes it.
      .Case([](UndefOp) {})
      .Case<SplatOp, ItemOp>(
          [&](auto) { result.fill([&](I, I) { return source.at(0, 0); }); })
      .Case([&](IotaOp each) {
        (real ? iota<double> : iota<I>)(each.getAxis(), result);
      })
      .Case<BroadcastOp, RelayoutOp>([&](auto) {
        I down = source.rows() > 1, across = source.cols() > 1;
        result.fill([&](I i, I j) { return source.at(i * down, j * across); });
      })
      .Case([&](TransposeOp) {
        result.fill([&](I i, I j) { return source.at(j, i); });
      })
      .Case([&](MaskOp) {
        I rows = operands[1]->integer(), cols = operands[2]->integer();
        result.fill([&](I i, I j) {
          return operands[i < rows && j < cols ? 0 : 3]->at(i, j);
        });
      })
      .Case([&](ExtractOp) {
        I row = near(operands[1]), col = near(operands[2]);
        result.fill(
            [&](I i, I j) { return atOrPoison(source, row + i, col + j); });
      })
      .Case([&](GatherOp) {
        Lanes<I> rows = operands[1]->unpack<I>(),
                 cols = operands[2]->unpack<I>();
        result.fill([&](I i, I j) {
          I n = i * result.cols() + j;
          return atOrPoison(source, rows[n], cols[n]);
        });
      })
      .Case([&](ScatterMaxOp) { scatterMax(operands, result); })
      .Case([&](OverlayOp each) { overlay(each, operands, result); })
      .Case([&](ReduceOp each) { reduce(each, source, result); })
      .Case([&](DotOp) {
        (!real                      ? dot<I, uint64_t>
         : result.element().isF64() ? dot<double>
                                    : dot<float>)(operands, result);
      })
      .Default([&](Operation *) { known = false; });
  return known;
}

} // namespace tilewright::cpu
