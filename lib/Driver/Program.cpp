//===- Program.cpp - From a program of launches to grids ------------------===//

#include "tilewright/Driver/Program.h"
#include "Descriptions.h"
#include "tilewright/Driver/Compiler.h"
#include "tilewright/Fusion/Passes.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace tilewright {
namespace {

using namespace tile;
namespace json = llvm::json;

json::Value describe(Value argument) {
  if (auto scalar = argument.getDefiningOp<ScalarOp>())
    return json::Object{{"given", scalar.getId()}};
  auto buffer = argument.getDefiningOp<BufferOp>();
  return buffer.getTemporary() ? json::Object{{"offset", buffer.getOffset()}}
                               : json::Object{{"given", buffer.getId()}};
}

FailureOr<json::Object> describe(Operation *step, const SymbolTable &symbols,
                                 bool withCode) {
  json::Array launches;
  SmallVector<func::FuncOp> kernels;
  SmallVector<StringRef> names;
  int64_t choices = 1;
  for (LaunchOp launch : fusion::launchesOf(step)) {
    auto kernel =
        kernels.emplace_back(symbols.lookup<func::FuncOp>(launch.getKernel()));
    names.push_back(fusion::nameOf(kernel));
    choices = std::max(choices, Config::of(kernel).choices);
    launches.push_back(json::Object{
        {"kernel", launch.getKernel().str()},
        {"blocks", launch.getBlocks()},
        {"arguments",
         json::Array(llvm::map_range(launch.getArguments(),
                                     [](Value v) { return describe(v); }))}});
  }

  json::Object grid{
      {"name", describeText(llvm::join(names, ", "))},
      {"launches", std::move(launches)},
      {"after", json::Array(step->getAttrOfType<DenseI64ArrayAttr>(
                                    fusion::kAfterAttrName)
                                .asArrayRef())},
      {"choices", choices}};
  if (!withCode)
    return grid;

  constexpr size_t kLongestName = 64;
  FailureOr<json::Value> code =
      describeCode(kernels, llvm::join(names, "_").substr(0, kLongestName));
  if (failed(code))
    return failure();
  grid["code"] = std::move(*code);
  return grid;
}

FailureOr<std::string> compileOnce(OwningOpRef<ModuleOp> module,
                                   const ProgramOptions &options) {
  PassManager passes(module->getContext());
  buildProgramPipeline(passes, options);
  if (failed(passes.run(*module)))
    return failure();
  if (!llvm::hasSingleElement(module->getOps<ProgramOp>()))
    return module->emitError("expected one program");
  ProgramOp program = *module->getOps<ProgramOp>().begin();
  SymbolTable symbols(*module);
  json::Array grids;
  for (Operation *step : fusion::stepsOf(program)) {
    FailureOr<json::Object> grid = describe(step, symbols, !options.keepValues);
    if (failed(grid))
      return failure();
    grids.push_back(std::move(*grid));
  }
  json::Object plan{{"grids", std::move(grids)},
                    {"workspace", program.getWorkspace()},
                    {"counters", program.getCounters()},
                    {"ir", options.keepValues ? printModule(*module) : ""}};
  return llvm::formatv("{0}", json::Value(std::move(plan))).str();
}

} // namespace

FailureOr<std::string> raiseForProgram(ModuleOp module, StringRef symbol) {
  OwningOpRef<ModuleOp> copy = module.clone();
  PassManager passes(module.getContext());
  buildRaisePipeline(passes, kAnyLevel);
  if (failed(passes.run(*copy)))
    return failure();
  func::FuncOp kernel = *copy->getOps<func::FuncOp>().begin();
  kernel->setDiscardableAttr(fusion::kNameAttrName, kernel.getNameAttr());
  kernel.setName(symbol);
  std::string text;
  llvm::raw_string_ostream stream(text);
  kernel.print(stream, OpPrintingFlags().enableDebugInfo().useLocalScope());
  return text;
}

FailureOr<std::string> compileProgram(ModuleOp module,
                                      const ProgramOptions &options) {
  if (options.fuse) {
    // Kernels that fit one by one may not fit together.
    ScopedDiagnosticHandler quiet(module.getContext(),
                                  [](Diagnostic &) { return success(); });
    if (FailureOr<std::string> plan = compileOnce(module.clone(), options);
        succeeded(plan))
      return plan;
  }
  ProgramOptions apart = options;
  apart.fuse = false;
  return compileOnce(module.clone(), apart);
}

} // namespace tilewright
