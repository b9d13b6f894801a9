//===- PlanMemory.cpp - Gives every buffer an address ---------------------===//

#include "../Structured.h"
#include "../Sync/Programs.h"
#include "Addresses.h"
#include "Calls.h"
#include "Pipelining.h"
#include "Reordering.h"
#include "Scheduling.h"
#include "tilewright/Transforms/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace tilewright {
#define GEN_PASS_DEF_PLANMEMORY
#include "tilewright/Transforms/Passes.h.inc"

namespace {

/// What planning a function needs to know of the others.
struct Neighbours {
  explicit Neighbours(ModuleOp module) : calls(module), callers(module) {
    for (const sync::CorePair &pair : sync::findCorePairs(module))
      for (FunctionOpInterface function : {pair.cube, pair.vector})
        sharing.insert(function);
  }

  CallCheck calls;
  Callers callers;
  /// Those that pass data to the other kind of core through global memory.
  DenseSet<Operation *> sharing;
};

class PlanMemoryPass : public impl::PlanMemoryBase<PlanMemoryPass> {
public:
  using Base::Base;
  PlanReport *report = nullptr;

  void runOnOperation() override {
    if (failed(checkStructured(getOperation())))
      return signalPassFailure();
    FailureOr<hw::Target> target =
        withCapacities(getTarget(getOperation()), capacities, &getContext());
    if (failed(target))
      return signalPassFailure();
    Neighbours neighbours(getOperation());
    for (auto function : getOperation().getOps<FunctionOpInterface>())
      if (!function.isExternal() &&
          failed(planFunction(function, *target, neighbours)))
        signalPassFailure();
  }

private:
  LogicalResult planFunction(FunctionOpInterface function,
                             const hw::Target &target,
                             const Neighbours &neighbours) {
    MemoryTrace trace(function);
    if (failed(checkAddresses(trace)))
      return failure();
    auto plan = std::make_unique<FunctionPlan>(std::move(trace), target);
    // On a GPU, speed means occupancy.
    planning::Goal aim =
        target.isGPU() ? planning::Goal::Size : goal.getValue();
    plan->place(aim, budget);

    bool isAutomatic = plan->hasAutomaticBuffers();
    bool mayMove = !asWritten && !target.isGPU() && isAutomatic;
    Rearrangement done;
    if (mayMove && !plan->fits())
      if (auto reordered = reorderToFit(function, *plan, aim, budget)) {
        plan = std::move(reordered);
        done.reordersToFit = true;
      }
    if (plan->fits() && isAutomatic && aim == planning::Goal::Speed) {
      timeline::Schedule schedule = scheduleOf(function, *plan);
      plan->improveOverlap(schedule, budget);
      // An author's flags, and the search for races between cores, are for the
      // loops as they were written.
      if (mayMove && !sync::hasFlags(function) &&
          !neighbours.sharing.contains(function))
        pipeline(function, plan, schedule, {budget, std::max<int>(eventIds, 0)},
                 done);
    }
    if (report)
      addReport(function, *plan, std::move(done));

    auto addNotes = [&](InFlightDiagnostic &error, const SpaceModel &model,
                        int64_t tick) {
      if (mayMove)
        noteOrders(error, *plan, model, tick);
    };
    if (failed(plan->check(budget, addNotes)))
      return failure();
    if (!isAutomatic)
      return success();
    if (failed(neighbours.calls.check(function, plan->trace)))
      return failure();
    writeAddresses(function, *plan);
    if (ordersReuse && sync::hasFlags(function) && plan->reusesBytes())
      orderReuse(function, neighbours.callers);
    return success();
  }

  static timeline::Schedule scheduleOf(FunctionOpInterface function,
                                       const FunctionPlan &plan) {
    return buildSchedule(function.getFunctionBody(), plan.trace, plan.models);
  }

  void addReport(FunctionOpInterface function, const FunctionPlan &plan,
                 Rearrangement done) {
    FunctionReport &entry =
        report->functions.emplace_back(plan.report(function));
    entry.rearrangement = std::move(done);
    if (!plan.fits() || plan.target.isGPU())
      return;
    timeline::Schedule schedule = scheduleOf(function, plan);
    entry.modelledCycles = simulate(schedule, plan.placement()).cycles;
    entry.busiestPipeCycles = std::ranges::max(schedule.busyCycles());
  }
};

} // namespace

std::unique_ptr<Pass> createPlanMemory(PlanMemoryOptions options,
                                       PlanReport *report) {
  auto pass = std::make_unique<PlanMemoryPass>(std::move(options));
  pass->report = report;
  return pass;
}

FailureOr<hw::Target> withCapacities(hw::Target target,
                                     ArrayRef<std::string> capacities,
                                     MLIRContext *context) {
  for (StringRef entry : capacities) {
    auto [name, number] = entry.split('=');
    std::optional<hw::Space> space = hw::parseSpace(name);
    int32_t bytes = 0;
    auto error = [&] {
      return emitError(UnknownLoc::get(context), "bad capacity '")
             << entry << "': ";
    };
    if (!space || !target.memory(*space).capacity)
      return error() << StringRef(target.name) << " has no space named '"
                     << name << "'";
    if (number.getAsInteger(10, bytes) || bytes < 0)
      return error() << "expected SPACE=BYTES, with BYTES from 0 to "
                     << std::numeric_limits<int32_t>::max();
    target.memories[static_cast<unsigned>(*space)].capacity = bytes;
  }
  return target;
}

} // namespace tilewright
