//===- Ordering.cpp - Orders tasks so that their buffers fit --------------===//
//
// A depth-first search takes the earliest ready task that stays within the
// limits. A task that opens no lifetime can do no harm, so nothing is tried in
// its place. Sets of finished tasks that led nowhere are remembered.
//
//===----------------------------------------------------------------------===//

#include "tilewright/Planning/Ordering.h"

#include <algorithm>
#include <random>
#include <set>
#include <unordered_set>

namespace tilewright::planning {
namespace {

class OrderSearch {
public:
  OrderSearch(const OrderProblem &problem, size_t spaces)
      : problem(problem), states(problem.tasks.size()),
        finished(problem.lifetimes.size()), held(spaces) {
    std::mt19937_64 dice; // NOLINT(*-msc*, *-random-*): the same on every run
    for (unsigned task = 0; task < states.size(); ++task) {
      states[task].key = dice();
      for (unsigned later : problem.tasks[task].after)
        ++states[later].waitsFor;
      if (states[task].waitsFor == 0)
        ready.insert(task);
    }
    for (unsigned index = 0; const Lifetime &life : problem.lifetimes) {
      for (unsigned task : life.tasks)
        states[task].lifetimes.push_back(index);
      held[life.space] += isHeld(index++) ? life.size : 0;
    }
    for (unsigned task = 0; task < states.size(); ++task) {
      Loads need = problem.tasks[task].pressure;
      for (unsigned space = 0; space < need.size(); ++space)
        need[space] -= heldByOthers(task, space);
      states[task].need = std::move(need);
      take(task);
    }
    undoAll();
  }

  /// On success, `peaks` are those of the order.
  std::optional<std::vector<unsigned>> run(const Loads &limits, Loads &peaks) {
    std::unordered_set<uint64_t> deadEnds;
    int64_t steps = 100'000 + 64 * std::ssize(states);
    unsigned from = 0;
    while (order.size() < states.size() && steps > 0) {
      auto next = std::find_if(ready.lower_bound(from), ready.end(),
                               [&](unsigned task) {
                                 --steps;
                                 return isWithin(task, limits);
                               });
      if (next != ready.end()) {
        take(*next);
        from = deadEnds.contains(key) ? kNone : 0;
      } else if (order.empty()) {
        break;
      } else {
        deadEnds.insert(key);
        unsigned task = undo();
        from = opensNothing(task) ? kNone : task + 1;
      }
    }
    std::vector<unsigned> found = order;
    undoAll();
    if (found.size() < states.size())
      return std::nullopt;
    std::ranges::fill(peaks, 0);
    for (unsigned task : found) {
      for (unsigned space = 0; space < states[task].need.size(); ++space)
        peaks[space] = std::max(peaks[space], pressureOf(task, space));
      take(task);
    }
    undoAll();
    return found;
  }

private:
  static constexpr unsigned kNone = ~0U;

  struct State {
    std::vector<unsigned> lifetimes;
    /// The bytes in use while it runs, less the lifetimes of other tasks.
    Loads need;
    unsigned waitsFor = 0;
    uint64_t key = 0;
  };

  bool isHeld(unsigned index) const {
    const Lifetime &life = problem.lifetimes[index];
    return (life.fromStart || finished[index] > 0) &&
           (life.toEnd || finished[index] < life.tasks.size());
  }

  int64_t heldByOthers(unsigned task, unsigned space) const {
    int64_t bytes = held[space];
    for (unsigned index : states[task].lifetimes)
      if (problem.lifetimes[index].space == space && isHeld(index))
        bytes -= problem.lifetimes[index].size;
    return bytes;
  }

  int64_t pressureOf(unsigned task, unsigned space) const {
    return states[task].need[space] + heldByOthers(task, space);
  }

  bool isWithin(unsigned task, const Loads &limits) const {
    for (unsigned space = 0; space < states[task].need.size(); ++space)
      if (pressureOf(task, space) > limits[space])
        return false;
    return true;
  }

  bool opensNothing(unsigned task) const {
    return std::ranges::all_of(states[task].lifetimes, [&](unsigned index) {
      const Lifetime &life = problem.lifetimes[index];
      return isHeld(index) || (life.tasks.size() == 1 && !life.toEnd);
    });
  }

  void count(unsigned task, int change) {
    key ^= states[task].key;
    for (unsigned index : states[task].lifetimes) {
      const Lifetime &life = problem.lifetimes[index];
      held[life.space] -= isHeld(index) ? life.size : 0;
      finished[index] += change;
      held[life.space] += isHeld(index) ? life.size : 0;
    }
  }

  void take(unsigned task) {
    order.push_back(task);
    ready.erase(task);
    count(task, 1);
    for (unsigned later : problem.tasks[task].after)
      if (--states[later].waitsFor == 0)
        ready.insert(later);
  }

  unsigned undo() {
    unsigned task = order.back();
    order.pop_back();
    for (unsigned later : problem.tasks[task].after)
      if (states[later].waitsFor++ == 0)
        ready.erase(later);
    count(task, -1);
    ready.insert(task);
    return task;
  }

  void undoAll() {
    while (!order.empty())
      undo();
  }

  const OrderProblem &problem;
  std::vector<State> states;
  /// For each lifetime, how many of its tasks have run.
  std::vector<size_t> finished;
  Loads held;
  std::set<unsigned> ready;
  std::vector<unsigned> order;
  /// Stands for the set of the tasks in `order`.
  uint64_t key = 0;
};

} // namespace

std::optional<std::vector<unsigned>> lowerPressure(const OrderProblem &problem,
                                                   const Loads &limits) {
  constexpr int kDescents = 8;
  Loads peaks(limits.size());
  for (const Task &task : problem.tasks)
    for (size_t space = 0; space < task.pressure.size(); ++space)
      peaks[space] = std::max(peaks[space], task.pressure[space]);
  OrderSearch search(problem, limits.size());
  std::optional<std::vector<unsigned>> best = search.run(limits, peaks);
  for (size_t space = 0; space < limits.size(); ++space)
    for (int i = 0; i < kDescents && peaks[space] > limits[space]; ++i) {
      Loads nearer = limits;
      for (size_t other = 0; other < limits.size(); ++other)
        nearer[other] =
            std::max(limits[other], peaks[other] - (other == space));
      std::optional<std::vector<unsigned>> lower = search.run(nearer, peaks);
      if (!lower)
        break;
      best = std::move(lower);
    }
  return best;
}

std::vector<bool> findUnavoidable(const OrderProblem &problem, unsigned task) {
  size_t count = problem.tasks.size();
  std::vector<bool> leadsTo(count), followsFrom(count);
  leadsTo[task] = followsFrom[task] = true;
  for (unsigned earlier = task; earlier-- > 0;)
    leadsTo[earlier] = std::ranges::any_of(
        problem.tasks[earlier].after, [&](unsigned i) { return leadsTo[i]; });
  for (unsigned later = task; later < count; ++later)
    for (unsigned next : problem.tasks[later].after)
      followsFrom[next] = followsFrom[next] || followsFrom[later];

  std::vector<bool> unavoidable;
  for (const Lifetime &life : problem.lifetimes) {
    auto anyTask = [&](const std::vector<bool> &chosen) {
      return std::ranges::any_of(life.tasks,
                                 [&](unsigned i) { return chosen[i]; });
    };
    unavoidable.push_back((life.fromStart || anyTask(leadsTo)) &&
                          (life.toEnd || anyTask(followsFrom)));
  }
  return unavoidable;
}

} // namespace tilewright::planning
