//===- Unroll.cpp - Does all the pieces of a concatenation at once --------===//
//
// An element of a concatenation computes every piece, and selects one. With
// `cat(-b, a)` over halves of 64, as in a rotary embedding:
//
//   for x < 128:  y[x] = x < 64 ? -t[x + 64] : t[x - 64]
//
// Once x is split into a piece and a position in it, and the pieces are
// unrolled, the tests are constant. What the pieces share is done once:
//
//   for x < 64:   y[x] = -t[x + 64];  y[x + 64] = t[x]
//
//===----------------------------------------------------------------------===//

#include "Forms.h"

#include "tilewright/Dialect/Tile/Transforms/Rewrites.h"

#include <map>
#include <numeric>

namespace tilewright::graph {
namespace {

constexpr int64_t kMostPieces = 8;

/// `variable` runs through `count` pieces, each of `length`.
struct Pieces {
  unsigned variable;
  int64_t count;
  Index length;
};

/// The longest that all the bounds on one variable are multiples of.
std::optional<Pieces> findPieces(const Nest &nest, unsigned variable) {
  const Index &extent = nest.space.extent(variable);
  std::optional<Index> length;
  for (const Node &node : nest.nodes)
    for (const Bound &bound : node.guard) {
      Index start = Index(variableAtom(variable)) - bound.value;
      if (nest.space.variablesOf(start))
        continue;
      if (!length)
        length = bound.extent;
      for (const Index &each : {start, bound.extent, extent})
        if (length->constant() && each.constant())
          length = std::gcd(*length->constant(), *each.constant());
    }
  if (!length || length == 0)
    return std::nullopt;
  auto [count, rest] = extent.dividedBy(*length);
  if (rest != 0 || count.constant() < 2 || count.constant() > kMostPieces)
    return std::nullopt;
  return Pieces{variable, *count.constant(), *length};
}

StringRef nameOf(tile::Combiner combiner, Type type) {
  static constexpr std::array<StringLiteral, 6> kOfIntegers = {
      "arith.addi",  "arith.muli",  "arith.maxsi",
      "arith.minsi", "arith.maxui", "arith.minui"};
  static constexpr std::array<StringLiteral, 4> kOfFloats = {
      "arith.addf", "arith.mulf", "arith.maximumf", "arith.minimumf"};
  auto position = static_cast<size_t>(combiner);
  return isa<FloatType>(type) ? kOfFloats[position] : kOfIntegers[position];
}

class Unroller {
public:
  Unroller(const Nest &old, const Pieces &pieces)
      : old(old), pieces(pieces), unrolled(only(pieces.variable)), nest(old),
        within(nest.space.addVariable(pieces.length)) {}

  Nest run() &&;

private:
  Variables rewrite(Variables variables) const {
    return variables & unrolled
               ? (variables & ~unrolled) | nest.space.variablesOf(within)
               : variables;
  }
  int64_t copiesOf(Variables variables) const {
    return variables & unrolled ? pieces.count : 1;
  }
  Index rewrite(const Index &index, int64_t piece);
  /// Drops the bounds that always hold. None if one never does.
  std::optional<Guard> rewrite(const Guard &guard, int64_t piece);
  NodeId copy(NodeId id, int64_t piece);
  NodeId make(const Node &node, int64_t piece);
  NodeId fold(Node reduction, int64_t piece);
  NodeId constant(TypedAttr value) {
    return intern(
        {.kind = Node::Constant, .type = value.getType(), .attribute = value});
  }
  NodeId intern(Node node);

  const Nest &old;
  Pieces pieces;
  Variables unrolled;
  Nest nest;
  /// The position in a piece.
  Index within;
  DenseMap<std::pair<NodeId, int64_t>, NodeId> copies;
  std::map<Node::Key, NodeId> interned;
};

Index Unroller::rewrite(const Index &index, int64_t piece) {
  return index.replace([&](Atom atom) -> Index {
    if (atom == variableAtom(pieces.variable))
      return pieces.length * piece + within;
    if (atom.kind == Atom::Quotient) {
      const Space::Quotient &quotient = old.space.quotient(atom);
      return nest.space.divide(rewrite(quotient.dividend, piece),
                               quotient.divisor);
    }
    if (atom.kind != Atom::Datum)
      return atom;
    const Space::Datum &datum = old.space.datum(atom);
    NodeId node = copy(datum.node, piece);
    return nest.space.addDatum(
        {node, datum.extent, nest.nodes[node].variables});
  });
}

std::optional<Guard> Unroller::rewrite(const Guard &guard, int64_t piece) {
  const Space &space = nest.space;
  const Index &whole = old.space.extent(pieces.variable);
  Guard left;
  for (const Bound &bound : guard) {
    Index value = rewrite(bound.value, piece);
    // The space takes data to be in range, which only these bounds make true.
    bool isKnown = !(space.variablesOf(value) & ~space.variablesOf(within));
    space.forEachAtom(value,
                      [&](Atom atom) { isKnown &= atom.kind != Atom::Datum; });
    if (isKnown && (space.isWithin(value - bound.extent, whole) ||
                    space.isWithin(value * -1 - 1, whole)))
      return std::nullopt;
    if (!isKnown || !space.isWithin(value, bound.extent))
      left.push_back({value, bound.extent});
  }
  return left;
}

NodeId Unroller::intern(Node node) {
  auto [entry, isNew] = interned.try_emplace(node.key());
  if (isNew)
    entry->second = nest.add(std::move(node));
  return entry->second;
}

NodeId Unroller::fold(Node reduction, int64_t piece) {
  MLIRContext *context = nest.loc.getContext();
  auto combine = [&](NodeId a, NodeId b) {
    return intern({.kind = Node::Compute,
                   .type = reduction.type,
                   .operands = {a, b},
                   .attribute = DictionaryAttr::get(context),
                   .name = OperationName(
                       nameOf(reduction.combiner, reduction.type), context)});
  };
  NodeId term = reduction.operands[0], total = copy(term, piece);
  for (int64_t other : llvm::seq<int64_t>(1, copiesOf(reduction.reduced)))
    total = combine(total, copy(term, other));
  reduction.reduced = rewrite(reduction.reduced);
  if (!reduction.reduced)
    return combine(
        total, constant(tile::identityOf(reduction.combiner, reduction.type)));
  reduction.operands = {total};
  return nest.add(std::move(reduction));
}

NodeId Unroller::make(const Node &node, int64_t piece) {
  Builder builder(nest.loc.getContext());
  if (node.kind == Node::Reduce)
    return fold(node, piece);
  if (node.is<arith::SelectOp>())
    if (const Node &condition = nest.nodes[copy(node.operands[0], piece)];
        condition.kind == Node::Constant)
      return copy(
          node.operands[cast<BoolAttr>(condition.attribute).getValue() ? 1 : 2],
          piece);
  std::optional<Guard> guard = rewrite(node.guard, piece);
  if (!guard)
    return constant(builder.getZeroAttr(node.type));
  if (node.kind == Node::Inside && guard->empty())
    return constant(builder.getBoolAttr(true));
  Node made = node;
  made.guard = *guard;
  made.index = rewrite(node.index, piece);
  // The nest finds the operands that give an index its data.
  if (node.kind != Node::Compute && node.kind != Node::Check)
    made.operands.clear();
  for (NodeId &operand : made.operands)
    operand = copy(operand, piece);
  return intern(std::move(made));
}

NodeId Unroller::copy(NodeId id, int64_t piece) {
  std::pair key(id, old.nodes[id].variables & unrolled ? piece : 0);
  if (!copies.contains(key)) {
    NodeId made = make(old.nodes[id], key.second);
    copies[key] = made;
  }
  return copies[key];
}

Nest Unroller::run() && {
  nest.nodes.clear();
  nest.stores.clear();
  nest.checks.clear();
  for (const Store &store : old.stores)
    for (int64_t piece : llvm::seq(copiesOf(store.variables)))
      nest.stores.push_back({store.buffer, rewrite(store.address, piece),
                             rewrite(store.variables), copy(store.value, piece),
                             store.isUpdate});
  for (NodeId check : old.checks)
    for (int64_t piece : llvm::seq(copiesOf(old.nodes[check].variables)))
      nest.checks.push_back(copy(check, piece));
  nest.space.remove(unrolled);
  nest.prune();
  nest.coalesce();
  return std::move(nest);
}

} // namespace

std::optional<Nest> unroll(const Nest &nest, std::optional<unsigned> col) {
  SmallVector<unsigned> variables = listOf(nest.space.variables());
  std::optional<Pieces> pieces;
  if (std::optional<int64_t> extent =
          col ? nest.space.extent(*col).constant() : std::nullopt;
      extent > 1 && extent <= kMostPieces / 2)
    pieces = {*col, *extent, 1};
  for (unsigned variable : llvm::reverse(variables))
    pieces = pieces ? pieces : findPieces(nest, variable);
  if (!pieces || !nest.space.hasRoomForVariable())
    return std::nullopt;
  Nest unrolled = Unroller(nest, *pieces).run();
  if (unrolled.nodes.size() > Nest::kMostNodes || unrolled.space.isTooCostly())
    return std::nullopt;
  return unrolled;
}

} // namespace tilewright::graph
