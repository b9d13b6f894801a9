//===- TileDialect.h - Tiles as values ------------------------------------===//

#ifndef TILEWRIGHT_DIALECT_TILE_TILEDIALECT_H
#define TILEWRIGHT_DIALECT_TILE_TILEDIALECT_H

#include "tilewright/Dialect/Tile/Layout.h"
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

// What a kernel's launch guarantees, on the function.
/// The blocks of the grid that it is part of, before its work is split.
inline constexpr StringLiteral kBlocksAttrName = "tile.blocks";
/// An argument that is written overlaps another.
inline constexpr StringLiteral kAliasedAttrName = "tile.aliased";
/// A pointer is not a multiple of 16 bytes.
inline constexpr StringLiteral kUnalignedAttrName = "tile.unaligned";
/// It may start before the launch that it follows has ended.
inline constexpr StringLiteral kOverlapsAttrName = "tile.overlaps";
/// On a parameter: no launch of the program writes what it points to.
inline constexpr StringLiteral kConstantAttrName = "tile.constant";

/// No thread reads what another writes to global memory.
inline constexpr StringLiteral kDisjointAttrName = "tile.disjoint";

// What the passes have decided, on the function.
/// A `ThreadGrid`, from which each tile's layout follows.
inline constexpr StringLiteral kGridAttrName = "tile.grid";
/// The blocks whose registers must fit in one multiprocessor.
inline constexpr StringLiteral kResidentsAttrName = "tile.residents";
/// Which of the ways to split it is wanted, counting from the best by the
/// model, and how many are worth trying.
inline constexpr StringLiteral kChoiceAttrName = "tile.choice";
inline constexpr StringLiteral kChoicesAttrName = "tile.choices";
/// The blocks that stand for each given one.
inline constexpr StringLiteral kPartsAttrName = "tile.parts";
/// The threads in a block, other than its producers.
inline constexpr StringLiteral kThreadsAttrName = "tile.threads";
/// Its products are made by warp groups, and so with `wgmma`.
inline constexpr StringLiteral kWarpGroupsAttrName = "tile.warp_groups";
/// On an added parameter: the bytes that it needs for each block, and whether
/// they are counters.
inline constexpr StringLiteral kScratchAttrName = "tile.scratch";
inline constexpr StringLiteral kCounterAttrName = "tile.counter";

/// On a loop: its boxes are loaded one iteration ahead.
inline constexpr StringLiteral kPrefetchAttrName = "tile.prefetch";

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
