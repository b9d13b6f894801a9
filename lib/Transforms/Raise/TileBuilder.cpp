//===- TileBuilder.cpp - Builds arithmetic on tiles -----------------------===//

#include "TileBuilder.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"

namespace tilewright::raising {
namespace {

using namespace tile;
using arith::CmpFPredicate, arith::CmpIPredicate;

/// The type of `value`, with other elements.
Type withElements(Value value, Type element) {
  return tile::isTile(value) ? typeOf(value).clone(element) : element;
}

TypedAttr numberOf(Type type, int64_t number) {
  if (isa<FloatType>(type))
    return FloatAttr::get(type, static_cast<double>(number));
  unsigned bits = type.isIndex() ? 64 : type.getIntOrFloatBitWidth();
  return IntegerAttr::get(type, APInt(64, number).trunc(bits));
}

} // namespace

bool isOpaque(Type type) {
  return !type.isInteger() && pto::elementBytes(type) == 1;
}

Type raisedType(Type type) {
  if (isOpaque(type))
    return IntegerType::get(type.getContext(), 8);
  auto integer = dyn_cast<IntegerType>(type);
  return integer ? IntegerType::get(type.getContext(), integer.getWidth())
                 : type;
}

Combiner combinerOf(ScalarFunction function, Type element) {
  bool isUnsigned = element.isUnsignedInteger();
  if (function == ScalarFunction::Max)
    return isUnsigned ? Combiner::MaxUnsigned : Combiner::Max;
  if (function == ScalarFunction::Min)
    return isUnsigned ? Combiner::MinUnsigned : Combiner::Min;
  return function == ScalarFunction::Mul ? Combiner::Mul : Combiner::Add;
}

//===--- Tiles from nothing -----------------------------------------------===//

Value TileBuilder::splat(Shape shape, Value scalar) const {
  return fold<SplatOp>(RankedTensorType::get(shape, scalar.getType()), scalar);
}

Value TileBuilder::fill(Shape shape, Type element, int64_t number) const {
  return splat(shape, arith::ConstantOp::create(
                          builder, loc, numberOf(raisedType(element), number)));
}

Value TileBuilder::like(Value model, int64_t number) const {
  Type element = getElementTypeOrSelf(model);
  if (tile::isTile(model))
    return fill(shapeOf(model), element, number);
  return arith::ConstantOp::create(builder, loc, numberOf(element, number));
}

Value TileBuilder::iota(Shape shape, unsigned axis) const {
  return IotaOp::create(
      builder, loc, RankedTensorType::get(shape, builder.getI32Type()), axis);
}

Value TileBuilder::order(Shape shape) const {
  Value starts = mul(iota(shape, 0), shape[1]);
  return add(starts, iota(shape, 1));
}

Value TileBuilder::spread(Value model, Value index) const {
  return splat(shapeOf(model), toInteger(index, getElementTypeOrSelf(model)));
}

Value TileBuilder::inside(Shape shape, Area area) const {
  Type truth = builder.getI1Type();
  Value yes = fill(shape, truth, 1);
  return mask(yes, area, fill(shape, truth, 0));
}

//===--- Moves ------------------------------------------------------------===//

Value TileBuilder::place(Value tile, Shape shape, Value row, Value col) const {
  Value zero = constant(0), up = sub(zero, row), left = sub(zero, col);
  return fold<ExtractOp>(typeOf(tile).clone(shape), tile, up, left,
                         /*may_be_negative=*/true);
}

Value TileBuilder::broadcast(Value tile, Shape shape) const {
  return fold<BroadcastOp>(typeOf(tile).clone(shape), tile);
}

Value TileBuilder::mask(Value tile, Area area, Value other) const {
  return fold<MaskOp>(tile, area.rows, area.cols, other);
}

Value TileBuilder::gather(Value tile, Value rows, Value cols) const {
  return fold<GatherOp>(typeOf(tile).clone(shapeOf(rows)), tile, rows, cols);
}

Value TileBuilder::gatherInRows(Value tile, Value cols) const {
  return gather(tile, iota(shapeOf(cols), 0), cols);
}

Value TileBuilder::lastWriters(Shape shape, Value targets,
                               Value writers) const {
  Value none = fill(shape, builder.getI32Type(), -1);
  Value rows = div(targets, shape[1]), cols = rem(targets, shape[1]);
  return fold<ScatterMaxOp>(none.getType(), none, rows, cols, writers);
}

Value TileBuilder::item(Value tile, Value row, Value col) const {
  RankedTensorType type = typeOf(tile).clone({1, 1});
  return fold<ItemOp>(type.getElementType(),
                      fold<ExtractOp>(type, tile, row, col, false));
}

//===--- Arithmetic -------------------------------------------------------===//

Value TileBuilder::convert(Value value, Type from, Type to, Rounding rounding,
                           bool saturate) const {
  Type result = withElements(value, raisedType(to));
  bool isUnsigned = from.isUnsignedInteger() || from.isInteger(1);
  if (value.getType() == result &&
      (!saturate || isUnsigned == to.isUnsignedInteger()))
    return value;
  return ConvertOp::create(builder, loc, result, value,
                           static_cast<RoundingMode>(rounding), saturate,
                           isUnsigned, to.isUnsignedInteger());
}

Value TileBuilder::roundToInteger(Value value, Rounding rounding) const {
  switch (rounding) {
  case Rounding::NearestAway:
    return fold<math::RoundOp>(value);
  case Rounding::Down:
    return fold<math::FloorOp>(value);
  case Rounding::Up:
    return fold<math::CeilOp>(value);
  case Rounding::TowardZero:
    return fold<math::TruncOp>(value);
  case Rounding::NearestEven:
  case Rounding::Odd: // The hardware has this mode only where it narrows.
    return fold<math::RoundEvenOp>(value);
  }
  llvm_unreachable("unknown rounding");
}

Value TileBuilder::toInteger(Value value, Type type) const {
  Type from = getElementTypeOrSelf(value);
  if (from.isIndex() != type.isIndex())
    return fold<arith::IndexCastOp>(withElements(value, type), value);
  return convert(value, from, type);
}

Value TileBuilder::bitcast(Value value, Type element) const {
  Type result = withElements(value, raisedType(element));
  return value.getType() == result ? value
                                   : fold<arith::BitcastOp>(result, value);
}

Value TileBuilder::compare(pto::CmpMode mode, Type element, Value a,
                           Value b) const {
  auto choose = [&](auto... predicates) {
    return std::array{predicates...}[static_cast<size_t>(mode)];
  };
  using F = CmpFPredicate;
  using I = CmpIPredicate;
  if (isa<FloatType>(element))
    return fold<arith::CmpFOp>(
        choose(F::OEQ, F::UNE, F::OLT, F::OLE, F::OGT, F::OGE), a, b);
  return fold<arith::CmpIOp>(
      element.isUnsignedInteger()
          ? choose(I::eq, I::ne, I::ult, I::ule, I::ugt, I::uge)
          : choose(I::eq, I::ne, I::slt, I::sle, I::sgt, I::sge),
      a, b);
}

Value TileBuilder::equal(Value a, Value b) const {
  return compare(pto::CmpMode::EQ, getElementTypeOrSelf(a), a, b);
}

Value TileBuilder::div(Value a, int64_t b) const {
  return fold<arith::DivUIOp>(a, like(a, b));
}

Value TileBuilder::rem(Value a, int64_t b) const {
  return fold<arith::RemUIOp>(a, like(a, b));
}

Value TileBuilder::clamp(Value value, Value limit) const {
  Value capped = min(value, limit);
  return fold<arith::MaxSIOp>(capped, like(value, 0));
}

Value TileBuilder::takeDivisorsSign(Type element, Value rest,
                                    Value divisor) const {
  Value zero = like(rest, 0);
  Value positive = compare(pto::CmpMode::GT, element, rest, zero);
  Value negative = compare(pto::CmpMode::LT, element, rest, zero);
  Value differs = select(compare(pto::CmpMode::LT, element, divisor, zero),
                         positive, negative);
  return select(differs, apply(ScalarFunction::Add, element, {rest, divisor}),
                rest);
}

Value TileBuilder::applyToReals(ScalarFunction function, Value x, Value y,
                                bool precise) const {
  auto flags = precise ? arith::FastMathFlags::none : arith::FastMathFlags::afn;
  switch (function) {
    using enum ScalarFunction;
  case Abs:
    return fold<math::AbsFOp>(x);
  case Neg:
    return fold<arith::NegFOp>(x);
  case Exp:
    return fold<math::ExpOp>(x, flags);
  case Log:
    return fold<math::LogOp>(x, flags);
  case Sqrt:
    return fold<math::SqrtOp>(x, flags);
  case Rsqrt:
    return fold<math::RsqrtOp>(x, flags);
  case Add:
    return fold<arith::AddFOp>(x, y);
  case Sub:
    return fold<arith::SubFOp>(x, y);
  case Mul:
    return fold<arith::MulFOp>(x, y);
  case Div:
    return fold<arith::DivFOp>(x, y, flags);
  case Max:
    return fold<arith::MaximumFOp>(x, y);
  case Min:
    return fold<arith::MinimumFOp>(x, y);
  case ExpDif:
    return fold<math::ExpOp>(fold<arith::SubFOp>(x, y), flags);
  case Pow:
    return fold<math::PowFOp>(x, y);
  case Fmod:
    return fold<arith::RemFOp>(x, y);
  case LeakyRelu: {
    Value scaled = fold<arith::MulFOp>(x, y);
    return select(fold<arith::CmpFOp>(CmpFPredicate::OGT, x, like(x, 0)), x,
                  scaled);
  }
  default:
    llvm_unreachable("not one step on real numbers");
  }
}

Value TileBuilder::applyToIntegers(ScalarFunction function, Type element,
                                   Value x, Value y) const {
  bool isUnsigned = element.isUnsignedInteger();
  switch (function) {
    using enum ScalarFunction;
  case Abs:
    return isUnsigned ? x : fold<math::AbsIOp>(x);
  case Neg:
    return sub(like(x, 0), x);
  case Add:
    return add(x, y);
  case Sub:
    return sub(x, y);
  case Mul:
    return mul(x, y);
  case Div:
    return isUnsigned ? fold<arith::DivUIOp>(x, y) : fold<arith::DivSIOp>(x, y);
  case Fmod:
    return isUnsigned ? fold<arith::RemUIOp>(x, y) : fold<arith::RemSIOp>(x, y);
  case Max:
    return isUnsigned ? fold<arith::MaxUIOp>(x, y) : fold<arith::MaxSIOp>(x, y);
  case Min:
    return isUnsigned ? fold<arith::MinUIOp>(x, y) : min(x, y);
  case Pow: {
    if (!isUnsigned)
      return fold<math::IPowIOp>(x, y);
    // Half the exponent cannot look negative.
    Value square = mul(x, x), one = like(x, 1);
    Value even = fold<math::IPowIOp>(square, div(y, 2));
    return mul(even, select(equal(rem(y, 2), one), x, one));
  }
  case Not:
    return fold<arith::XOrIOp>(x, like(x, -1));
  case And:
    return both(x, y);
  case Or:
    return fold<arith::OrIOp>(x, y);
  case Xor:
    return fold<arith::XOrIOp>(x, y);
  case Shl:
  case Shr: {
    // A count may be as large as the width, which `arith` leaves undefined.
    Value count =
        fold<arith::MinUIOp>(y, like(y, element.getIntOrFloatBitWidth() - 1));
    if (function == Shr && !isUnsigned)
      return fold<arith::ShRSIOp>(x, count);
    Value moved = function == Shl ? fold<arith::ShLIOp>(x, count)
                                  : fold<arith::ShRUIOp>(x, count);
    Value zero = like(x, 0);
    return select(equal(count, y), moved, zero);
  }
  default:
    llvm_unreachable("not one step on integers");
  }
}

Value TileBuilder::apply(ScalarFunction function, Type element,
                         ArrayRef<Value> inputs, bool precise) const {
  Value x = inputs.front(), y = inputs.back();
  switch (function) {
    using enum ScalarFunction;
  case Copy:
    return x;
  case Relu:
    return apply(Max, element, {like(x, 0), x});
  case Recip:
    return apply(Div, element, {like(x, 1), x}, precise);
  case AddRelu:
    return apply(Relu, element, apply(Add, element, inputs));
  case AddAdd:
  case SubAdd:
    return apply(
        Add, element,
        {apply(function == AddAdd ? Add : Sub, element, inputs.drop_back()),
         y});
  case Rem:
    return takeDivisorsSign(element, apply(Fmod, element, inputs), y);
  default:
    return element.isInteger() ? applyToIntegers(function, element, x, y)
                               : applyToReals(function, x, y, precise);
  }
}

Value TileBuilder::identity(Shape shape, Type element,
                            ScalarFunction function) const {
  TypedAttr value =
      identityOf(combinerOf(function, element), raisedType(element));
  return splat(shape, arith::ConstantOp::create(builder, loc, value));
}

Value TileBuilder::reduce(Value tile, Type element, ScalarFunction function,
                          unsigned axis) const {
  Shape shape = shapeOf(tile);
  shape[axis] = 1;
  return ReduceOp::create(builder, loc, typeOf(tile).clone(shape), tile,
                          combinerOf(function, element), axis)
      .getResult(0);
}

} // namespace tilewright::raising
