//===- Model.h - A part's constraints, as the search reads them -----------===//

#ifndef TILEWRIGHT_PACKING_MODEL_H
#define TILEWRIGHT_PACKING_MODEL_H

#include "RangeSet.h"
#include "Sections.h"

namespace tilewright::packing {

/// An item that is live together with the one whose list this is in.
struct Neighbour {
  int item;
  /// How far above the owner it starts at least, if it is the upper one.
  int64_t ifAbove;
  /// How far below the owner it starts at least, if it is the lower one.
  int64_t ifBelow;
};

/// Things that lie on top of each other. Any subset of them that starts at or
/// above some height ends no lower than that height plus their weights, less
/// the padding of one.
struct Stack {
  struct Layer {
    /// A movable item, or past those, a fixed range.
    int item;
    int64_t weight;
    /// The part of the weight that is rounding.
    int64_t padding;
  };
  std::vector<Layer> layers;
  int64_t weight = 0;
  bool padded = false;
  /// Whether every layer starts at a multiple of what the weights are rounded
  /// to.
  bool aligned = true;
};

/// Everything about a part that does not depend on the capacity.
struct Model {
  struct Node {
    const Item *item = nullptr;
    /// The size of its largest piece.
    int64_t thickness = 0;
    int64_t heaviestStack = 0;
    std::vector<Neighbour> neighbours;
    /// The stacks that it is in, in order, with its weight in each.
    std::vector<std::pair<int, int64_t>> stacks;
    /// The next item that is just like it. That one goes higher, since the two
    /// could be swapped.
    int twin = -1;
    /// The offsets at which it would hit a fixed item.
    RangeSet blocked;

    /// The lowest offset from `offset` up that it could have alone.
    int64_t settle(int64_t offset) const {
      offset = alignUp(offset, item->alignment);
      for (auto it = blocked.after(offset);
           it != blocked.end() && it->low <= offset; ++it)
        offset = std::max(offset, alignUp(it->high, item->alignment));
      return offset;
    }
  };

  explicit Model(const Sections &part);

  /// The pairs of neighbours and the layers that a model would have, at most.
  static int64_t entriesFor(const Sections &part);

  bool isMovable(int item) const { return item < std::ssize(nodes); }

  /// The movable items, which come first in the part.
  std::vector<Node> nodes;
  std::vector<Stack> stacks;
  /// Where each fixed range in a stack starts.
  std::vector<int64_t> fixedStarts;
  /// The end of the highest fixed item.
  int64_t fixedPeak = 0;
};

} // namespace tilewright::packing

#endif // TILEWRIGHT_PACKING_MODEL_H
