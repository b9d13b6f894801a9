//===- FlowWalk.cpp - A forward analysis over all paths -------------------===//

#include "FlowWalk.h"

namespace tilewright::sync {

PipeState FlowWalk::initialState() {
  PipeState state(program);
  act(program.root().begin, state);
  return state;
}

bool FlowWalk::settle(const Item &item, PipeState &state) {
  repeated.clear();
  stopped = false;
  firstRound = true;
  act(item.begin, state);
  std::optional<PipeState> entry;
  if (!item.scopes.empty())
    entry = state;
  for (grew = true; std::exchange(grew, false) && !stopped;
       firstRound = false) {
    if (!firstRound)
      state = *entry;
    visit(item, state);
  }
  if (!stopped)
    act(item.end, state);
  return !stopped;
}

void FlowWalk::walkAll() {
  PipeState state = initialState();
  for (const Item *item : program.root().items)
    settle(*item, state);
}

void FlowWalk::visitScope(const Scope &scope, PipeState &state) {
  act(scope.begin, state);
  for (const Item *item : scope.items) {
    act(item->begin, state);
    visit(*item, state);
    if (stopped)
      return;
    act(item->end, state);
  }
  act(scope.end, state);
}

void FlowWalk::visit(const Item &item, PipeState &state) {
  if (item.kind == Item::Work) {
    for (const Claim &claim : program.claimsOf(item))
      state.start(claim);
  } else if (item.pairedSet) {
    // Links have the keys from 0 up.
    unsigned key = INT32_MAX - item.pairedSet->begin;
    auto flag = cast<pto::FlagOpInterface>(item.op);
    if (flag.sets())
      state.set(key, flag.getSrcPipe());
    else
      state.wait(key, flag.getDstPipe());
  } else if (item.isBoundary()) {
    state.drain(Pipe::All);
  } else if (item.kind == Item::If) {
    PipeState other = state;
    visitScope(*item.scopes[0], state);
    if (!stopped)
      visitScope(*item.scopes[1], other);
    if (!stopped)
      state.join(other);
  } else if (item.scopes.empty()) {
    state.pass(item);
  } else if (item.trips != 0) {
    visitLoop(item, state);
  }
}

void FlowWalk::visitLoop(const Item &loop, PipeState &state) {
  std::optional<PipeState> exit;
  if (loop.kind == Item::For && !loop.trips)
    exit = state;
  if (auto before = repeated.find(&loop); before != repeated.end())
    state.join(before->second);
  visitScope(*loop.scopes[0], state);
  if (stopped || loop.trips == 1)
    return;
  PipeState again = state;
  if (loop.kind == Item::While)
    visitScope(*loop.scopes[1], again);
  if (stopped)
    return;
  again.repeat(loop);
  auto [saved, isNew] = repeated.try_emplace(&loop, again);
  grew |= isNew || saved->second.join(again);
  if (exit)
    state.join(*exit);
}

void FlowWalk::perform(Action action, const Link &link, bool enabled,
                       PipeState &state) {
  std::optional<Pipe> to;
  if (enabled)
    to = link.to;
  if (action.kind == Action::Barrier) {
    if (to)
      state.drain(*to);
    return;
  }
  bool atHome = action.kind == Action::Prime || action.kind == Action::Drain;
  for (int turn = 0; turn < (atHome ? link.distance : 1); ++turn) {
    if (action.kind >= Action::Local)
      state.set(action.link, link.from);
    if (action.kind <= Action::Local)
      state.wait(action.link, to);
  }
}

const Item &outermostWithout(const Item &target, unsigned bit) {
  const Item *outermost = &target;
  for (const Item *loop = target.parent->loop;
       loop && (bit < loop->firstBit || bit >= loop->endBit);
       loop = loop->parent->loop)
    outermost = loop;
  return *outermost;
}

} // namespace tilewright::sync
