//===- CommunicationOps.td - Transfers between ranks ----------------------===//

#ifndef TILEWRIGHT_DIALECT_PTO_COMMUNICATIONOPS_TD
#define TILEWRIGHT_DIALECT_PTO_COMMUNICATIONOPS_TD

include "tilewright/Dialect/PTO/OpBase.td"

def TPutOp : PTO_AccessOp<"comm.tput", "Pipe::MTE2",
    (ins Arg<PTO_PartitionView, "", [MemWrite]>:$dst,
         Arg<PTO_PartitionView, "", [MemRead]>:$src,
         Tile<"scratch($_)">:$ping, Scratch:$pong,
         OptionalAttr<PTO_AtomicTypeAttr>:$atomicType)> {
  let summary = "Copies global memory to a peer's, through staging tiles";
  let assemblyFormat = [{
    `(` $dst `,` $src `,` `buf` `(` $ping (`,` $pong^)? `)` `:`
    qualified(type($dst)) `,` qualified(type($src)) `,` qualified(type($ping))
    (`,` qualified(type($pong))^)? `)` attr-dict
  }];
  let checks = "return verifyPut(*this);";
}

class SignalOp<string mnemonic, SideEffect effect, dag attributes>
    : PTO_AccessOp<mnemonic, "Pipe::S",
        !con((ins Arg<PTO_PartitionView, "", [effect]>:$signal, I32:$value),
             attributes),
        // A wait changes what later reads see, so it is never dead.
        [MemoryEffects<[MemWrite]>]> {
  let assemblyFormat = [{
    `(` $signal `,` $value `:` qualified(type($signal)) `,` type($value) `)` attr-dict
  }];
  let checks = "return verifySignal(*this, getSignal().getType());";
}

def TNotifyOp
    : SignalOp<"comm.tnotify", MemWrite, (ins PTO_NotifyKindAttr:$notifyOp)> {
  let summary = "Sets a peer's signal, or adds to it";
}

def TWaitOp : SignalOp<"comm.twait", MemRead, (ins PTO_WaitConditionAttr:$cmp)> {
  let summary = "Waits until a signal compares as given";
}

#endif // TILEWRIGHT_DIALECT_PTO_COMMUNICATIONOPS_TD
