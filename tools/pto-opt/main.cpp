//===- main.cpp - Runs passes one by one ----------------------------------===//

#include "tilewright/Driver/Pipelines.h"

#include "mlir/Interfaces/FunctionInterfaces.h"
#include "mlir/Support/FileUtilities.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/ToolOutputFile.h"

using namespace tilewright;

namespace {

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
    SMLoc token = position ? source.FindLocForLineAndColumn(
                                 1, position.getLine(), position.getColumn())
                           : SMLoc();
    if (!token.isValid())
      return {};
    text = text.drop_front(token.getPointer() - text.data());
    if (!text.consume_front("%") || text.empty() || llvm::isDigit(text[0]))
      return {};
    return text.take_while([](char c) { return llvm::isAlnum(c) || c == '_'; });
  }

  llvm::SourceMgr &source;
};

} // namespace

int main(int argc, char **argv) {
  llvm::InitLLVM init(argc, argv);
  DialectRegistry registry;
  registerDialects(registry);
  registerPasses();
  auto [inputPath, outputPath] = registerAndParseCLIOptions(
      argc, argv, "Runs Tilewright's passes.\n", registry);
  llvm::cl::getRegisteredOptions()["mlir-use-nameloc-as-prefix"]->addOccurrence(
      0, "", "true");

  std::string error;
  std::unique_ptr<llvm::MemoryBuffer> input = openInputFile(inputPath, &error);
  std::unique_ptr<llvm::ToolOutputFile> output =
      input ? openOutputFile(outputPath, &error) : nullptr;
  if (!output) {
    llvm::errs() << "error: " << error << '\n';
    return 1;
  }
  llvm::SourceMgr source;
  source.AddNewSourceBuffer(
      llvm::MemoryBuffer::getMemBufferCopy(input->getBuffer()), SMLoc());
  MlirOptMainConfig given = MlirOptMainConfig::createFromCLOptions(),
                    config = given;
  if (config.shouldListPasses())
    printRegisteredPasses();
  config.setPassPipelineSetupFn([&](PassManager &passes) {
    passes.addPass(std::make_unique<KeepParameterNames>(source));
    return given.setupPassPipeline(passes);
  });
  if (!config.shouldListPasses() &&
      failed(MlirOptMain(output->os(), std::move(input), registry, config)))
    return 1;
  output->keep();
  return 0;
}
