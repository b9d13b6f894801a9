//===- RaiseReductions.cpp - Reductions and matmuls -----------------------===//

#include "CoreRaiser.h"
#include "tilewright/Dialect/PTO/ReductionOps.h"

#include "llvm/ADT/TypeSwitch.h"

namespace tilewright::raising {
namespace {

using namespace pto;

/// Narrow floats are folded in f32.
Type widened(Type element) {
  return element.isF16() || element.isBF16()
             ? Float32Type::get(element.getContext())
             : element;
}

/// The index of the first extreme along an axis. Nothing beats a NaN that comes
/// first, and any other NaN beats nothing.
Value findFirst(const TileBuilder &make, Value tile, Type element,
                ScalarFunction function, unsigned axis) {
  Shape shape = shapeOf(tile);
  Value steps = make.iota(shape, axis), numbers = tile, isNumber;
  if (!element.isInteger()) {
    isNumber = make.equal(tile, tile);
    numbers =
        make.select(isNumber, tile, make.identity(shape, element, function));
  }
  Value best =
      make.broadcast(make.reduce(numbers, element, function, axis), shape);
  Value wins = make.equal(tile, best), none = make.like(steps, shape[axis]);
  if (isNumber)
    wins = make.select(isNumber, wins, make.equal(steps, make.like(steps, 0)));
  return make.reduce(make.select(wins, steps, none), make.builder.getI32Type(),
                     ScalarFunction::Min, axis);
}

/// Tensor cores take bytes to have signs, so an unsigned operand is a sum.
SmallVector<Value, 3> signedTerms(const TileBuilder &make, Value operand,
                                  Type element) {
  if (!element.isUnsignedInteger())
    return {operand};
  Value half = make.div(operand, 2);
  return {half, half, make.rem(operand, 2)};
}

} // namespace

void CoreRaiser::raiseMatmul(MatmulOpInterface op) {
  auto [m, n] = extentsOf(op.getDst());
  const hw::MmaInstruction *mma =
      tile::findMma(raisedType(elementOf(op.getLhs())));
  int64_t k = llvm::alignTo(extentsOf(op.getLhs())[1], mma ? mma->k : 1);
  Area lhsValid = valid(op.getLhs());
  // Anything may lie past K, and zero times NaN is not zero.
  auto operand = [&](Value handle, Shape shape, Area area) {
    Value tile = readAs(handle, shape);
    return signedTerms(make, make.mask(tile, area, make.like(tile, 0)),
                       elementOf(handle));
  };
  auto lhs = operand(op.getLhs(), {m, k}, {make.constant(m), lhsValid.cols});
  auto rhs = operand(op.getRhs(), {k, n}, {lhsValid.cols, make.constant(n)});
  Value sums = op.getAddend() ? readAs(op.getAddend(), {m, n})
               : op.getBias()
                   ? make.broadcast(readAs(op.getBias(), {1, n}), {m, n})
                   : make.fill({m, n}, elementOf(op.getDst()), 0);
  for (Value left : lhs)
    for (Value right : rhs)
      sums = tile::DotOp::create(builder, make.loc, left, right, sums);
  write(op, sums, {lhsValid.rows, valid(op.getRhs()).cols});
}

bool CoreRaiser::raiseReduction(Operation *op) {
  // `fold` takes the source, padded with the identity, and its element type.
  auto raiseWith = [&](auto reduction, auto fold) {
    Value src = reduction.getSrc();
    Type wide = widened(elementOf(src));
    Value tile = make.convert(read(src), elementOf(src), wide);
    Area area = valid(src);
    tile =
        make.mask(tile, area,
                  make.identity(shapeOf(tile), wide, reduction.getFunction()));
    (reduction.getAxis() ? area.cols : area.rows) = make.constant(1);
    write(op, fold(tile, wide), area);
  };
  bool known = true;
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](MatmulOpInterface matmul) { raiseMatmul(matmul); })
      .Case([&](ReductionOpInterface each) {
        raiseWith(each, [&](Value tile, Type wide) {
          return make.convert(
              make.reduce(tile, wide, each.getFunction(), each.getAxis()), wide,
              elementOf(each.getSrc()));
        });
      })
      .Case<TRowArgMaxOp, TRowArgMinOp, TColArgMaxOp, TColArgMinOp>(
          [&](auto each) {
            raiseWith(each, [&](Value tile, Type wide) {
              return findFirst(make, tile, wide, each.getFunction(),
                               each.getAxis());
            });
          })
      .Default([&](Operation *) { known = false; });
  return known;
}

} // namespace tilewright::raising
