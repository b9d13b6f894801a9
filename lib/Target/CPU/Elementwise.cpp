//===- Elementwise.cpp - Constants, arith, math and conversions -----------===//

#include "Builder.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

namespace tilewright::cpu {
namespace {

using namespace arith;
using enum Function;

template <typename Op>
std::pair<TypeID, Function> entry(Function function) {
  return {TypeID::get<Op>(), function};
}

/// The function of an op that is just that, applied to its operands.
std::optional<Function> functionOf(Operation *op) {
  static const std::pair<TypeID, Function> table[] = {
      entry<SelectOp>(Select),
      entry<AddIOp>(Add),
      entry<AddFOp>(Add),
      entry<SubIOp>(Sub),
      entry<SubFOp>(Sub),
      entry<MulIOp>(Mul),
      entry<MulFOp>(Mul),
      entry<DivSIOp>(Div),
      entry<DivFOp>(Div),
      entry<DivUIOp>(DivU),
      entry<RemSIOp>(Rem),
      entry<RemFOp>(Rem),
      entry<RemUIOp>(RemU),
      entry<FloorDivSIOp>(FloorDiv),
      entry<CeilDivSIOp>(CeilDiv),
      entry<CeilDivUIOp>(CeilDivU),
      entry<MaxSIOp>(Max),
      entry<MaximumFOp>(Max),
      entry<MaxUIOp>(MaxU),
      entry<MaxNumFOp>(MaxNumber),
      entry<MinSIOp>(Min),
      entry<MinimumFOp>(Min),
      entry<MinUIOp>(MinU),
      entry<MinNumFOp>(MinNumber),
      entry<AndIOp>(And),
      entry<OrIOp>(Or),
      entry<XOrIOp>(Xor),
      entry<ShLIOp>(Shl),
      entry<ShRSIOp>(Shr),
      entry<ShRUIOp>(ShrU),
      entry<NegFOp>(Neg),
      entry<math::AbsIOp>(Abs),
      entry<math::AbsFOp>(Abs),
      entry<math::IPowIOp>(Pow),
      entry<math::PowFOp>(Pow),
      entry<math::ExpM1Op>(Expm1),
      entry<math::CopySignOp>(CopySign),
      entry<math::FmaOp>(Fma),
      entry<math::SqrtOp>(Sqrt),
      entry<math::RsqrtOp>(Rsqrt),
      entry<math::CbrtOp>(Cbrt),
      entry<math::FloorOp>(Floor),
      entry<math::CeilOp>(Ceil),
      entry<math::RoundOp>(Round),
      entry<math::RoundEvenOp>(RoundEven),
      entry<math::TruncOp>(Trunc),
      entry<math::ExpOp>(Exp),
      entry<math::Exp2Op>(Exp2),
      entry<math::LogOp>(Log),
      entry<math::Log2Op>(Log2),
      entry<math::Log10Op>(Log10),
      entry<math::Log1pOp>(Log1p),
      entry<math::SinOp>(Sin),
      entry<math::CosOp>(Cos),
      entry<math::TanOp>(Tan),
      entry<math::AsinOp>(Asin),
      entry<math::AcosOp>(Acos),
      entry<math::AtanOp>(Atan),
      entry<math::Atan2Op>(Atan2),
      entry<math::SinhOp>(Sinh),
      entry<math::CoshOp>(Cosh),
      entry<math::TanhOp>(Tanh),
      entry<math::AsinhOp>(Asinh),
      entry<math::AcoshOp>(Acosh),
      entry<math::AtanhOp>(Atanh),
      entry<math::ErfOp>(Erf),
      entry<math::ErfcOp>(Erfc)};
  for (auto [id, function] : table)
    if (id == op->getName().getTypeID())
      return function;
  return std::nullopt;
}

uint64_t bitsIn(Attribute number) {
  auto real = dyn_cast<FloatAttr>(number);
  return (real ? real.getValue().bitcastToAPInt()
               : cast<IntegerAttr>(number).getValue())
      .getZExtValue();
}

Operand constant(Builder &builder, ConstantOp op) {
  Kind kind = kindOf(op.getType());
  auto dense = dyn_cast<DenseElementsAttr>(op.getValue());
  if (!dense || dense.isSplat())
    return builder.constant(
        kind, bitsIn(dense ? dense.getSplatValue<Attribute>() : op.getValue()));
  std::vector<std::byte> elements(dense.size() * widthOf(kind));
  for (auto [n, number] : llvm::enumerate(dense.getValues<Attribute>())) {
    uint64_t bits = bitsIn(number);
    std::memcpy(&elements[n * widthOf(kind)], &bits, widthOf(kind));
  }
  return builder.registers.createConstant(kind, shapeOf(op), elements);
}

Expression compare(Builder &builder, CmpIPredicate predicate, Operand a,
                   Operand b) {
  switch (predicate) {
    using enum CmpIPredicate;
  case eq:
    return builder.apply(Equal, {a, b});
  case ne:
    return builder.apply(NotEqual, {a, b});
  case slt:
    return builder.apply(Less, {a, b});
  case sle:
    return builder.apply(AtMost, {a, b});
  case sgt:
    return builder.apply(Less, {b, a});
  case sge:
    return builder.apply(AtMost, {b, a});
  case ult:
    return builder.apply(LessU, {a, b});
  case ule:
    return builder.apply(AtMostU, {a, b});
  case ugt:
    return builder.apply(LessU, {b, a});
  case uge:
    return builder.apply(AtMostU, {b, a});
  }
  llvm_unreachable("unknown predicate");
}

Expression compare(Builder &builder, CmpFPredicate predicate, Operand a,
                   Operand b) {
  auto unless = [&](CmpFPredicate opposite) {
    return builder.apply(
        Xor, {compare(builder, opposite, a, b), builder.constant(Kind::I1, 1)});
  };
  switch (predicate) {
    using enum CmpFPredicate;
  case AlwaysFalse:
  case AlwaysTrue:
    return builder.constant(Kind::I1, predicate == AlwaysTrue);
  case OEQ:
    return builder.apply(Equal, {a, b});
  case UNE:
    return builder.apply(NotEqual, {a, b});
  case ONE:
    return builder.apply(LessOrGreater, {a, b});
  case UNO:
    return builder.apply(Unordered, {a, b});
  case OLT:
    return builder.apply(Less, {a, b});
  case OLE:
    return builder.apply(AtMost, {a, b});
  case OGT:
    return builder.apply(Less, {b, a});
  case OGE:
    return builder.apply(AtMost, {b, a});
  case UEQ:
    return unless(ONE);
  case ORD:
    return unless(UNO);
  case ULT:
    return unless(OGE);
  case ULE:
    return unless(OGT);
  case UGT:
    return unless(OLE);
  case UGE:
    return unless(OLT);
  }
  llvm_unreachable("unknown predicate");
}

/// How the operand of an op is converted to its result.
struct Conversion {
  Rounding rounding;
  bool fromUnsigned = false, toUnsigned = false, saturate = false;
};

Rounding roundingOf(TruncFOp op) {
  switch (op.getRoundingmode().value_or(arith::RoundingMode::to_nearest_even)) {
  case arith::RoundingMode::to_nearest_even:
    return Rounding::NearestEven;
  case arith::RoundingMode::to_nearest_away:
    return Rounding::NearestAway;
  case arith::RoundingMode::downward:
    return Rounding::Down;
  case arith::RoundingMode::upward:
    return Rounding::Up;
  case arith::RoundingMode::toward_zero:
    return Rounding::TowardZero;
  }
  llvm_unreachable("unknown rounding");
}

std::optional<Conversion> conversionOf(Operation *op) {
  using enum Rounding;
  return llvm::TypeSwitch<Operation *, std::optional<Conversion>>(op)
      .Case<IndexCastOp, ExtSIOp, TruncIOp, SIToFPOp, ExtFOp>(
          [](auto) { return Conversion{NearestEven}; })
      .Case<IndexCastUIOp, ExtUIOp, UIToFPOp>(
          [](auto) { return Conversion{NearestEven, true}; })
      .Case([](FPToSIOp) { return Conversion{TowardZero}; })
      .Case([](FPToUIOp) { return Conversion{TowardZero, false, true}; })
      .Case([](TruncFOp each) { return Conversion{roundingOf(each)}; })
      .Case([](tile::ConvertOp each) {
        auto hasNoSign = [](Value value) {
          Type type = getElementTypeOrSelf(value);
          return type.isUnsignedInteger() || type.isInteger(1);
        };
        return Conversion{static_cast<Rounding>(each.getRounding()),
                          each.getFromUnsigned() || hasNoSign(each.getSource()),
                          each.getToUnsigned() || hasNoSign(each),
                          each.getSaturate()};
      })
      .Default(std::nullopt);
}

Expression convert(Builder &builder, Operation *op, Conversion how) {
  Value from = op->getOperand(0), to = op->getResult(0);
  Operand source = builder[from];
  Kind kind = kindOf(to.getType());
  bool hasPrimitive =
      isReal(kind) ? how.rounding == Rounding::NearestEven
                   : !how.saturate && (!isReal(source.kind) ||
                                       how.rounding == Rounding::TowardZero);
  if (hasPrimitive)
    return builder.convert(
        source, kind, isReal(source.kind) ? how.toUnsigned : how.fromUnsigned);

  Operand result = builder.registers.create(kind, source.shape);
  builder.emit({source, result},
               [=, in = elementOf(from.getType(), how.fromUnsigned),
                out = elementOf(to.getType(), how.toUnsigned)](Frame &frame) {
                 forEachElement(source.shape, [&](int64_t i, int64_t j) {
                   exec::Number number = in.load(frame.view(source).at(i, j));
                   out.store(
                       frame.view(result).at(i, j),
                       out.convertFrom(in, number, how.rounding, how.saturate));
                 });
                 return true;
               });
  return result;
}

} // namespace

bool translateElementwise(Builder &builder, Operation *op) {
  auto in = [&](unsigned index) { return builder[op->getOperand(index)]; };
  auto give = [&](const Expression &expression, unsigned index = 0) {
    builder.bind(op->getResult(index), expression);
    return true;
  };
  if (std::optional<Function> function = functionOf(op))
    return give(builder.apply(
        *function,
        llvm::map_to_vector<kMaxArity>(op->getOperands(), [&](Value operand) {
          return builder.lookup(operand);
        })));
  if (std::optional<Conversion> conversion = conversionOf(op))
    return give(convert(builder, op, *conversion));
  return llvm::TypeSwitch<Operation *, bool>(op)
      .Case([&](ConstantOp each) { return give(constant(builder, each)); })
      .Case<CmpIOp, CmpFOp>([&](auto each) {
        return give(compare(builder, each.getPredicate(), in(0), in(1)));
      })
      .Case([&](arith::BitcastOp each) {
        return give(Operand{in(0).id, kindOf(each.getType()), in(0).shape});
      })
      .Case([&](AddUIExtendedOp) {
        Operand sum = builder.evaluate(builder.apply(Add, {in(0), in(1)}));
        give(sum);
        return give(builder.apply(LessU, {sum, in(0)}), 1);
      })
      .Case<MulSIExtendedOp, MulUIExtendedOp>([&](auto) {
        give(builder.apply(Mul, {in(0), in(1)}));
        Function high = isa<MulSIExtendedOp>(op) ? MulHigh : MulHighU;
        return give(builder.apply(high, {in(0), in(1)}), 1);
      })
      .Default(false);
}

} // namespace tilewright::cpu
