//===- Workspaces.cpp - GPU memory that is kept between runs --------------===//
//
// Kernels leave their counters at zero, so counters that are kept need no fill.
// The launches of one stream run in order, and can share them. A captured graph
// may be replayed in any stream, so it gets counters of its own, until it dies.
//
//===----------------------------------------------------------------------===//

#include "Workspaces.h"
#include "CudaDriver.h"

#include <atomic>
#include <bit>
#include <list>
#include <map>

namespace tilewright::runtime {
namespace {

using cuda::call;

/// Nothing tells us that a stream is gone, so only so many keep a workspace.
constexpr size_t kMostStreamWorkspaces = 128;
constexpr size_t kLeastBytes = 4096, kMostBytes = 16 << 20;

struct Block {
  std::byte *data = nullptr;
  size_t bytes = 0;
};

std::byte *forStream(Handle stream, size_t bytes, bool holdsCounters) {
  static std::mutex mutex;
  static std::map<std::pair<uint64_t, bool>, Block> all;
  // Unlike a handle, an id is never used again.
  uint64_t id = 0;
  call<"cuStreamGetId">(stream, &id);
  std::scoped_lock lock(mutex);
  if (all.size() == kMostStreamWorkspaces && !all.contains({id, holdsCounters}))
    return nullptr;
  Block &kept = all[{id, holdsCounters}];
  if (kept.bytes < bytes) {
    if (std::byte *old = std::exchange(kept, {}).data)
      call<"cuMemFreeAsync">(old, stream);
    call<"cuMemAllocAsync">(&kept.data, bytes, stream);
    call<"cuMemsetD8Async">(kept.data, uint8_t(0), bytes, stream);
    kept.bytes = bytes;
  }
  return kept.data;
}

/// Counters that one stream of one capture uses, or that are free for another.
struct Loan {
  Block block;
  Handle context = 0, stream = 0;
  /// The capture's id. The driver's thread clears it.
  std::atomic<uint64_t> capture = 0;
};

std::byte *forCapture(const cuda::Capture &capture, Handle context,
                      Handle stream, size_t bytes) {
  static std::mutex mutex;
  // Never destroyed, since the driver may release one while the process exits.
  static auto &loans = *new std::list<Loan>;
  std::scoped_lock lock(mutex);
  Loan *free = nullptr;
  for (Loan &loan : loans) {
    if (loan.context != context || loan.block.bytes < bytes)
      continue;
    if (loan.capture == capture.id && loan.stream == stream)
      return loan.block.data;
    if (!loan.capture)
      free = &loan;
  }
  cuda::RelaxedCapture relaxed;
  if (!free) {
    cuda::OwnStream own;
    Block block = {nullptr, bytes};
    call<"cuMemAlloc_v2">(&block.data, bytes);
    call<"cuMemsetD8Async">(block.data, uint8_t(0), bytes, own.handle);
    call<"cuStreamSynchronize">(own.handle);
    free = &loans.emplace_back();
    free->block = block;
    free->context = context;
  }
  free->stream = stream;
  free->capture = capture.id;
  cuda::attachUserObject(
      capture.graph, [](void *loan) { static_cast<Loan *>(loan)->capture = 0; },
      free);
  return free->block.data;
}

} // namespace

std::byte *keptWorkspace(Handle context, Handle stream, int64_t bytes,
                         bool holdsCounters) {
  size_t size = std::bit_ceil(std::max<size_t>(bytes, kLeastBytes));
  if (size > kMostBytes)
    return nullptr;
  std::optional<cuda::Capture> capture = cuda::Capture::of(stream);
  if (!capture)
    return forStream(stream, size, holdsCounters);
  return holdsCounters ? forCapture(*capture, context, stream, size) : nullptr;
}

} // namespace tilewright::runtime
