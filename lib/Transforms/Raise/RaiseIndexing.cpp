//===- RaiseIndexing.cpp - Elements, generators, gathers and scatters -----===//

#include "CoreRaiser.h"
#include "tilewright/Dialect/PTO/IndexingOps.h"

#include "llvm/ADT/TypeSwitch.h"

namespace tilewright::raising {
namespace {

using namespace pto;

/// The row and column of a flat offset, or of a tile of them.
std::pair<Value, Value> unflatten(const TileBuilder &make, Value handle,
                                  Value offset) {
  TileBufType type = tileType(handle);
  bool rowMajor = type.getSpec().blockLayout == BlockLayout::RowMajor;
  int64_t length = rowMajor ? type.getCols() : type.getRows();
  Value major = make.div(offset, length), minor = make.rem(offset, length);
  return rowMajor ? std::pair(major, minor) : std::pair(minor, major);
}

/// A pattern takes element `first` of each `step` along an axis.
struct Pattern {
  template <typename Op>
  explicit Pattern(Op op)
      : axis(op.getAxis() != "col"), step(getStep(*op.getMaskPattern())),
        first(getFirst(*op.getMaskPattern())) {}

  Value gather(const TileBuilder &make, Value tile, Value along) const {
    Value across = make.iota(shapeOf(along), !axis);
    return make.gather(tile, axis ? across : along, axis ? along : across);
  }

  unsigned axis;
  int64_t step, first;
};

Value scatterByPattern(const TileBuilder &make, Value tile, Area area,
                       Pattern pattern, Shape shape) {
  Value along = make.iota(shape, pattern.axis),
        place = make.rem(along, pattern.step);
  Value moved = pattern.gather(make, tile, make.div(along, pattern.step));
  Value zero = make.like(moved, 0);
  Value &extent = pattern.axis ? area.cols : area.rows;
  extent = make.mul(extent, pattern.step);
  Value taken = make.equal(place, make.like(place, pattern.first));
  return make.mask(make.select(taken, moved, zero), area, zero);
}

/// Each place finds the last element that names it, and fetches that.
Value scatterByIndex(const TileBuilder &make, Value tile, Area area,
                     Value indices, Shape shape) {
  int64_t pitch = shapeOf(tile)[1];
  Value order = make.order(shapeOf(tile));
  order = make.mask(order, area, make.like(order, -1));
  Value last = make.lastWriters(shape, indices, order);
  Value rows = make.div(last, pitch);
  Value moved = make.gather(tile, rows, make.rem(last, pitch));
  Value unnamed = make.less(last, make.like(last, 0));
  return make.select(unnamed, make.like(moved, 0), moved);
}

} // namespace

LogicalResult CoreRaiser::raiseBlockGather(TGatherBOp op) {
  Shape from = extentsOf(op.getSrc()), shape = extentsOf(op.getDst());
  std::optional<Geometry> geometry;
  for (const Binding &place : handles.at(op.getSrc())) {
    const Geometry &window = place.window.geometry;
    Geometry own = (place.transposed ? window.transposed() : window)
                       .window(from[0], from[1]);
    if (geometry && !geometry->sameAs(own))
      return unsupported(op, "its source's strides depend on the path taken");
    geometry = own;
  }

  // The source's bytes, as one row of words.
  int64_t size = pto::elementBytes(elementOf(op.getDst()));
  int64_t count = llvm::divideCeilSigned(geometry->footprint(), size);
  Type word = builder.getIntegerType(8 * size);
  Value zero = make.constant(0), source = read(op.getSrc());
  Area all = make.whole(from);
  Value words = variables.undefined(RankedTensorType::get({1, count}, word));
  words = tile::OverlayOp::create(
      builder, make.loc, words.getType(), words, source, zero, zero, all.rows,
      all.cols,
      tile::ViewAttr::of(op.getContext(),
                         Geometry::rowMajor(1, count, size, count)),
      tile::ViewAttr::of(op.getContext(), *geometry));

  Value cols = make.iota(shape, 1), offsets = read(op.getOffsets());
  offsets = make.gatherInRows(offsets, make.div(cols, hw::kBlockBytes / size));
  Value first = make.div(offsets, size), row = make.like(cols, 0);
  first = make.add(first, make.rem(cols, hw::kBlockBytes / size));
  // An offset may fall inside a word.
  Value skipped = make.toInteger(make.mul(make.rem(offsets, size), 8), word);
  Value low =
      make.fold<arith::ShRUIOp>(make.gather(words, row, first), skipped);
  Value high = make.apply(ScalarFunction::Shl, word,
                          {make.gather(words, row, make.add(first, 1)),
                           make.sub(make.like(skipped, 8 * size), skipped)});
  Value tile =
      make.bitcast(make.fold<arith::OrIOp>(low, high), elementOf(op.getDst()));
  write(op, tile, valid(op.getDst()));
  return success();
}

bool CoreRaiser::raiseIndexing(Operation *op) {
  Type i32 = builder.getI32Type();
  auto asPositions = [&](Value handle, Shape shape) {
    return make.convert(readAs(handle, shape), elementOf(handle), i32);
  };
  bool known = true;
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](TGetValOp get) {
        auto [row, col] =
            unflatten(make, get.getSrc(), scalar(get.getOffset()));
        scalars.map(get.getValue(), make.item(read(get.getSrc()), row, col));
      })
      .Case([&](TSetValOp set) {
        auto [row, col] =
            unflatten(make, set.getDst(), scalar(set.getOffset()));
        Value one = make.constant(1);
        write(op, make.splat(extentsOf(set.getDst()), scalar(set.getValue())),
              {one, one, row, col});
      })
      .Case([&](TCIOp sequence) {
        Value dst = sequence.getDst();
        Value start =
            readInput(sequence.getStart(), extentsOf(dst), elementOf(dst));
        Value steps =
            tile::IotaOp::create(builder, make.loc, tensorType(dst), 1);
        Value tile = sequence.getDescending().value_or(false)
                         ? make.sub(start, steps)
                         : make.add(start, steps);
        write(op, tile, {make.constant(1), valid(dst).cols});
      })
      .Case([&](TTriOp triangle) {
        Value dst = triangle.getDst(), diagonal = triangle.getDiagonal();
        Shape shape = extentsOf(dst);
        Value edge = make.splat(
            shape, make.convert(scalar(diagonal), diagonal.getType(), i32,
                                Rounding::NearestEven, /*saturate=*/true));
        Value rows = make.iota(shape, 0), cols = make.iota(shape, 1);
        Value within =
            make.compare(triangle.isUpper() ? CmpMode::GE : CmpMode::LE, i32,
                         make.sub(cols, rows), edge);
        Value one = make.fill(shape, elementOf(dst), 1);
        Value tile = make.select(within, one, make.like(one, 0));
        write(op, tile, valid(dst));
      })
      .Case([&](TGatherOp gather) {
        Value src = gather.getSrc(), dst = gather.getDst();
        Shape shape = extentsOf(dst);
        Area area = valid(dst), from = valid(src);
        if (gather.getIndices()) {
          auto [rows, cols] =
              unflatten(make, src, asPositions(gather.getIndices(), shape));
          return write(op, make.gather(read(src), rows, cols), area);
        }
        Pattern pattern(gather);
        Value along =
            make.add(make.mul(make.iota(shape, pattern.axis), pattern.step),
                     pattern.first);
        // It takes as many as the source has, if the destination has room.
        Value rest =
            make.sub(pattern.axis ? from.cols : from.rows, pattern.first);
        Value &count = pattern.axis ? area.cols : area.rows;
        count = make.min(count, make.fold<arith::CeilDivSIOp>(
                                    rest, make.constant(pattern.step)));
        write(op,
              make.bitcast(pattern.gather(make, read(src), along),
                           elementOf(dst)),
              area);
      })
      .Case([&](TScatterOp scatter) {
        Shape shape = extentsOf(scatter.getDst());
        Area area = valid(scatter.getSrc());
        Value tile = read(scatter.getSrc());
        if (Value indices = scatter.getIndices())
          tile = scatterByIndex(make, tile, area,
                                asPositions(indices, shapeOf(tile)), shape);
        else
          tile = scatterByPattern(make, tile, area, Pattern(scatter), shape);
        write(op, tile, make.whole(shape));
      })
      .Default([&](Operation *) { known = false; });
  return known;
}

} // namespace tilewright::raising
