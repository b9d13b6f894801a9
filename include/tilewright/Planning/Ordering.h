//===- Ordering.h - Orders tasks so that their buffers fit ----------------===//
//
// Like the solver, this knows no IR.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_PLANNING_ORDERING_H
#define TILEWRIGHT_PLANNING_ORDERING_H

#include <cstdint>
#include <optional>
#include <vector>

namespace tilewright::planning {

/// A number of bytes for each space.
using Loads = std::vector<int64_t>;

/// Bytes that are held from the first of some tasks to the last of them.
struct Lifetime {
  unsigned space;
  int64_t size;
  std::vector<unsigned> tasks;
  /// They are held from before all tasks, or until after them.
  bool fromStart = false, toEnd = false;
};

struct Task {
  /// The tasks that must wait for it. All have higher numbers.
  std::vector<unsigned> after;
  /// The most bytes in use while it runs, in the order as given. It is empty if
  /// the task uses none.
  Loads pressure;
};

struct OrderProblem {
  std::vector<Task> tasks;
  std::vector<Lifetime> lifetimes;
};

/// Looks for an order that keeps the pressure within `limits`, and departs from
/// the given one as late as it can. Failing that, any lower peak will do. The
/// work is bounded by a multiple of the number of tasks.
std::optional<std::vector<unsigned>> lowerPressure(const OrderProblem &problem,
                                                   const Loads &limits);

/// For each lifetime, whether it is held during `task` in every order.
std::vector<bool> findUnavoidable(const OrderProblem &problem, unsigned task);

} // namespace tilewright::planning

#endif // TILEWRIGHT_PLANNING_ORDERING_H
