//===- PTODialect.td - The users' format ----------------------------------===//

#ifndef TILEWRIGHT_DIALECT_PTO_PTODIALECT_TD
#define TILEWRIGHT_DIALECT_PTO_PTODIALECT_TD

include "mlir/IR/DialectBase.td"

def PTO_Dialect : Dialect {
  let name = "pto";
  let cppNamespace = "::tilewright::pto";
  let summary = "Tile programs, with tiles as mutable on-chip buffers";
  let useDefaultTypePrinterParser = 1;
  let useDefaultAttributePrinterParser = 1;
  let dependentDialects = ["::mlir::arith::ArithDialect"];
  let extraClassDeclaration = [{
  private:
    // Each is defined beside what it registers, which splits the build.
    void registerAttributes();
    void registerTypes();
    void registerBufferOps();
    void registerCommunicationOps();
    void registerElementwiseOps();
    void registerFlagOps();
    void registerGlobalOps();
    void registerIndexingOps();
    void registerMatmulOps();
    void registerMoveOps();
    void registerPipeOps();
    void registerReductionOps();
    void registerSyncOps();
  }];
}

#endif // TILEWRIGHT_DIALECT_PTO_PTODIALECT_TD
