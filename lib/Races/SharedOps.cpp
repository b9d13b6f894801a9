//===- SharedOps.cpp - Ops that read and write shared memory --------------===//

#include "ThreadBlock.h"

#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

namespace tilewright::races {

using namespace tile;
using llvm::formatv;

/// One warp's accesses of one kind to a buffer, through a view.
class ThreadBlock::SharedTile {
public:
  SharedTile(ThreadBlock &block, Warp &warp, const Words &handle, ViewAttr view,
             Event::Kind kind)
      : geometry(view.getGeometry()),
        event(block.begin(warp, kind, block.buffers[handle[0]].op)),
        block(block), warp(warp), buffer(block.buffers[handle[0]]),
        start(static_cast<int64_t>(handle[1]) + view.getOffset()),
        isSwizzled(view.getSwizzled()) {}

  uint64_t read(int lane, int64_t row, int64_t col) {
    std::byte *address = reach(lane, row, col);
    if (address && block.grid.launch.checkSync && !buffer.hasUndefinedPart &&
        !block.earlyRead)
      checkIsWritten(lane, address);
    return loadWord(address, geometry.elementBytes);
  }
  void write(int lane, int64_t row, int64_t col, uint64_t word) {
    storeWord(reach(lane, row, col), word, geometry.elementBytes);
  }
  /// Checks an access to an element. Null after a fault.
  std::byte *reach(int lane, int64_t row, int64_t col);

  const Geometry geometry;
  const unsigned event;

private:
  void checkIsWritten(int lane, const std::byte *address);

  ThreadBlock &block;
  Warp &warp;
  const SharedBuffer &buffer;
  int64_t start;
  bool isSwizzled;
};

std::byte *ThreadBlock::SharedTile::reach(int lane, int64_t row, int64_t col) {
  int64_t down = geometry.rows.offset(row), across = geometry.cols.offset(col);
  constexpr int64_t kLines = hw::kSwizzleAlignment / hw::kLineBytes;
  if (isSwizzled && geometry.cols.box > 1)
    across ^= row % kLines * hw::kVectorBytes;
  else if (isSwizzled)
    down ^= col % kLines * hw::kVectorBytes;
  int64_t byte = start + down + across;
  if (byte < buffer.bytes.begin ||
      byte > buffer.bytes.end - geometry.elementBytes)
    block.fail(warp.next,
               formatv("is out of bounds: it reaches byte {0} of a shared "
                       "buffer of {1}",
                       byte - buffer.bytes.begin, buffer.bytes.size()),
               buffer.op, "the buffer is allocated here");
  if (block.fault)
    return nullptr;
  block.touch(warp, {event, lane}, &block.shared[byte], geometry.elementBytes,
              [&]() -> std::string {
                return formatv("byte {0} of shared memory", byte);
              });
  return &block.shared[byte];
}

void ThreadBlock::SharedTile::checkIsWritten(int lane,
                                             const std::byte *address) {
  const Event *write = block.shadow.lastWrite(address);
  if (write && write->buffer == buffer.op)
    return;
  block.earlyRead = {
      warp.next,
      formatv("reads what was never written: in block {0}, {1} reads byte {2} "
              "of shared memory, which holds nothing of this buffer's",
              block.number, block.nameOf({event, lane}),
              address - block.shared.data()),
      write ? write->op : buffer.op,
      write ? "it was last written here, as part of another buffer"
            : "the buffer is allocated here"};
}

Words ThreadBlock::allocate(Operation *op, int64_t offset, int64_t bytes) {
  auto found = llvm::find_if(
      buffers, [&](const SharedBuffer &buffer) { return buffer.op == op; });
  Words handle = {static_cast<uint64_t>(found - buffers.begin()),
                  static_cast<uint64_t>(offset)};
  if (found == buffers.end())
    buffers.push_back({op,
                       {offset, offset + bytes},
                       llvm::any_of(op->getUsers(), [](Operation *user) {
                         auto write = dyn_cast<WriteSharedOp>(user);
                         return write && !write.getRect().empty();
                       })});
  return handle;
}

void ThreadBlock::writeShared(Warp &warp, WriteSharedOp op) {
  SharedTile to(*this, warp, warp[op.getBuffer()], op.getView(), Event::Write);
  std::array<__int128, 4> rect = {0, 0, INT64_MAX, INT64_MAX};
  for (auto [number, operand] : llvm::zip(rect, op.getRect()))
    number = warp.integer(operand);
  const Words &words = warp[op.getValue()];
  warp.forEachHeld(op.getValue(), [&](const Held &held) {
    if (held.exists && held.isOwner && held.row >= rect[0] &&
        held.col >= rect[1] && held.row < rect[0] + rect[2] &&
        held.col < rect[1] + rect[3])
      to.write(held.lane, held.row, held.col, words[held.index]);
  });
}

void ThreadBlock::readShared(Warp &warp, ReadSharedOp op) {
  SharedTile from(*this, warp, warp[op.getBuffer()], op.getView(), Event::Read);
  ValueRange origin = op.getOrigin();
  auto position = [&](unsigned axis, const Held &held, const Axis &along) {
    int64_t own = axis ? held.col : held.row;
    if (axis < origin.size())
      own = (isTile(origin[axis]) ? 0 : own) +
            static_cast<int32_t>(warp.integer(origin[axis], held.index));
    return std::clamp<int64_t>(own, 0, along.extent - 1);
  };
  warp.define(op, [&](const Held &held) {
    return held.exists
               ? from.read(held.lane, position(0, held, from.geometry.rows),
                           position(1, held, from.geometry.cols))
               : UINT64_MAX;
  });
}

void ThreadBlock::maxShared(Warp &warp, MaxSharedOp op) {
  SharedTile to(*this, warp, warp[op.getBuffer()], op.getView(), Event::Atomic);
  int64_t bytes = to.geometry.elementBytes;
  warp.forEachHeld(op.getValues(), [&](const Held &held) {
    int64_t row = warp.integer(op.getRows(), held.index),
            col = warp.integer(op.getCols(), held.index);
    if (!held.exists || row < 0 || row >= to.geometry.rows.extent || col < 0 ||
        col >= to.geometry.cols.extent)
      return;
    std::byte *address = to.reach(held.lane, row, col);
    storeWord(address,
              std::max(llvm::SignExtend64(loadWord(address, bytes), 8 * bytes),
                       warp.integer(op.getValues(), held.index)),
              bytes);
  });
}

/// A warp reads the rows of A and the columns of B that its sums need.
void ThreadBlock::multiply(Warp &warp, MmaOp op) {
  // From a position in the tile to its place in this warp's part.
  std::map<int64_t, int64_t> rows, cols;
  warp.forEachHeld(op, [&](const Held &held) {
    if (held.exists && held.j == 0)
      rows.emplace(held.row, rows.size());
    if (held.exists && held.i == 0)
      cols.emplace(held.col, cols.size());
  });
  auto placeOf = [&](const Held &held) -> std::optional<int64_t> {
    auto row = rows.find(held.row), col = cols.find(held.col);
    if (row == rows.end() || col == cols.end())
      return std::nullopt;
    return row->second * std::ssize(cols) + col->second;
  };
  SharedTile right(*this, warp, warp[op.getRhs()], op.getRhsView(),
                   Event::Read);
  int64_t m = std::ssize(rows), n = std::ssize(cols),
          k = right.geometry.rows.extent;
  Words a(m * k), b(k * n), c(m * n);
  SmallVector<std::pair<unsigned, Words>, 2> reads = {
      {right.event, warp[op.getRhs()]}};
  if (!isTile(op.getLhs())) {
    SharedTile left(*this, warp, warp[op.getLhs()], *op.getLhsView(),
                    Event::Read);
    reads.emplace_back(left.event, warp[op.getLhs()]);
    for (auto [row, place] : rows)
      for (int64_t step = 0; step < k; ++step)
        a[place * k + step] = left.read(Actor::kWholeWarp, row, step);
  } else {
    const Words &left = warp[op.getLhs()];
    warp.forEachHeld(op.getLhs(), [&](const Held &held) {
      if (auto row = rows.find(held.row); row != rows.end() && held.col < k)
        a[row->second * k + held.col] = left[held.index];
    });
  }
  for (int64_t step = 0; step < k; ++step)
    for (auto [col, place] : cols)
      b[step * n + place] = right.read(Actor::kWholeWarp, step, col);
  const Words &addend = warp[op.getAddend()];
  warp.forEachHeld(op, [&](const Held &held) {
    if (std::optional<int64_t> place = placeOf(held))
      c[*place] = addend[held.index];
  });

  if (!c.empty()) {
    Type operand = op.getOperandType(), sum = op.getType().getElementType();
    auto product = grid.arithmetic.compute(
        op,
        {{RankedTensorType::get({m, k}, operand), a},
         {RankedTensorType::get({k, n}, operand), b},
         {RankedTensorType::get({m, n}, sum), c}},
        [&](OpBuilder &builder, ValueRange tiles) -> SmallVector<Value> {
          return {DotOp::create(builder, op.getLoc(), tiles[0], tiles[1],
                                tiles[2])};
        });
    isStopped |= failed(product);
    if (succeeded(product))
      c = std::move((*product)[0]);
  }
  warp.define(op, [&](const Held &held) {
    std::optional<int64_t> place = placeOf(held);
    return place ? c[*place] : UINT64_MAX;
  });
  for (unsigned event : llvm::make_first_range(reads))
    shadow[event].end = Event::kInFlight;
  warp.mmas.push_back(reads);
  warp.neededMmas[op] = warp.endedMmas + warp.mmas.size();
  if (!op.getAsync())
    awaitMmas(warp, 0);
}

/// The data moves at once. That is safe, since until the copy is waited for,
/// any other access to its bytes is a race.
std::array<unsigned, 2> ThreadBlock::copy(Warp &warp, Operation *op,
                                          ThreadBlock &target,
                                          const Words &buffer, ViewAttr view,
                                          int64_t threads, Interval rows) {
  GlobalRect rect(warp, op);
  SharedTile to(target, warp, buffer, view, Event::Write);
  unsigned reads = begin(warp, Event::Read);
  int64_t bytes = to.geometry.elementBytes;
  // Threads take 16 bytes each in turn if they can, and else one element.
  int64_t width = isAligned(rect, bytes) &&
                          to.geometry.rows.outerStride % hw::kVectorBytes == 0
                      ? hw::kVectorBytes / bytes
                      : 1;
  int64_t perRow = llvm::divideCeilSigned(to.geometry.cols.extent, width);
  for (int64_t unit = rows.begin * perRow; unit < rows.end * perRow; ++unit) {
    if (threads && unit % threads / hw::kWarpSize != warp.number)
      continue;
    int lane =
        threads ? static_cast<int>(unit % hw::kWarpSize) : Actor::kWholeWarp;
    int64_t row = unit / perRow, first = unit % perRow * width;
    for (int64_t col = first; col < first + width; ++col) {
      bool isInside = rect.holds(row, col) && col < to.geometry.cols.extent;
      to.write(lane, row, col,
               isInside ? readGlobal(warp, {reads, lane}, rect.parameter,
                                     rect.offsetOf(row, col), bytes)
                        : 0);
    }
  }
  return {reads, to.event};
}

ThreadBlock::Progress ThreadBlock::runSharedOp(Warp &warp, Operation *op) {
  Progress progress = Done;
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](AllocSharedOp alloc) {
        warp.values[alloc] =
            allocate(op, static_cast<int64_t>(*alloc.getOffset()),
                     alloc.getType().getBytes());
      })
      .Case([&](StoreRingOp ring) {
        warp.values[ring] =
            allocate(op, static_cast<int64_t>(*ring.getOffset()),
                     ring.getAllocation().size);
      })
      .Case([&](SlotOp slot) {
        Words handle = warp[slot.getRing()];
        handle[1] += static_cast<int32_t>(warp.integer(slot.getIndex())) *
                     slot.getType().getBytes();
        warp.values[slot] = handle;
      })
      .Case([&](WriteSharedOp each) { writeShared(warp, each); })
      .Case([&](ReadSharedOp each) { readShared(warp, each); })
      .Case([&](MaxSharedOp each) { maxShared(warp, each); })
      .Case([&](MmaOp each) { multiply(warp, each); })
      .Case([&](CopyAsyncOp each) {
        if (!warp.integer(each.getEnabled()))
          return;
        for (unsigned event : copy(
                 warp, op, *this, warp[each.getBuffer()], each.getView(),
                 grid.threads, {0, each.getView().getGeometry().rows.extent})) {
          shadow[event].end = Event::kInFlight;
          warp.openGroup.push_back(event);
        }
      })
      .Default([&](Operation *) { progress = Unknown; });
  return progress;
}

} // namespace tilewright::races
