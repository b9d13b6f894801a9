//===- Traffic.h - What a nest moves to and from memory -------------------===//

#ifndef TILEWRIGHT_GRAPH_TRAFFIC_H
#define TILEWRIGHT_GRAPH_TRAFFIC_H

#include "Schedule.h"

namespace tilewright::graph {

struct WeightedAccess {
  Index address;
  Variables variables;
  int64_t elementBytes;
  /// Its bytes in all. Stores count double, as narrow ones cost more.
  double weight;

  bool runsAlong(std::optional<unsigned> variable) const {
    return variable && address.slope(variableAtom(*variable)) == 1;
  }
};

/// A nest's loads and stores, from which the schedulers choose a tile's axes.
class Traffic {
public:
  explicit Traffic(const Nest &nest);

  /// The one along which most bytes are contiguous, or else the longest.
  std::optional<unsigned> mostContiguous(Variables among) const;
  std::optional<unsigned> longest(Variables among) const;
  /// Those along which some access to all of `among` takes shorter steps than
  /// along `variable`, as the heads do beside the tokens.
  Variables nearerThan(unsigned variable, Variables among) const;
  int64_t most(std::optional<unsigned> variable) const {
    return nest.most(setOf(variable));
  }
  /// That of the heaviest access that has all of `spanned`. `reference` becomes
  /// the address of its rows. `fixed` must not move the start of a row.
  Alignment alignmentOf(Variables spanned, std::optional<unsigned> row,
                        std::optional<unsigned> col, Variables fixed,
                        Index &reference) const;

  const Nest &nest;
  SmallVector<WeightedAccess> accesses;
};

} // namespace tilewright::graph

#endif // TILEWRIGHT_GRAPH_TRAFFIC_H
