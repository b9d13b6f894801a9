//===- Regions.cpp - What launches read and write -------------------------===//

#include "Regions.h"
#include "LaunchRanges.h"
#include "tilewright/Dialect/Tile/Transforms/Accesses.h"

namespace tilewright::fusion {
namespace {

using namespace tile;

/// Narrows a region from the whole of its buffer to what a window can reach.
void narrow(MemoryRegion &region, LaunchOp launch, WindowAccess access) {
  int64_t size = bytesOf(access.tile(), 1), start = region.bytes.begin;
  Value offset = access.offset().get();
  LaunchRanges ranges(launch);
  std::array<IndexRange, 2> strides, reach;
  for (unsigned axis : {0, 1}) {
    strides[axis] = ranges.of(access.stride(axis));
    int64_t count = std::clamp<int64_t>(
        ranges.of(access.valid(axis).get()).high, 1, access.extent(axis));
    reach[axis] = count == 1 ? IndexRange{0, 0}
                             : strides[axis] * IndexRange{0, count - 1};
  }
  if (IndexRange all = ranges.of(offset) + reach[0] + reach[1]; isBounded(all))
    region.bytes = {std::max(start, start + all.low * size),
                    std::min(region.bytes.end, start + (all.high + 1) * size)};
  int64_t stride = strides[0].low;
  if (stride < 1 || stride != strides[0].high || !isBounded(strides[0]))
    return;
  if (IndexRange row = ranges.of(offset, stride) + reach[1]; isBounded(row)) {
    region.pitch = stride * size;
    region.columns = {start + row.low * size, start + (row.high + 1) * size};
  }
}

} // namespace

bool startTogether(BufferOp a, BufferOp b) {
  return a && b && a.getType() == b.getType() &&
         a.getAllocation() == b.getAllocation() &&
         a.getOffset() == b.getOffset();
}

bool MemoryRegion::overlaps(const MemoryRegion &other) const {
  if (BufferOp(buffer).getAllocation() !=
          BufferOp(other.buffer).getAllocation() ||
      bytes.begin >= other.bytes.end || other.bytes.begin >= bytes.end)
    return false;
  if (!pitch || pitch != other.pitch)
    return true;
  int64_t gap = llvm::mod(other.columns.begin - columns.begin, pitch);
  return gap < columns.end - columns.begin ||
         gap + other.columns.end - other.columns.begin > pitch;
}

ArrayRef<MemoryRegion> Regions::of(Operation *step) {
  auto [entry, isNew] = known.try_emplace(step);
  for (LaunchOp launch : isNew ? launchesOf(step) : SmallVector<LaunchOp>())
    for (auto [parameter, argument] :
         llvm::zip(kernelOf(launch).getArguments(), launch.getArguments())) {
      auto buffer = argument.getDefiningOp<BufferOp>();
      if (!buffer)
        continue;
      auto start = static_cast<int64_t>(buffer.getOffset());
      for (Operation *user : parameter.getUsers()) {
        MemoryRegion region = {
            buffer,
            writesGlobal(user),
            {start, start + static_cast<int64_t>(buffer.getBytes())}};
        if (isa<LoadOp, StoreOp>(user))
          narrow(region, launch, {user});
        entry->second.push_back(region);
      }
    }
  return entry->second;
}

bool Regions::anyPair(
    Operation *a, Operation *b,
    function_ref<bool(const MemoryRegion &, const MemoryRegion &)> test) {
  // A vector's elements stay where they are as the map grows.
  ArrayRef<MemoryRegion> first = of(a), second = of(b);
  return llvm::any_of(first, [&](const MemoryRegion &x) {
    return llvm::any_of(second,
                        [&](const MemoryRegion &y) { return test(x, y); });
  });
}

bool Regions::mustBeOrdered(Operation *a, Operation *b) {
  return anyPair(a, b, [](const MemoryRegion &x, const MemoryRegion &y) {
    return x.conflictsWith(y);
  });
}

void Regions::removeUnusedKernels() {
  auto module = cast<ModuleOp>(symbols.getOp());
  DenseSet<Operation *> used;
  for (ProgramOp program : module.getOps<ProgramOp>())
    for (LaunchOp launch : launchesOf(program))
      used.insert(kernelOf(launch));
  for (auto kernel : llvm::make_early_inc_range(module.getOps<func::FuncOp>()))
    if (!used.contains(kernel))
      symbols.erase(kernel);
}

} // namespace tilewright::fusion
