//===- PTODialect.h - The pto dialect, without its ops --------------------===//
//
// Most passes need only this: the types, and the interfaces of the op families.
// Each family has a header of its own.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_DIALECT_PTO_PTODIALECT_H
#define TILEWRIGHT_DIALECT_PTO_PTODIALECT_H

#include "tilewright/Interfaces/MemoryInterfaces.h"
#include "tilewright/Support/Numbers.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "tilewright/Dialect/PTO/PTOAttrsEnums.h.inc"
#include "tilewright/Dialect/PTO/PTODialect.h.inc"

namespace tilewright::pto {

/// What a tile pads with.
enum class Pad : uint8_t { None, Zero, Max, Min };

/// The fields of a `!pto.tile_buf`.
struct TileSpec {
  /// A valid extent that is known only at run time.
  static constexpr int64_t kDynamic = -1;
  /// The `compact` value that adds one element to each row's pitch.
  static constexpr int64_t kRowPlusOne = 2;

  AddressSpace space = AddressSpace::Vec;
  Type elementType;
  int64_t rows = 0, cols = 0, validRows = 0, validCols = 0;
  BlockLayout blockLayout = BlockLayout::RowMajor;
  BoxLayout boxLayout = BoxLayout::None;
  int64_t fractal = 512, pad = 0, compact = 0;
  /// Its memory and its layout are left to `--pto-place-tiles`. Until then it
  /// behaves as a row-major tile in `vec` that a matmul takes too.
  bool isOpen = false;

  bool operator==(const TileSpec &) const = default;
};
llvm::hash_code hash_value(const TileSpec &spec); // NOLINT(*-naming): for LLVM

/// The same tile, with all of it valid.
inline TileSpec wholly(TileSpec spec) {
  spec.validRows = spec.rows;
  spec.validCols = spec.cols;
  return spec;
}

/// The size of an element, or 0 if tiles cannot hold the type.
int64_t elementBytes(Type type);

/// Whether an element of the type is a pair of 4-bit numbers.
bool isPacked(Type type);

/// Whether the elements that lie side by side in memory are those of a row.
inline bool runsAlongRows(const TileSpec &spec) {
  return spec.boxLayout == BoxLayout::None
             ? spec.blockLayout == BlockLayout::RowMajor
             : spec.boxLayout == BoxLayout::RowMajor;
}
/// Whether the tile has the boxes of the scales of a microscaled product.
inline bool holdsScales(const TileSpec &spec) {
  return spec.fractal == 32 && spec.boxLayout != BoxLayout::None;
}

inline hw::Space toHardware(AddressSpace space) {
  return static_cast<hw::Space>(space);
}

/// One of the event ids from one pipe to another.
struct Flag {
  Pipe from, to;
  int id = 0;

  auto operator<=>(const Flag &) const = default;
};

struct Guard;

enum class Broadcast : uint8_t { None, PerRow, PerCol };
/// `Alloc` takes a slot in global memory, for the producer to fill and push.
enum class FifoAction : uint8_t { Push, Pop, Free, Alloc };

template <typename Op> // NOLINTNEXTLINE(*-crtp-*): MLIR derives from it
struct OnlyOrders : OpTrait::TraitBase<Op, OnlyOrders> {};

using tilewright::ScalarFunction;

inline constexpr StringLiteral kKernelKindAttrName = "pto.kernel_kind";
/// The kind of the section or function that is or holds `op`, if it states one.
std::optional<KernelKind> getKernelKind(Operation *op);

/// Whether the function is one that the host launches.
bool isEntry(Operation *function);
/// Whether any tile inside `root` is open.
bool hasOpenTiles(Operation *root);
/// On a function that was placed for a3: the bytes that each block needs
/// through its last parameter, for the slots of its FIFOs.
inline constexpr StringLiteral kSlotBytesAttrName = "pto.fifo_bytes";

/// What a pointer, view or tile holds; null for any other type.
Type elementTypeOf(Type type);
/// The shape of a tensor view or a partition view.
ArrayRef<int64_t> viewShape(Value view);
/// The number of its strides. The type of a window may have fewer extents.
size_t viewRank(Value view);

/// Whether the op asks for `high_precision`.
bool wantsHighPrecision(Operation *op);

/// The valid shape that `handle` has when `user` runs. An extent that depends
/// on the path taken is null.
Region2D getValidShape(Value handle, Operation *user);

/// The shared syntax of tile ops. Without `numIns`, there is one output.
ParseResult parseInsOuts(OpAsmParser &parser, OperationState &state,
                         std::optional<size_t> numIns = {});
void printInsOuts(OpAsmPrinter &printer, Operation *op, bool attributesInside,
                  std::optional<size_t> numIns = {});

/// The attributes of an op that has gained some since version 1 of the
/// bytecode. `added` names those.
LogicalResult readAttributes(DialectBytecodeReader &reader,
                             OperationState &state, ArrayRef<StringRef> added);
void writeAttributes(DialectBytecodeWriter &writer, Operation *op);

} // namespace tilewright::pto

#define GET_ATTRDEF_CLASSES
#include "tilewright/Dialect/PTO/PTOAttrs.h.inc"
#define GET_TYPEDEF_CLASSES
#include "tilewright/Dialect/PTO/PTOTypes.h.inc"

#include "tilewright/Dialect/PTO/PTOInterfaces.h.inc"

namespace tilewright::pto {

inline TileBufType tileType(Value tile) {
  return cast<TileBufType>(tile.getType());
}
inline bool isTile(Value value) {
  return value && isa<TileBufType>(value.getType());
}

} // namespace tilewright::pto

#endif // TILEWRIGHT_DIALECT_PTO_PTODIALECT_H
