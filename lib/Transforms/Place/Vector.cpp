//===- Vector.cpp - The vector cores' tiles, moves and reductions ---------===//

#include "VectorWriter.h"
#include "tilewright/Dialect/PTO/GlobalOps.h"
#include "tilewright/Dialect/PTO/IndexingOps.h"
#include "tilewright/Support/Values.h"

#include "llvm/ADT/TypeSwitch.h"

namespace tilewright::placing {

using namespace tile;

namespace {} // namespace

Shape VectorWriter::shapeOf(Value tile) const {
  Shape shape = {typeOf(tile).getDimSize(0), typeOf(tile).getDimSize(1)};
  if (std::optional<unsigned> axis = division.halvedAxisOf(tile))
    shape[*axis] /= hw::kVectorCoresPerCube;
  return shape;
}

Extents VectorWriter::startOf(Value tile) {
  Extents start;
  if (std::optional<unsigned> axis = division.halvedAxisOf(tile))
    start[*axis] = index.mul(index.fold<arith::IndexCastOp>(
                                 builder.getIndexType(),
                                 pto::GetSubBlockIdxOp::create(
                                     builder, index.loc, builder.getI64Type())),
                             index.constant(shapeOf(tile)[*axis]));
  return start;
}

Extents VectorWriter::validOf(Value tile, Value rows, Value cols) {
  Extents given = {scalar(rows), scalar(cols)}, start = startOf(tile);
  for (unsigned axis : {0, 1})
    if (constantOf(given[axis]) >= typeOf(tile).getDimSize(axis))
      start[axis] = nullptr;
  return clip(given, shapeOf(tile), start);
}

pto::TileSpec VectorWriter::specOf(Shape shape, Type element) const {
  auto [rows, cols] = shape;
  return {pto::AddressSpace::Vec,
          element,
          rows,
          static_cast<int64_t>(llvm::alignTo(
              cols, hw::kBlockBytes / pto::elementBytes(element))),
          rows,
          cols};
}

Value VectorWriter::make(Value tile) {
  Shape shape = shapeOf(tile);
  if (isColumn(tile))
    std::swap(shape[0], shape[1]);
  return allocate(specOf(shape, typeOf(tile).getElementType()));
}

Value VectorWriter::asColumn(Value handle) {
  pto::TileSpec spec = pto::tileType(handle).getSpec();
  std::swap(spec.rows, spec.cols);
  std::swap(spec.validRows, spec.validCols);
  spec.blockLayout = pto::BlockLayout::ColMajor;
  return reshape(handle, spec);
}

void VectorWriter::broadcast(Value source, Value dst, Shape shape) {
  Value from = read(source);
  if (typeOf(source).getNumElements() == 1 &&
      pto::tileType(dst).getSpec().validRows > 1) {
    Value row =
        allocate(specOf({1, shape[1]}, typeOf(source).getElementType()));
    make("trowexpand", {asColumn(from), row});
    make("tcolexpand", {row, dst});
  } else if (typeOf(source).getDimSize(1) == 1) {
    make("trowexpand", {asColumn(from), dst});
  } else {
    make("tcolexpand", {from, dst});
  }
}

void VectorWriter::fillCarrier(Value carrier, Value tile) {
  if (Value held = mapping.lookupOrNull(tile))
    make("tmov", {held, carrier});
  else if (auto splat = tile.getDefiningOp<SplatOp>())
    make("texpands", {scalar(splat.getScalar()), carrier});
  else if (auto spread = tile.getDefiningOp<BroadcastOp>())
    broadcast(spread.getSource(), carrier, shapeOf(tile));
}

Value VectorWriter::read(Value tile) {
  if (Value held = mapping.lookupOrNull(tile))
    return held;
  Value handle = make(tile);
  fillCarrier(handle, tile);
  return handle;
}

void VectorWriter::arrive(Value tile) {
  const auto *found = division.crossings.find(tile);
  if (found == division.crossings.end())
    return;
  pto::TileSpec spec = specOf(shapeOf(tile), typeOf(tile).getElementType());
  if (found->second.toVector)
    return mapping.map(tile, pop(tile, spec));
  // A transpose may have left more rows.
  Value handle = read(tile);
  if (pto::tileType(handle).getSpec() != spec) {
    handle = make(tile);
    fillCarrier(handle, tile);
  }
  push(tile, handle);
}

void VectorWriter::count(IotaOp op) {
  Value start = startOf(op)[op.getAxis()], dst = make(op);
  start = index.fold<arith::IndexCastOp>(builder.getI32Type(),
                                         start ? start : index.constant(0));
  make("tci", {start, dst});
  mapping.map(op.getResult(), dst);
}

void VectorWriter::transpose(Value from, Value to) {
  // The routine writes whole blocks.
  pto::TileSpec spec = pto::tileType(to).getSpec();
  spec.rows = llvm::alignTo(spec.rows, hw::kBlockBytes);
  spec.cols = llvm::alignTo(spec.cols, hw::kBlockBytes);
  Value turned = allocate(spec);
  make("ttrans", {from, turned});
  make("tmov", {turned, to});
}

void VectorWriter::mask(MaskOp op) {
  Extents valid = validOf(op, op.getRows(), op.getCols());
  if (isColumn(op))
    std::swap(valid[0], valid[1]);
  Value dst = make(op);
  fillCarrier(dst, op.getSource());
  pad(dst, valid, padOf(op));
  mapping.map(op.getResult(), dst);
}

LogicalResult VectorWriter::reduce(ReduceOp op) {
  std::optional<Combiner> combiner = op.getCombiner();
  if (!combiner || *combiner > Combiner::Min)
    return refuse(op, "the vector unit has no such reduction");
  StringRef name =
      std::array{"sum", "prod", "max", "min"}[static_cast<size_t>(*combiner)];
  Value source = op->getOperand(0), result = op->getResult(0);
  Value dst = make(result);
  mapping.map(result, dst);
  if (typeOf(source).getDimSize(op.getAxis()) == 1)
    return fillCarrier(dst, source), success();
  // The routine takes a valid shape, which spares it the padding.
  using enum pto::Pad;
  MaskOp masked = *combiner == Combiner::Mul
                      ? nullptr
                      : maskAlong(source, op.getAxis(),
                                  *combiner == Combiner::Add   ? Zero
                                  : *combiner == Combiner::Max ? Min
                                                               : Max);
  auto fold = [&](Value handle) {
    pto::TileSpec own = pto::tileType(handle).getSpec();
    if (op.getAxis() == 0 && !isColumn(source)) {
      make("tcol" + name, {handle, dst});
    } else if (own.rows == 1) {
      make("trow" + name, {handle, dst});
    } else if (*combiner != Combiner::Add ||
               own.rows == pto::tileType(dst).getCols()) {
      make("trow" + name, {handle, asColumn(dst)});
    } else {
      // The simulator's sum needs a result of just as many rows.
      Value column = allocate(specOf({own.rows, 1}, own.elementType));
      make("trowsum", {handle, column});
      transpose(column, dst);
    }
  };
  if (!masked)
    return fold(read(source)), success();
  Extents valid = validOf(source, masked.getRows(), masked.getCols());
  if (isColumn(source))
    std::swap(valid[0], valid[1]);
  whenRarely(
      negate(isNotEmpty(valid)), [&] { fillCarrier(dst, masked.getOther()); },
      [&] { fold(restrict(read(masked.getSource()), valid)); });
  return success();
}

LogicalResult VectorWriter::write(Operation *op) {
  if (isa<DotOp, SplatOp, BroadcastOp, UndefOp>(op) ||
      (op->getNumResults() == 1 && isOnlyForGathers(op->getResult(0))))
    return success();
  if (op->getNumResults() == 1 && isTile(op->getResult(0)) &&
      typeOf(op->getResult(0)).getElementType().isInteger(1))
    return success();
  return llvm::TypeSwitch<Operation *, LogicalResult>(op)
      .Case<LoadOp, StoreOp>([&](auto each) { return transfer(each); })
      .Case([&](LoadEachOp each) { return gather(each); })
      .Case([&](ReduceOp each) { return reduce(each); })
      .Case([&](AssertOp each) {
        Value zero = index.constant(0);
        whenRarely(negate(elementOf(each.getCondition(), {zero, zero})),
                   [&] { make("trap", {}); });
        return success();
      })
      .Case([&](IotaOp each) { return count(each), success(); })
      .Case([&](MaskOp each) { return mask(each), success(); })
      .Case([&](TransposeOp each) {
        Value handle = read(each.getSource());
        if (!llvm::is_contained(each.getType().getShape(), 1)) {
          Value from = std::exchange(handle, make(each));
          transpose(from, handle);
        }
        mapping.map(each.getResult(), handle);
        return success();
      })
      .Case([&](ItemOp each) {
        Value zero = index.constant(0);
        mapping.map(each.getResult(),
                    elementOf(each.getSource(), {zero, zero}));
        return success();
      })
      .Default([&](Operation *) { return compute(op); });
}

LogicalResult writeVector(const Division &division, func::FuncOp function,
                          const Fifos &fifos, StringRef peer) {
  return VectorWriter(division, function).run(fifos, peer);
}

} // namespace tilewright::placing
