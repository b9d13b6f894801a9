//===- Regions.h - What launches read and write ---------------------------===//

#ifndef TILEWRIGHT_FUSION_REGIONS_H
#define TILEWRIGHT_FUSION_REGIONS_H

#include "tilewright/Fusion/Passes.h"

namespace tilewright::fusion {

/// No fewer bytes of an allocation than one access touches, over all blocks.
struct MemoryRegion {
  tile::BufferOp buffer;
  bool isWritten = false;
  Interval bytes;
  /// If there is a pitch, the region is also within these bytes of each row.
  int64_t pitch = 0;
  Interval columns = {};

  bool overlaps(const MemoryRegion &other) const;
  bool conflictsWith(const MemoryRegion &other) const {
    return (isWritten || other.isWritten) && overlaps(other);
  }
};

/// Whether two buffers, which may differ in size, are one pointer.
bool startTogether(tile::BufferOp a, tile::BufferOp b);

/// Finds a module's kernels, and keeps the regions of its launches.
class Regions {
public:
  explicit Regions(ModuleOp module) : symbols(module) {}

  func::FuncOp kernelOf(tile::LaunchOp launch) const {
    return symbols.lookup<func::FuncOp>(launch.getKernelAttr().getAttr());
  }
  /// Of a launch or a grid.
  ArrayRef<MemoryRegion> of(Operation *step);
  /// Must be called for a step that is changed or erased.
  void forget(Operation *step) { known.erase(step); }

  bool
  anyPair(Operation *a, Operation *b,
          function_ref<bool(const MemoryRegion &, const MemoryRegion &)> test);
  bool mustBeOrdered(Operation *a, Operation *b);

  /// Removes the kernels that no program launches.
  void removeUnusedKernels();

  SymbolTable symbols;

private:
  DenseMap<Operation *, std::vector<MemoryRegion>> known;
};

} // namespace tilewright::fusion

#endif // TILEWRIGHT_FUSION_REGIONS_H
