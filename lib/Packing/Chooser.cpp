//===- Chooser.cpp - Which item the search places next --------------------===//

#include "Chooser.h"

#include <array>
#include <limits>
#include <numeric>

namespace tilewright::packing {

Chooser::Chooser(const Model &model, Layout &layout, uint32_t seed)
    : model(model), layout(layout), random(seed), ranks(model.nodes.size()),
      agenda(model.stacks.size()), overflows(model.stacks.size()),
      candidates(model.stacks.size()) {
  std::iota(agenda.begin(), agenda.end(), 0);
  std::ranges::stable_sort(agenda, {},
                           [&](int stack) { return layout.headroom(stack); });
  rankItems();
}

/// Long-lived and large items, and those in the fullest stacks, go lowest. No
/// one order of these three suits every problem, so they take turns.
void Chooser::rankItems() {
  std::vector<std::pair<std::array<double, 3>, int>> order;
  order.reserve(ranks.size());
  for (int i = 0; i < std::ssize(ranks); ++i) {
    const Model::Node &node = model.nodes[i];
    double noise = restarts ? static_cast<double>(random() % 1024) / 1024 : 0;
    double width = static_cast<double>(node.item->width()) * (1 + noise);
    double area = width * static_cast<double>(node.thickness);
    auto load = static_cast<double>(node.heaviestStack);
    std::array<std::array<double, 3>, 3> keys = {{{-width, -area, -load},
                                                  {-load, -area, -width},
                                                  {-load, -width, -area}}};
    order.emplace_back(keys[restarts % keys.size()], i);
  }
  std::ranges::sort(order);
  for (int rank = 0; rank < std::ssize(order); ++rank)
    ranks[order[rank].second] = rank;
  layout.spend(64 * ranks.size());
}

void Chooser::restart() {
  ++restarts;
  cursor = 0;
  rankItems();
}

void Chooser::blame(int stack) {
  overflows[stack] += increment;
  auto position = std::ranges::find(agenda, stack);
  layout.spend(position - agenda.begin());
  std::rotate(agenda.begin(), position, position + 1);
}

void Chooser::noteBacktrack() {
  constexpr double kGrowth = 1.05, kRescaleAt = 1e100;
  cursor = 0;
  increment *= kGrowth;
  if (increment < kRescaleAt)
    return;
  for (double &count : overflows)
    count /= increment;
  increment = 1;
}

/// Returns -1 if all of the stack is placed.
int Chooser::lowestIn(int stack) {
  int best = -1;
  for (const Stack::Layer &layer : model.stacks[stack].layers)
    if (model.isMovable(layer.item) && !layout.isPlaced(layer.item) &&
        (best < 0 || precedes(layer.item, best)))
      best = layer.item;
  layout.spend(2 * model.stacks[stack].layers.size());
  return best;
}

/// Builds up the stack that overflowed last, and whatever must go under it, so
/// that the hard stretch of a long problem is settled before the rest.
int Chooser::chooseNearTrouble() {
  int best = lowestIn(agenda[cursor]);
  while (best < 0)
    best = lowestIn(agenda[++cursor]);
  for (int from = -1; from != best;) {
    from = best;
    for (const Neighbour &next : model.nodes[from].neighbours)
      if (!layout.isPlaced(next.item) &&
          layout.level(next.item) < layout.level(from) &&
          precedes(next.item, best))
        best = next.item;
    layout.spend(2 * model.nodes[from].neighbours.size());
  }
  return best;
}

/// Fills the lowest level of all, starting with the stack that has the fewest
/// ways to go on for the trouble that it has caused.
int Chooser::chooseScarcest() {
  int64_t lowest = std::numeric_limits<int64_t>::max();
  for (int i = 0; i < std::ssize(ranks); ++i)
    if (!layout.isPlaced(i))
      lowest = std::min(lowest, layout.level(i));
  std::ranges::fill(candidates, 0);
  for (int i = 0; i < std::ssize(ranks); ++i)
    if (layout.level(i) == lowest) {
      for (auto [stack, weight] : model.nodes[i].stacks)
        ++candidates[stack];
      layout.spend(model.nodes[i].stacks.size());
    }

  int best = -1;
  std::pair<double, int64_t> bestScore;
  for (int stack = 0; stack < std::ssize(candidates); ++stack) {
    if (candidates[stack] == 0)
      continue;
    int64_t slack = layout.headroom(stack) - lowest;
    // With slack, leaving a hole is one more way, and one that fails late.
    int ways = candidates[stack] + (slack > 0 ? 2 : 0);
    std::pair score(ways / (1 + overflows[stack] / increment), slack);
    if (best < 0 || score < bestScore) {
      best = stack;
      bestScore = score;
    }
  }
  layout.spend(2 * (ranks.size() + candidates.size()));
  return lowestIn(best);
}

int Chooser::choose() {
  // Looking at every item for every choice pays only while they are few.
  constexpr size_t kMostToScan = 2000;
  return ranks.size() <= kMostToScan && restarts % 4 != 0 ? chooseScarcest()
                                                          : chooseNearTrouble();
}

} // namespace tilewright::packing
