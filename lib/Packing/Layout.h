//===- Layout.h - A partial placement -------------------------------------===//

#ifndef TILEWRIGHT_PACKING_LAYOUT_H
#define TILEWRIGHT_PACKING_LAYOUT_H

#include "Model.h"

namespace tilewright::packing {

/// The claim that an item starts at `height` or higher.
struct Bound {
  int item;
  int64_t height;
};

/// The state of a search. Each item has a base, the lowest offset still open to
/// it. A placed item stays at its base, below all its unplaced neighbours.
class Layout {
public:
  /// The `level` of a placed item.
  static constexpr int64_t kPlaced = -1;

  Layout(const Model &model, int64_t capacity);

  int64_t base(int item) const { return bases[item]; }
  /// The base of an unplaced item, or the start of a fixed range.
  int64_t level(int item) const { return levels[item]; }
  bool isPlaced(int item) const { return levels[item] == kPlaced; }
  bool holds(Bound bound) const { return bases[bound.item] >= bound.height; }
  /// The highest offset at which the rest of a stack could start.
  int64_t headroom(int stack) const { return headrooms[stack]; }

  void setBase(int item, int64_t base) { bases[item] = levels[item] = base; }
  void place(int item);
  void unplace(int item);

  /// Whether some of a stack's unplaced layers start too high to fit. If so,
  /// appends bounds that hold and cannot all be met to `conflict`. Looks only
  /// for layers that start at `changed` or below.
  bool overflows(int stack, int64_t changed, std::vector<Bound> &conflict) {
    return (headrooms[stack] < changed || model.stacks[stack].padded) &&
           findExcess(stack, changed, conflict);
  }

  /// Counts inner-loop iterations, the measure behind the budget.
  void spend(size_t amount) { work += static_cast<int64_t>(amount); }
  int64_t spent() const { return work; }

private:
  int64_t allowance(const Stack &stack) const;
  bool findExcess(int stack, int64_t changed, std::vector<Bound> &conflict);

  const Model &model;
  int64_t capacity;
  std::vector<int64_t> bases, levels, headrooms;
  /// The highest offset of each item and fixed range.
  std::vector<int64_t> ceilings;
  std::vector<const Stack::Layer *> scratch;
  int64_t work = 0;
};

} // namespace tilewright::packing

#endif // TILEWRIGHT_PACKING_LAYOUT_H
