//===- Online.cpp - Sums that need not wait for a maximum or a total ------===//
//
// A softmax takes a row's maximum m, then sums exp(c (x - m)), and then divides
// by that. The later passes can run with the first if they only sum things that
// are proportional to such a power. Each sum is then kept for the maximum so
// far, and decays when that grows. What scales whole rows waits for the end.
//
//===----------------------------------------------------------------------===//

#include "FuseKernels.h"
#include "tilewright/Dialect/Tile/Transforms/Rewrites.h"
#include "tilewright/Support/Values.h"

#include "mlir/IR/Matchers.h"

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
  std::optional<Form> deriveProduct(Operation *op, Value tile, Value other);

  scf::ForOp loop;
  DenseMap<Value, Form> forms;
  /// Which of the loop's results.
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
  auto fold =
      loop.getYieldedValues()[position].getDefiningOp<arith::MaximumFOp>();
  bool decays = llvm::any_of(*loop.getBody(), [](Operation &op) {
    return op.hasAttr(kDecayAttrName);
  });
  if (!fold || maximum.value_or(position) != position ||
      (decays && fold->hasOneUse()))
    return false;
  maximum = position;
  return llvm::any_of(fold->getOperands(), [&](Value part) {
    auto reduce = part.getDefiningOp<ReduceOp>();
    return reduce && reduce.getAxis() == 1 &&
           areEquivalent(unmasked(reduce.getSource()), unmasked(tile));
  });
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

std::optional<Form> OnlineRewriter::deriveProduct(Operation *op, Value tile,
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
    return deriveProduct(op, first, last);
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
  for (Operation *shift : shifts) {
    builder.setInsertionPoint(shift);
    shift->setOperand(1, spreadRows(builder,
                                    finiteMaximum(builder, runningMaximum()),
                                    shift->getResult(0)));
  }
  for (auto [op, tile] : llvm::reverse(deferred)) {
    op->replaceAllUsesWith(ValueRange(tile));
    op->erase();
  }
  for (auto &[use, form] : sums) {
    Value result = loop.getTiedLoopResult(cast<BlockArgument>(use->get()));
    builder.setInsertionPoint(use->getOwner());
    use->set(decay(builder, use->get(), loop.getRegionIterArg(*maximum),
                   runningMaximum(), form.rate));
    use->get().getDefiningOp()->setDiscardableAttr(
        kDecayAttrName, builder.getF64FloatAttr(form.rate));

    Operation *last = loop;
    for (const Form::Factor &factor : form.factors)
      if (last->isBeforeInBlock(factor.column.getDefiningOp()))
        last = factor.column.getDefiningOp();
    builder.setInsertionPointAfter(last);
    IndexBuilder index{builder, loop.getLoc()};
    auto users = llvm::to_vector(llvm::make_pointer_range(result.getUses()));
    Value scaled = result;
    for (auto [column, divides] : form.factors) {
      Value factor = spreadRows(builder, column, result);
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
