//===- Forms.h - Other nests that compute the same, and may be faster -----===//

#ifndef TILEWRIGHT_GRAPH_FORMS_H
#define TILEWRIGHT_GRAPH_FORMS_H

#include "Nest.h"

namespace tilewright::graph {

/// The same nest, in which one iteration does all the pieces of a
/// concatenation, or all the values of `col` if that is very short. None if it
/// has neither.
std::optional<Nest> unroll(const Nest &nest, std::optional<unsigned> col);

/// Makes wide integers of elements that are accessed with a small stride.
/// Returns whether there were any.
bool packStridedAccesses(Nest &nest);

/// The same nest, in which a variance does not wait for its mean. None if it
/// has no such variance.
std::optional<Nest> sumSquaresAtOnce(const Nest &nest);

} // namespace tilewright::graph

#endif // TILEWRIGHT_GRAPH_FORMS_H
