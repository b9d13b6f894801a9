//===- Indices.cpp - Index arithmetic, as linear forms --------------------===//

#include "tilewright/Analysis/Indices.h"
#include "tilewright/Support/Values.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/TypeSwitch.h"

#include <numeric>

namespace tilewright {
namespace {

using namespace arith;
constexpr int64_t kUnbounded = IndexRange::kUnbounded;
/// Forms with larger numbers, or more terms, are not worth following.
constexpr int64_t kLargest = int64_t(1) << 40;
constexpr size_t kMaxTerms = 12;

bool isOpen(int64_t end) { return std::abs(end) >= kUnbounded; }

int64_t clampEnd(__int128 end) {
  return static_cast<int64_t>(
      std::clamp<__int128>(end, -kUnbounded, kUnbounded));
}

bool isSameUnknown(const Linear::Term &a, const Linear::Term &b) {
  return a.unknown == b.unknown ||
         (isa<Value>(a.unknown) && isa<Value>(b.unknown) &&
          areEquivalent(cast<Value>(a.unknown), cast<Value>(b.unknown)));
}

void addTerm(Linear &form, Linear::Term term) {
  auto *same = llvm::find_if(form.terms, [&](const Linear::Term &other) {
    return isSameUnknown(term, other);
  });
  if (same == form.terms.end())
    same = &form.terms.emplace_back(Linear::Term{term.unknown, 0});
  same->factor += term.factor;
  if (same->factor == 0)
    form.terms.erase(same);
}

/// `a + b * factor`, unless that grows too large.
std::optional<Linear> combine(Linear a, const Linear &b, int64_t factor) {
  auto fits = [&](int64_t number) {
    __int128 product = static_cast<__int128>(number) * factor;
    return -kLargest < product && product < kLargest;
  };
  if (!fits(b.constant) || std::abs(a.constant) > kLargest)
    return std::nullopt;
  a.constant += b.constant * factor;
  for (Linear::Term term : b.terms) {
    if (!fits(term.factor))
      return std::nullopt;
    addTerm(a, {term.unknown, term.factor * factor});
  }
  if (a.terms.size() > kMaxTerms)
    return std::nullopt;
  return a;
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

IndexRange IndexRange::operator+(IndexRange other) const {
  return {isOpen(low) || isOpen(other.low) ? -kUnbounded
                                           : clampEnd(low + other.low),
          isOpen(high) || isOpen(other.high) ? kUnbounded
                                             : clampEnd(high + other.high)};
}

IndexRange IndexRange::operator*(int64_t factor) const {
  int64_t a = clampEnd(static_cast<__int128>(low) * factor);
  int64_t b = clampEnd(static_cast<__int128>(high) * factor);
  return {std::min(a, b), std::max(a, b)};
}

IndexRange IndexRange::min(IndexRange other) const {
  return {std::min(low, other.low), std::min(high, other.high)};
}

IndexRange IndexRange::max(IndexRange other) const {
  return {std::max(low, other.low), std::max(high, other.high)};
}

int64_t Linear::slopeIn(Operation *loop) const {
  for (const Term &term : terms)
    if (dyn_cast<Operation *>(term.unknown) == loop)
      return term.factor;
  return 0;
}

Linear Indices::linear(Value value, int64_t modulus, int depth) {
  if (auto found = forms.find({value, modulus}); found != forms.end())
    return found->second;
  std::optional<Linear> form =
      depth > 0 ? expand(value, modulus, depth - 1) : std::nullopt;
  return forms[{value, modulus}] = form.value_or(Linear{0, {{value, 1}}});
}

std::optional<Linear> Indices::expand(Value value, int64_t modulus, int depth) {
  if (auto argument = dyn_cast<BlockArgument>(value)) {
    auto loop = dyn_cast<scf::ForOp>(argument.getOwner()->getParentOp());
    if (!loop)
      return std::nullopt;
    bool isIndex = argument == loop.getInductionVar();
    std::optional<int64_t> step =
        isIndex ? constantOf(loop.getStep()) : incrementOf(loop, argument);
    Value start =
        isIndex ? loop.getLowerBound() : loop.getTiedLoopInit(argument)->get();
    return step ? combine(linear(start, modulus, depth),
                          {0, {{loop.getOperation(), 1}}}, *step)
                : std::nullopt;
  }
  Operation *op = value.getDefiningOp();
  if (isa<ConstantOp>(op)) {
    std::optional<int64_t> constant = constantOf(value);
    return constant ? combine({}, {*constant}, 1) : std::nullopt;
  }
  if (isa<IndexCastOp, ExtSIOp>(op))
    return linear(op->getOperand(0), modulus, depth);
  if (op->getNumOperands() != 2 ||
      !isa_and_nonnull<ArithDialect>(op->getDialect()))
    return std::nullopt;

  bool keepsResidues = isa<AddIOp, SubIOp, MulIOp>(op);
  auto operand = [&](unsigned index, bool residue) {
    return linear(op->getOperand(index), residue ? modulus : 0, depth);
  };
  Linear a = operand(0, keepsResidues), b = operand(1, keepsResidues);
  if (isa<AddIOp, SubIOp>(op))
    return combine(a, b, isa<AddIOp>(op) ? 1 : -1);
  if (isa<MulIOp>(op) && (a.terms.empty() || b.terms.empty()))
    return a.terms.empty() ? combine({}, b, a.constant)
                           : combine({}, a, b.constant);
  if (isa<MaxSIOp, MinSIOp>(op)) {
    std::optional<Linear> gap = combine(a, b, -1);
    IndexRange above = gap ? range(*gap, depth) : IndexRange();
    if (above.low < 0 && above.high > 0)
      return std::nullopt;
    return (above.low >= 0) == isa<MaxSIOp>(op) ? a : b;
  }
  if (!b.terms.empty() || b.constant <= 0)
    return std::nullopt;
  if (isa<DivSIOp, DivUIOp>(op) && a.constant >= 0 &&
      range(a, depth).low >= 0 &&
      llvm::all_of(a.terms, [&](const Linear::Term &term) {
        return term.factor % b.constant == 0;
      })) {
    a.constant /= b.constant;
    for (Linear::Term &term : a.terms)
      term.factor /= b.constant;
    return a;
  }
  if (modulus == 2 && isa<XOrIOp>(op))
    return combine(operand(0, true), b, 1);
  int64_t period = isa<RemSIOp, RemUIOp>(op) ? b.constant
                   : isa<AndIOp>(op) && llvm::isMask_64(b.constant)
                       ? b.constant + 1
                       : 0;
  if (modulus && period && period % modulus == 0)
    return operand(0, true);
  return std::nullopt;
}

IndexRange Indices::range(const Linear &form, int depth) {
  IndexRange total = {form.constant, form.constant};
  for (const Linear::Term &term : form.terms) {
    IndexRange part;
    if (auto value = dyn_cast<Value>(term.unknown)) {
      if (auto found = ranges.find(value); found != ranges.end())
        part = found->second;
      else if (depth > 0)
        ranges[value] = part = rangeOfValue(value, depth - 1);
    } else {
      auto loop = cast<scf::ForOp>(cast<Operation *>(term.unknown));
      std::optional<int64_t> step = constantOf(loop.getStep());
      std::optional<Linear> length =
          depth > 0 ? combine(linear(loop.getUpperBound(), 0, depth - 1),
                              linear(loop.getLowerBound(), 0, depth - 1), -1)
                    : std::nullopt;
      part.low = 0;
      if (int64_t most = length ? range(*length, depth - 1).high : kUnbounded;
          step > 0 && !isOpen(most))
        part.high = std::max<int64_t>(most - 1, 0) / *step;
    }
    total = total + part * term.factor;
  }
  return total;
}

IndexRange Indices::rangeOfValue(Value value, int depth) {
  auto of = [&](Value other) { return range(linear(other, 0, depth), depth); };
  if (isCount(value))
    return {0};
  if (scf::ForOp loop = scf::getForInductionVarOwner(value))
    return {of(loop.getLowerBound()).low, of(loop.getUpperBound()).high};
  Operation *op = value.getDefiningOp();
  if (!isa_and_nonnull<MaxSIOp, MinSIOp, DivSIOp, DivUIOp, RemSIOp, RemUIOp,
                       MulIOp, AndIOp>(op))
    return {};
  IndexRange a = of(op->getOperand(0)), b = of(op->getOperand(1));
  if (isa<MaxSIOp>(op))
    return a.max(b);
  if (isa<MinSIOp>(op))
    return a.min(b);
  if (isa<AndIOp>(op))
    return b.low < 0 ? IndexRange() : IndexRange{0, b.high};
  if (a.low < 0 && b.low > 0 && !isOpen(b.high) && isa<RemSIOp, RemUIOp>(op))
    return {isa<RemUIOp>(op) ? 0 : 1 - b.high, b.high - 1};
  if (a.low < 0 || b.low < 0)
    return {};
  if (isa<RemSIOp, RemUIOp>(op))
    return {0, isOpen(b.high) ? a.high : b.high - 1};
  if (isa<MulIOp>(op) || isOpen(a.high))
    return {0};
  return {0, a.high / std::max<int64_t>(b.low, 1)};
}

Growth Indices::growth(const Linear &earlier, const Linear &later,
                       Operation *loop) {
  Growth result = {{later.constant - earlier.constant, later.terms}};
  SmallVector<Linear::Term, 2> unrelated;
  for (Linear::Term term : earlier.terms) {
    auto value = dyn_cast<Value>(term.unknown);
    Operation *home = value ? value.getParentBlock()->getParentOp()
                            : cast<Operation *>(term.unknown);
    bool counts =
        value ? scf::getForInductionVarOwner(value) == loop : home == loop;
    bool changes = loop && loop->isAncestor(home);
    if (changes && counts && !result.perIteration &&
        llvm::any_of(later.terms, [&](const Linear::Term &other) {
          return other.unknown == term.unknown;
        })) {
      result.perIteration = term.factor;
      result.orMore = value != nullptr;
      changes = false;
    }
    term.factor = -term.factor;
    if (changes)
      unrelated.push_back(term);
    else
      addTerm(result.rest, term);
  }
  result.rest.terms.append(unrelated);
  return result;
}

std::optional<int64_t>
evaluateIndex(Value value, function_ref<std::optional<int64_t>(Value)> known) {
  int opsLeft = 256;
  return evaluate(value, known, opsLeft);
}

} // namespace tilewright
