//===- Replay.h - A run as a CUDA graph -----------------------------------===//

#ifndef TILEWRIGHT_RUNTIME_REPLAY_H
#define TILEWRIGHT_RUNTIME_REPLAY_H

#include "tilewright/Runtime/Executable.h"

#include "llvm/ADT/MapVector.h"

namespace tilewright::runtime {

class GpuGrid;
struct GridValues;

/// The kernel nodes that a run left in the CUDA graph that it was captured in.
class Recording {
public:
  Recording();
  Recording(const Recording &) = delete;
  ~Recording();

  void add(const GpuGrid &grid, Handle node, const GridValues &values);
  /// Gives the nodes the addresses and scalars of `frame`, whose sizes must be
  /// the run's. `graph` is the instantiated one. Only the nodes that differ
  /// cost a call of the driver.
  void rebind(const Frame &frame, Handle graph);

private:
  struct Node;
  /// The nodes that take a slot, and what they were last given for it.
  struct Use {
    SmallVector<unsigned, 2> nodes;
    std::optional<Frame::Cell> bound;
  };

  std::vector<Node> nodes;
  llvm::MapVector<Slot, Use> uses;
};

/// A CUDA graph of a run that makes no callbacks.
class Replay {
public:
  /// `record` must queue the run on the stream that it is given. The driver
  /// calls `release(token)`, on a thread of its own, once this graph and all
  /// that it was captured in are gone, and have finished running.
  Replay(int gpu, function_ref<void(Handle)> record, void (*release)(void *),
         void *token);

  /// If `stream` is being captured, this becomes a part of that graph.
  void launch(Handle stream) const;

private:
  /// Destroys a handle.
  using Owned = std::unique_ptr<void, void (*)(void *)>;

  Handle context, keeper = 0;
  Owned graph, instance;
};

} // namespace tilewright::runtime

#endif // TILEWRIGHT_RUNTIME_REPLAY_H
