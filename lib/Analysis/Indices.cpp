//===- Indices.cpp - Reads and bounds the index arithmetic of IR ----------===//

#include "tilewright/Analysis/Indices.h"
#include "tilewright/Support/Loops.h"
#include "tilewright/Support/Values.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/TypeSwitch.h"

namespace tilewright {
namespace {

using namespace arith;

/// Whether a form is small enough to be worth following.
bool isSmall(const Polynomial &form) {
  constexpr int64_t kLargest = int64_t(1) << 40;
  constexpr size_t kMostTerms = 32, kMostAtoms = 4;
  return !form.hasWrapped() && form.terms().size() <= kMostTerms &&
         llvm::all_of(form.terms(), [](const Polynomial::Term &term) {
           return -kLargest < term.coefficient && term.coefficient < kLargest &&
                  term.atoms.size() <= kMostAtoms;
         });
}

/// What each iteration adds to a carried counter.
std::optional<int64_t> incrementOf(scf::ForOp loop, BlockArgument counter) {
  auto sum =
      loop.getTiedLoopYieldedValue(counter)->get().getDefiningOp<AddIOp>();
  return sum && sum.getLhs() == counter ? constantOf(sum.getRhs())
                                        : std::nullopt;
}

unsigned widthOf(Value value) {
  return value.getType().isIndex() ? 64
                                   : value.getType().getIntOrFloatBitWidth();
}

APInt bitsOf(Value value, int64_t number) {
  return APInt(64, number).trunc(widthOf(value));
}

/// True is 1, and all wider integers have a sign.
int64_t numberOf(const APInt &bits) {
  return bits.getBitWidth() == 1 ? bits.getBoolValue() : bits.getSExtValue();
}

std::optional<APInt> apply(Operation *op, const APInt &a, const APInt &b) {
  using namespace llvm::APIntOps;
  if (isa<DivSIOp, DivUIOp, RemSIOp, RemUIOp, CeilDivSIOp>(op) &&
      !b.isStrictlyPositive())
    return std::nullopt;
  return llvm::TypeSwitch<Operation *, std::optional<APInt>>(op)
      .Case([&](AddIOp) { return a + b; })
      .Case([&](SubIOp) { return a - b; })
      .Case([&](MulIOp) { return a * b; })
      .Case([&](AndIOp) { return a & b; })
      .Case([&](OrIOp) { return a | b; })
      .Case([&](XOrIOp) { return a ^ b; })
      .Case([&](ShLIOp) { return a.shl(b); })
      .Case([&](ShRSIOp) { return a.ashr(b); })
      .Case([&](ShRUIOp) { return a.lshr(b); })
      .Case([&](MaxSIOp) { return smax(a, b); })
      .Case([&](MaxUIOp) { return umax(a, b); })
      .Case([&](MinSIOp) { return smin(a, b); })
      .Case([&](MinUIOp) { return umin(a, b); })
      .Case([&](DivSIOp) { return a.sdiv(b); })
      .Case([&](DivUIOp) { return a.udiv(b); })
      .Case([&](RemSIOp) { return a.srem(b); })
      .Case([&](RemUIOp) { return a.urem(b); })
      .Case(
          [&](CeilDivSIOp) { return RoundingSDiv(a, b, APInt::Rounding::UP); })
      .Case([&](CmpIOp compare) {
        return APInt(1, applyCmpPredicate(compare.getPredicate(), a, b));
      })
      .Default(std::nullopt);
}

std::optional<int64_t>
evaluate(Value value, function_ref<std::optional<int64_t>(Value)> known,
         int &opsLeft) {
  Operation *op = value.getDefiningOp();
  if (isa_and_nonnull<ConstantOp>(op)) {
    std::optional<int64_t> constant = constantOf(value);
    return constant && value.getType().isInteger(1) ? *constant & 1 : constant;
  }
  if (std::optional<int64_t> given = known(value))
    return given;
  if (!op || !isa_and_nonnull<ArithDialect>(op->getDialect()) || --opsLeft < 0)
    return std::nullopt;
  Value operand = op->getOperand(0);
  auto isExact = [](Value each) {
    return each.getType().isIntOrIndex() && widthOf(each) <= 64;
  };
  std::optional<int64_t> first = evaluate(operand, known, opsLeft);
  if (!first || !isExact(operand) || !isExact(value))
    return std::nullopt;
  APInt a = bitsOf(operand, *first);
  if (isa<IndexCastOp, ExtSIOp, TruncIOp>(op))
    return numberOf(a.sextOrTrunc(widthOf(value)));
  if (isa<IndexCastUIOp, ExtUIOp>(op))
    return numberOf(a.zextOrTrunc(widthOf(value)));
  if (isa<SelectOp>(op))
    return evaluate(op->getOperand(*first ? 1 : 2), known, opsLeft);
  if (op->getNumOperands() != 2)
    return std::nullopt;
  std::optional<int64_t> second = evaluate(op->getOperand(1), known, opsLeft);
  std::optional<APInt> result =
      second ? apply(op, a, bitsOf(operand, *second)) : std::nullopt;
  return result ? std::optional(numberOf(*result)) : std::nullopt;
}

} // namespace

Polynomial Indices::read(Value value, int64_t modulus, int depth) {
  if (auto found = forms.find({value, modulus}); found != forms.end())
    return found->second;
  std::optional<Polynomial> form =
      depth > 0 ? expand(value, modulus, depth - 1) : std::nullopt;
  return forms[{value, modulus}] =
             form && isSmall(*form) ? *form : Unknown{value};
}

std::optional<Polynomial> Indices::expand(Value value, int64_t modulus,
                                          int depth) {
  Operation *op = value.getDefiningOp();
  if (!op)
    return reading == ByIteration
               ? expandCounter(cast<BlockArgument>(value), modulus, depth)
               : std::nullopt;
  if (std::optional<int64_t> constant = constantOf(value))
    return *constant;
  if (!isWide(value.getType()))
    return std::nullopt;
  if (isa<IndexCastOp, ExtSIOp>(op))
    return read(op->getOperand(0), modulus, depth);
  if (!isa<AddIOp, SubIOp, MulIOp>(op))
    return reading == ByIteration ? expandNonlinear(op, modulus, depth)
                                  : std::nullopt;
  Polynomial a = read(op->getOperand(0), modulus, depth);
  Polynomial b = read(op->getOperand(1), modulus, depth);
  if (!isa<MulIOp>(op))
    return isa<AddIOp>(op) ? a + b : a - b;
  if (reading == ByIteration && !a.constant() && !b.constant())
    return std::nullopt;
  return a * b;
}

/// An induction variable, or a carried value that grows by a constant.
std::optional<Polynomial> Indices::expandCounter(BlockArgument counter,
                                                 int64_t modulus, int depth) {
  auto loop = dyn_cast<scf::ForOp>(counter.getOwner()->getParentOp());
  if (!loop)
    return std::nullopt;
  bool isIndex = counter == loop.getInductionVar();
  std::optional<int64_t> step =
      isIndex ? constantOf(loop.getStep()) : incrementOf(loop, counter);
  if (!step || (!isIndex && !isWide(counter.getType())))
    return std::nullopt;
  Value start =
      isIndex ? loop.getLowerBound() : loop.getTiedLoopInit(counter)->get();
  return read(start, modulus, depth) +
         Polynomial(Unknown::iterationsOf(loop)) * *step;
}

/// An op that is not linear in general, but may be for these operands.
std::optional<Polynomial> Indices::expandNonlinear(Operation *op,
                                                   int64_t modulus, int depth) {
  if (!isa<MaxSIOp, MinSIOp, DivSIOp, DivUIOp, RemSIOp, RemUIOp, AndIOp,
           XOrIOp>(op))
    return std::nullopt;
  Polynomial a = read(op->getOperand(0), 0, depth);
  Polynomial b = read(op->getOperand(1), 0, depth);
  if (isa<MaxSIOp, MinSIOp>(op)) {
    IndexRange above = range(a - b, depth);
    if (above.low < 0 && above.high > 0)
      return std::nullopt;
    return (above.low >= 0) == isa<MaxSIOp>(op) ? a : b;
  }
  int64_t constant = b.constant().value_or(0);
  if (constant <= 0)
    return std::nullopt;
  if (isa<DivSIOp, DivUIOp>(op)) {
    auto [quotient, rest] = a.dividedBy(b);
    if (rest.constant() && range(a, depth).low >= 0)
      return quotient;
    return std::nullopt;
  }
  if (modulus == 2 && isa<XOrIOp>(op))
    return read(op->getOperand(0), modulus, depth) + b;
  int64_t period = isa<RemSIOp, RemUIOp>(op)                      ? constant
                   : isa<AndIOp>(op) && llvm::isMask_64(constant) ? constant + 1
                                                                  : 0;
  // Without its sign, -1 is no longer next to 0, but for a power of two.
  if (isa<RemUIOp>(op) && !llvm::isPowerOf2_64(period) &&
      range(a, depth).low < 0)
    return std::nullopt;
  if (modulus && period && period % modulus == 0)
    return read(op->getOperand(0), modulus, depth);
  return std::nullopt;
}

IndexRange Indices::range(const Polynomial &form, int depth) {
  return form.range([&](Unknown unknown) -> IndexRange {
    std::pair<Value, unsigned> key(unknown.value, unknown.countsIterations);
    if (auto found = ranges.find(key); found != ranges.end())
      return found->second;
    if (depth <= 0)
      return {};
    return ranges[key] = unknown.countsIterations
                             ? rangeOfIterations(unknown.scope(), depth - 1)
                             : rangeOfValue(unknown.value, depth - 1);
  });
}

IndexRange Indices::rangeOfIterations(Operation *op, int depth) {
  auto loop = cast<scf::ForOp>(op);
  int64_t step = constantOf(loop.getStep()).value_or(0);
  Polynomial end = read(loop.getUpperBound(), 0, depth);
  IndexRange last =
      range(end - read(loop.getLowerBound(), 0, depth) - 1, depth);
  if (step <= 0 || !last.hasUpperBound())
    return {0};
  return {0, std::max<int64_t>(last.high, 0) / step};
}

IndexRange Indices::rangeOfValue(Value value, int depth) {
  if (std::optional<IndexRange> known = given ? given(value) : std::nullopt)
    return *known;
  if (scf::ForOp loop = loopCountedBy(value)) {
    IndexRange first = range(loop.getLowerBound(), depth);
    if (first.constant() && constantOf(loop.getStep()) > 0)
      return first +
             rangeOfIterations(loop, depth) * *constantOf(loop.getStep());
    IndexRange last = range(loop.getUpperBound(), depth) + IndexRange{-1, -1};
    return {first.low, std::max(first.low, last.high)};
  }
  Operation *op = value.getDefiningOp();
  if (!isa_and_nonnull<MaxSIOp, MinSIOp, DivSIOp, DivUIOp, RemSIOp, RemUIOp,
                       MulIOp, AndIOp>(op))
    return {};
  IndexRange a = range(op->getOperand(0), depth);
  IndexRange b = range(op->getOperand(1), depth);
  return llvm::TypeSwitch<Operation *, IndexRange>(op)
      .Case([&](MaxSIOp) { return a.max(b); })
      .Case([&](MinSIOp) { return a.min(b); })
      .Case([&](MulIOp) {
        return isWide(value.getType()) ? a * b : IndexRange();
      })
      .Case<DivSIOp, DivUIOp>([&](auto) { return a / b; })
      .Case([&](RemSIOp) { return a % b; })
      // Without its sign, a negative number is a large one.
      .Case([&](RemUIOp) { return (a.low < 0 ? IndexRange{0} : a) % b; })
      .Case([&](AndIOp) {
        return b.low < 0 ? IndexRange() : IndexRange{0, b.high};
      });
}

Growth Indices::growth(const Polynomial &earlier, const Polynomial &later,
                       Operation *loop) {
  if (!loop)
    return {later - earlier};
  // The loop's own counter was `now - iterations`, so it cancels against what
  // it is now. Whatever else the loop defines may have been anything.
  Growth result;
  std::optional<Unknown> counter;
  for (const Polynomial::Term &term : earlier.terms())
    for (Unknown unknown : term.atoms)
      if (!counter && loopCountedBy(unknown.value) == loop &&
          later.slope(unknown) != 0) {
        counter = unknown;
        result.perIteration = term.coefficient;
        result.orMore = !unknown.countsIterations;
      }
  result.rest = later - earlier.earlier([&](Unknown unknown) {
    return unknown != counter && loop->isAncestor(unknown.scope());
  });
  return result;
}

std::optional<int64_t>
evaluateIndex(Value value, function_ref<std::optional<int64_t>(Value)> known) {
  int opsLeft = 256;
  return evaluate(value, known, opsLeft);
}

} // namespace tilewright
