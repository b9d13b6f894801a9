// embed KERNEL.pto ARCH: prints the kernel's C++ or CUDA.

#include "tilewright/Driver/Tilewright.h"

#include "mlir/Parser/Parser.h"

int main(int argc, char **argv) {
  if (argc != 3)
    return 2;
  mlir::DialectRegistry registry;
  tilewright::registerDialects(registry);
  mlir::MLIRContext context(registry);
  auto module = mlir::parseSourceFile<mlir::ModuleOp>(argv[1], &context);
  if (!module)
    return 1;
  mlir::FailureOr<std::string> code =
      tilewright::compile(*module, {.arch = argv[2]});
  if (mlir::failed(code))
    return 1;
  llvm::outs() << *code;
}
