//===- Addresses.h - Where a launch's buffers seem to lie -----------------===//

#ifndef TILEWRIGHT_EXECUTOR_ADDRESSES_H
#define TILEWRIGHT_EXECUTOR_ADDRESSES_H

#include "tilewright/Executor/Executor.h"

namespace tilewright::exec {

/// Gives each buffer an address in global memory that is the same on every run.
/// Buffers overlap there exactly as they do on the host, and all others lie far
/// apart.
class Addresses {
public:
  /// Addresses within this many bytes of a buffer are near to no other.
  static constexpr int64_t kReach = int64_t(1) << 42;

  explicit Addresses(ArrayRef<Argument> arguments);

  Interval of(size_t argument) const { return places[argument]; }
  /// The argument that holds the address, or else one that is near to it.
  std::optional<size_t> find(int64_t address) const;

private:
  std::vector<Interval> places;
};

} // namespace tilewright::exec

#endif // TILEWRIGHT_EXECUTOR_ADDRESSES_H
