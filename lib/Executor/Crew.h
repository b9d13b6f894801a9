//===- Crew.h - The cores that run one block ------------------------------===//

#ifndef TILEWRIGHT_EXECUTOR_CREW_H
#define TILEWRIGHT_EXECUTOR_CREW_H

#include "tilewright/Dialect/PTO/Kernel.h"

namespace tilewright::exec {

/// A core of a launch.
struct CoreId {
  int64_t block = 0;
  pto::KernelKind kind = pto::KernelKind::Vector;
  int subBlock = 0;

  auto operator<=>(const CoreId &) const = default;
};

/// In a function for both kinds of core, the kind that alone runs the op. It is
/// empty if both do.
std::optional<pto::KernelKind> runnerOf(Operation *op);

/// How a kernel's functions are dealt out to the cores of each block.
struct Crew {
  /// One pass through a function.
  struct Member {
    pto::KernelCore core;
    /// The cores that it stands for. If the two kinds never wait for each
    /// other, one member runs the ops of both, in program order.
    SmallVector<pto::KernelKind, 2> kinds;
    /// Whether the function is for both kinds of core.
    bool isMixed = false;
  };

  explicit Crew(const pto::Kernel &kernel);

  SmallVector<Member, 3> members;
  bool hasCube = false;
  int vectorCores = 0;
  /// Whether the vector cores cannot tell which of them they are, and so do the
  /// same work twice.
  bool areTwins = true;
  /// Whether blocks wait for each other, so that all must run at once.
  bool spansBlocks = false;
};

} // namespace tilewright::exec

#endif // TILEWRIGHT_EXECUTOR_CREW_H
