//===- Ordered.h - The schedulers of scans, sorts and bucket sums ---------===//

#ifndef TILEWRIGHT_GRAPH_ORDERED_H
#define TILEWRIGHT_GRAPH_ORDERED_H

#include "Kernels.h"
#include "tilewright/Heuristics/OrderedTiling.h"

namespace tilewright::graph {

// Lines.cpp: scans and sorts, with any reductions of the same lines.
Refusable<NestSchedule> chooseLines(const Nest &nest, const Machine &machine);
SmallVector<Stage, 2> stagesOfLines(const Nest &nest,
                                    const NestSchedule &schedule,
                                    const Machine &machine);

// Buckets.cpp
Refusable<NestSchedule> chooseBuckets(const Nest &nest, const Machine &machine);
SmallVector<Stage, 2> stagesOfBuckets(const Nest &nest,
                                      const NestSchedule &schedule,
                                      const Machine &machine);

// What those two share.

/// Makes the checks and then the stores that are wanted, by their variables.
/// Where `once` is not at its first value, nothing is stored.
void finish(const Nest &nest, Cursor &at, Variables once,
            function_ref<bool(Variables)> isWanted);
/// Starts the loads that are wanted, so that nothing waits between them.
void preload(const Nest &nest, Cursor &at,
             function_ref<bool(Variables)> isWanted);

} // namespace tilewright::graph

#endif // TILEWRIGHT_GRAPH_ORDERED_H
