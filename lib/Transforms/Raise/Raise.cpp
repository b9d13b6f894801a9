//===- Raise.cpp - Merges a kernel's cores into one function --------------===//
//
// The cores of a pair are raised in turn, each until it would wait for a FIFO,
// so that a pushed tile is simply the value that the pop gives. Loops and
// branches that hold FIFO ops are raised for all cores together, and so must
// have the same bounds or condition in each.
//
//===----------------------------------------------------------------------===//

#include "../Inliner.h"
#include "../RotateCarriedTiles.h"
#include "Fifos.h"
#include "tilewright/Support/Loops.h"
#include "tilewright/Support/Values.h"
#include "tilewright/Transforms/OverlapTest.h"
#include "tilewright/Transforms/Passes.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <deque>

namespace tilewright {
#define GEN_PASS_DEF_RAISE
#include "tilewright/Transforms/Passes.h.inc"

namespace raising {
namespace {

/// Where a core is in its function.
struct Cursor {
  CoreRaiser *core;
  Operation *op;
};
using Cursors = SmallVector<Cursor, 3>;

bool holdsFifoOp(Operation *op) {
  return op->walk([](pto::FifoOpInterface) { return WalkResult::interrupt(); })
      .wasInterrupted();
}

LogicalResult mismatch(ArrayRef<Cursor> cursors) {
  InFlightDiagnostic error =
      emitError(cursors[0].op->getLoc())
      << "cannot be compiled for the GPU: the cube and vector functions must "
         "push and pop in step, in loops and branches that match";
  for (const Cursor &other : cursors.drop_front())
    if (other.op != cursors[0].op)
      error.attachNote(other.op->getLoc()) << "another core is here";
  return error;
}

class KernelRaiser {
public:
  KernelRaiser(const pto::Kernel &kernel, func::FuncOp function,
               bool clipsLoads)
      : kernel(kernel),
        builder(OpBuilder::atBlockEnd(function.addEntryBlock())),
        variables(builder, function.getLoc()),
        fifos(kernel.cores.back().subBlocks, variables, builder) {
    for (auto [raised, original] :
         llvm::zip(function.getArguments(), kernel.parameters))
      raised.setLoc(original.getLoc());
    for (const pto::KernelCore &core : kernel.cores)
      cores.emplace_back(core, function.getArguments(), variables, builder,
                         clipsLoads);
  }

  LogicalResult run() {
    Cursors cursors;
    for (auto [raiser, core] : llvm::zip(cores, kernel.cores))
      cursors.push_back(
          {&raiser, &core.function->getRegion(0).front().front()});
    if (failed(raiseBlocks(cursors)))
      return failure();
    func::ReturnOp::create(builder, kernel.cores[0].function->getLoc());
    return success();
  }

private:
  LogicalResult raiseBlocks(Cursors cursors);
  FailureOr<bool> advance(Cursor &cursor);
  LogicalResult raiseTogether(ArrayRef<Cursor> cursors);
  LogicalResult raiseRegion(ArrayRef<Cursor> cursors, unsigned region,
                            function_ref<ValueRange(Operation *)> targets);
  LogicalResult raiseIf(ArrayRef<Cursor> cursors);
  LogicalResult raiseFor(ArrayRef<Cursor> cursors);
  LogicalResult raiseWhile(ArrayRef<Cursor> cursors);

  const pto::Kernel &kernel;
  OpBuilder builder;
  Variables variables;
  std::deque<CoreRaiser> cores;
  Fifos fifos;
};

/// Raises ops until the core must wait for the others. Returns whether it
/// moved.
FailureOr<bool> KernelRaiser::advance(Cursor &cursor) {
  Operation *start = cursor.op;
  for (; cursor.op && cursor.op->getNextNode();
       cursor.op = cursor.op->getNextNode()) {
    Operation *op = cursor.op;
    if (auto fifo = dyn_cast<pto::FifoOpInterface>(op)) {
      if (Value named = fifo.getSubBlock();
          named &&
          constantOf(cursor.core->scalar(named)) != cursor.core->subBlock())
        return unsupported(op, "it may name a sub-block other than its own");
      if (!fifos.transfer(*cursor.core, fifo))
        break;
    } else if (op->getNumRegions() == 0) {
      if (failed(cursor.core->raise(op)))
        return failure();
    } else if (holdsFifoOp(op)) {
      break;
    } else if (failed(raiseTogether(cursor))) {
      return failure();
    }
  }
  return cursor.op != start;
}

LogicalResult KernelRaiser::raiseBlocks(Cursors cursors) {
  // A branch whose condition is known for this core is followed at once.
  SmallVector<SmallVector<scf::IfOp>, 3> followed(cursors.size());
  while (true) {
    bool moved = false;
    for (auto [cursor, branches] : llvm::zip(cursors, followed)) {
      FailureOr<bool> advanced = advance(cursor);
      if (failed(advanced))
        return failure();
      moved |= *advanced;
      auto branch = dyn_cast_or_null<scf::IfOp>(cursor.op);
      std::optional<int64_t> known =
          branch ? constantOf(cursor.core->scalar(branch.getCondition()))
                 : std::nullopt;
      if (known) {
        Region &arm = branch->getRegion(*known == 0);
        if (!arm.empty())
          branches.push_back(branch);
        cursor.op = arm.empty() ? branch->getNextNode() : &arm.front().front();
        moved = true;
      } else if (!branches.empty() && !cursor.op->getNextNode()) {
        branch = branches.pop_back_val();
        if (failed(cursor.core->send(cursor.op, branch.getResults(),
                                     cursor.op->getOperands())))
          return failure();
        cursor.core->arrive(branch.getResults(), branch.getResults());
        cursor.op = branch->getNextNode();
        moved = true;
      }
    }
    if (moved)
      continue;
    Cursors waiting, together;
    for (const Cursor &cursor : cursors)
      if (cursor.op && cursor.op->getNextNode())
        (cursor.op->getNumRegions() ? together : waiting).push_back(cursor);
    if (together.empty())
      return waiting.empty() ? success() : mismatch(waiting);
    if (failed(raiseTogether(together)))
      return failure();
    for (Cursor &cursor : cursors)
      if (cursor.op && cursor.op->getNumRegions())
        cursor.op = cursor.op->getNextNode();
  }
}

LogicalResult KernelRaiser::raiseTogether(ArrayRef<Cursor> cursors) {
  Operation *op = cursors[0].op;
  auto loop = dyn_cast<scf::ForOp>(op);
  if (llvm::any_of(cursors,
                   [&](Cursor c) { return c.op->getName() != op->getName(); }))
    return mismatch(cursors);
  if (loop && !loop.getUnsignedCmp())
    return raiseFor(cursors);
  if (isa<scf::IfOp>(op))
    return raiseIf(cursors);
  if (isa<scf::WhileOp>(op))
    return raiseWhile(cursors);
  return cursors[0].core->raise(op);
}

/// Raises one region of each core's op, and sends what it yields to `targets`.
LogicalResult
KernelRaiser::raiseRegion(ArrayRef<Cursor> cursors, unsigned region,
                          function_ref<ValueRange(Operation *)> targets) {
  Cursors inner;
  for (auto [core, op] : cursors)
    if (!op->getRegion(region).empty())
      inner.push_back({core, &op->getRegion(region).front().front()});
  if (failed(raiseBlocks(inner)))
    return failure();
  for (auto [core, first] : inner) {
    Operation *terminator = first->getBlock()->getTerminator();
    ValueRange to = targets(first->getParentOp());
    if (failed(core->send(terminator, to,
                          terminator->getOperands().take_back(to.size()))))
      return failure();
  }
  return success();
}

LogicalResult KernelRaiser::raiseIf(ArrayRef<Cursor> cursors) {
  Value condition = cursors[0].core->scalar(cursors[0].op->getOperand(0));
  for (auto [core, op] : cursors)
    if (!areEquivalent(core->scalar(op->getOperand(0)), condition))
      return mismatch(cursors);
  auto results = [](Operation *op) -> ValueRange { return op->getResults(); };
  Fifos::Queues other = fifos.queues;
  if (failed(variables.buildIf(
          cursors[0].op->getLoc(), condition,
          [&] { return raiseRegion(cursors, 0, results); },
          [&] {
            std::swap(fifos.queues, other);
            return raiseRegion(cursors, 1, results);
          })))
    return failure();
  if (fifos.queues != other)
    return mismatch(cursors);
  for (auto [core, op] : cursors)
    core->arrive(op->getResults(), op->getResults());
  return success();
}

LogicalResult KernelRaiser::raiseFor(ArrayRef<Cursor> cursors) {
  auto boundsOf = [](Cursor cursor) {
    return llvm::map_to_vector<3>(
        cursor.op->getOperands().take_front(3),
        [&](Value v) { return cursor.core->scalar(v); });
  };
  auto carried = [](Operation *op) -> ValueRange {
    return cast<scf::ForOp>(op).getRegionIterArgs();
  };
  SmallVector<Value, 3> bounds = boundsOf(cursors[0]);
  std::optional<int64_t> trips =
      constantTripCount(cast<scf::ForOp>(cursors[0].op));
  for (Cursor cursor : cursors) {
    auto loop = cast<scf::ForOp>(cursor.op);
    if (boundsOf(cursor)[0].getType() != bounds[0].getType() ||
        (!llvm::equal(boundsOf(cursor), bounds, areEquivalent) &&
         (!trips || trips != constantTripCount(loop))))
      return mismatch(cursors);
    if (failed(cursor.core->send(loop, carried(loop), loop.getInitArgs())))
      return failure();
  }
  Fifos::Queues before = fifos.queues;
  tile::IndexBuilder index{builder, cursors[0].op->getLoc()};
  auto body = [&](Value first) {
    for (Cursor cursor : cursors) {
      SmallVector<Value, 3> own = boundsOf(cursor);
      Value value = first;
      if (!llvm::equal(own, bounds, areEquivalent))
        value = index.add(
            own[0],
            index.mul(own[2], index.fold<arith::DivSIOp>(
                                  index.sub(first, bounds[0]), bounds[2])));
      cursor.core->setScalar(cast<scf::ForOp>(cursor.op).getInductionVar(),
                             value);
      cursor.core->arrive(carried(cursor.op), carried(cursor.op));
    }
    return raiseRegion(cursors, 0, carried);
  };
  if (failed(
          variables.buildFor(index.loc, bounds[0], bounds[1], bounds[2], body)))
    return failure();
  if (fifos.queues != before)
    return mismatch(cursors);
  for (auto [core, op] : cursors)
    core->arrive(op->getResults(), carried(op));
  return success();
}

LogicalResult KernelRaiser::raiseWhile(ArrayRef<Cursor> cursors) {
  if (holdsFifoOp(cursors[0].op))
    return mismatch(cursors);
  CoreRaiser &core = *cursors[0].core;
  auto loop = cast<scf::WhileOp>(cursors[0].op);
  ValueRange before = loop.getBeforeArguments(),
             after = loop.getAfterArguments();
  auto test = [&] {
    core.arrive(before, before);
    return failed(raiseRegion(cursors, 0, [&](Operation *) { return after; }))
               ? Value()
               : core.scalar(loop.getConditionOp().getCondition());
  };
  auto body = [&] {
    core.arrive(after, after);
    return raiseRegion(cursors, 1, [&](Operation *) { return before; });
  };
  if (failed(core.send(loop, before, loop.getInits())) ||
      failed(variables.buildWhile(loop.getLoc(), test, body)))
    return failure();
  core.arrive(loop.getResults(), after);
  return success();
}

OwningOpRef<func::FuncOp> raiseKernel(const pto::Kernel &kernel,
                                      bool clipsLoads) {
  Operation *original = kernel.cores[0].function;
  SmallVector<Type> types;
  for (Value parameter : kernel.parameters) {
    auto pointer = dyn_cast<pto::PtrType>(parameter.getType());
    types.push_back(pointer ? tile::PtrType::get(original->getContext(),
                                                 pointer.getElementType())
                            : parameter.getType());
  }
  OwningOpRef<func::FuncOp> function = func::FuncOp::create(
      original->getLoc(), kernel.name,
      FunctionType::get(original->getContext(), types, {}));
  if (failed(KernelRaiser(kernel, *function, clipsLoads).run()))
    return nullptr;
  return function;
}

/// Replaces each call and each section with its body. One block of threads does
/// the work of every kind of core.
LogicalResult inlineBodies(ModuleOp module) {
  module.walk([](pto::SectionOpInterface section) {
    IRRewriter rewriter(section);
    rewriter.inlineBlockBefore(&section->getRegion(0).front(), section);
    rewriter.eraseOp(section);
  });
  auto always = [](func::CallOp, func::FuncOp) { return true; };
  if (failed(inlineCalls(module, always, unsupported)))
    return failure();
  WalkResult left = module.walk([](func::CallOp call) -> WalkResult {
    bool hasBody = !cast<func::FuncOp>(call.resolveCallable()).isExternal();
    return unsupported(call,
                       hasBody ? "it is recursive" : "its callee has no body");
  });
  return failure(left.wasInterrupted());
}

struct RaisePass : impl::RaiseBase<RaisePass> {
  using Base::Base;

  void runOnOperation() override {
    dropOverlapGuards(getOperation());
    if (failed(checkLimits(getOperation())))
      return signalPassFailure();
    FailureOr<SmallVector<pto::Kernel, 1>> kernels =
        pto::findKernels(getOperation());
    if (failed(kernels) || failed(inlineBodies(getOperation())) ||
        failed(checkRebinding(getOperation())))
      return signalPassFailure();
    rotateCarriedTiles(getOperation());
    SmallVector<OwningOpRef<func::FuncOp>> raised;
    for (const pto::Kernel &kernel : *kernels)
      if (!raised.emplace_back(raiseKernel(kernel, clips)))
        return signalPassFailure();
    getOperation().getBody()->clear();
    SymbolTable symbols(getOperation());
    for (OwningOpRef<func::FuncOp> &function : raised)
      symbols.insert(function.release());
  }
};

} // namespace
} // namespace raising
} // namespace tilewright
