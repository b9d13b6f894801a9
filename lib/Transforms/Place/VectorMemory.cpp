//===- VectorMemory.cpp - The vector cores' loads, stores and gathers -----===//

#include "VectorWriter.h"
#include "tilewright/Dialect/PTO/GlobalOps.h"
#include "tilewright/Dialect/PTO/IndexingOps.h"
#include "tilewright/Support/Values.h"

#include "llvm/ADT/TypeSwitch.h"

namespace tilewright::placing {

using namespace tile;

namespace {

/// The vector unit has little arithmetic on 64 bits, and none on truth values.
bool isForScalarUnit(Operation *op) {
  if (!op || op->getNumResults() != 1 || !isTile(op->getResult(0)))
    return false;
  Type element = typeOf(op->getResult(0)).getElementType();
  return (element.isInteger(64) || element.isInteger(1)) &&
         (isElementwise(op) || isa<SplatOp, BroadcastOp>(op));
}

} // namespace

bool isOnlyForGathers(Value tile) {
  return isForScalarUnit(tile.getDefiningOp()) &&
         llvm::all_of(tile.getUsers(), [](Operation *user) {
           return isa<LoadEachOp>(user) ||
                  (user->getNumResults() == 1 &&
                   isOnlyForGathers(user->getResult(0)));
         });
}

Value VectorWriter::isFirstCore() {
  if (division.crossings.empty())
    return index.fold<arith::ConstantOp>(builder.getBoolAttr(true));
  // On a5 the second core does not run at all, unless it has half the work.
  if (!division.isHalved() && getTarget(function).arch == hw::Arch::A5)
    return index.fold<arith::ConstantOp>(builder.getBoolAttr(true));
  return index.less(
      pto::GetSubBlockIdxOp::create(builder, index.loc, builder.getI64Type()),
      index.fold<arith::ConstantOp>(builder.getI64IntegerAttr(1)));
}

LogicalResult VectorWriter::transfer(GlobalWindowOpInterface op) {
  auto storing = dyn_cast<StoreOp>(*op);
  if (storing && division.sumsOf(storing))
    return success();
  Value tile = op.getTile(), base = op->getOperand(0);
  Value offset = scalar(op->getOperand(1));
  Extents strides = {scalar(op->getOperand(2)), scalar(op->getOperand(3))};
  Extents valid = validOf(tile, op->getOperand(4), op->getOperand(5));
  for (auto [start, stride] : llvm::zip(startOf(tile), strides))
    offset = start ? index.add(offset, index.mul(start, stride)) : offset;
  // What both cores would write, only the first touches.
  if (!division.halvedAxisOf(tile) && (storing || division.isUpdated(base)))
    valid[0] = index.select(isFirstCore(), valid[0], index.constant(0));

  Shape shape = shapeOf(tile);
  if (isColumn(tile)) {
    std::swap(shape[0], shape[1]);
    std::swap(valid[0], valid[1]);
    std::swap(strides[0], strides[1]);
  }
  // The hardware takes only lines of adjacent elements. So each element of a
  // strided line is a row of another tile.
  bool isStrided = shape[1] > 1 && constantOf(strides[1]) != 1;
  if (isStrided && shape[0] > 1)
    return refuse(op, "its elements must be adjacent along one axis");
  Value handle = storing ? read(tile) : make(tile), moved = handle;
  if (isStrided) {
    moved = allocate(specOf({shape[1], 1}, typeOf(tile).getElementType()));
    std::swap(valid[0], valid[1]);
    std::swap(strides[0], strides[1]);
  }
  strides[1] = index.constant(1);
  auto window = [&] { return windowOf(scalar(base), offset, valid, strides); };
  if (storing) {
    if (isStrided)
      make("trowexpand", {asColumn(handle), moved});
    when(isNotEmpty(valid),
         [&] { store(storing, restrict(moved, valid), window()); });
    return success();
  }
  load(moved, valid, window);
  if (isStrided)
    transpose(moved, handle);
  mapping.map(tile, handle);
  return success();
}

Value VectorWriter::elementOf(Value tile, Extents position) {
  Operation *op = tile.getDefiningOp();
  Type element = typeOf(tile).getElementType();
  if (auto splat = dyn_cast_or_null<SplatOp>(op))
    return scalar(splat.getScalar());
  if (auto spread = dyn_cast_or_null<BroadcastOp>(op)) {
    for (auto [each, extent] :
         llvm::zip(position, typeOf(spread.getSource()).getShape()))
      each = extent == 1 ? index.constant(0) : each;
    return elementOf(spread.getSource(), position);
  }
  if (Value held = mapping.lookupOrNull(tile); held || !isForScalarUnit(op)) {
    held = read(tile);
    Value pitch =
        index.constant(isColumn(tile) ? 1 : pto::tileType(held).getCols());
    return pto::TGetValOp::create(
        builder, index.loc, element, held,
        index.add(index.mul(position[0], pitch), position[1]));
  }
  if (auto masked = dyn_cast<MaskOp>(op)) {
    Extents valid = validOf(tile, masked.getRows(), masked.getCols());
    Value isInside = index.less(position[0], valid[0]);
    isInside =
        index.fold<arith::AndIOp>(isInside, index.less(position[1], valid[1]));
    Value own = elementOf(masked.getSource(), position);
    return index.select(isInside, own, elementOf(masked.getOther(), position));
  }
  auto operands = llvm::map_to_vector(op->getOperands(), [&](Value each) {
    return isTile(each) ? elementOf(each, position) : scalar(each);
  });
  if (auto widening = dyn_cast<ConvertOp>(op))
    return widening.getFromUnsigned()
               ? index.fold<arith::ExtUIOp>(element, operands[0])
               : index.fold<arith::ExtSIOp>(element, operands[0]);
  Operation *copy = builder.clone(*op);
  copy->setOperands(operands);
  copy->getResult(0).setType(element);
  return copy->getResult(0);
}

/// a3's own gather of elements is such a loop too.
LogicalResult VectorWriter::gather(LoadEachOp op) {
  if (division.hasMatmuls && division.isUpdated(op.getBase()))
    return refuse(op, "one core may read these elements while another writes");
  Value dst = make(op), base = scalar(op.getBase());
  mapping.map(op.getResult(), dst);
  Type element = op.getType().getElementType();
  if (pto::elementTypeOf(base.getType()) != element)
    return refuse(op, "it gathers integers that have a sign in their type");
  make("texpands",
       {index.fold<arith::ConstantOp>(builder.getZeroAttr(element)), dst});
  OpBuilder::InsertionGuard guard(builder);
  Extents position;
  for (auto [each, extent] : llvm::zip(position, shapeOf(op))) {
    Value zero = index.constant(0), end = index.constant(extent);
    auto loop =
        scf::ForOp::create(builder, index.loc, zero, end, index.constant(1));
    builder.setInsertionPointToStart(loop.getBody());
    each = loop.getInductionVar();
  }
  when(elementOf(op.getEnabled(), position), [&] {
    Value offset = index.fold<arith::IndexCastOp>(
        builder.getIndexType(), elementOf(op.getOffsets(), position));
    Value pitch =
        index.constant(isColumn(op) ? 1 : pto::tileType(dst).getCols());
    make("tsetval",
         {index.add(index.mul(position[0], pitch), position[1]),
          pto::LoadScalarOp::create(builder, index.loc, element, base, offset),
          dst});
  });
  return success();
}

} // namespace tilewright::placing
