//===- SectionOps.td - Code for one kind of core --------------------------===//

#ifndef TILEWRIGHT_DIALECT_PTO_SECTIONOPS_TD
#define TILEWRIGHT_DIALECT_PTO_SECTIONOPS_TD

include "tilewright/Dialect/PTO/OpBase.td"

class SectionOp<string kind>
    : PTO_Op<"section." # !tolower(kind),
             [NoRegionArguments, NoTerminator, RunsRegionOnce, SectionOpInterface,
              SingleBlock]> {
  let summary = "Code that only the " # !tolower(kind) # " cores run";
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "$region attr-dict";
  let hasVerifier = 1;
  let extraClassDeclaration = "KernelKind getKind() { return KernelKind::" # kind # "; }";
  let extraClassDefinition = [{
    ::llvm::LogicalResult $cppClass::verify() { return verifySection(*this); }
  }];
}
def SectionCubeOp : SectionOp<"Cube">;
def SectionVectorOp : SectionOp<"Vector">;

#endif // TILEWRIGHT_DIALECT_PTO_SECTIONOPS_TD
