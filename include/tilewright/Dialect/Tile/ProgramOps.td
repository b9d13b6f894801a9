//===- ProgramOps.td - Programs of launches -------------------------------===//

#ifndef TILEWRIGHT_DIALECT_TILE_PROGRAMOPS_TD
#define TILEWRIGHT_DIALECT_TILE_PROGRAMOPS_TD

include "mlir/IR/SymbolInterfaces.td"
include "tilewright/Dialect/Tile/TileDialect.td"

def ProgramOp : Tile_Op<"program",
    [IsolatedFromAbove, NoTerminator, SingleBlock, HasParent<"::mlir::ModuleOp">]> {
  let summary = "Launches, which have the effect of running in order";
  let description = [{
    Once its temporaries are planned, `workspace` is their bytes, and the last
    `counters` of those must be zero when it first runs.
  }];
  let arguments = (ins OptionalAttr<I64Attr>:$workspace, OptionalAttr<I64Attr>:$counters);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "attr-dict-with-keyword $region";
  let hasRegionVerifier = 1;
}

def BufferOp : Tile_Op<"buffer", [HasParent<"ProgramOp">]> {
  let summary = "A pointer, through which `bytes` bytes may be touched";
  let description = [{
    Buffers in different allocations never overlap, and an allocation starts at
    a multiple of 16 bytes. Nobody outside sees a temporary. A counter is a
    temporary that is zero before and after each launch. `id` is the caller's.
  }];
  let arguments = (ins I64Attr:$id, I64Attr:$allocation, I64Attr:$offset,
                       I64Attr:$bytes, UnitAttr:$temporary, UnitAttr:$counter);
  let results = (outs Tile_Ptr:$result);
  let assemblyFormat = [{
    $id `in` $allocation `[` $offset `,` $bytes `]` (`temporary` $temporary^)?
    (`counter` $counter^)? attr-dict `:` qualified(type($result))
  }];
  let extraClassDeclaration = [{ bool overlaps(BufferOp other); }];
}

def ScalarOp : Tile_Op<"scalar", [HasParent<"ProgramOp">]> {
  let summary = "A scalar argument, with its value if it is an integer";
  let arguments = (ins I64Attr:$id, OptionalAttr<I64Attr>:$value);
  let results = (outs AnyType:$result);
  let assemblyFormat = "$id (`is` $value^)? attr-dict `:` type($result)";
}

def LaunchOp : Tile_Op<"launch",
    [ParentOneOf<["ProgramOp", "GridOp"]>,
     DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "Runs a kernel. It gives no arguments for the kernel's scratch.";
  let arguments = (ins FlatSymbolRefAttr:$kernel, I64Attr:$blocks,
                       Variadic<AnyType>:$arguments);
  let assemblyFormat = [{
    $kernel `[` $blocks `]` `(` $arguments `)` attr-dict (`:` type($arguments)^)?
  }];
}

def GridOp : Tile_Op<"grid", [NoTerminator, SingleBlock, HasParent<"ProgramOp">]> {
  let summary = "Independent launches, whose blocks make one grid";
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "attr-dict-with-keyword $region";
}

#endif // TILEWRIGHT_DIALECT_TILE_PROGRAMOPS_TD
