//===- Ordering.cpp - Scans and sorts -------------------------------------===//

#include "Builder.h"
#include "tilewright/Dialect/Tile/OrderingOps.h"

#include <cmath>
#include <span>

namespace tilewright::cpu {
namespace {

using namespace tile;

/// Each element waits for the one before it, so vectors are of no use.
template <typename Word, typename Combine>
void scanRows(View to, View from, Shape shape, Combine combine) {
  for (int64_t i = 0; i < shape.rows; ++i) {
    auto total = readUnaligned<Word>(from.at(i, 0));
    writeUnaligned(to.at(i, 0), total);
    for (int64_t j = 1; j < shape.cols; ++j) {
      total = combine(total, readUnaligned<Word>(from.at(i, j)));
      writeUnaligned(to.at(i, j), total);
    }
  }
}

/// The usual cases, which save a call for each element. Returns false for the
/// others.
template <typename Number>
bool scanInline(View to, View from, Shape shape, Function function) {
  // Integers wrap.
  using Wrapping =
      std::conditional_t<std::is_integral_v<Number>, uint64_t, Number>;
  auto run = [&](auto combine) {
    scanRows<Number>(to, from, shape, [&](Number a, Number b) {
      return static_cast<Number>(combine(a, b));
    });
    return true;
  };
  // A NaN stays, as no comparison with it holds. The later of two zeros wins.
  auto extreme = [&](auto isBetter) {
    return run([&](Number a, Number b) {
      return isBetter(a, b) || std::isnan(a) ? a : b;
    });
  };
  return function == Function::Add   ? run(std::plus<Wrapping>())
         : function == Function::Mul ? run(std::multiplies<Wrapping>())
         : function == Function::Max
             ? extreme(std::greater())
             : function == Function::Min && extreme(std::less());
}

bool scanInline(View to, View from, Shape shape, Function function, Kind kind) {
  return kind == Kind::F32   ? scanInline<float>(to, from, shape, function)
         : kind == Kind::F64 ? scanInline<double>(to, from, shape, function)
         : kind == Kind::I32
             ? scanInline<int32_t>(to, from, shape, function)
             : kind == Kind::I64 &&
                   scanInline<int64_t>(to, from, shape, function);
}

Expression scan(Builder &builder, ScanOp op) {
  Value given = op.getSources()[0];
  Kind kind = kindOf(given.getType()), wide = widened(kind);
  Operand source = builder.evaluate(
      builder.convert(builder[given], wide, /*isUnsigned=*/kind == Kind::I1));
  Function function = functionOf(*op.getCombiner(), wide);
  Primitive combine = findPrimitive(function, wide);
  Shape shape = shapeOf(given);
  Operand result = builder.registers.create(wide, shape);
  builder.emit({source, result}, [=, axis = op.getAxis()](Frame &frame) {
    View from = frame.view(source), to = frame.view(result);
    if (axis == 0) {
      copy(to, from, {1, shape.cols}, result.width());
      for (int64_t i = 1; i < shape.rows; ++i)
        combine.apply(to.from(i, 0), {to.from(i - 1, 0), from.from(i, 0)},
                      {1, shape.cols});
    } else if (!scanInline(to, from, shape, function, wide)) {
      withWord(result.width(), [&]<typename Word>(Word) {
        scanRows<Word>(to, from, shape, [&](Word a, Word b) {
          return static_cast<Word>(combine.single(a, b, 0));
        });
      });
    }
    return true;
  });
  return builder.convert(result, kind);
}

template <typename Key>
Operand sort(Builder &builder, SortOp op) {
  /// Up to this share of a row, a heap of the least is quicker than a
  /// selection.
  constexpr int64_t kHeapShare = 16;
  Operand source = builder[op.getSource()];
  Shape whole = shapeOf(op.getSource());
  Operand line = builder.registers.create(source.kind, {1, whole.cols}),
          result = builder.registers.create(source.kind, shapeOf(op));
  builder.emit({source, line, result}, [=](Frame &frame) {
    View room = frame.view(line);
    std::span keys(reinterpret_cast<Key *>(room.data), whole.cols);
    int64_t kept = result.shape.cols;
    for (int64_t i = 0; i < whole.rows; ++i) {
      copy(room, frame.view(source).from(i, 0), line.shape, sizeof(Key));
      if (kept * kHeapShare <= whole.cols) {
        std::ranges::partial_sort(keys, keys.begin() + kept);
      } else {
        std::ranges::nth_element(keys, keys.begin() + kept);
        std::ranges::sort(keys.first(kept));
      }
      copy(frame.view(result).from(i, 0), room, {1, kept}, sizeof(Key));
    }
    return true;
  });
  return result;
}

} // namespace

bool translateOrderingOp(Builder &builder, Operation *op) {
  if (auto each = dyn_cast<ScanOp>(op))
    builder.bind(op->getResult(0), scan(builder, each));
  else if (auto each = dyn_cast<SortOp>(op))
    builder.bind(each, kindOf(each.getType()) == Kind::I32
                           ? sort<int32_t>(builder, each)
                           : sort<int64_t>(builder, each));
  return isa<ScanOp, SortOp>(op);
}

} // namespace tilewright::cpu
