//===- Handles.cpp - Makes handles, for rewrites of ops -------------------===//

#include "tilewright/Dialect/PTO/Handles.h"
#include "OpSupport.h"
#include "VectorRules.h"
#include "tilewright/Dialect/PTO/BufferOps.h"
#include "tilewright/Dialect/PTO/MoveOps.h"
#include "tilewright/Dialect/PTO/Storage.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace tilewright::pto {
namespace {

Value index(OpBuilder &builder, int64_t value) {
  return arith::ConstantIndexOp::create(builder, builder.getUnknownLoc(),
                                        value);
}

TileBufType wholeType(const TileSpec &spec) {
  return TileBufType::get(spec.elementType.getContext(), wholly(spec));
}

} // namespace

std::pair<Value, Value> readValidShape(OpBuilder &builder, Location loc,
                                       Value handle) {
  auto read = GetValidShapeOp::create(builder, loc, builder.getIndexType(),
                                      builder.getIndexType(), handle);
  Region2D known = getValidShape(handle, read);
  auto extent = [&](OpFoldResult given, Value atRunTime) -> Value {
    if (auto number = dyn_cast_if_present<Attribute>(given))
      return index(builder, cast<IntegerAttr>(number).getInt());
    return given ? cast<Value>(given) : atRunTime;
  };
  std::pair shape(extent(known.rows, read.getRows()),
                  extent(known.cols, read.getCols()));
  if (known.rows && known.cols)
    read.erase();
  return shape;
}

Value asWhole(OpBuilder &builder, Location loc, Value handle) {
  TileBufType type = wholeType(tileType(handle).getSpec());
  return type == handle.getType()
             ? handle
             : BitcastOp::create(builder, loc, type, handle);
}

Value withValidShape(OpBuilder &builder, Location loc, Value handle,
                     TileBufType type, Value rows, Value cols) {
  if (type == handle.getType() && type == wholeType(type.getSpec()))
    return handle;
  auto extent = [&](int64_t inType, Value given) {
    return inType == TileSpec::kDynamic ? given : index(builder, inType);
  };
  Value zero = index(builder, 0);
  rows = extent(type.getSpec().validRows, rows);
  cols = extent(type.getSpec().validCols, cols);
  return SubViewOp::create(builder, loc, type, handle, zero, zero,
                           ArrayRef({type.getRows(), type.getCols()}), rows,
                           cols);
}

Value allocate(OpBuilder &builder, Location loc, const TileSpec &spec) {
  return AllocTileOp::create(
      builder, NameLoc::get(builder.getStringAttr("tmp"), loc), wholeType(spec),
      /*addr=*/Value(), Value(), Value());
}

Value allocateLike(OpBuilder &builder, Location loc, Value model) {
  // The lines of a window need not be whole blocks, but those of a tile must.
  Value tile =
      allocate(builder, loc, withWholeLines(tileType(model).getSpec()));
  if (tile.getType() == model.getType())
    return tile;
  auto [rows, cols] = readValidShape(builder, loc, model);
  return withValidShape(builder, loc, tile, tileType(model), rows, cols);
}

Value copyOf(OpBuilder &builder, Location loc, Value tile) {
  Value copy = allocateLike(builder, loc, tile);
  Value from = asWhole(builder, loc, tile);
  TMovOp::create(builder, loc, TypeRange(),
                 {from, asWhole(builder, loc, copy)});
  finishParts(builder, copy.getDefiningOp());
  return copy;
}

void shareStorage(RewriterBase &rewriter, Operation *op, Value dst, Value src) {
  auto alloc = dst.getDefiningOp<AllocTileOp>();
  auto source = src.getDefiningOp<HandleOpInterface>();
  Value root = getStorage(src).root;
  auto isAfter = [&](Operation *user) {
    Operation *beside = op->getBlock()->findAncestorOpInBlock(*user);
    return beside && op->isBeforeInBlock(beside);
  };
  auto isOver = [&](Operation *user) {
    return !isAfter(user) && (!isa<WindowOpInterface>(user) || user == source);
  };
  // A source from outside the block may be needed again on its next run.
  if (!alloc || alloc.getAddr() || dst == src ||
      root.getParentBlock() != op->getBlock() ||
      !root.getDefiningOp<AllocTileOp>() ||
      !getStorage(src).geometry.sameAs(tileType(dst).getGeometry()) ||
      !llvm::all_of(root.getUsers(), isOver) ||
      !llvm::all_of(src.getUsers(), isOver) ||
      !llvm::all_of(dst.getUsers(), [&](Operation *user) {
        return user == op || isAfter(user);
      }))
    return;
  Value whole = BitcastOp::create(rewriter, alloc.getLoc(),
                                  wholeType(alloc.getType().getSpec()), src);
  rewriter.replaceOp(alloc, withValidShape(rewriter, alloc.getLoc(), whole,
                                           alloc.getType(), alloc.getValidRow(),
                                           alloc.getValidCol()));
}

} // namespace tilewright::pto
