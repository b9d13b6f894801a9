//===- StaticCheck.h - Checks synchronisation on every path ---------------===//
//
// It interprets the program abstractly, keeping for each pipe the accesses that
// may be unfinished and the flags that are set. An op that conflicts with an
// unfinished access is a race.
//
// Paths are joined only where they have the same flags set. A loop whose
// counter chooses events, slots or branches around flags is followed iteration
// by iteration, for each trip count until all its rings have gone round.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_SYNC_STATICCHECK_H
#define TILEWRIGHT_SYNC_STATICCHECK_H

#include "tilewright/Sync/PipeProgram.h"

namespace tilewright::sync {

struct Fault {
  enum Kind : uint8_t {
    Race,
    /// A scalar access and a transfer may disagree, through the data cache.
    Stale,
    NeverSet,
    SetTwice,
    LeftSet,
    /// A library routine needs a flag that is set.
    Clash,
    /// The check could not go on from here.
    Undecided
  };
  Kind kind;
  Operation *op;
  /// The earlier access, or the op that set the flag.
  Operation *other = nullptr;
  pto::Flag flag = {};
  /// The two accesses of a race, or of a stale line.
  const Claim *earlier = nullptr, *later = nullptr;
};

/// Lists each op's first fault of each kind.
std::vector<Fault> findFaults(const PipeProgram &program);

/// What a program's flags and barriers leave unordered.
struct Coverage {
  /// For each claim that may race, the past accesses that it may race with.
  DenseMap<const Claim *, BitVector> hazards;
  /// The faults of flags. A path ends at its first, so if there are any, then
  /// `hazards` is not complete.
  std::vector<Fault> faults;
  /// The flag ops that some path passes with no fault.
  DenseSet<Operation *> passed;
};

/// Takes no notice of the `ignored` flags. With `overlapping`, it looks at a
/// run in which parameters overlap, and at the claims' aliases.
Coverage findCoverage(const PipeProgram &program, const FlagSet &ignored,
                      bool overlapping);

/// The flags that an op may set or wait for.
FlagSet possibleFlags(pto::FlagOpInterface op);

} // namespace tilewright::sync

#endif // TILEWRIGHT_SYNC_STATICCHECK_H
