//===- FifoBase.td - What the two forms of FIFO ops share -----------------===//

#ifndef TILEWRIGHT_DIALECT_PTO_FIFOBASE_TD
#define TILEWRIGHT_DIALECT_PTO_FIFOBASE_TD

include "tilewright/Dialect/PTO/OpBase.td"

def PTO_Entry : AnyTypeOf<[PTO_TileBuf, PTO_TensorView], "tile or tensor view">;
def SentEntry : Arg<PTO_Entry, "", [MemRead]>, Effect<!strconcat("read($_, ", OwnValid, ")")>;
// The producer may overwrite a slot as soon as it is freed.
def FreedEntry : Arg<Optional<PTO_TensorView>, "", [MemWrite]>;

// What both forms of a FIFO's declaration have.
defvar InitTraits = [AttrSizedOperandSegments, FifoInitOpInterface,
                     DeclareOpInterfaceMethods<TargetOpInterface, ["legalize"]>];
defvar InitForTarget = [{
  ::llvm::LogicalResult $cppClass::verifyForTarget() {
    return verifyFifoInitForTarget(*this);
  }
  void $cppClass::legalize(::mlir::RewriterBase &rewriter) {
    legalizeFifoInit(*this, rewriter);
  }
}];

class FifoOpBase<string mnemonic, string action, dag args, list<Trait> traits>
    : PTO_AccessOp<mnemonic, "fifoPipe(*this)", !con(args, (ins I8Attr:$split)),
                   !listconcat(traits, [FifoOpInterface, MemoryEffects<[MemWrite]>])> {
  let description = [{
    `split` is 0 for the whole tile, 1 for its upper and lower halves, one for
    each vector core, and 2 for its left and right halves. 3 and 4 are the same
    for odd extents. A push is on FIX from the cube core, and on MTE3 from a
    vector core.
  }];
  let checks = "return verifyFifoOp(*this);";
  let targetChecks = "return verifyFifoOpForTarget(*this);";
  defvar pushes = !eq(action, "Push");
  let guards = !if(pushes, "guardPush(*this, guards);", "");
  let legalization = !if(pushes, "legalizePush(*this, rewriter);", "");
  code members = "";
  let declarations = members # [{
    FifoAction getAction() { return FifoAction::}] # action # [{; }
  }];
}

#endif // TILEWRIGHT_DIALECT_PTO_FIFOBASE_TD
