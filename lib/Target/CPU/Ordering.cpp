//===- Ordering.cpp - Scans and sorts -------------------------------------===//

#include "Builder.h"
#include "tilewright/Dialect/Tile/OrderingOps.h"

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

/// Sums are the usual case, and save a call for each element.
void sumRows(View to, View from, Shape shape, Kind kind) {
  if (kind == Kind::F32)
    return scanRows<float>(to, from, shape, std::plus());
  if (kind == Kind::F64)
    return scanRows<double>(to, from, shape, std::plus());
  withWord(widthOf(kind), [&]<typename Word>(Word) {
    scanRows<Word>(to, from, shape, std::plus<Word>());
  });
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
    } else if (function == Function::Add) {
      sumRows(to, from, shape, wide);
    } else {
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
  /// Up to this share of a row, a heap of the least is quicker than a sort.
  constexpr int64_t kHeapShare = 8;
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
      if (kept * kHeapShare <= whole.cols)
        std::ranges::partial_sort(keys, keys.begin() + kept);
      else
        std::ranges::sort(keys);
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
