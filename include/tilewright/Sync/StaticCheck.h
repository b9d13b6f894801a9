//===- StaticCheck.h - Checks synchronisation on every path ---------------===//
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
  /// Of a race.
  const Claim *earlier = nullptr, *later = nullptr;
};

/// Lists each op's first fault. A race that `isGuarded` accepts is listed too,
/// but the check goes on as if a barrier had been put before the op.
std::vector<Fault> findFaults(
    const PipeProgram &program,
    function_ref<bool(const Claim &, const Claim &)> isGuarded = nullptr);

/// The pipe whose barrier would cure a race.
inline Pipe barrierFor(const Fault &race) {
  Pipe pipe = race.later->item->first;
  return race.earlier->item->last == pipe ? pipe : Pipe::All;
}

} // namespace tilewright::sync

#endif // TILEWRIGHT_SYNC_STATICCHECK_H
