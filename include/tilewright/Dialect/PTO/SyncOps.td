//===- SyncOps.td - Barriers and fences -----------------------------------===//

#ifndef TILEWRIGHT_DIALECT_PTO_SYNCOPS_TD
#define TILEWRIGHT_DIALECT_PTO_SYNCOPS_TD

include "tilewright/Dialect/PTO/OpBase.td"

// Orders other ops and computes nothing, so sequential execution skips it.
def OnlyOrders : NativeOpTrait<"OnlyOrders"> {
  let cppNamespace = "::tilewright::pto";
}

class PTO_SyncOp<string mnemonic> : PTO_Op<mnemonic, [OnlyOrders]>;

def BarrierOp : PTO_SyncOp<"barrier"> {
  let summary = "Waits until a pipe has finished its work";
  let arguments = (ins PTO_PipeAttr:$pipe);
  let assemblyFormat = "$pipe attr-dict";
}

def FenceOp : PTO_SyncOp<"fence.barrier_all"> {
  let summary = "Drains the pipes, and makes their writes visible";
  let arguments = (ins PTO_FenceScopeAttr:$scope);
  let assemblyFormat = "qualified($scope) attr-dict";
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
