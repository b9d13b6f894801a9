//===- Parser.cpp - Fuzzes the parsers, verifiers and printers ------------===//

#include "Fuzzer.h"
#include "Program.h"

using namespace tilewright;

/// Shows all that an op holds, with no help from its own printer.
static std::string printGeneric(ModuleOp module) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  module.print(stream, OpPrintingFlags().printGenericOpForm());
  return text;
}

int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  Program program({data, size});
  if (!program.module)
    return 0;
  std::string printed = printModule(*program.module);
  Program again(printed);
  require(bool(again.module), "what is printed can be parsed",
          printed + again.messages);
  std::string before = printGeneric(*program.module),
              after = printGeneric(*again.module);
  require(before == after, "what is printed means the same", before + after);
  return 0;
}
