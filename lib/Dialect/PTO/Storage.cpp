//===- Storage.cpp - Where a handle's elements lie ------------------------===//

#include "tilewright/Dialect/PTO/Storage.h"
#include "OpSupport.h"
#include "tilewright/Dialect/PTO/BufferOps.h"
#include "tilewright/Support/Forwarding.h"
#include "tilewright/Support/Values.h"

#include "mlir/Interfaces/FunctionInterfaces.h"

namespace tilewright::pto {
namespace {

/// `Axis::offset`, for any index.
Term offsetAlong(const Axis &axis, const Term &index) {
  if (axis.outerStride == axis.box * axis.innerStride)
    return index * axis.innerStride;
  return index / axis.box * axis.outerStride +
         index % axis.box * axis.innerStride;
}

/// The handle that `handle` is a view of, or is first passed as; or null.
Value sourceOf(Value handle) {
  Operation *op = handle.getDefiningOp();
  if (isa_and_nonnull<SubViewOp, TReshapeOp, BitcastOp, TAssignOp>(op))
    return op->getOperand(0);
  if (!op && isa<FunctionOpInterface>(handle.getParentBlock()->getParentOp()))
    return {};
  SmallVector<Value, 2> sources = passedAs(handle);
  return sources.empty() ? Value() : sources.front();
}

/// Turns the storage of `handle`'s source into its own.
void advance(Storage &storage, Value handle) {
  TileBufType type = tileType(handle);
  Operation *op = handle.getDefiningOp();
  Geometry own = type.getGeometry();
  if (!isa_and_nonnull<WindowOpInterface>(op)) {
    storage.root = handle;
    storage.offset = 0;
    return;
  }
  auto view = dyn_cast<SubViewOp>(op);
  if (view) {
    storage.offset = storage.offset + byteOffset(type, storage.geometry,
                                                 Term::of(view.getRow()),
                                                 Term::of(view.getCol()));
    storage.isWindow |= !view.getSource().getType().getGeometry().sameAs(own);
  }
  bool keepsStrides =
      view ||
      (isa<BitcastOp>(op) && storage.geometry.elementBytes == own.elementBytes);
  storage.spec =
      keepsStrides ? windowSpec(storage.spec, type.getSpec()) : type.getSpec();
  storage.geometry =
      keepsStrides ? storage.geometry.window(own.rows.extent, own.cols.extent)
                   : own;
}

} // namespace

std::optional<int64_t> Storage::getAddress() const {
  auto buffer = root.getDefiningOp<BufferOpInterface>();
  std::optional<int64_t> base =
      buffer ? constantOf(buffer.getAllocation().address) : std::nullopt;
  return base ? (offset + *base).getConstant() : std::nullopt;
}

bool Storage::hasGaps() const {
  return geometry.footprint() > geometry.rows.extent * geometry.cols.extent *
                                    geometry.elementBytes &&
         spec.compact != TileSpec::kRowPlusOne;
}

Storage getStorage(Value handle) {
  SmallVector<Value, 4> chain = {handle};
  while (Value source = sourceOf(chain.back()))
    chain.push_back(source);
  Value root = chain.pop_back_val();
  TileBufType type = tileType(root);
  if (isa<BlockArgument>(root))
    type = TileBufType::get(type.getContext(), withWholeLines(type.getSpec()));
  Geometry own = tileType(root).getGeometry();
  Storage storage = {
      root, type.getSpec(),
      type.getGeometry().window(own.rows.extent, own.cols.extent), 0};
  for (Value next : llvm::reverse(chain))
    advance(storage, next);
  return storage;
}

bool isNeverWritten(Value handle) {
  auto alloc = getStorage(handle).root.getDefiningOp<AllocTileOp>();
  if (!alloc || alloc.getAddr())
    return false;
  for (SmallVector<Value> handles = {alloc}; !handles.empty();)
    for (OpOperand &use : handles.pop_back_val().getUses()) {
      SmallVector<Access, 4> accesses;
      if (auto described = dyn_cast<AccessOpInterface>(use.getOwner()))
        described.getAccesses(accesses);
      else if (isa<WindowOpInterface>(use.getOwner()))
        handles.push_back(use.getOwner()->getResult(0));
      else
        return false;
      if (llvm::any_of(accesses, [&](const Access &access) {
            return access.operand == &use && access.kind != Access::Read;
          }))
        return false;
    }
  return true;
}

TileSpec windowSpec(const TileSpec &parent, const TileSpec &window) {
  TileSpec spec = parent;
  spec.elementType = window.elementType;
  spec.validRows = window.validRows;
  spec.validCols = window.validCols;
  spec.pad = window.pad;
  bool rowMajor = parent.blockLayout == BlockLayout::RowMajor;
  int64_t &major = rowMajor ? spec.rows : spec.cols;
  int64_t &minor = rowMajor ? spec.cols : spec.rows;
  major = rowMajor ? window.rows : window.cols;
  // A single line has no pitch to keep.
  if (major == 1 && parent.boxLayout == BoxLayout::None)
    minor = std::min(minor, roundUp(rowMajor ? window.cols : window.rows,
                                    elementsPerBlock(spec.elementType)));
  return spec;
}

TileSpec withWholeLines(TileSpec spec) {
  if (spec.boxLayout != BoxLayout::None) {
    spec.cols = roundUp(spec.cols, boxShape(spec).second);
    return spec;
  }
  // The library counts each value of a pair as a byte.
  int64_t unit =
      elementsPerBlock(spec.elementType) /
      (isPacked(spec.elementType) && spec.space == AddressSpace::Vec ? 2 : 1);
  int64_t &line = runsAlongRows(spec) ? spec.cols : spec.rows;
  line = roundUp(line, unit);
  return spec;
}

Term byteOffset(TileBufType type, const Geometry &geometry, const Term &row,
                const Term &col) {
  auto [rows, cols] = type.getPacking();
  return offsetAlong(geometry.rows, row / rows) +
         offsetAlong(geometry.cols, col / cols);
}

void requireAligned(SmallVectorImpl<Guard> &guards, Value tile,
                    StringRef role) {
  if (isTile(tile) && spaceOf(tile) == AddressSpace::Vec &&
      !tile.getDefiningOp<AllocTileOp>())
    require(guards, getStorage(tile).offset % kBlockBytes == 0,
            role + " to start at a multiple of " + Twine(kBlockBytes) +
                " bytes, as the hardware does");
}

void requireWholeBlocks(SmallVectorImpl<Guard> &guards, Value tile,
                        StringRef role) {
  TileBufType type = tileType(tile);
  if (type.getSpace() != AddressSpace::Vec || type.isBoxed() ||
      tile.getDefiningOp<AllocTileOp>())
    return;
  int64_t line =
      runsAlongRows(type.getSpec()) ? type.getCols() : type.getRows();
  require(guards,
          line % elementsPerBlock(type.getElementType()) == 0 ||
              !getStorage(tile).isWindow,
          role + " to be whole blocks of 32 bytes wide, since it is a subview "
                 "and the routine overwrites the rest of each block");
}

} // namespace tilewright::pto
