//===- Matmuls.cpp - Kernels for matmuls and their epilogues --------------===//
//
// Matmuls that share a kernel share its loop along K, and any operand that they
// have in common. The epilogue is whatever the nest makes of their sums.
//
// Blocks that run at the same time should share their operands, through the L2
// cache. So they take their tiles in bands across the shorter side. The blocks
// of a cluster take neighbours, and load what those have in common just once.
// With bands of four tiles down, and clusters of two:
//
//   0 4  8
//   1 5  9
//   2 6 10
//   3 7 11
//
// If the rows of the right operands are not aligned, a block takes rows that
// start alike. One short step then brings them all to an aligned address.
//
//===----------------------------------------------------------------------===//

#include "Kernels.h"
#include "tilewright/Heuristics/MatmulTiling.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace tilewright::graph {
namespace {

using namespace tile;

class MatmulBuilder {
public:
  MatmulBuilder(KernelBuilder &kernel, const NestSchedule &schedule,
                const Machine &machine)
      : kernel(kernel), nest(kernel.nest), schedule(schedule),
        tiling(schedule.tiling), isGPU(machine.gpu),
        cursor(
            kernel, OpBuilder::atBlockBegin(&kernel.function->front()),
            {Axis{schedule.row, tiling.rows, 1, std::nullopt, tiling.grid.run},
             Axis{schedule.col, tiling.cols, tiling.phases, std::nullopt,
                  tiling.grid.run}},
            {.prefersPadded = true}) {}

  void run(std::optional<unsigned> part);

private:
  /// Gives each block its tile, its position along the rest of `kept`, and its
  /// part.
  Share deal(Variables kept, std::optional<unsigned> part);
  /// A cursor for the left or the right operands, with `extent` columns of K.
  std::unique_ptr<Cursor> operands(const OpBuilder &builder, unsigned side,
                                   int64_t extent);
  /// Adds one step of each matmul. `move` puts a cursor there.
  SmallVector<Value> step(OpBuilder &builder, ValueRange totals, int64_t extent,
                          function_ref<void(Cursor &)> move);

  KernelBuilder &kernel;
  const Nest &nest;
  const NestSchedule &schedule;
  const Tiling &tiling;
  bool isGPU;
  Cursor cursor;
  SmallVector<NodeId> sums;
};

Share MatmulBuilder::deal(Variables kept, std::optional<unsigned> part) {
  // A band is about as wide as the tiles of one wave are long.
  constexpr int64_t kBandElements = 2048;
  const IndexBuilder &index = cursor.index;
  // Takes the lowest digit off a number.
  auto take = [&](Value &number, Value base) {
    Value digit = index.fold<arith::RemUIOp>(number, base);
    number = index.fold<arith::DivUIOp>(number, base);
    return digit;
  };
  Value rest = BlockIdOp::create(cursor.builder, index.loc);
  std::array cluster = {tiling.clusterRows, tiling.clusterCols};
  std::array<Value, 2> ranks, counts;
  Index clusters = 1;
  for (unsigned axis : {0, 1}) {
    Index count = kernel.space.divideUp(cursor.steps(cursor.axes[axis].set()),
                                        cluster[axis]);
    clusters = clusters * count;
    counts[axis] = cursor.scalar(count);
    ranks[axis] = take(rest, index.constant(cluster[axis]));
  }
  Variables batch = kept & ~only(*schedule.row) & ~only(*schedule.col);
  Value position = batch || part ? take(rest, cursor.scalar(clusters)) : rest;
  kernel.blocks = clusters * cursor.steps(batch) * (cluster[0] * cluster[1]);
  Share share = {part, index.constant(0), index.constant(1)};
  if (part) {
    share.first = rest;
    rest = take(share.first, cursor.scalar(cursor.steps(batch)));
    share.stride = cursor.scalar(nest.space.extent(*part));
    kernel.blocks = kernel.blocks * nest.space.extent(*part);
    cursor.place(*part, share.first,
                 index.less(share.first, index.constant(1)));
  }
  cursor.moveTo(batch, rest);

  unsigned shorter =
      nest.most(only(*schedule.row)) > nest.most(only(*schedule.col));
  std::array<Value, 2> place;
  Value top = index.constant(0), width = counts[shorter];
  if (nest.most(cursor.axes[shorter].set()) > kBandElements) {
    Value band = position,
          most = index.constant(kBandElements / cluster[shorter] /
                                cursor.axes[shorter].extent);
    position = take(band, index.mul(most, counts[!shorter]));
    top = index.mul(band, most);
    width = index.min(index.sub(width, top), most);
  }
  place[shorter] = index.add(top, take(position, width));
  place[!shorter] = position;
  for (unsigned axis : {0, 1})
    cursor.moveTo(
        cursor.axes[axis].set(),
        index.add(index.mul(place[axis], index.constant(cluster[axis])),
                  ranks[axis]));
  return share;
}

std::unique_ptr<Cursor> MatmulBuilder::operands(const OpBuilder &builder,
                                                unsigned side, int64_t extent) {
  auto result = std::make_unique<Cursor>(cursor, builder, std::nullopt);
  result->axes = {
      cursor.axes[side],
      {schedule.k, extent, 1,
       tiling.peels ? std::optional(schedule.reference) : std::nullopt,
       tiling.grid.run}};
  result->style = {.prefersPadded = true,
                   .needsAlignment = isGPU,
                   .transposes = true,
                   .groupsColumns = schedule.dequantises};
  return result;
}

SmallVector<Value> MatmulBuilder::step(OpBuilder &builder, ValueRange totals,
                                       int64_t extent,
                                       function_ref<void(Cursor &)> move) {
  std::array sides = {operands(builder, 0, extent),
                      operands(builder, 1, extent)};
  for (std::unique_ptr<Cursor> &side : sides)
    move(*side);
  // Each operand is padded once, and all are on their way before any is used.
  DenseMap<NodeId, Value> tiles;
  SmallVector<std::array<Value, 2>> pairs;
  SmallVector<Value> results;
  auto multiply = [&] {
    for (size_t next = results.size(); next < pairs.size(); ++next)
      results.push_back(DotOp::create(
          builder, nest.loc, pairs[next][0],
          builder.createOrFold<TransposeOp>(nest.loc, pairs[next][1]),
          totals[next]));
  };
  for (NodeId sum : sums) {
    auto [first, second] = *matmulOperandsOf(nest, nest.nodes[sum]);
    std::array<Value, 2> &pair = pairs.emplace_back();
    for (NodeId id : {first, second}) {
      bool isRight = nest.nodes[id].variables & only(*schedule.col);
      if (!tiles.contains(id))
        tiles[id] = sides[isRight]->padded(
            id, only(*schedule.k), builder.getZeroAttr(nest.nodes[id].type));
      pair[isRight] = tiles[id];
    }
    // But the registers hold only one that is computed.
    if (schedule.dequantises)
      multiply();
  }
  multiply();
  return results;
}

void MatmulBuilder::run(std::optional<unsigned> part) {
  Variables kept = nest.space.variables() & ~schedule.reduced & ~setOf(part);
  Share share = deal(kept, part);

  OpBuilder &builder = cursor.builder;
  const IndexBuilder &index = cursor.index;
  SmallVector<Value> totals;
  for (auto [id, node] : llvm::enumerate(nest.nodes))
    if (node.kind == Node::Reduce) {
      sums.push_back(id);
      totals.push_back(cursor.splat(cursor.typeOf(kept, node.type),
                                    builder.getZeroAttr(node.type)));
    }
  std::unique_ptr<Cursor> whole = operands(builder, 1, tiling.k);
  Value head;
  if (tiling.peels) {
    head = index.fold<arith::AndIOp>(
        index.sub(index.constant(0), whole->shiftOf(whole->axes[1])),
        index.constant(tiling.grid.run - 1));
    // For the other parts, it lies wholly before the rows.
    Value end = index.select(index.less(share.first, index.constant(1)), head,
                             index.sub(head, index.constant(kLeastK)));
    totals = step(builder, totals, kLeastK, [&](Cursor &side) {
      side.place(*schedule.k, index.sub(end, index.constant(kLeastK)), {});
    });
    whole->axes[1].peeledTo.reset();
  }
  // A bias is small enough to wait in registers.
  DenseSet<NodeId> seen(llvm::from_range, sums);
  Variables tile = only(*schedule.row) | only(*schedule.col);
  for (const Store &store : nest.stores)
    if (isGPU)
      cursor.preload(
          store.value, [&](Variables own) { return (own & tile) != tile; },
          seen);
  auto loop = scf::ForOp::create(
      builder, nest.loc, share.first,
      cursor.scalar(whole->steps(schedule.reduced)), share.stride, totals,
      [&](OpBuilder &inside, Location loc, Value position, ValueRange carried) {
        scf::YieldOp::create(
            inside, loc, step(inside, carried, tiling.k, [&](Cursor &side) {
              side.style.isPastHead = true;
              if (!head)
                return side.moveTo(schedule.reduced, position);
              Value start =
                  side.index.mul(position, side.index.constant(tiling.k));
              side.place(*schedule.k, side.index.add(start, head), {});
            }));
      });

  for (auto [id, total] : llvm::zip(sums, loop.getResults()))
    cursor.define(id, total);
  for (const Store &store : nest.stores)
    cursor.get(store.value);
  for (NodeId check : nest.checks)
    cursor.check(check);
  for (const Store &store : nest.stores)
    cursor.store(store, kept | share.set());
  if (isGPU)
    Config{.scheduled = true,
           .threads = tiling.grid.threads(),
           .residents = std::max<int64_t>(tiling.residents, 1),
           .slots = tiling.slots,
           .prefetch = tiling.prefetches,
           .tf32 = allowsTf32(nest),
           .cluster = tiling.clusterRows * tiling.clusterCols}
        .attachTo(*kernel.function);
}

} // namespace

void buildMatmuls(KernelBuilder &kernel, const NestSchedule &schedule,
                  const Machine &machine, std::optional<unsigned> part) {
  MatmulBuilder(kernel, schedule, machine).run(part);
}

} // namespace tilewright::graph
