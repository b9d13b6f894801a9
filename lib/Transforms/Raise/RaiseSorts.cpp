//===- RaiseSorts.cpp - Sorts and merges ----------------------------------===//
//
// A bitonic network sorts 64-bit keys, which hold a run's number, a value and
// its position. Keys differ, so the sort is stable. The data are then gathered
// from the sorted positions.
//
//===----------------------------------------------------------------------===//

#include "CoreRaiser.h"
#include "tilewright/Dialect/PTO/IndexingOps.h"
#include "tilewright/Support/Values.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace tilewright::raising {
namespace {

using namespace pto;

constexpr int64_t kPairBytes = 8, kSortRun = 32, kMergeWays = 4;
/// A key's room for a position. Shared memory holds no row of more keys.
constexpr int64_t kPositions = 1 << 16;

/// Integers that rise as the values fall. NaN ties with infinity, and the two
/// zeros with each other.
Value ranksOf(const TileBuilder &make, Value values) {
  constexpr int64_t kInfinityBits = 0x7f800000;
  Value bits =
      make.bitcast(make.convert(values, tile::typeOf(values).getElementType(),
                                make.builder.getF32Type()),
                   make.builder.getI32Type());
  Value size = make.both(bits, make.like(bits, INT32_MAX));
  Value zero = make.like(bits, 0), least = make.like(bits, -kInfinityBits);
  Value negated = make.sub(zero, size);
  Value ranks = make.select(make.less(bits, zero), size, negated);
  return make.select(make.less(negated, least), least, ranks);
}

/// Puts the lesser of keys j and `j ^ flipped` first, in each row.
Value exchange(const TileBuilder &make, Value keys, Value flipped) {
  Value own = make.iota(shapeOf(keys), 1);
  Value partner = make.fold<arith::XOrIOp>(own, make.spread(own, flipped));
  // Past the end there are, in effect, keys that are greater than all.
  partner = make.select(make.less(partner, make.like(own, shapeOf(keys)[1])),
                        partner, own);
  Value other = make.gatherInRows(keys, partner);
  Value lesser = make.min(keys, other),
        greater = make.fold<arith::MaxSIOp>(keys, other);
  return make.select(make.less(own, partner), lesser, greater);
}

/// Replaces `tile` with `body(step, tile)`, for each step below `count`.
Value repeat(const TileBuilder &make, Value count, Value tile,
             function_ref<Value(Value, Value)> body) {
  Value zero = make.constant(0), one = make.constant(1);
  return scf::ForOp::create(make.builder, make.loc, zero, count, one, tile,
                            [&](OpBuilder &inside, Location loc, Value step,
                                ValueRange given) {
                              scf::YieldOp::create(inside, loc,
                                                   body(step, given[0]));
                            })
      .getResult(0);
}

/// Where each element comes from, if each `run` of the first `count` in a row
/// is sorted into descending order.
Value sortedOrder(const TileBuilder &make, Value values, Value count,
                  Value run) {
  Shape shape = shapeOf(values);
  Type i64 = make.builder.getI64Type();
  Value cols = make.iota(shape, 1);
  Value keys = make.toInteger(
      make.fold<arith::DivUIOp>(cols, make.spread(cols, run)), i64);
  keys = make.mul(keys, int64_t(1) << 32);
  keys = make.add(keys, make.toInteger(ranksOf(make, values), i64));
  keys = make.mul(keys, kPositions);
  keys = make.add(keys, make.toInteger(cols, i64));
  Area area = {make.constant(shape[0]), count};
  keys = make.mask(keys, area, make.like(keys, INT64_MAX));

  // The network keeps keys within aligned powers of two.
  int64_t span = constantOf(run).value_or(0);
  span = llvm::isPowerOf2_64(span) ? std::min(span, shape[1]) : shape[1];
  auto merge = [&](Value level, Value halves) {
    Value half = make.fold<arith::ShLIOp>(make.constant(1), level);
    halves = exchange(make, halves, make.sub(make.add(half, half), 1));
    return repeat(make, level, halves, [&](Value step, Value mixed) {
      return exchange(make, mixed,
                      make.fold<arith::ShRUIOp>(half, make.add(step, 1)));
    });
  };
  keys = repeat(make, make.constant(llvm::Log2_64_Ceil(span)), keys, merge);
  return make.toInteger(make.rem(keys, kPositions), make.builder.getI32Type());
}

int64_t elementsPerPair(Value tile) {
  return tile::elementsIn(tile, kPairBytes);
}

/// Sorts each `run` of the first `count` pairs in each row.
Value sortPairs(const TileBuilder &make, Value tile, Value count, Value run) {
  int64_t perPair = elementsPerPair(tile);
  Shape shape = shapeOf(tile),
        pairs = {shape[0], llvm::divideCeilSigned(shape[1], perPair)};
  Value values =
      make.gatherInRows(tile, make.mul(make.iota(pairs, 1), perPair));
  Value order = sortedOrder(make, values, count, run);
  Value cols = make.iota(shape, 1);
  Value first =
      make.mul(make.gatherInRows(order, make.div(cols, perPair)), perPair);
  return make.gatherInRows(tile, make.add(first, make.rem(cols, perPair)));
}

/// Each value, and in the last four bytes of its pair its index.
Value makePairs(const TileBuilder &make, Value values, Value indices,
                Value order) {
  int64_t perPair = elementsPerPair(values);
  Shape shape = {shapeOf(values)[0], shapeOf(values)[1] * perPair};
  Type element = tile::typeOf(values).getElementType();
  unsigned bits = element.getIntOrFloatBitWidth();
  Type word = make.builder.getIntegerType(bits),
       i64 = make.builder.getI64Type();
  Value rows = make.iota(shape, 0), cols = make.iota(shape, 1);
  Value from = make.gather(order, rows, make.div(cols, perPair));
  Value value = make.gather(values, rows, from);
  // One row of indices serves every row.
  Value index = make.toInteger(
      make.gather(indices,
                  make.min(rows, make.like(rows, shapeOf(indices)[0] - 1)),
                  from),
      i64);
  Value part = make.rem(cols, perPair);
  index = make.mul(index, int64_t(1) << 32);
  index = make.fold<arith::ShRUIOp>(index,
                                    make.toInteger(make.mul(part, bits), i64));
  index = make.bitcast(make.toInteger(index, word), element);
  return make.select(make.equal(part, make.like(part, 0)), value, index);
}

} // namespace

bool CoreRaiser::raiseSort(Operation *op) {
  if (auto sort = dyn_cast<TSort32Op>(op)) {
    Area area = valid(sort.getSrc());
    Value values = read(sort.getSrc());
    Value indices =
        make.convert(read(sort.getIndices()), elementOf(sort.getIndices()),
                     builder.getI32Type());
    Value order = sortedOrder(make, values, area.cols, make.constant(kSortRun));
    area.cols = make.mul(area.cols, elementsPerPair(values));
    write(op, makePairs(make, values, indices, order), area);
    return true;
  }
  auto merge = dyn_cast<TMrgSortOp>(op);
  if (!merge)
    return false;
  Value tile = read(merge.getSrc());
  int64_t perPair = elementsPerPair(tile);
  auto inWholePairs = [&](Value list) {
    Value cols = valid(list).cols;
    cols = make.clamp(cols, make.constant(extentsOf(list)[1]));
    return make.mul(make.div(cols, perPair), perPair);
  };
  Area area = {valid(merge.getSrc()).rows, inWholePairs(merge.getSrc())};
  Value length = merge.getBlockLength(), run;
  if (length) {
    run = make.toInteger(scalar(length), builder.getIndexType());
    run = make.div(make.mul(run, kMergeWays), perPair);
  } else {
    Shape shape = {1, 0};
    for (Value list : merge.getLists())
      shape[1] += extentsOf(list)[1];
    tile = make.resize(tile, shape);
    for (Value list : merge.getLists().drop_front()) {
      Value next = read(list);
      tile = make.mask(tile, area,
                       make.place(next, shape, make.constant(0), area.cols));
      area.cols = make.add(area.cols, inWholePairs(list));
    }
    run = make.constant(shape[1]);
  }
  tile = sortPairs(make, tile, make.div(area.cols, perPair), run);
  // The destination takes as many of the greatest pairs as it has room for.
  if (!length)
    area.cols = make.min(area.cols, valid(merge.getDst()).cols);
  write(merge.getDstMutable(), tile, area);
  return true;
}

} // namespace tilewright::raising
