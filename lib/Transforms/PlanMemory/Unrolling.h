//===- Unrolling.h - Gives neighbouring trips tiles of their own ----------===//

#ifndef TILEWRIGHT_TRANSFORMS_PLANMEMORY_UNROLLING_H
#define TILEWRIGHT_TRANSFORMS_PLANMEMORY_UNROLLING_H

#include "tilewright/Support/LLVM.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace tilewright {

/// How many trips of the loop as it was written one trip now stands for. It is
/// recorded only where the trip count is not known.
int copiesIn(scf::ForOp loop);

/// Whether the loop's counter cannot overflow, and each op may be repeated.
bool canUnroll(scf::ForOp loop);

/// Whether all that the loop sees of an automatic buffer can be made inside it.
bool canSink(Operation *buffer, scf::ForOp loop);

/// Has each trip make new buffers in place of these. None may hold data when a
/// trip begins or ends.
void sinkBuffers(const DenseSet<Operation *> &buffers, scf::ForOp loop);

/// Replaces the loop with one whose body is `factor` copies of its own. Of a
/// known trip count, what is left over follows the loop, and a loop of one trip
/// is left out. Otherwise each later copy tests whether it is needed.
void unroll(scf::ForOp loop, int factor);

} // namespace tilewright

#endif // TILEWRIGHT_TRANSFORMS_PLANMEMORY_UNROLLING_H
