//===- GlobalOps.td - Global memory and scalars ---------------------------===//

#ifndef TILEWRIGHT_DIALECT_PTO_GLOBALOPS_TD
#define TILEWRIGHT_DIALECT_PTO_GLOBALOPS_TD

include "tilewright/Dialect/PTO/OpBase.td"

def MakeTensorViewOp : PTO_Op<"make_tensor_view", [
    Pure, SameVariadicOperandSize,
    TypesMatchWith<"the pointer has the view's element type", "result", "ptr",
      "PtrType::get($_self.getContext(), "
      "::llvm::cast<TensorViewType>($_self).getElementType(), AddressSpace::GM)">]> {
  let summary = "Gives a pointer a shape and strides";
  let description = [{
    ```text
    %ptr, shape = [%shape...], strides = [%strides...] {...} : T
    ```
  }];
  let arguments = (ins PTO_Ptr:$ptr, Variadic<Index>:$shape,
                       Variadic<Index>:$strides,
                       OptionalAttr<PTO_ViewLayoutAttr>:$layout);
  let results = (outs PTO_TensorView:$result);
  let hasCustomAssemblyFormat = 1;
  let hasVerifier = 1;
}

def PartitionViewOp : PTO_Op<"partition_view", [
    Pure, AttrSizedOperandSegments, DeclareOpInterfaceMethods<TargetOpInterface>]> {
  let summary = "A window of a tensor view";
  let description = [{
    If the result's type is left out, the sizes give it.

    ```text
    %source, offsets = [%offsets...], sizes = [%sizes...] : T [[-> T]]
    ```
  }];
  let arguments = (ins PTO_TensorView:$source, Variadic<Index>:$offsets,
                       Variadic<Index>:$sizes);
  let results = (outs PTO_PartitionView:$result);
  let hasCustomAssemblyFormat = 1;
  let hasVerifier = 1;
}

class ViewQueryOp<string mnemonic, string text> : PTO_Op<mnemonic, [Pure]> {
  let summary = text;
  let arguments = (ins PTO_AnyView:$view, Index:$dimension);
  let results = (outs Index:$result);
  let assemblyFormat = [{
    $view `,` $dimension attr-dict `:` type($view) `->` type($result)
  }];
  let hasVerifier = 1;
  let extraClassDefinition = [{
    ::llvm::LogicalResult $cppClass::verify() {
      return verifyDimension(*this, getView(), getDimension());
    }
  }];
}
def GetViewDimOp : ViewQueryOp<"get_tensor_view_dim", "One extent of a view">;
def GetViewStrideOp : ViewQueryOp<"get_tensor_view_stride", "One stride of a view">;

def DeclareGlobalOp : PTO_Op<"declare_global"> {
  let summary = "A view of nothing, until `talloc` or `tpop` points it at a slot";
  let results = (outs PTO_TensorView:$result);
  let assemblyFormat = "attr-dict `->` qualified(type($result))";
}

def PtrToIntOp : PTO_Op<"ptrtoint", [Pure]> {
  let summary = "A pointer's byte address";
  let arguments = (ins PTO_Ptr:$ptr);
  let results = (outs I64:$result);
  let assemblyFormat = [{
    $ptr attr-dict `:` custom<Pointer>(type($ptr)) `->` type($result)
  }];
}

def IntToPtrOp : PTO_Op<"inttoptr", [Pure]> {
  let summary = "A pointer to a byte address, for scalar loads and stores only";
  let arguments = (ins I64:$addr);
  let results = (outs PTO_Ptr:$result);
  let assemblyFormat = [{
    $addr attr-dict `:` type($addr) `->` custom<Pointer>(type($result))
  }];
  let hasVerifier = 1;
}

def CastPtrOp : PTO_Op<"castptr", [Pure]> {
  let summary = "Casts a pointer to another, or between a pointer and an address";
  let arguments = (ins AnyTypeOf<[PTO_Ptr, AnyInteger]>:$input);
  let results = (outs AnyTypeOf<[PTO_Ptr, AnyInteger]>:$result);
  let assemblyFormat = "$input attr-dict `:` type($input) `->` type($result)";
  let hasVerifier = 1;
}

def AddPtrOp : PTO_Op<"addptr", [Pure, AllTypesMatch<["ptr", "result"]>]> {
  let summary = "Advances a pointer by a number of elements";
  let arguments = (ins PTO_Ptr:$ptr, Index:$offset);
  let results = (outs PTO_Ptr:$result);
  let assemblyFormat = [{
    $ptr `,` $offset attr-dict
    `:` custom<IndexedPointer>(type($ptr)) `->` custom<Pointer>(type($result))
  }];
}

class PointsTo<string value> : TypesMatchWith<
    "the value has the pointer's element type", "ptr", value,
    "::llvm::cast<PtrType>($_self).getElementType()">;

class PTO_ScalarPipeOp<string mnemonic, list<Trait> traits>
    : PTO_Op<mnemonic, !listconcat(traits, [PipeOpInterface])> {
  let extraClassDeclaration = "Pipe getPipe() { return Pipe::S; }";
}

def LoadScalarOp : PTO_ScalarPipeOp<"load_scalar", [PointsTo<"value">]> {
  let summary = "Reads one element of global memory";
  let description = "`pto.load` is another name for it.";
  let arguments = (ins Arg<PTO_Ptr, "", [MemRead]>:$ptr, Index:$offset);
  let results = (outs PTO_Scalar:$value);
  let assemblyFormat = [{
    $ptr `[` $offset `]` attr-dict
    `:` custom<IndexedPointer>(type($ptr)) `->` type($value)
  }];
}

def StoreScalarOp : PTO_ScalarPipeOp<"store_scalar", [PointsTo<"value">]> {
  let summary = "Writes one element of global memory";
  let description = "`pto.store` is another name for it.";
  let arguments = (ins Arg<PTO_Ptr, "", [MemWrite]>:$ptr, Index:$offset,
                       PTO_Scalar:$value);
  let assemblyFormat = [{
    $value `,` $ptr `[` $offset `]` attr-dict
    `:` custom<Pointer>(type($ptr)) `,` custom<Stored>(type($value))
  }];
}

class PTO_IdentityOp<string mnemonic, string text> : PTO_Op<mnemonic, [Pure]> {
  let summary = text;
  let results = (outs I64:$result);
  let assemblyFormat = "attr-dict";
}
def GetBlockIdxOp : PTO_IdentityOp<"get_block_idx", "This block's index">;
def GetBlockNumOp : PTO_IdentityOp<"get_block_num", "The number of blocks">;
def GetSubBlockIdxOp
    : PTO_IdentityOp<"get_subblock_idx", "This vector core's index in its block">;
def GetSubBlockNumOp
    : PTO_IdentityOp<"get_subblock_num", "The number of vector cores in a block">;

def GetL2CacheOffsetOp : PTO_IdentityOp<"get_l2_cache_offset",
    "The bytes from an address to its uncached mapping, for `tload`'s `offset`">;

def DeclareLocalArrayOp : PTO_Op<"declare_local_array"> {
  let summary = "An array of scalars on the stack";
  let results = (outs PTO_LocalArray:$result);
  let assemblyFormat = "attr-dict `->` qualified(type($result))";
  let hasVerifier = 1;
}

def LocalArrayGetOp : PTO_Op<"local_array_get"> {
  let summary = "Reads an element of a local array";
  let arguments = (ins PTO_LocalArray:$array, Variadic<Index>:$indices);
  let results = (outs PTO_Scalar:$value);
  let assemblyFormat = [{
    $array `[` $indices `]` attr-dict `:` qualified(type($array)) `->` type($value)
  }];
  let hasVerifier = 1;
}

def LocalArraySetOp : PTO_Op<"local_array_set"> {
  let summary = "Writes an element of a local array";
  let arguments = (ins PTO_LocalArray:$array, Variadic<Index>:$indices,
                       PTO_Scalar:$value);
  let assemblyFormat = [{
    $array `[` $indices `]` `,` $value attr-dict
    `:` qualified(type($array)) `,` type($value)
  }];
  let hasVerifier = 1;
}

#endif // TILEWRIGHT_DIALECT_PTO_GLOBALOPS_TD
