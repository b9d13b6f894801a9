//===- Loops.h - Questions about loops ------------------------------------===//

#ifndef TILEWRIGHT_SUPPORT_LOOPS_H
#define TILEWRIGHT_SUPPORT_LOOPS_H

#include "tilewright/Support/LLVM.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace tilewright {

/// The loop whose induction variable this is, or null. Upstream's
/// `getForInductionVarOwner` also gives the loop for a value that it carries.
scf::ForOp loopCountedBy(Value value);

/// The number of iterations, if it is the same on every run.
std::optional<int64_t> constantTripCount(scf::ForOp loop);

/// A branch that tells a loop's first iteration from the rest.
struct FirstIterationTest {
  scf::ForOp loop;
  /// The number of the region that runs in the first iteration, and only then.
  unsigned firstArm;
};
std::optional<FirstIterationTest> matchFirstIterationTest(scf::IfOp branch);

} // namespace tilewright

#endif // TILEWRIGHT_SUPPORT_LOOPS_H
