//===- FifoLinks.cpp - The two ends of each FIFO --------------------------===//

#include "tilewright/Dialect/PTO/FifoLinks.h"
#include "OpSupport.h"
#include "tilewright/Dialect/PTO/BufferOps.h"
#include "tilewright/Dialect/PTO/Kernel.h"
#include "tilewright/Dialect/PTO/SyncOps.h"

#include "llvm/ADT/MapVector.h"

namespace tilewright::pto {
namespace {

Operation *functionOf(Operation *op) {
  return op->getParentOfType<FunctionOpInterface>();
}

/// A reserve's function and name, which are null if there is no reserve.
using ReserveName = std::pair<Attribute, Attribute>;

/// Names the reserve of the FIFO's first direction. Where upstream has replaced
/// a reserve by its address, it may have left the name in attributes.
ReserveName nameReserve(FifoInitOpInterface init) {
  if (auto reserve = cast_or_null<ReserveBufferOp>(
          findReserveOf(init.getDirMask() & 1 ? init.getC2vConsumerBuf()
                                              : init.getV2cConsumerBuf())))
    return {FlatSymbolRefAttr::get(functionOf(reserve)), reserve.getNameAttr()};
  return {init->getDiscardableAttr("__pto.peer_owner_func"),
          init->getDiscardableAttr("__pto.peer_reserve_name")};
}

/// Adds the FIFOs that the ends in `group` make. They name one reserve, or one
/// id. If they are no pair, only a reserve and an id together are proof.
void addLinks(FifoLink group, SmallVectorImpl<FifoLink> &links) {
  if (group.isPair() &&
      (group.namesReserve || group.ends[0].init->getNumResults() == 0))
    return links.push_back(std::move(group));
  llvm::MapVector<int64_t, FifoLink> parts;
  for (auto [index, end] : llvm::enumerate(group.ends))
    parts[group.namesReserve ? end.init.getId() : static_cast<int64_t>(index)]
        .ends.push_back(std::move(end));
  for (auto &[key, part] : parts) {
    part.namesReserve = group.namesReserve;
    links.push_back(std::move(part));
  }
}

IntegerAttr givenFlag(const FifoLink &link) {
  for (const FifoEnd &end : link.ends)
    if (auto base = end.init->getAttrOfType<IntegerAttr>("flag_base"))
      return base;
  return {};
}

/// Gives each FIFO the lowest flags that are free at all of its ends, in the
/// order of their ids. `signals` has those that each function uses itself.
void numberFlags(SmallVectorImpl<FifoLink> &links,
                 const DenseMap<Operation *, uint32_t> &signals) {
  llvm::stable_sort(links, [](const FifoLink &a, const FifoLink &b) {
    auto rank = [](const FifoLink &link) {
      uint32_t id = std::numeric_limits<uint32_t>::max();
      for (FifoEnd end : link.ends)
        id = std::min(id, end.init.getId());
      return std::pair(!givenFlag(link), id);
    };
    return rank(a) < rank(b);
  });
  DenseMap<std::pair<Operation *, unsigned>, uint32_t> takenOnCore;
  for (FifoLink &link : links) {
    uint32_t taken = 0;
    for (const FifoEnd &end : link.ends)
      taken |= signals.lookup(functionOf(end.init)) |
               takenOnCore[{functionOf(end.init), end.isCube()}];
    int64_t count = countFlags(link.ends[0].init);
    IntegerAttr given = givenFlag(link);
    int64_t first = given ? given.getInt() : 0,
            last = given ? first : hw::kCrossCoreFlags - count;
    uint32_t mask = (1U << count) - 1;
    while (first <= last && (taken & mask << first))
      first += 2;
    if (first > last)
      continue;
    link.firstFlag = first;
    for (const FifoEnd &end : link.ends)
      takenOnCore[{functionOf(end.init), end.isCube()}] |= mask << first;
  }
}

} // namespace

bool FifoLink::splits() const {
  return llvm::any_of(ends, [](FifoEnd end) {
    return end.init.getNosplit() == false ||
           llvm::any_of(end.uses,
                        [](FifoOpInterface use) { return use.getSplit(); });
  });
}

SmallVector<FifoOpInterface> FifoLink::getTransfers(FifoAction action) const {
  SmallVector<FifoOpInterface> transfers;
  for (const FifoEnd &end : ends)
    for (FifoOpInterface use : end.uses)
      if (use.getAction() == action && isTile(use.getEntry()))
        transfers.push_back(use);
  return transfers;
}

FifoLinks::FifoLinks(Operation *op) {
  Operation *module = isa<ModuleOp>(op) ? op : op->getParentOfType<ModuleOp>();
  llvm::MapVector<Operation *, FifoEnd> ends;
  DenseMap<Operation *, uint32_t> signals;
  module->walk([&](Operation *inner) {
    if (auto init = dyn_cast<FifoInitOpInterface>(inner)) {
      ends[init].init = init;
    } else if (auto use = dyn_cast<FifoOpInterface>(inner)) {
      if (FifoInitOpInterface declared = use.findInit())
        ends[declared].uses.push_back(use);
    } else if (SignalIds ids = getSignalIds(inner); ids.any()) {
      signals[functionOf(inner)] |= isA3(inner) ? ids.scheduler : ids.inBlock;
    }
  });

  llvm::MapVector<std::tuple<ReserveName, int64_t, unsigned>, FifoLink> groups;
  for (auto &[init, end] : ends) {
    ReserveName name = nameReserve(end.init);
    FifoLink &group = groups[{name, name.second ? 0 : end.init.getId(),
                              end.init.getDirMask()}];
    group.namesReserve = name.second != nullptr;
    group.ends.push_back(std::move(end));
  }
  for (auto &[key, group] : groups)
    addLinks(std::move(group), links);
  numberFlags(links, signals);
}

const FifoLink &FifoLinks::of(FifoInitOpInterface init) const {
  return *llvm::find_if(links, [&](const FifoLink &link) {
    return llvm::any_of(link.ends,
                        [&](const FifoEnd &end) { return end.init == init; });
  });
}

SmallVector<const FifoLink *> FifoLinks::in(Operation *function) const {
  SmallVector<const FifoLink *> own;
  for (const FifoLink &link : links)
    if (llvm::any_of(link.ends, [&](const FifoEnd &end) {
          return function->isAncestor(end.init);
        }))
      own.push_back(&link);
  return own;
}

bool FifoLinks::usesOneVectorCore(Operation *function) const {
  SmallVector<const FifoLink *> own = in(function);
  return !isA3(function) && !own.empty() &&
         llvm::none_of(own, std::mem_fn(&FifoLink::splits)) &&
         !readsSubBlock(function);
}

bool readsSubBlock(Operation *function) {
  auto isSubBlock = [](Value value) {
    return getIdentity(value) == Identity::SubBlock;
  };
  WalkResult reads = function->walk([&](Operation *op) {
    auto transfer = dyn_cast<FifoOpInterface>(op);
    return WalkResult(failure(llvm::any_of(op->getResults(), isSubBlock) ||
                              (transfer && transfer.getSubBlock())));
  });
  return reads.wasInterrupted() ||
         llvm::any_of(function->getRegion(0).getArguments(), isSubBlock);
}

bool isDirect(FifoInitOpInterface init) {
  // a5 ignores a `gm_slot_buffer`.
  Value slots = init.getGlobalSlots();
  return !isA3(init) && (!slots || (init->getNumResults() == 0 &&
                                    !isa<TensorViewType>(slots.getType())));
}

Operation *findReserveOf(Value buffer) {
  Operation *op = buffer ? buffer.getDefiningOp() : nullptr;
  if (auto import = dyn_cast_or_null<ImportReservedBufferOp>(op))
    return import.findReserve();
  return isa_and_nonnull<ReserveBufferOp>(op) ? op : nullptr;
}

int64_t bytesInSlot(FifoOpInterface transfer) {
  TileBufType tile = tileType(transfer.getEntry());
  if (!transfer.isProducer())
    return tile.getGeometry().footprint();
  int64_t bytes =
      tile.getRows() * tile.getCols() * elementBytes(tile.getElementType());
  if (!transfer.getSplit())
    return bytes;
  return transfer.isCubeToVector() ? bytes / 2 : bytes * 2;
}

LocalSlots fitSlots(FifoInitOpInterface init, const FifoLink &link) {
  LocalSlots slots = {init.getSlotSize(),
                      init.getLocalSlotNum().value_or(init.getDepth())};
  SmallVector<FifoOpInterface> transfers = link.getTransfers(FifoAction::Pop);
  bool direct = isDirect(init);
  if (direct && !init.getEpilogue())
    transfers.append(link.getTransfers(FifoAction::Push));
  int64_t largest = 0, room = std::numeric_limits<int64_t>::max();
  for (FifoOpInterface transfer : transfers) {
    auto reserve = cast_or_null<ReserveBufferOp>(
        findReserveOf(transfer.isCubeToVector() ? init.getC2vConsumerBuf()
                                                : init.getV2cConsumerBuf()));
    if (!reserve)
      return slots;
    room = std::min<int64_t>(room, reserve.getSizeAttr().getInt());
    largest = std::max(largest, bytesInSlot(transfer));
  }
  if (direct && !init.getEpilogue())
    slots.size = std::max(slots.size, largest);
  // What a5 loads from global memory, it packs as closely as the tiles allow.
  int64_t stride = direct || isA3(init) || !largest ? slots.size : largest;
  // The last slot that is loaded takes only the bytes of its tile.
  int64_t last = direct || !largest ? stride : std::min(largest, stride);
  if (int64_t count = room < last ? 0 : (room - last) / stride + 1;
      count < slots.count)
    slots.count = count > 4 ? count / 2 * 2 : count;
  return slots;
}

} // namespace tilewright::pto
