//===- GlobalOps.cpp - Loads and stores of global memory ------------------===//

#include "ThreadBlock.h"

#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

namespace tilewright::races {

using namespace tile;
using llvm::formatv;

/// The four lanes that share a row of an accumulator trade their pairs of
/// 16-bit elements, so that each moves eight neighbours. This is the one that
/// moves it.
static int tradedLane(Value tile, const Held &held) {
  constexpr int kQuad = 4;
  int64_t pair = (held.i * layoutOf(tile).getCols().count + held.j) / 2;
  return held.lane - held.lane % kQuad + static_cast<int>(pair % kQuad);
}

GlobalRect::GlobalRect(const Warp &warp, Operation *op)
    : parameter(warp[op->getOperand(0)][0]), offset(warp[op->getOperand(1)][0]),
      rowStride(warp[op->getOperand(2)][0]),
      colStride(warp[op->getOperand(3)][0]),
      rows(warp.integer(op->getOperand(4))),
      cols(warp.integer(op->getOperand(5))) {
  llvm::TypeSwitch<Operation *>(op).Case<LoadOp, StoreOp>([&](auto access) {
    if (access.isClipped()) {
      firstRow = warp.integer(access.getFirstRow());
      firstCol = warp.integer(access.getFirstCol());
    }
  });
}

/// Whether each row is contiguous, and starts at a multiple of 16 bytes.
bool ThreadBlock::isAligned(const GlobalRect &rect,
                            int64_t elementBytes) const {
  uint64_t first =
      reinterpret_cast<uintptr_t>(grid.launch.arguments[rect.parameter].data) +
      rect.offset * elementBytes;
  uint64_t pitch = rect.rows > 1 ? rect.rowStride * elementBytes : 0;
  return rect.colStride == 1 && (first | pitch) % hw::kVectorBytes == 0;
}

std::byte *ThreadBlock::reachGlobal(Warp &warp, Actor actor, uint64_t parameter,
                                    int64_t offset, int64_t bytes) {
  if (fault)
    return nullptr;
  const exec::Argument &argument = grid.launch.arguments[parameter];
  if (offset < 0 || offset >= argument.bytes / bytes) {
    fail(warp.next, formatv("is out of bounds: it reaches element {0} of "
                            "argument {1}, which has {2}",
                            offset, parameter, argument.bytes / bytes));
    return nullptr;
  }
  if (grid.needsPdlWait[parameter] && !warp.hasPassedPdlWait)
    fail(warp.next, formatv("races with the launch before: {0} touches "
                            "argument {1} before any 'tile.pdl_wait'",
                            nameOf(actor), parameter));
  if (argument.observer)
    argument.observer({offset * bytes, (offset + 1) * bytes},
                      shadow[actor.event].kind != Event::Read);
  std::byte *address = argument.data + offset * bytes;
  if (!grid.isReadOnly[parameter])
    touch(warp, actor, address, bytes, [&]() -> std::string {
      return formatv("element {0} of argument {1}", offset, parameter);
    });
  return address;
}

uint64_t ThreadBlock::readGlobal(Warp &warp, Actor actor, uint64_t parameter,
                                 int64_t offset, int64_t bytes) {
  return loadWord(reachGlobal(warp, actor, parameter, offset, bytes), bytes);
}

void ThreadBlock::writeGlobal(Warp &warp, Actor actor, int64_t offset,
                              Type element, uint64_t word,
                              std::optional<Combiner> combiner) {
  Operation *op = warp.next;
  int64_t bytes = wordBytes(element);
  std::byte *address =
      reachGlobal(warp, actor, warp[op->getOperand(0)][0], offset, bytes);
  if (combiner && address) {
    uint64_t old = loadWord(address, bytes);
    auto combined = grid.arithmetic.compute(
        op,
        {Arithmetic::Input::row(element, old),
         Arithmetic::Input::row(element, word)},
        [&](OpBuilder &builder, ValueRange tiles) -> SmallVector<Value> {
          return {combine(builder, *combiner, tiles[0], tiles[1])};
        });
    isStopped |= failed(combined);
    word = isStopped ? old : (*combined)[0][0];
  }
  storeWord(address, word, bytes);
}

bool ThreadBlock::trades(Operation *op, Value tile,
                         const GlobalRect &rect) const {
  constexpr int kGroup = 8;
  auto window = dyn_cast<GlobalWindowOpInterface>(op);
  return !(window && window.isClipped()) &&
         tradesPairs(layoutOf(tile).getRows(), layoutOf(tile).getCols()) &&
         wordBytes(tile.getType()) == 2 && isAligned(rect, 2) &&
         std::min(rect.cols, typeOf(tile).getDimSize(1)) % kGroup == 0;
}

void ThreadBlock::load(Warp &warp, LoadOp op) {
  GlobalRect rect(warp, op);
  unsigned event = begin(warp, Event::Read);
  int64_t bytes = wordBytes(op.getType());
  uint64_t outside = op.isClipped() ? UINT64_MAX : 0;
  bool isTraded = op.getType().getDimSize(0) > 1 && trades(op, op, rect);
  warp.define(op, [&](const Held &held) {
    if (!held.exists || !rect.holds(held.row, held.col))
      return outside;
    return readGlobal(warp,
                      {event, isTraded ? tradedLane(op, held) : held.lane},
                      rect.parameter, rect.offsetOf(held.row, held.col), bytes);
  });
}

unsigned ThreadBlock::store(Warp &warp, Operation *op, Value tile,
                            std::optional<Combiner> combiner) {
  GlobalRect rect(warp, op);
  unsigned event = begin(warp, combiner ? Event::Atomic : Event::Write);
  bool isTraded = !combiner && trades(op, tile, rect);
  const Words &words = warp[tile];
  warp.forEachHeld(tile, [&](const Held &held) {
    if (held.exists && held.isOwner && rect.holds(held.row, held.col))
      writeGlobal(warp, {event, isTraded ? tradedLane(tile, held) : held.lane},
                  rect.offsetOf(held.row, held.col),
                  typeOf(tile).getElementType(), words[held.index], combiner);
  });
  return event;
}

/// Nothing waits for its writes. The warp orders its own uses of its slots, so
/// those count as one thread's.
void ThreadBlock::storeAsync(Warp &warp, StoreAsyncOp op) {
  shadow[store(warp, op, op.getValue(), std::nullopt)].end = Event::kInFlight;
  const SharedBuffer &ring = buffers[warp[op.getRing()][0]];
  int64_t bytes = static_cast<int64_t>(cast<StoreRingOp>(ring.op).getSlots()) *
                  StoreRingOp::kSlotBytes;
  int64_t first = ring.bytes.begin + warp.number * bytes;
  if (first >= ring.bytes.end)
    return fail(
        op, formatv("is out of bounds: warp {0} has no slots", warp.number));
  touch(warp, {begin(warp, Event::Write, ring.op), 0}, &shared[first], bytes,
        [] { return "a slot of a store"; });
}

ThreadBlock::Progress ThreadBlock::runGlobalOp(Warp &warp, Operation *op) {
  Progress progress = Done;
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](LoadOp each) { load(warp, each); })
      .Case([&](StoreOp each) {
        store(warp, op, each.getValue(),
              each.getAccumulate() ? std::optional(Combiner::Add)
                                   : std::nullopt);
      })
      .Case([&](StoreAsyncOp each) { storeAsync(warp, each); })
      .Case([&](LoadScalarOp each) {
        uint64_t word =
            readGlobal(warp, {begin(warp, Event::Read), Actor::kWholeWarp},
                       warp[each.getBase()][0], warp.integer(each.getOffset()),
                       wordBytes(each.getType()));
        warp.values[each] = {word};
      })
      .Case([&](LoadEachOp each) {
        unsigned event = begin(warp, Event::Read);
        warp.define(each, [&](const Held &held) -> uint64_t {
          if (!held.exists || !warp.integer(each.getEnabled(), held.index))
            return 0;
          return readGlobal(warp, {event, held.lane}, warp[each.getBase()][0],
                            warp.integer(each.getOffsets(), held.index),
                            wordBytes(each.getType()));
        });
      })
      .Case([&](StoreEachOp each) {
        unsigned event =
            begin(warp, each.getCombiner() ? Event::Atomic : Event::Write);
        Value tile = each.getValue();
        warp.forEachHeld(tile, [&](const Held &held) {
          if (held.exists && held.isOwner &&
              warp.integer(each.getEnabled(), held.index))
            writeGlobal(warp, {event, held.lane},
                        warp.integer(each.getOffsets(), held.index),
                        typeOf(tile).getElementType(), warp[tile][held.index],
                        each.getCombiner());
        });
      })
      .Default([&](Operation *) { progress = Unknown; });
  return progress;
}

} // namespace tilewright::races
