//===- Search.cpp - The complete search -----------------------------------===//
//
// The search builds a placement from the bottom up and learns from its
// conflicts, as a SAT solver does. All that it knows is lower bounds on
// offsets.
//
// A decision takes an item that is as low as any unplaced neighbour, and puts
// it under all of them, which lifts them. A conflict is a set of items, each
// with a bound, that cannot be packed even with all other items gone. Going
// back along the trail, each bound is replaced by those that caused it, until a
// decision is among the causes; the decisions on the way had no part in it.
// That decision's item cannot be under all of the conflict's items that it
// lifted, so it rises to the top of the lowest of them, and the search goes on
// from there.
//
// Every inference is sound and every refutation raises a base, so the search
// ends, with a placement or with a conflict that rests on no decision. Restarts
// keep that true by coming ever more rarely.
//
//===----------------------------------------------------------------------===//

#include "Search.h"
#include "Chooser.h"
#include "Nogoods.h"

#include <limits>

namespace tilewright::packing {
namespace {

/// Makes a step take about half a microsecond.
constexpr int64_t kWorkPerStep = 256;

/// A set of bounds, with the highest for each item. A bound of 0 always holds,
/// but still records that the conflict needs the item to exist.
class Conflict {
public:
  explicit Conflict(size_t items) : heights(items, kAbsent) {}

  void add(Bound bound) {
    int64_t &height = heights[bound.item];
    if (height == kAbsent)
      members.push_back(bound.item);
    height = std::max({height, bound.height, int64_t{0}});
  }
  void relax(int item) { heights[item] = 0; }
  int64_t heightOf(int item) const { return heights[item]; }
  const std::vector<int> &items() const { return members; }

  void appendTo(std::vector<Bound> &bounds) const {
    for (int item : members)
      bounds.push_back({item, heights[item]});
  }
  void clear() {
    for (int item : members)
      heights[item] = kAbsent;
    members.clear();
  }

private:
  static constexpr int64_t kAbsent = -1;
  std::vector<int64_t> heights;
  std::vector<int> members;
};

class Searcher {
public:
  Searcher(const Model &model, int64_t capacity, uint32_t seed)
      : model(model), capacity(capacity), layout(model, capacity),
        nogoods(model, layout), chooser(model, layout, seed),
        conflict(model.nodes.size()) {}

  Outcome run(int64_t budget, const Interrupt &interrupt);
  int64_t steps() const { return layout.spent() / kWorkPerStep; }
  int64_t offsetOf(int item) const { return layout.base(item); }

private:
  /// An entry of the trail.
  struct Change {
    enum Kind : uint8_t {
      /// The item was placed.
      Decided,
      /// It rose over the last item placed, whose `cause`-th neighbour it is.
      Lifted,
      /// It rose over its twin, `cause`.
      Ordered,
      /// It rose because placing it failed; see `Refutation`.
      Refuted,
      /// It has its first base, which has yet to be propagated.
      Initial
    } kind;
    int item;
    int cause = 0;
    int64_t oldBase = 0;
    /// The new base, before alignment and fixed items raised it further.
    int64_t height = 0;
  };

  /// While the `premises` hold, an item lies above one of the `supports`, whose
  /// heights are the distances that it would keep. Both are ranges of
  /// `reasons`.
  struct Refutation {
    size_t premises, supports;
  };

  void decide(int item);
  void raise(Change::Kind kind, int item, int64_t height, int cause = 0);
  void undo();
  bool propagate();
  bool backtrack();
  void explain(const Change &change);
  bool canSink(int item) const;
  void refute(int item);

  const Model &model;
  int64_t capacity;
  Layout layout;
  Nogoods nogoods;
  Chooser chooser;

  std::vector<Change> trail;
  /// The changes before this one have been propagated.
  size_t propagated = 0;
  size_t placed = 0;
  std::vector<Refutation> refutations;
  std::vector<Bound> reasons;

  /// The conflict as `propagate` found it, and as `backtrack` rewrites it.
  std::vector<Bound> found;
  Conflict conflict;
  /// Whether `conflict` says more than `propagate` could find again by itself.
  bool worthLearning = false;
  /// What the latest decision adds to the conflict: its `item`-th neighbour has
  /// to start at `height` or above.
  std::vector<Bound> lifts;
};

void Searcher::raise(Change::Kind kind, int item, int64_t height, int cause) {
  trail.push_back({kind, item, cause, layout.base(item), height});
  layout.setBase(item, model.nodes[item].settle(height));
}

void Searcher::decide(int item) {
  trail.push_back({Change::Decided, item});
  layout.place(item);
  ++placed;
  const std::vector<Neighbour> &neighbours = model.nodes[item].neighbours;
  for (int i = 0; i < std::ssize(neighbours); ++i) {
    int other = neighbours[i].item;
    int64_t height = layout.base(item) + neighbours[i].ifAbove;
    if (!layout.isPlaced(other) && layout.level(other) < height)
      raise(Change::Lifted, other, height, i);
  }
  layout.spend(neighbours.size() + 32);
}

void Searcher::undo() {
  const Change &change = trail.back();
  if (change.kind == Change::Decided) {
    layout.unplace(change.item);
    --placed;
  } else {
    layout.setBase(change.item, change.oldBase);
  }
  if (change.kind == Change::Refuted) {
    reasons.resize(refutations.back().premises);
    refutations.pop_back();
  }
  trail.pop_back();
  propagated = std::min(propagated, trail.size());
}

/// Draws the consequences of the new changes. Returns false on a conflict.
bool Searcher::propagate() {
  found.clear();
  size_t start = propagated;
  int firstStack = std::numeric_limits<int>::max(), lastStack = -1;
  int64_t highest = 0;
  for (; propagated < trail.size(); ++propagated) {
    if (trail[propagated].kind == Change::Decided)
      continue;
    int item = trail[propagated].item;
    const Model::Node &node = model.nodes[item];
    int64_t base = layout.base(item);
    layout.spend(8);
    if (base + node.item->size > capacity) {
      found.push_back({item, capacity - node.item->size + 1});
      return false;
    }
    if (node.twin >= 0 && layout.base(node.twin) < base + node.thickness)
      raise(Change::Ordered, node.twin, base + node.thickness, item);
    firstStack = std::min(firstStack, node.stacks.front().first);
    lastStack = std::max(lastStack, node.stacks.back().first);
    highest = std::max(highest, base);
  }
  for (int stack = firstStack; stack <= lastStack; ++stack) {
    layout.spend(1);
    if (layout.overflows(stack, highest, found)) {
      chooser.blame(stack);
      return false;
    }
  }
  for (size_t i = start; i < trail.size(); ++i)
    if (trail[i].kind != Change::Decided)
      if (const std::vector<Bound> *nogood =
              nogoods.findViolated(trail[i].item)) {
        found = *nogood;
        return false;
      }
  return true;
}

/// If the conflict depends on the latest rise, swaps it for its causes, each as
/// weak as will do.
void Searcher::explain(const Change &change) {
  int64_t needed = conflict.heightOf(change.item);
  if (needed <= change.oldBase)
    return;
  const Model::Node &node = model.nodes[change.item];
  int64_t alignment = node.item->alignment;
  needed = std::min(change.height, alignUp(needed, alignment) - alignment + 1);
  if (change.kind == Change::Lifted) {
    lifts.push_back({change.cause, needed});
    return;
  }
  conflict.relax(change.item);
  if (change.kind == Change::Ordered) {
    conflict.add({change.cause, needed - node.thickness});
    return;
  }
  auto [premises, supports] = refutations.back();
  for (size_t i = premises; i < supports; ++i)
    conflict.add(reasons[i]);
  for (size_t i = supports; i < reasons.size(); ++i)
    conflict.add({reasons[i].item, needed - reasons[i].height});
  layout.spend(2 * (reasons.size() - premises));
  worthLearning = true;
}

/// Whether, in any placement of just the conflict's items, `item` could go down
/// to its base while those under it move up by its size. If so, no higher place
/// for it needs trying.
bool Searcher::canSink(int item) const {
  const std::vector<Piece> &own = model.nodes[item].item->pieces;
  if (own.size() > 1 || layout.base(item) < model.fixedPeak)
    return false;
  Piece lid = own.front();
  return std::ranges::all_of(conflict.items(), [&](int other) {
    const Model::Node &node = model.nodes[other];
    if (layout.level(other) < layout.base(item) ||
        node.thickness != node.item->size)
      return false;
    // Any two of the others that meet must also meet while `item` is live.
    const std::vector<Piece> &pieces = node.item->pieces;
    int first = pieces.front().first, last = pieces.back().last;
    bool covered = pieces.size() == 1 ? first < lid.last && lid.first < last
                                      : lid.first <= first && last <= lid.last;
    return covered && (other == item || lid.size % node.item->alignment == 0);
  });
}

/// Raises `item` over the lowest of the conflict's items that it had lifted.
void Searcher::refute(int item) {
  size_t premises = reasons.size();
  conflict.appendTo(reasons);
  refutations.push_back({premises, reasons.size()});
  int64_t height = std::numeric_limits<int64_t>::max();
  for (Bound lift : lifts) {
    const Neighbour &support = model.nodes[item].neighbours[lift.item];
    reasons.push_back({support.item, support.ifBelow});
    height = std::min(height, layout.base(support.item) + support.ifBelow);
  }
  raise(Change::Refuted, item, height);
}

/// Goes back to the latest decision that the conflict depends on, and refutes
/// it. Returns false if there is none.
bool Searcher::backtrack() {
  conflict.clear();
  for (Bound bound : found)
    conflict.add(bound);
  worthLearning = false;
  while (placed > 0) {
    lifts.clear();
    for (; trail.back().kind != Change::Decided; undo())
      explain(trail.back());
    int item = trail.back().item;
    undo();
    if (lifts.empty())
      continue;

    layout.spend(4 * conflict.items().size());
    if (worthLearning) {
      std::vector<Bound> bounds;
      bounds.reserve(conflict.items().size());
      conflict.appendTo(bounds);
      nogoods.add(std::move(bounds));
    }
    for (Bound lift : lifts) {
      const Neighbour &lifted = model.nodes[item].neighbours[lift.item];
      conflict.relax(lifted.item);
      conflict.add({item, lift.height - lifted.ifAbove});
    }
    if (!canSink(item)) {
      refute(item);
      return true;
    }
    for (size_t i = 0; i < conflict.items().size(); ++i)
      conflict.add({conflict.items()[i], layout.base(item)});
    worthLearning = true;
  }
  return false;
}

Outcome Searcher::run(int64_t budget, const Interrupt &interrupt) {
  constexpr int64_t kStepsPerPoll = 1000;
  for (int item = 0; item < std::ssize(model.nodes); ++item)
    trail.push_back({Change::Initial, item});
  int64_t conflicts = 0, conflictsPerRestart = 100, nextPoll = 0;
  for (;;) {
    if (!propagate()) {
      if (!backtrack())
        return Outcome::Impossible;
      chooser.noteBacktrack();
      ++conflicts;
    } else if (placed == model.nodes.size()) {
      return Outcome::Placed;
    } else {
      if (conflicts >= conflictsPerRestart) {
        while (placed > 0)
          undo();
        // What rests on no decision is never undone or explained.
        trail.clear();
        refutations.clear();
        reasons.clear();
        propagated = 0;
        chooser.restart();
        conflicts = 0;
        conflictsPerRestart += conflictsPerRestart / 20;
      }
      nogoods.prune();
      decide(chooser.choose());
    }
    if (steps() >= budget)
      return Outcome::BudgetSpent;
    if (interrupt && steps() >= nextPoll) {
      if (interrupt())
        return Outcome::BudgetSpent;
      nextPoll = steps() + kStepsPerPoll;
    }
  }
}

} // namespace

SearchResult search(const Model &model, int64_t capacity, int64_t budget,
                    const Interrupt &interrupt, uint32_t seed,
                    Placement &placement) {
  Searcher searcher(model, capacity, seed);
  Outcome outcome = searcher.run(budget, interrupt);
  if (outcome == Outcome::Placed) {
    placement.peak = 0;
    for (int i = 0; i < std::ssize(model.nodes); ++i) {
      placement.offsets[i] = searcher.offsetOf(i);
      placement.peak = std::max(placement.peak, placement.offsets[i] +
                                                    model.nodes[i].item->size);
    }
  }
  return {outcome, std::min(searcher.steps() + 1, budget)};
}

} // namespace tilewright::packing
