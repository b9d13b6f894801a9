//===- Ops.cpp - What part each op plays in a graph -----------------------===//

#include "Ops.h"
#include "tilewright/Graph/Passes.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Transforms/RegionUtils.h"
#include "llvm/ADT/TypeSwitch.h"

namespace tilewright::graph {
namespace {

using tile::Combiner;

bool isScalarArithmetic(Operation *op) {
  return isa_and_nonnull<arith::ArithDialect, math::MathDialect>(
             op->getDialect()) &&
         op->getNumResults() == 1 &&
         op->getResult(0).getType().isIntOrIndexOrFloat();
}

bool isView(Operation *op) {
  return isa<tensor::CastOp, tensor::CollapseShapeOp, tensor::ExpandShapeOp,
             tensor::ExtractSliceOp, tensor::ReshapeOp>(op);
}

LogicalResult checkStructured(linalg::LinalgOp op) {
  if (!op.hasPureTensorSemantics())
    return op->emitOpError("must work on tensors");
  for (Operation &inner : op.getBlock()->without_terminator())
    if (!isScalarArithmetic(&inner) &&
        !isa<linalg::IndexOp, tensor::ExtractOp>(inner))
      return inner.emitOpError("is not supported in the body of a linalg op");
  for (OpResult result : op->getResults()) {
    AffineMap map = op.getIndexingMapMatchingResult(result);
    if (!map.isProjectedPermutation(/*allowZeroInResults=*/true) ||
        llvm::any_of(llvm::enumerate(op.getIteratorTypesArray()), [&](auto it) {
          return map.isFunctionOfDim(it.index()) !=
                 (it.value() == utils::IteratorType::parallel);
        }))
      return op->emitOpError(
          "needs results whose axes are just its parallel loops");
    if (isReduction(op) && !matchFold(op, result.getResultNumber()))
      return op->emitOpError(
          "needs each result to be a sum, product, maximum or minimum of "
          "terms that do not depend on a result");
  }
  return success();
}

void nameDynamicSizes(func::FuncOp function) {
  Builder builder(function);
  for (unsigned number : llvm::seq(function.getNumArguments())) {
    Value argument = function.getArgument(number);
    auto type = dyn_cast<RankedTensorType>(argument.getType());
    if (!type || type.hasStaticShape() ||
        function.getArgAttr(number, kLayoutAttrName))
      continue;
    SmallVector<AffineExpr> layout;
    for (int64_t size : type.getShape()) {
      layout.push_back(
          ShapedType::isStatic(size)
              ? builder.getAffineConstantExpr(size)
              : builder.getAffineSymbolExpr(sizesOf(function).size()));
      if (ShapedType::isDynamic(size))
        (void)function.insertArgument(function.getNumArguments(),
                                      builder.getIndexType(), {},
                                      argument.getLoc());
    }
    AffineExpr stride = builder.getAffineConstantExpr(1);
    for (int64_t axis : llvm::reverse(llvm::seq(type.getRank()))) {
      layout.insert(layout.begin() + type.getRank(), stride);
      stride = stride * layout[axis];
    }
    layout.push_back(builder.getAffineConstantExpr(0));
    function.setArgAttr(
        number, kLayoutAttrName,
        AffineMapAttr::get(AffineMap::get(0, sizesOf(function).size(), layout,
                                          builder.getContext())));
  }
}

/// Makes `use` read a copy, at which a segment can end.
void keep(OpOperand &use) {
  OpBuilder builder(use.getOwner());
  Operation *copy = linalg::CopyOp::create(builder, use.getOwner()->getLoc(),
                                           use.get(), use.get());
  copy->setDiscardableAttr(kKeptAttrName, builder.getUnitAttr());
  use.set(copy->getResult(0));
}

/// An update that read an updated argument by itself could meet its own
/// writes, or have to come both before and after another.
void copyUpdatedValues(func::FuncOp function) {
  auto updates = llvm::to_vector(function.getOps<UpdateOp>());
  for (UpdateOp update : updates) {
    if (llvm::none_of(sourcesOf(update), [&](Value source) {
          return llvm::any_of(updates, [&](UpdateOp other) {
            return mayAlias(source, other.getArgument());
          });
        }))
      continue;
    keep(update.getValueMutable());
  }
}

/// Every reader repeats a chain of free ops, and no segment is cut inside one.
void shortenChains(func::FuncOp function) {
  constexpr int kLongest = 256;
  DenseMap<Value, int> lengths;
  for (Operation &op : function.front()) {
    if (!isFree(&op) || op.getNumResults() != 1)
      continue;
    // A reshape may divide, unless it undoes another.
    auto isReshape =
        llvm::IsaAndPresentPred<tensor::CollapseShapeOp, tensor::ExpandShapeOp,
                                tensor::ReshapeOp>;
    int &length = lengths[op.getResult(0)];
    for (OpOperand &input : op.getOpOperands()) {
      Operation *maker = input.get().getDefiningOp();
      if (!isa<RankedTensorType>(input.get().getType()) ||
          !llvm::is_contained(inputsOf(&op), input.get()))
        continue;
      int own = isReshape(&op) && !isReshape(maker) ? kLongest / 5 : 1;
      int before = lengths.lookup(input.get());
      if (before + own > kLongest)
        keep(input);
      length = std::max(length, before + own > kLongest ? own : before + own);
    }
  }
}

} // namespace

void registerDialects(DialectRegistry &registry) {
  registry.insert<GraphDialect, linalg::LinalgDialect, tensor::TensorDialect>();
}

LogicalResult normalise(func::FuncOp function) {
  if (!function.getBody().hasOneBlock())
    return function.emitError("a graph must have one block");
  IRRewriter rewriter(function.getContext());
  for (auto softmax :
       llvm::make_early_inc_range(function.getOps<linalg::SoftmaxOp>())) {
    FailureOr<SmallVector<Value>> parts = failure();
    if (softmax.hasPureTensorSemantics())
      parts = softmax.decomposeOperation(rewriter);
    if (succeeded(parts))
      rewriter.replaceOp(softmax, *parts);
  }
  for (Operation &op :
       llvm::make_early_inc_range(llvm::reverse(function.front())))
    if (isOpTriviallyDead(&op))
      op.erase();
  nameDynamicSizes(function);
  shortenChains(function);
  copyUpdatedValues(function);
  return success();
}

LogicalResult check(Operation *op) {
  if (auto structured = dyn_cast<linalg::LinalgOp>(op))
    return checkStructured(structured);
  if (auto reshape = dyn_cast<tensor::ReshapeOp>(op);
      reshape && !isShape(reshape.getShape()))
    return op->emitOpError("needs a shape from 'tensor.from_elements'");
  if (isa<func::ReturnOp, OpaqueOp>(op))
    for (Value operand : op->getOperands())
      if (!isa<TensorType, NoneType>(operand.getType()) &&
          !isa<BlockArgument>(operand))
        return op->emitOpError("takes tensors, but is given a ")
               << operand.getType();
  if (isa<OpaqueOp>(op) &&
      !llvm::all_of(op->getResultTypes(), llvm::IsaPred<TensorType, NoneType>))
    return op->emitOpError("can only make tensors and values of type 'none'");
  auto constant = dyn_cast<arith::ConstantOp>(op);
  if (isView(op) || isScalarArithmetic(op) ||
      (constant && isa<SplatElementsAttr>(constant.getValue())) ||
      (op->getNumResults() == 1 && isShape(op->getResult(0))) ||
      isa<func::ReturnOp, OpaqueOp, SegmentSetOp, UpdateOp, tensor::ConcatOp,
          tensor::DimOp, tensor::EmptyOp, tensor::ExtractOp>(op))
    return success();
  return op->emitOpError("is not supported in a graph");
}

bool isShape(Value tensor) {
  return tensor.getDefiningOp<tensor::FromElementsOp>() &&
         llvm::all_of(tensor.getUses(), [](OpOperand &use) {
           return isa<tensor::ReshapeOp>(use.getOwner()) &&
                  use.getOperandNumber() == 1;
         });
}

bool isFree(Operation *op) {
  auto structured = dyn_cast<linalg::LinalgOp>(op);
  if (!structured)
    return !isa<func::ReturnOp, OpaqueOp, SegmentSetOp, UpdateOp,
                tensor::ConcatOp>(op);
  if (isReduction(op) || op->getNumResults() != 1 ||
      op->hasAttr(kKeptAttrName) || op->hasAttr(kPartialAttrName))
    return false;
  auto body = structured.getBlock()->without_terminator();
  if (llvm::any_of(body, llvm::IsaPred<tensor::ExtractOp>))
    return false;
  return llvm::none_of(op->getOpOperands(),
                       [&](OpOperand &operand) {
                         return isa<TensorType>(operand.get().getType()) &&
                                structured.payloadUsesValueFromOperand(
                                    &operand);
                       }) ||
         llvm::all_of(
             body,
             llvm::IsaPred<arith::ExtFOp, arith::ExtSIOp, arith::ExtUIOp>);
}

bool isComputed(Operation *op) {
  if (isa<func::ReturnOp>(op))
    return false;
  return !isFree(op) ||
         llvm::any_of(op->getUsers(), llvm::IsaPred<func::ReturnOp, OpaqueOp>);
}

bool isReduction(Operation *op) {
  auto structured = dyn_cast<linalg::LinalgOp>(op);
  return structured && structured.getNumReductionLoops() > 0;
}

std::optional<Fold> matchFold(linalg::LinalgOp op, unsigned result) {
  using namespace arith;
  Value total = op.getRegionOutputArgs()[result];
  Operation *last =
      op.getBlock()->getTerminator()->getOperand(result).getDefiningOp();
  if (!last || !total.hasOneUse() || *total.user_begin() != last ||
      !last->hasOneUse())
    return std::nullopt;
  bool isTruth = total.getType().isInteger(1);
  auto combiner = llvm::TypeSwitch<Operation *, std::optional<Combiner>>(last)
                      .Case<AddFOp, AddIOp>([](auto) { return Combiner::Add; })
                      .Case<MulFOp, MulIOp>([](auto) { return Combiner::Mul; })
                      .Case<MaximumFOp, MaxNumFOp, MaxSIOp>(
                          [](auto) { return Combiner::Max; })
                      .Case<MinimumFOp, MinNumFOp, MinSIOp>(
                          [](auto) { return Combiner::Min; })
                      .Case([](MaxUIOp) { return Combiner::MaxUnsigned; })
                      .Case([](MinUIOp) { return Combiner::MinUnsigned; })
                      .Default(std::nullopt);
  if (isTruth && isa<OrIOp, AndIOp>(last))
    combiner = isa<OrIOp>(last) ? Combiner::MaxUnsigned : Combiner::MinUnsigned;
  if (!combiner)
    return std::nullopt;
  return Fold{last, last->getOperand(last->getOperand(0) == total), *combiner};
}

SmallVector<Value> inputsOf(Operation *op) {
  if (isa<tensor::DimOp, tensor::EmptyOp>(op))
    return {};
  if (isView(op) || isa<UpdateOp>(op))
    return {op->getOperand(0)};
  auto structured = dyn_cast<linalg::LinalgOp>(op);
  if (!structured)
    return op->getOperands();
  llvm::SetVector<Value> inputs;
  for (OpOperand &operand : op->getOpOperands())
    if (structured.payloadUsesValueFromOperand(&operand))
      inputs.insert(operand.get());
  getUsedValuesDefinedAbove(op->getRegions(), inputs);
  return llvm::to_vector(inputs);
}

llvm::SmallSetVector<Value, 4> sourcesOf(Operation *op,
                                         llvm::SetVector<Operation *> *passed) {
  llvm::SmallSetVector<Value, 4> sources;
  llvm::SmallSetVector<Value, 8> reached(llvm::from_range, inputsOf(op));
  for (size_t i = 0; i < reached.size(); ++i) {
    Value value = reached[i];
    Operation *maker = value.getDefiningOp();
    if (maker && !isa<OpaqueOp, func::ReturnOp>(op) && isFree(maker)) {
      reached.insert_range(inputsOf(maker));
      if (passed && isa<TensorType>(value.getType()))
        passed->insert(maker);
    } else if (isa<TensorType, NoneType>(value.getType())) {
      sources.insert(value);
    }
  }
  return sources;
}

bool mayAlias(Value tensor, Value argument) {
  llvm::SmallSetVector<Value, 4> reached;
  reached.insert(tensor);
  for (size_t i = 0; i < reached.size(); ++i)
    if (auto view = reached[i].getDefiningOp<OpaqueOp>();
        view && view.getAliases())
      reached.insert_range(view.getInputs());
  return reached.contains(argument);
}

std::string nameOf(Operation *op) {
  auto named = op->getLoc()->findInstanceOf<NameLoc>();
  return named ? named.getName().str() : op->getName().getStringRef().str();
}

} // namespace tilewright::graph
