//===- Checker.h - Checks a placement -------------------------------------===//

#ifndef TILEWRIGHT_PACKING_CHECKER_H
#define TILEWRIGHT_PACKING_CHECKER_H

#include "tilewright/Packing/Problem.h"

namespace tilewright::packing {

struct Violation {
  enum Kind : uint8_t { OutOfRange, Misaligned, Moved, Overlap } kind;
  size_t buffer = 0;
  /// The second buffer of an overlap.
  size_t other = 0;
};

/// Returns a rule that `offsets` breaks, if any. Shares no code with the
/// solvers.
std::optional<Violation> check(const Problem &problem, const Offsets &offsets);

} // namespace tilewright::packing

#endif // TILEWRIGHT_PACKING_CHECKER_H
