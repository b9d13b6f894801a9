//===- FirstFit.cpp - Greedy placement ------------------------------------===//

#include "FirstFit.h"
#include "RangeSet.h"

#include <array>
#include <bit>
#include <map>

namespace tilewright::packing {
namespace {

/// The addresses in use, as a segment tree over sections, so that placing an
/// item touches a logarithmic number of sets however long it lives.
class Occupancy {
public:
  explicit Occupancy(const Sections &part)
      : sections(part.count), nodes(2 * static_cast<size_t>(sections)) {
    for (const Item &item : part.items)
      for (const Piece &piece : item.pieces)
        visit(piece, 0, 0, sections,
              [](Node &node, bool whole) { node.spanned |= whole; });
  }

  void clear() {
    for (Node &node : nodes) {
      node.somewhere.clear();
      node.throughout.clear();
    }
    bookmarks.clear();
  }

  void occupy(const Item &item, int64_t offset) {
    for (const Piece &piece : item.pieces)
      visit(piece, 0, 0, sections, [&](Node &node, bool whole) {
        if (node.spanned)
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
    int64_t offset = 0;
    if (climb(item, offset))
      return offset;
    // Passing the same small holes for every item would take quadratic time.
    // Go on from where the last such item gave up, and failing that, on top.
    int64_t &bookmark =
        bookmarks[{std::bit_width<uint64_t>(item.size), item.alignment}];
    offset = std::max(offset, bookmark);
    bool found = climb(item, offset);
    bookmark = offset;
    if (!found)
      for (auto [set, size] : inTheWay)
        offset = std::max(offset, alignUp(set->top(), item.alignment));
    return offset;
  }

private:
  struct Node {
    RangeSet somewhere, throughout;
    /// Whether a piece covers all of it. If not, `somewhere` is never read.
    bool spanned = false;
  };

  /// Raises `offset` to the next hole. Gives up after passing many ranges.
  bool climb(const Item &item, int64_t &offset) const {
    int patience = 512;
    for (int64_t before = -1; before != offset;) {
      before = offset;
      for (auto [set, size] : inTheWay)
        for (auto it = set->after(offset);
             it != set->end() && it->low < offset + size; ++it) {
          offset = std::max(offset, alignUp(it->high, item.alignment));
          if (--patience == 0)
            return false;
        }
    }
    return true;
  }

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
  /// By the magnitude of the size, and the alignment.
  std::map<std::pair<int, int64_t>, int64_t> bookmarks;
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

Placement placeInOrder(const Sections &part, Key (*keyOf)(const Item &),
                       Occupancy &occupancy) {
  Placement placement{Offsets(part.items.size())};
  occupancy.clear();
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
  Occupancy occupancy(part);
  Placement best = placeInOrder(part, kOrders.front(), occupancy);
  for (size_t i = 1; i < kOrders.size() && best.peak > goodEnough; ++i)
    if (Placement next = placeInOrder(part, kOrders[i], occupancy);
        next.peak < best.peak)
      best = std::move(next);
  return best;
}

} // namespace tilewright::packing
