//===- GpuGrid.cpp - A grid, as the driver takes it -----------------------===//

#include "GpuGrid.h"

namespace tilewright::runtime {
namespace {

/// `CUlaunchAttribute`, for programmatic stream serialisation.
struct PdlAttribute {
  int id = 6;
  alignas(8) std::array<int, 16> allowed = {1};
};

/// `CUlaunchConfig`.
struct LaunchConfig {
  std::array<unsigned, 3> grid, block;
  unsigned sharedBytes;
  Handle stream;
  const PdlAttribute *attributes;
  unsigned numAttributes;
};

/// `CUDA_KERNEL_NODE_PARAMS_v2`.
struct KernelNode {
  Handle function;
  std::array<unsigned, 3> grid, block;
  unsigned sharedBytes;
  const void **parameters;
  std::array<Handle, 3> unused = {};
};

/// `CUtensorMap`.
struct alignas(64) EncodedMap {
  std::array<uint64_t, 16> opaque = {};
};

/// Leaves zeros for a matrix that the kernel will copy without TMA.
void encode(EncodedMap &encoded, const tile::TensorMap &map, uint64_t address,
            uint64_t stride) {
  constexpr uint64_t kLimit = uint64_t(1) << 31;
  // The driver's numbers for 128-byte swizzling and reads.
  constexpr int kSwizzle = 3, kPromotion = 2;
  uint64_t pitch = stride * map.elementBytes;
  if (!address || stride - 1 >= kLimit - 1 ||
      (address | pitch) % hw::kVectorBytes)
    return;
  // Prelude/Tma.cuh explains the last two axes.
  constexpr uint64_t kBackward = (uint64_t(1) << 39) - 32;
  std::array extents = {static_cast<uint64_t>(map.cols),
                        static_cast<uint64_t>(map.rows), kLimit, kLimit / 2};
  std::array<uint64_t, 3> pitches = {pitch, hw::kVectorBytes, kBackward};
  std::array box = {static_cast<uint32_t>(hw::kLineBytes / map.elementBytes),
                    static_cast<uint32_t>(map.boxRows), 1U, 1U};
  std::array<uint32_t, 4> steps = {1, 1, 1, 1};
  // The unsigned types of 1, 2 and 4 bytes are numbered from 0.
  auto type = static_cast<int>(map.elementBytes / 2);
  cuda::call<"cuTensorMapEncodeTiled">(
      &encoded, type, 4U, address, extents.data(), pitches.data(), box.data(),
      steps.data(), 0, kSwizzle, kPromotion, 0);
}

} // namespace

GpuGrid::GpuGrid(const Grid &grid, const Description &description)
    : grid(grid), code(cast<tile::CodeOp>(grid.parts[0].kernel)),
      threads(code.getThreads()), sharedBytes(code.getSharedBytes()),
      usesPdl(code.getPdl()), maps(code.getTensorMaps()),
      persistent(code.getPersistent()) {
  for (const Grid::Part &part : grid.parts)
    for (Slot slot : part.arguments) {
      Type type = description.slots[slot].value.getType();
      arguments.emplace_back(slot, isa<tile::PtrType>(type)
                                       ? std::nullopt
                                       : std::optional(exec::Element(type)));
    }
}

void GpuGrid::load() {
  gpu = cuda::ordinalOf(grid.place);
  context = cuda::contextOf(gpu);
  function = cuda::loadFunction(context, code);
}

GridValues GpuGrid::valuesIn(const Frame &frame) const {
  GridValues values;
  for (const auto &[slot, element] : arguments) {
    const Frame::Cell &cell = frame.cells[slot];
    uint64_t &word =
        values.words.emplace_back(reinterpret_cast<uintptr_t>(cell.data));
    if (element)
      element->storeArgument(reinterpret_cast<std::byte *>(&word), cell.scalar);
  }
  int64_t count = 0;
  for (auto [number, part] : llvm::enumerate(grid.parts)) {
    int64_t blocks = frame.sizes[part.blocks];
    int64_t most = number < persistent.size() ? persistent[number] : 0;
    count += blocks;
    values.blocks += most ? std::min(blocks, most) : blocks;
    if (grid.parts.size() > 1 || most)
      values.words.push_back(blocks);
  }
  if (count > hw::kGridBlocks)
    throw Error("'" + grid.parts[0].label.str() + "' needs " +
                std::to_string(count) + " blocks, but a grid has " +
                "at most " + std::to_string(hw::kGridBlocks));
  return values;
}

void GpuGrid::withParameters(const GridValues &values,
                             function_ref<void(const void **)> use) const {
  cuda::ContextScope scope(context);
  SmallVector<const void *, 32> addresses(
      llvm::make_pointer_range(values.words));
  SmallVector<EncodedMap, 4> encoded(maps.size());
  for (auto [each, map] : llvm::zip(encoded, maps)) {
    uint64_t stride = map.strideFactor;
    if (std::optional<unsigned> position = map.strideParameter)
      stride *= arguments[*position]
                    .second
                    ->load(reinterpret_cast<const std::byte *>(
                        &values.words[*position]))
                    .integer;
    encode(each, map, values.words[map.pointer], stride);
    addresses.push_back(&each);
  }
  use(addresses.data());
}

void GpuGrid::launch(const GridValues &values, Handle stream,
                     bool mayStartEarly) const {
  PdlAttribute pdl;
  LaunchConfig config = {{static_cast<unsigned>(values.blocks), 1, 1},
                         {threads, 1, 1},
                         sharedBytes,
                         stream,
                         &pdl,
                         usesPdl && mayStartEarly};
  withParameters(values, [&](const void **parameters) {
    cuda::call<"cuLaunchKernelEx">(&config, function, parameters, nullptr);
  });
}

void GpuGrid::rebind(const GridValues &values, Handle graph,
                     Handle node) const {
  withParameters(values, [&](const void **parameters) {
    KernelNode changed = {function,
                          {static_cast<unsigned>(values.blocks), 1, 1},
                          {threads, 1, 1},
                          sharedBytes,
                          parameters};
    cuda::call<"cuGraphExecKernelNodeSetParams_v2">(graph, node, &changed);
  });
}

} // namespace tilewright::runtime
