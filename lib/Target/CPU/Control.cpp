//===- Control.cpp - Loops and branches -----------------------------------===//

#include "Builder.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace tilewright::cpu {
namespace {

using Operands = SmallVector<Operand>;

Operands operandsOf(Builder &builder, ValueRange values) {
  return llvm::to_vector(
      llvm::map_range(values, [&](Value value) { return builder[value]; }));
}

void bindAll(Builder &builder, ValueRange values, ArrayRef<Operand> operands) {
  for (auto [value, operand] : llvm::zip(values, operands))
    builder.bind(value, operand);
}

/// A whole copy of `value`, in a register that may be written again.
Operand copyOf(Builder &builder, Value value) {
  Operand from = builder[value];
  Operand to = builder.registers.create(from.kind, shapeOf(value), from);
  builder.assign(to, from);
  return to;
}

Operands copiesOf(Builder &builder, ValueRange values) {
  return llvm::to_vector(llvm::map_range(
      values, [&](Value value) { return copyOf(builder, value); }));
}

/// The steps of `body`, which end by assigning what it yields to `targets`.
/// They do so in parallel, so that values can be swapped.
FailureOr<Steps> translateRegion(Builder &builder, Block &body,
                                 ArrayRef<Operand> targets) {
  Registers &registers = builder.registers;
  // What was created before the region must be older than all that is in it.
  registers.use({});
  int64_t start = registers.now();
  return builder.collect([&] {
    if (failed(translateBody(builder, body)))
      return failure();
    Operands sources = operandsOf(builder, body.back().getOperands());
    registers.use(sources);
    SmallVector<std::pair<Operand, Operand>> moves;
    for (auto [to, from] : llvm::zip(targets, sources))
      if (to.id != from.id && !registers.computeIn(to, from, start))
        moves.emplace_back(to, from);
    for (Operand &from : llvm::make_second_range(moves))
      if (llvm::any_of(targets, [&](Operand to) { return to.id == from.id; })) {
        Operand saved = registers.create(from.kind, from.shape);
        builder.assign(saved, std::exchange(from, saved));
      }
    for (auto [to, from] : moves)
      builder.assign(to, from);
    registers.use(targets);
    return success();
  });
}

LogicalResult translate(Builder &builder, scf::ForOp loop) {
  Operand lower = builder.integers(loop.getLowerBound()),
          upper = builder.integers(loop.getUpperBound()),
          step = builder.integers(loop.getStep());
  Operand index =
      builder.registers.create(kindOf(loop.getInductionVar().getType()), {});
  Operands carried = copiesOf(builder, loop.getInitArgs());
  builder.bind(loop.getInductionVar(), index);
  bindAll(builder, loop.getRegionIterArgs(), carried);
  bindAll(builder, loop.getResults(), carried);

  int64_t start = builder.registers.now();
  FailureOr<Steps> body = translateRegion(builder, *loop.getBody(), carried);
  if (failed(body))
    return failure();
  builder.registers.repeatFrom(start);
  builder.emit({}, [=, body = std::move(*body)](Frame &frame) {
    int64_t by = frame.integer(step), end = frame.integer(upper);
    if (by <= 0)
      return frame.fail(loop, "has a step of " + Twine(by));
    for (__int128 next = frame.integer(lower); next < end; next += by) {
      frame.word(index.id) = static_cast<int64_t>(next);
      if (!frame.run(body))
        return false;
    }
    return true;
  });
  return success();
}

LogicalResult translate(Builder &builder, scf::WhileOp loop) {
  Operands carried = copiesOf(builder, loop.getInits());
  bindAll(builder, loop.getBeforeArguments(), carried);

  int64_t start = builder.registers.now();
  FailureOr<Steps> before = builder.collect(
      [&] { return translateBody(builder, *loop.getBeforeBody()); });
  if (failed(before))
    return failure();
  Operand condition = builder[loop.getConditionOp().getCondition()];
  Operands passed = operandsOf(builder, loop.getConditionOp().getArgs());
  bindAll(builder, loop.getAfterArguments(), passed);
  bindAll(builder, loop.getResults(), passed);
  FailureOr<Steps> after =
      translateRegion(builder, *loop.getAfterBody(), carried);
  if (failed(after))
    return failure();
  builder.registers.repeatFrom(start);
  builder.emit({}, [condition, before = std::move(*before),
                    after = std::move(*after)](Frame &frame) {
    while (frame.run(before)) {
      if (!frame.holds(condition))
        return true;
      if (!frame.run(after))
        break;
    }
    return false;
  });
  return success();
}

LogicalResult translate(Builder &builder, scf::IfOp branch) {
  Operand condition = builder[branch.getCondition()];
  Operands results;
  for (Value result : branch.getResults())
    results.push_back(
        builder.registers.create(kindOf(result.getType()), shapeOf(result)));
  bindAll(builder, branch.getResults(), results);

  std::array<Steps, 2> arms;
  for (auto [arm, region] : llvm::zip(arms, branch->getRegions())) {
    if (region.empty())
      continue;
    FailureOr<Steps> steps = translateRegion(builder, region.front(), results);
    if (failed(steps))
      return failure();
    arm = std::move(*steps);
  }
  builder.emit({}, [condition, arms = std::move(arms)](Frame &frame) {
    return frame.run(arms[!frame.holds(condition)]);
  });
  return success();
}

LogicalResult translate(Builder &builder, Operation *op) {
  if (auto loop = dyn_cast<scf::ForOp>(op); loop && !loop.getUnsignedCmp())
    return translate(builder, loop);
  if (auto loop = dyn_cast<scf::WhileOp>(op))
    return translate(builder, loop);
  if (auto branch = dyn_cast<scf::IfOp>(op))
    return translate(builder, branch);
  if (isa<tile::BlockIdOp>(op))
    builder.bind(op->getResult(0), builder.block());
  else if (isa<tile::NumBlocksOp>(op))
    builder.bind(op->getResult(0), builder.blocks());
  else if (!translateElementwise(builder, op) &&
           !translateTileOp(builder, op) && !translateGlobalOp(builder, op) &&
           !translateOrderingOp(builder, op))
    return op->emitOpError("cannot run on the CPU");
  return success();
}

} // namespace

LogicalResult translateBody(Builder &builder, Block &body) {
  return success(llvm::all_of(body.without_terminator(), [&](Operation &op) {
    return isPartOfReduction(&op) || succeeded(translate(builder, &op));
  }));
}

} // namespace tilewright::cpu
