//===- Search.cpp - The complete search -----------------------------------===//
//
// If a placement exists, then one exists in which nothing can slide down: every
// item rests on the ground, on a fixed item or on another item. The search
// builds such placements from the bottom up.
//
// Each section has a floor, below which all is decided. A step picks a section
// at the bottom of a valley and branches on what starts at its floor: one of
// the items that would rest there, or nothing, in which case the floor rises to
// the next height at which anything could. A section whose floor and remaining
// items exceed the capacity ends the branch.
//
//===----------------------------------------------------------------------===//

#include "Search.h"
#include "RangeSet.h"

#include <limits>
#include <numeric>
#include <random>
#include <utility>

namespace tilewright::packing {
namespace {

constexpr int64_t kNever = std::numeric_limits<int64_t>::max() / 4;
/// Keeps the recursion well inside a thread's stack.
constexpr int kMaxDepth = 12000;

class Searcher {
public:
  Searcher(const Sections &part, int64_t capacity);

  /// One attempt of at most `steps` nodes. Later attempts use other orders.
  Outcome attempt(int64_t &steps, Placement &found);

private:
  Outcome solve(int first, int last, int depth);
  Outcome branch(int first, int last, int depth);
  int pickSection(int first, int last) const;
  bool isCandidate(int item, int64_t height) const {
    return !placed[item] && base[item] == height && rest[item] == height;
  }
  bool isLevel(int item) const;
  int64_t nextHeight(int section) const;
  int64_t settle(int item, int64_t offset) const;
  bool place(int item);
  bool raise(int section, int64_t height);
  bool lift(int item, int64_t height);
  bool tighten();
  void shuffle();

  void set(int64_t &slot, int64_t value) {
    trail.emplace_back(&slot, slot);
    slot = value;
  }
  void undo(size_t mark) {
    for (; trail.size() > mark; trail.pop_back())
      *trail.back().first = trail.back().second;
  }

  const std::vector<Item> &items;
  int sections;
  int64_t capacity;
  int64_t stepsLeft = 0;
  int attempts = 0;
  std::mt19937_64 random; // NOLINT(bugprone-random-generator-seed): repeatable

  // By section.
  std::vector<std::vector<int>> members;
  std::vector<RangeSet> obstacles;
  std::vector<int64_t> floor, remaining;
  /// The unplaced items that tie this section to the one before.
  std::vector<int64_t> ties;
  std::vector<double> failures;

  // By item.
  /// The lowest offset still possible, and the offset at which it would rest on
  /// what is placed. It may be placed only when the two agree.
  std::vector<int64_t> base, rest;
  std::vector<int64_t> placed;
  std::vector<double> priority;

  bool hasObstacles = false;
  int dirtyFirst = 0, dirtyLast = 0;
  std::vector<std::pair<int64_t *, int64_t>> trail;
};

Searcher::Searcher(const Sections &part, int64_t capacity)
    : items(part.items), sections(part.count), capacity(capacity),
      members(sections), obstacles(sections), floor(sections),
      remaining(sections), ties(sections), failures(sections, 1),
      base(items.size()), rest(items.size()), placed(items.size()),
      priority(items.size()) {
  for (int i = 0; i < std::ssize(items); ++i) {
    const Item &item = items[i];
    hasObstacles |= item.fixed.has_value();
    for (const Piece &piece : item.pieces)
      for (int s = piece.first; s < piece.last; ++s) {
        if (item.fixed) {
          obstacles[s].add(*item.fixed, *item.fixed + piece.size);
          continue;
        }
        members[s].push_back(i);
        remaining[s] += piece.size;
      }
    if (!item.fixed)
      for (int s = item.pieces.front().first + 1; s < item.pieces.back().last;
           ++s)
        ++ties[s];
  }
  for (int i = 0; i < std::ssize(items); ++i)
    base[i] = rest[i] = items[i].fixed ? *items[i].fixed : settle(i, 0);
}

/// The lowest aligned offset from `offset` up that clears the fixed items.
int64_t Searcher::settle(int item, int64_t offset) const {
  offset = alignUp(offset, items[item].alignment);
  while (hasObstacles) {
    int64_t next = offset;
    for (const Piece &piece : items[item].pieces)
      for (int s = piece.first; s < piece.last; ++s)
        next = obstacles[s].nextHole(next, piece.size);
    if (next == offset)
      break;
    offset = alignUp(next, items[item].alignment);
  }
  return offset;
}

bool Searcher::lift(int item, int64_t height) {
  if (base[item] >= height)
    return true;
  set(base[item], settle(item, height));
  dirtyFirst = std::min(dirtyFirst, items[item].pieces.front().first);
  dirtyLast = std::max(dirtyLast, items[item].pieces.back().last);
  return base[item] + items[item].size <= capacity;
}

/// Raises each changed section's floor to its lowest item, and checks its room.
bool Searcher::tighten() {
  int first = std::exchange(dirtyFirst, sections);
  int last = std::exchange(dirtyLast, 0);
  for (int s = first; s < last; ++s) {
    if (remaining[s] == 0)
      continue;
    int64_t lowest = kNever;
    for (int item : members[s])
      if (!placed[item] && (lowest = std::min(lowest, base[item])) <= floor[s])
        break;
    if (lowest > floor[s])
      set(floor[s], lowest);
    if (floor[s] + remaining[s] + obstacles[s].bytesAbove(floor[s]) >
        capacity) {
      ++failures[s];
      return false;
    }
  }
  return true;
}

bool Searcher::place(int item) {
  const std::vector<Piece> &pieces = items[item].pieces;
  bool fits = base[item] + items[item].size <= capacity;
  set(placed[item], 1);
  for (int s = pieces.front().first + 1; s < pieces.back().last; ++s)
    set(ties[s], ties[s] - 1);
  for (const Piece &piece : pieces) {
    int64_t top = base[item] + piece.size;
    for (int s = piece.first; s < piece.last; ++s) {
      set(floor[s], top);
      set(remaining[s], remaining[s] - piece.size);
      for (int other : members[s])
        if (!placed[other] && rest[other] < top) {
          set(rest[other], settle(other, top));
          fits &= lift(other, top);
        }
    }
  }
  return tighten() && fits;
}

bool Searcher::raise(int section, int64_t height) {
  if (height + remaining[section] > capacity) {
    ++failures[section];
    return false;
  }
  bool fits = true;
  for (int item : members[section])
    if (!placed[item])
      fits &= lift(item, height);
  return tighten() && fits;
}

/// How low the section's next item can start, if none starts at its floor. It
/// then rests on an item from outside the section.
int64_t Searcher::nextHeight(int section) const {
  int64_t height = kNever;
  int first = section, last = section;
  for (int item : members[section]) {
    if (placed[item])
      continue;
    if (base[item] > floor[section]) {
      height = std::min(height, base[item]);
      continue;
    }
    first = std::min(first, items[item].pieces.front().first);
    last = std::max(last, items[item].pieces.back().last);
  }
  for (int s = first; s < last; ++s)
    for (int item : members[s]) {
      if (placed[item])
        continue;
      const std::vector<Piece> &pieces = items[item].pieces;
      if (std::ranges::none_of(pieces, [&](const Piece &piece) {
            return piece.first <= section && section < piece.last;
          }))
        for (const Piece &piece : pieces)
          height = std::min(height, base[item] + piece.size);
    }
  return std::max(height, floor[section] + 1);
}

/// Whether nothing could still go underneath the item.
bool Searcher::isLevel(int item) const {
  for (const Piece &piece : items[item].pieces)
    for (int s = piece.first; s < piece.last; ++s)
      if (floor[s] != base[item])
        return false;
  return true;
}

/// The valley section with the fewest choices for the failures that it has
/// caused. The lowest section of all always qualifies.
int Searcher::pickSection(int first, int last) const {
  int best = -1;
  double bestScore = 0;
  for (int s = first; s < last; ++s) {
    int choices = floor[s] + remaining[s] < capacity;
    bool level = true;
    for (int item : members[s])
      if (!placed[item] && base[item] == floor[s]) {
        choices += isCandidate(item, floor[s]);
        if (level = isLevel(item); !level)
          break;
      }
    double score = (choices - 1) / failures[s];
    if (level && (best < 0 || score < bestScore)) {
      best = s;
      bestScore = score;
    }
  }
  return best;
}

Outcome Searcher::branch(int first, int last, int depth) {
  if (--stepsLeft < 0 || depth > kMaxDepth)
    return Outcome::BudgetSpent;
  // Sections in the gaps of an item's life can be empty.
  int section = -1;
  for (int s = first; s < last && section < 0;) {
    int end = s;
    while (end < last && remaining[end] > 0)
      ++end;
    section = pickSection(s, end);
    s = end + 1;
  }

  std::vector<int> candidates;
  for (int item : members[section])
    if (isCandidate(item, floor[section]))
      candidates.push_back(item);
  std::ranges::stable_sort(candidates, std::greater(),
                           [&](int item) { return priority[item]; });
  size_t mark = trail.size();
  for (int item : candidates) {
    Outcome outcome =
        place(item) ? solve(first, last, depth + 1) : Outcome::Impossible;
    if (outcome != Outcome::Impossible)
      return outcome;
    undo(mark);
  }
  return raise(section, nextHeight(section)) ? solve(first, last, depth + 1)
                                             : Outcome::Impossible;
}

/// Solves each run of sections that unplaced items tie together on its own.
Outcome Searcher::solve(int first, int last, int depth) {
  while (first < last) {
    int end = first + 1;
    while (end < last && ties[end] > 0)
      ++end;
    if (remaining[first] > 0)
      if (Outcome outcome = branch(first, end, depth);
          outcome != Outcome::Placed)
        return outcome;
    first = end;
  }
  return Outcome::Placed;
}

void Searcher::shuffle() {
  for (size_t i = 0; i < items.size(); ++i) {
    double noise = attempts ? static_cast<double>(random() % 1024) / 1024 : 0;
    priority[i] = static_cast<double>(items[i].width()) *
                  static_cast<double>(items[i].size) * (1 + noise);
  }
  ++attempts;
}

Outcome Searcher::attempt(int64_t &steps, Placement &found) {
  shuffle();
  undo(0);
  stepsLeft = steps;
  dirtyFirst = 0;
  dirtyLast = sections;
  Outcome outcome = tighten() ? solve(0, sections, 0) : Outcome::Impossible;
  steps -= std::max<int64_t>(stepsLeft, 0);
  if (outcome == Outcome::Placed) {
    found = {base, 0};
    for (size_t i = 0; i < items.size(); ++i)
      if (!items[i].fixed)
        found.peak = std::max(found.peak, base[i] + items[i].size);
  }
  return outcome;
}

} // namespace

Outcome search(const Sections &part, int64_t capacity, int64_t &budget,
               Placement &found) {
  if (budget <= 0)
    return Outcome::BudgetSpent;
  Searcher searcher(part, capacity);
  for (int64_t limit = 4 * std::ssize(part.items) + 100; budget > 0;
       limit += limit / 8) {
    int64_t steps = std::min(limit, budget);
    Outcome outcome = searcher.attempt(steps, found);
    budget -= steps;
    if (outcome != Outcome::BudgetSpent)
      return outcome;
  }
  return Outcome::BudgetSpent;
}

} // namespace tilewright::packing
