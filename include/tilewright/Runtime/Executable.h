//===- Executable.h - Runs a compiled program -----------------------------===//
//
// Launches, `Program`, `torch.compile` and arrays all run this way. They differ
// only in their `Host`. The library needs no CUDA to build or to load.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_RUNTIME_EXECUTABLE_H
#define TILEWRIGHT_RUNTIME_EXECUTABLE_H

#include "tilewright/Executor/Executor.h"
#include "tilewright/Runtime/Description.h"

#include <mutex>

namespace tilewright::runtime {

/// This library throws, since its host's exceptions unwind through it anyway.
struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// What to say in a process that cannot use its parent's GPU.
extern const char *const kForkedMessage;

/// A stream, a context or another object of the CUDA driver.
using Handle = uintptr_t;

/// The values of one run.
struct Frame {
  /// A pointer's address, or a scalar.
  struct Cell {
    std::byte *data = nullptr;
    exec::Number scalar;
  };
  /// By slot, and by formula.
  SmallVector<Cell, 16> cells;
  SmallVector<int64_t, 16> sizes;
};

/// The library that owns the tensors. `step` is a position among the steps.
class Host {
public:
  virtual ~Host() = default;

  /// For an `Allocate` or a `Workspace`. A GPU's workspace may be left to the
  /// runtime, which keeps one for each stream.
  virtual std::optional<std::byte *> allocate(size_t step, Slot slot,
                                              const Frame &frame) = 0;
  /// It must set the cells of the results that are launched.
  virtual void call(size_t step, Frame &frame) = 0;
  virtual void release(Slot slot) = 0;
  virtual Handle stream(int gpu) = 0;
  /// Calls `work` with the threads that it may use, and a test of whether it is
  /// to stop. The grid's arguments span `bytes`.
  virtual void
  runOnCPU(size_t step, int64_t bytes,
           function_ref<void(int64_t, function_ref<bool()>)> work) = 0;
};

class Recording;

/// It never changes what it does, so threads may share it.
class Executable {
public:
  /// Turns a fault of a kernel on the CPU into a message.
  using Explain = std::function<std::string(Operation *, StringRef)>;

  /// Kernels that are still functions run on the CPU, and with `isChecked` in
  /// its checked mode. Those are translated now, and a GPU's are loaded when
  /// they first run. `program` must outlive the result.
  ///
  /// In the checked mode, grids also run in the order furthest from the
  /// program's that they allow, so that a missing dependency shows.
  static FailureOr<std::unique_ptr<Executable>>
  create(tile::ProgramOp program, bool isChecked, Explain explain);
  ~Executable();

  const Description &description() const { return described; }
  /// Works out the sizes, once the cells of the arguments are set.
  void evaluate(Frame &frame) const;
  /// Takes every step, and queues a GPU's work on the host's stream. If that is
  /// being captured, `recording` learns of the nodes.
  void run(Frame &frame, Host &host, Recording *recording = nullptr) const;
  /// Loads the GPU's kernels, which a first run would do.
  void load() const;

private:
  struct Loaded;
  class Run;

  Executable(tile::ProgramOp program, bool isChecked, Explain explain);

  Description described;
  Explain explain;
  /// By step. Null for all but grids.
  std::vector<std::unique_ptr<Loaded>> grids;
  /// The positions of the steps, in order of running.
  std::vector<size_t> order;
  bool isChecked;
  mutable std::once_flag isLoaded;
};

} // namespace tilewright::runtime

#endif // TILEWRIGHT_RUNTIME_EXECUTABLE_H
