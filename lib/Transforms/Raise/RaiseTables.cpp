//===- RaiseTables.cpp - Indexed global memory ----------------------------===//

#include "CoreRaiser.h"
#include "tilewright/Dialect/PTO/TableOps.h"

namespace tilewright::raising {
namespace {

using namespace pto;

/// The offsets of a view's elements, counted through all of it.
Value flatOffsets(const TileBuilder &make, const GlobalView &view, Value flat) {
  if (view.shape.size() == 1)
    return offsetsIn(make, view, make.like(flat, 0), flat);
  Value width = make.spread(flat, view.shape.back());
  Value rows = make.fold<arith::DivUIOp>(flat, width);
  return offsetsIn(make, view, rows, make.fold<arith::RemUIOp>(flat, width));
}

/// Of the enabled elements that have one index, keeps the last. In each round,
/// the last in each bucket of a hash table settles all that have its index.
Value keepLast(const TileBuilder &make, Variables &variables, Value indices,
               Value enabled) {
  constexpr int64_t kScrambler = 0x9e3779b97f4a7c15;
  Shape shape = shapeOf(indices);
  Type i32 = make.builder.getI32Type();
  Value order = make.order(shape), none = make.like(order, -1);
  Value buckets = make.div(make.mul(indices, kScrambler), int64_t(1) << 32);
  buckets = make.rem(make.toInteger(buckets, i32), shape[0] * shape[1]);
  auto fetch = [&](Value tile, Value flat) {
    Value rows = make.div(flat, shape[1]);
    return make.gather(tile, rows, make.rem(flat, shape[1]));
  };

  Variable open = variables.declare(order.getType()),
           kept = variables.declare(enabled.getType());
  variables.write(open, make.select(enabled, order, none));
  variables.write(kept, make.like(enabled, 0));
  auto anyIsOpen = [&] {
    Value last = variables.read(open), zero = make.constant(0);
    for (unsigned axis : {1, 0})
      if (shape[axis] > 1)
        last = make.reduce(last, i32, ScalarFunction::Max, axis);
    last = make.item(last, zero, zero);
    return make.less(make.like(last, -1), last);
  };
  auto settle = [&] {
    Value waiting = variables.read(open);
    Value winners = fetch(make.lastWriters(shape, buckets, waiting), buckets);
    Value wins = make.equal(winners, order);
    variables.write(kept, make.fold<arith::OrIOp>(variables.read(kept), wins));
    variables.write(open,
                    make.select(make.equal(fetch(indices, winners), indices),
                                none, waiting));
    return success();
  };
  (void)variables.buildWhile(make.loc, anyIsOpen, settle);
  return variables.read(kept);
}

} // namespace

Value CoreRaiser::readIndices(Value list, Shape shape, Area area, bool byRow) {
  Type i64 = builder.getI64Type();
  Value rows = make.iota(shape, 0), indices;
  if (!isHandle(list)) {
    Value flat = make.toInteger(rows, i64);
    if (!byRow) {
      flat = make.mul(flat, make.spread(flat, area.cols));
      flat = make.add(flat, make.toInteger(make.iota(shape, 1), i64));
    }
    const GlobalView &view = views.at(list);
    Value offsets = flatOffsets(make, view, flat);
    indices =
        tile::LoadEachOp::create(builder, make.loc, rows.getType(), view.base,
                                 offsets, make.inside(shape, area));
  } else if (byRow) {
    Value zero = make.like(rows, 0), given = valid(list).rows;
    Value inColumn = make.less(make.constant(1), given);
    Value down = make.select(inColumn, rows, zero),
          across = make.select(inColumn, zero, rows);
    indices = make.gather(read(list), down, across);
  } else {
    indices = readAs(list, shape);
  }
  return make.convert(indices, builder.getIntegerType(32, /*isSigned=*/false),
                      i64);
}

template <typename Op, typename Mode>
std::pair<Value, Value> CoreRaiser::findInTable(Op op, Value handle, Mode mode,
                                                bool lastOnly) {
  const GlobalView &table = views.at(op.getTable());
  Shape shape = extentsOf(handle);
  Area area = valid(handle);
  bool byRow = op.byRow(), isFlat = table.shape.size() == 1;
  Value size = make.constant(1);
  for (Value extent : ArrayRef(table.shape).drop_back(byRow && !isFlat))
    size = make.mul(size, extent);
  if (byRow && isFlat)
    size = make.fold<arith::DivSIOp>(size, area.cols);

  Shape listed = {shape[0], byRow ? 1 : shape[1]};
  Value indices = readIndices(op.getIndices(), listed, area, byRow);
  Value limit = make.spread(indices, size);
  if (mode == Mode::Clamp)
    indices = make.clamp(indices, make.sub(limit, 1));
  if (mode == Mode::Wrap)
    indices = make.fold<arith::RemUIOp>(indices, limit);
  Value enabled = make.less(indices, limit);
  enabled = make.mask(enabled, area, make.like(enabled, 0));
  if (lastOnly)
    enabled = keepLast(make, variables, indices, enabled);
  if (!byRow)
    return {flatOffsets(make, table, indices), enabled};

  enabled = make.broadcast(enabled, shape);
  enabled = make.mask(enabled, area, make.like(enabled, 0));
  Value cols = make.toInteger(make.iota(shape, 1), builder.getI64Type());
  if (!isFlat)
    return {offsetsIn(make, table, indices, cols), enabled};
  Value starts = make.mul(indices, make.spread(indices, area.cols));
  return {
      flatOffsets(make, table, make.add(make.broadcast(starts, shape), cols)),
      enabled};
}

bool CoreRaiser::raiseTable(Operation *op) {
  if (auto gather = dyn_cast<MGatherOp>(op)) {
    Value dst = gather.getDst();
    auto [offsets, enabled] = findInTable(
        gather, dst, gather.getGatherOob().value_or(GatherOob::Undefined),
        false);
    Value tile = tile::LoadEachOp::create(builder, make.loc, tensorType(dst),
                                          views.at(gather.getTable()).base,
                                          offsets, enabled);
    write(op, tile, valid(dst));
    return true;
  }
  auto scatter = dyn_cast<MScatterOp>(op);
  if (!scatter)
    return false;
  using enum ScalarFunction;
  ScalarFunction function = std::array{Copy, Add, Max, Min}[static_cast<size_t>(
      scatter.getScatterAtomicOp().value_or(ScatterAtomic::None))];
  Value src = scatter.getSrc();
  auto [offsets, enabled] = findInTable(
      scatter, src, scatter.getScatterOob().value_or(ScatterOob::Undefined),
      function == Copy);
  auto store = tile::StoreEachOp::create(builder, make.loc,
                                         views.at(scatter.getTable()).base,
                                         offsets, enabled, read(src), nullptr);
  if (function != Copy)
    store.setCombiner(combinerOf(function, elementOf(src)));
  return true;
}

} // namespace tilewright::raising
