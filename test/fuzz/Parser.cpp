//===- Parser.cpp - Fuzzes the parsers, verifiers and printers ------------===//

#include "Fuzzer.h"
#include "Program.h"

using namespace tilewright;

int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  Program program({data, size});
  if (!program.module)
    return 0;
  std::string printed = printModule(*program.module);
  Program again(printed);
  require(bool(again.module), "what is printed can be parsed",
          printed + again.messages);
  require(OperationEquivalence::isEquivalentTo(
              *program.module, *again.module,
              OperationEquivalence::IgnoreLocations),
          "what is printed means the same", printed);
  return 0;
}
