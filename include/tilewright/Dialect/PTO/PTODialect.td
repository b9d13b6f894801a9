//===- PTODialect.td - The users' format ----------------------------------===//

#ifndef TILEWRIGHT_DIALECT_PTO_PTODIALECT_TD
#define TILEWRIGHT_DIALECT_PTO_PTODIALECT_TD

include "mlir/IR/DialectBase.td"

def PTO_Dialect : Dialect {
  let name = "pto";
  let cppNamespace = "::tilewright::pto";
  let summary = "Tile programs, with tiles as mutable on-chip buffers";
  let useDefaultAttributePrinterParser = 1;
  let dependentDialects = ["::mlir::arith::ArithDialect"];
  let extraClassDeclaration = [{
    ::mlir::Type parseType(::mlir::DialectAsmParser &parser) const override;
    void printType(::mlir::Type type,
                   ::mlir::DialectAsmPrinter &printer) const override;
    /// Reads other names for our ops, and explains the ops that are not ours.
    std::optional<ParseOpHook>
    getParseOperationHook(::llvm::StringRef name) const override;

  private:
    // Each is defined beside what it registers, which splits the build.
    void registerAttributes();
    void registerTypes();
    void registerBytecode();
    void registerAggregateOps();
    void registerAsyncOps();
    void registerBufferOps();
    void registerCommunicationOps();
    void registerDebugOps();
    void registerElementwiseOps();
    void registerFlagOps();
    void registerGlobalOps();
    void registerIndexingOps();
    void registerLoweredPipeOps();
    void registerMatmulOps();
    void registerMoveOps();
    void registerPipeOps();
    void registerQuantOps();
    void registerReductionOps();
    void registerSectionOps();
    void registerSelectOps();
    void registerSyncOps();
    void registerTableOps();
  }];
}

#endif // TILEWRIGHT_DIALECT_PTO_PTODIALECT_TD
