//===- PipeState.cpp - Which accesses may still be running ----------------===//

#include "PipeState.h"

namespace tilewright::sync {

PipeState::PipeState(const PipeProgram &program) : program(&program) {
  pending.fill(BitVector(program.instances().size()));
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
  if (Pipe own = claim.item->last; program->keepsOrder(own))
    pending[number(own)].reset(claim.firstBit);
  for (Raised &flag : raised)
    rows[flag.row].set(claim.firstBit);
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
  for (auto [own, more] : llvm::zip(raised, other.raised))
    unite(rows[own.row], other.rows[more.row]);
  return grew;
}

bool PipeState::operator==(const PipeState &other) const {
  return pending == other.pending &&
         std::ranges::equal(raised, other.raised,
                            [&](Raised own, Raised theirs) {
                              return own.key == theirs.key &&
                                     rows[own.row] == other.rows[theirs.row];
                            });
}

} // namespace tilewright::sync
