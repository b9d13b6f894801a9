//===- Program.h - A fuzzer's input, read as ptoas reads it ---------------===//

#ifndef TILEWRIGHT_TEST_FUZZ_PROGRAM_H
#define TILEWRIGHT_TEST_FUZZ_PROGRAM_H

#include "Fuzzer.h"
#include "tilewright/Driver/Compiler.h"

#include "mlir/Bytecode/BytecodeReader.h"

namespace tilewright {

struct Program {
  explicit Program(StringRef text) : text(text) {
    auto file = llvm::MemoryBuffer::getMemBufferCopy(text, "input");
    // The reader of bytecode is MLIR's own.
    if (isBytecode(*file))
      return;
    module = compiler.parse(std::move(file));
    if (!module)
      checkRefusal();
  }

  void checkRefusal() const {
    require(StringRef(messages).contains("error: "), "a refusal says why");
    // Messages quote the input.
    require(!StringRef(messages).contains("error: internal error") ||
                text.contains("internal error"),
            "our own checks of our work pass", messages);
  }

  StringRef text;
  std::string messages;
  llvm::raw_string_ostream stream{messages};
  Compiler compiler{stream};
  OwningOpRef<ModuleOp> module;
};

} // namespace tilewright

#endif // TILEWRIGHT_TEST_FUZZ_PROGRAM_H
