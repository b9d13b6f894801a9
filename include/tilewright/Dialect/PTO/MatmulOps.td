//===- MatmulOps.td - Matrix products -------------------------------------===//

#ifndef TILEWRIGHT_DIALECT_PTO_MATMULOPS_TD
#define TILEWRIGHT_DIALECT_PTO_MATMULOPS_TD

include "tilewright/Dialect/PTO/OpBase.td"

defvar Product = "{a.rows(getLhs()), a.cols(getRhs())}";
defvar Lhs = (ins Reads<OwnValid>:$lhs);
defvar Rhs = (ins Reads<"{a.cols(getLhs()), a.cols(getRhs())}">:$rhs);
defvar Factors = !con(Lhs, Rhs);
defvar ScaledFactors = !con(Lhs, (ins Reads<OwnValid>:$lhs_scale),
                            Rhs, (ins Reads<OwnValid>:$rhs_scale));

class Matmul<string mnemonic, string text, dag inputs, bit oneRow>
    : PTO_TileOp<mnemonic, "Pipe::M",
                 !con(inputs, (ins Writes<Product>:$dst,
                                   OptionalAttr<PTO_AccPhaseAttr>:$accPhase,
                                   OptionalAttr<PTO_Tf32ModeAttr>:$tf32_mode)),
                 [MatmulOpInterface]> {
  let addedAttributes = ["tf32_mode"];
  let summary = text # !if(oneRow, ", where `lhs` is one row", "");
  let description = [{
    M and K are the valid shape of `lhs`, and N is the valid columns of `rhs`.
  }];
  let checks = "return verifyMatmul(*this, " # !if(oneRow, "true", "false") # ");";
  let targetChecks = "return verifyMatmulForTarget(*this);";
  let guards = "addMatmulGuards(*this, guards);";
  let legalization = "legalizeMatmul(rewriter, *this);";
}

multiclass Matmuls<string mnemonic, string text, dag factors, bit oneRow> {
  def Op : Matmul<mnemonic, "`" # text # "`", factors, oneRow>;
  def AccOp : Matmul<mnemonic # ".acc", "`addend + " # text # "`",
                     !con((ins ReadsInPlace<Product>:$addend), factors), oneRow>;
  def BiasOp : Matmul<mnemonic # ".bias", "`" # text # " + bias`",
      !con(factors, (ins Reads<"{a.one(), a.cols(getRhs())}">:$bias)), oneRow>;
}

defvar Scaled = "(lhs * lhs_scale) * (rhs * rhs_scale)";
defm TMatmul : Matmuls<"tmatmul", "lhs * rhs", Factors, false>;
defm TMatmulMx : Matmuls<"tmatmul.mx", Scaled, ScaledFactors, false>;
defm TGemv : Matmuls<"tgemv", "lhs * rhs", Factors, true>;
defm TGemvMx : Matmuls<"tgemv.mx", Scaled, ScaledFactors, true>;

def TGetScaleAddrOp : PTO_TileOp<"tget_scale_addr", "Pipe::S",
    (ins PTO_TileBuf:$src, PTO_TileBuf:$dst)> {
  let summary = "Points a `scaling` handle at the scales that go with a factor";
  let checks = [{
    return Rules(*this)
        .space(getSrc(), "src", {AddressSpace::Left, AddressSpace::Right})
        .space(getDst(), "dst", AddressSpace::Scaling);
  }];
  let targetChecks = "return Rules(*this).onlyOn(hw::Arch::A5);";
}

#endif // TILEWRIGHT_DIALECT_PTO_MATMULOPS_TD
