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
  let targetChecks = [{return Rules(*this).elements(getLhs(), "lhs", kBasic, kNumbers);}];
  let declarations = "CmpMode getMode() { return getCmpMode().value_or(CmpMode::EQ); }";
}
def TCmpOp : Compare<"tcmp", (ins Reads<"a.valid(getLhs())">:$rhs)>;
def TCmpSOp : Compare<"tcmps", (ins PTO_Scalar:$rhs)>;

class Select<string mnemonic, string pipe, dag inputs>
    : PTO_TileOp<mnemonic, pipe,
        !con((ins Reads<"maskRegion(a, getMask(), getDst())">:$mask, Src:$lhs), inputs,
             (ins Dst:$dst))> {
  let summary = "`mask ? lhs : rhs`";
  let checks = "return verifySelect(*this, getMask(), getLhs(), getRhs(), getDst());";
  let targetChecks = [{
    return Rules(*this).elements(getDst(), "dst", kBasic | kBF16, kNumbers);
  }];
}
def TSelOp : Select<"tsel", "Pipe::V",
    (ins Src:$rhs, NeededOnA3<"addressScratch(*this)">:$tmp)>;
def TSelSOp : Select<"tsels", "scalarSelectRoutine(*this)",
    (ins NeededOnA3<"scalarScratch(*this)">:$tmp, PTO_Scalar:$rhs)>;

class Partial<string mnemonic, string function, dag args>
    : PTO_TileOp<mnemonic, "Pipe::V",
                 !con((ins Reads<OwnValid>:$lhs, Reads<OwnValid>:$rhs), args)> {
  let description = [{
    Where only one source is valid, the result is that source's element.
  }];
  let checks = "return verifyPartial(*this, getLhs(), getRhs(), getDst());";
  let targetChecks = [{return Rules(*this).elements(getDst(), "dst", kBasic, kNumbers);}];
  let declarations = [{
    ScalarFunction getFunction() { return ScalarFunction::}] # function # [{; }
  }];
}

foreach function = ["Add", "Mul", "Max", "Min"] in
def TPart # function # Op
    : Partial<"tpart" # !tolower(function), function, (ins Dst:$dst)> {
  let summary = "`t" # !tolower(function) # "` for sources with smaller valid regions";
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
}

#endif // TILEWRIGHT_DIALECT_PTO_SELECTOPS_TD
