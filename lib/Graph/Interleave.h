//===- Interleave.h - Other forms of nests that concatenate or interleave -===//

#ifndef TILEWRIGHT_GRAPH_INTERLEAVE_H
#define TILEWRIGHT_GRAPH_INTERLEAVE_H

#include "Nest.h"

namespace tilewright::graph {

/// The same nest, in which one iteration does all the pieces of a
/// concatenation, or all the values of `col` if that is very short. None if it
/// has neither.
std::optional<Nest> unroll(const Nest &nest, std::optional<unsigned> col);

/// Makes wide integers of elements that are accessed with a small stride.
/// Returns whether there were any.
bool packStridedAccesses(Nest &nest);

} // namespace tilewright::graph

#endif // TILEWRIGHT_GRAPH_INTERLEAVE_H
