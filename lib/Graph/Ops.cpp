//===- Ops.cpp - What part each op plays in a graph -----------------------===//

#include "Ops.h"
#include "tilewright/Dialect/Tile/Combiners.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Transforms/RegionUtils.h"
#include "llvm/ADT/TypeSwitch.h"

namespace tilewright::graph {

using tile::Combiner;

bool isView(Operation *op) {
  return isa<tensor::CastOp, tensor::CollapseShapeOp, tensor::ExpandShapeOp,
             tensor::ExtractSliceOp, tensor::ReshapeOp>(op);
}

bool isShape(Value tensor) {
  return tensor.getDefiningOp<tensor::FromElementsOp>() &&
         llvm::all_of(tensor.getUses(), [](OpOperand &use) {
           return isa<tensor::ReshapeOp>(use.getOwner()) &&
                  use.getOperandNumber() == 1;
         });
}

SmallVector<Value, 1> overwrittenBy(Operation *op) {
  if (auto update = dyn_cast<UpdateOp>(op))
    return {update.getArgument()};
  SmallVector<Value, 1> written;
  if (auto opaque = dyn_cast<OpaqueOp>(op))
    for (int64_t position : opaque.getWrites())
      written.push_back(op->getOperand(position));
  return written;
}

bool isFree(Operation *op) {
  auto structured = dyn_cast<linalg::LinalgOp>(op);
  if (!structured)
    return !isOrdered(op) && !isa<func::ReturnOp, AttendOp, OpaqueOp,
                                  SegmentSetOp, UpdateOp, tensor::ConcatOp>(op);
  if (isReduction(op) || op->getNumResults() != 1 ||
      op->hasAttr(kKeptAttrName) || op->hasAttr(kPartialAttrName))
    return false;
  // It only says where an update goes.
  if (op->hasOneUse() && isa<UpdateOp>(*op->user_begin()) &&
      op->use_begin()->getOperandNumber() == 2)
    return true;
  auto body = structured.getBlock()->without_terminator();
  if (llvm::any_of(body, llvm::IsaPred<tensor::ExtractOp>))
    return false;
  return op->hasAttr(kRepeatedAttrName) ||
         llvm::none_of(op->getOpOperands(),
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

bool isOrdered(Operation *op) { return isa<ScanOp, SortOp, BucketSumOp>(op); }

unsigned axisOf(Operation *op) {
  return llvm::TypeSwitch<Operation *, unsigned>(op)
      .Case<ScanOp, SortOp, BucketSumOp>(
          [](auto each) { return static_cast<unsigned>(each.getAxis()); });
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
  std::optional<Combiner> combiner = tile::combinerOf(last);
  if (isa<MaxNumFOp, MinNumFOp>(last))
    combiner = isa<MaxNumFOp>(last) ? Combiner::Max : Combiner::Min;
  if (isTruth && isa<OrIOp, AndIOp>(last))
    combiner = isa<OrIOp>(last) ? Combiner::MaxUnsigned : Combiner::MinUnsigned;
  if (!combiner)
    return std::nullopt;
  return Fold{last, last->getOperand(last->getOperand(0) == total), *combiner};
}

SmallVector<Value> inputsOf(Operation *op) {
  if (isa<tensor::DimOp, tensor::EmptyOp>(op))
    return {};
  // An argument that is written whole is not read, but must have been made.
  if (auto update = dyn_cast<UpdateOp>(op);
      isView(op) ||
      (update && !update.getPart() && isa<BlockArgument>(update.getArgument())))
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

static llvm::SmallSetVector<Value, 4>
lookThroughFreeOps(ArrayRef<Value> values,
                   llvm::SetVector<Operation *> *passed) {
  llvm::SmallSetVector<Value, 4> sources;
  llvm::SmallSetVector<Value, 8> reached(llvm::from_range, values);
  for (size_t i = 0; i < reached.size(); ++i) {
    Value value = reached[i];
    Operation *maker = value.getDefiningOp();
    if (maker && isFree(maker)) {
      reached.insert_range(inputsOf(maker));
      if (passed && isa<TensorType>(value.getType()))
        passed->insert(maker);
    } else if (isa<TensorType, NoneType>(value.getType())) {
      sources.insert(value);
    }
  }
  return sources;
}

llvm::SmallSetVector<Value, 4> sourcesOf(Operation *op,
                                         llvm::SetVector<Operation *> *passed) {
  if (!isa<OpaqueOp, func::ReturnOp>(op))
    return lookThroughFreeOps(inputsOf(op), passed);
  return {llvm::from_range,
          llvm::make_filter_range(op->getOperands(), [](Value operand) {
            return isa<TensorType, NoneType>(operand.getType());
          })};
}

llvm::SmallSetVector<Value, 4> sourcesOf(Value value) {
  return lookThroughFreeOps(value, nullptr);
}

bool mayAlias(Value tensor, Value argument) {
  llvm::SmallSetVector<Value, 4> reached;
  reached.insert(tensor);
  for (size_t i = 0; i < reached.size(); ++i)
    if (auto view = reached[i].getDefiningOp<OpaqueOp>();
        view && view.getAliases() && view.getWrites().empty())
      reached.insert_range(view.getInputs());
  return reached.contains(argument);
}

std::string nameOf(Operation *op) {
  auto named = op->getLoc()->findInstanceOf<NameLoc>();
  return named ? named.getName().str() : op->getName().getStringRef().str();
}

} // namespace tilewright::graph
