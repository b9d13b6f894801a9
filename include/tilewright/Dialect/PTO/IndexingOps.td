//===- IndexingOps.td - Single elements, gathers and sorts ----------------===//

#ifndef TILEWRIGHT_DIALECT_PTO_INDEXINGOPS_TD
#define TILEWRIGHT_DIALECT_PTO_INDEXINGOPS_TD

include "tilewright/Dialect/PTO/OpBase.td"

def TGetValOp : PTO_AccessOp<"tgetval", "Pipe::S",
    (ins Reads<"a.element(getSrc(), getOffset())">:$src, Index:$offset)> {
  let summary = "Reads the element at a flat offset";
  let results = (outs PTO_Scalar:$value);
  let assemblyFormat = [{
    `ins` `(` $src `,` $offset `:` qualified(type($src)) `,` type($offset) `)`
    `outs` `:` type($value) attr-dict
  }];
  let checks = "return verifyElement(*this, getSrc(), getValue());";
}

def TSetValOp : PTO_TileOp<"tsetval", "Pipe::S",
    (ins Index:$offset, PTO_Scalar:$value,
         Writes<"a.element(getDst(), getOffset())">:$dst)> {
  let summary = "Writes the element at a flat offset, and keeps the rest";
  let checks = "return verifyElement(*this, getDst(), getValue());";
}

def TCIOp : PTO_TileOp<"tci", "sequencePipe(*this)",
    (ins AnyInteger:$start, NeededOnA3<"sequenceScratch(*this)">:$tmp,
         Writes<"{a.one(), a.cols(getDst())}">:$dst,
         OptionalAttr<BoolAttr>:$descending)> {
  let summary = "Fills one row with consecutive integers";
  let checks = "return verifySequence(*this);";
}

def TGatherOp : PTO_TileOp<"tgather", "Pipe::V",
    (ins Reads<Whole>:$src, Reads<DstValid>:$indices,
         NeededOnA3<"scratchLike(getIndices())">:$tmp, Dst:$dst)> {
  let summary = "`dst[i, j]` is the source's element at flat offset `indices[i, j]`";
  let checks = "return verifyGather(*this);";
}

def TSort32Op : PTO_TileOp<"tsort32", "Pipe::V",
    (ins Reads<OwnValid>:$src, Reads<OwnValid>:$indices,
         NeededScratch<"sortScratch(*this)">:$tmp,
         Writes<"sortedPairs(a, *this)">:$dst)> {
  let summary = "Sorts each run of 32 into descending 8-byte (value, index) pairs";
  let checks = "return verifySort(*this, getSrc(), getDst());";
}

def TMrgSortOp : PTO_TileOp<"tmrgsort", "Pipe::V",
    (ins Reads<OwnValid>:$src, AnyInteger:$block_length,
         Writes<"a.valid(getSrc())">:$dst)> {
  let summary = "Merges each four adjacent sorted blocks of pairs";
  let checks = "return verifySort(*this, getSrc(), getDst());";
}

#endif // TILEWRIGHT_DIALECT_PTO_INDEXINGOPS_TD
