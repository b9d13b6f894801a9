//===- Schedule.cpp - How a nest is laid over tiles and blocks ------------===//

#include "Schedule.h"

#include <cmath>
#include <map>

namespace tilewright::graph {
namespace {

struct WeightedAccess {
  Index address;
  Variables variables;
  int64_t elementBytes;
  /// Its bytes in all. Stores count double, as narrow ones cost more.
  double weight;

  bool runsAlong(std::optional<unsigned> variable) const {
    return variable && address.slope(variableAtom(*variable)) == 1;
  }
};

class Chooser {
public:
  Chooser(const Nest &nest, const Machine &machine);

  Refusable<NestSchedule> chooseRows(bool maySplit);
  /// Refuses all but matmuls whose operands are in memory.
  Refusable<NestSchedule> chooseMatmul();
  bool isMatmul(const Node &node) const;

private:
  /// The one along which most bytes are contiguous, or else the longest.
  std::optional<unsigned> mostContiguous(Variables among) const;
  std::optional<unsigned> longest(Variables among) const;
  int64_t most(std::optional<unsigned> variable) const {
    return nest.most(setOf(variable));
  }
  /// Sets the reference too. `fixed` must not move the start of a row.
  Alignment alignmentOf(Variables spanned, std::optional<unsigned> row,
                        std::optional<unsigned> col, Variables fixed);
  const char *findReduced();
  void describeAccesses(Problem &problem);
  void findBuffers(Problem &problem);

  const Nest &nest;
  const Machine &machine;
  Variables all;
  SmallVector<unsigned> levels;
  SmallVector<WeightedAccess> accesses;
  NestSchedule s;
};

Chooser::Chooser(const Nest &nest, const Machine &machine)
    : nest(nest), machine(machine), all(nest.space.variables()),
      levels(nest.levels()) {
  auto add = [&](const Index &address, Variables variables, unsigned buffer,
                 double factor) {
    int64_t bytes = bytesOf(nest.buffers[buffer].element);
    accesses.push_back({address, variables, bytes,
                        factor * static_cast<double>(bytes) *
                            static_cast<double>(nest.most(variables))});
  };
  for (const Node &node : nest.nodes)
    if (node.kind == Node::Load)
      add(node.index, node.variables, node.buffer, 1);
  for (const Store &store : nest.stores)
    add(store.address, store.variables, store.buffer, 2);
}

std::optional<unsigned> Chooser::longest(Variables among) const {
  SmallVector<unsigned> list = listOf(among);
  if (list.empty())
    return std::nullopt;
  return *llvm::max_element(llvm::reverse(list), [&](unsigned a, unsigned b) {
    return most(a) < most(b);
  });
}

std::optional<unsigned> Chooser::mostContiguous(Variables among) const {
  std::optional<unsigned> best = longest(among);
  double heaviest = 0;
  for (unsigned variable : listOf(among)) {
    double weight = 0;
    // A small stride still uses most of what it fetches.
    for (const WeightedAccess &access : accesses)
      if (int64_t stride = access.address.slope(variableAtom(variable))
                               .constant()
                               .value_or(0))
        weight += access.weight / std::pow(static_cast<double>(stride), 2);
    if (weight > 0 && weight >= heaviest)
      std::tie(best, heaviest) = std::pair(variable, weight);
  }
  return best;
}

Alignment Chooser::alignmentOf(Variables spanned, std::optional<unsigned> row,
                               std::optional<unsigned> col, Variables fixed) {
  const WeightedAccess *heaviest = nullptr;
  for (const WeightedAccess &access : accesses)
    if (access.runsAlong(col) && (access.variables & spanned) == spanned &&
        (!heaviest || access.weight > heaviest->weight))
      heaviest = &access;
  if (!heaviest)
    return {};
  s.reference = heaviest->address - variableAtom(*col);
  Alignment alignment = {8 * heaviest->elementBytes,
                         s.reference.alignment(kMostAlignment)};
  if (row)
    alignment.pitch =
        s.reference.slope(variableAtom(*row)).alignment(kMostAlignment);
  alignment.mayPeel = llvm::all_of(listOf(fixed), [&](unsigned variable) {
    return s.reference.slope(variableAtom(variable)).alignment(kMostAlignment) *
               heaviest->elementBytes >=
           hw::kVectorBytes;
  });
  nest.space.forEachAtom(s.reference, [&](Atom atom) {
    alignment.mayPeel &=
        atom.kind == Atom::Symbol || atom.kind == Atom::Variable;
  });
  return alignment;
}

const char *Chooser::findReduced() {
  llvm::SmallSetVector<Variables, 2> sets;
  for (const Node &node : nest.nodes)
    if (node.kind == Node::Reduce)
      sets.insert(node.reduced);
  s.reduced = sets.empty() ? 0 : sets[0];
  if (sets.size() <= 1)
    return nullptr;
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

void Chooser::describeAccesses(Problem &problem) {
  Variables row = setOf(s.row), col = setOf(s.col);
  problem.movedBytes = 0;
  for (const WeightedAccess &access : accesses) {
    Variables spanned = access.variables & (row | col);
    if (spanned == (row | col))
      problem.movedBytes += access.elementBytes;
    problem.sharesCols |= row && spanned == col;
    problem.transposes |=
        !s.reduced && spanned == (row | col) && access.runsAlong(s.row) &&
        !access.runsAlong(s.col) &&
        std::min(problem.rows, problem.cols) >= kMostAlignment;
    nest.space.forEachAtom(access.address, [&](Atom atom) {
      problem.gathersRows |= atom.kind != Atom::Variable &&
                             access.runsAlong(s.col) &&
                             nest.space.variablesOf(atom) & row;
    });
  }
  problem.movedBytes = std::max<int64_t>(problem.movedBytes, 1);
  for (const Node &node : nest.nodes)
    if ((node.variables & (row | col)) == (row | col))
      problem.arithmetic += node.arithmetic();
  Variables looped = s.crosses ? all : s.reduced & col ? 0 : s.reduced;
  problem.alignment =
      alignmentOf(row | col, s.row, s.col, looped & ~row & ~col);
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
  s.col = mostContiguous(all);
  if (const char *why = findReduced())
    return why;
  Variables col = setOf(s.col), rest = all & ~col;
  if (!s.reduced) {
    s.row = mostContiguous(rest);
    if (most(s.row) < kMostAlignment)
      s.row = longest(rest);
  } else {
    s.row = longest(rest & s.reduced ? rest & s.reduced : rest);
  }
  Variables row = setOf(s.row);
  Problem problem = {
      .rows = most(s.row),
      .cols = most(s.col),
      .reducesRows = (row & s.reduced) != 0,
      .reducesCols = (col & s.reduced) != 0,
      .otherKept = nest.most(rest & ~row & ~s.reduced),
      .otherReduced = nest.most(rest & ~row & s.reduced),
      .isBounded = nest.tensors->isBounded(nest.space.volume(s.reduced)) &&
                   !(rest & ~row & s.reduced),
      .maySplit = maySplit};
  describeAccesses(problem);
  findBuffers(problem);
  std::optional<Tiling> tiling = chooseTiling(problem, machine);
  if (!tiling)
    return s.crosses
               ? "a row and its column sums do not fit on chip"
               : "the rows do not fit on chip, and are too few to fill it";
  s.tiling = *tiling;
  s.revisits = problem.revisits;
  s.transposes = problem.transposes && machine.gpu;
  if (!tiling->isPersistent)
    s.buffers.clear();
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

bool Chooser::isMatmul(const Node &node) const {
  std::optional<std::pair<NodeId, NodeId>> operands =
      matmulOperandsOf(nest, node);
  if (!operands)
    return false;
  Variables left = nest.nodes[operands->first].variables,
            right = nest.nodes[operands->second].variables;
  return left & ~right && right & ~left &&
         (left & right & node.reduced) == node.reduced;
}

Refusable<NestSchedule> Chooser::chooseMatmul() {
  constexpr int64_t kMostMatmuls = 2;
  MatmulProblem problem = {.matmuls = 0};
  Variables rows = 0, cols = 0;
  int64_t operandBits = 0;
  for (const Node &node : nest.nodes) {
    if (node.kind != Node::Reduce)
      continue;
    if (!isMatmul(node))
      return "a matmul's tiles do not hold whole rows to reduce";
    auto [first, second] = *matmulOperandsOf(nest, node);
    for (NodeId id : {first, second}) {
      const Node *operand = &nest.nodes[id];
      operandBits = std::max(operandBits, tile::elementBits(operand->type));
      while (operand->is<arith::ExtFOp>())
        operand = &nest.nodes[operand->operands[0]];
      if (operand->kind != Node::Load || !operand->operands.empty())
        return "each block would compute a matmul's operand again";
    }
    Variables left = nest.nodes[first].variables,
              right = nest.nodes[second].variables;
    if (!problem.matmuls++) {
      std::tie(rows, cols) = std::pair(left & ~right, right & ~left);
      s.reduced = node.reduced;
    }
    if (node.reduced != s.reduced ||
        std::minmax({left & ~right, right & ~left}) !=
            std::minmax({rows, cols}))
      return "their matmuls have different shapes";
  }
  if (problem.matmuls > kMostMatmuls)
    return "the sums of so many matmuls do not fit on chip";
  if (llvm::any_of(
          nest.stores,
          [&](const Store &store) { return store.variables & s.reduced; }) ||
      llvm::any_of(nest.checks, [&](NodeId check) {
        return nest.nodes[check].variables & s.reduced;
      }))
    return "a matmul's kernel stores nothing of its operands' shape";

  s.k = mostContiguous(s.reduced);
  for (const Store &store : nest.stores)
    if (llvm::any_of(listOf(rows), [&](unsigned variable) {
          return store.address.slope(variableAtom(variable)) == 1;
        })) {
      std::swap(rows, cols);
      break;
    }
  s.row = longest(rows);
  s.col = mostContiguous(cols);
  problem.m = most(s.row);
  problem.leastM =
      nest.space.extent(*s.row).constant().value_or(problem.m / 2 + 1);
  problem.n = most(s.col);
  problem.k = most(s.k);
  problem.batches = nest.most(all & ~s.reduced & ~only(*s.row) & ~only(*s.col));
  problem.otherK = nest.most(s.reduced & ~only(*s.k));
  problem.alignment = alignmentOf(only(*s.col) | only(*s.k), s.col, s.k, 0);
  problem.alignment.mayPeel &=
      s.reduced == only(*s.k) && problem.alignment.elementBits == operandBits;
  problem.alignment.elementBits = operandBits;
  s.tiling = chooseTiling(problem, machine);
  s.name = "matmul";
  return s;
}

} // namespace

llvm::BitVector findLate(const Nest &nest, Variables reduced) {
  llvm::BitVector late(nest.nodes.size());
  for (auto [id, node] : llvm::enumerate(nest.nodes))
    late[id] = (node.kind == Node::Reduce && node.reduced == reduced) ||
               llvm::any_of(node.operands, [&](NodeId n) { return late[n]; });
  return late;
}

std::optional<std::pair<NodeId, NodeId>> matmulOperandsOf(const Nest &nest,
                                                          const Node &sum) {
  if (sum.kind != Node::Reduce || sum.combiner != tile::Combiner::Add ||
      !sum.type.isF32() || !nest.nodes[sum.operands[0]].is<arith::MulFOp>())
    return std::nullopt;
  ArrayRef<NodeId> sides = nest.nodes[sum.operands[0]].operands;
  const Node &left = nest.nodes[sides[0]], &right = nest.nodes[sides[1]];
  if (left.is<arith::ExtFOp>() && right.is<arith::ExtFOp>() &&
      nest.nodes[left.operands[0]].type == nest.nodes[right.operands[0]].type)
    return std::pair(left.operands[0], right.operands[0]);
  return std::pair(sides[0], sides[1]);
}

Refusable<NestSchedule> chooseSchedule(const Nest &nest, const Machine &machine,
                                       bool maySplit) {
  Chooser chooser(nest, machine);
  bool mustMultiply = false, mayMultiply = false;
  for (const Node &node : nest.nodes)
    if (chooser.isMatmul(node)) {
      mayMultiply = true;
      mustMultiply |= node.isContraction;
    }
  if (mayMultiply) {
    // A lone op must be scheduled, however slowly.
    if (Refusable<NestSchedule> matmul = Chooser(chooser).chooseMatmul();
        matmul || (mustMultiply && !nest.isAlone))
      return matmul;
  }
  return chooser.chooseRows(maySplit);
}

} // namespace tilewright::graph
