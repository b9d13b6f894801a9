//===- Lines.cpp - Kernels for scans and sorts ----------------------------===//
//
// A line is what one scan or sort runs along. There are three kinds of kernel:
//
// - A tile holds whole lines. Scans, reductions and a sort may then follow each
//   other, as in a softmax, its top k, and their running sum. A sort's results
//   have a variable of their own, and so a cursor of their own.
// - A loop takes a line's tiles in turn, and carries each scan's total.
// - With too few lines to fill the chip, each is cut into parts. A first kernel
//   stores each part's total. In a second, a part's loop starts from the fold
//   of the totals before it. No block waits for another, and the order is
//   fixed.
//
//===----------------------------------------------------------------------===//

#include "Effort.h"
#include "Ordered.h"
#include "Traffic.h"
#include "tilewright/Dialect/Tile/OrderingOps.h"
#include "tilewright/Dialect/Tile/Transforms/Rewrites.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace tilewright::graph {
namespace {

using tile::Combiner;

/// The function of a scan or of a reduction.
class Combining {
public:
  explicit Combining(const Node &node) : type(node.type) {
    combiner = node.kind == Node::Reduce
                   ? node.combiner
                   : tile::symbolizeCombiner(cast<StringAttr>(node.attribute));
  }

  TypedAttr identity() const {
    return tile::identityOf(combiner.value_or(Combiner::Max), type);
  }
  /// Of two scalars, or two tiles.
  Value apply(OpBuilder &builder, Value a, Value b) const;
  Value scan(OpBuilder &builder, Value tile, unsigned axis) const {
    return along<tile::ScanOp>(builder, tile, tile.getType(), axis);
  }
  Value reduce(OpBuilder &builder, Value tile, unsigned axis) const {
    SmallVector<int64_t, 2> shape(tile::typeOf(tile).getShape());
    return std::exchange(shape[axis], 1) == 1
               ? tile
               : along<tile::ReduceOp>(builder, tile,
                                       tile::typeOf(tile).clone(shape), axis);
  }

private:
  template <typename Op>
  Value along(OpBuilder &builder, Value tile, Type result,
              unsigned axis) const {
    Location loc = tile.getLoc();
    auto op = Op::create(builder, loc, TypeRange(result), ValueRange(tile),
                         axis, builder.getArrayAttr(identity()));
    OpBuilder inside(builder.getContext());
    Block *body =
        inside.createBlock(&op.getRegion(), {}, {type, type}, {loc, loc});
    tile::YieldOp::create(
        inside, loc, apply(inside, body->getArgument(0), body->getArgument(1)));
    return op.getResult(0);
  }

  Type type;
  /// None for `kLogAddExp`.
  std::optional<Combiner> combiner;
};

Value Combining::apply(OpBuilder &builder, Value a, Value b) const {
  using namespace arith;
  if (combiner)
    return tile::combine(builder, *combiner, a, b);
  tile::IndexBuilder ops{builder, b.getLoc()};
  Value most = ops.fold<MaximumFOp>(a, b);
  Value gap = ops.fold<SubFOp>(ops.fold<MinimumFOp>(a, b), most);
  Value ratio = ops.fold<math::ExpOp>(gap, type.isF32() ? FastMathFlags::afn
                                                        : FastMathFlags::none);
  Value sum = ops.fold<AddFOp>(most, ops.fold<math::Log1pOp>(ratio));
  // The gap between two equal infinities is NaN.
  return ops.select(ops.fold<CmpFOp>(CmpFPredicate::UNO, gap, gap), most, sum);
}

/// What a nest whose lines are cut into parts has besides.
struct Parts {
  /// The variable that says which part a block is, and one that counts through
  /// the others.
  unsigned own, other;
  /// For each scan: where its total goes, and the node that is the total of
  /// `other` if that comes before `own`, and else the identity.
  SmallVector<Store> totals = {};
  SmallVector<NodeId> earlier = {};
};

class LinesBuilder {
public:
  LinesBuilder(KernelBuilder &kernel, const NestSchedule &schedule,
               const Machine &machine, const Parts *parts);

  void holdLines();
  void totalParts();
  void walkLines();

private:
  /// Gives a cursor another variable along the lines, whole in its tile.
  void turn(Cursor &other, Variables variable) const;
  /// The operand of a scan or a reduction, with the identity past its ends.
  Value termOf(Cursor &at, const Node &node) const {
    return at.padded(node.operands[0], node.reduced | node.along,
                     Combining(node).identity());
  }
  Value sort(const Node &node, const Cursor &sorted);
  /// Goes through the block's tiles. `body` gives the next values of those
  /// that are carried.
  ValueRange loop(ValueRange starts,
                  function_ref<SmallVector<Value>(Cursor &, ValueRange)> body);

  const Nest &nest;
  const Tiling &tiling;
  const Machine &machine;
  const Parts *parts;
  /// The variable along the lines, its axis, and the variables across them.
  Variables line;
  unsigned axis;
  Variables kept;
  SmallVector<NodeId> scans;
  Cursor cursor;
  Share share;
};

LinesBuilder::LinesBuilder(KernelBuilder &kernel, const NestSchedule &schedule,
                           const Machine &machine, const Parts *parts)
    : nest(kernel.nest), tiling(schedule.tiling), machine(machine),
      parts(parts), line(schedule.reduced), axis(line == setOf(schedule.col)),
      kept(nest.space.variables() & ~line),
      cursor(kernel, OpBuilder::atBlockBegin(&kernel.function->front()),
             axesOf(schedule),
             // A thread's accesses share sectors if its run is longer than one.
             {.readsOnce = !parts && !nest.find(Node::Sort)}) {
  configure(kernel, tiling, machine);
  for (auto [id, node] : llvm::enumerate(nest.nodes)) {
    kept &= ~node.along;
    if (node.kind == Node::Scan)
      scans.push_back(id);
  }
  if (parts)
    kept &= ~only(parts->own) & ~only(parts->other);
  share = dealBlocks(kernel, cursor, kept,
                     parts ? std::optional(parts->own) : std::nullopt);
}

void LinesBuilder::turn(Cursor &other, Variables variable) const {
  int64_t extent = std::max<int64_t>(nest.most(variable), 1);
  int64_t threads = axis ? tiling.grid.across : tiling.grid.down;
  if (variable && machine.gpu)
    extent = threads * static_cast<int64_t>(llvm::PowerOf2Ceil(
                           llvm::divideCeilSigned(extent, threads)));
  other.axes[axis] = {variableIn(variable), extent, 1, std::nullopt,
                      tiling.grid.run};
  other.moveTo(variable, other.index.constant(0));
}

Value LinesBuilder::sort(const Node &node, const Cursor &sorted) {
  Value keys = cursor.padded(node.operands[0], node.reduced,
                             tile::identityOf(Combiner::Min, node.type));
  RankedTensorType type = tile::typeOf(keys);
  int64_t rows = type.getDimSize(0), wanted = nest.most(node.along);
  if (machine.gpu)
    wanted = static_cast<int64_t>(llvm::PowerOf2Ceil(wanted));
  keys = tile::SortOp::create(
      cursor.builder, nest.loc,
      type.clone({rows, std::clamp<int64_t>(wanted, 1, type.getDimSize(1))}),
      keys);
  return cursor.index.resize(keys, {rows, sorted.axes[1].extent});
}

void LinesBuilder::holdLines() {
  cursor.moveTo(line, cursor.index.constant(0));
  cursor.peel(cursor);
  const Node *sorting = nest.find(Node::Sort);
  Variables rank = sorting ? sorting->along : 0;
  Cursor sorted(cursor, cursor.builder, std::nullopt);
  turn(sorted, rank);
  preload(nest, cursor, [&](Variables own) { return !(own & rank); });
  for (auto [id, node] : llvm::enumerate(nest.nodes)) {
    if (node.kind == Node::Sort) {
      Value keys = sort(node, sorted);
      sorted.define(id, keys);
      if (!rank)
        cursor.define(id, keys);
    } else if (node.kind == Node::Scan) {
      Cursor &at = node.along == rank ? sorted : cursor;
      at.define(id, Combining(node).scan(at.builder, termOf(at, node), axis));
    } else if (node.kind == Node::Reduce) {
      Cursor &at = node.reduced == rank ? sorted : cursor;
      Value total = Combining(node).reduce(at.builder, termOf(at, node), axis);
      // A sum starts from 0, and so is never -0.
      if (node.combiner == Combiner::Add && isa<FloatType>(node.type))
        total = tile::combine(
            at.builder, node.combiner, total,
            tile::fill(at.builder, nest.loc, tile::typeOf(total), 0));
      cursor.define(id, total);
      sorted.define(id, total);
    }
  }
  finish(nest, cursor, kept, [&](Variables own) { return !(own & rank); });
  finish(nest, sorted, kept, [&](Variables own) { return own & rank; });
}

ValueRange LinesBuilder::loop(
    ValueRange starts,
    function_ref<SmallVector<Value>(Cursor &, ValueRange)> body) {
  const tile::IndexBuilder &index = cursor.index;
  Value tiles = cursor.scalar(cursor.steps(line));
  Value each = index.fold<arith::CeilDivSIOp>(tiles, share.stride);
  Value first = index.mul(share.first, each);
  Value last = index.min(index.add(first, each), tiles);
  auto pass = scf::ForOp::create(
      cursor.builder, nest.loc, first, last, index.constant(1), starts,
      [](OpBuilder &, Location, Value, ValueRange) {});
  cursor.builder.setInsertionPoint(pass);
  Cursor inside(cursor, OpBuilder::atBlockEnd(pass.getBody()), 0);
  inside.moveTo(line, pass.getInductionVar());
  inside.peel(inside);
  SmallVector<Value> next = body(inside, pass.getRegionIterArgs());
  scf::YieldOp::create(inside.builder, nest.loc, next);
  cursor.builder.setInsertionPointAfter(pass);
  return pass.getResults();
}

void LinesBuilder::totalParts() {
  auto starts = llvm::map_to_vector(scans, [&](NodeId id) {
    const Node &node = nest.nodes[id];
    return cursor.splat(cursor.typeOf(node.variables, node.type),
                        Combining(node).identity());
  });
  ValueRange tiles = loop(starts, [&](Cursor &at, ValueRange carried) {
    SmallVector<Value> next;
    for (auto [id, tile] : llvm::zip(scans, carried))
      next.push_back(Combining(nest.nodes[id])
                         .apply(at.builder, tile, termOf(at, nest.nodes[id])));
    return next;
  });
  for (auto [id, tile, store] : llvm::zip(scans, tiles, parts->totals)) {
    cursor.define(id,
                  Combining(nest.nodes[id]).reduce(cursor.builder, tile, axis));
    cursor.store(store, kept);
  }
}

void LinesBuilder::walkLines() {
  SmallVector<Value> starts;
  for (auto [n, id] : llvm::enumerate(scans)) {
    const Node &node = nest.nodes[id];
    Combining combining(node);
    if (!parts) {
      starts.push_back(
          cursor.splat(cursor.typeOf(node.variables & ~line, node.type),
                       combining.identity()));
      continue;
    }
    Cursor others(cursor, cursor.builder, std::nullopt);
    turn(others, only(parts->other));
    starts.push_back(
        combining.reduce(others.builder, others.get(parts->earlier[n]), axis));
  }
  auto isAlong = [&](Variables own) { return (own & line) != 0; };
  loop(starts, [&](Cursor &at, ValueRange carried) {
    preload(nest, at, [&](Variables own) {
      return isAlong(own) && !(own & ~at.bound());
    });
    SmallVector<Value> next;
    for (auto [id, carry] : llvm::zip(scans, carried)) {
      Combining combining(nest.nodes[id]);
      Value terms = termOf(at, nest.nodes[id]);
      // In this order, the two share a barrier.
      Value own = combining.scan(at.builder, terms, axis);
      Value total = combining.reduce(at.builder, terms, axis);
      Value before = at.index.fold<tile::BroadcastOp>(own.getType(), carry);
      at.define(id, combining.apply(at.builder, before, own));
      next.push_back(combining.apply(at.builder, carry, total));
    }
    finish(nest, at, kept | line, isAlong);
    return next;
  });
  finish(nest, cursor, kept | share.set(), std::not_fn(isAlong));
}

/// Gives a nest the variables, buffers and nodes of its parts' totals.
Parts addParts(Nest &nest, const NestSchedule &schedule) {
  int64_t count = schedule.tiling.parts;
  Index own = nest.space.addVariable(count),
        other = nest.space.addVariable(count);
  Parts parts = {*variableIn(nest.space.variablesOf(own)),
                 *variableIn(nest.space.variablesOf(other))};
  MLIRContext *context = nest.loc.getContext();
  Guard isEarlier = {{other, own}};
  for (NodeId id : llvm::seq<NodeId>(nest.nodes.size())) {
    Node scan = nest.nodes[id];
    if (scan.kind != Node::Scan)
      continue;
    // A tile's columns are neighbours in memory.
    Variables lines = scan.variables & ~scan.along,
              inner = lines & setOf(schedule.col), outer = lines & ~inner;
    auto addressOf = [&](const Index &part) {
      return (nest.space.flat(outer) * count + part) *
                 nest.space.volume(inner) +
             nest.space.flat(inner);
    };
    auto buffer = static_cast<unsigned>(nest.buffers.size());
    nest.buffers.push_back(
        {{}, scan.type, 0, nest.space.volume(lines) * count});
    parts.totals.push_back(
        {buffer, addressOf(own), lines | only(parts.own), id});
    NodeId holds = nest.add({.kind = Node::Inside,
                             .type = IntegerType::get(context, 1),
                             .guard = isEarlier});
    NodeId total = nest.add({.kind = Node::Load,
                             .type = scan.type,
                             .buffer = buffer,
                             .index = addressOf(other),
                             .guard = isEarlier});
    NodeId identity = nest.add({.kind = Node::Constant,
                                .type = scan.type,
                                .attribute = Combining(scan).identity()});
    parts.earlier.push_back(nest.add(
        Node::of<arith::SelectOp>(scan.type, {holds, total, identity})));
  }
  return parts;
}

/// Every scan, sort and reduction must run along `line`, or along `rank`, which
/// counts through the sorted results.
const char *checkLines(const Nest &nest, Variables line, Variables rank) {
  auto hasBoth = [&](Variables own) { return own & line && own & rank; };
  for (const Node &node : nest.nodes) {
    Variables own = node.reduced | node.along;
    if (node.kind == Node::Sort ? node.reduced != line || node.along != rank
                                : own && own != line && own != rank)
      return "they scan, sort or reduce along different axes";
    if (hasBoth(node.kind == Node::Sort ? nest.nodes[node.operands[0]].variables
                                        : node.variables | own))
      return "one pairs each of a sort's results with all of its operands";
    if (node.isContraction)
      return "a matmul shares no kernel with a scan or a sort";
  }
  if (llvm::any_of(nest.stores,
                   [&](const Store &each) { return hasBoth(each.variables); }))
    return "one pairs each of a sort's results with all of its operands";
  return nullptr;
}

} // namespace

Refusable<NestSchedule> chooseLines(const Nest &nest, const Machine &machine) {
  /// With fewer columns than this, a tile's rows would be less than a sector.
  constexpr int64_t kLeastCols = 4;
  const Node *sorting = nest.find(Node::Sort);
  Variables line = sorting ? sorting->reduced : nest.find(Node::Scan)->along,
            rank = sorting ? sorting->along : 0;
  if (const char *why = checkLines(nest, line, rank))
    return why;

  Traffic traffic(nest);
  Variables across = nest.space.variables() & ~line & ~rank;
  NestSchedule s;
  s.name = sorting ? "sort" : "scan";
  s.reduced = line;
  s.col = traffic.mostContiguous(across | line);
  bool runsDown =
      !sorting && setOf(s.col) != line && traffic.most(s.col) >= kLeastCols;
  std::optional<unsigned> lines =
      setOf(s.col) == line ? traffic.longest(across) : s.col;
  s.row = runsDown ? variableIn(line) : lines;
  s.col = runsDown ? lines : variableIn(line);

  LineProblem problem = {
      .length = nest.most(line),
      .lines = traffic.most(lines),
      .others = nest.most(across & ~setOf(lines)),
      .runsDown = runsDown,
      .isBounded = nest.tensors->isBounded(nest.space.volume(line)),
      .alignment = traffic.alignmentOf(line | setOf(lines), s.row, s.col, 0,
                                       s.reference),
      .needsWholeLines = sorting || nest.find(Node::Reduce),
      .maySplit = llvm::all_of(nest.levels(), [](unsigned n) { return n < 2; }),
      .keyBits = sorting ? 8 * bytesOf(sorting->type) : 0,
      .kept = nest.most(rank),
      .totals = {static_cast<double>(nest.bytes())}};
  // Accesses that run backwards are coalesced only one element at a time.
  if (llvm::none_of(traffic.accesses, [&](const WeightedAccess &access) {
        return access.runsAlong(s.col);
      }))
    problem.alignment.start = 1;
  for (const Node &node : nest.nodes)
    if (node.variables & (line | rank))
      problem.totals.instructions +=
          static_cast<double>(nest.most(across | node.variables)) *
          instructionsOf(nest, node);
  std::optional<Tiling> tiling = chooseTiling(problem, machine);
  if (!tiling)
    return sorting ? "a sort's lines must be known to fit on chip"
           : problem.needsWholeLines
               ? "the lines do not fit on chip"
               : "the lines are too few to fill the chip, unless they are cut";
  s.tiling = *tiling;
  return s;
}

SmallVector<Stage, 2> stagesOfLines(const Nest &nest,
                                    const NestSchedule &schedule,
                                    const Machine &machine) {
  Nest whole = nest;
  std::optional<Parts> parts;
  if (schedule.tiling.parts > 1)
    parts = addParts(whole, schedule);
  auto stage = [&](void (LinesBuilder::*step)()) {
    return Stage{whole, [&schedule, &machine, parts, step](auto &kernel) {
                   LinesBuilder builder(kernel, schedule, machine,
                                        parts ? &*parts : nullptr);
                   (builder.*step)();
                 }};
  };
  if (parts)
    return {stage(&LinesBuilder::totalParts), stage(&LinesBuilder::walkLines)};
  return {stage(schedule.tiling.isPersistent ? &LinesBuilder::holdLines
                                             : &LinesBuilder::walkLines)};
}

} // namespace tilewright::graph
