//===- Expand.cpp - From any values to those of Ascend's cores ------------===//

#include "Division.h"
#include "tilewright/Dialect/Tile/Transforms/Rewrites.h"
#include "tilewright/Support/Values.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

#include <numbers>

namespace tilewright::placing {
namespace {

using namespace tile;

/// The cube core works on whole boxes, so every extent becomes a multiple of
/// `unit`. What is added is kept out of sums and of memory.
void widen(func::FuncOp function, int64_t unit) {
  IRRewriter rewriter(function.getContext());
  function.walk([&](Operation *op) {
    rewriter.setInsertionPoint(op);
    IndexBuilder index{rewriter, op->getLoc()};
    auto pad = [&](OpOperand &operand, unsigned axis, TypedAttr other) {
      RankedTensorType type = typeOf(operand.get());
      int64_t extent = type.getDimSize(axis);
      if (extent == 1 || extent % unit == 0)
        return;
      Value all = index.constant(INT32_MAX), own = index.constant(extent);
      operand.set(MaskOp::create(rewriter, index.loc, operand.get(),
                                 axis ? all : own, axis ? own : all,
                                 index.splat(type.getShape(), other)));
    };
    auto zeroOf = [&](Value tile) {
      return rewriter.getZeroAttr(typeOf(tile).getElementType());
    };
    if (auto dot = dyn_cast<DotOp>(op)) {
      pad(dot.getLhsMutable(), 1, zeroOf(dot.getLhs()));
      pad(dot.getRhsMutable(), 0, zeroOf(dot.getRhs()));
    } else if (auto reduce = dyn_cast<ReduceOp>(op)) {
      pad(op->getOpOperand(0), reduce.getAxis(),
          cast<TypedAttr>(reduce.getIdentities()[0]));
    } else if (auto each = dyn_cast<LoadEachOp>(op)) {
      for (unsigned axis : {0, 1})
        pad(each.getEnabledMutable(), axis, zeroOf(each.getEnabled()));
    } else if (auto window = dyn_cast<GlobalWindowOpInterface>(op)) {
      for (auto [axis, extent] :
           llvm::enumerate(typeOf(window.getTile()).getShape()))
        op->setOperand(4 + axis, index.min(op->getOperand(4 + axis),
                                           index.constant(extent)));
    }
  });
  Dimensions dimensions(function);
  for (Value tile : dimensions.tiles())
    for (unsigned axis : {0, 1})
      if (int64_t extent = typeOf(tile).getDimSize(axis); extent > 1)
        setExtent(tile, axis, llvm::alignTo(extent, unit));
}

/// `op` again, on other operands and with another type.
Value redo(PatternRewriter &rewriter, Operation *op, ValueRange operands,
           Type type) {
  Operation *copy = rewriter.clone(*op);
  copy->setOperands(operands);
  copy->getResult(0).setType(type);
  return copy->getResult(0);
}

Value convert(PatternRewriter &rewriter, Location loc, Value tile, Type to) {
  return ConvertOp::create(rewriter, loc, typeOf(tile).clone(to), tile,
                           RoundingMode::NearestEven, false, false, false);
}

struct Pointwise : RewritePattern {
  explicit Pointwise(MLIRContext *context)
      : RewritePattern(MatchAnyOpTypeTag(), 1, context) {}

  LogicalResult matchAndRewrite(Operation *op,
                                PatternRewriter &rewriter) const override {
    if (!isElementwise(op) || isa<MaskOp>(op) ||
        !llvm::all_of(op->getOperands(), isTile))
      return failure();
    Value result = once(op, rewriter);
    result = result ? result : inF32(op, rewriter);
    if (result)
      rewriter.replaceOp(op, result);
    return success(result != nullptr);
  }

  /// What all elements, or all of a row or a column, have in common is computed
  /// once.
  static Value once(Operation *op, PatternRewriter &rewriter) {
    RankedTensorType type = typeOf(op->getResult(0));
    auto sources = llvm::map_to_vector(op->getOperands(), [](Value operand) {
      Operation *maker = operand.getDefiningOp();
      return isa_and_nonnull<SplatOp, BroadcastOp>(maker) ? maker->getOperand(0)
                                                          : operand;
    });
    if (llvm::none_of(sources, isTile) &&
        !isa<math::MathDialect>(op->getDialect()))
      return SplatOp::create(
          rewriter, op->getLoc(), type,
          redo(rewriter, op, sources, type.getElementType()));
    if (!isa<ConvertOp>(op) || sources[0] == op->getOperand(0))
      return {};
    return BroadcastOp::create(
        rewriter, op->getLoc(), type,
        redo(rewriter, op, sources,
             typeOf(sources[0]).clone(type.getElementType())));
  }

  /// a3 has no arithmetic on bf16, and a5 has only some.
  static Value inF32(Operation *op, PatternRewriter &rewriter) {
    auto isNarrow = [](Value tile) {
      return typeOf(tile).getElementType().isBF16();
    };
    if (isa<ConvertOp, arith::BitcastOp>(op) ||
        llvm::none_of(op->getOperands(), isNarrow))
      return {};
    Type wide = rewriter.getF32Type();
    auto operands = llvm::map_to_vector(op->getOperands(), [&](Value each) {
      return isNarrow(each) ? convert(rewriter, op->getLoc(), each, wide)
                            : each;
    });
    Value old = op->getResult(0);
    if (!isNarrow(old))
      return redo(rewriter, op, operands, old.getType());
    return convert(rewriter, op->getLoc(),
                   redo(rewriter, op, operands, typeOf(old).clone(wide)),
                   rewriter.getBF16Type());
  }
};

/// The cube core adds only to what is in `acc` already.
LogicalResult addOnVector(DotOp dot, PatternRewriter &rewriter) {
  Value addend = dot.getAddend();
  if (isZero(addend) || (isInAcc(addend) && addend.hasOneUse() &&
                         addend.getParentBlock() == dot->getBlock()))
    return failure();
  Value product =
      DotOp::create(rewriter, dot.getLoc(), dot.getLhs(), dot.getRhs(),
                    fill(rewriter, dot.getLoc(), dot.getType(), 0));
  if (dot.getType().getElementType().isInteger())
    rewriter.replaceOpWithNewOp<arith::AddIOp>(dot, addend, product);
  else
    rewriter.replaceOpWithNewOp<arith::AddFOp>(dot, addend, product);
  return success();
}

/// Sums reach `mat` only by way of a vector core, as a value of their own.
LogicalResult passThroughVector(DotOp dot, PatternRewriter &rewriter) {
  for (auto [side, factor] : llvm::enumerate(factorsOf(dot).tiles))
    if (isInAcc(factor)) {
      OpOperand &operand = dot->getOpOperand(side);
      Value sums = operand.get();
      Value copy =
          arith::MulFOp::create(rewriter, dot.getLoc(), sums,
                                fill(rewriter, dot.getLoc(), typeOf(sums), 1));
      rewriter.modifyOpInPlace(dot, [&] { operand.set(copy); });
      return success();
    }
  return failure();
}

/// Simplify moves masks up past transposes and narrowing. The cube core wants
/// them last, where they are a K and cost nothing.
LogicalResult maskLast(DotOp dot, PatternRewriter &rewriter) {
  for (OpOperand &operand : dot->getOpOperands().take_front(2)) {
    OpOperand *use = &operand;
    while (auto outer = use->get().getDefiningOp<MaskOp>())
      use = &outer.getSourceMutable();
    Operation *op = use->get().getDefiningOp();
    auto mask = isa_and_nonnull<TransposeOp, ConvertOp>(op)
                    ? op->getOperand(0).getDefiningOp<MaskOp>()
                    : nullptr;
    if (!mask || !isZero(mask.getOther()))
      continue;
    RankedTensorType type = typeOf(use->get());
    bool turns = isa<TransposeOp>(op);
    rewriter.setInsertionPoint(op);
    Value whole = redo(rewriter, op, mask.getSource(), type);
    rewriter.replaceOpWithNewOp<MaskOp>(op, whole,
                                        turns ? mask.getCols() : mask.getRows(),
                                        turns ? mask.getRows() : mask.getCols(),
                                        fill(rewriter, op->getLoc(), type, 0));
    rewriter.modifyOpInPlace(dot, [] {});
    return success();
  }
  return failure();
}

LogicalResult useNaturalBase(math::Exp2Op op, PatternRewriter &rewriter) {
  Value power = op.getOperand();
  double scale = std::numbers::ln2;
  auto product = power.getDefiningOp<arith::MulFOp>();
  auto splat = product ? product.getRhs().getDefiningOp<SplatOp>() : nullptr;
  if (FloatAttr given;
      splat && matchPattern(splat.getScalar(), m_Constant(&given))) {
    power = product.getLhs();
    scale *= given.getValueAsDouble();
  }
  power = arith::MulFOp::create(rewriter, op.getLoc(), power,
                                fill(rewriter, op.getLoc(), typeOf(op), scale));
  rewriter.replaceOpWithNewOp<math::ExpOp>(op, power, op.getFastmath());
  return success();
}

/// The hardware counts along one line.
LogicalResult countOnce(IotaOp op, PatternRewriter &rewriter) {
  SmallVector<int64_t> shape(op.getType().getShape());
  if (std::exchange(shape[1 - op.getAxis()], 1) == 1)
    return failure();
  rewriter.replaceOpWithNewOp<BroadcastOp>(
      op, op.getType(),
      IotaOp::create(rewriter, op.getLoc(), op.getType().clone(shape),
                     op.getAxis()));
  return success();
}

/// The hardware pads with zero, or with the least or the greatest value.
LogicalResult padBySelecting(MaskOp op, PatternRewriter &rewriter) {
  RankedTensorType type = op.getType();
  if (type.getElementType().isInteger(1) || padOf(op) != pto::Pad::None)
    return failure();
  IndexBuilder index{rewriter, op.getLoc()};
  RankedTensorType counts = type.clone(rewriter.getI32Type());
  Value result = op.getSource();
  for (auto [axis, end] :
       llvm::enumerate(std::array{op.getRows(), op.getCols()})) {
    if (constantOf(end) >= type.getDimSize(axis))
      continue;
    Value limit = index.fold<arith::IndexCastOp>(rewriter.getI32Type(), end);
    result = index.select(index.less(index.fold<IotaOp>(counts, axis),
                                     index.fold<SplatOp>(counts, limit)),
                          result, op.getOther());
  }
  rewriter.replaceOp(op, result);
  return success();
}

/// Truth values exist only on their way from a comparison to a choice.
LogicalResult chooseByComparison(arith::SelectOp op,
                                 PatternRewriter &rewriter) {
  if (!isTile(op) || typeOf(op).getElementType().isInteger(1))
    return failure();
  IndexBuilder index{rewriter, op.getLoc()};
  Value condition = op.getCondition(), no = op.getFalseValue(), result;
  auto choose = [&](Value flags) {
    return index.select(flags, op.getTrueValue(), no);
  };
  if (auto splat = condition.getDefiningOp<SplatOp>())
    result = choose(splat.getScalar());
  else if (auto mask = condition.getDefiningOp<MaskOp>())
    result = index.fold<MaskOp>(choose(mask.getSource()), mask.getRows(),
                                mask.getCols(), choose(mask.getOther()));
  else if (auto inner = condition.getDefiningOp<arith::SelectOp>();
           inner && isTile(condition))
    result = index.select(inner.getCondition(), choose(inner.getTrueValue()),
                          choose(inner.getFalseValue()));
  if (result)
    rewriter.replaceOp(op, result);
  return success(result != nullptr);
}

} // namespace

pto::Pad padOf(MaskOp mask) {
  auto splat = mask.getOther().getDefiningOp<SplatOp>();
  TypedAttr value;
  if (!splat || !matchPattern(splat.getScalar(), m_Constant(&value)))
    return pto::Pad::None;
  if (isZero(splat))
    return pto::Pad::Zero;
  if (value == identityOf(Combiner::Max, value.getType()))
    return pto::Pad::Min;
  return value == identityOf(Combiner::Min, value.getType()) ? pto::Pad::Max
                                                             : pto::Pad::None;
}

LogicalResult expand(func::FuncOp function) {
  int64_t unit = 0;
  WalkResult walk = function.walk([&](DotOp dot) -> WalkResult {
    RankedTensorType left = typeOf(dot.getLhs());
    unit = std::max<int64_t>({unit, 16, 256 / left.getElementTypeBitWidth()});
    if (left.getDimSize(0) > 1 && dot.getType().getDimSize(1) > 1)
      return success();
    return refuse(dot, "a matmul needs at least two rows and two columns");
  });
  if (walk.wasInterrupted())
    return failure();
  simplify(function);
  if (unit) {
    widen(function, unit);
    simplify(function);
  }
  RewritePatternSet patterns(function.getContext());
  patterns.add<Pointwise>(function.getContext());
  patterns.add(addOnVector)
      .add(passThroughVector)
      .add(maskLast)
      .add(useNaturalBase)
      .add(countOnce);
  patterns.add(padBySelecting).add(chooseByComparison);
  (void)applyPatternsGreedily(function, std::move(patterns),
                              GreedyRewriteConfig().setUseTopDownTraversal());
  copyFreeTiles(function);
  // Nothing folds any more, and the axes of a clipped load would count as
  // mixed.
  function.walk([](LoadOp load) {
    load.getEndMutable().clear();
    load.getBeginMutable().clear();
    load.getFirstColMutable().clear();
    load.getFirstRowMutable().clear();
  });
  return success();
}

} // namespace tilewright::placing
