//===- SyncOps.td - Fences and caches -------------------------------------===//

#ifndef TILEWRIGHT_DIALECT_PTO_SYNCOPS_TD
#define TILEWRIGHT_DIALECT_PTO_SYNCOPS_TD

include "tilewright/Dialect/PTO/OpBase.td"

class PTO_SyncOp<string mnemonic, list<Trait> traits = []>
    : PTO_Op<mnemonic, !listconcat(traits, [OnlyOrders])>;

def FenceOp : PTO_SyncOp<"fence.barrier_all", [BarrierOpInterface]> {
  let summary = "Drains the pipes, and makes their writes visible";
  let arguments = (ins PTO_FenceScopeAttr:$scope);
  let assemblyFormat = "qualified($scope) attr-dict";
  let extraClassDeclaration = "Pipe getPipe() { return Pipe::All; }";
}

def CacheInvalidOp : PTO_SyncOp<"cmo.cacheinvalid"> {
  let summary = "Invalidates one line of the data cache, or all of it";
  let arguments = (ins
      Optional<AnyTypeOf<[PTO_Ptr, PTO_TensorView, PTO_PartitionView]>>:$address,
      OptionalAttr<PTO_AddressSpaceAttr>:$space);
  let assemblyFormat = [{
    (`all` qualified($space)^) : ($address `single_cache_line` `:` type($address))?
    attr-dict
  }];
  let hasVerifier = 1;
}

#endif // TILEWRIGHT_DIALECT_PTO_SYNCOPS_TD
