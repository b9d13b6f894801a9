//===- PipeProgram.h - A planned function, as its pipes see it ------------===//
//
// The ops that matter to the pipes, as a tree, with the memory that each
// claims and which claims conflict.
//
// Sets of past accesses are bit vectors, numbered in text order. Most claims
// have one bit. One whose place changes from iteration to iteration has a bit
// for each age that tells its places apart.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_SYNC_PIPEPROGRAM_H
#define TILEWRIGHT_SYNC_PIPEPROGRAM_H

#include "tilewright/Analysis/Indices.h"
#include "tilewright/Analysis/MemoryTrace.h"
#include "tilewright/Dialect/PTO/PTODialect.h"

#include "llvm/ADT/BitVector.h"

#include <deque>

namespace tilewright::sync {

using llvm::BitVector;
using pto::Pipe;

inline constexpr unsigned kPipes = static_cast<unsigned>(Pipe::All);
inline unsigned number(Pipe pipe) { return static_cast<unsigned>(pipe); }

struct Item;

/// A place where an op can be inserted. They are numbered in text order.
using Point = unsigned;

/// The points around a part of the program, and the bits of the claims in it.
struct Extent {
  Point begin = 0, end = 0;
  unsigned firstBit = 0, endBit = 0;
};

/// One region. An `if` has two, even if its `else` is empty.
struct Scope : Extent {
  Region *region = nullptr;
  const Item *parent = nullptr;
  /// The innermost loop around it.
  const Item *loop = nullptr;
  std::vector<const Item *> items;
};

struct Item : Extent {
  enum Kind : uint8_t {
    Work,
    Flag,
    Barrier,
    /// May do anything on any pipe, as a call may.
    Opaque,
    If,
    For,
    While
  };
  Kind kind = Work;
  Operation *op = nullptr;
  const Scope *parent = nullptr;
  SmallVector<const Scope *, 2> scopes;
  /// A bit for each pipe that it, or anything in it, uses.
  unsigned pipes = 0;

  /// Of work and barriers.
  Pipe first = Pipe::S, last = Pipe::S;
  unsigned firstClaim = 0, endClaim = 0;
  SmallVector<pto::Flag, 0> libraryFlags;

  /// Of loops.
  std::optional<int64_t> trips;
  /// The bit that each bit becomes when the loop repeats, the oldest first.
  std::vector<std::pair<unsigned, unsigned>> ageing;

  bool uses(Pipe pipe) const { return pipes >> number(pipe) & 1; }
};

/// A claim holds only while `index` is congruent to `slot`.
struct Turn {
  Linear index;
  int64_t modulus, slot;
  /// The slot's number itself, where there is a value for it.
  Value value = {};
  /// For a FIFO, whose slots are counted from an unknown start.
  Operation *pop = nullptr;
};

/// A box of indices into a view of global memory.
struct GlobalWindow {
  Value view;
  SmallVector<Linear, 0> offsets;
  SmallVector<int64_t, 4> extents;
};

/// An op's read or write of one piece of memory.
struct Claim {
  const Item *item;
  bool writes;
  /// None for global memory, where `bytes` counts pointer parameters instead.
  std::optional<hw::Space> space = {};
  ByteSet bytes = {};
  Operation *buffer = nullptr;
  Value operand = {};
  /// It keeps its order with its own pipe's work, with no barrier.
  bool onlySignals = false;
  std::optional<Turn> turn = {};
  std::optional<GlobalWindow> window = {};

  /// The first is for the present iteration.
  unsigned firstBit = 0, endBit = 0;
  /// The past accesses that must have finished before this one starts.
  const BitVector *conflicts = nullptr;

  bool moves() const { return turn || window; }
};

/// What a bit stands for: `claim`, made `distance` iterations of `loop` ago.
/// With no loop, it is of the present iteration if it moves, and otherwise of
/// any.
struct Instance {
  const Claim *claim;
  const Item *loop = nullptr;
  int distance = 0;
  bool orMore = false;
};

class PipeProgram {
public:
  /// Regions of opaque ops are left out: each is a program of its own.
  PipeProgram(Region &body, const MemoryTrace &trace);
  PipeProgram(const PipeProgram &) = delete;

  const Scope &root() const { return scopes.front(); }
  /// In text order.
  const std::deque<Item> &items() const { return allItems; }
  ArrayRef<Claim> claimsOf(const Item &item) const {
    return ArrayRef(claims).slice(item.firstClaim,
                                  item.endClaim - item.firstClaim);
  }
  ArrayRef<Instance> instances() const { return allInstances; }
  /// The bits of the ops that end on a pipe.
  const BitVector &bitsOn(Pipe pipe) const { return bitsByPipe[number(pipe)]; }
  /// Whether a pipe finishes each op before it starts the next.
  bool keepsOrder(Pipe pipe) const;
  Point numPoints() const { return root().end + 1; }

private:
  friend class ProgramBuilder;

  const hw::Target &target;
  std::deque<Scope> scopes;
  std::deque<Item> allItems;
  std::vector<Claim> claims;
  std::vector<Instance> allInstances;
  std::array<BitVector, kPipes> bitsByPipe;
  std::deque<BitVector> conflictSets;
};

/// Whether the op, or a function that it calls, may do more than compute with
/// scalars and load them.
bool usesPipes(Operation *root);

/// Whether anything in the op sets or waits for a flag.
bool hasFlags(Operation *op);

} // namespace tilewright::sync

#endif // TILEWRIGHT_SYNC_PIPEPROGRAM_H
