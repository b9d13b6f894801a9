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
#include "tilewright/Dialect/PTO/Storage.h"
#include "tilewright/Support/Values.h"

namespace tilewright::ascend {
namespace {

using namespace pto;

bool isMovedLater(Value handle) {
  return llvm::any_of(handle.getUsers(), [&](Operation *user) {
    auto binding = dyn_cast<TGetScaleAddrOp>(user);
    return binding ? binding.getDst() == handle : isa<TAssignOp, TPopOp>(user);
  });
}

} // namespace

TileObject asParameter(TileBufType type) {
  TileSpec spec = withWholeLines(type.getSpec());
  Geometry own = type.getGeometry();
  return {declarable(spec),
          TileBufType::get(type.getContext(), spec)
              .getGeometry()
              .window(own.rows.extent, own.cols.extent),
          {}};
}

/// A tail can make an extent negative, which means that nothing is valid. The
/// library's extents are unsigned.
Expr Lowering::validExtent(Value extent) {
  Expr given = expr(extent);
  if (given.constant)
    return integer(std::max<int64_t>(*given.constant, 0));
  return (Term::of(extent) >= 0).isCertain()
             ? given
             : helper(Helper::Max, "int64_t", {given, integer(0)});
}

Expr Lowering::addressOf(Value handle) {
  if (const std::optional<Expr> &address = tiles[handle].address)
    return *address;
  return castTo("uint64_t", member(expr(handle), "data"));
}

Expr Lowering::readValid(Value handle, unsigned dimension) {
  return member(expr(handle), dimension ? "GetValidCol" : "GetValidRow") /
         valuesPerElement(tiles[handle].spec, dimension);
}

std::string Lowering::constructTile(const TileSpec &spec, Value handle,
                                    function_ref<Expr(unsigned)> extent) {
  SmallVector<Expr, 2> extents;
  for (unsigned dimension : {0, 1})
    if ((dimension ? spec.validCols : spec.validRows) == TileSpec::kDynamic)
      extents.push_back(extent(dimension) *
                        integer(valuesPerElement(spec, dimension)));
  return construct(aliasOf(spec), nameFor(handle, "tile"), extents);
}

void Lowering::declareTile(Value handle, TileObject object) {
  // A single line has no pitch, so it may as well be as long as it must.
  if ((runsAlongRows(object.spec) ? object.spec.rows : object.spec.cols) == 1)
    object.spec = withWholeLines(object.spec);
  object.spec = suitUsers(handle, declarable(object.spec));
  TileSpec own = tileType(handle).getSpec();
  auto maker = handle.getDefiningOp<HandleOpInterface>();
  std::string name = constructTile(object.spec, handle, [&](unsigned columns) {
    if (int64_t inType = columns ? own.validCols : own.validRows;
        inType != TileSpec::kDynamic)
      return integer(inType);
    if (Value model = maker ? maker.getValidSource() : Value())
      return readValid(model, columns);
    Value operand = !maker    ? Value()
                    : columns ? maker.getValidColOperand()
                              : maker.getValidRowOperand();
    return operand ? validExtent(operand)
                   : integer(columns ? own.cols : own.rows);
  });
  if (object.address) {
    call({"TASSIGN", {name, *object.address}});
    // Anything else would be repeated in each window, and its windows.
    if (!object.address->constant || isMovedLater(handle))
      object.address.reset();
  }
  values[handle] = std::move(name);
  tiles[handle] = std::move(object);
}

TileView Lowering::ownView(Value handle, Operation *user) const {
  return {handle, tiles.lookup(handle).spec, Term::validRows(handle, user),
          Term::validCols(handle, user)};
}

TileSpec Lowering::suitUsers(Value handle, const TileSpec &spec) const {
  if (!llvm::is_contained(
          {AddressSpace::Left, AddressSpace::Right, AddressSpace::Acc},
          spec.space))
    return spec;
  std::optional<TileSpec> wanted;
  for (Operation *user : handle.getUsers()) {
    if (isa<TGetScaleAddrOp>(user))
      continue;
    TileView seen = ownView(handle, user);
    seen.spec = spec;
    seen = pitches.adjust(seen, user);
    if (!isa<PipeOpInterface>(user) || wanted.value_or(seen.spec) != seen.spec)
      return spec;
    wanted = seen.spec;
  }
  return wanted.value_or(spec);
}

void Lowering::expectSameStart(Value first, Value second, StringRef why) {
  Expr a = addressOf(first), b = addressOf(second);
  if (a.text == b.text)
    return;
  if (a.constant && b.constant)
    fail() << "expects its source and its destination at one address, since "
           << why;
  else
    require(binary(castTo("uint64_t", member(expr(first), "data")),
                   "==", castTo("uint64_t", member(expr(second), "data"))),
            "one address, since " + why);
}

Expr Lowering::object(const TileView &wanted) {
  TileView own = ownView(wanted.handle, current);
  auto agrees = [](int64_t inType, const Term &a, const Term &b) {
    return inType != TileSpec::kDynamic || (a == b).isCertain();
  };
  if (wanted.spec == own.spec && wanted.offset.is(0) &&
      agrees(own.spec.validRows, wanted.rows, own.rows) &&
      agrees(own.spec.validCols, wanted.cols, own.cols))
    return expr(wanted.handle);
  std::string name =
      constructTile(wanted.spec, wanted.handle, [&](unsigned columns) {
        return expr(columns ? wanted.cols : wanted.rows);
      });
  call({"TASSIGN", {name, addressOf(wanted.handle) + wanted.offset}});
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
  if (auto part = dyn_cast<SubViewOp>(op))
    object.address =
        *object.address +
        expr(byteOffset(type, whole.geometry, Term::of(part.getRow()),
                        Term::of(part.getCol())));
  if (isa<SubViewOp>(op) ||
      (isa<pto::BitcastOp>(op) &&
       whole.geometry.elementBytes == object.geometry.elementBytes)) {
    object.spec = windowSpec(whole.spec, object.spec);
    object.geometry = whole.geometry.window(object.geometry.rows.extent,
                                            object.geometry.cols.extent);
  }
  declareTile(handle, std::move(object));
}

bool Lowering::lowerHandle(Operation *op) {
  if (auto set = dyn_cast<SetValidShapeOp>(op)) {
    TileSpec spec = tiles[set.getTile()].spec;
    line(member(
             expr(set.getTile()), "SetValidShape",
             {validExtent(set.getRows()) * integer(valuesPerElement(spec, 0)),
              validExtent(set.getCols()) * integer(valuesPerElement(spec, 1))})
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
              readValid(op->getOperand(0),
                        result.getResultNumber() || isa<TileValidColsOp>(op)));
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
