//===- Module.cpp - The compiler, for the Python package ------------------===//

#include "Bindings.h"
#include "tilewright/Driver/Lower.h"
#include "tilewright/Driver/Program.h"
#include "tilewright/Executor/Rehearsal.h"
#include "tilewright/Heuristics/Split.h"
#include "tilewright/Support/Names.h"
#include "tilewright/System/Tool.h"
#include "tilewright/Transforms/PlanPage.h"

#include <nanobind/stl/tuple.h>

#include <mutex>

using namespace tilewright;
using namespace tilewright::python;

namespace {

/// A parsed kernel. It is compiled for a target when that is first needed.
class Source : Reporter {
public:
  /// A path need not be UTF-8, so it comes as bytes. With `contents`, it only
  /// names the source in messages.
  Source(const nb::bytes &path, const std::optional<nb::bytes> &contents)
      : module(contents ? compiler.parse(llvm::MemoryBuffer::getMemBufferCopy(
                              textOf(*contents), textOf(path)))
                        : compiler.parse(textOf(path))) {
    check(success(*module));
    PassManager passes(module->getContext());
    passes.addPass(createVerifyProgram({kAnyLevel}));
    check(passes.run(*module));
    kernel = checked(pto::findKernel(*module));
  }

  std::string name() const { return kernel.name; }

  nb::bytes contents() const { return toBytes(compiler.source().getBuffer()); }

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

  std::vector<exec::Footprint> footprints(int64_t blocks,
                                          const std::vector<Given> &arguments) {
    std::scoped_lock lock(mutex);
    return exec::measureFootprints(kernel, makeLaunch(blocks, arguments));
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

  bool canRehearse() {
    plan();
    return exec::canRehearse(plannedKernel);
  }

  void run(int64_t blocks, const std::vector<Given> &arguments,
           bool rehearses) {
    plan();
    std::scoped_lock lock(mutex);
    Signals signals;
    exec::Launch launch = makeLaunch(blocks, arguments);
    launch.isInterrupted = std::ref(signals);
    std::vector<std::byte> slots;
    if (auto each = plannedKernel.cores[0].function->getAttrOfType<IntegerAttr>(
            pto::kSlotBytesAttrName);
        each && isOpen()) {
      slots.resize(blocks * each.getInt());
      launch.arguments.emplace_back().data = slots.data();
      launch.arguments.back().bytes = std::ssize(slots);
    }
    LogicalResult result = (rehearses ? exec::rehearse : exec::execute)(
        plannedKernel, launch, target);
    signals.rethrow();
    check(result);
  }

  bool isOpen() const { return pto::hasOpenTiles(*module); }

  /// The text as it was read or, for an architecture, the planned IR or the
  /// code. The report is written if planning was reached.
  std::string compile(const std::string &arch, bool emitsCode,
                      const nb::bytes &reportPath) {
    std::scoped_lock lock(mutex);
    OwningOpRef<ModuleOp> copy = module->clone();
    if (arch.empty())
      return printModule(*copy);
    StringRef path = textOf(reportPath);
    if (!isReportPath(path))
      throw Error("a report must end in .json or .html, or name a folder");
    CompileOptions options = {arch, kAnyLevel, false, {}};
    options.sync.emplace();
    PlanReport report;
    FailureOr<hw::Target> chosen =
        lower(*copy, options, path.empty() ? nullptr : &report);
    if (!report.functions.empty())
      if (llvm::Error fault = writeReport(report, path))
        throw Error(toString(std::move(fault)));
    check(chosen);
    return emitsCode ? checked(emitCode(*copy, *chosen)) : printModule(*copy);
  }

  std::string raised() {
    std::scoped_lock lock(mutex);
    return checked(raiseForProgram(*module));
  }

private:
  std::mutex mutex;
  OwningOpRef<ModuleOp> module, planned;
  pto::Kernel kernel, plannedKernel;
  hw::Target target = {};
};

/// A card that we do not list gets the code for one with no more shared memory.
std::string nearestArch(const std::string &name, int64_t sharedBytes) {
  const hw::Target &large = hw::getTarget(hw::Arch::SM80);
  hw::Arch other = sharedBytes < large.memory(hw::Space::Shared).capacity
                       ? hw::Arch::SM86
                       : large.arch;
  return std::string(hw::getTarget(hw::parseArch(name).value_or(other)).name);
}

/// The offset, the shape and the strides of each.
auto viewsOf(const exec::Footprint &footprint) {
  std::vector<std::tuple<int64_t, std::vector<int64_t>, std::vector<int64_t>>>
      all;
  all.reserve(footprint.views.size());
  for (const exec::View &view : footprint.views)
    all.emplace_back(view.offset, view.shape, view.strides);
  return all;
}

} // namespace

NB_MODULE(_core, m) {
  // Kernels may outlive the module, in a graph that is never destroyed.
  nb::set_leak_warnings(false);
  m.attr("version") = version().str();
  nb::exception<Error> error(m, "Error", PyExc_RuntimeError);
  error.attr("__module__") = "tilewright";
  m.attr("blocks_each") = tile::kBlocksEach;
  m.attr("forked_message") = runtime::kForkedMessage;
  m.def("nearest_arch", nearestArch);
  bindBuilder(m);
  bindCompile(m);
  bindCPU(m);
  bindRaces(m);
  bindRunner(m);
  bindSizes(m);
  nb::class_<exec::Footprint>(m, "Footprint")
      .def_ro("reach", &exec::Footprint::reach)
      .def_ro("unbounded", &exec::Footprint::unbounded)
      .def_ro("underruns", &exec::Footprint::underruns)
      .def("views", viewsOf);
  nb::class_<Source>(m, "Source")
      .def(nb::init<const nb::bytes &, const std::optional<nb::bytes> &>(),
           nb::arg("path"), nb::arg("contents").none())
      .def("name", &Source::name)
      .def("contents", &Source::contents)
      .def("parameters", &Source::parameters)
      .def("footprints", &Source::footprints, WithoutGIL())
      .def("plan", &Source::plan, WithoutGIL())
      .def("can_rehearse", &Source::canRehearse, WithoutGIL())
      .def("run", &Source::run, WithoutGIL())
      .def("is_open", &Source::isOpen)
      .def("compile", &Source::compile)
      .def("raised", &Source::raised, WithoutGIL());
}
