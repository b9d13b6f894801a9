//===- ProgramOps.cpp - Programs of launches ------------------------------===//

#include "tilewright/Dialect/Tile/ProgramOps.h"

#include "mlir/IR/Builders.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

#define GET_OP_CLASSES
#include "tilewright/Dialect/Tile/ProgramOps.cpp.inc"

namespace tilewright::tile {
namespace {

constexpr uint64_t kMostArguments = 1 << 20;
constexpr size_t kNumbersPerMap = 7;
constexpr StringLiteral kAfter = "after";

LogicalResult verifyResults(Operation *op, AffineMap map, unsigned count) {
  if (map.getNumResults() == count)
    return success();
  return op->emitOpError("needs a map with ")
         << count << " results, but has " << AffineMapAttr::get(map);
}

LogicalResult verifyLayout(Operation *op, AffineMap layout) {
  if (layout.getNumResults() % 2)
    return success();
  return op->emitOpError("needs a layout of sizes, as many strides and an "
                         "offset, but has ")
         << AffineMapAttr::get(layout);
}

/// Its affine maps may use only the program's sizes.
LogicalResult verifySymbols(Operation *op, unsigned sizes) {
  WalkResult walk = op->getAttrDictionary().walk([&](AffineMapAttr map) {
    return WalkResult(success(map.getValue().getNumDims() == 0 &&
                              map.getValue().getNumSymbols() <= sizes));
  });
  if (!walk.wasInterrupted())
    return success();
  return op->emitOpError("has a map over other than the program's ")
         << sizes << " sizes";
}

} // namespace

void TileDialect::registerProgramOps() {
  addOperations<
#define GET_OP_LIST
#include "tilewright/Dialect/Tile/ProgramOps.cpp.inc"
      >();
}

LogicalResult ProgramOp::verifyRegions() {
  unsigned sizes =
      llvm::count_if(getOps<ScalarOp>(), std::mem_fn(&ScalarOp::getSize));
  DenseSet<uint64_t> ids;
  for (Operation &op : *getBody()) {
    if (!isa<AllocOp, BufferOp, CallOp, GridOp, LaunchOp, OutputOp, RequireOp,
             ScalarOp>(op))
      return op.emitOpError("cannot be in a program");
    if (isa<AllocOp, CallOp>(op) && !getOrdered())
      return op.emitOpError("can only be in an ordered program");
    auto buffer = dyn_cast<BufferOp>(op);
    auto scalar = dyn_cast<ScalarOp>(op);
    if (scalar || (buffer && !buffer.getTemporary()))
      if (uint64_t id = scalar ? scalar.getId() : buffer.getId();
          id >= kMostArguments || !ids.insert(id).second)
        return op.emitOpError("needs an id of its own, below ")
               << kMostArguments;
  }
  for (auto [position, grid] : llvm::enumerate(gridsOf(*this)))
    for (int64_t earlier : afterOf(grid).value_or(ArrayRef<int64_t>()))
      if (static_cast<size_t>(earlier) >= position)
        return grid->emitOpError("can only wait for earlier grids");
  WalkResult walk = getBody()->walk(
      [&](Operation *op) { return WalkResult(verifySymbols(op, sizes)); });
  return failure(walk.wasInterrupted());
}

LogicalResult BufferOp::verify() {
  if ((getCounter() || getAbove() || getWorkspace()) && !getTemporary())
    return emitOpError("must be a temporary, to be in a workspace");
  return getLayout() ? verifyLayout(*this, *getLayout()) : success();
}

bool BufferOp::overlaps(BufferOp other) {
  return getAllocation() == other.getAllocation() &&
         getOffset() < other.getOffset() + other.getBytes() &&
         other.getOffset() < getOffset() + getBytes();
}

LogicalResult ScalarOp::verify() {
  if ((getValue() || getSize()) && !getType().isIntOrIndex())
    return emitOpError("must be an integer, to have a value or be a size");
  return success();
}

LogicalResult AllocOp::verify() {
  auto isHosts = [](Operation *maker) {
    auto buffer = dyn_cast_if_present<BufferOp>(maker);
    return buffer ? !buffer.getTemporary()
                  : isa_and_nonnull<AllocOp, CallOp>(maker);
  };
  if (getOver() && !isHosts(getOver().getDefiningOp()))
    return emitOpError("can only take over memory that the host has allocated");
  return verifyLayout(*this, getLayout());
}

LogicalResult LaunchOp::verify() {
  return getCount() ? verifyResults(*this, *getCount(), 1) : success();
}

LogicalResult LaunchOp::verifySymbolUses(SymbolTableCollection &symbols) {
  if (symbols.lookupNearestSymbolFrom<CodeOp>(*this, getKernelAttr()))
    return success();
  auto kernel = symbols.lookupNearestSymbolFrom<FunctionOpInterface>(
      *this, getKernelAttr());
  if (!kernel || kernel.isExternal())
    return emitOpError("names no kernel");
  ArrayRef<Type> types = kernel.getArgumentTypes();
  while (types.size() > getNumOperands() &&
         Role::of(kernel.getArgument(types.size() - 1)).scratch)
    types = types.drop_back();
  // A kernel may take several elements at once, as one integer.
  auto fits = [](Type wanted, Type given) {
    auto pointer = dyn_cast<PtrType>(wanted);
    return wanted == given ||
           (pointer && isa<PtrType>(given) &&
            pointer.getElementType().isInteger() &&
            elementBits(pointer.getElementType()) >
                elementBits(cast<PtrType>(given).getElementType()));
  };
  if (types.size() != getNumOperands() ||
      !llvm::all_of_zip(types, getOperandTypes(), fits))
    return emitOpError("has arguments that its kernel does not take");
  return success();
}

LogicalResult GridOp::verifyRegions() {
  if (getBody()->empty() || !llvm::all_of(*getBody(), llvm::IsaPred<LaunchOp>))
    return emitOpError("must hold some launches, and nothing else");
  return success();
}

LogicalResult CallOp::verify() {
  if (getLayouts().size() != getNumResults())
    return emitOpError("needs an entry in its layouts for each result");
  for (auto [type, layout] : llvm::zip(getResultTypes(), getLayouts())) {
    auto map = dyn_cast<AffineMapAttr>(layout);
    if (isa<PtrType>(type) != static_cast<bool>(map))
      return emitOpError("needs a layout for each pointer, and for no other");
    if (map && failed(verifyLayout(*this, map.getValue())))
      return failure();
  }
  return success();
}

LogicalResult RequireOp::verify() {
  return verifyResults(*this, getSizes(), 2);
}

LogicalResult OutputOp::verify() {
  if ((*this)->getNextNode())
    return emitOpError("must be the last op of its program");
  for (Value value : getValues())
    if (auto buffer = value.getDefiningOp<BufferOp>();
        buffer && buffer.getTemporary())
      return emitOpError("cannot give out a temporary");
  return success();
}

LogicalResult CodeOp::verify() {
  if (getMaps().size() % kNumbersPerMap)
    return emitOpError("needs ") << kNumbersPerMap << " numbers for each map";
  return success();
}

SmallVector<TensorMap, 2> CodeOp::getTensorMaps() {
  SmallVector<TensorMap, 2> maps;
  for (ArrayRef<int64_t> n = getMaps(); !n.empty();
       n = n.drop_front(kNumbersPerMap))
    maps.push_back({static_cast<unsigned>(n[0]),
                    n[1] < 0 ? std::nullopt : std::optional<unsigned>(n[1]),
                    n[2], n[3], n[4], n[5], n[6]});
  return maps;
}

void CodeOp::setTensorMaps(ArrayRef<TensorMap> maps) {
  SmallVector<int64_t> numbers;
  for (const TensorMap &map : maps)
    numbers.append(
        {map.pointer, map.strideParameter ? int64_t(*map.strideParameter) : -1,
         map.strideFactor, map.elementBytes, map.boxRows, map.rows, map.cols});
  setMaps(numbers);
}

SmallVector<Operation *> gridsOf(ProgramOp program) {
  SmallVector<Operation *> grids;
  for (Operation &op : *program.getBody())
    if (isa<LaunchOp, GridOp>(op))
      grids.push_back(&op);
  return grids;
}

SmallVector<LaunchOp> launchesOf(Operation *op) {
  SmallVector<LaunchOp> launches;
  op->walk([&](LaunchOp launch) { launches.push_back(launch); });
  return launches;
}

std::optional<ArrayRef<int64_t>> afterOf(Operation *grid) {
  auto after = grid->getAttrOfType<DenseI64ArrayAttr>(kAfter);
  return after ? std::optional(after.asArrayRef()) : std::nullopt;
}

void setAfter(Operation *grid, ArrayRef<int64_t> after) {
  grid->setAttr(kAfter, DenseI64ArrayAttr::get(grid->getContext(), after));
}

int64_t originOf(Operation *grid) {
  std::optional<ArrayRef<int64_t>> origins = launchesOf(grid)[0].getOrigins();
  return origins && !origins->empty() ? origins->front() : 0;
}

StringRef labelOf(LaunchOp launch) {
  return launch.getLabel().value_or(launch.getKernel());
}

} // namespace tilewright::tile
