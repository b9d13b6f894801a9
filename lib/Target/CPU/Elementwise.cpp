//===- Elementwise.cpp - Constants, arith, math and conversions -----------===//

#include "Ops.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/TypeSwitch.h"

#include <cmath>

namespace tilewright::cpu {
namespace {

using namespace arith;
using Switch = llvm::TypeSwitch<Operation *, bool>;

/// Applies a function of one or two `In`s to each element.
template <typename In>
struct Mapper {
  Operands operands;
  Array &result;

  template <typename Function>
  bool operator()(Function function) const {
    Lanes<In> a = operands[0]->unpack<In>();
    if constexpr (std::is_invocable_v<Function, In>)
      return write([&](int64_t n) { return function(a[n]); });
    else
      return write([&, b = operands[1]->unpack<In>()](int64_t n) {
        return function(a[n], b[n]);
      });
  }

  template <typename Function>
  bool write(const Function &function) const {
    using Out =
        std::conditional_t<std::is_floating_point_v<decltype(function(0))>,
                           double, int64_t>;
    Lanes<Out> lanes;
    lanes.resize_for_overwrite(result.size());
    for (int64_t n = 0; n < result.size(); ++n)
      lanes[n] = static_cast<Out>(function(n));
    result.pack<Out>(lanes);
    return true;
  }
};

/// Unused lanes may hold anything, so no divisor is an error.
uint64_t quotient(int64_t a, int64_t b) {
  return b == 0 ? 0 : b == -1 ? -static_cast<uint64_t>(a) : a / b;
}
uint64_t remainder(int64_t a, int64_t b) { return a - quotient(a, b) * b; }

bool runOnIntegers(Operation *op, Mapper<int64_t> map) {
  using I = int64_t;
  using U = uint64_t;
  Type type = map.operands[0]->element();
  U bits = bitsOf(type), mask = llvm::maxUIntN(bits), poison = -1;
  // Extending the sign keeps the order of unsigned numbers too.
  return Switch(op)
      .Case([&](AddIOp) { return map([](U a, U b) { return a + b; }); })
      .Case([&](SubIOp) { return map([](U a, U b) { return a - b; }); })
      .Case([&](MulIOp) { return map([](U a, U b) { return a * b; }); })
      .Case([&](AndIOp) { return map([](U a, U b) { return a & b; }); })
      .Case([&](OrIOp) { return map([](U a, U b) { return a | b; }); })
      .Case([&](XOrIOp) { return map([](U a, U b) { return a ^ b; }); })
      .Case(
          [&](MaxSIOp) { return map([](I a, I b) { return a < b ? b : a; }); })
      .Case(
          [&](MinSIOp) { return map([](I a, I b) { return a < b ? a : b; }); })
      .Case(
          [&](MaxUIOp) { return map([](U a, U b) { return a < b ? b : a; }); })
      .Case(
          [&](MinUIOp) { return map([](U a, U b) { return a < b ? a : b; }); })
      .Case([&](DivSIOp) { return map(quotient); })
      .Case([&](RemSIOp) { return map(remainder); })
      .Case([&](DivUIOp) {
        return map([&](U a, U b) { return b ? (a & mask) / (b & mask) : 0; });
      })
      .Case([&](RemUIOp) {
        return map([&](U a, U b) { return b ? (a & mask) % (b & mask) : a; });
      })
      .Case([&](FloorDivSIOp) {
        return map([](I a, I b) {
          return quotient(a, b) - (remainder(a, b) && (a < 0) != (b < 0));
        });
      })
      .Case([&](CeilDivSIOp) {
        return map([](I a, I b) {
          return quotient(a, b) + (remainder(a, b) && (a < 0) == (b < 0));
        });
      })
      .Case([&](CeilDivUIOp) {
        return map([&](U a, U b) {
          return b ? llvm::divideCeil(a & mask, b & mask) : 0;
        });
      })
      .Case([&](ShLIOp) {
        return map([&](U a, U b) { return b < bits ? a << b : poison; });
      })
      .Case([&](ShRSIOp) {
        return map([&](I a, U b) { return b < bits ? a >> b : poison; });
      })
      .Case([&](ShRUIOp) {
        return map(
            [&](U a, U b) { return b < bits ? (a & mask) >> b : poison; });
      })
      .Case([&](CmpIOp compare) {
        CmpIPredicate predicate = compare.getPredicate();
        // The answer depends only on the two orders.
        auto answer = [&](I a, I b) {
          return applyCmpPredicate(predicate, APInt(64, a), APInt(64, b));
        };
        std::array answers = {answer(1, 0), answer(0, -1), answer(-1, 0),
                              answer(0, 1), answer(0, 0)};
        return map([&](I a, I b) {
          return answers[a == b ? 4 : 2 * (a < b) + (U(a) < U(b))];
        });
      })
      .Case([&](math::AbsIOp) {
        return map([](I a) { return a < 0 ? -U(a) : U(a); });
      })
      .Case([&](math::IPowIOp) {
        return map([element = exec::Element(type)](I a, I b) {
          return element.apply(ScalarFunction::Pow, {a}, {b}).integer;
        });
      })
      .Case<IndexCastOp, ExtSIOp, TruncIOp>(
          [&](auto) { return map([](I a) { return a; }); })
      .Case<IndexCastUIOp, ExtUIOp>(
          [&](auto) { return map([&](U a) { return a & mask; }); })
      .Case([&](SIToFPOp) { return map([](I a) { return double(a); }); })
      .Case(
          [&](UIToFPOp) { return map([&](U a) { return double(a & mask); }); })
      .Default(false);
}

bool runOnReals(Operation *op, Mapper<double> map) {
  using R = double;
  auto unary = [&](R (*function)(R)) { return map(function); };
  auto binary = [&](R (*function)(R, R)) { return map(function); };
  return Switch(op)
      .Case([&](AddFOp) { return map([](R a, R b) { return a + b; }); })
      .Case([&](SubFOp) { return map([](R a, R b) { return a - b; }); })
      .Case([&](MulFOp) { return map([](R a, R b) { return a * b; }); })
      .Case([&](DivFOp) { return map([](R a, R b) { return a / b; }); })
      .Case([&](NegFOp) { return map([](R a) { return -a; }); })
      .Case([&](RemFOp) { return binary(std::fmod); })
      .Case([&](MaxNumFOp) { return binary(std::fmax); })
      .Case([&](MinNumFOp) { return binary(std::fmin); })
      .Case([&](MaximumFOp) {
        return map([](R a, R b) { return a < b || std::isnan(b) ? b : a; });
      })
      .Case([&](MinimumFOp) {
        return map([](R a, R b) { return a > b || std::isnan(b) ? b : a; });
      })
      .Case([&](CmpFOp compare) {
        auto answer = [&](R a) {
          return applyCmpPredicate(compare.getPredicate(), APFloat(a),
                                   APFloat(0.0));
        };
        std::array answers = {answer(NAN), answer(-1), answer(1), answer(0)};
        return map([&](R a, R b) { return answers[(a <= b) + 2 * (a >= b)]; });
      })
      .Case<ExtFOp, TruncFOp>([&](auto) { return map([](R a) { return a; }); })
      .Case([&](math::AbsFOp) { return unary(std::fabs); })
      .Case([&](math::ExpOp) { return unary(std::exp); })
      .Case([&](math::Exp2Op) { return unary(std::exp2); })
      .Case([&](math::LogOp) { return unary(std::log); })
      .Case([&](math::SqrtOp) { return unary(std::sqrt); })
      .Case([&](math::RsqrtOp) {
        return map([](R a) { return 1 / std::sqrt(a); });
      })
      .Case([&](math::SinOp) { return unary(std::sin); })
      .Case([&](math::CosOp) { return unary(std::cos); })
      .Case([&](math::TanOp) { return unary(std::tan); })
      .Case([&](math::AsinOp) { return unary(std::asin); })
      .Case([&](math::AcosOp) { return unary(std::acos); })
      .Case([&](math::AtanOp) { return unary(std::atan); })
      .Case([&](math::SinhOp) { return unary(std::sinh); })
      .Case([&](math::CoshOp) { return unary(std::cosh); })
      .Case([&](math::TanhOp) { return unary(std::tanh); })
      .Case([&](math::AsinhOp) { return unary(std::asinh); })
      .Case([&](math::AcoshOp) { return unary(std::acosh); })
      .Case([&](math::AtanhOp) { return unary(std::atanh); })
      .Case([&](math::ErfOp) { return unary(std::erf); })
      .Case([&](math::ErfcOp) { return unary(std::erfc); })
      .Case([&](math::ExpM1Op) { return unary(std::expm1); })
      .Case([&](math::Log2Op) { return unary(std::log2); })
      .Case([&](math::Log10Op) { return unary(std::log10); })
      .Case([&](math::Log1pOp) { return unary(std::log1p); })
      .Case([&](math::CbrtOp) { return unary(std::cbrt); })
      .Case([&](math::FloorOp) { return unary(std::floor); })
      .Case([&](math::CeilOp) { return unary(std::ceil); })
      .Case([&](math::RoundOp) { return unary(std::round); })
      .Case([&](math::RoundEvenOp) { return unary(std::nearbyint); })
      .Case([&](math::TruncOp) { return unary(std::trunc); })
      .Case([&](math::Atan2Op) { return binary(std::atan2); })
      .Case([&](math::CopySignOp) { return binary(std::copysign); })
      .Case([&](math::FmaOp) {
        Lanes<R> a = map.operands[0]->unpack<R>(),
                 b = map.operands[1]->unpack<R>(),
                 c = map.operands[2]->unpack<R>();
        return map.write([&](int64_t n) { return std::fma(a[n], b[n], c[n]); });
      })
      .Case([&](math::PowFOp) { return binary(std::pow); })
      .Default(false);
}

void convert(const Array &source, exec::Element from, Array &result,
             exec::Element to, Rounding rounding, bool saturate) {
  if (!from.isInteger() && !to.isInteger() && !source.element().isF64() &&
      rounding == Rounding::NearestEven)
    return result.pack<float>(source.unpack<float>());
  for (int64_t n = 0; n < source.size(); ++n)
    to.store(result.at(0, n), to.convertFrom(from, from.load(source.at(0, n)),
                                             rounding, saturate));
}

uint64_t bitsIn(Attribute number) {
  auto real = dyn_cast<FloatAttr>(number);
  return (real ? real.getValue().bitcastToAPInt()
               : cast<IntegerAttr>(number).getValue())
      .getZExtValue();
}

void setConstant(Attribute value, Array &result) {
  auto dense = dyn_cast<DenseElementsAttr>(value);
  if (dense && !dense.isSplat()) {
    for (auto [n, number] : llvm::enumerate(dense.getValues<Attribute>())) {
      uint64_t bits = bitsIn(number);
      std::memcpy(result.at(0, int64_t(n)), &bits, result.width());
    }
    return;
  }
  uint64_t bits = bitsIn(dense ? dense.getSplatValue<Attribute>() : value);
  result.fill([&](int64_t, int64_t) { return &bits; });
}

} // namespace

exec::Element elementOf(Type type, bool isUnsigned) {
  return exec::Element(isUnsigned && type.isIntOrIndex()
                           ? IntegerType::get(type.getContext(), bitsOf(type),
                                              IntegerType::Unsigned)
                           : type);
}

bool runElementwise(Operation *op, Operands operands, Array &result) {
  if (auto constant = dyn_cast<ConstantOp>(op)) {
    setConstant(constant.getValue(), result);
    return true;
  }
  if (operands.empty())
    return false;
  const Array &first = *operands[0];
  if (isa<SelectOp>(op)) {
    Lanes<int64_t> flags = first.unpack<int64_t>();
    result.fill([&](int64_t i, int64_t j) {
      bool flag = flags[flags.size() == 1 ? 0 : i * result.cols() + j];
      return operands[flag ? 1 : 2]->at(i, j);
    });
  } else if (isa<arith::BitcastOp>(op)) {
    result.fill([&](int64_t i, int64_t j) { return first.at(i, j); });
  } else if (auto given = dyn_cast<tile::ConvertOp>(op)) {
    convert(first, elementOf(first.element(), given.getFromUnsigned()), result,
            elementOf(result.element(), given.getToUnsigned()),
            static_cast<Rounding>(given.getRounding()), given.getSaturate());
  } else if (isa<FPToSIOp, FPToUIOp>(op)) {
    convert(first, elementOf(first.element(), false), result,
            elementOf(result.element(), isa<FPToUIOp>(op)),
            Rounding::TowardZero, false);
  } else {
    return isa<FloatType>(first.element())
               ? runOnReals(op, {operands, result})
               : runOnIntegers(op, {operands, result});
  }
  return true;
}

} // namespace tilewright::cpu
