//===- ProgramOps.td - Programs of launches -------------------------------===//

#ifndef TILEWRIGHT_DIALECT_TILE_PROGRAMOPS_TD
#define TILEWRIGHT_DIALECT_TILE_PROGRAMOPS_TD

include "mlir/IR/SymbolInterfaces.td"
include "tilewright/Dialect/Tile/TileDialect.td"

// The name of a device, such as "cuda:0". Empty for the compiler's default one.
defvar Tile_Place = DefaultValuedStrAttr<StrAttr, "">;

class Tile_StepOp<string mnemonic, list<Trait> traits = []>
    : Tile_Op<mnemonic, !listconcat([HasParent<"ProgramOp">], traits)>;

def ProgramOp : Tile_Op<"program",
    [IsolatedFromAbove, NoTerminator, SingleBlock, HasParent<"::mlir::ModuleOp">]> {
  let summary = "The host's side of a computation: its arguments and its steps";
  let description = [{
    A single launch, a recorded `Program` and a graph all become one. Its steps
    have the effect of running in order. Passes may fuse them and let them
    overlap, unless it is `ordered`, as a graph's is: the segmenter has chosen
    its kernels already. Only such a program may allocate, or call the host.

    The symbols of its affine maps are its scalars that are marked `size`, in
    order. A layout is such a map to a tensor's sizes, its strides and its
    offset, all in elements. Once the temporaries are planned, `workspace` and
    `counters` are the most bytes that they take at once, at the sizes' bounds.

    ```mlir
    tile.program attributes {label = "identity", ordered} {
      %x = tile.buffer 0 in 0[0, 1024] : !tile.ptr<f32>
      tile.output %x : !tile.ptr<f32>
    }
    ```
  }];
  let arguments = (ins OptionalAttr<StrAttr>:$label, UnitAttr:$ordered,
                       OptionalAttr<I64Attr>:$workspace, OptionalAttr<I64Attr>:$counters);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "attr-dict-with-keyword $region";
  let hasRegionVerifier = 1;
  let extraClassDeclaration = [{
    /// Of each temporary in a workspace. It is that of `cudaMalloc`.
    static constexpr int64_t kAlignment = 256;
  }];
}

def BufferOp : Tile_StepOp<"buffer"> {
  let summary = "A pointer: argument `id` of the program, or a temporary";
  let description = [{
    It starts `offset` bytes into an allocation, and `bytes` bytes may be
    touched through it. With a `layout` that says how many, and `bytes` is only
    their bound. Buffers in different allocations never overlap, and an
    allocation starts at a multiple of 16 bytes.

    Nobody outside sees a temporary. A counter is a temporary that is zero
    before and after each launch. Planning turns a temporary's offset into its
    place in the workspace. If sizes vary, it starts instead at the end of the
    highest of the allocations that it lies `above`. If its place has several
    workspaces, `workspace` tells them apart.

    ```mlir
    tile.program {
      %x = tile.buffer 0 in 0[0, 4096] : !tile.ptr<f32>
      %t = tile.buffer 0 in 1[0, 4096] temporary : !tile.ptr<f32>
    }
    ```
  }];
  let arguments = (ins I64Attr:$id, I64Attr:$allocation, I64Attr:$offset, I64Attr:$bytes,
                       UnitAttr:$temporary, UnitAttr:$counter,
                       OptionalAttr<AffineMapAttr>:$layout,
                       OptionalAttr<DenseI64ArrayAttr>:$above,
                       DefaultValuedOptionalAttr<I64Attr, "0">:$workspace,
                       Tile_Place:$place);
  let results = (outs Tile_Ptr:$result);
  let builders = [
    OpBuilder<(ins "::mlir::Type":$type, "int64_t":$id, "int64_t":$allocation,
                   "int64_t":$offset, "int64_t":$bytes, "bool":$temporary), [{
      build($_builder, $_state, type, id, allocation, offset, bytes, temporary, false, {}, {});
    }]>
  ];
  let assemblyFormat = [{
    $id `in` $allocation `[` $offset `,` $bytes `]` (`temporary` $temporary^)?
    (`counter` $counter^)? attr-dict `:` qualified(type($result))
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{ bool overlaps(BufferOp other); }];
}

def ScalarOp : Tile_StepOp<"scalar"> {
  let summary = "Argument `id` of the program, if it is no pointer";
  let description = [{
    An integer may have a known `value`. A `size` is never negative, nor over
    its `bound`. One of type `none` is an object of the host's, for calls alone.

    ```mlir
    tile.program {
      %n = tile.scalar 0 size : index
      %stride = tile.scalar 1 is 256 : index
    }
    ```
  }];
  let arguments = (ins I64Attr:$id, OptionalAttr<I64Attr>:$value, UnitAttr:$size,
                       OptionalAttr<APIntAttr>:$bound);
  let results = (outs AnyTypeOf<[AnyInteger, Index, AnyFloat, NoneType]>:$result);
  let assemblyFormat = "$id (`is` $value^)? (`size` $size^)? attr-dict `:` type($result)";
  let hasVerifier = 1;
}

def AllocOp : Tile_StepOp<"alloc",
    [OptionalTypesMatchWith<"the memory has the same elements", "result",
                            "over", "$_self">]> {
  let summary = "A new tensor of the host's, for a result or for a call to take";
  let description = [{
    With `over`, it gets the memory of an argument or of a tensor that the host
    made earlier, which is as large. Launches go on taking that one's pointer.

    ```mlir
    tile.program attributes {ordered} {
      %n = tile.scalar 0 size : index
      %y = tile.alloc affine_map<()[n] -> (n, 64, 64, 1, 0)> : !tile.ptr<f32>
      tile.output %y : !tile.ptr<f32>
    }
    ```
  }];
  let arguments = (ins Optional<Tile_Ptr>:$over, AffineMapAttr:$layout,
                       Tile_Place:$place);
  let results = (outs Tile_Ptr:$result);
  let assemblyFormat = [{
    $layout (`over` $over^)? attr-dict `:` qualified(type($result))
  }];
  let hasVerifier = 1;
}

def LaunchOp : Tile_Op<"launch",
    [ParentOneOf<["ProgramOp", "GridOp"]>,
     DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "Runs a kernel's blocks";
  let description = [{
    With a `count`, that gives the blocks, and `blocks` is the number that the
    kernel is tuned for. It passes nothing for the kernel's scratch until the
    workspace is planned. `after` lists the steps that it must wait for.

    `label` is what users call it. `origins` are the given launches, or is the
    segment, that it was made of. Two launches that are `apart` are not merged.

    ```mlir
    func.func @kernel(%x: !tile.ptr<f32>) {
      return
    }
    tile.program {
      %x = tile.buffer 0 in 0[0, 4096] : !tile.ptr<f32>
      tile.launch @kernel[8](%x) : !tile.ptr<f32>
    }
    ```
  }];
  let arguments = (ins FlatSymbolRefAttr:$kernel, I64Attr:$blocks, Variadic<AnyType>:$arguments,
                       OptionalAttr<AffineMapAttr>:$count, OptionalAttr<StrAttr>:$label,
                       OptionalAttr<DenseI64ArrayAttr>:$origins, UnitAttr:$apart,
                       OptionalAttr<DenseI64ArrayAttr>:$after, Tile_Place:$place);
  let builders = [
    OpBuilder<(ins "::llvm::StringRef":$kernel, "int64_t":$blocks,
                   "::mlir::ValueRange":$arguments), [{
      build($_builder, $_state, kernel, blocks, arguments, {}, {}, {}, false, {});
    }]>
  ];
  let assemblyFormat = [{
    $kernel `[` $blocks `]` `(` $arguments `)` attr-dict (`:` type($arguments)^)?
  }];
  let hasVerifier = 1;
}

def GridOp : Tile_StepOp<"grid", [NoTerminator, SingleBlock]> {
  let summary = "Independent launches, whose blocks make one grid";
  let description = [{
    ```mlir
    func.func @kernel() {
      return
    }
    tile.program {
      tile.grid {
        tile.launch @kernel[8]()
        tile.launch @kernel[4]()
      }
    }
    ```
  }];
  let arguments = (ins OptionalAttr<DenseI64ArrayAttr>:$after);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "attr-dict-with-keyword $region";
  let hasRegionVerifier = 1;
}

def CallOp : Tile_StepOp<"call"> {
  let summary = "Calls back into the host, such as for an op of PyTorch's";
  let description = [{
    `layouts` has an entry for each result: a pointer's layout, or else `unit`.

    ```mlir
    tile.program attributes {ordered} {
      %x = tile.buffer 0 in 0[0, 256] : !tile.ptr<f32>
      %y = tile.call "sort"(%x) [affine_map<() -> (64, 1, 0)>]
          : (!tile.ptr<f32>) -> !tile.ptr<f32>
    }
    ```
  }];
  let arguments = (ins StrAttr:$callee, Variadic<AnyType>:$inputs, ArrayAttr:$layouts);
  let results = (outs Variadic<AnyTypeOf<[Tile_Ptr, NoneType]>>:$results);
  let assemblyFormat = [{
    $callee `(` $inputs `)` $layouts attr-dict `:` functional-type($inputs, $results)
  }];
  let hasVerifier = 1;
}

def RequireOp : Tile_StepOp<"require"> {
  let summary = "Refuses to run, unless the two results of `sizes` are equal";
  let description = [{
    ```mlir
    tile.program {
      %m = tile.scalar 0 size : index
      %n = tile.scalar 1 size : index
      tile.require affine_map<()[m, n] -> (m, n)>
    }
    ```
  }];
  let arguments = (ins AffineMapAttr:$sizes);
  let assemblyFormat = "$sizes attr-dict";
  let hasVerifier = 1;
}

def OutputOp : Tile_StepOp<"output"> {
  let summary = "Ends a program, and names its results";
  let description = [{
    ```mlir
    tile.program {
      %x = tile.buffer 0 in 0[0, 1024] : !tile.ptr<f32>
      tile.output %x : !tile.ptr<f32>
    }
    ```
  }];
  let arguments = (ins Variadic<AnyType>:$values);
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
  let hasVerifier = 1;
}

def CodeOp : Tile_Op<"code", [Symbol, HasParent<"::mlir::ModuleOp">]> {
  let summary = "A grid's kernels, compiled for a GPU";
  let description = [{
    `binary` is a CUDA module, and `entry` its function. That takes the
    arguments of each launch of the grid, then a 32-bit count of blocks for each
    if there are several or one is persistent, and then a TMA descriptor for each
    of `maps`. A map is seven numbers: the fields of `TensorMap`, with -1 for no
    stride parameter. `persistent` has that field of each launch's `tile.config`,
    unless all are zero.

    ```mlir
    tile.code @scale {binary = "...", choices = 1, entry = "scale_kernel",
                      maps = array<i64>, shared_bytes = 0, threads = 128}
    ```
  }];
  let arguments = (ins SymbolNameAttr:$sym_name, StrAttr:$entry, StrAttr:$binary,
                       I64Attr:$threads, I64Attr:$shared_bytes, DenseI64ArrayAttr:$maps,
                       UnitAttr:$pdl, I64Attr:$choices,
                       DefaultValuedAttr<DenseI64ArrayAttr, "{}">:$persistent);
  let assemblyFormat = "$sym_name attr-dict";
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    ::llvm::SmallVector<TensorMap, 2> getTensorMaps();
    void setTensorMaps(::llvm::ArrayRef<TensorMap> maps);
  }];
}

#endif // TILEWRIGHT_DIALECT_TILE_PROGRAMOPS_TD
