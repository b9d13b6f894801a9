//===- Chooser.h - Which item the search places next ----------------------===//
//
// The choice decides how fast the search is, never what it can find.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_PACKING_CHOOSER_H
#define TILEWRIGHT_PACKING_CHOOSER_H

#include "Layout.h"

#include <random>

namespace tilewright::packing {

class Chooser {
public:
  Chooser(const Model &model, Layout &layout, uint32_t seed);

  /// An unplaced item that has no unplaced neighbour with a lower base.
  int choose();

  /// Steers later choices towards a stack that has overflowed.
  void blame(int stack);
  /// Call after items have been unplaced.
  void noteBacktrack();
  /// Moves on to another strategy and another order of the items.
  void restart();

private:
  void rankItems();
  int chooseNearTrouble();
  int chooseScarcest();
  int lowestIn(int stack);
  /// Of two unplaced items, whether the first should go in first.
  bool precedes(int a, int b) const {
    return std::pair(layout.level(a), ranks[a]) <
           std::pair(layout.level(b), ranks[b]);
  }

  const Model &model;
  Layout &layout;
  std::minstd_rand random;
  int restarts = 0;
  std::vector<int> ranks;

  /// The stacks, the last to overflow first. Those before `cursor` are placed.
  std::vector<int> agenda;
  size_t cursor = 0;
  /// How often each stack has overflowed. Recent times weigh more, because
  /// `increment` keeps growing.
  std::vector<double> overflows;
  double increment = 1;
  std::vector<int> candidates;
};

} // namespace tilewright::packing

#endif // TILEWRIGHT_PACKING_CHOOSER_H
