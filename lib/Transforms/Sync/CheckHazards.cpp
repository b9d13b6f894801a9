//===- CheckHazards.cpp - Reports faulty synchronisation ------------------===//

#include "../Structured.h"
#include "Programs.h"
#include "tilewright/Dialect/PTO/FlagOps.h"
#include "tilewright/Sync/StaticCheck.h"
#include "tilewright/Transforms/Passes.h"

namespace tilewright {
#define GEN_PASS_DEF_CHECKHAZARDS
#include "tilewright/Transforms/Passes.h.inc"

namespace {

using sync::Fault;

void describeRace(InFlightDiagnostic &diagnostic, const Fault &race) {
  const sync::Claim &earlier = *race.earlier, &later = *race.later;
  diagnostic << "'" << race.op->getName() << "' on "
             << stringifyEnum(later.item->first)
             << (later.writes ? " may write " : " may read ");
  if (later.space)
    diagnostic << "byte " << (earlier.bytes & later.bytes).hull().begin
               << " of " << StringRef(hw::spaceName(*later.space));
  else
    diagnostic << "global memory";
  diagnostic << " without waiting for an earlier "
             << (earlier.writes ? "write" : "read") << " on "
             << stringifyEnum(earlier.item->last);
  diagnostic.attachNote(race.other->getLoc())
      << "'" << race.other->getName()
      << (earlier.writes ? "' writes" : "' reads") << " it here";
}

void report(const Fault &fault) {
  InFlightDiagnostic error = emitError(fault.op->getLoc());
  std::string flag = "event " + std::to_string(fault.flag.id) + " from " +
                     stringifyEnum(fault.flag.from).str() + " to " +
                     stringifyEnum(fault.flag.to).str();
  switch (fault.kind) {
  case Fault::Race:
    error << "race: ";
    return describeRace(error, fault);
  case Fault::NeverSet:
    error << "deadlock: on some path, " << flag << " has not been set";
    break;
  case Fault::SetTwice:
    error << "flag set twice: on some path, " << flag
          << " has not been waited for";
    break;
  case Fault::LeftSet:
    error << "flag left set: on some path, nothing waits for " << flag;
    break;
  case Fault::Clash:
    error << "flag clash: '" << fault.op->getName() << "' uses " << flag
          << " itself, but it may be set";
    break;
  case Fault::Undecided:
    error << "cannot check from here on: "
          << (isa<pto::FlagOpInterface>(fault.op)
                  ? "the event does not follow from constants and loop counters"
                  : "there are too many paths")
          << "; pto-run --check-sync checks one run";
    break;
  }
  if (fault.other)
    error.attachNote(fault.other->getLoc()) << "set here";
}

struct CheckHazardsPass : impl::CheckHazardsBase<CheckHazardsPass> {
  void runOnOperation() override {
    if (failed(checkStructured(getOperation())))
      return signalPassFailure();
    markAllAnalysesPreserved();
    getOperation().walk([&](FunctionOpInterface function) {
      WalkResult unplanned = function.walk([](BufferOpInterface buffer) {
        return buffer.getAllocation().address
                   ? WalkResult::advance()
                   : buffer.emitOpError("has no address: run "
                                        "--pto-plan-memory before the check");
      });
      if (unplanned.wasInterrupted())
        return signalPassFailure();
      forEachProgram(function, [&](const sync::PipeProgram &program) {
        for (const Fault &fault : sync::findFaults(program)) {
          report(fault);
          signalPassFailure();
        }
      });
    });
  }
};

} // namespace

void guardReuse(FunctionOpInterface function) {
  auto isReuse = [](const sync::Claim &a, const sync::Claim &b) {
    return a.space && a.buffer != b.buffer;
  };
  forEachProgram(function, [&](const sync::PipeProgram &program) {
    auto addBarrier = [](Operation *before, pto::Pipe pipe) {
      OpBuilder builder(before);
      pto::BarrierOp::create(builder, before->getLoc(), pipe);
    };
    std::vector<Fault> faults = sync::findFaults(program, isReuse);
    if (llvm::any_of(faults, [](const Fault &fault) {
          return fault.kind == Fault::Undecided &&
                 !isa<pto::FlagOpInterface>(fault.op);
        })) {
      emitWarning(function.getLoc(),
                  "reused bytes could not be checked against this function's "
                  "flags, so every op has a barrier");
      for (const sync::Item &item : program.items())
        if (item.kind == sync::Item::Work)
          addBarrier(item.op, pto::Pipe::All);
      return;
    }
    for (const Fault &fault : faults) {
      if (fault.kind != Fault::Race)
        continue;
      addBarrier(fault.op, barrierFor(fault));
      InFlightDiagnostic warning = emitWarning(
          fault.op->getLoc(), "added a barrier, since the function's own flags "
                              "do not cover the reuse of these bytes: ");
      describeRace(warning, fault);
    }
  });
}

} // namespace tilewright
