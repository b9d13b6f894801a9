//===- Executor.h - Runs planned kernels on the CPU -----------------------===//
//
// Each core's memories are real byte arrays, filled with NaN, and tiles live at
// their planned addresses. A wrong overlap therefore corrupts the result.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_EXECUTOR_EXECUTOR_H
#define TILEWRIGHT_EXECUTOR_EXECUTOR_H

#include "tilewright/Dialect/PTO/Kernel.h"
#include "tilewright/Executor/Elements.h"

#include <functional>
#include <set>

namespace tilewright::exec {

/// The value of one of a kernel's parameters: a scalar, or a buffer. Buffers
/// may overlap.
struct Argument {
  Number scalar;
  std::byte *data = nullptr;
  int64_t bytes = 0;
  /// If set, hears of each access that is in bounds, before it happens.
  std::function<void(Interval bytes, bool writes)> observer;
};

struct Launch {
  int64_t blocks = 1;
  /// One for each of the kernel's parameters.
  std::vector<Argument> arguments;
  /// Treat every wait for another rank as satisfied.
  bool singleRank = false;
  /// The ops to run before giving up, or 0 for no limit.
  int64_t maxOps = 0;
  /// Also run each core's pipes as queues, and treat a race, a deadlock or a
  /// misused flag as a fault.
  bool checkSync = false;
  /// If set, it is asked between ops. Once it holds, the launch fails without a
  /// diagnostic.
  std::function<bool()> isInterrupted = {};
};

/// Runs the blocks one after another, or side by side if they wait for each
/// other. Reports a fault at its op, and stops.
LogicalResult execute(const pto::Kernel &kernel, const Launch &launch,
                      const hw::Target &target);

/// How a kernel sees the memory at a pointer parameter, in elements. A scalar
/// access is a view of no dimensions.
struct View {
  int64_t offset;
  std::vector<int64_t> shape, strides;

  auto operator<=>(const View &) const = default;
};

/// What a launch does with one pointer parameter, in elements.
struct Footprint {
  /// The launch reaches this far. Where an offset depends on data, it is taken
  /// to reach the end of its view.
  int64_t reach = 0;
  /// The end of the furthest view.
  int64_t viewed = 0;
  /// Some offset has no known bound.
  bool unbounded = false;
  /// Some offset is known to be negative.
  bool underruns = false;
  /// Those that are known. Unless `unbounded`, every access is through one.
  std::set<View> views;
};

/// Evaluates the address arithmetic alone, for the first and last iterations of
/// each loop. It reads no buffer, so the launch needs only its scalars.
std::vector<Footprint> measureFootprints(const pto::Kernel &kernel,
                                         const Launch &launch);

/// Whether the kernel may read and write through a pointer parameter.
struct Usage {
  bool reads = false, writes = false;
};
std::vector<Usage> findUsage(const pto::Kernel &kernel);

} // namespace tilewright::exec

#endif // TILEWRIGHT_EXECUTOR_EXECUTOR_H
