//===- Rows.cpp - Kernels for pointwise nests and reductions --------------===//
//
// A block makes one pass for each level of reduction, and one for what needs
// the last. A softmax has three: the maximum, the sum, and the division.
//
// If a tile holds all that is reduced, the passes share their values,
// which are the persistent buffers. If not, each is a loop that loads again.
//
//===----------------------------------------------------------------------===//

#include "Kernels.h"
#include "Traffic.h"
#include "tilewright/Dialect/Tile/Transforms/Rewrites.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace tilewright::graph {
namespace {

using namespace tile;

/// What there is to do, once the reductions of some level are known.
struct Work {
  SmallVector<NodeId> reductions, checks;
  SmallVector<const Store *> stores;

  bool empty() const {
    return reductions.empty() && checks.empty() && stores.empty();
  }
};

class RowsBuilder {
public:
  RowsBuilder(KernelBuilder &kernel, const NestSchedule &schedule,
              const Machine &machine);

  void run(std::optional<unsigned> part);

private:
  /// The work of each level, of that which `isWanted` by its variables.
  SmallVector<Work> findWork(function_ref<bool(Variables)> isWanted) const;
  void preload(Cursor &at, ArrayRef<Work> work);
  void finish(Cursor &at, const Work &work, Variables once);
  /// Does it all in the tile where `at` is.
  void stay(Cursor &at, ArrayRef<Work> work, Variables once);
  /// Folds `reductions` over a loop through `over`. Each iteration runs `body`
  /// too.
  void loop(Variables over, ArrayRef<NodeId> reductions,
            std::optional<unsigned> hoistedLevel,
            function_ref<void(Cursor &)> body);
  Value termOf(Cursor &at, NodeId reduction);
  /// If `isPartial`, it leaves one element to each thread.
  Value fold(Cursor &at, NodeId reduction, Value tile, bool isPartial);
  int64_t threadsAlong(unsigned axis) const {
    return axis ? tiling.grid.across : tiling.grid.down;
  }
  /// Aligns the columns for the rows of the block's first step through `over`.
  void peelForFirstRows(Variables over);
  void runCrossing();

  KernelBuilder &kernel;
  const Nest &nest;
  const NestSchedule &schedule;
  const Tiling &tiling;
  Cursor cursor;
  Share share;
};

RowsBuilder::RowsBuilder(KernelBuilder &kernel, const NestSchedule &schedule,
                         const Machine &machine)
    : kernel(kernel), nest(kernel.nest), schedule(schedule),
      tiling(schedule.tiling),
      cursor(kernel, OpBuilder::atBlockBegin(&kernel.function->front()),
             axesOf(schedule),
             {.transposes = schedule.transposes,
              .readsOnce = tiling.isPersistent || !schedule.revisits}) {
  configure(kernel, tiling, machine);
}

SmallVector<Work>
RowsBuilder::findWork(function_ref<bool(Variables)> isWanted) const {
  ArrayRef<unsigned> levels = kernel.levels;
  SmallVector<Work> work(levels.empty() ? 1 : *llvm::max_element(levels) + 1);
  for (auto [id, node] : llvm::enumerate(nest.nodes))
    if (node.kind == Node::Reduce && node.reduced == schedule.reduced &&
        isWanted(node.variables | node.reduced))
      work[levels[id] - 1].reductions.push_back(id);
  for (NodeId check : nest.checks)
    if (isWanted(nest.nodes[check].variables))
      work[levels[check]].checks.push_back(check);
  // An update waits for every pass that reads the old values.
  for (const Store &store : nest.stores)
    if (isWanted(store.variables))
      (store.isUpdate ? work.back() : work[levels[store.value]])
          .stores.push_back(&store);
  return work;
}

/// The loads that cost most go first, and nothing waits between them.
void RowsBuilder::preload(Cursor &at, ArrayRef<Work> work) {
  Variables cols = at.axes[1].set(), both = at.axes[0].set() | cols;
  bool hasRoom = !schedule.revisits || !tiling.isPersistent ||
                 tiling.loadsEarly || schedule.crosses;
  auto isFull = [&](Variables own) { return (own & both) == both; };
  auto isCheap = [&](Variables own) { return hasRoom || !(own & cols); };
  for (function_ref<bool(Variables)> isWanted :
       {function_ref<bool(Variables)>(isFull),
        function_ref<bool(Variables)>(isCheap)}) {
    DenseSet<NodeId> seen;
    for (const Work &each : work) {
      for (NodeId id : llvm::concat<const NodeId>(each.reductions, each.checks))
        at.preload(id, isWanted, seen);
      for (const Store *store : each.stores)
        at.preload(store->value, isWanted, seen);
    }
  }
}

void RowsBuilder::finish(Cursor &at, const Work &work, Variables once) {
  // Each value is made before an update changes what it is made of.
  for (const Store *store : work.stores)
    at.get(store->value);
  for (NodeId check : work.checks)
    at.check(check);
  for (const Store *store : work.stores)
    at.store(*store, once);
}

Value RowsBuilder::termOf(Cursor &at, NodeId reduction) {
  const Node &node = nest.nodes[reduction];
  return at.padded(node.operands[0], node.reduced,
                   identityOf(node.combiner, node.type));
}

Value RowsBuilder::fold(Cursor &at, NodeId reduction, Value tile,
                        bool isPartial) {
  const Node &node = nest.nodes[reduction];
  for (unsigned axis : {1, 0}) {
    SmallVector<int64_t, 2> shape(typeOf(tile).getShape());
    int64_t kept = isPartial ? threadsAlong(axis) : 1;
    if (at.axes[axis].set() & node.reduced &&
        std::exchange(shape[axis], kept) > kept)
      tile = ReduceOp::create(at.builder, nest.loc, typeOf(tile).clone(shape),
                              tile, node.combiner, axis)
                 .getResult(0);
  }
  return tile;
}

void RowsBuilder::stay(Cursor &at, ArrayRef<Work> work, Variables once) {
  preload(at, work);
  for (const Work &each : work) {
    // With all terms made first, their folds can share one barrier.
    auto terms = llvm::map_to_vector(each.reductions,
                                     [&](NodeId id) { return termOf(at, id); });
    finish(at, each, once);
    for (auto [id, term] : llvm::zip(each.reductions, terms)) {
      const Node &node = nest.nodes[id];
      Value total = fold(at, id, term, false);
      // As in a loop, a sum starts from 0, and so is never -0.
      if (node.combiner == Combiner::Add && isa<FloatType>(node.type))
        total = combine(at.builder, node.combiner, total,
                        fill(at.builder, nest.loc, typeOf(total), 0));
      at.define(id, total);
    }
  }
}

void RowsBuilder::loop(Variables over, ArrayRef<NodeId> reductions,
                       std::optional<unsigned> hoistedLevel,
                       function_ref<void(Cursor &)> body) {
  auto starts = llvm::map_to_vector(reductions, [&](NodeId id) {
    const Node &node = nest.nodes[id];
    RankedTensorType type = cursor.typeOf(node.variables, node.type);
    SmallVector<int64_t, 2> shape(type.getShape());
    for (unsigned axis : {0, 1})
      if (cursor.axes[axis].set() & node.reduced)
        shape[axis] = threadsAlong(axis);
    return cursor.splat(type.clone(shape),
                        identityOf(node.combiner, node.type));
  });
  auto pass = scf::ForOp::create(
      cursor.builder, nest.loc, share.first, cursor.scalar(cursor.steps(over)),
      share.stride, starts, [](OpBuilder &, Location, Value, ValueRange) {});
  cursor.builder.setInsertionPoint(pass);
  Cursor inside(cursor, OpBuilder::atBlockEnd(pass.getBody()), hoistedLevel);
  inside.moveTo(over, pass.getInductionVar());
  if (over & inside.axes[1].set())
    inside.peel(inside);
  preload(inside, Work{SmallVector<NodeId>(reductions), {}, {}});
  // The term of a cross reduction may need what the body reduces. Any other
  // must be read before the body's updates.
  bool isBodyFirst = schedule.crosses;
  if (isBodyFirst)
    body(inside);
  SmallVector<Value> totals;
  for (auto [id, total] : llvm::zip(reductions, pass.getRegionIterArgs()))
    totals.push_back(combine(inside.builder, nest.nodes[id].combiner, total,
                             fold(inside, id, termOf(inside, id), true)));
  if (!isBodyFirst)
    body(inside);
  scf::YieldOp::create(inside.builder, nest.loc, totals);
  cursor.builder.setInsertionPointAfter(pass);
  for (auto [id, total] : llvm::zip(reductions, pass.getResults()))
    cursor.define(id, fold(cursor, id, total, false));
}

void RowsBuilder::peelForFirstRows(Variables over) {
  Cursor firstRows(cursor, cursor.builder, std::nullopt);
  firstRows.moveTo(over, share.first);
  cursor.peel(firstRows);
}

/// Each block takes whole rows in turn, and keeps their sums by column.
void RowsBuilder::runCrossing() {
  Variables rows = nest.space.variables() & ~schedule.reduced & ~share.set();
  cursor.moveTo(schedule.reduced, cursor.index.constant(0));
  peelForFirstRows(rows);
  SmallVector<NodeId> crossing;
  for (auto [id, node] : llvm::enumerate(nest.nodes))
    if (node.reduced == rows)
      crossing.push_back(id);
  SmallVector<Work> work =
      findWork([&](Variables v) { return !(v & share.set()); });
  loop(rows, crossing, 0, [&](Cursor &inside) {
    stay(inside, work, inside.bound() & ~share.set());
  });
  for (const Store &store : nest.stores)
    if (store.variables & share.set())
      cursor.store(store, 0);
}

void RowsBuilder::run(std::optional<unsigned> part) {
  Variables reduced = schedule.reduced, parts = setOf(part);
  Variables kept = nest.space.variables() & ~reduced & ~parts;
  cursor.style.parts = parts;
  if (!schedule.crosses && schedule.row)
    cursor.style.beforeRows = Traffic(nest).nearerThan(*schedule.row, kept);
  share = dealBlocks(kernel, cursor, schedule.crosses ? 0 : kept, part);
  if (schedule.crosses)
    return runCrossing();
  if (!reduced || (tiling.isPersistent && !part)) {
    cursor.moveTo(reduced, cursor.index.constant(0));
    cursor.peel(cursor);
    return stay(cursor, findWork([](Variables) { return true; }), kept);
  }
  if (kept & cursor.axes[1].set())
    peelForFirstRows(reduced);
  SmallVector<Work> inner = findWork([&](Variables v) { return v & reduced; });
  SmallVector<Work> outer =
      findWork([&](Variables v) { return !(v & reduced); });
  for (const Work &work : inner)
    if (!work.empty())
      loop(reduced, work.reductions, ~0U,
           [&](Cursor &inside) { finish(inside, work, kept | reduced); });
  stay(cursor, outer, kept | parts);
}

} // namespace

void buildRows(KernelBuilder &kernel, const NestSchedule &schedule,
               const Machine &machine, std::optional<unsigned> part) {
  RowsBuilder(kernel, schedule, machine).run(part);
}

} // namespace tilewright::graph
