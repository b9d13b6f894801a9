//===- Memory.cpp - Arenas, handles and bounds ----------------------------===//

#include "Core.h"
#include "tilewright/Dialect/PTO/BufferOps.h"
#include "tilewright/Dialect/PTO/CommunicationOps.h"
#include "tilewright/Dialect/PTO/GlobalOps.h"
#include "tilewright/Dialect/PTO/MoveOps.h"
#include "tilewright/Dialect/PTO/TableOps.h"
#include "tilewright/Support/Values.h"

#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

namespace tilewright::exec {
namespace {

Touched::Way wayOf(Operation *op, bool writes) {
  using namespace pto;
  if (isa<LoadScalarOp, StoreScalarOp>(op))
    return Touched::Cached;
  if (isa<TNotifyOp, TWaitOp, TTestOp>(op))
    return Touched::Polled;
  bool isAtomic =
      llvm::TypeSwitch<Operation *, bool>(op)
          .Case<TStoreOp, TPutOp>([](auto store) {
            return store.getAtomicType() == AtomicType::Add;
          })
          .Case([](MScatterOp scatter) {
            return scatter.getScatterAtomicOp() > ScatterAtomic::None;
          })
          .Default(false);
  return isAtomic && writes ? Touched::Atomic : Touched::Plain;
}

} // namespace

MemoryId Core::memoryOf(hw::Space space) const {
  return {id.block, space, space == hw::Space::Vec ? id.subBlock : 0};
}

std::byte *Core::bytesOf(const TileRef &tile) {
  std::vector<std::byte> &arena = block.arenas[tile.memory];
  if (arena.empty())
    arena.resize(block.run.target.memory(tile.memory.space).capacity, kPoison);
  return arena.data() + tile.address;
}

Matrix Core::matrix(Value tile) {
  const TileRef &handle = ref(tile);
  return {bytesOf(handle), handle.geometry, elementOf(tile),
          pto::tileType(tile).getPacking()};
}

std::byte *Core::leadingBytes(const TileRef &tile, int64_t count) {
  int64_t size = tile.geometry.footprint();
  if (count <= size)
    return bytesOf(tile);
  fail(llvm::formatv(
      "is out of bounds: it needs {0} bytes of a tile that has {1}", count,
      size));
  return nullptr;
}

void Core::poison(const TileRef &tile) {
  if (!computes())
    return;
  ByteSet bytes = tile.geometry.bytesOf(tile.geometry.whole());
  for (Interval run : bytes.intervals())
    std::fill_n(bytesOf(tile) + run.begin, run.size(), kPoison);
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
  const hw::Target &target = block.run.target;
  int64_t size = std::min(target.hiddenScratchSize,
                          target.memory(hw::Space::Vec).capacity -
                              target.hiddenScratchOffset);
  if (described.usesHiddenScratch() && size > 0)
    poison({memoryOf(hw::Space::Vec), target.hiddenScratchOffset,
            Geometry::rowMajor(1, size, 1, size)});
}

Rect Core::whole(Value tile) {
  auto [rowsPacked, colsPacked] = pto::tileType(tile).getPacking();
  const Geometry &stored = ref(tile).geometry;
  return {0, 0, stored.rows.extent * rowsPacked,
          stored.cols.extent * colsPacked};
}

Progress Core::checkWithin(Rect whole, Rect rect) {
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
  Rect all = whole(handle);
  if (tile.rows > all.rows || tile.cols > all.cols)
    return fail(llvm::formatv("is out of bounds: a {0}x{1} tile has a valid "
                              "shape of {2}x{3}",
                              all.rows, all.cols, tile.rows, tile.cols));
  return Progress::Done;
}

std::byte *Core::global(Value handle, Interval elements, bool writes) {
  const GlobalRef &window = env.get<GlobalRef>(handle);
  const Argument &argument = block.run.launch.arguments[window.argument];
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
  if (isChecked() && block.run.isWritten[window.argument] &&
      elements.size() > 0) {
    int64_t base = block.run.addresses.of(window.argument).begin;
    touched.push_back(
        {std::nullopt,
         {base + elements.begin * size, base + elements.end * size},
         writes,
         wayOf(current, writes),
         window.argument,
         base});
  }
  return argument.data;
}

int64_t Core::addressOf(Value handle) {
  const GlobalRef &place = env.get<GlobalRef>(handle);
  return block.run.addresses.of(place.argument).begin +
         place.offset * pto::elementBytes(pto::elementTypeOf(handle.getType()));
}

/// Gives a new handle its valid shape, after checking its place.
Progress Core::bind(Value handle, TileRef tile) {
  int64_t capacity = block.run.target.memory(tile.memory.space).capacity;
  if (tile.address < 0 || tile.address > capacity - tile.geometry.footprint())
    return fail(
        llvm::formatv("is out of bounds: {0} bytes at {1} are not within "
                      "the {2} of {3}",
                      tile.geometry.footprint(), tile.address, capacity,
                      hw::spaceName(tile.memory.space)));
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
        bind(result, {memoryOf(type.getMemory()), 0, type.getGeometry()});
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
      return bind(result,
                  {memoryOf(allocation.space), address, type.getGeometry()});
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
          std::clamp<int64_t>(std::max(whole(view.getSource()).rows - rect.row,
                                       env.integer(view.getValidRow())),
                              1, rect.rows);
    if (checkFits(view.getSource(), rect) != Progress::Done)
      return Progress::Failed;
    auto [down, across] = type.getPacking();
    if (rect.row % (tile.geometry.rows.normalized().box * down) ||
        rect.col % (tile.geometry.cols.normalized().box * across))
      return fail("does not start at a box");
    tile.address += tile.geometry.offset(rect.row / down, rect.col / across);
    tile.geometry =
        tile.geometry.window(llvm::divideCeilSigned(rect.rows, down),
                             llvm::divideCeilSigned(rect.cols, across));
  } else if (auto get = dyn_cast<pto::MultiTileGetOp>(op)) {
    int64_t slot = env.integer(get.getSlot());
    if (slot < 0 || slot >= tile.geometry.rows.extent)
      return fail(llvm::formatv("is out of bounds: it takes slot {0} of {1}",
                                slot, tile.geometry.rows.extent));
    tile.address += tile.geometry.offset(slot, 0);
    tile.geometry = type.getGeometry();
  } else {
    tile.geometry = cast<WindowOpInterface>(op)
                        .getWindows({0, tile.geometry}, constantOf)[0]
                        .geometry;
  }
  return bind(result, tile);
}

} // namespace tilewright::exec
