//===- PTOTypes.td - Tiles, pointers and views ----------------------------===//

#ifndef TILEWRIGHT_DIALECT_PTO_PTOTYPES_TD
#define TILEWRIGHT_DIALECT_PTO_PTOTYPES_TD

include "mlir/IR/AttrTypeBase.td"
include "tilewright/Dialect/PTO/PTODialect.td"
include "tilewright/Interfaces/MemoryInterfaces.td"

class PTO_Type<string name, string typeMnemonic, list<Trait> traits = []>
    : TypeDef<PTO_Dialect, name, traits> {
  let mnemonic = typeMnemonic;
}

def PTO_TileBuf : PTO_Type<"TileBuf", "tile_buf",
                           [DeclareTypeInterfaceMethods<LocalMemoryType>]> {
  let summary = "tile";
  let description = [{
    A handle to a rank-2 array in `vec`, `mat`, `left`, `right`, `acc`, `bias`
    or `scaling`. Its valid shape is the top-left region that ops work on. The
    long and the short spelling name the same type. An open tile leaves its
    memory and its layout to the compiler.

    ```mlir
    !long = !pto.tile_buf<loc=vec, dtype=f32, rows=8, cols=64, v_row=?, v_col=?,
                          blayout=row_major, slayout=none_box, fractal=512, pad=0>
    !short = !pto.tile_buf<vec, 8x64xf32, valid=?x?>
    !open = !pto.tile_buf<8x64xf32, valid=?x?>
    ```
  }];
  let parameters = (ins "TileSpec":$spec);
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    AddressSpace getSpace() const { return getSpec().space; }
    ::mlir::Type getElementType() const { return getSpec().elementType; }
    int64_t getRows() const { return getSpec().rows; }
    int64_t getCols() const { return getSpec().cols; }
    bool isBoxed() const { return getSpec().boxLayout != BoxLayout::None; }
    /// The memory that holds it. The scales of microscaled products are written
    /// as tiles of `scaling`, but have memories of their own.
    hw::Space getMemory() const;
    /// How many of its rows, and of its columns, share one stored element. The
    /// cube core's tiles of 4-bit floats count values, and store them in pairs.
    std::pair<int64_t, int64_t> getPacking() const;
  }];
}

def PTO_MultiTileBuf : PTO_Type<"MultiTileBuf", "multi_tile_buf",
                                [DeclareTypeInterfaceMethods<LocalMemoryType>]> {
  let summary = "multi-buffer";
  let description = [{
    From 2 to 16 equal tiles, one after another in memory.

    ```mlir
    !slots = !pto.multi_tile_buf<vec, 8x64xf32, count=2>
    ```
  }];
  let parameters = (ins "TileBufType":$slotType, "int64_t":$count);
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    /// Bytes from one slot to the next.
    int64_t getSlotStride() const;
  }];
}

def PTO_Ptr : PTO_Type<"Ptr", "ptr"> {
  let summary = "pointer";
  let description = [{
    Points to global memory, unless it names another space.

    ```mlir
    !global = !pto.ptr<f32>
    !on_chip = !pto.ptr<f32, ub>
    ```
  }];
  let parameters = (ins "::mlir::Type":$elementType, "AddressSpace":$space);
  let hasCustomAssemblyFormat = 1;
}

class PTO_ShapedType<string name, string typeMnemonic>
    : PTO_Type<name, typeMnemonic> {
  let parameters = (ins ArrayRefParameter<"int64_t">:$shape,
                        "::mlir::Type":$elementType);
  let assemblyFormat = "`<` custom<Shape>($shape, $elementType) `>`";
}

def PTO_TensorView : PTO_ShapedType<"TensorView", "tensor_view"> {
  let summary = "tensor view";
  let description = [{
    A pointer with a shape and strides, counted in elements.

    ```mlir
    !view = !pto.tensor_view<?x?xf32>
    ```
  }];
}

def PTO_PartitionView
    : PTO_ShapedType<"PartitionView", "partition_tensor_view"> {
  let summary = "partition view";
  let description = [{
    A window of a tensor view.

    ```mlir
    !window = !pto.partition_tensor_view<8x64xf32>
    ```
  }];
}

def PTO_LocalArray : PTO_ShapedType<"LocalArray", "local_array"> {
  let summary = "local array";
  let description = [{
    An array of scalars on the stack.

    ```mlir
    !array = !pto.local_array<4xi32>
    ```
  }];
}

class PTO_ByteFloat<string name, string typeMnemonic>
    : PTO_Type<name, typeMnemonic> {
  let description = "A one-byte element of low-precision floating point.";
}
def PTO_HiF8 : PTO_ByteFloat<"HiF8", "hif8">;
def PTO_F8E8M0 : PTO_ByteFloat<"F8E8M0", "f8E8M0">;
def PTO_F4E1M2x2 : PTO_ByteFloat<"F4E1M2x2", "f4E1M2x2">;
def PTO_F4E2M1x2 : PTO_ByteFloat<"F4E2M1x2", "f4E2M1x2">;

def PTO_Struct : PTO_Type<"Struct", "struct"> {
  let summary = "struct";
  let description = [{
    Scalars and other structs, on the stack.

    ```mlir
    !struct = !pto.struct<f32, i8>
    ```
  }];
  let parameters = (ins ArrayRefParameter<"::mlir::Type">:$fields);
  let assemblyFormat = "`<` $fields `>`";
  let genVerifyDecl = 1;
}

def PTO_EventIdArray : PTO_Type<"EventIdArray", "eventid_array"> {
  let summary = "array of event ids";
  let description = [{
    Event ids on the stack.

    ```mlir
    !events = !pto.eventid_array<4>
    ```
  }];
  let parameters = (ins "int64_t":$size);
  let assemblyFormat = "`<` $size `>`";
}

class PTO_OpaqueType<string name, string typeMnemonic, string text>
    : PTO_Type<name, typeMnemonic> {
  let summary = text;
}
def PTO_HiF8x2 : PTO_OpaqueType<"HiF8x2", "hif8x2", "pair of hif8 scalars">;
def PTO_BF16x2 : PTO_OpaqueType<"BF16x2", "bf16x2", "pair of bf16 scalars">;
def PTO_Fifo : PTO_OpaqueType<"Fifo", "pipe", "FIFO">;
def PTO_AsyncSession
    : PTO_OpaqueType<"AsyncSession", "async_session", "DMA session">;
def PTO_AsyncEvent : PTO_OpaqueType<"AsyncEvent", "async_event", "DMA event">;
def PTO_PrefetchContext
    : PTO_OpaqueType<"PrefetchContext", "prefetch_async_context", "prefetch context">;

#endif // TILEWRIGHT_DIALECT_PTO_PTOTYPES_TD
