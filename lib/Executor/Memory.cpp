//===- Memory.cpp - Arenas, handles and bounds ----------------------------===//

#include "Core.h"
#include "tilewright/Dialect/PTO/BufferOps.h"

#include "llvm/Support/FormatVariadic.h"

namespace tilewright::exec {

std::vector<std::byte> &Core::arena(hw::Space space) {
  std::vector<std::byte> &bytes = arenas[static_cast<unsigned>(space)];
  bytes.resize(block.target.memory(space).capacity, kPoison);
  return bytes;
}

Matrix Core::matrix(Value tile) {
  const TileRef &handle = ref(tile);
  return {arena(handle.space).data() + handle.address, handle.geometry,
          Element(pto::tileType(tile).getElementType())};
}

void Core::poison(const TileRef &tile) {
  ByteSet bytes = tile.geometry.bytesOf(tile.geometry.whole());
  for (Interval run : bytes.intervals())
    std::fill_n(arena(tile.space).data() + tile.address + run.begin, run.size(),
                kPoison);
}

void Core::clobberScratch(Operation *op) {
  auto described = dyn_cast<AccessOpInterface>(op);
  if (!described)
    return;
  SmallVector<Access, 4> accesses;
  described.getAccesses(accesses);
  for (const Access &access : accesses)
    if (access.kind == Access::Scratch)
      poison(ref(access.operand->get()));
  const hw::Target &target = block.target;
  int64_t size = std::min(target.hiddenScratchSize,
                          target.memory(hw::Space::Vec).capacity -
                              target.hiddenScratchOffset);
  if (described.usesHiddenScratch() && size > 0)
    poison({hw::Space::Vec, target.hiddenScratchOffset,
            Geometry::rowMajor(1, size, 1, size)});
}

Progress Core::checkFits(Value tile, Rect rect) {
  Rect whole = ref(tile).geometry.whole();
  if (rect.rows == 0 || rect.cols == 0 ||
      (rect.row >= 0 && rect.col >= 0 && rect.row <= whole.rows - rect.rows &&
       rect.col <= whole.cols - rect.cols))
    return Progress::Done;
  return fail(llvm::formatv("is out of bounds: it needs {0}x{1} elements at "
                            "({2}, {3}) of a {4}x{5} tile",
                            rect.rows, rect.cols, rect.row, rect.col,
                            whole.rows, whole.cols));
}

bool Core::fit(ArrayRef<std::pair<Value, Rect>> needs) {
  return llvm::all_of(needs, [&](const std::pair<Value, Rect> &need) {
    return !need.first || !isa<pto::TileBufType>(need.first.getType()) ||
           checkFits(need.first, need.second) == Progress::Done;
  });
}

Progress Core::checkBound(Value tile) {
  if (ref(tile).address < 0)
    return fail("uses a declared tile that has not been given any bytes");
  return Progress::Done;
}

Progress Core::checkOperand(Value handle) {
  if (checkBound(handle) != Progress::Done)
    return Progress::Failed;
  // A tail can make a valid extent negative, which leaves nothing to do.
  TileRef &tile = ref(handle);
  tile.rows = std::max<int64_t>(tile.rows, 0);
  tile.cols = std::max<int64_t>(tile.cols, 0);
  Rect whole = tile.geometry.whole();
  if (tile.rows > whole.rows || tile.cols > whole.cols)
    return fail(llvm::formatv("is out of bounds: a {0}x{1} tile has a valid "
                              "shape of {2}x{3}",
                              whole.rows, whole.cols, tile.rows, tile.cols));
  return Progress::Done;
}

std::byte *Core::global(Value handle, Interval elements, bool writes) {
  const GlobalRef &window = env.get<GlobalRef>(handle);
  const Argument &argument = block.launch.arguments[window.argument];
  int64_t size = pto::elementBytes(pto::elementTypeOf(handle.getType()));
  if (elements.begin < 0 || elements.end > argument.bytes / size) {
    fail(llvm::formatv("is out of bounds: it {0} elements {1} to {2} of "
                       "argument {3}, which has {4}",
                       writes ? "writes" : "reads", elements.begin,
                       elements.end - 1, window.argument,
                       argument.bytes / size));
    return nullptr;
  }
  if (argument.observer)
    argument.observer({elements.begin * size, elements.end * size}, writes);
  if (pipes && block.usage[window.argument].writes && elements.size() > 0)
    touched.push_back({hw::kNumSpaces + window.argument,
                       {elements.begin * size, elements.end * size},
                       writes});
  return argument.data;
}

/// Gives a new handle its valid shape, after checking its place.
Progress Core::bind(Value handle, TileRef tile) {
  int64_t capacity = block.target.memory(tile.space).capacity;
  if (tile.address < 0 || tile.address > capacity - tile.geometry.footprint())
    return fail(
        llvm::formatv("is out of bounds: {0} bytes at {1} are not within "
                      "the {2} of {3}",
                      tile.geometry.footprint(), tile.address, capacity,
                      hw::spaceName(tile.space)));
  if (auto maker = handle.getDefiningOp<pto::HandleOpInterface>()) {
    pto::TileSpec spec = pto::tileType(handle).getSpec();
    Value source = maker.getValidSource();
    auto extent = [&](int64_t inType, Value operand, int64_t otherwise) {
      if (inType != pto::TileSpec::kDynamic)
        return inType;
      return operand ? env.integer(operand) : otherwise;
    };
    tile.rows = extent(spec.validRows, maker.getValidRowOperand(),
                       source ? ref(source).rows : spec.rows);
    tile.cols = extent(spec.validCols, maker.getValidColOperand(),
                       source ? ref(source).cols : spec.cols);
  }
  env[handle] = tile;
  return Progress::Done;
}

Progress Core::makeHandle(Operation *op) {
  if (auto set = dyn_cast<pto::SetValidShapeOp>(op)) {
    int64_t rows = env.integer(set.getRows()),
            cols = env.integer(set.getCols());
    ref(set.getTile()).rows = rows;
    ref(set.getTile()).cols = cols;
    return Progress::Done;
  }
  Value result = op->getResult(0);
  if (auto declared = dyn_cast<pto::DeclareTileOp>(op)) {
    pto::TileBufType type = declared.getType();
    Progress bound =
        bind(result, {pto::toHardware(type.getSpace()), 0, type.getGeometry()});
    if (bound == Progress::Done)
      ref(result).address = -1;
    return bound;
  }
  if (auto import = dyn_cast<pto::ImportReservedBufferOp>(op))
    op = import.findReserve();
  if (auto buffer = dyn_cast<BufferOpInterface>(op)) {
    Allocation allocation = buffer.getAllocation();
    if (!allocation.address)
      return fail("has no address: the kernel must be planned first");
    int64_t address = env.integerOf(allocation.address);
    auto type = dyn_cast<LocalMemoryType>(result.getType());
    if (type)
      return bind(result, {allocation.space, address, type.getGeometry()});
    env[result] = Number{address};
    return Progress::Done;
  }

  if (checkBound(op->getOperand(0)) != Progress::Done)
    return Progress::Failed;
  TileRef tile = ref(op->getOperand(0));
  pto::TileBufType type = pto::tileType(result);
  if (auto view = dyn_cast<pto::SubViewOp>(op)) {
    Rect rect = {env.integer(view.getRow()), env.integer(view.getCol()),
                 type.getRows(), type.getCols()};
    // Rows that are not valid may hang over the end, as when PyPTO gathers.
    if (view.getValidRow() && rect.row >= 0)
      rect.rows =
          std::clamp<int64_t>(std::max(tile.geometry.rows.extent - rect.row,
                                       env.integer(view.getValidRow())),
                              1, rect.rows);
    if (checkFits(view.getSource(), rect) != Progress::Done)
      return Progress::Failed;
    if (rect.row % tile.geometry.rows.normalized().box ||
        rect.col % tile.geometry.cols.normalized().box)
      return fail("does not start at a box");
    tile.address += tile.geometry.offset(rect.row, rect.col);
    tile.geometry = tile.geometry.window(rect.rows, rect.cols);
  } else if (auto get = dyn_cast<pto::MultiTileGetOp>(op)) {
    int64_t slot = env.integer(get.getSlot());
    if (slot < 0 || slot >= tile.geometry.rows.extent)
      return fail(llvm::formatv("is out of bounds: it takes slot {0} of {1}",
                                slot, tile.geometry.rows.extent));
    tile.address += tile.geometry.offset(slot, 0);
    tile.geometry = type.getGeometry();
  } else {
    tile.geometry =
        cast<WindowOpInterface>(op).getWindows({0, tile.geometry})[0].geometry;
  }
  return bind(result, tile);
}

} // namespace tilewright::exec
