//===- AsyncOps.td - Transfers by the DMA engine --------------------------===//

#ifndef TILEWRIGHT_DIALECT_PTO_ASYNCOPS_TD
#define TILEWRIGHT_DIALECT_PTO_ASYNCOPS_TD

include "tilewright/Dialect/PTO/OpBase.td"

// The engine is driven from the scalar pipe, through the session's scratch tile.
class SessionOp<string mnemonic, string text, dag args, string session>
    : PTO_AccessOp<mnemonic, "sessionRoutine(" # session # ")", args,
                   [MemoryEffects<[MemWrite]>]> {
  let summary = text;
  let assemblyFormat = [{
    `(` operands `:` qualified(type(operands)) `)` attr-dict
    `->` qualified(type(results))
  }];
}

def BuildAsyncSessionOp : SessionOp<"comm.build_async_session",
    "Opens a session with the DMA engine",
    (ins Tile<"scratch($_)">:$scratch,
         Arg<AnyTypeOf<[PTO_Ptr, AnyMemRef]>, "", [MemWrite]>:$workspace,
         OptionalAttr<I32Attr>:$sync_id, OptionalAttr<I64Attr>:$block_bytes,
         OptionalAttr<I64Attr>:$comm_block_offset, OptionalAttr<I32Attr>:$queue_num,
         OptionalAttr<I64Attr>:$channel_group_idx), "getSession()"> {
  let results = (outs PTO_AsyncSession:$session);
  let checks = "return verifySession(*this);";
  let targetChecks = "return verifySessionForTarget(*this);";
}

class InSession<string mnemonic, string text, dag args>
    : SessionOp<mnemonic, text, !con(args, (ins PTO_AsyncSession:$session)),
                "getSession()"> {
  let moreAccesses = "clobberSessionScratch(getSession(), a);";
}

class AsyncCopy<string mnemonic, string text>
    : InSession<mnemonic, text, (ins Arg<PTO_AnyView, "", [MemWrite]>:$dst,
                                     Arg<PTO_AnyView, "", [MemRead]>:$src)> {
  let results = (outs PTO_AsyncEvent:$event);
  let checks = "return verifyAsyncCopy(*this, getSrc(), getDst());";
  let guards = "guardRun(getSrc(), guards); guardRun(getDst(), guards);";
}
def TPutAsyncOp : AsyncCopy<"comm.tput_async", "Starts a copy to a peer"> {
  let routine = "putRoutine(getSession())";
}
def TGetAsyncOp : AsyncCopy<"comm.tget_async", "Starts a copy from a peer">;

class AsyncQuery<string mnemonic, string text>
    : InSession<mnemonic, text, (ins PTO_AsyncEvent:$event)> {
  let results = (outs I1:$result);
}
def WaitAsyncEventOp : AsyncQuery<"comm.wait_async_event", "Waits for a transfer">;
def TestAsyncEventOp : AsyncQuery<"comm.test_async_event", "Whether a transfer is done">;

def MakePrefetchContextOp : PTO_AccessOp<"make_prefetch_async_context",
    "sessionRoutine(Value())",
    (ins PTO_Ptr:$workspace,
         NeededScratch<"scratchTile(Builder(*this).getI8Type(), 1, kBlockBytes)">:$tmp),
    [MemoryEffects<[MemWrite]>]> {
  let summary = "What `tprefetch_async` keeps between calls";
  let results = (outs PTO_PrefetchContext:$result);
  let assemblyFormat = [{
    `(` $workspace (`,` $tmp^)? `:` qualified(type($workspace))
    (`,` qualified(type($tmp))^)? `)` attr-dict `->` qualified(type($result))
  }];
  let targetChecks = "return Rules(*this).holds(getTmp(), getNeededScratch());";
}

def GetPrefetchSessionOp : PTO_Op<"get_prefetch_async_session"> {
  let summary = "The session in which a context's prefetches run";
  let arguments = (ins PTO_PrefetchContext:$state);
  let results = (outs PTO_AsyncSession:$session);
  let assemblyFormat = [{
    $state attr-dict `:` qualified(type($state)) `->` qualified(type($session))
  }];
}

def TPrefetchAsyncOp : SessionOp<"tprefetch_async",
    "Starts to bring a view into the cache",
    (ins Arg<PTO_AnyView, "", [MemRead]>:$src, PTO_PrefetchContext:$state), "Value()"> {
  let results = (outs PTO_AsyncEvent:$event);
  let checks = "return verifyAsyncCopy(*this, getSrc(), getSrc());";
  let moreAccesses = "clobberContextScratch(getState(), a);";
}

#endif // TILEWRIGHT_DIALECT_PTO_ASYNCOPS_TD
