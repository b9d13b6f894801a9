//===- CommunicationOps.td - Transfers between ranks ----------------------===//

#ifndef TILEWRIGHT_DIALECT_PTO_COMMUNICATIONOPS_TD
#define TILEWRIGHT_DIALECT_PTO_COMMUNICATIONOPS_TD

include "tilewright/Dialect/PTO/OpBase.td"

def ReadView : Arg<PTO_AnyView, "", [MemRead]>;
def WrittenView : Arg<PTO_AnyView, "", [MemWrite]>;
def Staging : Tile<"scratch($_)">;
defvar PingPong = (ins Staging:$ping, Scratch:$pong);

class PeerCopy<string mnemonic, string text, dag attributes = (ins)>
    : PTO_AccessOp<mnemonic, "stagedRoutine(/*hasHalves=*/true)",
        !con((ins WrittenView:$dst, ReadView:$src), PingPong, attributes)> {
  let summary = text;
  let assemblyFormat = [{
    `(` $dst `,` $src `,` `buf` `(` $ping (`,` $pong^)? `)` `:`
    type($dst) `,` type($src) `,` qualified(type($ping))
    (`,` qualified(type($pong))^)? `)` attr-dict
  }];
  let checks = "return verifyPeerCopy(*this, getSrc(), getDst());";
  let targetChecks = "return stagingRulesForTarget(*this);";
  let guards = "guardStaging(*this, getSrc(), guards);";
}

def TPutOp : PeerCopy<"comm.tput",
    "Copies global memory to a peer's, through staging tiles",
    (ins OptionalAttr<PTO_AtomicTypeAttr>:$atomicType)>;
def TGetOp : PeerCopy<"comm.tget",
    "Copies a peer's global memory to this rank's, through staging tiles">;

class Collective<string mnemonic, string text, dag first, SideEffect onGroup,
                 dag attributes = (ins)>
    : PTO_FormsOp<mnemonic, "Collective", "stagedRoutine(getPong() != nullptr)",
        !con(first, PingPong,
             (ins Arg<Variadic<PTO_AnyView>, "", [onGroup]>:$group, I32Attr:$root),
             attributes),
        [AttrSizedOperandSegments]> {
  let summary = text;
  let description = [{
    The root rank alone runs it. `group` holds a view for each rank. `%view` is
    `src` or `dst`, and only `comm.treduce` has `acc`.

    ```text
    (%view[[, %acc]], recv(%ping[[, %pong]]), group(%group...) : T...) {...}
    ```
  }];
  let checks = "return collectiveRules(*this, getGroup(), getRoot());";
  let targetChecks = "return stagingRulesForTarget(*this);";
  let guards = "guardCollective(*this, getGroup(), guards);";
}

def TBroadcastOp : Collective<"comm.tbroadcast", "Copies a view to every rank",
                              (ins ReadView:$src), MemWrite> {
  let checks = "return verifyBroadcast(*this);";
}
def CommGatherOp : Collective<"comm.tgather", "Joins the ranks' rows, in order",
                              (ins WrittenView:$dst), MemRead>;
def CommScatterOp : Collective<"comm.tscatter", "Deals rows out to the ranks",
                               (ins ReadView:$src), MemWrite>;
def TReduceOp : Collective<"comm.treduce", "Combines the ranks' views elementwise",
                           (ins WrittenView:$dst, Staging:$acc), MemRead,
                           (ins PTO_ReduceKindAttr:$reduceOp)> {
  let routine = "reduceRoutine(getPong())";
  // The routine is built with its sum, its maximum and its minimum together.
  let targetChecks = [{
    return stagingRulesForTarget(*this).elements(getDst(), "dst", kBasic, kNarrowNumbers);
  }];
}

class SignalOp<string mnemonic, SideEffect effect, dag attributes>
    : PTO_AccessOp<mnemonic, "Pipe::S",
        !con((ins Arg<PTO_AnyView, "", [effect]>:$signal, I32:$value),
             attributes),
        // A wait changes what later reads see, so it is never dead.
        [MemoryEffects<[MemWrite]>]> {
  let assemblyFormat = [{
    `(` $signal `,` $value `:` type($signal) `,` type($value) `)` attr-dict
  }];
  let checks = "return verifySignal(*this, getSignal());";
}

def TNotifyOp
    : SignalOp<"comm.tnotify", MemWrite, (ins PTO_NotifyKindAttr:$notifyOp)> {
  let summary = "Sets a peer's signal, or adds to it";
}

def TWaitOp : SignalOp<"comm.twait", MemRead, (ins PTO_WaitConditionAttr:$cmp)> {
  let summary = "Waits until a signal compares as given";
}

def TTestOp : SignalOp<"comm.ttest", MemRead, (ins PTO_WaitConditionAttr:$cmp)> {
  let summary = "Whether a signal compares as given";
  let results = (outs I1:$result);
  let assemblyFormat = [{
    `(` $signal `,` $value `:` type($signal) `,` type($value) `)` attr-dict
    `->` type($result)
  }];
}

#endif // TILEWRIGHT_DIALECT_PTO_COMMUNICATIONOPS_TD
