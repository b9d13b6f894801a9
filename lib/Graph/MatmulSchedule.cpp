//===- MatmulSchedule.cpp - Which nests are matmuls, and along what -------===//

#include "Effort.h"
#include "Schedule.h"
#include "Traffic.h"

namespace tilewright::graph {
namespace {

/// Whether the lines of an access along `variable` are contiguous and aligned.
bool isAlignedAlong(const Index &address, unsigned variable, Type element,
                    int64_t bytes = hw::kVectorBytes) {
  Atom atom = variableAtom(variable);
  return address.slope(atom) == 1 &&
         (address - atom).alignment(bytes) * bytesOf(element) >= bytes;
}

/// Also counts the matmuls. Returns the width of their operands.
int64_t describeOperands(const Nest &nest, const NestSchedule &s,
                         MatmulProblem &problem) {
  int64_t bits = 0;
  for (const Node &sum : nest.nodes) {
    if (sum.kind != Node::Reduce)
      continue;
    ++problem.matmuls;
    auto [first, second] = *matmulOperandsOf(nest, sum);
    for (NodeId id : {first, second}) {
      const Node &node = nest.nodes[id];
      bits = std::max(bits, tile::elementBits(node.type));
      bool isRight = node.variables & only(*s.col);
      MatmulOperand &operand = isRight ? problem.right : problem.left;
      unsigned side = isRight ? *s.col : *s.row;
      bool isKMajor = node.index.slope(variableAtom(side)) != 1 ||
                      node.index.slope(variableAtom(*s.k)) == 1;
      // One that is widened first passes through registers.
      bool isLoad = node.kind == Node::Load;
      operand.isKMajor &= isLoad && isKMajor;
      unsigned along = isKMajor ? *s.k : side;
      bool isCut = llvm::any_of(node.guard, [&](const Bound &bound) {
        return nest.space.variablesOf(bound.value) & (only(side) | only(*s.k));
      });
      operand.isAligned &=
          isLoad && !isCut && isAlignedAlong(node.index, along, node.type);
      operand.isLineAligned &=
          isAlignedAlong(node.index, along, node.type, hw::kLineBytes);
    }
  }
  return bits;
}

Epilogue describeEpilogue(const Nest &nest, const NestSchedule &s) {
  Epilogue epilogue = {.storedBytes = 0};
  Variables tile = only(*s.row) | only(*s.col);
  auto count = [&](int64_t &bytes, const Index &address, Type element) {
    bytes += bytesOf(element);
    epilogue.isAligned &= isAlignedAlong(address, *s.col, element);
  };
  for (const Node &node : nest.nodes) {
    if ((node.variables & (tile | s.reduced)) != tile)
      continue;
    epilogue.instructions += instructionsOf(nest, node);
    if (node.kind == Node::Load)
      count(epilogue.loadedBytes, node.index, node.type);
  }
  for (const Store &store : nest.stores)
    if ((store.variables & tile) == tile)
      count(epilogue.storedBytes, store.address, nest.nodes[store.value].type);
  return epilogue;
}

} // namespace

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

bool isInMemory(const Nest &nest, NodeId id) {
  while (nest.nodes[id].is<arith::ExtFOp>())
    id = nest.nodes[id].operands[0];
  return nest.nodes[id].kind == Node::Load;
}

bool isMatmul(const Nest &nest, const Node &node) {
  std::optional<std::pair<NodeId, NodeId>> operands =
      matmulOperandsOf(nest, node);
  if (!operands)
    return false;
  Variables left = nest.nodes[operands->first].variables,
            right = nest.nodes[operands->second].variables;
  return left & ~right && right & ~left &&
         (left & right & node.reduced) == node.reduced;
}

bool allowsTf32(const Nest &nest) {
  return llvm::all_of(nest.nodes, [&](const Node &node) {
    if (node.kind != Node::Reduce)
      return true;
    return nest.nodes[node.operands[0]].allows(arith::FastMathFlags::afn);
  });
}

static MatmulProblem matmulProblemOf(const Nest &nest, const NestSchedule &s,
                                     Index &reference) {
  Traffic traffic(nest);
  MatmulProblem problem = {.matmuls = 0};
  int64_t operandBits = describeOperands(nest, s, problem);
  problem.m = traffic.most(s.row);
  problem.leastM =
      nest.space.extent(*s.row).constant().value_or(problem.m / 2 + 1);
  problem.n = traffic.most(s.col);
  problem.k = traffic.most(s.k);
  problem.batches = nest.most(nest.space.variables() & ~s.reduced &
                              ~only(*s.row) & ~only(*s.col));
  problem.otherK = nest.most(s.reduced & ~only(*s.k));
  problem.alignment =
      traffic.alignmentOf(only(*s.col) | only(*s.k), s.col, s.k, 0, reference);
  problem.alignment.mayPeel &=
      s.reduced == only(*s.k) && problem.alignment.elementBits == operandBits;
  problem.alignment.elementBits = operandBits;
  problem.allowsTf32 = allowsTf32(nest);
  problem.epilogue = describeEpilogue(nest, s);
  return problem;
}

Refusable<NestSchedule> chooseMatmul(const Nest &nest, const Machine &machine) {
  constexpr int64_t kMostMatmuls = 2;
  Traffic traffic(nest);
  NestSchedule s;
  int64_t matmuls = 0;
  Variables rows = 0, cols = 0;
  for (const Node &node : nest.nodes) {
    if (node.kind != Node::Reduce)
      continue;
    if (!isMatmul(nest, node))
      return "a matmul's tiles do not hold whole rows to reduce";
    auto [first, second] = *matmulOperandsOf(nest, node);
    if (!isInMemory(nest, first) || !isInMemory(nest, second))
      return "each block would compute a matmul's operand again";
    Variables left = nest.nodes[first].variables,
              right = nest.nodes[second].variables;
    if (!matmuls++) {
      std::tie(rows, cols) = std::pair(left & ~right, right & ~left);
      s.reduced = node.reduced;
    }
    if (node.reduced != s.reduced ||
        std::minmax({left & ~right, right & ~left}) !=
            std::minmax({rows, cols}))
      return "their matmuls have different shapes";
  }
  if (matmuls > kMostMatmuls)
    return "the sums of so many matmuls do not fit on chip";
  if (llvm::any_of(
          nest.stores,
          [&](const Store &store) { return store.variables & s.reduced; }) ||
      llvm::any_of(nest.checks, [&](NodeId check) {
        return nest.nodes[check].variables & s.reduced;
      }))
    return "a matmul's kernel stores nothing of its operands' shape";

  s.k = traffic.mostContiguous(s.reduced);
  for (const Store &store : nest.stores)
    if (llvm::any_of(listOf(rows), [&](unsigned variable) {
          return store.address.slope(variableAtom(variable)) == 1;
        })) {
      std::swap(rows, cols);
      break;
    }
  s.row = traffic.longest(rows);
  s.col = traffic.mostContiguous(cols);
  // Data may choose a whole tile of an operand, as it does an expert's weights.
  Variables tile = only(*s.row) | only(*s.col) | only(*s.k);
  for (const Node &node : nest.nodes)
    if (node.kind == Node::Load && node.variables & s.reduced)
      for (NodeId datum : node.operands)
        if (nest.nodes[datum].variables & tile && !nest.isAlone)
          return "a matmul's operand would be gathered again by each block";
  s.matmul = matmulProblemOf(nest, s, s.reference);
  s.ranked = rankTilings(*s.matmul, machine);
  s.tiling = s.ranked[0];
  s.name = "matmul";
  return s;
}

} // namespace tilewright::graph
