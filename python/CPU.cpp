//===- CPU.cpp - Running the tile dialect on the CPU ----------------------===//

#include "Bindings.h"
#include "tilewright/Target/CPU/Interpret.h"

namespace tilewright::python {
namespace {

/// Runs one function of a module in the tile dialect.
void interpret(const std::string &text, const std::string &name, int64_t blocks,
               const std::vector<Given> &arguments) {
  Reporter reporter;
  OwningOpRef<ModuleOp> module = reporter.compiler.parseTileText(text);
  reporter.check(success(*module));
  auto function = module->lookupSymbol<func::FuncOp>(name);
  if (!function)
    throw Error("there is no function '" + name + "'");
  reporter.check(cpu::interpret(function, blocks,
                                makeLaunch(blocks, arguments).arguments));
}

} // namespace

void bindCPU(nb::module_ &module) {
  module.def("interpret", interpret, WithoutGIL());
}

} // namespace tilewright::python
