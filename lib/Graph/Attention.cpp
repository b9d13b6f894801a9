//===- Attention.cpp - The kernel of attention ----------------------------===//
//
// This is FlashAttention's loop, in ops on tiles. The passes that follow give
// it TMA, `wgmma` and ping-pong as they do any other kernel.
//
//   for each step through the keys that the spans leave:
//     scores = whatever the nest makes of queries * keys
//     at the edges of the spans: scores += bias
//     peak = max(peak, max of each row of scores)
//     weights = exp(scores - peak)
//     total = total * exp(old peak - peak) + sum of each row of weights
//     sums = sums * exp(old peak - peak) + weights * values
//   the epilogue, of sums / total
//
//===----------------------------------------------------------------------===//

#include "Attention.h"

#include "tilewright/Dialect/Tile/Transforms/Rewrites.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

#include <numbers>

namespace tilewright::graph {
namespace {

using namespace tile;

/// The keys and values that the L2 cache keeps while all the queries pass.
constexpr int64_t kCachedBytes = 24 << 20;

/// What the loop carries.
struct State {
  Value peak, total, sums;
};

/// The steps through the keys that have any weight, and those that need no
/// mask.
struct Spans {
  Value first, firstClear, lastClear, last;
};

class AttentionBuilder {
public:
  AttentionBuilder(KernelBuilder &kernel, const NestSchedule &schedule,
                   const Machine &machine, int64_t depth);
  void run(std::optional<unsigned> part);

private:
  bool isMasked() const { return attend.operands.size() > kBias; }
  /// Whether the spans, which count keys and rows, line up with the tiles.
  bool canUseSpans() const;
  Spans findSpans();
  /// A cursor with two of the four axes. With a `step`, it is at those keys.
  std::unique_ptr<Cursor> cursorFor(const OpBuilder &builder, const Axis &down,
                                    const Axis &across, Value step = {});
  /// Makes the checks that a cursor is the first to have the variables of.
  void check(Cursor &at);
  Value operand(Cursor &at, NodeId id);
  Value scoresAt(OpBuilder &builder, Value step, const Spans &spans);
  State advance(OpBuilder &builder, Value step, const Spans &spans,
                const State &old);
  void finish(const State &state, Variables once);

  KernelBuilder &kernel;
  const Nest &nest;
  const NestSchedule &schedule;
  const Tiling &tiling;
  const Machine &machine;
  const Node &attend;
  std::optional<std::pair<NodeId, NodeId>> factors;
  Axis rows, cols, keys, depth;
  Cursor cursor;
  Value queries;
  DenseSet<NodeId> checked;
};

AttentionBuilder::AttentionBuilder(KernelBuilder &kernel,
                                   const NestSchedule &schedule,
                                   const Machine &machine, int64_t depth)
    : kernel(kernel), nest(kernel.nest), schedule(schedule),
      tiling(schedule.tiling), machine(machine),
      attend(*nest.find(Node::Attend)),
      factors(queriesAndKeysOf(nest, attend.reduced)),
      rows{schedule.row, tiling.rows, 1, std::nullopt, tiling.grid.run},
      cols{schedule.col, tiling.cols, 1, std::nullopt, tiling.grid.run},
      keys{schedule.k, tiling.k, 1, std::nullopt, tiling.grid.run},
      depth{schedule.depth, depth, 1, std::nullopt, tiling.grid.run},
      cursor(kernel, OpBuilder::atBlockBegin(&kernel.function->front()),
             {rows, cols}, {.prefersPadded = true}) {}

bool AttentionBuilder::canUseSpans() const {
  if (!isMasked())
    return false;
  const Index &row = nest.nodes[attend.operands[kRow]].index,
              &key = nest.nodes[attend.operands[kKey]].index;
  Variables own = 0;
  for (NodeId id : ArrayRef(attend.operands).drop_front(kFirst))
    own |= nest.nodes[id].variables;
  bool rowsLineUp =
      !(own & rows.set()) ||
      ((row - variableAtom(*rows.variable)).alignment(AttendOp::kGroupRows) ==
       AttendOp::kGroupRows);
  bool keysLineUp =
      key == nest.space.flat(attend.reduced) &&
      (attend.reduced == keys.set() ||
       (listOf(attend.reduced).back() == keys.variable &&
        nest.space.extent(*keys.variable).alignment(keys.extent) ==
            keys.extent));
  return rowsLineUp && keysLineUp;
}

Spans AttentionBuilder::findSpans() {
  const IndexBuilder &index = cursor.index;
  Value zero = index.constant(0), step = index.constant(keys.extent);
  Value count = cursor.scalar(
      cursorFor(cursor.builder, rows, keys)->steps(attend.reduced));
  Value length = cursor.scalar(nest.space.volume(attend.reduced));
  auto below = [&](Value key) { return index.fold<arith::DivUIOp>(key, step); };
  auto above = [&](Value key) {
    return below(index.add(key, index.constant(keys.extent - 1)));
  };
  if (!canUseSpans()) {
    bool isWhole =
        nest.space.extent(*keys.variable).alignment(keys.extent) == keys.extent;
    return {zero, zero,
            isMasked()                     ? zero
            : isWhole                      ? count
            : attend.reduced == keys.set() ? below(length)
                                           : zero,
            count};
  }
  Spans all;
  Value lastRow = cursor.scalar(nest.space.extent(*rows.variable) - 1);
  for (int64_t row = 0; row < rows.extent; row += AttendOp::kGroupRows) {
    std::unique_ptr<Cursor> group =
        cursorFor(cursor.builder, {rows.variable}, {});
    Value start = cursor.scalar(variableAtom(*rows.variable));
    group->place(*rows.variable,
                 index.min(index.add(start, index.constant(row)), lastRow), {});
    auto merge = [&](Value &total, AttendOperand which, bool takesLeast) {
      NodeId id = attend.operands[which];
      group->get(id);
      Value own =
          index.fold<arith::IndexCastOp>(zero.getType(), group->uniform(id));
      own = index.min(index.fold<arith::MaxSIOp>(own, zero), length);
      total = !total       ? own
              : takesLeast ? index.min(total, own)
                           : index.fold<arith::MaxSIOp>(total, own);
    };
    merge(all.first, kFirst, true);
    merge(all.firstClear, kFirstClear, false);
    merge(all.lastClear, kLastClear, true);
    merge(all.last, kLast, false);
  }
  return {below(all.first), above(all.firstClear), below(all.lastClear),
          above(all.last)};
}

std::unique_ptr<Cursor> AttentionBuilder::cursorFor(const OpBuilder &builder,
                                                    const Axis &down,
                                                    const Axis &across,
                                                    Value step) {
  auto at = std::make_unique<Cursor>(cursor, builder, std::nullopt);
  at->axes = {down, across};
  at->style = {.prefersPadded = true,
               .needsAlignment = machine.gpu.has_value(),
               .transposes = true};
  if (across.variable && across.variable == depth.variable)
    at->moveTo(depth.set(), at->index.constant(0));
  if (step)
    at->moveTo(attend.reduced, step);
  return at;
}

void AttentionBuilder::check(Cursor &at) {
  // Variables that are placed, but are another tile's axes, have several
  // values.
  Variables own = at.axes[0].set() | at.axes[1].set();
  Variables known = own | (at.bound() & ~rows.set() & ~cols.set());
  for (NodeId id : nest.checks)
    if (Variables needed = nest.nodes[id].variables;
        needed & schedule.reduced && !(needed & ~known) &&
        (kernel.levels[id] == 0 || own == (rows.set() | keys.set())) &&
        checked.insert(id).second)
      at.check(id);
}

Value AttentionBuilder::operand(Cursor &at, NodeId id) {
  Value tile = at.padded(id, at.axes[0].set() | at.axes[1].set(),
                         at.builder.getZeroAttr(nest.nodes[id].type));
  check(at);
  return tile;
}

Value AttentionBuilder::scoresAt(OpBuilder &builder, Value step,
                                 const Spans &spans) {
  Variables both = rows.set() | keys.set();
  std::unique_ptr<Cursor> at = cursorFor(builder, rows, keys, step);
  // A tile that is not clipped would have to change threads.
  at->style = {};
  RankedTensorType type = at->typeOf(both, attend.type);
  if (factors) {
    Value right =
        operand(*cursorFor(builder, keys, depth, step), factors->second);
    at->define(nest.find(Node::Reduce) - nest.nodes.data(),
               DotOp::create(builder, nest.loc, queries,
                             builder.createOrFold<TransposeOp>(nest.loc, right),
                             fill(builder, nest.loc, type, 0)));
  }
  const IndexBuilder &index = at->index;
  Value scores = at->broadcast(at->get(attend.operands[kScore]), both);
  check(*at);
  if (!isMasked() && spans.lastClear == spans.last)
    return scores;
  Value isClear = index.fold<arith::AndIOp>(
      index.fold<arith::CmpIOp>(arith::CmpIPredicate::sge, step,
                                spans.firstClear),
      index.less(step, spans.lastClear));
  auto branch = scf::IfOp::create(builder, nest.loc, type, isClear, true);
  OpBuilder clear = branch.getThenBodyBuilder();
  scf::YieldOp::create(clear, nest.loc, scores);
  Cursor edge(*at, branch.getElseBodyBuilder(), std::nullopt);
  if (isMasked())
    scores = edge.index.fold<arith::AddFOp>(
        scores, edge.broadcast(edge.get(attend.operands[kBias]), both));
  Value left = edge.scalar(nest.space.extent(*keys.variable) -
                           variableAtom(*keys.variable));
  if (nest.space.extent(*keys.variable).alignment(keys.extent) < keys.extent)
    scores = MaskOp::create(
        edge.builder, nest.loc, scores, edge.index.constant(rows.extent), left,
        edge.splat(type, identityOf(Combiner::Max, attend.type)));
  scf::YieldOp::create(edge.builder, nest.loc, scores);
  return branch.getResult(0);
}

State AttentionBuilder::advance(OpBuilder &builder, Value step,
                                const Spans &spans, const State &old) {
  using namespace arith;
  IndexBuilder index{builder, nest.loc};
  auto like = [&](Value model, Value tile) {
    return index.fold<BroadcastOp>(model.getType(), tile);
  };
  auto fold = [&](Value tile, Combiner combiner) -> Value {
    return ReduceOp::create(builder, nest.loc, old.peak.getType(), tile,
                            combiner, 1)
        .getResult(0);
  };
  Value scores = scoresAt(builder, step, spans);
  Value values =
      operand(*cursorFor(builder, keys, cols, step), attend.operands[kValue]);
  Value peak =
      combine(builder, Combiner::Max, old.peak, fold(scores, Combiner::Max));
  auto weigh = [&](Value tile) {
    Value below = index.fold<SubFOp>(tile, like(tile, peak));
    return index.fold<math::Exp2Op>(
        index.fold<MulFOp>(
            below, fill(builder, nest.loc, typeOf(tile), std::numbers::log2e)),
        FastMathFlags::afn);
  };
  Value scale = weigh(old.peak), weights = weigh(scores);
  Value total = index.fold<math::FmaOp>(old.total, like(old.total, scale),
                                        old.total.getType() == weights.getType()
                                            ? weights
                                            : fold(weights, Combiner::Add));
  Value sums = index.fold<MulFOp>(old.sums, like(old.sums, scale));
  if (Type narrow = getElementTypeOrSelf(values); narrow != attend.type)
    weights =
        ConvertOp::create(builder, nest.loc, typeOf(weights).clone(narrow),
                          weights, RoundingMode::NearestEven);
  return {peak, total, DotOp::create(builder, nest.loc, weights, values, sums)};
}

void AttentionBuilder::finish(const State &state, Variables once) {
  OpBuilder &builder = cursor.builder;
  const IndexBuilder &index = cursor.index;
  Value total = state.total, result = state.sums;
  if (total.getType() != state.peak.getType())
    total = ReduceOp::create(builder, nest.loc, state.peak.getType(), total,
                             Combiner::Add, 1)
                .getResult(0);
  if (tiling.parts == 1) {
    auto all = [&](float n) {
      return fill(builder, nest.loc, typeOf(total), n);
    };
    if (attend.attribute)
      total = combine(builder, Combiner::Max, total,
                      all(std::numeric_limits<float>::min()));
    Value inverse =
        index.fold<arith::DivFOp>(all(1), total, arith::FastMathFlags::afn);
    result = index.fold<arith::MulFOp>(
        result, index.fold<BroadcastOp>(result.getType(), inverse));
  }
  for (auto [id, node] : llvm::enumerate(nest.nodes))
    if (node.kind == Node::Attend || node.kind == Node::Peak ||
        node.kind == Node::Total)
      cursor.define(id, node.kind == Node::Attend ? result
                        : node.kind == Node::Peak ? state.peak
                                                  : total);
  for (const Store &store : nest.stores)
    cursor.get(store.value);
  for (NodeId id : nest.checks)
    if (!(nest.nodes[id].variables & schedule.reduced))
      cursor.check(id);
  for (const Store &store : nest.stores)
    cursor.store(store, once);
}

void AttentionBuilder::run(std::optional<unsigned> part) {
  Variables kept = nest.space.variables() & ~schedule.reduced & ~setOf(part);
  // Under a causal mask the last rows take longest, and so go first: those of
  // all heads, unless their keys would then come from memory each time.
  const Node &values = nest.nodes[attend.operands[kValue]];
  if (isMasked() &&
      2 * nest.most(values.variables) * bytesOf(values.type) <= kCachedBytes)
    cursor.style.beforeRows = kept;
  Share share = dealBlocks(kernel, cursor, kept, part, isMasked());
  OpBuilder &builder = cursor.builder;
  if (factors)
    queries = operand(*cursorFor(builder, rows, depth), factors->first);
  Spans spans = findSpans();

  auto start = [&](int64_t width, float value) {
    return fill(builder, nest.loc,
                RankedTensorType::get({rows.extent, width}, attend.type),
                value);
  };
  // Warps that share a row keep their own sums of its weights, and so meet
  // once.
  bool sharesRows = machine.gpu && rows.extent < hw::kWarpGroupRows;
  // From the least finite peak on, a score of minus infinity has no weight.
  SmallVector<Value> starts = {start(1, std::numeric_limits<float>::lowest()),
                               start(sharesRows ? keys.extent : 1, 0),
                               start(cols.extent, 0)};
  auto loop = scf::ForOp::create(
      builder, nest.loc, cursor.index.add(spans.first, share.first), spans.last,
      share.stride, starts,
      [&](OpBuilder &inside, Location loc, Value step, ValueRange old) {
        State next = advance(inside, step, spans, {old[0], old[1], old[2]});
        scf::YieldOp::create(inside, loc,
                             ValueRange{next.peak, next.total, next.sums});
      });
  finish({loop.getResult(0), loop.getResult(1), loop.getResult(2)},
         kept | share.set());
  if (machine.gpu)
    Config{.scheduled = true,
           .threads = tiling.grid.threads(),
           .residents = tiling.residents,
           .tf32 = factors && allowsTf32(nest)}
        .attachTo(*kernel.function);
}

} // namespace

void buildAttention(KernelBuilder &kernel, const NestSchedule &schedule,
                    const Machine &machine, int64_t depth,
                    std::optional<unsigned> part) {
  AttentionBuilder(kernel, schedule, machine, depth).run(part);
}

} // namespace tilewright::graph
