//===- FunctionPlan.cpp - The plans of all of a function's spaces ---------===//

#include "FunctionPlan.h"
#include "tilewright/Analysis/PlanCheck.h"
#include "tilewright/Planning/Overlap.h"
#include "tilewright/Support/Names.h"

#include "mlir/IR/SymbolTable.h"

namespace tilewright {

static bool isPlaced(const planning::SpacePlan &plan) {
  return plan.outcome == planning::Outcome::Placed;
}

FunctionPlan::FunctionPlan(MemoryTrace traced, const hw::Target &target)
    : target(target), trace(std::move(traced)), flow(trace) {
  for (unsigned space = 0; space < hw::kNumSpaces; ++space)
    if (llvm::any_of(trace.buffers(), [&](const TraceBuffer &buffer) {
          return buffer.allocation.space == hw::Space(space) && !buffer.dynamic;
        }))
      models.emplace_back(trace, flow, hw::Space(space), target);
}

void FunctionPlan::place(planning::Goal goal, int64_t budget) {
  plans.clear();
  for (const SpaceModel &model : models)
    plans.push_back(planSpace(model.problem, goal, budget));
}

bool FunctionPlan::fits() const { return llvm::all_of(plans, isPlaced); }

bool FunctionPlan::hasAutomaticBuffers() const {
  return llvm::any_of(trace.buffers(), [](const TraceBuffer &buffer) {
    return !buffer.allocation.address;
  });
}

bool FunctionPlan::reusesBytes() const {
  return llvm::any_of(llvm::zip(models, plans), [](auto space) {
    return planning::reusesBytes(std::get<0>(space).problem,
                                 std::get<1>(space).offsets);
  });
}

void FunctionPlan::improveOverlap(const timeline::Schedule &schedule,
                                  int64_t budget) {
  auto problems = llvm::map_to_vector(
      models, [](const SpaceModel &model) { return &model.problem; });
  timeline::Placement better =
      planning::improveOverlap(problems, placement(), schedule, budget);
  for (auto [problem, plan, offsets] : llvm::zip(problems, plans, better)) {
    plan.offsets = offsets;
    plan.peak = peakOf(problem->exact, offsets);
  }
}

timeline::Placement FunctionPlan::placement() const {
  timeline::Placement placement;
  for (const planning::SpacePlan &plan : plans)
    placement.push_back(plan.offsets);
  return placement;
}

std::vector<int64_t> FunctionPlan::addresses() const {
  std::vector<int64_t> addresses(trace.buffers().size());
  for (auto [model, plan] : llvm::zip(models, plans))
    for (auto [owner, offset] : llvm::zip(model.owners, plan.offsets))
      addresses[owner] = offset;
  return addresses;
}

LogicalResult FunctionPlan::check(int64_t budget, AddNotes addNotes) const {
  bool isGood = fits();
  for (auto [model, plan] : llvm::zip(models, plans))
    if (isPlaced(plan))
      isGood &= succeeded(checkGivenReserves(model));
    else
      explainFailure(model, plan, budget, addNotes);
  return success(isGood && (!hasAutomaticBuffers() ||
                            succeeded(checkPlan(trace, addresses(), target))));
}

FunctionReport FunctionPlan::report(Operation *function) const {
  FunctionReport report;
  report.name = SymbolTable::getSymbolName(function).str();
  report.source = sourceFile(function).str();
  report.ticks = tickDuring(trace.steps().size());
  std::vector<std::optional<BufferId>> ids(trace.buffers().size());
  for (auto [space, model] : llvm::enumerate(models)) {
    report.spaces.push_back(model.report(plans[space]));
    for (auto [buffer, owner] : llvm::enumerate(model.owners))
      ids[owner] = {space, buffer};
  }
  for (const TraceBuffer &buffer : trace.buffers())
    if (isa<LocalMemoryType>(buffer.op->getResult(0).getType()))
      report.handles.push_back(ids[buffer.owner]);
  return report;
}

} // namespace tilewright
