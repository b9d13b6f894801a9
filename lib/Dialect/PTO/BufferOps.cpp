//===- BufferOps.cpp - Tiles, reserves and their views --------------------===//

#include "tilewright/Dialect/PTO/BufferOps.h"
#include "OpSupport.h"
#include "tilewright/Support/Values.h"

#include "mlir/IR/SymbolTable.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

namespace tilewright::pto {
namespace {

/// No on-chip address or size comes near this, and sums of them cannot
/// overflow.
constexpr int64_t kMaxBytes = std::numeric_limits<int32_t>::max();

constexpr std::array<Key, 5> kReserveKeys = {{{"name"},
                                              {"size", 64},
                                              {"location"},
                                              {"auto", 0, "automatic"},
                                              {"base", 64}}};
constexpr std::array<Key, 2> kImportKeys = {{{"name"}, {"peer_func"}}};

ParseResult parseKeysAndResult(OpAsmParser &parser, ArrayRef<Key> keys,
                               OperationState &state) {
  return failure(parseKeys(parser, keys, state) ||
                 parser.parseOptionalAttrDict(state.attributes) ||
                 parser.parseArrowTypeList(state.types));
}

/// Leaves a wrong type to the verifier, which says what it wants.
ParseResult parseAnyType(OpAsmParser &parser, Type &type) {
  return parser.parseType(type);
}

void printAnyType(OpAsmPrinter &printer, Operation *, Type type) {
  printer << type;
}

LogicalResult verifyAddress(Operation *op, StringRef what,
                            std::optional<int64_t> address, int64_t alignment) {
  if (address && (*address < 0 || *address > kMaxBytes))
    return op->emitOpError() << what << " must be from 0 to " << kMaxBytes
                             << ", but is " << *address;
  if (address && *address % alignment)
    return op->emitOpError() << what << " must be aligned to " << alignment
                             << " bytes, but is " << *address;
  return success();
}

LogicalResult verifySize(Operation *op, int64_t size) {
  if (size <= 0 || size > kMaxBytes)
    return op->emitOpError("size must be from 1 to ")
           << kMaxBytes << ", but is " << size;
  return success();
}

Allocation allocationOf(hw::Space space, int64_t size, Value address) {
  return {Allocation::Tile, space, size, hw::tileAlignment(space), address};
}

/// The rules for a tile that owns its memory. A view need not follow them.
LogicalResult verifyStorage(Operation *op, TileBufType type, Value address) {
  TileSpec spec = type.getSpec();
  Geometry geometry = type.getGeometry();
  if (!type.isBoxed()) {
    bool rowMajor = spec.blockLayout == BlockLayout::RowMajor;
    int64_t bytes = (rowMajor ? spec.cols : spec.rows) * geometry.elementBytes;
    int64_t unit = isPacked(spec.elementType) ? 16 : 32;
    if (bytes % unit && !spec.isOpen)
      return op->emitOpError("expects each ")
             << (rowMajor ? "row" : "column") << " to be a multiple of " << unit
             << " bytes, but it is " << bytes;
  } else if (spec.cols % geometry.cols.box ||
             (spec.rows % geometry.rows.box && spec.fractal != 32 &&
              spec.rows != 1 && spec.space != AddressSpace::Vec)) {
    return op->emitOpError("expects whole boxes of ")
           << geometry.rows.box << "x" << geometry.cols.box
           << ", but the tile is " << spec.rows << "x" << spec.cols;
  }
  return verifyAddress(op, "addr", constantOf(address),
                       hw::tileAlignment(type.getMemory()));
}

/// The library has no tile that is smaller than a box, but for a single row.
LogicalResult verifyBoxes(Operation *op, TileBufType type) {
  TileSpec spec = type.getSpec();
  auto [rows, cols] = boxShape(spec);
  bool anyRows =
      spec.space == AddressSpace::Vec || spec.fractal == 32 || spec.rows == 1;
  if (spec.cols % cols || (!anyRows && spec.rows % rows))
    return op->emitOpError("expects whole boxes of ")
           << rows << "x" << cols << ", but the tile is " << spec.rows << "x"
           << spec.cols;
  return success();
}

LogicalResult verifyValidOperand(Operation *op, StringRef name, Value operand,
                                 int64_t inType, int64_t extent) {
  bool dynamic = inType == TileSpec::kDynamic;
  if (dynamic != static_cast<bool>(operand))
    return op->emitOpError(dynamic ? "needs" : "cannot have")
           << " a " << name << " operand, since that valid extent is "
           << (dynamic ? "dynamic" : "static");
  if (std::optional<int64_t> value = constantOf(operand);
      value && (*value < 0 || *value > extent))
    return op->emitOpError()
           << name << " must be from 0 to " << extent << ", but is " << *value;
  return success();
}

LogicalResult verifyView(Operation *op, TileBufType source,
                         TileBufType result) {
  if (source.getSpace() != result.getSpace())
    return op->emitOpError("cannot move a tile from ")
           << stringifyEnum(source.getSpace()) << " to "
           << stringifyEnum(result.getSpace());
  return success();
}

/// A view that lays its own geometry over the source's bytes.
Window reinterpret(const Window &source, TileBufType result) {
  return {source.offset, result.getGeometry()};
}

} // namespace
} // namespace tilewright::pto

#define GET_OP_CLASSES
#include "tilewright/Dialect/PTO/BufferOps.cpp.inc"

namespace tilewright::pto {

void PTODialect::registerBufferOps() {
  addOperations<
#define GET_OP_LIST
#include "tilewright/Dialect/PTO/BufferOps.cpp.inc"
      >();
}

LogicalResult AllocTileOp::verify() {
  TileSpec spec = getType().getSpec();
  return failure(failed(verifyValidOperand(*this, "valid_row", getValidRow(),
                                           spec.validRows, spec.rows)) ||
                 failed(verifyValidOperand(*this, "valid_col", getValidCol(),
                                           spec.validCols, spec.cols)) ||
                 failed(verifyStorage(*this, getType(), getAddr())));
}

LogicalResult AllocTileOp::verifyForTarget() {
  return verifyBoxes(*this, getType());
}

Allocation AllocTileOp::getAllocation() {
  return allocationOf(getType().getMemory(), storedBytes(getType()), getAddr());
}

void AllocTileOp::setPlace(int64_t offset,
                           function_ref<Value(int64_t)> constant) {
  getAddrMutable().assign(constant(offset));
}

ParseResult AllocMultiTileOp::parse(OpAsmParser &parser,
                                    OperationState &state) {
  Builder &builder = parser.getBuilder();
  auto parseKeyed = [&](StringRef key, Type type, bool &isGiven) {
    OpAsmParser::UnresolvedOperand operand;
    isGiven = succeeded(parser.parseOptionalKeyword(key));
    return isGiven && (parser.parseEqual() || parser.parseOperand(operand) ||
                       parser.resolveOperand(operand, type, state.operands));
  };
  bool hasAddress = false, hasRows = false, hasCols = false;
  MultiTileBufType type;
  if (parseKeyed("addr", builder.getI64Type(), hasAddress) ||
      parseKeyed("valid_row", builder.getIndexType(), hasRows) ||
      parseKeyed("valid_col", builder.getIndexType(), hasCols) ||
      parser.parseOptionalAttrDict(state.attributes) || parser.parseColon() ||
      parser.parseCustomTypeWithFallback(type))
    return failure();
  state.addTypes(type);
  TileSpec slot = type.getSlotType().getSpec();
  if ((hasRows || hasCols) &&
      (hasRows != (slot.validRows == TileSpec::kDynamic) ||
       hasCols != (slot.validCols == TileSpec::kDynamic)))
    return parser.emitError(parser.getNameLoc(),
                            "expects a valid_row and a valid_col operand for "
                            "just the extents that are dynamic");
  return success();
}

void AllocMultiTileOp::print(OpAsmPrinter &printer) {
  for (auto [key, operand] :
       {std::pair("addr", getAddr()), std::pair("valid_row", getValidRow()),
        std::pair("valid_col", getValidCol())})
    if (operand)
      printer << ' ' << key << " = " << operand;
  printAttributes(printer, *this);
  printer << " : " << Type(getType());
}

Value AllocMultiTileOp::getAddr() {
  return !getGiven().empty() && !getOperand(0).getType().isIndex()
             ? getOperand(0)
             : Value();
}

Value AllocMultiTileOp::getValidRow() {
  ValueRange valid = getGiven().drop_front(getAddr() ? 1 : 0);
  int64_t rows = getType().getSlotType().getSpec().validRows;
  return rows == TileSpec::kDynamic && !valid.empty() ? valid.front() : Value();
}

Value AllocMultiTileOp::getValidCol() {
  ValueRange valid = getGiven().drop_front(getAddr() ? 1 : 0);
  int64_t cols = getType().getSlotType().getSpec().validCols;
  return cols == TileSpec::kDynamic && !valid.empty() ? valid.back() : Value();
}

LogicalResult AllocMultiTileOp::verify() {
  TileSpec slot = getType().getSlotType().getSpec();
  if (ValueRange valid = getGiven().drop_front(getAddr() ? 1 : 0);
      !valid.empty()) {
    if (std::ssize(valid) !=
            llvm::count(ArrayRef({slot.validRows, slot.validCols}),
                        TileSpec::kDynamic) ||
        !llvm::all_of(valid.getTypes(), llvm::IsaPred<IndexType>))
      return emitOpError("expects an index for each dynamic valid extent");
    if (failed(verifyValidOperand(*this, "valid_row", getValidRow(),
                                  slot.validRows, slot.rows)) ||
        failed(verifyValidOperand(*this, "valid_col", getValidCol(),
                                  slot.validCols, slot.cols)))
      return failure();
  }
  if ((*this)->hasAttr("pto.multi_buffer_addrs"))
    return emitOpError("cannot have 'pto.multi_buffer_addrs': its slots follow "
                       "one another from its addr");
  return failure(
      failed(verifyStorage(*this, getType().getSlotType(), getAddr())) ||
      failed(verifyNoUnknownAttributes(*this)));
}

LogicalResult AllocMultiTileOp::verifyForTarget() {
  return verifyBoxes(*this, getType().getSlotType());
}

Allocation AllocMultiTileOp::getAllocation() {
  return allocationOf(getType().getSlotType().getMemory(),
                      getType().getGeometry().footprint(), getAddr());
}

void AllocMultiTileOp::setPlace(int64_t offset,
                                function_ref<Value(int64_t)> constant) {
  getAddrMutable().assign(constant(offset));
}

LogicalResult AllocBytesOp::verify() {
  if (getLocation() == AddressSpace::GM)
    return emitOpError("cannot be in gm");
  return verifySize(*this, getSizeAttr().getInt());
}

Allocation AllocBytesOp::getAllocation() {
  // `scaling` stands for three memories, so the tiles have to say which.
  hw::Space space = toHardware(getLocation());
  for (Operation *user : getResult().getUsers())
    if (auto tile = dyn_cast<AllocTileOp>(user);
        tile && getLocation() == AddressSpace::Scaling)
      space = tile.getType().getMemory();
  return allocationOf(space, getSizeAttr().getInt(), {});
}

void AllocBytesOp::setPlace(int64_t offset,
                            function_ref<Value(int64_t)> constant) {
  replaceAllUsesWith(constant(offset));
  erase();
}

ParseResult ReserveBufferOp::parse(OpAsmParser &parser, OperationState &state) {
  return parseKeysAndResult(parser, kReserveKeys, state);
}

void ReserveBufferOp::print(OpAsmPrinter &printer) {
  printKeys(printer, kReserveKeys, *this);
  printer.printOptionalAttrDict(
      (*this)->getDiscardableAttrDictionary().getValue());
  printer << " -> " << getType();
}

LogicalResult ReserveBufferOp::verify() {
  if (getLocation() != AddressSpace::Vec && getLocation() != AddressSpace::Mat)
    return emitOpError("expects a location of vec or mat, but it is ")
           << stringifyEnum(getLocation());
  if (getAutomatic() && getBase())
    return emitOpError("cannot have both 'auto = true' and a base");
  if (!getAutomatic() && !getBase())
    return emitOpError("needs a base, or 'auto = true'");
  return failure(failed(verifySize(*this, getSizeAttr().getInt())) ||
                 failed(verifyAddress(*this, "base", constantOf(getBaseAttr()),
                                      hw::kReserveAlignment)));
}

Allocation ReserveBufferOp::getAllocation() {
  return {Allocation::Reserve, toHardware(getLocation()),
          getSizeAttr().getInt(), hw::kReserveAlignment, getBaseAttr()};
}

void ReserveBufferOp::setPlace(int64_t offset, function_ref<Value(int64_t)>) {
  setAutomatic(false);
  setBase(offset);
}

ParseResult ImportReservedBufferOp::parse(OpAsmParser &parser,
                                          OperationState &state) {
  return parseKeysAndResult(parser, kImportKeys, state);
}

void ImportReservedBufferOp::print(OpAsmPrinter &printer) {
  printKeys(printer, kImportKeys, *this);
  printer << " -> " << getType();
}

ReserveBufferOp ImportReservedBufferOp::findReserve() {
  ReserveBufferOp found;
  Operation *peer =
      SymbolTable::lookupNearestSymbolFrom(*this, getPeerFuncAttr());
  // The peer may be in another module inside the outermost one.
  if (!peer || peer->getNumRegions() == 0 || peer->getRegion(0).empty()) {
    Operation *root = *this;
    while (root->getParentOp())
      root = root->getParentOp();
    root->walk([&](FunctionOpInterface function) {
      if (function.getName() == getPeerFunc() && !function.isExternal())
        peer = function;
    });
  }
  if (peer)
    peer->walk([&](ReserveBufferOp reserve) {
      if (reserve.getNameAttr() == getNameAttr())
        found = reserve;
    });
  return found;
}

LogicalResult ImportReservedBufferOp::verify() {
  if (!findReserve())
    return emitOpError("finds no reserve_buffer named ")
           << getNameAttr() << " in " << getPeerFuncAttr();
  return success();
}

LogicalResult SubViewOp::verify() {
  TileBufType source = getSource().getType(), result = getType();
  if (getSizes() != ArrayRef({result.getRows(), result.getCols()}))
    return emitOpError("expects its sizes to be the result's shape, ")
           << result.getRows() << "x" << result.getCols();
  if (source.getElementType() != result.getElementType())
    return emitOpError("cannot change the element type");
  for (auto [what, operand, inType] :
       {std::tuple("rows", getValidRow(), result.getSpec().validRows),
        std::tuple("columns", getValidCol(), result.getSpec().validCols)})
    if (std::optional<int64_t> given = constantOf(operand);
        given && inType != TileSpec::kDynamic && *given != inType)
      return emitOpError("is given ")
             << *given << " valid " << what << ", but its type says " << inType;
  Geometry geometry = source.getGeometry();
  auto [rowsPacked, colsPacked] = source.getPacking();
  for (auto [what, origin, count, extent, box] :
       {std::tuple("rows", getRow(), result.getRows(), source.getRows(),
                   geometry.rows.box * rowsPacked),
        std::tuple("columns", getCol(), result.getCols(), source.getCols(),
                   geometry.cols.box * colsPacked)}) {
    int64_t first = constantOf(origin).value_or(0);
    if (first < 0 || count > extent - first)
      return emitOpError("takes ") << count << " " << what << " from " << first
                                   << ", but the source has " << extent;
    if (first % box || count % box)
      return emitOpError("must take whole boxes of ") << box << " " << what;
  }
  return verifyView(*this, source, result);
}

SmallVector<Window, 1> SubViewOp::getWindows(const Window &source,
                                             KnownIndex known) {
  std::optional<int64_t> row = known(getRow()), col = known(getCol());
  const Geometry &geometry = source.geometry;
  Geometry own = getType().getGeometry();
  auto [rowsPacked, colsPacked] = getType().getPacking();
  return {{source.offset + geometry.offset(row.value_or(0) / rowsPacked,
                                           col.value_or(0) / colsPacked),
           geometry.window((row ? own : geometry).rows.extent,
                           (col ? own : geometry).cols.extent),
           row && col}};
}

LogicalResult TReshapeOp::verify() {
  TileBufType source = getSource().getType();
  int64_t before = source.getGeometry().footprint();
  int64_t after = getType().getGeometry().footprint();
  if (before != after)
    return emitOpError("must keep the size, but turns ")
           << before << " bytes into " << after;
  if (source.isBoxed() != getType().isBoxed())
    return emitOpError("cannot turn a boxed tile into an unboxed one, or back");
  return verifyView(*this, source, getType());
}

SmallVector<Window, 1> TReshapeOp::getWindows(const Window &source,
                                              KnownIndex known) {
  return {reinterpret(source, getType())};
}

LogicalResult BitcastOp::verify() {
  TileBufType source = getSource().getType();
  if (source.getRows() != getType().getRows() ||
      source.getCols() != getType().getCols())
    return emitOpError("cannot change the shape");
  if (getType().getGeometry().footprint() > source.getGeometry().footprint())
    return emitOpError("cannot make a tile larger");
  return verifyView(*this, source, getType());
}

SmallVector<Window, 1> BitcastOp::getWindows(const Window &source,
                                             KnownIndex known) {
  bool sameWidth =
      source.geometry.elementBytes == elementBytes(getType().getElementType());
  return {sameWidth ? source : reinterpret(source, getType())};
}

LogicalResult MultiTileGetOp::verify() {
  MultiTileBufType source = getSource().getType();
  if (source.getSlotType() != getType())
    return emitOpError("expects the slot's type, ") << source.getSlotType();
  if (int64_t slot = constantOf(getSlot()).value_or(0);
      slot < 0 || slot >= source.getCount())
    return emitOpError("takes slot ") << slot << " of " << source.getCount();
  return success();
}

Value MultiTileGetOp::getValidRowOperand() {
  auto slots = getSource().getDefiningOp<AllocMultiTileOp>();
  return slots ? slots.getValidRow() : Value();
}

Value MultiTileGetOp::getValidColOperand() {
  auto slots = getSource().getDefiningOp<AllocMultiTileOp>();
  return slots ? slots.getValidCol() : Value();
}

SmallVector<Window, 1> MultiTileGetOp::getWindows(const Window &source,
                                                  KnownIndex known) {
  std::optional<int64_t> slot = known(getSlot());
  SmallVector<Window, 1> windows;
  for (int64_t i = 0; i < getSource().getType().getCount(); ++i)
    if (slot.value_or(i) == i)
      windows.push_back({source.offset + source.geometry.offset(i, 0),
                         getType().getGeometry()});
  return windows;
}

LogicalResult TAssignOp::verify() {
  return verifyStorage(*this, getType(), getAddr());
}

Allocation TAssignOp::getAllocation() {
  return allocationOf(getType().getMemory(), storedBytes(getType()), getAddr());
}

void TAssignOp::setPlace(int64_t offset,
                         function_ref<Value(int64_t)> constant) {
  getAddrMutable().assign(constant(offset));
}

LogicalResult SetValidShapeOp::verify() {
  TileSpec spec = getTile().getType().getSpec();
  return failure(failed(verifyValidOperand(*this, "valid_row", getRows(),
                                           spec.validRows, spec.rows)) ||
                 failed(verifyValidOperand(*this, "valid_col", getCols(),
                                           spec.validCols, spec.cols)));
}

} // namespace tilewright::pto
