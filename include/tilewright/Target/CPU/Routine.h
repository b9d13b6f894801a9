//===- Routine.h - Runs the tile dialect on the CPU -----------------------===//
//
// A function is translated once into steps, each of which calls a precompiled
// primitive on whole tiles. The tiles of a block live in a little scratch
// memory that stays in its thread's cache.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_TARGET_CPU_ROUTINE_H
#define TILEWRIGHT_TARGET_CPU_ROUTINE_H

#include "tilewright/Executor/Executor.h"

namespace tilewright::cpu {

struct Code;

/// What went wrong. It is not yet a diagnostic, since those are not
/// thread-safe.
struct Fault {
  Operation *op;
  std::string message;
};

class Routine {
public:
  /// `function` has no layouts yet, and must outlive the result.
  ///
  /// With `checked`, claims of alignment are verified, and an undefined element
  /// has all its bits set. That is NaN or -1, so code which depends on one
  /// gives a wrong result. Bounds are checked either way.
  static FailureOr<Routine> translate(func::FuncOp function, bool checked);

  /// Runs the blocks on at most `threads`, and may be called from several at
  /// once. If the function's work is split, `blocks` counts the parts. Of the
  /// blocks that have a fault it reports the first; some later ones may have
  /// run. The calling thread asks `isInterrupted` now and then, and it is a
  /// fault if that holds.
  std::optional<Fault> run(int64_t blocks, int64_t threads,
                           ArrayRef<exec::Argument> arguments,
                           function_ref<bool()> isInterrupted) const;

private:
  Routine() = default;

  std::shared_ptr<const Code> code;
};

} // namespace tilewright::cpu

#endif // TILEWRIGHT_TARGET_CPU_ROUTINE_H
