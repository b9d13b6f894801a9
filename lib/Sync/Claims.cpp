//===- Claims.cpp - What an op reads and writes ---------------------------===//

#include "Claims.h"
#include "Places.h"
#include "tilewright/Analysis/ControlFlow.h"
#include "tilewright/Dialect/PTO/BufferOps.h"
#include "tilewright/Dialect/PTO/GlobalOps.h"
#include "tilewright/Dialect/PTO/SyncOps.h"
#include "tilewright/Support/Values.h"
#include "tilewright/Sync/CorePairs.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "llvm/ADT/SetVector.h"

namespace tilewright::sync {
namespace {

using namespace pto;

Value stripViews(Value value) {
  while (isView(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  return value;
}

/// What a tile or a pointer may come from, through views and control flow.
SmallVector<Value, 1> originsOf(Value start) {
  SmallVector<Value, 1> origins;
  llvm::SmallSetVector<Value, 4> seen;
  seen.insert(stripViews(start));
  for (size_t i = 0; i < seen.size(); ++i)
    if (SmallVector<Value, 2> earlier = passedAs(seen[i]); !earlier.empty())
      seen.insert_range(llvm::map_range(earlier, stripViews));
    else
      origins.push_back(seen[i]);
  return origins;
}

/// Slot `number` of the `count` that `index` chooses among.
Turn turnOf(Value index, int64_t count, int64_t number, Indices &indices) {
  if (Operation *op = index.getDefiningOp();
      isa_and_nonnull<arith::RemSIOp, arith::RemUIOp>(op))
    if (std::optional<int64_t> divisor = constantOf(op->getOperand(1));
        divisor > 0 && divisor < count)
      count = *divisor;
  return {indices.read(index, count), count, number, index};
}

/// The slot of a multi-buffer that is chosen at run time.
std::optional<Turn> slotTurn(MultiTileGetOp get, const Touch &touch,
                             const TraceBuffer &buffer, Indices &indices) {
  MultiTileBufType type = get.getSource().getType();
  const Window &window = touch.referent.window;
  if (buffer.dynamic || buffer.slots ||
      buffer.op->getResult(0).getType() != type ||
      window.geometry.footprint() > type.getSlotStride() ||
      constantOf(get.getSlot()))
    return std::nullopt;
  return turnOf(get.getSlot(), type.getCount(),
                (window.offset - buffer.base) / type.getSlotStride(), indices);
}

/// The slot that a computed address chooses.
std::optional<Turn> addressTurn(const Touch &touch, const TraceBuffer &buffer,
                                Indices &indices) {
  const Window &window = touch.referent.window;
  if (buffer.dynamic || !buffer.slots ||
      window.geometry.footprint() > buffer.slots->stride)
    return std::nullopt;
  const Slots &slots = *buffer.slots;
  return turnOf(slots.index, slots.count + std::max<int64_t>(slots.first, 0),
                slots.first + (window.offset - buffer.base) / slots.stride,
                indices);
}

/// One of several tiles that a loop passes round, such as a ping and a pong.
std::optional<Turn> carriedTurn(BlockArgument tile, const Touch &touch,
                                const MemoryTrace &trace) {
  auto loop = dyn_cast<scf::ForOp>(tile.getOwner()->getParentOp());
  SmallVector<BlockArgument> ring = {tile};
  while (loop && ring.size() <= loop.getNumRegionIterArgs()) {
    auto next = dyn_cast<BlockArgument>(
        loop.getTiedLoopYieldedValue(ring.back())->get());
    if (!next || next.getOwner() != tile.getOwner())
      return std::nullopt;
    if (next == tile)
      break;
    ring.push_back(next);
  }
  if (!loop || ring.size() < 2 || ring.size() > loop.getNumRegionIterArgs())
    return std::nullopt;
  // In iteration `i`, `tile` is what `ring[i % size]` started as.
  SmallVector<int64_t, 1> holders;
  for (auto [position, member] : llvm::enumerate(ring))
    if (llvm::any_of(trace.referentsOf(loop.getTiedLoopInit(member)->get()),
                     [&](const Referent &referent) {
                       return referent.buffer == touch.referent.buffer;
                     }))
      holders.push_back(static_cast<int64_t>(position));
  if (holders.size() != 1)
    return std::nullopt;
  return Turn{Unknown::iterationsOf(loop), std::ssize(ring), holders[0]};
}

std::optional<Turn> findTurn(const Touch &touch, const MemoryTrace &trace,
                             Indices &indices) {
  Value handle = touch.access.operand->get();
  for (; isView(handle.getDefiningOp());
       handle = handle.getDefiningOp()->getOperand(0))
    if (auto get = handle.getDefiningOp<MultiTileGetOp>())
      return slotTurn(get, touch, trace.bufferOf(touch), indices);
  if (handle.getDefiningOp() == trace.bufferOf(touch).op)
    return addressTurn(touch, trace.bufferOf(touch), indices);
  auto carried = dyn_cast<BlockArgument>(handle);
  return carried ? carriedTurn(carried, touch, trace) : std::nullopt;
}

/// Pops take the slots in turn. That can be followed if all are in one block,
/// of the function or of a loop.
std::optional<Turn> popTurn(FifoOpInterface pop, ArrayRef<Operation *> all,
                            int64_t count) {
  Operation *parent = pop->getParentOp();
  if (!isa<scf::ForOp, FunctionOpInterface>(parent) ||
      llvm::any_of(all, [&](Operation *other) {
        return other->getBlock() != pop->getBlock() ||
               cast<FifoOpInterface>(other).isCubeToVector() !=
                   pop.isCubeToVector();
      }))
    return std::nullopt;
  Polynomial index = llvm::find(all, pop) - all.begin();
  if (isa<scf::ForOp>(parent))
    index = index + Polynomial(Unknown::iterationsOf(parent)) * std::ssize(all);
  return Turn{index, count, 0, {}, all.front()};
}

/// A claim on the slots of the FIFO that `op` pops or frees.
Claim slotClaim(FifoOpInterface op, const Item &item, bool writes, Pops &pops) {
  FifoInitOpInterface init = op.findInit();
  bool toVector = op.isCubeToVector();
  Claim claim = {&item, writes, toVector ? hw::Space::Vec : hw::Space::Mat,
                 everywhere()};
  if (!init)
    return claim;
  Value slots = toVector ? init.getC2vConsumerBuf() : init.getV2cConsumerBuf();
  auto reserve = slots ? slots.getDefiningOp<BufferOpInterface>() : nullptr;
  if (std::optional<int64_t> base =
          reserve ? constantOf(reserve.getAllocation().address) : std::nullopt)
    claim.bytes = {*base, *base + reserve.getAllocation().size};
  int64_t count = init.getLocalSlotNum().value_or(init.getDepth());
  if (count > 1 && count <= hw::kEventIds && op.getAction() == FifoAction::Pop)
    claim.turn = popTurn(op, pops.of(op.getId()), count);
  return claim;
}

/// Claims on tiles that the function does not allocate.
void findForeignClaims(const Item &item, Pops &pops,
                       std::vector<Claim> &claims) {
  SmallVector<Access, 4> accesses;
  for (OpOperand &operand : item.op->getOpOperands()) {
    auto type = dyn_cast<TileBufType>(operand.get().getType());
    if (!type || stripViews(operand.get()).getDefiningOp<BufferOpInterface>())
      continue;
    auto described = dyn_cast<AccessOpInterface>(item.op);
    if (described && accesses.empty())
      described.getAccesses(accesses);
    auto own = llvm::make_filter_range(accesses, [&](const Access &access) {
      return access.operand == &operand;
    });
    if (described && own.empty())
      continue;
    bool writes = !described || llvm::any_of(own, [](const Access &access) {
      return access.kind != Access::Read;
    });
    for (Value origin : originsOf(operand.get())) {
      if (auto pop = origin.getDefiningOp<FifoOpInterface>()) {
        claims.push_back(slotClaim(pop, item, writes, pops));
        if (origin != stripViews(operand.get()))
          claims.back().turn.reset();
      } else if (!origin.getDefiningOp<BufferOpInterface>()) {
        claims.push_back({&item, writes, type.getMemory(), everywhere()});
      }
    }
  }
}

/// The set of the parameter that `origin` is, if it is one.
std::optional<ByteSet> asParameter(Value origin) {
  auto parameter = dyn_cast<BlockArgument>(origin);
  if (!parameter ||
      !isa<FunctionOpInterface>(parameter.getOwner()->getParentOp()))
    return std::nullopt;
  return ByteSet(0, 1).shifted(parameter.getArgNumber());
}

Route routeOf(const Item &item, Value operand, Value origin) {
  // A view that no pointer gave is a FIFO's slot.
  if (!isGlobalMemory(operand.getType()) ||
      (origin.getDefiningOp() && !isa<PtrType>(origin.getType())))
    return Route::None;
  bool isScalar = item.first == Pipe::S && item.last == Pipe::S &&
                  llvm::any_of(item.op->getOperandTypes(),
                               llvm::IsaPred<PtrType, TileBufType>);
  return isScalar ? Route::Cache : Route::Transfer;
}

/// Whether the first op with an effect, before or after a scalar load or store,
/// invalidates the cache line of that access.
bool invalidatesLine(Operation *access, bool before) {
  if (!isa<LoadScalarOp, StoreScalarOp>(access))
    return false;
  Operation *op = access;
  do
    op = before ? op->getPrevNode() : op->getNextNode();
  while (op && (isMemoryEffectFree(op) || isa<FlagOpInterface>(op)));
  auto cache = dyn_cast_or_null<CacheInvalidOp>(op);
  if (!cache || !cache.getAddress())
    return false;
  Value pointer = access->getOperand(0), offset = access->getOperand(1);
  auto sum = cache.getAddress().getDefiningOp<AddPtrOp>();
  return (cache.getAddress() == pointer && constantOf(offset) == 0) ||
         (sum && sum.getPtr() == pointer &&
          areEquivalent(sum.getOffset(), offset));
}

} // namespace

bool isGlobalMemory(Type type) {
  auto pointer = dyn_cast<PtrType>(type);
  return pointer ? pointer.getSpace() == AddressSpace::GM
                 : isa<TensorViewType, PartitionViewType>(type);
}

ByteSet parametersOf(Value operand) {
  ByteSet parameters;
  for (Value origin : originsOf(operand))
    parameters = parameters | asParameter(origin).value_or(ByteSet());
  return parameters;
}

ArrayRef<Operation *> Pops::of(int64_t id) {
  if (byId.empty())
    for (const Step &step : trace.steps())
      if (auto use = dyn_cast_or_null<FifoOpInterface>(step.op);
          use && use.getAction() == FifoAction::Pop)
        byId[use.getId()].push_back(use);
  return byId.at(id);
}

void findClaims(const Item &item, const Step &step, const MemoryTrace &trace,
                Pops &pops, Indices &indices, std::vector<Claim> &claims) {
  for (const Touch &touch : step.touches) {
    Claim claim = {&item, !touch.reads(),
                   trace.bufferOf(touch).allocation.space, touch.may};
    claim.buffer = trace.bufferOf(touch).op;
    claim.broadcast = touch.access.broadcast;
    if (!touch.certain)
      claim.turn = findTurn(touch, trace, indices);
    if (!claim.bytes.empty() &&
        (!claim.turn || claim.turn->slot < claim.turn->modulus))
      claims.push_back(std::move(claim));
  }
  findForeignClaims(item, pops, claims);

  for (const GlobalTouch &touch : step.globals) {
    SmallVector<Value, 1> origins = originsOf(touch.operand);
    for (Value origin : origins) {
      Claim &claim = claims.emplace_back(Claim{&item, touch.writes});
      claim.operand = touch.operand;
      claim.bytes = asParameter(origin).value_or(everywhere());
      claim.route = routeOf(item, touch.operand, origin);
      claim.lineIsFresh = invalidatesLine(item.op, /*before=*/true);
      claim.lineIsWrittenBack = invalidatesLine(item.op, /*before=*/false);
    }
  }

  const hw::Target &target = getTarget(item.op);
  if (step.usesHiddenScratch && target.hiddenScratchSize > 0)
    claims.push_back({&item, true, hw::Space::Vec,
                      ByteSet(0, target.hiddenScratchSize)
                          .shifted(target.hiddenScratchOffset)});
  // a3 copies a popped tile into its slot. On a5 the other core writes there,
  // from the free until the pop.
  auto fifo = dyn_cast<FifoOpInterface>(item.op);
  if (!fifo || fifo.isProducer() ||
      (fifo.getEntry() && !isa<TileBufType>(fifo.getEntry().getType())))
    return;
  bool direct = item.first == Pipe::V || item.first == Pipe::MTE1;
  if (direct || fifo.getAction() == FifoAction::Pop) {
    claims.push_back(slotClaim(fifo, item, true, pops));
    claims.back().onlySignals = direct;
  }
}

void findHandoverClaims(const Item &item, const ByteSet &shared,
                        std::vector<Claim> &claims) {
  Handover handover = handoverOf(item.op);
  if (!handover.sends && !handover.receives)
    return;
  Claim others = {&item, handover.receives.has_value(), std::nullopt, shared};
  others.route = Route::Transfer;
  others.isOtherCores = true;
  others.waits = false;
  claims.push_back(std::move(others));
  if (isa<BarrierOpInterface>(item.op))
    return;

  Claim claim = {&item, true, std::nullopt, shared};
  claim.onlySignals = true;
  claim.waits = handover.sends.has_value();
  // On a3 the whole core waits for a signal.
  claim.isAwaited =
      handover.receives && getTarget(item.op).arch == hw::Arch::A5;
  if (claim.waits || claim.isAwaited)
    claims.push_back(std::move(claim));
}

} // namespace tilewright::sync
