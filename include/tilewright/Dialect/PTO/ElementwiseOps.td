//===- ElementwiseOps.td - Elementwise ops and broadcasts -----------------===//

#ifndef TILEWRIGHT_DIALECT_PTO_ELEMENTWISEOPS_TD
#define TILEWRIGHT_DIALECT_PTO_ELEMENTWISEOPS_TD

include "tilewright/Dialect/PTO/OpBase.td"

// A row-major vector holds 32 bytes for each row, which are repeated along it.
def RowVector : Reads<"rowVector(a, *this)">;
def PerCol : Tile<"readBroadcast($_, {a.one(), a.cols(getDst())})">;
// Either operand of `tdivs` may be the scalar.
def TileOrScalar : AnyTypeOf<[PTO_TileBuf, PTO_Scalar]>,
                   Effect<!strconcat("readInPlace($_, ", DstValid, ")")>;

// `rest` holds the scratch operand, the destination and the attributes.
class Elementwise<string mnemonic, string function, string text, dag inputs,
                  dag rest = (ins Dst:$dst), string broadcast = "None">
    : PTO_TileOp<mnemonic, "Pipe::V", !con(inputs, rest),
                 [ElementwiseOpInterface]> {
  let summary = text;
  Takes takes = Basic;
  // Further calls of the methods of `Rules`.
  code targetRules = "";
  let checks = "return verifyElementwise(*this);";
  let targetChecks = "return elementwiseRules(*this, " # takes.kinds # ")" #
                     targetRules # ";";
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
    : Elementwise<mnemonic, function, text, (ins InPlaceSrc:$src, RowVector:$vector),
                  !con((ins A3Scratch:$tmp), rest), "PerRow"> {
  let description = [{
    A row-major `vector` holds 32 bytes for each row, which are repeated along
    it. Without `tmp`, a3 overwrites its hidden scratch.
  }];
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
let takes = Reals in {
def TExpOp : Unary<"texp", "Exp", "`exp(src)`",
                   WithPrecision<PTO_ExpPrecisionAttr>.args>;
def TLogOp : Unary<"tlog", "Log", "`ln(src)`",
                   WithPrecision<PTO_LogPrecisionAttr>.args>;
def TSqrtOp : Unary<"tsqrt", "Sqrt", "`sqrt(src)`",
                    WithPrecision<PTO_SqrtPrecisionAttr>.args>;
}
def TRecipOp : Elementwise<"trecip", "Recip", "`1 / src`", (ins Src:$src),
                           WithPrecision<PTO_RecipPrecisionAttr>.args>;
def TRsqrtOp : Elementwise<"trsqrt", "Rsqrt", "`1 / sqrt(src)`", (ins Src:$src),
    !con((ins A3Scratch:$tmp), WithPrecision<PTO_RsqrtPrecisionAttr>.args)> {
  let takes = Reals;
}

def TAddOp : Binary<"tadd", "Add", "`lhs + rhs`">;
def TSubOp : Binary<"tsub", "Sub", "`lhs - rhs`">;
def TMulOp : Binary<"tmul", "Mul", "`lhs * rhs`">;
def TDivOp : Binary<"tdiv", "Div", "`lhs / rhs`", DivRest> {
  let takes = Takes<"kReals", "kNumbers">;
}
def TMaxOp : Binary<"tmax", "Max", "`max(lhs, rhs)`">;
def TMinOp : Binary<"tmin", "Min", "`min(lhs, rhs)`">;

def TAddSOp : WithScalar<"tadds", "Add", "`src + scalar`">;
def TSubSOp : WithScalar<"tsubs", "Sub", "`src - scalar`">;
def TMulSOp : WithScalar<"tmuls", "Mul", "`src * scalar`">;
def TMaxSOp : WithScalar<"tmaxs", "Max", "`max(src, scalar)`">;
def TMinSOp : WithScalar<"tmins", "Min", "`min(src, scalar)`">;
def TDivSOp : Elementwise<"tdivs", "Div", "`lhs / rhs`, where one is a scalar",
                          (ins TileOrScalar:$lhs, TileOrScalar:$rhs), DivRest> {
  let routine = "divideRoutine(*this)";
}

// On a3 these compute on the scalar pipe, between two flags.
defvar ViaScalar = "viaScalarIf(isA3(*this))";

def TAddCOp : Elementwise<"taddc", "AddAdd", "`lhs + rhs + addend`",
                          (ins Src:$lhs, Src:$rhs, Src:$addend)>;
def TSubCOp : Elementwise<"tsubc", "SubAdd", "`lhs - rhs + addend`",
                          (ins Src:$lhs, Src:$rhs, Src:$addend)>;
def TAddSCOp : Elementwise<"taddsc", "AddAdd", "`src + scalar + addend`",
                           (ins Src:$src, PTO_Scalar:$scalar, Src:$addend)>;
def TSubSCOp : Elementwise<"tsubsc", "SubAdd", "`src - scalar + addend`",
                           (ins Src:$src, PTO_Scalar:$scalar, Src:$addend)>;
def TAddReluOp : Binary<"taddrelu", "AddRelu", "`max(lhs + rhs, 0)`"> {
  let targetRules = ".onlyOn(hw::Arch::A3)";
}

// The routines of these take several steps, so none of them works in place.
defvar TwoTiles = (ins Src:$lhs, Src:$rhs);
defvar TileAndScalar = (ins Src:$src, PTO_Scalar:$scalar);
class WithScratch<string type, dag rest = (ins Dst:$dst)> {
  dag args = !con((ins NeededOnA3<type>:$tmp), rest);
}

let takes = Reals in {
def TLReluOp : WithScalar<"tlrelu", "LeakyRelu", "`src > 0 ? src : src * scalar`">;
def TPReluOp : Elementwise<"tprelu", "LeakyRelu", "`lhs > 0 ? lhs : lhs * rhs`",
                           TwoTiles, WithScratch<"maskScratch(getDst())">.args>;
}

defvar FmodRest = WithPrecision<PTO_FmodPrecisionAttr>.args;
def TFmodOp : Elementwise<"tfmod", "Fmod", "The remainder, with the sign of `lhs`",
                          TwoTiles, FmodRest>;
def TFmodSOp : Elementwise<"tfmods", "Fmod", "The remainder, with the sign of `src`",
                           TileAndScalar, FmodRest>;

class Remainder<string mnemonic, dag inputs, int rows>
    : Elementwise<mnemonic, "Rem", "The remainder, with the divisor's sign", inputs,
        WithScratch<"rowsOfScratch(getDst(), " # rows # ")",
                    WithPrecision<PTO_RemPrecisionAttr>.args>.args> {
  let takes = Takes<"kI32 | kF32", "kNumbers">;
  let targetRules = ".covers(tmpOnA3(*this), \"tmp\", " # rows #
                    ", validCols(getDst()))";
}
def TRemOp : Remainder<"trem", TwoTiles, 2>;
def TRemSOp : Remainder<"trems", TileAndScalar, 1>;

class Power<string mnemonic, string text, dag inputs>
    : Elementwise<mnemonic, "Pow", text, inputs,
        WithScratch<"powerScratch(getDst())",
                    WithPrecision<PTO_PowPrecisionAttr>.args>.args> {
  let routine = ViaScalar;
  let takes = Takes<"kBasic | kI8", "kNarrowNumbers">;
  let checks = "return verifyPower(*this, getTmp());";
  let targetRules = [{.expect(!isA3(*this) || !wantsHighPrecision(*this),
      "expects the default precision on a3, but has high_precision")}];
}
def TPowOp : Power<"tpow", "`lhs` to the power of `rhs`", TwoTiles>;
def TPowSOp : Power<"tpows", "`src` to the power of `scalar`", TileAndScalar>;

let takes = Integers in {
def TNotOp : Unary<"tnot", "Not", "`~src`">;
def TAndOp : Binary<"tand", "And", "`lhs & rhs`">;
def TOrOp : Binary<"tor", "Or", "`lhs | rhs`">;
def TXorOp : Elementwise<"txor", "Xor", "`lhs ^ rhs`", TwoTiles,
                         WithScratch<"scratchLike(getDst())">.args>;
def TAndSOp : Elementwise<"tands", "And", "`src & scalar`", TileAndScalar>;
def TOrSOp : Elementwise<"tors", "Or", "`src | scalar`", TileAndScalar>;
def TXorSOp : Elementwise<"txors", "Xor", "`src ^ scalar`", TileAndScalar,
                          WithScratch<"scratchLike(getDst())">.args>;
let routine = ViaScalar in {
def TShlOp : Binary<"tshl", "Shl", "`lhs << rhs`">;
def TShrOp : Binary<"tshr", "Shr", "`lhs >> rhs`">;
}
def TShlSOp : WithScalar<"tshls", "Shl", "`src << scalar`">;
def TShrSOp : WithScalar<"tshrs", "Shr", "`src >> scalar`">;
}

def TAxpyOp : PTO_TileOp<"taxpy", "Pipe::V",
    (ins Src:$src, PTO_Scalar:$scalar, Tile<!strconcat("update($_, ", OwnValid, ")")>:$dst)> {
  let summary = "`dst += src * scalar`";
  let checks = "return verifyAxpy(*this);";
  let targetChecks = [{
    return Rules(*this).elements(getDst(), "dst", kReals, kReals | kBF16);
  }];
}

let takes = AnyNumber in {
def TExpandSOp : Elementwise<"texpands", "Copy", "Fills the valid region",
                             (ins PTO_Scalar:$scalar)> {
  let routine = "tileType(getDst()).getSpace() == AddressSpace::Mat"
                " ? Pipe::MTE2 : Pipe::V";
}
def TRowExpandOp : Elementwise<"trowexpand", "Copy", "`dst[i, j] = src[i, 0]`",
                               (ins PerRow:$src), (ins Dst:$dst), "PerRow"> {
  let routine = ViaScalar;
  let targetRules = ".fullOrEmpty(getDst(), \"dst\")";
}
def TColExpandOp : Elementwise<"tcolexpand", "Copy", "`dst[i, j] = src[0, j]`",
                               (ins PerCol:$src), (ins Dst:$dst), "PerCol">;
}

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
let takes = Takes<"kReals", "kNumbers"> in
defm Div : Expanding<"div", "Div", "src[i, j] / ", "", DivRest>;
defm Max : Expanding<"max", "Max", "max(src[i, j], ", ")">;
defm Min : Expanding<"min", "Min", "min(src[i, j], ", ")">;
let takes = Reals in
defm ExpDif : Expanding<"expdif", "ExpDif", "exp(src[i, j] - ", ")">;

def TCvtOp : PTO_TileOp<"tcvt", "Pipe::V",
    (ins Reads<"convertedRegion(a, *this)">:$src,
         NeededOnA3<"convertScratch(*this)">:$tmp, Dst:$dst,
         OptionalAttr<PTO_RoundModeAttr>:$rmode,
         OptionalAttr<PTO_SaturationModeAttr>:$satmode)> {
  let summary = "Converts to another element type";
  let description = [{
    By default, ties round to even and nothing saturates.
  }];
  let attributesInside = true;
  let checks = "return verifyConvert(*this);";
  let targetChecks = "return verifyConvertForTarget(*this);";
  let declarations = [{
    Rounding getRounding();
    bool usesHiddenScratch() { return !getTmp() && getNeededScratch(); }
    bool saturates() { return getSatmode() == SaturationMode::On; }
  }];
}

#endif // TILEWRIGHT_DIALECT_PTO_ELEMENTWISEOPS_TD
