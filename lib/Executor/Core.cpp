//===- Core.cpp - One core, and its control flow --------------------------===//

#include "Core.h"
#include "tilewright/Dialect/PTO/BufferOps.h"
#include "tilewright/Dialect/PTO/SyncOps.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace tilewright::exec {

namespace {

/// The op that follows `op`. A section has no terminator to leave it by.
Operation *after(Operation *op) {
  while (!op->getNextNode() && op->getParentOp()->hasTrait<RunsRegionOnce>())
    op = op->getParentOp();
  return op->getNextNode();
}

} // namespace

Core::Core(const Crew::Member &member, BlockState &block)
    : id{block.index, member.kinds.back(), member.core.subBlock}, block(block),
      member(member), env(member.core, block.run.launch, block.index),
      next(&func::FuncOp(member.core.function).front().front()) {
  if (block.run.launch.checkSync)
    for (pto::KernelKind kind : member.kinds)
      pipes.emplace_back(block.run.history, CoreId{id.block, kind, id.subBlock},
                         block.run.checkedCores++);
}

Progress Core::fail(const Twine &message) const {
  emitError(current->getLoc())
      << "'" << current->getName() << "' op " << message << " (in block "
      << block.index << ")";
  return Progress::Failed;
}

bool Core::runs(pto::KernelKind kind, Operation *op) const {
  return !member.isMixed || (runnerOf(op).value_or(kind) == kind &&
                             llvm::all_of(callers, [&](Operation *call) {
                               return runnerOf(call).value_or(kind) == kind;
                             }));
}

bool Core::skipForeign(Operation *op) {
  if (member.kinds.size() > 1 || runs(id.kind, op) ||
      op->hasTrait<OpTrait::IsTerminator>() ||
      !llvm::all_of(op->getResultTypes(),
                    [](Type type) { return type.isIntOrIndexOrFloat(); }))
    return false;
  for (Value result : op->getResults())
    env[result] = Number();
  return true;
}

Progress Core::run() {
  RunState &state = block.run;
  while (next) {
    if (state.launch.isInterrupted && state.launch.isInterrupted())
      return Progress::Failed;
    if (skipForeign(next)) {
      next = after(next);
      continue;
    }
    if (Progress progress = waits.empty() ? Progress::Done : finishWaits(next);
        progress != Progress::Done)
      return progress;
    current = std::exchange(next, after(next));
    if (++state.opsRun == state.launch.maxOps)
      return fail("is past the limit of " + Twine(state.opsRun) + " ops");
    touched.clear();
    if (Progress progress = step(current); progress != Progress::Done) {
      --state.opsRun;
      next = current;
      return progress;
    }
    if (failed(issue(current)))
      return Progress::Failed;
    if (isa<scf::ConditionOp>(current))
      return Progress::Blocked;
  }
  return Progress::Done;
}

Progress Core::step(Operation *op) {
  if (op->getNumSuccessors() > 0)
    return branch(op);
  if (op->hasTrait<OpTrait::IsTerminator>())
    return leave(op);
  if (op->getNumRegions() > 0 || isa<func::CallOp>(op))
    return enter(op);
  if (isa_and_nonnull<pto::PTODialect>(op->getDialect()))
    if (StringRef limit = findLimit(op); !limit.empty())
      return fail(limit + " that the CPU executor lacks");
  switch (env.evaluate(op)) {
  case Environment::Status::Done:
    return Progress::Done;
  case Environment::Status::DividesByZero:
    return fail("divides by zero");
  case Environment::Status::NotPure:
    break;
  }
  if (auto fifo = dyn_cast<pto::FifoOpInterface>(op))
    return runFifo(fifo);
  if (auto init = dyn_cast<pto::FifoInitOpInterface>(op)) {
    fifos[init.getId()] = init;
    return Progress::Done;
  }
  if (isa<BufferOpInterface, WindowOpInterface, pto::ImportReservedBufferOp,
          pto::SetValidShapeOp, pto::DeclareTileOp>(op))
    return makeHandle(op);
  if (op->hasTrait<pto::OnlyOrders>())
    return Progress::Done;
  if (std::optional<Signal> signal = describeSignal(op))
    return runSignal(*signal);
  if (isa<pto::SyncAllOp>(op))
    return runSyncAll(op);
  // Each family passes on the ops that are not its own.
  Progress progress = runCompute(op);
  if (progress == Progress::Done)
    clobberScratch(op);
  return progress;
}

Progress Core::iterate(Operation *op, int64_t index, ValueRange carried) {
  auto loop = cast<scf::ForOp>(op);
  if (index >= env.integer(loop.getUpperBound())) {
    env.assign(loop.getResults(), carried);
    next = after(loop);
  } else {
    env.assign(loop.getRegionIterArgs(), carried);
    env[loop.getInductionVar()] = Number{index};
    next = &loop.getBody()->front();
  }
  return Progress::Done;
}

Progress Core::enter(Operation *op) {
  if (auto loop = dyn_cast<scf::ForOp>(op); loop && !loop.getUnsignedCmp()) {
    if (int64_t step = env.integer(loop.getStep()); step <= 0)
      return fail("has a step of " + Twine(step));
    return iterate(loop, env.integer(loop.getLowerBound()), loop.getInitArgs());
  }
  Region *region = nullptr;
  if (auto branch = dyn_cast<scf::IfOp>(op)) {
    region = &op->getRegion(env.integer(branch.getCondition()) ? 0 : 1);
  } else if (isa<scf::WhileOp>(op) || op->hasTrait<RunsRegionOnce>()) {
    region = &op->getRegion(0);
  } else if (auto call = dyn_cast<func::CallOp>(op)) {
    auto callee = cast<func::FuncOp>(call.resolveCallable());
    if (callee.isExternal())
      return fail("calls a function with no body");
    callers.push_back(op);
    if (llvm::any_of(callers,
                     [&](Operation *c) { return callee->isAncestor(c); }))
      return fail("is recursive");
    region = &callee.getBody();
  } else {
    return fail("cannot run on the CPU");
  }
  if (!region->empty() && !region->front().empty()) {
    env.assign(region->getArguments(), op->getOperands());
    next = &region->front().front();
  }
  return Progress::Done;
}

Progress Core::branch(Operation *terminator) {
  auto jump = cast<BranchOpInterface>(terminator);
  SmallVector<Attribute> operands(terminator->getNumOperands());
  if (terminator->getNumSuccessors() > 1) {
    Value flag = terminator->getOperand(0);
    operands[0] = IntegerAttr::get(flag.getType(), env.integer(flag));
  }
  Block *target = jump.getSuccessorForOperands(operands);
  // A block that is named twice may be given different values each time.
  if (llvm::count(terminator->getSuccessors(), target) != 1)
    return fail("cannot run on the CPU");
  auto index = llvm::find(terminator->getSuccessors(), target) -
               terminator->getSuccessors().begin();
  env.assign(target->getArguments(),
             jump.getSuccessorOperands(index).getForwardedOperands());
  next = &target->front();
  return Progress::Done;
}

Progress Core::leave(Operation *terminator) {
  Operation *parent = terminator->getParentOp();
  ValueRange values = terminator->getOperands();
  if (auto loop = dyn_cast<scf::ForOp>(parent)) {
    int64_t index = 0;
    if (llvm::AddOverflow(env.integer(loop.getInductionVar()),
                          env.integer(loop.getStep()), index))
      index = std::numeric_limits<int64_t>::max();
    return iterate(loop, index, values);
  }
  if (isa<scf::WhileOp>(parent)) {
    bool isTest = isa<scf::ConditionOp>(terminator);
    bool goesOn = !isTest || env.integer(values[0]);
    values = values.drop_front(isTest);
    if (goesOn) {
      Block &target = parent->getRegion(isTest).front();
      env.assign(target.getArguments(), values);
      next = &target.front();
      return Progress::Done;
    }
  }
  if (isa<func::FuncOp>(parent)) {
    if (callers.empty())
      return Progress::Done;
    parent = callers.pop_back_val();
  }
  env.assign(parent->getResults(), values);
  next = after(parent);
  return Progress::Done;
}

} // namespace tilewright::exec
