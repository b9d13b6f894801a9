//===- Dequantising.cpp - Thin matmuls whose weights are computed ---------===//
//
// With few tokens, one block sees each weight, so it can widen, unpack and
// scale it on the way to the tensor cores. Those ops may be any pointwise ones.
//
// Their views have cut K into loops, such as groups g, bytes b and halves h.
// Here those become one loop again, with quotients where the weights repeat:
//
//   x[128 g + 2 b + h] * f(packed[64 g + b], h, scale[g])
//   x[k]               * f(packed[k / 2], k - 2 (k / 2), scale[k / 128])
//
//===----------------------------------------------------------------------===//

#include "Effort.h"
#include "Schedule.h"
#include "Traffic.h"
#include "tilewright/Heuristics/DequantisingTiling.h"

namespace tilewright::graph {
namespace {

constexpr size_t kMostMatmuls = 2;

/// Makes one variable of all the `reduced`, which count through K in this
/// order. False if an index from data depends on them.
bool join(Nest &nest, ArrayRef<unsigned> reduced, unsigned &k) {
  Space &space = nest.space;
  SmallVector<Index> extents;
  Variables all = 0;
  for (unsigned variable : reduced) {
    extents.push_back(space.extent(variable));
    all |= only(variable);
  }
  Index whole = space.addVariable(product(extents));
  k = *variableIn(space.variablesOf(whole));
  SmallVector<Index> digits = space.unflatten(whole, extents);
  bool isPlain = true;
  auto rewrite = [&](Index &index) {
    index = index.replace([&](Atom atom) -> Index {
      if (!(space.variablesOf(atom) & all))
        return atom;
      isPlain &= atom.kind == Atom::Variable;
      return isPlain
                 ? digits[llvm::find(reduced, atom.number) - reduced.begin()]
                 : atom;
    });
  };
  for (Node &node : nest.nodes) {
    rewrite(node.index);
    for (Bound &bound : node.guard)
      rewrite(bound.value);
    for (Variables *set : {&node.variables, &node.reduced})
      if (*set & all)
        *set = (*set & ~all) | only(k);
  }
  space.remove(all);
  return isPlain;
}

/// Gives the nest one loop along K, along which the tokens are contiguous.
std::optional<unsigned> findK(Nest &nest, Variables reduced, NodeId tokens) {
  const Index &address = nest.nodes[tokens].index;
  SmallVector<unsigned> order = listOf(reduced);
  auto strideOf = [&](unsigned variable) {
    return address.slope(variableAtom(variable)).constant().value_or(0);
  };
  llvm::sort(order,
             [&](unsigned a, unsigned b) { return strideOf(a) > strideOf(b); });
  int64_t length = 1;
  for (unsigned variable : llvm::reverse(order)) {
    std::optional<int64_t> extent = nest.space.extent(variable).constant();
    if (!extent || strideOf(variable) != length)
      return std::nullopt;
    length *= *extent;
  }
  unsigned k = order[0];
  bool hasRoom = nest.space.hasRoomForVariable();
  return order.size() == 1 || (hasRoom && join(nest, order, k))
             ? std::optional(k)
             : std::nullopt;
}

} // namespace

Refusable<NestSchedule> chooseDequantising(Nest &nest, const Machine &machine) {
  const char *refusal = "it is no thin matmul of computed weights";
  std::optional<NodeId> tokens;
  SmallVector<NodeId> weights;
  Variables reduced = 0;
  for (const Node &node : nest.nodes) {
    if (node.kind != Node::Reduce)
      continue;
    auto operands = matmulOperandsOf(nest, node);
    if (!operands || !node.isContraction)
      return refusal;
    auto [own, other] = *operands;
    if (nest.nodes[own].kind != Node::Load)
      std::swap(own, other);
    weights.push_back(other);
    if (tokens.value_or(own) != own || (tokens && node.reduced != reduced) ||
        nest.nodes[other].variables != nest.nodes[weights[0]].variables ||
        nest.nodes[other].kind != Node::Compute || nest.levels()[other] > 0)
      return refusal;
    std::tie(tokens, reduced) = std::pair(own, node.reduced);
  }
  if (!tokens || weights.size() > kMostMatmuls)
    return refusal;
  const Node &right = nest.nodes[*tokens], &left = nest.nodes[weights[0]];
  Variables rows = left.variables & ~right.variables,
            cols = right.variables & ~left.variables;
  auto isInner = [&](Variables variables) { return variables & reduced; };
  if (right.kind != Node::Load || bytesOf(right.type) != 2 ||
      !right.guard.empty() || !right.operands.empty() || !rows ||
      (left.variables & reduced) != reduced || std::popcount(cols) > 1 ||
      nest.most(cols) > kMostTokens || nest.most(rows) <= kMostTokens ||
      !nest.tensors->isBounded(nest.space.volume(cols)) ||
      llvm::any_of(
          nest.stores,
          [&](const Store &each) { return isInner(each.variables); }) ||
      llvm::any_of(nest.checks, [&](NodeId id) {
        return isInner(nest.nodes[id].variables);
      }))
    return refusal;

  DequantisingProblem problem = {.tokens = nest.most(cols),
                                 .k = nest.most(reduced),
                                 .matmuls = std::ssize(weights),
                                 .bytes = 0};
  auto count = static_cast<double>(nest.most(left.variables) * problem.matmuls);
  for (const Node &node : nest.nodes) {
    if (!(node.variables & rows) || !isInner(node.variables) ||
        node.variables & ~left.variables)
      continue;
    double share = static_cast<double>(nest.most(node.variables)) / count;
    problem.instructions += share * instructionsOf(nest, node);
    if (node.kind == Node::Load)
      problem.bytes += share * static_cast<double>(bytesOf(node.type));
  }
  NestSchedule s;
  s.name = "matmul";
  s.dequantises = true;
  s.row = Traffic(nest).longest(rows);
  s.k = findK(nest, reduced, *tokens);
  if (!s.k || problem.bytes == 0 || count == 0 ||
      (right.index - variableAtom(*s.k)).alignment(hw::kVectorBytes) * 2 <
          hw::kVectorBytes)
    return refusal;
  s.reduced = only(*s.k);
  s.col = variableIn(cols);
  if (!s.col) {
    s.col = nest.addUnitAxis(*tokens);
    // TMA wants a distance between rows, even of one.
    int64_t pitch = llvm::alignTo(problem.k, hw::kVectorBytes);
    nest.nodes[*tokens].index =
        right.index + Index(variableAtom(*s.col)) * pitch;
  }
  problem.weightRows = nest.most(only(*s.row));
  problem.batches = nest.most(nest.space.variables() & ~s.reduced &
                              ~only(*s.row) & ~only(*s.col));
  s.ranked = rankTilings(problem, machine);
  if (s.ranked.empty())
    return refusal;
  s.tiling = s.ranked[0];
  return s;
}

} // namespace tilewright::graph
