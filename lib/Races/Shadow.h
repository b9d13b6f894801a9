//===- Shadow.h - Who last touched each byte, and when --------------------===//
//
// An *agent* is something that makes accesses in order: a warp, or the copies
// into one slot of a ring. A warp's *time* is the number of ops that it has
// run. Its *vector clock* holds, for each agent, the latest time whose accesses
// are known to have ended before any lane's next one.
//
// Say that warp 0 writes a byte at its time 5, and warp 1 then reads it:
//
//   warp 1's clock    entry for warp 0    the read
//   with no barrier   0                   races, since 5 > 0
//   after a barrier   6                   is ordered, since 5 <= 6
//
// All lanes of a warp synchronise together, so one clock serves them all. They
// are still separate threads: a warp's entry for itself moves only at a
// barrier, and until then a lane is ordered after its own accesses alone.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_RACES_SHADOW_H
#define TILEWRIGHT_RACES_SHADOW_H

#include "tilewright/Support/LLVM.h"

#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/SmallVector.h"

#include <memory>
#include <vector>

namespace mlir {
class Operation;
} // namespace mlir

namespace tilewright::races {

struct VectorClock {
  uint64_t operator[](unsigned agent) const {
    return agent < times.size() ? times[agent] : 0;
  }
  void raise(unsigned agent, uint64_t time);
  void join(const VectorClock &other);

  SmallVector<uint64_t, 16> times;
};

/// The accesses of one kind that one warp makes in one run of an op.
struct Event {
  enum Kind : uint8_t { Read, Write, Atomic };
  /// The time of a `cp.async` that its thread has not yet waited for.
  static constexpr uint64_t kInFlight = UINT64_MAX;

  Operation *op;
  Kind kind;
  unsigned warp;
  /// The warp's time as it ran the op.
  uint64_t start;
  /// Who ends the accesses, and when. It is later than `start` for a copy.
  unsigned agent;
  uint64_t end;
  /// In shared memory, the op that allocates what it touches.
  Operation *buffer = nullptr;
};

/// One thread's part in an event.
struct Actor {
  /// The warp acts as one, as in `ldmatrix`, so no lane can claim the access.
  static constexpr int kWholeWarp = -1;

  unsigned event;
  int lane;

  bool operator==(const Actor &) const = default;
};

/// The accesses of one block, by host address. So pointers that overlap need no
/// special care.
class Shadow {
public:
  unsigned add(const Event &event);
  Event &operator[](unsigned event) { return events[event]; }

  /// Records an access by one whose warp's clock is `known`. Returns an earlier
  /// one that it races with, if there is any.
  std::optional<Actor> touch(Actor actor, const VectorClock &known,
                             const std::byte *address, int64_t bytes);
  /// Null if nothing has written that byte.
  const Event *lastWrite(const std::byte *address);
  /// Whether it has grown to some hundreds of megabytes.
  bool isFull() const;

private:
  /// A list of accesses, newest first. Neighbouring bytes share their lists,
  /// which never change. The empty one is 0.
  using List = unsigned;
  struct Node {
    Actor actor;
    List rest;
  };
  /// The accesses to a byte that no later write is known to follow.
  struct Cell {
    List writes = 0, reads = 0;

    bool operator==(const Cell &) const = default;
  };
  static constexpr uintptr_t kPageBytes = 1024;
  using Page = std::array<Cell, kPageBytes>;

  Cell &cellOf(const std::byte *address);
  bool precedes(Actor earlier, Actor later, const VectorClock &known) const;
  std::optional<Actor> findRace(Cell cell, Actor actor,
                                const VectorClock &known) const;
  Cell after(Cell cell, Actor actor, const VectorClock &known);

  std::vector<Event> events;
  std::vector<Node> nodes{1};
  DenseMap<uintptr_t, std::unique_ptr<Page>> pages;
  std::pair<uintptr_t, Page *> lastPage = {UINTPTR_MAX, nullptr};
  /// The last change of a cell, which the next byte most often repeats.
  struct {
    Actor actor = {UINT_MAX, 0};
    Cell from, to;
  } lastChange;
};

} // namespace tilewright::races

#endif // TILEWRIGHT_RACES_SHADOW_H
