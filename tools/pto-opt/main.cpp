//===- main.cpp - Runs passes one by one ----------------------------------===//

#include "tilewright/Driver/GenericForm.h"
#include "tilewright/Driver/Limits.h"
#include "tilewright/Driver/Tilewright.h"
#include "tilewright/Driver/Verify.h"
#include "tilewright/System/Files.h"
#include "tilewright/System/Tool.h"
#include "tilewright/Target/CUDA/Emit.h"
#include "tilewright/Transforms/MemrefPasses.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/SourceMgr.h"

using namespace tilewright;

namespace {

/// Finishes the parsing, and takes the place of the verification that follows.
struct ReadInput : PassWrapper<ReadInput, OperationPass<>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ReadInput)
  explicit ReadInput(bool verifies) : verifies(verifies) {}

  void runOnOperation() override {
    markAllAnalysesPreserved();
    if (failed(convertGenericOps(getOperation())) ||
        (verifies && failed(verifyInput(getOperation()))))
      signalPassFailure();
  }

  bool verifies;
};

/// The launch knows PyPTO's `%__pypto_spmd_*` parameters by name, and MLIR's
/// parser forgets names. This reads those of parameters back from the source.
struct KeepParameterNames : PassWrapper<KeepParameterNames, OperationPass<>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(KeepParameterNames)
  explicit KeepParameterNames(llvm::SourceMgr &source) : source(source) {}

  void runOnOperation() override {
    getOperation()->walk([&](FunctionOpInterface function) {
      for (BlockArgument argument : function.getArguments())
        if (StringRef name = nameAt(argument.getLoc()); !name.empty())
          argument.setLoc(NameLoc::get(StringAttr::get(&getContext(), name),
                                       argument.getLoc()));
    });
  }

  StringRef nameAt(Location loc) const {
    auto position = dyn_cast<FileLineColLoc>(loc);
    StringRef text = source.getMemoryBuffer(1)->getBuffer();
    // SourceMgr would not count columns past a lone carriage return.
    SMLoc line = position
                     ? source.FindLocForLineAndColumn(1, position.getLine(), 1)
                     : SMLoc();
    if (!line.isValid())
      return {};
    text = text.substr(line.getPointer() - text.data())
               .substr(position.getColumn() - 1);
    if (!text.consume_front("%") || text.empty() || llvm::isDigit(text[0]))
      return {};
    return text.take_while([](char c) { return llvm::isAlnum(c) || c == '_'; });
  }

  llvm::SourceMgr &source;
};

/// Lets a kernel that is written in the tile dialect be tried on a GPU.
struct PrintCUDA : PassWrapper<PrintCUDA, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(PrintCUDA)
  StringRef getArgument() const override { return "tile-print-cuda"; }
  StringRef getDescription() const override {
    return "Print planned kernels as CUDA, on standard output";
  }

  void runOnOperation() override {
    markAllAnalysesPreserved();
    if (failed(cuda::emit(getOperation(), llvm::outs())))
      signalPassFailure();
  }
};

int refuse(llvm::Error error) {
  llvm::errs() << "error: " << toString(std::move(error)) << '\n';
  return 1;
}

} // namespace

int main(int argc, char **argv) {
  InitTool init(argc, argv);
  DialectRegistry registry;
  registerDialects(registry);
  registerGenericForm(registry);
  registerPasses();
  PassRegistration<PrintCUDA>();
  // What programs for --pto-plan-memrefs are commonly written in.
  registry.insert<affine::AffineDialect, gpu::GPUDialect, linalg::LinalgDialect,
                  vector::VectorDialect>();
  registerMemrefPasses();
  auto [inputPath, outputPath] = registerAndParseCLIOptions(
      argc, argv, "Runs Tilewright's passes.\n", registry);
  llvm::cl::getRegisteredOptions()["mlir-use-nameloc-as-prefix"]->addOccurrence(
      0, "", "true");

  MlirOptMainConfig given = MlirOptMainConfig::createFromCLOptions(),
                    config = given;
  if (config.shouldListPasses()) {
    printRegisteredPasses();
    return 0;
  }

  auto input = readText(inputPath);
  if (!input)
    return refuse(input.takeError());
  llvm::SourceMgr source;
  source.AddNewSourceBuffer(std::move(*input), SMLoc());
  if (failed(checkText(source, llvm::errs())))
    return 1;
  config.verifyOnParsing(false);
  config.setPassPipelineSetupFn([&](PassManager &passes) {
    passes.addPass(std::make_unique<ReadInput>(given.shouldVerifyOnParsing()));
    passes.addPass(std::make_unique<KeepParameterNames>(source));
    return given.setupPassPipeline(passes);
  });

  std::string text;
  llvm::raw_string_ostream stream(text);
  const llvm::MemoryBuffer *file = source.getMemoryBuffer(1);
  std::optional<std::string> renamed = setGenericOpsAside(file->getBuffer());
  bool hasFailed =
      failed(MlirOptMain(stream,
                         llvm::MemoryBuffer::getMemBuffer(
                             renamed ? StringRef(*renamed) : file->getBuffer(),
                             file->getBufferIdentifier()),
                         registry, config));
  // Standard output still gets the parts of a split file that did not fail.
  if (!hasFailed || outputPath == "-")
    if (llvm::Error error = writeFile(outputPath, text))
      return refuse(std::move(error));
  return hasFailed;
}
