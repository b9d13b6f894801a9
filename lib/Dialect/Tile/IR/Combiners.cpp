//===- Combiners.cpp - Applies the regions of reductions to tiles ---------===//

#include "tilewright/Dialect/Tile/Combiners.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

namespace tilewright::tile {
namespace {

using Shape = SmallVector<int64_t, 2>;
using State = SmallVector<Value>;

/// How `arith` names a combiner.
arith::AtomicRMWKind kindOf(Combiner combiner, Type type) {
  using enum arith::AtomicRMWKind;
  static constexpr std::array kIntegers = {addi, muli, maxs, mins, maxu, minu};
  static constexpr std::array kReals = {addf, mulf, maximumf, minimumf};
  auto position = static_cast<size_t>(combiner);
  return isa<FloatType>(type) ? kReals[position] : kIntegers[position];
}

/// Writes a combining op's region out again, with a tile for each scalar. Each
/// value keeps the least shape that it can. So in an online softmax the
/// exponential is taken of a column, and only then broadcast over the sums.
class RegionInliner {
public:
  RegionInliner(OpBuilder &builder, CombiningOpInterface op)
      : op(op), body(op->getRegion(0).front()), index{builder, op.getLoc()} {}

  State apply(ValueRange first, ValueRange second) {
    layout = layoutOf(first[0]);
    tiles.map(body.getArguments().take_front(first.size()), first);
    tiles.map(body.getArguments().drop_front(first.size()), second);
    for (Operation &inner : body.without_terminator())
      tiles.map(inner.getResult(0), build(&inner));
    State results;
    for (auto [scalar, like] : llvm::zip(body.back().getOperands(), first))
      results.push_back(fit(scalar, typeOf(like).getShape()));
    return results;
  }

private:
  Value build(Operation *inner) {
    if (Value same = foldZero(inner))
      return same;
    auto operands = llvm::map_to_vector(
        inner->getOperands(), [&](Value v) { return tiles.lookup(v); });
    if (llvm::none_of(operands, isTile))
      return index.builder.clone(*inner, tiles)->getResult(0);
    // The widest operand decides, but for the axes that it broadcasts.
    Shape shape = {1, 1}, most = {1, 1};
    for (Value tile : llvm::make_filter_range(operands, isTile)) {
      Shape own(typeOf(tile).getShape());
      if (std::tie(own[1], own[0]) > std::tie(shape[1], shape[0]))
        shape = own;
      most[0] = std::max(most[0], own[0]);
    }
    shape[0] = shape[0] == 1 ? most[0] : shape[0];
    for (auto [operand, scalar] : llvm::zip(operands, inner->getOperands()))
      operand = fit(scalar, shape);
    Operation *copy = index.builder.insert(inner->clone());
    copy->setOperands(operands);
    Value result = copy->getResult(0);
    result.setType(RankedTensorType::get(shape, result.getType(), layout));
    return result;
  }

  /// `x * 0` and `x + 0`, where the op's flags allow it. These are the folds of
  /// `arith`, which does not see through a `tile.splat`.
  Value foldZero(Operation *inner) {
    using enum arith::FastMathFlags;
    auto mul = dyn_cast<arith::MulFOp>(inner);
    auto add = dyn_cast<arith::AddFOp>(inner);
    if ((mul && bitEnumContainsAll(mul.getFastmath(), nnan | nsz)) ||
        (add && bitEnumContainsAll(add.getFastmath(), nsz)))
      for (unsigned side : {0, 1})
        if (isZero(tiles.lookup(inner->getOperand(side))))
          return tiles.lookup(inner->getOperand(mul ? side : 1 - side));
    return {};
  }

  /// The tile for one of the region's values, in another shape.
  Value fit(Value scalar, ArrayRef<int64_t> shape) {
    Value tile = tiles.lookup(scalar);
    auto type = RankedTensorType::get(shape, scalar.getType(), layout);
    if (!isTile(tile))
      return index.fold<SplatOp>(type, tile);
    Shape own(typeOf(tile).getShape()), wanted = own;
    for (unsigned axis : {0, 1})
      wanted[axis] = own[axis] == 1 ? 1 : shape[axis];
    if (wanted != own) {
      tile = index.resize(tile, wanted);
      Value padding = index.fold<SplatOp>(tile.getType(), atIdentities(scalar));
      Value rows = index.constant(own[0]), cols = index.constant(own[1]);
      tile = index.fold<MaskOp>(tile, rows, cols, padding);
    }
    return index.fold<BroadcastOp>(type, tile);
  }

  /// What one of the region's values is when both states are the identity.
  Value atIdentities(Value scalar) {
    if (!neutral.contains(scalar)) {
      for (BlockArgument argument : body.getArguments())
        neutral.map(argument,
                    index.fold<arith::ConstantOp>(op.getIdentity(
                        argument.getArgNumber() % op->getNumResults())));
      for (Operation &inner : body.without_terminator())
        index.builder.clone(inner, neutral);
    }
    return neutral.lookup(scalar);
  }

  CombiningOpInterface op;
  Block &body;
  IndexBuilder index;
  IRMapping tiles, neutral;
  /// Tiles that have a layout have one shape too.
  LayoutAttr layout;
};

/// Takes `extent` positions from `start` on along `axis`, of each tile of a
/// state. Those that the tiles lack are the identity.
State slice(const IndexBuilder &index, CombiningOpInterface op,
            ValueRange state, unsigned axis, int64_t start, int64_t extent) {
  State results;
  for (auto [position, tile] : llvm::enumerate(state)) {
    Shape shape(typeOf(tile).getShape());
    int64_t end = std::exchange(shape[axis], extent);
    std::array<Value, 2> at = {index.constant(0), index.constant(0)};
    at[axis] = index.constant(start);
    Value part = index.fold<ExtractOp>(typeOf(tile).clone(shape), tile, at[0],
                                       at[1], start < 0);
    Value identity = index.splat(shape, op.getIdentity(position));
    std::array valid = {index.constant(shape[0]), index.constant(shape[1])};
    valid[axis] = index.constant(start < 0 ? -start : end - start);
    results.push_back(
        start < 0 ? index.fold<MaskOp>(identity, valid[0], valid[1], part)
                  : index.fold<MaskOp>(part, valid[0], valid[1], identity));
  }
  return results;
}

/// Combines the two halves until the result's extent is left.
State expand(const IndexBuilder &index, ReduceOp op) {
  unsigned axis = op.getAxis();
  State state(op.getSources());
  int64_t kept = typeOf(op.getResult(0)).getDimSize(axis);
  for (int64_t count = typeOf(state[0]).getDimSize(axis) / kept; count > 1;) {
    count = llvm::divideCeilSigned(count, 2);
    State low = slice(index, op, state, axis, 0, count * kept);
    State high = slice(index, op, state, axis, count * kept, count * kept);
    state = RegionInliner(index.builder, op).apply(low, high);
  }
  return state;
}

/// Hillis and Steele's scan: after the step that shifts by d, each position has
/// the fold of the 2d positions that end at it.
State expand(const IndexBuilder &index, ScanOp op) {
  State state(op.getSources());
  int64_t extent = typeOf(state[0]).getDimSize(op.getAxis());
  for (int64_t shift = 1; shift < extent; shift *= 2)
    state = RegionInliner(index.builder, op)
                .apply(slice(index, op, state, op.getAxis(), -shift, extent),
                       state);
  return state;
}

State expand(const IndexBuilder &index, AccumulateOp op) {
  return RegionInliner(index.builder, op).apply(op.getStates(), op.getParts());
}

/// Moves a pure op down to its first user, so that its tile is short-lived.
void sink(Operation *op) {
  Operation *first = nullptr;
  for (Operation *user : op->getUsers()) {
    user = op->getBlock()->findAncestorOpInBlock(*user);
    first = !first || user->isBeforeInBlock(first) ? user : first;
  }
  first ? op->moveBefore(first) : op->erase();
}

} // namespace

bool canCombine(Combiner combiner, Type type) {
  if (!isNumber(type))
    return false;
  return isa<FloatType>(type) ? combiner != Combiner::MaxUnsigned &&
                                    combiner != Combiner::MinUnsigned
                              : type.isSignlessInteger();
}

TypedAttr identityOf(Combiner combiner, Type type) {
  OpBuilder builder(type.getContext());
  return arith::getIdentityValueAttr(kindOf(combiner, type), type, builder,
                                     builder.getUnknownLoc());
}

Value combine(OpBuilder &builder, Combiner combiner, Value a, Value b) {
  return arith::getReductionOp(kindOf(combiner, getElementTypeOrSelf(a)),
                               builder, b.getLoc(), a, b);
}

std::optional<Combiner> combinerOf(Operation *op) {
  using namespace arith;
  return llvm::TypeSwitch<Operation *, std::optional<Combiner>>(op)
      .Case<AddFOp, AddIOp>([](auto) { return Combiner::Add; })
      .Case<MulFOp, MulIOp>([](auto) { return Combiner::Mul; })
      .Case<MaximumFOp, MaxSIOp>([](auto) { return Combiner::Max; })
      .Case<MinimumFOp, MinSIOp>([](auto) { return Combiner::Min; })
      .Case([](MaxUIOp) { return Combiner::MaxUnsigned; })
      .Case([](MinUIOp) { return Combiner::MinUnsigned; })
      .Default(std::nullopt);
}

std::optional<Combiner> matchCombiner(Block &body, unsigned index) {
  Operation *last = body.back().getOperand(index).getDefiningOp();
  auto takes = [&](unsigned argument) {
    return llvm::is_contained(last->getOperands(), body.getArgument(argument));
  };
  return last && takes(index) && takes(index + body.getNumArguments() / 2)
             ? combinerOf(last)
             : std::nullopt;
}

bool combineAlike(CombiningOpInterface a, CombiningOpInterface b) {
  return a.getIdentities() == b.getIdentities() &&
         OperationEquivalence::isRegionEquivalentTo(
             &a->getRegion(0), &b->getRegion(0),
             OperationEquivalence::IgnoreLocations);
}

State applyRegion(OpBuilder &builder, CombiningOpInterface op, ValueRange first,
                  ValueRange second) {
  return RegionInliner(builder, op).apply(first, second);
}

bool expandCombiningOps(Operation *root,
                        function_ref<bool(CombiningOpInterface)> isWanted) {
  SmallVector<CombiningOpInterface> ops;
  root->walk([&](CombiningOpInterface op) {
    if (isWanted(op))
      ops.push_back(op);
  });
  for (Operation *op : ops) {
    IRRewriter rewriter(op);
    IndexBuilder index{rewriter, op->getLoc()};
    Operation *before = op->getPrevNode();
    State results = llvm::TypeSwitch<Operation *, State>(op)
                        .Case<ReduceOp, ScanOp, AccumulateOp>(
                            [&](auto each) { return expand(index, each); });
    Operation *last = op->getPrevNode();
    rewriter.replaceOp(op, results);
    while (last != before)
      sink(std::exchange(last, last->getPrevNode()));
  }
  return !ops.empty();
}

} // namespace tilewright::tile
