//===- LaunchRanges.h - The values of integers in one launch --------------===//

#ifndef TILEWRIGHT_FUSION_LAUNCHRANGES_H
#define TILEWRIGHT_FUSION_LAUNCHRANGES_H

#include "tilewright/Analysis/Indices.h"
#include "tilewright/Analysis/Polynomial.h"
#include "tilewright/Dialect/Tile/ProgramOps.h"

namespace tilewright::fusion {

/// Whether both ends are so small that they can be counted in bytes.
bool isBounded(IndexRange range);
IndexRange times(IndexRange a, IndexRange b);

/// Bounds a kernel's integers, given a launch's blocks and scalars. Unlike
/// `Indices`, it follows products of unknowns, such as a row and a stride.
class LaunchRanges {
public:
  explicit LaunchRanges(tile::LaunchOp launch) : launch(launch) {}

  /// With a `modulus`, terms that are multiples of it are left out.
  IndexRange of(Value value, int64_t modulus = 0) {
    return ofForm(Polynomial::of(value), kDepth, modulus);
  }

private:
  static constexpr int kDepth = 6;

  IndexRange ofForm(const Polynomial &form, int depth, int64_t modulus = 0);
  IndexRange ofFactor(Value value, int depth);

  tile::LaunchOp launch;
  /// By value and depth. Terms share factors, at every level.
  DenseMap<std::pair<Value, int>, IndexRange> factors;
};

} // namespace tilewright::fusion

#endif // TILEWRIGHT_FUSION_LAUNCHRANGES_H
