//===- ThreadBlock.h - One block of a GPU kernel, on the CPU --------------===//
//
// Each warp has its own place in the kernel, and runs until it has to wait. It
// runs an op for its 32 lanes at once. The order in which warps take their
// turns matters little, since races are judged by `Shadow`'s clocks.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_RACES_THREADBLOCK_H
#define TILEWRIGHT_RACES_THREADBLOCK_H

#include "Arithmetic.h"
#include "Shadow.h"
#include "tilewright/Dialect/Tile/RingOps.h"

#include <deque>

namespace tilewright::races {

/// What stays the same for all blocks of a launch.
struct Grid {
  func::FuncOp kernel;
  const exec::Launch &launch;
  /// The threads in a block, other than producer warps, and those warps.
  int64_t threads = 0, producers = 0;
  int64_t sharedBytes = 0;
  /// The neighbouring blocks that run together.
  int64_t cluster = 1;
  /// By parameter: no store can reach its buffer, so its loads cannot race.
  SmallVector<bool> isReadOnly = {};
  /// By parameter: the launch before may still be writing its buffer, until a
  /// `tile.pdl_wait`.
  SmallVector<bool> needsPdlWait = {};
  Operation *skippedWait = nullptr;
  Arithmetic arithmetic = {};
  int64_t opsRun = 0;
};

/// One register of one lane, and the element of a tile that it holds.
struct Held {
  /// Its place in the warp's `Words`.
  size_t index;
  int lane;
  /// The register's number along each axis.
  int64_t i, j;
  int64_t row, col;
  /// A layout may reach past the tile, and there a register holds nothing.
  bool exists;
  /// Of the threads that hold copies of an element, one writes it.
  bool isOwner;
};

struct Warp {
  /// Its place in its block, and in its cluster.
  unsigned number = 0, agent = 0;
  /// Null once it has ended.
  Operation *next = nullptr;
  uint64_t time = 1;
  VectorClock known;
  /// A scalar is one word, which all lanes share, and a pointer is its
  /// parameter's position. A tile has each lane's registers in turn, row by
  /// row. A shared buffer or a ring is its allocation's number and an offset.
  DenseMap<Value, Words> values;
  /// The phase of the barrier that it has arrived at, and is waiting to end.
  std::optional<uint64_t> awaitedPhase;
  /// Its `cp.async`s in flight, as events: those since the last commit, and the
  /// committed groups from the oldest on.
  SmallVector<unsigned> openGroup;
  std::deque<SmallVector<unsigned>> groups;
  /// Its `wgmma`s in flight, from the oldest on: the buffers that each reads,
  /// by event. Then how many have ended, and how many must before sums are
  /// read.
  std::deque<SmallVector<std::pair<unsigned, Words>, 2>> mmas;
  uint64_t endedMmas = 0;
  DenseMap<Value, uint64_t> neededMmas;
  /// For each ring's number, the slots that it has filled or taken, and those
  /// that it has released.
  DenseMap<uint64_t, int64_t> ringPlaces, releases;
  bool hasPassedPdlWait = false;

  int64_t thread(int lane) const { return number * hw::kWarpSize + lane; }
  const Words &operator[](Value value) const { return values.at(value); }
  /// An integer scalar, or an element of a tile, with its sign.
  int64_t integer(Value value, size_t index = 0) const;
  /// A lane's register (i, j) of a tile, or zero if it has none such.
  uint64_t registerOf(Value tile, int lane, int64_t i, int64_t j) const;
  void forEachHeld(Value tile, function_ref<void(const Held &)> visit) const;
  /// Gives each register of a tile its value.
  void define(Value tile, function_ref<uint64_t(const Held &)> element);
};

/// A named barrier or an mbarrier. A phase ends when enough warps have arrived,
/// and whoever sees it end learns all that they knew.
struct Barrier {
  /// Returns whether that ended the phase.
  bool arrive(const VectorClock &clock, int64_t expected);

  uint64_t phase = 0;
  int64_t arrivals = 0;
  VectorClock gathered, released;
};

/// An allocation of shared memory.
struct SharedBuffer {
  Operation *op;
  Interval bytes;
  /// Some op writes only part of it, so the rest is read, as undefined.
  bool hasUndefinedPart = false;
  /// Of a ring: each slot's two mbarriers, and the agent of its first slot.
  SmallVector<Barrier, 0> full = {}, empty = {};
  unsigned firstAgent = 0;
};

/// The operands with which an op names a rectangle of global memory.
struct GlobalRect {
  GlobalRect(const Warp &warp, Operation *op);

  /// In elements. It wraps, as the GPU's arithmetic does.
  int64_t offsetOf(int64_t row, int64_t col) const {
    return static_cast<int64_t>(offset + row * rowStride + col * colStride);
  }
  bool holds(int64_t row, int64_t col) const {
    return row >= firstRow && row < rows && col >= firstCol && col < cols;
  }

  uint64_t parameter, offset, rowStride, colStride;
  int64_t rows, cols, firstRow = 0, firstCol = 0;
};

struct Cluster;

class ThreadBlock {
public:
  ThreadBlock(Grid &grid, Cluster &cluster, int64_t number);
  /// Runs each warp until it has to wait, and says whether any moved.
  bool step();
  /// Reports the block's fault, if it has one. `isAtRest` says that no block of
  /// the cluster can move.
  LogicalResult report(bool isAtRest);

private:
  /// `Unknown` says that the op is not of the family that was asked.
  enum Progress : uint8_t { Done, Blocked, Unknown };

  // ThreadBlock.cpp
  bool advance(Warp &warp);
  bool runControlFlow(Warp &warp, Operation *op);
  void reportDeadlock();

  // RegisterOps.cpp
  Progress runRegisterOp(Warp &warp, Operation *op);
  void runElementwise(Warp &warp, Operation *op);
  /// One `Words` for each result of a reduction or a scan.
  using States = SmallVector<Words, 1>;
  States combineStates(Operation *op, const States &a, const States &b);
  void reduce(Warp &warp, tile::ReduceOp op);

  // OrderingOps.cpp
  Progress runOrderingOp(Warp &warp, Operation *op);
  void scan(Warp &warp, tile::ScanOp op);

  // GlobalOps.cpp
  Progress runGlobalOp(Warp &warp, Operation *op);
  void load(Warp &warp, tile::LoadOp op);
  /// Returns the event of its writes.
  unsigned store(Warp &warp, Operation *op, Value tile,
                 std::optional<tile::Combiner> combiner);
  void storeAsync(Warp &warp, tile::StoreAsyncOp op);
  /// Whether the lanes that share a row trade their elements for an access.
  bool trades(Operation *op, Value tile, const GlobalRect &rect) const;
  bool isAligned(const GlobalRect &rect, int64_t elementBytes) const;
  /// These check an access to an element. After a fault they do nothing.
  std::byte *reachGlobal(Warp &warp, Actor actor, uint64_t parameter,
                         int64_t offset, int64_t bytes);
  uint64_t readGlobal(Warp &warp, Actor actor, uint64_t parameter,
                      int64_t offset, int64_t bytes);
  void writeGlobal(Warp &warp, Actor actor, int64_t offset, Type element,
                   uint64_t word, std::optional<tile::Combiner> combiner);

  // SharedOps.cpp
  class SharedTile;
  Progress runSharedOp(Warp &warp, Operation *op);
  void writeShared(Warp &warp, tile::WriteSharedOp op);
  void readShared(Warp &warp, tile::ReadSharedOp op);
  void maxShared(Warp &warp, tile::MaxSharedOp op);
  void multiply(Warp &warp, tile::MmaOp op);
  /// This warp's part of a copy into `target`'s memory that `threads` make
  /// together. With none, it is all of `rows`, made by no one lane. Returns its
  /// events.
  std::array<unsigned, 2> copy(Warp &warp, Operation *op, ThreadBlock &target,
                               const Words &buffer, tile::ViewAttr view,
                               int64_t threads, Interval rows);
  Words allocate(Operation *op, int64_t offset, int64_t bytes);

  // SyncOps.cpp
  Progress runSyncOp(Warp &warp, Operation *op);
  Progress meet(Warp &warp, Barrier &barrier, int64_t expected,
                function_ref<void()> onceAllHave = nullptr);
  Progress takeTurn(Warp &warp, tile::PingPongOp op);
  void awaitMmas(Warp &warp, size_t pending);
  void makeRing(Warp &warp, tile::RingOp op);
  Progress useRing(Warp &warp, Operation *op, Value ring);

  // ThreadBlock.cpp
  unsigned begin(Warp &warp, Event::Kind kind, Operation *buffer = nullptr);
  /// Checks an access against the earlier ones. `describe` names the place.
  void touch(Warp &warp, Actor actor, const std::byte *address, int64_t bytes,
             function_ref<std::string()> describe);
  std::string nameOf(Actor actor);
  /// Keeps the first fault, which ends the run.
  void fail(Operation *op, const Twine &message, Operation *other = nullptr,
            const Twine &note = {});

  struct Finding {
    Operation *op;
    std::string message;
    Operation *other;
    std::string note;
  };

  Grid &grid;
  Cluster &cluster;
  int64_t number;
  std::vector<Warp> warps;
  std::vector<std::byte> shared;
  std::vector<SharedBuffer> buffers;
  Shadow &shadow;
  /// That of `tile.barrier`.
  Barrier consumers;
  /// For each of two warp groups, where it waits for its turn.
  std::array<Barrier, 2> turns;
  /// The answer of the last `tile.arrive`.
  bool isLastToArrive = false;
  std::optional<Finding> fault;
  /// A read of bytes that held nothing. If their write is merely late, the race
  /// with it says more, so this is reported only at the end.
  std::optional<Finding> earlyRead;
  /// The run ends with no finding: it was interrupted, or has its error
  /// already.
  bool isStopped = false;
};

/// Blocks that can reach each other's shared memory. Most are alone in theirs.
struct Cluster {
  Cluster(Grid &grid, int64_t firstBlock);
  LogicalResult run();

  Shadow shadow;
  unsigned agents = 0;
  /// Where the producers part from the rest, once the mbarriers are ready.
  Barrier start;
  std::deque<ThreadBlock> blocks;
};

/// The bytes that a scalar, or one element of a tile, uses of its word.
inline int64_t wordBytes(Type type) { return tile::elementBits(type) / 8; }

inline uint64_t loadWord(const std::byte *address, int64_t bytes) {
  uint64_t word = 0;
  if (address)
    std::memcpy(&word, address, bytes);
  return word;
}

inline void storeWord(std::byte *address, uint64_t word, int64_t bytes) {
  if (address)
    std::memcpy(address, &word, bytes);
}

} // namespace tilewright::races

#endif // TILEWRIGHT_RACES_THREADBLOCK_H
