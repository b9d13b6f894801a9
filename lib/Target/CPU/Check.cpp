//===- Check.cpp - What the interpreter takes on trust --------------------===//

#include "Builder.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

namespace tilewright::cpu {
namespace {

using namespace tile;

/// Bounds each tile's elements, and each number of a view.
constexpr int64_t kLimit = int64_t(1) << 24;

bool isNumber(Type type) {
  return (type.isInteger() &&
          llvm::is_contained({1U, 8U, 16U, 32U, 64U},
                             type.getIntOrFloatBitWidth())) ||
         type.isIndex() || type.isF16() || type.isBF16() || type.isF32() ||
         type.isF64();
}

bool canHold(Type type) {
  auto tile = dyn_cast<RankedTensorType>(type);
  if (!tile)
    return isNumber(type) || isa<PtrType>(type);
  return tile.getRank() == 2 && !tile.getEncoding() &&
         isNumber(tile.getElementType()) && tile.getDimSize(0) > 0 &&
         tile.getDimSize(1) > 0 &&
         tile.getDimSize(0) <= kLimit / tile.getDimSize(1);
}

Type scalarOf(Value value) { return getElementTypeOrSelf(value); }

bool sameShape(Value a, Value b) {
  return isTile(a) == isTile(b) &&
         (!isTile(a) || typeOf(a).getShape() == typeOf(b).getShape());
}

/// Whether `indices` has an integer for each element of `tile`.
bool indexes(Value indices, Value tile) {
  return sameShape(indices, tile) && scalarOf(indices).isIntOrIndex();
}

bool pointsTo(Value base, Type element) {
  Type stored = cast<PtrType>(base.getType()).getElementType();
  // Floats that are too narrow to compute with are moved as bytes.
  return isNumber(element) &&
         exec::Element(stored).bytes() == exec::Element(element).bytes();
}

bool describes(ViewAttr view, Value tile) {
  auto small = [](int64_t number) { return number >= 0 && number <= kLimit; };
  Geometry geometry = view.getGeometry();
  return !view.getSwizzled() && small(view.getOffset()) &&
         llvm::all_of(view.getRows(), small) &&
         llvm::all_of(view.getCols(), small) &&
         geometry.rows.extent == typeOf(tile).getDimSize(0) &&
         geometry.cols.extent == typeOf(tile).getDimSize(1) &&
         small(geometry.rows.box * geometry.rows.innerStride) &&
         small(geometry.cols.box * geometry.cols.innerStride) &&
         small(geometry.footprint());
}

bool isConsistent(Operation *op) {
  auto keepsElements = [&] {
    return scalarOf(op->getOperand(0)) == scalarOf(op->getResult(0));
  };
  auto from = [&](unsigned axis) {
    return typeOf(op->getOperand(0)).getDimSize(axis);
  };
  auto to = [&](unsigned axis) {
    return typeOf(op->getResult(0)).getDimSize(axis);
  };
  return llvm::TypeSwitch<Operation *, bool>(op)
      .Case([&](SplatOp splat) {
        return keepsElements() && !isTile(splat.getScalar());
      })
      .Case([&](ItemOp item) { return keepsElements() && !isTile(item); })
      .Case([&](ExtractOp) { return keepsElements(); })
      .Case([](IotaOp iota) { return iota.getAxis() < 2; })
      .Case([&](BroadcastOp) {
        return keepsElements() && (from(0) == 1 || from(0) == to(0)) &&
               (from(1) == 1 || from(1) == to(1));
      })
      .Case([&](TransposeOp) {
        return keepsElements() && from(0) == to(1) && from(1) == to(0);
      })
      .Case([](RelayoutOp relayout) {
        return relayout.getSource().getType() == relayout.getType();
      })
      .Case([&](GatherOp gather) {
        return keepsElements() && indexes(gather.getRows(), gather) &&
               indexes(gather.getCols(), gather);
      })
      .Case([](ScatterMaxOp scatter) {
        return scatter.getInto().getType() == scatter.getType() &&
               scalarOf(scatter).isInteger() &&
               llvm::all_of(scatter->getOperands().drop_front(), [&](Value v) {
                 return indexes(v, scatter.getValues());
               });
      })
      .Case([](OverlayOp overlay) {
        return overlay.getBelow().getType() == overlay.getType() &&
               describes(overlay.getBelowView(), overlay.getBelow()) &&
               describes(overlay.getAboveView(), overlay.getAbove());
      })
      .Case([](ConvertOp convert) {
        return sameShape(convert.getSource(), convert) &&
               isNumber(scalarOf(convert.getSource())) &&
               isNumber(scalarOf(convert));
      })
      .Case([&](ReduceOp reduce) {
        unsigned axis = reduce.getAxis();
        return keepsElements() && axis < 2 && from(axis) % to(axis) == 0 &&
               to(1 - axis) == from(1 - axis);
      })
      .Case([](DotOp dot) {
        return llvm::all_of(dot->getOperands(), [&](Value operand) {
          return scalarOf(operand).isIntOrIndex() ==
                 scalarOf(dot).isIntOrIndex();
        });
      })
      .Case([](AssertOp claim) {
        return scalarOf(claim.getCondition()).isInteger(1);
      })
      .Case<LoadOp, LoadBoxOp>(
          [](auto load) { return pointsTo(load.getBase(), scalarOf(load)); })
      .Case<StoreOp, StoreBoxOp>([](auto store) {
        return pointsTo(store.getBase(), scalarOf(store.getValue()));
      })
      .Case([](LoadScalarOp load) {
        return pointsTo(load.getBase(), load.getType());
      })
      .Case<LoadEachOp, StoreEachOp>([&](auto each) {
        Value tile = op->getNumResults() ? op->getResult(0) : op->getOperand(3);
        return pointsTo(each.getBase(), scalarOf(tile)) &&
               indexes(each.getOffsets(), tile) &&
               indexes(each.getEnabled(), tile);
      })
      .Case([](ArriveOp arrive) {
        Type counter = arrive.getBase().getType().getElementType();
        return counter.isInteger() && isNumber(counter);
      })
      .Case([](arith::ConstantOp constant) {
        return isa<IntegerAttr, FloatAttr, DenseIntOrFPElementsAttr>(
            constant.getValue());
      })
      .Default(true);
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
    if (!isConsistent(op))
      return op->emitOpError("has types that do not go together");
    return WalkResult::advance();
  };
  return failure(function->walk<WalkOrder::PreOrder>(visit).wasInterrupted());
}

} // namespace tilewright::cpu
