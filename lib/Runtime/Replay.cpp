//===- Replay.cpp - A run as a CUDA graph ---------------------------------===//

#include "tilewright/Runtime/Replay.h"
#include "GpuGrid.h"

#include "llvm/ADT/BitVector.h"
#include "llvm/ADT/ScopeExit.h"

#include <bit>

namespace tilewright::runtime {
namespace {

/// It may be called at any time, as during a capture. After a kernel's fault
/// every call fails, and there is nothing to release.
template <cuda::EntryName Name>
void destroy(void *handle) {
  cuda::RelaxedCapture relaxed;
  cuda::attempt<Name>(handle);
}

bool haveSameBits(const Frame::Cell &a, const Frame::Cell &b) {
  return a.data == b.data && a.scalar.integer == b.scalar.integer &&
         std::bit_cast<uint64_t>(a.scalar.real) ==
             std::bit_cast<uint64_t>(b.scalar.real);
}

} // namespace

struct Recording::Node {
  const GpuGrid *grid;
  Handle handle;
  GridValues values;
};

Recording::Recording() = default;
Recording::~Recording() = default;

void Recording::add(const GpuGrid &grid, Handle node,
                    const GridValues &values) {
  for (Slot slot : grid.slots())
    uses[slot].nodes.push_back(nodes.size());
  nodes.push_back({&grid, node, values});
}

void Recording::rebind(const Frame &frame, Handle graph) {
  llvm::BitVector isStale(nodes.size());
  SmallVector<std::pair<Use *, Frame::Cell>> changed;
  for (auto &[slot, use] : uses) {
    if (use.bound && haveSameBits(*use.bound, frame.cells[slot]))
      continue;
    // It stays unknown if the driver fails below.
    use.bound.reset();
    changed.emplace_back(&use, frame.cells[slot]);
    for (unsigned position : use.nodes)
      isStale.set(position);
  }
  for (unsigned position : isStale.set_bits()) {
    Node &node = nodes[position];
    if (GridValues values = node.grid->valuesIn(frame); values != node.values) {
      node.grid->rebind(values, graph, node.handle);
      node.values = std::move(values);
    }
  }
  for (auto [use, cell] : changed)
    use->bound = cell;
}

Replay::Replay(int gpu, function_ref<void(Handle)> record,
               void (*release)(void *), void *token)
    : context(cuda::contextOf(gpu)), graph(nullptr, destroy<"cuGraphDestroy">),
      instance(nullptr, destroy<"cuGraphExecDestroy">) {
  cuda::ContextScope scope(context);
  cuda::RelaxedCapture relaxed;
  cuda::OwnStream own;
  Handle stream = own.handle;
  void *made = nullptr;
  cuda::call<"cuStreamBeginCapture_v2">(stream, cuda::RelaxedCapture::kMode);
  {
    llvm::scope_exit end([&] {
      cuda::attempt<"cuStreamEndCapture">(stream, &made);
      graph.reset(made);
    });
    record(stream);
  }
  keeper =
      cuda::attachUserObject(reinterpret_cast<Handle>(made), release, token);
  cuda::call<"cuGraphInstantiateWithFlags">(&made, graph.get(), uint64_t(0));
  instance.reset(made);
}

void Replay::launch(Handle stream) const {
  cuda::ContextScope scope(context);
  std::optional<cuda::Capture> outer = cuda::Capture::of(stream);
  if (!outer)
    return cuda::call<"cuGraphLaunch">(instance.get(), stream);
  Handle child = 0;
  cuda::call<"cuGraphAddChildGraphNode">(&child, outer->graph,
                                         outer->tips.data(), outer->tips.size(),
                                         graph.get());
  cuda::call<"cuGraphRetainUserObject">(outer->graph, keeper, 1U, 0U);
  cuda::Capture::continueFrom(stream, child);
}

} // namespace tilewright::runtime
