//===- SyncPlan.h - The flags and barriers that a program needs -----------===//
//
// A *link* makes one pipe wait for another, by a flag that is set at one point
// and waited for at another. A loop that loads a tile and computes on it needs
// two, as a ring on a GPU needs a full and an empty mbarrier:
//
//   set V -> MTE2             primes the carried link
//   for ...
//     wait V -> MTE2          carried: the last iteration has read the tile
//     tload                   on the DMA pipe MTE2
//     set, wait MTE2 -> V     forward: the tile has arrived
//     tabs                    on the vector pipe V
//     set V -> MTE2
//   wait V -> MTE2            drains it, so that no flag is left set
//
// Three stages decide, and none changes the IR:
//
// 1. For each op, propose a link from the nearest conflicting op on each pipe.
// 2. Drop the links that others imply, by analysis of all paths.
// 3. Give out event ids, and loosen links where they run out.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_SYNC_SYNCPLAN_H
#define TILEWRIGHT_SYNC_SYNCPLAN_H

#include "tilewright/Sync/PipeProgram.h"

namespace tilewright::sync {

/// One ordering of a pipe after another, or after itself.
struct Link {
  enum Kind : uint8_t {
    /// Every path passes one of `sets`, and then one of `waits`.
    Forward,
    /// Every path passes waits and sets in turn. A wait takes the flag that was
    /// set `distance` turns before, and as many are set ahead of `home` and
    /// taken after it.
    Carried,
    /// A set and its wait together, at the one point of `waits`.
    Local,
    /// At the one point of `waits`. `to` is `from`, or all pipes.
    Barrier
  };
  Kind kind;
  Pipe from, to;
  SmallVector<Point, 2> sets, waits;
  /// The op that it was proposed for, and the scope that holds its points.
  const Item *target = nullptr;
  const Scope *scope = nullptr;
  /// What a carried link is primed before, and drained after: the whole
  /// program, or a loop or a run of items around the points.
  Extent home = {};
  int distance = 0;
  /// It has the ids from `id` on. The iterations of `scope->loop` take turns
  /// at them.
  int id = 0, ids = 1;
};

/// A link's part at one point.
struct Action {
  /// In the order in which they happen there.
  enum Kind : uint8_t { Wait, Drain, Local, Barrier, Set, Prime } kind;
  unsigned link;
};
using Actions = std::vector<SmallVector<Action, 0>>;

/// For each point, what happens there.
Actions listActions(const PipeProgram &program, ArrayRef<Link> links);

struct SyncPlan {
  std::vector<Link> links;
  /// The ops that the analysis visited, as a measure of its work.
  int64_t steps = 0;
  /// The same, weighted by the size of the states.
  int64_t cost = 0;
};

/// Uses the first `eventIds` ids between any two pipes, but no flag of `taken`.
SyncPlan planSync(const PipeProgram &program, int eventIds,
                  const FlagSet &taken = {});

} // namespace tilewright::sync

#endif // TILEWRIGHT_SYNC_SYNCPLAN_H
