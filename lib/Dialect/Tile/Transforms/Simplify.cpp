//===- Simplify.cpp - Brings a kernel to the form that passes expect ------===//

#include "tilewright/Dialect/Tile/Transforms/Passes.h"
#include "tilewright/Dialect/Tile/Transforms/Rewrites.h"
#include "tilewright/Support/Loops.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/CSE.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "mlir/Transforms/LoopInvariantCodeMotionUtils.h"
#include "llvm/ADT/EquivalenceClasses.h"

#include <numbers>

namespace tilewright::tile {
#define GEN_PASS_DEF_SIMPLIFY
#include "tilewright/Dialect/Tile/Transforms/Passes.h.inc"

namespace {

LogicalResult transposeFreeTile(TransposeOp op, PatternRewriter &rewriter) {
  Operation *source = op.getSource().getDefiningOp();
  if (!source || !source->hasTrait<UniformTile>())
    return failure();
  Operation *copy = rewriter.clone(*source);
  copy->getResult(0).setType(op.getType());
  rewriter.replaceOp(op, copy);
  return success();
}

/// A matmul that starts a sum in a loop's first iteration, and adds to it in
/// the others, is one that always adds to a sum that starts as zero.
LogicalResult startSumAtZero(scf::IfOp branch, PatternRewriter &rewriter) {
  std::optional<FirstIterationTest> test = matchFirstIterationTest(branch);
  if (!test || branch->getParentOp() != test->loop ||
      branch.getNumResults() == 0 || !isMemoryEffectFree(branch))
    return failure();
  scf::ForOp loop = test->loop;
  auto yieldOf = [&](unsigned arm) {
    return branch->getRegion(arm).front().getTerminator();
  };
  Operation *rest = yieldOf(1 - test->firstArm);
  SmallVector<OpOperand *> starts;
  for (auto [first, later] :
       llvm::zip(yieldOf(test->firstArm)->getOperands(), rest->getOperands())) {
    auto a = first.getDefiningOp<DotOp>(), b = later.getDefiningOp<DotOp>();
    auto sum = b ? dyn_cast<BlockArgument>(b.getAddend()) : nullptr;
    if (!a || !sum || sum.getOwner() != loop.getBody() || !sum.hasOneUse() ||
        a.getLhs() != b.getLhs() || a.getRhs() != b.getRhs() ||
        !isZero(a.getAddend()))
      return failure();
    OpOperand *start = starts.emplace_back(loop.getTiedLoopInit(sum));
    if (!start->get().getDefiningOp<UndefOp>() &&
        constantTripCount(loop).value_or(0) == 0)
      return failure();
  }
  rewriter.setInsertionPoint(loop);
  for (OpOperand *start : starts) {
    Value zero = fill(rewriter, loop.getLoc(), typeOf(start->get()), 0);
    rewriter.modifyOpInPlace(loop, [&] { start->set(zero); });
  }
  rewriter.inlineBlockBefore(rest->getBlock(), branch);
  rewriter.replaceOp(branch, rest->getOperands());
  rewriter.eraseOp(rest);
  return success();
}

/// Upstream's pattern also drops two casts if the first one cuts bits off.
template <typename Cast>
LogicalResult dropRoundTrip(Cast back, PatternRewriter &rewriter) {
  auto forth = back.getIn().template getDefiningOp<Cast>();
  if (!forth || forth.getIn().getType() != back.getType() ||
      !(forth.getType().isIndex() || forth.getType().isInteger(64)))
    return failure();
  rewriter.replaceOp(back, forth.getIn());
  return success();
}

/// An index that each iteration advances by the same amount is worked out from
/// the loop's own instead, so that loads at it can run ahead.
LogicalResult deriveIndex(scf::ForOp loop, PatternRewriter &rewriter) {
  auto isWhole = [](Value v) {
    return v.getType().isIndex() || v.getType().isInteger(64);
  };
  auto uncast = [&](Value value) {
    auto cast = value.getDefiningOp<arith::IndexCastOp>();
    return cast && isWhole(value) && isWhole(cast.getIn()) ? cast.getIn()
                                                           : value;
  };
  if (!loop.getInductionVar().getType().isIndex())
    return failure();
  for (auto [carried, start, next] :
       llvm::zip(loop.getRegionIterArgs(), loop.getInitArgs(),
                 loop.getYieldedValues())) {
    auto sum = uncast(next).getDefiningOp<arith::AddIOp>();
    if (!sum || !isWhole(carried))
      continue;
    bool isLeft = uncast(sum.getLhs()) == carried;
    Value advance = sum->getOperand(isLeft);
    if ((!isLeft && uncast(sum.getRhs()) != carried) ||
        !loop.isDefinedOutsideOfLoop(advance))
      continue;
    rewriter.setInsertionPointToStart(loop.getBody());
    IndexBuilder index{rewriter, loop.getLoc()};
    auto as = [&](Type type, Value value) {
      return value.getType() == type
                 ? value
                 : index.fold<arith::IndexCastOp>(type, value);
    };
    Value done = index.fold<arith::DivUIOp>(
        index.sub(loop.getInductionVar(), loop.getLowerBound()),
        loop.getStep());
    Value derived = index.add(as(done.getType(), start),
                              index.mul(done, as(done.getType(), advance)));
    rewriter.replaceAllUsesWith(carried, as(carried.getType(), derived));
    return success();
  }
  return failure();
}

/// `dot(a, b, 0) + c` becomes `dot(a, b, c)`, since tensor cores add for free.
LogicalResult addIntoMatmul(arith::AddFOp add, PatternRewriter &rewriter) {
  for (unsigned side : {0, 1}) {
    auto dot = add->getOperand(side).getDefiningOp<DotOp>();
    Value other = add->getOperand(1 - side);
    if (dot && dot->hasOneUse() && dot->getBlock() == add->getBlock() &&
        isZero(dot.getAddend()) && isa<scf::ForOp>(add->getParentOp())) {
      rewriter.replaceOpWithNewOp<DotOp>(add, dot.getLhs(), dot.getRhs(),
                                         other);
      return success();
    }
  }
  return failure();
}

/// `exp(x * c)` becomes `exp2(x * (c * log2(e)))`. The hardware has only
/// `exp2`, so this saves a multiplication.
LogicalResult scaleExponent(math::ExpOp exp, PatternRewriter &rewriter) {
  auto product = exp.getOperand().getDefiningOp<arith::MulFOp>();
  if (!product || exp.getFastmath() != arith::FastMathFlags::afn ||
      !isTile(exp) || !typeOf(exp).getElementType().isF32())
    return failure();
  auto splat = product.getRhs().getDefiningOp<SplatOp>();
  FloatAttr scale;
  if (!splat || !matchPattern(splat.getScalar(), m_Constant(&scale)) ||
      !(std::abs(scale.getValueAsDouble()) < 1e30))
    return failure();
  Value power = arith::MulFOp::create(
      rewriter, exp.getLoc(), product.getLhs(),
      fill(rewriter, exp.getLoc(), typeOf(exp),
           scale.getValueAsDouble() * std::numbers::log2e));
  rewriter.replaceOpWithNewOp<math::Exp2Op>(exp, power, exp.getFastmath());
  return success();
}

/// The divisor of `1 / (exp(x) + 1)` is at least one, so the hardware's
/// reciprocal needs no scaling around it. Only a subnormal result is lost.
LogicalResult reciprocateLogistic(arith::DivFOp quotient,
                                  PatternRewriter &rewriter) {
  using arith::FastMathFlags;
  auto isOne = [](Value tile) {
    auto splat = tile.getDefiningOp<SplatOp>();
    return splat && matchPattern(splat.getScalar(), m_OneFloat());
  };
  auto sum = quotient.getRhs().getDefiningOp<arith::AddFOp>();
  if (quotient.getFastmath() != FastMathFlags::afn || !sum ||
      !isOne(quotient.getLhs()) || !isOne(sum.getRhs()) ||
      !isa_and_present<math::ExpOp, math::Exp2Op>(sum.getLhs().getDefiningOp()))
    return failure();
  rewriter.modifyOpInPlace(quotient, [&] {
    quotient.setFastmath(FastMathFlags::afn | FastMathFlags::arcp);
  });
  return success();
}

/// Masking before narrowing leaves pairs of halves packed in their registers.
LogicalResult maskBeforeNarrowing(MaskOp mask, PatternRewriter &rewriter) {
  auto convert = mask.getSource().getDefiningOp<ConvertOp>();
  if (!convert || !convert->hasOneUse() || !isZero(mask.getOther()) ||
      !typeOf(convert.getSource()).getElementType().isF32())
    return failure();
  Value wide = MaskOp::create(
      rewriter, mask.getLoc(), convert.getSource(), mask.getRows(),
      mask.getCols(),
      fill(rewriter, mask.getLoc(), typeOf(convert.getSource()), 0));
  Operation *narrow = rewriter.clone(*convert);
  narrow->setOperand(0, wide);
  rewriter.replaceOp(mask, narrow);
  return success();
}

/// Ascend computes on a column by reading it as a row. Where rows come only
/// from columns and go only to columns, they become columns.
void standRowsUp(func::FuncOp function) {
  copyFreeTiles(function);
  auto isRow = [](Value value) {
    return isTile(value) && typeOf(value).getDimSize(0) == 1 &&
           typeOf(value).getDimSize(1) > 1;
  };
  llvm::EquivalenceClasses<Value> classes;
  SmallVector<Value> pinned;
  SmallVector<TransposeOp> transposes;
  function.walk([&](Operation *op) {
    forEachFlow(op, [&](Value from, Value to) {
      if (isRow(from))
        classes.unionSets(from, to);
    });
    if (auto transpose = dyn_cast<TransposeOp>(op))
      transposes.push_back(transpose);
    bool isFree = isa<TransposeOp, IotaOp>(op) || op->hasTrait<UniformTile>() ||
                  isa<scf::SCFDialect>(op->getDialect());
    for (Value value : llvm::concat<Value>(op->getOperands(), op->getResults()))
      if (isRow(value)) {
        classes.insert(value);
        if (isElementwise(op) && !isa<MaskOp>(op))
          classes.unionSets(value, op->getResult(0));
        else if (!isFree)
          pinned.push_back(value);
      }
  });
  DenseSet<Value> kept;
  for (Value value : pinned)
    kept.insert(classes.getLeaderValue(value));
  for (const auto *member : classes)
    if (Value row = member->getData();
        !kept.contains(classes.getLeaderValue(row))) {
      row.setType(typeOf(row).clone({typeOf(row).getDimSize(1), 1}));
      if (auto iota = row.getDefiningOp<IotaOp>())
        iota.setAxis(1 - iota.getAxis());
    }
  for (TransposeOp transpose : transposes)
    if (transpose.getType() == transpose.getSource().getType() &&
        transpose.getType().getDimSize(1) == 1)
      IRRewriter(transpose).replaceOp(transpose, transpose.getSource());
}

/// Canonicalisation keeps a value that only feeds itself, if it passes through
/// a branch inside a loop. This cuts such cycles.
void cutDeadCycles(func::FuncOp function) {
  llvm::SetVector<Value> live;
  DenseMap<Value, SmallVector<Value>> sources;
  function.walk([&](Operation *op) {
    bool passesOn = isa<scf::YieldOp, scf::ConditionOp>(op) ||
                    isa<RegionBranchOpInterface>(op);
    auto branch = dyn_cast<RegionBranchOpInterface>(op);
    RegionBranchSuccessorMapping flows;
    if (branch)
      branch.getSuccessorOperandInputMapping(flows);
    for (auto &[operand, inputs] : flows)
      for (Value input : inputs)
        sources[input].push_back(operand->get());
    if (passesOn) {
      size_t controls =
          isa<scf::ForOp>(op) ? 3 : isa<scf::IfOp, scf::ConditionOp>(op);
      live.insert_range(op->getOperands().take_front(controls));
    } else if (op->hasTrait<OpTrait::IsTerminator>() ||
               !wouldOpBeTriviallyDead(op)) {
      live.insert_range(op->getOperands());
    } else {
      for (Value result : op->getResults())
        llvm::append_range(sources[result], op->getOperands());
    }
  });
  for (size_t next = 0; next < live.size(); ++next)
    live.insert_range(sources.lookup(live[next]));
  function.walk([&](LoopLikeOpInterface loop) {
    for (auto [carried, start] :
         llvm::zip(loop.getRegionIterArgs(), loop.getInits()))
      if (!live.contains(carried))
        carried.replaceAllUsesWith(start);
  });
}

/// Tiles stay where they are, since they would hold registers all through.
void hoistScalars(func::FuncOp function) {
  function.walk([](scf::ForOp loop) {
    moveLoopInvariantCode(
        loop.getLoopRegions(),
        [&](Value value, Region *) {
          return loop.isDefinedOutsideOfLoop(value);
        },
        [](Operation *op, Region *) {
          return isPure(op) && llvm::none_of(op->getResults(), isTile);
        },
        [&](Operation *op, Region *) { loop.moveOutOfLoop(op); });
  });
}

struct SimplifyPass : impl::SimplifyBase<SimplifyPass> {
  void runOnOperation() override {
    if (!Config::of(getOperation()).scheduled)
      simplify(getOperation());
  }
};

} // namespace

Simplifier::Simplifier(MLIRContext *context) {
  RewritePatternSet all(context);
  for (RegisteredOperationName name : context->getRegisteredOperations())
    if (name.getTypeID() != TypeID::get<arith::IndexCastOp>() &&
        name.getTypeID() != TypeID::get<arith::IndexCastUIOp>())
      name.getCanonicalizationPatterns(all, context);
  all.add(dropRoundTrip<arith::IndexCastOp>)
      .add(dropRoundTrip<arith::IndexCastUIOp>);
  all.add(transposeFreeTile)
      .add(startSumAtZero)
      .add(addIntoMatmul)
      .add(deriveIndex);
  all.add(scaleExponent).add(reciprocateLogistic).add(maskBeforeNarrowing);
  patterns = FrozenRewritePatternSet(std::move(all));
}

void Simplifier::run(func::FuncOp function) const {
  IRRewriter rewriter(function.getContext());
  auto canonicalize = [&] {
    DominanceInfo dominance;
    eliminateCommonSubExpressions(rewriter, dominance, function);
    (void)applyPatternsGreedily(function, patterns,
                                GreedyRewriteConfig().setUseTopDownTraversal());
  };
  cutDeadCycles(function);
  canonicalize();
  standRowsUp(function);
  hoistScalars(function);
  canonicalize();
  canonicalize();
}

} // namespace tilewright::tile
