//===- Reordering.cpp - Moves ops so that a function fits -----------------===//

#include "Reordering.h"
#include "Dependences.h"
#include "tilewright/Planning/Ordering.h"
#include "tilewright/Planning/Spans.h"

#include "mlir/Interfaces/FunctionInterfaces.h"
#include "llvm/ADT/MapVector.h"

namespace tilewright {
namespace {

using planning::Loads;

/// A block's ops and buffers, as a problem of order.
struct BlockProblem {
  std::vector<OrderNode> nodes;
  planning::OrderProblem problem;
  /// For each lifetime, its buffer in the model of its space.
  std::vector<size_t> buffers;
};

class Poser {
public:
  explicit Poser(const FunctionPlan &plan)
      : plan(plan), ids(plan.trace.buffers().size()) {
    for (auto [space, model] : llvm::enumerate(plan.models)) {
      pressures.push_back(model.pressures());
      for (auto [buffer, owner] : llvm::enumerate(model.owners))
        if (!model.isReserve(buffer))
          ids[owner] = {space, buffer};
    }
  }

  /// The blocks around each op at which a limit is passed, by their depth.
  std::vector<llvm::SetVector<Block *>> findCrowded(const Loads &limits) const {
    std::vector<llvm::SetVector<Block *>> levels;
    for (auto [index, step] : llvm::enumerate(plan.trace.steps())) {
      auto at = static_cast<int64_t>(index);
      if (!step.op ||
          llvm::all_of_zip(pressureIn({at, at + 1}), limits, std::less_equal()))
        continue;
      SmallVector<Block *> blocks;
      for (Operation *op = step.op; !isa<FunctionOpInterface>(op);
           op = op->getParentOp())
        blocks.push_back(op->getBlock());
      levels.resize(std::max(levels.size(), blocks.size()));
      for (auto [level, block] : llvm::zip(levels, llvm::reverse(blocks)))
        level.insert(block);
    }
    return levels;
  }

  BlockProblem pose(Block &block) const {
    BlockProblem posed = {findDependences(plan.trace, block), {}, {}};
    llvm::MapVector<unsigned, std::vector<unsigned>> users;
    for (auto [number, node] : llvm::enumerate(posed.nodes)) {
      posed.problem.tasks.push_back(
          {{node.after.begin(), node.after.end()},
           node.owners.empty() ? Loads() : pressureIn(node.steps)});
      for (unsigned owner : node.owners)
        users[owner].push_back(number);
    }
    for (const auto &[owner, tasks] : users)
      if (const std::optional<BufferId> &id = ids[owner])
        addLifetimes(*id, tasks, posed);
    return posed;
  }

private:
  Loads pressureIn(Interval steps) const {
    Loads most;
    for (const std::vector<int64_t> &bytes : pressures)
      most.push_back(*std::max_element(bytes.begin() + tickDuring(steps.begin),
                                       bytes.begin() + tickDuring(steps.end)));
    return most;
  }

  /// A buffer has a new lifetime after each gap in which it is dead.
  void addLifetimes(BufferId id, ArrayRef<unsigned> tasks,
                    BlockProblem &posed) const {
    const packing::Buffer &buffer =
        plan.models[id.space].problem.exact.buffers[id.buffer];
    auto isLiveBefore = [&](int64_t step) {
      return planning::sizeAt(buffer, tickDuring(step) - 1) > 0;
    };
    std::vector<planning::Lifetime> &lifetimes = posed.problem.lifetimes;
    for (unsigned task : tasks) {
      bool isLive = isLiveBefore(posed.nodes[task].steps.begin);
      if (task == tasks.front() || !isLive) {
        lifetimes.push_back(
            {static_cast<unsigned>(id.space), buffer.size(), {}, isLive});
        posed.buffers.push_back(id.buffer);
      }
      lifetimes.back().tasks.push_back(task);
    }
    // A write that nothing reads is live for a tick after its op.
    int64_t end = posed.nodes[tasks.back()].steps.end;
    lifetimes.back().toEnd =
        isLiveBefore(end) && (planning::sizeAt(buffer, tickDuring(end)) > 0 ||
                              isLast(posed.nodes, tasks.back()));
  }

  static bool isLast(ArrayRef<OrderNode> nodes, unsigned task) {
    return llvm::all_of(nodes.drop_front(task + 1), [](const OrderNode &node) {
      return node.steps.size() == 0;
    });
  }

  const FunctionPlan &plan;
  /// By owner.
  std::vector<std::optional<BufferId>> ids;
  /// By space and tick.
  std::vector<std::vector<int64_t>> pressures;
};

/// Orders the crowded blocks, a level at a time from the inside. An outer level
/// may make room for an inner one, so this goes round twice.
bool lowerPressure(Operation *function, const hw::Target &target,
                   const Loads &limits) {
  bool hasMoved = false;
  for (int round = 0; round < 2; ++round)
    for (size_t depth = SIZE_MAX; depth > 0;) {
      FunctionPlan plan(MemoryTrace(function), target);
      Poser poser(plan);
      std::vector<llvm::SetVector<Block *>> levels = poser.findCrowded(limits);
      if (levels.empty())
        return hasMoved;
      depth = std::min(depth, levels.size());
      // The trace serves until something moves.
      for (bool isStale = false; depth > 0 && !isStale;) {
        for (Block *block : levels[--depth]) {
          BlockProblem posed = poser.pose(*block);
          if (auto order = planning::lowerPressure(posed.problem, limits))
            isStale |= applyOrder(posed.nodes, *order);
        }
        hasMoved |= isStale;
      }
      if (!hasMoved)
        return false;
    }
  return hasMoved;
}

/// What each space's pressure must come down to, or nothing if order is not
/// what a failure comes from.
std::optional<Loads> limitsFor(const FunctionPlan &plan, int64_t budget) {
  Loads limits;
  for (auto [model, space] : llvm::zip(plan.models, plan.plans)) {
    int64_t &limit = limits.emplace_back(model.problem.exact.capacity);
    int64_t pressure = planning::leastPressure(model.problem).bytes;
    if (space.outcome == planning::Outcome::Placed || pressure > limit)
      continue;
    if (model.lacksRoomForScratch(budget))
      return std::nullopt;
    // The tiles fit by their sizes, so they need room for gaps.
    limit = pressure - pressure / 8 - 1;
  }
  return limits;
}

/// The bytes that are live at the op of `tick` in every order of the blocks
/// around it. Given tiles, which may overlap, are left out.
int64_t unavoidableAt(const Poser &poser, const FunctionPlan &plan,
                      const SpaceModel &model, int64_t tick) {
  packing::Problem relaxed = planning::relax(model.problem);
  std::vector<int64_t> sizes;
  for (auto [index, buffer] : llvm::enumerate(relaxed.buffers))
    sizes.push_back(model.source(index).isGiven() && !model.isReserve(index)
                        ? 0
                        : planning::sizeAt(buffer, tick));
  for (Operation *op = model.opAt(tick); !isa<FunctionOpInterface>(op);
       op = op->getParentOp()) {
    BlockProblem posed = poser.pose(*op->getBlock());
    auto node = llvm::find_if(
        posed.nodes, [&](const OrderNode &each) { return each.op == op; });
    if (node == posed.nodes.end())
      continue;
    std::vector<bool> unavoidable =
        findUnavoidable(posed.problem, node - posed.nodes.begin());
    DenseMap<size_t, bool> isHeld;
    for (auto [index, life] : llvm::enumerate(posed.problem.lifetimes))
      if (&plan.models[life.space] == &model)
        isHeld[posed.buffers[index]] |= unavoidable[index];
    for (auto [buffer, held] : isHeld)
      sizes[buffer] *= held;
  }
  return llvm::sum_of(sizes);
}

} // namespace

std::unique_ptr<FunctionPlan> reorderToFit(Operation *function,
                                           const FunctionPlan &failed,
                                           planning::Goal goal,
                                           int64_t budget) {
  constexpr int kAttempts = 3;
  std::unique_ptr<FunctionPlan> plan;
  for (int i = 0; i < kAttempts && !(plan && plan->fits()); ++i) {
    std::optional<Loads> limits = limitsFor(plan ? *plan : failed, budget);
    if (!limits || !lowerPressure(function, failed.target, *limits))
      break;
    plan = std::make_unique<FunctionPlan>(MemoryTrace(function), failed.target);
    plan->place(goal, budget);
  }
  return plan;
}

void noteOrders(InFlightDiagnostic &error, const FunctionPlan &plan,
                const SpaceModel &model, int64_t tick) {
  constexpr size_t kMaxTries = 32;
  int64_t capacity = model.problem.exact.capacity;
  for (auto [index, buffer] : llvm::enumerate(model.problem.exact.buffers))
    if (int64_t size = planning::sizeAt(buffer, tick); size > capacity) {
      error.attachNote() << "no order of the ops can fit: '"
                         << model.nameOf(index) << "' alone takes " << size
                         << " bytes";
      return;
    }
  std::vector<int64_t> pressures = model.pressures();
  SmallVector<int64_t> ticks = {tick};
  for (auto [index, step] : llvm::enumerate(plan.trace.steps()))
    if (!step.touches.empty() && pressures[tickDuring(index)] > capacity)
      ticks.push_back(tickDuring(index));
  llvm::stable_sort(
      ticks, [&](int64_t a, int64_t b) { return pressures[a] > pressures[b]; });
  Poser poser(plan);
  for (int64_t each : ArrayRef(ticks).take_front(kMaxTries))
    if (int64_t bytes = unavoidableAt(poser, plan, model, each);
        bytes > capacity) {
      error.attachNote(model.opAt(each)->getLoc())
          << "no order of the ops can fit: in each that keeps their "
             "dependences, "
          << bytes - model.reserved << " bytes of tiles are live at this op";
      return;
    }
  error.attachNote() << "no other order of the ops was found that fits";
}

} // namespace tilewright
