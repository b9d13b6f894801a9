//===- main.cpp - Runs a kernel on the CPU --------------------------------===//

#include "tilewright/Driver/CommandLine.h"
#include "tilewright/Driver/Runner.h"
#include "tilewright/System/Tool.h"

int main(int argc, char **argv) {
  using namespace tilewright;
  namespace cl = llvm::cl;
  InitTool init(argc, argv);
  cl::OptionCategory category("Options");
  cl::opt<std::string> input(cl::Positional, cl::Required, cl::cat(category),
                             cl::desc("<input>"));
  cl::list<std::string> arguments(
      cl::Positional, cl::cat(category),
      cl::desc("[<number> | <file.npy> | alias:<n> | _]..."));
  cl::opt<unsigned> blocks("blocks", cl::init(1), cl::cat(category),
                           cl::desc("The number of blocks (default: 1)"));
  cl::opt<unsigned long long> seed("seed", cl::cat(category),
                                   cl::desc("The seed of made-up arguments"));
  cl::opt<std::string> saveTo(
      "save", cl::cat(category), cl::value_desc("folder"),
      cl::desc("Write each output there, as <name>.npy"));
  cl::opt<std::string> saveInputsTo(
      "save-inputs", cl::cat(category), cl::value_desc("folder"),
      cl::desc("Write each argument there, as <position>.npy"));
  cl::opt<bool> checkSync(
      "check-sync", cl::cat(category),
      cl::desc("Report races, deadlocks and misused flags"));
  cl::opt<bool> verbose(
      "verbose", cl::cat(category),
      cl::desc("Say what was made up, and which outputs vary"));
  cl::opt<std::string> kernel(
      "kernel", cl::cat(category), cl::value_desc("name"),
      cl::desc("Which to run, of several kernels lowered for a GPU"));
  CompileFlags flags(category);
  parseCommandLine(
      argc, argv, category,
      "Runs a kernel on the CPU, and prints a digest of each output.\n");
  FailureOr<CompileOptions> options = flags.options();
  return failed(options) ||
         failed(runKernel({input, arguments, blocks, seed, saveTo, saveInputsTo,
                           checkSync, verbose, kernel, *options}));
}
