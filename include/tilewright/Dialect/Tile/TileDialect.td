//===- TileDialect.td - Tiles as values -----------------------------------===//

#ifndef TILEWRIGHT_DIALECT_TILE_TILEDIALECT_TD
#define TILEWRIGHT_DIALECT_TILE_TILEDIALECT_TD

include "mlir/IR/EnumAttr.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"
include "tilewright/Dialect/Tile/TileInterfaces.td"
include "tilewright/Interfaces/MemoryInterfaces.td"

def Tile_Dialect : Dialect {
  let name = "tile";
  let cppNamespace = "::tilewright::tile";
  let summary = "Tiles as rank-2 tensors, computed by one block of threads";
  let description = [{
    Arithmetic is `arith` and `math`, and control flow is `scf`. Scalars have
    the same value in every thread. This dialect is internal, and may change.
  }];
  let useDefaultTypePrinterParser = 1;
  let useDefaultAttributePrinterParser = 1;
  let hasOperationAttrVerify = 1;
  let hasRegionArgAttrVerify = 1;
  let dependentDialects = ["::mlir::arith::ArithDialect"];
  let extraClassDeclaration = [{
  private:
    void registerCombiningOps();
    void registerGlobalOps();
    void registerProgramOps();
    void registerRingOps();
    void registerSharedOps();
    void registerValueOps();
  }];
}

def Tile_Ptr : TypeDef<Tile_Dialect, "Ptr"> {
  let mnemonic = "ptr";
  let summary = "pointer to global memory";
  let description = [{
    A pointer to global memory, such as `!tile.ptr<f32>`. Offsets and strides count
    elements. An op may load or store any number as wide as the element, so 8-bit
    floats move as `i8`.
  }];
  let parameters = (ins "::mlir::Type":$elementType);
  let assemblyFormat = "`<` $elementType `>`";
}

def Tile_Shared : TypeDef<Tile_Dialect, "Shared", [LocalMemoryType]> {
  let mnemonic = "shared";
  let summary = "bytes of shared memory";
  let description = [{
    Some bytes of shared memory, such as `!tile.shared<256>`. Each op says with a
    `#tile.view` where the elements lie in them.
  }];
  let genVerifyDecl = 1;
  let parameters = (ins "int64_t":$bytes);
  let assemblyFormat = "`<` $bytes `>`";
  let extraClassDeclaration = [{
    Geometry getGeometry() const {
      return Geometry::rowMajor(1, getBytes(), 1, getBytes());
    }
  }];
}

def Tile_Ring : TypeDef<Tile_Dialect, "Ring"> {
  let mnemonic = "ring";
  let summary = "queue of slots";
  let description = "A queue of slots in shared memory, which the op `tile.ring` makes.";
}

def Tile_LayoutAttr : AttrDef<Tile_Dialect, "Layout"> {
  let mnemonic = "layout";
  let summary = "Which thread holds each element, and in which register";
  let description = [{
    It says which thread holds each element of a tile, and in which register. It is
    the encoding of the tile's type, once layouts are assigned: the rows, `by`, and
    the columns. Along each axis, `regs(count, run, step)` gives a thread
    `count` positions, in runs of `run` neighbours that start `step` apart.
    `lanes(shift, bits, stride)` moves them by `stride` times those bits of the
    thread's index, and so does `warps`. Threads that differ only in bits that
    neither axis uses hold copies.

    The accumulator of `mma.m16n8` is
    `#tile.layout<regs(2, 1, 8) lanes(2, 3, 1) by regs(2, 2, 8) lanes(0, 2, 2)>`.
    Lane 6 is `0b00110`. Its bits 2 to 4 are 1, so it has rows 1 and 9. Its bits 0
    and 1 are 2, so it has columns 4 and 5.
  }];
  let parameters = (ins "Spread":$rows, "Spread":$cols);
  let hasCustomAssemblyFormat = 1;
  let extraClassDeclaration = [{
    Spread along(unsigned axis) const { return axis ? getCols() : getRows(); }
    LayoutAttr with(unsigned axis, Spread spread) const {
      return get(getContext(), axis ? getRows() : spread,
                 axis ? spread : getCols());
    }
    LayoutAttr transposed() const { return get(getContext(), getCols(), getRows()); }
  }];
}

def Tile_ViewAttr : AttrDef<Tile_Dialect, "View"> {
  let mnemonic = "view";
  let summary = "Where a tile's elements lie in a run of bytes";
  let description = [{
    It says where a tile's elements lie in a run of bytes, as
    `#tile.view<offset + [rows] by [columns] of bytes>`. Each axis is
    `extent, box, outer stride, inner stride`, and position n along it adds
    `n / box * outer + n % box * inner` bytes. A row-major 8x64 tile of `f32` is
    `#tile.view<0 + [8, 1, 256, 0] by [64, 1, 4, 0] of 4>`.

    A `swizzled true` view has the 128-byte swizzle of TMA and `wgmma`. It is cut
    into panels whose lines, which are rows or columns, are 128 bytes long. The
    16-byte unit u of line n lies at unit `u ^ (n % 8)`. So the first units of
    eight lines, which `ldmatrix` reads at once, are all in different banks.
  }];
  let parameters = (ins "int64_t":$offset, "int64_t":$elementBytes,
                        ArrayRefParameter<"int64_t">:$rows,
                        ArrayRefParameter<"int64_t">:$cols,
                        DefaultValuedParameter<"bool", "false">:$swizzled);
  let assemblyFormat = [{
    `<` $offset `+` `[` $rows `]` `by` `[` $cols `]` `of` $elementBytes
    (`swizzled` $swizzled^)? `>`
  }];
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    static ViewAttr of(::mlir::MLIRContext *context, const Geometry &geometry,
                       int64_t offset = 0, bool swizzled = false);
    ViewAttr transposed() const {
      return of(getContext(), getGeometry().transposed(), getOffset(), getSwizzled());
    }
    Geometry getGeometry() const;
  }];
}

// Holds the struct of the same name, which KernelInfo.h describes.
class Tile_InfoAttr<string name, string text> : AttrDef<Tile_Dialect, name> {
  let mnemonic = !tolower(name);
  let summary = text;
  let parameters = (ins AttrParameter<name, "">:$value);
  let hasCustomAssemblyFormat = 1;
}
def Tile_GuaranteesAttr
    : Tile_InfoAttr<"Guarantees", "What every launch of a kernel guarantees"> {
  let description = [{
    What every launch of a kernel guarantees, such as
    `#tile.guarantees<blocks = 16, pdl>`. A kernel has it as `tile.guarantees`.
    `include/tilewright/Dialect/Tile/KernelInfo.h` describes the fields of this
    attribute and of the next two.
  }];
}
def Tile_ConfigAttr : Tile_InfoAttr<"Config", "What has been chosen for a kernel"> {
  let description = [{
    What a scheduler or the passes have chosen for a kernel, such as
    `#tile.config<threads = 256, wgmma>`. A kernel has it as `tile.config`.
  }];
}
def Tile_RoleAttr : Tile_InfoAttr<"Role", "What a pointer parameter is for"> {
  let description = [{
    What a pointer parameter is for, such as `#tile.role<scratch = 4, counter>`. The
    parameter has it as `tile.role`.
  }];
}

class Tile_Enum<string name, list<string> cases>
    : I32EnumAttr<name, name,
        !foreach(i, !range(cases), I32EnumAttrCase<cases[i], i, !tolower(cases[i])>)> {
  let cppNamespace = "::tilewright::tile";
}
def Tile_Combiner : Tile_Enum<"Combiner",
    ["Add", "Mul", "Max", "Min", "MaxUnsigned", "MinUnsigned"]>;
// Numbered as `Rounding` is.
def Tile_RoundingMode : Tile_Enum<"RoundingMode",
    ["NearestEven", "NearestAway", "Down", "Up", "TowardZero", "Odd"]>;

def Tile_Number : Type<CPred<"::tilewright::tile::isNumber($_self)">, "number">;

class Tile_TensorOf<Type element, string name>
    : Type<And<[CPred<"::tilewright::tile::isTileType($_self)">,
                SubstLeaves<"$_self",
                            "::llvm::cast<::mlir::RankedTensorType>($_self).getElementType()",
                            element.predicate>]>,
           name, "::mlir::RankedTensorType">;
def Tile_Tensor : Tile_TensorOf<Tile_Number, "tile">;
def Tile_BoolTensor : Tile_TensorOf<I1, "tile of i1">;
def Tile_I32Tensor : Tile_TensorOf<I32, "tile of i32">;
def Tile_IntegerTensor : Tile_TensorOf<AnyTypeOf<[AnyInteger, Index]>, "tile of integers">;
def Tile_NumberOrTensor : AnyTypeOf<[Tile_Number, Tile_Tensor]>;

// A place in shared memory, in bytes.
defvar Tile_Offset = ConfinedAttr<I64Attr, [IntNonNegative]>;

defvar Tile_HasAxes = DeclareOpInterfaceMethods<AxesOpInterface>;
defvar Tile_HasLayoutPeers = DeclareOpInterfaceMethods<LayoutPeersOpInterface>;

class Tile_Op<string mnemonic, list<Trait> traits = []>
    : Op<Tile_Dialect, mnemonic, traits>;

// A window of global memory: a tile's worth of elements, with a stride along each
// axis. Element (i, j) is `base[offset + i * row_stride + j * col_stride]`, for i
// below `rows` and j below `cols`. These are the first operands of their op.
class GlobalWindow<SideEffect effect> {
  dag args = (ins Arg<Tile_Ptr, "", [effect]>:$base, Index:$offset,
                  Index:$row_stride, Index:$col_stride, Index:$rows, Index:$cols);
  dag values = (ins "::mlir::Value":$base, "::mlir::Value":$offset,
                    "::mlir::Value":$rowStride, "::mlir::Value":$colStride,
                    "::mlir::Value":$rows, "::mlir::Value":$cols);
  string format = [{
    $base `[` $offset `]` `strides` `(` $row_stride `,` $col_stride `)`
    `valid` `(` $rows `,` $cols `)`
  }];
}

#endif // TILEWRIGHT_DIALECT_TILE_TILEDIALECT_TD
