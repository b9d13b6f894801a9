//===- History.h - Who last touched each byte -----------------------------===//
//
// The history finds two accesses that nothing orders, on one core or on two. It
// also follows each core's data cache, which scalar accesses to global memory
// go through and tile ops do not.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_EXECUTOR_HISTORY_H
#define TILEWRIGHT_EXECUTOR_HISTORY_H

#include "Clock.h"
#include "Crew.h"
#include "Environment.h"

#include <map>

namespace tilewright::exec {

/// Bytes that an op has read or written.
struct Touched {
  /// How the op reaches them, where that changes what it conflicts with.
  enum Way : uint8_t {
    Plain,
    /// It reads one row again and again, to broadcast it.
    Broadcast,
    /// It goes through the core's data cache.
    Cached,
    /// It updates global memory atomically, so other cores may do so too.
    Atomic,
    /// It sets or polls a signal in global memory, and tends the cache itself.
    Polled
  };
  /// Empty for global memory.
  std::optional<MemoryId> memory;
  Interval bytes;
  bool writes;
  Way way = Plain;
  /// In global memory, the argument that the op named, and its address.
  size_t argument = 0;
  int64_t base = 0;
  /// The bits that a scalar store writes.
  std::optional<int64_t> stored = {};
};

/// One run of an op.
struct Use {
  Operation *op = nullptr;
  CoreId core;
  pto::Pipe pipe = pto::Pipe::S;
  /// Its pipe's lane in every `Clock`, and its count there.
  size_t lane = 0;
  int64_t count = 0;
  /// Its place among all the ops that have been issued.
  int64_t order = 0;
  /// Whether both kinds of core run it.
  bool isCommon = false;
};

class History {
public:
  History(const hw::Target &target, const Crew &crew)
      : target(target), crew(crew) {}

  int64_t nextOrder() { return ++issued; }
  /// Reports the first conflict of an op that starts once `known` has finished.
  LogicalResult check(const Use &use, const Clock &known,
                      const Touched &touched);
  void record(const Use &use, const Touched &touched);
  /// Writes back and drops the cache line at `address`, or else every line.
  void invalidate(const Use &use, std::optional<int64_t> address);

private:
  struct Past : Use {
    bool wrote;
    Touched::Way way;
    std::optional<int64_t> stored;
  };
  /// The accesses that still matter, from a key's byte up to the next key.
  using Cells = std::map<int64_t, SmallVector<Past, 1>>;
  struct Cache {
    /// The invalidations of each line, and of all lines, in order.
    std::map<std::optional<int64_t>, SmallVector<Use, 0>> invalidations;
    /// For each line that it holds, the order of the op that fetched it.
    std::map<int64_t, int64_t> fetched;
  };

  std::pair<Cells::iterator, Cells::iterator> cellsOf(const Touched &touched);
  /// Whether the two may touch the same bytes in either order.
  bool commute(const Past &past, const Past &now, const Touched &touched) const;
  bool isOrdered(const Past &past, const Past &now, const Clock &known) const;
  /// Whether a data cache hides the earlier write from the later access.
  bool isHidden(const Past &past, const Past &now, const Clock &known,
                int64_t address);

  const hw::Target &target;
  const Crew &crew;
  std::map<std::optional<MemoryId>, Cells> memories;
  std::map<CoreId, Cache> caches;
  int64_t issued = 0;
};

} // namespace tilewright::exec

#endif // TILEWRIGHT_EXECUTOR_HISTORY_H
