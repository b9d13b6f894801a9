//===- Clock.h - What is sure to have finished ----------------------------===//

#ifndef TILEWRIGHT_EXECUTOR_CLOCK_H
#define TILEWRIGHT_EXECUTOR_CLOCK_H

#include "tilewright/Support/LLVM.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallVector.h"

#include <memory>

namespace tilewright::exec {

/// A vector clock. Each pipe of each core has a lane, which counts how many of
/// that pipe's ops have finished.
class Clock {
public:
  int64_t operator[](size_t lane) const {
    return lane < counts.size() ? counts[lane] : 0;
  }
  void learn(size_t lane, int64_t count) {
    counts.resize(std::max(counts.size(), lane + 1));
    counts[lane] = std::max(counts[lane], count);
  }
  void learn(const Clock &other) {
    counts.resize(std::max(counts.size(), other.counts.size()));
    for (auto [own, given] : llvm::zip(counts, other.counts))
      own = std::max(own, given);
  }

private:
  SmallVector<int64_t, 0> counts;
};

/// What a signal tells the core that takes it. It is empty until the sender's
/// pipe has come as far as the signal.
using Token = std::shared_ptr<std::optional<Clock>>;

inline bool haveArrived(ArrayRef<Token> tokens) {
  return llvm::all_of(tokens,
                      [](const Token &token) { return token->has_value(); });
}

} // namespace tilewright::exec

#endif // TILEWRIGHT_EXECUTOR_CLOCK_H
