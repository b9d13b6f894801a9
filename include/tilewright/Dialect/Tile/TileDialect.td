//===- TileDialect.td - Tiles as values -----------------------------------===//

#ifndef TILEWRIGHT_DIALECT_TILE_TILEDIALECT_TD
#define TILEWRIGHT_DIALECT_TILE_TILEDIALECT_TD

include "mlir/IR/EnumAttr.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"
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
    void registerProgramOps();
    void registerRingOps();
    void registerSharedOps();
    void registerValueOps();
  }];
}

def Tile_Ptr : TypeDef<Tile_Dialect, "Ptr"> {
  let mnemonic = "ptr";
  let summary = "pointer to global memory";
  let parameters = (ins "::mlir::Type":$elementType);
  let assemblyFormat = "`<` $elementType `>`";
}

def Tile_Shared : TypeDef<Tile_Dialect, "Shared", [LocalMemoryType]> {
  let mnemonic = "shared";
  let summary = "bytes of shared memory";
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
}

def Tile_LayoutAttr : AttrDef<Tile_Dialect, "Layout"> {
  let mnemonic = "layout";
  let summary = "Which thread holds each element, and in which register";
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
    Each axis is `extent, box, outer stride, inner stride`. If it is swizzled,
    the 16-byte units of each line, which is a row or a column, are permuted by
    an exclusive or with the last three bits of the line's number.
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
    : Tile_InfoAttr<"Guarantees", "What every launch of a kernel guarantees">;
def Tile_ConfigAttr : Tile_InfoAttr<"Config", "What has been chosen for a kernel">;
def Tile_RoleAttr : Tile_InfoAttr<"Role", "What a pointer parameter is for">;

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

def Tile_Tensor : RankedTensorOf<[AnyType], [HasAnyRankOfPred<[2]>, HasStaticShapePred],
                                 "tile">;

class Tile_Op<string mnemonic, list<Trait> traits = []>
    : Op<Tile_Dialect, mnemonic, traits>;

// Element (i, j) is `base[offset + i * row_stride + j * col_stride]`, for i
// below `rows` and j below `cols`. Nothing else is touched.
class GlobalWindow<SideEffect effect> {
  dag args = (ins Arg<Tile_Ptr, "", [effect]>:$base, Index:$offset,
                  Index:$row_stride, Index:$col_stride, Index:$rows, Index:$cols);
  string format = [{
    $base `[` $offset `]` `strides` `(` $row_stride `,` $col_stride `)`
    `valid` `(` $rows `,` $cols `)`
  }];
}

#endif // TILEWRIGHT_DIALECT_TILE_TILEDIALECT_TD
