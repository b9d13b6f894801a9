//===- FlagOps.td - Ordering between a core's pipes -----------------------===//

#ifndef TILEWRIGHT_DIALECT_PTO_FLAGOPS_TD
#define TILEWRIGHT_DIALECT_PTO_FLAGOPS_TD

include "tilewright/Dialect/PTO/OpBase.td"

class FlagOp<string mnemonic, bit sets, dag args, string event>
    : PTO_Op<mnemonic, [OnlyOrders, FlagOpInterface]> {
  let summary = !if(sets,
      "Sets a flag once the first pipe has finished its earlier work",
      "Stalls the second pipe until a flag is set, and clears it");
  let arguments = args;
  let hasVerifier = 1;
  code pipes = "";
  let extraClassDeclaration = pipes # [{
    bool sets() { return }] # !if(sets, "true", "false") # [{; }
    ::mlir::OpFoldResult getEvent() { return }] # event # [{; }
  }];
  let extraClassDefinition = [{
    ::llvm::LogicalResult $cppClass::verify() { return verifyFlag(*this); }
  }];
}

defvar Pipes = (ins PTO_PipeAttr:$src_pipe, PTO_PipeAttr:$dst_pipe);
defvar StaticEvent = "eventNumber(getEventIdAttr())";

class StaticFlagOp<string mnemonic, bit sets>
    : FlagOp<mnemonic, sets, !con(Pipes, (ins PTO_EventAttr:$event_id)), StaticEvent> {
  let assemblyFormat = [{
    `[` custom<Case>($src_pipe) `,` custom<Case>($dst_pipe) `,`
    custom<Case>($event_id) `]` attr-dict
  }];
}
def SetFlagOp : StaticFlagOp<"set_flag", true>;
def WaitFlagOp : StaticFlagOp<"wait_flag", false>;

class DynamicFlagOp<string mnemonic, bit sets>
    : FlagOp<mnemonic, sets, !con(Pipes, (ins Index:$event_id)), "getEventId()"> {
  let description = "The event's number is a value.";
  let assemblyFormat = [{
    `[` custom<Case>($src_pipe) `,` custom<Case>($dst_pipe) `,` $event_id `]` attr-dict
  }];
}
def SetFlagDynOp : DynamicFlagOp<"set_flag_dyn", true>;
def WaitFlagDynOp : DynamicFlagOp<"wait_flag_dyn", false>;

class EventOp<string mnemonic, bit sets>
    : FlagOp<mnemonic, sets,
             (ins PTO_AnyWorkAttr:$src_op, PTO_AnyWorkAttr:$dst_op,
                  PTO_EventAttr:$event_id), StaticEvent> {
  let description = "The pipes are named by the kind of work that they do.";
  let assemblyFormat = [{
    `[` custom<Work>($src_op) `,` custom<Work>($dst_op) `,` $event_id `]` attr-dict
  }];
  let pipes = [{
    Pipe getSrcPipe() { return pipeOfWork(getSrcOp()); }
    Pipe getDstPipe() { return pipeOfWork(getDstOp()); }
  }];
}
def RecordEventOp : EventOp<"record_event", true>;
def WaitEventOp : EventOp<"wait_event", false>;

def BarrierOp : PTO_Op<"barrier", [OnlyOrders, BarrierOpInterface]> {
  let summary = "Waits until a pipe has finished its work";
  let arguments = (ins PTO_PipeAttr:$pipe);
  let assemblyFormat = "$pipe attr-dict";
}

def BarrierSyncOp : PTO_Op<"barrier_sync", [OnlyOrders, BarrierOpInterface]> {
  let summary = "A barrier on the pipe that does a kind of work";
  let arguments = (ins PTO_AnyWorkAttr:$op_type);
  let assemblyFormat = "`[` custom<Work>($op_type) `]` attr-dict";
  let extraClassDeclaration = "Pipe getPipe() { return pipeOfWork(getOpType()); }";
}

#endif // TILEWRIGHT_DIALECT_PTO_FLAGOPS_TD
