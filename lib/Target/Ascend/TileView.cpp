//===- TileView.cpp - A tile as one call is to see it ---------------------===//

#include "TileView.h"

namespace tilewright::ascend {
namespace {

using namespace pto;

/// The library has no static extent of zero.
int64_t inType(const Term &extent) {
  return extent.getConstant() > 0 ? *extent.getConstant() : TileSpec::kDynamic;
}

Geometry geometryOf(const TileSpec &spec) {
  return TileBufType::get(spec.elementType.getContext(), wholly(spec))
      .getGeometry();
}

} // namespace

TileView TileView::withValid(const Term &newRows, const Term &newCols) const {
  TileView view = {handle, spec, newRows, newCols, offset};
  if (spec.validRows != TileSpec::kDynamic)
    view.spec.validRows = inType(newRows);
  if (spec.validCols != TileSpec::kDynamic)
    view.spec.validCols = inType(newCols);
  return view;
}

TileView TileView::dynamic() const {
  TileView view = *this;
  view.spec.validRows = view.spec.validCols = TileSpec::kDynamic;
  return view;
}

TileView TileView::withConstants() const {
  TileView view = *this;
  view.spec.validRows = inType(rows);
  view.spec.validCols = inType(cols);
  return view;
}

TileView TileView::like(const TileView &model) const {
  TileView view = {handle, spec, model.rows, model.cols, offset};
  view.spec.validRows = model.spec.validRows;
  view.spec.validCols = model.spec.validCols;
  if (spec.space != model.spec.space ||
      spec.elementType != model.spec.elementType || view.spec == model.spec)
    return view;
  Geometry wanted = geometryOf(model.spec);
  if (geometryOf(spec)
          .window(wanted.rows.extent, wanted.cols.extent)
          .sameAs(wanted))
    view.spec = model.spec;
  return view;
}

TileView TileView::transposed() const {
  TileView view = {handle, spec, cols, rows, offset};
  std::swap(view.spec.rows, view.spec.cols);
  std::swap(view.spec.validRows, view.spec.validCols);
  view.spec.blockLayout = spec.blockLayout == BlockLayout::RowMajor
                              ? BlockLayout::ColMajor
                              : BlockLayout::RowMajor;
  if (spec.boxLayout != BoxLayout::None)
    view.spec.boxLayout = spec.boxLayout == BoxLayout::RowMajor
                              ? BoxLayout::ColMajor
                              : BoxLayout::RowMajor;
  return view;
}

TileView TileView::as(Type element) const {
  if (!runsAlongRows(spec))
    return transposed().as(element).transposed();
  int64_t from = elementBytes(spec.elementType), to = elementBytes(element);
  TileView view =
      withValid(rows, from >= to ? cols * (from / to)
                                 : roundedUp(cols, to / from) / (to / from));
  view.spec.elementType = element;
  view.spec.cols = spec.cols * from / to;
  return view;
}

TileView TileView::row(const Expr &index) const {
  TileView view = withValid(1, cols);
  view.spec.rows = 1;
  view.spec.compact = 0;
  view.offset = offset + index * integer(geometryOf(spec).rows.outerStride);
  return view;
}

} // namespace tilewright::ascend
