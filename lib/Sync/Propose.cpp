//===- Propose.cpp - Links from each op's nearest conflicts ---------------===//
//
// Works outwards from an op, a scope at a time. A conflict earlier in the scope
// gives a forward link, which covers all older ones on that pipe. One later in
// the scope, inside a loop, gives a carried link.
//
//===----------------------------------------------------------------------===//

#include "Places.h"
#include "Stages.h"

#include <set>

namespace tilewright::sync {
namespace {

using ItemTest = function_ref<bool(const Item *)>;

const Item *firstOf(const Scope &scope, ItemTest test) {
  auto found = llvm::find_if(scope.items, test);
  return found == scope.items.end() ? nullptr : *found;
}

const Item *lastOf(const Scope &scope, ItemTest test) {
  auto found = std::find_if(scope.items.rbegin(), scope.items.rend(), test);
  return found == scope.items.rend() ? nullptr : *found;
}

/// The item of `scope` that is or holds `inner`.
const Item *holderIn(const Scope &scope, const Item *inner) {
  while (inner->parent != &scope)
    inner = inner->parent->parent;
  return inner;
}

/// Proposes the links to one op from one pipe.
class Proposer {
public:
  Proposer(const PipeProgram &program, const Item &target, Pipe from,
           const BitVector &sources, std::vector<Link> &links)
      : program(program), target(target), from(from), to(target.first),
        sources(sources), links(links) {}

  void run() {
    for (const Item *holder = &target; holder;
         holder = holder->parent->parent) {
      if (holder->kind == Item::While)
        proposeBetweenRegions(*holder);
      proposeAcrossLoops(*holder);
      if (proposeForward(*holder) ||
          (holder->parent->loop && proposeCarried(*holder)))
        return;
    }
  }

private:
  bool proposeForward(const Item &holder);
  bool proposeCarried(const Item &holder);
  void proposeBetweenRegions(const Item &loop);
  void proposeAcrossLoops(const Item &holder);
  bool placeInLoops(const Item &item, Link &link) const;
  bool isTwin(const Item &item) const;
  void place(Action::Kind action, const Item &item, Link &link) const;
  void placeAround(const Item *waiter, const Item *setter, Link &link) const;

  /// A carried link starts out with one flag, at home in the whole program.
  Link makeLink(Link::Kind kind, const Item &holder) const {
    Link link = {kind, from, to, {}, {}, &target, holder.parent};
    if (kind == Link::Carried) {
      link.home = program.root();
      link.distance = 1;
    }
    return link;
  }

  /// The last source in the bits [begin, end) that passes a test.
  const Instance *lastSource(unsigned begin, unsigned end,
                             function_ref<bool(const Instance &)> test) const {
    for (int bit; (bit = sources.find_last_in(begin, end)) >= 0; end = bit)
      if (test(program.instances()[bit]))
        return &program.instances()[bit];
    return nullptr;
  }
  bool holdsSource(const Item *item) const {
    return sources.find_first_in(item->firstBit, item->endBit) >= 0;
  }
  /// Whether the item holds the target, or an op in another arm that would
  /// want the same link.
  bool holdsTarget(const Item *item) const {
    if (item->begin <= target.begin && target.end <= item->end)
      return true;
    if (!item->uses(to) ||
        (item->parent->begin < target.begin && target.end < item->parent->end))
      return false;
    if (item->kind != Item::Work)
      return llvm::any_of(item->scopes, [&](const Scope *scope) {
        return firstOf(*scope, [&](const Item *i) { return holdsTarget(i); });
      });
    return item->first == to &&
           llvm::any_of(program.claimsOf(*item), [&](const Claim &claim) {
             return claim.conflicts->anyCommon(sources);
           });
  }
  /// Slots take turns only in a counted loop.
  static int periodOf(const Claim &claim, const Item *loop) {
    return loop && loop->kind == Item::For ? slotPeriod(claim, *loop) : 1;
  }

  const PipeProgram &program;
  const Item &target;
  Pipe from, to;
  const BitVector &sources;
  std::vector<Link> &links;
};

/// Adds a set after the item's sources, or a wait before its targets. Goes into
/// the arms of a branch only where that lets other work of the pipe come after
/// the set, or before the wait.
void Proposer::place(Action::Kind action, const Item &item, Link &link) const {
  bool sets = action == Action::Set;
  SmallVector<Point, 2> &points = sets ? link.sets : link.waits;
  auto *nearest = sets ? lastOf : firstOf;
  auto beside = [&](const Item &i) { return sets ? i.end : i.begin; };
  auto matters = [&](const Item *i) {
    return sets ? holdsSource(i) : holdsTarget(i);
  };
  auto usesPipe = [&](const Item *i) { return i->uses(sets ? from : to); };

  size_t count = points.size();
  bool gains = false;
  if (item.kind == Item::If)
    for (const Scope *arm : item.scopes) {
      const Item *inner = nearest(*arm, matters);
      if (inner)
        place(action, *inner, link);
      else
        points.push_back(sets ? arm->begin : arm->end);
      gains |= inner != nearest(*arm, usesPipe) ||
               (inner && points.back() != beside(*inner));
    }
  if (!gains) {
    points.truncate(count);
    points.push_back(beside(item));
  }
}

/// One turn of a carried link: a wait, and then a set. Either item may be null.
void Proposer::placeAround(const Item *waiter, const Item *setter,
                           Link &link) const {
  if (waiter && setter && waiter->begin < setter->begin) {
    place(Action::Wait, *waiter, link);
    place(Action::Set, *setter, link);
    return;
  }
  const Item *only = setter ? setter : waiter;
  if (!only)
    return;
  if (waiter == setter &&
      (only->kind == Item::If || only->kind == Item::While)) {
    for (const Scope *arm : only->scopes)
      placeAround(firstOf(*arm, [&](const Item *i) { return holdsTarget(i); }),
                  lastOf(*arm, [&](const Item *i) { return holdsSource(i); }),
                  link);
    return;
  }
  link.waits.push_back(setter && setter != waiter ? only->end : only->begin);
  link.sets.push_back(setter ? only->end : only->begin);
}

bool Proposer::proposeForward(const Item &holder) {
  const Scope &scope = *holder.parent;
  const Instance *source =
      lastSource(scope.firstBit, holder.firstBit, [&](const Instance &each) {
        return !each.loop || each.loop->end < holder.begin;
      });
  if (!source)
    return false;
  Link link = makeLink(from == to ? Link::Barrier : Link::Forward, holder);
  if (from == to) {
    // Outside every loop that it can be, and inside every branch.
    const Item *before = &target;
    for (const Item *item = &target; item != &holder;) {
      item = item->parent->parent;
      if (item->kind != Item::If)
        before = item;
    }
    link.waits = {before->begin};
  } else {
    place(Action::Set, *holderIn(scope, source->claim->item), link);
    place(Action::Wait, holder, link);
    link.ids = periodOf(*source->claim, scope.loop);
  }
  links.push_back(std::move(link));
  return true;
}

/// Returns whether the link is also the best cover for what is before the loop.
bool Proposer::proposeCarried(const Item &holder) {
  const Scope &scope = *holder.parent;
  const Item &loop = *scope.loop;
  bool isBody = scope.parent == &loop && loop.kind == Item::For;
  const Instance *source = nullptr;
  int distance = std::numeric_limits<int>::max();
  lastSource(scope.firstBit, scope.endBit, [&](const Instance &each) {
    const Item *item = each.claim->item;
    // An inner loop's own links see to what it holds.
    bool seenTo = holder.kind == Item::For && holder.trips != 1 &&
                  holder.begin < item->begin && item->end < holder.end;
    int age = !each.claim->moves() ? !seenTo
              : each.loop == &loop ? each.distance
                                   : 0;
    if (age > 0 && age < distance && (isBody || age == 1)) {
      source = &each;
      distance = age;
    }
    return distance == 1;
  });
  if (!source || (isBody && loop.trips.value_or(INT64_MAX) <= distance))
    return false;

  Link link = makeLink(from == to ? Link::Barrier : Link::Carried, holder);
  const Item *setter = holderIn(scope, source->claim->item);
  int period = isBody ? periodOf(*source->claim, &loop) : 1;
  if (from == to) {
    link.waits = {target.begin};
  } else if (period > 1) {
    link.home = loop;
    link.distance = distance;
    link.ids = std::max(period, distance + (setter->end < holder.begin));
    if (setter == &holder) {
      link.waits = {holder.begin};
      link.sets = {holder.end};
    } else {
      place(Action::Wait, holder, link);
      place(Action::Set, *setter, link);
    }
  } else {
    placeAround(&holder, setter, link);
  }
  links.push_back(std::move(link));
  return from != to && period > 1;
}

/// Whether an op conflicts with just the sources in its scope that the target
/// does.
bool Proposer::isTwin(const Item &item) const {
  if (item.kind != Item::Work || item.first != to)
    return false;
  for (unsigned bit = item.parent->firstBit; bit < item.parent->endBit; ++bit)
    if (program.bitsOn(from).test(bit) &&
        sources.test(bit) !=
            llvm::any_of(program.claimsOf(item), [&](const Claim &claim) {
              return claim.conflicts->test(bit);
            }))
      return false;
  return true;
}

/// Gives the link a turn in each innermost loop of the item that has sources.
/// Fails unless a twin of the target comes before them in that loop.
bool Proposer::placeInLoops(const Item &item, Link &link) const {
  return item.kind != Item::Work &&
         llvm::all_of(item.scopes, [&](const Scope *scope) {
           const Item *setter =
               lastOf(*scope, [&](const Item *i) { return holdsSource(i); });
           const Item *waiter =
               firstOf(*scope, [&](const Item *i) { return isTwin(*i); });
           if (!setter || !waiter)
             return llvm::all_of(scope->items, [&](const Item *inner) {
               return !holdsSource(inner) || placeInLoops(*inner, link);
             });
           link.waits.push_back(waiter->begin);
           place(Action::Set, *setter, link);
           return item.kind == Item::For && waiter->end < setter->begin;
         });
}

/// Loops that use a buffer in the same way, one after another, can hand one
/// flag on. Then the second starts while the first is still finishing.
void Proposer::proposeAcrossLoops(const Item &holder) {
  const Scope &scope = *holder.parent;
  if (from == to || holder.kind == Item::Work || !holdsSource(&holder))
    return;
  Link link = makeLink(Link::Carried, holder);
  int loops = 0;
  // The items are cut into runs, and all loops of a run propose the same link.
  constexpr size_t kRun = 32;
  size_t position =
      std::ranges::lower_bound(scope.items, holder.begin, {}, &Item::begin) -
      scope.items.begin();
  for (const Item *item : ArrayRef(scope.items)
                              .drop_front(position / kRun * kRun)
                              .take_front(kRun)) {
    if (!holdsSource(item))
      continue;
    size_t waits = link.waits.size(), sets = link.sets.size();
    if (placeInLoops(*item, link)) {
      ++loops;
    } else if (item == &holder) {
      return;
    } else {
      link.waits.truncate(waits);
      link.sets.truncate(sets);
    }
  }
  if (loops > 1)
    links.push_back(std::move(link));
}

/// A `while` loop may be left between its regions, so only a flag that each of
/// them takes and sets again is balanced on every path.
void Proposer::proposeBetweenRegions(const Item &loop) {
  if (from == to || !holdsSource(&loop))
    return;
  Link link = makeLink(Link::Carried, loop);
  link.scope = loop.scopes[0];
  placeAround(&loop, &loop, link);
  links.push_back(std::move(link));
}

/// Where far more links compete than there are ids, they start out no wider
/// than their outermost loops, which spares the analysis many flags in flight.
void confine(const PipeProgram &program, std::vector<Link> &links) {
  constexpr int kMostAtLarge = 8 * hw::kEventIds;
  auto isAtLarge = [&](const Link &link) {
    return link.kind == Link::Carried &&
           link.home.begin == program.root().begin;
  };
  if (llvm::count_if(links, isAtLarge) <= kMostAtLarge)
    return;
  for (Link &link : llvm::make_filter_range(links, isAtLarge))
    link.home = narrowerHome(link).value_or(link.home);
}

} // namespace

std::vector<Link> proposeLinks(const PipeProgram &program) {
  std::vector<Link> links;
  BitVector conflicts(program.instances().size()), sources;
  for (const Item &item : program.items()) {
    if (item.firstClaim == item.endClaim)
      continue;
    conflicts.reset();
    for (const Claim &claim : program.claimsOf(item))
      conflicts |= *claim.conflicts;
    for (unsigned pipe = 0; pipe < kPipes; ++pipe) {
      auto from = static_cast<Pipe>(pipe);
      if ((from == item.first && program.keepsOrder(from)) ||
          !conflicts.anyCommon(program.bitsOn(from)))
        continue;
      sources = conflicts;
      sources &= program.bitsOn(from);
      Proposer(program, item, from, sources, links).run();
    }
  }
  // Ops in several arms or loops often ask for the same link.
  std::set<
      std::tuple<Pipe, Pipe, int, SmallVector<Point, 2>, SmallVector<Point, 2>>>
      seen;
  std::erase_if(links, [&](const Link &link) {
    return link.waits.size() > 1 &&
           !seen.emplace(link.from, link.to, link.distance, link.sets,
                         link.waits)
                .second;
  });
  confine(program, links);
  return links;
}

} // namespace tilewright::sync
