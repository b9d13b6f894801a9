//===- Effort.h - What a nest asks of each position of a tile -------------===//

#ifndef TILEWRIGHT_GRAPH_EFFORT_H
#define TILEWRIGHT_GRAPH_EFFORT_H

#include "Schedule.h"
#include "tilewright/Heuristics/RowTiling.h"

namespace tilewright::graph {

/// Roughly what a GPU's thread issues to compute one element of a node.
double instructionsOf(const Nest &nest, const Node &node);

/// Fills in the problem's efforts, its kinds of access, and its reductions and
/// passes. It must have its extents and its alignment, and `schedule` its axes
/// and its reference.
void measureEffort(const Nest &nest, const NestSchedule &schedule,
                   Problem &problem);

} // namespace tilewright::graph

#endif // TILEWRIGHT_GRAPH_EFFORT_H
