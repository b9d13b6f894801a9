//===- Module.cpp - The compiler, for the Python package ------------------===//

#include "Bindings.h"
#include "tilewright/Dialect/Tile/Split.h"
#include "tilewright/Driver/Graph.h"
#include "tilewright/Driver/Lower.h"
#include "tilewright/Driver/Program.h"
#include "tilewright/Executor/Executor.h"
#include "tilewright/Support/Names.h"
#include "tilewright/System/Tool.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/tuple.h>

#include <mutex>

using namespace tilewright;
using namespace tilewright::python;

namespace {

/// A parsed kernel. It is compiled for a target when that is first needed.
class Source : Reporter {
public:
  /// A path need not be UTF-8, so it comes as bytes.
  explicit Source(const nb::bytes &path)
      : module(compiler.parse(StringRef(path.c_str(), path.size()))) {
    check(success(*module));
    PassManager passes(module->getContext());
    passes.addPass(createVerifyProgram({kAnyLevel}));
    check(passes.run(*module));
    kernel = checked(pto::findKernel(*module));
  }

  std::string name() const { return kernel.name; }

  /// For each: its name, its type or element type, whether it is a pointer, and
  /// whether the kernel may write through it.
  auto parameters() const {
    std::vector<std::tuple<std::string, std::string, bool, bool>> all;
    for (auto [value, usage] :
         llvm::zip(kernel.parameters, exec::findUsage(kernel))) {
      auto pointer = dyn_cast<pto::PtrType>(value.getType());
      std::string type;
      llvm::raw_string_ostream(type)
          << (pointer ? pointer.getElementType() : value.getType());
      all.emplace_back(sourceName(value).str(), type, pointer != nullptr,
                       usage.writes);
    }
    return all;
  }

  /// For each parameter, the elements that the launch needs, or -1 if it
  /// reaches before the first.
  std::vector<int64_t> reach(int64_t blocks,
                             const std::vector<Given> &arguments) {
    std::scoped_lock lock(mutex);
    std::vector<int64_t> all;
    for (const exec::Footprint &footprint :
         exec::measureFootprints(kernel, makeLaunch(blocks, arguments)))
      all.push_back(footprint.underruns ? -1 : footprint.reach);
    return all;
  }

  /// Plans for Ascend, once, and returns the warnings.
  std::string plan() {
    std::scoped_lock lock(mutex);
    if (!planned) {
      CompileOptions options;
      options.verifyTarget = false;
      options.level = kAnyLevel;
      options.arch = getTarget(*module).isGPU() ? "a3" : "";
      OwningOpRef<ModuleOp> copy = module->clone();
      target = checked(lower(*copy, options));
      plannedKernel = checked(pto::findKernel(*copy));
      planned = std::move(copy);
    }
    return takeMessages();
  }

  void run(int64_t blocks, const std::vector<Given> &arguments) {
    plan();
    std::scoped_lock lock(mutex);
    check(exec::execute(plannedKernel, makeLaunch(blocks, arguments), target));
  }

  std::string raised(const std::string &symbol) {
    std::scoped_lock lock(mutex);
    return checked(raiseForProgram(*module, symbol));
  }

private:
  std::mutex mutex;
  OwningOpRef<ModuleOp> module, planned;
  pto::Kernel kernel, plannedKernel;
  hw::Target target = {};
};

std::string compileProgramText(const std::string &text, const std::string &arch,
                               int64_t sharedBytes, int64_t multiprocessors,
                               bool fuse, bool isRecorded, bool keepValues,
                               const std::vector<int64_t> &choices) {
  Reporter reporter;
  OwningOpRef<ModuleOp> module = reporter.compiler.parseTileText(text);
  reporter.check(success(*module));
  return reporter.checked(
      compileProgram(*module, {hw::parseArch(arch).value_or(hw::Arch::SM80),
                               sharedBytes,
                               multiprocessors,
                               fuse,
                               isRecorded,
                               keepValues,
                               {choices.begin(), choices.end()}}));
}

std::string compileGraphText(const std::string &text,
                             const std::string &options) {
  Reporter reporter;
  OwningOpRef<ModuleOp> module = reporter.compiler.parseTileText(text);
  reporter.check(success(*module));
  return reporter.checked(compileGraph(*module, options));
}

/// Address, shape, strides, DLPack's type code and bits, and device type and
/// id.
auto describe(const nb::ndarray<nb::ro> &array) {
  size_t rank = array.ndim();
  return std::tuple(reinterpret_cast<uintptr_t>(array.data()),
                    std::vector(array.shape_ptr(), array.shape_ptr() + rank),
                    std::vector(array.stride_ptr(), array.stride_ptr() + rank),
                    std::pair(array.dtype().code, array.dtype().bits),
                    std::pair(array.device_type(), array.device_id()));
}

} // namespace

NB_MODULE(_core, m) {
  // Kernels may outlive the module, in a graph that is never destroyed.
  nb::set_leak_warnings(false);
  m.attr("version") = version().str();
  nb::exception<Error> error(m, "Error", PyExc_RuntimeError);
  error.attr("__module__") = "tilewright";
  m.def("describe", describe, nb::arg("array").noconvert());
  m.attr("blocks_each") = tile::kBlocksEach;
  m.def("compile_graph", compileGraphText, WithoutGIL());
  m.def("compile_program", compileProgramText, WithoutGIL());
  bindCPU(m);
  bindGPU(m);
  nb::class_<Source>(m, "Source")
      .def(nb::init<const nb::bytes &>())
      .def("name", &Source::name)
      .def("parameters", &Source::parameters)
      .def("reach", &Source::reach, WithoutGIL())
      .def("plan", &Source::plan, WithoutGIL())
      .def("run", &Source::run, WithoutGIL())
      .def("raised", &Source::raised, WithoutGIL());
}
