//===- RaiseMoves.cpp - Copies, transposes and joins ----------------------===//

#include "CoreRaiser.h"
#include "tilewright/Dialect/PTO/MoveOps.h"

#include "llvm/ADT/TypeSwitch.h"

namespace tilewright::raising {

using namespace pto;

void CoreRaiser::raiseIndexedConcat(TConcatIdxOp op) {
  Shape shape = extentsOf(op.getDst()), column = {shape[0], 1};
  Area area = valid(op.getDst());
  Type i32 = builder.getI32Type();
  Value room = make.splat(column, make.toInteger(area.cols, i32));
  auto lengthsIn = [&](Value list, Value limit) {
    Type type = elementOf(list);
    Value lengths = make.convert(readAs(list, column), type, i32,
                                 Rounding::NearestEven, /*saturate=*/true);
    return make.clamp(make.fold<arith::DivSIOp>(
                          lengths, make.like(lengths, pto::elementBytes(type))),
                      limit);
  };
  Value first = lengthsIn(op.getLhsLengths(), room);
  Value ends =
      make.add(first, lengthsIn(op.getRhsLengths(), make.sub(room, first)));
  Value cols = make.iota(shape, 1), start = make.broadcast(first, shape);
  Value lhs = readAs(op.getLhs(), shape), rhs = read(op.getRhs());
  rhs = make.gatherInRows(rhs, make.sub(cols, start));
  Value joined = make.select(make.less(cols, start), lhs, rhs);

  // Each row keeps what lies past its own end.
  Value zero = make.constant(0), one = make.constant(1);
  (void)variables.buildFor(make.loc, zero, area.rows, one, [&](Value row) {
    Value end =
        make.toInteger(make.item(ends, row, zero), builder.getIndexType());
    write(op, joined, {one, end, row, zero});
    return success();
  });
}

bool CoreRaiser::raiseMove(Operation *op) {
  // Only elements that change their width are converted.
  auto arrive = [&](auto move, Value tile) {
    Type from = elementOf(move.getSrc()), to = elementOf(move.getDst());
    if constexpr (requires { move.clampsAtZero(); })
      if (move.clampsAtZero())
        tile = make.apply(ScalarFunction::Relu, from, tile);
    tile = make.resize(tile, extentsOf(move.getDst()));
    return pto::elementBytes(from) == pto::elementBytes(to)
               ? make.bitcast(tile, to)
               : make.convert(tile, from, to);
  };
  bool known = true;
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](TMovOp mov) {
        Area area = valid(mov.getDst());
        write(op, arrive(mov, read(mov.getSrc())), area);
      })
      .Case([&](TExtractOp extract) {
        Area area = valid(extract.getDst());
        Value tile = read(extract.getSrc());
        tile = make.fold<tile::ExtractOp>(
            tile::typeOf(tile).clone(extentsOf(extract.getDst())), tile,
            scalar(extract.getRow()), scalar(extract.getCol()), false);
        write(op, arrive(extract, tile), area);
      })
      .Case([&](TInsertOp insert) {
        Area area = valid(insert.getSrc());
        area.row = scalar(insert.getRow());
        area.col = scalar(insert.getCol());
        Value tile = make.place(read(insert.getSrc()),
                                extentsOf(insert.getDst()), area.row, area.col);
        write(op, arrive(insert, tile), area);
      })
      .Case([&](TTransOp trans) {
        Area from = valid(trans.getSrc());
        Value tile = make.fold<tile::TransposeOp>(read(trans.getSrc()));
        write(op, arrive(trans, tile), {from.cols, from.rows});
      })
      .Case([&](TFillPadOp fill) {
        Area from = valid(fill.getSrc());
        Value tile = arrive(fill, read(fill.getSrc()));
        auto pad = static_cast<Pad>(tileType(fill.getDst()).getSpec().pad);
        // The greatest value is the identity of a minimum.
        ScalarFunction function =
            pad == Pad::Max ? ScalarFunction::Min : ScalarFunction::Max;
        Value rest = pad == Pad::Zero
                         ? make.like(tile, 0)
                         : make.identity(shapeOf(tile),
                                         elementOf(fill.getDst()), function);
        tile = make.mask(tile, from, rest);
        write(op, tile, make.whole(shapeOf(tile)));
      })
      .Case([&](TConcatOp concat) {
        Shape shape = extentsOf(concat.getDst());
        auto widthOf = [&](Value part) {
          Value cols = valid(part).cols;
          return make.fold<arith::MaxSIOp>(cols, make.constant(0));
        };
        Area area = {valid(concat.getDst()).rows, widthOf(concat.getLhs())};
        Value lhs = readAs(concat.getLhs(), shape), rhs = read(concat.getRhs());
        Value tile = make.mask(
            lhs, area, make.place(rhs, shape, make.constant(0), area.cols));
        area.cols = make.add(area.cols, widthOf(concat.getRhs()));
        write(op, tile, area);
      })
      .Case([&](TConcatIdxOp concat) { raiseIndexedConcat(concat); })
      .Default([&](Operation *) { known = false; });
  return known;
}

} // namespace tilewright::raising
