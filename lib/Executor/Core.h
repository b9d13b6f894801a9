//===- Core.h - One core of a running block -------------------------------===//

#ifndef TILEWRIGHT_EXECUTOR_CORE_H
#define TILEWRIGHT_EXECUTOR_CORE_H

#include "Environment.h"
#include "Matrix.h"
#include "PipeQueues.h"

#include <deque>
#include <map>

namespace tilewright::exec {

/// The tiles on their way between the cube core and one vector core.
struct Channel {
  std::deque<Dense> waiting;
  /// Popped, but not yet freed.
  std::deque<TileRef> held;
  int64_t popped = 0;
};
/// By FIFO id, whether it goes from cube to vector, and sub-block.
using Channels = std::map<std::tuple<uint32_t, bool, int>, Channel>;

/// What the cores of a block share.
struct BlockState {
  const Launch &launch;
  const hw::Target &target;
  int64_t index;
  int vectorCores;
  int64_t &opsRun;
  /// Empty unless the synchronisation is checked.
  ArrayRef<Usage> usage;
  Channels channels = {};
};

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
  Core(const pto::KernelCore &core, BlockState &block);

  /// Runs until the function returns, fails or must wait.
  Progress run();
  /// The op that runs next, or null after the return.
  Operation *nextOp() const { return next; }

private:
  Progress step(Operation *op);
  Progress fail(const Twine &message) const;

  // Control flow.
  Progress enter(Operation *op);
  Progress leave(Operation *terminator);
  Progress branch(Operation *terminator);
  Progress iterate(Operation *loop, int64_t index, ValueRange carried);

  // Handles and memory.
  Progress makeHandle(Operation *op);
  Progress bind(Value handle, TileRef tile);
  std::vector<std::byte> &arena(hw::Space space);
  void poison(const TileRef &tile);
  void clobberScratch(Operation *op);
  TileRef &ref(Value tile) { return env.get<TileRef>(tile); }
  Matrix matrix(Value tile);
  Rect valid(Value tile) { return {0, 0, ref(tile).rows, ref(tile).cols}; }
  Progress checkFits(Value tile, Rect rect);
  /// As above for each that is a tile.
  bool fit(ArrayRef<std::pair<Value, Rect>> needs);
  /// Fails for a declared tile that has been given no bytes.
  Progress checkBound(Value tile);
  /// Also fails if the valid shape exceeds the tile, and raises it to zero.
  Progress checkOperand(Value handle);
  /// An element of a tile, or a scalar as an `element`.
  Number elementAt(Value input, Element element, int64_t row, int64_t col);
  /// The address of element 0 of the buffer, after checking `elements`.
  std::byte *global(Value ref, Interval elements, bool writes);

  // The check of the synchronisation.
  void touch(const TileRef &tile, Rect rect, bool writes);
  void touchOperands(AccessOpInterface op);
  LogicalResult issue(Operation *op);

  // The op families.
  Progress runGlobal(Operation *op);
  Progress transfer(Value window, const Matrix &tile, int64_t rows,
                    int64_t cols, bool stores, bool accumulates);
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
  Progress runIndexing(Operation *op);
  Progress runCompute(Operation *op);
  Progress runElementwise(pto::ElementwiseOpInterface op);
  Progress runReduction(pto::ReductionOpInterface op);
  Progress runMatmul(pto::MatmulOpInterface op);
  Progress runFifo(pto::FifoOpInterface op);
  Progress push(pto::FifoOpInterface op, ArrayRef<Channel *> channels);
  Progress pop(pto::FifoOpInterface op, ArrayRef<Channel *> channels);

  BlockState &block;
  int subBlock;
  Environment env;
  Operation *next, *current = nullptr;
  SmallVector<Operation *> callers;
  std::array<std::vector<std::byte>, hw::kNumSpaces> arenas;
  DenseMap<int64_t, pto::FifoInitOpInterface> fifos;
  std::optional<PipeQueues> pipes;
  /// What the current op has touched, if there are `pipes` to tell.
  std::vector<Touched> touched;
};

} // namespace tilewright::exec

#endif // TILEWRIGHT_EXECUTOR_CORE_H
