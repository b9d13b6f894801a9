//===- QuantOps.td - Quantisation -----------------------------------------===//

#ifndef TILEWRIGHT_DIALECT_PTO_QUANTOPS_TD
#define TILEWRIGHT_DIALECT_PTO_QUANTOPS_TD

include "tilewright/Dialect/PTO/OpBase.td"

def TQuantOp : PTO_FormsOp<"tquant", "Quant", "Pipe::V",
    (ins Reads<OwnValid>:$src, PerRow:$scale,
         OptionalReads<"{a.rows(getDst()), a.one()}">:$offset, Dst:$dst,
         NeededOnA3<"scratchLike(getSrc())">:$tmp, PTO_QuantKindAttr:$quant_type),
    [AttrSizedOperandSegments]> {
  let summary = "Rounds `src[i, j] * scale[i] + offset[i]` to 8 bits, saturating";
  let description = [{
    On a3 the routine works in `src`, and leaves rubbish there.

    ```text
    ins(%src, %scale[[, %offset]] : T...) outs(%dst[[, %tmp]] : T...) {...}
    ```
  }];
  let moreAccesses = "if (isA3(*this)) a.scratch(getSrcMutable());";
  let checks = "return verifyQuant(*this);";
  let targetChecks = "return verifyQuantForTarget(*this);";
  let guards = [{
    requireAligned(guards, getSrc(), "src");
    requireAligned(guards, getDst(), "dst");
  }];
  let legalization = "legalizeQuant(*this, rewriter);";
}

def TDequantOp : PTO_TileOp<"tdequant", "viaScalarIf(isA3(*this))",
    (ins Src:$src, PerRow:$scale, PerRow:$offset, Dst:$dst)> {
  let summary = "`(src[i, j] - offset[i]) * scale[i]`";
  let checks = "return verifyDequant(*this);";
  let targetChecks = "return verifyDequantForTarget(*this);";
  let guards = [{
    requireAligned(guards, getSrc(), "src");
    requireAligned(guards, getDst(), "dst");
  }];
}

// The routine stores whole vectors, so it writes past the valid regions.
def TQuantMxOp : PTO_TileOp<"tquant.mx", "mxRoutine(*this)",
    (ins Reads<OwnValid>:$src, Dst:$dst, Writes<Whole>:$exponents,
         Writes<Whole>:$maxima, Writes<Whole>:$scales,
         OptionalWrites<Whole>:$boxed_exponents, PTO_QuantKindAttr:$quant_type,
         OptionalAttr<PTO_ScaleRuleAttr>:$quantScaleAlg,
         OptionalAttr<PTO_GroupAxisAttr>:$grpAxis, OptionalAttr<BoolAttr>:$interleave,
         OptionalAttr<PTO_VecStoreModeAttr>:$storeMode)> {
  let summary = "Quantises to 8 or 4 bits, with an exponent for each 32 elements";
  let numIns = "1";
  let declarations = [{
    /// The outputs that the routine writes with rows closer together than their
    /// own, each with the pitch that it uses. Only a parameter's rows can be so.
    ::llvm::SmallVector<std::pair<::mlir::Value, int64_t>> findPacked();
  }];
  let moreAccesses = "zeroPadding(*this, a);";
  let checks = "return verifyQuantMx(*this);";
  let targetChecks = "return verifyQuantMxForTarget(*this);";
  let guards = "requireAllAligned(guards, *this);";
}

#endif // TILEWRIGHT_DIALECT_PTO_QUANTOPS_TD
