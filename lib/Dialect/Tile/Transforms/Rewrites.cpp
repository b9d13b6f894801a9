//===- Rewrites.cpp - Small changes that several passes make --------------===//

#include "tilewright/Dialect/Tile/Transforms/Rewrites.h"

#include "mlir/IR/PatternMatch.h"

namespace tilewright::tile {

void copyFreeTiles(func::FuncOp function) {
  function.walk([](arith::ConstantOp constant) {
    auto splat = dyn_cast<SplatElementsAttr>(constant.getValue());
    if (!splat)
      return;
    IRRewriter rewriter(constant);
    rewriter.replaceOpWithNewOp<SplatOp>(
        constant, constant.getType(),
        arith::ConstantOp::create(rewriter, constant.getLoc(),
                                  splat.getSplatValue<TypedAttr>()));
  });
  SmallVector<Operation *> free;
  function.walk([&](Operation *op) {
    if (op->hasTrait<FreeTile>())
      free.push_back(op);
  });
  for (Operation *op : free) {
    for (OpOperand &use : llvm::make_early_inc_range(op->getUses()))
      use.set(OpBuilder(use.getOwner()).clone(*op)->getResult(0));
    op->erase();
  }
}

Value divideBlocks(func::FuncOp function, int64_t parts) {
  auto builder = OpBuilder::atBlockBegin(&function.front());
  IndexBuilder index{builder, function.getLoc()};
  Value count = index.constant(parts);
  SmallVector<Value> old;
  function.walk([&](Operation *op) {
    if (isa<BlockIdOp, NumBlocksOp>(op))
      old.push_back(op->getResult(0));
  });
  Value part =
      index.fold<arith::RemUIOp>(BlockIdOp::create(builder, index.loc), count);
  for (Value value : old) {
    builder.setInsertionPointAfterValue(value);
    auto given = arith::DivUIOp::create(builder, index.loc, value, count);
    value.replaceAllUsesExcept(given, given);
  }
  Config config = Config::of(function);
  config.parts *= parts;
  config.attachTo(function);
  return part;
}

void setExtent(Value tile, unsigned axis, int64_t extent) {
  SmallVector<int64_t, 2> shape(typeOf(tile).getShape());
  shape[axis] = extent;
  tile.setType(typeOf(tile).clone(shape));
}

Value fill(OpBuilder &builder, Location loc, RankedTensorType type,
           double value) {
  Type element = type.getElementType();
  TypedAttr number =
      isa<FloatType>(element)
          ? TypedAttr(builder.getFloatAttr(element, value))
          : builder.getIntegerAttr(element, static_cast<int64_t>(value));
  return SplatOp::create(builder, loc, type,
                         arith::ConstantOp::create(builder, loc, number));
}

} // namespace tilewright::tile
