//===- Select.cpp - Keeps the links that are needed -----------------------===//
//
// A link that waits right before its own op starts out switched off, and one
// sweep switches it on only if that op would race without it. In straight-line
// code that is all. Each of the other links is then taken away on trial. A
// trial starts at the outermost item that waits for the link, and ends at the
// first race, or where it makes no difference any more.
//
//===----------------------------------------------------------------------===//

#include "PipeState.h"
#include "Stages.h"

namespace tilewright::sync {
namespace {

/// All trials together may cost this much, and so much more for each op.
constexpr int64_t kTrialCost = 1'000'000, kTrialCostPerItem = 200;

class Selector {
public:
  Selector(const PipeProgram &program, SyncPlan &plan)
      : program(program), links(plan.links), steps(plan.steps),
        cost(plan.cost) {}

  void run() {
    for (const Link &link : links)
      status.push_back(isDirect(link) ? Off : On);
    actions = listActions(program, links);
    sweeping = true;
    PipeState state = initialState();
    for (const Item *item : program.root().items)
      settle(*item, state);
    sweeping = false;
    dropUnused();
    runTrials();
    dropUnused();
  }

private:
  enum Status : uint8_t { Off, On, Needed };

  static bool isDirect(const Link &link) {
    return link.waits.size() == 1 && link.waits[0] == link.target->begin &&
           link.to == link.target->first;
  }

  /// A link that waits right at its op is better than one that waits earlier,
  /// and best if it serves other ops too.
  static int precision(const Link &link) {
    if (link.kind == Link::Carried && link.waits.size() > 1 &&
        llvm::is_contained(link.waits, link.target->begin))
      return 2;
    return isDirect(link);
  }

  void dropUnused() {
    size_t kept = 0;
    for (size_t index = 0; index < links.size(); ++index)
      if (status[index] != Off) {
        std::swap(links[kept], links[index]);
        status[kept++] = status[index];
      }
    links.resize(kept);
    status.resize(kept);
  }

  PipeState initialState() {
    PipeState state(program);
    act(program.root().begin, state);
    return state;
  }

  /// Goes over an outermost item until the states of its loops settle. Returns
  /// whether it is free of races.
  bool settle(const Item &item, PipeState &state) {
    repeated.clear();
    racy = false;
    firstRound = true;
    act(item.begin, state);
    std::optional<PipeState> entry;
    if (!item.scopes.empty())
      entry = state;
    for (grew = true; std::exchange(grew, false) && !racy; firstRound = false) {
      if (!firstRound)
        state = *entry;
      visit(item, state);
    }
    if (!racy)
      act(item.end, state);
    return !racy;
  }

  void runTrials() {
    ArrayRef<const Item *> items = program.root().items;
    std::vector<SmallVector<unsigned, 0>> suspects(items.size());
    for (unsigned index = 0; index < links.size(); ++index)
      if (status[index] == On)
        suspects[std::ranges::lower_bound(items, links[index].waits.front(), {},
                                          &Item::end) -
                 items.begin()]
            .push_back(index);
    while (!suspects.empty() && suspects.back().empty())
      suspects.pop_back();

    actions = listActions(program, links);
    PipeState state = initialState();
    for (auto [position, here] : llvm::enumerate(suspects)) {
      llvm::stable_sort(here, [&](unsigned a, unsigned b) {
        return precision(links[a]) < precision(links[b]);
      });
      for (unsigned index : here) {
        std::optional<bool> needed =
            isNeeded(index, items.drop_front(position), state);
        status[index] = needed.value_or(true) ? On : Off;
        if (!needed.has_value())
          return;
      }
      settle(*items[position], state);
    }
  }

  /// None once the budget is spent.
  std::optional<bool> isNeeded(unsigned index, ArrayRef<const Item *> rest,
                               const PipeState &start) {
    int64_t limit =
        kTrialCost + kTrialCostPerItem * std::ssize(program.items());

    PipeState with = start, without = start;
    for (const Item *item : rest) {
      if (cost > limit)
        return std::nullopt;
      status[index] = Off;
      if (!settle(*item, without))
        return true;
      if (item == rest.back())
        break;
      status[index] = On;
      settle(*item, with);
      // A carried link also waits at the end of its home.
      const Link &link = links[index];
      if (with == without && item->end >= link.waits.back() &&
          (item->end >= link.home.end || link.home.end == program.root().end))
        break;
    }
    return false;
  }

  void visit(const Scope &scope, PipeState &state) {
    act(scope.begin, state);
    for (const Item *item : scope.items) {
      act(item->begin, state);
      visit(*item, state);
      if (racy)
        return;
      act(item->end, state);
    }
    act(scope.end, state);
  }

  void visit(const Item &item, PipeState &state) {
    // An op costs more with longer sets, and with more flags in flight.
    constexpr size_t kBitsPerStep = 2048, kFlagsPerStep = 32;
    ++steps;
    cost += static_cast<int64_t>(
        1 + (sweeping ? 0
                      : program.instances().size() / kBitsPerStep +
                            state.numRaised() / kFlagsPerStep));
    if (item.kind == Item::Work) {
      for (const Claim &claim : program.claimsOf(item))
        while (std::optional<unsigned> hazard = state.hazardOf(claim)) {
          if (!sweeping) {
            racy = true;
            return;
          }
          addLocalLink(item, *hazard, state);
        }
      for (const Claim &claim : program.claimsOf(item))
        state.start(claim);
    } else if (item.kind == Item::Barrier || item.kind == Item::Opaque) {
      state.drain(item.kind == Item::Opaque ? Pipe::All : item.first);
    } else if (item.kind == Item::If) {
      PipeState other = state;
      visit(*item.scopes[0], state);
      if (!racy)
        visit(*item.scopes[1], other);
      if (!racy)
        state.join(other);
    } else if (item.kind != Item::Flag && item.trips != 0) {
      visitLoop(item, state);
    }
  }

  void visitLoop(const Item &loop, PipeState &state) {
    std::optional<PipeState> exit;
    if (loop.kind == Item::For && !loop.trips)
      exit = state;
    if (auto before = repeated.find(&loop); before != repeated.end())
      state.join(before->second);
    visit(*loop.scopes[0], state);
    if (racy || loop.trips == 1)
      return;
    PipeState again = state;
    if (loop.kind == Item::While)
      visit(*loop.scopes[1], again);
    if (racy)
      return;
    again.repeat(loop);
    auto [saved, isNew] = repeated.try_emplace(&loop, again);
    grew |= isNew || saved->second.join(again);
    if (exit)
      state.join(*exit);
  }

  /// For the rare conflict that no proposal orders.
  void addLocalLink(const Item &target, unsigned hazard, PipeState &state) {
    Pipe from = program.instances()[hazard].claim->item->last;
    bool own = from == target.first;
    Action action = {own ? Action::Barrier : Action::Local,
                     static_cast<unsigned>(links.size())};
    links.push_back({own ? Link::Barrier : Link::Local,
                     from,
                     target.first,
                     {},
                     {target.begin},
                     &target,
                     target.parent});
    status.push_back(On);
    actions[target.begin].push_back(action);
    act(action, state);
  }

  /// Switches a link on if it would spare its op a race with its first pipe.
  void consider(unsigned index, const PipeState &state) {
    const Link &link = links[index];
    cleared = state.unfinished(link.to);
    cleared &= program.bitsOn(link.from);
    if (const BitVector *uncovered = state.peek(index))
      cleared.reset(*uncovered);
    for (const Claim &claim : program.claimsOf(*link.target)) {
      hazards = cleared;
      hazards &= *claim.conflicts;
      if (hazards.none())
        continue;
      status[index] = On;
      // Nothing but a forward link orders two ops of one iteration.
      if (firstRound && link.kind != Link::Carried &&
          hazards.find_first_in(link.scope->firstBit, link.target->firstBit) >=
              0) {
        status[index] = Needed;
        return;
      }
    }
  }

  void act(Point point, PipeState &state) {
    for (Action action : actions[point])
      act(action, state);
  }

  void act(Action action, PipeState &state) {
    unsigned index = action.link;
    const Link &link = links[index];
    if (sweeping && status[index] == Off && action.kind < Action::Set &&
        action.kind != Action::Drain)
      consider(index, state);
    std::optional<Pipe> to;
    if (status[index] != Off)
      to = link.to;
    if (action.kind == Action::Barrier) {
      if (to)
        state.drain(*to);
      return;
    }
    bool atHome = action.kind == Action::Prime || action.kind == Action::Drain;
    for (int turn = 0; turn < (atHome ? link.distance : 1); ++turn) {
      if (action.kind >= Action::Local)
        state.set(index, link.from);
      if (action.kind <= Action::Local)
        state.wait(index, to);
    }
  }

  const PipeProgram &program;
  std::vector<Link> &links;
  int64_t &steps, &cost;
  std::vector<Status> status;
  Actions actions;
  /// For each loop, the states in which it has gone round again.
  DenseMap<const Item *, PipeState> repeated;
  /// Scratch for `consider`, kept so that it allocates nothing.
  BitVector cleared, hazards;
  bool sweeping = false, firstRound = false, grew = false, racy = false;
};

} // namespace

void selectLinks(const PipeProgram &program, SyncPlan &plan) {
  Selector(program, plan).run();
}

} // namespace tilewright::sync
