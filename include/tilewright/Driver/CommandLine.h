//===- CommandLine.h - The flags that the tools share ---------------------===//

#ifndef TILEWRIGHT_DRIVER_COMMANDLINE_H
#define TILEWRIGHT_DRIVER_COMMANDLINE_H

#include "tilewright/Driver/Pipelines.h"

#include "llvm/Support/CommandLine.h"

#include <climits>
#include <deque>

namespace tilewright {

/// Declares the flags that fill `CompileOptions`.
class CompileFlags {
public:
  explicit CompileFlags(llvm::cl::OptionCategory &category);
  /// Says on standard error why the flags do not go together. With
  /// `synchronises`, the pipes are synchronised unless a flag says otherwise.
  /// Of the flags that choose how, those after the first `given` words of the
  /// command line replace the others.
  FailureOr<CompileOptions> options(bool synchronises = false,
                                    unsigned given = UINT_MAX) const;

private:
  enum Level : uint8_t { Level1 = 1, Level2, Level3 };

  llvm::cl::opt<std::string> arch;
  llvm::cl::opt<Level> level;
  llvm::cl::opt<bool> replan;
  llvm::cl::opt<planning::Goal> goal;
  llvm::cl::opt<bool> asWritten;
  llvm::cl::opt<unsigned long long> budget;
  llvm::cl::list<std::string> capacities;
  /// Upstream's ways to synchronise. All but one mean our one way.
  llvm::cl::opt<bool> insertSync, barriersOnly, graphSync, bufferIdSync;
  llvm::cl::opt<bool> unifiedSync, noSync;
  llvm::cl::opt<unsigned> eventIds;
};

/// Declares the flags of upstream's that have nothing to choose here.
class UpstreamFlags {
public:
  explicit UpstreamFlags(llvm::cl::OptionCategory &category);

private:
  enum Planner : uint8_t { Legacy, Modern };
  enum Backend : uint8_t { EmitC };

  llvm::cl::opt<Planner> planner;
  llvm::cl::opt<Backend> backend;
  std::deque<llvm::cl::opt<bool>> switches;
  std::deque<llvm::cl::opt<std::string>> settings;
};

/// Parses the command line. `--help` lists the flags of `category` alone.
void parseCommandLine(int argc, const char *const *argv,
                      llvm::cl::OptionCategory &category, StringRef overview);

} // namespace tilewright

#endif // TILEWRIGHT_DRIVER_COMMANDLINE_H
