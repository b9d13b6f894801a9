//===- Attention.h - The scheduler of attention ---------------------------===//

#ifndef TILEWRIGHT_GRAPH_ATTENTION_H
#define TILEWRIGHT_GRAPH_ATTENTION_H

#include "Kernels.h"
#include "tilewright/Heuristics/AttentionTiling.h"

namespace tilewright::graph {

/// For a nest with an `Attend`. It adds the axes that the tiles need and the
/// nest lacks.
Refusable<NestSchedule> chooseAttention(Nest &nest, const Machine &machine);
SmallVector<Stage, 2> stagesOfAttention(const Nest &nest,
                                        const NestSchedule &schedule,
                                        const Machine &machine);

/// The queries and the keys, if the nest has their matmul.
std::optional<std::pair<NodeId, NodeId>> queriesAndKeysOf(const Nest &nest,
                                                          Variables keys);

/// `depth` is the K of the tiles of the queries and the keys.
void buildAttention(KernelBuilder &kernel, const NestSchedule &schedule,
                    const Machine &machine, int64_t depth,
                    std::optional<unsigned> part);

} // namespace tilewright::graph

#endif // TILEWRIGHT_GRAPH_ATTENTION_H
