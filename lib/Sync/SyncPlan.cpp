//===- SyncPlan.cpp - The flags and barriers that a program needs ---------===//

#include "Stages.h"

namespace tilewright::sync {

Actions listActions(const PipeProgram &program, ArrayRef<Link> links) {
  Actions actions(program.numPoints());
  for (auto [position, link] : llvm::enumerate(links)) {
    auto index = static_cast<unsigned>(position);
    Action::Kind waiting = link.kind == Link::Local     ? Action::Local
                           : link.kind == Link::Barrier ? Action::Barrier
                                                        : Action::Wait;
    for (Point point : link.waits)
      actions[point].push_back({waiting, index});
    for (Point point : link.sets)
      actions[point].push_back({Action::Set, index});
    if (link.kind == Link::Carried) {
      actions[link.home.begin].push_back({Action::Prime, index});
      actions[link.home.end].push_back({Action::Drain, index});
    }
  }
  // The latest set comes first, since it may imply the earlier ones.
  auto order = [&](Action action) {
    const Link &link = links[action.link];
    return std::tuple(action.kind, link.distance,
                      link.sets.empty() ? 0 : ~link.sets.back(), action.link);
  };
  for (SmallVector<Action, 0> &here : actions)
    std::ranges::sort(here, {}, order);
  return actions;
}

std::optional<Extent> narrowerHome(const Link &link) {
  std::optional<Extent> inner;
  if (link.kind != Link::Carried)
    return inner;
  if (!link.scope->loop) {
    // From the first to the last item that holds one of its points.
    const std::vector<const Item *> &items = link.scope->items;
    Point first = link.waits.front();
    inner = {
        (*std::ranges::lower_bound(items, first, {}, &Item::end))->begin,
        (*std::ranges::lower_bound(items, link.sets.back(), {}, &Item::end))
            ->end};
    if (inner->begin == link.home.begin)
      inner.reset();
  }
  for (const Item *loop = link.scope->loop;
       loop && loop->begin != link.home.begin; loop = loop->parent->loop)
    inner = *loop;
  return inner;
}

SyncPlan planSync(const PipeProgram &program, int eventIds,
                  const FlagSet &taken) {
  SyncPlan plan = {proposeLinks(program)};
  // A stronger link may imply others. Each round leaves less that can give way.
  do
    selectLinks(program, plan);
  while (assignIds(program, plan.links, eventIds, taken));
  return plan;
}

} // namespace tilewright::sync
