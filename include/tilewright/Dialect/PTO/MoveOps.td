//===- MoveOps.td - Loads, stores and copies ------------------------------===//

#ifndef TILEWRIGHT_DIALECT_PTO_MOVEOPS_TD
#define TILEWRIGHT_DIALECT_PTO_MOVEOPS_TD

include "tilewright/Dialect/PTO/OpBase.td"

class Load<string mnemonic, string text, dag offset = (ins), dag hints = (ins)>
    : PTO_FormsOp<mnemonic, "Load", "Pipe::MTE2",
        !con((ins Arg<PTO_PartitionView, "", [MemRead]>:$src), offset,
             (ins Dst:$dst, OptionalAttr<PTO_ViewLayoutAttr>:$layout), hints),
        [MemoryEffects<[MemWrite]>]> {
  let summary = text;
  let checks = "return verifyLoad(*this, getSrc(), getDst());";
}
def TLoadOp : Load<"tload", "Loads the destination's valid region from global memory",
    (ins Optional<AnyTypeOf<[I64, Index]>>:$offset),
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
  let targetChecks = "return verifyTransferForTarget(*this, getDst());";
}
def TPrefetchOp : Load<"tprefetch", "Warms the cache, by loading through a tile"> {
  let description = [{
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
  let targetChecks = "return verifyStoreForTarget(*this);";
  let more = "bool accumulates() { return getAtomicType() == AtomicType::Add; }";
}

// `small` is the operand whose valid region moves.
class LocalMove<string mnemonic, string name, string small, dag args>
    : ScalingMove<mnemonic, name, "moveRoutine(*this, " # small # ")",
        !con(args, (ins OptionalAttr<PTO_AccToVecModeAttr>:$accToVecMode))> {
  let checks = "return verifyMove(*this);";
  let targetChecks = "return verify" # name # "ForTarget(*this);";
}

def TMovOp : LocalMove<"tmov", "Move", "Value()",
    (ins Reads<"movedRegion(a, *this)">:$src, Scale:$scale, Dst:$dst,
         OptionalAttr<PTO_GroupAxisAttr>:$grpAxis)> {
  let addedAttributes = ["grpAxis"];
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
    `vec`.

    ```text
    ins(%src : T[[, %scale : T]]) outs(%dst : T) {...}
    ```
  }];
}

def TExtractOp : LocalMove<"textract", "Extract", "getDst()",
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
  let more = "bool usesHiddenScratch();";
}

def TInsertOp : LocalMove<"tinsert", "Insert", "getSrc()",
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
    The destination's `pad` gives the value. The pipe is MTE2 in `mat`, and
    otherwise V.
  }];
  let checks = "return verifyFillPad(*this);";
}

def TTransOp : PTO_TileOp<"ttrans", "viaScalarIf(isA3(*this))",
    (ins Reads<OwnValid>:$src, NeededOnA3<"transposeScratch(*this)">:$tmp,
         Writes<"{a.cols(getSrc()), a.rows(getSrc())}">:$dst)> {
  let summary = "Transposes the source's valid region";
  let checks = "return verifyTranspose(*this);";
  let targetChecks = "return verifyTransposeForTarget(*this);";
}

def TConcatOp : PTO_TileOp<"tconcat", "concatRoutine(*this)",
    (ins Reads<OwnValid>:$lhs, Reads<OwnValid>:$rhs,
         Writes<"{a.rows(getDst()), a.sum(a.cols(getLhs()), a.cols(getRhs()))}">:$dst)> {
  let summary = "Joins the valid columns of two tiles side by side";
  let checks = "return verifyConcat(*this);";
}

def TConcatIdxOp : PTO_TileOp<"tconcatidx", "indexedConcatRoutine(*this)",
    (ins Reads<"{a.rows(getDst()), {}}">:$lhs, Reads<"{a.rows(getDst()), {}}">:$rhs,
         PerRow:$lhs_lengths, PerRow:$rhs_lengths,
         Writes<"{a.rows(getDst()), {}}">:$dst)> {
  let summary = "Joins two tiles side by side, with lengths given for each row";
  let description = "A length is a number of elements times the size of a length.";
  let checks = "return verifyIndexedConcat(*this);";
}

#endif // TILEWRIGHT_DIALECT_PTO_MOVEOPS_TD
