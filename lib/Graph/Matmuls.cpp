//===- Matmuls.cpp - Kernels for matmuls and their epilogues --------------===//
//
// Matmuls that share a kernel share its loop along K, and any operand that they
// have in common. The epilogue is whatever the nest makes of their sums.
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

  void run();

private:
  bool mayOverlap(const Axis &axis) const;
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

/// Only whole tiles go through TMA. Two blocks may store the same
/// values, unless they read them first.
bool MatmulBuilder::mayOverlap(const Axis &axis) const {
  const Index &extent = nest.space.extent(*axis.variable);
  if (!isGPU || axis.step > 1 || extent.alignment(axis.extent) == axis.extent ||
      llvm::any_of(nest.stores, std::mem_fn(&Store::isUpdate)))
    return false;
  auto runsAlong = [&](const Index &address) {
    return address.slope(variableAtom(*axis.variable)) == 1;
  };
  return extent.alignment(axis.run) == axis.run ||
         (llvm::none_of(
              nest.nodes,
              [&](const Node &node) { return runsAlong(node.index); }) &&
          llvm::none_of(nest.stores, [&](const Store &store) {
            return runsAlong(store.address);
          }));
}

std::unique_ptr<Cursor> MatmulBuilder::operands(const OpBuilder &builder,
                                                unsigned side, int64_t extent) {
  auto result = std::make_unique<Cursor>(cursor, builder, std::nullopt);
  result->axes = {
      cursor.axes[side],
      {schedule.k, extent, 1,
       tiling.peels ? std::optional(schedule.reference) : std::nullopt,
       tiling.grid.run}};
  result->style = {
      .prefersPadded = true, .needsAlignment = isGPU, .transposes = true};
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
  }
  SmallVector<Value> results;
  for (auto [pair, total] : llvm::zip(pairs, totals))
    results.push_back(DotOp::create(
        builder, nest.loc, pair[0],
        builder.createOrFold<TransposeOp>(nest.loc, pair[1]), total));
  return results;
}

void MatmulBuilder::run() {
  Variables kept = nest.space.variables() & ~schedule.reduced;
  for (Axis &axis : cursor.axes)
    axis.overlaps = mayOverlap(axis);
  // The blocks that share the larger operand run side by side.
  bool isTall = nest.most(only(*schedule.row)) > nest.most(only(*schedule.col));
  if (!isTall)
    std::swap(cursor.axes[0], cursor.axes[1]);
  dealBlocks(kernel, cursor, kept, std::nullopt);
  if (!isTall)
    std::swap(cursor.axes[0], cursor.axes[1]);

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
    totals = step(builder, totals, kLeastK, [&](Cursor &side) {
      side.place(*schedule.k, index.sub(head, index.constant(kLeastK)), {});
    });
    whole->axes[1].peeledTo.reset();
  }
  auto loop = scf::ForOp::create(
      builder, nest.loc, index.constant(0),
      cursor.scalar(whole->steps(schedule.reduced)), index.constant(1), totals,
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
    cursor.store(store, kept);
  if (isGPU)
    Config{.scheduled = true,
           .threads = tiling.grid.threads(),
           .parts = tiling.parts,
           .prefetch = tiling.prefetches}
        .attachTo(*kernel.function);
}

} // namespace

void buildMatmuls(KernelBuilder &kernel, const NestSchedule &schedule,
                  const Machine &machine) {
  MatmulBuilder(kernel, schedule, machine).run();
}

} // namespace tilewright::graph
