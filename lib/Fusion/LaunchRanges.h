//===- LaunchRanges.h - The values of integers in one launch --------------===//

#ifndef TILEWRIGHT_FUSION_LAUNCHRANGES_H
#define TILEWRIGHT_FUSION_LAUNCHRANGES_H

#include "tilewright/Analysis/Indices.h"
#include "tilewright/Dialect/Tile/ProgramOps.h"

namespace tilewright::fusion {

/// Whether both ends are so small that they can be counted in bytes.
bool isBounded(IndexRange range);

/// Bounds a kernel's integers, given a launch's blocks and scalars.
class LaunchRanges {
public:
  explicit LaunchRanges(tile::LaunchOp launch);

  /// With a `modulus`, terms that are multiples of it are left out. So with a
  /// row's stride, `row * stride + col` gives the range of `col`.
  IndexRange of(Value value, int64_t modulus = 0);

private:
  Indices indices;
};

} // namespace tilewright::fusion

#endif // TILEWRIGHT_FUSION_LAUNCHRANGES_H
