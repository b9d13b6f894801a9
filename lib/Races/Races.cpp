//===- Races.cpp - Vets a kernel, and runs its blocks ---------------------===//

#include "tilewright/Races/Races.h"
#include "ThreadBlock.h"

#include "mlir/IR/TypeUtilities.h"

namespace tilewright::races {
namespace {

using namespace tile;

/// Bounds the numbers in layouts, views and allocations, so that no offset
/// overflows. A GPU has far less shared memory, and far fewer registers.
constexpr int64_t kMostBytes = 1 << 24, kMostRegisters = 1 << 12;

bool isSmall(int64_t number) { return number >= 0 && number <= kMostBytes; }

bool isNumber(Type type) {
  return type.isIndex() || (type.isIntOrFloat() &&
                            llvm::is_contained({1U, 8U, 16U, 32U, 64U},
                                               type.getIntOrFloatBitWidth()));
}

bool isSound(Spread spread) {
  return spread.count <= kMostRegisters && isSmall(spread.step) &&
         llvm::all_of(
             std::array{spread.lanes, spread.warps}, [](ThreadField field) {
               return llvm::isUInt<4>(field.shift) && isSmall(field.stride);
             });
}

bool isSound(ViewAttr view) {
  return isSmall(view.getOffset()) && llvm::all_of(view.getRows(), isSmall) &&
         llvm::all_of(view.getCols(), isSmall) && view.getRows()[0] > 0 &&
         view.getCols()[0] > 0 &&
         isSmall(view.getRows()[0] * view.getCols()[0]) &&
         llvm::is_contained({1, 2, 4, 8}, view.getElementBytes());
}

bool isSound(Type type) {
  if (auto buffer = dyn_cast<SharedType>(type))
    return isSmall(buffer.getBytes());
  auto tile = dyn_cast<RankedTensorType>(type);
  if (!tile)
    return isNumber(type) || isa<PtrType, RingType>(type);
  auto layout = dyn_cast_or_null<LayoutAttr>(tile.getEncoding());
  return layout && tile.getRank() == 2 && isNumber(tile.getElementType()) &&
         isSound(layout.getRows()) && isSound(layout.getCols()) &&
         layout.getRows().count * layout.getCols().count <= kMostRegisters;
}

/// The end of the shared memory that an op allocates. Fails if it has no place.
FailureOr<int64_t> sharedEnd(Operation *op) {
  std::optional<uint64_t> offset = 0;
  __int128 bytes = 0;
  if (auto alloc = dyn_cast<AllocSharedOp>(op)) {
    offset = alloc.getOffset();
    bytes = alloc.getType().getBytes();
  } else if (auto ring = dyn_cast<RingOp>(op)) {
    if (ring.getSlots() == 0 || ring.getSlots() > kMostBytes)
      return failure();
    offset = ring.getOffset();
    bytes = ring.getSlots() *
            (__int128(ring.getSlotBytes()) + RingOp::kBarrierBytes);
  } else if (auto stores = dyn_cast<StoreRingOp>(op)) {
    offset = stores.getOffset();
    bytes = stores.getAllocation().size;
  }
  if (!offset || *offset + bytes > kMostBytes)
    return failure();
  return static_cast<int64_t>(*offset + bytes);
}

/// Refuses what `ThreadBlock` takes on trust, and measures the block.
LogicalResult vet(Operation *op, Grid &grid) {
  SmallVector<Type> types(op->getResultTypes());
  for (Region &region : op->getRegions())
    llvm::append_range(types, region.getArgumentTypes());
  for (Type type : types)
    if (!isSound(type))
      return op->emitOpError("has a type that a GPU's threads cannot hold: ")
             << type;
  for (NamedAttribute attribute : op->getAttrDictionary())
    if (auto view = dyn_cast<ViewAttr>(attribute.getValue());
        view && !isSound(view))
      return op->emitOpError("has a view that shared memory cannot hold");
  if (isElementwise(op))
    for (Value operand : op->getOperands())
      if (isTile(operand) && (!isTile(op->getResult(0)) ||
                              layoutOf(operand) != layoutOf(op->getResult(0))))
        return op->emitOpError("has operands in another layout than its own");
  FailureOr<int64_t> end = sharedEnd(op);
  if (failed(end))
    return op->emitOpError("has no place in shared memory");
  grid.sharedBytes = std::max(grid.sharedBytes, *end);
  if (auto ring = dyn_cast<RingOp>(op); ring && ring.getMulticast()) {
    grid.cluster = Config::of(grid.kernel).cluster;
    if (op->getParentOp() != grid.kernel || grid.producers ||
        grid.cluster < 1 || grid.cluster > hw::kClusterBlocks ||
        grid.launch.blocks % grid.cluster)
      return op->emitOpError("is multicast, and so needs whole clusters, and "
                             "must come before the producers");
  }
  if (auto producers = dyn_cast<WarpSpecializeOp>(op)) {
    if (op->getParentOp() != grid.kernel || grid.producers)
      return op->emitOpError("must come once, outside loops and branches");
    grid.producers = std::ssize(producers.getWarps());
  }
  return success();
}

bool overlap(const exec::Argument &a, const exec::Argument &b) {
  std::less<> isBelow;
  return isBelow(a.data, b.data + b.bytes) && isBelow(b.data, a.data + a.bytes);
}

} // namespace

SmallVector<bool> findWrittenParameters(func::FuncOp kernel) {
  return llvm::map_to_vector(kernel.getArguments(), [](Value parameter) {
    return isa<PtrType>(parameter.getType()) &&
           !llvm::all_of(parameter.getUsers(),
                         llvm::IsaPred<LoadOp, LoadEachOp, LoadScalarOp,
                                       CopyAsyncOp, FillOp>);
  });
}

LogicalResult run(func::FuncOp kernel, const exec::Launch &launch,
                  std::optional<size_t> skippedRingWait) {
  Grid grid = {kernel, launch, Config::of(kernel).threads};
  if (!kernel.getBody().hasOneBlock() || grid.threads <= 0 ||
      grid.threads / Config::of(kernel).span() > hw::kBlockThreads ||
      grid.threads % hw::kWarpSize ||
      !llvm::all_of(kernel.getArgumentTypes(), [](Type type) {
        return isNumber(type) || isa<PtrType>(type);
      }))
    return kernel.emitError("'")
           << kernel.getName() << "' is not a kernel that is ready for the GPU";
  if (launch.arguments.size() != kernel.getNumArguments())
    return kernel.emitError("'")
           << kernel.getName() << "' takes " << kernel.getNumArguments()
           << " arguments, but " << launch.arguments.size() << " were given";
  SmallVector<Operation *> ringWaits;
  WalkResult vetted = kernel.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (isa<FillOp, TakeOp>(op))
      ringWaits.push_back(op);
    return WalkResult(vet(op, grid));
  });
  if (vetted.wasInterrupted())
    return failure();
  if (skippedRingWait >= ringWaits.size())
    return kernel.emitError("'") << kernel.getName() << "' has only "
                                 << ringWaits.size() << " ring waits";
  if (skippedRingWait)
    grid.skippedWait = ringWaits[*skippedRingWait];

  SmallVector<bool> isWritten = findWrittenParameters(kernel);
  for (BlockArgument parameter : kernel.getArguments()) {
    const exec::Argument &own = launch.arguments[parameter.getArgNumber()];
    grid.isReadOnly.push_back(
        llvm::none_of(llvm::seq(isWritten.size()), [&](size_t other) {
          return isWritten[other] && overlap(own, launch.arguments[other]);
        }));
    grid.needsPdlWait.push_back(launch.checkSync &&
                                Guarantees::of(kernel).pdl &&
                                !Role::of(parameter).constant);
  }
  int64_t most = Config::of(kernel).persistent;
  for (int64_t block = 0; block < launch.blocks && (!most || block < most);
       block += grid.cluster)
    if (failed(Cluster(grid, block).run()))
      return failure();
  return success();
}

} // namespace tilewright::races
