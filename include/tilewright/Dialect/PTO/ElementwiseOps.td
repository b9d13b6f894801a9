//===- ElementwiseOps.td - Elementwise ops and broadcasts -----------------===//

#ifndef TILEWRIGHT_DIALECT_PTO_ELEMENTWISEOPS_TD
#define TILEWRIGHT_DIALECT_PTO_ELEMENTWISEOPS_TD

include "tilewright/Dialect/PTO/OpBase.td"

def Src : Reads<DstValid>;
def InPlaceSrc : ReadsInPlace<DstValid>;
def PerRow : Reads<"{a.rows(getDst()), a.one()}">;
def PerCol : Reads<"{a.one(), a.cols(getDst())}">;
// Either operand of `tdivs` may be the scalar.
def TileOrScalar : AnyTypeOf<[PTO_TileBuf, PTO_Scalar]>,
                   Effect<!strconcat("readInPlace($_, ", DstValid, ")")>;

// `rest` holds the scratch operand, the destination and the attributes.
class Elementwise<string mnemonic, string function, string text, dag inputs,
                  dag rest = (ins Dst:$dst), string broadcast = "None">
    : PTO_TileOp<mnemonic, "Pipe::V", !con(inputs, rest),
                 [ElementwiseOpInterface]> {
  let summary = text;
  let checks = "return verifyElementwise(*this);";
  code more = "";
  let declarations = more # [{
    ScalarFunction getFunction() { return ScalarFunction::}] # function # [{; }
    Broadcast getBroadcast() { return Broadcast::}] # broadcast # [{; }
    ::mlir::OperandRange getInputs() {
      return (*this)->getOperands().take_front(}] # !size(inputs) # [{);
    }
  }];
}

class WithPrecision<Attr precision> {
  dag args = (ins Dst:$dst, OptionalAttr<precision>:$precisionType);
}

class Unary<string mnemonic, string function, string text,
            dag rest = (ins Dst:$dst)>
    : Elementwise<mnemonic, function, text, (ins InPlaceSrc:$src), rest>;
class Binary<string mnemonic, string function, string text,
             dag rest = (ins Dst:$dst)>
    : Elementwise<mnemonic, function, text,
                  (ins InPlaceSrc:$lhs, InPlaceSrc:$rhs), rest>;
class WithScalar<string mnemonic, string function, string text>
    : Elementwise<mnemonic, function, text,
                  (ins InPlaceSrc:$src, PTO_Scalar:$scalar)>;
class RowExpand<string mnemonic, string function, string text,
                dag rest = (ins Dst:$dst)>
    : Elementwise<mnemonic, function, text, (ins InPlaceSrc:$src, PerRow:$vector),
                  !con((ins A3Scratch:$tmp), rest), "PerRow"> {
  let more = "bool usesHiddenScratch() { return !getTmp(); }";
}
class ColExpand<string mnemonic, string function, string text,
                dag rest = (ins Dst:$dst)>
    : Elementwise<mnemonic, function, text, (ins InPlaceSrc:$src, PerCol:$vector),
                  rest, "PerCol">;

defvar DivRest = WithPrecision<PTO_DivPrecisionAttr>.args;

def TAbsOp : Unary<"tabs", "Abs", "`|src|`">;
def TNegOp : Unary<"tneg", "Neg", "`-src`">;
def TReluOp : Unary<"trelu", "Relu", "`max(src, 0)`">;
def TExpOp : Unary<"texp", "Exp", "`exp(src)`",
                   WithPrecision<PTO_ExpPrecisionAttr>.args>;
def TLogOp : Unary<"tlog", "Log", "`ln(src)`",
                   WithPrecision<PTO_LogPrecisionAttr>.args>;
def TSqrtOp : Unary<"tsqrt", "Sqrt", "`sqrt(src)`",
                    WithPrecision<PTO_SqrtPrecisionAttr>.args>;
def TRecipOp : Elementwise<"trecip", "Recip", "`1 / src`", (ins Src:$src),
                           WithPrecision<PTO_RecipPrecisionAttr>.args>;
def TRsqrtOp : Elementwise<"trsqrt", "Rsqrt", "`1 / sqrt(src)`", (ins Src:$src),
    !con((ins A3Scratch:$tmp), WithPrecision<PTO_RsqrtPrecisionAttr>.args)>;

def TAddOp : Binary<"tadd", "Add", "`lhs + rhs`">;
def TSubOp : Binary<"tsub", "Sub", "`lhs - rhs`">;
def TMulOp : Binary<"tmul", "Mul", "`lhs * rhs`">;
def TDivOp : Binary<"tdiv", "Div", "`lhs / rhs`", DivRest>;
def TMaxOp : Binary<"tmax", "Max", "`max(lhs, rhs)`">;
def TMinOp : Binary<"tmin", "Min", "`min(lhs, rhs)`">;

def TAddSOp : WithScalar<"tadds", "Add", "`src + scalar`">;
def TSubSOp : WithScalar<"tsubs", "Sub", "`src - scalar`">;
def TMulSOp : WithScalar<"tmuls", "Mul", "`src * scalar`">;
def TMaxSOp : WithScalar<"tmaxs", "Max", "`max(src, scalar)`">;
def TMinSOp : WithScalar<"tmins", "Min", "`min(src, scalar)`">;
def TDivSOp : Elementwise<"tdivs", "Div", "`lhs / rhs`, where one is a scalar",
                          (ins TileOrScalar:$lhs, TileOrScalar:$rhs), DivRest>;

def TExpandSOp : Elementwise<"texpands", "Copy", "Fills the valid region",
                             (ins PTO_Scalar:$scalar)>;
def TRowExpandOp : Elementwise<"trowexpand", "Copy", "`dst[i, j] = src[i, 0]`",
                               (ins PerRow:$src), (ins Dst:$dst), "PerRow">;
def TColExpandOp : Elementwise<"tcolexpand", "Copy", "`dst[i, j] = src[0, j]`",
                               (ins PerCol:$src), (ins Dst:$dst), "PerCol">;

multiclass Expanding<string suffix, string function, string before,
                     string after = "", dag rest = (ins Dst:$dst)> {
  def TRowExpand # NAME # Op : RowExpand<"trowexpand" # suffix, function,
      "`" # before # "vector[i, 0]" # after # "`", rest>;
  def TColExpand # NAME # Op : ColExpand<"tcolexpand" # suffix, function,
      "`" # before # "vector[0, j]" # after # "`", rest>;
}
defm Add : Expanding<"add", "Add", "src[i, j] + ">;
defm Sub : Expanding<"sub", "Sub", "src[i, j] - ">;
defm Mul : Expanding<"mul", "Mul", "src[i, j] * ">;
defm Div : Expanding<"div", "Div", "src[i, j] / ", "", DivRest>;
defm Max : Expanding<"max", "Max", "max(src[i, j], ", ")">;
defm Min : Expanding<"min", "Min", "min(src[i, j], ", ")">;
defm ExpDif : Expanding<"expdif", "ExpDif", "exp(src[i, j] - ", ")">;

def TCvtOp : PTO_TileOp<"tcvt", "Pipe::V",
    (ins Src:$src, NeededOnA3<"convertScratch(*this)">:$tmp, Dst:$dst,
         OptionalAttr<PTO_RoundModeAttr>:$rmode,
         OptionalAttr<PTO_SaturationModeAttr>:$satmode)> {
  let summary = "Converts to another element type";
  let attributesInside = true;
  let checks = "return verifyConvert(*this);";
  let declarations = [{
    Rounding getRounding();
    bool saturates() { return getSatmode() == SaturationMode::On; }
  }];
}

#endif // TILEWRIGHT_DIALECT_PTO_ELEMENTWISEOPS_TD
