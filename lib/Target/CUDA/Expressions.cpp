//===- Expressions.cpp - Scalar types and expressions, as CUDA C++ --------===//

#include "Expressions.h"
#include "tilewright/Dialect/Tile/TileDialect.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/FormatVariadic.h"

namespace tilewright::cuda {
namespace {

using namespace arith;
using llvm::formatv;

unsigned widthOf(Type type) {
  return type.isIndex()        ? 64
         : type.isIntOrFloat() ? type.getIntOrFloatBitWidth()
                               : 8;
}

std::string unsignedName(Type type) {
  return type.isInteger(1) ? "bool" : formatv("tw::u{0}", widthOf(type)).str();
}

std::string literal(TypedAttr value) {
  if (auto integer = dyn_cast<IntegerAttr>(value)) {
    int64_t number = integer.getValue().getSExtValue();
    if (value.getType().isInteger(1))
      return number ? "true" : "false";
    return number == INT64_MIN ? "1ULL << 63" : std::to_string(number);
  }
  double number = cast<FloatAttr>(value).getValueAsDouble();
  if (std::isfinite(number))
    return formatv("{0}", llvm::format("%#.17g", number));
  if (std::isnan(number))
    return "__uint_as_float(0x7fc00000)";
  return number > 0 ? "tw::highest<float>()" : "tw::lowest<float>()";
}

StringRef comparison(CmpIPredicate predicate) {
  static constexpr std::array<StringLiteral, 10> kPatterns = {
      "$a == $b", "$a != $b", "$a < $b",  "$a <= $b", "$a > $b",
      "$a >= $b", "$u < $v",  "$u <= $v", "$u > $v",  "$u >= $v"};
  return kPatterns[static_cast<size_t>(predicate)];
}

StringRef comparison(CmpFPredicate predicate) {
  static constexpr std::array<StringLiteral, 16> kPatterns = {
      "false",
      "$a == $b",
      "$a > $b",
      "$a >= $b",
      "$a < $b",
      "$a <= $b",
      "$a < $b || $a > $b",
      "$a == $a && $b == $b",
      "!($a < $b || $a > $b)",
      "!($a <= $b)",
      "!($a < $b)",
      "!($a >= $b)",
      "!($a > $b)",
      "$a != $b",
      "$a != $a || $b != $b",
      "true"};
  return kPatterns[static_cast<size_t>(predicate)];
}

/// In a pattern, `$a`, `$b` and `$c` are the operands, `$u` and `$v` the first
/// two as unsigned numbers, and `$W` an unsigned type in which they wrap
/// safely. `$T` is the result's type, and `$U` that without a sign.
StringRef integerPattern(Operation *op) {
  return llvm::TypeSwitch<Operation *, StringRef>(op)
      .Case([](AddIOp) { return "$W($a) + $W($b)"; })
      .Case([](SubIOp) { return "$W($a) - $W($b)"; })
      .Case([](MulIOp) { return "$W($a) * $W($b)"; })
      .Case([](DivSIOp) { return "tw::divide($a, $b)"; })
      .Case([](DivUIOp) { return "tw::divide($u, $v)"; })
      .Case([](RemSIOp) { return "tw::remainder($a, $b)"; })
      .Case([](RemUIOp) { return "tw::remainder($u, $v)"; })
      .Case([](FloorDivSIOp) { return "tw::floorDivide($a, $b)"; })
      .Case([](CeilDivSIOp) { return "tw::ceilDivide($a, $b)"; })
      .Case([](MaxSIOp) { return "tw::maximum($a, $b)"; })
      .Case([](MinSIOp) { return "tw::minimum($a, $b)"; })
      .Case([](MaxUIOp) { return "tw::maximum($u, $v)"; })
      .Case([](MinUIOp) { return "tw::minimum($u, $v)"; })
      .Case([](AndIOp) { return "$a & $b"; })
      .Case([](OrIOp) { return "$a | $b"; })
      .Case([](XOrIOp) { return "$a ^ $b"; })
      .Case([](ShLIOp) { return "$W($a) << $v"; })
      .Case([](ShRSIOp) { return "$a >> $v"; })
      .Case([](ShRUIOp) { return "$u >> $v"; })
      .Case([](math::AbsIOp) { return "$a < 0 ? 0 - $W($a) : $W($a)"; })
      .Case([](math::IPowIOp) { return "tw::power($a, $b)"; })
      .Case([](CmpIOp compare) { return comparison(compare.getPredicate()); })
      .Case<IndexCastOp, ExtSIOp, SIToFPOp>([&](auto) {
        return getElementTypeOrSelf(op->getOperand(0)).isInteger(1) ? "-$a"
                                                                    : "$a";
      })
      .Case([&](TruncIOp) {
        return getElementTypeOrSelf(op->getResult(0)).isInteger(1) ? "$a & 1"
                                                                   : "$a";
      })
      .Case<IndexCastUIOp, ExtUIOp, UIToFPOp>([](auto) { return "$u"; })
      .Default(StringRef());
}

/// Where a `bool` differs from an `i1`, whose sums wrap and whose true is -1.
StringRef truthPattern(Operation *op) {
  return llvm::TypeSwitch<Operation *, StringRef>(op)
      .Case([](AddIOp) { return "$a != $b"; })
      .Case([](MaxSIOp) { return "$a & $b"; })
      .Case([](MinSIOp) { return "$a | $b"; })
      .Case([](CmpIOp compare) -> StringRef {
        switch (compare.getPredicate()) {
        case CmpIPredicate::slt:
          return "$a > $b";
        case CmpIPredicate::sle:
          return "$a >= $b";
        case CmpIPredicate::sgt:
          return "$a < $b";
        case CmpIPredicate::sge:
          return "$a <= $b";
        default:
          return {};
        }
      })
      .Default(StringRef());
}

bool allows(Operation *op, FastMathFlags flag) {
  auto flags = dyn_cast<ArithFastMathInterface>(op);
  return flags && flags.getFastMathFlagsAttr() &&
         bitEnumContainsAny(flags.getFastMathFlagsAttr().getValue(), flag);
}

StringRef realPattern(Operation *op) {
  bool fast = allows(op, FastMathFlags::afn) &&
              !getElementTypeOrSelf(op->getResult(0)).isF64();
  // nvcc would contract the operators wherever two happened to meet.
  bool contracts = allows(op, FastMathFlags::contract);
  return llvm::TypeSwitch<Operation *, StringRef>(op)
      .Case([&](AddFOp) { return contracts ? "$a + $b" : "tw::add($a, $b)"; })
      .Case([&](SubFOp) {
        return contracts ? "$a - $b" : "tw::subtract($a, $b)";
      })
      .Case([&](MulFOp) {
        return contracts ? "$a * $b" : "tw::multiply($a, $b)";
      })
      .Case([&](DivFOp) {
        return !fast ? "$a / $b"
               : allows(op, FastMathFlags::arcp)
                   ? "tw::multiply($a, tw::fastReciprocal($b))"
                   : "tw::fastDivide($a, $b)";
      })
      .Case([](NegFOp) { return "-$a"; })
      .Case([](MaximumFOp) { return "tw::maximum(+$a, +$b)"; })
      .Case([](MinimumFOp) { return "tw::minimum(+$a, +$b)"; })
      .Case([](MaxNumFOp) { return "fmax(+$a, +$b)"; })
      .Case([](MinNumFOp) { return "fmin(+$a, +$b)"; })
      .Case([](math::AbsFOp) { return "fabs(+$a)"; })
      .Case([&](math::ExpOp) { return fast ? "tw::fastExp($a)" : "exp(+$a)"; })
      .Case(
          [&](math::Exp2Op) { return fast ? "tw::fastExp2($a)" : "exp2(+$a)"; })
      .Case([](math::PowFOp) { return "tw::realPower(+$a, +$b)"; })
      .Case([](math::Log2Op) { return "tw::binaryLog(+$a)"; })
      .Case([](math::Log10Op) { return "tw::decimalLog(+$a)"; })
      .Case([](RemFOp) { return "fmod(+$a, +$b)"; })
      .Case([](math::RoundEvenOp) { return "rint(+$a)"; })
      .Case(
          [&](math::SqrtOp) { return fast ? "tw::fastSqrt($a)" : "sqrt(+$a)"; })
      .Case(
          [&](math::RsqrtOp) { return fast ? "rsqrtf($a)" : "1 / sqrt(+$a)"; })
      .Case([](CmpFOp compare) { return comparison(compare.getPredicate()); })
      .Case<ExtFOp, TruncFOp>([](auto) { return "+$a"; })
      .Case(
          [](FPToSIOp) { return "tw::convert<$T, tw::towardzero, false>($a)"; })
      .Case(
          [](FPToUIOp) { return "tw::convert<$U, tw::towardzero, false>($a)"; })
      .Case([](arith::BitcastOp) { return "tw::bitcast<$T>($a)"; })
      .Case([](SelectOp) { return "$a ? $b : $c"; })
      .Default(StringRef());
}

} // namespace

std::string typeName(Type type) {
  if (auto pointer = dyn_cast<tile::PtrType>(type))
    return typeName(pointer.getElementType()) + " *";
  if (isa<tile::SharedType>(type))
    return "tw::u8 *";
  if (type.isF32() || type.isF64())
    return type.isF32() ? "float" : "double";
  if (type.isF16() || type.isBF16())
    return type.isF16() ? "tw::f16" : "tw::bf16";
  if (isa<FloatType>(type))
    return isa<Float8E5M2Type>(type) ? "tw::e5m2" : "tw::e4m3";
  if (type.isUnsignedInteger() || type.isInteger(1) || !type.isIntOrIndex())
    return unsignedName(type);
  return formatv("tw::i{0}", widthOf(type));
}

std::string hostTypeName(Type type) {
  if (auto pointer = dyn_cast<tile::PtrType>(type))
    return hostTypeName(pointer.getElementType()) + " *";
  if (type.isF16() || type.isBF16())
    return type.isF16() ? "__half" : "__nv_bfloat16";
  if (type.isF32() || type.isF64() || type.isInteger(1))
    return typeName(type);
  bool isSigned = type.isIntOrIndex() && !type.isUnsignedInteger();
  return formatv("{0}int{1}_t", isSigned ? "" : "u", widthOf(type));
}

std::string identifier(StringRef text) {
  std::string name = text.empty() || llvm::isDigit(text[0]) ? "_" : "";
  for (char c : text)
    name += llvm::isAlnum(c) ? c : '_';
  return name;
}

std::string stringLiteral(StringRef text) {
  std::string literal = "\"";
  llvm::raw_string_ostream(literal).write_escaped(text);
  return literal + '"';
}

std::string constant(TypedAttr value) {
  return formatv("{0}({1})", typeName(value.getType()), literal(value));
}

std::optional<std::string> expression(Operation *op,
                                      ArrayRef<std::string> operands) {
  if (op->getNumResults() != 1)
    return std::nullopt;
  Type to = getElementTypeOrSelf(op->getResult(0));
  if (auto given = dyn_cast<ConstantOp>(op))
    return constant(given.getValue());
  if (operands.empty())
    return std::nullopt;
  Type from = getElementTypeOrSelf(op->getOperand(0));
  if (auto convert = dyn_cast<tile::ConvertOp>(op))
    return formatv("tw::convert<{0}, tw::{1}, {2}>({3}({4}))",
                   convert.getToUnsigned() ? unsignedName(to) : typeName(to),
                   stringifyEnum(convert.getRounding()), convert.getSaturate(),
                   convert.getFromUnsigned() ? unsignedName(from)
                                             : typeName(from),
                   operands[0]);

  StringRef pattern = from.isInteger(1) ? truthPattern(op) : StringRef();
  if (pattern.empty())
    pattern = integerPattern(op);
  if (pattern.empty())
    pattern = realPattern(op);
  // These have the same names in C.
  if (isa<math::AcosOp, math::AcoshOp, math::AsinOp, math::AsinhOp,
          math::AtanOp, math::Atan2Op, math::AtanhOp, math::CbrtOp,
          math::CeilOp, math::CopySignOp, math::CosOp, math::CoshOp,
          math::ErfOp, math::ErfcOp, math::ExpM1Op, math::FloorOp, math::FmaOp,
          math::LogOp, math::Log1pOp, math::RoundOp, math::SinOp, math::SinhOp,
          math::TanOp, math::TanhOp, math::TruncOp>(op))
    return formatv("{0}({1}(+{2}))", typeName(to), op->getName().stripDialect(),
                   llvm::join(operands, ", +"));
  if (pattern.empty())
    return std::nullopt;
  std::string text;
  for (size_t i = 0; i < pattern.size(); ++i) {
    char c = pattern[i];
    if (c != '$')
      text += c;
    else if (c = pattern[++i]; c == 'T')
      text += typeName(to);
    else if (c == 'U')
      text += unsignedName(to);
    else if (c == 'W')
      text += widthOf(from) > 32 ? "tw::u64" : "tw::u32";
    else if (c >= 'u')
      text += formatv("{0}({1})", unsignedName(from), operands[c - 'u']);
    else
      text += operands[c - 'a'];
  }
  return formatv("{0}({1})", typeName(to), text);
}

} // namespace tilewright::cuda
