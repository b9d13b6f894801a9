//===- SelectOps.td - Comparing and choosing ------------------------------===//

#ifndef TILEWRIGHT_DIALECT_PTO_SELECTOPS_TD
#define TILEWRIGHT_DIALECT_PTO_SELECTOPS_TD

include "tilewright/Dialect/PTO/OpBase.td"

class Compare<string mnemonic, dag rhs>
    : PTO_TileOp<mnemonic, "Pipe::V",
        !con((ins Reads<OwnValid>:$lhs), rhs,
             (ins Writes<"maskRegion(a, getDst(), getLhs())">:$dst,
                  OptionalAttr<PTO_CmpModeAttr>:$cmpMode))> {
  let summary = "A mask of where the valid elements of `lhs` compare as given";
  let description = [{
    A mask has a row for each row, with one bit for each element, the lowest bit
    first. The default comparison is `eq`.
  }];
  let attributesInside = true;
  let checks = "return verifyCompare(*this, getLhs(), getRhs(), getDst());";
  let targetChecks = "return verifyCompareForTarget(*this);";
  let guards = "guardCompare(guards, *this);";
  let legalization = "legalizeCompare(rewriter, *this);";
  let declarations = "CmpMode getMode() { return getCmpMode().value_or(CmpMode::EQ); }";
}
def TCmpOp : Compare<"tcmp", (ins Reads<"a.valid(getLhs())">:$rhs)>;
def TCmpSOp : Compare<"tcmps", (ins PTO_Scalar:$rhs)>;

class Select<string mnemonic, string pipe, dag inputs>
    : PTO_TileOp<mnemonic, pipe,
        !con((ins Reads<"maskRegion(a, getMask(), getDst())">:$mask, InPlaceSrc:$lhs),
             inputs, (ins Dst:$dst))> {
  let summary = "`mask ? lhs : rhs`";
  let checks = "return verifySelect(*this, getMask(), getLhs(), getRhs(), getDst());";
  let tolerance = "return readsInStep(*this, source, getDst());";
}
def TSelOp : Select<"tsel", "Pipe::V",
    (ins InPlaceSrc:$rhs, NeededOnA3<"addressScratch(*this)">:$tmp)> {
  let targetChecks = "return verifySelectForTarget(*this);";
  let guards = "guardSelect(guards, *this);";
}
def TSelSOp : Select<"tsels", "scalarSelectRoutine(*this)",
    (ins NeededOnA3<"scalarScratch(*this)">:$tmp, PTO_Scalar:$rhs)> {
  let targetChecks = [{
    return selectRules(*this, kNumbers & ~kBF16)
        .space(tmpOnA3(*this), "tmp", AddressSpace::Vec);
  }];
  let guards = "requireAllAligned(guards, *this);";
}

class Partial<string mnemonic, string function, dag args>
    : PTO_TileOp<mnemonic, "Pipe::V",
                 !con((ins Reads<OwnValid>:$lhs, Reads<OwnValid>:$rhs), args)> {
  let description = [{
    Where only one source is valid, the result is that source's element. On
    Ascend, one source has the valid shape of `dst`.
  }];
  let checks = "return verifyPartial(*this, getLhs(), getRhs(), getDst());";
  let declarations = [{
    ScalarFunction getFunction() { return ScalarFunction::}] # function # [{; }
  }];
}

foreach function = ["Add", "Mul", "Max", "Min"] in
def TPart # function # Op
    : Partial<"tpart" # !tolower(function), function, (ins Dst:$dst)> {
  let summary = "`t" # !tolower(function) # "` for sources with smaller valid regions";
  let targetChecks = "return partialRules(*this, getDst(), getFunction());";
  let guards = "guardPartial(guards, *this, getLhs(), getRhs(), getDst());";
  let tolerance = "return combinesInPlace(*this, source, getDst());";
}

foreach function = ["Max", "Min"] in
def TPartArg # function # Op
    : Partial<"tpartarg" # !tolower(function), function,
        (ins Reads<"a.valid(getLhs())">:$lhs_indices,
             Reads<"a.valid(getRhs())">:$rhs_indices,
             Dst:$dst, Writes<DstValid>:$dst_indices)> {
  let summary = "`tpart" # !tolower(function) # "`, with the index of each winner";
  let numIns = "4";
  let checks = "return verifyPartialArg(*this);";
  let targetChecks = "return verifyPartialArgForTarget(*this);";
  let guards = "guardPartialArg(guards, *this);";
}

#endif // TILEWRIGHT_DIALECT_PTO_SELECTOPS_TD
