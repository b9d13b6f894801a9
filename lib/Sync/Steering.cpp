//===- Steering.cpp - The scalars that decide which flags are used --------===//

#include "Steering.h"
#include "tilewright/Support/Values.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

#include <numeric>

namespace tilewright::sync {
namespace {

constexpr int64_t kLongestPeriod = 48;

int64_t commonPeriod(int64_t a, int64_t b) {
  return std::lcm(a, b) <= kLongestPeriod ? std::lcm(a, b) : std::max(a, b);
}

/// After how many values of its first operand an op's result repeats, or 1.
int64_t periodOf(Operation *op) {
  if (isa<arith::XOrIOp>(op))
    return 2;
  if (!isa<arith::RemSIOp, arith::RemUIOp, arith::AndIOp>(op))
    return 1;
  int64_t period = constantOf(op->getOperand(1)).value_or(1);
  return period > 0 && period < kLongestPeriod ? period + isa<arith::AndIOp>(op)
                                               : 1;
}

/// Whether a condition is like `i % 2 == 0`.
bool alternates(Value value, int depth = 3) {
  Operation *op = value.getDefiningOp();
  return op && depth > 0 &&
         isa_and_nonnull<arith::ArithDialect>(op->getDialect()) &&
         (periodOf(op) > 1 ||
          llvm::any_of(op->getOperands(), [&](Value operand) {
            return alternates(operand, depth - 1);
          }));
}

} // namespace

Steering::Steering(const PipeProgram &program) {
  for (const Item &item : program.items())
    items[item.op] = &item;
  for (const Item &item : program.items()) {
    for (const Claim &claim : program.claimsOf(item))
      if (claim.turn && claim.turn->value)
        follow(claim.turn->value, item);
    if (item.kind == Item::Flag)
      if (auto event =
              dyn_cast<Value>(cast<pto::FlagOpInterface>(item.op).getEvent()))
        follow(event, item);
  }
  scan(program.root());
}

Steering::Balance Steering::scan(const Scope &scope) {
  Balance total = Balance::value_type();
  for (const Item *item : scope.items) {
    Balance own = Balance::value_type();
    if (auto flag = dyn_cast<pto::FlagOpInterface>(item->op))
      (*own)[{flag.getSrcPipe(), flag.getDstPipe(),
              static_cast<int>(constantOf(flag.getEvent()).value_or(-1))}] =
          flag.sets() ? 1 : -1;
    if (item->kind == Item::If) {
      Value condition = item->op->getOperand(0);
      own = scan(*item->scopes[0]);
      if (Balance other = scan(*item->scopes[1]); other != own)
        own.reset();
      if (!own || (alternates(condition) && hasFlags(item->op))) {
        steering.insert(item->op);
        follow(condition, *item);
      }
    } else {
      for (const Scope *inner : item->scopes)
        if (scan(*inner) != Balance::value_type())
          own.reset();
    }
    if (!own)
      total.reset();
    if (!total)
      continue;
    for (auto [flag, count] : *own)
      (*total)[flag] += count;
    std::erase_if(*total, [](auto entry) { return entry.second == 0; });
  }
  return total;
}

void Steering::follow(Value start, const Item &user) {
  // With each value go its user, and the period that the user sees it with.
  SmallVector<std::tuple<Value, const Item *, int64_t>> work = {
      {start, &user, 1}};
  DenseSet<std::pair<Value, int64_t>> seen;
  while (!work.empty()) {
    auto [value, until, period] = work.pop_back_val();
    Operation *owner = value.getDefiningOp();
    Operation *home = value.getParentBlock()->getParentOp();
    // What is the same in each iteration must be remembered for all of them.
    while (until->parent->loop && !until->parent->loop->op->isAncestor(home))
      until = until->parent->loop;
    if (!seen.insert({value, period}).second && matters(value, until->end))
      continue;
    lastUse[value] = std::max(lastUse[value], until->end);

    auto add = [&](ValueRange values, const Item *item) {
      for (Value next : values)
        work.emplace_back(next, item->end > until->end ? item : until, period);
    };
    const Item *item = items.lookup(owner ? owner : home);
    if (item && item->kind == Item::For) {
      auto loop = cast<scf::ForOp>(item->op);
      steering.insert(loop);
      lastUse[value] = std::max(lastUse[value], item->end);
      int carried = owner ? cast<OpResult>(value).getResultNumber()
                          : cast<BlockArgument>(value).getArgNumber() - 1;
      // A carried value may be flipped, as in `1 - x`.
      period = commonPeriod(period, carried >= 0 ? 2 : 1);
      periods[loop] = commonPeriod(periods.lookup_or(loop, 1), period);
      add(loop->getOperands().take_front(loop.getNumControlOperands()), item);
      if (carried >= 0)
        add({loop.getRegionIterArg(carried), loop.getInitArgs()[carried],
             loop.getYieldedValues()[carried]},
            item);

    } else if (item && owner && item->kind == Item::If) {
      steering.insert(owner);
      add(owner->getOperand(0), item);
      for (Region &arm : owner->getRegions())
        add(arm.front().back().getOperands(), item);
    } else if (owner &&
               isa_and_nonnull<arith::ArithDialect>(owner->getDialect())) {
      period = commonPeriod(period, periodOf(owner));
      add(owner->getOperands(), until);
    }
  }
}

} // namespace tilewright::sync
