//===- Variance.cpp - Finds a variance in the same pass as its mean -------===//
//
// The sum of (x - mean)^2 reads x again once the mean is known. For any p, with
// d = mean - p, it is also
//
//   sum (x - p)^2 - d (2 sum (x - p) - n d)
//
// The subtraction loses (d / deviation)^2 of the last bits, so p must be a
// usual element. It is the median of three. To lose even 10 bits, two of those
// must be among the farthest thousandth of the row. That is done only for
// 16-bit floats, which have 13 fewer bits than their sums.
//
//===----------------------------------------------------------------------===//

#include "Forms.h"

namespace tilewright::graph {
namespace {

using namespace arith;

class Shifter {
public:
  explicit Shifter(const Nest &given)
      : nest(given), builder(nest.loc.getContext()),
        real(builder.getF32Type()) {}

  std::optional<Nest> run() &&;

private:
  /// `x` and `mean`, if it sums the squares of their difference.
  std::optional<std::pair<NodeId, NodeId>>
  match(const Node &sum, ArrayRef<unsigned> levels) const;
  /// `x`, so many sixths of the way along each of `reduced`.
  NodeId sample(NodeId x, Variables reduced, int64_t sixths);
  NodeId rewrite(Node sum, NodeId x, NodeId mean);
  template <typename Op>
  NodeId apply(NodeId a, NodeId b) {
    return nest.add(Node::of<Op>(real, {a, b}));
  }
  NodeId constant(float value) {
    return nest.add({.kind = Node::Constant,
                     .type = real,
                     .attribute = builder.getF32FloatAttr(value)});
  }

  Nest nest;
  Builder builder;
  Type real;
};

std::optional<std::pair<NodeId, NodeId>>
Shifter::match(const Node &sum, ArrayRef<unsigned> levels) const {
  if (sum.kind != Node::Reduce || sum.combiner != tile::Combiner::Add ||
      sum.type != real)
    return std::nullopt;
  const Node &square = nest.nodes[sum.operands[0]];
  if (!square.is<MulFOp>() || square.operands[0] != square.operands[1] ||
      !nest.nodes[square.operands[0]].is<SubFOp>())
    return std::nullopt;
  ArrayRef<NodeId> sides = nest.nodes[square.operands[0]].operands;
  const Node &x = nest.nodes[sides[0]];
  if (!x.is<ExtFOp>() || !levels[sides[1]] ||
      nest.nodes[sides[1]].variables & sum.reduced)
    return std::nullopt;
  const Node &load = nest.nodes[x.operands[0]];
  bool isPlain = load.kind == Node::Load && load.guard.empty();
  nest.space.forEachAtom(load.index, [&](Atom atom) {
    isPlain &= atom.kind == Atom::Symbol || atom.kind == Atom::Variable;
  });
  // Other blocks would overwrite the samples.
  if (!isPlain || nest.mayUpdate(nest.buffers[load.buffer]))
    return std::nullopt;
  return std::pair(sides[0], sides[1]);
}

NodeId Shifter::sample(NodeId x, Variables reduced, int64_t sixths) {
  Node load = nest.nodes[nest.nodes[x].operands[0]];
  load.index = load.index.replace([&](Atom atom) -> Index {
    if (atom.kind != Atom::Variable || !(reduced & only(atom.number)))
      return atom;
    return nest.space.divide(nest.space.extent(atom.number) * sixths, 6);
  });
  if (Index count = nest.space.volume(reduced); !count.constant())
    load.guard = {{0, count}};
  return nest.add(Node::of<ExtFOp>(real, {nest.add(load)}));
}

NodeId Shifter::rewrite(Node sum, NodeId x, NodeId mean) {
  NodeId a = sample(x, sum.reduced, 1), b = sample(x, sum.reduced, 3),
         c = sample(x, sum.reduced, 5);
  NodeId upper = apply<MinimumFOp>(apply<MaximumFOp>(a, b), c);
  NodeId pivot = apply<MaximumFOp>(apply<MinimumFOp>(a, b), upper);
  NodeId shifted = apply<SubFOp>(x, pivot);
  Node square = nest.nodes[sum.operands[0]];
  square.operands = {shifted, shifted};
  sum.operands = {nest.add(square)};
  NodeId squares = nest.add(sum);
  sum.operands = {shifted};
  NodeId total = nest.add(sum);

  NodeId count = nest.add({.kind = Node::Position,
                           .type = builder.getIndexType(),
                           .index = nest.space.volume(sum.reduced)});
  count = nest.add(Node::of<IndexCastOp>(builder.getI64Type(), {count}));
  count = nest.add(Node::of<SIToFPOp>(real, {count}));
  NodeId distance = apply<SubFOp>(mean, pivot),
         twice = apply<AddFOp>(total, total);
  NodeId excess = apply<MulFOp>(
      distance, apply<SubFOp>(twice, apply<MulFOp>(count, distance)));
  // A sum that overflows stays infinite, and rounding makes none negative.
  excess =
      apply<MinimumFOp>(excess, constant(std::numeric_limits<float>::max()));
  NodeId result = apply<SubFOp>(squares, excess);
  return apply<MaximumFOp>(result, constant(0));
}

std::optional<Nest> Shifter::run() && {
  SmallVector<unsigned> levels = nest.levels();
  bool hasChanged = false;
  for (NodeId id : llvm::seq<NodeId>(levels.size()))
    if (std::optional<std::pair<NodeId, NodeId>> sides =
            match(nest.nodes[id], levels)) {
      // The sum becomes the last step, and so keeps its users.
      NodeId last = rewrite(nest.nodes[id], sides->first, sides->second);
      nest.nodes[id] = nest.nodes[last];
      hasChanged = true;
    }
  if (!hasChanged)
    return std::nullopt;
  nest.prune();
  return std::move(nest);
}

} // namespace

std::optional<Nest> sumSquaresAtOnce(const Nest &nest) {
  return Shifter(nest).run();
}

} // namespace tilewright::graph
