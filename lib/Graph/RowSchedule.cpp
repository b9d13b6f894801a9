//===- RowSchedule.cpp - The axes of pointwise nests and reductions -------===//

#include "Effort.h"
#include "Traffic.h"

#include <map>

namespace tilewright::graph {
namespace {

class Chooser {
public:
  Chooser(const Nest &nest, const Machine &machine)
      : nest(nest), machine(machine), all(nest.space.variables()),
        levels(nest.levels()), traffic(nest) {}

  Refusable<NestSchedule> chooseRows(bool maySplit);

private:
  const char *findReduced();
  void chooseRow();
  void findBuffers(Problem &problem);

  const Nest &nest;
  const Machine &machine;
  Variables all;
  SmallVector<unsigned> levels;
  Traffic traffic;
  NestSchedule s;
};

const char *Chooser::findReduced() {
  llvm::SmallSetVector<Variables, 2> sets;
  for (const Node &node : nest.nodes)
    if (node.kind == Node::Reduce)
      sets.insert(node.reduced);
  s.reduced = sets.empty() ? 0 : sets[0];
  if (sets.size() <= 1)
    return nullptr;
  // Other accesses are transposed, if the rows lie along the lighter ones.
  for (Variables set : sets)
    if (std::popcount(set) == 1 && !sets.contains(setOf(s.col)) &&
        llvm::any_of(traffic.accesses, [&](const WeightedAccess &access) {
          return access.variables == all && access.runsAlong(listOf(set)[0]);
        }))
      s.col = listOf(set)[0];
  s.reduced = setOf(s.col);
  Variables across = all & ~s.reduced;
  if (sets.size() > 2 || !sets.contains(s.reduced) || !sets.contains(across))
    return "they reduce over different axes";
  s.crosses = true;
  // The second kernel has the cross reductions' results, and no others.
  llvm::BitVector late = findLate(nest, across);
  llvm::BitVector needsRows(nest.nodes.size());
  for (auto [id, node] : llvm::enumerate(nest.nodes)) {
    if (node.reduced == across && node.variables != s.reduced)
      return "they reduce over different axes";
    bool usesLate =
        llvm::any_of(node.operands, [&](NodeId n) { return late[n]; });
    needsRows[id] =
        node.reduced != across &&
        (node.reduced || node.variables & across ||
         llvm::any_of(node.operands, [&](NodeId n) { return needsRows[n]; }));
    if (usesLate && (node.reduced || needsRows[id]))
      return "a reduction's result is needed by other blocks than its own";
  }
  for (const Store &store : nest.stores)
    if (late[store.value] && store.variables & across)
      return "a reduction's result is needed by other blocks than its own";
  return nullptr;
}

void Chooser::chooseRow() {
  Variables rest = all & ~setOf(s.col);
  Variables among = rest & s.reduced ? rest & s.reduced : rest;
  s.row = traffic.mostContiguous(among);
  bool isContiguous =
      llvm::any_of(traffic.accesses, [&](const WeightedAccess &access) {
        return access.variables & setOf(s.col) && access.runsAlong(s.row);
      });
  if (traffic.most(s.row) < kMostAlignment || (s.reduced && !isContiguous))
    s.row = traffic.longest(among);
  // Where data chooses each row, as a slot of a cache, a tile is better off
  // with the heads of one slot, whose addresses are even.
  constexpr int64_t kLeastRows = 4;
  Variables data = 0;
  for (const WeightedAccess &access : traffic.accesses)
    nest.space.forEachAtom(access.address, [&](Atom atom) {
      if (atom.kind == Atom::Datum)
        data |= nest.space.variablesOf(atom);
    });
  if (std::optional<unsigned> even = traffic.longest(among & ~data);
      !s.reduced && data & setOf(s.row) && traffic.most(even) >= kLeastRows)
    s.row = even;
}

/// A node is made in the first pass that needs it. It is a persistent buffer if
/// a later pass needs it too, and has the extents of its own variables.
void Chooser::findBuffers(Problem &problem) {
  SmallVector<std::pair<unsigned, unsigned>> passes(nest.nodes.size(),
                                                    {~0U, 0});
  std::map<unsigned, std::vector<PersistentBuffer>> live;
  auto need = [&](NodeId id, unsigned pass) {
    passes[id] = {std::min(passes[id].first, pass),
                  std::max(passes[id].second, pass)};
  };
  for (const Store &store : nest.stores) {
    need(store.value, levels[store.value]);
    problem.revisits |= levels[store.value] && store.variables & s.reduced;
  }
  for (NodeId check : nest.checks) {
    need(check, levels[check]);
    problem.revisits |=
        levels[check] && nest.nodes[check].variables & s.reduced;
  }
  for (NodeId id : llvm::reverse(llvm::seq<NodeId>(nest.nodes.size()))) {
    const Node &node = nest.nodes[id];
    bool isReduction = node.kind == Node::Reduce;
    problem.revisits |= isReduction && levels[id] > 1;
    problem.crossReductions += isReduction && node.reduced != s.reduced;
    for (NodeId operand : node.operands)
      need(operand, isReduction ? levels[id] - 1 : passes[id].first);
    if (passes[id].first == passes[id].second || !(node.variables & s.reduced))
      continue;
    for (unsigned pass : llvm::seq(passes[id].first, passes[id].second))
      live[pass].push_back({(node.variables & setOf(s.row)) != 0,
                            (node.variables & setOf(s.col)) != 0,
                            8 * bytesOf(node.type)});
    s.buffers.push_back(nest.most(node.variables & s.reduced));
  }
  Tiling whole = {.rows = problem.reducesRows ? problem.rows : 1,
                  .cols = problem.cols};
  double most = 0;
  for (auto &[pass, buffers] : live) {
    double bits = 0;
    for (const PersistentBuffer &buffer : buffers)
      bits += static_cast<double>(elementsOf(buffer, whole)) *
              static_cast<double>(buffer.elementBits);
    if (bits > most)
      std::tie(most, problem.buffers) = std::pair(bits, buffers);
  }
}

Refusable<NestSchedule> Chooser::chooseRows(bool maySplit) {
  s.col = traffic.mostContiguous(all);
  if (const char *why = findReduced())
    return why;
  chooseRow();
  Variables row = setOf(s.row), col = setOf(s.col), rest = all & ~col;
  Problem problem = {
      .rows = traffic.most(s.row),
      .cols = traffic.most(s.col),
      .reducesRows = (row & s.reduced) != 0,
      .reducesCols = (col & s.reduced) != 0,
      .otherKept = nest.most(rest & ~row & ~s.reduced),
      .otherReduced = nest.most(rest & ~row & s.reduced),
      .isBounded = nest.tensors->isBounded(nest.space.volume(s.reduced)) &&
                   !(rest & ~row & s.reduced),
      .maySplit = maySplit};
  problem.streamsWeights = llvm::any_of(
      nest.nodes, [&](const Node &node) { return nest.isWeights(node); });
  Variables looped = s.crosses ? all : s.reduced & col ? 0 : s.reduced;
  problem.alignment = traffic.alignmentOf(row | col, s.row, s.col,
                                          looped & ~row & ~col, s.reference);
  measureEffort(nest, s, problem);
  findBuffers(problem);
  s.ranked = rankTilings(problem, machine);
  if (s.ranked.empty())
    return "a row and its column sums do not fit on chip";
  s.tiling = s.ranked[0];
  s.problem = problem;
  s.revisits = problem.revisits;
  s.transposes = problem.transposed && machine.gpu;
  bool isContraction = llvm::any_of(
      nest.nodes, [](const Node &node) { return node.isContraction; });
  s.name = !s.reduced            ? "pointwise"
           : s.crosses           ? "inner and outer reduction"
           : isContraction       ? "matrix-vector"
           : problem.revisits    ? "normalisation"
           : problem.reducesCols ? "inner reduction"
                                 : "outer reduction";
  return s;
}

} // namespace

Refusable<NestSchedule> chooseRows(const Nest &nest, const Machine &machine,
                                   bool maySplit) {
  return Chooser(nest, machine).chooseRows(maySplit);
}

} // namespace tilewright::graph
