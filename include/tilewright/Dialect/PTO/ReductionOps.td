//===- ReductionOps.td - Row and column reductions ------------------------===//

#ifndef TILEWRIGHT_DIALECT_PTO_REDUCTIONOPS_TD
#define TILEWRIGHT_DIALECT_PTO_REDUCTIONOPS_TD

include "tilewright/Dialect/PTO/OpBase.td"

class Reduction<string mnemonic, string function, int axis, dag args>
    : PTO_TileOp<mnemonic, "Pipe::V", args, [ReductionOpInterface]> {
  let checks = "return verifyReduction(*this);";
  let declarations = [{
    ScalarFunction getFunction() { return ScalarFunction::}] # function # [{; }
    unsigned getAxis() { return }] # axis # [{; }
  }];
}

class RowReduction<string mnemonic, string function, string text>
    : Reduction<mnemonic, function, 1,
        (ins Reads<OwnValid>:$src, NeededOnA3<"scratchLike(getSrc())">:$tmp,
             Writes<"{a.rows(getSrc()), a.one()}">:$dst)> {
  let summary = "The " # text # " of each valid row, into column 0";
}

def FirstRow : Writes<"{a.one(), a.cols(getSrc())}">;

class ColReduction<string mnemonic, string function, string text,
                   dag rest = (ins FirstRow:$dst)>
    : Reduction<mnemonic, function, 0, !con((ins Reads<OwnValid>:$src), rest)> {
  let summary = "The " # text # " of each valid column, into row 0";
}

def TRowSumOp : RowReduction<"trowsum", "Add", "sum">;
def TRowMaxOp : RowReduction<"trowmax", "Max", "maximum">;
def TRowMinOp : RowReduction<"trowmin", "Min", "minimum">;
def TRowProdOp : RowReduction<"trowprod", "Mul", "product">;

def TColSumOp : ColReduction<"tcolsum", "Add", "sum",
    (ins NeededScratch<"treeScratch(*this)">:$tmp, FirstRow:$dst,
         OptionalAttr<BoolAttr>:$isBinary)> {
  let attributesInside = true;
}
def TColMaxOp : ColReduction<"tcolmax", "Max", "maximum">;
def TColMinOp : ColReduction<"tcolmin", "Min", "minimum">;
def TColProdOp : ColReduction<"tcolprod", "Mul", "product">;

#endif // TILEWRIGHT_DIALECT_PTO_REDUCTIONOPS_TD
