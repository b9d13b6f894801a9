//===- InsertSync.cpp - Orders what a function leaves unordered -----------===//

#include "../Structured.h"
#include "Programs.h"
#include "Reports.h"
#include "Stretches.h"
#include "Writer.h"
#include "tilewright/Sync/OwnFlags.h"
#include "tilewright/Transforms/OverlapTest.h"
#include "tilewright/Transforms/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace tilewright {
#define GEN_PASS_DEF_INSERTSYNC
#include "tilewright/Transforms/Passes.h.inc"

namespace {

using namespace sync;

std::vector<Link> barrierBeforeEachOp(const PipeProgram &program) {
  std::vector<Link> links;
  for (const Item &item : program.items())
    if (item.kind == Item::Work && !followsBarrier(item))
      links.push_back({Link::Barrier,
                       item.first,
                       Pipe::All,
                       {},
                       {item.begin},
                       &item,
                       item.parent});
  return links;
}

void guardOverlap(FunctionOpInterface function, const OverlapRemedies &found) {
  if (found.remedies.empty())
    return;
  // A line that is written back undoes a transfer's write to any byte of it.
  bool byLines = llvm::any_of(found.remedies, [](const Remedy &remedy) {
    return remedy.writesBack || remedy.refreshes;
  });
  OverlapTest test(&function.front(), byLines ? kCacheLineBytes : 1);
  for (auto [first, second] : found.pairs)
    test.add(function.getArgument(first), function.getArgument(second));
  Value overlap = test.finish();
  for (const Remedy &remedy : found.remedies)
    writeRemedy(remedy, overlap);
}

LogicalResult synchronise(FunctionOpInterface function, const ByteSet &shared,
                          const Callers &callers,
                          const InsertSyncOptions &options) {
  OverlapRemedies ifOverlap;
  bool hasFault = false;
  SmallVector<Stretch, 1> stretches = cutIntoStretches(function);
  // No link outlasts its stretch, so each may have all the ids.
  std::optional<FlagSet> taken;
  if (stretches.size() > 1)
    taken = callers.takenIn(function);
  auto visit = [&](PipeProgram &program) {
    // A flag may have been set by another function, or outside this region.
    bool seesAllFlags = !callers.functions.contains(function) &&
                        program.root().region->getParentOp() == function &&
                        llvm::none_of(program.items(), [](const Item &item) {
                          return item.kind == Item::Opaque;
                        });
    if (std::optional<Fault> fault = creditOwnFlags(program);
        fault && seesAllFlags) {
      reportFault(*fault, /*isCertain=*/true);
      hasFault = true;
      return Visit::Next;
    }
    // Their fences order much, so the links are chosen with them in place.
    if (std::vector<Remedy> remedies = findCacheRemedies(program);
        !remedies.empty()) {
      for (const Remedy &remedy : remedies)
        writeRemedy(remedy);
      return Visit::Again;
    }
    std::vector<Link> links =
        options.barriersOnly
            ? barrierBeforeEachOp(program)
            : planSync(program, options.eventIds,
                       taken ? *taken : callers.takenIn(function))
                  .links;
    findOverlapRemedies(program, links, ifOverlap);
    writeLinks(program, links, /*withTail=*/!program.endsBefore());
    return Visit::Next;
  };
  forEachProgram(function, {.sharedParameters = shared, .mayOverlap = true},
                 visit, stretches);
  guardOverlap(function, ifOverlap);
  return failure(hasFault);
}

struct InsertSyncPass : impl::InsertSyncBase<InsertSyncPass> {
  using Base::Base;

  void runOnOperation() override {
    if (failed(checkStructured(getOperation())))
      return signalPassFailure();
    if (eventIds < 0) {
      emitError(UnknownLoc::get(&getContext()),
                "the number of event ids cannot be negative");
      return signalPassFailure();
    }
    SmallVector<CorePair, 1> pairs = findCorePairs(getOperation());
    if (failed(reportCoreRaces(pairs)))
      return signalPassFailure();
    Callers callers(getOperation());
    getOperation().walk<WalkOrder::PreOrder>([&](FunctionOpInterface function) {
      if ((function.isPublic() || usesPipes(function)) &&
          failed(synchronise(function, sharedParametersOf(function, pairs),
                             callers, {eventIds, barriersOnly})))
        signalPassFailure();
      return WalkResult::skip();
    });
  }
};

} // namespace

Callers::Callers(Operation *module) {
  module->walk([&](CallOpInterface call) {
    if (!usesPipes(call))
      return;
    for (Operation *function :
         {call->getParentOfType<FunctionOpInterface>().getOperation(),
          call.resolveCallable()})
      if (function && functions.insert(function).second)
        flags |= flagsIn(function);
  });
}

FlagSet Callers::takenIn(Operation *function) const {
  return flagsIn(function) | (functions.contains(function) ? flags : FlagSet());
}

void synchroniseAlone(FunctionOpInterface function, int eventIds) {
  // Only a function's own flags can be at fault.
  (void)synchronise(function, {}, {}, {eventIds, false});
}

void orderReuse(FunctionOpInterface function, const Callers &callers) {
  forEachProgram(function, {}, [&](PipeProgram &program) {
    creditOwnFlags(program);
    if (keepOnlyReuse(program))
      writeLinks(
          program,
          planSync(program, hw::kDefaultEventIds, callers.takenIn(function))
              .links,
          /*withTail=*/false);
    return Visit::Next;
  });
}

} // namespace tilewright
