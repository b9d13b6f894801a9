//===- TileDialect.h - Tiles as values ------------------------------------===//

#ifndef TILEWRIGHT_DIALECT_TILE_TILEDIALECT_H
#define TILEWRIGHT_DIALECT_TILE_TILEDIALECT_H

#include "tilewright/Dialect/Tile/KernelInfo.h"
#include "tilewright/Dialect/Tile/TileTraits.h"
#include "tilewright/Interfaces/MemoryInterfaces.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

namespace tilewright::tile {
llvm::hash_code hash_value(const Spread &spread); // NOLINT(*-naming): for LLVM

/// An integer of 1, 8, 16, 32 or 64 bits, an index, f16, bf16, f32 or f64.
bool isNumber(Type type);
/// A tensor with two static extents, which has a layout or no encoding.
bool isTileType(Type type);
} // namespace tilewright::tile

#include "tilewright/Dialect/Tile/TileDialect.h.inc"
#define GET_ATTRDEF_CLASSES
#include "tilewright/Dialect/Tile/TileDialectAttrs.h.inc"
#define GET_TYPEDEF_CLASSES
#include "tilewright/Dialect/Tile/TileDialectTypes.h.inc"
#define GET_OP_CLASSES
#include "tilewright/Dialect/Tile/ValueOps.h.inc"
#define GET_OP_CLASSES
#include "tilewright/Dialect/Tile/CombiningOps.h.inc"
#define GET_OP_CLASSES
#include "tilewright/Dialect/Tile/GlobalOps.h.inc"
#define GET_OP_CLASSES
#include "tilewright/Dialect/Tile/SharedOps.h.inc"

namespace tilewright::tile {

/// A `tile.load` that is not clipped, and so is zero outside its window. Use it
/// with `isa` and `dyn_cast`, like `arith::ConstantIndexOp`.
class PaddedLoadOp : public LoadOp {
public:
  using LoadOp::LoadOp;
  static TypeID resolveTypeID() { return TypeID::get<LoadOp>(); }
  static bool classof(Operation *op) {
    auto load = dyn_cast<LoadOp>(op);
    return load && !load.isClipped();
  }
};

int64_t integerAttr(Operation *op, StringRef name, int64_t otherwise);

inline bool isTile(Value value) {
  return isa<RankedTensorType>(value.getType());
}
inline RankedTensorType typeOf(Value tile) {
  return cast<RankedTensorType>(tile.getType());
}
/// Null before layouts are assigned.
inline LayoutAttr layoutOf(Value tile) {
  return dyn_cast_or_null<LayoutAttr>(typeOf(tile).getEncoding());
}
/// The bits that a scalar, or an element of a tile, takes in memory. An `i1`
/// takes eight.
int64_t elementBits(Type type);
inline int64_t elementBits(Value value) { return elementBits(value.getType()); }
/// The bytes that `count` of a tile's elements take.
inline int64_t bytesOf(Value tile, int64_t count) {
  return llvm::divideCeilSigned(count * elementBits(tile), 8);
}
inline int64_t bytesOf(Value tile) {
  return bytesOf(tile, typeOf(tile).getNumElements());
}
/// How many of a tile's elements fit in `bytes`.
inline int64_t elementsIn(Value tile, int64_t bytes) {
  return bytes * 8 / elementBits(tile);
}

/// The tensor-core instruction for operands of this type, or null.
const hw::MmaInstruction *
findMma(Type operand,
        hw::MmaInstruction::Scope scope = hw::MmaInstruction::Warp);
inline const hw::MmaInstruction *findMma(DotOp dot) {
  return findMma(dot.getLhs().getType().getElementType());
}

/// What `op` does along the axes of its tiles. Loops and branches tie what they
/// pass on. An op that does not say is taken to mix everything.
AxisMap axesOf(Operation *op);
/// Whether `op` has regions that are part of the kernel's own code, like a
/// loop's and unlike a reduction's.
inline bool isControlFlow(Operation *op) {
  return op->getNumRegions() && !isa<CombiningOpInterface>(op);
}
/// Whether each element of the result depends on that position alone.
bool isElementwise(Operation *op);
/// Whether `tile` is a `tile.splat` of this constant.
bool isSplatOf(Value tile, TypedAttr constant);
bool isZero(Value tile);
/// Whether `op` extracts from the origin, and so only crops or pads.
bool isResize(Operation *op);
/// Visits each tile that a loop or a branch passes on, with what receives it.
void forEachFlow(Operation *op, function_ref<void(Value, Value)> visit);
/// Whether `op`, or an op inside it, writes global memory. If `base` is given,
/// only writes that may reach what it points to count.
bool writesGlobal(Operation *op, Value base = {});

/// Whether `combiner` has a meaning for scalars of this type.
bool canCombine(Combiner combiner, Type type);
/// Zero for a sum, minus infinity for a maximum, and so on.
TypedAttr identityOf(Combiner combiner, Type type);
/// Applies a combiner to two scalars, or to two tiles of one type.
Value combine(OpBuilder &builder, Combiner combiner, Value a, Value b);

/// Builds index arithmetic, folding as it goes.
struct IndexBuilder {
  OpBuilder &builder;
  Location loc;

  Value constant(int64_t value) const {
    return arith::ConstantIndexOp::create(builder, loc, value);
  }
  Value add(Value a, Value b) const { return fold<arith::AddIOp>(a, b); }
  Value sub(Value a, Value b) const { return fold<arith::SubIOp>(a, b); }
  Value mul(Value a, Value b) const { return fold<arith::MulIOp>(a, b); }
  Value min(Value a, Value b) const { return fold<arith::MinSIOp>(a, b); }
  Value less(Value a, Value b) const {
    return fold<arith::CmpIOp>(arith::CmpIPredicate::slt, a, b);
  }
  Value select(Value condition, Value a, Value b) const {
    return fold<arith::SelectOp>(condition, a, b);
  }
  /// A tile with `constant` in every element.
  Value splat(ArrayRef<int64_t> shape, TypedAttr constant) const;
  /// Crops a tile, or pads it with undefined elements.
  Value resize(Value tile, ArrayRef<int64_t> shape) const;
  template <typename Op, typename... Args>
  Value fold(Args &&...args) const {
    return builder.createOrFold<Op>(loc, std::forward<Args>(args)...);
  }
};

} // namespace tilewright::tile

#endif // TILEWRIGHT_DIALECT_TILE_TILEDIALECT_H
