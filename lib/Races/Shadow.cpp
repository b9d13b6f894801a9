//===- Shadow.cpp - Who last touched each byte, and when ------------------===//

#include "Shadow.h"

#include "llvm/ADT/STLExtras.h"

namespace tilewright::races {

void VectorClock::raise(unsigned agent, uint64_t time) {
  if (agent >= times.size())
    times.resize(agent + 1);
  times[agent] = std::max(times[agent], time);
}

void VectorClock::join(const VectorClock &other) {
  for (auto [agent, time] : llvm::enumerate(other.times))
    raise(agent, time);
}

unsigned Shadow::add(const Event &event) {
  events.push_back(event);
  return events.size() - 1;
}

bool Shadow::isFull() const {
  constexpr size_t kMostBytes = size_t(512) << 20;
  return events.size() * sizeof(Event) + nodes.size() * sizeof(Node) +
             pages.size() * sizeof(Page) >
         kMostBytes;
}

Shadow::Cell &Shadow::cellOf(const std::byte *address) {
  auto number = reinterpret_cast<uintptr_t>(address);
  if (number / kPageBytes != lastPage.first) {
    std::unique_ptr<Page> &page = pages[number / kPageBytes];
    if (!page)
      page = std::make_unique<Page>();
    lastPage = {number / kPageBytes, page.get()};
  }
  return (*lastPage.second)[number % kPageBytes];
}

const Event *Shadow::lastWrite(const std::byte *address) {
  List writes = cellOf(address).writes;
  return writes ? &events[nodes[writes].actor.event] : nullptr;
}

bool Shadow::precedes(Actor earlier, Actor later,
                      const VectorClock &known) const {
  const Event &event = events[earlier.event];
  bool isSameThread = event.warp == events[later.event].warp &&
                      earlier.lane == later.lane &&
                      later.lane != Actor::kWholeWarp;
  return isSameThread ? event.end != Event::kInFlight
                      : event.end <= known[event.agent];
}

std::optional<Actor> Shadow::findRace(Cell cell, Actor actor,
                                      const VectorClock &known) const {
  const Event &now = events[actor.event];
  for (List list : {cell.writes, now.kind == Event::Read ? 0 : cell.reads})
    for (; list; list = nodes[list].rest) {
      Actor other = nodes[list].actor;
      const Event &then = events[other.event];
      // Atomics commute. And a scatter may name an address twice, in which case
      // either value may be the last.
      bool mayCollide = then.kind == now.kind &&
                        (now.kind == Event::Atomic ||
                         (then.op == now.op && then.start == now.start));
      if (!mayCollide && !precedes(other, actor, known))
        return other;
    }
  return std::nullopt;
}

Shadow::Cell Shadow::after(Cell cell, Actor actor, const VectorClock &known) {
  // Whatever follows this access follows those that it follows, so they can go.
  auto push = [&](List list) -> List {
    while (list && precedes(nodes[list].actor, actor, known))
      list = nodes[list].rest;
    nodes.push_back({actor, list});
    return nodes.size() - 1;
  };
  Event::Kind kind = events[actor.event].kind;
  if (kind == Event::Read)
    return {cell.writes, push(cell.reads)};
  // The next atomic need not follow this one, but must follow the reads.
  return {push(cell.writes), kind == Event::Atomic ? cell.reads : 0};
}

std::optional<Actor> Shadow::touch(Actor actor, const VectorClock &known,
                                   const std::byte *address, int64_t bytes) {
  for (int64_t byte = 0; byte < bytes; ++byte) {
    Cell &cell = cellOf(address + byte);
    if (actor != lastChange.actor || cell != lastChange.from) {
      if (std::optional<Actor> other = findRace(cell, actor, known))
        return other;
      lastChange = {actor, cell, after(cell, actor, known)};
    }
    cell = lastChange.to;
  }
  return std::nullopt;
}

} // namespace tilewright::races
