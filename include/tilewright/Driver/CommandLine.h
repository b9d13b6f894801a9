//===- CommandLine.h - The flags that the tools share ---------------------===//

#ifndef TILEWRIGHT_DRIVER_COMMANDLINE_H
#define TILEWRIGHT_DRIVER_COMMANDLINE_H

#include "tilewright/Driver/Pipelines.h"

#include "llvm/Support/CommandLine.h"

namespace tilewright {

/// Declares the flags that fill `CompileOptions`.
class CompileFlags {
public:
  explicit CompileFlags(llvm::cl::OptionCategory &category);
  CompileOptions options() const;

private:
  enum Level : uint8_t { Level1 = 1, Level2, Level3 };

  llvm::cl::opt<std::string> arch;
  llvm::cl::opt<Level> level;
  llvm::cl::opt<bool> replan;
  llvm::cl::opt<planning::Goal> goal;
  llvm::cl::opt<unsigned long long> budget;
  llvm::cl::list<std::string> capacities;
};

/// Parses the command line. `--help` lists the flags of `category` alone.
void parseCommandLine(int argc, char **argv, llvm::cl::OptionCategory &category,
                      StringRef overview);

/// The project's version number.
StringRef version();

} // namespace tilewright

#endif // TILEWRIGHT_DRIVER_COMMANDLINE_H
