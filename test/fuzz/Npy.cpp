//===- Npy.cpp - Fuzzes the reader of NumPy's files -----------------------===//

#include "tilewright/Executor/Npy.h"
#include "Fuzzer.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinTypes.h"

using namespace tilewright;

int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  static MLIRContext context(MLIRContext::Threading::DISABLED);
  Builder builder(&context);
  for (Type type : std::array<Type, 3>{
           builder.getF32Type(), builder.getI8Type(), builder.getBF16Type()}) {
    llvm::Expected<exec::NpyArray> array = exec::parseNpy({data, size}, type);
    if (array)
      require(array->header + array->data == StringRef(data, size),
              "no byte is lost");
    else
      consumeError(array.takeError());
  }
  return 0;
}
