//===- EventIds.cpp - Gives each link its event ids -----------------------===//
//
// A link holds its ids over a range of points, so this colours an interval
// graph for each pair of pipes. Where ids run out, a link gives way, by the
// first of these that is possible. Each only adds ordering:
//
// 1. A carried link moves its first set and last wait nearer to its loop.
// 2. A link that takes turns at several ids makes do with one fewer.
// 3. Two links become one, with the later set and the earlier wait.
// 4. A link sets and waits in one place, and so needs an id only for a moment.
//
// Only with no ids at all does a link become a barrier on all pipes.
//
//===----------------------------------------------------------------------===//

#include "Stages.h"

#include <map>

namespace tilewright::sync {
namespace {

/// A point, and the order of things there.
using Moment = std::pair<Point, int>;
/// An op runs just after everything at its first point.
constexpr int kDuringOp = Action::Prime + 1;

struct Lifetime {
  Moment begin, end;
};

Lifetime lifetimeOf(const Link &link) {
  if (link.kind == Link::Carried)
    return {{link.home.begin, Action::Prime}, {link.home.end, Action::Drain}};
  if (link.kind == Link::Local)
    return {{link.waits[0], Action::Local}, {link.waits[0], Action::Local}};
  return {{link.sets.front(), Action::Set}, {link.waits.back(), Action::Wait}};
}

/// The links from one pipe to another.
class Allocator {
public:
  Allocator(const PipeProgram &program, std::vector<Link> group,
            BitVector available)
      : available(std::move(available)), reserved(count()), holders(count()) {
    Pipe from = group[0].from, to = group[0].to;
    for (Link &link : group)
      enqueue(links.emplace_back(std::move(link)));
    for (const Item &item : program.items()) {
      if (item.isBoundary())
        for (std::vector<Point> &points : reserved)
          points.push_back(item.begin);
      for (pto::Flag flag : item.libraryFlags)
        if (flag.from == from && flag.to == to && flag.id < count())
          reserved[flag.id].push_back(item.begin);
    }
  }

  /// Returns whether any link gave way.
  bool run(std::vector<Link> &placed) {
    bool loosened = false;
    while (!queue.empty()) {
      Link &link = *queue.extract(queue.begin()).mapped();
      if (tryToPlace(link))
        continue;
      loosened = true;
      now = lifetimeOf(link).begin;
      SmallVector<Link *> rivals = {&link};
      for (Link *holder : holders)
        if (holder && now < lifetimeOf(*holder).end &&
            !llvm::is_contained(rivals, holder))
          rivals.push_back(holder);
      if (!narrow(rivals) && !shrink(rivals) && !mergeForward(link, rivals) &&
          !mergeCarried(rivals))
        collapse(rivals);
      // A link that only gave way keeps its ids, unless it now starts later.
      for (Link *rival : rivals) {
        bool waits = !isGone(*rival) &&
                     (rival == &link || now < lifetimeOf(*rival).begin);
        for (auto [id, holder] : llvm::enumerate(holders))
          if (holder == rival &&
              (waits || isGone(*rival) || int(id) >= rival->id + rival->ids))
            holder = nullptr;
        if (waits)
          enqueue(*rival);
      }
    }
    for (Link &link : links)
      if (!isGone(link))
        placed.push_back(std::move(link));
    return loosened;
  }

private:
  int count() const { return static_cast<int>(available.size()); }
  static bool isGone(const Link &link) { return link.waits.empty(); }

  void enqueue(Link &link) { queue.emplace(lifetimeOf(link).begin, &link); }

  /// Whether a library routine needs the id during the lifetime.
  bool isReserved(int id, Lifetime life) const {
    auto next = std::ranges::lower_bound(reserved[id], life.begin.first);
    return next != reserved[id].end() && Moment(*next, kDuringOp) < life.end;
  }

  /// Takes the ids that have been free the longest, so that a pipe that runs
  /// ahead does not meet a flag that is still to be taken.
  bool tryToPlace(Link &link) {
    Lifetime life = lifetimeOf(link);
    std::optional<Moment> best;
    for (int first = 0; first + link.ids <= count(); ++first) {
      Moment freed = {0, -1};
      bool usable = true;
      for (int id = first; id < first + link.ids; ++id) {
        if (holders[id])
          freed = std::max(freed, lifetimeOf(*holders[id]).end);
        usable &= available[id] && !isReserved(id, life);
      }
      if (usable && freed <= life.begin && (!best || freed < *best)) {
        best = freed;
        link.id = first;
      }
    }
    if (best)
      std::fill_n(holders.begin() + link.id, link.ids, &link);
    return best.has_value();
  }

  /// Prefers a link that this gets out of the way.
  static bool narrow(ArrayRef<Link *> rivals) {
    std::pair<Link *, Extent> chosen;
    Lifetime wanted = lifetimeOf(*rivals[0]);
    for (Link *rival : rivals)
      if (std::optional<Extent> home = narrowerHome(*rival);
          home && (!chosen.first || home->end < wanted.begin.first ||
                   home->begin > wanted.end.first))
        chosen = {rival, *home};
    if (chosen.first)
      chosen.first->home = chosen.second;
    return chosen.first != nullptr;
  }

  static bool shrink(ArrayRef<Link *> rivals) {
    Link &link = **std::ranges::max_element(rivals, {}, &Link::ids);
    if (link.ids == 1)
      return false;
    bool setsFirst = link.sets.front() < link.waits.back();
    if (link.kind == Link::Carried && link.ids == link.distance + setsFirst) {
      if (link.distance > 1)
        --link.distance;
      else
        link.waits = link.sets;
    }
    --link.ids;
    return true;
  }

  /// The link that was set last also serves `link`, by being set later.
  static bool mergeForward(Link &link, ArrayRef<Link *> rivals) {
    Link *host = nullptr;
    for (Link *rival : rivals.drop_front())
      if (link.kind == Link::Forward && rival->kind == Link::Forward &&
          rival->scope == link.scope && link.sets.back() < rival->waits[0] &&
          rival->sets.back() <= link.sets[0] &&
          rival->waits.back() <= link.waits[0] &&
          (!host || host->sets[0] < rival->sets[0]))
        host = rival;
    if (!host)
      return false;
    host->sets = link.sets;
    link.waits.clear();
    return true;
  }

  /// Joins the two of one scope that are most alike.
  static bool mergeCarried(ArrayRef<Link *> rivals) {
    std::pair<Link *, Link *> best;
    int64_t least = INT64_MAX;
    auto isPlain = [](const Link *link) {
      return link->kind == Link::Carried && link->sets.size() == 1 &&
             link->waits.size() == 1 &&
             llvm::any_of(
                 link->scope->items,
                 [&](auto *i) { return i->begin == link->waits[0]; }) &&
             llvm::any_of(link->scope->items,
                          [&](auto *i) { return i->end == link->sets[0]; });
    };
    for (Link *a : llvm::make_filter_range(rivals, isPlain))
      for (Link *b : llvm::make_filter_range(rivals, isPlain))
        if (int64_t cost = std::abs(int64_t(a->sets[0]) - b->sets[0]) +
                           std::abs(int64_t(a->waits[0]) - b->waits[0]);
            a != b && a->scope == b->scope && cost < least) {
          best = {a, b};
          least = cost;
        }
    auto [a, b] = best;
    if (!a)
      return false;
    a->sets[0] = std::max(a->sets[0], b->sets[0]);
    a->waits[0] = std::min(a->waits[0], b->waits[0]);
    b->waits.clear();
    return true;
  }

  /// Chooses the link that runs least often, and of those the longest lived.
  void collapse(ArrayRef<Link *> rivals) {
    auto preference = [](const Link *link) {
      int depth = 0;
      for (const Item *loop = link->scope->loop; loop;
           loop = loop->parent->loop)
        ++depth;
      return std::tuple(link->kind != Link::Local, -depth,
                        lifetimeOf(*link).end);
    };
    Link &chosen = **std::ranges::max_element(rivals, {}, preference);
    Link local = {Link::Local, chosen.from,   chosen.to,   {},
                  {},          chosen.target, chosen.scope};
    local.id = chosen.id;
    for (Point point : std::exchange(chosen.waits, {})) {
      links.emplace_back(local).waits = {point};
      if (Moment(point, Action::Local) >= now)
        enqueue(links.back());
    }
  }

  std::deque<Link> links;
  /// Those that are still to be placed, by the start of their lifetimes.
  std::multimap<Moment, Link *> queue;
  Moment now;
  /// The ids that links may have.
  BitVector available;
  /// For each id, the ops during which it must not be set.
  std::vector<std::vector<Point>> reserved;
  /// The link that had each id last.
  std::vector<Link *> holders;
};

} // namespace

bool assignIds(const PipeProgram &program, std::vector<Link> &links,
               int eventIds, const FlagSet &taken) {
  std::map<std::pair<Pipe, Pipe>, std::vector<Link>> byPipes;
  for (Link &link : std::exchange(links, {}))
    (link.kind == Link::Barrier ? links : byPipes[{link.from, link.to}])
        .push_back(std::move(link));

  bool changed = false;
  for (auto &[pipes, group] : byPipes) {
    // The library keeps the last id between these two for itself.
    bool shared = pipes == std::pair(Pipe::V, Pipe::S) ||
                  pipes == std::pair(Pipe::S, Pipe::V);
    BitVector available(std::min(eventIds, hw::kEventIds - shared));
    for (int id = 0; id < static_cast<int>(available.size()); ++id)
      available[id] = !taken[keyOf({pipes.first, pipes.second, id})];
    if (available.any()) {
      changed |= Allocator(program, std::move(group), available).run(links);
      continue;
    }
    changed = true;
    for (const Link &link : group)
      for (Point point : link.waits)
        links.push_back({Link::Barrier,
                         link.from,
                         Pipe::All,
                         {},
                         {point},
                         link.target,
                         link.scope});
  }
  return changed;
}

} // namespace tilewright::sync
