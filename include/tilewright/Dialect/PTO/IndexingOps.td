//===- IndexingOps.td - Single elements, generators, gathers and sorts ----===//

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
  let targetChecks = [{
    return Rules(*this).rowMajor(getDst(), "dst").holds(tmpOnA3(*this), getNeededScratch());
  }];
  let guards = [{if (getPipe() == Pipe::V) requireAligned(guards, getDst(), "dst");}];
}

def TTriOp : PTO_TileOp<"ttri", "Pipe::V",
    (ins AnyInteger:$diagonal, Dst:$dst, OptionalAttr<I32Attr>:$upperOrLower)> {
  let summary = "Ones on and below a diagonal, or on and above it; zeros elsewhere";
  let description = [{
    They are above if `upperOrLower` is 1.
  }];
  let attributesInside = true;
  let checks = "return verifyTriangle(*this);";
  let targetChecks = [{return Rules(*this).elements(getDst(), "dst", kBasic, kNumbers);}];
  let guards = [{requireAligned(guards, getDst(), "dst");}];
  let declarations = "bool isUpper() { return getUpperOrLower() == 1U; }";
}

def TRandomOp : PTO_TileOp<"trandom", "Pipe::V",
    (ins I32:$key0, I32:$key1, I32:$counter0, I32:$counter1, I32:$counter2,
         I32:$counter3, Dst:$dst, OptionalAttr<I32Attr>:$rounds)> {
  let summary = "Fills a tile from a counter-based generator, in 10 or 7 rounds";
  let attributesInside = true;
  let checks = "return verifyRandom(*this);";
  let targetChecks = "return Rules(*this).onlyOn(hw::Arch::A5);";
  let guards = [{requireAligned(guards, getDst(), "dst");}];
}

defvar Pattern = (ins OptionalAttr<PTO_MaskPatternAttr>:$maskPattern,
                      OptionalAttr<StrAttr>:$axis);

def TGatherOp : PTO_FormsOp<"tgather", "Gather", "gatherPipe(*this)",
    !con((ins Reads<"getIndices() ? a.whole(getSrc()) : a.valid(getSrc())">:$src,
              OptionalReads<DstValid>:$indices,
              Optional<PTO_Scalar>:$threshold,
              NeededOnA3<"gatherScratch(*this)">:$tmp,
              Writes<"getCounts() ? Region2D{} : a.valid(getDst())">:$dst,
              OptionalWrites<Somewhere>:$counts,
              OptionalAttr<PTO_CmpModeAttr>:$cmpMode, OptionalAttr<I32Attr>:$offset),
         Pattern),
    [AttrSizedOperandSegments]> {
  let summary = "Picks elements by index, by a pattern or by a comparison";
  let description = [{
    With `indices`, `dst[i, j]` is the source's element at flat offset
    `indices[i, j]`. With `maskPattern`, it takes every element, every second or
    every fourth. With `threshold`, each row of `dst` lists where the source's
    row compares as given, from `offset` on, and `counts` says how many. `axis`
    is "row" if the pattern runs along each row, and "col" if down each column.

    ```text
    ins(%src, %indices[[, %tmp]] : T...) outs(%dst : T)
    ins(%src, {maskPattern = $maskPattern} : T[[, $axis]]) outs(%dst : T)
    ins(%src, %threshold, %tmp : T...) outs(%dst, %counts : T, T) {...}
    ```
  }];
  let checks = "return verifyGather(*this);";
  let targetChecks = "return verifyGatherForTarget(*this);";
  let guards = "guardGather(*this, guards);";
  let tolerance = "return gathersInPlace(*this, source);";
}

def TGatherBOp : PTO_TileOp<"tgatherb", "gatherBlocksPipe(*this)",
    (ins Reads<Whole>:$src, Reads<Whole>:$offsets, Dst:$dst)> {
  let summary = "Each 32 bytes of a row come from the source, at a byte offset";
  let description = "The offsets count from the source's first element, gaps included.";
  let checks = "return verifyGatherBlocks(*this);";
  let targetChecks = "return verifyGatherBlocksForTarget(*this);";
  let guards = "guardGatherBlocks(*this, guards);";
}

def TScatterOp : PTO_FormsOp<"tscatter", "Scatter", "viaScalarIf(isA3(*this))",
    !con((ins Reads<OwnValid>:$src, OptionalReads<"a.valid(getSrc())">:$indices,
              Writes<Whole>:$dst), Pattern)> {
  let summary = "Zeroes a tile, and puts elements in it by index or by a pattern";
  let description = [{
    It is the inverse of the same form of `tgather`.

    ```text
    ins(%src, %indices : T, T) outs(%dst : T)
    ins(%src, {maskPattern = $maskPattern} : T[[, $axis]]) outs(%dst : T)
    ```
  }];
  let parser = "parseWithTrailer";
  let checks = "return verifyScatter(*this);";
  let targetChecks = "return verifyScatterForTarget(*this);";
  let guards = "guardScatter(*this, guards);";
}

def TSort32Op : PTO_TileOp<"tsort32", "Pipe::V",
    (ins Reads<OwnValid>:$src, Reads<OwnValid>:$indices,
         NeededScratch<"sortScratch(*this)">:$tmp,
         Writes<"sortedPairs(a, *this)">:$dst)> {
  let summary = "Sorts each run of 32 into descending 8-byte (value, index) pairs";
  let checks = "return verifySort(*this, getSrc(), getDst());";
  let targetChecks = "return verifySortForTarget(*this);";
  let guards = "guardSort(*this, guards);";
  let legalization = "legalizeSort(*this, rewriter);";
}

def SortedLists : Variadic<PTO_TileBuf>, Effect<"readEach($_)">;

def TMrgSortOp : PTO_FormsOp<"tmrgsort", "Merge", "mergeRoutine(*this)",
    (ins SortedLists:$lists, Optional<AnyInteger>:$block_length,
         NeededScratch<"mergeScratch(*this)">:$tmp,
         Writes<"a.valid(getBlockLength() ? getSrc() : getDst())">:$dst,
         Optional<FixedVectorOfLengthAndType<[4], [I16]>>:$executed,
         OptionalAttr<BoolAttr>:$exhausted),
    [AttrSizedOperandSegments]> {
  let summary = "Merges sorted lists of pairs";
  let description = [{
    With `block_length`, it merges each four adjacent blocks of one tile.
    Without, it merges two to four tiles. With `exhausted`, it then stops when
    one runs out, and `executed` says how many pairs each has given.

    ```text
    ins(%lists, %block_length : T, T) outs(%dst : T)
    ins(%lists..., %tmp {...} : T...) outs(%dst, %executed : T, T)
    ins(%lists... no_tmp {...} : T...) outs(%dst, %executed : T, T)
    ```
  }];
  let checks = "return verifyMerge(*this);";
  let targetChecks = "return verifyMergeForTarget(*this);";
  let guards = "guardMerge(*this, guards);";
  // Lists are merged into `tmp` before `dst` is touched.
  let tolerance = "return !getBlockLength();";
  let declarations = "::mlir::Value getSrc() { return getLists().front(); }";
}

#endif // TILEWRIGHT_DIALECT_PTO_INDEXINGOPS_TD
