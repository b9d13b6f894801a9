//===- Remedies.cpp - What flags between pipes cannot order ---------------===//

#include "tilewright/Sync/Remedies.h"
#include "FlowWalk.h"

#include "llvm/ADT/MapVector.h"

namespace tilewright::sync {
namespace {

/// A walk that puts a remedy before each item that turns out to need one.
class RemedyWalk : protected FlowWalk {
public:
  using FlowWalk::FlowWalk;

  std::vector<Remedy> run() {
    walkAll();
    return {remedies.values().begin(), remedies.values().end()};
  }

protected:
  /// Calls `need` for what the item lacks in this state.
  virtual void examine(const Item &item, const PipeState &state) = 0;

  Remedy &need(const Item &item) {
    return remedies.try_emplace(&item, Remedy{item.op}).first->second;
  }
  /// Asks for what lets the item see a write that took `route`.
  void needCoherence(const Item &item, Route route) {
    (route == Route::Cache ? need(item).writesBack : need(item).refreshes) =
        true;
  }
  static Route otherRoute(const Claim &claim) {
    return claim.route == Route::Cache ? Route::Transfer : Route::Cache;
  }

  void visit(const Item &item, PipeState &state) override {
    apply(item, state);
    examine(item, state);
    apply(item, state);
    FlowWalk::visit(item, state);
  }

private:
  void apply(const Item &item, PipeState &state) const {
    const auto *found = remedies.find(&item);
    if (found == remedies.end())
      return;
    const Remedy &remedy = found->second;
    // The state follows the ops that will be written, in their order.
    if (remedy.refreshes)
      state.fence();
    if (remedy.refreshes || remedy.writesBack)
      state.invalidate();
    if (remedy.writesBack)
      state.fence();
    state.drain(Pipe::All);
  }

  llvm::MapVector<const Item *, Remedy> remedies;
};

class CacheWalk final : public RemedyWalk {
public:
  using RemedyWalk::RemedyWalk;

private:
  void examine(const Item &item, const PipeState &state) override {
    if (state.incoherent().none())
      return;
    if (passesGlobalMemory(item))
      for (Route route : {Route::Cache, Route::Transfer})
        if (state.incoherent().anyCommon(program.writesVia(route)))
          needCoherence(item, route);
    for (const Claim &claim : program.claimsOf(item))
      check(claim, item, state.incoherent());
    if (item.kind != Item::For && item.kind != Item::While)
      return;
    // What was written outside a loop is seen to once, ahead of it.
    BitVector outside = state.incoherent();
    outside.reset(item.firstBit, item.endBit);
    for (unsigned bit = item.firstBit; bit < item.endBit; ++bit)
      check(*program.instances()[bit].claim, item, outside);
  }

  void check(const Claim &claim, const Item &place, const BitVector &writes) {
    if (claim.cacheConflicts && claim.cacheConflicts->anyCommon(writes))
      needCoherence(place, otherRoute(claim));
  }
};

/// Walks a run in which parameters overlap.
class OverlapWalk final : public RemedyWalk {
public:
  using Pairs = decltype(OverlapRemedies::pairs);

  /// With `pairs`, it only notes which parameters conflict. That takes a walk
  /// of its own, since a remedy for one pair hides the conflicts of others.
  OverlapWalk(const PipeProgram &program, ArrayRef<Link> links,
              const Actions &actions, Pairs *pairs)
      : RemedyWalk(program), links(links), actions(actions), pairs(pairs) {}

private:
  void act(Point point, PipeState &state) override {
    for (Action action : actions[point])
      perform(action, links[action.link], true, state);
  }

  void visit(const Item &item, PipeState &state) override {
    if (item.ifOverlap)
      visitScope(*item.scopes[0], state);
    else
      RemedyWalk::visit(item, state);
  }

  void examine(const Item &item, const PipeState &state) override {
    for (const Claim &claim : program.claimsOf(item)) {
      if (claim.aliases) {
        hazards = state.unfinished(item.first);
        hazards &= *claim.aliases;
        if (isRemedyDue(claim))
          need(item);
      }
      if (claim.parameter() && program.usesCache() && !claim.lineIsFresh) {
        hazards = state.incoherent();
        hazards &= program.writesVia(otherRoute(claim));
        if (isRemedyDue(claim))
          needCoherence(item, otherRoute(claim));
      }
    }
  }

  /// Looks for other parameters than the claim's among `hazards`.
  bool isRemedyDue(const Claim &claim) {
    unsigned own = *claim.parameter();
    for (int bit = hazards.find_first(); bit >= 0; bit = hazards.find_next(bit))
      if (std::optional<unsigned> other =
              program.instances()[bit].claim->parameter();
          other && other != own) {
        if (!pairs)
          return true;
        pairs->insert(std::minmax(own, *other));
        hazards.reset(program.bitsOfParameter(*other));
      }
    return false;
  }

  ArrayRef<Link> links;
  const Actions &actions;
  Pairs *pairs;
  BitVector hazards;
};

} // namespace

std::vector<Remedy> findCacheRemedies(const PipeProgram &program) {
  return program.usesCache() ? CacheWalk(program).run() : std::vector<Remedy>();
}

void findOverlapRemedies(const PipeProgram &program, ArrayRef<Link> links,
                         OverlapRemedies &found) {
  Actions actions = listActions(program, links);
  OverlapWalk::Pairs pairs;
  OverlapWalk(program, links, actions, &pairs).run();
  if (pairs.empty())
    return;
  found.pairs.merge(pairs);
  llvm::append_range(found.remedies,
                     OverlapWalk(program, links, actions, nullptr).run());
}

} // namespace tilewright::sync
