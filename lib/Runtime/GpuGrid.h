//===- GpuGrid.h - A grid, as the driver takes it -------------------------===//

#ifndef TILEWRIGHT_RUNTIME_GPUGRID_H
#define TILEWRIGHT_RUNTIME_GPUGRID_H

#include "CudaDriver.h"

namespace tilewright::runtime {

/// The values that one launch of a grid is made with.
struct GridValues {
  int64_t blocks = 0;
  /// The bits of each parameter but the tensor maps, which follow from these.
  SmallVector<uint64_t, 16> words;

  bool operator==(const GridValues &) const = default;
};

class GpuGrid {
public:
  GpuGrid(const Grid &grid, const Description &description);

  void load();
  SmallVector<Slot> slots() const {
    return llvm::to_vector(llvm::make_first_range(arguments));
  }
  GridValues valuesIn(const Frame &frame) const;
  /// With `mayStartEarly`, it uses PDL if its code was compiled for that.
  void launch(const GridValues &values, Handle stream,
              bool mayStartEarly) const;
  /// Changes a node of an instantiated CUDA graph that this was captured as.
  void rebind(const GridValues &values, Handle graph, Handle node) const;

  int gpu = 0;
  Handle context = 0;

private:
  /// Calls `use` with the address of each parameter.
  void withParameters(const GridValues &values,
                      function_ref<void(const void **)> use) const;

  const Grid &grid;
  tile::CodeOp code;
  Handle function = 0;
  unsigned threads, sharedBytes;
  bool usesPdl;
  /// Of each argument: its slot, and its type if it is a scalar.
  std::vector<std::pair<Slot, std::optional<exec::Element>>> arguments;
  SmallVector<tile::TensorMap, 2> maps;
  ArrayRef<int64_t> persistent;
};

} // namespace tilewright::runtime

#endif // TILEWRIGHT_RUNTIME_GPUGRID_H
