//===- Handles.cpp - Tiles, reserves and their windows --------------------===//
//
// A handle is a `Tile` object: a type, a valid shape, and an address that
// `TASSIGN` gives it.
//
//===----------------------------------------------------------------------===//

#include "Lowering.h"
#include "tilewright/Dialect/PTO/BufferOps.h"
#include "tilewright/Dialect/PTO/LoweredPipeOps.h"
#include "tilewright/Dialect/PTO/MatmulOps.h"
#include "tilewright/Support/Values.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace tilewright::ascend {
namespace {

using namespace pto;

/// The smallest tile that has `parent`'s strides and holds `window`. The
/// library treats some of a tile's bytes beyond the valid ones as its own.
TileSpec windowSpec(const TileSpec &parent, const TileSpec &window) {
  TileSpec spec = parent;
  spec.elementType = window.elementType;
  spec.validRows = window.validRows;
  spec.validCols = window.validCols;
  spec.pad = window.pad;
  bool rowMajor = parent.blockLayout == BlockLayout::RowMajor;
  int64_t &major = rowMajor ? spec.rows : spec.cols;
  int64_t &minor = rowMajor ? spec.cols : spec.rows;
  major = rowMajor ? window.rows : window.cols;
  // A single line has no pitch to keep.
  if (major == 1 && parent.boxLayout == BoxLayout::None) {
    int64_t unit =
        hw::tileAlignment(hw::Space::Vec) / elementBytes(spec.elementType);
    minor = std::min<int64_t>(
        minor, llvm::alignTo(rowMajor ? window.cols : window.rows, unit));
  }
  return spec;
}

/// `Axis::offset`, at run time.
Expr offsetAlong(const Axis &axis, const Expr &index) {
  if (axis.outerStride == axis.box * axis.innerStride)
    return index * integer(axis.innerStride);
  return index / axis.box * integer(axis.outerStride) +
         index % axis.box * integer(axis.innerStride);
}

bool isMovedLater(Value handle) {
  return llvm::any_of(handle.getUsers(),
                      llvm::IsaPred<TAssignOp, TGetScaleAddrOp, TPopOp>);
}

bool isNonNegative(Value value, int depth = 4) {
  Operation *op = value.getDefiningOp();
  auto holds = [&](Value operand) { return isNonNegative(operand, depth - 1); };
  if (depth > 0 && isa_and_nonnull<arith::MaxSIOp>(op))
    return llvm::any_of(op->getOperands(), holds);
  if (depth > 0 && isa_and_nonnull<arith::MinSIOp>(op))
    return llvm::all_of(op->getOperands(), holds);
  return constantOf(value) >= 0;
}

} // namespace

/// A tail can make an extent negative, which means that nothing is valid. The
/// library's extents are unsigned.
Expr Lowering::validExtent(Value extent) {
  Expr given = expr(extent);
  if (given.constant)
    return integer(std::max<int64_t>(*given.constant, 0));
  return isNonNegative(extent)
             ? given
             : helper(Helper::Max, "int64_t", {given, integer(0)});
}

Expr Lowering::addressOf(Value handle) {
  if (const std::optional<Expr> &address = tiles[handle].address)
    return *address;
  return castTo("uint64_t", member(expr(handle), "data"));
}

void Lowering::declareTile(Value handle, TileObject object) {
  object.spec = declarable(object.spec);
  TileSpec spec = tileType(handle).getSpec();
  auto maker = handle.getDefiningOp<HandleOpInterface>();
  Value model = maker ? maker.getValidSource() : Value();
  SmallVector<Expr, 2> extents;
  auto addExtent = [&](int64_t inType, Value operand, StringRef getter,
                       int64_t whole) {
    if (inType == 0)
      extents.push_back(integer(0));
    else if (inType == TileSpec::kDynamic)
      extents.push_back(operand ? validExtent(operand)
                        : model ? member(expr(model), getter)
                                : integer(whole));
  };
  addExtent(spec.validRows, maker ? maker.getValidRowOperand() : Value(),
            "GetValidRow", spec.rows);
  addExtent(spec.validCols, maker ? maker.getValidColOperand() : Value(),
            "GetValidCol", spec.cols);
  std::string name =
      construct(aliasOf(object.spec), nameFor(handle, "tile"), extents);
  if (object.address) {
    call({"TASSIGN", {name, *object.address}});
    // Anything else would be repeated in each window, and its windows.
    if (!object.address->constant || isMovedLater(handle))
      object.address.reset();
  }
  values[handle] = std::move(name);
  tiles[handle] = std::move(object);
}

Expr Lowering::retyped(Value handle, Value model) {
  TileObject own = tiles[handle], wanted = tiles[model];
  Geometry part = own.geometry.window(wanted.geometry.rows.extent,
                                      wanted.geometry.cols.extent);
  if (own.spec == wanted.spec ||
      own.spec.elementType != wanted.spec.elementType ||
      !part.sameAs(wanted.geometry))
    return expr(handle);
  SmallVector<Expr, 2> extents;
  if (wanted.spec.validRows == TileSpec::kDynamic)
    extents.push_back(member(expr(model), "GetValidRow"));
  if (wanted.spec.validCols == TileSpec::kDynamic)
    extents.push_back(member(expr(model), "GetValidCol"));
  std::string name =
      construct(tileAlias(model), nameFor(handle, "tile"), extents);
  call({"TASSIGN", {name, addressOf(handle)}});
  return name;
}

void Lowering::declareWindow(Operation *op) {
  Value parent = op->getOperand(0), handle = op->getResult(0);
  TileBufType type = tileType(handle);
  TileObject object = {type.getSpec(), type.getGeometry(), {}};
  if (auto get = dyn_cast<MultiTileGetOp>(op)) {
    object.address =
        expr(parent) + expr(get.getSlot()) *
                           integer(get.getSource().getType().getSlotStride());
    return declareTile(handle, std::move(object));
  }
  TileObject whole = tiles[parent];
  object.address = addressOf(parent);
  if (auto view = dyn_cast<SubViewOp>(op))
    object.address = *object.address +
                     offsetAlong(whole.geometry.rows, expr(view.getRow())) +
                     offsetAlong(whole.geometry.cols, expr(view.getCol()));
  if (isa<SubViewOp>(op) ||
      (isa<pto::BitcastOp>(op) &&
       whole.geometry.elementBytes == object.geometry.elementBytes)) {
    object.spec = windowSpec(whole.spec, object.spec);
    object.geometry = whole.geometry.window(type.getRows(), type.getCols());
  }
  declareTile(handle, std::move(object));
}

bool Lowering::lowerHandle(Operation *op) {
  if (auto set = dyn_cast<SetValidShapeOp>(op)) {
    line(member(expr(set.getTile()), "SetValidShape",
                {validExtent(set.getRows()), validExtent(set.getCols())})
             .text +
         ";");
    return true;
  }
  if (isa<SubViewOp, TReshapeOp, pto::BitcastOp, MultiTileGetOp>(op)) {
    declareWindow(op);
    return true;
  }
  if (auto empty = dyn_cast<DeclareTileOp>(op)) {
    TileBufType type = empty.getType();
    declareTile(empty, {type.getSpec(), type.getGeometry(), {}});
    return true;
  }
  if (isa<GetValidShapeOp, TileValidRowsOp, TileValidColsOp>(op)) {
    for (OpResult result : op->getResults())
      declare(result,
              member(expr(op->getOperand(0)),
                     result.getResultNumber() || isa<TileValidColsOp>(op)
                         ? "GetValidCol"
                         : "GetValidRow"));
    return true;
  }
  // Kernels that were written for upstream may go on using the operand.
  if (auto assign = dyn_cast<TAssignOp>(op)) {
    call({"TASSIGN", exprs(op->getOperands())});
    if (!assign->use_empty())
      declareVariables(assign.getResult(), assign.getTile(), true);
    return true;
  }
  auto import = dyn_cast<ImportReservedBufferOp>(op);
  auto buffer = dyn_cast<BufferOpInterface>(import ? import.findReserve() : op);
  if (!buffer)
    return false;
  OpFoldResult place = buffer.getAllocation().address;
  if (!place) {
    fail() << "has no address: the kernel must be planned first";
    return true;
  }
  auto given = dyn_cast<Value>(place);
  Expr address = given ? expr(given) : integer(*constantOf(place));
  Value result = op->getResult(0);
  if (auto type = dyn_cast<TileBufType>(result.getType()))
    declareTile(result, {type.getSpec(), type.getGeometry(), address});
  else
    define(result, address);
  return true;
}

} // namespace tilewright::ascend
