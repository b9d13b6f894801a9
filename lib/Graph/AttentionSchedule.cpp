//===- AttentionSchedule.cpp - Which nests are attention, and along what --===//
//
// A tile's rows are whatever shares its keys and values: the queries of a
// sequence, or in decoding the heads of a group. Views have vanished into the
// addresses by now, so a cache is read where it lies, through any expansion or
// table of pages.
//
//===----------------------------------------------------------------------===//

#include "Attention.h"
#include "Effort.h"
#include "Traffic.h"

#include "mlir/Dialect/Math/IR/Math.h"

namespace tilewright::graph {
namespace {

NodeId idOf(const Nest &nest, Node::Kind kind) {
  return nest.find(kind) - nest.nodes.data();
}

/// The nodes that `root` is made of, but for what its reductions are.
llvm::BitVector findParts(const Nest &nest, NodeId root) {
  llvm::BitVector parts(nest.nodes.size());
  parts.set(root);
  for (NodeId id : llvm::reverse(llvm::seq(root + 1)))
    if (parts[id] && nest.nodes[id].kind != Node::Reduce)
      for (NodeId operand : nest.nodes[id].operands)
        parts.set(operand);
  return parts;
}

/// Besides its `Attend`, the nest may have one matmul, which only the scores
/// need.
const char *checkReductions(const Nest &nest) {
  const Node &attend = *nest.find(Node::Attend);
  const Node *sum = nest.find(Node::Reduce);
  if (llvm::count_if(nest.nodes, [](const Node &node) {
        return node.kind == Node::Reduce || node.kind == Node::Attend ||
               node.isOrdered();
      }) > 1 + !!sum)
    return "attention's kernel has room for no other reduction";
  Variables inner = attend.reduced;
  if (sum) {
    NodeId id = idOf(nest, Node::Reduce);
    auto operands = queriesAndKeysOf(nest, attend.reduced);
    auto needsSum = [&](NodeId other) { return findParts(nest, other)[id]; };
    if (!operands || std::popcount(sum->reduced) > 1 ||
        sum->reduced & (attend.variables | attend.reduced) ||
        !needsSum(attend.operands[kScore]) ||
        llvm::any_of(ArrayRef(attend.operands).drop_front(), needsSum) ||
        nest.nodes[operands->first].variables & attend.reduced ||
        !nest.space.extent(*variableIn(sum->reduced)).constant())
      return "attention's kernel has room for no other reduction";
    inner |= sum->reduced;
  }
  if (llvm::any_of(nest.stores,
                   [&](const Store &each) { return each.variables & inner; }))
    return "attention's kernel stores nothing of its operands' shape";
  return nullptr;
}

AttentionProblem problemOf(const Nest &nest, const NestSchedule &s) {
  const Node &attend = *nest.find(Node::Attend);
  Variables tile = only(*s.row) | only(*s.col);
  AttentionProblem problem = {
      .rows = nest.most(only(*s.row)),
      .keys = nest.most(attend.reduced),
      .batches = nest.most(nest.space.variables() & ~s.reduced & ~tile),
      .depth = s.depth ? nest.most(only(*s.depth)) : 0,
      .cols = nest.most(only(*s.col)),
      .elementBits = 8 * bytesOf(nest.nodes[attend.operands[kValue]].type),
      .isMasked = attend.operands.size() > kBias,
      .run = nest.most(only(*s.k))};
  if (auto operands = queriesAndKeysOf(nest, attend.reduced))
    problem.elementBits = std::max(
        problem.elementBits, 8 * bytesOf(nest.nodes[operands->first].type));
  for (llvm::BitVector parts = findParts(nest, attend.operands[kScore]);
       NodeId id : parts.set_bits())
    if (nest.nodes[id].variables & attend.reduced &&
        nest.nodes[id].kind != Node::Reduce)
      problem.instructions += instructionsOf(nest, nest.nodes[id]);
  return problem;
}

/// Each part leaves the sum of its values, weighted at its own greatest score:
///
///   scale[p] = exp(peak[p] - max over p of peak[p])
///   result = (sum over p of scale[p] sums[p]) / (sum over p of scale[p]
///   total[p])
TwoStages splitAttention(const Nest &nest, const NestSchedule &schedule) {
  using namespace arith;
  Nest both = nest;
  NodeId id = idOf(nest, Node::Attend);
  Type f32 = nest.nodes[id].type;
  auto statistic = [&](Node::Kind kind) {
    return both.add({.kind = kind,
                     .type = f32,
                     .operands = {id},
                     .reduced = only(*schedule.col)});
  };
  NodeId peaks = statistic(Node::Peak), totals = statistic(Node::Total);
  Variables parts =
      both.space.variablesOf(both.space.addVariable(schedule.tiling.parts));
  TwoStages stages = {both, both, *variableIn(parts)};
  Nest &first = stages.first, &second = stages.second;
  auto isInner = [&](NodeId check) {
    return nest.nodes[check].variables & schedule.reduced;
  };
  first.stores.clear();
  llvm::erase_if(first.checks, std::not_fn(isInner));
  llvm::erase_if(second.checks, isInner);

  auto fold = [&](tile::Combiner combiner, NodeId term) {
    return second.add({.kind = Node::Reduce,
                       .type = f32,
                       .operands = {term},
                       .combiner = combiner,
                       .reduced = parts});
  };
  auto atLeast = [&](NodeId value, float least) {
    NodeId floor = second.add({.kind = Node::Constant,
                               .type = f32,
                               .attribute = FloatAttr::get(f32, least)});
    return second.add(Node::of<MaximumFOp>(f32, {value, floor}));
  };
  NodeId peak = passOn(stages, peaks, schedule.row);
  NodeId top = atLeast(fold(tile::Combiner::Max, peak),
                       std::numeric_limits<float>::lowest());
  NodeId scale = second.add(Node::of<math::ExpOp>(
      f32, second.add(Node::of<SubFOp>(f32, {peak, top}))));
  auto sumScaled = [&](NodeId partial) {
    return fold(tile::Combiner::Add,
                second.add(Node::of<MulFOp>(f32, {scale, partial})));
  };
  NodeId total = sumScaled(passOn(stages, totals, schedule.row));
  if (nest.nodes[id].attribute)
    total = atLeast(total, std::numeric_limits<float>::min());
  NodeId sums = sumScaled(passOn(stages, id, schedule.col));
  NodeId result = second.add(Node::of<DivFOp>(f32, {sums, total}));
  second.nodes[id] = second.nodes[result];
  second.space.remove(schedule.reduced);
  first.prune();
  second.prune();
  return stages;
}

} // namespace

std::optional<std::pair<NodeId, NodeId>> queriesAndKeysOf(const Nest &nest,
                                                          Variables keys) {
  const Node *sum = nest.find(Node::Reduce);
  auto operands = sum ? matmulOperandsOf(nest, *sum) : std::nullopt;
  if (operands && nest.nodes[operands->first].variables & keys)
    std::swap(operands->first, operands->second);
  return operands;
}

Refusable<NestSchedule> chooseAttention(Nest &nest, const Machine &machine) {
  if (const char *why = checkReductions(nest))
    return why;
  NodeId id = idOf(nest, Node::Attend);
  Node &attend = nest.nodes[id];
  NestSchedule s;
  s.name = "attention";
  SmallVector<NodeId, 2> streamed = {attend.operands[kValue]}, perRow = {id};
  auto operands = queriesAndKeysOf(nest, attend.reduced);
  if (operands) {
    streamed.push_back(operands->second);
    perRow.push_back(idOf(nest, Node::Reduce));
    s.depth = variableIn(nest.nodes[perRow.back()].reduced);
  }
  if (!attend.reduced) {
    attend.reduced = only(nest.addUnitAxis(ArrayRef(perRow).drop_front()));
    // What is made of the result has no keys.
    for (Node &node : MutableArrayRef(nest.nodes).drop_front(id))
      node.variables &= ~attend.reduced;
    for (Store &store : nest.stores)
      store.variables &= ~attend.reduced;
  }
  if (!attend.along)
    attend.along = only(nest.addUnitAxis(id));
  Variables rows = attend.variables & ~attend.along, data = 0;
  for (NodeId each : streamed) {
    rows &= ~nest.nodes[each].variables;
    if (nest.nodes[each].kind == Node::Load)
      for (NodeId datum : nest.nodes[each].operands)
        data |= nest.nodes[datum].variables;
  }
  Traffic traffic(nest);
  s.row = rows ? traffic.longest(rows) : nest.addUnitAxis(perRow);
  s.col = variableIn(attend.along);
  // A step stays within a page, and so has one address.
  s.k = traffic.longest(attend.reduced & ~data ? attend.reduced & ~data
                                               : attend.reduced);
  if (attend.operands.size() > kBias)
    if (const Index &key = nest.nodes[attend.operands[kKey]].index;
        std::popcount(attend.reduced) > 1)
      for (unsigned variable : listOf(attend.reduced))
        if (key.slope(variableAtom(variable)) == 1)
          s.k = variable;
  s.reduced = attend.reduced | setOf(s.depth);

  s.ranked = rankTilings(problemOf(nest, s), machine);
  if (s.ranked.empty())
    return "the keys are too long for a tile";
  s.tiling = s.ranked[0];
  bool isRepeated = nest.most(rows) > s.tiling.rows;
  if (isRepeated && !nest.isAlone && !llvm::all_of(streamed, [&](NodeId each) {
        return isInMemory(nest, each);
      }))
    return "each block would compute the keys or the values again";
  return s;
}

SmallVector<Stage, 2> stagesOfAttention(const Nest &nest,
                                        const NestSchedule &schedule,
                                        const Machine &machine) {
  int64_t depth = paddedDepthOf(problemOf(nest, schedule), machine);
  auto stageOf = [&](const Nest &own, std::optional<unsigned> part) {
    return Stage{own, [&, depth, part](KernelBuilder &kernel) {
                   buildAttention(kernel, schedule, machine, depth, part);
                 }};
  };
  if (schedule.tiling.parts == 1)
    return {stageOf(nest, {})};
  auto [first, second, part] = splitAttention(nest, schedule);
  return {stageOf(first, part), foldingStage(std::move(second), machine)};
}

} // namespace tilewright::graph
