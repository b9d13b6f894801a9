//===- Tiling.cpp - What all tilers share ---------------------------------===//

#include "tilewright/Heuristics/Tiling.h"

#include "llvm/ADT/STLExtras.h"

namespace tilewright::graph {

int64_t countWorthTiming(llvm::ArrayRef<Tiling> ranked) {
  constexpr size_t kMostTimed = 8;
  constexpr double kModelError = 1.3;
  return llvm::count_if(ranked.take_front(kMostTimed), [&](const Tiling &each) {
    return each.microseconds <= kModelError * ranked[0].microseconds;
  });
}

} // namespace tilewright::graph
