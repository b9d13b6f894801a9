//===- OpSupport.h - What the op families share ---------------------------===//

#ifndef TILEWRIGHT_DIALECT_PTO_OPSUPPORT_H
#define TILEWRIGHT_DIALECT_PTO_OPSUPPORT_H

#include "tilewright/Dialect/PTO/PTODialect.h"

#include "mlir/IR/Builders.h"

namespace tilewright::pto {

/// Far above any real tile, and low enough that no size can overflow.
inline constexpr int64_t kMaxTileElements = int64_t(1) << 24;
using hw::kBlockBytes, hw::kRepeatBytes;
/// The most repeats of one vector instruction.
inline constexpr int64_t kMaxRepeats = 255;

inline bool isA3(Operation *op) { return getTarget(op).arch == hw::Arch::A3; }
inline int64_t roundUp(int64_t value, int64_t unit) {
  return llvm::divideCeilSigned(value, unit) * unit;
}
inline int64_t elementsPerBlock(Type type) {
  return kBlockBytes / elementBytes(type);
}

/// The rows and columns of one box, which may exceed those of a small tile.
std::pair<int64_t, int64_t> boxShape(const TileSpec &spec);

/// The bytes that a tile needs. An accumulator needs whole boxes.
int64_t storedBytes(TileBufType type);

/// A row-major `vec` tile of at least this shape.
TileBufType scratchTile(Type elementType, int64_t rows, int64_t cols);
TileBufType scratchLike(Value tile);

/// How a library routine uses the pipes: see `PipeOpInterface`.
struct Routine {
  Routine(Pipe pipe) : first(pipe), last(pipe) {} // NOLINT(*-explicit-*)
  Routine(Pipe first, Pipe last, ArrayRef<Flag> flags)
      : first(first), last(last), flags(flags) {}

  Pipe first, last;
  SmallVector<Flag, 2> flags;
};

/// A vector routine that, if `condition`, hands some of its work to the scalar
/// pipe and takes over again.
inline Routine viaScalarIf(bool condition) {
  if (!condition)
    return Pipe::V;
  return {Pipe::V, Pipe::V, {{Pipe::V, Pipe::S}, {Pipe::S, Pipe::V}}};
}

/// The valid extent in a tile's type; its whole extent if that is dynamic.
int64_t validRows(Value tile);
int64_t validCols(Value tile);
inline Type elementOf(Value value) { return elementTypeOf(value.getType()); }
inline AddressSpace spaceOf(Value tile) { return tileType(tile).getSpace(); }
/// Whether a tile's rows lie one after another.
inline bool isRowMajor(Value tile) {
  return !tileType(tile).isBoxed() &&
         tileType(tile).getSpec().blockLayout == BlockLayout::RowMajor;
}

/// Whether the tile is columns of row-major boxes, and whether the transpose.
inline bool isNZ(const TileSpec &spec) {
  return spec.blockLayout == BlockLayout::ColMajor &&
         spec.boxLayout == BoxLayout::RowMajor;
}
inline bool isZN(const TileSpec &spec) {
  return spec.blockLayout == BlockLayout::RowMajor &&
         spec.boxLayout == BoxLayout::ColMajor;
}

/// Collects an op's accesses. The calls are generated from its operands'
/// constraints: see OpBase.td.
class AccessList {
public:
  /// The index and length of an ODS operand. An absent optional has length 0.
  using Slot = std::pair<unsigned, unsigned>;

  AccessList(Operation *op, SmallVectorImpl<Access> &accesses)
      : op(op), accesses(accesses) {}

  void read(Slot slot, Region2D region) { add(slot, Access::Read, region); }
  void readInPlace(Slot slot, Region2D region) {
    add(slot, Access::Read, region, true);
  }
  void readBroadcast(Slot slot, Region2D region) {
    read(slot, region);
    accesses.back().broadcast = true;
  }
  void write(Slot slot, Region2D region) { add(slot, Access::Write, region); }
  void scratch(Slot slot) { add(slot, Access::Scratch, whole(operand(slot))); }
  void scratchOnA3(Slot slot);
  void update(Slot slot, Region2D region) {
    readInPlace(slot, region);
    write(slot, region);
  }
  /// Reads the valid region of each tile of a variadic operand.
  void readEach(Slot slot);
  /// These take any op's operand, and cover all of its tile.
  void read(OpOperand &tile) {
    accesses.push_back({&tile, Access::Read, whole(tile.get())});
  }
  void mayWrite(OpOperand &tile) {
    accesses.push_back({&tile, Access::Write, {}});
  }
  void scratch(OpOperand &tile) {
    accesses.push_back({&tile, Access::Scratch, whole(tile.get())});
  }

  Value operand(Slot slot) const {
    return slot.second ? op->getOperand(slot.first) : Value();
  }
  Region2D valid(Value tile) const;
  Region2D whole(Value tile) const;
  /// The element at a flat offset.
  Region2D element(Value tile, Value offset) const;
  static Region2D at(Value row, Value col, Region2D region) {
    return {region.rows, region.cols, row, col};
  }
  OpFoldResult rows(Value tile) const { return valid(tile).rows; }
  OpFoldResult cols(Value tile) const { return valid(tile).cols; }
  OpFoldResult constant(int64_t value) const;
  OpFoldResult one() const { return constant(1); }
  /// Unknown unless both are constant.
  OpFoldResult sum(OpFoldResult a, OpFoldResult b) const;
  /// `extent * times / per`, rounded up. Unknown unless it is constant.
  OpFoldResult scaled(OpFoldResult extent, int64_t times, int64_t per) const;

private:
  /// The region in the units, and at the places, in which it is stored.
  Region2D asStored(Value tile, Region2D region) const;
  void add(Slot slot, Access::Kind kind, Region2D region, bool inPlace = false);

  Operation *op;
  SmallVectorImpl<Access> &accesses;
};

/// Refuses attributes that the op would otherwise silently ignore.
LogicalResult verifyNoUnknownAttributes(Operation *op);
/// Checks that `tile`, called `role` in the message, is in one of `spaces`.
LogicalResult verifySpace(Operation *op, Value tile, StringRef role,
                          ArrayRef<AddressSpace> spaces);
LogicalResult verifySameWidth(Operation *op, Type from, Type to);
/// Checks that all are in `vec`, and have one element type.
LogicalResult verifyVectorTiles(Operation *op, ArrayRef<Value> tiles);
/// Checks that each region that the op touches, where static, is in its tile.
LogicalResult verifyRegionsFit(Operation *op);

/// The operands of `ins(...) outs(...)`.
struct InsOuts {
  SmallVector<Value, 4> ins, outs;
  /// The word `no_tmp` follows the inputs.
  bool noTmp = false;
};
/// Also takes what may follow the inputs' types: an `axis` in quotes, and a
/// last input with a type of its own, after a comma, `fp` or `pre_quant`.
ParseResult parseInsOuts(OpAsmParser &parser, OperationState &state,
                         InsOuts &operands);
/// The same, for an op with one output and at most one optional input.
ParseResult parseWithTrailer(OpAsmParser &parser, OperationState &state);
void printOuts(OpAsmPrinter &printer, ValueRange outs);
/// Prints all attributes but those in `elided` and the sizes of the segments.
void printAttributes(OpAsmPrinter &printer, Operation *op,
                     ArrayRef<StringRef> elided = {});
void setSegments(OperationState &state, ArrayRef<size_t> sizes);
/// An attribute of the wrong type would otherwise be dropped without a word.
ParseResult checkAttributeTypes(OpAsmParser &parser, OperationState &state);

/// A case of an enumeration: `<CASE>`, `"CASE"`, or the attribute in full.
template <typename Attr>
ParseResult parseCase(OpAsmParser &parser, Attr &attribute) {
  SMLoc loc = parser.getCurrentLocation();
  std::string word;
  if (failed(parser.parseOptionalString(&word)))
    return parser.parseCustomAttributeWithFallback(attribute);
  auto value = symbolizeEnum<decltype(attribute.getValue())>(word);
  if (!value)
    return parser.emitError(loc, "unknown name '") << word << "'";
  attribute = Attr::get(parser.getContext(), *value);
  return success();
}
template <typename Attr>
void printCase(OpAsmPrinter &printer, Operation *, Attr attribute) {
  printer.printStrippedAttrOrType(attribute);
}

/// A kind of work: `<TLOAD>`, or an attribute in full.
ParseResult parseWork(OpAsmParser &parser, Attribute &work);
void printWork(OpAsmPrinter &printer, Operation *, Attribute work);

/// One entry of `{key = value, ...}`, where integers carry no type.
struct Key {
  StringRef spelling;
  /// The width of an integer; 0 for any other attribute.
  unsigned bits = 0;
  /// The attribute's name, if that is not its spelling.
  StringRef name = {};

  StringRef attributeName() const { return name.empty() ? spelling : name; }
};
ParseResult parseKeys(OpAsmParser &parser, ArrayRef<Key> keys,
                      NamedAttrList &attributes);
void printKeys(OpAsmPrinter &printer, ArrayRef<Key> keys,
               function_ref<Attribute(StringRef)> lookup);
/// As above, into and from the op's own attributes.
ParseResult parseKeys(OpAsmParser &parser, ArrayRef<Key> keys,
                      OperationState &state);
void printKeys(OpAsmPrinter &printer, ArrayRef<Key> keys, Operation *op);

} // namespace tilewright::pto

#endif // TILEWRIGHT_DIALECT_PTO_OPSUPPORT_H
