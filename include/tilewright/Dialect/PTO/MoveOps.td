//===- MoveOps.td - Loads, stores and copies ------------------------------===//

#ifndef TILEWRIGHT_DIALECT_PTO_MOVEOPS_TD
#define TILEWRIGHT_DIALECT_PTO_MOVEOPS_TD

include "tilewright/Dialect/PTO/OpBase.td"

class Load<string mnemonic, string text, dag tile, dag hints = (ins)>
    : PTO_FormsOp<mnemonic, "Load", "Pipe::MTE2",
        !con((ins Arg<PTO_PartitionView, "", [MemRead]>:$src), tile,
             (ins OptionalAttr<PTO_ViewLayoutAttr>:$layout), hints),
        [MemoryEffects<[MemWrite]>]> {
  let summary = text;
  let checks = "return verifyLoad(*this, getSrc(), getDst());";
}
def TLoadOp : Load<"tload", "Loads the destination's valid region from global memory",
    (ins Optional<AnyTypeOf<[I64, Index]>>:$offset, Dst:$dst),
    (ins OptionalAttr<PTO_CachePolicyAttr>:$cache_policy,
         OptionalAttr<PTO_LoadHintAttr>:$l2_hint)> {
  let description = [{
    No hint changes a value. With `l2_bypass`, `offset` is added to the address,
    in bytes, to reach a3's uncached mapping of the same data. `l2_hint` is a5's.

    ```text
    ins(%src : T) outs(%dst : T) {...} [[offset = %offset : T]]
    ```
  }];
  let addedAttributes = ["cache_policy", "l2_hint"];
  let targetChecks = "return pto::verifyForTarget(Transfer::of(*this));";
  let guards = "addGuards(Transfer::of(*this), guards);";
  let legalization = "pto::legalize(rewriter, Transfer::of(*this));";
}
def TPrefetchOp : Load<"tprefetch", "Warms the cache, by loading through a tile",
                       (ins Dst:$dst)> {
  let moreAccesses = "a.scratch(getDstMutable());";
  let targetChecks = "return verifyPrefetchForTarget(*this);";
  let description = [{
    It leaves rubbish in all of the tile.

    ```text
    ins(%src : T) outs(%dst : T) {...}
    ```
  }];
}

// What an accumulator is multiplied by on its way out: a `scaling` tile with a
// factor for each column, or an i64 that packs one for all.
def Scale : Optional<AnyTypeOf<[PTO_TileBuf, I64]>>,
            Effect<!strconcat("read($_, ", OwnValid, ")")>;

// A move that may scale and clamp an accumulator.
class ScalingMove<string mnemonic, string name, string pipe, dag args>
    : PTO_FormsOp<mnemonic, name, pipe,
                  !con(args, (ins OptionalAttr<PTO_ReluModeAttr>:$reluPreMode))> {
  let parser = "parseWithTrailer";
  code more = "";
  let declarations = more # [{
    bool clampsAtZero() { return getReluPreMode() == ReluMode::Normal; }
  }];
}

def TStoreOp : ScalingMove<"tstore", "Store", "storePipe(getSrc())",
    (ins Reads<OwnValid>:$src, Scale:$scale,
         Arg<PTO_PartitionView, "", [MemWrite]>:$dst,
         OptionalAttr<PTO_AtomicTypeAttr>:$atomicType,
         OptionalAttr<PTO_StorePhaseAttr>:$stPhase,
         OptionalAttr<PTO_ViewLayoutAttr>:$layout,
         OptionalAttr<PTO_StoreHintAttr>:$l2_hint)> {
  let addedAttributes = ["l2_hint"];
  let summary = "Stores the source's valid region to global memory";
  let description = [{
    From `acc`, it converts to the view's element type. `scale` multiplies an
    accumulator on its way out: it is a `scaling` tile with a factor for each
    column, or an i64 that packs one for all. The pipe is FIX from `acc`, and
    otherwise MTE3.

    ```text
    ins(%src : T [[fp %scale : T]]) outs(%dst : T) {...}
    ins(%src : T, %scale : i64) outs(%dst : T) {...}
    ```
  }];
  let checks = "return verifyStore(*this);";
  let targetChecks = "return pto::verifyForTarget(Transfer::of(*this));";
  let guards = "addGuards(Transfer::of(*this), guards);";
  let legalization = "pto::legalize(rewriter, Transfer::of(*this));";
  let more = "bool accumulates() { return getAtomicType() == AtomicType::Add; }";
}

class LocalMove<string mnemonic, string name, dag args>
    : ScalingMove<mnemonic, name, "moveRoutine(LocalMove::of(*this))",
        !con(args, (ins OptionalAttr<PTO_AccToVecModeAttr>:$accToVecMode))> {
  let moreAccesses = "addSpills(a, *this);";
  let checks = "return verifyMove(*this);";
  let targetChecks = "return pto::verifyForTarget(LocalMove::of(*this));";
  let guards = "addGuards(LocalMove::of(*this), guards);";
  let legalization = "pto::legalize(rewriter, LocalMove::of(*this));";
}

def TMovOp : LocalMove<"tmov", "Move",
    (ins Reads<"boxesExponents() ? a.valid(getSrc()) : movedRegion(a, *this)">:$src, Scale:$scale, Dst:$dst,
         OptionalAttr<PTO_GroupAxisAttr>:$grpAxis)> {
  let addedAttributes = ["grpAxis"];
  let checks = "return boxesExponents() ? verifyBoxing(*this) : verifyMove(*this);";
  let targetChecks = [{
    return boxesExponents() ? verifyBoxingForTarget(*this)
                            : pto::verifyForTarget(LocalMove::of(*this));
  }];
  let guards = "if (!boxesExponents()) addGuards(LocalMove::of(*this), guards);";
  let tolerance = "return copiesOntoItself(*this);";
  let more = [{
    /// Whether this is the form whose second input is scratch, and no scale.
    bool boxesExponents() {
      return isTile(getScale()) &&
             tileType(getScale()).getSpace() != AddressSpace::Scaling;
    }
  }];
  let summary = "Copies a tile, changing its layout or its space";
  let description = [{
    `scale` is as in `tstore`. The pipe is FIX from `acc` or to an unboxed
    `scaling` tile. Otherwise it is MTE1 from `mat`, MTE3 to `mat`, and V within
    `vec`. If the second input is in `vec`, it is scratch, and the op puts the
    exponents of `tquant.mx`, grouped along `grpAxis`, into the boxes of scales.

    ```text
    ins(%src : T[[, %scale : T]]) outs(%dst : T) {...}
    ```
  }];
}

def TExtractOp : LocalMove<"textract", "Extract",
    (ins Reads<"a.at(getRow(), getCol(), movedRegion(a, *this))">:$src,
         Index:$row, Index:$col, Scale:$scale, Dst:$dst)> {
  let summary = "`dst[i, j] = src[row + i, col + j]`";
  let description = [{
    `scale` and the pipe are as in `tmov`, but the scalar pipe moves a single
    element.

    ```text
    ins(%src, %row, %col : T... [[fp %scale : T]]) outs(%dst : T) {...}
    ins(%src, %row, %col, %scale : T..., i64) outs(%dst : T) {...}
    ```
  }];
  let tolerance = "return copiesOntoItself(*this);";
}

def TInsertOp : LocalMove<"tinsert", "Insert",
    (ins Reads<OwnValid>:$src, Index:$row, Index:$col, Scale:$scale,
         Writes<"a.at(getRow(), getCol(), insertedRegion(a, *this))">:$dst,
         OptionalAttr<PTO_InsertModeAttr>:$tinsertMode)> {
  let summary = "`dst[row + i, col + j] = src[i, j]`; the rest is kept";
  let description = [{
    `scale` and the pipe are as in `textract`.

    ```text
    ins(%src, %row, %col : T... [[fp %scale : T]]) outs(%dst : T) {...}
    ins(%src, %row, %col : T... pre_quant %scale : i64) outs(%dst : T) {...}
    ```
  }];
}

def TFillPadOp : PTO_TileOp<"tfillpad", "padRoutine(*this)",
    (ins ReadsInPlace<OwnValid>:$src, Writes<Whole>:$dst)> {
  let summary = "Copies the source's valid region, and pads all the rest";
  let description = [{
    The destination's `pad` gives the value. The pipe is MTE2 in `mat`, where the
    hardware pads only in place, and otherwise V.
  }];
  let checks = "return verifyFillPad(*this);";
  let targetChecks = "return verifyFillPadForTarget(*this);";
  let guards = "addFillPadGuards(*this, guards);";
  let legalization = "legalizeFillPad(rewriter, *this);";
}

def TTransOp : PTO_TileOp<"ttrans", "viaScalarIf(isA3(*this))",
    (ins Reads<OwnValid>:$src, NeededOnA3<"transposeScratch(*this)">:$tmp,
         Writes<"{a.cols(getSrc()), a.rows(getSrc())}">:$dst)> {
  let summary = "Transposes the source's valid region";
  let checks = "return verifyTranspose(*this);";
  let targetChecks = "return verifyTransposeForTarget(*this);";
  let guards = "addBlockGuards(*this, guards);";
}

def TConcatOp : PTO_TileOp<"tconcat", "concatRoutine(*this)",
    (ins Reads<OwnValid>:$lhs, Reads<OwnValid>:$rhs,
         Writes<"{a.rows(getDst()), a.sum(a.cols(getLhs()), a.cols(getRhs()))}">:$dst)> {
  let summary = "Joins the valid columns of two tiles side by side";
  let checks = "return verifyConcat(*this);";
  let targetChecks = "return verifyConcatForTarget(*this);";
  let guards = "addBlockGuards(*this, guards);";
  let legalization = "legalizeConcat(rewriter, *this);";
}

def TConcatIdxOp : PTO_TileOp<"tconcatidx", "indexedConcatRoutine(*this)",
    (ins Reads<"{a.rows(getDst()), {}}">:$lhs, Reads<"{a.rows(getDst()), {}}">:$rhs,
         PerRow:$lhs_lengths, PerRow:$rhs_lengths,
         Writes<"{a.rows(getDst()), {}}">:$dst)> {
  let summary = "Joins two tiles side by side, with lengths given for each row";
  let description = "A length is a number of elements times the size of a length.";
  let checks = "return verifyIndexedConcat(*this);";
  let targetChecks = "return verifyConcatForTarget(*this);";
  let guards = "addBlockGuards(*this, guards);";
}

#endif // TILEWRIGHT_DIALECT_PTO_MOVEOPS_TD
