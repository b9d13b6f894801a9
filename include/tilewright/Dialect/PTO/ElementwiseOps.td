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
  // When the routine writes its destination before it is done with its sources.
  code apartIf = "";
  let moreAccesses =
      !if(!empty(apartIf), "", "if (" # apartIf # ") keepApart(*this, accesses);");
  let tolerance = "return readsInStep(*this, source, getDst());";
  let guards = "guardElementwise(guards, *this);";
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
                  !con((ins NeededOnA3<"TileBufType()">:$tmp), rest), "PerRow"> {
  let description = [{
    A row-major `vector` holds 32 bytes for each row, which are repeated along
    it. With a col-major one and no `tmp`, a3 overwrites its hidden scratch.
  }];
  code rowRules = [{.expect(!tmpOnA3(*this) || !isRowMajor(getVector()),
      "expects no tmp with a row_major vector on a3")}];
  let targetRules = rowRules;
  let legalization = "legalizeRowVector(rewriter, *this);";
  let more = [{
    TileBufType getScratchInsteadOfHidden();
    bool usesHiddenScratch() { return !getTmp() && getScratchInsteadOfHidden(); }
  }];
  let definitions = [{
    TileBufType $cppClass::getScratchInsteadOfHidden() { return spreadScratch(*this); }
  }];
}
class ColExpand<string mnemonic, string function, string text,
                dag rest = (ins Dst:$dst)>
    : Elementwise<mnemonic, function, text, (ins InPlaceSrc:$src, PerCol:$vector),
                  rest, "PerCol">;

defvar DivRest = WithPrecision<PTO_DivPrecisionAttr>.args;

// a5 does not multiply bytes, and divides neither them nor bf16.
def Multipliable : Takes<"kBasic", "kBasic | kBF16 | kI64">;
def Dividends : Takes<"kBasic", "kBasic | kI64">;

defvar OnA3 = "isA3(*this)";
// a3 fills its destination with the scalar, and then divides.
defvar RealOnA3 = "isRealOnA3(*this)";
defvar PreciseWithTmp = [{.expect(getTmp() || !wantsHighPrecision(*this),
    "expects a tmp for high_precision, but has none")}];

def TAbsOp : Unary<"tabs", "Abs", "`|src|`"> {
  let takes = Takes<"kBasic", "kBasic | kI8">;
  let apartIf = "isIntegerOnA3(*this)";
  let legalization = "legalizeAbs(rewriter, *this);";
}
let takes = Multipliable in
def TNegOp : Unary<"tneg", "Neg", "`-src`">;
def TReluOp : Unary<"trelu", "Relu", "`max(src, 0)`"> {
  let legalization = "legalizeRelu(rewriter, *this);";
}
let takes = Reals in {
def TExpOp : Unary<"texp", "Exp", "`exp(src)`",
                   WithPrecision<PTO_ExpPrecisionAttr>.args>;
def TLogOp : Unary<"tlog", "Log", "`ln(src)`",
                   WithPrecision<PTO_LogPrecisionAttr>.args>;
def TSqrtOp : Unary<"tsqrt", "Sqrt", "`sqrt(src)`",
                    WithPrecision<PTO_SqrtPrecisionAttr>.args>;
}
def TRecipOp : Unary<"trecip", "Recip", "`1 / src`",
                     WithPrecision<PTO_RecipPrecisionAttr>.args> {
  let routine = "divideRoutine(*this)";
  let takes = Dividends;
  let apartIf = RealOnA3;
}
def TRsqrtOp : Unary<"trsqrt", "Rsqrt", "`1 / sqrt(src)`",
    !con((ins A3Scratch:$tmp), WithPrecision<PTO_RsqrtPrecisionAttr>.args)> {
  let takes = Reals;
  let targetRules = PreciseWithTmp #
      ".holds(tmpOnA3(*this), scratchTile(elementOf(getDst()), 1, 1))";
}

def TAddOp : Binary<"tadd", "Add", "`lhs + rhs`">;
def TSubOp : Binary<"tsub", "Sub", "`lhs - rhs`">;
let takes = Multipliable in
def TMulOp : Binary<"tmul", "Mul", "`lhs * rhs`">;
def TDivOp : Binary<"tdiv", "Div", "`lhs / rhs`", DivRest> {
  let takes = Takes<"kReals", "kBasic | kI64">;
}
def TMaxOp : Binary<"tmax", "Max", "`max(lhs, rhs)`">;
def TMinOp : Binary<"tmin", "Min", "`min(lhs, rhs)`">;

def TAddSOp : WithScalar<"tadds", "Add", "`src + scalar`">;
def TSubSOp : WithScalar<"tsubs", "Sub", "`src - scalar`">;
let takes = Multipliable in
def TMulSOp : WithScalar<"tmuls", "Mul", "`src * scalar`">;
def TMaxSOp : WithScalar<"tmaxs", "Max", "`max(src, scalar)`">;
def TMinSOp : WithScalar<"tmins", "Min", "`min(src, scalar)`">;
def TDivSOp : Elementwise<"tdivs", "Div", "`lhs / rhs`, where one is a scalar",
                          (ins TileOrScalar:$lhs, TileOrScalar:$rhs), DivRest> {
  let routine = "divideRoutine(*this)";
  let takes = Dividends;
  let apartIf = RealOnA3;
  // In place, a3 multiplies by the reciprocal. That costs an f32 its last bit at
  // most, but may overflow an f16.
  let tolerance = [{
    return readsInStep(*this, source, getDst()) ||
           (source == getLhs() && elementOf(source).isF32() &&
            isInStep(*this, source, getDst()));
  }];
}

// On a3 these compute on the scalar pipe, between two flags.
defvar ViaScalar = "viaScalarIf(isA3(*this))";

defvar TwoTiles = (ins InPlaceSrc:$lhs, InPlaceSrc:$rhs);
defvar TileAndScalar = (ins InPlaceSrc:$src, PTO_Scalar:$scalar);

// The hardware's library has none of these.
let legalization = "splitSteps(rewriter, *this);" in {
def TAddCOp : Elementwise<"taddc", "AddAdd", "`lhs + rhs + addend`",
                          !con(TwoTiles, (ins Src:$addend))>;
def TSubCOp : Elementwise<"tsubc", "SubAdd", "`lhs - rhs + addend`",
                          !con(TwoTiles, (ins Src:$addend))>;
def TAddSCOp : Elementwise<"taddsc", "AddAdd", "`src + scalar + addend`",
                           !con(TileAndScalar, (ins Src:$addend))>;
def TSubSCOp : Elementwise<"tsubsc", "SubAdd", "`src - scalar + addend`",
                           !con(TileAndScalar, (ins Src:$addend))>;
def TAddReluOp : Binary<"taddrelu", "AddRelu", "`max(lhs + rhs, 0)`"> {
  let targetRules = ".onlyOn(hw::Arch::A3)";
}
}

class WithScratch<string type, dag rest = (ins Dst:$dst)> {
  dag args = !con((ins NeededOnA3<type>:$tmp), rest);
}
// The rules for a `tmp` that holds a value for each of the results.
defvar TmpLikeDst = [{.rowMajor(tmpOnA3(*this), "tmp")
    .sameElements(tmpOnA3(*this), "tmp", getDst(), "dst")
    .covers(isRowMajor(getDst()) ? tmpOnA3(*this) : Value(), "tmp",
            tileType(getDst()).getSpec().validRows,
            tileType(getDst()).getSpec().validCols)}];

let takes = Reals in {
def TLReluOp : WithScalar<"tlrelu", "LeakyRelu", "`src > 0 ? src : src * scalar`">;
def TPReluOp : Elementwise<"tprelu", "LeakyRelu", "`lhs > 0 ? lhs : lhs * rhs`",
                           TwoTiles, WithScratch<"maskScratch(*this)">.args> {
  let apartIf = OnA3;
  let targetRules = [{.covers(tmpOnA3(*this), "tmp", 0,
      llvm::divideCeilSigned(Lines(getDst(), *this).mostLength, 8))}];
}
}

defvar FmodRest = WithPrecision<PTO_FmodPrecisionAttr>.args;
let takes = Takes<"kF32", "kBasic">, apartIf = OnA3 in {
def TFmodOp : Elementwise<"tfmod", "Fmod", "The remainder, with the sign of `lhs`",
                          TwoTiles, FmodRest>;
def TFmodSOp : Elementwise<"tfmods", "Fmod", "The remainder, with the sign of `src`",
                           TileAndScalar, FmodRest>;
}

class Remainder<string mnemonic, dag inputs, int rows>
    : Elementwise<mnemonic, "Rem", "The remainder, with the divisor's sign", inputs,
        WithScratch<"remainderScratch(*this)",
                    WithPrecision<PTO_RemPrecisionAttr>.args>.args> {
  let takes = Takes<"kI32 | kF32", "kBasic | kI64">;
  let apartIf = OnA3;
  let targetRules = ".covers(tmpOnA3(*this), \"tmp\", " # rows #
                    ", Lines(getDst(), *this).mostLength)";
  let legalization = "legalizeRemainder(rewriter, *this);";
  // Integers are copied on a3 in any case.
  let tolerance = "return isIntegerOnA3(*this) || readsInStep(*this, source, getDst());";
}
def TRemOp : Remainder<"trem", TwoTiles, 2>;
def TRemSOp : Remainder<"trems", TileAndScalar, 1>;

class Power<string mnemonic, string text, dag inputs>
    : Elementwise<mnemonic, "Pow", text, inputs,
        WithScratch<"(isRealOnA3(*this) ? resultScratch(*this) : nullptr)",
                    WithPrecision<PTO_PowPrecisionAttr>.args>.args> {
  let routine = ViaScalar;
  let takes = Takes<"kI8 | kI16 | kI32 | kF32",
      "wantsHighPrecision(*this) ? kReals | kBF16 : kBasic | kI8">;
  let apartIf = "true";
  let tolerance = "return !isRealOnA3(*this) && isInStep(*this, source, getDst());";
  let checks = "return verifyPower(*this, getTmp());";
  let targetRules = TmpLikeDst # [{.expect(!isA3(*this) || !wantsHighPrecision(*this),
      "expects the default precision on a3, but has high_precision")}];
}
def TPowOp : Power<"tpow", "`lhs` to the power of `rhs`", TwoTiles>;
def TPowSOp : Power<"tpows", "`src` to the power of `scalar`", TileAndScalar>;

let takes = Takes<"kI8 | kI16 | kI32"> in {
def TNotOp : Unary<"tnot", "Not", "`~src`">;
def TAndOp : Binary<"tand", "And", "`lhs & rhs`">;
def TOrOp : Binary<"tor", "Or", "`lhs | rhs`">;
let apartIf = OnA3 in {
def TAndSOp : WithScalar<"tands", "And", "`src & scalar`">;
def TOrSOp : WithScalar<"tors", "Or", "`src | scalar`">;
let targetRules = TmpLikeDst in {
def TXorOp : Elementwise<"txor", "Xor", "`lhs ^ rhs`", TwoTiles,
                         WithScratch<"resultScratch(*this)">.args>;
def TXorSOp : Elementwise<"txors", "Xor", "`src ^ scalar`", TileAndScalar,
                          WithScratch<"resultScratch(*this)">.args>;
}
}
}
let takes = Integers, routine = ViaScalar in {
def TShlOp : Binary<"tshl", "Shl", "`lhs << rhs`">;
def TShrOp : Binary<"tshr", "Shr", "`lhs >> rhs`">;
}
let takes = Takes<"kI16 | kI32", "kIntegers"> in {
def TShlSOp : WithScalar<"tshls", "Shl", "`src << scalar`">;
def TShrSOp : WithScalar<"tshrs", "Shr", "`src >> scalar`">;
}

def TAxpyOp : PTO_TileOp<"taxpy", "Pipe::V",
    (ins Src:$src, PTO_Scalar:$scalar, Tile<!strconcat("update($_, ", OwnValid, ")")>:$dst)> {
  let summary = "`dst += src * scalar`";
  let checks = "return verifyAxpy(*this);";
  let targetChecks = "return verifyAxpyForTarget(*this);";
  let guards = [{
    requireAllAligned(guards, *this);
    requireWholeIfBoxed(guards, *this, getDst());
  }];
  let tolerance = [{
    return elementOf(source) == elementOf(getDst()) && isInStep(*this, source, getDst());
  }];
}

let takes = AnyNumber in {
def TExpandSOp : Elementwise<"texpands", "Copy", "Fills the valid region",
                             (ins PTO_Scalar:$scalar),
                             (ins Writes<"filledRegion(a, getDst())">:$dst)> {
  let routine = "tileType(getDst()).getSpace() == AddressSpace::Mat"
                " ? Pipe::MTE2 : Pipe::V";
}
def TRowExpandOp : Elementwise<"trowexpand", "Copy", "`dst[i, j] = src[i, 0]`",
                               (ins PerRow:$src), (ins Dst:$dst), "PerRow"> {
  let routine = ViaScalar;
  let targetRules = ".fullOrEmpty(getDst(), \"dst\")";
}
def TColExpandOp : Elementwise<"tcolexpand", "Copy", "`dst[i, j] = src[0, j]`",
                               (ins PerCol:$src), (ins Dst:$dst), "PerCol"> {
  // The first row is then copied onto itself.
  let tolerance = "return true;";
}
}

multiclass Expanding<string suffix, string function, string before,
                     string after = "", dag rest = (ins Dst:$dst)> {
  def TRowExpand # NAME # Op : RowExpand<"trowexpand" # suffix, function,
      "`" # before # "vector[i, 0]" # after # "`", rest> {
    let targetRules = rowRules # !if(!eq(function, "Div"), PreciseWithTmp, "");
  }
  def TColExpand # NAME # Op : ColExpand<"tcolexpand" # suffix, function,
      "`" # before # "vector[0, j]" # after # "`", rest>;
}
let takes = Takes<"kBasic", "kNarrowNumbers"> in {
defm Add : Expanding<"add", "Add", "src[i, j] + ">;
defm Sub : Expanding<"sub", "Sub", "src[i, j] - ">;
defm Mul : Expanding<"mul", "Mul", "src[i, j] * ">;
defm Max : Expanding<"max", "Max", "max(src[i, j], ", ")">;
defm Min : Expanding<"min", "Min", "min(src[i, j], ", ")">;
}
let takes = Takes<"kReals", "kNarrowNumbers"> in
defm Div : Expanding<"div", "Div", "src[i, j] / ", "", DivRest>;
let takes = Reals in
defm ExpDif : Expanding<"expdif", "ExpDif", "exp(src[i, j] - ", ")">;

def TCvtOp : PTO_TileOp<"tcvt", "Pipe::V",
    (ins ReadsInPlace<"convertedRegion(a, *this)">:$src,
         NeededOnA3<"convertScratch(*this)">:$tmp, Dst:$dst,
         OptionalAttr<PTO_RoundModeAttr>:$rmode,
         OptionalAttr<PTO_SaturationModeAttr>:$satmode)> {
  let summary = "Converts to another element type";
  let description = [{
    By default, ties round to even and nothing saturates. From f32 to f32, it
    rounds to an integer.
  }];
  let attributesInside = true;
  let checks = "return verifyConvert(*this);";
  let targetChecks = "return verifyConvertForTarget(*this);";
  let guards = "guardConvert(guards, *this);";
  let legalization = "legalizeConvert(rewriter, *this);";
  let tolerance = "return convertsInPlace(*this);";
  let declarations = [{
    Rounding getRounding();
    /// When the routine is right only if it is called for one line at a time.
    Term goesByLines();
    bool saturates() { return getSatmode() == SaturationMode::On; }
  }];
}

#endif // TILEWRIGHT_DIALECT_PTO_ELEMENTWISEOPS_TD
