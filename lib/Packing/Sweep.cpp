//===- Sweep.cpp - A search near what an allocator would do ---------------===//
//
// A program that was tuned until some allocator just fitted it has a placement
// with few alternatives, which the complete search is slow to come upon. A beam
// search in order of time finds it.
//
//===----------------------------------------------------------------------===//

#include "Sweep.h"

#include <array>
#include <numeric>
#include <set>

namespace tilewright::packing {
namespace {

constexpr int64_t kVisitsPerStep = 24;
constexpr size_t kNone = SIZE_MAX;

struct Placed {
  int64_t offset;
  const Item *item;
};

struct State {
  /// The items that are still to be live, by offset.
  std::vector<Placed> placed;
  /// How often it has departed from first fit, and from best fit.
  std::array<int, 2> departures = {};
  /// Its latest entry in the history.
  size_t last = kNone;
};

/// A place for the next item in one state.
struct Move {
  size_t state;
  int64_t offset;
  std::array<int, 2> departures;
  /// The largest hole that is left.
  int64_t room;

  auto rank() const { return std::pair(std::ranges::min(departures), -room); }
};

bool meet(const Item &a, const Item &b) {
  auto x = a.pieces.begin(), y = b.pieces.begin();
  while (x != a.pieces.end() && y != b.pieces.end())
    if (x->last <= y->first)
      ++x;
    else if (y->last <= x->first)
      ++y;
    else
      return true;
  return false;
}

class Sweep {
public:
  Sweep(const Sections &part, int64_t capacity, size_t width)
      : capacity(capacity), width(width), states(1) {
    for (const Item &item : part.items)
      if (item.fixed)
        states[0].placed.push_back({*item.fixed, &item});
    std::ranges::stable_sort(states[0].placed, {}, &Placed::offset);
  }

  /// Returns whether any state has room for it.
  bool add(const Item &item) {
    std::vector<Move> moves;
    for (size_t index = 0; index < states.size(); ++index)
      addMoves(index, item, moves);
    std::ranges::stable_sort(moves, {}, &Move::rank);

    std::vector<State> next;
    std::set<uint64_t> seen;
    for (const Move &move : moves) {
      if (next.size() == width)
        break;
      const State &old = states[move.state];
      State state = {old.placed, move.departures, history.size()};
      state.placed.insert(std::ranges::upper_bound(state.placed, move.offset,
                                                   {}, &Placed::offset),
                          {move.offset, &item});
      visits += 16 + std::ssize(state.placed);
      if (!seen.insert(hashOf(state)).second)
        continue;
      history.emplace_back(old.last, move.offset);
      next.push_back(std::move(state));
    }
    states = std::move(next);
    return !states.empty();
  }

  /// The offsets in the best state, the last item's first.
  Offsets offsets() const {
    Offsets found;
    for (size_t at = states[0].last; at != kNone; at = history[at].first)
      found.push_back(history[at].second);
    return found;
  }

  int64_t steps() const { return 1 + visits / kVisitsPerStep; }

private:
  struct Hole {
    int64_t low, high;
    int64_t size() const { return high - low; }
  };

  static uint64_t hashOf(const State &state) {
    uint64_t hash = state.departures[0] < state.departures[1];
    for (const Placed &each : state.placed)
      hash = (hash ^ (each.offset + (each.item->buffer << 40))) *
             0x9E3779B97F4A7C15;
    return hash;
  }

  void addMoves(size_t index, const Item &item, std::vector<Move> &moves) {
    State &state = states[index];
    visits += 16 + 2 * std::ssize(state.placed);
    std::erase_if(state.placed, [&](const Placed &each) {
      return each.item->pieces.back().last <= item.pieces.front().first;
    });
    holes.clear();
    std::array<int64_t, 2> largest = {};
    int64_t low = 0;
    auto closeHole = [&](int64_t high) {
      largest[1] = std::max(largest[1], std::min(largest[0], high - low));
      largest[0] = std::max(largest[0], high - low);
      if (alignUp(low, item.alignment) + item.size <= high)
        holes.push_back({low, high});
    };
    for (const Placed &each : state.placed)
      if (meet(*each.item, item)) {
        closeHole(std::min(each.offset, capacity));
        low = std::max(low, each.offset + each.item->size);
      }
    closeHole(capacity);

    auto tightest = std::ranges::min_element(holes, {}, &Hole::size);
    for (auto hole = holes.begin(); hole != holes.end(); ++hole) {
      int64_t room = hole->size() < largest[0]
                         ? largest[0]
                         : std::max(largest[1], largest[0] - item.size);
      int64_t bottom = alignUp(hole->low, item.alignment);
      int64_t top = (hole->high - item.size) / item.alignment * item.alignment;
      // A choice that neither allocator would make counts double.
      int cost = hole == holes.begin() || hole == tightest ? 1 : 2;
      auto [first, best] = state.departures;
      moves.push_back({index,
                       bottom,
                       {first + (hole == holes.begin() ? 0 : cost),
                        best + (hole == tightest ? 0 : cost)},
                       room});
      if (top != bottom)
        moves.push_back({index, top, {first + 2, best + 2}, room});
      visits += 16;
    }
  }

  int64_t capacity;
  size_t width;
  std::vector<State> states;
  /// The entry before, and an offset.
  std::vector<std::pair<size_t, int64_t>> history;
  /// Those that the present item fits in.
  std::vector<Hole> holes;
  int64_t visits = 0;
};

} // namespace

SearchResult sweep(const Sections &part, int64_t capacity, size_t width,
                   int64_t budget, Placement &placement) {
  std::vector<size_t> order(part.items.size());
  std::iota(order.begin(), order.end(), 0);
  std::erase_if(order, [&](size_t i) { return part.items[i].fixed; });
  std::ranges::sort(order, {}, [&](size_t i) {
    return std::pair(part.items[i].pieces.front().first, part.items[i].buffer);
  });
  Sweep beam(part, capacity, width);
  for (size_t i : order)
    if (!beam.add(part.items[i]) || beam.steps() > budget)
      return {Outcome::BudgetSpent, std::min(beam.steps(), budget)};

  placement.peak = 0;
  for (int64_t offset : beam.offsets()) {
    size_t i = order.back();
    order.pop_back();
    placement.offsets[i] = offset;
    placement.peak = std::max(placement.peak, offset + part.items[i].size);
  }
  return {Outcome::Placed, beam.steps()};
}

} // namespace tilewright::packing
