//===- Arithmetic.cpp - Scalar arithmetic ---------------------------------===//
//
// A signless integer is held in the signed C++ type, and is cast where an op
// reads it as unsigned or may wrap. Arithmetic on `index` is written plainly:
// an offset that overflows 64 bits addresses nothing.
//
//===----------------------------------------------------------------------===//

#include "Lowering.h"
#include "tilewright/Support/Values.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"

namespace tilewright::ascend {
namespace {

using namespace arith;
using Result = std::optional<Expr>;

unsigned widthOf(Type type) {
  return type.isIndex() ? 64 : type.getIntOrFloatBitWidth();
}

/// The types that C++ computes in: narrower ones are promoted.
StringRef signedName(Type type) {
  return widthOf(type) == 64 ? "int64_t" : "int32_t";
}
StringRef unsignedName(Type type) {
  return widthOf(type) == 64 ? "uint64_t" : "uint32_t";
}

Expr asSigned(const Expr &value, Type type) {
  return type.isInteger(1) ? unary("-", castTo("int32_t", value)) : value;
}

Expr asUnsigned(const Expr &value, Type type) {
  unsigned width = widthOf(type);
  return castTo(unsignedName(type),
                width == 8 || width == 16
                    ? castTo("uint" + std::to_string(width) + "_t", value)
                    : value);
}

/// Keeps the low bits of an integer.
Expr truncated(const Expr &value, Type type) {
  return type.isInteger(1)
             ? binary(binary(value, "&", integer(1)), "!=", integer(0))
             : castTo(scalarName(type), value);
}

/// The same, for a value that was computed in `signedName(type)`.
Expr narrowed(const Expr &value, Type type) {
  return widthOf(type) < 32 ? truncated(value, type) : value;
}

Expr integerLiteral(const APInt &value, Type type) {
  if (type.isInteger(1))
    return boolean(!value.isZero());
  if (type.isUnsignedInteger())
    return castTo(scalarName(type), std::to_string(value.getZExtValue()) + "u");
  return integer(value.getSExtValue());
}

/// The cores have no scalar arithmetic on floats narrower than 32 bits.
/// Rounding the `float` result of one op gives the same value.
bool isNarrow(Type type) { return widthOf(type) < 32; }
Expr widened(const Expr &value, Type type) {
  return isNarrow(type) ? castTo("float", value) : value;
}
Expr rounded(const Expr &value, Type type) {
  return isNarrow(type) ? castTo(scalarName(type), value) : value;
}

Expr compareReals(CmpFPredicate predicate, const Expr &a, const Expr &b) {
  using enum CmpFPredicate;
  switch (predicate) {
  case AlwaysFalse:
    return boolean(false);
  case OEQ:
    return binary(a, "==", b);
  case OGT:
    return binary(a, ">", b);
  case OGE:
    return binary(a, ">=", b);
  case OLT:
    return binary(a, "<", b);
  case OLE:
    return binary(a, "<=", b);
  case ONE:
    return binary(binary(a, "<", b), "||", binary(a, ">", b));
  case ORD:
    return binary(binary(a, "==", a), "&&", binary(b, "==", b));
  default:
    break;
  }
  // The rest are the negations of those, in the order of the enumeration.
  constexpr std::array opposites = {ONE, OLE, OLT, OGE,
                                    OGT, OEQ, ORD, AlwaysFalse};
  size_t index = static_cast<size_t>(predicate) - static_cast<size_t>(UEQ);
  return unary("!", compareReals(opposites[index], a, b));
}

} // namespace

Expr Lowering::constant(Attribute value) {
  if (auto whole = dyn_cast<IntegerAttr>(value))
    return integerLiteral(whole.getValue(), whole.getType());
  if (auto counts = dyn_cast<DenseIntElementsAttr>(value))
    return kMergeCountsName.str() +
           braced(llvm::map_to_vector(counts, [](const APInt &count) {
             return integer(count.getZExtValue());
           })).text;
  auto number = dyn_cast<FloatAttr>(value);
  if (!number) {
    fail() << "has a value that cannot be written in C++";
    return "0";
  }
  Type type = number.getType();
  APFloat exact = number.getValue();
  if (exact.isFinite() && widthOf(type) > 8)
    return rounded(real(exact), type);
  return helper(
      Helper::BitCast, scalarName(type),
      castTo("uint" + std::to_string(widthOf(type)) + "_t",
             "0x" + llvm::utohexstr(exact.bitcastToAPInt().getZExtValue())));
}

Result Lowering::integerArithmetic(Operation *op) {
  Type type = op->getOperand(0).getType();
  Expr a = expr(op->getOperand(0)), b = expr(op->getOperand(1));
  bool isBool = type.isInteger(1);
  // Two literals would compute in `int`.
  if (a.constant && (b.constant || isa<ShRSIOp>(op)))
    a = castTo(scalarName(type), a);
  auto plain = [&](StringRef sign) {
    return narrowed(binary(asSigned(a, type), sign, asSigned(b, type)), type);
  };
  auto unsignedOperands = [&](StringRef sign) {
    return binary(asUnsigned(a, type), sign,
                  b.constant >= 0 ? b : asUnsigned(b, type));
  };
  auto unsignedly = [&](StringRef sign) {
    return truncated(unsignedOperands(sign), type);
  };
  auto wrapping = [&](StringRef sign) {
    bool cannotOverflow =
        type.isIndex() || widthOf(type) < 32 ||
        cast<ArithIntegerOverflowFlagsInterface>(op).hasNoSignedWrap();
    return cannotOverflow ? plain(sign) : unsignedly(sign);
  };
  auto signedHelper = [&](Helper which) {
    return narrowed(
        helper(which, signedName(type), {asSigned(a, type), asSigned(b, type)}),
        type);
  };
  auto unsignedHelper = [&](Helper which) {
    return truncated(helper(which, unsignedName(type),
                            {asUnsigned(a, type), asUnsigned(b, type)}),
                     type);
  };
  return llvm::TypeSwitch<Operation *, Result>(op)
      .Case([&](AddIOp) { return wrapping("+"); })
      .Case([&](SubIOp) { return wrapping("-"); })
      .Case([&](MulIOp) { return wrapping("*"); })
      .Case([&](DivSIOp) { return plain("/"); })
      .Case([&](RemSIOp) { return plain("%"); })
      .Case([&](DivUIOp) { return unsignedly("/"); })
      .Case([&](RemUIOp) { return unsignedly("%"); })
      .Case([&](MaxSIOp) { return signedHelper(Helper::Max); })
      .Case([&](MinSIOp) { return signedHelper(Helper::Min); })
      .Case([&](MaxUIOp) { return unsignedHelper(Helper::Max); })
      .Case([&](MinUIOp) { return unsignedHelper(Helper::Min); })
      .Case([&](FloorDivSIOp) { return signedHelper(Helper::FloorDiv); })
      .Case([&](CeilDivSIOp) { return signedHelper(Helper::CeilDiv); })
      .Case([&](CeilDivUIOp) { return unsignedHelper(Helper::CeilDiv); })
      .Case([&](AndIOp) { return isBool ? binary(a, "&&", b) : plain("&"); })
      .Case([&](OrIOp) { return isBool ? binary(a, "||", b) : plain("|"); })
      .Case([&](XOrIOp) { return isBool ? binary(a, "!=", b) : plain("^"); })
      .Case([&](ShLIOp) { return unsignedly("<<"); })
      .Case([&](ShRUIOp) { return unsignedly(">>"); })
      .Case([&](ShRSIOp) { return plain(">>"); })
      .Case([&](CmpIOp compare) {
        constexpr std::array signs = {"==", "!=", "<",  "<=", ">",
                                      ">=", "<",  "<=", ">",  ">="};
        StringRef sign = signs[static_cast<size_t>(compare.getPredicate())];
        return compare.getPredicate() >= CmpIPredicate::ult
                   ? unsignedOperands(sign)
                   : binary(asSigned(a, type), sign, asSigned(b, type));
      })
      .Default(std::nullopt);
}

Result Lowering::realArithmetic(Operation *op) {
  Type type = op->getOperand(0).getType();
  Expr a = widened(expr(op->getOperand(0)), type);
  Expr b = widened(expr(op->getOperand(1)), type);
  auto plain = [&](StringRef sign) {
    return rounded(binary(a, sign, b), type);
  };
  auto through = [&](Helper which) {
    return rounded(helper(which, type.isF64() ? "double" : "float", {a, b}),
                   type);
  };
  return llvm::TypeSwitch<Operation *, Result>(op)
      .Case([&](AddFOp) { return plain("+"); })
      .Case([&](SubFOp) { return plain("-"); })
      .Case([&](MulFOp) { return plain("*"); })
      .Case([&](DivFOp) { return plain("/"); })
      .Case([&](MaximumFOp) { return through(Helper::Maximum); })
      .Case([&](MinimumFOp) { return through(Helper::Minimum); })
      .Case([&](MaxNumFOp) { return through(Helper::MaxNum); })
      .Case([&](MinNumFOp) { return through(Helper::MinNum); })
      .Case([&](CmpFOp compare) {
        return compareReals(compare.getPredicate(), a, b);
      })
      .Default(std::nullopt);
}

Result Lowering::conversion(Operation *op) {
  Type from = op->getOperand(0).getType(), to = op->getResult(0).getType();
  if (!from.isIntOrIndexOrFloat() || !to.isIntOrIndexOrFloat())
    return std::nullopt;
  Expr a = expr(op->getOperand(0));
  StringRef name = scalarName(to);
  auto resized = [&](const Expr &extended) {
    return name == scalarName(from) ? a : truncated(extended, to);
  };
  return llvm::TypeSwitch<Operation *, Result>(op)
      .Case<IndexCastOp, ExtSIOp, TruncIOp>(
          [&](auto) { return resized(asSigned(a, from)); })
      .Case<IndexCastUIOp, ExtUIOp>(
          [&](auto) { return resized(asUnsigned(a, from)); })
      .Case([&](ExtFOp) { return castTo(name, a); })
      .Case([&](TruncFOp narrow) -> Result {
        if (narrow.getRoundingmode().value_or(RoundingMode::to_nearest_even) !=
            RoundingMode::to_nearest_even)
          return std::nullopt;
        return castTo(name, a);
      })
      .Case([&](SIToFPOp) { return castTo(name, asSigned(a, from)); })
      .Case([&](UIToFPOp) { return castTo(name, asUnsigned(a, from)); })
      .Case([&](FPToSIOp) {
        return narrowed(castTo(signedName(to), widened(a, from)), to);
      })
      .Case([&](FPToUIOp) {
        return truncated(castTo(unsignedName(to), widened(a, from)), to);
      })
      .Case([&](NegFOp) { return rounded(unary("-", widened(a, from)), to); })
      .Case<arith::BitcastOp, UnrealizedConversionCastOp>([&](auto) -> Result {
        if (widthOf(from) != widthOf(to))
          return std::nullopt;
        if (from.isIntOrIndex() && to.isIntOrIndex())
          return resized(a);
        return helper(Helper::BitCast, name,
                      a.constant ? castTo(scalarName(from), a) : a);
      })
      .Default(std::nullopt);
}

bool Lowering::lowerArithmetic(Operation *op) {
  if (op->getNumResults() != 1 || (!isa<ArithDialect>(op->getDialect()) &&
                                   !isa<UnrealizedConversionCastOp>(op)))
    return false;
  Value result = op->getResult(0);
  Type type = result.getType();
  if (result.use_empty())
    return true;
  // Both are pointers in C++.
  auto isPointer = llvm::IsaPred<pto::PtrType, MemRefType>;
  if (isa<UnrealizedConversionCastOp>(op) && op->getNumOperands() == 1 &&
      isPointer(type) && isPointer(op->getOperand(0).getType())) {
    define(result, castTo(typeName(type), expr(op->getOperand(0))));
    return true;
  }
  if (scalarName(type).empty())
    typeName(type);
  if (hasFailed)
    return true;
  if (auto given = dyn_cast<ConstantOp>(op)) {
    values[result] = constant(given.getValue());
    return true;
  }

  Result lowered;
  if (type.isIntOrIndex() &&
      llvm::all_of(op->getOperands(), [&](Value operand) {
        auto found = values.find(operand);
        return found != values.end() && found->second.constant;
      }))
    if (std::optional<int64_t> folded = constantOf(result))
      lowered = integerLiteral(APInt(64, *folded).trunc(widthOf(type)), type);
  if (lowered) {
    values[result] = *lowered;
    return true;
  }
  if (isa<SelectOp>(op)) {
    SmallVector<Expr, 4> parts = exprs(op->getOperands());
    if (parts[1].constant && parts[2].constant)
      parts[1] = castTo(typeName(type), parts[1]);
    lowered = conditional(parts[0], parts[1], parts[2]);
    if (type.isInteger() && !type.isInteger(1) && widthOf(type) < 32)
      lowered = truncated(*lowered, type);
  } else if (op->getNumOperands() == 1) {
    lowered = conversion(op);
  } else if (op->getNumOperands() == 2 && type.isIntOrIndexOrFloat() &&
             isa<ArithDialect>(op->getDialect())) {
    lowered = op->getOperand(0).getType().isIntOrIndex() ? integerArithmetic(op)
                                                         : realArithmetic(op);
  }
  if (lowered)
    define(result, std::move(*lowered));
  return lowered.has_value();
}

} // namespace tilewright::ascend
