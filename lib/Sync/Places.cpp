//===- Places.cpp - What an op reads and writes, and when two overlap -----===//

#include "Places.h"
#include "tilewright/Dialect/PTO/BufferOps.h"
#include "tilewright/Dialect/PTO/GlobalOps.h"
#include "tilewright/Dialect/PTO/MoveOps.h"
#include "tilewright/Support/Values.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "llvm/ADT/SetVector.h"

#include <numeric>

namespace tilewright::sync {
namespace {

using namespace pto;
constexpr int64_t kUnbounded = IndexRange::kUnbounded;

ByteSet everywhere() { return {0, kUnbounded}; }

bool isView(Operation *op) {
  return isa_and_nonnull<MakeTensorViewOp, PartitionViewOp, AddPtrOp,
                         WindowOpInterface>(op);
}

Value stripViews(Value value) {
  while (isView(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  return value;
}

/// The values that control flow, or a select, may pass on as `value`.
SmallVector<Value, 2> passedAs(Value value) {
  auto argument = dyn_cast<BlockArgument>(value);
  Operation *op =
      argument ? argument.getOwner()->getParentOp() : value.getDefiningOp();
  unsigned index = argument ? argument.getArgNumber()
                            : cast<OpResult>(value).getResultNumber();
  auto yielded = [&](unsigned region, unsigned position) {
    return op->getRegion(region).front().back().getOperand(position);
  };
  if (isa<arith::SelectOp>(op))
    return {op->getOperand(1), op->getOperand(2)};
  if (isa<scf::IfOp>(op))
    return {yielded(0, index), yielded(1, index)};
  if (auto loop = dyn_cast<scf::ForOp>(op)) {
    index -= argument ? 1 : 0;
    return {loop.getInitArgs()[index], yielded(0, index)};
  }
  if (!isa<scf::WhileOp>(op))
    return {};
  if (argument && argument.getParentRegion()->getRegionNumber() == 0)
    return {op->getOperand(index), yielded(1, index)};
  return {yielded(0, index + 1)};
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

/// The slot of a multi-buffer that is chosen at run time.
std::optional<Turn> slotTurn(MultiTileGetOp get, const Touch &touch,
                             const TraceBuffer &buffer, Indices &indices) {
  MultiTileBufType type = get.getSource().getType();
  const Window &window = touch.referent.window;
  if (buffer.dynamic || buffer.op->getResult(0).getType() != type ||
      window.geometry.footprint() > type.getSlotStride() ||
      constantOf(get.getSlot()))
    return std::nullopt;
  int64_t modulus = type.getCount();
  if (Operation *op = get.getSlot().getDefiningOp();
      isa_and_nonnull<arith::RemSIOp, arith::RemUIOp>(op))
    if (std::optional<int64_t> divisor = constantOf(op->getOperand(1));
        divisor > 0 && divisor < modulus)
      modulus = *divisor;
  return Turn{indices.linear(get.getSlot(), modulus), modulus,
              (window.offset - buffer.base) / type.getSlotStride(),
              get.getSlot()};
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
  return Turn{{0, {{loop.getOperation(), 1}}}, std::ssize(ring), holders[0]};
}

std::optional<Turn> findTurn(const Touch &touch, const MemoryTrace &trace,
                             Indices &indices) {
  Value handle = touch.access.operand->get();
  for (; isView(handle.getDefiningOp());
       handle = handle.getDefiningOp()->getOperand(0))
    if (auto get = handle.getDefiningOp<MultiTileGetOp>())
      return slotTurn(get, touch, trace.bufferOf(touch), indices);
  auto carried = dyn_cast<BlockArgument>(handle);
  return carried ? carriedTurn(carried, touch, trace) : std::nullopt;
}

/// A claim on the slots of the FIFO that `op` pops or frees.
Claim slotClaim(FifoOpInterface op, const Item &item, bool writes) {
  FifoInitOpInterface init = op.findInit();
  int pops = 0;
  op->getParentOfType<FunctionOpInterface>().walk([&](Operation *other) {
    auto use = dyn_cast<FifoOpInterface>(other);
    pops +=
        use && use.getId() == op.getId() && use.getAction() == FifoAction::Pop;
  });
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
  if (pops == 1 && isa<scf::ForOp>(op->getParentOp()) && count > 1 &&
      count <= hw::kEventIds && op.getAction() == FifoAction::Pop)
    claim.turn = Turn{{0, {{op->getParentOp(), 1}}}, count, 0, {}, op};
  return claim;
}

/// Claims on tiles that the function does not allocate.
void findForeignClaims(const Item &item, std::vector<Claim> &claims) {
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
        claims.push_back(slotClaim(pop, item, writes));
        if (origin != stripViews(operand.get()))
          claims.back().turn.reset();
      } else if (!origin.getDefiningOp<BufferOpInterface>()) {
        claims.push_back(
            {&item, writes, toHardware(type.getSpace()), everywhere()});
      }
    }
  }
}

/// Whether different indices within the view's shape are different elements.
bool isOneToOne(MakeTensorViewOp view, Indices &indices) {
  SmallVector<std::pair<Linear, Linear>, 4> dimensions;
  for (auto [extent, stride] : llvm::zip(view.getShape(), view.getStrides()))
    if (constantOf(extent) != 1)
      dimensions.emplace_back(indices.linear(extent), indices.linear(stride));
  auto nests = [&](const auto &innermostFirst) {
    std::optional<Linear> covered = Linear{1};
    for (auto [extent, stride] : innermostFirst) {
      if (!covered ||
          indices.range(Indices::growth(*covered, stride, nullptr).rest).low <
              0)
        return false;
      if (!stride.terms.empty())
        std::swap(extent, stride);
      covered = stride.terms.empty() && stride.constant < (1 << 20) &&
                        std::abs(extent.constant) < (int64_t(1) << 40)
                    ? std::optional(extent)
                    : std::nullopt;
      if (!covered)
        continue;
      covered->constant *= stride.constant;
      for (Linear::Term &term : covered->terms)
        term.factor *= stride.constant;
    }
    return true;
  };
  return nests(llvm::reverse(dimensions)) || nests(dimensions);
}

/// A load or store moves its tile's valid region, whatever the window's sizes.
void coverTile(Operation *op, Value tile, MutableArrayRef<int64_t> extents,
               Indices &indices) {
  Region2D valid = getValidShape(tile, op);
  auto most = [&](OpFoldResult extent, int64_t limit) {
    if (auto value = dyn_cast_if_present<Value>(extent))
      return std::clamp<int64_t>(indices.range(indices.linear(value)).high, 0,
                                 limit);
    return constantOf(extent).value_or(limit);
  };
  int64_t rows = most(valid.rows, tileType(tile).getRows());
  int64_t cols = most(valid.cols, tileType(tile).getCols());
  if (extents.size() == 1) {
    extents[0] =
        rows == 1 || tileType(tile).getCols() == 1 ? rows * cols : kUnbounded;
    return;
  }
  extents.back() = cols;
  int64_t held = 1;
  for (int64_t &extent : extents.drop_back())
    held = std::min(held * (extent = std::min(extent, rows)), rows);
  if (held < rows)
    llvm::fill(extents.drop_back(), rows);
}

bool areWindowsApart(const GlobalWindow &a, const GlobalWindow &b,
                     const Instance &earlier, Indices &indices) {
  Operation *loop = earlier.loop ? earlier.loop->op : nullptr;
  auto isSteady = [&](Value value) {
    return !loop->isAncestor(value.getParentBlock()->getParentOp()) ||
           constantOf(value);
  };
  Operation *view = a.view.getDefiningOp();
  if (!areEquivalent(a.view, b.view) || a.offsets.size() != b.offsets.size() ||
      (loop && !isSteady(a.view) &&
       !(isView(view) && llvm::all_of(view->getOperands(), isSteady))))
    return false;
  for (size_t d = 0; d < a.offsets.size(); ++d) {
    Growth growth = Indices::growth(a.offsets[d], b.offsets[d], loop);
    IndexRange iterations = {earlier.distance, earlier.orMore || growth.orMore
                                                   ? kUnbounded
                                                   : earlier.distance};
    IndexRange gap =
        indices.range(growth.rest) + iterations * growth.perIteration;
    if ((gap.low >= a.extents[d] && a.extents[d] < kUnbounded) ||
        (gap.high <= -b.extents[d] && b.extents[d] < kUnbounded))
      return true;
  }
  return false;
}

bool areTurnsApart(const Turn &a, const Turn &b, const Instance &earlier) {
  if (a.modulus != b.modulus || a.pop != b.pop)
    return false;
  Growth growth = Indices::growth(a.index, b.index,
                                  earlier.loop ? earlier.loop->op : nullptr);
  auto vanishes = [&](int64_t number) { return number % a.modulus == 0; };
  if (((earlier.orMore || growth.orMore) && !vanishes(growth.perIteration)) ||
      !llvm::all_of(growth.rest.terms, [&](const Linear::Term &term) {
        return vanishes(term.factor);
      }))
    return false;
  return !vanishes(growth.rest.constant +
                   growth.perIteration * earlier.distance - (b.slot - a.slot));
}

} // namespace

void findClaims(const Item &item, const Step &step, const MemoryTrace &trace,
                Indices &indices, std::vector<Claim> &claims) {
  for (const Touch &touch : step.touches) {
    Claim claim = {&item, !touch.reads(),
                   trace.bufferOf(touch).allocation.space, touch.may};
    claim.buffer = trace.bufferOf(touch).op;
    if (!touch.certain)
      claim.turn = findTurn(touch, trace, indices);
    if (!claim.bytes.empty() &&
        (!claim.turn || claim.turn->slot < claim.turn->modulus))
      claims.push_back(std::move(claim));
  }
  findForeignClaims(item, claims);

  for (const GlobalTouch &touch : step.globals) {
    SmallVector<Value, 1> origins = originsOf(touch.operand);
    for (Value origin : origins) {
      Claim &claim = claims.emplace_back(Claim{&item, touch.writes});
      claim.operand = touch.operand;
      if (auto parameter = dyn_cast<BlockArgument>(origin);
          parameter &&
          isa<FunctionOpInterface>(parameter.getOwner()->getParentOp()))
        claim.bytes = ByteSet(0, 1).shifted(parameter.getArgNumber());
      else
        claim.bytes = everywhere();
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
    claims.push_back(slotClaim(fifo, item, true));
    claims.back().onlySignals = direct;
  }
}

void findWindow(Claim &claim, Indices &indices) {
  Operation *op = claim.item->op;
  if (isa<LoadScalarOp, StoreScalarOp>(op)) {
    claim.window = {claim.operand, {indices.linear(op->getOperand(1))}, {1}};
    return;
  }
  auto part = claim.operand.getDefiningOp<PartitionViewOp>();
  auto view =
      part ? part->getOperand(0).getDefiningOp<MakeTensorViewOp>() : nullptr;
  if (!view || part.getOffsets().empty() || !isOneToOne(view, indices))
    return;
  GlobalWindow &window = claim.window.emplace();
  window.view = view;
  for (auto [offset, size] : llvm::zip(part.getOffsets(), part.getSizes())) {
    window.offsets.push_back(indices.linear(offset));
    window.extents.push_back(
        std::max<int64_t>(indices.range(indices.linear(size)).high, 1));
  }
  if (auto load = dyn_cast<TLoadOp>(op))
    coverTile(op, load.getDst(), window.extents, indices);
  else if (auto store = dyn_cast<TStoreOp>(op))
    coverTile(op, store.getSrc(), window.extents, indices);
  // Other ops with tiles, such as gathers, may reach anywhere from the window.
  else if (!claim.item->libraryFlags.empty() ||
           llvm::any_of(op->getOperandTypes(), llvm::IsaPred<TileBufType>))
    claim.window.reset();
}

int slotPeriod(const Claim &claim, const Item &loop) {
  if (!claim.turn)
    return 1;
  int64_t modulus = claim.turn->modulus;
  return static_cast<int>(
      modulus / std::gcd(modulus, claim.turn->index.slopeIn(loop.op)));
}

bool areApart(const Instance &earlier, const Claim &later, Indices &indices) {
  const Claim &claim = *earlier.claim;
  if (claim.turn && later.turn)
    return areTurnsApart(*claim.turn, *later.turn, earlier);
  return claim.window && later.window &&
         areWindowsApart(*claim.window, *later.window, earlier, indices);
}

} // namespace tilewright::sync
