//===- CPU.cpp - Running the tile dialect on the CPU ----------------------===//

#include "Bindings.h"
#include "tilewright/Target/CPU/Interpret.h"

#include <mutex>

namespace tilewright::python {
namespace {

/// A module in the tile dialect, whose functions can be run.
class CpuModule {
public:
  CpuModule(const std::string &text, bool checked)
      : module(reporter.compiler.parseTileText(text)) {
    reporter.check(success(*module));
  }

  void run(const std::string &name, int64_t blocks, int64_t threads,
           const std::vector<Given> &arguments) {
    std::scoped_lock lock(reporting);
    auto function = module->lookupSymbol<func::FuncOp>(name);
    if (!function)
      throw Error("there is no function '" + name + "'");
    reporter.check(cpu::interpret(function, blocks,
                                  makeLaunch(blocks, arguments).arguments));
  }

private:
  Reporter reporter;
  std::mutex reporting;
  OwningOpRef<ModuleOp> module;
};

void interpret(const std::string &text, const std::string &name, int64_t blocks,
               const std::vector<Given> &arguments) {
  CpuModule(text, /*checked=*/true).run(name, blocks, 1, arguments);
}

} // namespace

void bindCPU(nb::module_ &module) {
  nb::class_<CpuModule>(module, "CpuModule")
      .def(nb::init<const std::string &, bool>(), WithoutGIL())
      .def("run", &CpuModule::run, WithoutGIL());
  module.def("interpret", interpret, WithoutGIL());
}

} // namespace tilewright::python
