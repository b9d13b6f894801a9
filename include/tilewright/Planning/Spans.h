//===- Spans.h - Operations on lifetimes ----------------------------------===//

#ifndef TILEWRIGHT_PLANNING_SPANS_H
#define TILEWRIGHT_PLANNING_SPANS_H

#include "tilewright/Packing/Problem.h"

namespace tilewright::planning {

/// The union of two span lists, with the larger size where they overlap.
std::vector<packing::Span> unite(const std::vector<packing::Span> &a,
                                 const std::vector<packing::Span> &b);

/// The bytes that a buffer takes at `tick`.
int64_t sizeAt(const packing::Buffer &buffer, int64_t tick);

/// Whether the two are ever live together.
bool meet(const packing::Buffer &a, const packing::Buffer &b);

} // namespace tilewright::planning

#endif // TILEWRIGHT_PLANNING_SPANS_H
