//===- ReductionOps.td - Row and column reductions ------------------------===//

#ifndef TILEWRIGHT_DIALECT_PTO_REDUCTIONOPS_TD
#define TILEWRIGHT_DIALECT_PTO_REDUCTIONOPS_TD

include "tilewright/Dialect/PTO/OpBase.td"

class Reduction<string mnemonic, string function, int axis, dag args>
    : PTO_TileOp<mnemonic, "Pipe::V", args, [ReductionOpInterface]> {
  let checks = "return verifyReduction(*this);";
  let targetChecks = "return reductionRules(*this);";
  let guards = "guardReduction(guards, *this, getSrc(), getDst(), getAxis());";
  let declarations = [{
    ScalarFunction getFunction() { return ScalarFunction::}] # function # [{; }
    unsigned getAxis() { return }] # axis # [{; }
  }];
}

defvar DropShortScratch = "dropShortScratch(rewriter, *this);";

class RowReduction<string mnemonic, string function, string text>
    : Reduction<mnemonic, function, 1,
        (ins Reads<OwnValid>:$src, NeededOnA3<"rowScratch(*this)">:$tmp,
             Writes<"{a.rows(getSrc()), a.one()}">:$dst)> {
  let summary = "The " # text # " of each valid row, into column 0";
  let routine = "rowRoutine(*this)";
  let legalization = DropShortScratch;
}

def FirstRow : Writes<"{a.one(), a.cols(getSrc())}">;

class ColReduction<string mnemonic, string function, string text,
                   dag rest = (ins FirstRow:$dst)>
    : Reduction<mnemonic, function, 0, !con((ins ReadsInPlace<OwnValid>:$src), rest)> {
  let summary = "The " # text # " of each valid column, into row 0";
  // The routine starts from a copy of the first row.
  let tolerance = "return true;";
}

def TRowSumOp : RowReduction<"trowsum", "Add", "sum">;
def TRowMaxOp : RowReduction<"trowmax", "Max", "maximum">;
def TRowMinOp : RowReduction<"trowmin", "Min", "minimum">;
def TRowProdOp : RowReduction<"trowprod", "Mul", "product">;

def TColSumOp : ColReduction<"tcolsum", "Add", "sum",
    (ins NeededScratch<"treeScratch(*this)">:$tmp, FirstRow:$dst,
         OptionalAttr<BoolAttr>:$isBinary)> {
  let attributesInside = true;
  let targetChecks = "return verifyColumnSumForTarget(*this);";
  let legalization = DropShortScratch;
}
def TColMaxOp : ColReduction<"tcolmax", "Max", "maximum">;
def TColMinOp : ColReduction<"tcolmin", "Min", "minimum">;
def TColProdOp : ColReduction<"tcolprod", "Mul", "product">;

class ArgReduction<string mnemonic, string function, int axis, string scratch,
                   string region>
    : PTO_TileOp<mnemonic, !if(axis, "viaScalarIf(isA3(*this))", "Pipe::V"),
        (ins Reads<OwnValid>:$src, NeededOnA3<scratch>:$tmp, Writes<region>:$dst)> {
  let summary = "The index of the first " # !tolower(function) # "imum of each " #
                !if(axis, "valid row", "valid column");
  let checks = "return verifyArgReduction(*this, getSrc(), getDst());";
  let targetChecks =
      "return verifyArgReductionForTarget(*this, getSrc(), getDst(), getAxis());";
  let guards = "guardArgReduction(guards, *this, getSrc(), getDst(), getAxis());";
  let legalization = !if(axis, DropShortScratch, "legalizeColumnArg(rewriter, *this);");
  let declarations = [{
    ScalarFunction getFunction() { return ScalarFunction::}] # function # [{; }
    unsigned getAxis() { return }] # axis # [{; }
  }];
}

foreach function = ["Max", "Min"] in {
def TRowArg # function # Op
    : ArgReduction<"trowarg" # !tolower(function), function, 1,
                   "rowArgScratch(*this, getSrc())", "{a.rows(getSrc()), a.one()}">;
def TColArg # function # Op
    : ArgReduction<"tcolarg" # !tolower(function), function, 0,
                   "columnArgScratch(*this, getSrc())", "{a.one(), a.cols(getSrc())}">;
}

def THistogramOp : PTO_TileOp<"thistogram", "Pipe::V",
    (ins Reads<OwnValid>:$src, Reads<Whole>:$filter,
         Writes<"{a.rows(getSrc()), a.constant(kBins)}">:$dst,
         OptionalAttr<I32Attr>:$byte, OptionalAttr<BoolAttr>:$isMSB)> {
  let summary = "Running counts of the values of one byte of each row's elements";
  let description = [{
    Only the elements whose higher bytes are those in `filter` count. `isMSB` is
    an older way to say byte 1, or byte 0.
  }];
  let checks = "return verifyHistogram(*this);";
  let targetChecks = "return verifyHistogramForTarget(*this);";
  let guards = "guardHistogram(guards, *this);";
  let declarations = [{
    static constexpr int64_t kBins = 256;
    uint32_t getCountedByte() { return getByte().value_or(getIsMSB().value_or(true)); }
  }];
}

#endif // TILEWRIGHT_DIALECT_PTO_REDUCTIONOPS_TD
