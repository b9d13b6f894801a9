//===- Online.cpp - Sums that need not wait for a maximum or a total ------===//
//
// A softmax takes a row's maximum m, then sums exp(c (x - m)), and then divides
// by that. The later passes can run with the first if they only sum things that
// are proportional to such a power. Each sum is then kept for the maximum so
// far, and a `tile.accumulate` rescales it when that grows:
//
//   m', s' = accumulate (m, s) with (rowmax(x), 0)    s' = s * exp(c (m - m'))
//   s'' = s' + rowsum(exp(c (x - m')))
//
// What scales whole rows, such as the division, waits until after the loop.
//
//===----------------------------------------------------------------------===//

#include "FuseKernels.h"
#include "tilewright/Dialect/Tile/Transforms/Rewrites.h"
#include "tilewright/Support/Values.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/PatternMatch.h"

#include <numbers>

namespace tilewright::fusion {
namespace {

using namespace tile;

/// How a tile depends on what is known only after the loop.
struct Form {
  enum Kind : uint8_t {
    /// Each of its columns is `column`.
    Column,
    /// It is `rate * (x - m)`.
    Shifted,
    /// It is a multiple of 2^(rate * (x - m)), and of each factor or its
    /// inverse.
    Scaled
  } kind;
  Value column = {};
  double rate = 1;
  struct Factor {
    Value column;
    bool divides;
  };
  SmallVector<Factor, 1> factors = {};
};

Value unmasked(Value tile) {
  while (auto mask = tile.getDefiningOp<MaskOp>())
    tile = mask.getSource();
  return tile;
}

std::optional<double> positiveConstant(Value tile) {
  auto splat = tile.getDefiningOp<SplatOp>();
  FloatAttr value;
  if (splat && matchPattern(splat.getScalar(), m_Constant(&value)) &&
      value.getValue().isFiniteNonZero() && !value.getValue().isNegative())
    return value.getValueAsDouble();
  return std::nullopt;
}

/// `value` as a scalar, or in each element of a tile, like `like`.
Value constantLike(const IndexBuilder &index, Value like, double value) {
  if (isTile(like))
    return fill(index.builder, index.loc, typeOf(like), value);
  return index.fold<arith::ConstantOp>(
      index.builder.getFloatAttr(like.getType(), value));
}

/// A maximum, or zero if it has seen only minus infinity. Subtracting it from
/// minus infinity then gives no NaN.
Value finite(const IndexBuilder &index, Value maximum) {
  Value isEmpty =
      index.fold<arith::CmpFOp>(arith::CmpFPredicate::OEQ, maximum,
                                constantLike(index, maximum, -INFINITY));
  return index.select(isEmpty, constantLike(index, maximum, 0), maximum);
}

/// A column, in each column of a tile like `like`. Rows that it lacks are one.
Value spreadRows(const IndexBuilder &index, Value column, Value like) {
  int64_t rows = typeOf(column).getDimSize(0);
  column = index.resize(column, {typeOf(like).getDimSize(0), 1});
  column = index.fold<MaskOp>(column, index.constant(rows), index.constant(1),
                              constantLike(index, column, 1));
  return index.fold<BroadcastOp>(typeOf(like), column);
}

/// Turns `maximumf(carried, part)` into an op whose only state is that maximum.
AccumulateOp startAccumulating(Operation *fold, Value carried) {
  IRRewriter rewriter(fold);
  Location loc = fold->getLoc();
  Type element = typeOf(carried).getElementType();
  auto op = rewriter.replaceOpWithNewOp<AccumulateOp>(
      fold, carried.getType(), carried,
      fold->getOperand(fold->getOperand(0) == carried),
      rewriter.getArrayAttr(identityOf(Combiner::Max, element)));
  Block *body =
      rewriter.createBlock(&op.getRegion(), {}, {element, element}, {loc, loc});
  YieldOp::create(rewriter, loc,
                  combine(rewriter, Combiner::Max, body->getArgument(0),
                          body->getArgument(1)));
  return op;
}

/// Replaces `op`, whose first state is a maximum m, by one with a further
/// state: `sum`, which adds up multiples of 2^(rate * (x - m)).
AccumulateOp addRescaledSum(AccumulateOp op, Value sum, double rate) {
  IRRewriter rewriter(op);
  IndexBuilder index{rewriter, op.getLoc()};
  Type element = typeOf(sum).getElementType();
  SmallVector<Value> states(op.getStates()), parts(op.getParts());
  SmallVector<Attribute> identities(op.getIdentities().getValue());
  states.push_back(sum);
  parts.push_back(constantLike(index, sum, 0));
  identities.push_back(rewriter.getZeroAttr(element));
  auto wider =
      AccumulateOp::create(rewriter, index.loc, ValueRange(states).getTypes(),
                           states, parts, rewriter.getArrayAttr(identities));
  wider.getRegion().takeBody(op.getRegion());
  rewriter.replaceOp(op, wider.getResults().drop_back());

  using enum arith::FastMathFlags;
  Block &body = *wider.getBody();
  auto yield = cast<YieldOp>(body.back());
  rewriter.setInsertionPoint(yield);
  Value top = finite(index, yield.getOperand(0));
  // `first` is where one of the two states starts among the region's arguments.
  auto rescaled = [&](size_t first, arith::FastMathFlags flags) {
    Value own =
        body.insertArgument(first + states.size() - 1, element, index.loc);
    Value gap = index.fold<arith::SubFOp>(body.getArgument(first), top);
    Value power =
        index.fold<arith::MulFOp>(gap, constantLike(index, gap, rate));
    return index.fold<arith::MulFOp>(own, index.fold<math::Exp2Op>(power, afn),
                                     flags);
  };
  // In the loop the part's sum is zero, and these flags let its term fold away.
  Value ofState = rescaled(0, none),
        ofPart = rescaled(states.size(), nnan | nsz);
  yield.getValuesMutable().append(
      index.fold<arith::AddFOp>(ofState, ofPart, nsz));
  return wider;
}

class OnlineRewriter {
public:
  explicit OnlineRewriter(scf::ForOp loop) : loop(loop) {}

  LogicalResult analyse() {
    for (Operation &op : *loop.getBody()) {
      if (llvm::any_of(op.getOperands(), [&](Value v) { return isLate(v); })) {
        if (!isa<BroadcastOp>(op) ||
            typeOf(op.getOperand(0)).getDimSize(1) != 1 ||
            typeOf(op.getOperand(0)).getDimSize(0) !=
                typeOf(op.getResult(0)).getDimSize(0) ||
            !typeOf(op.getOperand(0)).getElementType().isF32())
          return failure();
        forms[op.getResult(0)] = {Form::Column, op.getOperand(0)};
      } else if (llvm::any_of(op.getOperands(),
                              [&](Value v) { return forms.contains(v); }) &&
                 !isSum(&op)) {
        std::optional<Form> form = derive(&op);
        if (!form)
          return failure();
        forms[op.getResult(0)] = *form;
      }
    }
    return success();
  }

  void rewrite();

private:
  bool isLate(Value value) {
    Operation *op = value.getDefiningOp();
    return op && op->getBlock() == loop->getBlock() &&
           !op->isBeforeInBlock(loop);
  }
  bool has(Value value, Form::Kind kind) const {
    return forms.contains(value) && forms.at(value).kind == kind;
  }
  Value runningMaximum() { return loop.getYieldedValues()[*maximum]; }
  bool isMaximumOf(Value column, Value tile);
  bool isSum(Operation *op);
  std::optional<Form> derive(Operation *op);
  std::optional<Form> deriveScaling(Operation *op, Value tile, Value other);

  scf::ForOp loop;
  DenseMap<Value, Form> forms;
  /// The position of the maximum among the loop's results.
  std::optional<unsigned> maximum;
  SmallVector<Operation *> shifts;
  SmallVector<std::pair<Operation *, Value>> deferred;
  SmallVector<std::pair<OpOperand *, Form>> sums;
};

/// Only the maximum of the tile itself keeps the running powers at most one.
bool OnlineRewriter::isMaximumOf(Value column, Value tile) {
  if (column.getDefiningOp() != loop)
    return false;
  unsigned position = cast<OpResult>(column).getResultNumber();
  Operation *fold = loop.getYieldedValues()[position].getDefiningOp();
  Value carried = loop.getRegionIterArg(position), part;
  if (auto running = dyn_cast_or_null<AccumulateOp>(fold)) {
    if (running.getStates()[0] == carried &&
        running.getCombinerOf(0) == Combiner::Max)
      part = running.getParts()[0];
  } else if (isa_and_nonnull<arith::MaximumFOp>(fold) &&
             llvm::is_contained(fold->getOperands(), carried)) {
    part = fold->getOperand(fold->getOperand(0) == carried);
  }
  if (!part || maximum.value_or(position) != position)
    return false;
  maximum = position;
  auto reduce = part.getDefiningOp<ReduceOp>();
  return reduce && reduce.getCombiner() == Combiner::Max &&
         reduce.getAxis() == 1 &&
         areEquivalent(unmasked(reduce.getSources()[0]), unmasked(tile));
}

/// Whether `op` adds a scaled tile to a carried sum that started as zero.
bool OnlineRewriter::isSum(Operation *op) {
  if (!isa<DotOp, arith::AddFOp>(op) ||
      (isa<DotOp>(op) && forms.contains(op->getOperand(1))))
    return false;
  bool isFirst = isa<BlockArgument>(op->getOperand(0));
  OpOperand &sum = op->getOpOperand(isa<DotOp>(op) ? 2 : !isFirst);
  Value term = op->getOperand(sum.getOperandNumber() == 0);
  auto carried = dyn_cast<BlockArgument>(sum.get());
  if (!carried || carried.getOwner() != loop.getBody() ||
      !has(term, Form::Scaled) || !typeOf(carried).getElementType().isF32() ||
      !isZero(loop.getTiedLoopInit(carried)->get()) || !carried.hasOneUse() ||
      !op->hasOneUse() ||
      loop.getTiedLoopYieldedValue(carried)->get() != op->getResult(0))
    return false;
  sums.emplace_back(&sum, forms.at(term));
  return true;
}

std::optional<Form> OnlineRewriter::deriveScaling(Operation *op, Value tile,
                                                  Value other) {
  Form form = forms.at(tile);
  bool divides = isa<arith::DivFOp>(op);
  if (std::optional<double> scale = positiveConstant(other);
      scale && form.kind == Form::Shifted) {
    form.rate = divides ? form.rate / *scale : form.rate * *scale;
    return form;
  }
  if (form.kind == Form::Scaled && has(other, Form::Column)) {
    form.factors.push_back({forms.at(other).column, divides});
    deferred.emplace_back(op, tile);
    return form;
  }
  return form.kind == Form::Scaled && !forms.contains(other)
             ? std::optional(form)
             : std::nullopt;
}

std::optional<Form> OnlineRewriter::derive(Operation *op) {
  Value first = op->getOperand(0), last = op->getOperands().back();
  if (isa<arith::SubFOp>(op) && !forms.contains(first) &&
      has(last, Form::Column) && isMaximumOf(forms.at(last).column, first)) {
    shifts.push_back(op);
    return Form{Form::Shifted};
  }
  if (isa<arith::MulFOp>(op) &&
      (!forms.contains(first) || has(first, Form::Column)))
    std::swap(first, last);
  if (!forms.contains(first))
    return std::nullopt;
  if (isa<arith::MulFOp, arith::DivFOp>(op))
    return deriveScaling(op, first, last);
  Form form = forms.at(first);
  if (isa<math::ExpOp, math::Exp2Op>(op) && form.kind == Form::Shifted)
    return Form{Form::Scaled,
                {},
                form.rate * (isa<math::ExpOp>(op) ? std::numbers::log2e : 1)};

  auto convert = dyn_cast<ConvertOp>(op);
  auto reduce = dyn_cast<ReduceOp>(op);
  bool isLinear =
      isResize(op) || (isa<MaskOp>(op) && isZero(last)) ||
      (convert && isa<FloatType>(typeOf(convert).getElementType())) ||
      (reduce && reduce.getCombiner() == Combiner::Add &&
       reduce.getAxis() == 1);
  return isLinear && form.kind == Form::Scaled ? std::optional(form)
                                               : std::nullopt;
}

void OnlineRewriter::rewrite() {
  OpBuilder builder(loop);
  IndexBuilder index{builder, loop.getLoc()};
  for (Operation *shift : shifts) {
    builder.setInsertionPoint(shift);
    shift->setOperand(1, spreadRows(index, finite(index, runningMaximum()),
                                    shift->getResult(0)));
  }
  for (auto [op, tile] : llvm::reverse(deferred)) {
    op->replaceAllUsesWith(ValueRange(tile));
    op->erase();
  }
  for (auto &[use, form] : sums) {
    Value result = loop.getTiedLoopResult(cast<BlockArgument>(use->get()));
    Operation *fold = runningMaximum().getDefiningOp();
    auto running = dyn_cast<AccumulateOp>(fold);
    if (!running)
      running = startAccumulating(fold, loop.getRegionIterArg(*maximum));
    use->set(
        addRescaledSum(running, use->get(), form.rate).getResults().back());

    Operation *last = loop;
    for (const Form::Factor &factor : form.factors)
      if (last->isBeforeInBlock(factor.column.getDefiningOp()))
        last = factor.column.getDefiningOp();
    builder.setInsertionPointAfter(last);
    auto users = llvm::to_vector(llvm::make_pointer_range(result.getUses()));
    Value scaled = result;
    for (auto [column, divides] : form.factors) {
      Value factor = spreadRows(index, column, result);
      scaled = divides ? index.fold<arith::DivFOp>(scaled, factor,
                                                   arith::FastMathFlags::afn)
                       : index.fold<arith::MulFOp>(scaled, factor);
    }
    // An empty sum is zero, though its total is too.
    scaled = index.select(
        index.less(loop.getLowerBound(), loop.getUpperBound()), scaled, result);
    for (OpOperand *user : users)
      user->set(scaled);
  }
  for (auto broadcast : llvm::make_early_inc_range(loop.getOps<BroadcastOp>()))
    if (isLate(broadcast.getSource()))
      broadcast.erase();
}

} // namespace

LogicalResult makeOnline(scf::ForOp loop) {
  OnlineRewriter rewriter(loop);
  if (failed(rewriter.analyse()))
    return failure();
  rewriter.rewrite();
  return success();
}

} // namespace tilewright::fusion
