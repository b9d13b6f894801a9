//===- PlanMemory.cpp - Gives every buffer an address ---------------------===//

#include "../Structured.h"
#include "../Sync/Programs.h"
#include "Scheduling.h"
#include "tilewright/Analysis/PlanCheck.h"
#include "tilewright/Planning/Overlap.h"
#include "tilewright/Support/Names.h"
#include "tilewright/Transforms/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

namespace tilewright {
#define GEN_PASS_DEF_PLANMEMORY
#include "tilewright/Transforms/Passes.h.inc"

namespace {

bool isAutomatic(const TraceBuffer &buffer) {
  return !buffer.allocation.address;
}

bool isPlaced(const planning::SpacePlan &plan) {
  return plan.outcome == planning::Outcome::Placed;
}

/// The rules for an address that is not a constant, and so has not been checked
/// by its op's verifier.
LogicalResult checkAddress(const MemoryTrace &trace,
                           const TraceBuffer &buffer) {
  hw::Space space = buffer.allocation.space;
  auto isPlanned = [&] {
    return llvm::any_of(trace.buffers(), [&](const TraceBuffer &other) {
      return isAutomatic(other) && other.allocation.space == space;
    });
  };
  // Nothing can be placed safely beside a tile that could be anywhere.
  if (buffer.dynamic && isPlanned())
    return buffer.op->emitOpError("needs a constant addr, since ")
           << StringRef(hw::spaceName(space))
           << " also holds automatic buffers";

  const TraceBuffer &owner = trace.buffers()[buffer.owner];
  int64_t offset = buffer.base - owner.base;
  if (offset % buffer.allocation.alignment)
    return buffer.op->emitOpError("addr must be aligned to ")
           << buffer.allocation.alignment << " bytes, but is " << offset
           << " bytes into another buffer";
  // The planner keeps only a reserve's own bytes free.
  if (owner.allocation.kind == Allocation::Reserve &&
      buffer.extent().end > owner.extent().end && isPlanned())
    return buffer.op->emitOpError("ends ")
           << offset + buffer.allocation.size << " bytes into a reserve of "
           << owner.allocation.size << " bytes";
  return success();
}

void writeAddresses(FunctionOpInterface function, const MemoryTrace &trace,
                    ArrayRef<int64_t> addresses) {
  auto builder = OpBuilder::atBlockBegin(&function.front());
  DenseMap<int64_t, Value> constants;
  auto constant = [&](int64_t value) {
    Value &known = constants[value];
    if (!known)
      known =
          arith::ConstantIntOp::create(builder, function.getLoc(), value, 64);
    return known;
  };
  SmallVector<std::pair<BufferOpInterface, int64_t>> places;
  for (const TraceBuffer &buffer : trace.buffers())
    // A tile that is meant to lie in a reserve keeps the address that says so.
    if (!buffer.isGiven() &&
        (isAutomatic(buffer) ||
         trace.buffers()[buffer.owner].allocation.kind != Allocation::Reserve))
      places.emplace_back(buffer.op, addresses[buffer.owner] + buffer.base);
  for (const Step &step : trace.steps())
    if (step.op)
      step.op->removeDiscardableAttr(kInPlaceAttrName);

  // An op that is about to go must not be the insertion point.
  Operation *anchor = constant(-1).getDefiningOp();
  builder.setInsertionPoint(anchor);
  SmallVector<Operation *> oldAddresses;
  for (auto [op, address] : places) {
    if (auto old = dyn_cast_if_present<Value>(op.getAllocation().address))
      if (auto sum = old.getDefiningOp<arith::AddIOp>())
        oldAddresses.push_back(sum);
    op->removeDiscardableAttr(kPreviousAddressAttrName);
    op.setPlace(address, constant);
  }
  anchor->erase();
  for (Operation *sum :
       llvm::SetVector<Operation *>(llvm::from_range, oldAddresses)) {
    if (!sum->use_empty())
      continue;
    Operation *offset = sum->getOperand(1).getDefiningOp();
    sum->erase();
    if (offset && offset->use_empty())
      offset->erase();
  }
}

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
    for (auto function : getOperation().getOps<FunctionOpInterface>())
      if (!function.isExternal() && failed(plan(function, *target)))
        signalPassFailure();
  }

private:
  LogicalResult plan(FunctionOpInterface function, const hw::Target &target) {
    MemoryTrace trace(function);
    for (const TraceBuffer &buffer : trace.buffers())
      if (failed(checkAddress(trace, buffer)))
        return failure();
    DataFlow flow(trace);
    if (report)
      report->functions.push_back({function.getName().str(),
                                   sourceFile(function).str(),
                                   tickDuring(trace.steps().size()),
                                   {}});

    // On a GPU, speed means occupancy.
    planning::Goal aim =
        target.isGPU() ? planning::Goal::Size : goal.getValue();
    std::vector<SpaceModel> models;
    std::vector<planning::SpacePlan> plans;
    for (unsigned space = 0; space < hw::kNumSpaces; ++space)
      if (llvm::any_of(trace.buffers(), [&](const TraceBuffer &buffer) {
            return buffer.allocation.space == hw::Space(space) &&
                   !buffer.dynamic;
          })) {
        models.emplace_back(trace, flow, hw::Space(space), target);
        plans.push_back(planSpace(models.back().problem, aim, budget));
      }
    bool fits = llvm::all_of(plans, isPlaced);
    std::optional<int64_t> cycles;
    if (fits && !target.isGPU())
      cycles = useTimeline(function, trace, models, plans);

    std::vector<int64_t> addresses(trace.buffers().size());
    for (auto [model, plan] : llvm::zip(models, plans)) {
      if (report)
        report->functions.back().spaces.push_back(model.report(plan));
      if (isPlaced(plan))
        fits &= succeeded(checkGivenReserves(model));
      else
        explainFailure(model, plan, budget);
      for (auto [owner, offset] : llvm::zip(model.owners, plan.offsets))
        addresses[owner] = offset;
    }
    if (!fits)
      return failure();
    if (llvm::any_of(trace.buffers(), isAutomatic)) {
      if (failed(checkPlan(trace, addresses, target)))
        return failure();
      writeAddresses(function, trace, addresses);
      if (ordersReuse && sync::hasFlags(function) &&
          llvm::any_of(llvm::zip(models, plans), [](auto space) {
            return reusesBytes(std::get<0>(space).problem,
                               std::get<1>(space).offsets);
          }))
        orderReuse(function);
    }
    if (report)
      report->functions.back().modelledCycles = cycles;
    return success();
  }

  /// Speeds up the plans, if that is the goal and there is any reuse to choose.
  /// Returns their modelled time, if the report needs it.
  std::optional<int64_t>
  useTimeline(FunctionOpInterface function, const MemoryTrace &trace,
              ArrayRef<SpaceModel> models,
              MutableArrayRef<planning::SpacePlan> plans) {
    std::vector<const planning::SpaceProblem *> problems;
    timeline::Placement placement;
    bool improve = false;
    for (auto [model, plan] : llvm::zip(models, plans)) {
      problems.push_back(&model.problem);
      placement.push_back(plan.offsets);
      improve |= goal == planning::Goal::Speed &&
                 reusesBytes(model.problem, plan.offsets);
    }
    if (!improve && !report)
      return std::nullopt;

    timeline::Schedule schedule =
        buildSchedule(function.getFunctionBody(), trace, models);
    if (improve)
      placement = improveOverlap(problems, placement, schedule, budget);
    for (auto [problem, plan, offsets] :
         llvm::zip(problems, plans, placement)) {
      plan.offsets = offsets;
      plan.peak = peakOf(problem->exact, offsets);
    }
    if (!report)
      return std::nullopt;
    return simulate(schedule, placement).cycles;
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
