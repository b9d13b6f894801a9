//===- Timings.h - Measured tilings, to fit and to test the models --------===//

#ifndef TILEWRIGHT_HEURISTICS_TIMINGS_H
#define TILEWRIGHT_HEURISTICS_TIMINGS_H

#include "tilewright/Heuristics/MatmulModel.h"
#include "tilewright/Heuristics/RowModel.h"

#include "llvm/Support/Error.h"

namespace tilewright::graph {

/// One problem, and some of its tilings with the time that each really took.
template <typename AnyProblem>
struct Timings {
  std::string name;
  AnyProblem problem;
  std::vector<Tiling> tilings;
  /// If not, the times include other kernels', which are the same in each.
  bool isAlone = true;
  /// The bytes that a copy moved in a microsecond, on that card.
  double copyRate = 0;
};
using RowTimings = Timings<Problem>;
using MatmulTimings = Timings<MatmulProblem>;

/// As JSON, in the form that `readTimings` takes.
std::string describe(const Problem &problem);
std::string describe(const MatmulProblem &problem);
std::string describe(const Tiling &tiling);

/// Reads what tools/bench/tilings.py writes: a line of JSON for each problem.
template <typename AnyProblem = Problem>
llvm::Expected<std::vector<Timings<AnyProblem>>>
readTimings(llvm::StringRef text);

struct Verdict {
  /// The time of the tiling that the model picks, over that of the fastest.
  double regret;
  /// For each tiling: the predicted time, over the measured one.
  std::vector<double> ratios;
};
Verdict judge(const RowTimings &timings, RowCosts costs = {});
Verdict judge(const MatmulTimings &timings, MatmulCosts costs = {});

} // namespace tilewright::graph

#endif // TILEWRIGHT_HEURISTICS_TIMINGS_H
