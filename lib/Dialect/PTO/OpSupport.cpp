//===- OpSupport.cpp - What the op families share -------------------------===//

#include "OpSupport.h"
#include "tilewright/Support/Values.h"

namespace tilewright::pto {

int64_t validRows(Value tile) {
  TileSpec spec = tileType(tile).getSpec();
  return spec.validRows == TileSpec::kDynamic ? spec.rows : spec.validRows;
}

int64_t validCols(Value tile) {
  TileSpec spec = tileType(tile).getSpec();
  return spec.validCols == TileSpec::kDynamic ? spec.cols : spec.validCols;
}

Region2D AccessList::asStored(Value tile, Region2D region) const {
  TileBufType type = tileType(tile);
  // The cube core packs a partly valid tile's boxes, so they may be anywhere.
  bool mayBePacked =
      !region.row && !region.col &&
      llvm::is_contained(
          {AddressSpace::Left, AddressSpace::Right, AddressSpace::Acc},
          type.getSpace());
  auto convert = [&](OpFoldResult &origin, OpFoldResult &extent, int64_t whole,
                     int64_t packing) {
    if (std::optional<int64_t> count = constantOf(extent);
        mayBePacked && count > 0 && count < whole)
      extent = constant(whole);
    if (packing == 1)
      return;
    bool isKnown = !origin || constantOf(origin);
    origin = origin ? scaled(origin, 1, packing) : origin;
    extent = isKnown ? scaled(extent, 1, packing) : OpFoldResult();
  };
  convert(region.row, region.rows, type.getRows(), type.getPacking().first);
  convert(region.col, region.cols, type.getCols(), type.getPacking().second);
  return region;
}

void AccessList::add(Slot slot, Access::Kind kind, Region2D region,
                     bool inPlace) {
  if (Value tile = operand(slot); isTile(tile))
    accesses.push_back(
        {&op->getOpOperand(slot.first), kind, asStored(tile, region), inPlace});
}

void AccessList::scratchOnA3(Slot slot) {
  if (slot.second && getTarget(op).arch == hw::Arch::A3)
    scratch(slot);
}

void AccessList::readEach(Slot slot) {
  for (unsigned i = slot.first; i < slot.first + slot.second; ++i)
    read({i, 1}, valid(op->getOperand(i)));
}

Region2D AccessList::valid(Value tile) const {
  return isTile(tile) ? getValidShape(tile, op) : Region2D();
}

Region2D AccessList::whole(Value tile) const {
  if (!isTile(tile))
    return {};
  return {constant(tileType(tile).getRows()),
          constant(tileType(tile).getCols())};
}

Region2D AccessList::element(Value tile, Value offset) const {
  TileBufType type = tileType(tile);
  std::optional<int64_t> flat = constantOf(offset);
  if (!flat || *flat < 0 || type.isBoxed())
    return {};
  if (type.getSpec().blockLayout == BlockLayout::RowMajor)
    return {one(), one(), constant(*flat / type.getCols()),
            constant(*flat % type.getCols())};
  return {one(), one(), constant(*flat % type.getRows()),
          constant(*flat / type.getRows())};
}

OpFoldResult AccessList::constant(int64_t value) const {
  return Builder(op->getContext()).getIndexAttr(value);
}

OpFoldResult AccessList::sum(OpFoldResult a, OpFoldResult b) const {
  std::optional<int64_t> x = constantOf(a), y = constantOf(b);
  int64_t total = 0;
  return x && y && !llvm::AddOverflow(*x, *y, total) ? constant(total)
                                                     : OpFoldResult();
}

OpFoldResult AccessList::scaled(OpFoldResult extent, int64_t times,
                                int64_t per) const {
  if (times == per)
    return extent;
  std::optional<int64_t> count = constantOf(extent);
  if (!count || *count < 0 || *count > kMaxTileElements)
    return {};
  return constant(llvm::divideCeilSigned(*count * times, per));
}

LogicalResult verifyNoUnknownAttributes(Operation *op) {
  // `candidates` lists templates for a back end that is not ours.
  for (NamedAttribute attribute : op->getDiscardableAttrDictionary())
    if (!attribute.getName().getValue().contains('.') &&
        attribute.getName() != "candidates")
      return op->emitOpError("has no attribute named ") << attribute.getName();
  return success();
}

LogicalResult verifySpace(Operation *op, Value tile, StringRef role,
                          ArrayRef<AddressSpace> spaces) {
  AddressSpace space = tileType(tile).getSpace();
  if (llvm::is_contained(spaces, space) ||
      (tileType(tile).getSpec().isOpen && isa<MatmulOpInterface>(op)))
    return success();
  InFlightDiagnostic error = op->emitOpError("expects ") << role << " in ";
  llvm::interleave(
      spaces, [&](AddressSpace each) { error << stringifyEnum(each); },
      [&] { error << " or "; });
  return error << ", but it is in " << stringifyEnum(space);
}

LogicalResult verifySameWidth(Operation *op, Type from, Type to) {
  if (elementBytes(from) != elementBytes(to))
    return op->emitOpError("cannot convert ") << from << " to " << to;
  return success();
}

LogicalResult verifyVectorTiles(Operation *op, ArrayRef<Value> tiles) {
  Type wanted = tileType(tiles.back()).getElementType();
  for (Value tile : tiles) {
    if (failed(verifySpace(op, tile, "each tile", AddressSpace::Vec)))
      return failure();
    if (Type found = tileType(tile).getElementType(); found != wanted)
      return op->emitOpError("expects one element type, but has ")
             << found << " and " << wanted;
  }
  return success();
}

LogicalResult verifyRegionsFit(Operation *op) {
  SmallVector<Access, 4> accesses;
  cast<AccessOpInterface>(op).getAccesses(accesses);
  for (const Access &access : accesses) {
    Geometry geometry = tileType(access.operand->get()).getGeometry();
    const Region2D &region = access.region;
    for (auto [what, origin, extent, limit] :
         {std::tuple("rows", region.row, region.rows, geometry.rows.extent),
          std::tuple("columns", region.col, region.cols,
                     geometry.cols.extent)}) {
      int64_t first = constantOf(origin).value_or(0);
      int64_t count = constantOf(extent).value_or(0);
      if (first < 0 || count > limit - first)
        return op->emitOpError(access.kind == Access::Read ? "reads "
                                                           : "writes ")
               << count << " " << what << " from " << first << " of operand #"
               << access.operand->getOperandNumber() << ", which has " << limit;
    }
  }
  return success();
}

} // namespace tilewright::pto
