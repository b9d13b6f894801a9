//===- DebugOps.td - Printing and trapping --------------------------------===//

#ifndef TILEWRIGHT_DIALECT_PTO_DEBUGOPS_TD
#define TILEWRIGHT_DIALECT_PTO_DEBUGOPS_TD

include "tilewright/Dialect/PTO/OpBase.td"

def Printed : Arg<AnyTypeOf<[PTO_TileBuf, PTO_AnyView]>, "", [MemRead]>,
              Effect<!strconcat("read($_, ", Whole, ")")>;

def TPrintOp : PTO_AccessOp<"tprint", "Pipe::S",
    (ins Printed:$src, Arg<Optional<PTO_AnyView>, "", [MemWrite]>:$staging,
         OptionalAttr<PTO_PrintFormatAttr>:$printFormat),
    [MemoryEffects<[MemWrite]>]> {
  let summary = "Prints all of a tile, or a view";
  let description = "A tile that is not in `vec` is first stored to `staging`.";
  let assemblyFormat = [{
    `ins` `(` $src (`,` $staging^)? `:` type($src) (`,` type($staging)^)? `)` attr-dict
  }];
  let checks = "return verifyPrint(*this);";
  let targetChecks = "return verifyPrintForTarget(*this);";
  let guards = "guardPrint(*this, guards);";
}

def PrintOp : PTO_Op<"print", [MemoryEffects<[MemWrite]>]> {
  let summary = "Prints a scalar, as `printf` does";
  let arguments = (ins PTO_Scalar:$value, StrAttr:$format);
  let assemblyFormat = [{
    `ins` `(` custom<Text>($format) `,` $value `:` type($value) `)` attr-dict
  }];
  let hasVerifier = 1;
}

def TrapOp : PTO_Op<"trap"> {
  let summary = "Stops the kernel with an error";
  let assemblyFormat = "attr-dict";
}

#endif // TILEWRIGHT_DIALECT_PTO_DEBUGOPS_TD
