//===- TestModules.h - Parses the text that a test gives ------------------===//

#ifndef TILEWRIGHT_TEST_UNIT_TESTMODULES_H
#define TILEWRIGHT_TEST_UNIT_TESTMODULES_H

#include "tilewright/Dialect/PTO/Kernel.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Parser/Parser.h"

namespace tilewright::test {

/// A function of `%gm` and `%n`, with the types `!tile` and `!window`.
class ParsedFunction {
public:
  explicit ParsedFunction(const std::string &body) {
    context.loadDialect<arith::ArithDialect, func::FuncDialect, pto::PTODialect,
                        scf::SCFDialect>();
    module = parseSourceString<ModuleOp>(R"(
      !tile = !pto.tile_buf<vec, 8x8xf32>
      !window = !pto.partition_tensor_view<8x8xf32>
      func.func @test(%gm: !window, %n: index) {
        %c0 = arith.constant 0 : index
        %c1 = arith.constant 1 : index
      )" + body + "\n return }",
                                         &context);
  }

  func::FuncOp get() { return cast<func::FuncOp>(module->getBody()->front()); }

private:
  MLIRContext context{MLIRContext::Threading::DISABLED};
  OwningOpRef<ModuleOp> module;
};

} // namespace tilewright::test

#endif // TILEWRIGHT_TEST_UNIT_TESTMODULES_H
