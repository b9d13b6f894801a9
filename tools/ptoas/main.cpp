//===- main.cpp - The compiler's command ----------------------------------===//

#include "tilewright/Driver/Assembler.h"
#include "tilewright/Driver/CommandLine.h"
#include "tilewright/Driver/Tilewright.h"
#include "tilewright/System/Tool.h"

#include "mlir/IR/AsmState.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/StringSaver.h"

int main(int argc, char **argv) {
  using namespace tilewright;
  namespace cl = llvm::cl;
  InitTool init(argc, argv);
  cl::OptionCategory category("Options");
  cl::opt<std::string> input(cl::Positional, cl::init("-"), cl::cat(category),
                             cl::desc("<input>"));
  cl::opt<std::string> output("o", cl::init("-"), cl::cat(category),
                              cl::value_desc("file"), cl::desc("The output"));
  cl::opt<bool> emitIR("emit-pto-ir", cl::cat(category),
                       cl::desc("Write the planned IR instead of C++"));
  cl::opt<std::string> report(
      "plan-report", cl::cat(category), cl::value_desc("path"),
      cl::desc("Write the plan to a .json or .html file, or to a folder"));
  cl::opt<std::string> trace(
      "plan-trace", cl::cat(category), cl::value_desc("file"),
      cl::desc("Write the modelled timeline as a trace for Perfetto"));
  CompileFlags flags(category);
  UpstreamFlags ignored(category);
  registerPasses();
  registerAsmPrinterCLOptions();
  registerPassManagerCLOptions();

  // PyPTO's command line is fixed, so these come last, and win.
  llvm::BumpPtrAllocator allocator;
  llvm::StringSaver saver(allocator);
  SmallVector<const char *> words(argv, argv + argc);
  cl::TokenizeGNUCommandLine(
      llvm::sys::Process::GetEnv("PTOAS_FLAGS").value_or(""), saver, words);
  parseCommandLine(words.size(), words.data(), category,
                   "Compiles tile programs. PTOAS_FLAGS adds flags.\n");
  FailureOr<CompileOptions> options = flags.options(!emitIR, argc);
  return failed(options) ||
         failed(assemble({input, output, report, trace, emitIR, *options}));
}
