//===- Pipelining.cpp - Spends free memory on overlap ---------------------===//
//
// A loop is unrolled so that each copy of its body has tiles of its own. Which
// copies then get bytes of their own, and so which tiles have more slots, is
// the choice of reuse that the planner makes anyway. Addresses and event ids
// stay constants, so liveness and synchronisation lose no precision.
//
// The loops to unroll are those whose reuse stalls the critical path. Each
// candidate is a clone that is planned, synchronised and timed for real.
//
//===----------------------------------------------------------------------===//

#include "Pipelining.h"
#include "../DropIdleCopies.h"
#include "../Sync/Programs.h"
#include "Addresses.h"
#include "Hoisting.h"
#include "Scheduling.h"
#include "Unrolling.h"
#include "tilewright/Dialect/PTO/Terms.h"
#include "tilewright/Planning/Spans.h"
#include "tilewright/Support/Loops.h"
#include "tilewright/Support/Names.h"

#include "mlir/IR/Verifier.h"
#include "llvm/ADT/MapVector.h"

namespace tilewright {
namespace {

/// While candidates are compared, on each loop: its number as it was written.
constexpr StringLiteral kNumberAttrName = "pto.loop_number";
constexpr int kMaxFactor = 4;
/// An unrolled body has at most so many ops on the pipes, for the sake of the
/// instruction cache.
constexpr int64_t kMaxBodyOps = 256;
/// More code must save this share of the time.
constexpr double kLeastGain = 0.005;
/// The rounds that add copies, and the loops that are then tried without.
constexpr int kRounds = 5;
constexpr size_t kMaxPruned = 6;
/// What each op on the pipes of a candidate takes from the budget.
constexpr int64_t kStepsPerOp = 1000;

struct Recipe {
  /// By loop number.
  std::map<unsigned, int> factors;
  bool hoistsLoads = false;
};

struct Candidate {
  Recipe recipe;
  OwningOpRef<Operation *> clone = {};
  std::unique_ptr<FunctionPlan> plan = {};
  timeline::Schedule schedule = {};
  int64_t cycles = 0, withFlags = 0;
};

/// The clone lies in the module, whose target it needs.
OwningOpRef<Operation *> cloneBeside(Operation *function, IRMapping &mapping) {
  OpBuilder builder(function);
  builder.setInsertionPointAfter(function);
  return builder.clone(*function, mapping);
}

unsigned numberOf(Operation *loop) {
  return loop->getAttrOfType<IntegerAttr>(kNumberAttrName).getInt();
}

int64_t countPipeOps(Operation *root) {
  int64_t count = 0;
  root->walk([&](pto::PipeOpInterface) { ++count; });
  return count;
}

/// Whether each trip of the loop could have a new buffer in this one's place.
bool isPrivate(const FunctionPlan &plan, const SpaceModel &model, size_t index,
               scf::ForOp loop) {
  const TraceBuffer &buffer = model.source(index);
  if (buffer.isGiven() || model.isReserve(index))
    return false;
  if (loop->isAncestor(buffer.op))
    return true;
  Interval steps = plan.trace.stepsOf(loop);
  auto isLiveAt = [&](int64_t step) {
    return planning::sizeAt(model.problem.exact.buffers[index],
                            tickDuring(step)) > 0;
  };
  return !isLiveAt(steps.begin) && !isLiveAt(steps.end - 1) &&
         canSink(buffer.op, loop);
}

/// A counter that became a constant may break a rule that was left to a guard,
/// in code that never runs.
bool isValid(Operation *function) {
  ScopedDiagnosticHandler quiet(function->getContext(),
                                [](Diagnostic &) { return success(); });
  auto checkGuards = [](pto::TargetOpInterface op) {
    SmallVector<pto::Guard, 0> guards;
    op.getGuards(guards);
    return WalkResult(success(llvm::all_of(guards, [](const pto::Guard &guard) {
      return guard.holds.isPossible();
    })));
  };
  return succeeded(verify(function)) &&
         !function->walk(checkGuards).wasInterrupted();
}

/// The waits of the critical path that another arrangement might end.
struct Stalls {
  /// For each loop, the cycles that more copies of its body might save.
  llvm::MapVector<Operation *, double> loops;
  double total = 0, ofIssue = 0;

  Stalls(const FunctionPlan &plan, const timeline::Schedule &schedule) {
    auto opOf = [&](unsigned event) {
      return plan.trace.steps()[schedule.events()[event].source].op;
    };
    for (const timeline::Run &run : record(schedule, plan.placement())) {
      if (!run.isCritical)
        continue;
      for (const timeline::Wait &wait : run.waits) {
        Operation *op = opOf(run.event);
        double cycles = static_cast<double>(wait.cycles) *
                        schedule.events()[run.event].repeats;
        if (wait.cause == timeline::Cause::Reuse) {
          add(findLoop(plan, op, opOf(wait.blocker),
                       schedule.bytes()[wait.bytes]),
              cycles);
        } else if (wait.cause == timeline::Cause::Issue && isLoad(op)) {
          ofIssue += cycles;
          add(dyn_cast<scf::ForOp>(op->getParentOp()), cycles);
        }
      }
    }
  }

private:
  void add(scf::ForOp loop, double cycles) {
    if (!loop)
      return;
    loops[loop] += cycles;
    total += cycles;
  }

  /// The innermost loop in whose trips the op could write other bytes.
  static scf::ForOp findLoop(const FunctionPlan &plan, Operation *op,
                             Operation *blocker, const timeline::Bytes &bytes) {
    if (!bytes.buffer)
      return {};
    const SpaceModel &model = plan.models[bytes.space];
    if (2 * model.source(*bytes.buffer).allocation.size >
        model.problem.exact.capacity - model.reserved)
      return {};
    auto loop = op->getParentOfType<scf::ForOp>();
    while (loop &&
           !(loop->isAncestor(blocker) && constantTripCount(loop) != 1 &&
             isPrivate(plan, model, *bytes.buffer, loop)))
      loop = loop->getParentOfType<scf::ForOp>();
    return loop;
  }
};

class Pipeliner {
public:
  Pipeliner(FunctionOpInterface function, const FunctionPlan &written,
            PipelineLimits limits)
      : function(function), written(written), limits(limits) {
    function.walk([&](scf::ForOp loop) {
      loop->setDiscardableAttr(
          kNumberAttrName,
          Builder(loop).getI32IntegerAttr(static_cast<int>(loops.size())));
      loops.push_back(loop);
    });
  }

  /// Returns nothing if the function is best as it is.
  std::optional<Candidate> run(const timeline::Schedule &schedule,
                               const Stalls &stalls) {
    plainCycles = simulate(schedule, written.placement()).cycles;
    double least = kLeastGain * static_cast<double>(plainCycles);
    Recipe recipe;
    if (!extend(recipe, stalls, least))
      return std::nullopt;
    int64_t record = timeWithFlags(function, written);
    std::optional<Candidate> best;
    for (int round = 0, misses = 0; round < kRounds && misses < 2; ++round) {
      std::optional<Candidate> next = build(recipe);
      if (!next)
        break;
      bool goesOn = extend(recipe, Stalls(*next->plan, next->schedule),
                           kLeastGain * static_cast<double>(next->cycles));
      if (next->cycles <= plainCycles && gains(next->withFlags, record)) {
        record = next->withFlags;
        best = std::move(next);
      } else {
        ++misses;
      }
      if (!goesOn)
        break;
    }
    if (best)
      prune(*best);
    return best;
  }

  void describe(const Recipe &recipe, Rearrangement &done) const {
    done.hoistsLoads = recipe.hoistsLoads;
    for (auto [number, factor] : recipe.factors)
      done.unrolled.push_back(
          {describeLocation(loops[number]->getLoc()), factor});
  }

private:
  static bool gains(int64_t cycles, int64_t before) {
    return static_cast<double>(cycles) <
           (1 - kLeastGain) * static_cast<double>(before);
  }

  /// Adds a copy to the loops that stall most. Returns whether anything is new.
  bool extend(Recipe &recipe, const Stalls &stalls, double least) const {
    bool isNew =
        stalls.ofIssue > least && !std::exchange(recipe.hoistsLoads, true);
    // Copies of one loop count together.
    std::map<unsigned, double> byNumber;
    for (auto [loop, cycles] : stalls.loops)
      byNumber[numberOf(loop)] += cycles;
    for (auto [number, cycles] : byNumber) {
      auto loop = cast<scf::ForOp>(loops[number]);
      auto known = recipe.factors.find(number);
      int factor = known == recipe.factors.end() ? 2 : known->second + 1;
      if (stalls.total > least &&
          8 * cycles * static_cast<double>(byNumber.size()) > stalls.total &&
          factor <= kMaxFactor && canUnroll(loop) &&
          factor * countPipeOps(loop) <= kMaxBodyOps) {
        recipe.factors[number] = factor;
        isNew = true;
      }
    }
    return isNew;
  }

  /// Takes back what the others have made needless.
  void prune(Candidate &best) {
    int64_t record = best.withFlags;
    auto consider = [&](const Recipe &simpler) {
      std::optional<Candidate> next = build(simpler);
      if (next && next->cycles <= plainCycles &&
          !gains(record, next->withFlags))
        best = std::move(*next);
    };
    std::map<unsigned, int> factors = best.recipe.factors;
    if (factors.size() > kMaxPruned)
      return;
    for (auto [number, factor] : llvm::reverse(factors))
      if (best.recipe.factors.size() + best.recipe.hoistsLoads > 1) {
        Recipe simpler = best.recipe;
        simpler.factors.erase(number);
        consider(simpler);
      }
    if (best.recipe.hoistsLoads && !best.recipe.factors.empty())
      consider({best.recipe.factors, false});
  }

  std::optional<Candidate> build(const Recipe &recipe) {
    if (spent >= limits.budget)
      return std::nullopt;
    IRMapping mapping;
    Candidate candidate = {recipe, cloneBeside(function, mapping)};
    Operation *clone = candidate.clone.get();
    // With these addresses in every copy, it is sure to fit.
    for (auto [model, plan] : llvm::zip(written.models, written.plans))
      for (auto [index, offset] : llvm::enumerate(plan.offsets))
        if (!model.source(index).isGiven())
          mapping.lookup(model.source(index).op)
              ->setDiscardableAttr(kPreviousAddressAttrName,
                                   Builder(clone).getI64IntegerAttr(offset));
    // Inner loops have the lower numbers.
    for (auto [number, factor] : recipe.factors) {
      auto loop = cast<scf::ForOp>(mapping.lookup(loops[number]));
      if (factor * countPipeOps(loop) > kMaxBodyOps) {
        candidate.recipe.factors.erase(number);
        continue;
      }
      sinkBuffers(findSinkable(cast<scf::ForOp>(loops[number]), mapping), loop);
      unroll(loop, factor);
    }
    spent += kStepsPerOp * countPipeOps(clone);
    if (recipe.hoistsLoads)
      hoistLoads(clone);
    if (!isValid(clone))
      return std::nullopt;

    FunctionPlan &plan = *(candidate.plan = std::make_unique<FunctionPlan>(
                               MemoryTrace(clone), written.target));
    plan.place(planning::Goal::Speed, limits.budget / 32);
    if (!plan.fits())
      return std::nullopt;
    candidate.schedule =
        buildSchedule(clone->getRegion(0), plan.trace, plan.models);
    plan.improveOverlap(candidate.schedule, limits.budget);
    candidate.cycles = simulate(candidate.schedule, plan.placement()).cycles;
    candidate.withFlags = timeWithFlags(clone, plan);
    return candidate;
  }

  /// The clones of the private buffers that a loop takes from outside.
  DenseSet<Operation *> findSinkable(scf::ForOp loop,
                                     const IRMapping &mapping) const {
    DenseSet<Operation *> buffers;
    DenseSet<unsigned> seen;
    Interval steps = written.trace.stepsOf(loop);
    for (const Step &step :
         written.trace.steps().slice(steps.begin, steps.size()))
      for (const Touch &touch : step.touches) {
        unsigned owner = written.trace.bufferOf(touch).owner;
        Operation *op = written.trace.buffers()[owner].op;
        if (!seen.insert(owner).second || loop->isAncestor(op))
          continue;
        for (const SpaceModel &model : written.models)
          if (auto found = llvm::lower_bound(model.owners, owner);
              found != model.owners.end() && *found == owner &&
              isPrivate(written, model, found - model.owners.begin(), loop))
            buffers.insert(mapping.lookup(op));
      }
    return buffers;
  }

  int64_t timeWithFlags(Operation *planned, const FunctionPlan &plan) const {
    IRMapping mapping;
    OwningOpRef<Operation *> clone = cloneBeside(planned, mapping);
    auto finished = cast<FunctionOpInterface>(clone.get());
    writeAddresses(finished, plan, mapping);
    dropIdleCopies(finished);
    synchroniseAlone(finished, limits.eventIds);
    return simulate(buildSchedule(finished.getFunctionBody(),
                                  MemoryTrace(finished), {},
                                  /*withFlags=*/true),
                    {})
        .cycles;
  }

  FunctionOpInterface function;
  const FunctionPlan &written;
  PipelineLimits limits;
  /// By number.
  SmallVector<Operation *> loops;
  /// The time as written, without flags. No candidate may take longer.
  int64_t plainCycles = 0;
  int64_t spent = 0;
};

} // namespace

void pipeline(FunctionOpInterface function, std::unique_ptr<FunctionPlan> &plan,
              const timeline::Schedule &schedule, PipelineLimits limits,
              Rearrangement &done) {
  // The function itself is timed too, and a candidate has twice its ops.
  if (3 * kStepsPerOp * countPipeOps(function) > limits.budget)
    return;
  Stalls stalls(*plan, schedule);
  if (stalls.total + stalls.ofIssue == 0)
    return;
  Pipeliner pipeliner(function, *plan, limits);
  if (std::optional<Candidate> best = pipeliner.run(schedule, stalls)) {
    pipeliner.describe(best->recipe, done);
    plan = std::move(best->plan);
    function.getFunctionBody().takeBody(best->clone.get()->getRegion(0));
  }
  function.walk(
      [](scf::ForOp loop) { loop->removeDiscardableAttr(kNumberAttrName); });
}

} // namespace tilewright
