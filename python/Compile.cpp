//===- Compile.cpp - Compiling what was built, and reading it back --------===//

#include "Bindings.h"
#include "tilewright/Dialect/Graph/GraphDialect.h"
#include "tilewright/Driver/Program.h"

#include "mlir/Bytecode/BytecodeWriter.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/unique_ptr.h>

namespace tilewright::python {
namespace {

/// Its architecture or "cpu", its shared bytes, its multiprocessors, and
/// whether its kernels are left for the CPU to run.
using GivenDevice = std::tuple<std::string, int64_t, int64_t, bool>;

std::string bytecodeOf(OwnModule &own) {
  std::string bytes;
  llvm::raw_string_ostream stream(bytes);
  own.check(writeBytecodeToFile(*own.module, stream));
  return bytes;
}

void assembleWith(const nb::callable &assemble,
                  MutableArrayRef<Assembly> assemblies) {
  nb::gil_scoped_acquire gil;
  nb::list sources;
  for (const Assembly &each : assemblies)
    sources.append(nb::make_tuple(each.place.str(), each.source));
  nb::object results = assemble(sources);
  for (auto [position, each] : llvm::enumerate(assemblies))
    if (nb::object result = results[position]; nb::isinstance<nb::str>(result))
      each.error = nb::cast<std::string>(result);
    else
      each.binary = textOf(nb::cast<nb::bytes>(result));
}

nb::bytes compile(OwnModule &own,
                  const std::map<std::string, GivenDevice> &places, bool fuse,
                  bool fixesStrides, bool usesPdl,
                  const std::vector<int64_t> &choices,
                  const nb::callable &assemble, const nb::bytes &dumpFolder) {
  ProgramOptions options = {
      {}, {}, fuse, fixesStrides, usesPdl, {choices.begin(), choices.end()}};
  for (const auto &[place, given] : places) {
    auto [arch, sharedBytes, multiprocessors, keepsValues] = given;
    Device &device = options.places[place];
    device = {hw::parseArch(arch), sharedBytes, multiprocessors, keepsValues};
    if (!options.device.arch)
      options.device = device;
  }
  StringRef folder = textOf(dumpFolder);
  int stages = 0;
  auto dump = [&](PassManager &passes) {
    auto always = [](Pass *, Operation *) { return true; };
    if (!folder.empty())
      passes.enableIRPrintingToFileTree(
          nullptr, always, false, false, false,
          (folder + "/stage" + Twine(stages++)).str());
    return success();
  };
  std::string bytes;
  {
    nb::gil_scoped_release release;
    own.check(verify(*own.module));
    own.check(compilePrograms(*own.module, options,
                              {dump, nullptr, [&](auto assemblies) {
                                 assembleWith(assemble, assemblies);
                               }}));
    bytes = bytecodeOf(own);
  }
  return toBytes(bytes);
}

std::unique_ptr<Compiled> load(const nb::bytes &bytecode, bool isChecked) {
  auto made = std::make_unique<Compiled>();
  Compiled &self = *made;
  self.module =
      parseSourceString<ModuleOp>(textOf(bytecode), self.compiler.getContext());
  self.check(success(*self.module != nullptr));
  auto explain = [&self](Operation *op, StringRef message) {
    std::scoped_lock lock(self.mutex);
    // An assertion's message is in its author's words.
    if (isa<tile::AssertOp>(op))
      op->emitError("a check ") << message;
    else
      op->emitOpError(message);
    return self.takeMessages();
  };
  self.executable = self.checked(runtime::Executable::create(
      *self.module->getOps<tile::ProgramOp>().begin(), isChecked, explain));
  return made;
}

nb::str toText(StringRef text) {
  return nb::str(llvm::json::fixUTF8(text).c_str());
}

nb::object toObject(Attribute attribute) {
  if (auto number = dyn_cast<IntegerAttr>(attribute))
    return nb::int_(number.getInt());
  if (auto number = dyn_cast<FloatAttr>(attribute))
    return nb::float_(number.getValueAsDouble());
  if (auto text = dyn_cast<StringAttr>(attribute))
    return toText(text);
  if (auto array = dyn_cast<ArrayAttr>(attribute)) {
    nb::list list;
    for (Attribute each : array)
      list.append(toObject(each));
    return list;
  }
  nb::dict dictionary;
  for (NamedAttribute entry : cast<DictionaryAttr>(attribute))
    dictionary[entry.getName().data()] = toObject(entry.getValue());
  return dictionary;
}

template <typename Range>
nb::object toList(const Range &range) {
  return nb::cast(std::vector<int64_t>(range.begin(), range.end()));
}

/// Gives each step as the fields of its class in `_compiler.py`.
struct StepDescriber {
  const runtime::Description &described;

  nb::tuple operator()(const runtime::Allocate &step) const {
    auto type = cast<tile::PtrType>(described.slots[step.slot].value.getType());
    return nb::make_tuple("allocate", step.slot, toText(step.place),
                          llvm::formatv("{0}", type.getElementType()).str(),
                          step.over);
  }
  nb::tuple operator()(const runtime::Workspace &step) const {
    return nb::make_tuple("workspace", toText(step.place), step.holdsCounters);
  }
  nb::tuple operator()(const runtime::Callback &step) const {
    return nb::make_tuple("call", toText(step.name), toList(step.operands),
                          toList(step.results));
  }
  nb::tuple operator()(const runtime::Requirement &) const {
    return nb::make_tuple("require");
  }
  nb::tuple operator()(const runtime::Grid &step) const {
    nb::list labels, blocks, arguments, origins;
    for (const runtime::Grid::Part &part : step.parts) {
      labels.append(toText(part.label));
      const runtime::Formula &count = described.formulas[part.blocks];
      blocks.append(count.kind == runtime::Formula::Constant
                        ? std::optional(count.a)
                        : std::nullopt);
      arguments.extend(toList(part.arguments));
      origins.append(part.origin);
    }
    auto code = dyn_cast<tile::CodeOp>(step.parts[0].kernel);
    return nb::make_tuple(
        "grid", labels, blocks, arguments,
        step.after ? toList(*step.after) : nb::none(), origins, step.choices,
        toText(SymbolTable::getSymbolName(step.parts[0].kernel)),
        code ? code.getSharedBytes() : 0);
  }
};

tile::ProgramOp programOf(const Compiled &compiled) {
  return compiled.executable->description().program;
}

} // namespace

void bindCompile(nb::module_ &module) {
  module.def("bytecode",
             [](OwnModule &own) { return toBytes(bytecodeOf(own)); });
  module.def("compile", compile);
  nb::class_<Compiled>(module, "Executable")
      .def(nb::new_(&load))
      .def("steps",
           [](Compiled &self) {
             const runtime::Description &described =
                 self.executable->description();
             nb::list steps;
             for (const runtime::Step &step : described.steps)
               steps.append(std::visit(StepDescriber{described}, step.action));
             return steps;
           })
      .def("results",
           [](Compiled &self) {
             return toList(self.executable->description().results);
           })
      .def("segments",
           [](Compiled &self) {
             Attribute all = programOf(self)->getAttr(graph::kSegmentsAttrName);
             return all ? toObject(all) : nb::list();
           })
      .def("workspace",
           [](Compiled &self) {
             return std::pair(programOf(self).getWorkspace(),
                              programOf(self).getCounters());
           })
      .def("binary", [](Compiled &self, const std::string &symbol) {
        auto code = self.module->lookupSymbol<tile::CodeOp>(symbol);
        return toBytes(code ? code.getBinary() : "");
      });
}

} // namespace tilewright::python
