//===- FirstFit.cpp - Greedy placement ------------------------------------===//

#include "FirstFit.h"
#include "RangeSet.h"

#include <array>
#include <numeric>

namespace tilewright::packing {
namespace {

/// The addresses in use, as a segment tree over sections, so that placing an
/// item touches a logarithmic number of sets however long it lives.
class Occupancy {
public:
  explicit Occupancy(int sections)
      : sections(sections), nodes(2 * static_cast<size_t>(sections)) {}

  void occupy(const Item &item, int64_t offset) {
    for (const Piece &piece : item.pieces)
      visit(piece, 0, 0, sections, [&](Node &node, bool whole) {
        node.somewhere.add(offset, offset + piece.size);
        if (whole)
          node.throughout.add(offset, offset + piece.size);
      });
  }

  int64_t lowestHole(const Item &item) {
    inTheWay.clear();
    for (const Piece &piece : item.pieces)
      visit(piece, 0, 0, sections, [&](Node &node, bool whole) {
        const RangeSet &set = whole ? node.somewhere : node.throughout;
        if (!set.empty())
          inTheWay.emplace_back(&set, piece.size);
      });
    for (int64_t offset = 0;;) {
      int64_t next = offset;
      for (auto [set, size] : inTheWay)
        next = alignUp(set->nextHole(next, size), item.alignment);
      if (next == offset)
        return offset;
      offset = next;
    }
  }

private:
  struct Node {
    RangeSet somewhere, throughout;
  };

  template <typename Callback>
  void visit(const Piece &piece, int node, int first, int last,
             const Callback &callback) {
    bool whole = piece.first <= first && last <= piece.last;
    callback(nodes[node], whole);
    if (whole)
      return;
    int middle = (first + last) / 2;
    if (piece.first < middle)
      visit(piece, node + 1, first, middle, callback);
    if (middle < piece.last)
      visit(piece, node + 2 * (middle - first), middle, last, callback);
  }

  int sections;
  std::vector<Node> nodes;
  std::vector<std::pair<const RangeSet *, int64_t>> inTheWay;
};

/// Items with smaller keys go first.
using Key = std::array<int64_t, 3>;

/// An item whose size is no multiple of its alignment wastes least on top.
int64_t isRagged(const Item &item) { return item.size % item.alignment != 0; }

constexpr std::array<Key (*)(const Item &), 5> kOrders = {
    [](const Item &i) { return Key{isRagged(i), -i.alignment, -i.size}; },
    [](const Item &i) { return Key{-i.size, -i.width(), 0}; },
    [](const Item &i) { return Key{-i.width(), isRagged(i), -i.size}; },
    [](const Item &i) { return Key{i.pieces.front().first, -i.size, 0}; },
    [](const Item &i) { return Key{-i.pieces.back().last, -i.size, 0}; },
};

Placement placeInOrder(const Sections &part, Key (*keyOf)(const Item &)) {
  Placement placement{Offsets(part.items.size())};
  Occupancy occupancy(part.count);
  std::vector<std::pair<Key, size_t>> order;
  for (size_t i = 0; i < part.items.size(); ++i) {
    const Item &item = part.items[i];
    if (item.fixed)
      occupancy.occupy(item, placement.offsets[i] = *item.fixed);
    else
      order.emplace_back(keyOf(item), i);
  }
  std::ranges::sort(order);
  for (const auto &[key, i] : order) {
    const Item &item = part.items[i];
    int64_t offset = placement.offsets[i] = occupancy.lowestHole(item);
    occupancy.occupy(item, offset);
    placement.peak = std::max(placement.peak, offset + item.size);
  }
  return placement;
}

} // namespace

Placement firstFit(const Sections &part, int64_t goodEnough) {
  Placement best = placeInOrder(part, kOrders.front());
  for (size_t i = 1; i < kOrders.size() && best.peak > goodEnough; ++i)
    if (Placement next = placeInOrder(part, kOrders[i]); next.peak < best.peak)
      best = std::move(next);
  return best;
}

} // namespace tilewright::packing
