//===- Core.h - One core of a running block -------------------------------===//

#ifndef TILEWRIGHT_EXECUTOR_CORE_H
#define TILEWRIGHT_EXECUTOR_CORE_H

#include "Addresses.h"
#include "Environment.h"
#include "Fixpipe.h"
#include "PipeQueues.h"
#include "Signals.h"

#include <deque>
#include <map>

namespace tilewright::exec {

/// The tiles on their way between the cube core and one vector core.
struct Channel {
  struct Sent {
    Dense tile;
    Rect valid;
    /// What happens to an accumulator, once the receiver's type is known.
    Fixpipe fixpipe;
    Token token;
  };
  std::deque<Sent> waiting;
  /// Popped, but not yet freed.
  std::deque<TileRef> held;
  /// One for each slot that has been freed, and not filled again.
  std::deque<Token> freed;
  int64_t pushed = 0, popped = 0;
};
/// By FIFO id, whether it goes from cube to vector, and sub-block.
using Channels = std::map<std::tuple<uint32_t, bool, int>, Channel>;

/// What the cores that run at one time share.
struct RunState {
  const Launch &launch;
  const hw::Target &target;
  const Crew &crew;
  const Addresses &addresses;
  /// Whether anything writes each argument's bytes. It is empty unless the
  /// synchronisation is checked.
  ArrayRef<bool> isWritten;
  int64_t &opsRun;
  bool isRehearsal;
  Signals signals{crew, launch.blocks};
  History history{target, crew};
  size_t checkedCores = 0;
};

/// What the cores of a block share.
struct BlockState {
  RunState &run;
  int64_t index;
  Channels channels = {};
  std::map<MemoryId, std::vector<std::byte>> arenas = {};
};

/// The elements that share an MX scale.
inline constexpr int64_t kScaleGroup = 32;

enum class Progress : uint8_t { Done, Blocked, Failed };

/// Calls `action(i, j)` over the shape of `rect`, until it fails, if it can.
template <typename Action>
Progress forEach(Rect rect, Action action) {
  for (int64_t i = 0; i < rect.rows; ++i)
    for (int64_t j = 0; j < rect.cols; ++j)
      if constexpr (std::is_void_v<decltype(action(i, j))>)
        action(i, j);
      else if (action(i, j) == Progress::Failed)
        return Progress::Failed;
  return Progress::Done;
}

/// If this form of a known op cannot run, words that "that the CPU executor
/// lacks" can follow; otherwise empty.
StringRef findLimit(Operation *op);

class Core {
public:
  Core(const Crew::Member &member, BlockState &block);

  /// Runs until the function returns, fails or must wait, or for one trip of a
  /// loop that may be polling.
  Progress run();
  /// The op that it waits at, or null after the return.
  Operation *blockedAt() const { return waits.empty() ? next : waits[0].op; }

  const CoreId id;

private:
  Progress step(Operation *op);
  Progress fail(const Twine &message) const;
  /// Whether a core of this kind runs the op.
  bool runs(pto::KernelKind kind, Operation *op) const;
  /// Passes over an op that is for the other kind of core.
  bool skipForeign(Operation *op);

  // Control flow.
  Progress enter(Operation *op);
  Progress leave(Operation *terminator);
  Progress branch(Operation *terminator);
  Progress iterate(Operation *loop, int64_t index, ValueRange carried);

  // Handles and memory.
  Progress makeHandle(Operation *op);
  Progress bind(Value handle, TileRef tile);
  MemoryId memoryOf(hw::Space space) const;
  std::byte *bytesOf(const TileRef &tile);
  void poison(const TileRef &tile);
  void clobberScratch(Operation *op);
  TileRef &ref(Value tile) { return env.get<TileRef>(tile); }
  Matrix matrix(Value tile);
  Rect valid(Value tile) { return {0, 0, ref(tile).rows, ref(tile).cols}; }
  Rect whole(Value tile);
  Progress checkWithin(Rect whole, Rect rect);
  Progress checkFits(Value tile, Rect rect) {
    return checkWithin(whole(tile), rect);
  }
  /// As above for each that is a tile.
  bool fit(ArrayRef<std::pair<Value, Rect>> needs);
  /// Fails for a declared tile that has been given no bytes.
  Progress checkBound(Value tile);
  /// Also fails if the valid shape exceeds the tile, and raises it to zero.
  Progress checkOperand(Value handle);
  /// The first `count` bytes of a tile, for a routine that ignores its layout.
  /// It is null after a fault.
  std::byte *leadingBytes(const TileRef &tile, int64_t count);
  Number scalarAs(Value scalar, Element element);
  /// An element of a tile, or a scalar as an `element`.
  Number elementAt(Value input, Element element, int64_t row, int64_t col);
  /// The address of element 0 of the buffer, after checking `elements`.
  std::byte *global(Value ref, Interval elements, bool writes);
  /// Where a pointer or a view starts, among the launch's `Addresses`.
  int64_t addressOf(Value ref);

  /// In a rehearsal, an op makes its checks and then does nothing.
  bool computes() const { return !block.run.isRehearsal; }

  // The check of the synchronisation.
  bool isChecked() const { return !pipes.empty(); }
  void touch(const TileRef &tile, Rect rect, bool writes,
             Touched::Way way = Touched::Plain);
  void touchOperands(AccessOpInterface op);
  LogicalResult issue(Operation *op);
  LogicalResult issue(Operation *op, PipeQueues &queues);
  /// A token for a signal that leaves by `pipe`, after the current op's work.
  Token announce(pto::Pipe pipe);
  LogicalResult sendPromised();
  LogicalResult hear(pto::Pipe pipe, ArrayRef<Token> tokens);

  // Waiting for other cores.
  Progress runSignal(const Signal &signal);
  Progress runSyncAll(Operation *op);
  /// What a wait on a pipe holds up: on a5 that pipe, and otherwise all.
  pto::Pipe stalledBy(pto::Pipe waiting) const;
  /// Ends the waits whose signals have come. It is blocked if `op` must follow
  /// one that is left.
  Progress finishWaits(Operation *op);

  // The op families.
  Progress runGlobal(Operation *op);
  Progress transfer(Value window, const Matrix &tile, int64_t rows,
                    int64_t cols, bool stores, bool accumulates);
  /// As above for a `tload` or `tstore`, whose window may hold boxes or pairs.
  Progress transferTile(Value window, Value tile, Matrix elements, bool stores,
                        bool accumulates);
  Progress runCommunication(Operation *op);
  Progress runCollective(Operation *op, ValueRange group);
  std::optional<Dense> loadView(Value view);
  Progress copyView(Value src, ValueRange targets, bool accumulates);
  Progress runScalar(Operation *op);
  Progress castAddress(Value from, Value to);
  Progress runTable(Operation *op);
  /// Calls `action` with the addresses of each valid element of `tile` and of
  /// its element of the table, which is null if `mode` passes over it.
  template <typename Op, typename Mode, typename Action>
  Progress forEachIndexed(Op op, Value tile, Mode mode, bool writes,
                          Action action);
  std::byte *viewElement(Value view, int64_t row, int64_t col, bool writes);
  std::byte *tableElement(Value table, int64_t flat, bool writes);
  Progress runShuffle(Operation *op);
  Progress scatterByIndex(Value source, Value list, Value result);
  Progress runScaling(Operation *op);
  Progress runSelection(Operation *op);
  Progress runPartial(ScalarFunction function, ArrayRef<Value> values,
                      ArrayRef<Value> indices);
  Progress runArgReduction(ScalarFunction function, unsigned axis, Value source,
                           Value result);
  Progress mergeLists(ValueRange lists, Value result);
  Progress runMove(Operation *op);
  /// Moves `rect` of the source to (`row`, `col`) of the destination.
  template <typename Op>
  Progress moveLocal(Op op, Rect rect, int64_t row = 0, int64_t col = 0);
  /// `scale` is a tile with a word for each of `cols` columns, one word for
  /// all, or empty.
  std::optional<Fixpipe> readFixpipe(const RuntimeValue &scale, int64_t cols,
                                     bool clamps);
  Progress runIndexing(Operation *op);
  Progress runCompute(Operation *op);
  Progress runElementwise(pto::ElementwiseOpInterface op);
  Progress runReduction(pto::ReductionOpInterface op);
  Progress runMatmul(pto::MatmulOpInterface op);
  Progress runConvert(Operation *op);
  Progress runMicroscaling(Operation *op);
  Progress quantiseGroups(Operation *op);
  Progress boxExponents(const Matrix &exponents, Rect rect, Value result);
  Progress runFifo(pto::FifoOpInterface op);
  Progress push(pto::FifoOpInterface op, ArrayRef<Channel *> channels);
  Progress pop(pto::FifoOpInterface op, ArrayRef<Channel *> channels);

  BlockState &block;
  const Crew::Member &member;
  Environment env;
  Operation *next, *current = nullptr;
  SmallVector<Operation *> callers;

  DenseMap<int64_t, pto::FifoInitOpInterface> fifos;
  /// By FIFO id, the factor or the tile of factors that scales its pushes.
  DenseMap<int64_t, RuntimeValue> quantScales;
  struct Wait {
    Operation *op;
    Signal::Scope scope;
    pto::Pipe pipe;
    int64_t id;
  };
  /// The waits that have been issued, and whose signals have not come yet.
  SmallVector<Wait, 1> waits;
  /// How many hard barriers of each kind it has reached.
  std::array<int64_t, 3> barriersPassed = {};
  /// The round of the `syncall` that it has reached and not yet left.
  std::optional<int64_t> round;

  /// One for each core that it stands for, if the synchronisation is checked.
  std::deque<PipeQueues> pipes;
  /// What the current op has touched, if there are `pipes` to tell.
  std::vector<Touched> touched;
  /// The signals that follow the current op.
  SmallVector<std::pair<pto::Pipe, Token>, 1> promised;
};

} // namespace tilewright::exec

#endif // TILEWRIGHT_EXECUTOR_CORE_H
