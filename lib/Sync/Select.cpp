//===- Select.cpp - Keeps the links that are needed -----------------------===//
//
// A link that waits right before its own op starts out switched off, and one
// sweep switches it on only if that op would race without it. In straight-line
// code that is all. Each of the other links is then taken away on trial. A
// trial starts at the outermost item that waits for the link, and ends at the
// first race, or where it makes no difference any more.
//
//===----------------------------------------------------------------------===//

#include "FlowWalk.h"
#include "Stages.h"

namespace tilewright::sync {
namespace {

/// All trials together may cost this much, and so much more for each op.
constexpr int64_t kTrialCost = 1'000'000, kTrialCostPerItem = 200;

class Selector final : FlowWalk {
public:
  Selector(const PipeProgram &program, SyncPlan &plan)
      : FlowWalk(program), links(plan.links), steps(plan.steps),
        cost(plan.cost) {}

  void run() {
    for (const Link &link : links)
      status.push_back(isDirect(link) ? Off : On);
    actions = listActions(program, links);
    sweeping = true;
    walkAll();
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

  /// A trial stops at its first race.
  void visit(const Item &item, PipeState &state) override {
    // An op costs more with longer sets, and with more flags in flight.
    constexpr size_t kBitsPerStep = 2048, kFlagsPerStep = 32;
    ++steps;
    cost += static_cast<int64_t>(
        1 + (sweeping ? 0
                      : program.instances().size() / kBitsPerStep +
                            state.numRaised() / kFlagsPerStep));
    for (const Claim &claim : program.claimsOf(item))
      while (std::optional<unsigned> hazard = state.hazardOf(claim)) {
        if (!sweeping) {
          stopped = true;
          return;
        }
        addLocalLink(item, *hazard, state);
      }
    FlowWalk::visit(item, state);
  }

  /// For the rare conflict that no proposal orders. One on a pipe that keeps
  /// its order is with a broadcast on a5, which only a barrier on all pipes
  /// ends.
  void addLocalLink(const Item &target, unsigned hazard, PipeState &state) {
    Pipe from = program.instances()[hazard].claim->item->last;
    bool own = from == target.first;
    bool isBroadcast = own && program.keepsOrder(from);
    const Item &place = isBroadcast ? outermostWithout(target, hazard) : target;
    Action action = {own ? Action::Barrier : Action::Local,
                     static_cast<unsigned>(links.size())};
    links.push_back({own ? Link::Barrier : Link::Local,
                     from,
                     isBroadcast ? Pipe::All : target.first,
                     {},
                     {place.begin},
                     &target,
                     place.parent});
    status.push_back(On);
    actions[place.begin].push_back(action);
    if (&place == &target)
      act(action, state);
    else
      state.forget(hazard, from);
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

  void act(Point point, PipeState &state) override {
    for (Action action : actions[point])
      act(action, state);
  }

  void act(Action action, PipeState &state) {
    if (sweeping && status[action.link] == Off && action.kind < Action::Set &&
        action.kind != Action::Drain)
      consider(action.link, state);
    perform(action, links[action.link], status[action.link] != Off, state);
  }

  std::vector<Link> &links;
  int64_t &steps, &cost;
  std::vector<Status> status;
  Actions actions;
  /// Scratch for `consider`, kept so that it allocates nothing.
  BitVector cleared, hazards;
  bool sweeping = false;
};

} // namespace

void selectLinks(const PipeProgram &program, SyncPlan &plan) {
  Selector(program, plan).run();
}

} // namespace tilewright::sync
