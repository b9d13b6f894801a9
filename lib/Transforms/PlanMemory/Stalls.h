//===- Stalls.h - A timeline's stalls, in words ---------------------------===//

#ifndef TILEWRIGHT_TRANSFORMS_PLANMEMORY_STALLS_H
#define TILEWRIGHT_TRANSFORMS_PLANMEMORY_STALLS_H

#include "tilewright/Transforms/PlanReport.h"

namespace tilewright {

llvm::StringRef pipeName(unsigned pipe);
/// One word.
llvm::StringRef causeName(timeline::Cause cause);

/// Such as "tload (matmul.pto:52:7)".
std::string describeOp(const TimelineReport::Op &op);
/// What an op waits for.
std::string describeStall(const FunctionReport &function,
                          const TimelineReport::Stall &stall);

struct Advice {
  /// The op that it is about, if any.
  std::optional<size_t> op;
  std::string text;
};
/// What would make the function faster, the most first.
std::vector<Advice> advise(const FunctionReport &function);

} // namespace tilewright

#endif // TILEWRIGHT_TRANSFORMS_PLANMEMORY_STALLS_H
