//===- VectorCalls.cpp - What the calls of vector routines share ----------===//

#include "VectorCalls.h"
#include "tilewright/Dialect/PTO/Storage.h"

namespace tilewright::ascend {
namespace {

using namespace pto;

TileView withSign(const TileView &view, IntegerType::SignednessSemantics sign) {
  auto type = dyn_cast<IntegerType>(view.spec.elementType);
  if (!type || type.isUnsigned() == (sign == IntegerType::Unsigned))
    return view;
  return view.as(IntegerType::get(type.getContext(), type.getWidth(), sign));
}

/// One row, which ends with its handle's. Some routines write up to the end.
TileView ownRow(const TileView &view, const Expr &index) {
  TileSpec own = tileType(view.handle).getSpec(), line = own;
  (runsAlongRows(own) ? line.rows : line.cols) = 1;
  line = windowSpec(getStorage(view.handle).spec, line);
  TileView row = view.row(index);
  row.spec.cols = line.rows * line.cols * elementBytes(own.elementType) /
                  elementBytes(view.spec.elementType);
  return row;
}

void expectScratch(Lowering &to, ScratchOpInterface op) {
  if (!op.getTmp() && op.getNeededScratch())
    to.fail() << "requires explicit tmp";
}

} // namespace

TileView asRows(Lowering &to, Value tile) {
  TileView view = to.view(tile);
  TileBufType type = tileType(tile);
  if (!type.isBoxed())
    return view.isRowMajor() ? view : view.transposed();
  TileSpec spec = {.elementType = type.getElementType(),
                   .rows = 1,
                   .cols = type.getRows() * type.getCols()};
  return {tile, wholly(spec), 1, spec.cols};
}

TileView firstColumn(TileView view) {
  if (!view.isRowMajor())
    view.spec.cols = 1;
  return view.withValid(view.rows, 1);
}

TileView matching(const TileView &view, const TileView &model) {
  return (view.rows == model.rows && view.cols == model.cols).isCertain()
             ? view
             : view.like(model);
}

TileView asSigned(const TileView &view) {
  return withSign(view, IntegerType::Signless);
}

TileView asUnsigned(const TileView &view) {
  return withSign(view, IntegerType::Unsigned);
}

TileView scratchRows(Lowering &to, ScratchOpInterface op) {
  expectScratch(to, op);
  TileSpec needed = op.getNeededScratch().getSpec();
  // After the error, any tile will do.
  Value tmp = op.getTmp() ? op.getTmp() : op->getOperands().back();
  TileView own = to.view(tmp);
  if (own.isRowMajor() &&
      elementBytes(own.spec.elementType) == elementBytes(needed.elementType) &&
      fitsIn(needed, tileType(tmp).getSpec()))
    return own.as(needed.elementType);
  return {tmp, needed, needed.rows, needed.cols};
}

Expr scratchOr(Lowering &to, ScratchOpInterface op, const Expr &other) {
  expectScratch(to, op);
  return op.getTmp() ? to.expr(op.getTmp()) : other;
}

Expr scalarAs(Lowering &to, Value scalar, Type element) {
  return scalar.getType() == element
             ? to.expr(scalar)
             : castTo(to.typeName(element), to.expr(scalar));
}

void callByRowsIf(Lowering &to, const Term &condition, const Term &rows,
                  CallOnPart call) {
  to.when(
      condition,
      [&] {
        to.repeat(rows, "row", [&](const Expr &index) {
          call([&](const TileView &view) { return ownRow(view, index); });
        });
      },
      [&] { call([](const TileView &view) { return view; }); });
}

} // namespace tilewright::ascend
