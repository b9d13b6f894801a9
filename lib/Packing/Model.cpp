//===- Model.cpp - A part's constraints, as the search reads them ---------===//

#include "Model.h"

#include <numeric>
#include <tuple>

namespace tilewright::packing {
namespace {

/// Calls `visit(a, sizeOfA, b, sizeOfB)` once for each pair of pieces that
/// share a section.
template <typename Visit>
void forEachMeeting(const Sections &part, const Visit &visit) {
  std::vector<std::pair<Piece, int>> pieces;
  for (int i = 0; i < std::ssize(part.items); ++i)
    for (const Piece &piece : part.items[i].pieces)
      pieces.emplace_back(piece, i);
  std::ranges::sort(pieces, {}, [](const auto &entry) {
    return std::pair(entry.first.first, entry.second);
  });
  for (auto a = pieces.begin(); a != pieces.end(); ++a)
    for (auto b = a + 1; b != pieces.end() && b->first.first < a->first.last;
         ++b)
      visit(a->second, a->first.size, b->second, b->first.size);
}

void linkNeighbours(const Sections &part, Model &model) {
  auto link = [&](int a, int64_t sizeOfA, int b, int64_t sizeOfB) {
    if (part.items[a].fixed)
      return;
    if (std::optional<int64_t> fixed = part.items[b].fixed)
      model.nodes[a].blocked.add(*fixed - sizeOfA + 1, *fixed + sizeOfB);
    else
      model.nodes[a].neighbours.push_back({b, sizeOfA, sizeOfB});
  };
  forEachMeeting(part, [&](int a, int64_t sizeOfA, int b, int64_t sizeOfB) {
    link(a, sizeOfA, b, sizeOfB);
    link(b, sizeOfB, a, sizeOfA);
  });

  // Items of several pieces can meet several times.
  std::vector<size_t> position(model.nodes.size());
  for (Model::Node &node : model.nodes) {
    std::vector<Neighbour> &list = node.neighbours;
    size_t kept = 0;
    for (Neighbour next : list) {
      size_t &at = position[next.item];
      if (at >= kept || list[at].item != next.item)
        list[at = kept++] = next;
      list[at].ifAbove = std::max(list[at].ifAbove, next.ifAbove);
      list[at].ifBelow = std::max(list[at].ifBelow, next.ifBelow);
    }
    list.resize(kept);
  }
}

void linkTwins(Model &model) {
  auto shape = [&](int i) {
    const Item &item = *model.nodes[i].item;
    return std::tie(item.size, item.alignment, item.pieces);
  };
  std::vector<int> order(model.nodes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, shape);
  for (size_t i = 1; i < order.size(); ++i)
    if (shape(order[i - 1]) == shape(order[i]))
      model.nodes[order[i - 1]].twin = order[i];
}

/// Adds `plain` again in whole grains, if that shows room lost to alignment.
void addRoundedStack(Model &model, size_t plain, int64_t grain) {
  Stack rounded;
  for (Stack::Layer layer : model.stacks[plain].layers) {
    int64_t fixed = layer.item - std::ssize(model.nodes);
    int64_t start = fixed >= 0 ? model.fixedStarts[fixed]
                               : model.nodes[layer.item].item->alignment;
    int64_t weight = roundToGrain(layer.weight, start, grain);
    int64_t padding = std::max<int64_t>(weight - layer.weight, 0);
    if (weight > 0)
      rounded.layers.push_back({layer.item, weight, padding});
    rounded.aligned &= start % grain == 0;
    rounded.padded |= padding > 0;
  }
  if (rounded.padded)
    model.stacks.push_back(std::move(rounded));
}

void buildStacks(const Sections &part, Model &model) {
  std::vector<Stack> plain(part.count);
  std::vector<RangeSet> taken(part.count);
  for (int i = 0; i < std::ssize(part.items); ++i) {
    const Item &item = part.items[i];
    for (const Piece &piece : item.pieces)
      for (int s = piece.first; s < piece.last; ++s)
        if (item.fixed)
          taken[s].add(*item.fixed, *item.fixed + piece.size);
        else
          plain[s].layers.push_back({i, piece.size, 0});
  }

  std::vector<int64_t> grains = grainsOf(part.items);
  for (int s = 0; s < part.count; ++s) {
    if (plain[s].layers.empty())
      continue;
    for (auto [low, high] : taken[s]) {
      auto item =
          static_cast<int>(model.nodes.size() + model.fixedStarts.size());
      plain[s].layers.push_back({item, high - low, 0});
      model.fixedStarts.push_back(low);
      model.fixedPeak = std::max(model.fixedPeak, high);
    }
    size_t index = model.stacks.size();
    model.stacks.push_back(std::move(plain[s]));
    for (int64_t grain : grains)
      addRoundedStack(model, index, grain);
  }

  for (int s = 0; s < std::ssize(model.stacks); ++s) {
    Stack &stack = model.stacks[s];
    for (const Stack::Layer &layer : stack.layers)
      stack.weight += layer.weight;
    for (const Stack::Layer &layer : stack.layers)
      if (model.isMovable(layer.item)) {
        Model::Node &node = model.nodes[layer.item];
        node.stacks.emplace_back(s, layer.weight);
        node.heaviestStack = std::max(node.heaviestStack, stack.weight);
      }
  }
}

} // namespace

Model::Model(const Sections &part) {
  for (const Item &item : part.items)
    if (!item.fixed) {
      Node &node = nodes.emplace_back();
      node.item = &item;
      node.thickness = std::ranges::max(item.pieces, {}, &Piece::size).size;
    }
  linkNeighbours(part, *this);
  linkTwins(*this);
  buildStacks(part, *this);
}

int64_t Model::entriesFor(const Sections &part) {
  std::vector<int64_t> starts(part.count + 1), ends(part.count + 1);
  for (const Item &item : part.items)
    for (const Piece &piece : item.pieces) {
      ++starts[piece.first];
      ++ends[piece.last];
    }
  int64_t live = 0, meetings = 0, layers = 0;
  for (int s = 0; s < part.count; ++s) {
    live += starts[s] - ends[s];
    meetings += starts[s] * live;
    layers += live;
  }
  return meetings + layers * (1 + std::ssize(grainsOf(part.items)));
}

} // namespace tilewright::packing
