//===- Fifo.cpp - FIFOs between the cube and vector cores -----------------===//
//
// A popped tile lives in its slot of the consumer's reserve, so a tile that is
// planned over the reserve is corrupted.
//
//===----------------------------------------------------------------------===//

#include "Core.h"

#include "llvm/Support/FormatVariadic.h"

#include <bit>

namespace tilewright::exec {
namespace {

/// Where sub-block `index`'s part starts, given sub-block 0's shape.
std::pair<int64_t, int64_t> partOrigin(unsigned split, int64_t index,
                                       Rect part) {
  return {split % 2 ? index * part.rows : 0,
          split && split % 2 == 0 ? index * part.cols : 0};
}

pto::Pipe pipeOf(pto::FifoOpInterface op) {
  return cast<pto::PipeOpInterface>(*op).getPipe();
}

} // namespace

Progress Core::push(pto::FifoOpInterface op, ArrayRef<Channel *> channels) {
  pto::FifoInitOpInterface init = fifos[op.getId()];
  bool reusesSlot = channels[0]->pushed >= init.getDepth();
  if (reusesSlot && llvm::any_of(channels, [](Channel *channel) {
        return channel->freed.empty() || !haveArrived(channel->freed.front());
      }))
    return Progress::Blocked;
  Value tile = op.getEntry();
  if (checkOperand(tile) != Progress::Done)
    return Progress::Failed;
  Matrix source = matrix(tile);
  Dense sent(source.geometry.rows.extent, source.geometry.cols.extent,
             source.element);
  if (computes())
    copy(source, valid(tile), sent.matrix());

  pto::PushEpilogueAttr epilogue = init.getEpilogue();
  RuntimeValue scale;
  if (epilogue && (epilogue.scalesByScalar() || epilogue.scalesByVector())) {
    scale = quantScales.lookup(op.getId());
    if (std::holds_alternative<std::monostate>(scale))
      return fail("scales its tile, but no factor has been set");
  }
  auto *factor = std::get_if<Number>(&scale);
  if (factor)
    factor->integer = std::bit_cast<uint32_t>(static_cast<float>(factor->real));
  std::optional<Fixpipe> fixpipe =
      readFixpipe(scale, ref(tile).cols,
                  epilogue && epilogue.getRelu() == pto::ReluMode::Normal);
  if (!fixpipe)
    return Progress::Failed;
  fixpipe->takesSignFromType = factor != nullptr;

  Token token = announce(pipeOf(op));
  for (Channel *channel : channels) {
    if (reusesSlot) {
      if (failed(hear(stalledBy(pipeOf(op)), channel->freed.front())))
        return Progress::Failed;
      channel->freed.pop_front();
    }
    channel->waiting.push_back({sent, valid(tile), *fixpipe, token});
    ++channel->pushed;
  }
  return Progress::Done;
}

Progress Core::pop(pto::FifoOpInterface op, ArrayRef<Channel *> channels) {
  if (llvm::any_of(channels, [](Channel *channel) {
        return channel->waiting.empty() ||
               !haveArrived(channel->waiting.front().token);
      }))
    return Progress::Blocked;
  pto::FifoInitOpInterface init = fifos[op.getId()];
  Value result = op.getEntry();
  pto::TileBufType type = pto::tileType(result);
  bool toVector = op.isCubeToVector();
  int64_t slots = init.getLocalSlotNum().value_or(init.getDepth());
  int64_t base = env.integer(toVector ? init.getC2vConsumerBuf()
                                      : init.getV2cConsumerBuf());
  TileRef slot = {memoryOf(type.getMemory()),
                  base + channels[0]->popped % slots * init.getSlotSize(),
                  type.getGeometry()};
  if (slot.geometry.footprint() > init.getSlotSize())
    return fail(llvm::formatv("takes {0} bytes from a slot of {1}",
                              slot.geometry.footprint(), init.getSlotSize()));
  if (auto reserve =
          (toVector ? init.getC2vConsumerBuf() : init.getV2cConsumerBuf())
              .getDefiningOp<BufferOpInterface>();
      reserve && slot.address + slot.geometry.footprint() >
                     base + reserve.getAllocation().size)
    return fail(llvm::formatv("is out of bounds: slot {0} is not within the "
                              "reserve's {1} bytes",
                              channels[0]->popped % slots,
                              reserve.getAllocation().size));
  // A handle that was made earlier keeps its valid shape.
  std::optional<Rect> kept;
  if (op->getNumResults() == 0)
    kept = valid(result);
  if (bind(result, slot) != Progress::Done)
    return Progress::Failed;
  if (kept)
    ref(result).rows = kept->rows, ref(result).cols = kept->cols;

  // Without a split, what sub-block 0 sent is written last, and so counts.
  Matrix target = matrix(result);
  Rect whole = target.whole();
  poison(slot);
  if (isChecked())
    touch(slot, slot.geometry.whole(), true);
  for (int64_t index = std::ssize(channels); index-- > 0;) {
    Channel &channel = *channels[index];
    Channel::Sent &entry = channel.waiting.front();
    if (failed(hear(stalledBy(pipeOf(op)), entry.token)))
      return Progress::Failed;
    if (computes() && entry.fixpipe.changesValues())
      entry.tile =
          entry.fixpipe.apply(entry.tile.matrix(), entry.valid, target.element);
    Matrix sent = entry.tile.matrix();
    sent = target.isPacked() ? sent.singly() : sent;
    Rect all = sent.whole();
    auto [row, col] = toVector ? partOrigin(op.getSplit(), id.subBlock, whole)
                               : partOrigin(op.getSplit(), index, all);
    if (computes() && toVector)
      copy(sent,
           {row, col, std::min(whole.rows, all.rows - row),
            std::min(whole.cols, all.cols - col)},
           target);
    else if (computes())
      copy(sent,
           {0, 0, std::min(all.rows, whole.rows - row),
            std::min(all.cols, whole.cols - col)},
           target, row, col);
    channel.waiting.pop_front();
    channel.held.push_back(slot);
    ++channel.popped;
  }
  return Progress::Done;
}

Progress Core::runFifo(pto::FifoOpInterface op) {
  if (!fifos.contains(op.getId()))
    return fail("runs before its FIFO is initialised");
  if (op.getSubBlock() && env.integer(op.getSubBlock()) != id.subBlock)
    return fail(
        "names a sub-block other than its own, which the CPU executor lacks");
  SmallVector<Channel *, 2> channels;
  for (int index = 0; index < std::max(block.run.crew.vectorCores, 1); ++index)
    if (op.getSide() == pto::KernelKind::Cube || index == id.subBlock)
      channels.push_back(
          &block.channels[{op.getId(), op.isCubeToVector(), index}]);
  if (op.getAction() == pto::FifoAction::Push)
    return push(op, channels);
  if (op.getAction() == pto::FifoAction::Pop)
    return pop(op, channels);
  // A slot that was copied from global memory is free once that copy is done.
  bool isDirect = pipeOf(op) != pto::Pipe::S;
  Token token = announce(isDirect ? pipeOf(op) : pto::Pipe::MTE2);
  for (Channel *channel : channels) {
    if (channel->held.empty())
      return fail("has no popped slot to free");
    const TileRef &slot = channel->held.front();
    poison(slot);
    // The other core may now write straight into the slot.
    if (isChecked() && isDirect)
      touch(slot, slot.geometry.whole(), true);
    channel->held.pop_front();
    channel->freed.push_back(token);
  }
  return Progress::Done;
}

} // namespace tilewright::exec
