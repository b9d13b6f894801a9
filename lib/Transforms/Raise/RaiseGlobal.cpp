//===- RaiseGlobal.cpp - Views, loads and stores --------------------------===//

#include "CoreRaiser.h"
#include "tilewright/Dialect/PTO/GlobalOps.h"
#include "tilewright/Dialect/PTO/MoveOps.h"
#include "tilewright/Support/Values.h"

namespace tilewright::raising {

Value offsetsIn(const TileBuilder &make, const GlobalView &view, Value rows,
                Value cols) {
  auto times = [&](Value counts, Value stride) {
    return make.mul(counts, make.spread(counts, stride));
  };
  // The first extent that is not 1 has no end.
  SmallVector<Value> extents;
  Value outer = make.constant(1), one = outer,
        endless = make.constant(INT64_MAX);
  for (Value extent : ArrayRef(view.shape).drop_back()) {
    extents.push_back(make.select(make.equal(outer, one), endless, extent));
    outer = make.mul(outer, extent);
  }
  Value offsets = make.spread(rows, view.offset);
  for (size_t d : llvm::reverse(llvm::seq(extents.size()))) {
    if (extents[d] == endless) {
      offsets = make.add(offsets, times(rows, view.strides[d]));
      break;
    }
    Value extent = make.spread(rows, extents[d]);
    offsets = make.add(offsets, times(make.fold<arith::RemUIOp>(rows, extent),
                                      view.strides[d]));
    rows = make.fold<arith::DivUIOp>(rows, extent);
  }
  offsets = make.broadcast(offsets, shapeOf(cols));
  return make.add(offsets, times(cols, view.strides.back()));
}

Value CoreRaiser::readToStore(pto::TStoreOp store) {
  Type from = elementOf(store.getSrc());
  Type to = store.getDst().getType().getElementType();
  Value tile = read(store.getSrc());
  if (store.clampsAtZero())
    tile = make.apply(ScalarFunction::Relu, from, tile);
  if (pto::elementBytes(from) != pto::elementBytes(to) || store.accumulates())
    tile = make.convert(tile, from, to);
  return tile;
}

/// The rows come from several dimensions, and so have no one stride.
void CoreRaiser::raiseUnevenTransfer(Operation *op, const GlobalView &view,
                                     Value handle) {
  Shape shape = extentsOf(handle);
  Type i64 = builder.getI64Type();
  Area area = valid(handle);
  Value rows = make.toInteger(make.iota({shape[0], 1}, 0), i64);
  Value offsets =
      offsetsIn(make, view, rows, make.toInteger(make.iota(shape, 1), i64));
  Value enabled = make.inside(shape, area);
  auto store = dyn_cast<pto::TStoreOp>(op);
  if (!store)
    return write(op,
                 tile::LoadEachOp::create(builder, make.loc, tensorType(handle),
                                          view.base, offsets, enabled),
                 area);
  auto each = tile::StoreEachOp::create(builder, make.loc, view.base, offsets,
                                        enabled, readToStore(store), nullptr);
  if (store.accumulates())
    each.setCombiner(tile::Combiner::Add);
}

void CoreRaiser::raiseTransfer(Operation *op, Value window, Value handle) {
  GlobalView view = views.at(window);
  RankedTensorType type = tensorType(handle);
  if (view.strides.size() == 1)
    view.strides.insert(view.strides.begin(),
                        type.getDimSize(1) == 1
                            ? view.strides[0]
                            : make.mul(view.shape[0], view.strides[0]));
  size_t first = 0;
  while (first + 2 < view.shape.size() && constantOf(view.shape[first]) == 1)
    ++first;
  for (size_t d = first + 1; d + 1 < view.shape.size(); ++d)
    if (constantOf(view.shape[d]) != 1)
      return raiseUnevenTransfer(op, view, handle);
  Value rowStride = view.strides[first], colStride = view.strides.back();
  Area area = valid(handle);

  // Every access runs along rows: a column-major one is of the transpose.
  bool transposed = constantOf(rowStride) == 1 &&
                    (constantOf(colStride) != 1 || type.getDimSize(1) == 1);
  if (transposed) {
    std::swap(rowStride, colStride);
    std::swap(area.rows, area.cols);
    type = type.clone({type.getDimSize(1), type.getDimSize(0)});
  }
  auto orient = [&](Value tile) {
    return transposed ? make.fold<tile::TransposeOp>(tile) : tile;
  };
  if (auto store = dyn_cast<pto::TStoreOp>(op)) {
    tile::StoreOp::create(builder, make.loc, view.base, view.offset, rowStride,
                          colStride, area.rows, area.cols,
                          orient(readToStore(store)), store.accumulates());
    return;
  }
  Value zero = clipsLoads ? make.constant(0) : Value();
  write(op,
        orient(tile::LoadOp::create(
            builder, make.loc, type, view.base, view.offset, rowStride,
            colStride, area.rows, area.cols, zero, zero, zero, zero, 1, false)),
        valid(handle));
}

void CoreRaiser::raiseAddress(Operation *op) {
  GlobalView view = views.at(op->getOperand(0));
  auto operands = llvm::map_to_vector(op->getOperands().drop_front(),
                                      [&](Value v) { return scalar(v); });
  ArrayRef<Value> first = ArrayRef(operands).take_front(operands.size() / 2);
  ArrayRef<Value> second = ArrayRef(operands).drop_front(first.size());
  if (isa<pto::MakeTensorViewOp>(op)) {
    view.shape.assign(first);
    view.strides.assign(second);
  } else if (isa<pto::PartitionViewOp>(op)) {
    for (auto [offset, stride] : llvm::zip(first, view.strides))
      view.offset = make.add(view.offset, make.mul(offset, stride));
    view.shape.assign(second);
  } else {
    view.offset = make.add(view.offset, operands[0]);
  }

  if (auto load = dyn_cast<pto::LoadScalarOp>(op)) {
    scalars.map(load.getValue(),
                tile::LoadScalarOp::create(builder, make.loc,
                                           raisedType(load.getType()),
                                           view.base, view.offset)
                    .getResult());
  } else if (isa<pto::StoreScalarOp>(op)) {
    Value one = make.constant(1);
    tile::StoreOp::create(builder, make.loc, view.base, view.offset, one, one,
                          one, one, make.splat({1, 1}, operands[1]), false);
  } else {
    views[op->getResult(0)] = view;
  }
}

bool CoreRaiser::raiseGlobal(Operation *op) {
  if (isa<pto::TLoadOp, pto::TPrefetchOp>(op)) {
    raiseTransfer(op, op->getOperand(0), op->getOperand(1));
  } else if (auto store = dyn_cast<pto::TStoreOp>(op)) {
    raiseTransfer(op, store.getDst(), store.getSrc());
  } else if (isa<pto::GetViewDimOp, pto::GetViewStrideOp>(op)) {
    const GlobalView &view = views.at(op->getOperand(0));
    Value asked = scalar(op->getOperand(1)), result = make.constant(0);
    for (auto [d, number] : llvm::enumerate(
             isa<pto::GetViewDimOp>(op) ? view.shape : view.strides))
      result = make.select(make.equal(asked, make.constant(d)), number, result);
    scalars.map(op->getResult(0), result);
  } else if (isa<pto::MakeTensorViewOp, pto::PartitionViewOp, pto::AddPtrOp,
                 pto::LoadScalarOp, pto::StoreScalarOp>(op)) {
    raiseAddress(op);
  } else {
    return false;
  }
  return true;
}

} // namespace tilewright::raising
