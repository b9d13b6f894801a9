//===- Nogoods.h - What a search has learnt -------------------------------===//

#ifndef TILEWRIGHT_PACKING_NOGOODS_H
#define TILEWRIGHT_PACKING_NOGOODS_H

#include "Layout.h"

namespace tilewright::packing {

/// Sets of bounds that no placement meets all of. Each set watches one bound
/// that does not hold yet, so only a rise past that bound costs anything.
class Nogoods {
public:
  Nogoods(const Model &model, Layout &layout)
      : layout(layout), watches(model.nodes.size()) {}

  /// At least one of the bounds must not hold at present.
  void add(std::vector<Bound> bounds);

  /// Call after `item` has risen. Returns a set that now holds, if any.
  const std::vector<Bound> *findViolated(int item);

  /// If there are too many, forgets the half that were used longest ago.
  void prune();

private:
  struct Nogood {
    std::vector<Bound> bounds;
    int64_t lastUse;
  };
  struct Watch {
    int64_t height;
    size_t nogood;
  };

  bool watch(size_t nogood);

  Layout &layout;
  std::vector<Nogood> nogoods;
  std::vector<std::vector<Watch>> watches;
  size_t totalBounds = 0;
  int64_t clock = 0;
};

} // namespace tilewright::packing

#endif // TILEWRIGHT_PACKING_NOGOODS_H
