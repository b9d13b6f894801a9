//===- MatmulSchedule.h - What the matmul tiler is asked ------------------===//

#ifndef TILEWRIGHT_GRAPH_MATMULSCHEDULE_H
#define TILEWRIGHT_GRAPH_MATMULSCHEDULE_H

#include "Schedule.h"
#include "tilewright/Heuristics/MatmulTiling.h"

namespace tilewright::graph {

/// `schedule` has its axes. `reference` becomes the address of the right
/// operand's rows.
MatmulProblem matmulProblemOf(const Nest &nest, const NestSchedule &schedule,
                              Index &reference);

} // namespace tilewright::graph

#endif // TILEWRIGHT_GRAPH_MATMULSCHEDULE_H
