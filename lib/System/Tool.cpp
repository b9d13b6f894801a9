//===- Tool.cpp - What every command sets up ------------------------------===//

#include "tilewright/System/Tool.h"

#include "llvm/Support/CommandLine.h"
#include "llvm/Support/ErrorHandling.h"
#include "llvm/Support/Signals.h"
#include "llvm/Support/raw_ostream.h"

#include <csignal>

namespace tilewright {

llvm::StringRef version() { return TILEWRIGHT_VERSION; }

InitTool::InitTool(int &argc, char **&argv) : InitLLVM(argc, argv) {
  llvm::setBugReportMsg("This is a fault in Tilewright. Please report it, with "
                        "the input and the lines below.\n");
  llvm::cl::SetVersionPrinter([](llvm::raw_ostream &stream) {
    stream << "Tilewright " << version()
           << ", reading the format of ptoas 0.79\n";
  });
  llvm::install_bad_alloc_error_handler([](void *, const char *, bool) {
    llvm::errs() << "error: out of memory\n";
    // Removes the temporary of a file that was being written.
    llvm::sys::RunInterruptHandlers();
    std::_Exit(1);
  });
  std::signal(SIGXFSZ, SIG_IGN);
}

} // namespace tilewright
