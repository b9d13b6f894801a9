//===- PipeState.h - Which accesses may still be running ------------------===//
//
// The abstract state of a forward analysis over a `PipeProgram`. It holds for
// every path to a point, so paths are joined by union.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_SYNC_PIPESTATE_H
#define TILEWRIGHT_SYNC_PIPESTATE_H

#include "tilewright/Sync/PipeProgram.h"

namespace tilewright::sync {

class PipeState {
public:
  explicit PipeState(const PipeProgram &program);

  /// An unfinished access that `claim` conflicts with, the last in the text.
  std::optional<unsigned> hazardOf(const Claim &claim) const;
  /// The accesses that a pipe's next op cannot count on.
  const BitVector &unfinished(Pipe pipe) const { return pending[number(pipe)]; }

  /// The writes that an access by the other route cannot count on seeing, or
  /// may undo. It is empty unless the program uses the cache.
  const BitVector &incoherent() const { return unseen; }

  void start(const Claim &claim);
  /// The effect of a barrier, of an invalidation or of an opaque op.
  void pass(const Item &item);
  /// Writes the data cache back, and empties it.
  void invalidate();
  /// Drains all pipes, and waits for what the cache is writing back.
  void fence();
  /// Takes an access to have finished, as far as one pipe is concerned.
  void forget(unsigned bit, Pipe pipe) { pending[number(pipe)].reset(bit); }
  void drain(Pipe pipe);
  void repeat(const Item &loop);

  /// The caller names flags by keys. Those with one key are taken in turn.
  void set(unsigned key, Pipe from);
  /// What a wait for the flag would leave unfinished, or null if it is not set.
  const BitVector *peek(unsigned key) const;
  /// The flag must be set. With no pipe, it is only dropped.
  void wait(unsigned key, std::optional<Pipe> to);
  SmallVector<unsigned> raisedKeys() const;
  size_t numRaised() const { return raised.size(); }

  /// Both must have the same flags set. Returns whether this one grew.
  bool join(const PipeState &other);
  bool operator==(const PipeState &other) const;

private:
  struct Raised {
    unsigned key, row;
  };

  const PipeProgram *program;
  std::array<BitVector, kPipes> pending;
  /// What `incoherent` gives, and the scalar stores that are still in the
  /// cache.
  BitVector unseen, dirty;
  /// In order of key.
  std::vector<Raised> raised;
  /// What each flag leaves unfinished. Rows stay put, and are used again.
  std::vector<BitVector> rows;
  std::vector<unsigned> freeRows;
};

} // namespace tilewright::sync

#endif // TILEWRIGHT_SYNC_PIPESTATE_H
