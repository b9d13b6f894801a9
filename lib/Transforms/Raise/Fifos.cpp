//===- Fifos.cpp - Tiles on their way between cores -----------------------===//

#include "Fifos.h"

namespace tilewright::raising {

Variable Fifos::slot(const Channel &channel, size_t position, Type type) {
  auto [entry, isNew] =
      slots.try_emplace({channel, position, type.getAsOpaquePointer()});
  if (isNew)
    entry->second = variables.declare(type);
  return entry->second;
}

Value Fifos::dequeue(const Channel &channel) {
  std::deque<Type> &queue = queues[channel];
  Value tile = variables.read(slot(channel, 0, queue.front()));
  queue.pop_front();
  for (auto [i, type] : llvm::enumerate(queue))
    variables.write(slot(channel, i, type),
                    variables.read(slot(channel, i + 1, type)));
  if (queue.empty())
    queues.erase(channel);
  return tile;
}

void Fifos::push(CoreRaiser &core, pto::FifoOpInterface op,
                 ArrayRef<Channel> channels) {
  Value tile = core.read(op.getEntry());
  pto::FifoInitOpInterface init = op.findInit();
  if (init && init.getEpilogue() &&
      init.getEpilogue().getRelu() == pto::ReluMode::Normal)
    tile = TileBuilder{{builder, op.getLoc()}}.apply(
        ScalarFunction::Relu, elementOf(op.getEntry()), tile);
  for (const Channel &channel : channels) {
    variables.write(slot(channel, queues[channel].size(), tile.getType()),
                    tile);
    queues[channel].push_back(tile.getType());
  }
}

void Fifos::pop(CoreRaiser &core, pto::FifoOpInterface op,
                ArrayRef<Channel> channels) {
  tile::IndexBuilder index{builder, op.getLoc()};
  RankedTensorType type = core.tensorType(op.getEntry());
  bool byRows = op.getSplit() % 2;
  Value result;
  for (const Channel &channel : channels) {
    Value sent = dequeue(channel);
    int64_t half =
        (op.isCubeToVector() ? type : tile::typeOf(sent)).getDimSize(!byRows);
    int64_t start = op.getSplit() ? std::get<int>(channel) * half : 0;
    Value zero = index.constant(0), all = index.constant(type.getNumElements());
    Value origin = index.constant(op.isCubeToVector() ? start : -start);
    Value part = index.fold<tile::ExtractOp>(
        tile::typeOf(sent).clone(type.getShape()), sent, byRows ? origin : zero,
        byRows ? zero : origin, !op.isCubeToVector() && start > 0);
    Value boundary = index.constant(start);
    if (!result)
      result = part;
    else if (op.getSplit())
      result = index.fold<tile::MaskOp>(result, byRows ? boundary : all,
                                        byRows ? all : boundary, part);
  }
  if (tile::typeOf(result).getElementTypeBitWidth() !=
      type.getElementTypeBitWidth())
    result = tile::ConvertOp::create(builder, op.getLoc(), type, result,
                                     tile::RoundingMode::NearestEven, false,
                                     false, false);
  else if (result.getType() != type)
    result = index.fold<arith::BitcastOp>(type, result);
  core.receive(op, result);
}

bool Fifos::transfer(CoreRaiser &core, pto::FifoOpInterface op) {
  SmallVector<Channel, 2> channels;
  for (int i = 0; i < subBlocks; ++i)
    if (op.getSide() == pto::KernelKind::Cube || i == core.subBlock())
      channels.emplace_back(op.getId(), op.isCubeToVector(), i);
  if (op.getAction() == pto::FifoAction::Push)
    push(core, op, channels);
  if (op.getAction() != pto::FifoAction::Pop)
    return true;
  if (!llvm::all_of(channels,
                    [&](const Channel &c) { return queues.contains(c); }))
    return false;
  pop(core, op, channels);
  return true;
}

} // namespace tilewright::raising
