//===- Check.cpp - The limits of the CPU target ---------------------------===//

#include "Builder.h"

namespace tilewright::cpu {
namespace {

using namespace tile;

/// Bounds the scratch memory of one tile.
constexpr int64_t kMostElements = int64_t(1) << 24;

bool canHold(Type type) {
  auto tile = dyn_cast<RankedTensorType>(type);
  if (!tile)
    return isNumber(type) || isa<PtrType>(type);
  return isTileType(tile) && !tile.getEncoding() &&
         isNumber(tile.getElementType()) &&
         tile.getDimSize(0) <= kMostElements / tile.getDimSize(1);
}

} // namespace

LogicalResult check(func::FuncOp function) {
  if (!function.getBody().hasOneBlock() || function.getNumResults() ||
      llvm::any_of(function.getArguments(), isTile))
    return function.emitError(
        "a kernel has one block, takes no tiles and returns nothing");
  auto visit = [](Operation *op) -> WalkResult {
    SmallVector<Type> types(op->getResultTypes());
    for (Region &region : op->getRegions())
      llvm::append_range(types, region.getArgumentTypes());
    for (Type type : types)
      if (!canHold(type))
        return op->emitOpError("has a type that cannot run on the CPU: ")
               << type;
    if (auto constant = dyn_cast<arith::ConstantOp>(op);
        constant && !isa<IntegerAttr, FloatAttr, DenseIntOrFPElementsAttr>(
                        constant.getValue()))
      return op->emitOpError("must be a number, or dense, to run on the CPU");
    return WalkResult::advance();
  };
  return failure(function->walk<WalkOrder::PreOrder>(visit).wasInterrupted());
}

} // namespace tilewright::cpu
