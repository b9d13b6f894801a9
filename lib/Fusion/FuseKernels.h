//===- FuseKernels.h - Makes one kernel of a producer and its consumer ----===//

#ifndef TILEWRIGHT_FUSION_FUSEKERNELS_H
#define TILEWRIGHT_FUSION_FUSEKERNELS_H

#include "Regions.h"
#include "tilewright/Dialect/Tile/Transforms/Rewrites.h"

namespace tilewright::fusion {

struct FusedKernel {
  OwningOpRef<func::FuncOp> kernel;
  SmallVector<Value> arguments;
  int64_t blocks = 0;
};

/// Nothing, unless all that the consumer reads from `links` can be taken from
/// the registers of its own block. The stores to `unwanted` are dropped.
std::optional<FusedKernel>
fuseKernels(const Regions &regions, const tile::Simplifier &simplifier,
            tile::LaunchOp producer, tile::LaunchOp consumer,
            ArrayRef<Value> links, ArrayRef<Value> unwanted);

/// Makes one loop of two outermost sweeps of one length, where the second is.
/// Its body, and the ops that were between, may still use the first's results.
/// If it fails, the function still does what it did.
FailureOr<scf::ForOp> joinLoops(scf::ForOp first, scf::ForOp second);

/// After `joinLoops`, rewrites a body that uses its loop's own results, as an
/// online softmax. If it fails, the function is broken.
LogicalResult makeOnline(scf::ForOp loop);

} // namespace tilewright::fusion

#endif // TILEWRIGHT_FUSION_FUSEKERNELS_H
