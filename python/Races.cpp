//===- Races.cpp - The GPU's race checker, for tests ----------------------===//

#include "tilewright/Races/Races.h"
#include "Bindings.h"

#include <nanobind/stl/optional.h>

namespace tilewright::python {
namespace {

/// Runs a function of `text`, which is lowered for a GPU, and raises at the
/// first fault in its synchronisation.
void checkRaces(const std::string &text, const std::string &name,
                int64_t blocks, const std::vector<Given> &arguments,
                std::optional<size_t> skippedRingWait) {
  Reporter reporter;
  OwningOpRef<ModuleOp> module =
      reporter.compiler.parse(llvm::MemoryBuffer::getMemBufferCopy(text, name));
  reporter.check(success(*module));
  // A variant for pointers that overlap is in a nested module.
  func::FuncOp kernel;
  module->walk([&](func::FuncOp each) {
    if (each.getName() == name)
      kernel = each;
  });
  if (!kernel)
    throw Error("there is no function '" + name + "'");

  Signals signals;
  exec::Launch launch = {blocks, argumentsFor(kernel, arguments)};
  launch.checkSync = true;
  launch.isInterrupted = std::ref(signals);
  LogicalResult result = races::run(kernel, launch, skippedRingWait);
  signals.rethrow();
  reporter.check(result);
}

} // namespace

void bindRaces(nb::module_ &module) {
  module.def("check_races", checkRaces, nb::arg("ir_text"), nb::arg("function"),
             nb::arg("blocks"), nb::arg("arguments"),
             nb::arg("skipped_ring_wait") = nb::none(), WithoutGIL());
}

} // namespace tilewright::python
