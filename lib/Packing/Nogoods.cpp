//===- Nogoods.cpp - What a search has learnt -----------------------------===//

#include "Nogoods.h"

#include <functional>

namespace tilewright::packing {

/// Returns false if every bound holds.
bool Nogoods::watch(size_t nogood) {
  std::vector<Bound> &bounds = nogoods[nogood].bounds;
  auto open = std::ranges::find_if_not(
      bounds, [&](Bound bound) { return layout.holds(bound); });
  layout.spend(open - bounds.begin() + 16);
  if (open == bounds.end())
    return false;
  watches[open->item].push_back({open->height, nogood});
  // Bounds that are often open drift to the front, and are found sooner.
  std::iter_swap(open, bounds.begin() + (open - bounds.begin()) / 2);
  return true;
}

void Nogoods::add(std::vector<Bound> bounds) {
  totalBounds += bounds.size();
  nogoods.push_back({std::move(bounds), ++clock});
  watch(nogoods.size() - 1);
}

const std::vector<Bound> *Nogoods::findViolated(int item) {
  std::vector<Watch> &list = watches[item];
  layout.spend(list.size());
  for (size_t i = 0; i < list.size();) {
    auto [height, nogood] = list[i];
    if (height > layout.base(item)) {
      ++i;
      continue;
    }
    if (!watch(nogood)) {
      nogoods[nogood].lastUse = ++clock;
      return &nogoods[nogood].bounds;
    }
    list[i] = list.back();
    list.pop_back();
  }
  return nullptr;
}

void Nogoods::prune() {
  constexpr size_t kMostNogoods = 4000, kMostBounds = 1 << 21;
  if (nogoods.size() <= kMostNogoods && totalBounds <= kMostBounds)
    return;
  std::ranges::sort(nogoods, std::greater(), &Nogood::lastUse);
  nogoods.resize(nogoods.size() / 2);
  for (std::vector<Watch> &list : watches)
    list.clear();
  totalBounds = 0;
  for (size_t i = 0; i < nogoods.size(); ++i) {
    totalBounds += nogoods[i].bounds.size();
    watch(i);
  }
}

} // namespace tilewright::packing
