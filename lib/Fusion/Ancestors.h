//===- Ancestors.h - What each step waits for -----------------------------===//

#ifndef TILEWRIGHT_FUSION_ANCESTORS_H
#define TILEWRIGHT_FUSION_ANCESTORS_H

#include "llvm/ADT/BitVector.h"

#include <vector>

namespace tilewright::fusion {

/// For each step of a program, all those that it waits for, directly or not.
class Ancestors {
public:
  explicit Ancestors(size_t steps) : sets(steps, llvm::BitVector(steps)) {}

  /// The waits of `earlier` must all have been added.
  void addWait(size_t step, size_t earlier) {
    (sets[step] |= sets[earlier]).set(earlier);
  }
  const llvm::BitVector &of(size_t step) const { return sets[step]; }

private:
  std::vector<llvm::BitVector> sets;
};

} // namespace tilewright::fusion

#endif // TILEWRIGHT_FUSION_ANCESTORS_H
