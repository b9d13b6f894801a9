//===- CPU.cpp - Running the tile dialect on the CPU ----------------------===//

#include "Bindings.h"
#include "tilewright/Dialect/Tile/TileDialect.h"
#include "tilewright/Target/CPU/Routine.h"

#include "llvm/Support/FormatVariadic.h"

#include <map>
#include <mutex>

namespace tilewright::python {

std::vector<exec::Argument> argumentsFor(func::FuncOp function,
                                         const std::vector<Given> &all) {
  std::vector<exec::Argument> arguments = makeLaunch(1, all).arguments;
  for (auto [parameter, given, argument] :
       llvm::zip(function.getArguments(), all, arguments)) {
    auto require = [&](bool matches, StringRef wanted) {
      if (!matches)
        throw Error(llvm::formatv("argument {0} of '{1}' must be {2}",
                                  parameter.getArgNumber(), function.getName(),
                                  wanted));
    };
    bool isInteger = std::holds_alternative<int64_t>(given),
         isReal = std::holds_alternative<double>(given);
    if (isa<tile::PtrType>(parameter.getType()))
      require(!isInteger && !isReal, "an address and a size");
    else if (isa<FloatType>(parameter.getType()))
      require(isInteger || isReal, "a number");
    else
      require(isInteger, "an integer of at most 64 bits");
    if (isInteger)
      argument.scalar.real = static_cast<double>(argument.scalar.integer);
  }
  return arguments;
}

namespace {

/// A module in the tile dialect. Each function is translated when it first
/// runs, since the module may hold others that are not kernels.
class CpuModule {
public:
  CpuModule(const std::string &text, bool checked)
      : module(reporter.compiler.parseTileText(text)), checked(checked) {
    reporter.check(success(*module));
  }

  void run(const std::string &name, int64_t blocks, int64_t threads,
           const std::vector<Given> &arguments) {
    const Translated &kernel = find(name);
    Signals signals;
    std::optional<cpu::Fault> fault = kernel.routine.run(
        blocks, threads, argumentsFor(kernel.function, arguments), signals);
    signals.rethrow();
    if (fault) {
      std::scoped_lock lock(mutex);
      fault->op->emitOpError(fault->message);
      throw Error(reporter.takeMessages());
    }
  }

private:
  struct Translated {
    func::FuncOp function;
    cpu::Routine routine;
  };

  const Translated &find(const std::string &name) {
    std::scoped_lock lock(mutex);
    if (auto found = kernels.find(name); found != kernels.end())
      return found->second;
    auto function = module->lookupSymbol<func::FuncOp>(name);
    if (!function)
      throw Error("there is no function '" + name + "'");
    Translated kernel{
        function, reporter.checked(cpu::Routine::translate(function, checked))};
    return kernels.emplace(name, std::move(kernel)).first->second;
  }

  /// Guards the context and `kernels`, but is not held while one runs.
  std::mutex mutex;
  Reporter reporter;
  OwningOpRef<ModuleOp> module;
  bool checked;
  std::map<std::string, Translated> kernels;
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
