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

/// Narrower integers do wrap in real programs.
bool isWide(Type type) {
  return type.isIndex() || type.isInteger(32) || type.isInteger(64);
}

/// What each iteration adds to a carried counter.
std::optional<int64_t> incrementOf(scf::ForOp loop, BlockArgument counter) {
  auto sum =
      loop.getTiedLoopYieldedValue(counter)->get().getDefiningOp<AddIOp>();
  return sum && sum.getLhs() == counter ? constantOf(sum.getRhs())
                                        : std::nullopt;
}

std::optional<int64_t> apply(Operation *op, int64_t a, int64_t b) {
  // Unsigned, so that it wraps.
  auto x = static_cast<uint64_t>(a), y = static_cast<uint64_t>(b);
  using Result = std::optional<int64_t>;
  auto dividing = [&](auto divide) { return b > 0 ? divide() : Result(); };
  return llvm::TypeSwitch<Operation *, Result>(op)
      .Case([&](AddIOp) { return x + y; })
      .Case([&](SubIOp) { return x - y; })
      .Case([&](MulIOp) { return x * y; })
      .Case([&](AndIOp) { return x & y; })
      .Case([&](OrIOp) { return x | y; })
      .Case([&](XOrIOp) { return x ^ y; })
      .Case([&](ShLIOp) { return x << (y & 63); })
      .Case<ShRSIOp, ShRUIOp>([&](auto) { return a >> (y & 63); })
      .Case<MaxSIOp, MaxUIOp>([&](auto) { return std::max(a, b); })
      .Case<MinSIOp, MinUIOp>([&](auto) { return std::min(a, b); })
      .Case<DivSIOp, DivUIOp>(
          [&](auto) { return dividing([&] { return a / b; }); })
      .Case<RemSIOp, RemUIOp>(
          [&](auto) { return dividing([&] { return a % b; }); })
      .Case([&](CeilDivSIOp) {
        return dividing([&] { return llvm::divideCeilSigned(a, b); });
      })
      .Case([&](CmpIOp compare) {
        return applyCmpPredicate(compare.getPredicate(), APInt(64, x),
                                 APInt(64, y));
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
  std::optional<int64_t> first = evaluate(op->getOperand(0), known, opsLeft);
  if (!first || isa<IndexCastOp, IndexCastUIOp, ExtSIOp, ExtUIOp, TruncIOp>(op))
    return first;
  if (isa<SelectOp>(op))
    return evaluate(op->getOperand(*first ? 1 : 2), known, opsLeft);
  if (op->getNumOperands() != 2)
    return std::nullopt;
  std::optional<int64_t> second = evaluate(op->getOperand(1), known, opsLeft);
  return second ? apply(op, *first, *second) : std::nullopt;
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
  if (!step)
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
