//===- TileDialect.h - Tiles as values ------------------------------------===//

#ifndef TILEWRIGHT_DIALECT_TILE_TILEDIALECT_H
#define TILEWRIGHT_DIALECT_TILE_TILEDIALECT_H

#include "tilewright/Dialect/Tile/KernelInfo.h"
#include "tilewright/Interfaces/MemoryInterfaces.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

namespace tilewright::tile {
llvm::hash_code hash_value(const Spread &spread); // NOLINT(*-naming): for LLVM
} // namespace tilewright::tile

#include "tilewright/Dialect/Tile/TileDialect.h.inc"
#include "tilewright/Dialect/Tile/TileDialectEnums.h.inc"
#define GET_ATTRDEF_CLASSES
#include "tilewright/Dialect/Tile/TileDialectAttrs.h.inc"
#define GET_TYPEDEF_CLASSES
#include "tilewright/Dialect/Tile/TileDialectTypes.h.inc"
#define GET_OP_CLASSES
#include "tilewright/Dialect/Tile/ValueOps.h.inc"
#define GET_OP_CLASSES
#include "tilewright/Dialect/Tile/SharedOps.h.inc"
#define GET_OP_CLASSES
#include "tilewright/Dialect/Tile/RingOps.h.inc"

namespace tilewright::tile {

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
/// The bytes of one element. A truth value takes one.
int64_t elementBytes(Value tile);

/// Whether each element of the result depends on that position alone.
bool isElementwise(Operation *op);
bool isZero(Value tile);
/// Whether `op` extracts from the origin, and so only crops or pads.
bool isResize(Operation *op);
/// Visits each tile that a loop or a branch passes on, with what receives it.
void forEachFlow(Operation *op, function_ref<void(Value, Value)> visit);
/// Whether `op`, or an op inside it, writes global memory, and if `base` is
/// given, memory that it may point to.
bool writesGlobal(Operation *op, Value base = {});

/// What leaves a value as it is, when it is combined with it.
TypedAttr identityOf(Combiner combiner, Type type);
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
  /// Crops a tile, or pads it with undefined elements.
  Value resize(Value tile, ArrayRef<int64_t> shape) const;
  template <typename Op, typename... Args>
  Value fold(Args &&...args) const {
    return builder.createOrFold<Op>(loc, std::forward<Args>(args)...);
  }
};

} // namespace tilewright::tile

#endif // TILEWRIGHT_DIALECT_TILE_TILEDIALECT_H
