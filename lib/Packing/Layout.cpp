//===- Layout.cpp - A partial placement -----------------------------------===//

#include "Layout.h"

#include <utility>

namespace tilewright::packing {

Layout::Layout(const Model &model, int64_t capacity)
    : model(model), capacity(capacity),
      scratch(model.nodes.size() + model.fixedStarts.size()) {
  for (const Model::Node &node : model.nodes) {
    bases.push_back(node.settle(0));
    int64_t alignment = node.item->alignment;
    ceilings.push_back((capacity - node.item->size) / alignment * alignment);
  }
  levels = bases;
  for (int64_t start : model.fixedStarts) {
    levels.push_back(start);
    ceilings.push_back(start);
  }
  for (const Stack &stack : model.stacks)
    headrooms.push_back(capacity - stack.weight);
  spend(64 * bases.size());
}

void Layout::place(int item) {
  levels[item] = kPlaced;
  for (auto [stack, weight] : model.nodes[item].stacks)
    headrooms[stack] += weight;
  spend(2 * model.nodes[item].stacks.size());
}

void Layout::unplace(int item) {
  levels[item] = bases[item];
  for (auto [stack, weight] : model.nodes[item].stacks)
    headrooms[stack] -= weight;
}

/// How far past the capacity the weights of a padded stack can go, with the
/// best of its unplaced layers on top. Alignment can make it negative.
int64_t Layout::allowance(const Stack &stack) const {
  int64_t most = stack.aligned ? -capacity : 0;
  for (const Stack::Layer &layer : stack.layers)
    if (!isPlaced(layer.item))
      most = std::max(most, stack.aligned
                                ? ceilings[layer.item] + layer.weight - capacity
                                : layer.padding);
  return most;
}

/// The lowest of the layers left must start at `reach` or below. Each layer
/// that can is taken off, which extends the reach by its weight. Any that
/// remain are too high. The loops avoid branches, which would be unpredictable.
bool Layout::findExcess(int stack, int64_t changed,
                        std::vector<Bound> &conflict) {
  const std::vector<Stack::Layer> &layers = model.stacks[stack].layers;
  int64_t reach = headrooms[stack];
  if (model.stacks[stack].padded) {
    reach += allowance(model.stacks[stack]);
    spend(layers.size());
  }

  size_t left = 0;
  auto sift = [&](const Stack::Layer &layer) {
    int64_t start = levels[layer.item];
    bool unplaced = start != kPlaced, tooHigh = start > reach;
    scratch[left] = &layer;
    left += unplaced && tooHigh;
    reach += unplaced && !tooHigh ? layer.weight : 0;
  };
  for (size_t i = 0; i < layers.size(); ++i) {
    sift(layers[i]);
    if (reach >= changed) {
      spend(i + 1);
      return false;
    }
  }
  spend(layers.size());
  for (size_t before = 0; left != before;) {
    before = std::exchange(left, 0);
    for (size_t i = 0; i < before; ++i)
      sift(*scratch[i]);
    spend(before);
    if (reach >= changed)
      return false;
  }
  for (size_t i = 0; i < left; ++i)
    if (model.isMovable(scratch[i]->item))
      conflict.push_back({scratch[i]->item, reach + 1});
  return left > 0;
}

} // namespace tilewright::packing
