//===- PlanMemory.cpp - Gives every buffer an address ---------------------===//

#include "SpaceModel.h"
#include "tilewright/Analysis/PlanCheck.h"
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

/// Nothing can be placed safely beside a tile that could be anywhere.
LogicalResult checkAddressesAreKnown(const MemoryTrace &trace) {
  for (const TraceBuffer &buffer : trace.buffers())
    if (buffer.dynamic &&
        llvm::any_of(trace.buffers(), [&](const TraceBuffer &other) {
          return isAutomatic(other) &&
                 other.allocation.space == buffer.allocation.space;
        }))
      return buffer.op->emitOpError("needs a constant addr, since ")
             << StringRef(hw::spaceName(buffer.allocation.space))
             << " also holds automatic buffers";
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
    if (!buffer.isGiven())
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
    if (failed(checkAddressesAreKnown(trace)))
      return failure();
    DataFlow flow(trace);
    if (report)
      report->functions.push_back(
          {function.getName().str(), tickDuring(trace.steps().size()), {}});

    std::vector<int64_t> addresses(trace.buffers().size());
    bool fits = true;
    for (unsigned space = 0; space < hw::kNumSpaces; ++space)
      if (llvm::any_of(trace.buffers(), [&](const TraceBuffer &buffer) {
            return buffer.allocation.space == hw::Space(space) &&
                   !buffer.dynamic;
          }))
        fits &= planSpace({trace, flow, hw::Space(space), target}, target,
                          addresses);
    if (!fits || llvm::none_of(trace.buffers(), isAutomatic))
      return success(fits);
    if (failed(checkPlan(trace, addresses, target)))
      return failure();
    writeAddresses(function, trace, addresses);
    return success();
  }

  bool planSpace(const SpaceModel &model, const hw::Target &target,
                 std::vector<int64_t> &addresses) {
    // On a GPU, speed means occupancy.
    planning::SpacePlan plan = planning::planSpace(
        model.problem, target.isGPU() ? planning::Goal::Size : goal.getValue(),
        budget);
    if (report)
      report->functions.back().spaces.push_back(model.report(plan));
    if (plan.outcome != planning::Outcome::Placed) {
      explainFailure(model, plan, budget);
      return false;
    }
    warnAboutPlan(model, plan, target);
    for (auto [owner, offset] : llvm::zip(model.owners, plan.offsets))
      addresses[owner] = offset;
    return true;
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
