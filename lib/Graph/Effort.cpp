//===- Effort.cpp - What a nest asks of each position of a tile -----------===//

#include "Effort.h"

#include "mlir/Dialect/Math/IR/Math.h"

namespace tilewright::graph {
namespace {

/// In issue slots. An instruction of the special function unit, such as `ex2`
/// or a conversion to an integer, takes those of several.
constexpr double kSpecial = 4, kDivision = 9, kLibraryFunction = 22,
                 kIntegerDivision = 20;
/// Two 16-bit floats are converted by one instruction, or need none.
constexpr double kConversion = 0.7;
/// The slots of an instruction on 64-bit values.
constexpr double kWide = 2;

template <typename... Ops>
bool isAny(const Node &node) {
  return (node.is<Ops>() || ...);
}

double arithmeticOf(const Node &node) {
  using namespace arith;
  if (isAny<ExtFOp, TruncFOp>(node))
    return kConversion;
  if (isAny<BitcastOp, IndexCastOp, TruncIOp, NegFOp, math::AbsFOp>(node))
    return 0;
  if (isAny<FPToSIOp, FPToUIOp, SIToFPOp, UIToFPOp, math::RoundEvenOp,
            math::FloorOp, math::CeilOp, math::TruncOp>(node))
    return kSpecial;
  if (isAny<DivSIOp, DivUIOp, RemSIOp, RemUIOp, FloorDivSIOp, CeilDivSIOp>(
          node))
    return kIntegerDivision;
  if (isAny<DivFOp, math::ExpOp, math::Exp2Op, math::SqrtOp, math::RsqrtOp>(
          node))
    return node.allows(FastMathFlags::afn) ? kSpecial : kDivision;
  return node.name->getDialectNamespace() == "math" &&
                 !isAny<math::FmaOp, math::AbsIOp, math::CopySignOp>(node)
             ? kLibraryFunction
             : 1;
}

/// A 64-bit integer is a pair of registers.
bool onlyNamesAHalf(const Nest &nest, const Node &node) {
  if (!node.type.isInteger(64))
    return false;
  const Node &last = nest.nodes[node.operands.back()];
  auto bits = dyn_cast_or_null<IntegerAttr>(last.attribute);
  return node.is<arith::ExtUIOp>()
             ? last.type.isInteger(32)
             : node.is<arith::ShRUIOp>() && bits && bits.getValue() == 32;
}

class Measurer {
public:
  Measurer(const Nest &nest, const NestSchedule &schedule, Problem &problem)
      : nest(nest), schedule(schedule), problem(problem),
        row(setOf(schedule.row)), col(setOf(schedule.col)) {}

  void run();

private:
  /// For each node, one bit for each pass that computes it.
  SmallVector<uint64_t> findPasses();
  /// The nodes that are likely the same for a few neighbouring columns.
  llvm::BitVector findShared() const;
  /// Null for what is done once in a tile.
  Effort *effortFor(Variables variables) const;
  void classify(const Index &address, int64_t bytes, bool isStore);

  const Nest &nest;
  const NestSchedule &schedule;
  Problem &problem;
  Variables row, col;
};

SmallVector<uint64_t> Measurer::findPasses() {
  SmallVector<unsigned> levels = nest.levels();
  SmallVector<uint64_t> passes(nest.nodes.size());
  uint64_t all = 0;
  auto need = [&](NodeId id, unsigned level) {
    passes[id] |= uint64_t(1) << level % 64;
    all |= passes[id];
  };
  for (const Store &store : nest.stores)
    if (store.variables & schedule.reduced)
      need(store.value, levels[store.value]);
  for (NodeId id : llvm::reverse(llvm::seq<NodeId>(nest.nodes.size()))) {
    const Node &node = nest.nodes[id];
    if (node.kind != Node::Reduce) {
      for (NodeId operand : node.operands)
        passes[operand] |= passes[id];
      continue;
    }
    need(node.operands[0], levels[id] - 1);
    if (node.reduced == schedule.reduced) {
      ++problem.reductions;
      problem.levels = std::max<int64_t>(problem.levels, levels[id]);
    }
  }
  problem.passes = std::max(std::popcount(all), 1);
  return passes;
}

llvm::BitVector Measurer::findShared() const {
  llvm::BitVector shared(nest.nodes.size()), ofPositions(nest.nodes.size());
  auto allIn = [&](const Node &node, const llvm::BitVector &set) {
    return node.kind == Node::Compute &&
           llvm::all_of(node.operands, [&](NodeId id) {
             return set[id] || !(nest.nodes[id].variables & col);
           });
  };
  for (auto [id, node] : llvm::enumerate(nest.nodes)) {
    if (!(node.variables & col))
      continue;
    ofPositions[id] = node.kind == Node::Position || allIn(node, ofPositions);
    // Neighbouring positions differ only in the bits that a shift drops.
    shared[id] =
        allIn(node, shared) || (ofPositions[id] && node.is<arith::ShRUIOp>());
  }
  return shared;
}

Effort *Measurer::effortFor(Variables variables) const {
  variables &= row | col;
  return variables == (row | col) ? &problem.eachElement
         : !variables             ? nullptr
         : variables == col       ? &problem.eachCol
                                  : &problem.eachRow;
}

void Measurer::classify(const Index &address, int64_t bytes, bool isStore) {
  auto slopeOf = [&](std::optional<unsigned> variable) {
    return variable ? address.slope(variableAtom(*variable)) : Index();
  };
  bool hasOwnStart = false, isIrregular = false;
  nest.space.forEachAtom(address, [&](Atom atom) {
    Variables own =
        atom.kind == Atom::Variable ? 0 : nest.space.variablesOf(atom);
    hasOwnStart |= (own & row) != 0;
    isIrregular |= (own & col) != 0;
    if (own & col && atom.kind == Atom::Quotient)
      problem.eachCol.instructions += kIntegerDivision;
  });
  if (!col || (slopeOf(schedule.col) == 1 && !isIrregular)) {
    problem.gathersRows |= hasOwnStart;
    Index apart =
        col ? address - variableAtom(*schedule.col) - schedule.reference
            : Index();
    if (apart.alignment(kMostAlignment) * bytes <
        std::min<int64_t>(hw::kVectorBytes, kMostAlignment * bytes / 2))
      ++(isStore ? problem.shiftedStores : problem.shiftedLoads);
  } else if (slopeOf(schedule.row) == 1 && !hasOwnStart && !isIrregular &&
             std::min(problem.rows, problem.cols) >= kMostAlignment) {
    ++problem.transposed;
    problem.transposedBytes += bytes;
  } else {
    ++problem.strided;
    int64_t stride =
        std::abs(slopeOf(schedule.col).constant().value_or(hw::kLineBytes));
    problem.strideBytes =
        std::max(problem.strideBytes,
                 bytes * std::clamp<int64_t>(stride, 1, hw::kLineBytes));
  }
}

void Measurer::run() {
  SmallVector<uint64_t> passes = findPasses();
  llvm::BitVector shared = findShared();
  for (auto [id, node, own] : llvm::enumerate(nest.nodes, passes)) {
    Effort *effort = effortFor(node.variables | node.reduced);
    if (!effort)
      continue;
    int64_t bytes = node.kind == Node::Load ? bytesOf(node.type) : 0;
    auto add = [&, instructions = instructionsOf(nest, node)](Effort &to,
                                                              int count) {
      (shared[id] ? to.sharedInstructions : to.instructions) +=
          count * instructions;
      to.accesses += bytes ? count : 0;
      to.loadedBytes += count * bytes;
    };
    add(*effort, 1);
    if (effort != &problem.eachElement)
      continue;
    if (node.kind != Node::Reduce)
      add(problem.again, std::max(std::popcount(own) - 1, 0));
    if (bytes)
      classify(node.index, bytes, false);
  }
  for (const Store &store : nest.stores)
    if (Effort *effort = effortFor(store.variables)) {
      int64_t bytes = bytesOf(nest.buffers[store.buffer].element);
      ++effort->accesses;
      effort->storedBytes += bytes;
      if (effort == &problem.eachElement)
        classify(store.address, bytes, true);
    }
}

} // namespace

double instructionsOf(const Nest &nest, const Node &node) {
  auto isWide = [&](const Node &each) {
    return each.type.isIndex() || each.type.getIntOrFloatBitWidth() == 64;
  };
  double width = isWide(node) || llvm::any_of(node.operands,
                                              [&](NodeId id) {
                                                return isWide(nest.nodes[id]);
                                              })
                     ? kWide
                     : 1;
  switch (node.kind) {
  case Node::Compute:
    return onlyNamesAHalf(nest, node) ? 0 : width * arithmeticOf(node);
  case Node::Reduce:
  case Node::Position:
  case Node::Inside:
  case Node::Check:
    return width;
  default:
    return 0;
  }
}

void measureEffort(const Nest &nest, const NestSchedule &schedule,
                   Problem &problem) {
  problem.bytes = static_cast<double>(nest.bytes());
  Measurer(nest, schedule, problem).run();
}

} // namespace tilewright::graph
