//===- MoveOps.td - Loads, stores and copies ------------------------------===//

#ifndef TILEWRIGHT_DIALECT_PTO_MOVEOPS_TD
#define TILEWRIGHT_DIALECT_PTO_MOVEOPS_TD

include "tilewright/Dialect/PTO/OpBase.td"

def TLoadOp : PTO_TileOp<"tload", "Pipe::MTE2",
    (ins Arg<PTO_PartitionView, "", [MemRead]>:$src, Dst:$dst),
    [MemoryEffects<[MemWrite]>]> {
  let summary = "Loads the destination's valid region from global memory";
  let checks = "return verifyLoad(*this);";
}

def TStoreOp : PTO_TileOp<"tstore", "storePipe(getSrc())",
    (ins Reads<OwnValid>:$src, Arg<PTO_PartitionView, "", [MemWrite]>:$dst,
         OptionalAttr<PTO_AtomicTypeAttr>:$atomicType)> {
  let summary = "Stores the source's valid region to global memory";
  let description = "From `acc`, it converts to the view's element type.";
  let checks = "return verifyStore(*this);";
  let declarations = [{
    bool accumulates() { return getAtomicType() == AtomicType::Add; }
  }];
}

def TMovOp : PTO_TileOp<"tmov", "movePipe(getSrc(), getDst())",
    (ins Reads<DstValid>:$src, Dst:$dst)> {
  let summary = "Copies a tile, changing its layout or its space";
  let checks = "return verifyMove(*this, getSrc(), getDst());";
}

def TExtractOp : PTO_TileOp<"textract", "movePipe(getSrc(), getDst())",
    (ins Reads<"a.at(getRow(), getCol(), a.valid(getDst()))">:$src,
         Index:$row, Index:$col, Dst:$dst)> {
  let summary = "`dst[i, j] = src[row + i, col + j]`";
  let checks = "return verifyExtract(*this);";
}

def TFillPadOp : PTO_TileOp<"tfillpad", "movePipe(getSrc(), getDst())",
    (ins ReadsInPlace<OwnValid>:$src, Writes<Whole>:$dst)> {
  let summary = "Copies the source's valid region, and pads all the rest";
  let checks = "return verifyFillPad(*this);";
}

def TTransOp : PTO_TileOp<"ttrans", "Pipe::V",
    (ins Reads<OwnValid>:$src, NeededOnA3<"transposeScratch(*this)">:$tmp,
         Writes<"{a.cols(getSrc()), a.rows(getSrc())}">:$dst)> {
  let summary = "Transposes the source's valid region";
  let checks = "return verifyTranspose(*this);";
}

def TConcatOp : PTO_TileOp<"tconcat", "Pipe::V",
    (ins Reads<OwnValid>:$lhs, Reads<OwnValid>:$rhs,
         Writes<"{a.rows(getDst()), a.sum(a.cols(getLhs()), a.cols(getRhs()))}">:$dst)> {
  let summary = "Joins the valid columns of two tiles side by side";
  let checks = "return verifyConcat(*this);";
}

#endif // TILEWRIGHT_DIALECT_PTO_MOVEOPS_TD
