//===- MatmulOps.td - Matrix products -------------------------------------===//

#ifndef TILEWRIGHT_DIALECT_PTO_MATMULOPS_TD
#define TILEWRIGHT_DIALECT_PTO_MATMULOPS_TD

include "tilewright/Dialect/PTO/OpBase.td"

// M and K are the left operand's valid shape. N is the right's valid columns.
defvar Product = "{a.rows(getLhs()), a.cols(getRhs())}";
defvar Factors = (ins Reads<OwnValid>:$lhs,
                      Reads<"{a.cols(getLhs()), a.cols(getRhs())}">:$rhs);

class Matmul<string mnemonic, string text, dag before = (ins)>
    : PTO_TileOp<mnemonic, "Pipe::M",
                 !con(before, Factors, (ins Writes<Product>:$dst)),
                 [MatmulOpInterface]> {
  let summary = text;
  let checks = "return verifyMatmul(*this);";
}

def TMatmulOp : Matmul<"tmatmul", "`lhs * rhs`">;
def TMatmulAccOp : Matmul<"tmatmul.acc", "`addend + lhs * rhs`",
                          (ins ReadsInPlace<Product>:$addend)>;

#endif // TILEWRIGHT_DIALECT_PTO_MATMULOPS_TD
