//===- PipeProgram.h - A planned function, as its pipes see it ------------===//
//
// An Ascend core has one instruction stream, but several *pipes* that run it:
// DMA engines, the vector unit, the matmul unit and the scalar unit. Each takes
// its own ops from a queue, and the hardware tracks no dependences between
// them. So the compiler orders them with *flags*: one pipe sets a flag when it
// has finished what came before, and another waits for it, much as with an
// mbarrier between a GPU's producer and consumer warps. Each ordered pair of
// pipes has a few flags, told apart by *event ids*.
//
// This is the input of the analyses that choose and check flags. It has the ops
// that matter to the pipes (`Item`), in a tree of regions (`Scope`). Each read
// or write by an op is a `Claim`, and two claims *conflict* if they may overlap
// and one writes.
//
// Sets of past accesses are bit vectors, numbered in text order. Most claims
// have one bit. One whose address changes from iteration to iteration has a bit
// for each age that tells its addresses apart (`Instance`). So in a
// double-buffered loop, a load conflicts with the read of two iterations ago,
// and not with that of the last.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_SYNC_PIPEPROGRAM_H
#define TILEWRIGHT_SYNC_PIPEPROGRAM_H

#include "tilewright/Analysis/Indices.h"
#include "tilewright/Analysis/MemoryTrace.h"
#include "tilewright/Dialect/PTO/PTODialect.h"

#include "llvm/ADT/BitVector.h"

#include <bitset>
#include <deque>

namespace tilewright::sync {

using llvm::BitVector;
using pto::Pipe;

inline constexpr unsigned kPipes = static_cast<unsigned>(Pipe::All);
inline unsigned number(Pipe pipe) { return static_cast<unsigned>(pipe); }

/// A set of flags, in which `keyOf` gives each its position.
using FlagSet = std::bitset<size_t(kPipes) * kPipes * hw::kEventIds>;
inline unsigned keyOf(pto::Flag flag) {
  return (number(flag.from) * kPipes + number(flag.to)) * hw::kEventIds +
         flag.id;
}

/// The size of a line of a core's data cache.
inline constexpr int64_t kCacheLineBytes = 64;

/// Marks an `scf.if` that is taken when pointer parameters overlap.
inline constexpr StringLiteral kIfOverlapAttrName = "pto.if_overlap";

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

/// An op that the pipes notice, or a branch or a loop that holds such ops.
struct Item : Extent {
  enum Kind : uint8_t {
    /// Computes or moves data, on a pipe.
    Work,
    /// Sets a flag, or waits for one.
    Flag,
    /// Lets one pipe, or all, finish what it has begun.
    Barrier,
    /// Writes the whole data cache back, and empties it.
    Invalidate,
    /// The start and the end of a section. The items between them are in the
    /// scope around it. No link may cross either, since the other kind of core
    /// would run only one of its ends.
    Enter,
    Leave,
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

  /// The pipe on which work or a barrier starts, and that on which it ends.
  Pipe first = Pipe::S, last = Pipe::S;
  /// Its claims, as a range of the program's.
  unsigned firstClaim = 0, endClaim = 0;
  /// The flags that its routine in pto-isa uses inside.
  SmallVector<pto::Flag, 0> libraryFlags;
  /// The barrier also waits until lines that are written back have arrived.
  bool isFence = false;

  /// If a set and its wait are plainly a pair, both name the set here.
  const Item *pairedSet = nullptr;
  /// The branch is taken when pointer parameters overlap.
  bool ifOverlap = false;

  /// A loop's trip count, if that is constant.
  std::optional<int64_t> trips;
  /// The bit that each bit becomes when the loop repeats, the oldest first.
  std::vector<std::pair<unsigned, unsigned>> ageing;

  bool uses(Pipe pipe) const { return pipes >> number(pipe) & 1; }
  /// Whether the inserter has all pipes finish here.
  bool isBoundary() const {
    return kind == Enter || kind == Leave || kind == Opaque;
  }
};

/// Says which slot of a multi-buffer a claim is on: it holds only while `index`
/// is congruent to `slot`. An access to `buffer[i % 2]` has two claims, with
/// the index `i`, the modulus 2, and the slots 0 and 1.
struct Turn {
  Polynomial index;
  int64_t modulus, slot;
  /// The slot's number itself, where there is a value for it.
  Value value = {};
  /// For a FIFO, whose slots are counted from an unknown start.
  Operation *pop = nullptr;
};

/// A box of indices into a view of global memory.
struct GlobalWindow {
  Value view;
  SmallVector<Polynomial, 0> offsets;
  SmallVector<int64_t, 4> extents;
};

/// How an access gets to a parameter's global memory. Scalar accesses go
/// through the core's data cache, and transfers go past it.
enum class Route : uint8_t { None, Cache, Transfer };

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
  /// An op that hands memory to the other core waits for earlier accesses, but
  /// no later one need wait for it. Taking memory over is the reverse.
  bool waits = true, isAwaited = true;
  /// It reads a row or a column again and again, and a5's vector pipe does not
  /// hold its later writes back for that.
  bool broadcast = false;
  Route route = Route::None;
  /// It stands for the other core's accesses, which only the cache must heed.
  bool isOtherCores = false;
  /// The op before it invalidates its cache line, or the op after it does.
  bool lineIsFresh = false, lineIsWrittenBack = false;
  std::optional<Turn> turn = {};
  std::optional<GlobalWindow> window = {};

  /// Its bits in a set of past accesses. The first is for the present
  /// iteration.
  unsigned firstBit = 0, endBit = 0;
  /// The past accesses that must have finished before this one starts.
  const BitVector *conflicts = nullptr;

  /// The further accesses that must have finished if pointer parameters
  /// overlap, or null.
  const BitVector *aliases = nullptr;
  /// The writes to its cache lines that take the other route, or null.
  const BitVector *cacheConflicts = nullptr;

  /// Whether its address may differ from one iteration to the next.
  bool moves() const { return turn || window; }
  /// The number of the one parameter through which it reaches global memory.
  std::optional<unsigned> parameter() const {
    if (route == Route::None || isOtherCores || bytes.hull().size() != 1)
      return std::nullopt;
    return bytes.hull().begin;
  }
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

struct ProgramOptions {
  /// In a function for both kinds of core, the kind whose ops are wanted.
  std::optional<pto::KernelKind> core = {};
  /// The parameters through which data may pass to or from the other kind.
  ByteSet sharedParameters = {};
  /// Pointer parameters may overlap. Claims then have `aliases`, and one whose
  /// extent cannot be computed at the function's entry may be anywhere.
  bool mayOverlap = false;
};

/// The ops of a region that lie between two of them. Null stands for its end.
struct Stretch {
  Region *region;
  Operation *after = nullptr, *before = nullptr;
};

class PipeProgram {
public:
  /// Regions of opaque ops are left out: each is a program of its own.
  PipeProgram(Stretch body, const MemoryTrace &trace,
              const ProgramOptions &options = {});
  PipeProgram(const PipeProgram &) = delete;

  const Scope &root() const { return scopes.front(); }
  /// The op at which the root ends, if that is not where its region does.
  Operation *endsBefore() const { return body.before; }
  /// All items, at any depth, in text order.
  const std::deque<Item> &items() const { return allItems; }
  ArrayRef<Claim> claimsOf(const Item &item) const {
    return ArrayRef(claims).slice(item.firstClaim,
                                  item.endClaim - item.firstClaim);
  }
  ArrayRef<Instance> instances() const { return allInstances; }
  /// The bits of the ops that end on a pipe.
  const BitVector &bitsOn(Pipe pipe) const { return bitsByPipe[number(pipe)]; }
  /// The bits of the writes to global memory that take a route.
  const BitVector &writesVia(Route route) const {
    return route == Route::Cache ? cachedWrites : transferredWrites;
  }
  /// The bits of the claims that have this `parameter`.
  const BitVector &bitsOfParameter(unsigned parameter) const {
    return bitsByParameter.at(parameter);
  }
  /// Whether what the data cache holds can matter.
  bool usesCache() const { return cacheMatters; }
  /// Whether a pipe finishes each op before it starts the next.
  bool keepsOrder(Pipe pipe) const;
  Point numPoints() const { return root().end + 1; }

  /// Leaves a claim with only these conflicts and aliases, since something else
  /// orders the rest. An empty vector stands for none.
  void narrow(const Claim &claim, BitVector conflicts, BitVector aliases);
  /// Records that a wait always takes the flag of a set.
  void pair(const Item &set, const Item &wait);

private:
  friend class ProgramBuilder;
  friend class GlobalConflictFinder;

  /// The tree is const to its users only.
  template <typename T>
  static T &edit(const T &part) {
    return const_cast<T &>(part);
  }

  Stretch body;
  const hw::Target &target;
  std::deque<Scope> scopes;
  std::deque<Item> allItems;
  std::vector<Claim> claims;
  std::vector<Instance> allInstances;
  std::array<BitVector, kPipes> bitsByPipe;
  std::deque<BitVector> conflictSets;
  BitVector noBits, cachedWrites, transferredWrites;
  DenseMap<unsigned, BitVector> bitsByParameter;
  bool cacheMatters = false;
};

/// Whether the op, or a function that it calls, may do more than compute with
/// scalars and load them.
bool usesPipes(Operation *root);

/// Whether the item is a call through which another function may reach global
/// memory.
bool passesGlobalMemory(const Item &item);

/// Whether anything in the op sets or waits for a flag.
bool hasFlags(Operation *op);

} // namespace tilewright::sync

#endif // TILEWRIGHT_SYNC_PIPEPROGRAM_H
