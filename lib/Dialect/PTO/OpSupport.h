//===- OpSupport.h - What the op families share ---------------------------===//

#ifndef TILEWRIGHT_DIALECT_PTO_OPSUPPORT_H
#define TILEWRIGHT_DIALECT_PTO_OPSUPPORT_H

#include "tilewright/Dialect/PTO/PTODialect.h"

#include "mlir/IR/Builders.h"

namespace tilewright::pto {

/// Far above any real tile, and low enough that no size can overflow.
inline constexpr int64_t kMaxTileElements = int64_t(1) << 24;
/// The unit of on-chip addressing, and what one vector instruction repeats.
inline constexpr int64_t kBlockBytes = 32, kRepeatBytes = 256;
/// The most repeats of one vector instruction.
inline constexpr int64_t kMaxRepeats = 255;

inline bool isA3(Operation *op) { return getTarget(op).arch == hw::Arch::A3; }
inline int64_t roundUp(int64_t value, int64_t unit) {
  return llvm::divideCeilSigned(value, unit) * unit;
}
inline int64_t elementsPerBlock(Type type) {
  return kBlockBytes / elementBytes(type);
}

/// A row-major `vec` tile of at least this shape.
TileBufType scratchTile(Type elementType, int64_t rows, int64_t cols);
TileBufType scratchLike(Value tile);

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
  void write(Slot slot, Region2D region) { add(slot, Access::Write, region); }
  void scratch(Slot slot) { add(slot, Access::Scratch, whole(operand(slot))); }
  void scratchOnA3(Slot slot);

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

private:
  void add(Slot slot, Access::Kind kind, Region2D region, bool inPlace = false);

  Operation *op;
  SmallVectorImpl<Access> &accesses;
};

/// Refuses attributes that the op would otherwise silently ignore.
LogicalResult verifyNoUnknownAttributes(Operation *op);
/// Checks that `tile`, called `role` in the message, is in one of `spaces`.
LogicalResult verifySpace(Operation *op, Value tile, StringRef role,
                          ArrayRef<AddressSpace> spaces);
/// Checks that all are in `vec`, and have one element type.
LogicalResult verifyVectorTiles(Operation *op, ArrayRef<Value> tiles);
/// Checks that each region that the op touches, where static, is in its tile.
LogicalResult verifyRegionsFit(Operation *op);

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
