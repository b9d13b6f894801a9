//===- PipeState.cpp - Which accesses may still be running ----------------===//

#include "PipeState.h"

namespace tilewright::sync {

PipeState::PipeState(const PipeProgram &program) : program(&program) {
  pending.fill(BitVector(program.instances().size()));
  if (program.usesCache())
    unseen = dirty = pending[0];
}

std::optional<unsigned> PipeState::hazardOf(const Claim &claim) const {
  if (!unfinished(claim.item->first).anyCommon(*claim.conflicts))
    return std::nullopt;
  BitVector hazards = unfinished(claim.item->first);
  hazards &= *claim.conflicts;
  return hazards.find_last();
}

void PipeState::start(const Claim &claim) {
  if (claim.firstBit == claim.endBit)
    return;
  for (BitVector &bits : pending)
    bits.set(claim.firstBit);
  if (Pipe own = claim.item->last;
      program->keepsOrder(own) && !(claim.broadcast && own == Pipe::V))
    pending[number(own)].reset(claim.firstBit);
  for (Raised &flag : raised)
    rows[flag.row].set(claim.firstBit);
  if (!program->usesCache() || !claim.writes || claim.route == Route::None)
    return;
  unseen.set(claim.firstBit);
  if (claim.route == Route::Cache && !claim.lineIsWrittenBack)
    dirty.set(claim.firstBit);
}

void PipeState::pass(const Item &item) {
  if (item.kind == Item::Invalidate)
    invalidate();
  else if (item.kind == Item::Opaque)
    drain(Pipe::All);
  else if (item.isFence)
    fence();
  // a5 has no barrier on its vector pipe, so the emitter drops one.
  else if (item.kind == Item::Barrier && !program->keepsOrder(item.first))
    drain(item.first);
}

void PipeState::invalidate() {
  if (!program->usesCache())
    return;
  dirty.reset();
  // A line may be loaded again before a transfer that is still running ends.
  BitVector left = unfinished(Pipe::S);
  left |= program->writesVia(Route::Cache);
  unseen &= left;
}

void PipeState::fence() {
  drain(Pipe::All);
  if (!program->usesCache())
    return;
  unseen.reset(program->writesVia(Route::Cache));
  unseen |= dirty;
}

void PipeState::drain(Pipe pipe) {
  if (pipe != Pipe::All) {
    pending[number(pipe)].reset(program->bitsOn(pipe));
    return;
  }
  for (BitVector &bits : pending)
    bits.reset();
}

void PipeState::repeat(const Item &loop) {
  auto age = [&](BitVector &bits) {
    for (auto [young, old] : loop.ageing)
      if (bits.test(young))
        bits.reset(young).set(old);
  };
  llvm::for_each(pending, age);
  if (program->usesCache()) {
    age(unseen);
    age(dirty);
  }
  for (Raised &flag : raised)
    age(rows[flag.row]);
}

void PipeState::set(unsigned key, Pipe from) {
  if (freeRows.empty()) {
    freeRows.push_back(rows.size());
    rows.emplace_back();
  }
  unsigned row = freeRows.back();
  freeRows.pop_back();
  rows[row] = unfinished(from);
  rows[row].reset(program->bitsOn(from));
  raised.insert(std::ranges::upper_bound(raised, key, {}, &Raised::key),
                {key, row});
}

const BitVector *PipeState::peek(unsigned key) const {
  auto flag = std::ranges::lower_bound(raised, key, {}, &Raised::key);
  return flag != raised.end() && flag->key == key ? &rows[flag->row] : nullptr;
}

void PipeState::wait(unsigned key, std::optional<Pipe> to) {
  auto flag = std::ranges::lower_bound(raised, key, {}, &Raised::key);
  if (to)
    pending[number(*to)] &= rows[flag->row];
  freeRows.push_back(flag->row);
  raised.erase(flag);
}

SmallVector<unsigned> PipeState::raisedKeys() const {
  return llvm::to_vector(llvm::map_range(raised, std::mem_fn(&Raised::key)));
}

bool PipeState::join(const PipeState &other) {
  bool grew = false;
  auto unite = [&](BitVector &own, const BitVector &more) {
    grew |= more.test(own);
    own |= more;
  };
  for (auto [own, more] : llvm::zip(pending, other.pending))
    unite(own, more);
  unite(unseen, other.unseen);
  unite(dirty, other.dirty);
  for (auto [own, more] : llvm::zip(raised, other.raised))
    unite(rows[own.row], other.rows[more.row]);
  return grew;
}

bool PipeState::operator==(const PipeState &other) const {
  return pending == other.pending && unseen == other.unseen &&
         dirty == other.dirty &&
         std::ranges::equal(raised, other.raised,
                            [&](Raised own, Raised theirs) {
                              return own.key == theirs.key &&
                                     rows[own.row] == other.rows[theirs.row];
                            });
}

} // namespace tilewright::sync
